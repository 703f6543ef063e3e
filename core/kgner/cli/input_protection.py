"""Refuses a command whose output would replace one of its inputs.

Files are compared by device and inode, so symbolic links, hard links, case-insensitive names and shell redirections
are all recognised.
"""

import json
import os
import re
import stat
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from kgner.base.errors import InputError
from kgner.base.paths import get_bundled_directory

_SPEC_SEPARATOR = re.compile(r"[+,@=#]|(?<![^+,@=])(?:shuffled|spacy|zhwiki):")
_MODEL_FILE = re.compile(
    r"config\.json|README\.md|merges\.txt|(tokenizer|vocab|special_tokens).*|.*\.(safetensors|model)"
)
PATH_SETTINGS = ("graph", "search", "backbone", "helper", "scout")
_MAX_SEGMENTS_IN_PATH = 8


class InputSpec(str):
    """The argparse `type` of every argument that can name an input: a path, or a specification that contains paths."""


def check_outputs_are_not_inputs(arguments: Namespace, output_paths: Iterable[Path]) -> None:
    """Check `output_paths` and standard output against standard input and every `InputSpec` in `arguments`.

    Raises:
        InputError: An output is an existing file that the command reads.
    """
    outputs = {_get_file_id(path): str(path) for path in output_paths} | {_get_file_id(sys.stdout): "standard output"}
    outputs.pop(None, None)
    if not outputs:
        return
    inputs: list[Path | IO[Any]] = [sys.stdin]
    for spec in _find_input_specs(list(vars(arguments).values())):
        inputs += _list_input_files(spec, set())
    for source in inputs:
        if output_name := outputs.get(_get_file_id(source)):
            input_name = source if isinstance(source, Path) else "standard input"
            raise InputError(
                f"{output_name}: this output would replace an input of the command ({input_name}). "
                "Choose another output path."
            )


def _get_file_id(file: Path | IO[Any]) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, or None for anything else."""
    with suppress(OSError, ValueError, AttributeError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _find_input_specs(value: object) -> Iterator[str]:
    if isinstance(value, InputSpec):
        yield value
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _find_input_specs(element)


def _list_candidate_paths(spec: str) -> Iterator[str]:
    """Yield the substrings of `spec` between separators. A file name may itself contain separators."""
    yield spec
    separators = [(0, 0), *(match.span() for match in _SPEC_SEPARATOR.finditer(spec)), (len(spec), len(spec))]
    for first in range(len(separators)):
        for end, _ in separators[first + 1 : first + 1 + _MAX_SEGMENTS_IN_PATH]:
            yield spec[separators[first][1] : end]


def _list_input_files(spec: str, visited: set[Path], base_directory: Path = Path()) -> Iterator[Path]:
    for candidate in filter(None, _list_candidate_paths(spec)):
        shipped_paths = [get_bundled_directory("checkpoints") / candidate] if re.fullmatch(r"[\w-]+", candidate) else []
        for path in (base_directory / os.path.expanduser(candidate), *shipped_paths):  # noqa: PTH111
            # The os.path functions, unlike pathlib's, accept any string.
            if os.path.isfile(path):  # noqa: PTH113
                yield path
            elif os.path.isdir(path) and path.resolve() not in visited:  # noqa: PTH112
                visited.add(path.resolve())
                yield from _list_directory_inputs(path, visited)


def _list_directory_inputs(directory: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield every file of a corpus; for a model, its own files and the knowledge that its configuration names."""
    if not (directory / "config.json").is_file():
        # An empty file has nothing to lose, and the shell has just created one for `kgner tag . > out.jsonl`.
        yield from (path for path in directory.rglob("*") if path.is_file() and path.stat().st_size)
        return
    yield from (path for path in directory.iterdir() if _MODEL_FILE.fullmatch(path.name))
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # loading reports a damaged file
        config = json.loads((directory / "config.json").read_bytes())["model"]
        for key in PATH_SETTINGS:
            yield from _list_input_files(config.get(key, ""), visited, directory)
