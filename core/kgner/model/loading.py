"""Builds a `NerModel` from a checkpoint, optimized for its device and precision."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from kgner.base.errors import ModelError
from kgner.base.paths import get_home_directory
from kgner.inputs.collator import Collator
from kgner.knowledge.index_cache import load_or_build_index
from kgner.model.backbone import load_backbone, merge_adapter
from kgner.model.checkpoint import CONFIG_FILE, Checkpoint
from kgner.model.cpu import features, int8, packing, unpadded
from kgner.model.cpu.program import EncoderTrace, TracedEncoder
from kgner.model.cpu.tracing import TracingError, trace_encoder
from kgner.model.hardware import select_device, select_inference_dtype
from kgner.model.ner_model import NerModel

PROGRAM_VERSION = 2  # increment when tracing, quantization or the collator's vocabulary changes
MAX_CACHED_PROGRAMS = 12
_COLLATOR_FILE = "collator.json"


def load_model(checkpoint: Checkpoint, device: str | None, precision: str | None) -> NerModel:
    """Load a frozen model for inference. A `device` or `precision` of None selects the fastest.

    Raises:
        InputError: The device or the precision is not available.
        ModelError: The backbone or the weights cannot be loaded.
    """
    torch_device = select_device(device)
    dtype = select_inference_dtype(torch_device, precision)
    model = _load_traced_model(checkpoint) if dtype == torch.int8 else None
    model = model or _load_eager_model(checkpoint, torch_device, dtype)
    if torch_device.type == "cpu":
        features.return_freed_memory()
        features.keep_freed_memory()
    return model


def load_plain_model(checkpoint: Checkpoint, dtype: torch.dtype = torch.float32) -> NerModel:
    """Load a frozen model on the CPU, with its adapter merged and only torch's standard layers."""
    encoder, collator = load_backbone(checkpoint.config.backbone, dtype, checkpoint.config.layers)
    return _build_model(checkpoint, encoder, collator, checkpoint.load_weights())


def _build_model(checkpoint: Checkpoint, encoder: Any, collator: Collator, weights: dict[str, Tensor]) -> NerModel:
    model = NerModel(checkpoint.config, encoder, collator)
    try:
        report = model.load_state_dict(merge_adapter(encoder, weights), strict=False)
        mismatches = report.unexpected_keys + [key for key in report.missing_keys if not key.startswith("encoder.")]
    except (RuntimeError, KeyError) as error:
        mismatches = [str(error).splitlines()[-1].strip()]
    if mismatches:
        raise ModelError(
            "{directory}: the weights do not fit {config_file} ({mismatches}). Copy the checkpoint again.",
            directory=checkpoint.directory,
            config_file=CONFIG_FILE,
            mismatches=mismatches[0],
        )
    return model.eval().requires_grad_(False)


def _load_eager_model(checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> NerModel:
    model = load_plain_model(checkpoint, dtype if dtype.is_floating_point else torch.float32)
    return optimize_eager_model(model, device, dtype)


def optimize_eager_model(model: NerModel, device: torch.device, dtype: torch.dtype) -> NerModel:
    """Move a frozen `model` without an adapter to `device`, and apply the CPU optimizations for `dtype` in place."""
    model.to(device)
    if device.type == "cpu":
        if dtype == torch.int8:
            int8.quantize_encoder(model.encoder, model.collator)
        elif dtype != torch.float16 and features.has_packing():
            packing.pack_encoder(model.encoder)
        model.is_unpadded = unpadded.enable_unpadded_attention(model.encoder)
    return model


def _load_traced_model(checkpoint: Checkpoint) -> NerModel | None:
    """The trace is made once and cached in `KGNER_HOME`. Return None if it cannot be made or stored."""
    config, cache_directory = checkpoint.config, get_home_directory() / "programs"
    head_weights = {
        name: tensor for name, tensor in checkpoint.load_weights().items() if not name.startswith("encoder.")
    }

    def save_trace(directory: Path, _: list[str]) -> int:
        model = load_plain_model(checkpoint)
        trace_encoder(model.encoder, model.collator).save(directory)
        vocabulary = {
            token: index for token, index in model.collator.vocabulary.items() if len(token) == 1 or token[0] == "["
        }
        (directory / _COLLATOR_FILE).write_text(json.dumps([vocabulary, model.collator.first_position]))
        for stale in sorted(cache_directory.glob("*/"), key=lambda path: path.stat().st_mtime)[:-MAX_CACHED_PROGRAMS]:
            shutil.rmtree(stale, ignore_errors=True)
        return 0

    def load_trace(directory: Path) -> NerModel:
        directory.touch()
        collator = Collator(*json.loads((directory / _COLLATOR_FILE).read_bytes()))
        return _build_model(checkpoint, TracedEncoder(EncoderTrace.load(directory)), collator, head_weights)

    with suppress(TracingError, OSError, SafetensorError):
        backbone_files = [(path.name, path.stat().st_mtime_ns) for path in sorted(Path(config.backbone).glob("*"))]
        encoder_key = [PROGRAM_VERSION, torch.__version__, config.backbone, backbone_files, config.layers]
        cache_key = [*map(str, encoder_key), checkpoint.hash_weights()]
        model, _ = load_or_build_index(
            cache_directory, "int8", checkpoint.directory.name, cache_key, save_trace, load_trace
        )
        model.is_unpadded = True
        return model
    return None
