"""A backend in which a small draft model scores each window, and a fallback model refines what is uncertain."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kgner.base.fingerprint import compute_fingerprint
from kgner.inputs.config import InferenceOptions, ModelConfig
from kgner.inputs.tree import build_tree
from kgner.inputs.window_input import WindowInput
from kgner.model.backend import InferenceBackend, TorchBackend, WindowScores
from kgner.model.checkpoint import Checkpoint
from kgner.text.evidence import HeadMatch, RetrievalResult

if TYPE_CHECKING:
    from kgner.model.ner_model import NerModel

CONTEXT_LENGTH = 20  # characters that are refined on each side of an uncertain one, within its sentence
_SENTENCE_END = re.compile(r"[;!?；。！？]")  # stopping at a comma too saves less than it loses


def open_backend(checkpoint: Checkpoint, device: str | None = None, precision: str | None = None) -> InferenceBackend:
    """Return the backend for `checkpoint`: a cascade if it names a second model. No weights are loaded.

    Raises:
        ModelError: The second model is missing or does not fit the first.
    """
    if models := checkpoint.open_cascade():
        return CascadeBackend(checkpoint, *(TorchBackend(model, device, precision) for model in models))
    return TorchBackend(checkpoint, device, precision)


@dataclass(frozen=True, eq=False)
class CascadeBackend(InferenceBackend):
    """`options.doubt` is the uncertainty threshold. At 0 the draft model is neither loaded nor run."""

    checkpoint: Checkpoint
    draft: TorchBackend
    fallback: TorchBackend

    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        if not options.doubt:
            return self.fallback.forward(inputs, options)
        config = replace(self.checkpoint.config, options=options)
        drafts = self._compute_drafts(inputs, config)
        fallback_inputs = {index: item for index, item in enumerate(inputs) if index not in drafts}
        for index, draft in drafts.items():
            if draft.refined_indices:
                fallback_inputs[index] = extract_segments(draft.input, draft.refined_indices, config)
        scores = dict(zip(fallback_inputs, self.fallback.forward([*fallback_inputs.values()], options), strict=True))
        transitions = self.fallback.model.get_crf(options).export_transitions()
        for index, draft in drafts.items():
            emissions = draft.emissions.copy()
            if draft.refined_indices:
                emissions[list(draft.refined_indices)] = scores[index].emissions
            scores[index] = draft._replace(emissions=emissions, transitions=transitions, attention=None)
        return [scores[index] for index in range(len(inputs))]

    def _compute_drafts(self, inputs: Sequence[WindowInput], config: ModelConfig) -> dict[int, WindowScores]:
        """Return the draft model's scores by index, except for windows that the fallback model reads whole."""
        has_default_options = self._has_default_options(config.options)
        ignores_evidence = self.draft.checkpoint.config.knowledge_kind is None
        indices = [index for index, item in enumerate(inputs) if not _needs_fallback(item, has_default_options)]
        draft_inputs = [
            inputs[index].without_evidence(config) if ignores_evidence else inputs[index] for index in indices
        ]
        drafts = {}
        for index, draft in zip(indices, self.draft.forward(draft_inputs, config.options), strict=True):
            window_input = inputs[index]
            refined = expand_to_segments(
                window_input.sentence, find_uncertain_indices(draft.emissions, config.options.doubt)
            )
            if len(refined) < len(window_input.sentence) and not (refined and window_input.passages):
                used_input = _drop_unused_evidence(window_input, refined, config) if ignores_evidence else window_input
                drafts[index] = draft._replace(input=used_input, refined_indices=refined)
        return drafts

    def _has_default_options(self, options: InferenceOptions) -> bool:
        """The draft model has learnt to imitate the fallback model only with the checkpoint's source and options."""
        defaults = self.checkpoint.config.options
        return replace(options, doubt=defaults.doubt, consistent=defaults.consistent) == defaults

    def prepare(self, options: InferenceOptions) -> None:
        for backend in self._select_backends(options):
            backend.prepare(options)

    def compute_fingerprint(self, options: InferenceOptions) -> str:
        parts = [backend.compute_fingerprint(options) for backend in self._select_backends(options)]
        return compute_fingerprint(parts, bool(options.doubt) and self._has_default_options(options))

    def _select_backends(self, options: InferenceOptions) -> list[TorchBackend]:
        return [self.draft, self.fallback] if options.doubt else [self.fallback]

    @property
    def loaded_models(self) -> list[NerModel]:
        return [*self.draft.loaded_models, *self.fallback.loaded_models]


