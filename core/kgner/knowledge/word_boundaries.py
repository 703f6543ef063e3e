"""Restricts gazetteer matches to whole words, as K-BERT does by segmenting the sentence first."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import marisa_trie
import numpy as np

from kgner.knowledge.dictionaries import LOCATION, read_jieba_words
from kgner.knowledge.gazetteer import ORGANISATION_SUFFIXES
from kgner.knowledge.graph import Graph
from kgner.text.evidence import Fact, HeadMatch
from kgner.text.normalization import get_word_breaks, normalize_text

_MAX_WORD_LENGTH = 16
_MAX_ORGANISATION_WORDS = 3  # words that may follow a location within an organisation's name


@dataclass(frozen=True)
class JiebaSegmenter:
    """jieba's most probable segmentation, over a memory-mapped trie. jieba itself takes a second and 100 MB."""

    words: marisa_trie.Trie
    log_probabilities: memoryview  # each word's log probability by its id, and then an unknown character's

    @classmethod
    def from_dictionary(cls) -> JiebaSegmenter:
        counts: Counter[str] = Counter()
        for word, count, _ in read_jieba_words():
            counts[normalize_text(word)] += count
        words = marisa_trie.Trie(counts)
        counts_by_id = [*(counts[words.restore_key(word_id)] for word_id in range(len(words))), 1]
        return cls(words, (np.log(counts_by_id) - math.log(counts.total())).data)

    def save(self, directory: Path) -> int:
        self.words.save(str(directory / "words"))
        np.save(directory / "weights.npy", self.log_probabilities)
        return len(self.words)

    @classmethod
    def load(cls, directory: Path) -> JiebaSegmenter:
        return cls(marisa_trie.Trie().mmap(str(directory / "words")), np.load(directory / "weights.npy").data)

    def get_word_count(self, word: str) -> int:
        """Return the corpus count of a normalized word, or 0 if the dictionary lacks it."""
        word_id = self.words.get(word)
        return 0 if word_id is None else round(math.exp(self.log_probabilities[word_id] - self.log_probabilities[-1]))

    def segment_sentence(self, sentence: str, word_breaks: Container[int] = ()) -> dict[int, int]:
        """Return the end index of each word of a normalized sentence by its start. No word spans a word break."""
        best_paths = [(0.0, 0)] * (len(sentence) + 1)
        next_break = len(sentence)
        for start in reversed(range(len(sentence))):
            if start + 1 in word_breaks:
                next_break = start + 1
            prefixes = list(
                self.words.iter_prefixes_with_ids(sentence[start : min(start + _MAX_WORD_LENGTH, next_break)])
            )
            best_paths[start] = max(
                (self.log_probabilities[word_id] + best_paths[start + len(word)][0], start + len(word))
                for word, word_id in prefixes or [(sentence[start], -1)]
            )
        end_by_start, start = {}, 0
        while start < len(sentence):
            end_by_start[start] = best_paths[start][1]
            start = end_by_start[start]
        return end_by_start


@dataclass(frozen=True)
class WordBoundaryGraph:
    """A graph whose gazetteer entries match only whole words outside longer names. Asserted facts match anywhere."""

    graph: Graph
    segmenter: JiebaSegmenter
    joined_graphs: tuple[Graph, ...] = ()  # graphs merged into `graph`, whose entries are exempt

    def save(self, directory: Path) -> None:
        self.graph.save(directory)
        self.segmenter.save(directory)
        for index, joined_graph in enumerate(self.joined_graphs):
            (directory / f"joined-{index}").mkdir()
            joined_graph.save(directory / f"joined-{index}")

    def __iter__(self) -> Iterator[Fact]:
        return iter(self.graph)

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        end_by_start: dict[int, int] = {}
        for match in self.graph.find_matches(sentence, offsets, per_head):
            head = sentence[match.start : match.end]
            if match.facts[0].guess and not any(head in joined_graph.heads for joined_graph in self.joined_graphs):
                end_by_start = end_by_start or self.segmenter.segment_sentence(sentence, get_word_breaks(offsets))
                if not _is_complete_name(match, sentence, end_by_start):
                    continue
            yield match


def load_graph(directory: Path) -> Graph | WordBoundaryGraph:
    """Load the graph in `directory`, with its segmenter if one was saved."""
    if not (directory / "words").exists():
        return Graph.load(directory)
    return WordBoundaryGraph(
        Graph.load(directory), JiebaSegmenter.load(directory), tuple(map(Graph.load, directory.glob("joined-*")))
    )


def is_between_words(match: HeadMatch, sentence: str, end_by_start: dict[int, int]) -> bool:
    """Return whether `match` starts and ends at word boundaries. `end_by_start` is from `segment_sentence`."""
    return match.start in end_by_start and (match.end in end_by_start or match.end == len(sentence))


def _is_complete_name(match: HeadMatch, sentence: str, end_by_start: dict[int, int]) -> bool:
    if not is_between_words(match, sentence, end_by_start):
        return False
    if match.facts[0].tail == LOCATION:
        return not _continues_as_organisation(sentence, match.end, end_by_start)
    return not (sentence.endswith("·", 0, match.start) or sentence.startswith("·", match.end))  # as in 约翰·基


def _continues_as_organisation(sentence: str, start: int, end_by_start: dict[int, int]) -> bool:
    """Return whether the words from `start` complete a name such as 杭州 电子 科技 大学."""
    for _ in range(_MAX_ORGANISATION_WORDS):
        word = sentence[start : end_by_start.get(start, start)]
        if word == "队" or (len(word) > 1 and word.endswith(ORGANISATION_SUFFIXES)):
            return True
        if len(word) < 2:  # a particle, a short verb or punctuation ends the name
            return False
        start += len(word)
    return False
