"""Self-contained HTML, for notebooks and for files that work offline."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import Child, Html, h, join_html
from kgner.draw.cases import ComparisonCase, serialize_spans
from kgner.text.aligned import add_stylesheet, render_aligned_spans, render_citations
from kgner.text.span import Span


def render_html_document(title: str, *content: Child) -> str:
    """Return a complete HTML document, with its stylesheet."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'{h("title", title)}<body style="max-width:960px;margin:24px auto;padding:0 16px;'
        "font-family:system-ui,'PingFang SC','Microsoft YaHei','Noto Sans CJK SC',sans-serif\">"
        f"{add_stylesheet(h('h1', title), content)}</body></html>\n"
    )


def render_case(
    case: ComparisonCase, palette: Mapping[str, str], focus: Collection[Span] = (), gold_caption: str = "gold"
) -> Html:
    """Render the rows and the evidence of `case`, with the `focus` spans highlighted."""
    rows = case.get_captioned_rows(gold_caption)
    return join_html(
        render_aligned_spans(case.text, [(caption, row.entities) for caption, row in rows], palette, case.gold, focus),
        (render_citations(caption, row.evidence) for caption, row in rows),
    )


def render_blind_case(case: ComparisonCase, palette: Mapping[str, str], focus: Collection[Span] = ()) -> Html:
    """Render `case` without what identifies a system: its letter, row order, scores and evidence."""
    rows = [[replace(span, score=None) for span in row.entities] for row in case.rows if not row.is_gold]
    rows.sort(key=lambda spans: compute_fingerprint(case.text, serialize_spans(spans)))
    return render_aligned_spans(case.text, [("?", spans) for spans in rows], palette, focus=focus)


def render_collapsed_cases(
    title: str, cases: Iterable[tuple[ComparisonCase, Collection[Span]]], total_count: int, palette: Mapping[str, str]
) -> Html:
    """Render `cases`, each with its spans to highlight. They may be only the first of `total_count`."""
    elements = [h("div.case", render_case(case, palette, focus)) for case, focus in cases]
    suffix = f" (the first {len(elements)} are shown)" if len(elements) < total_count else ""
    return h("details", h("summary", f"{title}: {total_count:,} sentences{suffix}"), elements)


def render_table(table: Sequence[Sequence[Child]]) -> Html:
    """Render `table`, whose first row and first column are headers."""
    header, *rows = table
    body = (h("tr", h("th", row[0]), (h("td", cell) for cell in row[1:])) for row in rows)
    return h("table.scores", h("thead", h("tr", (h("th", cell) for cell in header))), h("tbody", body))
