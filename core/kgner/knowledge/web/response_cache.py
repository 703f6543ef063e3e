"""The on-disk cache of a web service's responses."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from kgner.base.files import write_atomically
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_home_directory

_COUNTER_FILE = "tally"
_ID_LENGTH = 32  # characters


@dataclass(frozen=True)
class ResponseCache:
    """One JSON file per response, and a counter file: a random id followed by one dot per stored response."""

    name: str
    url: str

    @property
    def _directory(self) -> Path:
        return get_home_directory() / "replies" / self.name

    def _get_path(self, request: Mapping[str, Any]) -> Path:
        key = hashlib.sha256(json.dumps([self.url, request], sort_keys=True).encode()).hexdigest()
        return self._directory / f"{key}.json"

    def _create_lock(self) -> FileLock:
        self._directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self._directory / f"{_COUNTER_FILE}.lock")

    def get(self, request: Mapping[str, Any]) -> Any:
        """Return the cached result for `request`. Raises `KeyError` on a cache miss."""
        with suppress(OSError, ValueError, TypeError):
            return json.loads(self._get_path(request).read_bytes())["result"]
        raise KeyError(self.name)

    def put(self, request: Mapping[str, Any], result: Any) -> None:
        if not (self._directory / _COUNTER_FILE).exists():
            self.get_cache_id()
        with self._create_lock():
            with write_atomically(self._get_path(request)) as temporary_path:
                temporary_path.write_text(json.dumps({"format_version": 1, "request": request, "result": result}))
            with (self._directory / _COUNTER_FILE).open("ab") as counter:
                counter.write(b".")

    def get_cache_id(self) -> str:
        """Return an id that is stable while responses are added, and changes on a deletion, replacement or new URL."""
        counter_path = self._directory / _COUNTER_FILE
        with self._create_lock():
            counter = counter_path.read_bytes() if counter_path.exists() else b""
            response_count = sum(1 for _ in self._directory.glob("*.json"))
            if len(counter) != _ID_LENGTH + response_count:
                counter = secrets.token_hex(_ID_LENGTH // 2).encode() + b"." * response_count
                counter_path.write_bytes(counter)
        return compute_fingerprint(self.url, counter[:_ID_LENGTH].hex())
