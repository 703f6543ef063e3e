"""A server's private temporary directory, which does not outlive it."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kgner.training.runs import RECORD_FILE, TrainingRun

DIRECTORY_PREFIX = "kgner-server-"


@contextmanager
def use_private_temporary_directory(public: bool) -> Iterator[Path]:
    """Create a directory for uploads and downloads, and delete it on exit.

    The process holds a lock beside the directory, so a directory with a free lock belongs to a killed server. Those
    are deleted on entry.

    Args:
        public: Also redirect every temporary file of this process and its children, including users' workspaces.
    """
    directory = Path(tempfile.gettempdir()).resolve() / f"{DIRECTORY_PREFIX}{secrets.token_hex(8)}"
    with _lock_and_delete(directory):
        directory.mkdir(0o700)
        _delete_orphaned_directories(directory)
        os.environ["GRADIO_TEMP_DIR"] = str(directory / "transfers")
        if public:
            os.environ["TMPDIR"] = tempfile.tempdir = str(directory)
        yield directory


@contextmanager
def _lock_and_delete(directory: Path) -> Iterator[None]:
    """Raises `filelock.Timeout` if a running server owns `directory`."""
    lock_path = directory.with_suffix(".lock")
    with FileLock(lock_path, timeout=0):
        try:
            yield
        finally:
            delete_directory_and_runs(directory)
    lock_path.unlink(missing_ok=True)


def _delete_orphaned_directories(own_directory: Path) -> None:
    for directory in own_directory.parent.glob(f"{DIRECTORY_PREFIX}*/"):
        with suppress(Timeout, OSError):
            if directory != own_directory and directory.lstat().st_uid == own_directory.stat().st_uid:
                with _lock_and_delete(directory):
                    pass


def delete_directory_and_runs(directory: Path) -> None:
    """Kill the training runs under `directory`, which would recreate their files, and then delete it."""
    for record_path in list(directory.glob(f"**/runs/*/{RECORD_FILE}")):
        with suppress(OSError):
            TrainingRun(record_path.parent).delete()
    shutil.rmtree(directory, ignore_errors=True)
