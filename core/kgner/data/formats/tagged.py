"""Decodes tokens with BIO, BIOES, BMES or BILOU tags into documents.

Gold tags are repaired: an entity runs from its B- tag through the tags that continue it, and takes the B- tag's label.
A run without a B- tag is dropped, unless the file uses the IO or IOB1 scheme, in which I- starts an entity.
Predicted tags are decoded as the standard scorers do. Under `conlleval`, any tag that does not continue an entity
starts one; under `strict`, only a well-formed run is an entity.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from kgner.base.messages import format_message
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry
from kgner.text.doc import Doc
from kgner.text.span import Span

_PREFIXED_TAG = re.compile(r"([BIMESLUbimeslu])[-_](\S(?:[^\t]*\S)?)")
_SUFFIXED_TAG = re.compile(r"([^\W\d][\w.]+)-([BIMES])")
_PREFIX_ALIASES = {"M": "I", "L": "E", "U": "S"}
_LATIN = re.compile(r"[0-9A-Za-zÀ-ɏ]")


class ParsedTag(NamedTuple):
    prefix: str  # O, B, I, E or S
    label: str
    raw: str  # as written in the file


@lru_cache(4096)
def parse_tag(cell: str) -> ParsedTag | None:
    raw = cell.strip(" ")
    if raw in ("O", "o"):
        return ParsedTag("O", "", raw)
    if match := _PREFIXED_TAG.fullmatch(raw):
        prefix, label = match.groups()
    elif match := _SUFFIXED_TAG.fullmatch(raw):
        label, prefix = match.groups()
    else:
        return None
    return ParsedTag(_PREFIX_ALIASES.get(prefix.upper(), prefix.upper()), label, raw)


def parse_tags(items: Sequence[Any]) -> list[ParsedTag] | None:
    """Return None unless every item is a tag."""
    tags = []
    for item in items:
        if not isinstance(item, str) or (tag := parse_tag(item)) is None:
            return None
        tags.append(tag)
    return tags


class TokenizedText(NamedTuple):
    """A text, and the start and end offset of each token."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]


def join_tokens(tokens: Sequence[str]) -> TokenizedText:
    """Concatenate `tokens`, with a space only between two Latin words."""
    text = "".join(tokens)
    if len(text) == len(tokens) and all(tokens):
        return TokenizedText(text, range(len(text)), range(1, len(text) + 1))
    pieces = list(tokens)
    gaps = [""] * len(tokens)
    has_space_tokens = " " in tokens
    for index, (previous, token) in enumerate(pairwise(tokens), 1):
        if token.startswith("##") and _LATIN.match(token, 2):  # a word piece
            pieces[index] = token[2:]
        elif not has_space_tokens and _needs_space(previous, token):
            gaps[index] = " "
    ends = list(accumulate(len(gap) + len(piece) for gap, piece in zip(gaps, pieces, strict=True)))
    starts = [end - len(piece) for end, piece in zip(ends, pieces, strict=True)]
    return TokenizedText("".join(gap + piece for gap, piece in zip(gaps, pieces, strict=True)), starts, ends)


def _needs_space(left: str, right: str) -> bool:
    if len(left) + len(right) < 3 or (left + right).isdigit():
        return False
    return bool(_LATIN.match(right) and _LATIN.match(left.rstrip(".")[-1:]))


def align_tokens(tokens: Sequence[str], text: str) -> TokenizedText | None:
    """Locate `tokens` in `text`. Return None if the two differ by more than whitespace between tokens."""
    starts, ends, position = [], [], 0
    for token in tokens:
        start = text.find(token, position)
        if start < 0 or text[position:start].strip():
            return None
        starts.append(start)
        ends.append(position := start + len(token))
    return None if text[position:].strip() else TokenizedText(text, starts, ends)


class TaggedText(NamedTuple):
    tokens: TokenizedText
    tags: Sequence[ParsedTag]
    line_number: int
    lines_per_token: int = 0  # 1 in column formats
    fields: Mapping[str, Any] = {}


def decode_tagged_texts(context: ReadContext, texts: Sequence[TaggedText], use_rule: bool = False) -> Iterator[Entry]:
    """Yield one entry for each of `texts`.

    Args:
        context: Supplies the rule for predicted tags, and receives a note for each repair.
        texts: All texts of the file, since the tag scheme is inferred from them.
        use_rule: Decode with `context.rule` even if the tags are gold.
    """
    use_rule = use_rule or context.is_prediction
    begin_count = orphan_count = end_count = 0
    has_begin_after_outside = False
    for text in texts:
        prefixes = "O" + "".join([tag.prefix for tag in text.tags])
        begin_count += prefixes.count("B") + prefixes.count("S")
        orphan_count += prefixes.count("OI")
        end_count += prefixes.count("E") + (prefixes.count("S") if use_rule else 0)
        has_begin_after_outside = has_begin_after_outside or "OB" in prefixes or "S" in prefixes
    if use_rule:
        rule, context.is_rule_used = context.rule, context.is_rule_used or bool(texts)
    else:  # IOB1 writes B- only between two adjacent entities
        is_iob1 = not end_count and (orphan_count > begin_count or not has_begin_after_outside)
        rule = "iob1" if is_iob1 else "repair"
    for text in texts:
        spans = tuple(_decode_spans(context, text, rule, has_end_tags=end_count > 0))
        yield Entry(Doc(text.tokens.text, spans, fields=text.fields))


def _decode_spans(context: ReadContext, text: TaggedText, rule: str, has_end_tags: bool) -> Iterator[Span]:
    tags, end = text.tags, 0

    def get_line_number(token_index: int) -> int:
        return text.line_number + token_index * text.lines_per_token

    for start, first in enumerate(tags):
        if first.prefix == "O" or start < end:
            continue
        end = start + 1
        while end < len(tags) and tags[end - 1].prefix in "BI" and tags[end].prefix in "IE":
            if tags[end].label != first.label and tags[end].label.lower() != first.label.lower():
                if rule != "repair":
                    break
                message = format_message(
                    "{raw} continues {first_raw}; the entity keeps the label {label}.",
                    raw=tags[end].raw,
                    first_raw=first.raw,
                    label=first.label,
                )
                context.add_note(get_line_number(end), message)
            end += 1
        if first.prefix in "IE" and rule != "iob1":
            outcome = (
                format_message("by conlleval's rule it starts an entity")
                if rule == "conlleval"
                else format_message("the run is not an entity")
            )
            context.add_note(
                get_line_number(start),
                format_message("no B- tag precedes {raw}; {outcome}.", raw=first.raw, outcome=outcome),
            )
            if rule != "conlleval":
                continue
        elif has_end_tags and tags[end - 1].prefix in "BI":
            outcome = (
                format_message("the run is not an entity")
                if rule == "strict"
                else format_message("the entity ends here")
            )
            context.add_note(
                get_line_number(end - 1),
                format_message("no E- tag closes {raw}; {outcome}.", raw=first.raw, outcome=outcome),
            )
            if rule == "strict":
                continue
        start_offset, end_offset = text.tokens.starts[start], text.tokens.ends[end - 1]
        if start_offset == end_offset:
            raise context.make_error(
                get_line_number(start), format_message("{raw} has no token. Give it one.", raw=first.raw)
            )
        yield Span(start_offset, end_offset, first.label, text.tokens.text[start_offset:end_offset])
