"""Runs `kgner train` in a separate process. All state is in the run's directory, so it outlives its parent."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from kgner.base.errors import InputError, StorageError
from kgner.base.messages import deserialize_message, format_message
from kgner.model.checkpoint import CARD_FILE, CONFIG_FILE, DRAFT_DIRECTORY, WEIGHTS_FILE, Checkpoint
from kgner.training.progress import (
    PROGRESS_FILE,
    STOP_FILE,
    TEACHER_DIRECTORY,
    TrainingProgress,
    read_shared_file,
    write_shared_file,
)

FORMAT_VERSION = 1
RECORD_FILE, LOG_FILE, ERROR_FILE, MODEL_DIRECTORY = "run.json", "log.txt", "error.json", "model"


@dataclass(frozen=True)
class TrainingRun:
    directory: Path

    @classmethod
    def create(cls, directory: Path, arguments: Sequence[str], metadata: dict[str, Any]) -> TrainingRun:
        """Record a run without starting it.

        Args:
            directory: The working directory of its process.
            arguments: The arguments of `kgner`, which must write the checkpoint to `MODEL_DIRECTORY`.
            metadata: Stored under the key `about`, for the list of runs.
        """
        run, record = cls(directory), {"format_version": FORMAT_VERSION, "created": time.time()}
        run._write_record(record | {"arguments": arguments, "about": metadata})
        return run

    def _write_record(self, record: dict[str, Any]) -> None:
        write_shared_file(self.directory / RECORD_FILE, json.dumps(record, indent=1))

    @property
    def record(self) -> dict[str, Any]:
        try:
            record = json.loads(read_shared_file(self.directory / RECORD_FILE))
        except (OSError, ValueError) as error:
            raise StorageError(
                "the run {name} has a missing or damaged {file_name}. Delete its directory.",
                name=self.directory.name,
                file_name=RECORD_FILE,
            ) from error
        if record["format_version"] > FORMAT_VERSION:
            raise StorageError(
                "a newer kgner wrote the run {name}. Upgrade kgner to open it.", name=self.directory.name
            )
        return record

    @property
    def model_directory(self) -> Path:
        return self.directory / MODEL_DIRECTORY

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The weights saved so far, or None before the first epoch ends."""
        return Checkpoint.open(self.model_directory) if (self.model_directory / CONFIG_FILE).exists() else None

    @property
    def _stage_directories(self) -> dict[str, Path]:
        """The output directory of each model that the run trains, in reverse order of training."""
        arguments, directory = self.record["arguments"], self.model_directory
        directories = {"model": directory}
        if "--unlabelled" in arguments:
            directories["teacher"] = directory / TEACHER_DIRECTORY
        if "--distil" in arguments:
            directories["draft"] = directory / DRAFT_DIRECTORY
        return directories

    def read_progress(self) -> tuple[str, TrainingProgress]:
        """Return the stage that reported last, which is "model", "teacher" or "draft", and its progress."""
        for stage, directory in self._stage_directories.items():
            if (directory / PROGRESS_FILE).exists():
                return stage, TrainingProgress.read(directory)
        return "model", TrainingProgress()

    def _find_process(self) -> psutil.Process | None:
        with suppress(psutil.Error, OSError, KeyError, StorageError):
            process = psutil.Process(self.record["pid"])
            if process.status() != psutil.STATUS_ZOMBIE and Path(process.cwd()).samefile(self.directory):
                return process
        return None

    @property
    def is_alive(self) -> bool:
        return self._find_process() is not None

    @property
    def status(self) -> Literal["running", "stopping", "stopped", "finished", "failed"]:
        is_stop_requested = (self.model_directory / STOP_FILE).exists()
        if self.is_alive:
            return "stopping" if is_stop_requested else "running"
        if (checkpoint := self.checkpoint) and "seconds" in checkpoint.last_step:
            return "finished"
        return "stopped" if is_stop_requested else "failed"

    def read_error_message(self) -> str:
        """Return the cause and the remedy of a failed run."""
        with suppress(OSError, UnicodeError):
            if serialized_error := (self.directory / ERROR_FILE).read_text("utf-8"):
                return deserialize_message(serialized_error)
        log_path = self.directory / LOG_FILE
        log = log_path.read_text("utf-8", "replace") if log_path.exists() else ""
        last_line = next(filter(str.strip, reversed(log.splitlines())), "")
        if last_line.startswith("kgner: "):
            return last_line.removeprefix("kgner: ")
        if "Traceback (most recent call last)" in log:
            return format_message(
                "training crashed ({last_line:.200}). Resume it; if it fails again, report its {log_file}.",
                last_line=last_line,
                log_file=LOG_FILE,
            )
        return format_message(
            "the process was killed, often for lack of memory. Free some and resume, or lower batch_size."
        )

    def start(self, **environment: str) -> None:
        """Start or resume the run, with these extra environment variables.

        Raises:
            InputError: It is running or finished.
        """
        if (status := self.status) in ("running", "stopping", "finished"):
            raise InputError("the run {name} is {status}. Start a new one.", name=self.directory.name, status=status)
        for directory in self._stage_directories.values():
            (directory / STOP_FILE).unlink(missing_ok=True)
        (self.directory / ERROR_FILE).unlink(missing_ok=True)
        environment["KGNER_ERROR_FILE"] = ERROR_FILE  # relative to the process's working directory
        with (self.directory / LOG_FILE).open("wb") as log:
            options = {"cwd": self.directory, "stdout": log, "stderr": log, "start_new_session": True}
            process = start_low_priority_process(["kgner", *self.record["arguments"]], environment, **options)
        self._write_record(self.record | {"pid": process.pid})
        threading.Thread(target=process.communicate, daemon=True).start()  # reaps the process

    def stop(self) -> None:
        """Ask the run to save its state and exit after its current batch."""
        for directory in self._stage_directories.values():
            directory.mkdir(exist_ok=True)
            (directory / STOP_FILE).touch()

    def delete(self) -> None:
        """Kill the process and delete the directory."""
        if process := self._find_process():
            with suppress(psutil.Error):
                process.kill()
                process.wait(10)
        shutil.rmtree(self.directory)

    def list_checkpoint_files(self) -> list[Path]:
        """Return the files that `kgner.load` needs, with the knowledge files in the model's directory.

        Raises:
            InputError: No checkpoint has been saved yet.
        """
        if self.checkpoint is None:
            raise InputError(
                "the run {name} has no checkpoint yet. Wait for its first epoch.", name=self.directory.name
            )
        patterns = [CONFIG_FILE, CARD_FILE, WEIGHTS_FILE, "knowledge/**/*"]
        patterns += [f"{DRAFT_DIRECTORY}/{CONFIG_FILE}", f"{DRAFT_DIRECTORY}/*.safetensors"]
        return [path for pattern in patterns for path in self.model_directory.glob(pattern) if path.is_file()]


def start_low_priority_process(
    arguments: Sequence[str], environment: Mapping[str, str], **options: Any
) -> psutil.Popen:
    """Start `python -m` with `arguments` and this copy of kgner, at the lowest priority, so that tagging stays fast."""
    python_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": python_path, "PYTHONUTF8": "1"}
    for name in filter(os.environ.get, ("KGNER_HOME", "KGNER_MIRROR")):  # the working directory may differ
        variables[name] = str(Path(os.environ[name]).expanduser().resolve())
    command = [sys.executable, "-m", *arguments]
    process = psutil.Popen(command, env={**variables, **environment}, stdin=subprocess.DEVNULL, **options)
    with suppress(psutil.Error):
        process.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    return process
