"""Infers the layout of a term or graph table that has no header.

There are two kinds of evidence: labels repeat whereas terms do not, and many labels are common category names.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

from kgner.base.errors import InputError

_ENTITY_LABEL = re.compile(
    "人名|人物|姓名|地名|地址|机构|机构名|组织|企业|政府|景点|品牌|产品|商品|设备|部件|零件|材料|工具|故障|车型|软件|"
    "技术|药物|药品|药名|中药|西药|疾病|病名|病症|检查|检验|手术|部位|器官|基因|蛋白质|化合物|细菌|病毒|动物|植物|"
    "食物|食品|食材|菜品|菜名|水果|蔬菜|饮料|电影|影视|电视剧|歌曲|书名|书籍|游戏|赛事|事件|节日|法律|法规|罪名|"
    "股票|基金|货币|非实体|per|person|loc|location|gpe|org|organi[sz]ation|product|drug|disease|gene|chemical|event",
    re.IGNORECASE,
)
# These labels are also common relation names, so they are weak evidence against a triple.
_LABEL_OR_RELATION = re.compile(
    "公司|学校|医院|科室|城市|国家|省份|地区|地点|时间|日期|症状|职业|职位|作品|歌手|演员|作家|乐队|球队|颜色|行业|"
    "专业|company|city|country|date|time|symptom|brand",
    re.IGNORECASE,
)
_ID = re.compile(r"([A-Za-z]*[-_:]?)\d[\d.-]*")
_MIN_AMBIGUOUS_ROW_COUNT = 6  # in fewer rows, it is unremarkable that no label repeats
type Sample = Sequence[Sequence[str]]


class TermLayout(Enum):
    TRIPLE = auto()  # head, relation, tail
    TERM_FIRST = auto()  # term, label, and optional further columns
    LABEL_FIRST = auto()  # label, term


def is_known_label(cell: str) -> bool:
    return bool(_ENTITY_LABEL.fullmatch(cell) or _LABEL_OR_RELATION.fullmatch(cell))


def _get_label_ratio(cells: Sequence[str]) -> float:
    return sum(map(is_known_label, cells)) / max(len(cells), 1)


def _get_column(sample: Sample, index: int) -> list[str]:
    return [cells[index] for cells in sample if index < len(cells) and cells[index]]


def is_id_column(sample: Sample, index: int) -> bool:
    """Return whether the column holds distinct numbers with a common prefix, such as D001 and D002."""
    cells = _get_column(sample, index)
    prefixes = {match[1] if (match := _ID.fullmatch(cell)) else None for cell in cells}
    return len(set(cells)) == len(sample) > 1 and len(prefixes) == 1 and None not in prefixes


def starts_with_id_column(sample: Sample) -> bool:
    """Return whether the rows are consecutively numbered, or are `id, term, label`."""
    if any(len(cells) < 3 for cells in sample) or not is_id_column(sample, 0):
        return False
    if any(_get_column(sample, 0) == list(map(str, range(start, start + len(sample)))) for start in (0, 1)):
        return True
    has_distinct_terms = len(set(_get_column(sample, 1))) == len(sample)
    labels = _get_column(sample, 2)
    return has_distinct_terms and (_get_label_ratio(labels) > 0.5 or 2 * len(set(labels)) <= len(labels))


def has_label_evidence(sample: Sample) -> bool:
    """Return whether the second column repeats a value or holds a known label."""
    labels = _get_column(sample, 1)
    return len(set(labels)) < len(labels) or _get_label_ratio(labels) > 0


def find_label_columns(sample: Sample) -> list[int]:
    """If the first row mostly holds known labels, return the indices of the columns of distinct terms; else []."""
    if len(sample) < 2 or _get_label_ratio(sample[0]) <= 0.5 or max(map(len, sample)) > len(sample[0]):
        return []
    indices = []
    for index, label in enumerate(sample[0]):
        terms = _get_column(sample[1:], index)
        if label and _get_label_ratio(terms) < 0.2 and len(set(terms)) >= 0.8 * len(terms) and label not in terms:
            indices.append(index)
        elif is_known_label(label):
            return []
    return indices if len(indices) > 1 else []


def infer_term_layout(sample: Sample, width: int) -> TermLayout:
    """Infer the layout of `sample`, the first rows of a table whose most common column count is `width`.

    Raises:
        InputError: The layout is ambiguous; the message names both readings.
    """
    rows = [cells for cells in sample if len(cells) > 1]
    return _infer_pair_layout(rows) if width == 2 else _infer_wide_layout(rows)


def _infer_pair_layout(rows: Sample) -> TermLayout:
    left, right = _get_column(rows, 0), _get_column(rows, 1)
    left_ratio, right_ratio = _get_label_ratio(left), _get_label_ratio(right)
    left_count, right_count = len(set(left)), len(set(right))
    if left_ratio > max(right_ratio, 0.5) and left_count <= right_count:
        return TermLayout.LABEL_FIRST
    if right_ratio > 0.2 or right_count < left_count or len(rows) < 3:
        return TermLayout.TERM_FIRST
    if 2 * left_count <= right_count:
        return TermLayout.LABEL_FIRST
    if left_count < right_count:
        raise InputError(
            "the columns may be (term, label) or (label, term). Add the header row term,label or label,term."
        )
    if right_count == len(rows) >= _MIN_AMBIGUOUS_ROW_COUNT:
        raise InputError(
            "no label repeats, so the rows may be (term, label), or the first row may hold one label per column. "
            "Add the header row term,label, and give each term its own row."
        )
    return TermLayout.TERM_FIRST


def _infer_wide_layout(rows: Sample) -> TermLayout:
    first, second, third = (_get_column(rows, index) for index in range(3))

    def holds_labels(column: list[str]) -> bool:
        entity_label_count = sum(bool(_ENTITY_LABEL.fullmatch(cell)) for cell in column)
        return _get_label_ratio(column) >= 0.6 and 2 * entity_label_count >= len(column)

    if holds_labels(first) and len(set(second)) == len(second) > 1:
        raise InputError(
            "the rows may be (head, relation, tail), or a label followed by terms. "
            "Add the header row head,relation,tail or label,term."
        )
    if len(set(second)) == len(rows) >= 3 * _MIN_AMBIGUOUS_ROW_COUNT:
        raise InputError(
            "no relation repeats, so the rows may be (head, relation, tail), or the first row may hold one label per "
            "column. Add the header row head,relation,tail or term,label."
        )
    if not holds_labels(second):
        return TermLayout.TRIPLE
    has_distinct_terms = len(set(first)) == len(first)
    has_remarks = len(third) < len(rows) or (len(set(third)) < len(third) and len(set(second)) > 1)
    if has_distinct_terms and (has_remarks or is_id_column(rows, 2) or min(map(len, rows)) > 3):
        return TermLayout.TERM_FIRST
    raise InputError(
        "the columns may be (head, relation, tail) or (term, label, remark). "
        "Add the header row head,relation,tail or term,label,remark."
    )
