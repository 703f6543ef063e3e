"""Entity-level scoring. A hit is a prediction with the start, end and label of a gold span."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.text.doc import Doc
from kgner.text.span import Span

ERROR_KINDS = ("wrong_type", "wrong_boundary", "wrong_both", "missed", "spurious")
_MAX_OVERLAP_CANDIDATES = 16
SentenceOutcome = tuple[tuple[str, ...], ...]  # the labels of a sentence's hits, gold spans and predicted spans


@dataclass(frozen=True)
class EntityCounts:
    """Span counts, and the metrics that follow from them.

    Attributes:
        hits: The predicted spans with the start, end and label of a gold span.
        gold: The number of gold spans.
        predicted: The number of predicted spans.
    """

    hits: int = 0
    gold: int = 0
    predicted: int = 0

    @property
    def precision(self) -> float:
        """The percentage of predicted spans that are hits."""
        return 100 * self.hits / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        """The percentage of gold spans that are predicted."""
        return 100 * self.hits / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall, from 0 to 100."""
        return 200 * self.hits / (self.gold + self.predicted) if self.hits else 0.0

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("precision", "recall", "f1", "hits", "gold", "predicted")}


@dataclass(frozen=True)
class ScoreReport(EntityCounts):
    """The micro-averaged counts and metrics over all labels.

    Attributes:
        labels: The same for each label.
        errors: The number of `wrong_type`, `wrong_boundary`, `wrong_both`, `missed` and `spurious` spans.
    """

    labels: dict[str, EntityCounts] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)
    outcome_counts: Counter[SentenceOutcome] = field(default_factory=Counter, repr=False)  # for resampling

    def to_dict(self) -> dict[str, Any]:
        labels = {label: counts.to_dict() for label, counts in self.labels.items()}
        return super().to_dict() | {"errors": self.errors, "labels": labels}


class PredictionError(NamedTuple):
    """An error of one of `ERROR_KINDS`. A missed span has no `predicted`, and a spurious one no `gold`."""

    kind: str
    gold: Span | None
    predicted: Span | None


def find_prediction_errors(gold: Sequence[Span], predicted: Sequence[Span]) -> Iterator[PredictionError]:
    """Yield the errors of one text. Each span is paired at most once: by equal boundaries first, then by label."""
    unpaired_gold, unpaired_predicted = set(gold) - set(predicted), set(predicted) - set(gold)
    for find_pairs in (_pair_by_boundaries, _pair_best_overlaps, _pair_remaining_overlaps):
        for gold_span, predicted_span in (
            find_pairs(unpaired_gold, unpaired_predicted) if unpaired_gold and unpaired_predicted else ()
        ):
            if gold_span in unpaired_gold and predicted_span in unpaired_predicted:
                unpaired_gold.remove(gold_span)
                unpaired_predicted.remove(predicted_span)
                yield PredictionError(
                    ERROR_KINDS[_get_error_kind_index(gold_span, predicted_span)], gold_span, predicted_span
                )
    yield from (PredictionError("missed", span, None) for span in sorted(unpaired_gold))
    yield from (PredictionError("spurious", None, span) for span in sorted(unpaired_predicted))


def _get_error_kind_index(gold_span: Span, predicted_span: Span) -> int:
    if (gold_span.start, gold_span.end) == (predicted_span.start, predicted_span.end):
        return 0
    return 1 if gold_span.label == predicted_span.label else 2


def _pair_by_boundaries(gold: set[Span], predicted: set[Span]) -> list[tuple[Span, Span]]:
    predicted_by_range: dict[tuple[int, int], list[Span]] = {}
    for span in sorted(predicted, reverse=True):
        predicted_by_range.setdefault((span.start, span.end), []).append(span)
    return [
        (span, candidates.pop())
        for span in sorted(gold)
        if (candidates := predicted_by_range.get((span.start, span.end)))
    ]


def _merge_in_text_order(gold: set[Span], predicted: set[Span]) -> list[tuple[Span, bool]]:
    """Return each span with whether it is a prediction."""
    return sorted([(span, False) for span in gold] + [(span, True) for span in predicted])


