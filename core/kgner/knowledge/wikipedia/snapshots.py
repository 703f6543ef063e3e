"""The published exports of Chinese Wikipedia, and a user's own."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kgner.base.errors import InputError, SourceError, StorageError
from kgner.base.files import list_visible_files
from kgner.base.paths import get_home_directory
from kgner.knowledge.source_specs import WIKIPEDIA_PREFIX, parse_builtin_name
from kgner.knowledge.wikipedia.articles import RawArticle
from kgner.knowledge.wikipedia.progress import ProgressCallback, ignore_progress

CREDIT = "Wikipedia's contributors"
LICENSE_NAME, LICENSE_URL = "CC BY-SA", "https://creativecommons.org/licenses/by-sa/4.0/"
_HUB_URL = "https://huggingface.co"
_REPORT_INTERVAL = 500  # articles


class DownloadFailedError(SourceError):
    """A snapshot's server is unreachable, or refused a request."""


@dataclass(frozen=True)
class Snapshot:
    """An export at a fixed revision. A file's URL is `base_url/revision/file_name`."""

    name: str
    about: str
    base_url: str
    revision: str
    file_names: tuple[str, ...]

    @property
    def directory(self) -> Path:
        return Path(os.environ.get("KGNER_MIRROR") or get_home_directory() / "data") / self.name

    def fetch_files(self, report_progress: ProgressCallback = ignore_progress) -> list[Path]:
        """Return the paths of all files, which are downloaded or taken from `KGNER_MIRROR`.

        Raises:
            SourceError: A download failed, or the mirror lacks a file. Downloaded bytes are kept.
            StorageError: A download cannot be written.
        """
        paths = [self.directory / file_name for file_name in self.file_names]
        if not os.environ.get("KGNER_MIRROR"):
            self._download_files(report_progress)
        elif missing_paths := [path for path in paths if not path.is_file()]:
            raise SourceError(
                "{path}: the mirror lacks this file ({missing_count:,} of the {file_count:,} files are missing). "
                "Copy them there, or unset KGNER_MIRROR. To index only a part, name it as zhwiki:PATH.",
                path=missing_paths[0],
                missing_count=len(missing_paths),
                file_count=len(paths),
            )
        return paths

    def delete_downloads(self) -> None:
        """Delete the downloaded files. A mirror's are kept."""
        if not os.environ.get("KGNER_MIRROR"):
            for file_name in self.file_names:
                (self.directory / file_name).unlink(missing_ok=True)
            if not any(path.is_file() for path in self.directory.rglob("*")):
                shutil.rmtree(self.directory, ignore_errors=True)

    def _download_files(self, report_progress: ProgressCallback) -> None:
        from kgner.knowledge.wikipedia.download import DownloadError, download_files

        base_url = self.base_url.replace(_HUB_URL, (os.environ.get("HF_ENDPOINT") or _HUB_URL).rstrip("/"))
        url_by_path = {self.directory / name: f"{base_url}/{self.revision}/{name}" for name in self.file_names}
        try:
            download_files(url_by_path, partial(report_progress, "download"))
        except DownloadError as error:
            raise DownloadFailedError(
                "{url}: the download failed ({cause}). "
                "Check the connection and run `kgner data fetch {name}`, which resumes.",
                url=error.url,
                cause=error.cause,
                name=self.name,
            ) from error
        except OSError as error:
            raise StorageError(
                "{directory}: the download could not be written ({cause}). "
                "Check the free space and permissions there, or set KGNER_HOME to another disk.",
                directory=self.directory,
                cause=error.strerror,
            ) from error


SNAPSHOTS = {
    "zhwiki": Snapshot(
        "zhwiki",
        "Chinese Wikipedia, February 2019; a download of about 520 MB",
        "https://raw.githubusercontent.com/watsonjiang/wikizh",
        "6927b32c145ab0289c59cb506bdd7f231f3cf724",
        tuple(f"wiki_zh/A{chr(ord('A') + index // 100)}/wiki_{index % 100:02}" for index in range(1274)),
    ),
    "zhwiki-2023": Snapshot(
        "zhwiki-2023",
        "Chinese Wikipedia, November 2023; six Parquet files, the first of 587 MB",
        f"{_HUB_URL}/datasets/wikimedia/wikipedia/resolve",
        "b04c8d1ceb2f5cd4588862100d08de323dccfbaa",
        tuple(f"20231101.zh/train-{index:05}-of-00006.parquet" for index in range(6)),
    ),
}


def get_snapshot(spec: str) -> Snapshot | None:
    """Return the published snapshot that `spec` names, or None."""
    return SNAPSHOTS.get(parse_builtin_name(spec, "graph") or "")


def list_export_files(spec: str) -> list[Path]:
    """Return the files of `zhwiki:PATH`, where PATH is a file or a directory. Raises `InputError` if there is none."""
    if not spec.startswith(WIKIPEDIA_PREFIX) or spec == WIKIPEDIA_PREFIX:
        raise InputError('"{spec}" names no Wikipedia export. Write zhwiki, zhwiki-2023 or zhwiki:PATH.', spec=spec)
    path = Path(os.path.expanduser(spec.removeprefix(WIKIPEDIA_PREFIX)))  # noqa: PTH111
    if not (paths := [file for file in list_visible_files(path) if file.is_file()]):
        raise InputError(
            "{path}: there is no export here. Give a JSON Lines or Parquet file, or a directory of them.", path=path
        )
    return paths


def read_snapshot(
    spec: str, skipped: list[str], report_progress: ProgressCallback = ignore_progress
) -> Iterator[RawArticle]:
    """Yield the articles of a snapshot, which is downloaded first, or of `zhwiki:PATH`.

    Args:
        spec: `zhwiki`, `zhwiki-2023` or `zhwiki:PATH`.
        skipped: Receives a message for each record that cannot be read.
        report_progress: Receives the progress of the download, and then of the reading.

    Raises:
        InputError: A file of `zhwiki:PATH` cannot be read.
        SourceError: The download failed, or a file of the snapshot is corrupt.
    """
    from kgner.knowledge.wikipedia.exports import read_export_file

    snapshot = get_snapshot(spec)
    paths = snapshot.fetch_files(report_progress) if snapshot else list_export_files(spec)
    completed_size, total_size = 0, sum(path.stat().st_size for path in paths) or 1
    for path in paths:
        file_size, article_count = path.stat().st_size, 0
        try:
            for article_count, (article, fraction) in enumerate(read_export_file(path, skipped), 1):
                if article_count % _REPORT_INTERVAL == 1:
                    report_progress("index", (completed_size + fraction * file_size) / total_size)
                yield article
            if snapshot and not article_count:
                raise InputError("{path}: the file has no article.", path=path)
        except InputError as error:
            if snapshot is None:
                raise
            if os.environ.get("KGNER_MIRROR"):
                raise SourceError("{path}: the mirror's file is corrupt. Copy it again.", path=path) from error
            path.unlink()
            raise SourceError(
                "{path}: the download was corrupt, and was discarded. Run `kgner data fetch {name}` again.",
                path=path,
                name=snapshot.name,
            ) from error
        completed_size += file_size
