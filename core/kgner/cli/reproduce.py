"""`kgner reproduce`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.analysis.cells import load_shipped_cells
from kgner.base.errors import InputError
from kgner.base.paths import get_home_directory
from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.cli.shared import print_table
from kgner.reproduce.experiments import EXPERIMENTS, list_replaceable_names
from kgner.reproduce.report import run_experiment
from kgner.reproduce.runs import ExperimentRunner


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="without one, they are listed")
    parser.add_argument("--recipe", choices=("lora", "paper"), default="lora", help="default: %(default)s")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="runs for each cell (default: 1)")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="a data set or a row to run")
    parser.add_argument(
        "--use",
        type=InputSpec,
        action="append",
        default=[],
        metavar="NAME=PATH",
        help="your copy of ontonotes or unconventional (a directory), cn-dbpedia (a graph), or web (a search)",
    )
    parser.add_argument(
        "--from", dest="start", type=InputSpec, metavar="M", help="start each run from this model, or none"
    )
    parser.add_argument("--report", action="store_true", help="write the table from finished and shipped runs")
    parser.add_argument("--out", metavar="DIR", help="default: reproduce/ under KGNER_HOME")
    options.add_runtime_options(parser, "epochs=2")


def _get_output_directory(arguments: Namespace) -> Path:
    return Path(arguments.out) if arguments.out else get_home_directory() / "reproduce"


def get_output_paths(arguments: Namespace) -> list[Path]:
    return [_get_output_directory(arguments) / f"{arguments.experiment}{suffix}" for suffix in (".md", ".png")]


def run(arguments: Namespace) -> None:
    if arguments.experiment is None:
        rows = ([name, experiment.title, ", ".join(experiment.datasets)] for name, experiment in EXPERIMENTS.items())
        print_table(["experiment", "about", "data"], rows)
        print("\nShipped runs, which `kgner compare` and the app open by name:", *load_shipped_cells(), sep="\n")
        return
    replacements = {name: path for name, _, path in (pair.partition("=") for pair in arguments.use)}
    valid_names = list_replaceable_names()
    for name, path in replacements.items():
        if name not in valid_names or not path:
            raise InputError(f'--use cannot take "{name}". Write NAME=PATH, with one of: {", ".join(valid_names)}.')
    runner = ExperimentRunner(
        _get_output_directory(arguments),
        arguments.recipe,
        arguments.seeds,
        arguments.only,
        replacements,
        arguments.start,
        dict(arguments.settings),
        arguments.device,
        should_train=not arguments.report,
    )
    path = run_experiment(arguments.experiment, runner)
    print(f"{path.read_text(encoding='utf-8')}\nWritten to {path}")
