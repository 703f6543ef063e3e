"""The public data sets, graphs and corpora, and how they are fetched."""

import hashlib
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

from kgner.base.errors import InputError, SourceError
from kgner.base.messages import format_message
from kgner.base.paths import get_home_directory


@dataclass(frozen=True)
class CatalogEntry:
    """One public data set, graph or corpus of `catalog.toml`."""

    name: str
    kind: str  # labelled, training (files that general-open learns from), graph or corpus
    about: str
    credit: str
    terms: str  # of use
    files: dict[str, dict[str, str]]  # each file's SHA-256, by base URL and file name

    @property
    def directory(self) -> Path:
        return Path(os.environ.get("KGNER_MIRROR") or get_home_directory() / "data") / self.name

    @property
    def is_fetched(self) -> bool:
        return all((self.directory / name).is_file() for digests in self.files.values() for name in digests)

    def fetch(self) -> list[Path]:
        """Return the paths of the verified files, which are downloaded once or taken from `KGNER_MIRROR`.

        Raises:
            SourceError: A download failed, a mirrored file is missing, or a SHA-256 differs.
        """
        return [
            self._fetch_file(f"{base_url}/{quote(name)}", name, digest)
            for base_url, digests in self.files.items()
            for name, digest in digests.items()
        ]

    def _fetch_file(self, url: str, name: str, digest: str) -> Path:
        path = self.directory / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            return path
        if os.environ.get("KGNER_MIRROR"):
            cause = (
                format_message("its SHA-256 is not the published one")
                if path.is_file()
                else format_message("the mirror lacks this file")
            )
            raise SourceError(
                "{path}: {cause}. Copy it from {url}, or unset KGNER_MIRROR.", path=path, cause=cause, url=url
            )
        import pooch

        try:
            return Path(pooch.retrieve(url, f"sha256:{digest}", fname=name, path=self.directory))
        except ValueError as error:
            raise SourceError(
                "{url}: the download has the wrong SHA-256, and was discarded. Try again.", url=url
            ) from error
        except OSError as error:
            raise SourceError(
                "{url}: the download failed ({cause}). Check the connection, or save the file as {path}.",
                url=url,
                cause=error.strerror or type(error).__name__,
                path=path,
            ) from error


@cache
def load_catalog() -> dict[str, CatalogEntry]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: CatalogEntry(name, **entry) for name, entry in entries.items()}


def list_catalog_names(kind: str) -> list[str]:
    return [name for name, entry in load_catalog().items() if entry.kind == kind]


def get_catalog_entry(name: str, other_names: Sequence[str] = ()) -> CatalogEntry:
    """Return the entry called `name`, or raise `InputError` with the valid names and `other_names`."""
    if name not in load_catalog():
        raise InputError(
            'there is no public data named "{name}". Choose from: {names}.',
            name=name,
            names=", ".join([*load_catalog(), *other_names]),
        )
    return load_catalog()[name]
