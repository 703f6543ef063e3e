"""`kgner convert`"""

import sys
from argparse import ArgumentParser, Namespace

from kgner.base.report import log_notes
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.data import load_data
from kgner.data.formats.offsets import OFFSET_CONVENTIONS
from kgner.data.formats.writers import WRITERS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=InputSpec, metavar="FILE", help=options.DATA_HELP)
    parser.add_argument("--to", required=True, choices=WRITERS)
    parser.add_argument(
        "--offsets", choices=OFFSET_CONVENTIONS, help="the unit of the file's offsets, if it is ambiguous"
    )
    parser.add_argument("--unfinished", action="store_true", help="also write unfinished texts, marked as such")


def run(arguments: Namespace) -> None:
    dataset = load_data(arguments.file, offsets=arguments.offsets, allow_unlabelled=arguments.unfinished)
    entries = [entry for entry in dataset.entries if entry.finished or arguments.unfinished]
    hint = ["To keep them, add --unfinished."] if len(entries) < len(dataset.entries) else []
    log_notes(dataset.notes + hint, f"{dataset.name}: notes")
    notes: list[str] = []
    sys.stdout.writelines(WRITERS[arguments.to](entries, notes))
    log_notes(notes, f"What {arguments.to} cannot hold")
