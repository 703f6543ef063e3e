"""Opens a graph or a search by its name or path, indexing it the first time."""

import logging
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgner.base.errors import InputError
from kgner.base.files import list_visible_files
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.messages import format_message
from kgner.base.paths import format_explicit_path, get_bundled_directory
from kgner.base.report import log_notes
from kgner.data.catalog import get_catalog_entry
from kgner.knowledge import default_graph
from kgner.knowledge.graph import FactSource, Graph, JoinedGraph
from kgner.knowledge.graph_files import read_facts
from kgner.knowledge.index_cache import SourceSummary, check_files_unchanged, hash_files, load_or_build_index
from kgner.knowledge.public_graphs import read_public_facts
from kgner.knowledge.retrieval import PassageSource
from kgner.knowledge.segmenter_cache import load_segmenter
from kgner.knowledge.source_specs import (
    ASSERTED_SUFFIX,
    DEFAULT,
    DEFAULT_NAMES,
    NONE,
    SHUFFLED_PREFIX,
    is_wikipedia_spec,
    list_builtin_names,
    list_wikipedia_parts,
    make_spec_absolute,
    parse_builtin_name,
    parse_graph_file_spec,
    split_spec,
)
from kgner.knowledge.web import ENGINES, LIVE_GRAPHS
from kgner.knowledge.word_boundaries import WordBoundaryGraph
from kgner.text.evidence import Fact, Passage

if TYPE_CHECKING:
    from kgner.knowledge.corpus import Corpus
    from kgner.knowledge.wikipedia.search import WikipediaSearch

log = logging.getLogger("kgner")
FactReader = Callable[[list[str]], Iterable[Fact]]  # appends a message to the list for each skipped row


@dataclass(frozen=True)
class OpenedSource[T]:
    """A graph or a search, with its size and fingerprint."""

    source: T
    summary: SourceSummary
    spec: str = ""  # of a graph or of Wikipedia, with absolute paths; linking reads the entries from it
    index_root: Path | None = None


def open_graph(spec: str | Path, index_root: Path | None = None) -> OpenedSource[FactSource] | None:
    """Open a graph, and index it on first use.

    Args:
        spec: A built-in name or a path, in a form that docs/knowledge.md lists. A `Path` is never a built-in name.
        index_root: The directory for indexes; by default `indexes/` under `KGNER_HOME`.

    Returns:
        The source and its summary, or None for `none`.

    Raises:
        InputError: `spec` names nothing, or its files cannot be read.
        SourceError: The download of public data failed.
    """
    spec = format_explicit_path(spec) if isinstance(spec, Path) else spec
    opened = _open_graph_spec(spec, index_root)
    return opened and replace(opened, spec=make_spec_absolute(spec, "graph"), index_root=index_root)


def _open_graph_spec(spec: str, index_root: Path | None) -> OpenedSource[FactSource] | None:
    name = parse_builtin_name(spec, "graph")
    if name == NONE:
        return None
    if name in LIVE_GRAPHS:
        from kgner.knowledge.web.wikidata import get_wikidata

        return OpenedSource(
            get_wikidata(), SourceSummary(name, None, [], name, get_wikidata().client.response_cache.get_cache_id)
        )
    if list_wikipedia_parts(spec, "graph"):
        return _open_graph_with_wikipedia(spec, index_root)
    subgraphs: dict[str, Graph | WordBoundaryGraph] = {}  # by fingerprint
    read_graph: FactReader
    if spec.startswith(SHUFFLED_PREFIX):
        subgraphs = _open_subgraphs([spec.removeprefix(SHUFFLED_PREFIX)], index_root)
        fingerprint_inputs, read_graph = (
            [SHUFFLED_PREFIX, *subgraphs],
            lambda _: _shuffle_heads(list(chain(*subgraphs.values()))),
        )
    elif len(parts := split_spec(spec, "graph")) > 1:
        subgraphs = _open_subgraphs(parts, index_root)
        fingerprint_inputs, read_graph = list(subgraphs), lambda _: chain(*subgraphs.values())
    else:
        fingerprint_inputs, read_graph = _prepare_builtin_graph(name) if name else _prepare_graph_file(spec)

    def build_index(directory: Path, skipped: list[str]) -> int:
        log.info("Indexing the graph %s, once.", spec)
        graph = Graph.from_facts(read_graph(skipped), is_user_graph=False)
        if skipped and not len(graph):
            raise InputError("{skipped} No row of this graph could be read.", skipped=skipped[0])
        graph.save(directory)
        return len(graph)

    graph, summary = load_or_build_index(
        index_root, "graph", name or Path(spec).name, fingerprint_inputs, build_index, Graph.load
    )
    if name == DEFAULT or any(isinstance(part, WordBoundaryGraph) for part in subgraphs.values()):
        joined_graphs = chain(
            *(part.joined_graphs if isinstance(part, WordBoundaryGraph) else [part] for part in subgraphs.values())
        )
        return _report_skipped_rows(WordBoundaryGraph(graph, load_segmenter(), tuple(joined_graphs)), summary)
    plain_subgraphs = tuple(part for part in subgraphs.values() if isinstance(part, Graph))
    return _report_skipped_rows(replace(graph, joined_graphs=plain_subgraphs), summary)


