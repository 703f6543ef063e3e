"""Drops the ambiguous matches of a large term list, whose entries nobody has checked against the user's texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import marisa_trie

from kgner.knowledge.graph import FactSource, HeadIndex
from kgner.knowledge.word_boundaries import JiebaSegmenter, is_between_words
from kgner.text.evidence import Fact, HeadMatch
from kgner.text.normalization import get_word_breaks

COMMON_WORD_COUNT = 100  # occurrences in jieba's corpus of 60 million words


@dataclass(frozen=True)
class TermFilter:
    """A view of `graph` without the gazetteer matches that are single characters, common words or parts of words.

    A model recognises common names without a list, so it loses little with them. Asserted facts and non-entity
    entries always pass.
    """

    graph: FactSource
    segmenter: JiebaSegmenter
    filtered_heads: tuple[HeadIndex, ...]  # of each large list in `graph`
    exempt_heads: tuple[HeadIndex, ...]  # of each small list in `graph`

    @classmethod
    def load(cls, directory: Path, graph: FactSource) -> TermFilter:
        """Apply the filter that `save` wrote to `directory` to `graph`."""
        filtered_heads, exempt_heads = (
            tuple(HeadIndex(marisa_trie.Trie().mmap(str(path))) for path in directory.glob(pattern))
            for pattern in ("filtered-*", "exempt-*")
        )
        return cls(graph, JiebaSegmenter.load(directory), filtered_heads, exempt_heads)

    def save(self, directory: Path) -> None:
        """Write everything but `graph` to a new directory."""
        directory.mkdir()
        self.segmenter.save(directory)
        for prefix, head_indices in (("filtered", self.filtered_heads), ("exempt", self.exempt_heads)):
            for index, heads in enumerate(head_indices):
                heads.trie.save(str(directory / f"{prefix}-{index}"))

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        end_by_start: dict[int, int] = {}
        for match in self.graph.find_matches(sentence, offsets, per_head):
            head = sentence[match.start : match.end]
            if self._is_filtered(head) and all(fact.guess and not fact.is_non_entity for fact in match.facts):
                if self._is_common_word(head):
                    continue
                end_by_start = end_by_start or self.segmenter.segment_sentence(sentence, get_word_breaks(offsets))
                if not is_between_words(match, sentence, end_by_start):
                    continue
            yield match

    def find_unverified_facts(self, sentence: str, matches: Iterable[HeadMatch]) -> frozenset[Fact]:
        """Return the gazetteer entries of `matches` that only a large list has. `trust` does not apply to them."""
        large_list_matches = (match for match in matches if self._is_filtered(sentence[match.start : match.end]))
        return frozenset(fact for match in large_list_matches for fact in match.facts if fact.guess)

    def _is_filtered(self, head: str) -> bool:
        return any(head in heads for heads in self.filtered_heads) and not any(
            head in heads for heads in self.exempt_heads
        )

    def _is_common_word(self, head: str) -> bool:
        """Any character counts, and any two-character word of the dictionary."""
        min_count = {1: 0, 2: 1}.get(len(head), COMMON_WORD_COUNT)
        return self.segmenter.get_word_count(head) >= min_count
