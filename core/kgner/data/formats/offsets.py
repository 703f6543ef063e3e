"""Converts mentions to spans: by their offsets, in any supported convention, or by searching for their strings."""

import re
from collections.abc import Callable, Sequence

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats.mentions import RawMention
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

CODE_POINTS, UTF_16, INCLUSIVE, FROM_ONE, CRLF = "code-points", "utf-16", "inclusive", "from-one", "crlf"
OFFSET_CONVENTIONS = {
    CODE_POINTS: format_message("offsets count code points, end excluded"),
    UTF_16: format_message("offsets count UTF-16 units"),
    CRLF: format_message("offsets count CRLF as one character"),
    INCLUSIVE: format_message("ends are inclusive"),
    FROM_ONE: format_message("offsets count from 1, end included"),
}
ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")  # takes two UTF-16 units


def to_utf16_offset(text: str, offset: int) -> int:
    return offset + len(ASTRAL_CHARACTER.findall(text, 0, offset))


def from_utf16_offset(text: str, unit_offset: int) -> int:
    """Return the code-point offset, or -1 if `unit_offset` splits a surrogate pair."""
    for astral_count, match in enumerate(ASTRAL_CHARACTER.finditer(text, 0, unit_offset)):
        if match.start() + astral_count >= unit_offset:
            return unit_offset - astral_count
        if match.start() + astral_count + 1 == unit_offset:
            return -1
    return unit_offset - len(ASTRAL_CHARACTER.findall(text, 0, unit_offset))


def _from_crlf_offset(text: str, offset: int) -> int:
    for match in re.finditer("\r\n", text):
        if match.start() >= offset:
            break
        offset += 1
    return offset


def _convert_offsets(text: str, start: int, end: int, convention: str) -> tuple[int, int]:
    if convention == UTF_16:
        return from_utf16_offset(text, start), from_utf16_offset(text, end)
    if convention == CRLF:
        return _from_crlf_offset(text, start), _from_crlf_offset(text, end)
    if convention == FROM_ONE:
        return start - 1, end
    return start, end + 1 if convention == INCLUSIVE else end


def verify_offsets(text: str, mention: RawMention, preferred: str = CODE_POINTS) -> tuple[int, int, str] | None:
    """Return `(start, end, convention)` for the first convention under which the offsets select `mention.text`."""
    if not mention.text or type(mention.start) is not int or type(mention.end) is not int:
        return None
    for convention in (preferred, *OFFSET_CONVENTIONS):
        start, end = _convert_offsets(text, mention.start, mention.end, convention)
        if 0 <= start < end <= len(text) and _is_same_string(mention, text[start:end]):
            return start, end, convention
    return None


def locate_by_offsets(text: str, mention: RawMention, convention: str) -> tuple[Span, str]:
    """Return the span and the convention used: `convention`, unless `mention.text` only matches under another."""
    label = str(mention.label) if type(mention.label) is int else mention.label
    if type(mention.start) is not int or type(mention.end) is not int:
        Span(mention.start, mention.end, label)  # raises the error for invalid offsets
    if verified := verify_offsets(text, mention, convention):
        start, end, convention = verified
        return Span(start, end, label, text[start:end], mention.score, mention.link, mention.value), convention
    start, end = _convert_offsets(text, mention.start, mention.end, convention)
    if start == end and convention == CODE_POINTS:
        raise InputError(
            "the span {start} to {end} is empty. If the file's ends are inclusive, run {command}.",
            start=start,
            end=end,
            command=format_command(INCLUSIVE),
        )
    expected_text = "" if mention.is_tokenizer_output else mention.text  # `Doc` reports a mismatch
    return Span(
        start, end, label, expected_text or text[start:end], mention.score, mention.link, mention.value
    ), convention


def _is_same_string(mention: RawMention, substring: str) -> bool:
    if mention.is_tokenizer_output:
        return normalize_text(mention.text.replace("##", "")) == normalize_text(substring)
    # Browser-based tools collapse whitespace in the selection, and Label Studio escapes line breaks.
    return mention.text == substring or mention.text.replace("\\n", "\n").split() == substring.split()


def format_command(convention: str) -> str:
    """Return the command that converts a file whose offsets follow `convention`."""
    return f"kgner convert FILE --offsets {convention} --to jsonl"


def locate_by_strings(
    text: str, mentions: Sequence[RawMention], add_note: Callable[[str], None]
) -> tuple[list[Span], list[str]]:
    """Return the spans of mentions without offsets, and the strings missing from `text`. Longer strings match first."""
    mentions_by_string: dict[str, list[RawMention]] = {}
    for mention in mentions:
        mentions_by_string.setdefault(mention.text, []).append(mention)
    spans, missing_strings, is_covered = [], [], bytearray(len(text))
    for string in sorted(mentions_by_string, key=len, reverse=True):
        group = mentions_by_string[string]
        ranges = [match.span() for match in re.finditer(re.escape(string), text)]
        ranges = [(start, end) for start, end in ranges if not any(is_covered[start:end])] or ranges
        if not ranges:
            missing_strings.append(string)
        if len(ranges) == len(group):
            pairs = list(zip(ranges, group, strict=True))
        else:
            mention_by_label = {mention.label: mention for mention in group}
            pairs = [(bounds, mention) for mention in mention_by_label.values() for bounds in ranges]
            if len(ranges) > 1:
                add_note(
                    format_message(
                        '"{string:.40}" has no offsets and occurs {range_count} times; each occurrence is a span.',
                        string=string,
                        range_count=len(ranges),
                    )
                )
        for (start, end), mention in pairs:
            spans.append(Span(start, end, mention.label, string, mention.score))
            is_covered[start:end] = b"\1" * (end - start)
    return spans, missing_strings
