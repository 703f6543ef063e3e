"""The index cache: each graph or corpus is indexed once, and then reopened from `KGNER_HOME`."""

import hashlib
import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from kgner.base.errors import InputError, KgnerError, StorageError, summarize_error
from kgner.base.files import remove_stale_directories, write_atomically
from kgner.base.messages import deserialize_message, serialize_message
from kgner.base.paths import get_home_directory

INDEX_VERSION = 5  # increment it when the layout, the text normalization or a file reader's result changes
_SUMMARY_FILE, _CHECKSUM_FILE = "summary.json", "checksum"
_VERIFICATION_FILE = "verification.json"  # the last computed checksum, and the files' metadata at that time
_LARGE_SIZE = 2**26  # bytes; files above this total are read again only when a size or modification time changes
_LOCK_WARNING_DELAY = 10  # seconds
# tantivy, marisa-trie and safetensors report a failed write as a generic exception, with one of these in its message.
_WRITE_FAILURE = re.compile(r"(?i)os error \d+|I/?O[ _]?error|index writer was killed")


class IndexWriteError(StorageError, OSError):
    """An index could not be written. A caller that can work without the cache catches it as `OSError`."""


@dataclass(frozen=True)
class SourceSummary:
    """A graph's or corpus's size in facts or passages, and its skipped rows."""

    name: str
    size: int | None  # None for a live source
    skipped: list[str]
    fingerprint: str  # of the source files only, so that a checkpoint can detect a change in any release
    get_cache_id: Callable[[], str] | None = field(default=None, compare=False)  # of a live source's cached responses

    @property
    def revision(self) -> str:
        """A string that changes whenever the evidence may change. Cached predictions are keyed by it."""
        return f"{self.fingerprint} {self.get_cache_id() if self.get_cache_id else INDEX_VERSION}"


def hash_files(paths: Iterable[Path]) -> list[str]:
    """Return `NAME SHA256` for each file. Raises `InputError` if one is unreadable."""
    hashes = []
    for path in paths:
        try:
            with path.open("rb") as file:
                hashes.append(f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()}")
        except OSError as error:
            raise InputError(
                "{path}: {cause}. Give the path of a readable file.", path=path, cause=error.strerror
            ) from error
    return hashes


def hash_files_once(paths: Sequence[Path], root: Path | None) -> list[str]:
    """As `hash_files`, for existing files. The hashes of large ones are cached in `root` by the files' metadata."""
    if sum(path.stat().st_size for path in paths) <= _LARGE_SIZE:
        return hash_files(paths)
    return load_or_build_index(
        root,
        "hashes",
        paths[0].name,
        [*(str(path.resolve()) for path in paths), *_list_file_metadata(paths)],
        lambda directory, _: (directory / "hashes.json").write_text(json.dumps(hash_files(paths))),
        lambda directory: json.loads((directory / "hashes.json").read_bytes()),
    )[0]


def check_files_unchanged(paths: Sequence[Path], hashes: Sequence[str]) -> None:
    """Raise `InputError` if a file changed during indexing, since its index would be stored under the old hash."""
    if changed := [
        path for path, old_hash, new_hash in zip(paths, hashes, hash_files(paths), strict=True) if old_hash != new_hash
    ]:
        raise InputError("{changed}: the file changed while it was read. Try again.", changed=changed[0])


def is_index_built(root: Path | None, kind: str, key_parts: list[str], version: int | None = None) -> bool:
    """Return whether `load_or_build_index` with these arguments would build nothing. This never waits for a build."""
    return _has_valid_checksum(_locate_index(root, kind, key_parts, version)[0])


