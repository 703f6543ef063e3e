"""Renders a sentence with rows of spans under it, aligned character by character."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from pathlib import Path

from kgner.base.markup import Child, Html, h, join_html
from kgner.text.interval_index import IntervalIndex
from kgner.text.span import Span

STYLESHEET_PATH = Path(__file__).with_suffix(".css")
MIN_LINE_LENGTH = 8  # in characters; the row names are repeated for the most lines that the text can wrap to


def add_stylesheet(*content: Child) -> Html:
    """Return `content` with its stylesheet, for a notebook or a file."""
    return join_html(h("style", Html(STYLESHEET_PATH.read_text("utf-8"))), h("div.kgner.document", content))


def render_citations(name: str, evidence: Collection[str]) -> Child:
    """Render the `evidence` of the row `name`; nothing if it is empty."""
    return h("p.cited", h("b", name), ([h("q", text, lang="zh"), " "] for text in evidence)) if evidence else None


def render_aligned_spans(
    text: str,
    rows: Sequence[tuple[str, Collection[Span]]],
    palette: Mapping[str, str],
    gold: Collection[Span] | None = None,
    focus: Collection[Span] = (),
) -> Html:
    """Render `text` with a bar under each span.

    Args:
        text: The sentence.
        rows: The name and the spans of each row.
        palette: The colour of each label.
        gold: If given, a span outside it is marked as wrong.
        focus: The spans that overlap these are highlighted.
    """
    flat_rows = flatten_nested_rows(rows)
    row_indices: dict[Span, list[tuple[int, Span]]] = defaultdict(list)  # equal spans may differ in their scores
    for row_index, (_, spans) in enumerate(flat_rows):
        for span in spans:
            row_indices[span].append((row_index, span))
    gold_spans, focus_index = None if gold is None else set(gold), IntervalIndex(focus)
    cells: list[Child] = []
    offset = 0
    for cluster in cluster_overlapping_spans(row_indices):  # a cluster is one grid, so it never wraps
        start, end = cluster[0].start, max(span.end for span in cluster)
        bars = [
            h(
                "span.bar" if gold_spans is None or span in gold_spans else "span.bar.wrong",
                span.label,
                style=f"grid-area:{row_index + 2}/{span.start - start + 1}/auto/{span.end - start + 1};"
                f"--label:{palette.get(span.label, '#888888')}",
                title=f"{span.text} {span.label}" + ("" if span.score is None else f" {span.score:.2f}"),
            )
            for row_index, span in sorted(entry for member in cluster for entry in row_indices[member])
        ]
        tag = "span.cluster.focus" if focus_index.find_overlapping(start, end) else "span.cluster"
        characters = (h("b", char, style=f"grid-area:1/{column}") for column, char in enumerate(text[start:end], 1))
        cells += [_render_plain_text(text[offset:start]), h(tag, characters, bars)]
        offset = end
    names = h("span", [h("i", name) for name, _ in flat_rows])
    return h(
        "div.aligned",
        h("div.names", repeat(names, len(text) // MIN_LINE_LENGTH + 1), aria_hidden="true"),
        h("div.flow", cells, _render_plain_text(text[offset:]), lang="zh"),
        style=f"--row-count:{len(flat_rows)}",
    )


def _render_plain_text(text: str) -> Child:
    return h("span.plain", text) if text else None


def flatten_nested_rows(rows: Iterable[tuple[str, Iterable[Span]]]) -> list[tuple[str, list[Span]]]:
    """Return `rows` with each nested span moved to an unnamed row below the span that contains it."""
    return [("" if depth else name, layer) for name, spans in rows for depth, layer in enumerate(_split_layers(spans))]


def _split_layers(spans: Iterable[Span]) -> list[list[Span]]:
    layers: list[list[Span]] = [[]]
    for span in sorted(set(spans), key=lambda span: (span.start, -span.end, span.label)):
        free_layer = next((layer for layer in layers if not layer or layer[-1].end <= span.start), None)
        if free_layer is None:
            layers.append([span])
        else:
            free_layer.append(span)
    return layers


def cluster_overlapping_spans(spans: Iterable[Span]) -> list[list[Span]]:
    """Return the groups of spans that overlap, directly or transitively, in text order."""
    clusters: list[list[Span]] = []
    end = 0
    for span in sorted(spans):
        if span.start >= end:
            clusters.append([])
        clusters[-1].append(span)
        end = max(end, span.end)
    return clusters
