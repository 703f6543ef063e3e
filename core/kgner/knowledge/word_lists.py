"""Parses the entries of segmenter and input-method dictionaries: a word with counts, parts of speech or pinyin."""

import re
from collections.abc import Sequence

from kgner.data.formats.column_layout import HAN_CHARACTER
from kgner.data.formats.word_tags import get_proper_noun_label
from kgner.text.labels import get_label_family

_CHINESE_LABELS = {"PER": "人名", "LOC": "地名", "ORG": "机构"}
_COUNT = re.compile(r"-?\d[\d,]*(\.\d+)?([eE][-+]?\d+)?%?")
_POS_TAG = re.compile(r"[a-z]|n[a-z]|n[rstn][a-z]{1,2}|[va][dngil]|[A-Za-z]g|g[bcimp]|eng")
_PINYIN_SYLLABLE = re.compile(r"([zcs]h|[b-df-hj-np-tw-z])?[aeiouvüāáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ]{1,3}(ng?|r)?[1-5]?")


def is_count(cell: str) -> bool:
    return bool(_COUNT.fullmatch(cell))


def _is_tag(cell: str) -> bool:
    return bool(_POS_TAG.fullmatch(cell)) or get_label_family(cell) in _CHINESE_LABELS


def split_entry(cells: Sequence[str]) -> tuple[str, list[str]]:
    """Return the word, which may contain spaces or end in a number, and the counts and tags that follow it."""
    end = len(cells)
    while end > 2 and is_count(cells[end - 1]) and _is_tag(cells[end - 2]):  # HanLP: tags, each with its count
        end -= 2
    if end == len(cells):  # jieba: a count, a tag, or both
        if end > 1 and not is_count(cells[-1]) and (_is_tag(cells[-1]) or (end > 2 and is_count(cells[-2]))):
            end -= 1
        if end > 1 and is_count(cells[end - 1]):
            end -= 1
    return " ".join(cells[:end]), list(cells[end:])


def is_dictionary_entry(cells: Sequence[str], is_space_delimited: bool) -> bool:
    """Return whether `cells` is a word with a count or a part of speech, unlike `李明 年龄 30` or `杭州 LOC`."""
    word, attributes = split_entry(cells)
    has_tag = not all(map(is_count, attributes))
    if word != cells[0] and not (is_space_delimited and (has_tag or cells[0].isascii())):
        return False
    return any(is_count(cell) or _POS_TAG.fullmatch(cell) for cell in attributes)


def extract_labels(attributes: Sequence[str]) -> list[str]:
    """Return the labels among a word's `attributes`, ignoring counts and parts of speech other than proper nouns."""
    labels = []
    for attribute in attributes:
        if label := get_proper_noun_label(attribute):
            labels.append(_CHINESE_LABELS[label])
        elif not is_count(attribute) and not _POS_TAG.fullmatch(attribute):
            labels.append(attribute)
    return labels


def _count_syllables(cell: str) -> int:
    """Return the number of pinyin syllables in `cell`, or 0 if it holds anything else."""
    syllables = cell.replace("'", " ").split()
    return len(syllables) if all(map(_PINYIN_SYLLABLE.fullmatch, syllables)) else 0


def has_pinyin(cells: Sequence[str]) -> bool:
    """Return whether the row has a word of several Han characters, and one pinyin syllable for each."""
    syllable_count = sum(map(_count_syllables, cells))
    return syllable_count > 1 and any(len(HAN_CHARACTER.findall(cell)) == syllable_count for cell in cells)


def drop_pinyin(cells: Sequence[str]) -> list[str]:
    """Remove the pinyin cells of a row in a file for which `has_pinyin` mostly holds."""
    other_cells = [cell for cell in cells if not _count_syllables(cell) and not (cell.isascii() and "'" in cell)]
    return other_cells or list(cells[-1:])
