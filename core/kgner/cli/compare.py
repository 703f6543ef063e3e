"""`kgner compare`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.analysis.comparison import compare
from kgner.analysis.disagreement import DisagreementComparison
from kgner.analysis.gold_comparison import GoldComparison
from kgner.base.files import write_atomically
from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.eval import add_scoring_options, describe_scoring
from kgner.cli.input_protection import InputSpec
from kgner.cli.shared import get_tagger_settings, print_table
from kgner.draw import documents
from kgner.text.labels import parse_label_mapping


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "systems",
        nargs="+",
        type=InputSpec,
        metavar="SYSTEM",
        help="two to four, each a model, MODEL@GRAPH, MODEL@SEARCH, prediction file or cell:NAME; commas join seeds",
    )
    parser.add_argument(
        "--data", required=True, type=InputSpec, metavar="DATA", help=f"{options.DATA_HELP}; or texts without labels"
    )
    parser.add_argument("--no-gold", action="store_true", help="ignore the data's labels, and report where they differ")
    parser.add_argument("--html", type=Path, metavar="OUT", help="write a page with the sentences on which they differ")
    add_scoring_options(parser)


def get_output_paths(arguments: Namespace) -> list[Path]:
    return [arguments.html] if arguments.html else []


def run(arguments: Namespace) -> None:
    result = compare(
        *arguments.systems,
        data=arguments.data,
        mapping=parse_label_mapping(",".join(arguments.map)),
        gold=not arguments.no_gold,
        missing=arguments.missing,
        rule=arguments.rule,
        **get_tagger_settings(arguments),
    )
    log_notes(result.notes, "Labels that differ")
    if arguments.html:
        with write_atomically(arguments.html) as temporary_path:
            page = documents.render_html_document(f"Comparison on {Path(arguments.data).name}", result.to_html())
            temporary_path.write_text(page, "utf-8", "replace")
    if arguments.json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    header, *rows = result.build_table()
    print_table(header, rows, first_numeric_column=1)
    print(describe_scoring(result.task, [output.system for output in result.systems]))
    print(_format_pairs(result) if isinstance(result, GoldComparison) else _format_disagreements(result))


def _format_pairs(result: GoldComparison) -> str:
    template = "\n{summary}\nSentences fixed: {fixed:,}; broken: {broken:,}; wrong in both: {both_wrong:,}."
    return "\n".join(template.format(**pair) for pair in result.to_dict()["pairs"])


def _format_disagreements(result: DisagreementComparison) -> str:
    lines = ["", str(result)]
    for facet, title in {"kind": "By kind", "label": "By label", "string": "Most in dispute"}.items():
        if counts := result.count_by_facet(facet, 10):
            omitted_count = len(result.groups[facet]) - len(counts)
            top_counts = ", ".join(f"{value} {count:,}" for value, count in counts.items())
            lines.append(f"{title}: {top_counts}" + (f", and {omitted_count:,} more" if omitted_count else ""))
    return "\n".join(lines)
