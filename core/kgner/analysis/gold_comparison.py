"""Compares systems against gold labels: scores, significance, and the sentences that differ."""

from collections.abc import Collection
from functools import cached_property
from statistics import mean, stdev
from typing import Any

from kgner.analysis.base_comparison import BaseComparison, SentenceList
from kgner.analysis.statistics import F1Difference, SentenceCounts, count_sentence_spans, estimate_f1_difference
from kgner.draw.cases import SYSTEM_LETTERS, CaseRow
from kgner.text.interval_index import IntervalIndex
from kgner.text.scoring import EntityCounts
from kgner.text.span import Span

CHANGE_KINDS = ("fixed", "broken", "both_wrong")
_VERDICT_TEMPLATES = {
    "same": "{b} and {a} score the same on every sentence.",
    "noise": "{b} is {size:.2f} F1 {direction} {a}, which could be noise",
    "better": "{b} is {size:.2f} F1 above {a}, which is unlikely to be noise",
    "worse": "{b} is {size:.2f} F1 below {a}, which is unlikely to be noise",
}


class GoldComparison(BaseComparison):
    """A comparison on labelled data. System A, the first, is the baseline of every other."""

    @cached_property
    def _sentence_counts(self) -> list[list[list[SentenceCounts]]]:
        """Indexed by system, run and sentence."""
        return [
            [count_sentence_spans(self.task.gold, (prediction.doc for prediction in run)) for run in output.runs]
            for output in self.systems
        ]

    @cached_property
    def scores(self) -> list[dict[str, Any]]:
        """Each system's precision, recall and F1, averaged over its runs."""
        records = []
        for output, runs in zip(self.systems, self._sentence_counts, strict=True):
            totals = [EntityCounts(*map(sum, zip(*run, strict=True))) for run in runs]
            means = {name: mean(getattr(total, name) for total in totals) for name in ("precision", "recall", "f1")}
            f1_sd = stdev(total.f1 for total in totals) if len(runs) > 1 else None
            records.append(output.to_dict() | means | {"runs": len(runs), "f1_sd": f1_sd})
        return records

    @cached_property
    def differences(self) -> dict[int, F1Difference]:
        """The difference from A, by system index."""
        baseline, *others = self._sentence_counts
        return {index: estimate_f1_difference(baseline, runs) for index, runs in enumerate(others, 1)}

    @cached_property
    def changed_sentences(self) -> dict[int, dict[str, SentenceList]]:
        """The sentences that differ from A or share an error with it, by system index and by `CHANGE_KINDS`."""
        gold = [set(doc.entities) for doc in self.task.gold]
        baseline_errors, *other_errors = (
            [spans ^ set(prediction.doc.entities) for spans, prediction in zip(gold, output.predictions, strict=True)]
            for output in self.systems
        )

        def group_sentences(errors: list[set[Span]]) -> dict[str, SentenceList]:
            groups: dict[str, list[tuple[int, set[Span]]]] = {kind: [] for kind in CHANGE_KINDS}
            for index, (gold_spans, a, b) in enumerate(zip(gold, baseline_errors, errors, strict=True)):
                shared = find_shared_errors(a, b, gold_spans)
                for kind, spans in zip(CHANGE_KINDS, (a - shared, b - shared, shared), strict=True):
                    if spans:
                        groups[kind].append((index, spans))
            return dict(groups)

        return {index: group_sentences(errors) for index, errors in enumerate(other_errors, 1)}

    def format_verdict(self, system_index: int = 1) -> str:
        """Return one sentence on how the system at `system_index` differs from A."""
        difference = self.differences[system_index]
        verdict = _VERDICT_TEMPLATES[difference.verdict].format(
            a=self.systems[0].name,
            b=self.systems[system_index].name,
            size=abs(difference.delta_f1),
            direction="above" if difference.delta_f1 >= 0 else "below",
        )
        if difference.verdict == "same":
            return verdict
        low, high = difference.interval
        return f"{verdict} (95% interval {low:+.2f} to {high:+.2f}, p = {difference.format_p_value()})."

    def format_verdicts(self) -> list[str]:
        return [self.format_verdict(index) for index in self.differences]

    def build_table(self) -> list[list[str]]:
        rows = [["system", "precision", "recall", "F1", "against A", "95% interval", "p", "characters/s"]]
        for index, (output, score) in enumerate(zip(self.systems, self.scores, strict=True)):
            f1 = f"{score['f1']:.2f}" + (f" ± {score['f1_sd']:.2f} (n={score['runs']})" if score["runs"] > 1 else "")
            test_cells = ["–", "–", "–"]
            if difference := self.differences.get(index):
                low, high = difference.interval
                test_cells = [f"{difference.delta_f1:+.2f}", f"{low:+.2f} to {high:+.2f}", difference.format_p_value()]
            cells = [f"{score['precision']:.2f}", f"{score['recall']:.2f}", f1, *test_cells, output.format_speed()]
            rows.append([f"{SYSTEM_LETTERS[index]}: {output.name}", *cells])
        return rows

    def get_sentence_lists(self) -> dict[str, SentenceList]:
        return {
            f"{SYSTEM_LETTERS[index]} against A, {kind.replace('_', ' ')}": sentences
            for index, groups in self.changed_sentences.items()
            for kind, sentences in groups.items()
        }

    def _build_gold_rows(self, sentence_index: int) -> list[CaseRow]:
        return [CaseRow("gold", self.task.gold[sentence_index].entities, is_gold=True)]

    def to_dict(self) -> dict[str, Any]:
        pairs = [
            difference._asdict()
            | {"summary": self.format_verdict(index)}
            | {kind: len(sentences) for kind, sentences in self.changed_sentences[index].items()}
            for index, difference in self.differences.items()
        ]
        totals = {"systems": self.scores, "pairs": pairs, "disagreements": len(self.differing_indices)}
        return pairs[0] | totals | self.task.to_dict()


def find_shared_errors(a: set[Span], b: set[Span], gold: Collection[Span]) -> set[Span]:
    """Return the errors of `a` and of `b` that overlap an error of the other.

    So replacing one wrong span by another is neither a fix nor a regression. Two nested `gold` spans are separate
    errors, although they overlap.
    """
    shared = a & b
    for spans, other_index in ((a, IntervalIndex(b)), (b, IntervalIndex(a))):
        for span in spans:
            overlapping = other_index.find_overlapping(span.start, span.end)
            if any(span not in gold or other not in gold for other in overlapping):
                shared.add(span)
    return shared
