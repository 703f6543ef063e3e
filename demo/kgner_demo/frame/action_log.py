"""Applies each action at most once, although the browser resends it whenever a response is lost."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from cachetools import LRUCache

from kgner.base import database
from kgner.base.errors import InputError, StorageError

FORMAT_VERSION = 1
RETENTION_SECONDS = 7 * 24 * 3600
# `outcome` is NULL from the start of an action until its end.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS actions (key TEXT PRIMARY KEY, time REAL NOT NULL, outcome TEXT);
CREATE INDEX IF NOT EXISTS actions_by_time ON actions (time)
"""


class ActionOutcome(TypedDict):
    response: dict[str, Any]
    state_changes: dict[str, Any]


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    outcome: ActionOutcome | None = None


class ActionLog:
    """Remembers outcomes in memory and, to survive a restart, in an SQLite file.

    If the file cannot be written the action still runs, so that a user can delete files from a full disk.
    """

    def __init__(self) -> None:
        self._entries: LRUCache[str, _CacheEntry] = LRUCache(2000)
        self._lock = threading.Lock()

    def run_once(self, key: str, path: Path | None, run_action: Callable[[], ActionOutcome]) -> ActionOutcome:
        """Return the recorded outcome for `key`, or else that of `run_action`.

        An action that must wait for a job, or that only produces a download, is not recorded.

        Args:
            key: Identifies the action and its user.
            path: The SQLite file, or None for a workspace that does not survive a restart.
            run_action: Applies the action.

        Raises:
            InputError: The server stopped during an earlier attempt, which may have taken effect.
        """
        with self._lock:
            entry = self._entries.setdefault(key, _CacheEntry())
        with entry.lock:
            if outcome := entry.outcome or (_record_start(path, key) if path else None):
                return outcome
            outcome = run_action()
            if not outcome["response"].get("again") and "download" not in outcome["response"]:
                entry.outcome = outcome
            if path:
                _record_end(path, key, entry.outcome)
            return outcome


def _record_start(path: Path, key: str) -> ActionOutcome | None:
    """Return the stored outcome instead, if `key` is already recorded."""
    row = None
    with suppress(StorageError, OSError):
        if not path.exists() or not path.stat().st_size:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            database.create_database(path, FORMAT_VERSION, _SCHEMA)
        with database.open_transaction(path, FORMAT_VERSION, write=True) as connection:
            row = connection.execute("SELECT outcome FROM actions WHERE key = ?", [key]).fetchone()
            connection.execute("DELETE FROM actions WHERE time < ?", [time.time() - RETENTION_SECONDS])
            connection.execute("INSERT OR IGNORE INTO actions VALUES (?, ?, NULL)", [key, time.time()])
    if row and row[0] is None:
        raise InputError("the server stopped during this action. Check whether it took effect before you repeat it.")
    return json.loads(row[0]) if row else None


def _record_end(path: Path, key: str, outcome: ActionOutcome | None) -> None:
    with suppress(StorageError), database.open_transaction(path, FORMAT_VERSION, write=True) as connection:
        if outcome:
            connection.execute("UPDATE actions SET outcome = ? WHERE key = ?", [json.dumps(outcome), key])
        else:
            connection.execute("DELETE FROM actions WHERE key = ?", [key])
