"""Wikipedia's articles as link candidates."""

import re
from functools import lru_cache

from kgner.knowledge.wikipedia.articles import split_title
from kgner.knowledge.wikipedia.index import WikipediaEntity, WikipediaIndex
from kgner.linking.abbreviations import remove_division_suffix
from kgner.linking.entries import KnowledgeEntry, LinkCandidate, NameRelation
from kgner.text.match_keys import to_match_key
from kgner.text.normalization import normalize_text

MAX_CANDIDATES = 40  # of one name
_CACHED_NAME_COUNT = 20_000


class WikipediaKnowledgeBase:
    """A `KnowledgeBase` over a built index."""

    is_curated = False

    def __init__(self, index: WikipediaIndex) -> None:
        self.index, self.fingerprint = index, index.directory.name
        self._find_candidates_cached = lru_cache(_CACHED_NAME_COUNT)(self._load_candidates)

    def find_candidates(self, normalized_name: str) -> tuple[LinkCandidate, ...]:
        return self._find_candidates_cached(normalized_name)

    def _load_candidates(self, name: str) -> tuple[LinkCandidate, ...]:
        senses = self.index.find_senses(name)[:MAX_CANDIDATES]
        entities = [self.index.get_entity(sense.entity_index) for sense in senses]
        titles = {normalize_text(entity.title) for entity in entities}
        candidates = (_build_candidate(name, entity) for entity in entities if not _is_subtopic(entity, titles))
        return tuple(sorted(candidates, key=lambda candidate: -candidate.entry.prominence))


def _is_subtopic(entity: WikipediaEntity, titles: set[str]) -> bool:
    """An article such as 广州历史 gets a name because its lead starts with another's title: 广州市是…"""
    subject, name = normalize_text(re.split("[，是]", entity.lead, maxsplit=1)[0]), normalize_text(entity.name)
    stem = remove_division_suffix(subject)
    return (
        subject in titles
        and stem != subject
        and name.startswith(stem)
        and not name.startswith(subject)
        and len(name) > len(subject)
    )


def _build_candidate(name: str, entity: WikipediaEntity) -> LinkCandidate:
    title, qualifier = map(normalize_text, split_title(entity.title))
    key = to_match_key(name)
    if key == to_match_key(title):
        relation = NameRelation.QUALIFIED_TITLE if qualifier else NameRelation.TITLE
    elif any(key == to_match_key(normalize_text(alias)) for alias in entity.aliases):
        relation = NameRelation.ALIAS
    else:
        relation = NameRelation.PARTIAL
    entry = KnowledgeEntry(
        str(entity.id),
        entity.title,
        entity.url or None,
        entity.definition,
        normalize_text(entity.lead),
        qualifier,
        entity.types,
        entity.prominence,
    )
    return LinkCandidate(entry, relation)
