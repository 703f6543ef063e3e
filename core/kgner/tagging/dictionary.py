"""The tagger `dictionary`: longest-match lookup in a term list, without a model."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.messages import format_message
from kgner.inputs.label_descriptions import MAX_LABELS, LabelSpec, parse_labels
from kgner.knowledge.graph import FactSource, Graph, list_graph_parts
from kgner.knowledge.source_specs import DEFAULT, NONE
from kgner.knowledge.sources import OpenedSource, open_graph
from kgner.knowledge.wikipedia.graph import WikipediaGraph
from kgner.knowledge.word_boundaries import WordBoundaryGraph
from kgner.tagging.dictionary_patterns import (
    PATTERN_PREFIX,
    PatternSpec,
    find_pattern_matches,
    parse_patterns,
    validate_patterns,
)
from kgner.tagging.effects import EvidenceCause, EvidenceEffect
from kgner.tagging.label_resolver import LabelResolver
from kgner.tagging.tagger import CallEvidence, Capability, Tagger
from kgner.text import windows
from kgner.text.doc import Doc
from kgner.text.evidence import NON_ENTITY_TAIL, Citation, Evidence, Fact
from kgner.text.normalization import normalize_with_offsets
from kgner.text.span import Span

DICTIONARY_TAGGER_NAME = "dictionary"
_OUTPUT_VERSION = 2  # increment it when the same terms give other entities
_FACTS_PER_TERM = 20  # the maximum number that is searched for a label


class DictionaryEvidence(NamedTuple):
    """The facts that matched a text, and the effect of each."""

    window: windows.Window
    citations: tuple[Citation, ...]
    effects: tuple[EvidenceEffect, ...]
    error: str = ""

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return tuple(dict.fromkeys(citation.evidence for citation in self.citations))


@dataclass(frozen=True, repr=False)
class DictionaryTagger(Tagger):
    """Tags the terms of a graph and the matches of patterns. Of overlapping matches, the longest wins."""

    graph: OpenedSource[FactSource] | None = None
    label_resolver: LabelResolver | None = None  # if None, every tail is a label
    patterns: tuple[Fact, ...] = ()
    user_graphs: tuple[Graph, ...] = ()  # the user's facts, the latest first
    excluded: frozenset[Fact | str] = frozenset()

    @classmethod
    def from_settings(cls, graph: str | Path | None = None, **settings: Any) -> DictionaryTagger:
        return cls().using(graph=graph or (NONE if settings.get("patterns") else DEFAULT), **settings)

    def __repr__(self) -> str:
        return f"<Tagger {DICTIONARY_TAGGER_NAME}: {self.graph.summary.name if self.graph else NONE}>"

    def using(  # type: ignore[override]
        self,
        graph: str | Path | None = None,
        labels: LabelSpec | None = None,
        patterns: PatternSpec | None = None,
        **other_settings: Any,
    ) -> DictionaryTagger:
        super().using(**other_settings)
        tagger = DictionaryTagger(
            self.graph if graph is None else open_graph(graph),
            self.label_resolver if labels is None else LabelResolver(parse_labels(labels)),
            self.patterns if patterns is None else parse_patterns(patterns),
            self.user_graphs,
            self.excluded,
        )
        tagger.prepare()
        if unknown_labels := [fact.tail for fact in tagger.patterns if not tagger._resolve_label(fact)]:
            raise InputError(
                "there is a pattern for {unknown_labels}, which is none of the labels. Add it to them.",
                unknown_labels=unknown_labels[0],
            )
        return tagger

    def prepare(self) -> None:
        _ = self._all_patterns

    @cached_property
    def labels(self) -> tuple[str, ...]:
        if self.label_resolver:
            return tuple(self.label_resolver.descriptions)
        if self.graph and self.graph.summary.size is None:
            raise InputError(
                "{summary_name} has no list of its tails. Give the labels to look for.",
                summary_name=self.graph.summary.name,
            )
        tails = dict.fromkeys(fact.tail for fact in self.patterns)
        for tail in (tail for tail in self._iter_graph_tails() if tail != NON_ENTITY_TAIL):
            tails[tail] = None
            if len(tails) > MAX_LABELS:
                raise InputError(
                    "the graph has more than {max_labels} tails. Give the labels to look for.", max_labels=MAX_LABELS
                )
        return tuple(sorted(tails))

    @property
    def fingerprint(self) -> str:
        revision = self.graph and self.graph.summary.revision
        descriptions = self.label_resolver and [*self.label_resolver.descriptions.items()]
        return compute_fingerprint(
            DICTIONARY_TAGGER_NAME,
            _OUTPUT_VERSION,
            revision,
            descriptions,
            self.patterns,
            *map(list, self.user_graphs),
            *sorted(map(repr, self.excluded)),
        )

    @property
    def label_descriptions(self) -> Mapping[str, str]:
        return self.label_resolver.descriptions if self.label_resolver else {}

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({Capability.FACTS, Capability.LABELS, Capability.EXPLANATIONS})

    @property
    def source(self) -> OpenedSource[FactSource] | None:
        return self.graph

    def _tag_texts(self, texts: Iterable[str]) -> Iterator[Doc]:
        _ = self._has_checked_labels
        return map(self._tag_text, texts)

    def _add_global_facts(self, facts: list[Fact]) -> DictionaryTagger:
        return replace(self, user_graphs=(Graph.from_facts(facts), *self.user_graphs))

    def _add_evidence(self, evidence: CallEvidence) -> DictionaryTagger:
        tagger = self._add_global_facts(evidence.facts) if evidence.facts else self
        return replace(tagger, excluded=self.excluded.union(evidence.excluded))

    def explain_many(self, docs: Sequence[Doc]) -> Iterator[list[EvidenceEffect]]:
        for doc in docs:
            yield [
                effect
                for reading in doc.readings
                if isinstance(reading, DictionaryEvidence)
                for effect in reading.effects
            ]

    @cached_property
    def _sources(self) -> list[FactSource]:
        return [*self.user_graphs, self.graph.source] if self.graph else [*self.user_graphs]

    @cached_property
    def _graph_parts(self) -> list[object]:
        parts = chain.from_iterable(map(list_graph_parts, self._sources))
        return [part.graph if isinstance(part, WordBoundaryGraph) else part for part in parts]

    def _iter_graph_tails(self) -> Iterator[str]:
        graphs = (part for part in self._graph_parts if isinstance(part, Graph | WikipediaGraph))
        return chain.from_iterable(graph.iter_tails() for graph in graphs)

    @cached_property
    def _all_patterns(self) -> list[Fact]:
        graphs = (part for part in self._graph_parts if isinstance(part, Graph))
        graph_patterns = (fact for graph in graphs for fact in graph.find_facts_by_prefix(PATTERN_PREFIX))
        return validate_patterns([*self.patterns, *graph_patterns])

    @cached_property
    def _has_checked_labels(self) -> bool:
        """Report the labels that no term resolves to, once. This waits for a text, since `knowing` may add terms.

        It is an error if a configured graph serves no label. Facts from `knowing` may cover only the current texts, so
        with them it is a warning, and only if no label is served.
        """
        if not self.label_resolver or (self.graph and self.graph.summary.size is None):
            return True
        unused_labels, types = dict.fromkeys(self.labels), dict[str, None]()
        for tail in chain((fact.tail for fact in self.patterns), self._iter_graph_tails()):
            if tail != NON_ENTITY_TAIL:
                types[tail] = None
                unused_labels.pop(self.label_resolver.resolve_label(tail) or "", None)
            if not unused_labels:
                return True
        message = format_message(
            "the dictionary has no term for these labels: {unused_labels}. Its types include: {value}. "
            "Add terms, or map a label to a type as LABEL=TYPE.",
            unused_labels=", ".join(unused_labels),
            value=", ".join(islice(types, 10)) or NONE,
        )
        serves_no_label = len(unused_labels) == len(self.labels)
        if serves_no_label and self.graph and not self.user_graphs:
            raise InputError(message)
        if types and (serves_no_label or not self.user_graphs):
            logging.getLogger("kgner").warning("%s", message)
        return True

    def _resolve_label(self, fact: Fact) -> str | None:
        return self.label_resolver.resolve_label(fact.tail) if self.label_resolver else fact.tail

    def _find_candidates(self, text: str) -> Iterator[tuple[int, int, Fact]]:
        """Yield the start, end and fact of each match. For each range, the user's facts come first."""
        for paragraph in windows.split_into_windows(text, len(text)):
            sentence, offsets = normalize_with_offsets(text, paragraph.start, paragraph.end)
            for source in self._sources:
                for start, end, facts in source.find_matches(sentence, offsets, _FACTS_PER_TERM):
                    yield from ((offsets[start], offsets[end - 1] + 1, fact) for fact in facts)
        yield from find_pattern_matches(self._all_patterns, text)

    def _tag_text(self, text: str) -> Doc:
        facts_by_range: dict[tuple[int, int], list[Fact]] = {}
        for start, end, fact in self._find_candidates(text):
            if fact not in self.excluded:
                facts_by_range.setdefault((start, end), []).append(fact)
        occupied = bytearray(len(text))
        effects = []
        for start, end in sorted(facts_by_range, key=lambda offsets: (offsets[0] - offsets[1], offsets)):
            if not any(occupied[start:end]) and (
                effect := self._resolve_match(text, start, end, facts_by_range[start, end])
            ):
                effects.append(effect)
                if effect.outcome == "found":
                    occupied[start:end] = b"\1" * (end - start)
        effects.sort(key=lambda effect: effect.span.start)
        citations = tuple(Citation(effect.span.start, effect.span.end, effect.causes[0].evidence) for effect in effects)
        matches = DictionaryEvidence(windows.Window(0, len(text), 0, len(text)), citations, tuple(effects))
        return Doc(text, tuple(effect.span for effect in effects if effect.outcome == "found"), (matches,))

    def _resolve_match(self, text: str, start: int, end: int, facts: Sequence[Fact]) -> EvidenceEffect | None:
        """Apply the first fact that resolves to a label, unless an earlier fact marks the string as a non-entity."""
        non_entity_fact = None
        for fact in facts:
            if fact.is_non_entity:
                non_entity_fact = non_entity_fact or fact
            elif label := self._resolve_label(fact):
                score = 0.0 if non_entity_fact else 1.0
                span, cause = (
                    Span(start, end, label, text[start:end], score),
                    EvidenceCause(non_entity_fact or fact, 1 - score),
                )
                return EvidenceEffect(span, "removed" if non_entity_fact else "found", 1 - score, (cause,))
        if non_entity_fact or facts[0].guess:
            return None
        return EvidenceEffect(
            Span(start, end, facts[0].tail, text[start:end], 0.0), "unfit", 0.0, (EvidenceCause(facts[0], 0.0),)
        )
