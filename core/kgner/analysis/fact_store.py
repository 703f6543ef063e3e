"""Stores the facts that a user derived from errors, each with its source text."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kgner.analysis.sqlite_table import open_table
from kgner.base.errors import InputError
from kgner.data.formats.tables import to_csv
from kgner.text.evidence import Fact

FORMAT_VERSION = 1
MAX_FACTS = 200
_SCHEMA = """CREATE TABLE facts (
    head TEXT PRIMARY KEY, relation TEXT NOT NULL, tail TEXT NOT NULL, text TEXT NOT NULL)"""


@dataclass(frozen=True)
class ErrorFactStore:
    path: Path

    def read_facts(self) -> dict[Fact, str]:
        """Return each fact with its source text, the oldest first."""
        if not self.path.exists():
            return {}
        with open_table(self.path, FORMAT_VERSION, _SCHEMA) as db:
            rows = db.execute("SELECT head, relation, tail, text FROM facts ORDER BY rowid").fetchall()
        return {Fact(head, relation, tail): text for head, relation, tail, text in rows}

    def add_facts(self, source_texts: Mapping[Fact, str]) -> None:
        """Store the facts in one transaction. A fact replaces another with the same head.

        Raises:
            InputError: If the store would exceed `MAX_FACTS`.
        """
        rows = [(*fact[:3], text) for fact, text in source_texts.items()]
        with open_table(self.path, FORMAT_VERSION, _SCHEMA, write=True) as db:
            db.executemany("REPLACE INTO facts VALUES (?, ?, ?, ?)", rows)
            if db.execute("SELECT count(*) FROM facts").fetchone()[0] > MAX_FACTS:
                raise InputError(
                    "this page stores up to {max_facts} facts. Download them as a graph, and remove some.",
                    max_facts=MAX_FACTS,
                )

    def delete_fact(self, head: str) -> None:
        with open_table(self.path, FORMAT_VERSION, _SCHEMA, write=True) as db:
            db.execute("DELETE FROM facts WHERE head = ?", [head])

    def to_csv(self) -> str:
        """Return the facts as a graph file."""
        return to_csv([["head", "relation", "tail"], *(fact[:3] for fact in self.read_facts())])
