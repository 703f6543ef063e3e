"""Parses labels and their descriptions, for the taggers that take labels at run time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from kgner.base.errors import InputError
from kgner.text.labels import get_label_family
from kgner.text.normalization import normalize_text

MAX_LABELS, MAX_DESCRIPTION_LENGTH = 200, 60
_DESCRIPTION_BY_FAMILY = {"PER": "人名", "ORG": "机构", "LOC": "地名"}
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_EQUALS = re.compile(r"\s*[=＝]\s*")
_SEPARATOR = re.compile(r"[,，、;；\r\n\t]")
LabelSpec = str | Iterable[str] | Mapping[str, str]


def get_default_description(label: str) -> str:
    """Return 人名 for PER or NAME, and likewise for ORG and LOC. Any other label is its own description."""
    return (
        _DESCRIPTION_BY_FAMILY.get(get_label_family(label), label)
        if label.isascii() and not label.endswith(".NOM")
        else label
    )


def _split_labels(text: str) -> Iterator[str]:
    """Split at commas, semicolons and whitespace.

    A space stays inside a description, and inside a Latin label such as `work of art` if `text` has other separators.
    """
    parts = _SEPARATOR.split(text)
    for part in parts:
        words = _EQUALS.sub("=", " ".join(part.split())).split()
        items = words[:1]
        for previous_word, word in pairwise(words):
            is_latin_phrase = len(parts) > 1 and (previous_word + word.partition("=")[0]).isascii()
            if ("=" not in word) if "=" in items[-1] else is_latin_phrase:
                items[-1] += f" {word}"
            else:
                items.append(word)
        yield from items


def parse_labels(labels: LabelSpec) -> dict[str, str]:
    """Parse labels and their optional descriptions.

    Args:
        labels: A mapping from label to description, an iterable of labels, or a string such as `药物,疾病` or
            `DRUG=药物,DIS=疾病`.

    Returns:
        Each label's description, or else its default description.

    Raises:
        InputError: `labels` is empty or malformed, or exceeds `MAX_LABELS` or `MAX_DESCRIPTION_LENGTH`.
    """
    if isinstance(labels, str):
        pairs = [_EQUALS.split(f"{part}=")[:2] for part in _split_labels(labels)]
    elif isinstance(labels, Mapping):
        pairs = [list(pair) for pair in labels.items()]
    else:
        pairs = [[label, ""] for label in labels] if isinstance(labels, Iterable) else []
    if not pairs or not all(
        isinstance(label, str) and isinstance(text, str) and normalize_text(label) for label, text in pairs
    ):
        raise InputError(
            "labels must be names, each with an optional description. Write 药物,疾病 or DRUG=药物,DIS=疾病."
        )
    descriptions = {
        label.strip(): description.strip() if normalize_text(description) else get_default_description(label.strip())
        for label, description in pairs
    }
    if len(descriptions) > MAX_LABELS or max(map(len, descriptions.values())) > MAX_DESCRIPTION_LENGTH:
        raise InputError(
            "the limit is {max_labels} labels, each with a description of {max_description_length} characters. "
            "Use fewer or shorter ones.",
            max_labels=MAX_LABELS,
            max_description_length=MAX_DESCRIPTION_LENGTH,
        )
    return descriptions


def parse_chinese_labels(labels: LabelSpec) -> dict[str, str]:
    """Parse `labels` for a model that finds entities by each label's description, which must be Chinese.

    Raises:
        InputError: As `parse_labels`, or a label has no Chinese description, so that the model would find nothing.
    """
    descriptions = parse_labels(labels)
    if undescribed := [label for label, text in descriptions.items() if not _IDEOGRAPH.search(normalize_text(text))]:
        raise InputError(
            "these labels have no Chinese description, which the model needs to find them: {undescribed}. "
            "Give each one as LABEL=描述, such as drug=药物.",
            undescribed=", ".join(undescribed),
        )
    return descriptions
