"""One annotator's annotation of one sentence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kgner.base.errors import InputError

STATUSES = ("todo", "done", "skipped")
ORIGINS = ("made", "accepted", "imported")
MAX_NOTE_LENGTH = 5000


class AnnotatedSpan(NamedTuple):
    """Offsets into a sentence, with a label id, which stays the same when the label is renamed."""

    start: int
    end: int
    label_id: int

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


@dataclass(frozen=True)
class Annotation:
    status: str = "todo"
    spans: Mapping[AnnotatedSpan, str] = field(default_factory=dict)  # the value is one of ORIGINS
    flagged: bool = False
    note: str = ""
    dismissed: frozenset[tuple[int, int]] = frozenset()  # offsets of rejected suggestions and deleted spans

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form that the history stores and the editor exchanges."""
        spans = [
            {"start": start, "end": end, "label": label_id, "origin": origin}
            for (start, end, label_id), origin in sorted(self.spans.items())
        ]
        scalars = {"status": self.status, "flagged": self.flagged, "note": self.note}
        return scalars | {"spans": spans, "dismissed": sorted(self.dismissed)}

    @classmethod
    def from_dict(cls, record: Any) -> Annotation:
        try:
            spans = {
                AnnotatedSpan(int(span["start"]), int(span["end"]), int(span["label"])): span["origin"]
                for span in record["spans"]
            }
            dismissed = frozenset((int(start), int(end)) for start, end in record["dismissed"])
            return cls(record["status"], spans, bool(record["flagged"]), str(record["note"]), dismissed)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError("this edit is not complete. Make it again.") from error

    def validate(self, text: str) -> None:
        """Raise `InputError` unless this is a valid annotation of `text`."""
        if self.status not in STATUSES or any(origin not in ORIGINS for origin in self.spans.values()):
            raise InputError(
                "a status is one of {statuses}, and an origin one of {origins}.",
                statuses=", ".join(STATUSES),
                origins=", ".join(ORIGINS),
            )
        if len(self.note) > MAX_NOTE_LENGTH:
            raise InputError(
                "the note is past the limit of {max_note_length:,} characters. Shorten it.",
                max_note_length=MAX_NOTE_LENGTH,
            )
        if not all(0 <= offsets[0] < offsets[1] <= len(text) for offsets in (*self.spans, *self.dismissed)):
            raise InputError("a span lies outside its sentence. Select it again.")
