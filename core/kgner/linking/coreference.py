"""Coreference of names within one text: declared short names, bracketed Latin names and abbreviations."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.linking.abbreviations import find_abbreviations
from kgner.linking.declarations import Declaration, find_declarations, is_generic_name
from kgner.text.doc import Doc
from kgner.text.interval_index import IntervalIndex
from kgner.text.labels import get_label_family
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

_MAX_SEGMENTED_LENGTH = 2  # a name up to this length must not cut across a word, as 中油 does in 其中油价
_SEGMENTED_CONTEXT_WIDTH = 6


class _DeclarationIndex:
    """The declarations of a text by normalized name. A name that is declared again changes its meaning from there."""

    def __init__(self, doc: Doc) -> None:
        self.by_name: defaultdict[str, list[Declaration]] = defaultdict(list)
        for declaration in find_declarations(doc.text, doc.entities):
            self.by_name[_normalize_name(declaration.name)].append(declaration)

    def find(self, name: str, end: int) -> Declaration | None:
        """Return the last declaration of `name` before the offset `end`, or else its first one."""
        if not (declarations := self.by_name.get(_normalize_name(name))):
            return None
        return declarations[max(bisect_left(declarations, end, key=lambda declaration: declaration.start) - 1, 0)]


def _normalize_name(name: str) -> str:
    return normalize_text(name).strip("《》")


def find_antecedents(doc: Doc) -> dict[Span, Span]:
    """Map each mention that is a short form of another name in `doc` to a mention of that full name."""
    declarations = _DeclarationIndex(doc)
    antecedents: dict[Span, Span] = {}
    spans_by_family: defaultdict[str, defaultdict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for span in doc.entities:
        if declaration := declarations.find(span.text, span.end):
            antecedents[span] = declaration.antecedent
        else:
            spans_by_family[get_label_family(span.label)][normalize_text(span.text)].append(span)
    for label_family, spans_by_name in spans_by_family.items():
        for short_form, full_name in find_abbreviations(spans_by_name, label_family).items():
            antecedents |= dict.fromkeys(spans_by_name[short_form], spans_by_name[full_name][0])
    # A declaration's own antecedent may be a short form. One more step resolves it, and cannot loop.
    resolved = {span: antecedents.get(antecedent, antecedent) for span, antecedent in antecedents.items()}
    return {span: antecedent for span, antecedent in resolved.items() if antecedent.text != span.text}


def add_declared_mentions(doc: Doc, segmenter: JiebaSegmenter) -> Doc:
    """Return `doc` with each declared name tagged from its declaration on, with the label and score of its full name.

    A new mention replaces the entities inside it, and never cuts another. Generic names such as 公司 are not tagged.
    """
    declarations = _DeclarationIndex(doc)
    entities = IntervalIndex(doc.entities)
    new_spans, replaced_spans = [], set[Span]()
    for start, end, declaration in _find_declared_names(doc.text, declarations, segmenter):
        antecedent = declaration.antecedent
        if declaration.name.startswith("《") and not antecedent.text.startswith("《"):
            start, end = start + 1, end - 1
        span = Span(start, end, antecedent.label, score=antecedent.score)
        overlapping_spans = entities.find_overlapping(start, end)
        if span not in overlapping_spans and all(
            start <= other.start and other.end <= end for other in overlapping_spans
        ):
            new_spans.append(span)
            replaced_spans.update(overlapping_spans)
    if not new_spans:
        return doc
    return replace(doc, entities=(*new_spans, *(span for span in doc.entities if span not in replaced_spans)))


def _find_declared_names(
    text: str, declarations: _DeclarationIndex, segmenter: JiebaSegmenter
) -> Iterator[tuple[int, int, Declaration]]:
    names = {
        declaration.name
        for group in declarations.by_name.values()
        for declaration in group
        if declaration.name.startswith("《") or not is_generic_name(declaration.name)
    }
    if not names:
        return
    for match in re.finditer("|".join(map(re.escape, sorted(names, key=len, reverse=True))), text):
        start, end = match.span()
        declaration = declarations.find(match[0], end)
        if declaration and declaration.start <= start and _is_whole_word(text, start, end, segmenter):
            yield start, end, declaration


def _is_whole_word(text: str, start: int, end: int, segmenter: JiebaSegmenter) -> bool:
    boundary_pairs = (text[max(offset - 1, 0) : offset + 1] for offset in (start, end))
    if any(len(pair) == 2 and pair.isascii() and pair.isalnum() for pair in boundary_pairs):
        return False
    if end - start > _MAX_SEGMENTED_LENGTH or text[start:end].isascii():
        return True
    prefix = normalize_text(text[max(start - _SEGMENTED_CONTEXT_WIDTH, 0) : start])
    sentence = prefix + normalize_text(text[start : end + _SEGMENTED_CONTEXT_WIDTH])
    word_boundaries = {*segmenter.segment_sentence(sentence), len(sentence)}
    return {len(prefix), len(prefix) + end - start} <= word_boundaries
