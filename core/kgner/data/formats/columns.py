"""Reads CoNLL-style files, with one token and its tag per row."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

from kgner.base.errors import InputError
from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats import tables
from kgner.data.formats.column_layout import (
    HAN_CHARACTER,
    METADATA_COMMENT,
    ColumnLayout,
    infer_layout,
    is_comment,
    is_token_row,
)
from kgner.data.formats.context import ReadContext
from kgner.data.formats.tagged import ParsedTag, TaggedText, align_tokens, decode_tagged_texts, join_tokens, parse_tag

_TOKEN_WITH_POSITION = re.compile(r"(.|\ufffd+)\d{1,3}", re.ASCII)  # Weibo appends a character's index in its word
_MAX_HEADER_ROWS = 5


def detect_column_delimiter(sample: Sequence[str]) -> str | None:
    def is_valid_row(cells: list[str]) -> bool:
        """A space after a Chinese token is always a delimiter."""
        return is_token_row(cells) and not (" " in cells[0].strip() and HAN_CHARACTER.match(cells[0]))

    has_piped_tokens = any(re.search(r"\|\S+ \S+\|", line) for line in sample)
    delimiters = tables.ALL_DELIMITERS.replace("|", "") if has_piped_tokens else tables.ALL_DELIMITERS
    return tables.detect_delimiter(sample, delimiters, is_valid_row)


def parse_token_rows(text: str, delimiter: str) -> Iterator[tables.NumberedRow]:
    split_row = lru_cache(2**16)(partial(_split_token_row, delimiter))  # most files have few distinct lines
    for line_number, line in enumerate(iter_lines(text), 1):
        if line[0] == "\ufeff" and line[1:2] not in (delimiter, "\t"):  # the start of a concatenated file
            yield line_number, []
            line = line[1:]
        yield line_number, split_row(line)


def _split_token_row(delimiter: str, line: str) -> list[str]:
    """Split `line`, allowing for an unquoted token that is the delimiter or a space."""
    line = line.rstrip("\r\n")
    if not line.strip(" \t,;\u3000") or tables.is_directive(line):
        return []
    cells = tables.split_line(line, delimiter)
    if delimiter in ",;|，" and line.startswith(delimiter * 2) and len(cells) == 3:
        return [delimiter, cells[2]]
    if len(cells) == 1:
        cells = tables.split_line(line, tables.WHITESPACE)
    elif delimiter != tables.WHITESPACE:
        return cells
    is_space_token = line[0] in " \t" and all(map(parse_tag, cells)) and (len(cells) == 1 or line[1] in " \t")
    return [" ", *cells] if is_space_token else cells


def read_columns(context: ReadContext, rows: tables.Rows) -> None:
    """Append one entry per sentence of `rows` to `context.entries`."""
    rows = iter(rows)
    sample = list(islice(rows, 4 * tables.SAMPLE_SIZE))
    first_line_number = next((line_number for line_number, cells in sample if is_token_row(cells)), None)
    if first_line_number is None:
        raise context.make_error(
            1, format_message("none of the first rows has a token and a tag. Remove the rows above the data.")
        )
    try:
        layout = infer_layout([cells for _, cells in sample], context.is_prediction)
    except InputError as error:
        raise context.make_error(first_line_number, error) from error
    for note in layout.notes:
        context.add_note(first_line_number, note)
    tokens = [
        cells[layout.token_column]
        for _, cells in sample
        if len(cells) >= layout.column_count and is_token_row(cells) and not is_comment(cells)
    ]
    has_positions = all(map(_TOKEN_WITH_POSITION.fullmatch, tokens)) and not all(map(str.isdecimal, tokens))
    texts = list(_SentenceGrouper(context, layout, has_positions).group_rows(chain(sample, rows)))
    context.entries += decode_tagged_texts(context, texts, use_rule=layout.has_gold_and_predictions)


class _SentenceGrouper:
    """Groups token rows into sentences, which end at an empty row or where the sentence id changes."""

    def __init__(self, context: ReadContext, layout: ColumnLayout, has_positions: bool) -> None:
        self.context, self.layout, self.has_positions = context, layout, has_positions
        self.header_rows: list[list[str]] = []
        self.start_line_number = 0  # of the current sentence; 0 before the first token
        self.tokens: list[str] = []
        self.tags: list[ParsedTag] = []
        self.fields: dict[str, Any] = {}

    def group_rows(self, rows: tables.Rows) -> Iterator[TaggedText]:
        column_count, token_column, tag_column, sentence_columns, position_column, *_ = self.layout
        position = -1
        for line_number, cells in rows:
            if not cells or cells[0] == "-DOCSTART-":
                yield from () if self.layout.has_sentence_id_header else self._flush_sentence()
                continue
            is_regular = len(cells) == column_count
            tag = parse_tag(cells[tag_column]) if is_regular else self._parse_irregular_row(line_number, cells)
            if tag is None or ("#" in cells[0] and is_comment(cells)):
                yield from self._handle_untagged_row(line_number, cells)
                continue
            if sentence_columns:
                id_parts = (cells[index].strip() for index in sentence_columns if index < len(cells))
                sentence_id = "-".join(filter(None, id_parts))
                if sentence_id and sentence_id != self.fields.get("id"):
                    yield from self._flush_sentence()
                    self.fields["id"] = sentence_id
            elif position_column is not None and cells[position_column].isdecimal():
                if int(cells[position_column]) <= position:
                    yield from self._flush_sentence()
                position = int(cells[position_column])
            if not self.tokens:
                self.start_line_number = line_number
            self.tokens.append(cells[token_column].strip(" ") or " ")
            self.tags.append(tag)
        yield from self._flush_sentence()

    def _parse_irregular_row(self, line_number: int, cells: list[str]) -> ParsedTag | None:
        """Return the tag of a row whose column count differs from the layout's."""
        column_count, token_column, tag_column, *_ = self.layout
        if not is_token_row(cells) or is_comment(cells):
            return None
        tag = parse_tag(cells[tag_column]) if len(cells) > max(token_column, tag_column) else None
        if tag is None and cells[0].startswith("#") and not self.tokens:
            return None
        extra_cells = [cell for cell in cells[column_count:] if cell.strip()]
        if tag is None or any(map(parse_tag, extra_cells)):
            raise self.context.make_error(
                line_number,
                format_message(
                    'the row "{cells}" has {cell_count} columns, expected {column_count}. '
                    "Give each token a row, and separate its columns with tabs.",
                    cells=" ".join(cells)[:40],
                    cell_count=len(cells),
                    column_count=column_count,
                ),
            )
        if extra_cells and tag.label and tag_column == column_count - 1 and all(map(str.isalpha, extra_cells)):
            label = " ".join([tag.label, *extra_cells])
            self.context.add_note_once(line_number, format_message('"{label}" is read as one label.', label=label))
            return tag._replace(label=label)
        if extra_cells:
            self.context.add_note_once(
                line_number, format_message("cells after column {column_count} are ignored.", column_count=column_count)
            )
        return tag

    def _handle_untagged_row(self, line_number: int, cells: list[str]) -> Iterator[TaggedText]:
        line = " ".join(cells)
        is_in_preamble = not self.start_line_number and len(self.header_rows) < _MAX_HEADER_ROWS
        if match := METADATA_COMMENT.fullmatch(line):
            yield from self._flush_sentence()
            key, value = match.group(1, 2) if match[1] else match.group(3, 4)
            self.fields["id" if key in ("sent_id", "sent id") else key] = value
        elif line.startswith("#") and not self.tokens:
            self.context.add_note_once(line_number, format_message("comments are skipped."))
        elif cells in self.header_rows:  # the header of a concatenated file
            yield from self._flush_sentence()
        elif is_in_preamble and len(line.strip()) > 1 and not _has_invalid_tag(cells):
            self.header_rows.append(cells)
            if len(cells) != self.layout.column_count:
                self.context.add_note(line_number, format_message("this title row is skipped."))
        else:
            raise self.context.make_error(
                line_number,
                format_message(
                    'the row "{line}" has no tag. Write a character, a space and a tag, such as "州 I-LOC".',
                    line=line[:40],
                ),
            )

    def _flush_sentence(self) -> Iterator[TaggedText]:
        if not self.tokens:
            return
        tokens = self.tokens
        if self.has_positions:
            tokens = [token[0] + token[1:].rstrip("0123456789") for token in tokens]
        tokenized = None
        if text := self.fields.pop("text", None):
            tokenized = align_tokens(tokens, text)
            if tokenized is None:
                self.context.add_note(
                    self.start_line_number, format_message("the text comment differs from the tokens; it is ignored.")
                )
        yield TaggedText(tokenized or join_tokens(tokens), self.tags, self.start_line_number, 1, self.fields)
        self.tokens, self.tags, self.fields = [], [], {}


def _has_invalid_tag(cells: list[str]) -> bool:
    """Distinguish a first row such as `杭 LOC` from a header."""
    return len(cells[0]) == 1 and bool(HAN_CHARACTER.match(cells[0])) and not any(map(HAN_CHARACTER.search, cells[1:]))
