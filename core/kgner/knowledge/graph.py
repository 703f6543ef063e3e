"""A knowledge graph in a trie, and K-Query over it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Protocol

import marisa_trie

from kgner.text.evidence import Fact, HeadMatch
from kgner.text.match_keys import to_match_key, to_match_key_with_boundaries
from kgner.text.normalization import get_word_breaks, normalize_text

MAX_HEAD_LENGTH = 64  # characters
_MAX_KEY_LENGTH = 2 * MAX_HEAD_LENGTH  # a key is longer than its head where a character expands
# Relations that give the head's type. They tell a tagger most, so they rank first.
_TYPE_RELATIONS = frozenset({"类别", "类型", "是", "属于", "身份", "职业", "性质", "type", "category", "instanceof"})
_SEPARATOR = "\x1f"


class FactSource(Protocol):
    """A graph that K-Query can search."""

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        """Yield each occurrence of a head in `sentence`, with its `per_head` best facts.

        `sentence` and `offsets` are the result of `normalize_with_offsets`.

        Raises:
            SourceError: A live source failed.
        """


@dataclass(frozen=True)
class HeadIndex:
    """The match keys of a graph's heads. `head in index` accepts any spelling of a normalized head."""

    trie: marisa_trie.Trie

    def __contains__(self, head: str) -> bool:
        return to_match_key(head) in self.trie


@dataclass(frozen=True)
class Graph:
    """Facts by the match key of their head. Asserted facts rank first, then type relations, then file order."""

    heads: HeadIndex
    entries: marisa_trie.Trie  # the head's key, the fact's rank and the fact, joined by _SEPARATOR
    is_user_graph: bool = False  # the facts of one call, to which the limit for each head does not apply
    joined_graphs: tuple[Graph, ...] = ()  # the graphs that were merged into this one

    @classmethod
    def from_facts(cls, facts: Iterable[Fact], is_user_graph: bool = True) -> Graph:
        """Index `facts` in memory."""
        entries = marisa_trie.Trie(_encode_entry(fact, index) for index, fact in enumerate(facts))
        keys = marisa_trie.Trie(entry.partition(_SEPARATOR)[0] for entry in entries.iterkeys())
        return cls(HeadIndex(keys), entries, is_user_graph)

    @classmethod
    def load(cls, directory: Path) -> Graph:
        """Memory-map a graph that `save` wrote to `directory`."""
        keys, entries = (marisa_trie.Trie().mmap(str(directory / name)) for name in ("heads", "entries"))
        return cls(HeadIndex(keys), entries)

    def save(self, directory: Path) -> None:
        self.heads.trie.save(str(directory / "heads"))
        self.entries.save(str(directory / "entries"))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Fact]:
        return self.find_facts_by_prefix("")

    def find_facts_by_prefix(self, prefix: str) -> Iterator[Fact]:
        """Yield the facts whose head starts with the normalized `prefix`, by head and then by rank."""
        return map(_decode_entry, sorted(self.entries.keys(to_match_key(prefix))))

    def iter_tails(self) -> Iterator[str]:
        """Yield each fact's tail, in no fixed order and without holding the facts in memory."""
        return (entry.rpartition(_SEPARATOR)[2] for entry in self.entries.iterkeys())

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        """Yield each head in `sentence`, unless it cuts a Latin word or a number, or joins separate words."""
        for start, end, key, spaces in find_key_matches(self.heads.trie, sentence, offsets):
            facts = self._rank_facts_cached(key, None if self.is_user_graph else per_head)
            if not spaces or any(spaces <= find_spaces_in_key(fact.head) for fact in facts):
                yield HeadMatch(start, end, facts)

    @cached_property
    def _rank_facts_cached(self) -> Callable[[str, int | None], tuple[Fact, ...]]:
        """A frequent head such as 中国 may have thousands of facts to rank."""
        return lru_cache(50_000)(self._rank_facts)

    def _rank_facts(self, key: str, limit: int | None) -> tuple[Fact, ...]:
        distinct_facts: dict[tuple[str, str], Fact] = {}
        for fact in map(_decode_entry, sorted(self.entries.keys(key + _SEPARATOR))):
            distinct_facts.setdefault((fact.relation, fact.tail), fact)
            if len(distinct_facts) == limit:
                break
        return tuple(distinct_facts.values())


@dataclass(frozen=True)
class JoinedGraph:
    """The union of graphs that keep their own indexes. Of matches with the same range, the earlier part's wins."""

    parts: tuple[FactSource, ...]

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        match_by_range: dict[tuple[int, int], HeadMatch] = {}
        for part in self.parts:
            for match in part.find_matches(sentence, offsets, per_head):
                match_by_range.setdefault((match.start, match.end), match)
        yield from sorted(match_by_range.values())


def list_graph_parts(source: object) -> tuple[object, ...]:
    """Return the parts of a `JoinedGraph`, or any other source alone."""
    return source.parts if isinstance(source, JoinedGraph) else (source,)


