"""Wikipedia as a search: a passage is an article's definition."""

import random
from collections.abc import Sequence

from kgner.knowledge.wikipedia.index import WikipediaEntity, WikipediaIndex
from kgner.text.evidence import Passage
from kgner.text.normalization import normalize_text, normalize_with_offsets


class WikipediaSearch:
    """A `PassageSource` by keywords, and an `EntitySearch` by names."""

    is_control = False

    def __init__(self, index: WikipediaIndex) -> None:
        self.index = index

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        entities = map(self.index.get_entity, self.index.search_entities(words, count))
        return [build_passage(entity, entity.name) for entity in entities]

    def look_up_names(self, sentence: str) -> list[list[Passage]]:
        normalized, offsets = normalize_with_offsets(sentence, 0, len(sentence))
        mentions = self.index.find_mentions(normalized, offsets)
        mentions.sort(key=lambda mention: -self.index.name_probabilities[mention.name_id])
        return [
            [
                build_passage(self.index.get_entity(sense.entity_index), name)
                for sense in self.index.get_competing_senses(name_id)
            ]
            for name, name_id in {normalized[start:end]: name_id for start, end, name_id in mentions}.items()
        ]

    def sample_passages(self, rng: random.Random, count: int) -> list[Passage]:
        """Return the definitions of random entities, for the shuffled control."""
        indices = rng.sample(range(self.index.entity_count), min(count, self.index.entity_count))
        return [build_passage(entity, entity.name) for entity in map(self.index.get_entity, indices)]


def build_passage(entity: WikipediaEntity, name: str) -> Passage:
    """Return the entity's definition. It always contains `name`, so that a model can tell what it is about."""
    text = entity.definition
    if normalize_text(name) not in normalize_text(text):
        text = f"{entity.get_spelling(normalize_text(name))}，{text.lstrip('，')}"
    return Passage(text, entity.title, url=entity.url)
