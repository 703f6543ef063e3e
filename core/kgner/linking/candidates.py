"""Candidate generation: the entries that a mention may refer to."""

from collections.abc import Iterator

from kgner.linking.abbreviations import list_company_stems
from kgner.linking.declarations import is_generic_name
from kgner.linking.entries import KnowledgeBase, LinkCandidate, NameRelation
from kgner.linking.lexicon import load_place_abbreviations
from kgner.text.labels import get_label_family
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

_MAX_PREFIX_LENGTH = 4
_COMPLETIONS = ("中华人民共和国{}", "中国{}", "{}大学")


def find_candidates(base: KnowledgeBase, text: str, span: Span) -> list[LinkCandidate]:
    """Return the distinct entries of `base` that have the name of the mention `span` of `text`, or a variant of it."""
    name = normalize_text(span.text)
    if not base.is_curated and is_generic_name(name):
        return []
    if not base.is_curated and get_label_family(span.label) == "LOC":
        name = load_place_abbreviations().get(name, name)
    candidates = list(base.find_candidates(name) or base.find_candidates(name.strip("《》")))
    if not candidates and (stems := list_company_stems(name)):
        candidates = [candidate._replace(relation=NameRelation.PARTIAL) for candidate in base.find_candidates(stems[0])]
    if not base.is_curated and get_label_family(span.label) == "ORG":
        known_ids = {candidate.entry.id for candidate in candidates}
        for longer_name, relation in _generate_longer_names(name, text, span.start):
            for entry, own_relation in base.find_candidates(longer_name):
                if entry.id not in known_ids and own_relation in (NameRelation.TITLE, NameRelation.ALIAS):
                    known_ids.add(entry.id)
                    candidates.append(LinkCandidate(entry, relation))
    return candidates


def _generate_longer_names(name: str, text: str, start: int) -> Iterator[tuple[str, NameRelation]]:
    prefix = normalize_text(text[max(start - _MAX_PREFIX_LENGTH, 0) : start])
    yield from ((prefix[index:] + name, NameRelation.ADJACENT) for index in range(len(prefix) - 1))
    yield from ((template.format(name.removeprefix("中国")), NameRelation.COMPLETED) for template in _COMPLETIONS)
