"""Splits a long text into sentences for annotation."""

import re
from collections.abc import Iterable

from kgner.text.paragraphs import find_paragraphs

MAX_UNSPLIT_LENGTH = 200  # a text of up to this many characters is not split
_BRACKETED = r"《[^《》]{0,60}》|（[^（）]{0,60}）|“[^“”。]{0,12}”"
_TERMINATOR = r"[。！？]|(?<![!-~])[!?]|[!?](?![0-9A-Za-z])|(?<=[a-z]{3})\.(?!\S)"  # not in a URL, or after "Mr"
_SENTENCE = re.compile(rf"(?=\S)(?:{_BRACKETED}|(?!{_TERMINATOR}).)*+(?:(?:{_TERMINATOR})+[”’」』）)\"]*)?", re.DOTALL)


def split_into_sentences(
    text: str, entities: Iterable[tuple[int, int]] = (), max_unsplit_length: int = MAX_UNSPLIT_LENGTH
) -> list[tuple[int, int]]:
    """Return the start and end offset of each sentence of `text`.

    No boundary falls inside a title, a pair of brackets or one of the `(start, end)` ranges in `entities`.
    """
    if len(text) <= max_unsplit_length:
        return [(0, len(text))]
    sentences = [
        (match.start(), match.start() + len(match[0].rstrip()))
        for paragraph in find_paragraphs(text)
        for match in _SENTENCE.finditer(text, *paragraph)
    ]
    merged: list[tuple[int, int]] = []
    for start, end in sorted([*sentences, *entities]):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged or [(0, len(text))]
