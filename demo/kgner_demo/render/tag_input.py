"""The top of the Tag page: the text, the model, its labels, and the examples."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from kgner.base.markup import Child, Html, h
from kgner_demo.render import forms
from kgner_demo.render.parts import build_help_attributes, render_pager
from kgner_demo.translation import Words

# Each has a tab, and a string of the same name. All other models are in a drop-down list.
TAB_MODELS = ("wiki-kgner", "general-kgner", "general-fusion", "general-open", "general-bert")


class RecentText(NamedTuple):
    key: str
    caption: str


def render_input_card(text_control: Child, model_controls: Child, footer: Child, translate: Words) -> Html:
    submit_button = h("button.primary", translate("tag"), data_set={}, id="go")
    return h(
        "section.card.input-card",
        h("p.purpose", translate("tag_purpose")),
        h(
            "div",
            h("div.input-row", text_control, submit_button),
            h("div.controls.model-controls", model_controls),
            data_drop=True,
        ),
        footer,
        data_message=True,
    )


def render_textarea(text: str, translate: Words) -> Html:
    attributes = {"placeholder": translate("placeholder"), "aria_label": translate("text"), "lang": "zh"}
    return h("textarea", "\n", text, name="text", id="text", rows=1, **attributes)  # HTML drops a leading newline


def render_open_file(name: str, text_index: int, text_count: int, translate: Words) -> Html:
    """Render the bar that replaces the textarea. `text_count` is 0 if the file could not be read."""
    return h(
        "div.controls.open-file",
        h("b", Path(name).name),
        h("span.hint", translate("tag_file_texts", count=text_count)) if text_count else None,
        h("button.link", translate("tag_file_close"), data_set={"file": ""}),
        render_pager(text_index, text_count, 1, translate, "document"),
    )


def render_file_controls(selected_file: str, files: Collection[str], translate: Words) -> Child:
    options = {"": translate("tag_typed")} | {name: Path(name).name for name in files}
    file_input = forms.render_file_input(translate("tag_open_file"), "open_files", "link", multiple=True)
    return [
        h("span.gap"),
        forms.render_select("file", "", options, selected_file, aria_label=translate("page_files")) if files else None,
        h("span", file_input, **build_help_attributes("tag_open_file", translate)),
    ]


def render_model_switch(selected_model: str, models: Mapping[str, str], translate: Words) -> Child:
    tabs = (
        h(
            "button",
            translate(name),
            data_set={"model": name},
            aria_pressed=str(name == selected_model).lower(),
            **build_help_attributes(name, translate),
        )
        for name in TAB_MODELS
        if name in models
    )
    other_models = {name: caption for name, caption in models.items() if name not in TAB_MODELS}
    is_other, placeholder = selected_model in other_models, translate("more_models")
    options = other_models if is_other else {selected_model: placeholder} | other_models
    return [
        h("span.hint", translate("model"), id="model-caption"),
        h("div.tabs", tabs, role="group", aria_labelledby="model-caption"),
        forms.render_select("model", "", options, selected_model, aria_label=placeholder, data_selected=is_other),
    ]


def render_label_controls(labels: str, source_controls: Child, translate: Words) -> Html:
    label_input = forms.render_input(
        "labels", translate("tag_labels"), labels, True, placeholder=translate("tag_labels_placeholder")
    )
    return h("div.controls.label-controls", label_input, source_controls, data_drop=True)


def render_examples(
    examples: Sequence[dict[str, Any]], models: Collection[str], history: Sequence[RecentText], translate: Words
) -> Html:
    """Render the `examples` whose model is in `models`, by group, and then the user's earlier texts."""

    def render_group(key: str, buttons: Child) -> Html:
        caption = h("span.hint.glossary-term", translate(key), tabindex=0, **build_help_attributes(key, translate))
        return h("div", caption, buttons, role="group", aria_label=translate(key))

    def render_example(index: int, example: dict[str, Any]) -> Html:
        title = example["title"][translate.language]
        return h("button", title, data_do="open_example", data_given={"index": index}, title=example["text"])

    usable_examples = [(index, example) for index, example in enumerate(examples) if example["model"] in models]
    groups = [
        render_group(f"examples_{group}", [render_example(*item) for item in items])
        for group, items in groupby(usable_examples, lambda item: item[1]["group"])
    ]
    history_buttons = [forms.render_button(caption, "restore_case", "recent", key=key) for key, caption in history]
    history_group = render_group("tag_history", history_buttons) if history else None
    return h("nav.examples", groups, history_group, aria_label=translate("examples"))
