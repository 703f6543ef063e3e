"""The link from a mention to an entry of a knowledge base."""

from dataclasses import dataclass
from typing import Any

from kgner.base.errors import InputError

_EXAMPLE = '{"id": "D001", "name": "布洛芬"}'


@dataclass(frozen=True, slots=True)
class Link:
    """A reference to a Wikipedia article or to an entry of a user's list.

    Attributes:
        id: The article's page id, or the value of the list's `id` column.
        name: The article's title, or the list's term.
        url: None for an entry whose id is not a URL.
        score: The linker's probability for this entry; None if a person chose it.
    """

    id: str
    name: str
    url: str | None = None
    score: float | None = None

    @property
    def key(self) -> tuple[str, str | None]:
        """Identifies the entry. The id alone does not, since a list's ids may equal Wikipedia's."""
        return self.id, self.url

    @property
    def web_url(self) -> str | None:
        """`url` if it is safe as a hyperlink's target. A file can give any scheme, such as `javascript:`."""
        return self.url if self.url and self.url.startswith(("http://", "https://")) else None

    @property
    def is_wikipedia(self) -> bool:
        return bool(self.url and self.url.startswith("https://zh.wikipedia.org/"))

    def to_dict(self) -> dict[str, Any]:
        """Return the link as a JSON object with its four attributes."""
        return {"id": self.id, "name": self.name, "url": self.url, "score": self.score}

    @classmethod
    def from_dict(cls, record: Any) -> Link:
        """Parse the result of `to_dict`. Only `id` is required.

        Raises:
            InputError: `record` has no id, or a value has the wrong type.
        """
        match {"name": None, "url": None, "score": None} | record if isinstance(record, dict) else None:
            case {
                "id": str() | int() as entry_id,
                "name": str() | None as name,
                "url": str() | None as url,
                "score": float() | int() | None as score,
            } if entry_id != "":
                return cls(str(entry_id), name or str(entry_id), url or None, score)
        raise InputError("{record:.60} is not a link. Write {example}, or null.", record=repr(record), example=_EXAMPLE)
