"""Loads the pretrained encoder and gives it a LoRA adapter."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

from kgner.base.errors import ModelError
from kgner.base.hub import cap_hub_timeouts
from kgner.base.messages import format_message
from kgner.inputs.collator import Collator


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Hide transformers' progress bars and its report that the pre-training heads are unused."""
    from transformers.utils import logging

    level, has_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_progress_bars:
            logging.enable_progress_bar()


def load_backbone(name: str, dtype: torch.dtype, layers: int = 0, **options: Any) -> tuple[Any, Collator]:
    """Load an encoder and its collator. The Hub is asked only for files that are not on disk.

    Args:
        name: A Hub id or a directory.
        dtype: Of the weights.
        layers: The number of layers to keep; 0 keeps all.
        **options: For `from_pretrained`.

    Raises:
        ModelError: The backbone is missing or is no supported encoder.
    """
    from transformers import AutoModel, AutoTokenizer

    cap_hub_timeouts()
    if layers:
        options["num_hidden_layers"] = min(layers, load_backbone_config(name).num_hidden_layers)

    def load_files(offline: bool) -> tuple[Any, Collator]:
        hub_options = {"local_files_only": offline}  # the look-up of an adapter has its own copy of these
        encoder = AutoModel.from_pretrained(
            name, dtype=dtype, use_safetensors=True, adapter_kwargs=hub_options, **hub_options, **options
        )
        if not hasattr(getattr(encoder, "embeddings", None), "position_embeddings"):
            raise ValueError(format_message("it takes no position ids."))
        encoder.pooler = None
        first_position = getattr(encoder.embeddings, "padding_idx", -1) + 1  # RoBERTa counts from after its padding
        return encoder, Collator.from_tokenizer(
            AutoTokenizer.from_pretrained(name, local_files_only=offline), first_position
        )

    with suppress(OSError, ValueError), silence_transformers():
        return load_files(offline=True)
    try:
        with silence_transformers():
            return load_files(offline=False)
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(
            'the backbone "{name}" could not be loaded: {error} It must be an encoder such as BERT, RoBERTa or '
            "ELECTRA with safetensors weights, and its first use needs huggingface.co or a mirror named in "
            "HF_ENDPOINT.",
            name=name,
            error=str(error).splitlines()[0],
        ) from error


def load_backbone_config(name: str) -> Any:
    """Return transformers' config of a backbone, without loading its weights."""
    from transformers import AutoConfig

    cap_hub_timeouts()
    with suppress(OSError):
        return AutoConfig.from_pretrained(name, local_files_only=True)
    try:
        return AutoConfig.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise ModelError(
            'the backbone "{name}" could not be found. Its first use needs huggingface.co.', name=name
        ) from error


def add_adapter(encoder: Any, rank: int) -> None:
    """Freeze the encoder and put a LoRA adapter, kept in fp32, on each linear layer."""
    from peft import LoraConfig, inject_adapter_in_model
    from peft.tuners.lora import LoraLayer

    targets = ["query", "key", "value", "dense"]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets), encoder)
    for parameter in encoder.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()
    for layer in encoder.modules():
        if isinstance(layer, LoraLayer):
            # Autocast would only cast the input back, and the two copies are a quarter of a step.
            layer.cast_input_dtype_enabled = False


def merge_adapter(encoder: Any, weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Add a stored adapter into a plain encoder, so that it costs no time; return the other weights."""
    remaining = dict(weights)
    for name, layer in encoder.named_modules(prefix="encoder"):
        if f"{name}.lora_A.default.weight" in remaining:
            down, up = (remaining.pop(f"{name}.lora_{side}.default.weight").float() for side in "AB")
            layer.weight.data = torch.addmm(layer.weight.data.float(), up, down, alpha=2).to(layer.weight.dtype)
    return remaining
