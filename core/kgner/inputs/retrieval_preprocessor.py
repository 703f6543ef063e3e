"""Passages as evidence: they are retrieved for each window and encoded beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kgner.base.errors import SourceError
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.tree import build_tree
from kgner.inputs.window_input import WindowInput
from kgner.knowledge.graph import query_graphs
from kgner.knowledge.retrieval import (
    USER_PASSAGE_SOURCE,
    PassageSource,
    look_up_names,
    rerank_passages,
    retrieve_passages,
    select_user_passages,
    split_passage,
)
from kgner.knowledge.sources import OpenedSource, open_search
from kgner.text.evidence import Fact, Passage, RetrievalResult
from kgner.text.windows import Window


class FilteredSearch(NamedTuple):
    """A view of `source` whose hits lack the `excluded` passages."""

    source: PassageSource
    excluded: frozenset[Fact | str]

    @property
    def is_control(self) -> bool:
        return self.source.is_control

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        hits = self.source.search(words, count)
        return self._filter_passages(
            passage for hit in hits for passage in split_passage(hit.text, hit.source, hit.url)
        )

    def look_up_names(self, sentence: str) -> list[list[Passage]]:
        return list(filter(None, map(self._filter_passages, look_up_names(self.source, sentence))))

    def _filter_passages(self, passages: Iterable[Passage]) -> list[Passage]:
        return [passage for passage in passages if passage.text not in self.excluded]


@dataclass(frozen=True)
class RetrievalPreprocessor(Preprocessor):
    """The user's facts are read as passages, in each window that contains their head."""

    search: PassageSource | None = None

    @property
    def source(self) -> OpenedSource[Any] | None:
        return OpenedSource(self.search, self.summary) if self.search is not None and self.summary else None

    def open_source(self, index_directory: Path | None = None) -> Self:
        search = open_search(self.config.options.search, index_directory)
        return replace(self, search=search.source if search else None, summary=search.summary if search else None)

    def _build_input(self, text: str, window: Window, sentence: str, offsets: tuple[int, ...]) -> WindowInput:
        window_text = text[window.start : window.end]
        try:
            retrieval, error = self._retrieve_passages(window_text), ""
        except SourceError as source_error:
            retrieval, error = RetrievalResult(), str(source_error)
        matches = tuple(query_graphs(sentence, offsets, self._filter_facts(), self.config.options.facts_per_head))
        fact_sentences = [fact.to_sentence() for match in matches for fact in match.facts]
        if user_passages := self._filter_passages([*fact_sentences, *self.user.passages]):
            retrieval = _merge_passages(window_text, user_passages, retrieval, self.config.options.k)
        return WindowInput(
            window,
            sentence,
            offsets,
            build_tree(sentence, (), self.config),
            matches,
            retrieval,
            error,
            has_user_evidence=any(passage.source == USER_PASSAGE_SOURCE for passage in retrieval.passages),
            user=self.user,
            user_facts=self._find_user_facts(sentence, offsets),
        )

    def _retrieve_passages(self, window_text: str) -> RetrievalResult:
        if self.user.search_results is not None:
            return select_user_passages(
                window_text, self._filter_passages(self.user.search_results), self.config.options.k
            )
        search = FilteredSearch(self.search, self.user.excluded) if self.search and self.user.excluded else self.search
        return retrieve_passages(window_text, search, self.config.options.k)

    def _filter_passages(self, texts: Iterable[str]) -> list[str]:
        passages = (
            passage
            for text in texts
            if text not in self.user.excluded
            for passage in split_passage(text, USER_PASSAGE_SOURCE)
        )
        return [passage.text for passage in passages if passage.text not in self.user.excluded]


def _merge_passages(window_text: str, user_texts: Sequence[str], retrieval: RetrievalResult, k: int) -> RetrievalResult:
    """The user's best passage ranks first if it shares a term with the window. The rest compete with the search's."""
    user_passages = select_user_passages(window_text, user_texts, len(user_texts)).passages
    relevant = [passage for passage in user_passages if passage.score > 0]
    retrieved = [passage for passage in retrieval.passages if passage.text not in user_texts]
    ranked = [
        *relevant[:1],
        *(rerank_passages(window_text, [*relevant[1:], *retrieved]) if relevant[1:] else retrieved),
    ]
    dropped = (*ranked[k:], *user_passages[len(relevant) :], *retrieval.dropped)
    return replace(retrieval, passages=tuple(ranked[:k]), dropped=dropped)
