"""Compares systems on texts without gold labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kgner.analysis.base_comparison import BaseComparison, SentenceList
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.messages import format_message
from kgner.draw.cases import SYSTEM_LETTERS, serialize_spans
from kgner.text.aligned import cluster_overlapping_spans
from kgner.text.span import Span

DISAGREEMENT_KINDS = ("presence", "label", "boundary", "both")
Candidate = tuple[Span, ...]  # one system's spans within a disagreement


@dataclass(frozen=True)
class SpanDisagreement:
    """A cluster of overlapping spans that not every system predicts."""

    sentence_index: int
    text: str
    candidates: tuple[Candidate, ...]  # by system index

    @cached_property
    def spans(self) -> list[Span]:
        return sorted({span for candidate in self.candidates for span in candidate})

    @property
    def covered_text(self) -> str:
        return self.text[self.spans[0].start : max(span.end for span in self.spans)]

    @property
    def labels(self) -> set[str]:
        return {span.label for span in self.spans}

    @cached_property
    def kind(self) -> str:
        """What differs among the non-empty candidates; "presence" if those are all equal."""
        non_empty = {candidate for candidate in self.candidates if candidate}
        if len(non_empty) == 1:
            return "presence"
        if len({tuple((span.start, span.end) for span in candidate) for candidate in non_empty}) == 1:
            return "label"
        return "boundary" if len(self.labels) == 1 else "both"

    @cached_property
    def key(self) -> str:
        """A hash of the text and the distinct candidates. It identifies a stored judgment, and is a random rank."""
        return compute_fingerprint(self.text, sorted(map(serialize_spans, set(self.candidates))))

    @cached_property
    def blind_candidates(self) -> list[Candidate]:
        """The distinct candidates, in an order that is independent of the systems."""
        return sorted(
            set(self.candidates), key=lambda candidate: compute_fingerprint(self.key, serialize_spans(candidate))
        )


class DisagreementComparison(BaseComparison):
    """A comparison without gold labels: where the systems' spans differ."""

    def find_agreed_spans(self, sentence_index: int) -> set[Span]:
        return set.intersection(*(set(output.predictions[sentence_index].doc.entities) for output in self.systems))

    @cached_property
    def disagreements(self) -> list[SpanDisagreement]:
        return [disagreement for index in self.differing_indices for disagreement in self._find_disagreements(index)]

    @cached_property
    def disagreements_by_key(self) -> dict[str, SpanDisagreement]:
        """The first disagreement with each key, sorted by key, which is a fixed random order."""
        return dict(sorted({disagreement.key: disagreement for disagreement in reversed(self.disagreements)}.items()))

    def _find_disagreements(self, index: int) -> Iterator[SpanDisagreement]:
        span_sets = [set(output.predictions[index].doc.entities) for output in self.systems]
        for cluster in cluster_overlapping_spans(set.union(*span_sets) - set.intersection(*span_sets)):
            candidates = tuple(tuple(span for span in cluster if span in spans) for spans in span_sets)
            yield SpanDisagreement(index, self.task.docs[index].text, candidates)

    @cached_property
    def groups(self) -> dict[str, dict[str, list[SpanDisagreement]]]:
        """The disagreements by facet ("kind", "label" or "string") and value; the most frequent value first."""
        groups: dict[str, dict[str, list[SpanDisagreement]]] = {"kind": {}, "label": {}, "string": {}}
        for disagreement in self.disagreements:
            groups["kind"].setdefault(disagreement.kind, []).append(disagreement)
            groups["string"].setdefault(disagreement.covered_text, []).append(disagreement)
            for label in disagreement.labels:
                groups["label"].setdefault(label, []).append(disagreement)
        return {
            facet: dict(sorted(values.items(), key=lambda item: (-len(item[1]), item[0])))
            for facet, values in groups.items()
        }

    def count_by_facet(self, facet: str, limit: int | None = None) -> dict[str, int]:
        """Return the number of disagreements for the `limit` most frequent values of `facet`."""
        return {value: len(group) for value, group in list(self.groups[facet].items())[:limit]}

    def list_sentences(self, facet: str = "", value: str = "") -> SentenceList:
        """Return the sentences of one group of disagreements; with no `facet`, of all."""
        spans_by_sentence: dict[int, list[Span]] = {}
        for disagreement in self.groups[facet].get(value, ()) if facet else self.disagreements:
            spans_by_sentence.setdefault(disagreement.sentence_index, []).extend(disagreement.spans)
        return list(spans_by_sentence.items())

    def get_sentence_lists(self) -> dict[str, SentenceList]:
        return {"Where they differ": self.list_sentences()}

    @cached_property
    def system_metrics(self) -> list[dict[str, Any]]:
        """Each system's entity count, its number of texts that differ from A, and its F1 with A as the gold."""
        span_sets = [[set(prediction.doc.entities) for prediction in output.predictions] for output in self.systems]
        records = []
        for output, system_spans in zip(self.systems, span_sets, strict=True):
            sums = Counter[str]()
            for a, b in zip(span_sets[0], system_spans, strict=True):
                sums.update(shared=len(a & b), total=len(a) + len(b), entities=len(b), disagreements=a != b)
            agreement = 200 * sums["shared"] / sums["total"] if sums["total"] else 100.0
            counts = {name: int(sums[name]) for name in ("entities", "disagreements")}
            records.append(output.to_dict() | counts | {"agreement": agreement})
        return records

    def build_table(self) -> list[list[str]]:
        rows = [["system", "entities", "texts unlike A", "agreement with A (F1)", "characters/s"]]
        for index, (output, metrics) in enumerate(zip(self.systems, self.system_metrics, strict=True)):
            cells = [f"{metrics['disagreements']:,}", f"{metrics['agreement']:.2f}"] if index else ["–", "–"]
            name = f"{SYSTEM_LETTERS[index]}: {output.name}"
            rows.append([name, f"{metrics['entities']:,}", *cells, output.format_speed()])
        return rows

    def format_verdicts(self) -> list[str]:
        if not self.disagreements:
            return [format_message("They agree on every text.")]
        texts = f"{len(self.differing_indices):,} of {len(self.task.docs):,} texts"
        return [
            format_message(
                "They differ on {texts}, in {disagreement_count:,} places.",
                texts=texts,
                disagreement_count=len(self.disagreements),
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        return self.task.to_dict() | {
            "disagreements": len(self.differing_indices),
            "disputes": len(self.disagreements),
            "kinds": dict.fromkeys(DISAGREEMENT_KINDS, 0) | self.count_by_facet("kind"),
            "labels": self.count_by_facet("label"),
            "strings": self.count_by_facet("string", 50),
            "systems": self.system_metrics,
        }
