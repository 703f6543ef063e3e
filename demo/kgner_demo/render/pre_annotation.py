"""The cards for the pre-annotation model, the term list, the facts and the quality of the suggestions."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kgner.annotation.labels import ProjectLabel
from kgner.annotation.retraining import RetrainingRound
from kgner.annotation.suggestion_quality import QualityPoint
from kgner.base.markup import Child, Html, h
from kgner.base.messages import deserialize_message
from kgner.text.evidence import Fact
from kgner_demo.jobs import Job
from kgner_demo.render import charts, forms
from kgner_demo.render.annotate import render_checkbox, render_upload_select
from kgner_demo.render.parts import render_card, render_progress_bar
from kgner_demo.translation import Words

MAX_LISTED_FACTS, MAX_LISTED_ROUNDS = 200, 4


class RetrainingStatus(NamedTuple):
    is_enabled: bool
    is_running: bool
    next_threshold: int
    rounds: Sequence[RetrainingRound]


def render_model_card(
    models: Mapping[str, str], model: str, details: Child, job: Job[None] | None, words: Words
) -> Html:
    options = {"": words("no_model"), **models}
    stop_button = forms.render_button(words("stop"), "stop_pre_annotation", "link")
    return render_card(
        "pre-annotation",
        words("prelabel"),
        words("prelabel_hint"),
        h(
            "div.controls",
            forms.render_select(None, "", options, model, data_do="choose_model", aria_label=words("prelabel")),
            forms.render_button(words("prelabel_all"), "pre_annotate") if model and not job else None,
        ),
        render_progress_bar(words("working"), job.completed_count, job.total_count, stop_button) if job else None,
        details,
    )


def render_label_mapping(
    mapping: Mapping[str, ProjectLabel | None], labels: Sequence[ProjectLabel], words: Words
) -> Child:
    """The section is expanded while result of the model's labels is unmapped."""

    def render_row(name: str, target: ProjectLabel | None) -> Html:
        options = {"": words("leave_out")} | {str(label.id): label.name for label in labels}
        if all(label.name != name for label in labels):
            options["new"] = words("add_as_label")
        selected = str(target.id) if target else ""
        select = forms.render_select(None, "", options, selected, data_do="map_label", data_given={"name": name})
        return h("label.controls", h("span", name, " →"), select)

    rows = (render_row(name, target) for name, target in mapping.items())
    is_open = None in mapping.values()
    section = h("details.mapping", h("summary", words("read_as")), rows, open=is_open, data_name=f"mapping {is_open}")
    return section if mapping else None


def render_term_list(
    count: int, uploads: Sequence[str], term_label: str, labels: Sequence[ProjectLabel], words: Words
) -> Html:
    label_options = h("datalist", (h("option", value=label.name) for label in labels), id="term-labels")
    list_actions = [
        forms.render_button("CSV ↓", "download", "link", what="terms"),
        forms.render_button(words("delete"), "clear_terms", "link", words("sure_terms")),
    ]
    return h(
        "div.controls.terms",
        h("span.hint.gap", words("terms_count", count=count) if count else words("no_terms")),
        forms.render_file_input(words("add_terms"), "add_terms", "link"),
        list_actions if count else None,
        render_upload_select(uploads, "add_terms_upload", words),
        forms.render_input("term_label", words("term_label"), term_label, wide=True, list="term-labels"),
        label_options,
        data_drop=True,
    )


def render_quality_card(
    points: Sequence[QualityPoint], status: RetrainingStatus | None, words: Words, translate: Callable[[str], str]
) -> Child:
    if not points and not status:
        return None
    captions = words("finished_sentences"), words("suggestions_f1")
    plot = charts.render_line_chart(points, points[-1].sentence_count, captions, show_points=True) if points else None
    return render_card(
        "learning", words("learning"), "", plot, _render_rounds(status, words, translate) if status else None
    )


def _render_rounds(status: RetrainingStatus, words: Words, translate: Callable[[str], str]) -> Child:
    def render_round(result: RetrainingRound) -> Html:
        if result.error:
            return h(
                "li.warning",
                words(
                    "round_failed",
                    sentence_count=result.sentence_count,
                    problem=translate(deserialize_message(result.error)),
                ),
            )
        return h("li", words("round_won" if result.is_adopted else "round_lost", **result._asdict()))

    caption = words("retraining") if status.is_running else words("retrain_at", count=status.next_threshold)
    return [
        h("ul.notes.hint", map(render_round, reversed(status.rounds[-MAX_LISTED_ROUNDS:]))) if status.rounds else None,
        render_checkbox(caption if status.is_enabled else words("retrain"), "set_retraining", status.is_enabled),
    ]


def render_facts_card(facts: Sequence[Fact], words: Words) -> Child:
    rows = (
        h("li", h("span", str(fact), lang="zh"), forms.render_button("×", "delete_fact", "icon", head=fact.head))
        for fact in reversed(facts[-MAX_LISTED_FACTS:])
    )
    download_button = h("div.corner-actions", forms.render_button("CSV ↓", "download", "link", what="facts"))
    return (
        render_card("project-facts", words("facts"), f"{len(facts):,}", download_button, h("ul.notes", rows))
        if facts
        else None
    )
