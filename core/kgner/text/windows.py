"""Splits a text into windows that fit the encoder."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kgner.text.paragraphs import find_paragraphs

_LAST_SENTENCE_END = re.compile(r".*[。！？!?；;][”’」』）)\"]*", re.DOTALL)


class Window(NamedTuple):
    """The model reads `text[start:end]`, and outputs the entities that start in `output_start:output_end`."""

    start: int
    end: int
    output_start: int
    output_end: int


def split_into_windows(text: str, size: int) -> Iterator[Window]:
    """Split `text` at each paragraph end, and a long paragraph after its last sentence that fits.

    Where no sentence ends within `size` characters, two windows overlap by two fifths of `size`, so that an entity on
    the boundary lies whole in the window that outputs it.

    Args:
        text: The original text.
        size: The maximum length of a window, in characters.

    Returns:
        The windows in text order. Their output ranges do not overlap.
    """
    for start, paragraph_end in find_paragraphs(text):
        output_start = start
        while paragraph_end - start > size:
            end = start + size
            if sentences := _LAST_SENTENCE_END.match(text, output_start, end):
                yield Window(start, sentences.end(), output_start, sentences.end())
                start = output_start = sentences.end()
            else:
                output_end = end - size // 4
                yield Window(start, end, output_start, output_end)
                start, output_start = output_end - size * 3 // 20, output_end
        yield Window(start, paragraph_end, output_start, paragraph_end)