def _open_graph_with_wikipedia(spec: str, index_root: Path | None) -> OpenedSource[FactSource]:
    """Wikipedia keeps its own index. The other parts of a join are merged, and precede it."""
    from kgner.knowledge.wikipedia.graph import WikipediaGraph
    from kgner.knowledge.wikipedia.loading import open_index_with_summary

    prefix = SHUFFLED_PREFIX if spec.startswith(SHUFFLED_PREFIX) else ""
    parts = split_spec(spec.removeprefix(prefix), "graph")
    graphs: list[OpenedSource[FactSource]] = []
    if local_spec := "+".join(part for part in parts if not is_wikipedia_spec(part)):
        graphs.append(_open_stored_graph(prefix + local_spec, index_root))
    for part in dict.fromkeys(filter(is_wikipedia_spec, parts)):
        index, summary = open_index_with_summary(part, index_root)
        summary = replace(summary, name=prefix + summary.name, fingerprint=prefix + summary.fingerprint)
        graphs.append(_report_skipped_rows(WikipediaGraph(index, is_control=bool(prefix)), summary))
    if len(graphs) == 1:
        return graphs[0]
    summaries = [graph.summary for graph in graphs]
    joined_summary = SourceSummary(
        prefix + "+".join(summary.name.removeprefix(prefix) for summary in summaries),
        sum(summary.size or 0 for summary in summaries),
        [note for summary in summaries for note in summary.skipped],
        compute_fingerprint(*(summary.fingerprint for summary in summaries)),
    )
    return OpenedSource(JoinedGraph(tuple(graph.source for graph in graphs)), joined_summary)


def _prepare_builtin_graph(name: str) -> tuple[list[str], FactReader]:
    if name in DEFAULT_NAMES:
        return default_graph.list_fingerprint_inputs(name), lambda _: default_graph.generate_default_facts(name)
    return [str(get_catalog_entry(name).files)], lambda skipped: read_public_facts(
        name, get_catalog_entry(name).fetch(), skipped
    )


def _prepare_graph_file(spec: str) -> tuple[list[str], FactReader]:
    path, word_type, is_asserted = parse_graph_file_spec(spec)
    hashes = hash_files([_require_path(path, spec.removesuffix(ASSERTED_SUFFIX), "graph")])

    def read_graph(skipped: list[str]) -> Iterator[Fact]:
        facts = read_facts(path, skipped, word_type)
        yield from (fact._replace(guess=False) for fact in facts) if is_asserted else facts
        check_files_unchanged([path], hashes)

    # A file whose facts are all asserted keeps the fingerprint that checkpoints of 0.1 have for it.
    return hashes if is_asserted and not word_type else [*hashes, word_type, str(is_asserted)], read_graph


def _open_subgraphs(specs: Sequence[str], index_root: Path | None) -> dict[str, Graph | WordBoundaryGraph]:
    opened_graphs = (_open_stored_graph(spec, index_root) for spec in specs)
    return {opened.summary.fingerprint: opened.source for opened in opened_graphs}


def _open_stored_graph(spec: str, index_root: Path | None) -> OpenedSource[Any]:
    """The source is a `Graph` or a `WordBoundaryGraph`."""
    opened = open_graph(spec, None if parse_builtin_name(spec, "graph") else index_root)
    if opened is None or not isinstance(opened.source, Graph | WordBoundaryGraph):
        raise InputError('"{spec}" has no stored facts to shuffle or join. Name a local graph.', spec=spec)
    return opened


def _shuffle_heads(facts: list[Fact]) -> Iterator[Fact]:
    """Give each head the relation and tail of a random fact."""
    donors = random.Random(0).sample(facts, len(facts))
    return (donor._replace(head=fact.head) for fact, donor in zip(facts, donors, strict=True))


