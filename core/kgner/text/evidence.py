"""Evidence: the facts and passages that a model receives with a text."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from kgner.text.windows import Window

NON_ENTITY_TAIL = "非实体"  # as a tail: the head is no entity


class Fact(NamedTuple):
    """A knowledge-graph triple.

    Attributes:
        head: The name that is matched in a text.
        relation: Such as 类别; empty for a gazetteer entry.
        tail: The value, such as 歌手. 非实体 says that `head` is not an entity.
        guess: True for a gazetteer entry, which the model weighs against the context; False for an asserted fact.
        source: The title of the article that the fact comes from, if any.
        url: That article's URL.
    """

    head: str
    relation: str
    tail: str
    guess: bool = False
    source: str = ""
    url: str = ""

    def __str__(self) -> str:
        return " · ".join(part for part in self[:3] if part)

    @property
    def is_non_entity(self) -> bool:
        """Whether the fact says that its head is not an entity."""
        return self.tail == NON_ENTITY_TAIL

    def to_sentence(self) -> str:
        """Return the fact as a Chinese sentence, for a model that reads passages."""
        return f"{self.head}的{self.relation}是{self.tail}。" if self.relation else f"{self.head}是{self.tail}。"


class HeadMatch(NamedTuple):
    """The facts about characters `start` to `end` of a normalized sentence."""

    start: int
    end: int
    facts: tuple[Fact, ...]


class Passage(NamedTuple):
    """A retrieved text.

    Attributes:
        text: What the model reads.
        source: The title, file or site that it comes from, if known.
        score: Its BM25 score against the sentence.
        url: The URL of its article, if any.
    """

    text: str
    source: str = ""
    score: float = 0.0
    url: str = ""


Evidence = Fact | Passage


def format_evidence(evidence: Evidence) -> str:
    """Return the display text of a fact or a passage."""
    return str(evidence) if isinstance(evidence, Fact) else evidence.text


class Citation(NamedTuple):
    """A fact with the character range of its head, or a passage with the range of its window.

    Attributes:
        start: The offset of the first character.
        end: The offset after the last character.
        evidence: A `Fact` or a `Passage`.
    """

    start: int
    end: int
    evidence: Evidence


class WindowEvidence(Protocol):
    """A tagger's evidence for one window of a text."""

    @property
    def window(self) -> Window: ...

    @property
    def evidence(self) -> tuple[Evidence, ...]: ...

    @property
    def citations(self) -> tuple[Citation, ...]: ...

    @property
    def error(self) -> str:
        """The error message of a live source, or an empty string."""


@dataclass(frozen=True, slots=True)
class RetrievalResult:
    """One search: its query, the `passages` that the model reads, and the `dropped` ones that it does not."""

    keywords: tuple[str, ...] = ()
    query: str = ""
    passages: tuple[Passage, ...] = ()
    dropped: tuple[Passage, ...] = ()
