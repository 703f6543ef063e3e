"""Reads `word/tag` pairs: MSRA's, the People's Daily corpora with parts of speech, and BIO tags after a slash."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.base.files import iter_lines
from kgner.base.messages import format_message
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Entry
from kgner.data.formats.tagged import TaggedText, decode_tagged_texts, join_tokens, parse_tag, parse_tags
from kgner.text.doc import Doc
from kgner.text.span import Span

# An optional [, the word, its pinyin in braces, its tag, and the tag of the compound that ends here.
_TAGGED_WORD = re.compile(r"(\[)?(.+?)(?:\{[a-z]+\d\})?/([^\W\d][\w.-]*)(?:\]/?([A-Za-z]\w*))?")
_WHITESPACE_RUN = re.compile(r"[ \t\r\n\ufeff]+")
_POS_TAG = re.compile(r"[a-z]{1,4}\d?|[A-Z]g")
_PROPER_NOUN_TAG = re.compile(r"n([rst])[a-z]{0,2}\d?")
_PROPER_NOUN_LABELS = {"r": "PER", "s": "LOC", "t": "ORG"}
_LINE_ID = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}")
_SURNAME = re.compile(
    ".|欧阳|司马|上官|诸葛|司徒|皇甫|东方|夏侯|尉迟|公孙|慕容|长孙|宇文|令狐|端木|南宫|西门|司空|闾丘|呼延"
)
type LabelLookup = Callable[[str], str | None]


class _TaggedWord(NamedTuple):
    opening_bracket: str
    text: str
    tag: str
    compound_tag: str


def get_proper_noun_label(pos_tag: str) -> str | None:
    """Return PER for nr and its subtypes such as nrf, LOC for ns, ORG for nt, and otherwise None."""
    match = _PROPER_NOUN_TAG.fullmatch(pos_tag)
    return _PROPER_NOUN_LABELS[match[1]] if match else None


def _split_items(line: str) -> list[str]:
    return [item for item in _WHITESPACE_RUN.split(line) if item]


def count_word_tag_lines(sample: Sequence[str]) -> int:
    """Count the lines of `word/tag` pairs. Return 0 unless some tags are recognizable, since km/h has a slash too."""
    rows = [[_TAGGED_WORD.fullmatch(item) for item in _split_items(line)] for line in sample if "://" not in line]
    tag_rows = [[match[3] for match in matches if match] for matches in rows if matches and all(matches)]
    has_multiword_row = any(len(tags) > 1 and any(map(str.isascii, tags)) for tags in tag_rows)
    has_known_tag = any(parse_tag(tag) or get_proper_noun_label(tag) for tags in tag_rows for tag in tags)
    return len(tag_rows) if has_multiword_row or has_known_tag else 0


def _parse_lines(context: ReadContext, text: str) -> Iterator[tuple[int, list[_TaggedWord]]]:
    for line_number, line in enumerate(iter_lines(text), 1):
        words = []
        for item in _split_items(line):
            if not (match := _TAGGED_WORD.fullmatch(item)):
                message = format_message(
                    '"{item}" has no tag. Write each word as word/tag, such as 杭州/ns.', item=item[:40]
                )
                raise context.make_error(line_number, message)
            words.append(_TaggedWord(*match.groups("")))
        if words:
            yield line_number, words


def read_word_tags(context: ReadContext, text: str) -> None:
    """Append one entry per sentence of `text` to `context.entries`."""
    tag_counts = Counter(item.rpartition("/")[2] for line in iter_lines(text) for item in _split_items(line))
    if parse_tags(list(tag_counts)):
        context.entries += decode_tagged_texts(context, list(_build_tagged_texts(context, text)))
        return
    has_pos_tags = 10 * (tag_counts["o"] + tag_counts["O"]) < tag_counts.total()
    get_label = _make_label_lookup(context, tag_counts, has_pos_tags)
    entries = [
        _build_entry(context, line_number, words, get_label, has_pos_tags)
        for line_number, words in _parse_lines(context, text)
    ]
    if has_pos_tags and not any(entry.doc.entities for entry in entries):
        raise InputError(
            "{context_name}: the tags are parts of speech without proper nouns. Tag names nr, ns or nt.",
            context_name=context.name,
        )
    context.entries += entries


def _build_tagged_texts(context: ReadContext, text: str) -> Iterator[TaggedText]:
    rows = list(_parse_lines(context, text))
    lines_per_token = int(all(len(words) == 1 for _, words in rows))
    if lines_per_token:  # consecutive lines form a sentence
        runs = ([row for _, row in run] for _, run in groupby(enumerate(rows), key=lambda item: item[1][0] - item[0]))
        rows = [(run[0][0], [words[0] for _, words in run]) for run in runs]
    has_two_tags = all(_TAGGED_WORD.fullmatch(word.text) for _, words in rows for word in words)
    if has_two_tags:
        context.add_note(rows[0][0], format_message("only the last tag of each word is read."))
    for line_number, words in rows:
        tokens = [
            word.opening_bracket + (word.text.rpartition("/")[0] if has_two_tags else word.text) for word in words
        ]
        tags = parse_tags([word.tag for word in words]) or []
        yield TaggedText(join_tokens(tokens), tags, line_number, lines_per_token)


def _make_label_lookup(context: ReadContext, tag_counts: Counter[str], has_pos_tags: bool) -> LabelLookup:
    """Without `has_pos_tags`, every tag but `o` is a label. With it, only proper-noun tags and unknown tags are."""
    labels: dict[str, str | None] = {"o": None, "O": None}
    if has_pos_tags and tag_counts.keys() & {"NN", "VV", "PU"}:
        raise InputError(
            "{context_name}: treebank tags do not distinguish entity types. Tag names nr, ns or nt.",
            context_name=context.name,
        )
    if tag_counts.keys() & {"nh", "ni"} and not any(tag.startswith("nr") for tag in tag_counts):
        labels |= {"nh": "PER", "ni": "ORG", "nt": None}  # LTP's tag set, in which nt is a time

    def get_label(tag: str) -> str | None:
        if tag not in labels:
            is_pos_tag = (
                _POS_TAG.fullmatch(tag) and (has_pos_tags or len(tag) == 1) and tag not in ("per", "loc", "org")
            )
            labels[tag] = get_proper_noun_label(tag.lower()) or (None if is_pos_tag else tag)
        return labels[tag]

    if has_pos_tags:
        context.notes.append(
            format_message(
                "{context_name}: parts of speech other than proper nouns are ignored.", context_name=context.name
            )
        )
    return get_label


def _build_entry(
    context: ReadContext, line_number: int, words: list[_TaggedWord], get_label: LabelLookup, has_pos_tags: bool
) -> Entry:
    fields = {"id": words.pop(0).text} if _LINE_ID.fullmatch(words[0].text) else {}
    if not any(word.compound_tag for word in words):  # then a bracket is part of the text
        words = [
            word._replace(opening_bracket="", text=f"[{word.text}") if word.opening_bracket else word for word in words
        ]
    text, starts, ends = join_tokens([word.text for word in words])
    spans: list[Span] = []
    compound_starts: list[int] = []
    for index, word in enumerate(words):
        start = starts[index]
        if word.opening_bracket:
            compound_starts.append(start)
        if label := get_label(word.tag):
            follows_entity = index and spans and spans[-1].start == starts[index - 1]
            if has_pos_tags and follows_entity and _is_split_person_name(words[index - 1], word):
                start = spans.pop().start
            spans.append(Span(start, ends[index], label))
        if word.compound_tag:
            if not compound_starts:
                raise context.make_error(
                    line_number,
                    format_message('no [ opens the compound that ends at "{text}". Add it.', text=word.text),
                )
            start = compound_starts.pop()
            if label := get_label(word.compound_tag):
                while spans and spans[-1].start >= start:
                    spans.pop()
                spans.append(Span(start, ends[index], label))
    if compound_starts:
        message = format_message("no ] closes a compound. Add it, with the compound's tag: [杭州/ns 大学/n]nt.")
        raise context.make_error(line_number, message)
    return Entry(Doc(text, tuple(spans), fields=fields))


def _is_split_person_name(surname: _TaggedWord, first_name: _TaggedWord) -> bool:
    """The People's Daily corpora write one person as `张/nr 三/nr`."""
    if (surname.tag, first_name.tag) == ("nrf", "nrg"):
        return True
    return (
        surname.tag == first_name.tag == "nr" and len(first_name.text) <= 2 and bool(_SURNAME.fullmatch(surname.text))
    )
