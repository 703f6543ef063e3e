"""A built index: entities by name, and by the words of their definitions."""

import json
import math
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tantivy

from kgner.knowledge.graph import find_spaces_in_key
from kgner.knowledge.wikipedia import layout
from kgner.knowledge.wikipedia.articles import extract_definition, split_title
from kgner.knowledge.wikipedia.entity_types import load_entity_types
from kgner.knowledge.wikipedia.name_matcher import NameMatcher, NameMention
from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import normalize_text

MIN_NAME_PROBABILITY = 0.04  # a less likely sense gives no evidence
_MIN_SENSE_RATIO = 0.18  # of a competing sense's probability to the likeliest one's
_MAX_SENSE_COUNT = 4


class WikipediaEntity(NamedTuple):
    """The subject of an article. The property `definition` is a short description from its lead.

    Attributes:
        id: The article's page id.
        title: The article's title.
        url: The article's URL.
        aliases: The entity's other names.
        lead: The opening text of the article.
        types: The probability of each type, the likeliest first.
        prominence: The natural logarithm of the article's length.
    """

    id: str
    title: str
    url: str
    aliases: tuple[str, ...]
    lead: str
    types: dict[str, float]
    prominence: float

    @property
    def definition(self) -> str:
        return extract_definition(self.lead)

    @property
    def name(self) -> str:
        """The title without its qualifier."""
        return split_title(self.title)[0]

    def get_spelling(self, normalized_name: str) -> str:
        """Return the article's own spelling of `normalized_name`, or else `normalized_name`."""
        names = (self.name, *self.aliases)
        return next((name for name in names if normalize_text(name) == normalized_name), normalized_name)

    def has_spaces_at(self, key: str, positions: set[int]) -> bool:
        """Return whether one of the entity's names contains the match key `key`, with whitespace at `positions`."""
        for name in (self.name, *self.aliases):
            start = to_match_key(normalize_text(name)).find(key)
            if start >= 0 and {start + position for position in positions} <= find_spaces_in_key(name):
                return True
        return False


class NameSense(NamedTuple):
    """One entity that a name may mean.

    Attributes:
        entity_index: The argument for `WikipediaIndex.get_entity`.
        type_name: The entity's type, such as 歌手.
        probability: That an occurrence of the name is of this type's category.
    """

    entity_index: int
    type_name: str
    probability: float


class WikipediaIndex:
    """The names and articles of one Wikipedia export. It may be shared between threads."""

    def __init__(self, directory: Path, segmenter: JiebaSegmenter) -> None:
        self.directory, self._matcher = directory, NameMatcher.load(directory, segmenter)
        self.names = self._matcher.names
        self._senses = np.load(directory / layout.SENSES_FILE, mmap_mode="r").view(np.ndarray)
        self._offsets = np.load(directory / layout.OFFSETS_FILE)
        self.name_probabilities = self._senses["probability"][self._offsets[:-1]]  # of each name's likeliest sense
        search_index = layout.open_search_index(directory)
        self._schema, self._searcher = search_index.schema, search_index.searcher()
        uri = (directory / layout.ENTITIES_FILE).resolve().as_uri()
        self._database = sqlite3.connect(f"{uri}?immutable=1", uri=True, check_same_thread=False)
        self._close_database = weakref.finalize(self, self._database.close)
        self._lock = threading.Lock()

    def close(self) -> None:
        """Close the database. Garbage collection and interpreter exit also do."""
        with self._lock:
            self._close_database()

    def find_mentions(self, sentence: str, offsets: Sequence[int]) -> list[NameMention]:
        """Return the likely names in a normalized sentence, in order. Of overlapping names the longer one is kept."""
        candidates = [
            mention
            for mention, spaces in self._matcher.find_candidates(sentence, offsets)
            if self.name_probabilities[mention.name_id] >= MIN_NAME_PROBABILITY
            and (not spaces or self._is_spelled_with_spaces(mention.name_id, spaces))
        ]
        candidates.sort(key=lambda mention: (mention.start - mention.end, -self.name_probabilities[mention.name_id]))
        mentions, is_covered = [], bytearray(len(sentence))
        for start, end, name_id in candidates:
            if not any(is_covered[start:end]):
                is_covered[start:end] = b"\1" * (end - start)
                mentions.append(NameMention(start, end, name_id))
        return sorted(mentions)

    def get_senses(self, name_id: int) -> list[NameSense]:
        """Return every sense of a name, the likeliest first."""
        rows, entity_types = self._senses[self._offsets[name_id] : self._offsets[name_id + 1]], load_entity_types()
        return [
            NameSense(entity, entity_types[type_index].name, probability)
            for _, entity, _, type_index, probability in rows.tolist()
        ]

    def get_competing_senses(self, name_id: int) -> list[NameSense]:
        """Return the likeliest sense of each type that is probable enough to be evidence, the likeliest first."""
        senses = self.get_senses(name_id)
        threshold = max(MIN_NAME_PROBABILITY, senses[0].probability * _MIN_SENSE_RATIO)
        sense_by_type: dict[str, NameSense] = {}
        for sense in (senses[0], *(sense for sense in senses if sense.probability >= threshold)):
            sense_by_type.setdefault(sense.type_name, sense)
        return list(sense_by_type.values())[:_MAX_SENSE_COUNT]

    def find_name_id(self, name: str) -> int | None:
        """Return the id of `name`, however it is spelled, or None for an unknown name."""
        return self._matcher.find_name_id(normalize_text(name))

    def find_senses(self, name: str) -> list[NameSense]:
        """Return every sense of a name, the likeliest first. The list is empty for an unknown name.

        Args:
            name: In any case, width or script.
        """
        name_id = self.find_name_id(name)
        return [] if name_id is None else self.get_senses(name_id)

    def iterate_senses(self) -> Iterator[tuple[str, int, NameSense]]:
        """Yield every sense, after its normalized name and that name's `NameKind`."""
        entity_types = load_entity_types()
        for name_id, entity, kind, type_index, probability in self._senses.tolist():
            yield self.names.restore_key(name_id), kind, NameSense(entity, entity_types[type_index].name, probability)

    def get_entity(self, entity_index: int) -> WikipediaEntity:
        """Return the entity of a sense.

        Args:
            entity_index: From a `NameSense` of this index.
        """
        with self._lock:
            row = self._database.execute("SELECT * FROM entity WHERE entity_index = ?", (entity_index,)).fetchone()
        _, entity_id, title, url, aliases, lead, types, length = row
        return WikipediaEntity(
            entity_id, title, url, tuple(aliases.splitlines()), lead, json.loads(types), math.log(length)
        )

    @property
    def entity_count(self) -> int:
        return self._searcher.num_docs

    def search_entities(self, words: Sequence[str], count: int) -> list[int]:
        """Return the indices of the `count` entities whose name and definition best match any of `words`."""
        bigrams = {
            word[start : start + 2]: None for word in map(normalize_text, words) for start in range(len(word) - 1)
        }
        schema = self._schema
        clauses = [(tantivy.Occur.Should, tantivy.Query.term_query(schema, "text", term, "freq")) for term in bigrams]
        hits = self._searcher.search(tantivy.Query.boolean_query(clauses), count, count=False).hits
        return [self._searcher.doc(address)["entity"][0] for _, address in hits]

    def _is_spelled_with_spaces(self, name_id: int, spaces: set[int]) -> bool:
        key = to_match_key(self.names.restore_key(name_id))
        entities = (self.get_entity(sense.entity_index) for sense in self.get_competing_senses(name_id))
        return any(entity.has_spaces_at(key, spaces) for entity in entities)
