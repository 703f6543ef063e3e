"""Converts tables with one text per row, or one entity per row, to JSON-like records."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, islice
from statistics import median
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats import tables
from kgner.data.formats.json_values import LineReporter, parse_embedded_json
from kgner.data.formats.mentions import ATTRIBUTE_KEYS, normalize_key
from kgner.data.formats.record_schemas import LABEL_KEYS, TEXT_KEYS
from kgner.data.formats.tagged import parse_tags
from kgner.text.normalization import normalize_text

ENTITY_COLUMNS = ("number", "text", "start", "end", "label", "entity")
_MAX_HEADER_ROWS = 10
_TEXT_HEADER = re.compile(
    r"[a-z]*(text|content|sentence|comment|review|title|message|tweet|post|question|description|summary|abstract)s?"
    r"|tokens|words|(\w{2}|\w{4})?(文本|内容|正文|句子|标题|摘要|描述)|(用户|客户|商品)?(评论|评价|问题|留言|反馈)"
    r"|语料|段落|新闻|文章|微博|病历|主诉"
)
_JSON_COLUMNS = (*LABEL_KEYS, "meta", "relations", "tokens", "words")
_NUMERIC_CELL = re.compile(r"[\d\s.,:/-]*")
type TableRecords = Iterator[tuple[int, dict[str, Any]]]


class TextTableHeader(NamedTuple):
    row_index: int  # among the non-empty rows; -1 if the table has no header
    names: list[str]
    text_column: int

    def find_entity_columns(self) -> dict[str, int]:
        """Map entity attributes to column indices. Return {} unless the table has one entity per row."""
        unmatched = {normalize_key(name): index for index, name in enumerate(self.names) if index != self.text_column}
        columns = {}
        for attribute in ("start", "end", "label", "text", "score"):
            if name := next((name for name in ATTRIBUTE_KEYS[attribute] if name in unmatched), None):
                columns[attribute] = unmatched.pop(name)
        has_strings = "text" in columns and normalize_key(self.names[columns["text"]]) not in ("name", "value")
        return columns if "label" in columns and (has_strings or columns.keys() >= {"start", "end"}) else {}


def _is_text_header(cell: str) -> bool:
    return normalize_key(cell) in TEXT_KEYS or bool(_TEXT_HEADER.fullmatch(normalize_key(cell)))


def detect_text_delimiter(sample: Sequence[str]) -> str:
    """Return the delimiter of the header, or else of most rows, or NUL for a table of one column."""
    delimiter = tables.detect_delimiter(
        sample[:_MAX_HEADER_ROWS], tables.CSV_DELIMITERS, lambda cells: any(map(_is_text_header, cells))
    )
    if delimiter is None:
        delimiter = tables.detect_delimiter(sample, tables.CSV_DELIMITERS, lambda cells: len(cells) > 1)
        if delimiter is None or 2 * sum(len(tables.split_line(line, delimiter)) > 1 for line in sample) <= len(sample):
            return "\0"
    return delimiter


def _find_header(sample: Sequence[list[str]]) -> TextTableHeader | None:
    """Return the first row that names a text column. Prefer a name in `TEXT_KEYS`, then the longest texts."""
    for row_index, cells in enumerate(sample[:_MAX_HEADER_ROWS]):
        body = sample[row_index + 1 :]
        candidates = [index for index, cell in enumerate(cells) if _is_text_header(cell)]
        if not candidates or any(cell.strip().isdecimal() for cell in cells):
            continue
        keys = [normalize_key(cell) for cell in cells]
        if sum(map(bool, cells)) == 1:
            is_title = body and sum(map(bool, body[0])) > 1 and any(map(_is_text_header, body[0]))
            is_data = keys[candidates[0]] not in TEXT_KEYS and not all(map(_is_preamble, sample[:row_index]))
            if is_title or is_data:
                continue
        text_column = next((keys.index(key) for key in TEXT_KEYS if key in keys), None)
        if text_column is None:
            text_column = max(candidates, key=lambda index: sum(len(row[index]) for row in body if index < len(row)))
        return TextTableHeader(row_index, [tables.unescape_formula(cell).strip() for cell in cells], text_column)
    return None


def _is_preamble(cells: list[str]) -> bool:
    return cells[0].startswith("#") or "".join(cells).isascii()


def is_labelled_table(sample: Sequence[list[str]]) -> bool:
    """Return whether the header names a text column, plus entity attributes or a column of JSON or tags."""
    header = _find_header(sample)
    if header is None:
        return False
    label_columns = [index for index, name in enumerate(header.names) if normalize_key(name) in LABEL_KEYS]
    cells = [row[index] for row in sample[header.row_index + 1 :] for index in label_columns if index < len(row)]
    has_fields_and_tags = len(header.names) > 2 and any(" " in cell and parse_tags(cell.split()) for cell in cells)
    has_json = any(cell.startswith(("[", "{")) for cell in cells)
    return bool(header.find_entity_columns()) or has_fields_and_tags or has_json


def classify_sheet(sample: list[list[str]]) -> tuple[int, Hashable]:
    """Return `(confidence, layout_key)` for `tables.read_data_sheets`."""
    header = _find_header(sample)
    if header is None:
        return 0, None
    return 2 if is_labelled_table(sample) else 1, tuple(map(normalize_key, header.names))


def _infer_header(sample: Sequence[list[str]], name: str) -> TextTableHeader:
    """Take the only non-numeric column as the texts. A short first cell above long texts is a header."""
    body = sample[1:] or sample
    word_columns = {index for cells in body for index, cell in enumerate(cells) if not _NUMERIC_CELL.fullmatch(cell)}
    if not word_columns:
        raise InputError('{name}: no column holds text. Add the texts, under the header "text" or "文本".', name=name)
    if len(word_columns) > 1:
        raise InputError(
            '{name}: several columns hold text, and none has the header "text" or "文本". '
            "Add that header, or save plain sentences as .txt.",
            name=name,
        )
    (column,) = word_columns
    first_row = sample[0]
    lengths = [len(cells[column]) for cells in sample[1:] if column < len(cells) and cells[column]]
    first_cell = first_row[column].strip() if column < len(first_row) else ""
    is_short = len(first_cell) <= (20 if first_cell.isascii() else 4) and first_cell.isidentifier()
    is_outlier = lengths and (first_cell.isascii() != body[0][-1].isascii() or 2 * len(first_cell) <= median(lengths))
    other_cells = [cell for index, cell in enumerate(first_row) if index != column and cell.strip()]
    if not all(map(_NUMERIC_CELL.fullmatch, other_cells)) or (is_short and is_outlier and not other_cells):
        return TextTableHeader(0, [cell.strip() for cell in first_row], column)
    return TextTableHeader(-1, [""] * max(map(len, sample)), column)


def parse_table_records(
    rows: tables.Rows, name: str, add_note: LineReporter, delimiter: str, texts_only: bool = False
) -> TableRecords:
    """Return `(line_number, record)` for each text, with the other columns as fields.

    Args:
        rows: The table's rows.
        name: The file or sheet name for messages.
        add_note: Receives a note for each skipped row or column.
        delimiter: The delimiter that split `rows`, or "" for a sheet.
        texts_only: Keep columns such as `start` and `type` as fields, unless kgner wrote the table.

    Raises:
        InputError: The text column is ambiguous, or a row is malformed.
    """
    non_empty_rows = ((line_number, cells) for line_number, cells in rows if cells)
    first_rows = list(islice(non_empty_rows, tables.SAMPLE_SIZE))
    if not first_rows:
        return iter(())
    sample = [cells for _, cells in first_rows]
    header = _find_header(sample) or _infer_header(sample, name)
    has_header, text_name = header.row_index >= 0, header.names[header.text_column]
    if has_header and normalize_key(text_name) not in (*TEXT_KEYS, "tokens"):
        add_note(
            first_rows[header.row_index][0],
            format_message('"{text_name}" is read as the header of the texts.', text_name=text_name),
        )
    for line_number, _ in first_rows[: max(header.row_index, 0)]:
        add_note(line_number, format_message("this row precedes the header, and is skipped."))
    body: tables.Rows = chain(first_rows[header.row_index + 1 :], non_empty_rows)
    if has_header and len(header.names) > 1 and all(cell.startswith(" ") for cell in sample[header.row_index][1:]):
        body = ((number, [cells[0], *(cell.removeprefix(" ") for cell in cells[1:])]) for number, cells in body)
    body = _pad_rows(body, header, name, delimiter)
    if header.find_entity_columns() and (not texts_only or {*ENTITY_COLUMNS} <= {*header.names}):
        return _group_entity_rows(body, header, name, add_note)
    return _convert_text_rows(body, header, add_note)


def _pad_rows(rows: tables.Rows, header: TextTableHeader, name: str, delimiter: str) -> Iterator[tables.NumberedRow]:
    """Give each row the header's width, and drop repeated headers."""
    width = len(header.names)
    for line_number, cells in rows:
        if any(map(str.strip, cells[width:])):
            if width > 1 or not delimiter:
                raise InputError(
                    "{name}:{line_number}: the row has more cells than the header. Put its text in quotes.",
                    name=name,
                    line_number=line_number,
                )
            cells = [delimiter.join(cells)]
        if header.row_index < 0 or width == 1 or [cell.strip("\ufeff ") for cell in cells] != header.names:
            yield line_number, [*map(tables.unescape_formula, cells[:width]), *[""] * (width - len(cells))]


