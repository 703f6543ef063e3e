"""Reads facts from graph files and term lists: tables, JSON, N-Triples and dictionaries."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.files import read_text
from kgner.base.messages import format_message, replace_in_message
from kgner.base.report import log_notes
from kgner.data.formats import tables
from kgner.data.formats.column_layout import HAN_CHARACTER
from kgner.data.formats.json_values import LineReporter, is_json, make_reporter, parse_json_records
from kgner.knowledge.graph import MAX_HEAD_LENGTH
from kgner.knowledge.graph_headers import find_columns
from kgner.knowledge.graph_tables import GraphTableParser, RawGraphRow, classify_sheet
from kgner.knowledge.ntriples import is_ntriples, parse_ntriples
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text

_SENSE_SUFFIX = re.compile(r"([^\[【(（]+?)([ _]?)([\[【(（])([^\[【(（]+)[\]】)）]")
_MAX_SENSE_SUFFIX_LENGTH = 500


class GraphRow(NamedTuple):
    """A fact, and what the file says about the identity of its head."""

    fact: Fact
    id: str = ""  # from the id column or key, or the subject's IRI
    sense: str = ""  # the bracketed suffix of the head: 歌手 in 白鹭（歌手）


def to_fact(values: Any) -> Fact:
    """Validate a `Fact`, a `(head, relation, tail)` or a `(term, label)`, and return it as a `Fact`.

    Raises:
        InputError: `values` has another shape, the head or tail is empty, or the head exceeds `MAX_HEAD` characters.
    """
    if isinstance(values, Fact):
        return values
    is_sequence = isinstance(values, list | tuple) and len(values) in (2, 3)
    if not is_sequence or not all(isinstance(value, str) for value in values):
        raise InputError(
            '{values:.60} is not a fact. Give a head, a relation and a tail: ("老妇人", "类别", "足球俱乐部").',
            values=repr(values),
        )
    fact = Fact(values[0].strip(), values[1].strip() if len(values) == 3 else "", values[-1].strip())
    if not normalize_text(fact.head) or not normalize_text(fact.tail):
        raise InputError('"{fact}" lacks its head or its tail. Give both.', fact=str(fact)[:60])
    if len(fact.head) > MAX_HEAD_LENGTH:
        raise InputError(
            'the head "{head}…" is past the limit of {max_head_length} characters. Give the name alone.',
            head=fact.head[:20],
            max_head_length=MAX_HEAD_LENGTH,
        )
    return fact


def read_facts(path: Path, skipped: list[str], default_label: str = "") -> Iterator[Fact]:
    """Yield the facts of `read_graph_rows`, and log its notes."""
    notes: list[str] = []
    yield from (row.fact for row in read_graph_rows(path, skipped, notes, default_label))
    log_notes(notes, f"{path.name}: notes")


def parse_facts(text: str, name: str, skipped: list[str], default_label: str = "") -> Iterator[Fact]:
    """Yield the facts of `parse_graph_rows`, without its notes."""
    return (row.fact for row in parse_graph_rows(text, name, skipped, [], default_label))


def read_graph_rows(path: Path, skipped: list[str], notes: list[str], default_label: str = "") -> Iterator[GraphRow]:
    """Yield the valid rows of a graph file or term list. Triples are asserted facts; terms are gazetteer entries.

    Args:
        path: A table, a workbook, JSON, N-Triples or a dictionary.
        skipped: Receives one message, with the line number and the cause, for each data row that is not used.
        notes: Receives the other messages, such as an ignored column or the inferred layout.
        default_label: If set, the file is read as a list of terms that all have this label.

    Raises:
        InputError: The file is unreadable, its layout is ambiguous, its heads are ids, or no term has a label.
    """
    if not tables.is_workbook(path):
        yield from parse_graph_rows(read_text(path), path.name, skipped, notes, default_label)
        return
    sheet_notes: list[str] = []
    for location, rows in tables.read_data_sheets(path, classify_sheet, sheet_notes):
        name = path.name + location.removeprefix(str(path))
        parser = GraphTableParser(name, make_reporter(name, skipped), make_reporter(name, notes), default_label)
        yield from _validate_rows(parser.parse_rows(rows), parser.skip_row, split_senses=True)
    skipped += [replace_in_message(note, str(path), path.name) for note in sheet_notes]


def parse_graph_rows(
    text: str, name: str, skipped: list[str], notes: list[str], default_label: str = "", split_senses: bool = True
) -> Iterator[GraphRow]:
    """Like `read_graph_rows`, for the content of the file `name`. Without `split_senses`, heads stay unchanged."""
    parser = GraphTableParser(name, make_reporter(name, skipped), make_reporter(name, notes), default_label)
    if is_json(text):
        raw_rows = _parse_json(text, parser)
    elif is_ntriples(text):
        raw_rows = parse_ntriples(text, parser.skip_row)
    else:
        delimiter = _detect_delimiter(text)
        parser.is_space_delimited = delimiter == tables.WHITESPACE
        if delimiter in ",;":
            raw_rows = parser.parse_rows(tables.parse_csv_rows(text, name, delimiter, parser.skip_row))
        else:
            raw_rows = parser.parse_rows(tables.parse_line_rows(text, delimiter))
    return _validate_rows(raw_rows, parser.skip_row, split_senses)


def _detect_delimiter(text: str) -> str:
    sample = [line for line in tables.sample_lines(text) if not line.startswith("# ")]
    delimiter = tables.detect_delimiter(sample, tables.ALL_DELIMITERS, lambda cells: sum(map(bool, cells)) > 1) or "\t"
    split_count = sum(len(tables.split_line(line, delimiter)) > 1 for line in sample)
    if 3 * split_count < len(sample) and delimiter != tables.WHITESPACE:
        return "\t"  # one term per line, of which a few contain the delimiter
    return delimiter


def _split_sense(head: str) -> tuple[str, str, bool]:
    """Return the name, the bracketed sense or "", and whether the brackets could also be part of the name."""
    is_candidate = head.endswith(("]", "】", ")", "）")) and len(head) < _MAX_SENSE_SUFFIX_LENGTH
    if is_candidate and (match := _SENSE_SUFFIX.fullmatch(head)):
        name, space, bracket, sense = match.groups()
        if space or len(HAN_CHARACTER.findall(sense)) > 1:  # not f(x) or 脂蛋白(a)
            return name, sense.strip(), bracket in "(（"
    return head, "", False


def _validate_rows(raw_rows: Iterable[RawGraphRow], skip_row: LineReporter, split_senses: bool) -> Iterator[GraphRow]:
    for line_number, values, row_id, sense in raw_rows:
        full_name = ""
        if split_senses and isinstance(values, list) and values and isinstance(values[0], str):
            name, suffix, is_parenthesized = _split_sense(head := values[0].strip())
            if suffix:
                values, sense = [name, *values[1:]], suffix
                full_name = head if is_parenthesized and len(head) <= MAX_HEAD_LENGTH else ""
        try:
            fact = to_fact(values)
        except InputError as error:
            skip_row(line_number, str(error))
            continue
        if len(values) == 2:
            fact = fact._replace(guess=True)
            if full_name:  # a term is a surface form, and texts do write 中国石油大学（华东） in full
                yield GraphRow(fact._replace(head=full_name), row_id, sense)
        yield GraphRow(fact, row_id, sense)


def _is_term_mapping(record: Any) -> bool:
    """Return whether `record` maps terms to labels, or labels to terms, rather than field names to values."""
    if not isinstance(record, dict) or not all(isinstance(value, str) for value in record.values()):
        return False
    return len(record) > tables.MAX_COLUMNS or not find_columns(list(record), term_only=True)


def _parse_json(text: str, parser: GraphTableParser) -> Iterator[RawGraphRow]:
    default_label = parser.default_label
    records = parse_json_records(text, parser.name, parser.skip_row)
    first_records = list(islice(records, 2))
    if len(first_records) == 1 and _is_term_mapping(mapping := first_records[0][1]):
        yield from parser.parse_without_header((first_records[0][0], list(item)) for item in mapping.items())
        return
    ignored_keys: dict[str, int] = {}  # the first line number of each
    for line_number, record in chain(first_records, records):
        if default_label and isinstance(record, list):
            yield from (RawGraphRow(line_number, [term, default_label]) for term in record)
        elif not isinstance(record, dict):
            yield RawGraphRow(line_number, record)
        elif columns := find_columns(keys := list(record), term_only=bool(default_label)):
            values = [record[keys[index]] for index in columns.fact] + ([default_label] if default_label else [])
            *leading_values, tails = [str(value) if isinstance(value, int | float) else value for value in values]
            row_id = None if columns.id is None else record[keys[columns.id]]
            for tail in tails if tails and isinstance(tails, list) else [tails]:
                yield RawGraphRow(line_number, [*leading_values, tail], "" if row_id is None else str(row_id))
            for index, key in enumerate(keys):
                if index not in (*columns.fact, columns.id):
                    ignored_keys.setdefault(key, line_number)
        elif record and all(isinstance(terms, list) for terms in record.values()):  # maps each label to its terms
            for label, terms in record.items():
                yield from (
                    RawGraphRow(line_number, [term, label] if isinstance(term, str) else term) for term in terms
                )
        else:
            message = format_message(
                'the keys {record:.60} do not form a fact. Use "head", "relation" and "tail".', record=", ".join(record)
            )
            parser.skip_row(line_number, message)
    for key, line_number in ignored_keys.items():
        parser.add_note(line_number, format_message('the key "{key}" is ignored.', key=key))
