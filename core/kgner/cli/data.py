"""`kgner data`"""

from argparse import ArgumentParser, Namespace

from kgner.base.errors import InputError
from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.cli.shared import print_table
from kgner.data import load_data
from kgner.data.catalog import get_catalog_entry, load_catalog
from kgner.inputs.config import ModelConfig
from kgner.knowledge.source_specs import WIKIPEDIA_SNAPSHOTS, is_wikipedia_spec, list_wikipedia_parts


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="list each with its licence terms")
    actions.add_parser("fetch", help="download and verify; Wikipedia is also indexed").add_argument(
        "names", nargs="+", metavar="NAME"
    )
    index_parser = actions.add_parser("index", help="index a graph or corpus; show its size, skipped rows and coverage")
    options.add_knowledge_options(index_parser)
    index_parser.add_argument("--data", type=InputSpec, metavar="DATA", help="measure the coverage of this data")


def run(arguments: Namespace) -> None:
    {"list": _list_sources, "fetch": _fetch_sources, "index": _index_source}[arguments.action](arguments)


def _list_sources(arguments: Namespace) -> None:
    from kgner.knowledge.wikipedia import is_wikipedia_indexed
    from kgner.knowledge.wikipedia.snapshots import LICENSE_NAME, SNAPSHOTS

    rows = [(entry.name, entry.kind, entry.is_fetched, entry.about, entry.terms) for entry in load_catalog().values()]
    rows += [
        (name, "graph, corpus", is_wikipedia_indexed(name), snapshot.about, LICENSE_NAME)
        for name, snapshot in SNAPSHOTS.items()
    ]
    print_table(
        ["name", "kind", "here", "about", "terms"],
        ([name, kind, "yes" if is_fetched else "no", about, terms] for name, kind, is_fetched, about, terms in rows),
    )


def _fetch_sources(arguments: Namespace) -> None:
    entries = {
        name: None if is_wikipedia_spec(name) else get_catalog_entry(name, WIKIPEDIA_SNAPSHOTS)
        for name in arguments.names
    }
    for name, entry in entries.items():
        if entry is None:
            _fetch_wikipedia(name)
            continue
        _print_credit(name, entry.about, entry.credit, entry.terms)
        paths = entry.fetch()
        print(f"  In {entry.directory}, with SHA-256 checked: {', '.join(path.name for path in paths)}")


def _fetch_wikipedia(spec: str) -> None:
    from kgner.knowledge.wikipedia.loading import open_index_with_summary
    from kgner.knowledge.wikipedia.snapshots import CREDIT, LICENSE_NAME, get_snapshot

    snapshot = get_snapshot(spec)
    _print_credit(spec, snapshot.about if snapshot else "an export of Wikipedia", CREDIT, LICENSE_NAME)
    index, summary = open_index_with_summary(spec)
    log_notes(summary.skipped, f"{summary.name}: rows skipped")
    print(f"  Indexed in {index.directory}: {summary.size:,} entities")


def _print_credit(name: str, about: str, credit: str, terms: str) -> None:
    print(f"{name}: {about}\n  Credit: {credit}\n  Terms: {terms}", flush=True)


def _index_source(arguments: Namespace) -> None:
    from kgner.inputs.coverage import measure_coverage
    from kgner.inputs.factory import open_preprocessor

    if bool(arguments.graph) == bool(arguments.search):
        raise InputError("kgner data index takes exactly one source. Pass either --graph or --search.")
    config = (
        ModelConfig.from_settings(arch="kgner", graph=arguments.graph)
        if arguments.graph
        else ModelConfig.from_settings(arch="fusion", search=arguments.search)
    )
    reader = open_preprocessor(config)
    if (summary := reader.summary) and summary.size is not None:
        unit = "facts" if arguments.graph else "passages"
        if list_wikipedia_parts(arguments.graph or "", "graph"):
            unit = "entries"  # an entity of Wikipedia counts once, whatever its number of facts
        print(f"{summary.name}: {summary.size:,} {unit}; rows skipped: {len(summary.skipped):,}")
        print("".join(f"  {note}\n" for note in summary.skipped), end="")
    if arguments.data:
        print(f"{arguments.data}: {measure_coverage(reader, load_data(arguments.data).log_notes_and_get_docs())}")
