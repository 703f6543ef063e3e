"""Finds Wikipedia's names in a sentence, by the match keys that every graph uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import marisa_trie
import numpy as np
from numpy.typing import NDArray

from kgner.knowledge.graph import find_key_matches
from kgner.knowledge.wikipedia import layout
from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import get_word_breaks

_MAX_ALIGNED_LENGTH = 3  # a name up to this length must not cut across a word


class NameMention(NamedTuple):
    """Characters `start` to `end` of a normalized sentence, and the id of the name that they spell."""

    start: int
    end: int
    name_id: int


@dataclass(frozen=True)
class NameMatcher:
    """Of several names with one match key, a string means the one that it equals, and otherwise the likeliest."""

    names: marisa_trie.Trie  # normalized
    keys: marisa_trie.Trie
    name_ids: NDArray[np.int32]  # by key id
    segmenter: JiebaSegmenter

    @classmethod
    def from_names(
        cls, names: marisa_trie.Trie, segmenter: JiebaSegmenter, probabilities: NDArray[np.float32] | None = None
    ) -> NameMatcher:
        """Index the match keys of `names`. `probabilities` is indexed by name id; by default all are equal."""
        keys = marisa_trie.Trie(map(to_match_key, names.iterkeys()))
        key_ids = np.fromiter((keys[to_match_key(names.restore_key(index))] for index in range(len(names))), np.int32)
        order = np.arange(len(names)) if probabilities is None else np.argsort(-probabilities, kind="stable")
        _, first_indices = np.unique(key_ids[order], return_index=True)
        return cls(names, keys, order[first_indices].astype(np.int32), segmenter)

    @classmethod
    def load(cls, directory: Path, segmenter: JiebaSegmenter) -> NameMatcher:
        """Memory-map the files that `save` wrote to `directory`."""
        names, keys = (marisa_trie.Trie().mmap(str(directory / name)) for name in (layout.NAMES_FILE, layout.KEYS_FILE))
        return cls(names, keys, np.load(directory / layout.KEY_NAMES_FILE, mmap_mode="r"), segmenter)

    def save(self, directory: Path) -> None:
        self.names.save(str(directory / layout.NAMES_FILE))
        self.keys.save(str(directory / layout.KEYS_FILE))
        np.save(directory / layout.KEY_NAMES_FILE, self.name_ids)

    def find_name_id(self, normalized_name: str) -> int | None:
        """Return the id of the name that `normalized_name` spells, or None."""
        if (name_id := self.names.get(normalized_name)) is not None:
            return name_id
        key = to_match_key(normalized_name)
        # A dot at the edge belongs to a longer name: the initial in 罗杰·E·莫斯利 does not spell the name "E.".
        key_id = self.keys.get(key) if key == key.strip("·") else None
        return None if key_id is None else int(self.name_ids[key_id])

    def find_candidates(self, sentence: str, offsets: Sequence[int]) -> Iterator[tuple[NameMention, set[int]]]:
        """Yield each name in a normalized sentence that cuts across no Latin word, number or, if short, Chinese word.

        Each comes with the positions in its match key at which the sentence has a word break.
        """
        word_boundaries = {*self.segmenter.segment_sentence(sentence, get_word_breaks(offsets)), len(sentence)}
        for start, end, _, spaces in find_key_matches(self.keys, sentence, offsets):
            is_aligned = end - start > _MAX_ALIGNED_LENGTH or (start in word_boundaries and end in word_boundaries)
            if is_aligned and end - start > 1 and (name_id := self.find_name_id(sentence[start:end])) is not None:
                yield NameMention(start, end, name_id), spaces
