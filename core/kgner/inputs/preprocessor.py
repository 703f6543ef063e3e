"""Stage one of inference: splits a text into windows and gathers each window's evidence, on the CPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kgner.inputs.config import ModelConfig
from kgner.inputs.tree import build_tree
from kgner.inputs.window_input import EvidenceKey, UserEvidence, WindowInput
from kgner.knowledge.graph import FactSource, Graph
from kgner.knowledge.index_cache import SourceSummary
from kgner.knowledge.sources import OpenedSource
from kgner.text import windows
from kgner.text.evidence import Fact, HeadMatch
from kgner.text.normalization import normalize_with_offsets


class FilteredFacts(NamedTuple):
    """A view of `source` as if it had never held the `excluded` facts."""

    source: FactSource
    excluded: frozenset[EvidenceKey]
    is_limited: bool  # whether `source` returns at most `per_head` facts for a head

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        for match in self.source.find_matches(sentence, offsets, per_head + len(self.excluded)):
            # A fusion model reads a fact as a passage, so excluding that passage excludes the fact.
            if facts := [fact for fact in match.facts if self.excluded.isdisjoint((fact, fact.to_sentence()))]:
                yield match._replace(facts=tuple(facts[:per_head] if self.is_limited else facts))


@dataclass(frozen=True)
class Preprocessor:
    """Builds window inputs without evidence. Each subclass adds the look-up for one kind of evidence."""

    config: ModelConfig
    summary: SourceSummary | None = None  # of the graph or the search
    user_graphs: tuple[Graph, ...] = field(default=(), kw_only=True)  # the user's facts, the latest first
    user: UserEvidence = field(default=UserEvidence(), kw_only=True)

    @property
    def source(self) -> OpenedSource[Any] | None:
        """The graph or the search."""
        return None

    def open_source(self, index_directory: Path | None = None) -> Self:
        """Return a copy with the source that `config` names, indexed in `index_directory` or `KGNER_HOME`."""
        return self

    def with_global_facts(self, facts: Sequence[Fact]) -> Self:
        """Return a copy with global facts, which apply to every text and take precedence over the source."""
        return replace(self, user_graphs=(Graph.from_facts(facts), *self.user_graphs)) if facts else self

    def with_text_evidence(self, facts: Sequence[Fact] = (), passages: Sequence[str] = ()) -> Self:
        """Return a copy with facts and passages that came with the text, in addition to the source's."""
        text_facts, passages = self.user.text_facts.union(facts), (*passages, *self.user.passages)
        return replace(self.with_global_facts(facts), user=self.user._replace(text_facts=text_facts, passages=passages))

    def with_search_results(self, passages: Sequence[str]) -> Self:
        """Return a copy in which `passages` replace the search."""
        return replace(self, user=self.user._replace(search_results=tuple(passages)))

    def exclude_evidence(self, keys: Iterable[EvidenceKey]) -> Self:
        """Return a copy that treats these facts and passage texts as absent from every source."""
        return replace(self, user=self.user._replace(excluded=self.user.excluded.union(keys)))

    def restore_user_evidence(self, window_input: WindowInput) -> Self:
        """Return a copy with the user evidence that `window_input` was built from."""
        return replace(self, user_graphs=tuple(map(Graph.from_facts, window_input.user_facts)), user=window_input.user)

    @property
    def fingerprint_parts(self) -> list[object]:
        """Values that differ between two preprocessors of one config whenever their evidence may."""
        text_facts, passages, search_results, excluded = self.user
        user = [sorted(text_facts), passages, search_results, sorted(map(repr, excluded))]
        return [self.summary and self.summary.revision, *map(list, self.user_graphs), *user]

    def preprocess(self, text: str) -> Iterator[WindowInput]:
        """Yield the model input for each window of `text` that has a visible character."""
        for window in windows.split_into_windows(text, self.config.window):
            sentence, offsets = normalize_with_offsets(text, window.start, window.end)
            if sentence:
                yield self._build_input(text, window, sentence, offsets)

    def rebuild_input(self, text: str, window_input: WindowInput) -> WindowInput:
        """Build the input for the window of `window_input` again, with this preprocessor's evidence."""
        return self._build_input(text, window_input.window, window_input.sentence, window_input.offsets)

    def _build_input(self, text: str, window: windows.Window, sentence: str, offsets: tuple[int, ...]) -> WindowInput:
        return WindowInput(window, sentence, offsets, build_tree(sentence, (), self.config))

    def _filter_facts(self, source: FactSource | None = None) -> list[FactSource]:
        """Return the user's graphs and then `source`, without the excluded facts."""
        sources: list[FactSource] = [*self.user_graphs] if source is None else [*self.user_graphs, source]
        if not self.user.excluded:
            return sources
        return [FilteredFacts(graph, self.user.excluded, graph is source) for graph in sources]

    def _find_user_facts(self, sentence: str, offsets: tuple[int, ...]) -> tuple[tuple[Fact, ...], ...]:
        return tuple(
            tuple(dict.fromkeys(fact for match in graph.find_matches(sentence, offsets, 1) for fact in match.facts))
            for graph in self.user_graphs
        )
