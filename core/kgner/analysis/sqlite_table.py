"""An SQLite file with one table, created on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

from kgner.base import database


@contextmanager
def open_table(path: Path, version: int, schema: str, write: bool = False) -> Iterator[Connection]:
    """Open one transaction. `schema` runs as the migration from an empty file, so concurrent creation is safe."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def create_table(db: Connection) -> None:
        db.execute(schema)

    with database.open_transaction(path, version, write, create_table) as db:
        yield db
