"""`kgner train`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from kgner.cli import options
from kgner.cli.input_protection import InputSpec
from kgner.inputs.config import Arch
from kgner.training.card import describe_dev_score
from kgner.training.settings import DEFAULT_SETTINGS, PRESETS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--arch", choices=get_args(Arch), help="default: that of --from, or bert")
    parser.add_argument("--train", type=InputSpec, metavar="DATA", help=options.DATA_HELP)
    parser.add_argument(
        "--unlabelled", type=InputSpec, metavar="TEXTS", help="texts for the model to label and learn from"
    )
    parser.add_argument(
        "--distil", type=InputSpec, metavar="TEXTS", help="make the model of --from faster, on these unlabelled texts"
    )
    options.add_labels_option(parser)
    parser.add_argument(
        "--dev", type=InputSpec, metavar="DATA", help="selects the best epoch (default: a tenth of --train)"
    )
    parser.add_argument(
        "--from",
        dest="start",
        type=InputSpec,
        metavar="M",
        help="start from this model, or none (default: general-open, for labels of your own)",
    )
    parser.add_argument(
        "--epochs", type=int, metavar="N", help=f"default: {DEFAULT_SETTINGS['epochs']}, or more for little data"
    )
    parser.add_argument("--seed", type=int, metavar="N", help=f"default: {DEFAULT_SETTINGS['seed']}")
    parser.add_argument("--preset", choices=PRESETS, help="default: a LoRA adapter")
    parser.add_argument("--out", required=True, metavar="DIR", help="the checkpoint's directory")
    options.add_knowledge_options(parser)
    options.add_runtime_options(parser, "lr=3e-4")


def get_output_paths(arguments: Namespace) -> list[Path]:
    """A checkpoint's directory may also hold inputs, such as its graph, so only the trainer's own files count."""
    patterns = ("config.json", "README.md", "progress.json", "stop", "*.safetensors", "scout/**/*", ".teacher/**/*")
    return [path for pattern in patterns for path in Path(arguments.out).glob(pattern)]


def run(arguments: Namespace) -> None:
    from kgner.training.trainer import train

    overrides = {name: getattr(arguments, name) for name in ("arch", "graph", "search", "epochs", "seed")}
    checkpoint = train(
        arguments.train,
        arguments.out,
        dev=arguments.dev,
        start=arguments.start,
        labels=arguments.labels,
        unlabelled=arguments.unlabelled,
        distil=arguments.distil,
        preset=arguments.preset,
        device=arguments.device,
        **overrides | dict(arguments.settings),
    )
    summary = "" if arguments.distil else f" {describe_dev_score(checkpoint)}"
    print(f"{checkpoint.directory} holds the model.{summary}")
