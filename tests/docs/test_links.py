"""Relative links and anchors in the Markdown files resolve."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from helpers import ROOT

PATTERNS = ("*.md", "docs/*.md", "checkpoints/*/*.md", "examples/**/*.md")
PAGES = sorted(path for pattern in PATTERNS for path in ROOT.glob(pattern))


@cache
def parse_page(path):
    return MarkdownIt("js-default").parse(path.read_text(encoding="utf-8"))


def list_links(path):
    tokens = (child for token in parse_page(path) for child in token.children or ())
    urls = (urlsplit(url) for token in tokens if (url := token.attrGet("href") or token.attrGet("src")))
    return [url for url in urls if not url.scheme]


def list_anchors(path):
    """GitHub's rule: lower case, no punctuation, hyphens for spaces, and a numeric suffix for a repeated heading."""
    headings = (inline for token, inline in pairwise(parse_page(path)) if token.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{index}" if index else slug for slug, count in counts.items() for index in range(count)}


def find_broken_links(page):
    broken_links = []
    for url in list_links(page):
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in list_anchors(target)):
            broken_links.append(url.geturl())
    return broken_links


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_resolve(page):
    assert find_broken_links(page) == []


def test_missing_files_and_anchors_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A user's `model`\n[a](#a-users-model) [b](page.md#other) ![c](c.png) [d](https://example.org)")
    assert find_broken_links(page) == ["page.md#other", "c.png"]


def test_readme_lists_every_page():
    linked_paths = {ROOT / url.path for url in list_links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= linked_paths
