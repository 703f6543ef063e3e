"""Merges one label into another, reversibly. The merge's history event stores what the undo needs."""

import json
from typing import NamedTuple

from kgner.annotation import labels
from kgner.annotation.project import Project
from kgner.annotation.storage.rows import fetch_column, update_states
from kgner.base.errors import InputError

_SEPARATORS = {"guideline": "\n", "examples": "、"}


class LabelMerge(NamedTuple):
    event_id: int
    source_name: str
    target_name: str


def merge_labels(project: Project, source_id: int, target_id: int) -> None:
    """Move a label's spans, aliases, guideline and examples to another label, and remove it.

    Raises:
        InputError: One of the labels no longer exists, or the two ids are equal.
    """
    with project.open_transaction(write=True) as db:
        source, target = labels.get_label(project, source_id), labels.get_label(project, target_id)
        if source == target:
            raise InputError("a label cannot be merged into itself. Choose another.")
        # The last column is the origin of the target's span at the same offsets, which the merge overwrites.
        span_rows = db.execute(
            "SELECT sentence, person, start, stop, source.origin, target.origin FROM spans source "
            "LEFT JOIN (SELECT * FROM spans WHERE label = ?) target USING (sentence, person, start, stop) "
            "WHERE source.label = ?",
            [target_id, source_id],
        ).fetchall()
        undo_record = {
            "spans": span_rows,
            "aliases": fetch_column(db, "SELECT name FROM aliases WHERE label = ?", [source_id]),
            "merged_ids": fetch_column(db, "SELECT id FROM labels WHERE merged_into = ?", [source_id]),
            "texts": (text_changes := []),
        }
        for column, separator in _SEPARATORS.items():
            old_text = getattr(target, column)
            new_text = separator.join(dict.fromkeys(filter(None, (old_text, getattr(source, column)))))
            db.execute(f"UPDATE labels SET {column} = ? WHERE id = ?", [new_text, target_id])
            text_changes.append((old_text, new_text))
        for table in ("spans", "aliases"):
            db.execute(f"UPDATE OR REPLACE {table} SET label = ? WHERE label = ?", [target_id, source_id])
        db.execute(
            "UPDATE labels SET removed = 1, merged_into = ?1 WHERE ?2 IN (id, merged_into)", [target_id, source_id]
        )
        labels.alias_previous_names(project, source, target_id)
        update_states(db, fetch_column(db, "SELECT id FROM sentences WHERE state = 'disputed'"))
        project.record_event(
            "label_merged", old=source.name, new=target.name, source=source_id, target=target_id, undo=undo_record
        )


def find_undoable_merge(project: Project) -> LabelMerge | None:
    """Return the latest merge that is still in effect. Merges by version 0.2 have no undo record."""
    query = """SELECT history.id, source.name, target.name FROM history
        CROSS JOIN labels source ON source.id = json_extract(content, '$.source')
        CROSS JOIN labels target ON target.id = json_extract(content, '$.target') AND target.id = source.merged_into
        WHERE sentence IS NULL ORDER BY history.id DESC LIMIT 1"""
    with project.open_transaction() as db:
        return next(map(LabelMerge._make, db.execute(query)), None)


def undo_merge(project: Project, event_id: int) -> None:
    """Restore the merged label. Spans and guidelines that were edited since the merge stay as they are.

    Raises:
        InputError: `event_id` is not the latest merge in effect, or another label has taken the merged label's name.
    """
    with project.open_transaction(write=True) as db:
        if (merge := find_undoable_merge(project)) is None or merge.event_id != event_id:
            raise InputError("this merge was already undone, or a later merge followed it. Check the labels.")
        if merge.source_name in labels.get_label_descriptions(project):
            raise InputError(
                "another label is now called {source_name}. Rename it, then undo the merge.",
                source_name=merge.source_name,
            )
        event = json.loads(db.execute("SELECT content FROM history WHERE id = ?", [event_id]).fetchone()[0])
        source_id, target_id, undo_record = event["source"], event["target"], event["undo"]
        db.execute("UPDATE labels SET removed = 0, merged_into = NULL WHERE id = ?", [source_id])
        for label_id in undo_record["merged_ids"]:
            db.execute("UPDATE labels SET merged_into = ? WHERE id = ?", [source_id, label_id])
        for column, (old_text, new_text) in zip(_SEPARATORS, undo_record["texts"], strict=True):
            db.execute(f"UPDATE labels SET {column} = ? WHERE id = ? AND {column} = ?", [old_text, target_id, new_text])
        source = labels.get_label(project, source_id)
        labels.claim_name(db, source.name, source_id)
        db.execute("DELETE FROM aliases WHERE name = ? AND label = ?", [source.effective_description, target_id])
        for name in undo_record["aliases"]:
            db.execute("UPDATE aliases SET label = ? WHERE name = ? AND label = ?", [source_id, name, target_id])
        for *key, source_origin, target_origin in undo_record["spans"]:
            query = "DELETE FROM spans WHERE (sentence, person, start, stop, label) = (?, ?, ?, ?, ?) RETURNING folded"
            for mention in fetch_column(db, query, [*key, target_id]):
                for label_id, origin in ((source_id, source_origin), (target_id, target_origin)):
                    if origin:
                        db.execute("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", [*key, label_id, origin, mention])
        update_states(db, {row[0] for row in undo_record["spans"]})
        project.record_event("merge_undone", old=merge.source_name, new=merge.target_name)
