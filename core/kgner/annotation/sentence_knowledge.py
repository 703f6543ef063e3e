"""What a project knows about the strings in one sentence: terms, facts, and an annotator's earlier decisions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from kgner.annotation.facts import TYPE_RELATION, resolve_tail
from kgner.annotation.labels import ProjectLabelResolver
from kgner.annotation.storage.rows import normalize_mention
from kgner.knowledge.graph import MAX_HEAD_LENGTH, Graph, query_graphs
from kgner.text.evidence import NON_ENTITY_TAIL, Fact
from kgner.text.normalization import normalize_with_offsets

# The indexes cover the first four characters of each normalized string.
_OCCURS_SQL = "substr(folded, 1, 4) IN (SELECT value FROM json_each(:prefixes)) AND instr(:text, folded)"


class Suggestion(NamedTuple):
    start: int
    end: int
    label_id: int
    score: float | None  # None if it comes from a manual label or an asserted fact instead of a model


@dataclass(frozen=True)
class SentenceKnowledge:
    facts: tuple[Fact, ...]  # input to the tagger
    label_overrides: Mapping[str, int]  # label id by mention, from manual labels and asserted facts
    rejected_mentions: frozenset[str]

    def apply_overrides(self, text: str, predicted: Iterable[Suggestion]) -> list[Suggestion]:
        """Correct the `predicted` suggestions, so that decisions count at once and with any model or none.

        An override replaces the suggestions inside it, and yields to a suggestion that extends beyond it.
        """
        suggestions = [
            item for item in predicted if normalize_mention(text[item.start : item.end]) not in self.rejected_mentions
        ]
        if not self.label_overrides:
            return suggestions
        normalized, offsets = normalize_with_offsets(text, 0, len(text))
        graph = Graph.from_facts(Fact(mention, "", TYPE_RELATION) for mention in self.label_overrides)
        for match in query_graphs(normalized, offsets, [graph], 1):
            start, end = offsets[match.start], offsets[match.end - 1] + 1
            override = Suggestion(start, end, self.label_overrides[match.facts[0].head], None)
            overlapping = [item for item in suggestions if item.start < end and start < item.end]
            if all(start <= item.start and item.end <= end and item[:3] != override[:3] for item in overlapping):
                suggestions = [*(item for item in suggestions if item not in overlapping), override]
        return sorted(suggestions, key=lambda item: item[:3])


def collect_knowledge(
    db: Connection, text: str, annotator: str | None, resolver: ProjectLabelResolver
) -> SentenceKnowledge:
    """Look up the substrings of `text`. Only `annotator`'s annotations are used, and none if that is None."""
    normalized = normalize_mention(text)
    prefixes = {normalized[start : start + size] for start in range(len(normalized)) for size in range(1, 5)}
    parameters = {"prefixes": json.dumps(list(prefixes)), "text": normalized, "annotator": annotator}
    asserted: dict[str, list[Fact]] = defaultdict(list)
    terms: dict[str, list[Fact]] = defaultdict(list)
    for mention, head, relation, tail, is_term in db.execute(
        f"SELECT folded, head, relation, tail, guess FROM facts WHERE {_OCCURS_SQL} ORDER BY +rowid", parameters
    ):
        (terms if is_term else asserted)[mention].append(
            resolve_tail(Fact(head, relation, tail, bool(is_term)), resolver)
        )
    condition = f"person = :annotator AND {_OCCURS_SQL}"
    label_counts: dict[str, Counter[int]] = defaultdict(Counter)
    spellings, manual_mentions = {}, set()
    spelling_sql = "(SELECT substr(text, spans.start + 1, stop - spans.start) FROM sentences WHERE id = sentence)"
    columns = f"folded, label, count(*), max(origin = 'made'), {spelling_sql}"
    for mention, label_id, count, is_manual, spelling in db.execute(
        f"SELECT {columns} FROM spans WHERE {condition} GROUP BY 1, 2", parameters
    ):
        label_counts[mention][label_id], spellings[mention] = count, spelling or mention
        if is_manual and 1 < len(mention) <= MAX_HEAD_LENGTH:
            manual_mentions.add(mention)
    rejection_counts = dict(
        db.execute(f"SELECT folded, count(*) FROM refusals WHERE {condition} GROUP BY 1", parameters)
    )

    overrides = {facts[-1].head: label.id for mention, facts in asserted.items() if (label := resolver[facts[-1].tail])}
    rejected_mentions = set()
    for mention in {*label_counts, *rejection_counts} - asserted.keys():
        label_id, count = next(iter(label_counts[mention].most_common(1)), (0, 0))
        if rejection_counts.get(mention, 0) > label_counts[mention].total():
            terms[mention] = [Fact(mention, "", NON_ENTITY_TAIL)]
            rejected_mentions.add(mention)
        elif count > rejection_counts.get(mention, 0):
            terms[mention] = [
                Fact(spellings[mention], TYPE_RELATION, resolver.by_id[label_id].effective_description, guess=True)
            ]
            if mention in manual_mentions:
                overrides[spellings[mention]] = label_id
    all_facts = tuple(fact for _, facts in sorted((terms | asserted).items()) for fact in facts)
    return SentenceKnowledge(all_facts, overrides, frozenset(rejected_mentions))
