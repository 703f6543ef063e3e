"""The facts that were derived from errors, and the errors that they fix and introduce."""

from collections.abc import Collection, Mapping

from kgner.analysis.breakdown import ErrorBreakdown
from kgner.analysis.error_fixes import FactImpact, FactImpactReport, SentenceChange
from kgner.base.markup import Child, Html, h
from kgner.text.aligned import render_aligned_spans
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner_demo.render import forms
from kgner_demo.render.parts import build_help_attributes, render_card
from kgner_demo.render.scoring import hash_text, render_filter
from kgner_demo.render.sentences import paginate_items, render_footer
from kgner_demo.translation import Words

FACT_FACET = "fact"  # its value is a fact's head, or empty for all the facts combined


def render_fact_action(
    fact: Fact, index: int, doc: Doc, stored_facts: Collection[Fact], report: FactImpactReport | None, translate: Words
) -> Child:
    """Render the button that adds `fact`; or once it is stored, its impact."""
    if fact not in stored_facts:
        return h(
            "button.link.fact-action",
            translate("deny_entity" if fact.is_non_entity else "add_error_fact"),
            type="button",
            data_do="add_fact",
            data_given={"fact": fact[:3], "index": index, "text_hash": hash_text(doc)},
            data_tooltip=translate("add_error_fact_help", fact=fact),
        )
    if report is None or fact not in report.by_fact:
        return h("span.hint.fact-action", translate("measuring_fact"))
    impact = report.by_fact[fact]
    counts = render_filter(
        [translate("as_a_fact"), _render_counts(impact, translate)], FACT_FACET, fact.head, "fact-action"
    )
    return [counts, _render_failure_reason(impact, translate)]


def render_bulk_action(translate: Words) -> Html:
    attributes = build_help_attributes("add_all_facts", translate)
    button = h("button.link", translate("add_all_facts"), type="button", data_do="add_all_facts", **attributes)
    return h("div.corner-actions", button)


def _render_counts(impact: FactImpact, translate: Words) -> Child:
    return [
        h(f"b.impact.{name if count else 'zero'}", translate(f"{name}_count", count=count))
        for name, count in (("fixed", impact.fixed_count), ("broken", impact.broken_count))
    ]


def _render_failure_reason(impact: FactImpact, translate: Words) -> Child:
    return h("p.hint.failure-reason", translate(f"fact_{impact.failure_reason}")) if impact.failure_reason else None


def render_facts(
    source_texts: Mapping[Fact, str],
    data_texts: Collection[str],
    baseline_f1: float,
    report: FactImpactReport | None,
    translate: Words,
) -> Child:
    """Render the stored facts. One whose source text is among `data_texts` leaks that data's labels."""
    if not source_texts:
        return None

    def render_row(fact: Fact) -> Html:
        impact = report.by_fact.get(fact) if report else None
        content = [h("q", str(fact), lang="zh"), _render_counts(impact, translate) if impact else None]
        name = translate("delete_error_fact", head=fact.head)
        return h(
            "li",
            render_filter(content, FACT_FACET, fact.head, disabled=not (impact and impact.changes)),
            h("button.icon", "×", data_do="delete_fact", data_given={"head": fact.head}, aria_label=name),
            _render_failure_reason(impact, translate) if impact else None,
        )

    summary = None
    if report:
        f1, leaked_count = report.combined.f1, sum(text in data_texts for text in source_texts.values())
        verdict = "better" if f1 > baseline_f1 else "worse" if f1 < baseline_f1 else "same"
        caption = [translate("f1_with_facts", before=baseline_f1, after=f1), _render_counts(report.combined, translate)]
        summary = [
            h(f"p.verdict-line.{verdict}", h("b", f"{f1 - baseline_f1:+.2f}"), render_filter(caption, FACT_FACET, "")),
            h("p.hint", translate("facts_from_here" if leaked_count else "facts_from_elsewhere", count=leaked_count)),
        ]
    return render_card(
        "error-facts",
        translate("own_facts"),
        "",
        h("div.corner-actions", forms.render_button(translate("graph_file"), "download_facts", "link")),
        summary,
        h("ul.cited", map(render_row, reversed(list(source_texts)))),
    )


def render_changes(
    breakdown: ErrorBreakdown,
    palette: Mapping[str, str],
    title: str,
    impact: FactImpact,
    page_index: int,
    translate: Words,
) -> Html:
    """Render the sentences that `impact` changed, those with a new error first."""

    def render_change(change: SentenceChange) -> Html:
        index, prediction, fixed_spans, broken_spans = change
        gold, focus = breakdown.gold[index], [*fixed_spans, *broken_spans]
        rows = [
            (translate("gold_row"), gold.entities),
            (translate("before_row"), breakdown.predictions[index].doc.entities),
            (translate("after_row"), prediction.doc.entities),
        ]
        items = (
            h("li", h("b", span.text, lang="zh"), h(f"b.impact.{name}", translate(f"change_{name}")))
            for spans, name in ((fixed_spans, "fixed"), (broken_spans, "broken"))
            for span in spans
        )
        return h(
            "article.case",
            render_aligned_spans(gold.text, rows, palette, gold.entities, focus),
            h("ul.outcomes.cited", items),
            render_footer(index, gold, min((span.start for span in focus), default=0), False, translate),
        )

    changes = sorted(impact.changes, key=lambda change: not change.broken_spans)
    page_items, page_buttons = paginate_items(changes, page_index, translate)
    return render_card(
        "listing",
        title,
        translate("rerun_count", changed=len(changes), texts=len(impact.rerun_predictions)),
        h("div.corner-actions", render_filter(translate("facet_errors"), "errors", "", "link")),
        page_buttons,
        h("div.cases", list(map(render_change, page_items)) or _render_failure_reason(impact, translate)),
    )