def open_search(spec: str | Path, index_root: Path | None = None) -> OpenedSource[PassageSource] | None:
    """Open a corpus or a search engine. A corpus is indexed on first use.

    Args:
        spec: A built-in name or a path, in a form that docs/knowledge.md lists. A `Path` is never a built-in name.
        index_root: The directory for indexes; by default `indexes/` under `KGNER_HOME`.

    Returns:
        The source and its summary, or None for `none`.

    Raises:
        InputError: `spec` names nothing, or its files cannot be read.
        SourceError: The download of public data failed.
    """
    from kgner.knowledge.corpus import RandomPassages

    spec = format_explicit_path(spec) if isinstance(spec, Path) else spec
    is_shuffled, spec = spec.startswith(SHUFFLED_PREFIX), spec.removeprefix(SHUFFLED_PREFIX)
    name = parse_builtin_name(spec, "search")
    if is_shuffled and name in (NONE, *ENGINES):
        raise InputError('"{name}" has no stored passages to shuffle. Name a local corpus.', name=name)
    if name == NONE:
        return None
    if name in ENGINES:
        from kgner.knowledge.web.engines import get_search_engine

        return OpenedSource(
            get_search_engine(name),
            SourceSummary(name, None, [], name, get_search_engine(name).client.response_cache.get_cache_id),
        )
    corpus, summary = (_open_wikipedia_search if is_wikipedia_spec(spec) else _open_corpus)(spec, index_root)
    search: PassageSource = corpus
    if is_shuffled:  # it shares the corpus's index, and must not share its cached predictions
        search = RandomPassages(corpus.sample_passages)
        summary = replace(summary, fingerprint=SHUFFLED_PREFIX + summary.fingerprint)
    entry_spec = make_spec_absolute(spec, "search") if is_wikipedia_spec(spec) and not is_shuffled else ""
    return replace(_report_skipped_rows(search, summary), spec=entry_spec, index_root=index_root)


def _open_wikipedia_search(spec: str, index_root: Path | None) -> tuple[WikipediaSearch, SourceSummary]:
    from kgner.knowledge.wikipedia.loading import open_index_with_summary
    from kgner.knowledge.wikipedia.search import WikipediaSearch

    index, summary = open_index_with_summary(spec, index_root)
    return WikipediaSearch(index), summary


def _open_corpus(spec: str, index_root: Path | None) -> tuple[Corpus, SourceSummary]:
    from kgner.knowledge.corpus import Corpus, read_passages

    name = parse_builtin_name(spec, "search")
    user_path = None if name else _require_path(Path(spec).expanduser(), spec, "search")
    bundled_paths = [get_bundled_directory("examples") / "passages.jsonl"] if name in DEFAULT_NAMES else []
    paths = list_visible_files(user_path) if user_path else bundled_paths
    hashes = fingerprint_inputs = hash_files(paths)
    if name:
        fingerprint_inputs = [*hashes, *_prepare_builtin_graph(name)[0]]

    def read_corpus(skipped: list[str]) -> Iterator[Passage]:
        for path in get_catalog_entry(name).fetch() if name and not paths else paths:
            try:
                yield from read_passages(path, skipped)
            except InputError as error:
                if not (user_path and user_path.is_dir()):
                    raise
                skipped.append(str(error))
        check_files_unchanged(paths, hashes)
        if name in DEFAULT_NAMES:
            yield from map(_fact_to_passage, default_graph.read_example_facts())

    def build_index(directory: Path, skipped: list[str]) -> int:
        log.info("Indexing the corpus %s, once.", spec)
        facts = default_graph.generate_default_facts(name) if name in DEFAULT_NAMES else ()
        return Corpus.build(
            directory, read_corpus(skipped), ((fact.head, _fact_to_passage(fact)) for fact in facts if fact.guess)
        )

    return load_or_build_index(index_root, "corpus", name or Path(spec).name, fingerprint_inputs, build_index, Corpus)


def _fact_to_passage(fact: Fact) -> Passage:
    if fact.guess:
        return Passage(f"{fact.head}（词典：{fact.tail}）", "dictionary")
    return Passage(fact.to_sentence(), "facts.tsv")


def _require_path(path: Path, spec: str, kind: str) -> Path:
    if not spec or not path.exists():
        noun, forms = (
            ("graph", format_message("a file"))
            if kind == "graph"
            else ("corpus", format_message("a file, a directory"))
        )
        raise InputError(
            'there is no {noun} "{spec}". Give {forms} or one of: {builtin_names}.',
            noun=noun,
            spec=spec,
            forms=forms,
            builtin_names=", ".join(list_builtin_names(kind)),
        )
    return path


def _report_skipped_rows[T](knowledge_source: T, summary: SourceSummary) -> OpenedSource[T]:
    log_notes(summary.skipped, f"{summary.name}: rows skipped")
    return OpenedSource(knowledge_source, summary)
