"""Opens the index of a snapshot or of a user's export, and downloads and builds it on first use."""

import logging
from contextlib import nullcontext
from pathlib import Path

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.knowledge.graph import list_graph_parts
from kgner.knowledge.index_cache import (
    SourceSummary,
    check_files_unchanged,
    hash_files_once,
    is_index_built,
    load_or_build_index,
)
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.knowledge.source_specs import WIKIPEDIA_PREFIX
from kgner.knowledge.wikipedia import layout
from kgner.knowledge.wikipedia.graph import WikipediaGraph
from kgner.knowledge.wikipedia.index import WikipediaIndex
from kgner.knowledge.wikipedia.progress import ProgressCallback, show_progress_bars
from kgner.knowledge.wikipedia.search import WikipediaSearch
from kgner.knowledge.wikipedia.snapshots import get_snapshot, list_export_files, read_snapshot

_INDEX_KIND = "wikipedia"
_STAGE_SHARES = {"download": 1.0, "index": 0.75}  # classifying the names takes the rest, after the last article


def open_wikipedia_index(spec: str = "zhwiki", report_progress: ProgressCallback | None = None) -> WikipediaIndex:
    """Open an index. On first use the export is downloaded and indexed, which takes minutes.

    Args:
        spec: `zhwiki`, `zhwiki-2023` or `zhwiki:PATH`.
        report_progress: Receives the stage and its completed fraction. By default, standard error shows a bar.

    Returns:
        The index. It is closed by `close`, or when it is garbage-collected.

    Raises:
        InputError: `spec` names no export, or the export has no article about an entity.
        SourceError: The download failed. The next call resumes it.
        StorageError: The download or the index cannot be written.
    """
    return open_index_with_summary(spec, None, report_progress)[0]


def open_index_with_summary(
    spec: str, index_root: Path | None = None, report_progress: ProgressCallback | None = None
) -> tuple[WikipediaIndex, SourceSummary]:
    """As `open_wikipedia_index`, with the summary. `index_root` is for the index of `zhwiki:PATH` only."""
    snapshot, key_parts, segmenter = get_snapshot(spec), _list_key_parts(spec, index_root), load_segmenter()
    name = snapshot.name if snapshot else WIKIPEDIA_PREFIX + Path(spec.removeprefix(WIKIPEDIA_PREFIX)).name
    export_paths, is_new = [] if snapshot else list_export_files(spec), False

    def build(directory: Path, skipped: list[str]) -> int:
        from kgner.knowledge.wikipedia.builder import build_index

        nonlocal is_new
        logging.getLogger("kgner").info("Indexing %s, once.", name)
        with nullcontext(report_progress) if report_progress else show_progress_bars(name) as report:
            articles = read_snapshot(
                spec, skipped, lambda stage, fraction: report(stage, fraction * _STAGE_SHARES[stage])
            )
            entity_count = build_index(directory, articles, segmenter)
            report("index", 1.0)
        if not entity_count:
            cause = skipped[0] if skipped else format_message("Lists, dates and disambiguation pages are not indexed.")
            raise InputError("{name}: the export has no article about an entity. {cause}", name=name, cause=cause)
        if snapshot is None:
            check_files_unchanged(export_paths, key_parts[1:])
        is_new = True
        return entity_count

    root = None if snapshot else index_root
    index, summary = load_or_build_index(
        root, _INDEX_KIND, name, key_parts, build, lambda path: WikipediaIndex(path, segmenter), layout.VERSION
    )
    if snapshot and is_new:
        snapshot.delete_downloads()
    return index, summary


def is_wikipedia_indexed(spec: str = "zhwiki") -> bool:
    """Return whether `open_wikipedia_index(spec)` would return without a download or a build.

    Args:
        spec: `zhwiki`, `zhwiki-2023` or `zhwiki:PATH`.
    """
    try:
        return is_index_built(None, _INDEX_KIND, _list_key_parts(spec, None), layout.VERSION)
    except InputError:
        return False


def get_wikipedia_index(source: object) -> WikipediaIndex | None:
    """Return the index behind an opened graph, join or search; None for other sources and for shuffled controls."""
    for part in list_graph_parts(source):
        if isinstance(part, WikipediaGraph | WikipediaSearch) and not part.is_control:
            return part.index
    return None


def _list_key_parts(spec: str, index_root: Path | None) -> list[str]:
    snapshot = get_snapshot(spec)
    content = [snapshot.name, snapshot.revision] if snapshot else hash_files_once(list_export_files(spec), index_root)
    return [f"{_INDEX_KIND} {layout.VERSION}", *content]
