"""Reads brat's standoff format: a .ann file of spans, and a .txt file with the same stem."""

import re
from typing import Any

from kgner.base.files import split_lines
from kgner.base.messages import format_message
from kgner.data.formats.context import ReadContext

_SPAN = re.compile(r"(T\S+)\t(\S+) (\d+) ((?:\d+;\d+ )*)(\d+)\t(.*)")
_RELATION = re.compile(r"R\S+\t(\S+) \w+:(\S+) \w+:(\S+)\s*")


def is_standoff(text: str) -> bool:
    """Distinguish brat's .ann files from YEDDA's, which have the same suffix."""
    return not text.strip() or bool(re.match(r"\s*[TREAMN#*]\d*\t", text))


def parse_standoff(context: ReadContext, document_id: str, text: str, standoff: str) -> dict[str, Any]:
    """Return a JSON record. It is unfinished if it has no spans, since brat creates an empty .ann for every text."""
    entities, relations = [], []
    for line_number, line in enumerate(split_lines(standoff), 1):
        if match := _SPAN.fullmatch(line):
            span_id, label, start, gaps, end, string = match.groups()
            if gaps:
                context.add_note(
                    line_number,
                    format_message(
                        "{span_id} is discontinuous, and is read as one span that covers it.", span_id=span_id
                    ),
                )
            entities.append({"id": span_id, "label": label, "start": start, "end": end, "text": "" if gaps else string})
        elif match := _RELATION.fullmatch(line):
            relations.append({"from_id": match[2], "to_id": match[3], "type": match[1]})
        elif line.startswith("T"):
            raise context.make_error(
                line_number, format_message("invalid brat span. Write T1, a tab, LOC 2 4, a tab and the string.")
            )
        elif line.strip():
            context.add_note_once(line_number, format_message("events, attributes and notes are ignored."))
    record = {"id": document_id, "text": text, "entities": entities, "finished": bool(entities)}
    return record | {"relations": relations} if relations else record
