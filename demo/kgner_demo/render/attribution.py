"""Links from evidence to its source, and Wikipedia's licence notice."""

import re
from collections.abc import Iterable

from kgner.base.markup import Child, Html, h
from kgner.knowledge.wikipedia.snapshots import LICENSE_NAME, LICENSE_URL
from kgner.text.evidence import Evidence
from kgner_demo.translation import Words

_WIKIPEDIA_URL = re.compile(r"https?://[a-z-]+\.wikipedia\.org/")


def is_from_wikipedia(evidence: Evidence) -> bool:
    return bool(_WIKIPEDIA_URL.match(evidence.url))


def _render_external_link(caption: str, url: str, **attributes: str) -> Html:
    return h("a", caption, href=url, target="_blank", rel="noreferrer", **attributes)


def render_article_link(evidence: Evidence, translate: Words) -> Html | None:
    """Return None unless `evidence.url` is an HTTP URL. It comes from a file or the browser, so it is untrusted."""
    if not evidence.url.startswith(("https://", "http://")):
        return None
    prefix = translate("article_prefix") if is_from_wikipedia(evidence) else None
    link = _render_external_link(evidence.source or evidence.url, evidence.url, lang="zh")
    return h("span.article-link", prefix, link)


def render_credit(items: Iterable[Evidence], translate: Words) -> Child:
    """Return the licence notice if any of `items` is from Wikipedia."""
    if not any(map(is_from_wikipedia, items)):
        return None
    return h("p.credit", translate("wikipedia_credit"), _render_external_link(LICENSE_NAME, LICENSE_URL))
