"""The system controls of the Compare page, and its results for labelled data."""

from collections.abc import Mapping, Sequence

from kgner.analysis.disagreement import DisagreementComparison
from kgner.analysis.gold_comparison import GoldComparison
from kgner.base.markup import Child, Html, h
from kgner.draw.cases import SYSTEM_LETTERS, ComparisonCase
from kgner.draw.documents import render_table
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card, render_term
from kgner_demo.render.scoring import render_remarks, render_tabs
from kgner_demo.render.sentences import paginate_items
from kgner_demo.render.study import render_cases
from kgner_demo.translation import Words

METRIC_COLUMNS = ("precision", "recall", "f1", "delta_f1", "interval", "p_value", "speed")


def render_system_row(
    letter: str, controls: Child, seeds: Sequence[str], options: Mapping[str, str], translate: Words
) -> Html:
    chips = (
        h(
            "button.chip",
            options.get(run, run),
            " ×",
            data_do="remove_seed",
            data_given={"letter": letter, "value": run},
        )
        for run in seeds
    )
    caption, arguments = translate("add_seed"), {"letter": letter}
    select = forms.render_select(
        None, "", {"": caption, **options}, "", data_do="add_seed", data_given=arguments, aria_label=caption
    )
    seed_controls = h("div.seeds", select, chips, data_tooltip=translate("add_seed_help"))
    return h("div.system-row", h("b.letter", letter), controls, seed_controls, role="group", aria_label=letter)


def render_system_buttons(system_count: int, has_baseline: bool, translate: Words) -> Child:
    can_add, remove_caption = (
        system_count < len(SYSTEM_LETTERS),
        translate("remove_system", letter=SYSTEM_LETTERS[system_count - 1]),
    )
    return [
        h("button.link", translate("add_system"), data_set={"count": system_count + 1}) if can_add else None,
        forms.render_button(translate("add_baseline"), "add_baseline", "link")
        if can_add and not has_baseline
        else None,
        h("button.link", remove_caption, data_set={"count": system_count - 1}) if system_count > 2 else None,
    ]


def render_hub_form(translate: Words) -> Html:
    return forms.render_inline_form("add_hub_model", translate("hub_model_placeholder"), translate("add_hub_model"))


def render_gold_switch(uses_gold: bool, translate: Words) -> Html:
    captions = {True: translate("against_gold"), False: translate("without_gold")}
    return h("div.controls", render_tabs("gold", captions, uses_gold))


def render_scores(comparison: GoldComparison, translate: Words) -> Html:
    verdicts = (
        h(
            f"p.verdict-line.{difference.verdict}",
            h("b", f"{difference.delta_f1:+.2f}"),
            translate(f"verdict_{difference.verdict}", b=SYSTEM_LETTERS[index], size=abs(difference.delta_f1)),
        )
        for index, difference in comparison.differences.items()
    )
    downloads = (
        forms.render_button(
            translate("download_system_errors", letter=letter), "download_errors", "link", system_index=index
        )
        for index, letter in enumerate(SYSTEM_LETTERS[: len(comparison.systems)])
    )
    header = [translate("system"), *(render_term(key, translate) for key in METRIC_COLUMNS)]
    return render_card(
        "scores",
        translate("scores"),
        translate("sentence_count", count=len(comparison.task.docs)),
        h("div.corner-actions", downloads),
        verdicts,
        h("div.scroll", render_table([header, *comparison.build_table()[1:]])),
        render_remarks(comparison.task, comparison.systems, translate),
    )


def render_typed_result(
    comparison: DisagreementComparison, pinned_cases: Sequence[ComparisonCase], translate: Words
) -> Html:
    return render_card(
        "typed",
        translate("typed_predictions"),
        translate("typed_differ" if comparison.disagreements else "typed_agree"),
        render_cases(comparison, comparison.list_sentences() or [(0, ())], pinned_cases, translate),
        render_remarks(comparison.task, comparison.systems, translate),
    )


def render_change_list(
    comparison: GoldComparison,
    system_index: int,
    kind: str,
    page_index: int,
    pinned_cases: Sequence[ComparisonCase],
    translate: Words,
) -> Html:
    """Render one page of the sentences of the change `kind` between A and the system at `system_index`."""
    groups = comparison.changed_sentences[system_index]
    pair_captions = {index: f"A → {SYSTEM_LETTERS[index]}" for index in comparison.changed_sentences}
    kind_captions = {name: [translate(f"change_{name}"), h("b", f"{len(group):,}")] for name, group in groups.items()}
    page_items, page_buttons = paginate_items(groups[kind], page_index, translate)
    return h(
        "section.card.listing",
        h(
            "div.controls",
            render_tabs("pair", pair_captions, system_index, page=0) if len(pair_captions) > 1 else None,
            render_tabs("listed", kind_captions, kind, page=0),
            page_buttons,
        ),
        h("p.hint", translate(f"change_{kind}_hint", b=SYSTEM_LETTERS[system_index])),
        render_cases(comparison, page_items, pinned_cases, translate),
    )
