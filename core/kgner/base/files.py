"""Reads text files in the encodings that users save, and writes files atomically."""

import codecs
import io
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from kgner.base.errors import InputError

MAX_FILE_BYTES = 2**30
_BLOCK_SIZE = 2**20
_ENCODINGS = ["utf-8", "utf-8-sig", "gb18030", "big5hkscs", "utf-16"]
_TEMPORARY_PREFIX = ".partial-"
_LOCK_FILE, _CONTENT_DIRECTORY = ".lock", ".content"  # inside a temporary directory
_UNLOCKED_MAX_AGE = 24 * 3600  # seconds


def _detect_encoding(data: bytes, name: str) -> str:
    import chardet

    result = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding=None)
    if result["encoding"] is None:
        raise InputError("{name}: this is not text in UTF-8, GBK, Big5 or UTF-16. Save it as UTF-8.", name=name)
    return result["encoding"]


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, GBK, Big5 or UTF-16 bytes and drop any byte-order mark. `name` appears in errors."""
    try:
        return data.decode(_detect_encoding(data, name)).removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(
            "{name}: the text is truncated, or its encoding changes. Save it all as UTF-8.", name=name
        ) from error


def stream_lines(stream: BinaryIO, name: str, limit: int) -> Iterator[str]:
    """Yield the lines of a stream of any size, without line endings, in constant memory.

    Args:
        stream: Its encoding is detected from the first MiB.
        name: The stream's name in error messages.
        limit: The maximum line length, in characters.

    Raises:
        InputError: A line is longer than `limit`, or the encoding is unsupported or changes.
    """
    block = stream.read(_BLOCK_SIZE)
    first_lines = block + stream.readline(4 * limit)
    if len(first_lines) == _BLOCK_SIZE + 4 * limit:
        raise InputError(
            "{name}: a line near the start is past the limit of {limit:,} characters. Split it.", name=name, limit=limit
        )
    sample = block if len(block) < _BLOCK_SIZE else first_lines.removesuffix(b"\n")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(_detect_encoding(sample, name))(), True)
    line_number, remainder = 0, ""
    for block in chain([first_lines], iter(lambda: stream.read(_BLOCK_SIZE), b""), [b""]):
        try:
            *block_lines, remainder = (remainder + decoder.decode(block, final=not block)).split("\n")
        except UnicodeError as error:
            raise InputError(
                "{name}: after line {line_number:,} the encoding changes. Save it all as UTF-8.",
                name=name,
                line_number=line_number,
            ) from error
        if remainder and (not block or len(remainder) > limit):
            block_lines.append(remainder)
        for line in block_lines:
            line_number += 1
            if len(line) > limit:
                raise InputError(
                    "{name}:{line_number}: the line is past the limit of {limit:,} characters. Split it.",
                    name=name,
                    line_number=line_number,
                    limit=limit,
                )
            yield line.removeprefix("\ufeff") if line_number == 1 else line


def read_bytes(path: Path) -> bytes:
    """Return a file's content. Raises `InputError` if it is unreadable or larger than `MAX_FILE_BYTES`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("{path}: the file is past the limit of 1 GiB. Split it.", path=path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            "{path}: {cause}. Give the path of a readable file.", path=path, cause=error.strerror
        ) from error


def list_visible_files(path: Path) -> list[Path]:
    """Return the sorted files under the directory `path`, without hidden ones; for any other path, `[path]`."""
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]


def is_sqlite(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


def split_lines(text: str) -> list[str]:
    """Split at LF, CRLF and CR only. `str.splitlines` also splits at characters that occur inside texts."""
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []


def iter_lines(text: str) -> Iterator[str]:
    """Lazily yield the lines of `text`, split at LF, CRLF and CR, with their line endings."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_SIZE) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, and rename it to `path` when the block completes."""
    from filelock import FileLock  # imported here because an ONNX export ships this module without filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_directories_once(path.parent)
    temporary_directory = Path(tempfile.mkdtemp(prefix=_TEMPORARY_PREFIX, dir=path.parent))
    try:
        with FileLock(temporary_directory / _LOCK_FILE):
            temporary_path = temporary_directory / _CONTENT_DIRECTORY / path.name
            temporary_path.parent.mkdir()
            yield temporary_path
            temporary_path.replace(path)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def remove_stale_directories(parent: Path) -> None:
    """Delete the temporary directories that killed processes left in `parent`.

    A writer creates the content directory only after it holds the lock, and the system releases the lock when the
    writer dies. A temporary directory without a content directory is therefore judged by its age.
    """
    from filelock import FileLock

    for directory in parent.glob(_TEMPORARY_PREFIX + "?" * 8):
        with suppress(OSError):  # includes filelock.Timeout: the writer is alive
            if (directory / _CONTENT_DIRECTORY).is_dir():
                with FileLock(directory / _LOCK_FILE, timeout=0):
                    shutil.rmtree(directory / _CONTENT_DIRECTORY)
                shutil.rmtree(directory)
            elif time.time() - directory.stat().st_mtime > _UNLOCKED_MAX_AGE:
                shutil.rmtree(directory)


# Listing a directory on every write would make writing many files into it quadratic.
_remove_stale_directories_once = lru_cache(maxsize=256)(remove_stale_directories)
