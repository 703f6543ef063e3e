"""What the linker needs of a knowledge base."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from kgner.text.link import Link


class KnowledgeEntry(NamedTuple):
    """An article, or an entry of a user's list."""

    id: str
    name: str
    url: str | None
    definition: str  # one line, for display
    description: str  # normalized; it is compared with a mention's context
    qualifier: str  # normalized: 歌手 in 李娜 (歌手)
    types: Mapping[str, float]
    prominence: float = 0.0  # the natural logarithm of an article's length

    def to_link(self, score: float | None = None) -> Link:
        return Link(self.id, self.name, self.url, score)


class NameRelation(Enum):
    """How a name relates to an entry."""

    TITLE = auto()
    QUALIFIED_TITLE = auto()  # the title without its bracketed qualifier
    ALIAS = auto()
    PARTIAL = auto()  # a surname, a name without its generic suffix, or an item of a disambiguation page
    COMPLETED = auto()  # the entry's name has a part that texts leave out: 哈佛 for 哈佛大学
    ADJACENT = auto()  # the entry's name starts with the word before the mention: 美国 and 国防部


class LinkCandidate(NamedTuple):
    entry: KnowledgeEntry
    relation: NameRelation


class KnowledgeBase(Protocol):
    @property
    def fingerprint(self) -> str: ...

    @property
    def is_curated(self) -> bool:
        """Whether the user chose the entries, so that a matching name needs no support from its context."""

    def find_candidates(self, normalized_name: str) -> Sequence[LinkCandidate]:
        """Return the entries that have this name, the most prominent first."""
