"""Stage three of inference: tag scores become spans, and a text's windows become a `Doc`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from kgner.inputs.config import InferenceOptions
from kgner.inputs.grouping import group_by_length
from kgner.inputs.window_input import WindowInput
from kgner.model.backend import WindowScores
from kgner.model.lattice import FloatArray, Lattice
from kgner.text.doc import Doc
from kgner.text.evidence import Citation, Evidence
from kgner.text.span import Span
from kgner.text.windows import Window

MAX_LATTICE_SIZE = 200_000  # characters times tags
type LabelledName = tuple[str, str]  # a normalized name and its label


@dataclass(frozen=True, slots=True)
class WindowResult:
    """What `Doc.readings` holds for one window: its input and its entities, without the much larger lattice."""

    input: WindowInput
    options: InferenceOptions = field(repr=False)
    entities: tuple[Span, ...]
    certainty: float  # the probability of the best path
    refined_indices: tuple[int, ...] | None  # see `WindowScores`
    # For each entity, its characters' mean attention over the concatenated normalized passages.
    attention: Mapping[Span, NDArray[np.float32]] = field(compare=False, repr=False)
    supported_labels: tuple[str | None, ...] = ()  # see `WindowScores`
    confident_names: tuple[LabelledName, ...] = ()  # of the first pass; see `consistency`
    threshold: float | None = None  # of the call

    @property
    def window(self) -> Window:
        return self.input.window

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.input.evidence

    @property
    def citations(self) -> tuple[Citation, ...]:
        return self.input.citations

    @property
    def error(self) -> str:
        return self.input.error


@dataclass(frozen=True)
class WindowPrediction:
    """A decoded window, which can give the probability of any span."""

    scores: WindowScores
    options: InferenceOptions
    lattice: Lattice
    row: int

    @property
    def input(self) -> WindowInput:
        return self.scores.input

    @cached_property
    def entities(self) -> tuple[Span, ...]:
        """The entities of the best path that start in the part of the text that this window owns."""
        offsets, window, denied_ranges = self.input.offsets, self.input.window, self.input.denied_ranges
        return tuple(
            Span(
                offsets[start],
                offsets[end - 1] + 1,
                self.options.labels[label],
                score=self.lattice.get_probability(self.row, start, end, label),
            )
            for start, end, label in self.lattice.find_entities(self.row)
            if window.output_start <= offsets[start] < window.output_end and (start, end) not in denied_ranges
        )

    @property
    def log_marginals(self) -> FloatArray:
        """`[characters, tags]`"""
        return self.lattice.get_log_marginals(self.row)

    def get_probability(self, span: Span) -> float:
        """Return the probability of exactly this span and label."""
        indices = self.input.get_character_range(span)
        if (indices.start, indices.stop) in self.input.denied_ranges:
            return 0.0
        return self.lattice.get_probability(
            self.row, indices.start, indices.stop, self.options.labels.index(span.label)
        )

    def to_result(self) -> WindowResult:
        attention = {}
        if (weights := self.scores.attention) is not None:
            attention = {span: weights[self.input.get_character_range(span)].mean(axis=0) for span in self.entities}
        certainty = float(self.lattice.path_probabilities[self.row])
        refined_indices, supported_labels = self.scores.refined_indices, self.scores.supported_labels
        return WindowResult(
            self.input, self.options, self.entities, certainty, refined_indices, attention, supported_labels
        )


def decode_windows(scores: Sequence[WindowScores], options: InferenceOptions) -> list[WindowPrediction]:
    """Decode the output of one backend under `options`, in batches of similar length."""
    lengths, tag_count = [len(window.emissions) for window in scores], 4 * len(options.labels) + 1
    predictions: dict[int, WindowPrediction] = {}
    for group in group_by_length(lengths, MAX_LATTICE_SIZE // tag_count, 0.25):
        emissions = np.zeros((len(group), lengths[group[-1]], tag_count))
        for row, index in enumerate(group):
            emissions[row, : lengths[index]] = scores[index].emissions
        lattice = Lattice(emissions, scores[0].transitions, [lengths[index] for index in group])
        predictions |= {
            index: WindowPrediction(scores[index], options, lattice, row) for row, index in enumerate(group)
        }
    return [predictions[index] for index in range(len(scores))]


def assemble_document(text: str, windows: Iterable[WindowResult]) -> Doc:
    """Join the windows of `text`. Of two entities that overlap across windows, the first is kept."""
    windows = tuple(windows)
    entities: list[Span] = []
    for window in windows:
        for span in window.entities:
            if not entities or entities[-1].end <= span.start:
                entities.append(span)
    return Doc(text, tuple(entities), windows, prod((window.certainty for window in windows), start=1.0))


def get_window_results(doc: Doc) -> list[WindowResult]:
    """Return the windows of a document that a `ModelTagger` made. Any other document has none."""
    return [window for window in doc.readings if isinstance(window, WindowResult)]
