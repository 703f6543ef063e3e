"""A system's prediction for one text, with its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kgner.tagging.effects import EvidenceCause, EvidenceEffect
from kgner.text.doc import Doc
from kgner.text.evidence import Citation, Evidence, Fact, Passage
from kgner.text.interval_index import IntervalIndex
from kgner.text.labels import map_doc_labels, map_span_label
from kgner.text.normalization import normalize_text
from kgner.text.span import Span


@dataclass(frozen=True)
class Prediction:
    doc: Doc
    citations: tuple[Citation, ...] | None = None  # None for a prediction file
    effects: tuple[EvidenceEffect, ...] | None = None  # the spans that evidence added or removed; None unless explained
    seconds: float | None = None

    @classmethod
    def from_tagged_doc(
        cls, doc: Doc, effects: Sequence[EvidenceEffect] | None, seconds: float | None = None
    ) -> Prediction:
        changes = (
            None
            if effects is None
            else tuple(e for e in effects if e.outcome in ("found", "removed") and e.differs_from_baseline)
        )
        return cls(Doc(doc.text, doc.entities, fields=doc.fields), doc.citations, changes, seconds)

    @cached_property
    def entities_without_evidence(self) -> set[Span]:
        return set(self.doc.entities) ^ {effect.span for effect in self.effects or ()}

    @cached_property
    def _citation_index(self) -> IntervalIndex[Citation]:
        return IntervalIndex(self.citations or (), lambda citation: (citation.start, citation.end))

    @cached_property
    def _effect_index(self) -> IntervalIndex[EvidenceEffect]:
        return IntervalIndex(self.effects or (), lambda effect: (effect.span.start, effect.span.end))

    def find_evidence(self, span: Span) -> list[Evidence]:
        """Return the facts whose head overlaps `span`, and the passages of its window that contain its text."""
        evidence = (citation.evidence for citation in self._citation_index.find_overlapping(span.start, span.end))
        return [
            item
            for item in evidence
            if isinstance(item, Fact) or normalize_text(span.text) in normalize_text(item.text)
        ]

    def find_effects(self, span: Span) -> list[EvidenceEffect]:
        """Return the effects that overlap `span`."""
        return self._effect_index.find_overlapping(span.start, span.end)

    def map_labels(self, mapping: Mapping[str, str]) -> Prediction:
        """Return a copy under `mapping`. A change between two labels that it merges is no longer an effect."""
        doc = map_doc_labels(self.doc, mapping)
        if not self.effects:
            return replace(self, doc=doc)
        changed_spans = set(doc.entities) ^ {map_span_label(span, mapping) for span in self.entities_without_evidence}
        effects = tuple(
            replace(effect, span=span)
            for effect in self.effects
            if (span := map_span_label(effect.span, mapping)) and span in changed_spans
        )
        return replace(self, doc=doc, effects=effects)

    def to_record(self) -> list[Any]:
        """Return the cache's JSON record, which omits the text."""
        effects = self.effects and [
            [
                _serialize_span(effect.span),
                effect.outcome,
                effect.without,
                [[evidence._asdict(), probability] for evidence, probability in effect.causes],
            ]
            for effect in self.effects
        ]
        citations = [[start, end, evidence._asdict()] for start, end, evidence in self.citations or ()]
        return [list(map(_serialize_span, self.doc.entities)), citations, effects, self.seconds, dict(self.doc.fields)]

    @classmethod
    def from_record(cls, text: str, record: list[Any]) -> Prediction:
        entities, citations, effect_records, seconds, fields = record
        effects = (
            EvidenceEffect(
                Span(*span),
                outcome,
                ablated_score,
                tuple(EvidenceCause(_deserialize_evidence(e), p) for e, p in causes),
            )
            for span, outcome, ablated_score, causes in effect_records or ()
        )
        return cls(
            Doc(text, tuple(Span(*span) for span in entities), fields=fields),
            tuple(Citation(start, end, _deserialize_evidence(evidence)) for start, end, evidence in citations),
            None if effect_records is None else tuple(effects),
            seconds,
        )


def _serialize_span(span: Span) -> list[Any]:
    return [span.start, span.end, span.label, span.text, span.score]


def _deserialize_evidence(fields: dict[str, Any]) -> Evidence:
    return Fact(**fields) if "head" in fields else Passage(**fields)
