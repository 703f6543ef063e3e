"""Opens the linker for a graph spec, or for the source that a tagger reads."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from kgner.base.errors import InputError
from kgner.base.paths import format_explicit_path, get_home_directory
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.knowledge.source_specs import (
    SHUFFLED_PREFIX,
    check_unambiguous,
    is_wikipedia_spec,
    make_spec_absolute,
    parse_builtin_name,
    parse_graph_file_spec,
    split_spec,
)
from kgner.knowledge.sources import OpenedSource
from kgner.knowledge.wikipedia.loading import open_index_with_summary
from kgner.linking.entries import KnowledgeBase
from kgner.linking.linker import EntityLinker
from kgner.linking.list_entries import ListKnowledgeBase
from kgner.linking.wikipedia_entries import WikipediaKnowledgeBase

DEFAULT_LINK_SPEC = "zhwiki"


def open_linker(spec: str | Path = DEFAULT_LINK_SPEC, index_root: Path | None = None) -> EntityLinker:
    """Open a linker. A repeated call returns the same object until a file of `spec` changes.

    Args:
        spec: `zhwiki`, `zhwiki-2023`, `zhwiki:PATH`, a term list or graph file, or several joined by `+`.
        index_root: The directory for a file's index; by default `indexes/` under `KGNER_HOME`.

    Raises:
        InputError: A part of `spec` has no entries to link to, or cannot be read.
        SourceError: The download of Wikipedia failed.
    """
    check_unambiguous(spec, "graph")
    spec = format_explicit_path(spec) if isinstance(spec, Path) else spec
    for part in split_spec(spec, "graph"):
        if not _has_entries(part):
            raise InputError('"{name:.60}" has no entries to link to. Give zhwiki, or the path of a list.', name=part)
    parts = split_spec(make_spec_absolute(spec, "graph"), "graph")
    versions = tuple((part, _get_file_version(part)) for part in sorted(parts, key=is_wikipedia_spec))
    return _open_linker_cached(versions, index_root, get_home_directory())


def get_link_spec(source: OpenedSource[Any] | None) -> str:
    """Return the spec that `link=True` means for a tagger's `source`: its lists and its Wikipedia, or else `zhwiki`."""
    return "+".join(list_linkable_parts(source.spec if source else "")) or DEFAULT_LINK_SPEC


def list_linkable_parts(spec: str) -> list[str]:
    """Return the parts of a graph spec that have entries: files and Wikipedia."""
    return [] if spec.startswith(SHUFFLED_PREFIX) else list(filter(_has_entries, split_spec(spec, "graph")))


def _has_entries(part: str) -> bool:
    if part.startswith(SHUFFLED_PREFIX):
        return False
    return is_wikipedia_spec(part) or (bool(part) and not parse_builtin_name(part, "graph"))


def _get_file_version(part: str) -> tuple[int, int] | None:
    path = parse_graph_file_spec(part).path
    return (
        (path.stat().st_mtime_ns, path.stat().st_size)
        if path.exists() and not parse_builtin_name(part, "graph")
        else None
    )


@lru_cache(8)
def _open_linker_cached(
    versions: tuple[tuple[str, object], ...], index_root: Path | None, home_directory: Path
) -> EntityLinker:
    knowledge_bases: list[KnowledgeBase] = [
        _open_wikipedia(part, index_root if version else None, home_directory, version)
        if is_wikipedia_spec(part)
        else ListKnowledgeBase.from_file(part, index_root)
        for part, version in versions
    ]
    return EntityLinker(tuple(knowledge_bases), load_segmenter())


@lru_cache(2)
def _open_wikipedia(spec: str, index_root: Path | None, *cache_keys: object) -> WikipediaKnowledgeBase:
    return WikipediaKnowledgeBase(open_index_with_summary(spec, index_root)[0])
