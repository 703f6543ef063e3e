"""Reads and writes documents and annotations, and keeps the columns derived from them consistent."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

from kgner.annotation.records import AnnotatedSpan, Annotation
from kgner.data.formats.project import ADJUDICATOR
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import normalize_text
from kgner.text.sentences import split_into_sentences

# Expressions over a row of `sentences`. Of every 100 documents, `overlap` need two annotators, evenly spread.
REQUIRED_COUNT_SQL = (
    "(1 + ((document - 1) * 61 % 100 < coalesce((SELECT value + 0 FROM settings WHERE name = 'overlap'), 0)))"
)
ASSIGNED_COUNT_SQL = "(SELECT count(*) FROM assignments WHERE assignments.document = sentences.document)"
# The sentences that are assigned to :annotator, who has neither finished nor skipped them.
FROM_PENDING_SQL = (
    "FROM assignments CROSS JOIN sentences USING (document) WHERE person = :annotator AND open = 1 "
    "AND +state = 'todo' AND NOT EXISTS "
    "(SELECT 1 FROM answers WHERE sentence = id AND answers.person = :annotator AND status != 'todo')"
)
IS_ASSIGNED_SQL = "document IN (SELECT document FROM assignments WHERE person = :annotator)"


class SentenceSegment(NamedTuple):
    """A sentence, with its offset in its document."""

    sentence_id: int
    start: int
    text: str

    def contains(self, start: int, end: int) -> bool:
        return self.start <= start and end <= self.start + len(self.text)

    def localize_spans(self, spans: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
        """Return the `(start, end, ...)` rows inside this sentence, with offsets relative to it."""
        return [
            (start - self.start, end - self.start, *rest) for start, end, *rest in spans if self.contains(start, end)
        ]


def fetch_column(db: Connection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
    return [row[0] for row in db.execute(query, parameters)]


def normalize_mention(text: str) -> str:
    """Return the lookup key that the `folded` columns store. A change to it needs a migration."""
    return to_match_key(normalize_text(text))


def assign_split(text: str) -> str:
    """Return train, dev or test (8:1:1) by a hash of `text`, so that a document never changes its split."""
    digit = int.from_bytes(hashlib.sha256(normalize_text(text).encode()).digest()[:4]) % 10
    return ("dev", "test")[digit] if digit < 2 else "train"


def insert_document(
    db: Connection, text: str, fields: Mapping[str, Any], entities: Iterable[tuple[int, int]], split: str = ""
) -> int:
    """Insert a document and return its id. No sentence boundary falls inside one of `entities`."""
    row = [split or assign_split(text), json.dumps(dict(fields)), text]
    document_id = db.execute("INSERT INTO documents (split, fields, text) VALUES (?, ?, ?)", row).lastrowid or 0
    sentences = ((document_id, start, text[start:end]) for start, end in split_into_sentences(text, entities))
    db.executemany("INSERT INTO sentences (document, start, text) VALUES (?, ?, ?)", sentences)
    return document_id


def read_segments(db: Connection, document_id: int) -> list[SentenceSegment]:
    query = "SELECT id, start, text FROM sentences WHERE document = ? ORDER BY id"
    return [SentenceSegment(*row) for row in db.execute(query, [document_id])]


def read_annotations(db: Connection, sentence_id: int) -> dict[str, Annotation]:
    """Return the sentence's annotations by annotator."""
    spans: dict[str, dict[AnnotatedSpan, str]] = defaultdict(dict)
    query = "SELECT person, origin, start, stop, label FROM spans WHERE sentence = ?"
    for annotator, origin, *span in db.execute(query, [sentence_id]):
        spans[annotator][AnnotatedSpan(*span)] = origin
    rows = db.execute("SELECT person, status, flagged, note, dismissed FROM answers WHERE sentence = ?", [sentence_id])
    return {
        annotator: Annotation(status, spans[annotator], bool(flag), note, frozenset(map(tuple, json.loads(dismissed))))
        for annotator, status, flag, note, dismissed in rows
    }


