"""Helpers that several subcommands use."""

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

_TAGGER_OPTIONS = ("graph", "search", "labels", "patterns", "values", "device", "precision")


def get_tagger_settings(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments for `kgner.load`. `--set` overrides the dedicated options."""
    settings = {name: value for name in _TAGGER_OPTIONS if (value := getattr(arguments, name, None))}
    return settings | dict(arguments.settings)


def get_call_options(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments for `Tagger.stream`."""
    return {"threshold": arguments.threshold, "batch_size": arguments.batch_size}


def get_link_option(arguments: Namespace) -> bool | str:
    """Return the argument `link` of `Tagger.stream`."""
    return arguments.link_to or arguments.link


def replace_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret as commands with U+FFFD."""
    return re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", "\ufffd", text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], first_numeric_column: int | None = None) -> None:
    """Print an aligned table. Columns from the index `numbers_from` on are right-justified."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(header):
        is_numeric = first_numeric_column is not None and index >= first_numeric_column
        table.add_column(name, justify="right" if is_numeric else "left", overflow="fold", no_wrap=index == 0)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)
