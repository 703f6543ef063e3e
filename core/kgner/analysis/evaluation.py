"""One system's scores, with bootstrap confidence intervals."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kgner.analysis.statistics import SentenceCounts, compute_bootstrap_intervals
from kgner.text.doc import Doc
from kgner.text.scoring import ScoreReport, score

ALL_LABELS = ""  # the key of the overall score, in place of a label


@dataclass(frozen=True)
class Evaluation:
    score: ScoreReport
    intervals: dict[str, dict[str, tuple[float, float]]]  # by label, then by metric

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = self.score.to_dict() | {"intervals": self.intervals[ALL_LABELS]}
        for label, counts in record["labels"].items():
            counts["intervals"] = self.intervals[label]
        return record


def evaluate_predictions(gold: Sequence[Doc], predicted: Sequence[Doc]) -> Evaluation:
    """Score `predicted` against `gold`, with 95% intervals overall and for each label.

    Raises:
        InputError: If their texts differ.
    """
    result = score(gold, predicted)
    frequencies: dict[str, Counter[SentenceCounts]] = defaultdict(Counter)
    for (hit_labels, gold_labels, predicted_labels), sentence_count in result.outcome_counts.items():
        frequencies[ALL_LABELS][len(hit_labels), len(gold_labels), len(predicted_labels)] += sentence_count
        for label in {*gold_labels, *predicted_labels}:
            counts = hit_labels.count(label), gold_labels.count(label), predicted_labels.count(label)
            frequencies[label][counts] += sentence_count
    for label in (ALL_LABELS, *result.labels):
        frequencies[label][0, 0, 0] += len(gold) - frequencies[label].total()
    return Evaluation(result, {label: compute_bootstrap_intervals(+rows) for label, rows in frequencies.items()})