def write_annotation(
    db: Connection,
    sentence_id: int,
    text: str,
    annotator: str,
    annotation: Annotation,
    author: str,
    edit_id: str | None = None,
) -> None:
    """Replace `annotator`'s annotation and append it to the history. Only edits from the editor have an `edit_id`."""
    key, spans, dismissed = [sentence_id, annotator], annotation.spans, annotation.dismissed
    history_id = db.execute(
        "INSERT INTO history (time, author, sentence, person, edit, content) VALUES (?, ?, ?, ?, ?, ?)",
        [time.time(), author, *key, edit_id, json.dumps(annotation.to_dict(), separators=(",", ":"))],
    ).lastrowid
    finishing_id = history_id if annotation.status == "done" and edit_id is not None else None
    db.execute(
        "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET status = excluded.status, "
        "flagged = excluded.flagged, note = excluded.note, dismissed = excluded.dismissed, "
        "finished = CASE WHEN status = 'done' THEN finished ELSE excluded.finished END",
        [*key, annotation.status, annotation.flagged, annotation.note, json.dumps(sorted(dismissed)), finishing_id],
    )
    for table in ("spans", "refusals"):
        db.execute(f"DELETE FROM {table} WHERE sentence = ? AND person = ?", key)
    span_rows = (
        (*key, *span, origin, normalize_mention(text[span.start : span.end])) for span, origin in spans.items()
    )
    db.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", span_rows)
    rejected = {
        normalize_mention(text[start:end]) for start, end in dismissed if not any(s.overlaps(start, end) for s in spans)
    }
    db.executemany("INSERT INTO refusals VALUES (?, ?, ?)", ((*key, mention) for mention in rejected))
    if annotator == ADJUDICATOR and annotation.status != "todo":
        _set_state(db, sentence_id, annotation.status, ADJUDICATOR)
    else:
        update_states(db, [sentence_id])


def update_states(db: Connection, sentence_ids: Iterable[int]) -> None:
    """Derive `state` and `gold`: from the adjudicator, or else from the annotators once all have submitted."""
    query = f"SELECT max({REQUIRED_COUNT_SQL}, {ASSIGNED_COUNT_SQL}) FROM sentences WHERE id = ?"
    for sentence_id in sentence_ids:
        submitted = {name: item for name, item in read_annotations(db, sentence_id).items() if item.status != "todo"}
        done_spans = {name: frozenset(item.spans) for name, item in submitted.items() if item.status == "done"}
        if ADJUDICATOR in submitted:
            _set_state(db, sentence_id, submitted[ADJUDICATOR].status, ADJUDICATOR)
        elif len(set(done_spans.values())) > 1:
            _set_state(db, sentence_id, "disputed")
        elif len(submitted) < db.execute(query, [sentence_id]).fetchone()[0]:
            _set_state(db, sentence_id, "todo")
        else:
            _set_state(db, sentence_id, "done" if done_spans else "skipped", min(done_spans, default=None))


def _set_state(db: Connection, sentence_id: int, state: str, annotator: str | None = None) -> None:
    gold_annotator = annotator if state == "done" else None
    db.execute("UPDATE sentences SET state = ?, gold = ? WHERE id = ?", [state, gold_annotator, sentence_id])
    if state == "todo":
        document_sql = "(SELECT document FROM sentences WHERE id = ?)"
        db.execute(f"UPDATE assignments SET open = 1 WHERE document = {document_sql} AND NOT open", [sentence_id])


def list_annotators(db: Connection) -> list[str]:
    """Return everyone who has an assignment or an annotation, sorted. Costs two index seeks per name."""
    query = (
        "SELECT min(name) FROM (SELECT min(person) AS name FROM assignments WHERE person > ?1 "
        "UNION ALL SELECT min(person) FROM answers WHERE person > ?1)"
    )
    names = [ADJUDICATOR]
    while (name := db.execute(query, names[-1:]).fetchone()[0]) is not None:
        names.append(name)
    return names[1:]


def resolve_annotator(db: Connection, name: str) -> str:
    """Return the project's spelling of `name`. Like account names, annotator names ignore ASCII case."""
    query = "SELECT value FROM json_each(?1) WHERE value = ?2 COLLATE NOCASE ORDER BY value != ?2"
    return next(db.execute(query, [json.dumps(list_annotators(db)), name]), [name])[0]


def record_event(db: Connection, author: str, event: str, **details: object) -> None:
    """Append a project-level event to the history."""
    content = json.dumps({"event": event} | details)
    db.execute("INSERT INTO history (time, author, content) VALUES (?, ?, ?)", [time.time(), author, content])
