"""Reads WebAnno TSV 3, which WebAnno and INCEpTION export. Each sentence becomes one text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from kgner.base.errors import InputError
from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry
from kgner.data.formats.mentions import RawMention
from kgner.data.formats.offsets import UTF_16, verify_offsets
from kgner.text.doc import Doc
from kgner.text.span import Span

_TOKEN_ROW = re.compile(r"\d+-\d+(?:\.\d+)?\t(\d{1,9})-(\d{1,9})\t([^\t]*)\t?(.*)")
_STACKED_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")  # a label, and the id of a multi-token span
_ESCAPE = re.compile(r"\\([^a-zA-Z0-9]|[tnrf])")
_CONTROL_CHARACTERS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_BUILT_IN_LAYER = "de.tudarmstadt.ukp.dkpro"
type NumberedLines = Sequence[tuple[int, str]]


def is_webanno(text: str) -> bool:
    return bool(re.match(r"\s*#FORMAT=WebAnno TSV 3", text))


def read_webanno(context: ReadContext, text: str) -> None:
    """Append one entry per sentence, with the spans of the named-entity layer or of the only custom span layer."""
    lines = list(enumerate((line.rstrip("\r\n") for line in iter_lines(text)), 1))
    label_column = _find_label_column(context, lines)
    for is_blank, block in groupby(lines, lambda item: not item[1].strip()):
        if not is_blank:
            context.entries += _read_sentence(context, list(block), label_column)


def _find_label_column(context: ReadContext, lines: NumberedLines) -> int:
    """Return the index of the label among the annotation columns, which follow the token."""
    layers = [line.removeprefix("#T_SP=").strip().split("|") for _, line in lines if line.startswith("#T_SP=")]
    columns = [(layer, feature) for layer, *features in layers for feature in features or [""]]
    candidates = [column for column in columns if column[0].endswith(".NamedEntity") and column[1] == "value"]
    if not candidates:
        custom = [column for column in columns if not column[0].startswith(_BUILT_IN_LAYER)]
        candidates = [column for column in custom if column[1].lower() in ("value", "label", "type")] or custom
    if len(candidates) != 1:
        raise InputError(
            "{context_name}: expected one span layer with entity labels, found {candidate_count}. "
            "Export the project with the Named entity layer, or with one custom span layer.",
            context_name=context.name,
            candidate_count=len(candidates),
        )
    for layer, feature in columns:
        if (layer, feature) != candidates[0] and feature != "identifier":
            context.add_note(
                1,
                format_message(
                    'the layer feature "{layer}.{feature}" is ignored.', layer=layer.rpartition(".")[2], feature=feature
                ),
            )
    if any(line.startswith(("#T_RL=", "#T_CH=")) for _, line in lines):
        context.add_note(1, format_message("relation and chain layers are ignored."))
    return columns.index(candidates[0])


def _unescape_value(value: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROL_CHARACTERS.get(match[1], match[1]), value)


def _read_sentence(context: ReadContext, lines: NumberedLines, label_column: int) -> Iterator[Entry]:
    text = _unescape_value("\n".join(line.removeprefix("#Text=") for _, line in lines if line.startswith("#Text=")))
    sentence_ids = [line.partition("=")[2] for _, line in lines if line.startswith("#Sentence.id=")]
    fields = {"id": sentence_ids[0]} if sentence_ids else {}
    spans: dict[object, Span] = {}
    sentence_start, is_finished = None, True
    for line_number, line in lines:
        if line.startswith("#"):
            continue
        match = _TOKEN_ROW.fullmatch(line)
        if not match or len(cells := match[4].split("\t")) <= label_column:
            raise context.make_error(
                line_number, format_message("expected a token id, offsets, a token and labels, separated by tabs.")
            )
        if sentence_start is None:  # offsets count from the start of the document
            sentence_start = int(match[1])
        if cells[label_column] == "_":
            continue
        token = RawMention(
            "", int(match[1]) - sentence_start, int(match[2]) - sentence_start, _unescape_value(match[3])
        )
        if not (verified := verify_offsets(text, token, UTF_16)):
            raise context.make_error(
                line_number,
                format_message(
                    'the token "{text:.40}" is not at its offsets in #Text. Export the file again.', text=token.text
                ),
            )
        for label, span_id in _STACKED_VALUE.findall(cells[label_column]):
            key = span_id or (line_number, label)
            if label == "*":
                context.add_note(line_number, format_message("a span has no label; the text counts as unfinished."))
                is_finished = False
            else:
                start = spans[key].start if key in spans else verified[0]
                spans[key] = Span(start, verified[1], _unescape_value(label))
    if text:
        yield Entry(Doc(text, tuple(set(spans.values())), fields=fields), is_finished)