def load_or_build_index[T](
    root: Path | None,
    kind: str,
    name: str,
    key_parts: list[str],
    build: Callable[[Path, list[str]], int],
    load: Callable[[Path], T],
    version: int | None = None,
) -> tuple[T, SourceSummary]:
    """Load an index from the cache, building it first if it is missing or corrupt.

    Args:
        root: The cache directory; None selects `indexes` under `KGNER_HOME`.
        kind: The prefix of the index directory's name.
        name: The source's name, for the summary and error messages.
        key_parts: Strings that together identify the index's content.
        build: Fills a directory, appends a note for each skipped row to a list, and returns the index's size.
        load: Opens a directory that `build` filled.
        version: Replaces `INDEX_VERSION`, for an index that is too costly to rebuild along with the others.

    Returns:
        The result of `load`, and the index's summary.

    Raises:
        IndexWriteError: The index cannot be written, as on a full disk.
    """
    directory, fingerprint = _locate_index(root, kind, key_parts, version)
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        remove_stale_directories(directory.parent)
        with _lock_index(directory, name):
            if not _has_valid_checksum(directory):
                _build_index(directory, build)
            summary_fields = json.loads((directory / _SUMMARY_FILE).read_bytes())
            skipped = list(map(deserialize_message, summary_fields["skipped"]))
            return load(directory), SourceSummary(name, summary_fields["size"], skipped, fingerprint)
    except Exception as error:
        if isinstance(error, KgnerError) or not (isinstance(error, OSError) or _WRITE_FAILURE.search(str(error))):
            raise
        cause = getattr(error, "strerror", None) or summarize_error(error)
        raise IndexWriteError(
            "{name}: the index could not be written to {directory} ({cause}). "
            "Check the free space and permissions there, or set KGNER_HOME to another disk.",
            name=name,
            directory=directory.parent,
            cause=cause,
        ) from error


def _locate_index(root: Path | None, kind: str, key_parts: list[str], version: int | None) -> tuple[Path, str]:
    """Return the index's directory and fingerprint."""
    # Checkpoints store this fingerprint, so its formula must not change.
    fingerprint = hashlib.sha256(json.dumps([1, key_parts]).encode()).hexdigest()[:16]
    return (root or get_home_directory() / "indexes") / f"{kind}-{fingerprint}-{version or INDEX_VERSION}", fingerprint


@contextmanager
def _lock_index(directory: Path, name: str) -> Iterator[None]:
    lock = FileLock(directory.with_suffix(".lock"))
    try:
        lock.acquire(timeout=_LOCK_WARNING_DELAY)
    except Timeout:
        logging.getLogger("kgner").warning("Waiting for another process to finish indexing %s.", name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _build_index(directory: Path, build: Callable[[Path, list[str]], int]) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        skipped: list[str] = []
        size = build(temporary_directory, skipped)
        summary_fields = {"size": size, "skipped": list(map(serialize_message, skipped))}
        (temporary_directory / _SUMMARY_FILE).write_text(json.dumps(summary_fields))
        (temporary_directory / _CHECKSUM_FILE).write_bytes(_get_checksum(temporary_directory))


def _has_valid_checksum(directory: Path) -> bool:
    """The index libraries memory-map files without validation, and return wrong results or crash on corrupt ones."""
    with suppress(OSError):
        return (directory / _CHECKSUM_FILE).read_bytes() == _get_checksum(directory)
    return False


def _get_checksum(directory: Path) -> bytes:
    paths = [
        path
        for path in sorted(directory.iterdir())
        if path.name not in (_CHECKSUM_FILE, _VERIFICATION_FILE) and path.suffix != ".lock"
    ]
    if sum(path.stat().st_size for path in paths) <= _LARGE_SIZE:
        return _compute_checksum(paths)
    metadata, verification_path = _list_file_metadata(paths), directory / _VERIFICATION_FILE
    with suppress(OSError, ValueError):
        verified_metadata, verified_checksum = json.loads(verification_path.read_bytes())
        if verified_metadata == metadata:
            return verified_checksum.encode()
    checksum = _compute_checksum(paths)
    with suppress(OSError):  # a read-only index is verified in full each time
        for path in paths:  # after a power failure, unflushed content could be lost while its metadata survives
            with path.open("r+b") as file:
                os.fsync(file)
        verification_path.write_text(json.dumps([metadata, checksum.decode()]))
    return checksum


def _list_file_metadata(paths: Iterable[Path]) -> list[str]:
    return [f"{path.name} {(status := path.stat()).st_size} {status.st_mtime_ns}" for path in paths]


def _compute_checksum(paths: Iterable[Path]) -> bytes:
    checksum = 0
    for path in paths:
        checksum = zlib.crc32(f"{path.name} {path.stat().st_size}".encode(), checksum)
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum
