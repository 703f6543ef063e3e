"""A project's labels, their styles and guidelines, and the mapping from other label names to them."""

import re
import string
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner.inputs.label_descriptions import MAX_DESCRIPTION_LENGTH, MAX_LABELS, get_default_description
from kgner.text.labels import find_related_label
from kgner.text.palette import choose_next_colour

HOTKEYS = "1234567890" + string.ascii_lowercase
MAX_LABEL_LENGTH, MAX_GUIDELINE_LENGTH = MAX_DESCRIPTION_LENGTH, 5000
_COLUMNS = ("id", "name", "colour", "hotkey", "meaning", "guideline", "examples")


class ProjectLabel(NamedTuple):
    id: int
    name: str
    color: str
    hotkey: str
    description: str
    guideline: str
    examples: str

    @property
    def effective_description(self) -> str:
        """The description that a model receives, and the tail of the label's facts."""
        return self.description or get_default_description(self.name)


def list_labels(project: Project) -> list[ProjectLabel]:
    with project.open_transaction() as db:
        rows = db.execute(f"SELECT {', '.join(_COLUMNS)} FROM labels WHERE NOT removed ORDER BY id")
        return [ProjectLabel(*row) for row in rows]


def get_label(project: Project, label_id: int) -> ProjectLabel:
    for label in list_labels(project):
        if label.id == label_id:
            return label
    raise InputError("this label was deleted or merged elsewhere. Choose another.")


def get_removed_labels(project: Project) -> dict[int, ProjectLabel]:
    """Map the id of each merged label to its merge target, and the id of each deleted label to that label."""
    columns = ", ".join(f"new.{column}" for column in _COLUMNS)
    query = f"SELECT old.id, {columns} FROM labels old JOIN labels new ON new.id = coalesce(old.merged_into, old.id)"
    with project.open_transaction() as db:
        return {label_id: ProjectLabel(*row) for label_id, *row in db.execute(f"{query} WHERE old.removed")}


def get_label_descriptions(project: Project) -> dict[str, str]:
    """Return `{label name: description}`, the form of `general-open`'s `labels` argument."""
    return {label.name: label.effective_description for label in list_labels(project)}


def count_spans_by_label(project: Project) -> dict[int, int]:
    """Return the number of spans for each label id, over all annotators."""
    query = "SELECT id, (SELECT count(*) FROM spans WHERE label = id) FROM labels WHERE NOT removed"
    with project.open_transaction() as db:
        return dict(db.execute(query))


def add_labels(project: Project, names: Iterable[str]) -> dict[str, int]:
    """Add the labels that do not exist yet, and return the id for each of `names`."""
    with project.open_transaction(write=True):
        return {name: add_label(project, name) for name in names}


def add_label(project: Project, name: str) -> int:
    """Return the id of the label `name`, which is added if it does not exist."""
    name = _validate_name(name)
    with project.open_transaction(write=True) as db:
        labels = list_labels(project)
        if existing := next((label for label in labels if label.name == name), None):
            return existing.id
        if len(labels) >= MAX_LABELS:
            raise InputError("a project holds up to {max_labels} labels. Merge some.", max_labels=MAX_LABELS)
        hotkey = next((key for key in HOTKEYS if all(key != label.hotkey for label in labels)), "")
        _release_hotkey(db, hotkey)
        row = [name, choose_next_colour(name, [label.color for label in labels]), hotkey]
        label_id = db.execute("INSERT INTO labels (name, colour, hotkey) VALUES (?, ?, ?)", row).lastrowid or 0
        claim_name(db, name, label_id)
        project.record_event("label_added", name=name)
        return label_id


def _release_hotkey(db: Connection, hotkey: str) -> None:
    """A removed label keeps its hotkey for an undo, until another label takes that key."""
    db.execute("UPDATE labels SET hotkey = '' WHERE hotkey = ?", [hotkey])


def claim_name(db: Connection, name: str, label_id: int) -> None:
    """Treat a deleted label called `name` as merged into `label_id`, and flatten the chains of merges."""
    db.execute("UPDATE labels SET merged_into = ? WHERE name = ? AND removed AND merged_into IS NULL", [label_id, name])
    db.execute(
        "UPDATE labels SET merged_into = ?1 WHERE merged_into IN (SELECT id FROM labels WHERE merged_into = ?1)",
        [label_id],
    )
    db.execute("DELETE FROM aliases WHERE name = ?", [name])


def _validate_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_LABEL_LENGTH:
        raise InputError(
            "a label needs a name of 1 to {max_label_length} characters. Give one.", max_label_length=MAX_LABEL_LENGTH
        )
    return name.strip()


