"""The `kgner` command. Only the selected subcommand's module is imported, which keeps `--help` fast.

A subcommand module defines `add_arguments(parser)` and `run(arguments)`. If it can replace files, it also defines
`get_output_paths(arguments)`, and `main` refuses to run it when one of those paths is an input.
"""

import argparse
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from kgner.base.errors import KgnerError
from kgner.base.messages import serialize_message

COMMANDS = {
    "serve": "start the app, on 127.0.0.1 by default",
    "tag": "tag texts, records or documents: JSON Lines when piped, colours on a terminal",
    "bulk": "tag a corpus of JSON Lines or Parquet on a Ray cluster",
    "eval": "score a model, or another tool's predictions",
    "compare": "compare two to four systems on the same data",
    "entities": "list the distinct entities of a tagged file, most mentioned first",
    "train": "train a model; the same command resumes an interrupted run",
    "data": "list, download and index public data sets, graphs and corpora",
    "convert": "write labelled data in another format, to standard output",
    "agree": "measure inter-annotator agreement, in files or in a project",
    "account": "create and change the accounts of a team",
    "reproduce": "run an experiment of the papers; the same command resumes it",
    "export": "export a model to ONNX, or upload it to the Hub",
    "space": "upload the app as a Hugging Face Space",
}
_RESUMABLE_COMMANDS = ("train", "reproduce", "eval", "compare")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="kgner", description="Chinese named entities, with outside knowledge.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, description in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=description, description=description)
        if name in argv[:1]:
            import_module(f"kgner.cli.{name}").add_arguments(subparser)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None, **dependencies: object) -> int:
    """Run one subcommand, and print any user-facing failure as a one-line message.

    Args:
        argv: The arguments after the program name; `sys.argv[1:]` by default.
        **dependencies: Passed to the subcommand's `run`. A checkout that is not installed passes `serve` this way.

    Returns:
        The exit status: 0 on success, 1 on failure, 130 after Ctrl-C.
    """
    from kgner.cli.input_protection import check_outputs_are_not_inputs

    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    logger, handler = logging.getLogger("kgner"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        command = import_module(f"kgner.cli.{arguments.command}")
        output_paths = command.get_output_paths(arguments) if hasattr(command, "get_output_paths") else ()
        check_outputs_are_not_inputs(arguments, output_paths)
        command.run(arguments, **dependencies)
        sys.stdout.flush()
    except BrokenPipeError:  # the downstream process, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KgnerError as error:
        return _print_error(str(error))
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        return _print_error(f"{location}{error.strerror or error}. Check the path, its permissions and the free space.")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        return _print_error("there is not enough memory. Free some, or use a lower batch_size.")
    except KeyboardInterrupt:
        is_resumable = arguments.command in _RESUMABLE_COMMANDS or (arguments.command == "tag" and arguments.out)
        print("\nkgner: interrupted." + (" Run the same command to resume." if is_resumable else ""), file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _print_error(message: str) -> int:
    print(f"kgner: {message}", file=sys.stderr)
    if error_file := os.environ.get("KGNER_ERROR_FILE"):  # set by the app, which translates a training run's error
        with suppress(OSError):
            Path(error_file).write_text(serialize_message(message), "utf-8", "backslashreplace")
    return 1
