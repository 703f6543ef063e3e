"""Reads formats with one sentence per row: K-BERT's tokens and tags, and CMeEE's `|||`-separated spans."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats import tables
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry
from kgner.data.formats.tagged import (
    ParsedTag,
    TaggedText,
    TokenizedText,
    decode_tagged_texts,
    join_tokens,
    parse_tag,
    parse_tags,
)
from kgner.text.doc import Doc
from kgner.text.span import Span

_TOKEN_SEPARATOR = re.compile("[ \x02]+")  # Baidu's data sets use the control character
_CMEEE_SPAN = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})\s+(\S.*?)\s*")


def _find_tokens_and_tags(cells: list[str]) -> tuple[TokenizedText, list[ParsedTag]] | None:
    """Find a cell of tags, searching from the right, and a cell with as many tokens."""
    items = [_TOKEN_SEPARATOR.split(cell.strip(" ")) for cell in cells]
    for tag_column in reversed(range(len(cells))):
        if tags := parse_tags(items[tag_column]):
            columns = [column for column in range(len(cells)) if column != tag_column and cells[column].strip(" ")]
            columns.sort(key=lambda column: cells[column].isdigit() or parse_tags(items[column]) is not None)
            for column in columns:
                if len(items[column]) == len(tags):
                    return join_tokens(items[column]), tags
                if len(cells[column]) == len(tags):
                    return join_tokens(cells[column]), tags
    return None


def is_tagged_sentence(cells: list[str]) -> bool:
    if not any(" " in cell or "\x02" in cell for cell in cells):
        return False
    pair = _find_tokens_and_tags(cells)
    return pair is not None and len(pair[1]) > 1


def read_tagged_sentences(context: ReadContext, rows: tables.Rows) -> None:
    texts: list[TaggedText] = []
    header_rows = []
    for line_number, cells in rows:
        if not cells or cells in header_rows:
            continue
        if pair := _find_tokens_and_tags(cells):
            texts.append(TaggedText(*pair, line_number))
            if sum(bool(cell.strip()) and not cell.isdigit() for cell in cells) > 2:
                context.add_note_once(
                    line_number, format_message("only the tokens and the last tags of a row are read.")
                )
        elif texts or any(parse_tag(item) for cell in cells for item in cell.split()):
            raise context.make_error(
                line_number,
                format_message(
                    "the row's characters and tags do not pair up. "
                    "After a tab, give each character one tag: O, or B-, I-, M-, E- or S- and a label."
                ),
            )
        else:
            header_rows.append(cells)
            if sum(map(bool, cells)) < 2:
                context.add_note(line_number, format_message("this title row is skipped."))
    context.entries += decode_tagged_texts(context, texts)


def has_alternating_tag_lines(sample: Sequence[str]) -> bool:
    """Return whether each line of tokens is followed by a line of tags."""
    pairs = list(zip(sample[::2], sample[1::2], strict=False))
    is_alternating = all(
        parse_tags(tags.split()) and not any(map(parse_tag, tokens.split()[-1:])) for tokens, tags in pairs
    )
    return is_alternating and any(is_tagged_sentence(list(pair)) for pair in pairs)


def pair_alternating_lines(text: str) -> Iterator[tables.NumberedRow]:
    """Yield a row of two cells, tokens and tags, for each two non-empty lines."""
    lines = ((line_number, line.strip("\r\n")) for line_number, line in enumerate(iter_lines(text), 1) if line.strip())
    for (line_number, tokens), (_, tags) in zip_longest(lines, lines, fillvalue=(0, "")):
        yield line_number, [tokens, tags]


def is_cmeee_line(line: str) -> bool:
    cells = line.split("|||")
    return len(cells) > 1 and bool(_CMEEE_SPAN.fullmatch(cells[1]))


def read_cmeee_lines(context: ReadContext, text: str) -> None:
    """Read lines such as `text|||3 9 bod|||`, whose ends are inclusive."""
    for line_number, line in enumerate(iter_lines(text), 1):
        if not line.strip():
            continue
        sentence, *cells = line.rstrip("\r\n").split("|||")
        triples = set()
        for cell in filter(str.strip, cells):
            if not (match := _CMEEE_SPAN.fullmatch(cell)):
                message = format_message(
                    '"{cell}" is not a span. Write its first and last offset and its label.', cell=cell[:40]
                )
                raise context.make_error(line_number, message)
            triples.add((int(match[1]), int(match[2]) + 1, match[3]))
        spans = tuple(Span(start, end, label) for start, end, label in triples if start < end <= len(sentence))
        if len(spans) < len(triples):
            context.add_note(
                line_number, format_message("a span is empty or ends after the text; the text counts as unfinished.")
            )
        context.entries.append(Entry(Doc(sentence, spans), finished=bool(cells) and len(spans) == len(triples)))
