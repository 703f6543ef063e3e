"""The guidelines card, which everyone sees, and the card in which a reviewer edits the labels."""

from collections.abc import Mapping, Sequence

from kgner.annotation.label_merging import LabelMerge
from kgner.annotation.labels import MAX_GUIDELINE_LENGTH, MAX_LABEL_LENGTH, ProjectLabel
from kgner.base.markup import Child, Html, h
from kgner_demo.render import forms
from kgner_demo.render.annotate import render_checkbox
from kgner_demo.render.parts import render_card
from kgner_demo.translation import Words


def _render_swatch(label: ProjectLabel) -> Html:
    return h("span.swatch", label.name, style=f"--label:{label.color}")


def render_guidelines_card(labels: Sequence[ProjectLabel], words: Words) -> Child:
    rows = [
        h(
            "li",
            _render_swatch(label),
            h("span.hint", label.description) if label.description else None,
            h("p", label.guideline) if label.guideline else None,
            h("p.hint", words("for_example"), h("span", label.examples, lang="zh")) if label.examples else None,
            data_label=label.id,
        )
        for label in labels
        if label.description or label.guideline or label.examples
    ]
    return render_card("guide", words("guide"), "", h("ul", rows, data_scroll="guide")) if rows else None


def render_labels_card(
    labels: Sequence[ProjectLabel], span_counts: Mapping[int, int], nested: bool, merge: LabelMerge | None, words: Words
) -> Html:
    headings = h("div.label-headings", (h("span", words(name)) for name in ("label", "hotkey_short", "spans")))
    undo_caption = merge and words("undo_merge", old=merge.source_name, new=merge.target_name)
    text_fields = (_render_text_fields(label, words) for label in labels)
    descriptions = h("details", h("summary", words("describe_labels")), text_fields, data_name="descriptions")
    return render_card(
        "labels",
        words("labels"),
        words("merge_hint") if len(labels) > 1 else "",
        headings if labels else None,
        (_render_label_row(label, labels, span_counts.get(label.id, 0), words) for label in labels),
        h("p.hint", forms.render_button(undo_caption, "undo_merge", "link", event_id=merge.event_id))
        if merge
        else None,
        forms.render_inline_form("add_label", words("new_label"), words("add")),
        [descriptions, render_checkbox(words("nested"), "set_nested", nested)] if labels else None,
    )


def _render_label_row(label: ProjectLabel, labels: Sequence[ProjectLabel], span_count: int, words: Words) -> Html:
    merge_targets = {other.name: other.id for other in labels if other != label}
    delete_caption = words("delete_label", name=label.name)
    delete_button = h(
        "button.count",
        "×",
        type="button",
        data_do="delete_label",
        data_given={"label": label.id},
        aria_label=delete_caption,
        title=delete_caption,
    )
    return h(
        "form.label-row",
        h("input", type="color", name="color", value=label.color, aria_label=words("colour")),
        h("input", name="name", value=label.name, required=True, aria_label=words("label"), autocomplete="off"),
        h("input.hotkey", name="hotkey", value=label.hotkey, maxlength=1, aria_label=words("hotkey")),
        h("span.count", f"{span_count:,}") if span_count else delete_button,
        h("button", hidden=True),  # lets Enter submit a refused name again, which fires no change event
        data_do="edit_label",
        data_id=label.id,
        data_given={"label": label.id, "old": [label.name, label.color, label.hotkey], "merge_targets": merge_targets},
        data_on_change=True,
        data_merge_questions={name: words("sure_merge", old=label.name, new=name) for name in merge_targets},
    )


def _render_text_fields(label: ProjectLabel, words: Words) -> Html:
    def get_attributes(part: str, max_length: int = MAX_GUIDELINE_LENGTH) -> dict[str, object]:
        caption = words(f"label_{part}")
        action = {"data_do": "describe_label", "data_given": {"label": label.id, "part": part}}
        return action | {"maxlength": max_length, "placeholder": caption, "aria_label": f"{label.name}: {caption}"}

    return h(
        "div.label-texts",
        _render_swatch(label),
        h("input", value=label.description, **get_attributes("meaning", MAX_LABEL_LENGTH)),
        h("textarea", label.guideline, rows=2, **get_attributes("guideline")),
        h("input", value=label.examples, **get_attributes("examples")),
    )
