"""`kgner serve`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from kgner.cli import options
from kgner.cli.app import load_app_function


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: GRADIO_SERVER_PORT, or the first free one from 7860")
    parser.add_argument(
        "--host", default="127.0.0.1", help="a non-loopback host needs accounts, KGNER_PASSWORD or --public"
    )
    parser.add_argument("--public", action="store_true", help="as on a Space: a temporary workspace for each user")
    parser.add_argument("--open", action="store_true", help="open it in a browser")
    parser.add_argument(
        "--model", metavar="M", action="append", default=[], help="offer this model too; may be repeated"
    )
    options.add_knowledge_options(parser)


def run(arguments: Namespace, serve: Callable[..., None] | None = None) -> None:
    (serve or load_app_function("serve"))(
        arguments.port,
        arguments.model,
        arguments.graph,
        arguments.search,
        arguments.open,
        arguments.host,
        arguments.public,
    )
