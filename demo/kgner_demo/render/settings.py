"""The Tag page's knowledge source, and the inference options of its model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kgner.base.markup import Child, Html, h
from kgner.inputs.coverage import Coverage
from kgner.knowledge.index_cache import SourceSummary
from kgner_demo.render import forms
from kgner_demo.render.parts import build_help_attributes
from kgner_demo.translation import Words

MAX_DISPLAYED_SKIPPED_ROWS = 200
_SLIDERS = (("k", 3, 1), ("p", 1, 0.05))  # option name, maximum, step


def render_settings_card(
    source_parts: Sequence[Child], options: Mapping[str, Any], is_cascade: bool, translate: Words
) -> Child:
    if not options and not any(source_parts):
        return None
    option_controls = _render_option_controls(options, is_cascade, translate)
    columns = h("div.halves", h("div.stack", source_parts), h("div.stack", option_controls))
    return h("details.card.settings", h("summary", translate("settings")), columns, data_name="settings")


def _render_option_controls(options: Mapping[str, Any], is_cascade: bool, translate: Words) -> Child:
    def render_checkbox(name: str, is_checked: bool) -> Html:
        checkbox = h("input", type="checkbox", name=name, checked=is_checked)
        caption = h("span.glossary-term", translate(name))
        return h("label.setting", checkbox, caption, **build_help_attributes(name, translate))

    def render_slider(name: str, maximum: float, step: float) -> Html:
        value = options[name]
        slider = h("input", type="range", name=name, min=0, max=max(maximum, value), step=step, value=value)
        caption = h("span", h("span.glossary-term", translate(name)), " ", h("b", f"{value:g}"))
        return h("label.field", caption, slider, **build_help_attributes(name, translate))

    return [
        [render_checkbox(name, options[name]) for name in ("mask", "positions") if name in options],
        [render_slider(name, maximum, step) for name, maximum, step in _SLIDERS if name in options],
        render_checkbox("full", options["doubt"] == 0) if is_cascade else None,
    ]


def render_source_controls(
    kind: str, sources: Mapping[str, str], selected_source: str, can_upload: bool, translate: Words
) -> Child:
    """Render the list of `sources` of `kind`, which is "graph" or "search", and an input to upload another."""
    caption = translate(f"upload_{kind}")
    if kind == "graph":
        file_input = forms.render_file_input(caption, "upload_terms", "plain.drop")
    else:
        file_input = forms.render_file_input(caption, "upload", "plain.drop", multiple=True, kind=kind, field=kind)
    upload = h("span", file_input, **build_help_attributes(f"upload_{kind}", translate)) if can_upload else None
    return forms.render_select(kind, translate(kind), sources, selected_source), upload


def render_source_summary(
    kind: str, summary: SourceSummary, localize_message: Callable[[str], str], translate: Words
) -> Html:
    size = h("p", translate("live" if summary.size is None else f"{kind}_size", name=summary.name, size=summary.size))
    rows = (h("li", localize_message(note)) for note in summary.skipped[:MAX_DISPLAYED_SKIPPED_ROWS])
    caption = h("summary", translate("skipped", count=len(summary.skipped)))
    skipped_rows = h("details", caption, h("ul", rows, tabindex=0), data_name="skipped")
    return h("div.summary", size, skipped_rows if summary.skipped else None)


def render_coverage_select(datasets: Sequence[str], selected_dataset: str, translate: Words) -> Html:
    options = {"": "—"} | {name: name for name in datasets}
    return h("div.controls", forms.render_select("coverage", translate("coverage_of"), options, selected_dataset))


def render_coverage_card(dataset: str, coverage: Coverage, translate: Words) -> Html:
    text_share = coverage.texts_with_evidence / coverage.texts
    entity_share = coverage.entities_with_evidence / coverage.entities
    return h("section.card", h("p", translate("coverage", data=dataset, texts=text_share, entities=entity_share)))


def render_replaced_graph_notice(
    list_name: str, graph_name: str, can_join: bool, is_joined: bool, translate: Words
) -> Html:
    key = "graph_joined" if is_joined else "graph_replaced"
    button = h("button.link", translate(f"{key}_action"), data_set={"keeps_model_graph": not is_joined})
    message = translate(key, terms=list_name, graph=graph_name)
    return h("p.notice.graph-notice", message, " ", button if can_join else None, role="status")
