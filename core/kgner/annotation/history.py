"""The edit history of a sentence, and of a whole project."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from kgner.annotation.project import Project, resolve_span_labels
from kgner.annotation.records import Annotation


class AnnotationVersion(NamedTuple):
    """An annotation after one edit. To restore it, save it again."""

    time: float
    author: str
    annotator: str
    annotation: Annotation


class HistoryEntry(NamedTuple):
    time: float
    author: str
    sentence_id: int | None  # None for a project-level event
    annotator: str | None
    details: Mapping[str, Any]  # an annotation's JSON form, or an `event` with its values


def list_versions(project: Project, sentence_id: int) -> list[AnnotationVersion]:
    """Return a sentence's versions, newest first. An annotator gets only their own."""
    query = "SELECT time, author, person, content FROM history WHERE sentence = ? ORDER BY id DESC"
    with project.open_transaction() as db:
        project.get_sentence(sentence_id)  # checks access
        return [
            AnnotationVersion(
                time, author, annotator, resolve_span_labels(db, Annotation.from_dict(json.loads(content)))
            )
            for time, author, annotator, content in db.execute(query, [sentence_id]).fetchall()
            if project.is_adjudicator or project.annotator == annotator
        ]


def list_history(project: Project, limit: int, offset: int = 0) -> list[HistoryEntry]:
    """Return up to `limit` entries by any author, newest first."""
    columns = "time, author, sentence, person, json_remove(content, '$.undo')"
    with project.open_transaction() as db:
        rows = db.execute(f"SELECT {columns} FROM history ORDER BY id DESC LIMIT ? OFFSET ?", [limit, offset])
        return [HistoryEntry._make([*row, json.loads(content)]) for *row, content in rows]
