"""The results of the Compare page for texts without gold labels."""

from collections.abc import Collection, Sequence

from kgner.analysis.disagreement import DisagreementComparison, SpanDisagreement
from kgner.analysis.judging import NEITHER, UNSURE, JudgedComparison, LeadEstimate
from kgner.base.markup import Child, Html, h
from kgner.draw.cases import SYSTEM_LETTERS, ComparisonCase
from kgner.draw.documents import render_table
from kgner.text.aligned import render_aligned_spans
from kgner.text.span import Span
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card, render_term
from kgner_demo.render.scoring import MAX_LISTED, render_bar_chart, render_filter, render_remarks
from kgner_demo.render.sentences import paginate_items
from kgner_demo.render.study import render_cases
from kgner_demo.translation import Words

METRIC_COLUMNS = ("predicted_count", "differing_texts", "agreement_with_a", "speed")
CONTEXT_WIDTH = 60  # characters on each side of the disagreement that is being judged


def render_overview(comparison: DisagreementComparison, translate: Words) -> Html:
    text_count, differing_count = len(comparison.task.docs), len(comparison.differing_indices)
    summary = translate(
        "disagreement_summary", differing=differing_count, texts=text_count, count=len(comparison.disagreements)
    )
    header = [translate("system"), *(render_term(key, translate) for key in METRIC_COLUMNS)]
    return render_card(
        "scores.overall",
        translate("disagreement_title"),
        translate("no_gold_hint"),
        h("p.verdict-line", h("b", f"{differing_count / text_count:.0%}"), summary),
        h("div.scroll", render_table([header, *comparison.build_table()[1:]])),
        render_remarks(comparison.task, comparison.systems, translate),
    )


def render_groups(comparison: DisagreementComparison, translate: Words) -> Html:
    charts = {
        "by_kind": render_bar_chart("kind", comparison.count_by_facet("kind"), translate),
        "by_label": render_bar_chart("label", comparison.count_by_facet("label")),
        "by_string": render_bar_chart("string", comparison.count_by_facet("string", MAX_LISTED)),
    }
    groups = (h("div", h("h3", translate(key)), chart) for key, chart in charts.items())
    return render_card("disagreement-groups", translate("disagreement_groups"), "", h("div.halves", groups))


def render_sentence_list(
    comparison: DisagreementComparison,
    group: tuple[str, str],
    page_index: int,
    pinned_cases: Sequence[ComparisonCase],
    blind_texts: Collection[str],
    translate: Words,
) -> Html:
    """Render one page of the sentences of `group`, a facet and its value. `blind_texts` hide their systems."""
    (facet, value), sentences = group, comparison.list_sentences(*group)
    page_items, page_buttons = paginate_items(sentences, page_index, translate)
    reveal_button = h("button.link", translate("reveal_systems"), data_set={"blind": False})
    return render_card(
        "listing",
        translate(f"kind_{value}") if facet == "kind" else value or translate("all_disagreements"),
        translate("sentence_count", count=len(sentences)),
        h("div.corner-actions", render_filter(translate("all_disagreements"), "", "", "link")) if facet else None,
        h("p.hint", translate("blind_hint"), " ", reveal_button) if blind_texts else None,
        page_buttons,
        render_cases(comparison, page_items, pinned_cases, translate, blind_texts),
    )


def render_judging(judged: JudgedComparison, is_blind: bool, translate: Words) -> Html:
    """Render the next disagreement to judge. Judging pauses unless the page `is_blind`."""
    pending = judged.pending_disagreements
    if pending and not is_blind:
        resume_button = h("button.plain", translate("resume_judging"), data_set={"blind": True})
        return render_card(
            "judge", translate("judge_title"), translate("judging_paused"), h("div.controls", resume_button)
        )
    undo_button = None
    if judged.judged_disagreements:
        last_key = judged.judged_disagreements[-1].key
        undo_button = _render_hotkey_button(translate("undo_judgment"), "z", "delete_judgment", "link", key=last_key)
    return render_card(
        "judge",
        translate("judge_title"),
        translate("judge_hint"),
        h("div.corner-actions", undo_button),
        _render_question(judged.comparison, pending[0], translate)
        if pending
        else h("p.notice", translate("all_judged")),
    )


