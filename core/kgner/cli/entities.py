"""`kgner entities`"""

import json
import logging
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.cli.shared import get_link_option, get_tagger_settings, print_table, replace_control_characters
from kgner.data import load_data
from kgner.data.documents import is_document, read_files
from kgner.inputs.config import DEFAULT_MODEL, MAX_TEXT_LENGTH
from kgner.text.doc import Doc

if TYPE_CHECKING:
    from kgner.analysis.entities import EntityGroup, EntityTable
    from kgner.linking.linker import EntityLinker

_NEO4J_FILES = ("nodes.csv", "relationships.csv")
_MODEL_OPTIONS = ("search", "labels", "patterns", "values", "device", "precision", "settings")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=InputSpec,
        metavar="FILE",
        help="the output of kgner tag, or any labelled data; a document or a directory is tagged first",
    )
    format_group = parser.add_mutually_exclusive_group()
    format_group.add_argument("--json", action="store_true", help="write one JSON list")
    format_group.add_argument("--csv", action="store_true", help="write CSV")
    parser.add_argument("--html", type=Path, metavar="OUT", help="write a report with the co-occurrence graph")
    parser.add_argument("--graphml", type=Path, metavar="OUT", help="write the co-occurrence graph as GraphML")
    parser.add_argument("--neo4j", type=Path, metavar="DIRECTORY", help="write CSV files for neo4j-admin")
    parser.add_argument("--part", action="append", default=[], metavar="NAME", help="give a spelling its own row")
    parser.add_argument("--merge", action="append", default=[], nargs=2, metavar="NAME", help="merge two rows")
    parser.add_argument("--model", metavar="M", type=InputSpec, help="tag FILE with this model first")
    options.add_link_options(parser)
    options.add_knowledge_options(parser)
    options.add_tagging_options(parser)


def get_output_paths(arguments: Namespace) -> list[Path]:
    neo4j_paths = [arguments.neo4j / name for name in _NEO4J_FILES] if arguments.neo4j else []
    return [*filter(None, (arguments.html, arguments.graphml)), *neo4j_paths]


def run(arguments: Namespace) -> None:
    from kgner.analysis.entities import EntityTable
    from kgner.knowledge.sources import open_graph

    _check_output_paths(arguments)
    path, file_errors = Path(arguments.file), list[str]()
    if arguments.model or path.is_dir() or is_document(path):
        docs, linker = _tag_files(arguments, file_errors)
    else:
        docs, linker = _read_tagged_file(arguments)
    graph = open_graph(arguments.graph or "none")
    table = EntityTable(docs, None if graph is None else graph.source, linker=linker)
    for text in arguments.part:
        for name in table.find_names(text):
            table.separate_name(name)
    for left_text, right_text in arguments.merge:
        first_name, *other_names = table.find_names(left_text) + table.find_names(right_text)
        for name in other_names:
            table.merge_entities(first_name, name)
    entities = table.list_entities()
    if get_output_paths(arguments):
        _write_files(arguments, entities)
    if arguments.json:
        print(json.dumps([entity.to_dict(table.has_links) for entity in entities], ensure_ascii=False))
    elif arguments.csv:
        sys.stdout.write(table.to_csv())
    elif not get_output_paths(arguments):
        _print_entities(table, entities)
    if file_errors:
        raise InputError("\n  ".join([f"Files that could not be read: {len(file_errors):,}", *file_errors]))


def _check_output_paths(arguments: Namespace) -> None:
    """Report an unusable path before the texts are tagged."""
    paths = get_output_paths(arguments)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("two outputs have the same path. Give each its own.")
    if arguments.neo4j and arguments.neo4j.is_file():
        raise InputError("{path}: this is a file. Give --neo4j a directory.", path=arguments.neo4j)
    for path in paths:
        if path.is_dir():
            raise InputError("{path}: this is a directory. Give the path of a file.", path=path)