def _needs_fallback(window_input: WindowInput, has_default_options: bool) -> bool:
    has_asserted_fact = any(
        not fact.guess or fact.is_non_entity for match in window_input.matches for fact in match.facts
    )
    has_unfamiliar_evidence = not has_default_options and bool(window_input.evidence)
    return has_asserted_fact or window_input.has_user_evidence or has_unfamiliar_evidence


def find_uncertain_indices(emissions: NDArray[np.float32], threshold: float) -> list[int]:
    """Return the indices of the characters whose top tag has a probability below `1 - threshold`."""
    top_probabilities = 1 / np.exp(emissions - emissions.max(axis=1, keepdims=True)).sum(axis=1)
    return np.flatnonzero(top_probabilities < 1 - threshold).tolist()


def expand_to_segments(sentence: str, uncertain_indices: Iterable[int]) -> tuple[int, ...]:
    """Return the sorted indices of the characters to refine: each uncertain one and its context."""
    indices: list[int] = []
    for index in uncertain_indices:
        context_start = max(index - CONTEXT_LENGTH, 0)
        start = max(
            (end.end() for end in _SENTENCE_END.finditer(sentence, context_start, index)), default=context_start
        )
        sentence_end = _SENTENCE_END.search(sentence, index + 1, index + CONTEXT_LENGTH + 1)
        end = sentence_end.end() if sentence_end else min(index + CONTEXT_LENGTH + 1, len(sentence))
        indices += range(max(start, indices[-1] + 1 if indices else 0), end)
    return tuple(indices)


def extract_segments(window_input: WindowInput, indices: Sequence[int], config: ModelConfig) -> WindowInput:
    """Return an input of only the characters at `indices`, with their facts. Each keeps its position id."""
    new_indices = {index: new_index for new_index, index in enumerate(indices)}
    matches = tuple(
        match._replace(start=new_indices[match.start], end=new_indices[match.end - 1] + 1)
        for match in _select_matches(window_input, indices)
    )
    sentence = "".join(window_input.sentence[index] for index in indices)
    position_ids = [0, *(index + 1 for index in indices), len(window_input.sentence) + 1]
    tree = build_tree(sentence, matches if window_input.tree.branches else (), config, position_ids)
    offsets = tuple(window_input.offsets[index] for index in indices)
    return replace(window_input, sentence=sentence, offsets=offsets, tree=tree, matches=matches)


def count_fallback_tokens(window_input: WindowInput, indices: Sequence[int] | None, config: ModelConfig) -> int:
    """Return the tokens that the fallback model was given for a window with these `refined_indices`."""
    if indices is None:
        return len(window_input.tree.tokens)
    return len(extract_segments(window_input, indices, config).tree.tokens) if indices else 0


def _select_matches(window_input: WindowInput, indices: Sequence[int]) -> tuple[HeadMatch, ...]:
    selected = set(indices)
    return tuple(match for match in window_input.matches if selected.issuperset(range(match.start, match.end)))


def _drop_unused_evidence(window_input: WindowInput, indices: Sequence[int], config: ModelConfig) -> WindowInput:
    """Keep only the evidence that the fallback model is given, where the draft model reads none."""
    if not window_input.evidence:
        return window_input
    matches = _select_matches(window_input, indices)
    tree = build_tree(window_input.sentence, matches, config) if window_input.tree.branches else window_input.tree
    return replace(window_input, tree=tree, matches=matches, retrieval=window_input.retrieval and RetrievalResult())