def set_style(project: Project, label_id: int, color: str, hotkey: str) -> None:
    """Set a label's color and hotkey. Another label that has `hotkey` loses it."""
    hotkey = hotkey.lower()
    if not re.fullmatch("#[0-9a-fA-F]{6}", color) or hotkey not in ("", *HOTKEYS):
        raise InputError("a colour is written as #rrggbb, and a hotkey is one digit or letter. Choose again.")
    with project.open_transaction(write=True) as db:
        get_label(project, label_id)
        _release_hotkey(db, hotkey)
        db.execute("UPDATE labels SET colour = ?, hotkey = ? WHERE id = ?", [color, hotkey, label_id])


def update_label_texts(
    project: Project,
    label_id: int,
    meaning: str | None = None,
    guideline: str | None = None,
    examples: str | None = None,
) -> None:
    """Update a label's texts; None leaves one unchanged. Models read only `meaning`, the label's description."""
    texts = {"meaning": meaning, "guideline": guideline, "examples": examples}
    updates = {column: text.strip() for column, text in texts.items() if text is not None}
    if len(meaning or "") > MAX_LABEL_LENGTH or any(len(text) > MAX_GUIDELINE_LENGTH for text in updates.values()):
        raise InputError(
            "a label's description has up to {max_label_length} characters, and its guideline or examples up to "
            "{max_guideline_length:,}. Shorten the text.",
            max_label_length=MAX_LABEL_LENGTH,
            max_guideline_length=MAX_GUIDELINE_LENGTH,
        )
    with project.open_transaction(write=True) as db:
        label = get_label(project, label_id)
        for column, text in updates.items():
            if text != (old_text := label[_COLUMNS.index(column)]):
                db.execute(f"UPDATE labels SET {column} = ? WHERE id = ?", [text, label_id])
                project.record_event("label_described", name=label.name, old=old_text, new=text)
                if column == "meaning":
                    db.execute("DELETE FROM aliases WHERE name = ?", [text])
        alias_previous_names(project, label, label_id)


def alias_previous_names(project: Project, previous: ProjectLabel, label_id: int) -> None:
    """Keep suggestions, imports and facts that use `previous`'s name or description mapped to `label_id`."""
    with project.open_transaction(write=True) as db:
        names_in_use = {name for label in list_labels(project) for name in (label.name, label.effective_description)}
        names = {previous.name, previous.effective_description} - names_in_use
        db.executemany("REPLACE INTO aliases VALUES (?, ?)", ([name, label_id] for name in names))


def rename_label(project: Project, label_id: int, new_name: str) -> None:
    """Rename a label; its old name becomes an alias. Raises `InputError` if another label has `new_name`."""
    new_name = _validate_name(new_name)
    with project.open_transaction(write=True) as db:
        label = get_label(project, label_id)
        if label.name == new_name:
            return
        if new_name in get_label_descriptions(project):
            raise InputError(
                "the label {new_name} already exists. To merge {label_name} into it, rename it again.",
                new_name=new_name,
                label_name=label.name,
            )
        db.execute("UPDATE labels SET name = ? WHERE id = ?", [new_name, label_id])
        claim_name(db, new_name, label_id)
        alias_previous_names(project, label, label_id)
        project.record_event("label_renamed", old=label.name, new=new_name)


def delete_label(project: Project, label_id: int) -> None:
    with project.open_transaction(write=True) as db:
        name = get_label(project, label_id).name
        if db.execute("SELECT 1 FROM spans WHERE label = ?", [label_id]).fetchone():
            raise InputError(
                "{name} is in use. Merge it into another label, by giving it that label's name.", name=name
            )
        db.execute("UPDATE labels SET removed = 1 WHERE id = ?", [label_id])
        db.execute("DELETE FROM aliases WHERE label = ?", [label_id])
        project.record_event("label_removed", name=name)


def set_alias(project: Project, name: str, label_id: int | None) -> None:
    """Map a model's label `name` to `label_id`; None drops its suggestions."""
    with project.open_transaction(write=True) as db:
        row = [_validate_name(name), label_id and get_label(project, label_id).id]
        db.execute("REPLACE INTO aliases VALUES (?, ?)", row)


class ProjectLabelResolver(dict[str, ProjectLabel | None]):
    """Maps any name to a project label, by alias, name, description or label family; None if nothing matches."""

    def __init__(self, project: Project) -> None:
        with project.open_transaction() as db:
            self.by_id = {label.id: label for label in list_labels(project)}
            alias_rows = db.execute("SELECT name, label FROM aliases").fetchall()
        self.by_name = {label.name: label for label in self.by_id.values()}
        self.aliases = {name: self.by_id.get(label_id) for name, label_id in alias_rows}
        by_description = {label.effective_description: label for label in reversed(self.by_id.values())}
        super().__init__({**by_description, **self.by_name, **self.aliases})

    def __missing__(self, name: str) -> ProjectLabel | None:
        related_name = None if name.endswith(".NOM") else find_related_label(name, [key for key in self if self[key]])
        return self[related_name] if related_name else None
