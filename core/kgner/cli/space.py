"""`kgner space`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.cli.app import load_app_function


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("repository", metavar="OWNER/NAME")
    parser.add_argument("--zero-gpu", action="store_true", help="run on ZeroGPU, with its versions of Python and torch")
    parser.add_argument("--folder", metavar="DIR", help="write the Space's files here, and upload nothing")


def run(arguments: Namespace) -> None:
    if arguments.folder:
        load_app_function("write_space")(Path(arguments.folder), arguments.zero_gpu)
        print(f"The Space's files are in {arguments.folder}.")
    else:
        print(load_app_function("upload_space")(arguments.repository, arguments.zero_gpu))
