"""The inventory of entity types."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

CONCEPT = "概念"  # the type of an article that is about no named thing


class EntityType(NamedTuple):
    """A type's name, its coarse category, and the nouns that end definitions of its entities."""

    name: str
    category: str
    nouns: tuple[str, ...]


@cache
def load_entity_types() -> tuple[EntityType, ...]:
    """Return the types in the order of the classifier's outputs."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(EntityType(name, table["category"], tuple(table["nouns"].split())) for name, table in tables.items())
