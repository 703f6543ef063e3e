"""Source specs: the strings that select a graph or a search by name or path, alone, joined or shuffled.

Throughout, `kind` is "graph" or "search".
"""

import os
from pathlib import Path
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.data.catalog import list_catalog_names
from kgner.knowledge.web import ENGINES, LIVE_GRAPHS, get_enabled_services

NONE, DEFAULT = "none", "default"
LEGACY_DEFAULT = "default-1"  # `default` of 0.1; frozen, since checkpoints were trained with it
DEFAULT_NAMES = (DEFAULT, LEGACY_DEFAULT)
SHUFFLED_PREFIX = "shuffled:"  # selects the control: as much evidence, but unrelated to the text
BUILTIN_PREFIX = "builtin:"  # selects the built-in source where the working directory has a file of that name
WIKIPEDIA_SNAPSHOTS = ("zhwiki", "zhwiki-2023")
WIKIPEDIA_PREFIX = "zhwiki:"  # before the path of a user's own export
ASSERTED_SUFFIX = "#stated"  # makes a file's gazetteer entries asserted facts


class GraphFileSpec(NamedTuple):
    path: Path
    word_type: str  # the type of untyped words, as in words.txt=机构
    is_asserted: bool


def list_builtin_names(kind: str) -> list[str]:
    return [
        *DEFAULT_NAMES,
        NONE,
        *WIKIPEDIA_SNAPSHOTS,
        *(
            (*list_catalog_names("graph"), *LIVE_GRAPHS)
            if kind == "graph"
            else (*list_catalog_names("corpus"), *ENGINES)
        ),
    ]


def parse_builtin_name(part: str, kind: str) -> str | None:
    """Return the built-in name that `part` selects, or None if it is a path."""
    name = part.removeprefix(BUILTIN_PREFIX)
    return name if name in list_builtin_names(kind) else None


def is_wikipedia_spec(part: str) -> bool:
    """Return whether `part` names a Wikipedia snapshot, or a user's own export as `zhwiki:PATH`."""
    return part.removeprefix(BUILTIN_PREFIX) in WIKIPEDIA_SNAPSHOTS or part.startswith(WIKIPEDIA_PREFIX)


def list_wikipedia_parts(spec: str, kind: str) -> list[str]:
    """Return the parts of a joined or shuffled `spec` for which `is_wikipedia_spec` holds."""
    return list(filter(is_wikipedia_spec, split_spec(spec.removeprefix(SHUFFLED_PREFIX), kind)))


def get_path_prefix(part: str) -> str:
    """Return what precedes the path in `part`: `zhwiki:` or an empty string."""
    return WIKIPEDIA_PREFIX if part.startswith(WIKIPEDIA_PREFIX) else ""


def parse_graph_file_spec(part: str) -> GraphFileSpec:
    """Parse `PATH[=TYPE][#stated]` or `zhwiki:PATH`. An existing file's name is taken literally."""
    if get_path_prefix(part) or _path_exists(part):
        return GraphFileSpec(Path(os.path.expanduser(part.removeprefix(WIKIPEDIA_PREFIX))), "", False)  # noqa: PTH111
    path = part.removesuffix(ASSERTED_SUFFIX)
    is_asserted, word_type = path != part, ""
    if "=" in path and not _path_exists(path):
        path, _, word_type = path.rpartition("=")
    return GraphFileSpec(Path(path).expanduser(), word_type.strip(), is_asserted)


def split_spec(spec: str, kind: str) -> list[str]:
    """Split a graph spec at `+`, unless it is the name of an existing file."""
    return spec.split("+") if kind == "graph" and not _path_exists(parse_graph_file_spec(spec).path) else [spec]


def check_unambiguous(spec: str | Path, kind: str) -> None:
    """Raise `InputError` if a name in a user's `spec` is both built in and a local path."""
    if isinstance(spec, Path):
        return
    for part in split_spec(spec.removeprefix(SHUFFLED_PREFIX), kind):
        if part in list_builtin_names(kind) and (Path(part).is_file() or (kind == "search" and Path(part).is_dir())):
            raise InputError(
                '"{part}" is a built-in {kind} and also a path in the working directory. '
                "Write ./{part} for your own, or {builtin_prefix}{part} for the built-in one.",
                part=part,
                kind=kind,
                builtin_prefix=BUILTIN_PREFIX,
            )


def make_spec_absolute(spec: str, kind: str) -> str:
    """Return `spec` with absolute paths, so that it does not depend on the working directory."""
    if spec.startswith(SHUFFLED_PREFIX):
        return SHUFFLED_PREFIX + make_spec_absolute(spec.removeprefix(SHUFFLED_PREFIX), kind)
    return "+".join(
        part
        if parse_builtin_name(part, kind)
        else get_path_prefix(part) + str(Path(part.removeprefix(WIKIPEDIA_PREFIX)).expanduser().resolve())
        for part in split_spec(spec, kind)
    )


def migrate_legacy_spec(spec: str, kind: str) -> str:
    """Migrate the `spec` of a 0.1 checkpoint: `default` becomes `default-1`, and every file's facts are asserted."""
    if spec.startswith(SHUFFLED_PREFIX):
        return SHUFFLED_PREFIX + migrate_legacy_spec(spec.removeprefix(SHUFFLED_PREFIX), kind)
    parts = [LEGACY_DEFAULT if part == DEFAULT else part for part in split_spec(spec, kind)]
    return "+".join(
        part + ASSERTED_SUFFIX if kind == "graph" and not parse_builtin_name(part, kind) else part for part in parts
    )


def check_web_source_enabled(spec: str, requester: str) -> None:
    """Raise `InputError` if `spec` names a web service that the operator has not enabled in `KGNER_WEB`."""
    name = spec.removeprefix(BUILTIN_PREFIX)
    if name in (*ENGINES, *LIVE_GRAPHS) and name not in get_enabled_services():
        raise InputError(
            "{requester} would send your text to {name}. "
            "To allow that, set KGNER_WEB={name}; or name another graph or search, such as default.",
            requester=requester,
            name=name,
        )


def _path_exists(path: str | Path) -> bool:
    """Unlike `Path.expanduser`, this does not raise for an unknown `~user`."""
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111
