"""Web search engines that return passages: Chinese Wikipedia, SearXNG, Brave and Bocha."""

import html
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from kgner.base.errors import SourceError
from kgner.base.messages import format_message
from kgner.knowledge.web.client import ServiceClient, ServiceUnavailableError, append_url_path
from kgner.text.evidence import Passage
from kgner.text.normalization import to_simplified_chinese

Hits = list[tuple[str, str]]  # (text, source) pairs
_MAX_TERM_COUNT, _MAX_QUERY_LENGTH = 30, 280


@dataclass(frozen=True)
class SearchEngine:
    client: ServiceClient
    build_request: Callable[[list[str], int], dict[str, Any]]
    parse_response: Callable[[Any], Hits]
    use_post: bool = False
    is_control = False

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        """Return up to `count` passages. Only letters and digits are sent, so no text can act as a search operator."""
        terms = re.findall(r"[^\W_]+", " ".join(words).lower())[:_MAX_TERM_COUNT]
        while len(terms) > 1 and len(" OR ".join(terms)) > _MAX_QUERY_LENGTH:
            terms.pop()
        if not terms:
            return []
        request = self.build_request([term[:_MAX_QUERY_LENGTH] for term in terms], count)
        hits = self.client.fetch(self.parse_response, request, self.use_post)
        return [Passage(text, source) for text, source in hits[:count] if text]


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _strip_markup(markup: str | None) -> str:
    return _collapse_whitespace(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", markup or "")))


def _get_service_url(name: str, default_url: str) -> str:
    return os.environ.get(f"KGNER_{name.upper()}_URL") or default_url


def create_wikimedia_client(name: str, default_url: str) -> ServiceClient:
    """Wikimedia allows 200 requests a minute with contact details, and 10 without."""
    return ServiceClient(name, _get_service_url(name, default_url), 0.3 if os.environ.get("KGNER_CONTACT") else 6.0)


def check_wikimedia_response(response: Any, name: str) -> None:
    """MediaWiki reports errors in the body, whatever the HTTP status."""
    if error := response.get("error"):
        code = str(error.get("code"))[:60]
        is_transient = any(keyword in code for keyword in ("busy", "maxlag", "ratelimited", "backend"))
        raise (ServiceUnavailableError if is_transient else SourceError)(
            format_message("{name} reported {code}. Try again later.", name=name, code=code)
        )


def _create_wikipedia_engine() -> SearchEngine:
    def parse_response(response: Any) -> Hits:
        check_wikimedia_response(response, "wikipedia")
        return [
            (
                to_simplified_chinese(_strip_markup(page["snippet"])),
                f"zh.wikipedia.org · {to_simplified_chinese(page['title'])}",
            )
            for page in response["query"]["search"]
        ]

    def build_request(terms: list[str], count: int) -> dict[str, Any]:
        return {"action": "query", "list": "search", "srsearch": " OR ".join(terms), "srlimit": count, "format": "json"}

    client = create_wikimedia_client("wikipedia", "https://zh.wikipedia.org/w/api.php")
    return SearchEngine(client, build_request, parse_response)


def _create_searxng_engine() -> SearchEngine:
    def parse_response(response: Any) -> Hits:
        if not response["results"] and response.get("unresponsive_engines"):
            raise ServiceUnavailableError(
                format_message("searxng found nothing, since its engines did not answer. Check the instance.")
            )
        return [(_collapse_whitespace(hit.get("content") or hit["title"]), hit["url"]) for hit in response["results"]]

    def build_request(terms: list[str], count: int) -> dict[str, Any]:
        return {"q": " ".join(terms), "format": "json", "language": "zh-CN"}

    if not (url := _get_service_url("searxng", "")):
        raise SourceError("searxng has no URL. Set KGNER_SEARXNG_URL to your own instance.")
    remedies = {403: format_message("Add json to search.formats in its settings.yml.")}
    client = ServiceClient("searxng", append_url_path(url, "/search"), 0.2, remedies=remedies)
    return SearchEngine(client, build_request, parse_response)


def _create_authenticated_client(
    name: str, default_url: str, min_interval: float, key_header: str, key_prefix: str = ""
) -> ServiceClient:
    """Without an API key, the client serves cached responses only."""
    variable = f"{name.upper()}_API_KEY"
    api_key = os.environ.get(variable, "").strip()
    remedies = dict.fromkeys((401, 403, 422), format_message("Check {variable} and its plan.", variable=variable))
    headers = {key_header: key_prefix + api_key}
    client = ServiceClient(name, _get_service_url(name, default_url), min_interval, headers, remedies)
    if not api_key:
        client.disable_requests(format_message("{name} needs a key. Set {variable}.", name=name, variable=variable))
    return client


def _create_brave_engine() -> SearchEngine:
    def parse_response(response: Any) -> Hits:
        hits = (response.get("web") or {}).get("results") or []
        return [(_strip_markup(hit.get("description") or hit["title"]), hit["url"]) for hit in hits]

    def build_request(terms: list[str], count: int) -> dict[str, Any]:
        disabled = dict.fromkeys(("spellcheck", "text_decorations", "operators"), "false")
        return {"q": " ".join(terms), "count": min(count, 20), "search_lang": "zh-hans", "country": "CN", **disabled}

    url = "https://api.search.brave.com/res/v1/web/search"
    client = _create_authenticated_client("brave", url, 1.0, "X-Subscription-Token")
    return SearchEngine(client, build_request, parse_response)


def _create_bocha_engine() -> SearchEngine:
    def parse_response(response: Any) -> Hits:
        if response.get("data") is None:
            raise SourceError("bocha answered without data. Check BOCHA_API_KEY and its balance.")
        hits = (response["data"].get("webPages") or {}).get("value") or []
        return [
            (_collapse_whitespace(hit.get("summary") or hit.get("snippet") or hit["name"]), hit["url"]) for hit in hits
        ]

    def build_request(terms: list[str], count: int) -> dict[str, Any]:
        return {"query": " ".join(terms), "count": min(count, 50), "summary": True, "freshness": "noLimit"}

    client = _create_authenticated_client(
        "bocha", "https://api.bocha.cn/v1/web-search", 0.5, "Authorization", "Bearer "
    )
    return SearchEngine(client, build_request, parse_response, use_post=True)


@cache
def get_search_engine(name: str) -> SearchEngine:
    """Return the engine `name`. There is one instance per process, so that all callers share its rate limit."""
    factories = {
        "wikipedia": _create_wikipedia_engine,
        "searxng": _create_searxng_engine,
        "brave": _create_brave_engine,
        "bocha": _create_bocha_engine,
    }
    return factories[name]()
