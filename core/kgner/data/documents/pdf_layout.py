"""Reconstructs paragraphs and table rows from the positioned characters of a PDF.

Characters keep the order of the content stream, which word processors and browsers write in reading order, column by
column. Distances are in multiples of the font size, and y grows upwards.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pdfminer.layout import LTChar

from kgner.data.documents.text_builder import CJK_CHARACTER, Boundary, TextBuilder

_MIN_WORD_GAP, _MIN_CELL_GAP = 0.15, 0.9
_MIN_WRAPPED_WIDTH = 10  # a narrower line is a list item or a label
_MAX_RAGGED_GAP = 2.5  # between a wrapped line's end and its column's right edge
_MAX_LINE_PITCH = 3.2
_MARGIN_FRACTION = 0.1  # of the page height, at the top and at the bottom
_CONTEXT_RUN_COUNT = 6  # on either side of a line; they define its column
_PAGE_NUMBER = re.compile(r"(?i)[-—–\s]*(?:第|page)?\s*\d{1,4}\s*页?(?:[\s,，/]*(?:共|of)?\s*\d{1,4}\s*页?)?[-—–\s]*")
_LIST_MARKER = re.compile(r"[•●▪■◆①-⑳]|[(（]?[0-9一二三四五六七八九十]{1,3}(?:[、)）]|[.．](?![0-9]))")
_PUNCTUATION = re.compile(r"[，。；、！？,.;]")
_SENTENCE_END = re.compile(r"[。！？!?：:.][”’」』）)\"]*$")


@dataclass(slots=True)
class TextRun:
    """Adjacent characters on one baseline: a line of prose, or a line of one table cell."""

    text: str
    left: float
    right: float
    bottom: float
    font_size: float
    height_fraction: float  # `bottom` divided by the page height

    @property
    def is_in_margin(self) -> bool:
        return not _MARGIN_FRACTION < self.height_fraction < 1 - _MARGIN_FRACTION


def group_into_runs(characters: Iterable[LTChar], page_height: float) -> list[TextRun]:
    runs: list[TextRun] = []
    previous: LTChar | None = None
    has_space = False
    for character in characters:
        text, size = character.get_text(), max(character.height, 1)
        if all(abs(value) > 0.01 * abs(character.matrix[0]) for value in character.matrix[:4]):
            continue  # diagonal text is a watermark
        if not text.strip():
            has_space = True
            continue
        gap = (character.x0 - previous.x1) / size if previous else 0
        if previous is None or abs(character.y0 - previous.y0) > 0.6 * size or not -1.5 < gap < _MIN_CELL_GAP:
            height_fraction = character.y0 / max(page_height, 1)
            runs.append(TextRun(text, character.x0, character.x1, character.y0, size, height_fraction))
        elif (
            text != previous.get_text() or character.x0 - previous.x0 > 0.1 * size
        ):  # bold can be drawn by overprinting
            is_word_gap = gap > _MIN_WORD_GAP and not CJK_CHARACTER.search(previous.get_text() + text)
            runs[-1].text += " " * (has_space or is_word_gap) + text
            runs[-1].right = character.x1
        previous, has_space = character, False
    return runs


def join_pages(pages: Sequence[Sequence[TextRun]]) -> tuple[str, list[int]]:
    """Return the text without page numbers and running headers, and the offset at which each page begins."""
    pages = _remove_running_text(pages)
    runs = [run for page in pages for run in page]
    builder, page_starts, index, is_in_table = TextBuilder(), [], 0, False
    for page in pages:
        page_starts.append(builder.length)
        for run in page:
            boundary = _find_boundary(runs, index, is_in_table) if index else Boundary.PARAGRAPH
            is_in_table = boundary == Boundary.CELL or (is_in_table and boundary == Boundary.NONE)
            builder.add_boundary(boundary)
            builder.add_text(f"\n{run.text}")
            index += 1
    return builder.get_text(), page_starts


def _remove_running_text(pages: Sequence[Sequence[TextRun]]) -> list[list[TextRun]]:
    """Drop page numbers, and margin text that repeats on most pages. The first page's header is kept, at the start."""
    page_counts = Counter(key for page in pages for key in {_get_repeat_key(run) for run in page if run.is_in_margin})
    filtered_pages: list[list[TextRun]] = []
    for page in pages:
        runs_per_baseline = Counter(round(run.bottom) for run in page)
        header_runs, body_runs = [], []
        for run in page:
            if run.is_in_margin and _PAGE_NUMBER.fullmatch(run.text) and runs_per_baseline[round(run.bottom)] == 1:
                continue
            if not run.is_in_margin or page_counts[_get_repeat_key(run)] <= max(1, len(pages) / 2):
                body_runs.append(run)
            elif not filtered_pages and run.height_fraction > 0.5:
                header_runs.append(run)
        filtered_pages.append(header_runs + body_runs)
    return filtered_pages