def find_key_matches(
    keys: marisa_trie.Trie, sentence: str, offsets: Sequence[int]
) -> Iterator[tuple[int, int, str, set[int]]]:
    """Find the occurrences of match keys that cut no Latin word or number.

    Args:
        keys: Match keys.
        sentence: A normalized sentence.
        offsets: The offsets that `normalize_with_offsets` returned with `sentence`.

    Yields:
        The start and end in `sentence`, the key, and the positions in the key at which `sentence` has a word break.
    """
    sentence_key, boundaries = to_match_key_with_boundaries(sentence)
    word_breaks = get_word_breaks(offsets)

    def is_inside_word(index: int) -> bool:
        pair = sentence[index - 1 : index + 1] if 0 < index < len(sentence) else ""
        return pair.isascii() and (pair.isalpha() or pair.isdigit()) and offsets[index] - offsets[index - 1] == 1

    for start in range(len(sentence)):
        key_start = boundaries[start]
        for key in keys.prefixes(sentence_key[key_start : key_start + _MAX_KEY_LENGTH]):
            end = bisect_left(boundaries, key_start + len(key), start)
            if (
                key
                and boundaries[end] == key_start + len(key)
                and not is_inside_word(start)
                and not is_inside_word(end)
            ):
                inner_breaks = word_breaks.intersection(range(start + 1, end))
                yield start, end, key, {boundaries[index] - key_start for index in inner_breaks}


def find_spaces_in_key(head: str) -> set[int]:
    """Return the positions in the match key of `head` at which `head` has whitespace."""
    return set(accumulate(len(to_match_key(normalize_text(word))) for word in head.split()))


def is_type_relation(relation: str) -> bool:
    """Return whether a fact with this relation gives the type of its head."""
    return normalize_text(relation) in _TYPE_RELATIONS


def _encode_entry(fact: Fact, index: int) -> str:
    key = to_match_key(normalize_text(fact.head))
    rank = f"{fact.guess:d}{not is_type_relation(fact.relation):d}{index:08x}"
    citation = (fact.source, fact.url) if fact.source or fact.url else ()
    parts = (*citation, "" if fact.head == key else fact.head, fact.relation, fact.tail)
    return _SEPARATOR.join((key, rank, *(part.replace(_SEPARATOR, " ") for part in parts)))


def _decode_entry(entry: str) -> Fact:
    key, rank, *citation, head, relation, tail = entry.split(_SEPARATOR)
    return Fact(head or key, relation, tail, rank[0] == "1", *citation)


def query_graphs(
    sentence: str, offsets: Sequence[int], graphs: Sequence[FactSource], per_head: int, layered: bool = False
) -> list[HeadMatch]:
    """Run K-Query: find the heads of `graphs` in a sentence, and resolve overlaps.

    Of overlapping heads, the earlier graph wins, then an asserted fact, then the longer head, then the first.

    Args:
        sentence: A normalized sentence.
        offsets: The offsets that `normalize_with_offsets` returned with `sentence`.
        graphs: In order of priority.
        per_head: The maximum number of facts for each head.
        layered: Gazetteer matches compete only with each other, and asserted facts only within their own graph.

    Returns:
        The selected matches, in sentence order.

    Raises:
        SourceError: A live source failed.
    """
    candidates = [
        (graph_index, match)
        for graph_index, graph in enumerate(graphs)
        for match in graph.find_matches(sentence, offsets, per_head)
    ]

    def get_priority(candidate: tuple[int, HeadMatch]) -> tuple[object, ...]:
        graph_index, match = candidate
        length, is_gazetteer_match = match.end - match.start, match.facts[0].guess
        if layered:
            return is_gazetteer_match, -length, graph_index, match
        return graph_index, is_gazetteer_match, -length, match

    def get_layer(graph_index: int, match: HeadMatch) -> object:
        if match.facts[0].is_non_entity and _is_nested(
            match, candidates
        ):  # that 南京 is no entity leaves 南京大学 alone
            return match[:2]
        return graph_index if layered and not match.facts[0].guess else None

    occupied_by_layer: dict[object, bytearray] = defaultdict(lambda: bytearray(len(sentence)))
    selected: dict[tuple[int, int], HeadMatch] = {}
    for graph_index, match in sorted(candidates, key=get_priority):
        occupied = occupied_by_layer[get_layer(graph_index, match)]
        if match[:2] not in selected and not any(occupied[match.start : match.end]):
            occupied[match.start : match.end] = b"\1" * (match.end - match.start)
            selected[match[:2]] = match
    return sorted(selected.values())


def _is_nested(match: HeadMatch, candidates: Sequence[tuple[int, HeadMatch]]) -> bool:
    return any(
        other.start <= match.start and match.end <= other.end and other[:2] != match[:2] for _, other in candidates
    )
