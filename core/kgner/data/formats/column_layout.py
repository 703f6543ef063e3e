"""Infers the role of each column of a CoNLL-style file from its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.data.formats.tagged import parse_tag

HAN_CHARACTER = re.compile(r"[\u3400-\u9fff\U00020000-\U0003ffff]")
METADATA_COMMENT = re.compile(r"#\s*(\w[\w. -]*?)\s*=\s*(.*)|# (id) (\S+).*")
_TOKEN_HEADER = re.compile(r"(token|word|char|character|form)s?|text|字|词|字符|汉字|词语|单词|文本")
_SENTENCE_HEADER = re.compile(
    r"(sentence|sent|seq|text|doc)[ _-]?(id|idx|index|no|num|number|#|:)?|sid|句子?(编号|序号|号|id)?"
)
_TAG_HEADER = re.compile(r"(ner[ _]?)?(tag|label)s?|ner|bio|标签|标注")
_GOLD_HEADER = re.compile(r"(gold|true|truth|y_true|target|reference|真实|正确).*")
_PREDICTION_HEADER = re.compile(r"(pred|y_pred|guess|output|预测).*")
_NUMBERED_CELL = re.compile(r"(.*?)\d+(?:\.0)?")
type Column = Sequence[str]


class ColumnLayout(NamedTuple):
    column_count: int
    token_column: int
    tag_column: int
    sentence_columns: tuple[int, ...]  # identify the sentence and its document
    position_column: int | None  # numbers the tokens of a sentence, in files without empty rows
    has_sentence_id_header: bool  # if so, an empty row does not end a sentence
    has_gold_and_predictions: bool
    notes: list[str]


def is_token_row(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and any(map(parse_tag, cells))


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and (not is_token_row(cells) or bool(METADATA_COMMENT.fullmatch(" ".join(cells))))


def infer_layout(sample: Sequence[list[str]], is_prediction: bool) -> ColumnLayout:
    """Infer the column roles.

    Args:
        sample: The first rows, including empty ones. At least one is a token row.
        is_prediction: Select the predicted tags if the file has both gold and predicted ones.

    Raises:
        InputError: A row holds several tokens.
    """
    row_indices = [index for index, cells in enumerate(sample) if is_token_row(cells)]
    token_rows = [sample[index] for index in row_indices]
    rows = [cells for cells in token_rows if not is_comment(cells) and cells[0] != "-DOCSTART-"]
    columns = _transpose_rows(rows or token_rows[:1])
    preamble = [cells for cells in sample[: row_indices[0]] if cells and not cells[0].startswith("# ")]
    header = [name.strip().lower() for name in preamble[-1]] if preamble and len(preamble[-1]) == len(columns) else []

    tag_ratios = [sum(parse_tag(cell) is not None for cell in column) / len(column) for column in columns]
    tag_columns = [index for index, ratio in enumerate(tag_ratios) if ratio > 0.7 or ratio == max(tag_ratios)]
    if len(tag_columns) == len(columns):  # the tokens look like tags, as O does
        del tag_columns[0]
    other_columns = [index for index in range(len(columns)) if index not in tag_columns]
    is_all_chinese = all(_is_chinese(columns[index]) for index in other_columns)
    if len(tag_columns) > 4 or (len(tag_columns) == len(other_columns) > 1 and is_all_chinese):
        raise InputError(
            "the row has several characters and tags. "
            "Give each character a row, or separate the characters from the tags with a tab."
        )
    token_column = _find_by_header(_TOKEN_HEADER, header, other_columns)
    if token_column is None:
        token_column = _infer_token_column(columns, other_columns, tag_columns[0])

    sentence_columns = [
        index
        for index in other_columns
        if index != token_column and header and _SENTENCE_HEADER.fullmatch(header[index])
    ]
    has_sentence_id_header = any(not header[index].startswith(("doc", "text")) for index in sentence_columns)
    position_column = None
    if not sentence_columns and all(sample[row_indices[0] : row_indices[-1]]):
        numberings = [index for index in other_columns if index < token_column and _is_numbering(columns[index])]
        sentence_columns = [index for index in numberings if _has_runs(columns[index])]
        counters = [index for index in numberings if all(map(str.isdecimal, columns[index]))]
        position_column = counters[-1] if counters and not sentence_columns else None

    if pair := _find_gold_and_prediction_columns(columns, header, tag_columns):
        tag_column = pair[is_prediction]
        notes = [
            format_message(
                "column {gold_column} is read as the gold tags, and column {prediction_column} as the predicted ones.",
                gold_column=pair[0] + 1,
                prediction_column=pair[1] + 1,
            )
        ]
    else:
        named_column = _find_by_header(_TAG_HEADER, header, tag_columns)
        tag_column, notes = tag_columns[-1] if named_column is None else named_column, []
    used_columns = (token_column, tag_column, *sentence_columns, *(pair or ()))
    for index, column in enumerate(columns):
        example = next((cell for cell in column if cell.strip(" -_")), None)
        if example and index not in used_columns and not (index < token_column and _is_numbering(column)):
            notes.append(
                format_message(
                    'column {index}, with cells such as "{example}", is ignored.', index=index + 1, example=example[:20]
                )
            )
    return ColumnLayout(
        len(columns),
        token_column,
        tag_column,
        tuple(sentence_columns),
        position_column,
        has_sentence_id_header,
        pair is not None,
        notes,
    )


def _transpose_rows(rows: Sequence[list[str]]) -> list[Column]:
    """Take the column count from the rows tagged O, since other labels may contain spaces."""
    widths = Counter(len(cells) for cells in rows if cells[-1].strip() in ("O", "o")) or Counter(map(len, rows))
    width = min(widths, key=lambda width: (-widths[width], width))
    return list(zip(*(cells[:width] for cells in rows if len(cells) >= width), strict=True))


def _find_by_header(pattern: re.Pattern[str], header: Sequence[str], candidates: Sequence[int]) -> int | None:
    return next((index for index in candidates if header and pattern.fullmatch(header[index])), None)


def _infer_token_column(columns: Sequence[Column], candidates: Sequence[int], first_tag_column: int) -> int:
    """Row and sentence numbers precede the tokens, and parts of speech follow them."""
    word_columns = [index for index in candidates if not _is_numbering(columns[index])]
    if not word_columns:
        return max((index for index in candidates if index < first_tag_column), default=candidates[0])
    chinese_column = next((index for index in word_columns if _is_chinese(columns[index])), None)
    if chinese_column is not None:
        return chinese_column
    first = word_columns[0]
    return first - 1 if first and _has_numeric_tokens(columns[first - 1]) else first


def _find_gold_and_prediction_columns(
    columns: Sequence[Column], header: Sequence[str], tag_columns: Sequence[int]
) -> tuple[int, int] | None:
    gold = _find_by_header(_GOLD_HEADER, header, tag_columns)
    prediction = _find_by_header(_PREDICTION_HEADER, header, tag_columns)
    if len(tag_columns) < 2:
        return None
    if gold is None and prediction is None and not _is_same_layer(columns, *tag_columns[-2:]):
        return None
    if prediction is None:
        prediction = next(index for index in reversed(tag_columns) if index != gold)
    return next(index for index in reversed(tag_columns) if index != prediction) if gold is None else gold, prediction


def _is_same_layer(columns: Sequence[Column], left_column: int, right_column: int) -> bool:
    """Return whether two tag columns both hold entities, as opposed to chunks or parts of speech and entities."""
    left, right = (
        {tag.label for cell in columns[index] if (tag := parse_tag(cell))} for index in (left_column, right_column)
    )
    if left & right - {""}:
        return True
    if left == {""}:  # all O: in CoNLL-2003's four columns, this is an unannotated chunk layer
        return len(columns) < 4 or right == {""}
    return right == {""} and not any(label in ("NP", "VP", "PP") or label.islower() for label in left)


def _is_chinese(column: Column) -> bool:
    return any(map(HAN_CHARACTER.search, column))


def _is_numbering(column: Column) -> bool:
    """Return whether the non-empty cells are numbers with a common prefix, such as 1, 2, 3 or s1, s1, s2."""
    matches = [_NUMBERED_CELL.fullmatch(cell.strip()) for cell in column if cell.strip()]
    prefixes = {match[1] if match else None for match in matches}
    return len(prefixes) <= 1 and None not in prefixes


def _has_numeric_tokens(column: Column) -> bool:
    """Return whether the column's numbers do not count up, and so are text."""
    numbers = [int(cell) for cell in column if cell.isdecimal() and len(cell) < 20]
    return bool(numbers) and numbers[0] > 1 and not any(right - left in (0, 1) for left, right in pairwise(numbers))


def _has_runs(column: Column) -> bool:
    return not all(column) or sum(1 for _ in groupby(column)) < len(column)
