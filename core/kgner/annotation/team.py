"""Assigns a project's documents to its annotators, and counts their progress."""

import json
from collections import Counter
from typing import NamedTuple

from kgner.annotation.project import Project
from kgner.annotation.records import STATUSES
from kgner.annotation.storage.rows import (
    ASSIGNED_COUNT_SQL,
    FROM_PENDING_SQL,
    REQUIRED_COUNT_SQL,
    fetch_column,
    list_annotators,
    update_states,
)
from kgner.base.errors import InputError

MIN_PENDING_SENTENCES = 6  # per annotator, so that the editor can prefetch
_IS_ASSIGNABLE_SQL = (
    f"{ASSIGNED_COUNT_SQL} < {REQUIRED_COUNT_SQL} AND NOT EXISTS "
    "(SELECT 1 FROM assignments WHERE assignments.document = sentences.document AND person = :annotator)"
)


class Workload(NamedTuple):
    """One annotator's sentence counts."""

    annotator: str
    done_count: int
    skipped_count: int
    pending_count: int
    is_paused: bool


def assign_documents(project: Project) -> list[int]:
    """Assign whole documents until the annotator has enough pending sentences, and return those sentences' ids."""
    parameters = {"annotator": project.annotator}
    with project.open_transaction():
        sentence_ids, document_id = _find_next_assignment(project)
    if document_id is None:
        return sentence_ids
    with project.open_transaction(write=True) as db:
        is_complete = f"person = :annotator AND open = 1 AND document NOT IN (SELECT document {FROM_PENDING_SQL})"
        db.execute(f"UPDATE assignments SET open = 0 WHERE {is_complete}", parameters)
        while True:
            sentence_ids, document_id = _find_next_assignment(project)
            if document_id is None:
                return sentence_ids
            db.execute("INSERT INTO assignments VALUES (?, ?, 1)", [document_id, project.annotator])


def _find_next_assignment(project: Project) -> tuple[list[int], int | None]:
    """Return the pending sentence ids, and the id of the document to assign next, if one is needed."""
    parameters = {"annotator": project.annotator}
    with project.open_transaction() as db:
        sentence_ids = sorted(fetch_column(db, f"SELECT id {FROM_PENDING_SQL}", parameters))
        if project.is_adjudicator or len(sentence_ids) >= MIN_PENDING_SENTENCES or is_paused(project):
            return sentence_ids, None
        query = f"SELECT document FROM sentences WHERE state = 'todo' AND {_IS_ASSIGNABLE_SQL} ORDER BY id LIMIT 1"
        return sentence_ids, next(db.execute(query, parameters), [None])[0]


def unassign_documents(project: Project, annotator: str) -> None:
    """Release `annotator`'s unfinished documents, and pause them so that an open tab does not take those back."""
    with project.open_transaction(write=True) as db:
        document_ids = fetch_column(db, f"SELECT DISTINCT document {FROM_PENDING_SQL}", {"annotator": annotator})
        for document_id in document_ids:
            db.execute("DELETE FROM assignments WHERE document = ? AND person = ?", [document_id, annotator])
            update_states(db, fetch_column(db, "SELECT id FROM sentences WHERE document = ?", [document_id]))
        project.set_setting("paused", json.dumps(sorted(_get_paused_annotators(project) | {annotator})))
        project.record_event("taken_back", name=annotator, count=len(document_ids))


def resume_annotator(project: Project, annotator: str) -> None:
    with project.open_transaction(write=True):
        project.set_setting("paused", json.dumps(sorted(_get_paused_annotators(project) - {annotator})))
        project.record_event("resumed", name=annotator)


def _get_paused_annotators(project: Project) -> set[str]:
    return set(json.loads(project.get_setting("paused", "[]")))


def is_paused(project: Project) -> bool:
    return project.annotator.lower() in {name.lower() for name in _get_paused_annotators(project)}


def set_overlap(project: Project, percent: int) -> None:
    """Set the percentage of documents that get two annotators. It also applies to those already annotated once."""
    if not 0 <= percent <= 100:
        raise InputError("the overlap cannot be {percent}%. Give a number from 0 to 100.", percent=percent)
    with project.open_transaction(write=True) as db:
        project.set_setting("overlap", str(percent))
        query = "SELECT sentence FROM answers WHERE person != '' AND status != 'todo' GROUP BY 1 HAVING count(*) = 1"
        update_states(db, fetch_column(db, query))
        project.record_event("overlap", count=percent)


def list_workloads(project: Project) -> list[Workload]:
    query = "SELECT person, status, count(*) FROM answers WHERE person > '' GROUP BY person, status"
    with project.open_transaction() as db:
        counts = Counter({(annotator, status): count for annotator, status, count in db.execute(query)})
        paused = _get_paused_annotators(project)
        return [
            Workload(
                annotator,
                counts[annotator, "done"],
                counts[annotator, "skipped"],
                db.execute(f"SELECT count(*) {FROM_PENDING_SQL}", {"annotator": annotator}).fetchone()[0],
                annotator in paused,
            )
            for annotator in sorted({*list_annotators(db), *paused})
        ]


def count_progress(project: Project) -> dict[str, int]:
    """Count the sentences in each state, and the flagged ones.

    An annotator gets their own counts, in which `todo` includes the sentences that can still be assigned to them.
    """
    parameters = {"annotator": project.annotator}
    with project.open_transaction() as db:
        if project.is_adjudicator:
            counts = dict(db.execute("SELECT state, count(*) FROM sentences GROUP BY state"))
            flagged = db.execute("SELECT count(DISTINCT sentence) FROM answers WHERE flagged")
        else:
            query = "SELECT status, count(*) FROM answers WHERE person = :annotator GROUP BY 1"
            counts = dict(db.execute(query, parameters))
            counts["todo"] = db.execute(f"SELECT count(*) {FROM_PENDING_SQL}", parameters).fetchone()[0]
            # Sentences after the last assigned document are all assignable, which saves two subqueries for each.
            last_id_sql = "SELECT max(id) FROM sentences WHERE document = (SELECT max(document) FROM assignments)"
            condition = f"state = 'todo' AND (id > coalesce(({last_id_sql}), 0) OR {_IS_ASSIGNABLE_SQL})"
            if not is_paused(project):
                counts["todo"] += db.execute(
                    f"SELECT count(*) FROM sentences WHERE {condition}", parameters
                ).fetchone()[0]
            flagged = db.execute("SELECT count(*) FROM answers WHERE flagged AND person = :annotator", parameters)
        return dict.fromkeys(STATUSES, 0) | counts | {"flagged": flagged.fetchone()[0]}
