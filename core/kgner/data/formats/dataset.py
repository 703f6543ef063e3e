"""`Dataset` and `Entry`, the result types of every reader."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kgner.base.messages import format_message
from kgner.base.report import log_notes
from kgner.text.doc import Doc
from kgner.text.span import Span


class Entry(NamedTuple):
    """One text of a file.

    Attributes:
        doc: The text and its entities.
        finished: If false, the entities are a draft and may be incomplete.
        answers: The spans of each annotator, if the file names annotators.
        is_adjudicated: Whether `doc` is a reviewer's decision between differing `answers`.
    """

    doc: Doc
    finished: bool = True
    answers: Mapping[str, tuple[Span, ...]] = {}
    is_adjudicated: bool = False

    @property
    def has_disagreement(self) -> bool:
        """Whether the annotators disagree and no reviewer has adjudicated."""
        return not self.is_adjudicated and len(set(self.answers.values())) > 1


def build_majority_entry(doc: Doc, answers: Mapping[str, Iterable[Span]]) -> Entry:
    """Return an entry with the spans that a strict majority of annotators gave, or else an unfinished one."""
    spans_by_annotator = {annotator: Doc(doc.text, tuple(spans)).entities for annotator, spans in answers.items()}
    for spans, vote_count in Counter(spans_by_annotator.values()).items():
        if 2 * vote_count > len(spans_by_annotator):
            return Entry(replace(doc, entities=spans), True, spans_by_annotator)
    return Entry(doc, False, spans_by_annotator)


@dataclass
class Dataset:
    """The texts of a file, as `kgner.load_data` returns them. Of `docs` and `entries`, a missing one is derived.

    Attributes:
        name: The file's path, or a public set's name and split.
        docs: The finished texts, or every text if `is_labelled` is false.
        notes: One message, with its line number, for each repair and each skipped item.
        is_labelled: Whether any text is finished.
        entries: Every text, in file order.
        rule: The rule that decoded predicted tags, or "" if the file has none.
    """

    name: str
    docs: list[Doc] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_labelled: bool = True
    entries: list[Entry] = field(default_factory=list)
    rule: str = ""

    def __post_init__(self) -> None:
        self.entries = self.entries or [Entry(doc, self.is_labelled) for doc in self.docs]
        self.docs = [entry.doc for entry in self.entries if entry.finished or not self.is_labelled]

    @property
    def exclusion_notes(self) -> list[str]:
        """A note that counts the entries missing from `docs`; empty if there are none."""
        if count := len(self.entries) - len(self.docs):
            return [
                format_message(
                    "{name}: {count:,} of {entry_count:,} texts are unfinished or rejected, and left out.",
                    name=self.name,
                    count=count,
                    entry_count=len(self.entries),
                )
            ]
        return []

    def log_notes_and_get_docs(self) -> list[Doc]:
        """Log the notes and return `docs`."""
        log_notes(
            [*self.exclusion_notes, *(note for note in self.notes if note not in self.exclusion_notes)],
            f"{self.name}: notes",
        )
        return self.docs
