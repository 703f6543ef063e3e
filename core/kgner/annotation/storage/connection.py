"""Creates a project file and opens transactions on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

from kgner.annotation.storage.migration import SCHEMA, migrate_project
from kgner.base import database

VERSION = 3


class _OpenTransactions(threading.local):
    def __init__(self) -> None:
        self.by_path: dict[Path, tuple[Connection, bool]] = {}  # the connection, and whether it may write


_open_transactions = _OpenTransactions()


def create_database(path: Path) -> None:
    database.create_database(path, VERSION, SCHEMA)


@contextmanager
def open_transaction(path: Path, write: bool = False) -> Iterator[Connection]:
    """Open a transaction, or join the one that this thread has open on `path`. An older file is migrated first."""
    if enclosing := _open_transactions.by_path.get(path):
        db, is_writable = enclosing
        assert is_writable or not write, "write=True inside a read transaction"
        yield db
        return
    with database.open_transaction(path, VERSION, write, migrate_project) as db:
        _open_transactions.by_path[path] = db, write
        try:
            yield db
        finally:
            del _open_transactions.by_path[path]
