"""Character normalization, shared by the encoder, the graph and the search."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

# Punctuation that BERT's Chinese vocabulary lacks, and its nearest form in the vocabulary.
_PUNCTUATION = dict(zip("“”‘’‐‒—–―…•・‧∶", "\"\"''-----⋯···:", strict=True))
# The vocabulary has these in full width, which is how they occur in its pre-training text.
FULL_WIDTH_PUNCTUATION = "，！？：；（）"
# Unicode's Equivalent_Unified_Ideograph property for U+2E80 to U+2EF3, which NFKC and `unicodedata` do not cover.
_SUPPLEMENT_IDEOGRAPHS = (
    "⺀厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑彐忄心扌攵⺚旡日月歺母民氵氺灬爫爫丬牛犭王𤴔目示礻𥫗糹"
    "纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑钅長镸长门𨸏阝雨青韦页风飞食𩙿飠"
    "饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟"
)
_IDEOGRAPH_BY_RADICAL = (
    dict(enumerate(_SUPPLEMENT_IDEOGRAPHS, 0x2E80))
    | {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0x2F00, 0x2FD6)}
    | {ord("⾭"): "青"}  # NFKC gives the obsolete variant 靑
)
_WHITESPACE = re.compile(r"\s+")
_NON_ASCII_LETTER = r"[^\W\x00-\x7f]"
_LETTER_SPACING = re.compile(rf"(?<!{_NON_ASCII_LETTER}){_NON_ASCII_LETTER}\s+\w(?!{_NON_ASCII_LETTER})")


class TranslationTable(dict[int, str]):
    """A `str.translate` table that computes each character's replacement on first use."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = replacement = self._convert(chr(code))
        return replacement


class TextOffsets(tuple[int, ...]):
    """The offset of each normalized character in the original text.

    Attributes:
        word_breaks: The indices of the normalized characters that whitespace separates from the previous word.
    """

    word_breaks: frozenset[int] = frozenset()


@cache
def _load_simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def to_simplified_chinese(text: str) -> str:
    """Convert traditional Chinese characters to simplified ones."""
    return _load_simplifier().convert(text)


def replace_radicals(text: str) -> str:
    """Replace each CJK radical, which PDF extraction often produces, with the ideograph that it looks like."""
    return text.translate(_IDEOGRAPH_BY_RADICAL)


def _normalize_character(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or category in ("Cc", "Cf", "Mn"):
        return ""
    if category == "Cs":  # a lone surrogate, which no index can encode
        return "\ufffd"
    if character in FULL_WIDTH_PUNCTUATION or character in _PUNCTUATION:
        return _PUNCTUATION.get(character, character)
    decomposed = unicodedata.normalize("NFKD", replace_radicals(character).lower())
    bases = [part for part in decomposed if not unicodedata.combining(part)]
    if len(bases) != 1 or bases[0].isspace():
        return character
    return _PUNCTUATION.get(bases[0]) or to_simplified_chinese(bases[0]).lower()[:1]


_NORMALIZATION_TABLE = TranslationTable(_normalize_character)


def normalize_text(text: str) -> str:
    """Lower-case, narrow, unaccent and simplify each character, and drop whitespace and invisible characters.

    A character becomes at most one character, so that each token maps to one offset.
    """
    return text.translate(_NORMALIZATION_TABLE)


def normalize_with_offsets(text: str, start: int, end: int) -> tuple[str, tuple[int, ...]]:
    """Normalize `text[start:end]`.

    Returns:
        The normalized string, and the offset in `text` of each of its characters. Pass the offsets to a graph
        unchanged: as `TextOffsets`, they also record where whitespace separated two words.
    """
    segment = text[start:end]
    normalized = normalize_text(segment)
    if len(normalized) == len(segment):
        return normalized, tuple(range(start, end))
    offsets = TextOffsets(
        offset for offset, character in enumerate(segment, start) if _NORMALIZATION_TABLE[ord(character)]
    )
    offsets.word_breaks = frozenset(
        index
        for index in range(1, len(offsets))
        if offsets[index] - offsets[index - 1] > 1
        and _is_word_break(text, offsets[index - 1], offsets[index], normalized[index - 1 : index + 1])
    )
    return normalized, offsets


def get_word_breaks(offsets: Sequence[int]) -> frozenset[int]:
    """Return the indices at which whitespace separated two words of the text that `offsets` point into."""
    return offsets.word_breaks if isinstance(offsets, TextOffsets) else frozenset()


def _is_word_break(text: str, left_offset: int, right_offset: int, pair: str) -> bool:
    """Return whether the whitespace between two characters, normalized as `pair`, separates two words.

    Typesetting also puts whitespace inside a name: at a line wrap, beside punctuation, between scripts (C 罗), and
    between letter-spaced characters (张 三).
    """
    whitespace = "".join(_WHITESPACE.findall(text, left_offset + 1, right_offset))
    if "\t" in whitespace:
        return True
    if not whitespace or whitespace.splitlines() != [whitespace] or not pair.isalnum():
        return False
    if pair.isascii():
        return pair.isalpha() or pair.isdigit()
    return not (pair[0].isascii() or pair[1].isascii() or _LETTER_SPACING.match(text, left_offset))
