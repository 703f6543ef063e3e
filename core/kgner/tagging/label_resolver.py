"""Resolves a type name, from a term list or a language model's response, to a label."""

from collections.abc import Mapping
from functools import lru_cache

from kgner.text.labels import find_related_label
from kgner.text.normalization import normalize_text


class LabelResolver:
    """Looks labels up by their name, their description, or a synonym of either, such as 人物 for PER."""

    def __init__(self, descriptions: Mapping[str, str]) -> None:
        self.descriptions = descriptions
        self._label_by_name = {
            normalize_text(description): label for label, description in reversed([*descriptions.items()])
        }
        self._label_by_name |= {normalize_text(label): label for label in descriptions}
        self._find_label_cached = lru_cache(10_000)(self._find_label)

    def resolve_label(self, type_name: str) -> str | None:
        """Return the label that `type_name` refers to, or None."""
        return self._find_label_cached(type_name)

    def _find_label(self, type_name: str) -> str | None:
        if type_name in self.descriptions:
            return type_name
        normalized = normalize_text(type_name)
        name = normalized if normalized in self._label_by_name else find_related_label(type_name, self._label_by_name)
        return self._label_by_name[name] if name else None
