"""Finds the names that facts declare to be aliases of one entity."""

from collections.abc import Collection, Iterable, Iterator

from kgner.knowledge.graph import FactSource
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text

_ABBREVIATION_RELATIONS = frozenset(
    {"简称", "全称", "缩写", "略称", "英文简称", "股票简称", "abbreviation", "shortname", "fullname"}
)
_ALIAS_RELATIONS = frozenset(
    {"别名", "别称", "又名", "又称", "也称", "俗称", "昵称", "绰号", "外号", "全名", "本名", "原名", "曾用名"}
    | {"艺名", "笔名", "英文名", "外文名", "中文名", "同义词"}
    | {"alias", "aliases", "aka", "alsoknownas", "nickname", "sameas", "synonym"}
)
_MAX_FACTS_PER_HEAD = 1000


def is_alias_relation(relation: str) -> bool:
    """Return whether a fact with this relation gives another name of its head."""
    name = _normalize_relation(relation)
    return name in _ALIAS_RELATIONS or name in _ABBREVIATION_RELATIONS


def _normalize_relation(relation: str) -> str:
    return normalize_text(relation).replace("_", "")


def find_facts_by_head(graph: FactSource, names: Iterable[str]) -> Iterator[Fact]:
    """Yield the facts of `graph` whose head is one of the normalized `names`."""
    for name in names:
        for match in graph.find_matches(name, range(len(name)), _MAX_FACTS_PER_HEAD):
            if (match.start, match.end) == (0, len(name)):
                yield from match.facts


def find_canonical_names(facts: Iterable[Fact], mentioned_names: Collection[str]) -> dict[str, str]:
    """Map each normalized name that has aliases to the representative of its group."""
    groups: dict[str, list[str]] = {}
    for pair in _find_alias_pairs(facts, mentioned_names):
        smaller, larger = sorted((groups.setdefault(name, [name]) for name in pair), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    return {name: group[0] for name, group in groups.items()}


def _find_alias_pairs(facts: Iterable[Fact], mentioned_names: Collection[str]) -> Iterator[tuple[str, str]]:
    """An ambiguous abbreviation, such as 南大, is paired only if exactly one of its expansions is mentioned."""
    expansions: dict[str, set[str]] = {}
    for fact in facts:
        relation, head, tail = (
            _normalize_relation(fact.relation),
            normalize_text(fact.head),
            normalize_text(fact.tail),
        )
        if relation in _ABBREVIATION_RELATIONS or (relation in _ALIAS_RELATIONS and len(tail) < len(head)):
            abbreviation, full_name = sorted((tail, head), key=len)
            expansions.setdefault(abbreviation, set()).add(full_name)
        elif relation in _ALIAS_RELATIONS:
            yield head, tail
    for abbreviation, names in expansions.items():
        candidates = names if len(names) == 1 else {name for name in names if name in mentioned_names}
        if len(candidates) == 1:
            yield abbreviation, min(candidates)
