"""Runs regular expressions, and the rules for dates and amounts, beside any tagger."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from kgner.base.errors import InputError, RequestRejectedError
from kgner.base.fingerprint import compute_fingerprint
from kgner.knowledge.sources import OpenedSource
from kgner.tagging.dictionary_patterns import PatternSpec, find_pattern_matches, parse_patterns, validate_patterns
from kgner.tagging.effects import EvidenceEffect
from kgner.tagging.tagger import CallEvidence, Capability, Tagger
from kgner.tagging.values import VALUE_LABELS, find_values
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.interval_index import IntervalIndex
from kgner.text.span import Span

if TYPE_CHECKING:
    from kgner.inputs.window_input import WindowInput
    from kgner.model.backend import WindowScores

_OUTPUT_VERSION = 1  # increment it when the same rules give other entities


def add_rules(tagger: Tagger, patterns: PatternSpec | None = None, values: bool | None = None) -> Tagger:
    """Return a tagger that also finds the matches of `patterns` and, with `values`, dates, times and amounts.

    Raises:
        InputError: A pattern is invalid or too large, or `values` is not a bool.
    """
    return RuleTagger(tagger).using(patterns=patterns, values=values) if patterns or values else tagger


@dataclass(frozen=True)
class RuleTagger(Tagger):
    """Adds rule matches, with the score 1, to the entities of `base`.

    Of overlapping spans the longest wins; at equal length a pattern, then a value, then the entity of `base`.
    """

    base: Tagger
    patterns: tuple[Fact, ...] = ()
    finds_values: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        rule_labels = [*(fact.tail for fact in self.patterns), *(VALUE_LABELS if self.finds_values else ())]
        return tuple(dict.fromkeys([*self.base.labels, *rule_labels]))

    @property
    def label_descriptions(self) -> Mapping[str, str]:
        return self.base.label_descriptions

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.base.fingerprint, _OUTPUT_VERSION, self.patterns, self.finds_values)

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self.base.capabilities

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.base.settings

    @property
    def source(self) -> OpenedSource[Any] | None:
        return self.base.source

    @property
    def trained_on(self) -> tuple[str, ...]:
        return self.base.trained_on

    def prepare(self) -> None:
        self.base.prepare()

    def using(self, patterns: PatternSpec | None = None, values: bool | None = None, **settings: Any) -> RuleTagger:  # type: ignore[override]
        if not isinstance(values, bool | None):
            raise InputError("values cannot be {value:.40}. Give True or False.", value=repr(values))
        return RuleTagger(
            self.base.using(**settings) if settings else self.base,
            self.patterns if patterns is None else tuple(validate_patterns([*parse_patterns(patterns)])),
            self.finds_values if values is None else values,
        )

    def with_cache(
        self, cache: dict[WindowInput, WindowScores], previous: Mapping[WindowInput, WindowScores]
    ) -> RuleTagger:
        return replace(self, base=self.base.with_cache(cache, previous))

    def preprocess(self, text: str) -> Iterator[WindowInput]:
        return self.base.preprocess(text)

    def explain_many(self, docs: Sequence[Doc]) -> Iterator[list[EvidenceEffect]]:
        matches = [set(self._find_matches(doc.text)) for doc in docs]
        base_docs = [
            replace(
                doc,
                entities=tuple(span for span in doc.entities if span not in spans and span.label in self.base.labels),
            )
            for doc, spans in zip(docs, matches, strict=True)
        ]
        for doc, effects in zip(docs, self.base.explain_many(base_docs), strict=True):
            entities = set(doc.entities)
            effects = [item for item in effects if item.span in entities or item.outcome in ("removed", "unfit")]
            rule_spans = entities - {effect.span for effect in effects}
            effects += [EvidenceEffect(span, "no_evidence", 1.0) for span in rule_spans]
            yield sorted(effects, key=lambda effect: effect.span)

    def _tag_texts(self, texts: Iterable[str]) -> Iterator[Doc]:
        return map(self._add_matches, self.base._tag_texts(texts))

    def _tag_in_batches(self, texts: Iterable[str], batch_size: int) -> Iterator[Doc]:
        return map(self._add_matches, self.base._tag_in_batches(texts, batch_size))

    def _stream_results(self, texts: Iterable[str], **options: Any) -> Iterator[Doc | RequestRejectedError]:
        results = self.base._stream_results(texts, **options)
        return (self._add_matches(result) if isinstance(result, Doc) else result for result in results)

    def _apply_threshold(self, doc: Doc, threshold: float) -> Doc:
        return self._add_matches(self.base._apply_threshold(doc, threshold))

    def _add_global_facts(self, facts: list[Fact]) -> RuleTagger:
        return replace(self, base=self.base._add_global_facts(facts))

    def _add_evidence(self, evidence: CallEvidence) -> RuleTagger:
        return replace(self, base=self.base._add_evidence(evidence))

    def _find_matches(self, text: str) -> list[Span]:
        matches = [Span(start, end, fact.tail) for start, end, fact in find_pattern_matches(self.patterns, text)]
        return [*matches, *find_values(text)] if self.finds_values else matches

    def _add_matches(self, doc: Doc) -> Doc:
        entities, occupied, rule_spans = IntervalIndex(doc.entities), bytearray(len(doc.text)), []
        for span in sorted(self._find_matches(doc.text), key=lambda span: span.start - span.end):
            length, overlapping = span.end - span.start, entities.find_overlapping(span.start, span.end)
            if not any(occupied[span.start : span.end]) and all(
                other.end - other.start <= length for other in overlapping
            ):
                occupied[span.start : span.end] = b"\1" * length
                rule_spans.append(replace(span, score=1.0))
        base_spans = (span for span in doc.entities if not any(occupied[span.start : span.end]))
        return replace(doc, entities=(*rule_spans, *base_spans))
