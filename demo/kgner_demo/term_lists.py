"""Searches and edits an uploaded graph or term list."""

import threading
from collections.abc import Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.data.formats.tables import to_csv
from kgner.data.formats.writers import to_json_line
from kgner.knowledge.graph_files import read_facts, read_graph_rows
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text
from kgner_demo.workspace import Workspace, get_file_signature

_EDIT_LOCK = threading.Lock()


class TermList(NamedTuple):
    facts: list[Fact]
    search_keys: list[str]  # the normalized text of each fact
    is_lossy: bool  # the file has rows, columns or comments that `facts` does not represent

    def search_facts(self, query: str) -> list[Fact]:
        normalized_query = normalize_text(query)
        return [fact for fact, key in zip(self.facts, self.search_keys, strict=True) if normalized_query in key]


def read_term_list(path: Path) -> TermList:
    return _read_cached(path, get_file_signature(path))


@lru_cache(2)
def _read_cached(path: Path, _file_signature: Hashable) -> TermList:
    skipped_rows, notes = list[str](), list[str]()
    rows = list(read_graph_rows(path, skipped_rows, notes))
    facts = list(dict.fromkeys(row.fact for row in rows))
    is_lossy = bool(skipped_rows or notes) or any(row.id or row.sense for row in rows)
    return TermList(facts, [normalize_text(str(fact)) for fact in facts], is_lossy)


def serialize_facts(facts: Sequence[Fact]) -> tuple[str, str]:
    """Return the suffix and the content of a file that reads back as `facts`.

    CSV cannot distinguish gazetteer entries from asserted facts, so a mixture is written as JSON Lines.
    """
    rows = [
        {"word": fact.head, "type": fact.tail}
        if fact.guess
        else dict(zip(("head", "relation", "tail"), fact, strict=False))
        for fact in facts
    ]
    if len({fact.guess for fact in facts}) > 1:
        return ".jsonl", "".join(map(to_json_line, rows))
    return ".csv", to_csv([list(rows[0]) if rows else ["word", "type"], *(list(row.values()) for row in rows)])


def add_missing_types(file: Path, word_types: Sequence[str], output_directory: Path) -> Path:
    """Return `file`, or, if its words have no types, a copy in `output_directory` that gives them `word_types[0]`.

    Raises:
        InputError: `file` cannot be parsed, or it needs a type and `word_types` does not have exactly one.
    """
    try:
        list(read_facts(file, []))
    except InputError:
        typed_facts = list(read_facts(file, [], word_types[0] if word_types else "?"))  # raises for any other cause
    else:
        return file
    if len(word_types) != 1:
        raise InputError(
            "{file_name}: the words have no type. Add a column of types, or type their one label and upload it again.",
            file_name=file.name,
        )
    return _write_facts(typed_facts, output_directory, file.stem)


def edit_term_list(workspace: Workspace, name: str, old_fact: Fact | None, new_fact: Fact | None) -> str:
    """Replace one row of the uploaded graph `name`.

    Args:
        workspace: Holds the upload.
        name: The upload's name.
        old_fact: The row to replace, or None to insert `new_fact` first.
        new_fact: The replacement, or None to delete `old_fact`.

    Returns:
        `name`, or the name of an edited copy if rewriting the upload would lose data.

    Raises:
        InputError: `old_fact` is not in the list.
    """
    with _EDIT_LOCK, TemporaryDirectory() as directory:
        workspace.delete_old_indexes()
        path = workspace.list_uploads("graph")[name]
        facts, _, is_lossy = read_term_list(path)
        if old_fact is not None and old_fact not in facts:
            raise InputError(
                '"{old_fact:.60}" is no longer in the list. It was changed elsewhere.', old_fact=repr(old_fact)
            )
        if new_fact is not None:  # a row without a relation is a gazetteer entry, except among asserted facts
            is_gazetteer = old_fact.guess if old_fact else not facts or facts[0].guess
            new_fact = new_fact._replace(guess=is_gazetteer and not new_fact.relation)
        rows = [new_fact, *facts] if old_fact is None else [new_fact if fact == old_fact else fact for fact in facts]
        stem = f"{path.stem.removesuffix('-edited')}-edited"
        edited_path = _write_facts(list(dict.fromkeys(filter(None, rows))), Path(directory), stem)
        if is_lossy or edited_path.suffix != path.suffix:
            return workspace.store_upload("graph", edited_path)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(edited_path.read_bytes())
        return name


def _write_facts(facts: Sequence[Fact], directory: Path, stem: str) -> Path:
    suffix, content = serialize_facts(facts)
    path = directory / f"{stem}{suffix}"
    path.write_text(content, "utf-8", newline="")
    return path
