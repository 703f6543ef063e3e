"""Converts the rows of a table to raw triples or `(term, label)` pairs, with or without a header."""

import re
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats import tables
from kgner.data.formats.column_layout import HAN_CHARACTER
from kgner.data.formats.json_values import LineReporter
from kgner.data.formats.mentions import normalize_key
from kgner.knowledge import term_layouts, word_lists
from kgner.knowledge.graph_headers import GraphColumns, complete_header, find_columns, has_unknown_header
from kgner.knowledge.term_layouts import Sample, TermLayout

_MAX_HEADER_ROWS = 5
_STRING_LITERAL = re.compile(r'"(.*)"(?:@[\w-]+)?', re.DOTALL)
_NODE_ID = re.compile(r"[!-~]*\d[!-~]*")
_IRI = re.compile(r"<?https?://\S+")
_NUMBER_OR_IRI = re.compile(rf"\d+|{_IRI.pattern}")
_ENUMERATION_SEPARATOR = re.compile("[、；]")


class RawGraphRow(NamedTuple):
    line_number: int
    values: Any  # not yet validated: [head, relation, tail] or [term, label]
    id: str = ""
    sense: str = ""


def _get_modal_width(sample: Sample) -> int:
    widths = Counter(map(len, sample))
    return max(widths, key=lambda width: (widths[width], width == 3, width == 2), default=0)


def classify_sheet(sample: list[list[str]]) -> tuple[int, Hashable]:
    """Return `(confidence, layout_key)` for `tables.read_data_sheets`."""
    if header := next((cells for cells in sample[:_MAX_HEADER_ROWS] if find_columns(cells)), None):
        return 2, tuple(map(normalize_key, header))
    width = _get_modal_width(sample)
    return (1, width) if width in (2, 3) else (0, None)


def _sample_rows(rows: tables.Rows) -> tuple[list[tables.NumberedRow], Iterator[tables.NumberedRow]]:
    """Return the first rows, and an iterator over all rows."""
    iterator = iter(rows)
    first_rows = list(islice(iterator, tables.SAMPLE_SIZE))
    return first_rows, chain(first_rows, iterator)


def _is_parenthesized(cells: Sequence[str]) -> bool:
    """Return whether the row is a tuple such as (杭州, 类别, 城市)."""
    return cells[0].startswith("(") and ")" not in cells[0] and cells[-1].endswith(")") and "(" not in cells[-1]


def _unquote_literal(cell: str) -> str:
    match = _STRING_LITERAL.fullmatch(cell)
    return match[1].replace('\\"', '"') if match else cell


