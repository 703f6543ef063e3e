"""An HTML builder that escapes text by default."""

import json
from collections.abc import Iterable
from html import escape
from typing import Any


class Html(str):
    """Safe markup. Any other string is escaped when it is inserted into an element."""


Child = str | Iterable["Child"] | None
_VOID_ELEMENTS = ("input", "img")


def join_html(*children: Child) -> Html:
    """Concatenate `children`, flattening iterables, skipping None and escaping plain strings."""
    parts = (
        child if isinstance(child, Html) else escape(child) if isinstance(child, str) else join_html(*child)
        for child in children
        if child is not None
    )
    return Html("".join(parts))


def h(tag: str, *children: Child, **attributes: Any) -> Html:
    """Build an element, as in `h("p.note", text, data_row=3)`.

    A dict or list attribute is serialised as JSON; None and False omit the attribute.
    """
    name, *classes = tag.split(".")
    attribute_markup = "".join(
        f' {key.replace("_", "-")}="{escape(_format_attribute(value))}"'
        for key, value in ({"class": " ".join(filter(None, classes)) or None} | attributes).items()
        if value is not None and value is not False
    )
    return Html(f"<{name}{attribute_markup}>" + ("" if name in _VOID_ELEMENTS else f"{join_html(*children)}</{name}>"))


def _format_attribute(value: Any) -> str:
    return (
        json.dumps(value, ensure_ascii=False, separators=(",", ":")) if isinstance(value, dict | list) else str(value)
    )