def _pair_best_overlaps(gold: set[Span], predicted: set[Span]) -> list[tuple[Span, Span]]:
    """Return overlapping pairs, best first. Pairing a span with only its nearest keeps memory linear."""
    pairs: list[tuple[Span, Span]] = []
    open_spans: tuple[list[Span], list[Span]] = ([], [])
    for span, is_predicted in _merge_in_text_order(gold, predicted):
        candidates = open_spans[not is_predicted]
        candidates[:] = [other for other in candidates if other.end > span.start][-_MAX_OVERLAP_CANDIDATES:]
        pairs += [(other, span) if is_predicted else (span, other) for other in candidates]
        open_spans[is_predicted].append(span)
    return sorted(
        pairs,
        key=lambda pair: (
            _get_error_kind_index(*pair),
            max(pair[0].start, pair[1].start) - min(pair[0].end, pair[1].end),
            pair,
        ),
    )


def _pair_remaining_overlaps(gold: set[Span], predicted: set[Span]) -> list[tuple[Span, Span]]:
    pairs = []
    open_spans: tuple[list[Span], list[Span]] = ([], [])
    for span, is_predicted in _merge_in_text_order(gold, predicted):
        candidates = open_spans[not is_predicted]
        while candidates and candidates[-1].end <= span.start:
            candidates.pop()
        if candidates:
            pairs.append((candidates.pop(), span) if is_predicted else (span, candidates.pop()))
        else:
            open_spans[is_predicted].append(span)
    return pairs


def check_same_texts(gold: Sequence[Doc], predicted: Sequence[Doc]) -> None:
    """Raise `InputError` at the first difference between the texts of `gold` and `predicted`."""
    remedy = format_message("Predict on the same texts, in the same order.")
    for number, (gold_doc, predicted_doc) in enumerate(zip(gold, predicted, strict=False), 1):
        if gold_doc.text != predicted_doc.text:
            offset = next(
                offset for offset, (x, y) in enumerate(zip_longest(gold_doc.text, predicted_doc.text)) if x != y
            )
            context = slice(max(offset - 10, 0), offset + 10)
            raise InputError(
                'text {number} differs at character {offset}: the gold has "{text}" and the prediction '
                '"{other_text}". {remedy}',
                number=number,
                offset=offset,
                text=gold_doc.text[context],
                other_text=predicted_doc.text[context],
                remedy=remedy,
            )
    if len(gold) != len(predicted):
        raise InputError(
            "the gold has {gold_count} texts and the prediction {predicted_count}. {remedy}",
            gold_count=len(gold),
            predicted_count=len(predicted),
            remedy=remedy,
        )


def score(gold: Sequence[Doc], predicted: Sequence[Doc]) -> ScoreReport:
    """Score predictions by exact span and label.

    Args:
        gold: The reference documents.
        predicted: The predictions for the same texts, in the same order.

    Returns:
        Precision, recall and F1 from 0 to 100, overall and in `labels`, and the count of each kind in `errors`.

    Raises:
        InputError: The texts of `gold` and `predicted` differ.
    """
    check_same_texts(gold, predicted)
    errors = dict.fromkeys(ERROR_KINDS, 0)
    sentences = Counter[SentenceOutcome]()
    for gold_doc, predicted_doc in zip(gold, predicted, strict=True):
        gold_spans, predicted_spans = (
            {(span.start, span.end, span.label) for span in doc.entities} for doc in (gold_doc, predicted_doc)
        )
        if gold_spans == predicted_spans:
            sentences[(_list_labels(gold_spans),) * 3] += 1
            continue
        sentences[
            _list_labels(gold_spans & predicted_spans), _list_labels(gold_spans), _list_labels(predicted_spans)
        ] += 1
        for error in find_prediction_errors(gold_doc.entities, predicted_doc.entities):
            errors[error.kind] += 1
    hits, gold_counts, predicted_counts = counters = Counter[str](), Counter[str](), Counter[str]()
    for outcome, count in sentences.items():
        for counter, names in zip(counters, outcome, strict=True):
            for name in names:
                counter[name] += count
    labels = {
        label: EntityCounts(hits[label], gold_counts[label], predicted_counts[label])
        for label in sorted(gold_counts | predicted_counts)
    }
    return ScoreReport(hits.total(), gold_counts.total(), predicted_counts.total(), labels, errors, sentences)


def _list_labels(spans: set[tuple[int, int, str]]) -> tuple[str, ...]:
    return tuple(sorted([label for _, _, label in spans]))
