"""Tells the line breaks of hard-wrapped prose from those that end a paragraph, a heading or a list item."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 16, 200  # columns; a Chinese character takes two
LINE_BREAKS = "\r\n\u2028\u2029"
_LINE = re.compile(f"[^{LINE_BREAKS}]+")
_SENTENCE_END = re.compile("[。！？]")
_CLAUSE_END = re.compile("[。！？，；、]")
_FINAL_PUNCTUATION = re.compile(r"[。！？!?；;：:….][”’」』）)\"]*$")
# A bullet, a Markdown mark, an item number, or the name of a form field or a speaker.
_ITEM_START = re.compile(
    r"[-*•●▪■◆#>|【①-⑳]|[(（]?[0-9一二三四五六七八九十]{1,3}(?:[、)）]|[.．](?![0-9]))|第.{1,5}[章节条]\s|\w{1,6}(?<![说称道示])[：:]"
)
type _Line = re.Match[str]


def find_paragraphs(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offset of each line of `text`, with the lines of a hard-wrapped sentence joined."""
    block: list[_Line] = []
    for line in _LINE.finditer(text):
        if block and not _may_continue(block[-1], line):
            yield from _join_prose_lines(block)
            block = []
        block.append(line)
    yield from _join_prose_lines(block)


def _measure_width(line: str) -> int:
    return 2 * len(line) - len(line.encode("ascii", "ignore"))


def _may_continue(line: _Line, next_line: _Line) -> bool:
    """Return whether `line` stops mid-sentence and is about as wide as `next_line`, which starts no new item."""
    content, next_content = line[0].rstrip(), next_line[0].rstrip()
    indent, next_indent = (len(string) - len(string.lstrip()) for string in (content, next_content))
    width = _measure_width(content)
    max_next_width = width * (2 if _CLAUSE_END.search(content) else 1.3)  # a heading is shorter than its paragraph
    return (
        line.string[line.end() : next_line.start()] in ("\n", "\r\n", "\r", "\u2028")
        and MIN_WRAP_WIDTH <= width <= MAX_WRAP_WIDTH
        and 0 < _measure_width(next_content) <= max_next_width
        and next_indent <= indent
        and "\t" not in content + next_content
        and not content.startswith("#")
        and not _FINAL_PUNCTUATION.search(content)
        and not _ITEM_START.match(next_content, next_indent)
    )


def _join_prose_lines(block: Sequence[_Line]) -> Iterator[tuple[int, int]]:
    """Join a block that holds a sentence end, apart from the lists in it.

    Consecutive lines without punctuation are a list, unless they are as long as a line of the prose around them.
    """
    if len(block) < 2 or not any(_SENTENCE_END.search(line[0]) for line in block):
        yield from (line.span() for line in block)
        return
    prose_lengths = {len(line[0]) for line in block if _CLAUSE_END.search(line[0])}
    is_list_item: list[bool] = []
    for is_punctuated, group in groupby(block, key=lambda line: bool(_CLAUSE_END.search(line[0]))):
        lengths = [len(line[0]) for line in group]
        is_list = not is_punctuated and len(lengths) > 1 and not prose_lengths.issuperset(lengths)
        is_list_item += [is_list] * len(lengths)
    start = block[0].start()
    for index, (line, next_line) in enumerate(pairwise(block)):
        if is_list_item[index] or is_list_item[index + 1]:
            yield start, line.end()
            start = next_line.start()
    yield start, block[-1].end()
