"""Converts Python 3.14 source to Python 3.12, the newest version that ZeroGPU offers.

Only syntax is converted. Comments and formatting are not preserved.
"""

import ast
from pathlib import Path

TARGET_VERSION = (3, 12)


def backport_source(source: str, filename: str = "<source>") -> str:
    """Return `source` with postponed annotations and with parenthesized `except` tuples.

    Args:
        source: The text of one module.
        filename: The name to report in a `SyntaxError`.

    Raises:
        SyntaxError: `source` uses syntax with no equivalent in `TARGET_VERSION`, such as a t-string.
    """
    module = ast.parse(source, filename)
    import_index = 0 if ast.get_docstring(module) is None else 1
    module.body.insert(import_index, ast.ImportFrom("__future__", [ast.alias("annotations")], 0))
    converted_source = ast.unparse(module) + "\n"
    ast.parse(converted_source, filename, feature_version=TARGET_VERSION)
    return converted_source


def backport_directory(directory: Path) -> None:
    """Rewrite every `*.py` file under `directory` in place with `backport_source`. Pass a copy of the source."""
    for path in directory.rglob("*.py"):
        path.write_text(backport_source(path.read_text(encoding="utf-8"), str(path)), encoding="utf-8")