def _extract_fields(cells: list[str], header: TextTableHeader, excluded_columns: Sequence[int]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for index, (name, cell) in enumerate(zip(header.names, cells, strict=True)):
        if index in excluded_columns or not (name or cell):
            continue
        key = "id" if normalize_key(name) == "id" else name if name and name not in fields else f"column {index + 1}"
        fields[key] = parse_embedded_json(cell) if normalize_key(name) in _JSON_COLUMNS else cell
    if str(fields.get("finished")).lower() in ("true", "false"):
        fields["finished"] = fields["finished"].lower() == "true"
    return fields


def _convert_text_rows(rows: tables.Rows, header: TextTableHeader, add_note: LineReporter) -> TableRecords:
    column = header.text_column
    is_token_column = normalize_key(header.names[column]) in ("tokens", "words")
    for line_number, cells in rows:
        if cells[column].strip():
            value = parse_embedded_json(cells[column]) if is_token_column else cells[column]
            key = "text" if isinstance(value, str) else "tokens"
            yield line_number, _extract_fields(cells, header, [column]) | {key: value}
        else:
            add_note(line_number, format_message("the row has no text, and is skipped."))


def _group_entity_rows(rows: tables.Rows, header: TextTableHeader, name: str, add_note: LineReporter) -> TableRecords:
    """Group rows, adjacent or not, by text and by the `number` or `id` column."""
    entity_columns = header.find_entity_columns()
    keys = [normalize_key(name) for name in header.names]
    number_columns = [index for index, key in enumerate(keys) if key == "number"]
    id_columns = number_columns or [
        index for index, key in enumerate(keys) if key in ("id", "docid", "textid", "sentenceid")
    ]
    records: dict[tuple[str, ...], tuple[int, dict[str, Any]]] = {}
    conflicts: dict[str, int] = {}  # the first line at which each field differs between the rows of a text
    record = None
    for line_number, cells in rows:
        entity = {key: cells[index] if key == "text" else cells[index].strip() for key, index in entity_columns.items()}
        entity = {key: cell for key, cell in entity.items() if cell}
        if text := cells[header.text_column]:
            fields = _extract_fields(cells, header, [header.text_column, *number_columns, *entity_columns.values()])
            group_key = (text, *(normalize_text(cells[index]) for index in id_columns))
            _, record = records.setdefault(group_key, (line_number, fields | {"text": text, "entities": []}))
            for key, value in fields.items():
                if record.get(key) != value:
                    conflicts.setdefault(key, line_number)
        elif record is None or not entity:  # with an entity, an empty text cell is merged with the one above
            add_note(line_number, format_message("the row has no text, and is skipped."))
            continue
        if entity:
            if "label" not in entity or ("start" in entity) != ("end" in entity) or len(entity) == 1:
                raise InputError(
                    "{name}:{line_number}: the row's entity is incomplete. Give its start, end and label.",
                    name=name,
                    line_number=line_number,
                )
            record["entities"].append(entity)
    for key, line_number in conflicts.items():
        add_note(
            line_number,
            format_message('the column "{key}" differs between the rows of a text, and is ignored.', key=key),
        )
    is_labelled = bool(number_columns) or any(record["entities"] for _, record in records.values())
    dropped_keys = {*conflicts} if is_labelled else {*conflicts, "entities"}
    for line_number, record in records.values():
        yield line_number, {key: value for key, value in record.items() if key not in dropped_keys}
