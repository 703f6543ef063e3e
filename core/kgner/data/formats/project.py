"""Reads an annotation project's SQLite file as a dataset. `kgner.annotation.storage` defines and writes the format."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from kgner.base import database
from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats.dataset import Dataset, Entry
from kgner.text.doc import Doc
from kgner.text.span import Span

LATEST_READABLE_VERSION = 3
ADJUDICATOR = ""  # the annotator name of a reviewer's annotations, and of all annotations in a single-user project


class _SentenceRow(NamedTuple):
    start: int
    text: str
    gold_annotator: str | None  # None until the sentence is done
    spans_by_annotator: Mapping[str, list[tuple[int, int, str]]]
    finished_by: Sequence[str]


def read_project(path: Path, by_sentence: bool = False) -> Dataset:
    """Read a project file of any version, without modifying it.

    Args:
        path: The project's SQLite file.
        by_sentence: Return one entry per sentence instead of one per document. Version 1 has no sentence boundaries.

    Returns:
        Every text, finished or not, in import order.

    Raises:
        InputError: `path` is an SQLite file of another kind.
        StorageError: The file is damaged, or a newer kgner wrote it.
    """
    with database.open_transaction(path, LATEST_READABLE_VERSION) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'opinions'").fetchone():
            raise InputError("{path}: this SQLite file is no kgner project. Export its texts as CSV.", path=path)
        entries = list(_read_version_1(db) if database.get_schema_version(db) == 1 else read_entries(db, by_sentence))
    unfinished_count = sum(not entry.finished for entry in entries)
    note = format_message(
        "{path}: texts that are unfinished or disputed, and left out: {unfinished_count:,}.",
        path=path,
        unfinished_count=unfinished_count,
    )
    return Dataset(str(path), notes=[note] if unfinished_count else [], entries=entries)


def _read_version_1(db: Connection) -> Iterator[Entry]:
    spans = defaultdict(list)
    for text_id, *span in db.execute("SELECT sentence, start, stop, label FROM spans"):
        spans[text_id].append(Span(*span))
    for text_id, text, status in db.execute("SELECT id, text, status FROM sentences ORDER BY id"):
        yield Entry(Doc(text, tuple(spans[text_id])), status == "done")


def read_entries(db: Connection, by_sentence: bool = False, split: str | None = None) -> Iterator[Entry]:
    """Yield the entries of `split` (None: all) in import order. A document is finished when all its sentences are."""
    spans: dict[int, dict[str, list[tuple[int, int, str]]]] = defaultdict(dict)
    query = "SELECT sentence, person, start, stop, name FROM spans JOIN labels ON id = label"
    for sentence_id, annotator, start, end, label in db.execute(query):
        spans[sentence_id].setdefault(annotator, []).append((start, end, label))
    finished_by = defaultdict(list)
    query = "SELECT sentence, person FROM answers WHERE status = 'done' AND person != ''"
    for sentence_id, annotator in db.execute(query):
        finished_by[sentence_id].append(annotator)
    documents = db.execute("SELECT split, fields, text FROM documents ORDER BY id")
    groups = groupby(db.execute("SELECT document, id, start, text, gold FROM sentences ORDER BY id"), itemgetter(0))
    for (document_split, fields_json, text), (_, rows) in zip(documents, groups, strict=True):
        if split not in (None, document_split):
            continue
        fields = json.loads(fields_json)
        sentences = [
            _SentenceRow(start, sentence_text, gold, spans.get(sentence_id, {}), finished_by.get(sentence_id, ()))
            for _, sentence_id, start, sentence_text, gold in rows
        ]
        if by_sentence and sentences[0].text != text:
            fields.pop("relations", None)
            yield from (_build_entry(row.text, fields | {"offset": row.start}, [row], row.start) for row in sentences)
        else:
            yield _build_entry(text, fields, sentences, 0)


def _build_entry(text: str, fields: dict[str, Any], sentences: Sequence[_SentenceRow], offset: int) -> Entry:
    def collect_spans(annotator: str | None) -> tuple[Span, ...]:
        return tuple(
            Span(row.start - offset + start, row.start - offset + end, label, row.text[start:end])
            for row in sentences
            for start, end, label in sorted(
                row.spans_by_annotator.get(annotator or row.gold_annotator or ADJUDICATOR, ())
            )
        )

    annotators = [name for name in sentences[0].finished_by if all(name in row.finished_by for row in sentences)]
    is_finished = all(row.gold_annotator is not None for row in sentences)
    is_adjudicated = is_finished and bool(annotators) and any(row.gold_annotator == ADJUDICATOR for row in sentences)
    entities = collect_spans(None)
    _update_relation_labels(fields.get("relations"), entities)
    annotations = {name: collect_spans(name) for name in annotators}
    return Entry(Doc(text, entities, fields=fields), is_finished, annotations, is_adjudicated)


def _update_relation_labels(relations: object, entities: Sequence[Span]) -> None:
    """A relation endpoint is `[start, end, label]`, and the label may have been renamed since the import."""
    entity_keys = {(span.start, span.end, span.label) for span in entities}
    labels = {(start, end): label for start, end, label in entity_keys}
    for relation in relations if isinstance(relations, list) else ():
        for endpoint in (relation.get("from"), relation.get("to")) if isinstance(relation, dict) else ():
            match endpoint:
                case [int(start), int(end), str(label)] if (start, end, label) not in entity_keys:
                    endpoint[2] = labels.get((start, end), label)
