"""A directory of projects, runs, uploads and pinned cases. In public mode each user session has its own."""

import filecmp
import re
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from kgner.analysis.pins import PinStore
from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.base.messages import format_message
from kgner.training.runs import RECORD_FILE, TrainingRun
from kgner_demo.access import PUBLIC_LIMITS, Limits
from kgner_demo.jobs import JobManager


def sanitize_file_name(name: str) -> str:
    """Reduce `name` to at most 60 characters that are safe in a file name. The result may be empty."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[-60:].lstrip(".-")


def get_file_signature(*paths: str | Path) -> tuple[int, ...]:
    """Return a cache key that changes when a file in `paths`, or under a directory in `paths`, changes."""
    roots = (path for path in map(Path, filter(None, paths)) if path.exists())
    trees = ([root, *sorted(root.rglob("*"))] if root.is_dir() else [root] for root in roots)
    stats = (path.stat() for tree in trees for path in tree if path.exists())
    return tuple(number for stat in stats for number in (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))


def _has_same_content(path: Path, other_path: Path) -> bool:
    return path.is_file() and other_path.is_file() and filecmp.cmp(path, other_path, shallow=False)


@dataclass
class Workspace:
    directory: Path
    limits: Limits = field(default_factory=Limits)
    jobs: JobManager = field(default_factory=JobManager)
    tagging_jobs: JobManager = field(
        default_factory=lambda: JobManager(8)
    )  # a separate cache, so that tagging evicts no analysis
    _upload_lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_temporary(self) -> bool:
        """Whether this is a public user's workspace, whose data must not be written outside its directory."""
        return self.limits is PUBLIC_LIMITS

    @property
    def prediction_directory(self) -> Path:
        return self.directory / "predictions"

    @property
    def pins(self) -> PinStore:
        return PinStore(self.directory / "pins.json")

    def list_projects(self) -> dict[str, Project]:
        return {path.stem: Project(path) for path in sorted(self.directory.glob("projects/*.sqlite"))}

    def create_project(self, name: str) -> str:
        """Create an empty project with the title `name`, and return its key."""
        path = self.get_unused_path("projects", sanitize_file_name(name) or "project", ".sqlite")
        Project.create(path, name)
        return path.stem

    def list_runs(self) -> dict[str, TrainingRun]:
        """Return the training runs by name, newest first."""
        record_paths = sorted(self.directory.glob(f"runs/*/{RECORD_FILE}"), key=lambda path: -path.stat().st_mtime)
        return {path.parent.name: TrainingRun(path.parent) for path in record_paths}

    def is_training_slot_taken(self) -> bool:
        """Whether this workspace is temporary and any user session has a live run. Public mode allows one."""
        record_paths = self.directory.parent.glob(f"*/runs/*/{RECORD_FILE}")
        return self.is_temporary and any(TrainingRun(path.parent).is_alive for path in record_paths)

    def get_unused_path(self, subdirectory: str, stem: str, suffix: str = "") -> Path:
        """Return an unused path in `subdirectory`, appending a number to `stem` if needed.

        Raises:
            InputError: `subdirectory` already has `limits.item_count` entries.
        """
        used_names = {path.name.lower() for path in self.directory.glob(f"{subdirectory}/[!.]*{suffix}")}
        if len(used_names) >= self.limits.item_count:
            kind = format_message("training runs") if subdirectory == "runs" else format_message("projects")
            raise InputError(
                "there is room for {item_count} {kind} here. Delete one first.",
                item_count=self.limits.item_count,
                kind=kind,
            )
        candidates = [stem + suffix, *(f"{stem}-{number}{suffix}" for number in range(2, len(used_names) + 2))]
        return self.directory / subdirectory / next(name for name in candidates if name.lower() not in used_names)

    def list_uploads(self, kind: str) -> dict[str, Path]:
        return {path.name: path for path in sorted(self.directory.glob(f"uploads/{kind}/[!.]*"))}

    def store_upload(self, kind: str, file: Path) -> str:
        """Copy `file` into the workspace and return its name there.

        A different file with the same name gets a numbered name. An identical one is not stored again.
        """
        stem, dot, suffixes = (sanitize_file_name(file.name) or "upload").partition(".")
        name_pattern = rf"{re.escape(stem)}(-\d+)?{re.escape(dot + suffixes)}"
        with self._upload_lock:
            existing_uploads = self.list_uploads(kind)
            for name, path in existing_uploads.items():
                if re.fullmatch(name_pattern, name) and _has_same_content(path, file):
                    return name
            if len(existing_uploads) >= self.limits.item_count:
                raise InputError(
                    "there is room for {item_count} such uploads here. Delete one under Files.",
                    item_count=self.limits.item_count,
                )
            target_path = self.get_unused_path(f"uploads/{kind}", stem, dot + suffixes)
            with write_atomically(target_path) as temporary_path:
                (shutil.copytree if file.is_dir() else shutil.copyfile)(file, temporary_path)
        return target_path.name

    def delete_upload(self, kind: str, name: str) -> None:
        if path := self.list_uploads(kind).get(name):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)

    def get_index_root(self, source: str | Path | None = None) -> Path | None:
        """Return the directory for the index of `source`, or None for the shared one in `KGNER_HOME`.

        A `source` of None stands for any file of this workspace's user.
        """
        is_private = self.is_temporary and (source is None or str(self.directory) in str(source))
        return self.directory / "indexes" if is_private else None

    def delete_old_indexes(self) -> None:
        """Bound the number of indexes, since each version of an upload adds one."""
        directories = sorted(self.directory.glob("indexes/*/"), key=get_file_signature, reverse=True)
        for directory in directories[4 * self.limits.item_count :]:
            shutil.rmtree(directory, ignore_errors=True)
