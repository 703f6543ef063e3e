"""Reads delimited text and Excel workbooks as rows of cells, and writes CSV."""

import csv
import io
import re
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path

from kgner.base.errors import InputError
from kgner.base.files import MAX_FILE_BYTES, iter_lines, read_bytes
from kgner.base.messages import format_message
from kgner.data.formats.json_values import LineReporter

MAX_COLUMNS = 256
SAMPLE_SIZE = 500  # rows from which a file's layout is inferred
WHITESPACE = " "  # as a delimiter: any run of spaces and tabs
CSV_DELIMITERS = ",;\t|"
ALL_DELIMITERS = "\t,;|，" + WHITESPACE
type NumberedRow = tuple[int, list[str]]  # a line number and cells; an empty row has no cells
type Rows = Iterable[NumberedRow]
_MAX_RECOVERABLE_LINES = 200  # of one row; bounds the lines that are parsed again after a stray quote
_WHITESPACE_RUN = re.compile(r"[ \t]+")  # not \s: an ideographic or no-break space can be a token
_DIRECTIVE = re.compile(r"sep=.?|```\w*", re.IGNORECASE)
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r])")
_NOTES_SHEET_TITLE = re.compile(
    r"notes?|read ?me|about|info|help|instructions?|guidelines?|.*(说明|备注|注释|须知|规范|指南)|目录|封面"
)


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return CSV text with a byte order mark, and with ' before each cell that a spreadsheet would evaluate."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return "\ufeff" + buffer.getvalue()


def unescape_formula(cell: str) -> str:
    """Remove the ' that `to_csv` adds."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_workbook(name: str | Path) -> bool:
    return str(name).lower().endswith((".xlsx", ".xlsm", ".xls"))


def is_csv(name: str | Path) -> bool:
    return str(name).lower().endswith((".csv", ".tsv"))


def sample_lines(text: str) -> list[str]:
    """Return the first `SAMPLE_SIZE` non-empty lines, without directives."""
    lines = (line.rstrip("\r\n") for line in iter_lines(text) if line.strip())
    return list(islice(filterfalse(is_directive, lines), SAMPLE_SIZE))


def is_directive(line: str) -> bool:
    """Return whether `line` is Excel's `sep=` line or a Markdown fence."""
    return line.startswith(("sep=", "SEP=", "```")) and bool(_DIRECTIVE.fullmatch(line))


def detect_delimiter(sample: Sequence[str], delimiters: str, is_valid_row: Callable[[list[str]], bool]) -> str | None:
    """Return the delimiter that gives the most valid rows of equal width, or None if no row is valid.

    Ties go to a tab, then to anything but whitespace, then to the delimiter that gives more columns.
    """

    def score_delimiter(delimiter: str) -> tuple[int, bool, bool, int]:
        widths = Counter(len(cells) for line in sample if is_valid_row(cells := split_line(line, delimiter)))
        width, row_count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        return row_count, delimiter == "\t" and width > 1, delimiter != WHITESPACE, width

    candidates = [char for char in delimiters if char == WHITESPACE or any(char in line for line in sample)]
    scores = {delimiter: score_delimiter(delimiter) for delimiter in candidates or delimiters[:1]}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else None


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into cells. Only balanced quotes are removed, since tokens and tails may contain stray ones."""
    if delimiter == WHITESPACE:
        return _WHITESPACE_RUN.split(line.strip(" \t"))
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=delimiter, skipinitialspace=f'{delimiter} "' in line, strict=True))
    return line.split(delimiter)


def parse_line_rows(text: str, delimiter: str) -> Iterator[NumberedRow]:
    """Yield one row per line."""
    for line_number, line in enumerate(iter_lines(text), 1):
        yield line_number, _clear_if_blank(split_line(line.rstrip("\r\n"), delimiter))


def parse_csv_rows(text: str, name: str, delimiter: str, on_error: LineReporter | None = None) -> Iterator[NumberedRow]:
    """Yield the rows of CSV text, in which a quoted cell may span lines.

    Many TSV files do not quote cells, so in TSV an unclosed quote makes it and all later quotes literal.

    Args:
        text: The file's content.
        name: The file name for messages.
        delimiter: One character.
        on_error: Receives each line with an unclosed quote; parsing resumes at the next line.

    Raises:
        InputError: A quote in CSV is not closed, and `on_error` is None.
    """
    csv.field_size_limit(MAX_FILE_BYTES)
    source, pushed_back = iter_lines(text), deque[str]()

    def read_line() -> str:
        return pushed_back.popleft() if pushed_back else next(source, "")

    def feed_lines(consumed: list[str]) -> Iterator[str]:
        yield consumed[0]
        for line in islice(iter(read_line, ""), _MAX_RECOVERABLE_LINES if on_error else None):
            consumed.append(line)
            yield line

    is_tsv = delimiter == "\t" or name.lower().endswith(".tsv")
    line_number, is_quoting = 0, True
    for line in iter(read_line, ""):
        line_number += 1
        if '"' not in line or not is_quoting:
            yield line_number, _clear_if_blank(line.rstrip("\r\n").split(delimiter))
            continue
        consumed, is_unclosed = [line], False
        is_padded = f'{delimiter} "' in line and f'{delimiter} ""' not in line
        try:
            cells = next(csv.reader(feed_lines(consumed), delimiter=delimiter, skipinitialspace=is_padded, strict=True))
        except csv.Error as error:
            cells, is_unclosed = line.rstrip("\r\n").split(delimiter), len(consumed) > 1 or "end of data" in str(error)
        # A second stray quote can close the first, with complete rows between them.
        if (on_error or is_tsv) and len(consumed) > 1 and len(cells) > 1:
            delimiter_counts = {other.count(delimiter) for other in consumed if other.strip()}
            is_unclosed = is_unclosed or delimiter_counts == {len(cells) - 1}
        if not is_unclosed:
            yield line_number, _clear_if_blank(cells)
            line_number += len(consumed) - 1
            continue
        message = format_message("a quoted cell is not closed. Close it, and double any quotes inside it.")
        if on_error:
            on_error(line_number, message)
        elif is_tsv:
            is_quoting = False
            yield line_number, line.rstrip("\r\n").split(delimiter)
        else:
            raise InputError("{name}:{line_number}: {message}", name=name, line_number=line_number, message=message)
        pushed_back.extendleft(reversed(consumed[1:]))


def _clear_if_blank(cells: list[str]) -> list[str]:
    content = "".join(cells).strip()
    return cells if content and not is_directive(content) else []


def _read_workbook(path: Path) -> dict[str, list[NumberedRow]]:
    """Return the rows of each non-empty sheet, by title."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(file := io.BytesIO(read_bytes(path))) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError("{path}: the uncompressed workbook exceeds the limit of 1 GiB. Split it.", path=path)
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            sheets[sheet.title] = list(_convert_sheet_rows(sheet.values, f"{path} ({sheet.title})"))
    except InputError:
        raise
    except Exception as error:  # openpyxl raises zipfile's errors, XML parsers' and its own
        raise InputError(
            "{path}: this is not a readable .xlsx workbook. Save it as .xlsx or as CSV.", path=path
        ) from error
    return {title: rows for title, rows in sheets.items() if rows}


