"""`kgner tag`"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from tqdm import tqdm

from kgner.base.errors import InputError, SourceError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.cli.resumable_output import check_replaceable, list_partial_files, open_resumable_output
from kgner.cli.shared import get_call_options, get_link_option, get_tagger_settings, replace_control_characters
from kgner.data.documents import get_page_number, read_files
from kgner.data.formats.texts import stream_texts
from kgner.data.formats.writers import to_json_line
from kgner.inputs.config import MAX_TEXT_LENGTH
from kgner.tagging.output_records import get_result_fields, merge_result
from kgner.text.doc import Doc
from kgner.text.palette import assign_colours

if TYPE_CHECKING:
    from kgner.tagging.effects import EvidenceEffect
    from kgner.tagging.tagger import Tagger


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=InputSpec,
        metavar="PATH",
        help="one text per line, JSON Lines, CSV, Excel, DOCX, PDF, HTML, Markdown or a directory (default: stdin)",
    )
    parser.add_argument("--model", **options.MODEL_OPTION)
    parser.add_argument("--out", type=Path, metavar="OUT", help="write JSON Lines here; an interrupted run resumes")
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file that kgner did not write")
    parser.add_argument("--explain", action="store_true", help="report which fact or passage changed each entity")
    options.add_knowledge_options(parser)
    options.add_tagging_options(parser)
    options.add_call_options(parser)
    options.add_link_options(parser)


def get_output_paths(arguments: Namespace) -> list[Path]:
    return [arguments.out, *list_partial_files(arguments.out)] if arguments.out else []


def run(arguments: Namespace) -> None:
    from kgner.tagging.loading import load

    if arguments.out:
        check_replaceable(arguments.out, arguments.overwrite)
    notes: list[str] = []
    file_errors: list[str] = []
    is_interactive = not arguments.paths and sys.stdin.isatty()
    input_docs = _prompt_for_texts() if is_interactive else _read_inputs(arguments.paths, notes, file_errors)
    tagger = load(arguments.model, **get_tagger_settings(arguments))
    call_options = get_call_options(arguments)
    tagger.stream((), **call_options)  # reports invalid options before any output is opened
    if link := get_link_option(arguments):
        call_options["link"] = tagger.open_linker(link)
    with ExitStack() as stack:
        output = sys.stdout
        if arguments.out:
            linker_fingerprints = [call_options["link"].fingerprint] if link else []
            run_fingerprint = compute_fingerprint(
                tagger.fingerprint, arguments.explain, arguments.threshold, *linker_fingerprints
            )
            output, input_docs = stack.enter_context(
                open_resumable_output(arguments.out, run_fingerprint, input_docs, arguments.overwrite)
            )
        text_count, errors = _write_results(
            tagger, input_docs, output, arguments.explain, is_interactive, **call_options
        )
    log_notes(notes, "Notes on the input")
    if errors:
        summary = (
            f'{len(errors):,} of {text_count:,} texts were not tagged, and have an "error". The first: {errors[0]}'
        )
        if len(errors) == text_count:
            raise SourceError(summary)
        logging.getLogger("kgner").warning("%s", summary)
    if file_errors:
        raise InputError("\n  ".join([f"Files that could not be read: {len(file_errors):,}", *file_errors]))


def _read_inputs(paths: Sequence[str], notes: list[str], file_errors: list[str]) -> Iterator[Doc]:
    if paths in ([], ["-"]):
        docs = stream_texts(sys.stdin.buffer, "standard input", MAX_TEXT_LENGTH)
    else:
        docs = read_files([Path(path) for path in paths], MAX_TEXT_LENGTH, notes, file_errors)
    return chain(list(islice(docs, 1)), docs)  # reading one document reports an invalid file before the model loads


def _prompt_for_texts() -> Iterator[Doc]:
    print("Type a text and press Enter. Ctrl-D ends.", file=sys.stderr)
    return (Doc(line.rstrip("\n")) for line in sys.stdin)


def _write_results(
    tagger: Tagger, input_docs: Iterator[Doc], output: TextIO, explain: bool, is_interactive: bool, **call_options: Any
) -> tuple[int, list[str]]:
    """Tag and write each document. Return the number of texts, and the error of each one that was rejected."""
    input_docs, lookahead_docs = tee(input_docs)
    texts = (doc.text for doc in lookahead_docs)
    batches = ([text] for text in texts) if is_interactive else [texts]
    results = chain.from_iterable(tagger.stream_results(batch, **call_options) for batch in batches)
    palette = assign_colours(tagger.labels)
    text_count, errors = 0, []
    for doc in tqdm(results, unit=" texts", delay=2, disable=output.isatty() or None):
        input_doc, effects = next(input_docs), []
        text_count += 1
        if isinstance(doc, Doc):
            result = get_result_fields(doc)
            for entity in result["entities"]:
                if page_number := get_page_number(input_doc, entity["start"]):
                    entity["page"] = page_number
            if explain:
                effects = tagger.explain(doc)
                result["explanation"] = [effect.to_dict() | {"summary": str(effect)} for effect in effects]
        else:
            errors.append(str(doc))
            doc, result = input_doc, {"entities": [], "error": errors[-1]}
        if output.isatty():
            _print_highlighted(doc, effects, palette, result.get("error", ""))
        else:
            output.write(to_json_line(merge_result({"text": input_doc.text, **input_doc.fields}, result)))
    return text_count, errors


def _print_highlighted(doc: Doc, effects: Sequence[EvidenceEffect], palette: dict[str, str], error: str) -> None:
    from rich.console import Console
    from rich.text import Text

    line, offset = Text(), 0
    for span in doc.outermost().entities:
        line.append(replace_control_characters(doc.text[offset : span.start]))
        line.append(replace_control_characters(span.text), f"bold underline {palette[span.label]}")
        score = "" if span.score is None else f" {span.score:.2f}"
        target = f" → {span.link.name}" if span.link else f" = {span.value}" if span.value else ""
        line.append(replace_control_characters(f"[{span.label}{score}{target}]"), palette[span.label])
        offset = span.end
    line.append(replace_control_characters(doc.text[offset:]))
    for effect in effects:
        style = "" if effect.outcome in ("found", "removed") else "dim"
        line.append(f"\n  {replace_control_characters(str(effect))}", style)
    if error:
        line.append(f"\n  {replace_control_characters(error)}", "red")
    Console().print(line, soft_wrap=True)
