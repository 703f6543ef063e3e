"""The cards of the Train page."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kgner.base.errors import KgnerError
from kgner.base.markup import Child, Html, h
from kgner.draw.documents import render_table
from kgner.model.checkpoint import Checkpoint
from kgner.model.dev_score import DevScore
from kgner.training.preview import TrainingPreview
from kgner.training.runs import TrainingRun
from kgner_demo.render import forms
from kgner_demo.render.charts import render_line_chart
from kgner_demo.render.parts import build_help_attributes, render_card, render_notice, render_term
from kgner_demo.translation import Words


class ProjectCounts(NamedTuple):
    """What an annotation project can add to a run."""

    terms: int = 0
    facts: int = 0
    unlabelled: int = 0  # sentences


def _format_duration(seconds: float, words: Words) -> str:
    if seconds < 90:
        return words("seconds", count=round(seconds))
    return words("minutes", count=round(seconds / 60)) if seconds < 5400 else words("hours", count=seconds / 3600)


def render_run_form(
    options: Mapping[str, Mapping[str, str]],
    values: Mapping[str, Any],
    knowledge_kind: str | None,
    counts: ProjectCounts,
    label_descriptions: Mapping[str, str],
    is_public: bool,
    words: Words,
) -> Html:
    """Render the form for a new run.

    Args:
        options: For each state field that is a select, its captions by value.
        values: The value of each state field.
        knowledge_kind: What the selected architecture reads: "graph", "search" or None.
        counts: A checkbox is hidden if its counts are 0.
        label_descriptions: The project's, as the placeholder of the field `labels`.
        is_public: Whether to hide the settings that public mode ignores.
        words: The interface strings. A field's caption is `train_KEY`, and its tooltip `train_KEY_help`.
    """

    def render_field(name: str, key: str = "", css_class: str = "", **attributes: Any) -> Html:
        key, value = f"train_{key or name}", values[name]
        help_text = attributes["aria_description"] = words(f"{key}_help")
        if name in options:
            control = forms.render_select(name, "", options[name], value, **attributes)
        else:
            control = forms.render_input(name, "", value, **attributes)
        return h(f"label.field.{css_class}", h("span.glossary-term", words(key)), control, data_tooltip=help_text)

    def render_select_with_upload(name: str, kind: str) -> Html:
        upload = forms.render_file_input(words("upload"), "upload", kind=kind, field=name)
        return h("div.controls", render_field(name, kind), upload)

    def render_checkbox(name: str, **item_counts: int) -> Child:
        help_text = words(f"{name}_help")
        checkbox = h("input", type="checkbox", name=name, checked=values[name], aria_description=help_text)
        label = h("label.controls.hint", checkbox, words(name, **item_counts), data_tooltip=help_text)
        return label if any(item_counts.values()) else None

    advanced_fields = [
        render_field("start", css_class="wide"),
        forms.render_input("name", words("run_name"), values["name"]),
        render_field("seed", type="number", min=0, placeholder="0"),
    ]
    if not is_public:
        advanced_fields += [
            render_field("epochs", type="number", min=1, placeholder=words("train_automatic")),
            render_field("settings", css_class="wide", placeholder="lr=3e-4 batch_size=8 mask=false"),
        ]
    placeholder = ", ".join(label if label == text else f"{label}={text}" for label, text in label_descriptions.items())
    return render_card(
        "plan",
        words("new_run"),
        "",
        h("p.purpose", words("train_purpose")),
        h("p.hint", words("public_training")) if is_public else None,
        render_select_with_upload("data", "data"),
        h("div.controls", render_field("arch"), render_field("preset")),
        render_select_with_upload("source", knowledge_kind) if knowledge_kind else None,
        h("div.controls", render_field("labels", css_class="wide", placeholder=placeholder or "DRUG=药物, DIS=疾病")),
        render_checkbox("with_own", terms=counts.terms, facts=counts.facts),
        render_checkbox("with_unlabelled", count=counts.unlabelled),
        h("details", h("summary", words("advanced")), h("div.controls", advanced_fields), data_name="advanced"),
    )


def _render_command(arguments: Sequence[str], words: Words) -> Html:
    command = h("code.command", "kgner", ([" ", h("span", shlex.quote(argument))] for argument in arguments))
    return h("details", h("summary", words("train_command")), command, data_name="command")


def render_preview(
    preview: TrainingPreview, start_name: str, arguments: Sequence[str], nested_count: int, words: Words
) -> Html:
    """Render the start button, the data's statistics and the command.

    `start_name` names the initial checkpoint, and `nested_count` is the number of entities that training drops.
    """
    splits, label_counts = list(preview.sentence_counts), preview.label_counts
    labels = sorted({label for counts in label_counts.values() for label in counts})
    rows: list[Sequence[Child]] = [
        ["", *(render_term(f"train_split_{split}", words) for split in splits)],
        [words("sentences"), *(f"{preview.sentence_counts[split]:,}" for split in splits)],
        *([label, *(f"{label_counts[split][label]:,}" for split in splits)] for label in labels),
    ]

    def render_remarks() -> Iterator[Child]:
        for split, count in preview.leaked_counts.items():
            if count:
                yield h("li.warning", words("train_leakage", count=count, split=words(f"train_split_{split}")))
        yield (h("li.warning", words("untrained", label=label)) for label in labels if not label_counts["train"][label])
        yield h("li", words("train_starts_from", name=start_name))
        if not preview.has_explicit_dev:
            yield h("li", words("held_out"))
        if nested_count:
            yield h("li", words("nested_left_out", count=nested_count))
        if coverage := preview.coverage:
            text_rate = coverage.texts_with_evidence / coverage.texts
            entity_rate = coverage.entities_with_evidence / max(coverage.entities, 1)
            yield h("li", words("train_coverage", texts=text_rate, entities=entity_rate))
        if not any(preview.leaked_counts.values()):
            yield h("li", words("train_no_leakage"))

    estimate = words("estimate", time=_format_duration(preview.seconds, words), device=preview.device.upper())
    return h(
        "section.card.preview",
        h("div.controls", forms.render_button(words("start_training"), "start", "primary"), h("span", estimate)),
        h("ul.remarks", render_remarks()),
        h("div.scroll", render_table(rows)),
        _render_command(arguments, words),
    )


def _format_scored_weights(score: DevScore, words: Words) -> str:
    return words("train_averaged") if score.scored_epoch is None else words("train_at_epoch", epoch=score.scored_epoch)


def _render_checkpoint_notes(checkpoint: Checkpoint, words: Words) -> Iterator[Child]:
    score, calibration = DevScore.from_step(checkpoint.last_step), checkpoint.last_step.get("pairing")
    caption = render_term("train_full_model_f1" if calibration else "dev_f1", words)
    yield h("p.dev-score", caption, h("b", f"{score.f1:.2f}"), h("span.hint", _format_scored_weights(score, words)))
    if not score.is_of_saved_weights:
        yield h("p.hint", words("train_unscored", saved=score.saved_epoch, scored=score.scored_epoch))
    if calibration:
        yield h("p.hint", words("train_cascade" if calibration["doubt"] else "train_cascade_off", **calibration))


def render_run(run: TrainingRun, is_public: bool, words: Words, localize_message: Callable[[object], str]) -> Html:
    """Render the status, the curves and the actions of `run`."""
    name = run.directory.name
    try:
        status, checkpoint, arguments = run.status, run.checkpoint, run.record["arguments"]
        stage, progress = run.read_progress()
    except KgnerError as error:
        return render_card("run", name, "", render_notice(localize_message(error), is_error=True))

    def render_action(key: str, action: str, style: str = "plain", **values: str) -> Html:
        return forms.render_button(words(key), action, style, run=name, **values)

    status_line: list[Child] = [h(f"span.badge.{status}", words(f"run_{status}"))]
    if progress.epochs and status != "finished":
        caption = words("epoch_of", done=progress.done, epochs=progress.epochs)
        status_line += [h("progress", max=progress.epochs, value=round(progress.done, 3), aria_label=caption), caption]
    if status == "running" and progress.seconds_left is None:
        status_line.append(h("span.hint", words("starting")))
    elif status == "running":
        status_line.append(h("span.hint", words("left", time=_format_duration(progress.seconds_left or 0, words))))
    error_notice = None
    if status == "failed":
        message = localize_message(run.read_error_message())
        error_notice = render_notice(message, " ", words("kept") if checkpoint else None, is_error=True)

    actions = [render_action("stop", "stop")] if status == "running" else []
    if status in ("stopped", "failed"):
        actions.append(render_action("resume", "resume", "primary"))
    if checkpoint:
        actions += [render_action("use_tag", "use", on="tag"), render_action("use_errors", "use", on="errors")]
        actions.append(render_action("download_model", "download"))
        if status == "finished" and not (is_public or checkpoint.config.takes_labels or checkpoint.config.is_cascade):
            actions.append(h("span", render_action("distil", "distil"), **build_help_attributes("distil", words)))
    actions.append(forms.render_button(words("delete"), "delete", "link", words("sure_run", name=name), run=name))
    dev_points = list(enumerate(progress.dev_f1, 1))
    return render_card(
        "run",
        name,
        "",
        h("div.working", status_line),
        error_notice,
        _render_checkpoint_notes(checkpoint, words) if checkpoint else None,
        None if stage == "model" else h("p.hint", words(f"train_stage_{stage}")),
        h(
            "div.halves",
            render_line_chart(progress.loss, progress.epochs, (words("epoch"), words("loss"))),
            render_line_chart(dev_points, progress.epochs, (words("epoch"), words("dev_f1")), show_points=True),
        ),
        h("div.controls", actions),
        _render_command(arguments, words),
    )


def render_run_list(runs: Mapping[str, TrainingRun], selected_name: str, words: Words) -> Html:
    """Render a table of `runs`, in which a click on a name selects that run."""

    def render_row(name: str, run: TrainingRun) -> list[Child]:
        button = h("button.opens", name, data_set={"run": name}, aria_pressed=str(name == selected_name).lower())
        try:
            metadata, checkpoint, status = run.record["about"], run.checkpoint, run.status
        except KgnerError:
            return [button, *["–"] * 4, h("span.badge.failed", words("run_failed"))]
        score_cell: Child = "–"
        if checkpoint:
            score = DevScore.from_step(checkpoint.last_step)
            score_cell = [f"{score.f1:.2f}", h("span.hint", _format_scored_weights(score, words))]
        badge = h(f"span.badge.{status}", words(f"run_{status}"))
        return [button, metadata["arch"], metadata["preset"], f"{metadata['sentences']:,}", score_cell, badge]

    header: list[Child] = [words(key) for key in ("run_name", "train_arch", "train_preset", "sentences")]
    rows = [[*header, render_term("dev_f1", words), words("status")], *(render_row(*item) for item in runs.items())]
    table = h("div.scroll", render_table(rows)) if runs else None
    return render_card("runs", words("runs"), "" if runs else words("no_runs"), table)
