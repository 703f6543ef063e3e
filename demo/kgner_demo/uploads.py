"""Validates uploaded files and stores them in the workspace, where every page finds them."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from kgner.base.errors import InputError
from kgner.data import formats
from kgner.knowledge.sources import open_graph, open_search
from kgner_demo.access import Limits
from kgner_demo.workspace import Workspace

UploadKind = Literal["data", "predictions", "graph", "search"]  # "data" is labelled or unlabelled text


def import_upload(workspace: Workspace, kind: UploadKind, files: Sequence[Path]) -> tuple[str, list[str]]:
    """Parse `files` and store them as one upload.

    Args:
        workspace: The destination.
        kind: Selects the parser. Only "search" accepts several files, which form one corpus.
        files: The uploaded files.

    Returns:
        The name of the stored upload, and the parser's warnings.

    Raises:
        InputError: The files exceed a limit or cannot be parsed.
    """
    validate_upload_size(files, workspace.limits)
    if len(files) != 1 and not (files and kind == "search"):
        raise InputError("this takes one file, and {file_count} were given. Upload one.", file_count=len(files))
    workspace.delete_old_indexes()
    with TemporaryDirectory(prefix="kgner-corpus-") as directory:
        path = files[0] if len(files) == 1 else _copy_into_directory(files, Path(directory) / f"{files[0].stem}-etc")
        warnings = _validate_upload(kind, path, workspace.get_index_root())
        return workspace.store_upload(kind, path), warnings


def validate_upload_size(files: Sequence[Path], limits: Limits) -> None:
    max_bytes = limits.upload_bytes
    if sum(file.stat().st_size for file in files) > max_bytes:
        raise InputError(
            "the upload is past the limit of {max_bytes:,} MiB. Give a part of it.", max_bytes=max_bytes >> 20
        )


def _copy_into_directory(files: Sequence[Path], directory: Path) -> Path:
    for index, file in enumerate(files):
        (directory / str(index)).mkdir(parents=True)
        shutil.copy(file, directory / str(index))
    return directory


def _validate_upload(kind: UploadKind, path: Path, index_root: Path | None) -> list[str]:
    if kind in ("data", "predictions"):
        return list(formats.read_dataset(path, allow_unlabelled=kind == "data").notes)
    source = open_graph(path, index_root) if kind == "graph" else open_search(path, index_root)
    return source.summary.skipped if source else []
