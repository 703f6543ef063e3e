"""Facts from Wikidata: the type or occupation of each candidate mention in a sentence."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from kgner.knowledge.graph import Graph
from kgner.knowledge.keywords import extract_candidate_mentions
from kgner.knowledge.web.engines import check_wikimedia_response, create_wikimedia_client
from kgner.text.evidence import Fact, HeadMatch
from kgner.text.normalization import normalize_text, to_simplified_chinese

_RELATIONS = {"P31": "类别", "P106": "职业"}  # instance of, occupation
_LANGUAGES = ("zh-cn", "zh-hans", "zh", "zh-hant", "zh-tw", "zh-hk")


class Wikidata:
    def __init__(self) -> None:
        self.client = create_wikimedia_client("wikidata", "https://www.wikidata.org/w/api.php")

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        items = {name: item for name in extract_candidate_mentions(sentence) if (item := self._search_item(name))}
        claims = self._fetch_entities(list(items.values()), "claims")
        labels = self._fetch_entities([target for pairs in claims.values() for _, target in pairs], "labels")
        facts = [
            Fact(name, relation, labels[target])
            for name, item in items.items()
            for relation, target in claims.get(item, ())
            if labels.get(target)
        ]
        return Graph.from_facts(facts, is_user_graph=False).find_matches(sentence, offsets, per_head)

    def _search_item(self, name: str) -> str | None:
        """Return the id of the first item whose label or alias equals `name`; the API also returns prefix matches."""

        def parse_response(response: Any) -> str | None:
            check_wikimedia_response(response, "wikidata")
            return next((hit["id"] for hit in response["search"] if normalize_text(hit["match"]["text"]) == name), None)

        return self.client.fetch(
            parse_response, {"action": "wbsearchentities", "search": name, "language": "zh", "format": "json"}
        )

    def _fetch_entities(self, ids: list[str], property_name: str) -> dict[str, Any]:
        def parse_response(response: Any) -> dict[str, Any]:
            check_wikimedia_response(response, "wikidata")
            parse_property = _parse_claims if property_name == "claims" else _select_label
            return {
                key: parse_property(entity.get(property_name) or {}) for key, entity in response["entities"].items()
            }

        ids = sorted(set(ids))
        entities: dict[str, Any] = {}
        for start in range(0, len(ids), 50):
            request = {
                "action": "wbgetentities",
                "ids": "|".join(ids[start : start + 50]),
                "props": property_name,
                "format": "json",
            }
            entities |= self.client.fetch(parse_response, request | {"languages": "|".join(_LANGUAGES)})
        return entities


def _parse_claims(claims: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (relation, claim["mainsnak"]["datavalue"]["value"]["id"])
        for key, relation in _RELATIONS.items()
        for claim in sorted(claims.get(key, ()), key=lambda claim: claim.get("rank") != "preferred")
        if claim.get("rank") != "deprecated" and claim["mainsnak"]["snaktype"] == "value"
    ]


def _select_label(labels: dict[str, Any]) -> str:
    return next((to_simplified_chinese(labels[language]["value"]) for language in _LANGUAGES if language in labels), "")


@cache
def get_wikidata() -> Wikidata:
    """Return the one instance per process, so that all callers share its rate limit."""
    return Wikidata()
