"""Fetches Wikipedia's snapshots in a low-priority subprocess, so that no request waits for a download."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from typing import Literal, NamedTuple

import psutil

from kgner.base.errors import SourceError
from kgner.base.messages import deserialize_message, format_message
from kgner.knowledge.source_specs import list_wikipedia_parts
from kgner.knowledge.wikipedia import is_wikipedia_indexed
from kgner.knowledge.wikipedia.snapshots import get_snapshot
from kgner.training.runs import start_low_priority_process

DEFAULT_SNAPSHOT, WIKIPEDIA_MODEL = "zhwiki", "wiki-kgner"
_FETCH_MODULE = "kgner.knowledge.wikipedia.fetch_process"


class IndexNotReadyError(SourceError):
    """A request needs a Wikipedia snapshot that has no index yet."""


class FetchStatus(NamedTuple):
    """A snapshot's state, with the completed fraction of `download` or `index`, or the error of a failure."""

    state: Literal["missing", "download", "index", "offline", "failed", "ready"]
    fraction: float = 0.0
    error: str = ""

    @property
    def is_running(self) -> bool:
        return self.state in ("download", "index")

    @property
    def has_failed(self) -> bool:
        return self.state in ("offline", "failed")


def is_automatic_fetch_enabled() -> bool:
    """Return False if the operator has set `KGNER_FETCH_WIKIPEDIA` to 0."""
    return os.environ.get("KGNER_FETCH_WIKIPEDIA", "").strip().lower() not in ("0", "false", "no", "off")


def list_snapshot_names(spec: str, kind: str | None) -> list[str]:
    """Return the published snapshots that the graph or search `spec` reads. `kind` is None for a model without one."""
    parts = list_wikipedia_parts(spec, kind) if kind else []
    return [snapshot.name for snapshot in map(get_snapshot, parts) if snapshot]


class WikipediaFetcher:
    """Runs at most one subprocess for each snapshot. One instance serves every user."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes: dict[str, psutil.Popen] = {}
        self._statuses: dict[str, FetchStatus] = {}

    def get_status(self, name: str) -> FetchStatus:
        """Return the status of the snapshot `name`. An index that another program built counts too."""
        status = self._statuses.get(name, FetchStatus("missing"))  # read first, since a fetch may end at any time
        return FetchStatus("ready") if is_wikipedia_indexed(name) else status

    def require_indexes(self, spec: str, kind: str | None) -> None:
        """Raise `IndexNotReadyError` if opening the graph or search `spec` would fetch a snapshot."""
        for name in list_snapshot_names(spec, kind):
            if (status := self.get_status(name)).is_running:
                raise IndexNotReadyError(
                    "{name} is still being downloaded and indexed. Until it is ready, choose another model or source.",
                    name=name,
                )
            if status.state != "ready":
                raise IndexNotReadyError(
                    "{name} has not been downloaded. Download it at the top of the page, "
                    "or with `kgner data fetch {name}`; or choose another model or source.",
                    name=name,
                )

    def start_fetch(self, name: str) -> None:
        """Start or resume fetching the snapshot `name`, unless it is running or indexed."""
        with self._lock:
            if name in self._processes or is_wikipedia_indexed(name):
                return
            arguments = [_FETCH_MODULE, name, str(os.getpid())]
            process = start_low_priority_process(
                arguments, {"OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE, stderr=None
            )
            self._processes[name], self._statuses[name] = process, FetchStatus("download")
        threading.Thread(target=self._read_statuses, args=[name, process], daemon=True).start()

    def stop_fetch(self, name: str) -> None:
        """End the subprocess of `name`, if any. Downloaded bytes are kept."""
        with self._lock:
            self._statuses.pop(name, None)
            if process := self._processes.pop(name, None):
                with suppress(psutil.Error):
                    process.kill()

    def stop_all_fetches(self) -> None:
        for name in list(self._processes):
            self.stop_fetch(name)

    def _read_statuses(self, name: str, process: psutil.Popen) -> None:
        final_status = FetchStatus(
            "failed", error=format_message("the indexing process ended early. Check the free memory, and try again.")
        )
        with process:
            for line in process.stdout:
                status = FetchStatus(**json.loads(line))
                if status.has_failed:
                    final_status = status._replace(error=deserialize_message(status.error))
                    continue
                with self._lock:
                    if self._processes.get(name) is process:
                        self._statuses[name] = status
        with self._lock:
            if self._processes.get(name) is process:
                del self._processes[name]
                self._statuses[name] = FetchStatus("missing") if is_wikipedia_indexed(name) else final_status