def _convert_sheet_rows(values: Iterable[Sequence[object]], name: str) -> Iterator[NumberedRow]:
    """Drop trailing empty cells and collapse empty rows, since formatting can extend to the sheet's limits."""
    previous_row_number = 0
    for row_number, row in enumerate(values, 1):
        overflow = row[MAX_COLUMNS:]
        if overflow.count(None) < len(overflow):
            raise InputError(
                "{name}:{row_number}: the row has a value beyond the limit of {max_columns} columns. Clear it.",
                name=name,
                row_number=row_number,
                max_columns=MAX_COLUMNS,
            )
        cells = ["" if value is None else str(value) for value in row[:MAX_COLUMNS]]
        while cells and not cells[-1]:
            cells.pop()
        if any(map(str.strip, cells)):
            if 0 < previous_row_number < row_number - 1:
                yield previous_row_number + 1, []
            yield row_number, cells
            previous_row_number = row_number


def read_data_sheets(
    path: Path, classify_sheet: Callable[[list[list[str]]], tuple[int, Hashable]], notes: list[str]
) -> Iterator[tuple[str, Rows]]:
    """Yield `(name, rows)` for the workbook's main data sheet and for each sheet with the same layout.

    Args:
        path: An .xlsx file.
        classify_sheet: Maps a sheet's first rows to `(confidence, layout_key)`. The sheet with the highest confidence
            is the main one. A `layout_key` of None matches no other sheet.
        notes: Receives a note for each skipped sheet.

    Raises:
        InputError: The workbook is unreadable, empty or too large.
    """
    sheets = _read_workbook(path)
    if not sheets:
        raise InputError("{path}: the workbook is empty. Give one with rows.", path=path)
    layouts = {
        title: classify_sheet([cells for _, cells in rows[:SAMPLE_SIZE] if cells]) for title, rows in sheets.items()
    }
    titles = [title for title in sheets if not _NOTES_SHEET_TITLE.fullmatch(title.strip().lower())] or list(sheets)
    main = max(titles, key=lambda title: (layouts[title][0], len(sheets[title])))
    for title, rows in sheets.items():
        if title == main or (title in titles and layouts[title] == layouts[main] and layouts[main][1] is not None):
            yield f"{path} ({title})", rows
        else:
            notes.append(
                format_message(
                    '{path}: the sheet "{title}" is skipped. If it holds data, give it the header of "{main}".',
                    path=path,
                    title=title,
                    main=main,
                )
            )
