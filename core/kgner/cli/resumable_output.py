"""The JSON Lines file of `kgner tag --out`: resumable, written atomically, and never replacing a user's own file."""

import glob
import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO

from filelock import FileLock, Timeout

from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_home_directory
from kgner.tagging.output_records import merge_result
from kgner.text.doc import Doc

logger = logging.getLogger("kgner")


def list_partial_files(output_path: Path) -> list[Path]:
    """Return the files that interrupted runs left beside `output_path`."""
    return list(output_path.parent.glob(f"{glob.escape(output_path.name)}.{'[0-9a-f]' * 8}.partial"))


def check_replaceable(output_path: Path, overwrite: bool) -> None:
    """Raise `InputError` unless `output_path` is absent, empty, an unmodified earlier output, or `overwrite` is set."""
    if not output_path.exists():
        return
    if not output_path.is_file():
        raise InputError(f"{output_path}: this is a directory or a device. Pass --out the path of a regular file.")
    if overwrite or not output_path.stat().st_size:
        return
    checksum_path = _get_checksum_path(output_path)
    if not checksum_path.is_file() or checksum_path.read_bytes() != _compute_checksum(output_path):
        raise InputError(
            f"{output_path}: the file exists, and is not an unmodified output of kgner tag. "
            "Choose another --out, or add --overwrite to replace it."
        )


@contextmanager
def open_resumable_output(
    output_path: Path, run_fingerprint: str, input_docs: Iterator[Doc], overwrite: bool = False
) -> Iterator[tuple[TextIO, Iterator[Doc]]]:
    """Open a partial file that is renamed to `output_path` when the block completes.

    Args:
        output_path: The final path.
        run_fingerprint: Identifies the tagger and options. Rows are reused only from a run with the same value, and
            only up to the first row whose input has changed.
        input_docs: All input documents.
        overwrite: Whether to replace a file that `kgner tag` did not write.

    Yields:
        The partial file, open for appending, and the documents that remain to be tagged.

    Raises:
        InputError: Another process is writing `output_path`, or `check_replaceable` fails.
    """
    partial_path = output_path.with_name(f"{output_path.name}.{run_fingerprint[:8]}.partial")
    with _lock_output(output_path):
        for stale_path in list_partial_files(output_path):
            if stale_path != partial_path:
                logger.info("%s was written with another model, graph or setting, so tagging restarts.", stale_path)
                stale_path.unlink()
        with partial_path.open("a+b") as file:
            remaining_docs = _skip_completed_rows(file, input_docs)
        with partial_path.open("a", encoding="utf-8", errors="backslashreplace", newline="\n") as writer:
            yield writer, remaining_docs
        check_replaceable(output_path, overwrite)  # the file may have been created or edited during the run
        partial_path.replace(output_path)
        with suppress(OSError):  # without the checksum, the next run only needs --overwrite
            checksum_path = _get_checksum_path(output_path)
            checksum_path.parent.mkdir(parents=True, exist_ok=True)
            checksum_path.write_bytes(_compute_checksum(output_path))


def _get_checksum_path(output_path: Path) -> Path:
    return get_home_directory() / "output-checksums" / compute_fingerprint(str(output_path.resolve()))


def _compute_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


@contextmanager
def _lock_output(output_path: Path) -> Iterator[None]:
    lock_path = output_path.with_name(f".{output_path.name}.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_path, timeout=0))
        except Timeout:
            raise InputError(
                f"{output_path}: another command is writing this file. Wait for it, or choose another --out."
            ) from None
        yield
        with suppress(OSError):  # Windows cannot delete a file that is still locked
            lock_path.unlink()


def _skip_completed_rows(file: BinaryIO, input_docs: Iterator[Doc]) -> Iterator[Doc]:
    """Truncate `file` after the last row that matches its input, and return the remaining documents."""
    file.seek(0)
    valid_byte_count = 0
    for line in file:
        doc = next(input_docs, None)
        if doc is None or not _is_completed_row(line, doc):
            input_docs = chain([] if doc is None else [doc], input_docs)
            break
        valid_byte_count += len(line)
    file.truncate(valid_byte_count)
    return input_docs


def _is_completed_row(line: bytes, input_doc: Doc) -> bool:
    """A row that got an `error` from the tagger does not count, so it is retried."""
    try:
        row = json.loads(line)
    except ValueError:
        return False
    input_record = {"text": input_doc.text, **input_doc.fields}
    # An input field that the tagger did not replace is equal in both, and is no part of the result.
    result = {
        key: row[key]
        for key in ("entities", "explanation", "not_in_text")
        if key in row and (key == "entities" or row[key] != input_record.get(key))
    }
    return line.endswith(b"\n") and compute_fingerprint(row) == compute_fingerprint(merge_result(input_record, result))
