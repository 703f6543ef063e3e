"""Facts as evidence: they are looked up in a graph and injected into the sentence tree."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

from kgner.base.errors import SourceError
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.tree import build_tree
from kgner.inputs.window_input import WindowInput
from kgner.knowledge.graph import FactSource, Graph, list_graph_parts, query_graphs
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.knowledge.sources import OpenedSource, open_graph
from kgner.knowledge.term_filter import TermFilter
from kgner.knowledge.word_boundaries import WordBoundaryGraph
from kgner.text.windows import Window

_get_segmenter = cache(load_segmenter)  # each call with its own facts creates a preprocessor


@dataclass(frozen=True)
class GraphPreprocessor(Preprocessor):
    graph: FactSource | None = None

    @property
    def source(self) -> OpenedSource[Any] | None:
        return OpenedSource(self.graph, self.summary) if self.graph is not None and self.summary else None

    @cached_property
    def filtered_graph(self) -> FactSource | None:
        """`graph` as the model reads it."""
        min_terms = self.config.options.filter_min_terms if self.config.takes_labels else 0
        return _filter_large_lists(self.graph, min_terms) if self.graph is not None and min_terms else self.graph

    def open_source(self, index_directory: Path | None = None) -> Self:
        graph = open_graph(self.config.options.graph, index_directory)
        return replace(self, graph=graph.source if graph else None, summary=graph.summary if graph else None)

    def _build_input(self, text: str, window: Window, sentence: str, offsets: tuple[int, ...]) -> WindowInput:
        find_matches = partial(
            query_graphs,
            sentence,
            offsets,
            per_head=self.config.options.facts_per_head,
            layered=self.config.head != "plain",
        )
        try:
            matches, error = find_matches(self._filter_facts(self.filtered_graph)), ""
        except SourceError as source_error:
            matches, error = find_matches(self._filter_facts()), str(source_error)
        user_facts = self._find_user_facts(sentence, offsets)
        counts = Counter(fact for match in matches for fact in match.facts) if user_facts else Counter()
        graph = self.filtered_graph
        unverified_facts = (
            graph.find_unverified_facts(sentence, matches) if isinstance(graph, TermFilter) else frozenset()
        )
        return WindowInput(
            window,
            sentence,
            offsets,
            build_tree(sentence, matches, self.config),
            tuple(matches),
            error=error,
            mention_facts=frozenset(
                fact for fact, count in counts.items() if count == 1 and fact in self.user.text_facts and not fact.guess
            ),
            unverified_facts=unverified_facts.difference(*user_facts),
            has_user_evidence=any(fact in counts for fact in chain(*user_facts)),
            user=self.user,
            user_facts=user_facts,
        )


def _filter_large_lists(graph: FactSource, min_terms: int) -> FactSource:
    """Wrap `graph` in a `TermFilter` if it holds a list of at least `min_terms` terms."""
    term_lists: list[Graph] = []
    for part in list_graph_parts(graph):
        if isinstance(part, Graph):
            term_lists += part.joined_graphs or [part]
        elif isinstance(part, WordBoundaryGraph):  # the entries of `default` have their own rules
            term_lists += part.joined_graphs
    large_lists = tuple(part.heads for part in term_lists if len(part.heads.trie) >= min_terms)
    small_lists = tuple(part.heads for part in term_lists if len(part.heads.trie) < min_terms)
    return TermFilter(graph, _get_segmenter(), large_lists, small_lists) if large_lists else graph
