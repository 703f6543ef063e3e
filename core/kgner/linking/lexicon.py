"""Word lists for the linker: topics, private roles, and which labels fit which entity types."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kgner.knowledge.wikipedia.entity_types import CONCEPT, load_entity_types
from kgner.text.labels import get_label_family
from kgner.text.normalization import normalize_text

UNKNOWN_COMPATIBILITY = 0.7  # if the label or the type is outside the inventory
_SAME_CATEGORY_COMPATIBILITY, _RELATED_COMPATIBILITY, _CONCEPT_COMPATIBILITY = 0.4, 0.5, 0.1


class SemanticClass(NamedTuple):
    """A category such as `person`, and one of its types or "" for all."""

    category: str
    type_name: str = ""


@cache
def _load_lexicon() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def load_topic_by_word() -> dict[str, str]:
    return {word: topic for topic, words in _load_lexicon()["topics"].items() for word in words.split()}


@cache
def load_private_role_pattern() -> re.Pattern[str]:
    return re.compile("|".join(_load_lexicon()["private_roles"].split()))


@cache
def load_place_abbreviations() -> dict[str, str]:
    """Return the place that each one-character name stands for: 美国 for 美."""
    return {item[0]: item.rpartition(":")[2] for item in _load_lexicon()["places"].split()}


@cache
def load_type_classes() -> dict[str, SemanticClass]:
    """Return the class of each of Wikipedia's entity types."""
    return {item.name: SemanticClass(item.category, item.name) for item in load_entity_types()}


@cache
def _load_class_by_word() -> dict[str, SemanticClass]:
    type_classes = load_type_classes()
    by_noun = {noun: type_classes[item.name] for item in load_entity_types() for noun in item.nouns}
    by_synonym = {
        word: type_classes.get(name, SemanticClass(name))
        for name, words in _load_lexicon()["labels"].items()
        for word in words.split()
    }
    return by_noun | type_classes | by_synonym


@lru_cache(10_000)
def classify_label(label: str) -> SemanticClass | None:
    """Return the class that a label or a list's type names, by its longest known suffix, or None."""
    class_by_word, name = _load_class_by_word(), normalize_text(get_label_family(label))
    suffixes = [name] if name.isascii() else [name, *(name[start:] for start in range(1, len(name) - 1))]
    return next((class_by_word[suffix] for suffix in suffixes if suffix in class_by_word), None)


def compute_article_compatibility(label: str, types: Mapping[str, float]) -> float:
    """Return, from 0 to 1, how well `label` fits an article with the type probabilities `types`."""
    label_class, type_classes = classify_label(label), load_type_classes()
    return sum(probability * _compare_classes(label_class, type_classes[name]) for name, probability in types.items())


def compute_list_compatibility(label: str, types: Mapping[str, float]) -> float:
    """Return, from 0 to 1, how well `label` fits the best of a list entry's free-form `types`."""
    compatibilities = (
        1.0
        if normalize_text(name) == normalize_text(label)
        else _compare_classes(classify_label(label), classify_label(name))
        for name in types
    )
    return max(compatibilities, default=UNKNOWN_COMPATIBILITY)


@lru_cache(10_000)
def _compare_classes(label_class: SemanticClass | None, type_class: SemanticClass | None) -> float:
    if label_class is None or type_class is None:
        return UNKNOWN_COMPATIBILITY
    if label_class.category == type_class.category:
        type_names = {label_class.type_name, type_class.type_name} - {""}
        return 1.0 if len(type_names) < 2 else _SAME_CATEGORY_COMPATIBILITY
    if type_class.type_name in _load_lexicon()["related_types"].get(label_class.category, "").split():
        return _RELATED_COMPATIBILITY
    return _CONCEPT_COMPATIBILITY if type_class.type_name == CONCEPT else 0.0
