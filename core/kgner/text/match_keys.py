"""Match keys: one form for all spellings of a term. Only lookups use them; the encoder reads normalized text."""

import re
import unicodedata
from collections.abc import Sequence

from kgner.text.normalization import FULL_WIDTH_PUNCTUATION, TranslationTable, normalize_text

_FULL_WIDTH_FORMS = {unicodedata.normalize("NFKC", mark): mark for mark in FULL_WIDTH_PUNCTUATION}
_NON_DECIMAL_POINT = re.compile(r"\.(?:(?<![0-9]\.)|(?![0-9]))")


def _convert_character(character: str) -> str:
    if unicodedata.category(character) == "Pd" or character == "\N{MINUS SIGN}":
        return "-"
    expansion = normalize_text(unicodedata.normalize("NFKC", character)) or character
    return "".join(_FULL_WIDTH_FORMS.get(part, part) for part in expansion)


_KEY_TABLE = TranslationTable(_convert_character)


def to_match_key(normalized: str) -> str:
    """Expand compatibility characters (Ⅱ, ㈱), and unify dashes, name separators and the width of punctuation."""
    key = normalized.translate(_KEY_TABLE)
    return _NON_DECIMAL_POINT.sub("·", key) if "." in key else key


def to_match_key_with_boundaries(normalized: str) -> tuple[str, Sequence[int]]:
    """Return the match key, and the position in it of each index from 0 to `len(normalized)`."""
    key = to_match_key(normalized)
    if len(key) == len(normalized):
        return key, range(len(key) + 1)
    boundaries = [0]
    for character in normalized:
        boundaries.append(boundaries[-1] + len(_KEY_TABLE[ord(character)]))
    return key, boundaries
