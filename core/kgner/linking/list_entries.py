"""A user's term list or graph file as link candidates. Rows that share an id are one entry."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import marisa_trie

from kgner.knowledge.graph import is_type_relation
from kgner.knowledge.graph_files import GraphRow, read_graph_rows
from kgner.knowledge.index_cache import hash_files, load_or_build_index
from kgner.knowledge.source_specs import parse_graph_file_spec
from kgner.linking.aliases import is_alias_relation
from kgner.linking.entries import KnowledgeEntry, LinkCandidate, NameRelation
from kgner.text.evidence import Fact
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import normalize_text

MAX_DEFINITION_LENGTH, MAX_DESCRIPTION_LENGTH = 80, 400  # characters
_MAX_TYPE_COUNT = 20
_ENTRIES_FILE = "entries"


@dataclass(frozen=True)
class ListKnowledgeBase:
    """A `KnowledgeBase` in a trie from each name's match key to its entries, as JSON."""

    entries: marisa_trie.BytesTrie
    fingerprint: str
    is_curated = True

    @classmethod
    def from_file(cls, spec: str, index_root: Path | None = None) -> ListKnowledgeBase:
        """Open `PATH[=TYPE][#stated]`, and index it on first use.

        Raises:
            InputError: The file cannot be read as a graph or a term list.
        """
        path, default_label, _ = parse_graph_file_spec(spec)

        def build_index(directory: Path, skipped: list[str]) -> int:
            trie = marisa_trie.BytesTrie(_encode_entries(read_graph_rows(path, skipped, [], default_label)))
            trie.save(str(directory / _ENTRIES_FILE))
            return len(trie)

        entries, summary = load_or_build_index(
            index_root,
            "entries",
            path.name,
            [*hash_files([path]), default_label],
            build_index,
            lambda directory: marisa_trie.BytesTrie().mmap(str(directory / _ENTRIES_FILE)),
        )
        return cls(entries, summary.revision)

    def find_candidates(self, normalized_name: str) -> list[LinkCandidate]:
        records = sorted(self.entries.get(to_match_key(normalized_name), ()))
        return [LinkCandidate(KnowledgeEntry(*json.loads(record)), NameRelation.TITLE) for record in records]


def _get_entry_id(row: GraphRow) -> str:
    """Without an id, a row belongs to the entry of its term and sense."""
    head = row.fact.head
    if row.id or not row.sense:
        return row.id or head
    name = head.removesuffix("）").removesuffix(")").removesuffix(row.sense).rstrip("(（ _") or head
    return f"{name}（{row.sense}）"


def _encode_entries(rows: Iterable[GraphRow]) -> Iterator[tuple[str, bytes]]:
    rows_by_id: dict[str, list[GraphRow]] = {}
    for row in rows:
        if not row.fact.is_non_entity and not row.fact.head.startswith("regex:"):
            rows_by_id.setdefault(_get_entry_id(row), []).append(row)
    for entry_id, entry_rows in rows_by_id.items():
        facts = [row.fact for row in entry_rows]
        record = json.dumps(_build_entry(entry_id, entry_rows[0].sense, facts), ensure_ascii=False).encode()
        names = [fact.head for fact in facts] + [fact.tail for fact in facts if is_alias_relation(fact.relation)]
        yield from ((key, record) for key in {to_match_key(normalize_text(name)) for name in names})


def _build_entry(entry_id: str, sense: str, facts: list[Fact]) -> KnowledgeEntry:
    statements = dict.fromkeys(f"{fact.relation}：{fact.tail}" if fact.relation else fact.tail for fact in facts)
    definition = "；".join(filter(None, {sense: None} | statements))
    types = [sense, *(fact.tail for fact in facts if not fact.relation or is_type_relation(fact.relation))]
    return KnowledgeEntry(
        entry_id,
        facts[0].head,
        entry_id if entry_id.startswith(("http://", "https://")) else None,
        definition if len(definition) <= MAX_DEFINITION_LENGTH else f"{definition[: MAX_DEFINITION_LENGTH - 1]}…",
        normalize_text("；".join([sense, *(fact.tail for fact in facts)]))[:MAX_DESCRIPTION_LENGTH],
        normalize_text(sense),
        dict.fromkeys(filter(None, types[:_MAX_TYPE_COUNT]), 1.0),
    )
