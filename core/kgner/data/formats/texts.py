"""Reads unlabelled texts and their fields from plain text, JSON, CSV or Excel. Lines and JSON Lines are streamed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from kgner.base.errors import InputError
from kgner.base.files import MAX_FILE_BYTES, is_sqlite, read_text, stream_lines
from kgner.data.formats import tables, text_tables
from kgner.data.formats.json_values import is_json, is_json_lines, make_reporter, parse_json_lines, parse_json_records
from kgner.data.formats.project import read_project
from kgner.data.formats.record_schemas import extract_text, find_token_key, flatten_records
from kgner.data.formats.tagged import join_tokens
from kgner.text.doc import Doc

_MAX_ESCAPE_LENGTH = 12  # JSON characters per text character: an escaped surrogate pair


def read_texts(path: Path, max_length: int, notes: list[str]) -> Iterator[Doc]:
    """Yield a document without entities for each text of a file.

    Args:
        path: A table, recognized by its suffix, or JSON or plain text, recognized by content.
        max_length: The maximum number of characters in one text.
        notes: Receives a note for each skipped row or sheet.

    Raises:
        InputError: The file is unreadable, a record has no text, or a text exceeds `max_length`.
    """
    if is_sqlite(path):
        yield from (replace(entry.doc, entities=()) for entry in read_project(path).entries)
        return
    if tables.is_workbook(path) or tables.is_csv(path):
        for location, record in read_table_records(path, notes):
            yield _build_doc(location, record, max_length)
        return
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(
            "{path}: {cause}. Give the path of a readable file.", path=path, cause=error.strerror
        ) from error
    with file:
        yield from stream_texts(file, str(path), max_length)


def read_table_records(path: Path, notes: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield `("name:line_number", record)` for each text of a CSV file or a workbook."""
    if tables.is_workbook(path):
        sheets, delimiter = tables.read_data_sheets(path, text_tables.classify_sheet, notes), ""
    else:
        text = read_text(path)
        delimiter = text_tables.detect_text_delimiter(tables.sample_lines(text))
        sheets = iter([(str(path), tables.parse_csv_rows(text, str(path), delimiter))])
    for name, rows in sheets:
        records = text_tables.parse_table_records(rows, name, make_reporter(name, notes), delimiter, texts_only=True)
        yield from ((f"{name}:{line_number}", record) for line_number, record in records)


def stream_texts(stream: BinaryIO, name: str, max_length: int) -> Iterator[Doc]:
    """Like `read_texts`, for a stream of plain text or JSON. `name` identifies the stream in messages."""
    remaining_lines = stream_lines(stream, name, _MAX_ESCAPE_LENGTH * max_length)
    first_lines = list(islice(remaining_lines, 20))
    lines = chain(first_lines, remaining_lines)
    if not _starts_with_records("\n".join(first_lines).strip()):
        records: Iterable[tuple[int, Any]] = enumerate(lines, 1)
    elif is_json_lines(first_lines):
        records = parse_json_lines(lines, name)
    else:
        records = parse_json_records("\n".join(_limit_total_size(lines, name)), name)
    for line_number, record in flatten_records(records):
        yield _build_doc(f"{name}:{line_number}", record, max_length)


def _starts_with_records(prefix: str) -> bool:
    """Distinguish JSON from plain text that starts with a bracket and a quote."""
    return is_json(prefix) and (prefix.startswith(("{", "[")) or is_json_lines(prefix.split("\n")) or "```" in prefix)


def _limit_total_size(lines: Iterable[str], name: str) -> Iterator[str]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > MAX_FILE_BYTES:
            raise InputError(
                "{name}: the file exceeds the limit of 1 GiB. Save it as JSON Lines, which has no limit.", name=name
            )
        yield line


def _build_doc(location: str, record: Any, max_length: int) -> Doc:
    text, fields = extract_text(record) if isinstance(record, dict) else (None, {})
    if text is None and (token_key := find_token_key(fields)):
        text = join_tokens(fields[token_key]).text
    if text is None:
        raise InputError('{location}: the record has no text. Put it under "text".', location=location)
    if len(text) > max_length:
        raise InputError(
            "{location}: the text is past the limit of {max_length:,} characters. Split it.",
            location=location,
            max_length=max_length,
        )
    return Doc(text, fields=fields)
