"""The temporary workspaces of public mode, one for each browser."""

import re
import secrets
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from kgner.base.errors import InputError, KgnerError
from kgner_demo.access import PUBLIC_LIMITS
from kgner_demo.temporary_directory import delete_directory_and_runs
from kgner_demo.workspace import Workspace

MAX_STORED_WORKSPACES = 300
IDLE_TIMEOUT_SECONDS = 2 * 3600


class UserSessions:
    """Maps the secret key that a browser generates, and sends with each request, to its workspace."""

    def __init__(self) -> None:
        self._root = TemporaryDirectory(prefix="kgner-workspaces-", ignore_cleanup_errors=True)
        self._workspaces: dict[str, Workspace] = {}
        self._last_access_times: dict[str, float] = {}
        self._lock = threading.Lock()

    def get_workspace(self, session_key: str | None) -> Workspace:
        """Return the workspace of `session_key`, creating it if needed, and reset its idle time.

        Raises:
            InputError: `session_key` is not 32 hexadecimal digits.
            KgnerError: The session is new, and `MAX_STORED_WORKSPACES` workspaces have files.
        """
        if not session_key or not re.fullmatch("[0-9a-f]{32}", session_key):
            raise InputError("the page sent no session key. Reload it.")
        with self._lock:
            if session_key not in self._workspaces:
                if (
                    sum(workspace.directory.exists() for workspace in self._workspaces.values())
                    >= MAX_STORED_WORKSPACES
                ):
                    raise KgnerError("the app is busy with other users. Try again later.")
                directory = Path(self._root.name) / secrets.token_hex(8)
                self._workspaces[session_key] = Workspace(directory, PUBLIC_LIMITS)
            self._last_access_times[session_key] = time.monotonic()
            return self._workspaces[session_key]

    def delete_idle_sessions(self) -> None:
        """Stop the jobs and runs, and delete the files, of each session idle for `IDLE_TIMEOUT_SECONDS`."""
        with self._lock:
            cutoff_time = time.monotonic() - IDLE_TIMEOUT_SECONDS
            idle_keys = [key for key, access_time in self._last_access_times.items() if access_time <= cutoff_time]
            idle_workspaces = [self._workspaces.pop(key) for key in idle_keys]
            for key in idle_keys:
                del self._last_access_times[key]
        for workspace in idle_workspaces:
            workspace.jobs.cancel_all()
            delete_directory_and_runs(workspace.directory)
