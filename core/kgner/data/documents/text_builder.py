"""Assembles a document's plain text from fragments and the boundaries between them."""

import re
from enum import IntEnum

MAX_UNPACKED_BYTES = 256 * 2**20
# Characters of scripts that are written without spaces: CJK radicals, punctuation, kana, ideographs, full-width forms.
CJK_CHARACTER = re.compile("[\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff“”‘’…]")


class Boundary(IntEnum):
    """Of several boundaries between the same two fragments, the highest one is written."""

    NONE = 0
    TAB = 1
    LINE = 2
    PARAGRAPH = 3
    CELL = 4  # outranks the paragraphs that a cell starts and ends with
    ROW = 5


# The cell separator is a visible character, so that no entity runs from one cell into the next.
_SEPARATORS = {
    Boundary.TAB: " | ",
    Boundary.LINE: "\n",
    Boundary.PARAGRAPH: "\n\n",
    Boundary.CELL: " | ",
    Boundary.ROW: "\n\n",
}


def _get_wrap_separator(left: str, right: str) -> str:
    """Return what replaces a line wrap between `left` and `right`: nothing next to Chinese, otherwise a space."""
    return "" if left.endswith("-") or CJK_CHARACTER.search(left[-1:] + right[:1]) else " "


class TextBuilder:
    def __init__(self) -> None:
        self.length = 0
        self._parts: list[str] = []
        self._pending_boundary = Boundary.NONE
        self._pending_whitespace = ""

    def add_boundary(self, boundary: Boundary) -> None:
        self._pending_boundary = max(self._pending_boundary, boundary)

    def add_text(self, text: str) -> None:
        """Append `text`. A run of whitespace becomes one space, or is treated as a line wrap if it has a newline."""
        for match in re.finditer(r"(\s+)|\S+", text):
            if match[1]:
                self._pending_whitespace = "\n" if "\n" in match[1] + self._pending_whitespace else " "
                continue
            if not self._parts:
                separator = ""
            elif self._pending_boundary:
                separator = _SEPARATORS[self._pending_boundary]
            elif self._pending_whitespace == "\n":
                separator = _get_wrap_separator(self._parts[-1], match[0])
            else:
                separator = self._pending_whitespace
            self._parts.append(separator + match[0])
            self.length += len(self._parts[-1])
            self._pending_boundary, self._pending_whitespace = Boundary.NONE, ""

    def get_text(self) -> str:
        return "".join(self._parts)
