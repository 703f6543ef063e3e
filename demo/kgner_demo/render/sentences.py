"""The paginated sentence list of the Errors page."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kgner.analysis.breakdown import HIT, ErrorBreakdown, GroupKey, SpanOutcome
from kgner.analysis.prediction_join import get_doc_id
from kgner.base.markup import Child, Html, h
from kgner.text.aligned import render_aligned_spans
from kgner.text.doc import Doc
from kgner.text.evidence import format_evidence
from kgner_demo.render import forms
from kgner_demo.render.errors import describe_group
from kgner_demo.render.parts import render_card, render_pager
from kgner_demo.render.scoring import hash_text
from kgner_demo.translation import Words

PAGE_SIZE = 15


def paginate_items[T](items: Sequence[T], page_index: int, translate: Words) -> tuple[Sequence[T], Child]:
    """Return the items of the page nearest to `page_index`, and the pager."""
    page_index = max(min(page_index, (len(items) - 1) // PAGE_SIZE), 0)
    page_items = items[page_index * PAGE_SIZE : (page_index + 1) * PAGE_SIZE]
    return page_items, render_pager(page_index, len(items), PAGE_SIZE, translate)


def render_sentence_number(index: int, doc: Doc) -> Html:
    doc_id = get_doc_id(doc)
    return h("span.hint", f"#{index + 1}" if doc_id is None else f"#{index + 1} · id {doc_id}")


def render_footer(index: int, doc: Doc, offset: int, has_tagger: bool, translate: Words) -> Html:
    """Render a sentence's actions. A correction opens at the character `offset`."""
    arguments: dict[str, Any] = {"index": index, "text_hash": hash_text(doc)}
    return h(
        "footer",
        render_sentence_number(index, doc),
        forms.render_button(translate("show_evidence"), "show_evidence", "link", **arguments) if has_tagger else None,
        forms.render_button(translate("correct_gold"), "correct_gold", "link", **arguments, offset=offset),
    )


def render_error_list(
    breakdown: ErrorBreakdown,
    palette: Mapping[str, str],
    group: GroupKey,
    page_index: int,
    render_action: Callable[[SpanOutcome], Child],
    has_tagger: bool,
    bulk_action: Child,
    translate: Words,
) -> Html:
    """Render one page of the sentences of `group`. `render_action` renders the button beside each outcome."""

    def render_outcome(outcome: SpanOutcome) -> Html:
        prediction, span, role = breakdown.predictions[outcome.sentence_index], outcome.span, outcome.evidence_role
        causes = [cause.evidence for effect in prediction.find_effects(span) for cause in effect.causes]
        score = outcome.predicted.score if outcome.predicted else None
        badge_tag = "span.badge.decisive" if role == "misled" else "span.badge"
        return h(
            "li",
            h("b", span.text, lang="zh"),
            h("span", translate(f"kind_{outcome.kind}"), "" if score is None else f" · {score:.2f}"),
            h(badge_tag, translate(f"role_{role}")) if role and breakdown.has_evidence else None,
            (
                h("q", format_evidence(item), lang="zh")
                for item in dict.fromkeys(causes or prediction.find_evidence(span))
            ),
            render_action(outcome),
        )

    def render_sentence(index: int, outcomes: Sequence[SpanOutcome]) -> Html:
        gold, predicted = breakdown.gold[index], breakdown.predictions[index].doc
        rows = [(translate("gold_row"), gold.entities), (translate("predicted_row"), predicted.entities)]
        focus = [span for outcome in outcomes for span in (outcome.gold, outcome.predicted) if span]
        listed_outcomes = [outcome for outcome in outcomes if outcome.kind != HIT] or outcomes
        return h(
            "article.case",
            render_aligned_spans(gold.text, rows, palette, gold.entities, focus),
            h("ul.outcomes.cited", map(render_outcome, listed_outcomes)),
            render_footer(index, gold, listed_outcomes[0].span.start, has_tagger, translate),
        )

    sentences = breakdown.list_sentences(*group)
    page_items, page_buttons = paginate_items(sentences, page_index, translate)
    return render_card(
        "listing",
        describe_group(*group, translate),
        translate("sentence_count", count=len(sentences)),
        bulk_action,
        page_buttons,
        h("div.cases", [render_sentence(*item) for item in page_items] or h("p.notice", translate("no_errors"))),
    )
