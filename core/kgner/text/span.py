"""The span type that the whole library uses."""

from dataclasses import dataclass, field
from typing import Any

from kgner.base.errors import InputError
from kgner.text.link import Link


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """An entity mention. Equality and order compare `start`, `end` and `label`.

    Attributes:
        start: The offset of the first character, in code points of the original text.
        end: The offset after the last character.
        label: The entity type.
        text: The covered text. `Doc` fills it in.
        score: The tagger's probability for this span and label, if it gives one.
        link: The entry that the mention refers to; None if it has none, or if linking was not requested.
        value: The normalized form of a date, a time or an amount, such as `2023-08-16`.

    Raises:
        InputError: The offsets are not integers with `0 <= start < end`, or `label` is blank.
    """

    start: int
    end: int
    label: str
    text: str = field(default="", compare=False)
    score: float | None = field(default=None, compare=False)
    link: Link | None = field(default=None, compare=False, repr=False)
    value: str | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if type(self.start) is not int or type(self.end) is not int or not 0 <= self.start < self.end:
            raise InputError(
                "{start} to {end} is not a span. Give whole numbers with 0 ≤ start < end.",
                start=repr(self.start),
                end=repr(self.end),
            )
        if not isinstance(self.label, str) or not self.label.strip():
            raise InputError(
                "the span {start} to {end} has no label. Give it one, such as LOC.", start=self.start, end=self.end
            )

    def overlaps(self, other: Span) -> bool:
        """Return whether the two spans share a character.

        Args:
            other: A span of the same text.
        """
        return self.start < other.end and other.start < self.end

    def to_dict(self) -> dict[str, Any]:
        """Return the span as a JSON object, which omits `score`, `link` and `value` if they are None."""
        record = {"start": self.start, "end": self.end, "label": self.label, "text": self.text}
        if self.score is not None:
            record["score"] = self.score
        if self.value is not None:
            record["value"] = self.value
        return record if self.link is None else record | {"link": self.link.to_dict()}
