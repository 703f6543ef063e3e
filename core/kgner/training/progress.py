"""The files through which another process reads a run's progress and asks it to stop."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from kgner.base.files import write_atomically

PROGRESS_FILE, STOP_FILE = "progress.json", "stop"
TEACHER_DIRECTORY = ".teacher"  # in the output directory of a self-training run, until it finishes
FORMAT_VERSION = 1
# Windows refuses to replace a file while it is read, and to read it while it is replaced.
_retry_if_locked = retry(
    retry=retry_if_exception_type(PermissionError), wait=wait_fixed(0.02), stop=stop_after_attempt(25), reraise=True
)


@_retry_if_locked
def write_shared_file(path: Path, text: str) -> None:
    """Replace a file that another process may be reading."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


@_retry_if_locked
def read_shared_file(path: Path) -> bytes:
    """Read a file that another process may be replacing."""
    return path.read_bytes()


@dataclass(frozen=True)
class TrainingProgress:
    """The field names are the keys of `PROGRESS_FILE`."""

    epochs: int = 0
    done: float = 0.0  # completed epochs
    seconds_left: float | None = None
    loss: list[tuple[float, float]] = field(default_factory=list)  # (epoch, smoothed loss)
    dev_f1: list[float] = field(default_factory=list)  # of each scored epoch

    def write(self, directory: Path) -> None:
        with suppress(PermissionError):  # a skipped update must not stop training
            write_shared_file(directory / PROGRESS_FILE, json.dumps({"format_version": FORMAT_VERSION} | asdict(self)))

    @classmethod
    def read(cls, directory: Path) -> TrainingProgress:
        """Return the progress in `directory`, or an empty one if the file is missing or damaged."""
        try:
            document = json.loads(read_shared_file(directory / PROGRESS_FILE))
            return cls(**{name: document[name] for name in asdict(cls())})
        except OSError, ValueError, KeyError:
            return cls()
