"""Extracts the visible text of HTML (with lxml) and Markdown (with markdown-it-py)."""

import re
from collections.abc import Mapping

from lxml import etree
from markdown_it import MarkdownIt

from kgner.data.documents.text_builder import Boundary, TextBuilder

_SKIPPED_ELEMENTS = {"script", "style", "template", "noscript", "svg", "iframe", "nav", "select", "rt", "rp", "xml"}
_BLOCK_ELEMENTS = re.compile(
    "address|article|aside|blockquote|body|button|caption|center|d[dlt]|details|div|fieldset|fig(caption|ure)|footer"
    "|form|h[1-6r]|header|legend|li|main|[ou]l|p|pre|section|summary|textarea|title"
)
_BOUNDARIES = {"br": Boundary.LINE, "td": Boundary.CELL, "th": Boundary.CELL, "tr": Boundary.ROW, "table": Boundary.ROW}
_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\r?\n(?=[\w-]+:).*?\n---\r?\n", re.DOTALL)


class _HtmlTextTarget:
    """An lxml parser target. Unlike a tree, it has no depth limit for unclosed tags to exceed."""

    def __init__(self) -> None:
        self._builder = TextBuilder()
        self._skipped_depth = self._preformatted_depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_hidden = "hidden" in attributes or _DISPLAY_NONE.search(attributes.get("style", ""))
        if self._skipped_depth or tag in _SKIPPED_ELEMENTS or is_hidden:
            self._skipped_depth += 1
            return
        self._preformatted_depth += tag == "pre"
        self._add_boundary(tag)

    def end(self, tag: str) -> None:
        if self._skipped_depth:
            self._skipped_depth -= 1
            return
        self._preformatted_depth -= tag == "pre"
        self._add_boundary(tag)

    def data(self, text: str) -> None:
        if self._skipped_depth:
            return
        for index, line in enumerate(text.split("\n") if self._preformatted_depth else [text]):
            self._builder.add_boundary(Boundary.LINE if index else Boundary.NONE)
            self._builder.add_text(line)

    def close(self) -> str:
        return self._builder.get_text()

    def _add_boundary(self, tag: str) -> None:
        default = Boundary.PARAGRAPH if _BLOCK_ELEMENTS.fullmatch(tag) else Boundary.NONE
        self._builder.add_boundary(_BOUNDARIES.get(tag, default))


def extract_html_text(html: str) -> str:
    """Return the title and body text, without scripts, styles, navigation and hidden elements."""
    parser = etree.HTMLParser(target=_HtmlTextTarget(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(html.encode(errors="replace"), parser) if html.strip() else ""


def extract_markdown_text(markdown: str) -> str:
    """Return the rendered text, without YAML front matter, link targets and images."""
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return extract_html_text(renderer.render(_FRONT_MATTER.sub("", markdown)))
