"""Imports a dataset into a project, atomically."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from sqlite3 import Connection

from kgner.annotation import labels
from kgner.annotation.project import Project
from kgner.annotation.records import AnnotatedSpan, Annotation
from kgner.annotation.storage import rows
from kgner.annotation.storage.rows import SentenceSegment
from kgner.annotation.suggestions import IMPORTED_MODEL, store_prediction
from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.documents import read_files
from kgner.data.formats.dataset import Dataset, Entry
from kgner.data.formats.project import ADJUDICATOR
from kgner.text.doc import Doc
from kgner.text.span import Span

MAX_SENTENCES = 1_000_000
MAX_DOCUMENT_LENGTH = 200_000
MAX_SENTENCE_LENGTH = 20_000


@dataclass
class ImportReport:
    read_count: int = 0
    added_count: int = 0
    labeled_count: int = 0
    duplicate_count: int = 0  # texts that were in the project already and brought no new annotation
    notes: list[str] = field(default_factory=list)


def import_dataset(project: Project, dataset: Dataset, limit: int = MAX_SENTENCES, annotator: str = "") -> ImportReport:
    """Add `dataset`'s texts: finished ones as done, and spans with scores as suggestions.

    Args:
        project: The target project.
        dataset: If it has several annotators, each keeps their own annotations.
        limit: The maximum number of sentences in the project.
        annotator: Attribute all annotations to this annotator.

    Raises:
        InputError: A limit is exceeded, or a text conflicts with the project's copy. Nothing is imported.
    """
    entries = [_attribute_entry(entry, annotator) for entry in dataset.entries] if annotator else dataset.entries
    names = {name for entry in entries for name in entry.answers}
    is_team_import = bool(annotator) or len(names) > 1
    with project.open_transaction(write=True) as db:
        importer = _DatasetImporter(project, db, ImportReport(len(entries), notes=list(dataset.notes)), limit)
        if link_count := sum(span.link is not None for entry in entries for span in entry.doc.entities):
            importer.report.notes.append(
                format_message("A project stores no links, so {count:,} were not imported.", count=link_count)
            )
        importer.map_labels(entries)
        importer.map_annotators(names)
        for number, entry in enumerate(entries, 1):
            importer.import_entry(
                entry if is_team_import else _drop_annotators(entry),
                format_message("{dataset_name}, text {number}", dataset_name=dataset.name, number=number),
            )
        project.record_event("imported", count=importer.report.added_count)
    return importer.report


def read_document_dataset(path: Path) -> Dataset:
    """Read a DOCX, PDF, HTML or Markdown file as one unlabelled text, whose field `file` is the file's name.

    Raises:
        InputError: The file cannot be read, or exceeds `MAX_DOCUMENT_LENGTH` characters.
    """
    notes: list[str] = []
    (doc,) = read_files([path], MAX_DOCUMENT_LENGTH, notes, [])
    return Dataset(path.name, [replace(doc, fields={**doc.fields, "file": path.name})], notes, is_labelled=False)


def _drop_annotators(entry: Entry) -> Entry:
    return entry._replace(answers={})


def _attribute_entry(entry: Entry, annotator: str) -> Entry:
    return Entry(entry.doc, answers={annotator: entry.doc.entities}) if entry.finished else _drop_annotators(entry)


def _list_spans(entry: Entry) -> list[Span]:
    return [*entry.doc.entities, *(span for spans in entry.answers.values() for span in spans)]


def _has_score(spans: Iterable[Span]) -> bool:
    return any(span.score is not None for span in spans)


class _DatasetImporter:
    def __init__(self, project: Project, db: Connection, report: ImportReport, limit: int) -> None:
        self.project, self.db, self.report, self.limit = project, db, report, limit
        self.label_ids: dict[str, int] = {}
        self.annotator_names: dict[str, str] = {}
        self.is_model_output = self.is_nested = False
        # Existing document ids by text and `id` field. Each matches at most one entry, so repeated texts are kept.
        self.unmatched_ids: dict[str, dict[str, list[int]]] = defaultdict(dict)
        for document_id, fields, text in db.execute("SELECT id, fields, text FROM documents ORDER BY id DESC"):
            self.unmatched_ids[text].setdefault(str(json.loads(fields).get("id", "")), []).append(document_id)

    def map_labels(self, entries: Sequence[Entry]) -> None:
        """Map each label to the project label of its family, unless that would merge two labels of the dataset."""
        self.is_model_output = any(entry.finished and _has_score(entry.doc.entities) for entry in entries)
        names = sorted({span.label for entry in entries for span in _list_spans(entry)})
        resolver = labels.ProjectLabelResolver(self.project)
        source_counts = Counter(resolver[name] for name in names)
        for name in names:
            if self.is_model_output:
                label = resolver[name]
            elif name in resolver.by_name:
                label = resolver.by_name[name]
            else:
                label = resolver[name] if name in resolver.aliases or source_counts[resolver[name]] == 1 else None
            if label and label.name != name:
                self.report.notes.append(
                    format_message("The label {name} is read as {label_name}.", name=name, label_name=label.name)
                )
            if label or not (self.is_model_output and name in resolver.aliases):  # a NULL alias ignores the name
                self.label_ids[name] = label.id if label else labels.add_label(self.project, name)

    def map_annotators(self, names: Collection[str]) -> None:
        """Map each name to the project's spelling of it, unless that would merge two annotators of the dataset."""
        # NFC, since file names on macOS can be decomposed.
        targets = {name: rows.resolve_annotator(self.db, unicodedata.normalize("NFC", name)) for name in names}
        source_counts = Counter(targets.values())
        self.annotator_names = {
            name: target if source_counts[target] == 1 else name for name, target in targets.items()
        }

    def import_entry(self, entry: Entry, location: str) -> None:
        doc = entry.doc
        if len(doc.text) > MAX_DOCUMENT_LENGTH:
            raise InputError(
                "{location}: it is past the limit of {max_document_length:,} characters. Split it.",
                location=location,
                max_document_length=MAX_DOCUMENT_LENGTH,
            )
        if not doc.text.strip():
            self.report.notes.append(format_message("{location}: it is empty, and skipped.", location=location))
            return
        existing_id = self._match_document(doc)
        document_id = existing_id or self._insert_document(entry)
        segments = rows.read_segments(self.db, document_id)
        max_length = max(len(segment.text) for segment in segments)
        if not existing_id and (segments[-1].sentence_id > self.limit or max_length > MAX_SENTENCE_LENGTH):
            raise InputError(
                "{location}: a project holds up to {limit:,} sentences here, each of up to {max_sentence_length:,} "
                "characters. Import fewer, or split it.",
                location=location,
                limit=self.limit,
                max_sentence_length=MAX_SENTENCE_LENGTH,
            )
        for span in _list_spans(entry) if existing_id else ():
            if not any(segment.contains(span.start, span.end) for segment in segments):
                raise InputError(
                    "{location}: an entity runs across two sentences of the project's copy of this text. "
                    "Import the file into a new project.",
                    location=location,
                )
        if not entry.answers and (self.is_model_output or _has_score(doc.entities)):
            self._store_suggestions(segments, doc.entities)
        elif not self._store_annotations(document_id, segments, entry, location, bool(existing_id)) and existing_id:
            self.report.duplicate_count += 1

    def _match_document(self, doc: Doc) -> int | None:
        """Return the id of a document with the same text, whose `id` field is equal or missing on either side."""
        copies, external_id = self.unmatched_ids.get(doc.text, {}), str(doc.fields.get("id", ""))
        earliest = min(filter(None, copies.values()), key=lambda ids: ids[-1], default=None)
        if not (candidate_ids := (copies.get(external_id) or copies.get("")) if external_id else earliest):
            return None
        document_id = candidate_ids.pop()
        (stored_fields,) = self.db.execute("SELECT fields FROM documents WHERE id = ?", [document_id]).fetchone()
        fields = json.dumps(dict(doc.fields) | json.loads(stored_fields))
        self.db.execute("UPDATE documents SET fields = ? WHERE id = ?", [fields, document_id])
        return document_id

    def _insert_document(self, entry: Entry) -> int:
        self.report.added_count += 1
        offsets = [(span.start, span.end) for span in _list_spans(entry)]
        return rows.insert_document(self.db, entry.doc.text, entry.doc.fields, offsets)

    def _store_suggestions(self, segments: Sequence[SentenceSegment], spans: Collection[Span]) -> None:
        self.db.execute("INSERT OR IGNORE INTO settings VALUES ('model', ?)", [IMPORTED_MODEL])
        for segment in segments:
            local_spans = [
                replace(span, start=start, end=end)
                for start, end, span in segment.localize_spans((span.start, span.end, span) for span in spans)
            ]
            uncertainty = 1 - min((span.score or 1 for span in local_spans), default=1)
            store_prediction(self.db, segment.sentence_id, IMPORTED_MODEL, ADJUDICATOR, "", local_spans, uncertainty)

    def _store_annotations(
        self, document_id: int, segments: Sequence[SentenceSegment], entry: Entry, location: str, exists: bool
    ) -> bool:
        """Return whether anything was written. An annotation that exists in the project is never replaced."""
        incoming = {self.annotator_names[name]: ("done", spans) for name, spans in entry.answers.items()}
        self.db.executemany("INSERT OR IGNORE INTO assignments VALUES (?, ?, 0)", ((document_id, n) for n in incoming))
        if entry.is_adjudicated or (not entry.answers and (entry.finished or entry.doc.entities)):
            incoming[ADJUDICATOR] = "done" if entry.finished else "todo", entry.doc.entities
        is_written = is_different = False
        for segment in segments if incoming else ():
            sentence_id = segment.sentence_id
            annotations = rows.read_annotations(self.db, sentence_id) if exists else {}
            for annotator, (status, spans) in incoming.items():
                new_spans, current = self._convert_spans(segment, spans), annotations.get(annotator, Annotation())
                if current.status == "todo" and not current.spans and not current.dismissed:
                    annotation = replace(current, status=status, spans=new_spans)
                    rows.write_annotation(
                        self.db, sentence_id, segment.text, annotator, annotation, self.project.author
                    )
                    is_written = True
                else:
                    is_different |= current.spans.keys() != new_spans.keys()
        if is_different:
            self.report.notes.append(
                format_message(
                    "{location}: the project has it as #{sentence_id}, and keeps its own labels, which differ.",
                    location=location,
                    sentence_id=segments[0].sentence_id,
                )
            )
        if is_written and (entry.finished or entry.answers):
            self.report.labeled_count += 1
        return is_written

    def _convert_spans(self, segment: SentenceSegment, spans: Iterable[Span]) -> dict[AnnotatedSpan, str]:
        local_rows = segment.localize_spans((span.start, span.end, span.label) for span in spans)
        local_spans = sorted(AnnotatedSpan(start, end, self.label_ids[label]) for start, end, label in local_rows)
        if not self.is_nested and any(right.start < left.end for left, right in pairwise(local_spans)):
            self.is_nested = True
            self.project.set_setting("nested", "1")
        return dict.fromkeys(local_spans, "imported")


def flag_sentence(project: Project, text: str, copy_index: int = 0, offset: int = 0) -> int:
    """Flag the sentence at `offset` in `text`, and return its id.

    `copy_index` selects among documents with the same text, with finished ones first.
    """
    query = (
        "SELECT max(sentences.id) FILTER (WHERE start <= ?), min(sentences.id) FROM documents "
        "JOIN sentences ON document = documents.id WHERE documents.text = ? "
        "GROUP BY document ORDER BY count(gold) < count(*), document"
    )
    with project.open_transaction(write=True) as db:
        document_matches = [at_offset or first for at_offset, first in db.execute(query, [offset, text])]
        query = "SELECT id FROM sentences WHERE text = ? ORDER BY gold IS NULL, id"
        sentence_ids = max(document_matches, rows.fetch_column(db, query, [text]), key=len)  # `text` may be a sentence
        if copy_index >= len(sentence_ids):
            raise InputError("the project no longer holds this text. Import it again.")
        sentence = project.get_sentence(sentence_ids[copy_index])
        return project.save_annotation(sentence, replace(sentence.annotation, flagged=True)).id