@dataclass
class GraphTableParser:
    """Parses one table or sheet."""

    name: str  # of the file or sheet, for messages
    skip_row: LineReporter  # receives each data row that is not used
    add_note: LineReporter  # receives other remarks, such as an ignored column
    default_label: str = ""  # if set, the label of every term
    is_space_delimited: bool = False

    def parse_rows(self, rows: tables.Rows) -> Iterator[RawGraphRow]:
        """Yield a raw row for each fact in `rows`.

        Raises:
            InputError: The layout is ambiguous, the heads are ids, or no term has a label.
        """
        first_rows, rows = _sample_rows(self._clean_rows(rows))
        sample = [cells for _, cells in first_rows]
        term_only = bool(self.default_label)
        has_iris = any(_IRI.fullmatch(cell) for cells in sample[:_MAX_HEADER_ROWS] for cell in cells)
        header_row_count = 1 if term_only and _get_modal_width(sample) == 1 else _MAX_HEADER_ROWS
        for index, header in enumerate(sample[:header_row_count]):
            columns = find_columns(header, term_only, has_iris)
            follows_titles = all(len(cells) == 1 or "".join(cells).isascii() for cells in sample[:index])
            label_columns = term_layouts.find_label_columns(sample[index:]) if follows_titles else []
            if columns or label_columns:
                for line_number, _ in islice(rows, index):
                    self.add_note(line_number, format_message("this row precedes the header, and is skipped."))
                if columns:
                    return self._parse_with_header(next(rows)[0], header, columns, rows)
                return self._parse_label_columns(rows, label_columns)
        if (header := complete_header(sample)) and (columns := find_columns(header, term_only)):
            self.add_note(
                first_rows[0][0], format_message("this row is read as the header {header}.", header=", ".join(header))
            )
            return self._parse_with_header(next(rows)[0], header, columns, rows)
        if has_unknown_header(sample):
            self.add_note(
                next(rows)[0], format_message("this row is read as a header, and the columns are read in order.")
            )
        return self.parse_without_header(rows)

    def _clean_rows(self, rows: tables.Rows) -> Iterator[tables.NumberedRow]:
        for line_number, cells in rows:
            cells = [tables.unescape_formula(cell).strip().lstrip("\ufeff") for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) == 3 and _is_parenthesized(cells):
                cells = [cells[0][1:], cells[1], cells[2][:-1]]
            if cells and (cells[0] == "#" or cells[0].startswith("# ")) and not find_columns(cells):
                self.add_note(line_number, format_message("this comment is skipped."))
            elif cells:
                yield line_number, cells

    def _parse_with_header(
        self, header_line_number: int, header: list[str], columns: GraphColumns, rows: tables.Rows
    ) -> Iterator[RawGraphRow]:
        first_rows, rows = _sample_rows(row for row in rows if row[1] != header)
        heads = [cells[columns.fact[0]] for _, cells in first_rows if len(cells) > columns.fact[0]]
        tails = [cells[columns.fact[-1]] for _, cells in first_rows if len(cells) > columns.fact[-1]]
        # Neo4j Browser and SPARQL endpoints quote each string.
        if 2 * sum(bool(_STRING_LITERAL.fullmatch(cell)) for cell in heads + tails) > len(heads + tails):
            heads = list(map(_unquote_literal, heads))
            rows = ((line_number, list(map(_unquote_literal, cells))) for line_number, cells in rows)
        is_edge_list = len(columns.fact) == 3 and len(heads) > 1
        id_pattern = _NODE_ID if columns.has_node_ids else _NUMBER_OR_IRI
        if heads and (columns.has_node_ids or is_edge_list) and all(map(id_pattern.fullmatch, heads + tails)):
            raise InputError(
                '{name}:{header_line_number}: the column "{header}" holds ids such as {heads:.60}, not names. '
                "Join this file with the nodes file, which has the names.",
                name=self.name,
                header_line_number=header_line_number,
                header=header[columns.fact[0]],
                heads=heads[0],
            )
        self._report_ignored_columns(header_line_number, header, (*columns.fact, columns.id))
        for line_number, cells in rows:
            if len(cells) <= max(columns.fact):
                names = ", ".join(header[index] for index in columns.fact)
                self.skip_row(
                    line_number,
                    format_message(
                        "the row has {cell_count} columns. Give its {names}.", cell_count=len(cells), names=names
                    ),
                )
                continue
            if len(cells) > len(header) and columns.fact[-1] == len(header) - 1:
                self._skip_wide_row(line_number, cells, header)
                continue
            values = [cells[index] for index in columns.fact] + ([self.default_label] if self.default_label else [])
            if columns.has_pos_tags:
                if not (labels := word_lists.extract_labels(values[-1:])):
                    self.skip_row(
                        line_number, format_message("the part of speech {values} is not a label.", values=values[-1])
                    )
                    continue
                values = [values[0], *labels]
            has_id = columns.id is not None and columns.id < len(cells)
            yield RawGraphRow(line_number, values, cells[columns.id or 0] if has_id else "")

    def parse_without_header(self, rows: tables.Rows) -> Iterator[RawGraphRow]:
        """Like `parse_rows`, for non-empty data rows whose layout must be inferred."""
        first_rows, rows = _sample_rows(rows)
        if not first_rows:
            return
        first_line_number, sample = first_rows[0][0], [cells for _, cells in first_rows]
        if 2 * sum(map(word_lists.has_pinyin, sample)) > len(sample):
            self.add_note(first_line_number, format_message("the pinyin is ignored."))
            sample = list(map(word_lists.drop_pinyin, sample))
            rows = ((line_number, word_lists.drop_pinyin(cells)) for line_number, cells in rows)
        if term_layouts.starts_with_id_column(sample):
            self.add_note(first_line_number, format_message("the first column is read as ids."))
            sample = [cells[1:] for cells in sample]
            body = (RawGraphRow(line_number, cells[1:] or [""], cells[0]) for line_number, cells in rows)
        else:
            body = (RawGraphRow(line_number, cells) for line_number, cells in rows)

        width = _get_modal_width(sample)
        entry_count = sum(word_lists.is_dictionary_entry(cells, self.is_space_delimited) for cells in sample)
        bare_count = sum(len(cells) == 1 for cells in sample)
        is_dictionary = 2 * entry_count >= len(sample) or (
            entry_count > 0 and entry_count + bare_count == len(sample) and not self.default_label
        )
        if is_dictionary:
            yield from self._label_terms(self._split_dictionary_entries(body))
            return
        try:
            is_single_column = width == 1 or (self.default_label and not self._has_columns(sample))
            layout = None if is_single_column else term_layouts.infer_term_layout(sample, width)
        except InputError as error:
            if not self.default_label:
                raise InputError(
                    "{name}:{first_line_number}: {error}",
                    name=self.name,
                    first_line_number=first_line_number,
                    error=error,
                ) from error
            layout = None
        if layout is TermLayout.LABEL_FIRST:
            self.add_note(first_line_number, format_message("the columns are read as (label, term)."))
            yield from self._parse_label_first_rows(body, sample)
        elif layout is None or self.default_label:
            yield from self._label_terms(self._split_bare_terms(body, sample))
        else:
            if width == 2 and len(sample) > 2 and not term_layouts.has_label_evidence(sample):
                self.add_note(
                    first_line_number, format_message("no label repeats; the columns are read as (term, label).")
                )
            yield from self._parse_fixed_columns(body, sample, layout)

    def _has_columns(self, sample: Sample) -> bool:
        """Spaces delimit cells only between Chinese words; otherwise they may be part of a term."""
        return not self.is_space_delimited or all(
            len(cells) > 1 and all(map(HAN_CHARACTER.search, cells)) for cells in sample
        )

    def _parse_fixed_columns(
        self, rows: Iterable[RawGraphRow], sample: Sample, layout: TermLayout
    ) -> Iterator[RawGraphRow]:
        is_triple = layout is TermLayout.TRIPLE
        expected_count, expected_names = (3, "head, relation, tail") if is_triple else (2, "term, label")
        width = _get_modal_width(sample)
        labels = {cells[1] for cells in sample if len(cells) == width}
        has_ids = not is_triple and term_layouts.is_id_column(sample, 2)
        is_remark_reported = False
        for row in rows:
            cells = row.values
            if not is_triple and len(cells) > 2 and (width > 2 or cells[1] in labels):
                if len(cells) > 2 + has_ids and not is_remark_reported:
                    self.add_note(
                        row.line_number, format_message("the columns are read as (term, label); remarks are ignored.")
                    )
                    is_remark_reported = True
                yield row._replace(values=cells[:2], id=cells[2] if has_ids else row.id)
            elif len(cells) != expected_count:
                self.skip_row(
                    row.line_number,
                    format_message(
                        "expected {expected_count} columns ({expected_names}), found {cell_count}. "
                        "Fix the row, or name the columns in a header.",
                        expected_count=expected_count,
                        expected_names=expected_names,
                        cell_count=len(cells),
                    ),
                )
            elif not is_triple and word_lists.is_count(cells[1]):
                self.skip_row(
                    row.line_number,
                    format_message("{cells} is a count, not a label. Give a term and its label.", cells=cells[1]),
                )
            else:
                yield row

    def _parse_label_columns(
        self, rows: Iterator[tables.NumberedRow], label_columns: list[int]
    ) -> Iterator[RawGraphRow]:
        """Parse a table whose first row holds labels. If `default_label` is one of them, only its column is read."""
        header_line_number, header = next(rows)
        self.add_note(header_line_number, format_message("this row is read as labels, each above its column of terms."))
        if self.default_label in header:
            label_columns = [header.index(self.default_label)]
        self._report_ignored_columns(header_line_number, header, label_columns)
        for line_number, cells in rows:
            if len(cells) > len(header):
                self._skip_wide_row(line_number, cells, header)
            elif cells != header:
                for index in label_columns:
                    if index < len(cells) and cells[index]:
                        yield RawGraphRow(line_number, [cells[index], self.default_label or header[index]])

    def _report_ignored_columns(self, line_number: int, header: list[str], used_columns: Container[object]) -> None:
        for index, name in enumerate(header):
            if name and index not in used_columns:
                self.add_note(line_number, format_message('the column "{name}" is ignored.', name=name))

    def _skip_wide_row(self, line_number: int, cells: list[str], header: list[str]) -> None:
        message = format_message(
            "expected {header_count} columns, found {cell_count}. Put a cell with a comma in quotes.",
            header_count=len(header),
            cell_count=len(cells),
        )
        self.skip_row(line_number, message)

    def _parse_label_first_rows(self, rows: Iterable[RawGraphRow], sample: Sample) -> Iterator[RawGraphRow]:
        is_enumeration = _is_enumeration([cells[-1] for cells in sample])
        for row in rows:
            label, *cells = row.values
            if len(cells) != 1:
                self.skip_row(
                    row.line_number,
                    format_message(
                        "the row has {value_count} columns. Give a label and a term.", value_count=len(row.values)
                    ),
                )
                continue
            for term in _split_enumeration(cells[0]) if is_enumeration else cells:
                yield row._replace(values=[term, self.default_label or label])

    def _split_dictionary_entries(self, rows: Iterable[RawGraphRow]) -> Iterator[RawGraphRow]:
        for row in rows:
            if self.is_space_delimited:
                word, attributes = word_lists.split_entry(row.values)
                row = row._replace(values=[word, *attributes])
            yield row

    def _split_bare_terms(self, rows: Iterable[RawGraphRow], sample: Sample) -> Iterator[RawGraphRow]:
        """Yield one row per term: several for an enumeration, and otherwise the first column or the whole line."""
        has_labels = any(cell == self.default_label or term_layouts.is_known_label(cell) for cell in sample[0][1:])
        is_one_line_list = len(sample) == 1 and not has_labels
        is_enumeration = _is_enumeration([" ".join(cells) for cells in sample])
        has_columns = self._has_columns(sample)
        is_column_reported = not self.default_label
        for row in rows:
            cells = row.values if has_columns else [" ".join(row.values)]
            if len(cells) > 1 and not is_column_reported:
                message = (
                    format_message("each cell is read as a term.")
                    if is_one_line_list
                    else format_message("only the first column is read.")
                )
                self.add_note(row.line_number, message)
                is_column_reported = True
            if is_one_line_list or is_enumeration:
                terms = [
                    term for cell in (cells if is_one_line_list else cells[:1]) for term in _split_enumeration(cell)
                ]
                yield from (row._replace(values=[term]) for term in terms)
            else:
                yield row._replace(values=cells)

    def _label_terms(self, rows: Iterable[RawGraphRow]) -> Iterator[RawGraphRow]:
        """Pair each term with `default_label`, or else with each label among the cells that follow it."""
        unlabelled_rows, has_labels = [], False
        for row in rows:
            term, *attributes = row.values
            labels = [self.default_label] if self.default_label else word_lists.extract_labels(attributes)
            yield from (row._replace(values=[term, label]) for label in labels)
            has_labels = has_labels or bool(labels)
            if not labels:
                unlabelled_rows.append((row.line_number, term))
        remedy = format_message(
            "Add a label column, or pass one label for all terms: {name}=机构.", name=self.name.partition(" (")[0]
        )
        if unlabelled_rows and not has_labels:
            raise InputError(
                "{name}:{unlabelled_rows}: the terms have no label; a count or a part of speech is not one. {remedy}",
                name=self.name,
                unlabelled_rows=unlabelled_rows[0][0],
                remedy=remedy,
            )
        for line_number, term in unlabelled_rows:
            self.skip_row(line_number, format_message('"{term:.40}" has no label. {remedy}', term=term, remedy=remedy))


def _is_enumeration(cells: Sequence[str]) -> bool:
    """Return whether most cells list several terms. A single term may contain 、 too."""
    return 2 * sum(bool(_ENUMERATION_SEPARATOR.search(cell)) for cell in cells) > len(cells)


def _split_enumeration(cell: str) -> list[str]:
    return [term for item in _ENUMERATION_SEPARATOR.split(cell) if (term := item.strip(" 。"))]