def _get_repeat_key(run: TextRun) -> tuple[str, int]:
    return re.sub(r"\d+", "0", run.text), round(run.bottom)


def _find_boundary(runs: Sequence[TextRun], index: int, is_in_table: bool) -> Boundary:
    """Return the boundary before `runs[index]`. `Boundary.NONE` means that the layout wrapped the line there."""
    previous, run = runs[index - 1], runs[index]
    size = previous.font_size
    drop = (previous.bottom - run.bottom) / size
    if run.left >= previous.right and -_MAX_LINE_PITCH < drop < _MAX_LINE_PITCH / 2:
        return Boundary.CELL
    if drop > _MAX_LINE_PITCH or abs(run.font_size - size) > 0.15 * size or _LIST_MARKER.match(run.text):
        return Boundary.PARAGRAPH
    if 0 < drop < 2 and abs(run.left - previous.left) < size / 2 and (is_in_table or _ends_first_cell(runs, index)):
        return Boundary.NONE  # the next line of the same cell
    return Boundary.NONE if not is_in_table and _is_wrapped_line(runs, index - 1) else Boundary.PARAGRAPH


def _ends_first_cell(runs: Sequence[TextRun], index: int) -> bool:
    """Return whether the next run starts to the right of `runs[index]` and slightly higher, like a next cell."""
    run, next_run = runs[index], runs[min(index + 1, len(runs) - 1)]
    return next_run.left >= run.right and 0.4 < (next_run.bottom - run.bottom) / run.font_size < 2


def _is_wrapped_line(runs: Sequence[TextRun], index: int) -> bool:
    """Return whether `runs[index]` is a line of prose that fills its column and continues in the next run."""
    line, next_line, size = runs[index], runs[index + 1], runs[index].font_size
    column = [line] + [
        other
        for other in runs[max(index - _CONTEXT_RUN_COUNT, 0) : index + 1 + _CONTEXT_RUN_COUNT]
        if other.left < line.right and line.left < other.right and abs(other.font_size - size) <= 0.15 * size
    ]
    if line.right - line.left < _MIN_WRAPPED_WIDTH * size or not any(_PUNCTUATION.search(run.text) for run in column):
        return False
    gap = (max(run.right for run in column) - line.right) / size
    if _SENTENCE_END.search(line.text):
        return gap <= 1 and next_line.left <= line.left + size / 2
    next_word_width = 0.6 * len(re.split(r"[^!-~]", next_line.text, maxsplit=1)[0])
    # A narrow column below a wide paragraph shows in adjacent lines that end at the same position.
    is_aligned = any(
        abs(other.right - line.right) <= _MAX_RAGGED_GAP * size and _PUNCTUATION.search(line.text + other.text)
        for other in (*runs[max(index - 1, 0) : index], next_line)
    )
    return gap <= _MAX_RAGGED_GAP + next_word_width or is_aligned
