"""Options that several subcommands share."""

import argparse
from typing import Any

from kgner.base.errors import InputError
from kgner.cli.input_protection import PATH_SETTINGS, InputSpec
from kgner.inputs.config import DEFAULT_MODEL
from kgner.training.settings import parse_setting

DATA_HELP = "a labelled file, or a public set and its split, such as weibo:test"
MODEL_OPTION: dict[str, Any] = {
    "metavar": "M",
    "type": InputSpec,
    "default": DEFAULT_MODEL,
    "help": "a shipped name, directory or Hub id (default: %(default)s)",
}


def _parse_setting_argument(argument: str) -> tuple[str, Any]:
    try:
        name, value = parse_setting(argument)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return name, InputSpec(value) if name in PATH_SETTINGS else value


def add_knowledge_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--graph", metavar="G", type=InputSpec, help="a graph's name or file, zhwiki, wikidata, or none"
    )
    parser.add_argument(
        "--search",
        metavar="S",
        type=InputSpec,
        help="a corpus's name, file or directory, zhwiki, a web engine, or none",
    )


def add_runtime_options(parser: argparse.ArgumentParser, example_setting: str) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--set",
        dest="settings",
        type=_parse_setting_argument,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"change a setting, such as {example_setting}; may be repeated",
    )


def add_labels_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="L", help="labels, or labels with descriptions: 药物,疾病 or DRUG=药物,DIS=疾病"
    )


def add_tagging_options(parser: argparse.ArgumentParser) -> None:
    add_labels_option(parser)
    parser.add_argument(
        "--pattern",
        dest="patterns",
        action="append",
        metavar="LABEL=REGEX",
        help="also tag what matches; may be repeated",
    )
    add_runtime_options(parser, "k=1 or mask=false")
    parser.add_argument(
        "--precision",
        choices=("int8", "fp32", "fp16", "bf16"),
        help="default: fp32 for scoring; otherwise int8 on an x86 CPU, fp16 on a GPU",
    )


def add_link_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--link", action="store_true", help="link each entity to the list of --graph, or to zhwiki")
    parser.add_argument(
        "--link-to", metavar="G", type=InputSpec, help="link to this list, to zhwiki, or to LIST+zhwiki"
    )
    parser.add_argument(
        "--values", action="store_true", help="also tag dates, times and amounts, with normalized values"
    )


def add_call_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="P", help="keep only entities whose score is above P")
    parser.add_argument("--batch-size", type=int, metavar="N", help="the most texts or windows that are tagged at once")