def _tag_files(arguments: Namespace, file_errors: list[str]) -> tuple[list[Doc], EntityLinker | None]:
    from kgner.tagging.loading import load

    notes: list[str] = []
    input_docs = list(read_files([Path(arguments.file)], MAX_TEXT_LENGTH, notes, file_errors))
    log_notes(notes, "Notes on the input")
    tagger = load(arguments.model or DEFAULT_MODEL, **get_tagger_settings(arguments))
    link = get_link_option(arguments)
    linker = tagger.open_linker(link) if link else None
    results = tagger.stream((doc.text for doc in input_docs), link=linker or False)
    progress = tqdm(results, total=len(input_docs), unit=" texts", delay=2, disable=None)
    docs = [replace(doc, readings=(), fields=source.fields) for doc, source in zip(progress, input_docs, strict=True)]
    return docs, linker


def _read_tagged_file(arguments: Namespace) -> tuple[list[Doc], EntityLinker | None]:
    from kgner.knowledge.wikipedia import is_wikipedia_indexed
    from kgner.linking.loading import DEFAULT_LINK_SPEC, list_linkable_parts, open_linker

    if any(getattr(arguments, name) for name in _MODEL_OPTIONS):
        raise InputError(
            "{path}: an option for tagging was given, but nothing is tagged. Add --model.", path=arguments.file
        )
    dataset = load_data(arguments.file, allow_unlabelled=True)
    if not dataset.is_labelled:
        raise InputError(
            "{path}: its texts have no entities yet. Run kgner tag on it first, or add --model.", path=arguments.file
        )
    docs, parts = dataset.log_notes_and_get_docs(), list_linkable_parts(arguments.graph or "")
    if get_link_option(arguments):
        linker = open_linker(arguments.link_to or "+".join(parts) or DEFAULT_LINK_SPEC)
        return [linker.link_document(doc, add_mentions=False) for doc in docs], linker
    links = [span.link for doc in docs for span in doc.entities if span.link]
    if any(link.is_wikipedia for link in links):
        if is_wikipedia_indexed(DEFAULT_LINK_SPEC):
            parts.append(DEFAULT_LINK_SPEC)
        elif not parts:
            logging.getLogger("kgner").warning("The links have no definitions here. Run kgner data fetch zhwiki.")
    return docs, open_linker("+".join(parts)) if links and parts else None


def _write_files(arguments: Namespace, entities: list[EntityGroup]) -> None:
    from kgner.analysis.cooccurrence import CooccurrenceGraph
    from kgner.analysis.entities_export import render_graphml, render_neo4j_files
    from kgner.analysis.entities_report import render_entity_report

    graph = CooccurrenceGraph.from_entities(entities)
    contents: dict[Path, str] = {}
    if arguments.html:
        contents[arguments.html] = render_entity_report(graph)
    if arguments.graphml:
        contents[arguments.graphml] = render_graphml(graph)
    if arguments.neo4j:
        contents |= {arguments.neo4j / name: content for name, content in render_neo4j_files(graph).items()}
    for path, content in contents.items():
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content.encode("utf-8", "replace"))
    summary = f"{len(entities):,} entities and {len(graph.edges):,} co-occurring pairs"
    print(f"Wrote {summary} to {', '.join(map(str, contents))}.", file=sys.stderr)


def _print_entities(table: EntityTable, entities: list[EntityGroup]) -> None:
    text_columns = ["entity", "label", "aliases", *(["link", "definition"] if table.has_links else [])]
    rows = []
    for entity in entities:
        link_name = entity.link.name if entity.link else ""
        cells = [entity.text, entity.label, "、".join(entity.aliases), link_name, entity.definition]
        counts = (len(entity.mentions), len(entity.document_ids))
        rows.append([*map(replace_control_characters, cells[: len(text_columns)]), *(f"{count:,}" for count in counts)])
    print_table([*text_columns, "mentions", "documents"], rows, first_numeric_column=len(text_columns))
