"""Migrates a project file of an earlier version to the current one."""

import json
import sqlite3
from pathlib import Path
from sqlite3 import Connection

from kgner.annotation.records import AnnotatedSpan, Annotation
from kgner.annotation.storage.rows import insert_document, normalize_mention, read_segments, write_annotation
from kgner.base.database import get_schema_version
from kgner.data.formats.project import ADJUDICATOR

SCHEMA = Path(__file__).with_name("schema.sql").read_text("utf-8")
_OLD_TABLES = ("opinions", "spans", "aliases", "sentences", "labels", "settings", "facts")


def migrate_project(db: Connection) -> None:
    if get_schema_version(db) == 1:
        _migrate_from_version_1(db)
    else:
        _recompute_lookup_keys(db)


def _recompute_lookup_keys(db: Connection) -> None:
    """Version 2 has the same tables, with another normalization in the `folded` columns."""
    db.create_function("normalize", 1, normalize_mention, deterministic=True)
    db.create_function("slice_text", 3, lambda text, start, end: text[start:end], deterministic=True)
    span_text = "(SELECT slice_text(text, spans.start, stop) FROM sentences WHERE id = sentence)"
    for table, source in (("facts", "head"), ("spans", span_text), ("refusals", "folded")):
        # IGNORE: of two spellings that now share a key, the second keeps its row and its old key.
        db.execute(f"UPDATE OR IGNORE {table} SET folded = normalize({source}) WHERE folded != normalize({source})")


def _migrate_from_version_1(db: Connection) -> None:
    """Version 1 has whole texts and one annotator."""
    for table in _OLD_TABLES:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.execute("DROP INDEX spans_by_label")
    _create_tables(db)
    db.execute("INSERT INTO settings SELECT * FROM old_settings WHERE name NOT LIKE 'revision of %'")
    db.execute("INSERT OR IGNORE INTO settings VALUES ('model', '')")
    db.execute("INSERT INTO labels (name, colour, hotkey) SELECT * FROM old_labels ORDER BY rowid")
    db.execute("INSERT INTO aliases SELECT old.name, id FROM old_aliases old LEFT JOIN labels ON labels.name = label")
    for (text_id,) in db.execute("SELECT id FROM old_sentences ORDER BY id").fetchall():
        _migrate_text(db, text_id)
    for head, relation, tail in db.execute("SELECT * FROM old_facts ORDER BY rowid").fetchall():
        row = [normalize_mention(head), head, relation, tail, _infer_fact_split(db, head)]
        db.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, ?, ?, 0, ?)", row)
    db.execute(
        "INSERT INTO settings SELECT 'nested', '1' FROM spans a JOIN spans b USING (sentence) "
        "WHERE (a.start, a.stop, a.label) < (b.start, b.stop, b.label) AND b.start < a.stop LIMIT 1"
    )
    for table in _OLD_TABLES:
        db.execute(f"DROP TABLE old_{table}")


def _create_tables(db: Connection) -> None:
    """Execute one statement at a time, since `executescript` would commit the transaction."""
    statement = ""
    for line in SCHEMA.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""


def _migrate_text(db: Connection, text_id: int) -> None:
    """Split a long text into sentences. The first sentence keeps the flag and the note."""
    query = "SELECT text, split, status, flagged, note, dismissed, version FROM old_sentences WHERE id = ?"
    text, split, status, flagged, note, dismissed_json, edit_count = db.execute(query, [text_id]).fetchone()
    query = "SELECT start, stop, id, origin FROM old_spans JOIN labels ON name = label WHERE sentence = ?"
    spans, dismissed = db.execute(query, [text_id]).fetchall(), json.loads(dismissed_json)
    rows = db.execute("SELECT model, entities, doubt FROM old_opinions WHERE sentence = ?", [text_id])
    predictions = [(model, json.loads(entities), uncertainty) for model, entities, uncertainty in rows]
    all_spans = [*spans, *dismissed, *(entity for _, entities, _ in predictions for entity in entities)]
    offsets = [(start, end) for start, end, *_ in all_spans if 0 <= start < end <= len(text)]
    for index, segment in enumerate(read_segments(db, insert_document(db, text, {}, offsets, split))):
        annotation = Annotation(
            status,
            {AnnotatedSpan(*span): origin for *span, origin in segment.localize_spans(spans)},
            index == 0 and bool(flagged),
            note if index == 0 else "",
            frozenset((start, end) for start, end in segment.localize_spans(dismissed) if start < end),
        )
        if edit_count or annotation != Annotation():
            write_annotation(db, segment.sentence_id, segment.text, ADJUDICATOR, annotation, author="")
        for model, entities, uncertainty in predictions:
            row = [segment.sentence_id, model, ADJUDICATOR, json.dumps(segment.localize_spans(entities)), uncertainty]
            db.execute("INSERT INTO opinions VALUES (?, ?, ?, '', ?, ?)", row)


def _infer_fact_split(db: Connection, head: str) -> str:
    """Version 1 did not store a fact's sentence. Assume the first one in which `head` is labeled."""
    query = "SELECT split FROM old_spans JOIN old_sentences ON id = sentence WHERE old_spans.text = ? ORDER BY id"
    return next(db.execute(query, [head]), [""])[0]
