"""An annotation project: one SQLite file, accessed as one annotator."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from sqlite3 import Connection
from uuid import uuid4

from kgner.annotation.records import Annotation
from kgner.annotation.storage import rows
from kgner.annotation.storage.connection import create_database, open_transaction
from kgner.annotation.three_way_merge import merge_annotations
from kgner.base.errors import InputError, KgnerError, StorageError
from kgner.base.files import write_atomically
from kgner.base.messages import format_message
from kgner.data.formats.dataset import Entry
from kgner.data.formats.project import ADJUDICATOR, read_entries
from kgner.text.doc import Doc

MAX_PROJECT_NAME_LENGTH = 60


@dataclass(frozen=True)
class ProjectSentence:
    """A sentence with one annotator's annotation."""

    id: int
    text: str
    annotation: Annotation
    document_id: int = 0
    start: int = 0  # offset in the document
    other_annotations: Mapping[str, Annotation] = field(default_factory=dict)  # by annotator; only for a reviewer
    is_disputed: bool = False


class EditConflictError(KgnerError):
    """The same span, note or status was changed elsewhere since the sentence was read."""

    def __init__(self, stored_sentence: ProjectSentence) -> None:
        super().__init__(
            format_message("sentence {id} was changed elsewhere. Read it again before you save.", id=stored_sentence.id)
        )
        self.stored_sentence = stored_sentence


