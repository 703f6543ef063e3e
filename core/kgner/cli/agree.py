"""`kgner agree`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.annotation import agreement
from kgner.base.errors import InputError
from kgner.base.report import log_notes
from kgner.cli.shared import print_table
from kgner.data import formats
from kgner.data.formats.dataset import Dataset
from kgner.data.formats.project import read_project

MAX_CONFUSIONS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="one file per annotator, or one project or file with several annotators",
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(arguments: Namespace) -> None:
    paths = [Path(name) for name in arguments.files]
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [f"{number}:{path}" for number, path in enumerate(paths, 1)]
    datasets = {name: _read_dataset(path, len(paths) == 1) for name, path in zip(names, paths, strict=True)}
    result = agreement.compute_dataset_agreement(datasets)
    if not result.pairs:
        raise InputError(
            "no text was finished by two annotators. Give two files of the same texts, or a project with an overlap."
        )
    if arguments.json:
        print(json.dumps(result.to_dict(), ensure_ascii=False))
        return
    pairs = [(pair.annotator_a, pair.annotator_b, f"{pair.text_count:,}", f"{pair.f1:.2f}") for pair in result.pairs]
    print_table(("A", "B", "texts in common", "F1"), [*pairs, ("all", "", "", f"{result.f1:.2f}")], 2)
    print()
    label_rows = (
        (name, f"{counts.gold + counts.predicted:,}", f"{counts.f1:.2f}")
        for name, counts in result.counts_by_label.items()
    )
    print_table(("label", "spans", "F1"), label_rows, 1)
    if confusions := result.confusions.most_common(MAX_CONFUSIONS):
        print()
        rows = ((a, "different boundary" if a == b else b or "no entity", f"{count:,}") for (a, b), count in confusions)
        print_table(("label", "confused with", "count"), rows, 2)


def _read_dataset(path: Path, is_only_input: bool) -> Dataset:
    """A single project is compared by sentence, as in the app, so that partly finished documents count."""
    if is_only_input and path.suffix.lower() == ".sqlite" and path.is_file():
        return read_project(path, by_sentence=True)
    dataset = formats.read_dataset(path, allow_unlabelled=True)
    log_notes(dataset.notes, f"{path}: notes")
    return dataset
