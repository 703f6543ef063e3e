"""Decides which mentions of a collection of texts are one entity. A missed merge is preferred to a wrong one."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from kgner.linking.coreference import find_antecedents
from kgner.linking.declarations import is_generic_name
from kgner.text.doc import Doc
from kgner.text.labels import get_label_family
from kgner.text.link import Link
from kgner.text.normalization import normalize_text
from kgner.text.span import Span


class _NameKey(NamedTuple):
    name: str
    label: str
    scope: str = ""  # the document, for a name that identifies nothing outside it


class _ResolvedMention(NamedTuple):
    key: _NameKey
    full_key: _NameKey  # of the antecedent, or else `key`
    link: Link | None


def resolve_entities(docs: Sequence[Doc], canonical_names: Mapping[str, str]) -> list[Hashable]:
    """Return a key for each entity of each document, in order. Mentions with equal keys are one entity.

    A mention's key is its link, or else its full name and label. A name that its own text does not resolve takes the
    full name or the link that the other texts give it, if they agree. A person's name never does, since an unlinked
    李娜 is probably another person.

    Args:
        docs: The tagged texts.
        canonical_names: Maps each normalized name that has aliases to the representative of its group.
    """

    def get_name_key(span: Span, scope: str) -> _NameKey:
        name = span.value or normalize_text(span.text) or span.text
        is_local = is_generic_name(name) or (len(name) == 1 and get_label_family(span.label) == "PER")  # 张 in 张某
        return _NameKey(canonical_names.get(name, name), span.label, scope if is_local else "")

    mentions: list[_ResolvedMention] = []
    for index, doc in enumerate(docs):
        antecedents, scope = find_antecedents(doc), str(doc.fields.get("id") or f"#{index}")
        for span in doc.entities:
            antecedent = antecedents.get(span, span)
            mentions.append(
                _ResolvedMention(
                    get_name_key(span, scope), get_name_key(antecedent, scope), span.link or antecedent.link
                )
            )
    full_keys: defaultdict[_NameKey, set[_NameKey]] = defaultdict(set)
    link_keys: defaultdict[_NameKey, set[Hashable]] = defaultdict(set)
    for key, full_key, link in set(mentions):
        if get_label_family(key.label) == "PER":
            continue
        if full_key != key:
            full_keys[key].add(full_key)
        if link:
            link_keys[key].add(("link", *link.key))
            link_keys[full_key].add(("link", *link.key))

    def get_entity_key(mention: _ResolvedMention) -> Hashable:
        if mention.link:
            return "link", *mention.link.key
        key = mention.full_key
        if key == mention.key and len(full_keys.get(key, ())) == 1:
            (key,) = full_keys[key]
        return next(iter(link_keys[key])) if len(link_keys.get(key, ())) == 1 else key

    return list(map(get_entity_key, mentions))