@dataclass(frozen=True)
class Project:
    path: Path
    annotator: str = ADJUDICATOR  # whose annotations are read and written; only ADJUDICATOR sees the others'
    author: str = ""  # recorded in the history

    @classmethod
    def create(cls, path: Path, name: str) -> Project:
        """Create an empty project file.

        Args:
            path: The new SQLite file.
            name: The display name.

        Raises:
            InputError: `path` exists, or `name` is empty or too long.
        """
        if not 0 < len(name.strip()) <= MAX_PROJECT_NAME_LENGTH:
            raise InputError("a project needs a name of 1 to 60 characters. Give one.")
        if path.exists():
            raise InputError("{path}: this exists. Choose another name.", path=path)
        with write_atomically(path) as temporary_path:
            create_database(temporary_path)
            with open_transaction(temporary_path, write=True) as db:
                db.execute("INSERT INTO settings VALUES ('name', ?), ('id', ?)", [name.strip(), uuid4().hex])
        return cls(path)

    def open_transaction(self, write: bool = False) -> AbstractContextManager[Connection]:
        """Open a transaction. Every call on this file inside the block, on this thread, joins it."""
        return open_transaction(self.path, write)

    @property
    def is_adjudicator(self) -> bool:
        return self.annotator == ADJUDICATOR

    def get_setting(self, name: str, default: str = "") -> str:
        """Return the setting `name`, such as `name`, `id`, or the pre-annotation `model`."""
        with self.open_transaction() as db:
            return next(db.execute("SELECT value FROM settings WHERE name = ?", [name]), [default])[0]

    def set_setting(self, name: str, value: str) -> None:
        with self.open_transaction(write=True) as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", [name, value])

    def record_event(self, event: str, **details: object) -> None:
        with self.open_transaction(write=True) as db:
            rows.record_event(db, self.author, event, **details)

    @property
    def title(self) -> str:
        """The display name, or the file's stem if the file is damaged, so that the project list still renders."""
        with suppress(StorageError):
            return self.get_setting("name")
        return self.path.stem

    def get_sentence(self, sentence_id: int) -> ProjectSentence:
        """Return a sentence. Raises `InputError` if it does not exist or is not assigned to this annotator."""
        with self.open_transaction() as db:
            query = "SELECT text, document, start, state FROM sentences WHERE id = ?"
            if (row := db.execute(query, [sentence_id]).fetchone()) is None:
                raise InputError(
                    "the project has no sentence {sentence_id}. Choose one from a queue.", sentence_id=sentence_id
                )
            text, document_id, start, state = row
            annotations = rows.read_annotations(db, sentence_id)
            if not self.is_adjudicator and self.annotator not in annotations:
                query = "SELECT 1 FROM assignments WHERE document = ? AND person = ?"
                if not db.execute(query, [document_id, self.annotator]).fetchone():
                    raise InputError(
                        "sentence {sentence_id} is not assigned to you. Continue with your own queue.",
                        sentence_id=sentence_id,
                    )
        annotation = annotations.pop(self.annotator, Annotation())
        if not self.is_adjudicator:
            return ProjectSentence(sentence_id, text, annotation, document_id, start)
        has_draft = state == "disputed" and (annotation.spans or annotation.dismissed)
        if state != "todo" and annotation.status == "todo" and not has_draft:
            annotation = _apply_majority_vote(annotation, state, annotations.values())
        return ProjectSentence(sentence_id, text, annotation, document_id, start, annotations, state == "disputed")

    def get_sentences(self, sentence_ids: Iterable[int]) -> list[ProjectSentence]:
        with self.open_transaction():
            return [self.get_sentence(sentence_id) for sentence_id in sentence_ids]

    def save_annotation(
        self, base: ProjectSentence, edited: Annotation, force: bool = False, edit_id: str = ""
    ) -> ProjectSentence:
        """Store the changes from `base.annotation` to `edited`, and keep those made elsewhere since.

        Args:
            base: The sentence as it was read.
            edited: Its new annotation.
            force: On a conflict, let `edited` win.
            edit_id: An idempotency key; an edit that is sent again is applied once.

        Returns:
            The sentence as it is now stored.

        Raises:
            EditConflictError: The same span, note or status was changed elsewhere, and `force` is false.
            InputError: `edited` is invalid, or the stored sentence has another text.
        """
        with self.open_transaction(write=True) as db:
            stored = self.get_sentence(base.id)
            if stored.text != base.text:
                raise InputError(
                    "sentence {id} of this project is now another text, so the edit was not made.", id=base.id
                )
            if db.execute("SELECT 1 FROM history WHERE edit = ?", [edit_id]).fetchone():
                return stored
            edited.validate(stored.text)
            merged, has_conflict = merge_annotations(
                resolve_span_labels(db, base.annotation), resolve_span_labels(db, edited), stored.annotation
            )
            if has_conflict and not force:
                raise EditConflictError(stored)
            if merged != stored.annotation:
                self.replace_annotation(stored, merged, edit_id or uuid4().hex)
            return self.get_sentence(base.id)

    def replace_annotation(self, sentence: ProjectSentence, annotation: Annotation, edit_id: str | None = None) -> None:
        """Store `annotation` without merging. A deleted label that it uses, after an undo, is restored."""
        with self.open_transaction(write=True) as db:
            label_ids = ([span.label_id] for span in annotation.spans)
            db.executemany("UPDATE labels SET removed = 0 WHERE id = ? AND removed", label_ids)
            rows.write_annotation(db, sentence.id, sentence.text, self.annotator, annotation, self.author, edit_id)

    def list_entries(self, split: str | None = None, by_sentence: bool = False) -> list[Entry]:
        """Return every text of `split` with its fields, its gold or draft spans, and each annotator's spans."""
        with self.open_transaction() as db:
            return list(read_entries(db, by_sentence, split))

    def list_finished_docs(self, split: str | None = None, by_sentence: bool = False) -> list[Doc]:
        """Return the finished texts of `split` with their gold spans. Disputed texts are not finished."""
        return [entry.doc for entry in self.list_entries(split, by_sentence) if entry.finished]

    def get_revision(self) -> tuple[object, ...]:
        """Return a cache key that changes with every edit and import, and differs between projects."""
        with self.open_transaction() as db:
            return self.get_setting("id"), *db.execute("SELECT id, time FROM history ORDER BY id DESC LIMIT 1")

    def copy_to(self, path: Path) -> None:
        with self.open_transaction() as db:
            path.write_bytes(db.serialize())


def _apply_majority_vote(draft: Annotation, state: str, annotations: Iterable[Annotation]) -> Annotation:
    """A reviewer starts from the spans that more than half of the finished annotations have."""
    span_sets = [annotation.spans for annotation in annotations if annotation.status == "done"]
    votes = Counter(span for spans in span_sets for span in spans)
    majority = {
        span: origin for spans in span_sets for span, origin in spans.items() if 2 * votes[span] > len(span_sets)
    }
    return replace(draft, status="todo" if state == "disputed" else state, spans=majority)


def resolve_label_id(db: Connection, label_id: int) -> int:
    """Return the id of the label that `label_id` was merged into, or `label_id` itself."""
    query = "SELECT coalesce(merged_into, id) FROM labels WHERE id = ?"
    if not 0 < label_id < 2**62 or (row := db.execute(query, [label_id]).fetchone()) is None:
        raise InputError("the project has no such label. Choose one of its own.")
    return row[0]


def resolve_span_labels(db: Connection, annotation: Annotation) -> Annotation:
    spans = annotation.spans.items()
    return replace(
        annotation,
        spans={span._replace(label_id=resolve_label_id(db, span.label_id)): origin for span, origin in spans},
    )
