"""Removes the wiki markup and template residue that text exports leave in an article."""

import html
import re

_CONVERSION = re.compile(r"-\{(?:([A-Za-z])\|)?(.*?)\}-", re.DOTALL)
_VARIANT = re.compile(r"zh(?:-(\w+))?\s*:([^;]*)")
_PREFERRED_VARIANTS = ("cn", "hans", "sg", "")
_TAG = re.compile(r"<(ref|math|includeonly)\b[^>]*(?<!/)>.*?</\1>|</?[A-Za-z][^<>]*>|\{\{[^{}]*\}\}|__[A-Z]+__|'{2,}")
_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_INNERMOST_BRACKETS = re.compile(r"[（(][^（()）]*[）)]")
_REPEATED_COMMAS = re.compile(r"[，,、；]\s*(?=[，,、；。])")


def strip_markup(text: str) -> str:
    """Return `text` without tags, links and templates. A script conversion keeps its mainland variant."""
    if "-{" in text:
        text = _CONVERSION.sub(_select_variant, text)
    if "[[" in text:
        text = _LINK.sub(r"\1", text)
    return _TAG.sub("", html.unescape(text))


def find_variants(text: str) -> list[str]:
    """Return every regional variant of the script conversion that `text` starts with, which spells the title."""
    conversion = _CONVERSION.match(text.lstrip("《"))
    return [value.strip() for _, value in _VARIANT.findall(conversion[2])] if conversion else []


def remove_parentheses(text: str) -> str:
    """Return `text` without its parenthesized parts, which mostly hold the residue of dropped templates."""
    count = 1
    while count:
        text, count = _INNERMOST_BRACKETS.subn("", text)
    return _REPEATED_COMMAS.sub("", text)


def _select_variant(conversion: re.Match[str]) -> str:
    flag, body = conversion.groups()
    if flag in ("H", "T"):  # a rule for the rest of the page, which displays nothing
        return ""
    variants = {region: value.strip() for region, value in _VARIANT.findall(body)}
    if not variants:
        return body
    return next(variants[region] for region in (*_PREFERRED_VARIANTS, *variants) if region in variants)
