"""SQLite transactions with schema versioning. Failures are raised as `StorageError`."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kgner.base.errors import InputError, StorageError

LOCK_TIMEOUT = 60  # seconds
Upgrade = Callable[[sqlite3.Connection], None]


@contextmanager
def open_transaction(
    path: Path, version: int, write: bool = False, upgrade: Upgrade | None = None
) -> Iterator[sqlite3.Connection]:
    """Run a block in one transaction, which commits if the block completes and rolls back otherwise.

    Args:
        path: An existing database.
        version: The current schema version.
        write: Whether to take the write lock at the start.
        upgrade: Migrates a database with a lower version, before the transaction begins.

    Raises:
        StorageError: SQLite failed, or the database has a higher version.
        InputError: A string contains a lone surrogate.
    """
    try:
        connection = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode=rw", timeout=LOCK_TIMEOUT, uri=True, isolation_level=None
        )
        with closing(connection):  # closing rolls back a failed transaction
            if upgrade and get_schema_version(connection) < version:
                _migrate_schema(connection, version, upgrade)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if get_schema_version(connection) > version:
                raise StorageError(
                    "{file_name}: a newer kgner wrote this file. Upgrade kgner to open it.", file_name=path.name
                )
            yield connection
            connection.execute("COMMIT")
    except UnicodeEncodeError as error:
        raise InputError("the text contains a lone surrogate, which is not a character. Remove it.") from error
    except sqlite3.Error as error:
        raise StorageError(
            "{file_name}: {error}. Nothing was changed. Check the free space, and that the file is not corrupt.",
            file_name=path.name,
            error=error,
        ) from error


def get_schema_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _migrate_schema(connection: sqlite3.Connection, version: int, upgrade: Upgrade) -> None:
    """Migrate in one transaction, so that a killed process leaves the old schema intact."""
    connection.execute("BEGIN IMMEDIATE")
    if get_schema_version(connection) < version:  # another process may have migrated it first
        upgrade(connection)
        connection.execute(f"PRAGMA user_version = {version}")
    connection.execute("COMMIT")


def create_database(path: Path, version: int, schema: str) -> None:
    """Create a database in WAL mode. `schema` must use IF NOT EXISTS if two processes can create the same file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT)) as connection:
            connection.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT"
            )
    except (sqlite3.Error, OSError) as error:
        raise StorageError(
            "{file_name} could not be created: {error}. Check the free space and the permissions.",
            file_name=path.name,
            error=error,
        ) from error