def _render_question(comparison: DisagreementComparison, disagreement: SpanDisagreement, translate: Words) -> Child:
    start = max(disagreement.spans[0].start - CONTEXT_WIDTH, 0)
    end = max(span.end for span in disagreement.spans) + CONTEXT_WIDTH
    prefix, suffix = ("…" if start else ""), ("…" if end < len(disagreement.text) else "")

    def shift_spans(spans: Sequence[Span]) -> list[Span]:
        shift = len(prefix) - start
        return [Span(span.start + shift, span.end + shift, span.label, span.text) for span in spans]

    def render_candidate(spans: Sequence[Span]) -> Child:
        entities = [[h("span", span.text, lang="zh"), h("small", span.label)] for span in spans]
        return entities or translate("no_entity_here")

    candidates = {str(number): spans for number, spans in enumerate(disagreement.blind_candidates, 1)}
    rows = [(number, shift_spans(spans)) for number, spans in candidates.items()]
    options = [
        *((render_candidate(spans), number, number) for number, spans in candidates.items()),
        (translate("neither_right"), "0", NEITHER),
        (translate("cannot_tell"), "u", UNSURE),
    ]
    buttons = (
        _render_hotkey_button(caption, hotkey, "save_judgment", "plain", key=disagreement.key, choice=choice)
        for caption, hotkey, choice in options
    )
    excerpt = prefix + disagreement.text[start:end] + suffix
    return [
        render_aligned_spans(excerpt, rows, comparison.palette, focus=shift_spans(disagreement.spans)),
        h("div.controls.choices", buttons),
    ]


def _render_hotkey_button(caption: Child, hotkey: str, action: str, css_class: str, **arguments: str) -> Html:
    content = [h("kbd", hotkey.upper()), caption]
    return h(f"button.{css_class}", content, type="button", data_do=action, data_given=arguments, data_key=hotkey)


def render_estimate(judged: JudgedComparison, translate: Words) -> Html:
    judged_count, total_count = len(judged.judged_disagreements), len(judged.comparison.disagreements_by_key)
    buttons = [
        forms.render_button(translate("judgments_to_project"), "create_project"),
        forms.render_button(translate("download_judgments"), "download_judgments"),
    ]
    return render_card(
        "estimate",
        translate("who_is_better"),
        translate("judged_count", judged=judged_count, total=total_count),
        (_render_lead(SYSTEM_LETTERS[index], lead, translate) for index, lead in judged.leads.items()),
        h("p.notice.conclusive", translate("enough_judged"), role="status") if judged.is_conclusive else None,
        h("p.hint", translate("estimate_hint")),
        h("div.controls", buttons) if judged_count else None,
    )


def _render_lead(letter: str, lead: LeadEstimate, translate: Words) -> Html:
    low, high = lead.interval
    positions = {"low": low, "high": high, "estimate": lead.value}
    style = ";".join(f"--{name}:{(value + 1) / 2:.1%}" for name, value in positions.items())
    counts = {"wins": lead.win_count, "losses": lead.loss_count, "judged": lead.decided_count}
    headline = f"{letter if lead.value > 0 else 'A'} +{abs(lead.value):.0%}" if lead.value else "±0%"
    scale = h("span.scale", h("i"), h("u"), style=style)
    return h(
        f"div.lead.{lead.verdict}",
        h(
            f"p.verdict-line.{lead.verdict}",
            h("b", headline) if lead.decided_count else None,
            translate(f"lead_{lead.verdict}", b=letter),
        ),
        h("div.axis", h("b.letter", "A"), scale, h("b.letter", letter), aria_hidden="true"),
        h(
            "p.hint",
            translate("lead_counts", b=letter, low=low, high=high, **counts),
            translate("unsure_count", count=lead.unsure_count) if lead.unsure_count else None,
        ),
    )
