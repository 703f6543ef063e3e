"""Wikipedia as a graph: each likely name gets the types of its likeliest senses."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from kgner.knowledge.wikipedia.entity_types import CONCEPT, load_entity_types
from kgner.knowledge.wikipedia.index import MIN_NAME_PROBABILITY, WikipediaIndex
from kgner.text.evidence import Fact, HeadMatch

# A fact's relation tells the model how probable the sense is. Each applies from its probability upwards.
RELATIONS = ((0.7, "是"), (0.35, "多指"), (0.0, "或指"))


class WikipediaGraph:
    """A `FactSource` whose facts are all gazetteer matches, which a model weighs against the context."""

    def __init__(self, index: WikipediaIndex, is_control: bool = False) -> None:
        """With `is_control`, each name gets the facts of another."""
        self.index, self.is_control = index, is_control
        donor_ids = np.flatnonzero(index.name_probabilities >= MIN_NAME_PROBABILITY) if is_control else None
        self._get_facts = lru_cache(100_000)(partial(_build_facts, index, donor_ids))

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        for start, end, name_id in self.index.find_mentions(sentence, offsets):
            yield HeadMatch(start, end, self._get_facts(sentence[start:end], name_id)[:per_head])

    def iter_tails(self) -> Iterator[str]:
        """Yield each type that a fact may have as its tail."""
        return (entity_type.name for entity_type in load_entity_types() if entity_type.name != CONCEPT)


def _build_facts(
    index: WikipediaIndex, donor_ids: NDArray[np.intp] | None, name: str, name_id: int
) -> tuple[Fact, ...]:
    if donor_ids is not None:
        name_id = int(random.Random(name).choice(donor_ids))
    facts = []
    for sense in index.get_competing_senses(name_id):
        entity = index.get_entity(sense.entity_index)
        relation = next(relation for minimum, relation in RELATIONS if sense.probability >= minimum)
        facts.append(Fact(entity.get_spelling(name), relation, sense.type_name, True, entity.title, entity.url))
    return tuple(facts)
