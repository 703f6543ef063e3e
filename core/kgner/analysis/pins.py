"""Stores pinned cases and their notes in a JSON file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from kgner.base.errors import InputError, StorageError
from kgner.base.files import write_atomically
from kgner.draw.cases import CaseRow, ComparisonCase, ComparisonSnapshot
from kgner.inputs.tree import Branch, SentenceTree
from kgner.text.evidence import Fact
from kgner.text.span import Span

FORMAT_VERSION = 2
MAX_PINS, MAX_TEXT_LENGTH, MAX_NOTE_LENGTH = 50, 400, 2000
Record = dict[str, Any]
CasesByKey = dict[str, ComparisonCase]


@dataclass(frozen=True)
class PinStore:
    """The pinned cases, and the unpinned ones that have a note. Any method may raise `StorageError`."""

    path: Path

    def read_pinned(self) -> list[ComparisonCase]:
        return list(self._read_cases()[0].values())

    def read_unpinned(self) -> list[ComparisonCase]:
        """Return the unpinned cases that have a note, the oldest first."""
        return list(self._read_cases()[1].values())

    def pin_case(self, case: ComparisonCase) -> None:
        """Pin `case`, with the note that it had when it was unpinned.

        Raises:
            InputError: Past `MAX_TEXT_LENGTH` or `MAX_PINS`.
        """
        if len(case.text) > MAX_TEXT_LENGTH:
            raise InputError(
                "a figure holds up to {max_text_length} characters. Type the part that matters, and pin that.",
                max_text_length=MAX_TEXT_LENGTH,
            )
        with self._edit_cases() as (pinned, unpinned):
            if case.key not in pinned:
                if len(pinned) >= MAX_PINS:
                    raise InputError("a case study holds up to {max_pins} cases. Unpin one.", max_pins=MAX_PINS)
                pinned[case.key] = replace(case, note=unpinned.pop(case.key, case).note)

    def restore_case(self, key: str) -> None:
        if case := self._read_cases()[1].get(key):
            self.pin_case(case)

    def unpin_case(self, key: str) -> None:
        with self._edit_cases() as (pinned, unpinned):
            if (case := pinned.pop(key, None)) and case.note:
                unpinned[key] = case

    def delete_unpinned(self, key: str) -> None:
        with self._edit_cases() as (_, unpinned):
            unpinned.pop(key, None)

    def set_note(self, key: str, note: str) -> None:
        """Set the note of a pinned or unpinned case.

        Raises:
            InputError: Past `MAX_NOTE_LENGTH`, or if no case has `key`.
        """
        if len(note) > MAX_NOTE_LENGTH:
            raise InputError(
                "the note is past the limit of {max_note_length:,} characters. Shorten it.",
                max_note_length=MAX_NOTE_LENGTH,
            )
        with self._edit_cases() as (pinned, unpinned):
            cases = pinned if key in pinned else unpinned
            if key not in cases:
                raise InputError("this case is no longer pinned, so its note was not saved. Pin it again.")
            cases[key] = replace(cases[key], note=note)

    def update_verdicts(self, snapshot: ComparisonSnapshot) -> None:
        """Copy the verdicts of `snapshot` to every case of the same comparison."""

        def get_updates(cases: CasesByKey) -> CasesByKey:
            return {
                key: replace(case, snapshot=replace(old, verdicts=snapshot.verdicts))
                for key, case in cases.items()
                if (old := case.snapshot) and old.fingerprint == snapshot.fingerprint
                if old.verdicts != snapshot.verdicts
            }

        if any(map(get_updates, self._read_cases())):
            with self._edit_cases() as groups:
                for cases in groups:
                    cases.update(get_updates(cases))

    def _read_cases(self) -> tuple[CasesByKey, CasesByKey]:
        if not self.path.exists():
            return {}, {}
        try:
            content = json.loads(self.path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise StorageError(
                    "{file_name}: a newer kgner wrote this file. Upgrade kgner to open it.", file_name=self.path.name
                )
            if content["format_version"] == 1:
                content = _migrate_version_1(content)
            pinned, unpinned = (map(_deserialize_case, content[name]) for name in ("pins", "unpinned"))
            return {case.key: case for case in pinned}, {case.key: case for case in unpinned}
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(
                "{file_name}: the pinned cases are damaged. Move the file away.", file_name=self.path.name
            ) from error

    @contextmanager
    def _edit_cases(self) -> Iterator[tuple[CasesByKey, CasesByKey]]:
        """Yield the pinned and the unpinned cases under a lock, and write them back unless the block raises."""
        with FileLock(self.path.with_suffix(".lock")):
            groups = self._read_cases()
            yield groups
            pinned, unpinned = (list(map(_serialize_case, cases.values())) for cases in groups)
            with write_atomically(self.path) as path:
                path.write_text(json.dumps({"format_version": FORMAT_VERSION, "pins": pinned, "unpinned": unpinned}))


def _migrate_version_1(content: Record) -> Record:
    """Version 1 has no snapshots and no unpinned cases."""
    return {"pins": [pin | {"lanes": pin["rows"], "origin": None} for pin in content["pins"]], "unpinned": []}


def _serialize_case(case: ComparisonCase) -> Record:
    rows = [asdict(row) | {"trees": list(map(_serialize_tree, row.trees))} for row in case.rows]
    return {"text": case.text, "lanes": rows, "note": case.note, "origin": case.snapshot and asdict(case.snapshot)}


def _deserialize_case(record: Record) -> ComparisonCase:
    snapshot = None
    if fields := record["origin"]:
        tuples = {"table": tuple(map(tuple, fields["table"])), "verdicts": tuple(fields["verdicts"])}
        snapshot = ComparisonSnapshot(**fields | tuples)
    return ComparisonCase(record["text"], tuple(map(_deserialize_row, record["lanes"])), record["note"], snapshot)


def _deserialize_row(record: Record) -> CaseRow:
    entities, trees = tuple(Span(**span) for span in record["entities"]), tuple(map(_deserialize_tree, record["trees"]))
    return CaseRow(record["name"], entities, tuple(record["evidence"]), trees, record["is_gold"])


def _serialize_tree(tree: SentenceTree) -> Record:
    return {
        "tokens": tree.tokens,
        "positions": tree.positions,
        "roles": tree.roles,
        "trunk": tree.trunk,
        "branches": [(*branch[:2], (branch.tokens.start, branch.tokens.stop), *branch[3:]) for branch in tree.branches],
        "dropped": tree.dropped,
        "masked": tree.masked,
    }


def _deserialize_tree(record: Record) -> SentenceTree:
    branches = tuple(
        Branch(Fact(*fact), tuple(head), range(*tokens), *rest) for fact, head, tokens, *rest in record["branches"]
    )
    tokens, positions, roles, trunk = (tuple(record[name]) for name in ("tokens", "positions", "roles", "trunk"))
    dropped_facts = tuple(Fact(*fact) for fact in record["dropped"])
    return SentenceTree(tokens, positions, roles, trunk, branches, dropped_facts, record["masked"])
