"""Passage retrieval: keyword extraction, search and BM25 re-ranking."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Protocol, runtime_checkable

from kgner.knowledge.keywords import build_search_query, extract_search_terms
from kgner.text import windows
from kgner.text.evidence import Passage, RetrievalResult
from kgner.text.normalization import normalize_text

MAX_PASSAGE_LENGTH = 128  # characters; a longer text is split into several passages
_MIN_HIT_COUNT = 10  # requested from a search, before re-ranking
USER_PASSAGE_SOURCE = "given"  # the source of passages that the caller supplied


class PassageSource(Protocol):
    """A local corpus or a search engine."""

    @property
    def is_control(self) -> bool:
        """Whether this is an experimental control, whose passages are used even if they are unrelated."""

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        """Return the `count` best passages for any of `words`, or raise `SourceError` if a live source fails."""


@runtime_checkable
class EntitySearch(Protocol):
    """A search that knows which of its passages is about a name."""

    def look_up_names(self, sentence: str) -> list[list[Passage]]:
        """Return a passage for each sense of each likely name in `sentence`, the likeliest name and sense first."""


def look_up_names(search: PassageSource, sentence: str) -> list[list[Passage]]:
    """Return `search.look_up_names(sentence)`, or nothing if `search` is no `EntitySearch`."""
    return search.look_up_names(sentence) if isinstance(search, EntitySearch) else []


def split_passage(text: str, source: str, url: str = "") -> list[Passage]:
    """Split `text` into non-empty passages of up to `MAX_PASSAGE_LENGTH` characters."""
    segments = (
        text[window.start : window.end].strip() for window in windows.split_into_windows(text, MAX_PASSAGE_LENGTH)
    )
    return [Passage(segment, source, url=url) for segment in segments if normalize_text(segment)]


def retrieve_passages(sentence: str, search: PassageSource | None, k: int) -> RetrievalResult:
    """Retrieve the passages for a sentence.

    Args:
        sentence: The original text of one window.
        search: None retrieves nothing.
        k: The maximum number of passages.

    Returns:
        The `k` best passages. The sentence itself, and passages that share no search term with it, are dropped.
        An `EntitySearch` ranks each name's likeliest article first, then its other senses, then the keywords' hits.

    Raises:
        SourceError: A live source failed.
    """
    if search is None or k == 0:
        return RetrievalResult()
    keywords, words = build_search_query(sentence)
    query = " ".join(words)
    hits = search.search(words, max(_MIN_HIT_COUNT, k))
    normalized_sentence = normalize_text(sentence)
    segments = [segment for hit in hits for segment in split_passage(hit.text, hit.source, hit.url)]
    senses_by_name = look_up_names(search, sentence)
    ranked = rerank_passages(sentence, chain(*senses_by_name, segments))
    priorities = {passage.text: len(senses_by_name) for passage in chain(*senses_by_name)}
    priorities |= {senses[0].text: index for index, senses in reversed([*enumerate(senses_by_name)])}
    ranked.sort(key=lambda passage: priorities.get(passage.text, len(senses_by_name) + 1))
    selected = [
        passage
        for passage in ranked
        if (passage.score > 0 or search.is_control) and normalize_text(passage.text) != normalized_sentence
    ][:k]
    return RetrievalResult(
        keywords, query, tuple(selected), tuple(passage for passage in ranked if passage not in selected)
    )


def select_user_passages(sentence: str, texts: Iterable[str], k: int) -> RetrievalResult:
    """Return the `k` best passages of `texts` for `sentence`, without a search."""
    ranked = rerank_passages(
        sentence, (segment for text in texts for segment in split_passage(text, USER_PASSAGE_SOURCE))
    )
    return RetrievalResult(passages=tuple(ranked[:k]), dropped=tuple(ranked[k:]))


def rerank_passages(sentence: str, passages: Iterable[Passage]) -> list[Passage]:
    """Score `passages` against `sentence` and sort them stably, best first. Without a shared term the score is 0.

    BM25Plus has an IDF that stays positive among few hits, where Okapi's does not.
    """
    from rank_bm25 import BM25Plus

    passage_by_text: dict[str, Passage] = {}
    for passage in passages:
        passage_by_text.setdefault(passage.text, passage)
    if not passage_by_text:
        return []
    index = BM25Plus([extract_search_terms(text) or [""] for text in passage_by_text], delta=0)
    scores = index.get_scores([term for term in dict.fromkeys(extract_search_terms(sentence)) if term in index.idf])
    scored = [
        passage._replace(score=float(score)) for passage, score in zip(passage_by_text.values(), scores, strict=True)
    ]
    return sorted(scored, key=lambda passage: -passage.score)
