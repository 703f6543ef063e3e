"""Parses JSON Lines and JSON arrays into records, each with the number of its first line."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from kgner.base.errors import InputError
from kgner.base.files import iter_lines
from kgner.base.messages import format_message

type LineReporter = Callable[[int, str], None]  # receives a line number and a message
type NumberedRecords = Iterator[tuple[int, Any]]
_FILLER = re.compile(r"(?:[\s,\ufeff]+|(?://|#|```)[^\n]*)*")  # whitespace, commas, comments and Markdown fences
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_ARRAY_END = r"\][ \t]*(?:[\],\r\n]|$)"
_FIRST_VALUE = re.compile(rf"""(?:\[\s*)*\{{\s*["'}}]|(?:\[\s*)+(?:{_STRING}\s*,|(?:{_STRING}\s*)?{_ARRAY_END})""")
_RECORD_ARRAY_START = re.compile(r"\[\s*[\[{\]]")
_DECODER = json.JSONDecoder()


def make_reporter(name: str, messages: list[str]) -> LineReporter:
    """Return a function that appends `name:line_number: message` to `messages`."""
    return lambda line_number, message: messages.append(
        format_message("{name}:{line_number}: {message}", name=name, line_number=line_number, message=message)
    )


def _skip_filler(text: str, position: int = 0) -> int:
    return _FILLER.match(text, position).end()  # type: ignore[union-attr]


def is_json(text: str) -> bool:
    return bool(_FIRST_VALUE.match(text, _skip_filler(text)))


def parse_value(text: str) -> Any:
    """Parse JSON or a Python literal. Raises `ValueError` if `text` is neither."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        try:
            with warnings.catch_warnings(action="ignore"):
                return json.loads(json.dumps(ast.literal_eval(text.strip())))
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            raise ValueError(_describe_error(error)) from error


def parse_embedded_json(cell: Any) -> Any:
    """Return the list or mapping that the string `cell` encodes, or else `cell` itself."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            is_numpy_array = re.match(r"\['[^']*'\s+['\"]", cell)  # NumPy prints arrays without commas
            return parse_value(re.sub(r"""('[^']*'|"[^"]*")\s*""", r"\1,", cell) if is_numpy_array else cell)
    return cell


def _describe_error(error: Exception) -> str:
    return getattr(error, "msg", format_message("it is nested too deeply, or a number is too long")).removesuffix(
        " starting at"
    )


def is_json_lines(lines: Iterable[str]) -> bool:
    """Return whether the first non-empty line, or the second if the first is malformed, is a complete value."""
    first_lines = list(islice((line.strip() for line in lines if _skip_filler(line) < len(line)), 2))
    if len(first_lines) == 1 and _RECORD_ARRAY_START.match(first_lines[0]):
        return False
    for line in first_lines:
        try:
            return isinstance(parse_value(line.removeprefix("\ufeff").removesuffix(",")), dict | list)
        except ValueError:
            if line.endswith((",", "[", "{")):
                return False
    return False


def parse_json_records(text: str, name: str, on_error: LineReporter | None = None) -> NumberedRecords:
    """Yield `(line_number, value)` for each record of JSON Lines or of a JSON array.

    Args:
        text: The file's content.
        name: The file name for messages.
        on_error: Receives each malformed line of JSON Lines, which is then skipped.

    Raises:
        InputError: A record is malformed, and `on_error` is None or the file is not JSON Lines.
    """
    if is_json_lines(iter_lines(text)):
        return parse_json_lines(iter_lines(text), name, on_error)
    return _parse_multiline_records(text, name)


def parse_json_lines(lines: Iterable[str], name: str, on_error: LineReporter | None = None) -> NumberedRecords:
    """Like `parse_json_records`, for a stream of JSON Lines."""
    for line_number, line in enumerate(lines, 1):
        if not line.startswith("{"):
            line = line[_skip_filler(line) :]
        if not line:
            continue
        try:
            yield line_number, parse_value(line.rstrip().removesuffix(","))
        except ValueError as error:
            if on_error is None:
                raise InputError(
                    "{name}:{line_number}: {syntax_error}",
                    name=name,
                    line_number=line_number,
                    syntax_error=_format_syntax_error(error),
                ) from error
            on_error(line_number, _format_syntax_error(error))


def _format_syntax_error(cause: object) -> str:
    return format_message("this is not valid JSON ({cause}). Fix or remove the record.", cause=cause)


def _parse_multiline_records(text: str, name: str) -> NumberedRecords:
    """Decode an array one element at a time, so that memory holds one record."""
    position, line_number, previous_position, is_in_array = 0, 1, 0, False
    while (position := _skip_filler(text, position)) < len(text):
        if text[position] == "]" if is_in_array else _RECORD_ARRAY_START.match(text, position):
            position, is_in_array = position + 1, not is_in_array
            continue
        line_number += text.count("\n", previous_position, position)
        previous_position = position
        try:
            record, position = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise InputError(
                "{name}:{line_number}: {syntax_error}",
                name=name,
                line_number=line_number,
                syntax_error=_format_syntax_error(_describe_error(error)),
            ) from error
        yield line_number, record
    if is_in_array:
        cause = format_message("the array is not closed, so the file may be truncated")
        raise InputError(
            "{name}:{line_number}: {syntax_error}",
            name=name,
            line_number=line_number,
            syntax_error=_format_syntax_error(cause),
        )
