"""Stage two of inference: window inputs go in, and tag scores come out. Importing this does not import torch."""

import platform
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from kgner.base.fingerprint import compute_fingerprint
from kgner.inputs.config import InferenceOptions
from kgner.inputs.grouping import group_by_length
from kgner.inputs.window_input import WindowInput
from kgner.model.checkpoint import Checkpoint
from kgner.model.lattice import TransitionScores
from kgner.text.evidence import Fact

if TYPE_CHECKING:
    from torch import Tensor

    from kgner.model.ner_model import NerModel

STATE_CACHE_BYTES = 2**29


class WindowScores(NamedTuple):
    """A backend's output for one window: all that decoding needs."""

    input: WindowInput  # with the evidence that was used
    emissions: NDArray[np.float32]  # [characters, tags]
    transitions: TransitionScores
    attention: NDArray[np.float32] | None = None  # [characters, characters of the passages]
    refined_indices: tuple[int, ...] | None = None  # the characters that a fallback model scored, unless it is all
    supported_labels: tuple[str | None, ...] = ()  # of each branch; empty for a model with a fixed label set

    @property
    def unsupported_facts(self) -> set[Fact]:
        """The asserted facts that support none of the labels."""
        pairs = zip(self.input.tree.branches, self.supported_labels, strict=False)
        return {branch.fact for branch, label in pairs if label is None and not branch.fact.guess}


class InferenceBackend(ABC):
    """Runs a checkpoint's weights, which are loaded on first use."""

    checkpoint: Checkpoint

    @abstractmethod
    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        """Score each of `inputs`, in order. A window's scores do not depend on the other windows."""

    @abstractmethod
    def prepare(self, options: InferenceOptions) -> None:
        """Load the weights that `forward` needs with `options`."""

    @abstractmethod
    def compute_fingerprint(self, options: InferenceOptions) -> str:
        """Identify the weights and the arithmetic, without loading any."""

    @property
    @abstractmethod
    def loaded_models(self) -> list[NerModel]: ...

    @property
    def batch_limits(self) -> tuple[int, float]:
        """See `NerModel.batch_limits`. Call `prepare` first."""
        return self.loaded_models[-1].batch_limits

    @property
    def max_memory_bytes(self) -> int:
        """An estimate for the loaded encoders and their full caches."""
        return sum(map(_estimate_memory, self.loaded_models))


@dataclass(frozen=True, eq=False)
class TorchBackend(InferenceBackend):
    """Runs one model in this process, in int8 or floats, on a CPU or a GPU. None selects the fastest."""

    checkpoint: Checkpoint
    device: str | None = None
    precision: str | None = None

    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        return score_windows(self.model, inputs, options, self._state_cache.encode_texts) if inputs else []

    def prepare(self, options: InferenceOptions) -> None:
        _ = self.model

    def compute_fingerprint(self, options: InferenceOptions) -> str:
        return self._fingerprint

    @property
    def loaded_models(self) -> list[NerModel]:
        return [self.model] if "model" in vars(self) else []

    @cached_property
    def model(self) -> NerModel:
        from kgner.model.loading import load_model

        return load_model(self.checkpoint, self.device, self.precision)

    @cached_property
    def _fingerprint(self) -> str:
        machine = [] if self.precision == "fp32" else [self.device, platform.node(), platform.machine()]
        return compute_fingerprint(self.checkpoint.hash_weights(), self.precision, machine)

    @cached_property
    def _state_cache(self) -> StateCache:
        return StateCache(self.model)


@dataclass(frozen=True, eq=False)
class BackendWrapper(InferenceBackend):
    """The base of a backend that caches, schedules or relocates another's `forward`."""

    backend: InferenceBackend

    @property
    def checkpoint(self) -> Checkpoint:  # type: ignore[override]
        return self.backend.checkpoint

    def prepare(self, options: InferenceOptions) -> None:
        self.backend.prepare(options)

    def compute_fingerprint(self, options: InferenceOptions) -> str:
        return self.backend.compute_fingerprint(options)

    @property
    def loaded_models(self) -> list[NerModel]:
        return self.backend.loaded_models


class StateCache:
    """The states of recent passages and label descriptions. Each is encoded alone, so it never changes."""

    def __init__(self, model: NerModel) -> None:
        self._model, self._lock = model, threading.Lock()
        self._states: LRUCache[str, Tensor] = LRUCache(STATE_CACHE_BYTES, getsizeof=lambda states: states.nbytes)

    def encode_texts(self, texts: Sequence[str]) -> dict[str, Tensor]:
        with self._lock:
            cached = {text: self._states[text] for text in texts if text in self._states}
        encoded = self._model.encode_texts(text for text in texts if text not in cached)
        with self._lock:
            self._states.update(encoded)
        return cached | encoded


def score_windows(
    model: NerModel,
    inputs: Sequence[WindowInput],
    options: InferenceOptions,
    encode_texts: Callable[[Sequence[str]], dict[str, Tensor]] | None = None,
) -> list[WindowScores]:
    """Run `model` over `inputs` in batches of similar length. `encode_texts` replaces the model's, with a cache."""
    import torch

    scores: dict[int, WindowScores] = {}
    with torch.inference_mode():
        context = (encode_texts or model.encode_texts)(model.list_context_texts(inputs, options))
        transitions = model.get_crf(options).export_transitions()
        lengths = [len(window_input.tree.tokens) for window_input in inputs]
        for group in group_by_length(lengths, *model.batch_limits):
            # Adjacent rows of one length and one kind of mask share a call to attention.
            group.sort(key=lambda index: (lengths[index], bool(inputs[index].tree.branches)))
            output = model.run_windows([inputs[index] for index in group], context, options)
            emissions = output.emissions.cpu().numpy()
            attention = None if output.attention is None else output.attention.cpu().numpy()
            branch_labels = None if output.branch_logits is None else output.branch_logits.argmax(dim=2).tolist()
            for row, index in enumerate(group):
                window_input, length = inputs[index], len(inputs[index].sentence)
                passage_length = sum(len(context[passage.text]) for passage in window_input.passages)
                supported_labels = _get_supported_labels(
                    window_input, branch_labels[row] if branch_labels else (), options
                )
                scores[index] = WindowScores(
                    window_input,
                    emissions[row, :length],
                    transitions,
                    attention[row, :length, :passage_length] if attention is not None and passage_length else None,
                    supported_labels=supported_labels,
                )
    return [scores[index] for index in range(len(inputs))]


def _get_supported_labels(
    window_input: WindowInput, predicted_classes: Iterable[int], options: InferenceOptions
) -> tuple[str | None, ...]:
    """Return the label that each branch's tail names, or else its predicted class, where class 0 is None."""
    classes = (None, *options.labels)
    return tuple(
        classes[predicted] if (index := options.get_label_index(fact.tail)) is None else options.labels[index]
        for (fact, _, _), predicted in zip(window_input.tree.branches, predicted_classes, strict=False)
    )


def _estimate_memory(model: NerModel) -> int:
    from kgner.model.cpu.program import TracedEncoder

    shape = model.encoder.config
    linear_rows = shape.num_hidden_layers * (4 * shape.hidden_size + 2 * shape.intermediate_size)
    bytes_per_weight = 1 if isinstance(model.encoder, TracedEncoder) else 4
    weight_bytes = shape.hidden_size * (4 * shape.vocab_size + bytes_per_weight * linear_rows)
    return weight_bytes + (STATE_CACHE_BYTES if model.fusion else 0)
