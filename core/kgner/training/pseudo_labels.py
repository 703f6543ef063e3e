"""Labels unlabelled texts with a teacher model, for self-training and distillation."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from kgner.data import formats
from kgner.inputs.window_input import raise_on_source_error
from kgner.tagging.decoding import WindowPrediction
from kgner.tagging.model_tagger import ModelTagger
from kgner.text.doc import Doc
from kgner.text.span import Span
from kgner.training.examples import UNCERTAIN_LABEL

MIN_ENTITY_PROBABILITY = 0.5
MIN_OUTSIDE_PROBABILITY = 0.9  # of the tag O


def load_texts(source: str | Path | Iterable[str]) -> list[str]:
    """Return the texts in the file `source`, or `source` itself as a list."""
    if isinstance(source, str | Path):
        return [entry.doc.text for entry in formats.read_dataset(source, allow_unlabelled=True).entries]
    return list(source)


def label_windows(
    teacher: ModelTagger, texts: Iterable[str], select_spans: Callable[[WindowPrediction], Iterable[Span]]
) -> Iterator[tuple[str, WindowPrediction, Doc]]:
    """Run `teacher` over each distinct text.

    Yields:
        For each window: its whole text, its prediction, and the window as a document with `select_spans(prediction)`.

    Raises:
        KgnerError: The teacher's knowledge source failed.
    """
    inputs = [(text, item) for text in dict.fromkeys(texts) for item in raise_on_source_error(teacher.preprocess(text))]
    for (text, _), prediction in zip(inputs, teacher.predict_windows(item for _, item in inputs), strict=True):
        start, end = prediction.input.window[:2]
        spans = (Span(span.start - start, span.end - start, span.label) for span in select_spans(prediction))
        yield text, prediction, Doc(text[start:end], tuple(spans))


def select_confident_spans(prediction: WindowPrediction) -> Iterator[Span]:
    """Yield the confident entities, and an `UNCERTAIN_LABEL` span for each other character not confidently O."""
    entities = [span for span in prediction.entities if (span.score or 0) >= MIN_ENTITY_PROBABILITY]
    yield from entities
    for offset, probability in zip(prediction.input.offsets, np.exp(prediction.log_marginals[:, 0]), strict=True):
        if probability < MIN_OUTSIDE_PROBABILITY and not any(span.start <= offset < span.end for span in entities):
            yield Span(offset, offset + 1, UNCERTAIN_LABEL)
