"""The co-occurrence graph: which entities share a sentence. An edge states no relation between them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from kgner.analysis.entities import EntityGroup, EntityMention
from kgner.text.sentences import split_into_sentences

MAX_EXAMPLES = 5  # sentences for each edge
MAX_SENTENCE_ENTITIES = 20  # a sentence with more is a list, and gives no edges
MAX_EXAMPLE_LENGTH = 240  # characters


class CooccurrenceExample(NamedTuple):
    """A sentence, from offset `start` to `end`, with a mention of each of two entities in text order."""

    start: int
    end: int
    first: EntityMention
    second: EntityMention

    def split_at_mentions(self) -> list[str]:
        """Return five strings: the odd ones are the mentions, and the even ones the shortened text around them."""
        text, first, second = self.first.doc.text, self.first.span, self.second.span
        second_start, second_end = max(second.start, first.end), max(second.end, first.end)
        before, between, after = (
            text[self.start : first.start],
            text[first.end : second_start],
            text[second_end : self.end],
        )
        if self.end - self.start > MAX_EXAMPLE_LENGTH:
            width = MAX_EXAMPLE_LENGTH // 4
            before = before if len(before) <= width else f"…{before[-width:]}"
            between = between if len(between) <= 2 * width else f"{between[:width]}…{between[-width:]}"
            after = after if len(after) <= width else f"{after[:width]}…"
        return [before, first.text, between, text[second_start:second_end], after]


@dataclass(slots=True)
class CooccurrenceEdge:
    """Two entities, by their indices in `CooccurrenceGraph.entities`, with `source < target`."""

    source: int
    target: int
    sentence_count: int = 0
    examples: list[CooccurrenceExample] = field(default_factory=list)


@dataclass(frozen=True)
class CooccurrenceGraph:
    entities: Sequence[EntityGroup]
    edges: list[CooccurrenceEdge]  # the most frequent first

    @classmethod
    def from_entities(cls, entities: Sequence[EntityGroup]) -> CooccurrenceGraph:
        """Build the graph of `EntityTable.list_entities()`, in time linear in the number of mentions."""
        edges: dict[tuple[int, int], CooccurrenceEdge] = {}
        for start, end, mention_by_entity in _iter_sentences(entities):
            if len(mention_by_entity) > MAX_SENTENCE_ENTITIES:
                continue
            for pair in combinations(sorted(mention_by_entity), 2):
                edge = edges.get(pair) or edges.setdefault(pair, CooccurrenceEdge(*pair))
                edge.sentence_count += 1
                if len(edge.examples) < MAX_EXAMPLES:
                    first, second = sorted(
                        (mention_by_entity[index] for index in pair), key=lambda item: item.span.start
                    )
                    edge.examples.append(CooccurrenceExample(start, end, first, second))
        return cls(entities, sorted(edges.values(), key=lambda edge: (-edge.sentence_count, edge.target, edge.source)))

    def select_main_edges(self, entity_count: int = 60, edges_per_entity: int = 2) -> list[CooccurrenceEdge]:
        """Return a readable subgraph: the strongest edges of each of the most mentioned entities."""
        degrees, selected = [0] * entity_count, []
        for edge in self.edges:
            if edge.target < entity_count and min(degrees[edge.source], degrees[edge.target]) < edges_per_entity:
                selected.append(edge)
                degrees[edge.source] += 1
                degrees[edge.target] += 1
        return selected


def _iter_sentences(entities: Sequence[EntityGroup]) -> Iterator[tuple[int, int, dict[int, EntityMention]]]:
    """Yield the offsets of each sentence, and the first mention in it of each entity, by the entity's index."""
    mentions_by_doc: dict[int, list[tuple[int, EntityMention]]] = {}
    for entity_index, entity in enumerate(entities):
        for mention in entity.mentions:
            mentions_by_doc.setdefault(mention.doc_index, []).append((entity_index, mention))
    for _, mentions in sorted(mentions_by_doc.items()):
        doc = mentions[0][1].doc
        sentences = split_into_sentences(doc.text, [(span.start, span.end) for span in doc.entities], 0)
        mentions_by_sentence: dict[int, dict[int, EntityMention]] = {}
        for entity_index, mention in mentions:
            sentence_index = bisect_right(sentences, mention.span.start, key=lambda sentence: sentence[0]) - 1
            mentions_by_sentence.setdefault(sentence_index, {}).setdefault(entity_index, mention)
        yield from ((*sentences[index], group) for index, group in sorted(mentions_by_sentence.items()))
