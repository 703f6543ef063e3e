"""Reads inline markup: YEDDA's `[@杭州#LOC*]`, Boson's `{{location:杭州}}`, and `<LOC>杭州</LOC>`."""

import re
from collections.abc import Sequence

from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry
from kgner.text.doc import Doc
from kgner.text.span import Span

# Each pattern matches an opening or a closing marker. One of the two markers holds the label.
_MARKUP_PATTERNS = (
    re.compile(r"(?P<opening>\[@)|#(?P<closing_label>[^#*\[\]]{1,40})\*\]"),
    re.compile(r"(?P<opening>\{\{(?P<opening_label>\w{1,40}):)|\}\}"),
    re.compile(r"(?P<opening><(?P<opening_label>[A-Z][A-Z_.]{2,39})>)|</[A-Z][A-Z_.]{2,39}>"),
)


def detect_markup(sample: Sequence[str], min_line_count: float) -> re.Pattern[str] | None:
    """Return the pattern whose markers are balanced in at least `min_line_count` lines of `sample`."""
    for pattern in _MARKUP_PATTERNS:
        rows = ([bool(match["opening"]) for match in pattern.finditer(line)] for line in sample)
        if sum(bool(flags) and flags[0] and 2 * sum(flags) == len(flags) for flags in rows) >= min_line_count:
            return pattern
    return None


def read_inline_markup(context: ReadContext, text: str, pattern: re.Pattern[str]) -> None:
    for line_number, line in enumerate(iter_lines(text), 1):
        if not (line := line.strip()):
            continue
        spans, open_entities, markup_length = set(), [], 0
        for match in pattern.finditer(line):
            groups, offset = match.groupdict(), match.start() - markup_length
            if groups["opening"]:
                open_entities.append((offset, groups.get("opening_label")))
            elif not open_entities or open_entities[-1][0] == offset:
                raise context.make_error(
                    line_number,
                    format_message('"{match}" closes no entity. Remove it, or mark the start.', match=match[0]),
                )
            else:
                start, label = open_entities.pop()
                spans.add(Span(start, offset, label or groups["closing_label"]))
            markup_length += len(match[0])
        if open_entities:
            raise context.make_error(
                line_number, format_message("an entity is opened and not closed. Mark its end on the same line.")
            )
        context.entries.append(Entry(Doc(pattern.sub("", line), tuple(spans))))
