"""The controls, prompts and remarks that the Errors and Compare pages share."""

from collections.abc import Mapping, Sequence
from typing import Any

from kgner.analysis.label_compatibility import LabelCompatibility
from kgner.analysis.prediction_join import JoinMismatch
from kgner.analysis.systems import EvaluationTask, SystemOutput
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import Child, Html, h
from kgner.data import DECODING_RULES
from kgner.text.doc import Doc
from kgner.text.labels import format_label_mapping
from kgner_demo.render.parts import build_help_attributes, render_meter
from kgner_demo.translation import Words

MAX_LISTED = 8  # strings, facts or names in one list


def hash_text(doc: Doc) -> str:
    """Return the hash that a button sends with a sentence index, to detect that the data has changed."""
    return compute_fingerprint(doc.text)


def build_filter_attributes(facet: str, value: str) -> dict[str, Any]:
    return {"data_set": {"facet": facet, "value": value, "page": 0}, "data_reveal": "sentences"}


def render_filter(content: Child, facet: str, value: str, css_class: str = "", **attributes: Any) -> Html:
    """Render a button that filters the sentence list by `facet` and `value`."""
    return h(f"button.filter.{css_class}", content, **build_filter_attributes(facet, value), **attributes)


def render_tabs(field: str, captions: Mapping[Any, Child], selected: object, **other_fields: Any) -> Html:
    """Render a button for each value of the state field `field`. A click also sets `other_fields`."""
    buttons = (
        h("button", caption, data_set={field: value, **other_fields}, aria_pressed=str(value == selected).lower())
        for value, caption in captions.items()
    )
    return h("div.tabs", buttons, role="group")


def render_bar_chart(
    facet: str, counts: Mapping[str, int], translate: Words | None = None, colour: str = "var(--lit)"
) -> Html:
    """Render a filter for each value of `facet`. With `translate`, a value's caption is the string `FACET_VALUE`."""
    max_count = max([1, *counts.values()])

    def render_bar(value: str, count: int) -> Html:
        key = f"{facet}_{value}"
        attributes = build_help_attributes(key, translate) if translate else {"title": value}
        cells = [
            h("span", translate(key) if translate else value),
            render_meter(count / max_count, colour),
            h("b", f"{count:,}"),
        ]
        return render_filter(cells, facet, value, "bar-row", disabled=not count, **attributes)

    return h("div.bars", (render_bar(value, count) for value, count in counts.items()))


def render_advanced_settings(fields: Mapping[str, Child], is_open: bool, last_mapping: str, translate: Words) -> Child:
    settings = (h("div", field, h("p.hint", translate(f"setting_{name}_hint"))) for name, field in fields.items())
    reuse = h("button.link", translate("last_mapping"), title=last_mapping, data_set={"mapping": last_mapping})
    summary = h("summary", translate("scoring_settings"))
    return [
        h("details", summary, h("div.scoring-settings", settings), open=is_open, data_name=f"settings-{is_open}"),
        reuse if last_mapping else None,
    ]


def render_prompt(message: Child, caption: str, fields: Mapping[str, Any]) -> Html:
    """Render `message` with a button that sets the state `fields`."""
    return h("section.card.controls", h("p", message, role="status"), h("button.plain", caption, data_set=dict(fields)))


def render_mapping_prompt(compatibility: LabelCompatibility, translate: Words) -> Child:
    if not (labels := compatibility.unmatched_labels):
        return None
    message = translate("unmatched_labels" if compatibility.gold else "unshared_labels", labels=", ".join(labels))
    if not (mapping := format_label_mapping(compatibility.suggested_mapping)):
        return h("section.card", h("p", message))
    suggestion = [message, " ", translate("suggested_mapping"), " ", h("code", mapping)]
    return render_prompt(suggestion, translate("use_mapping"), {"mapping": mapping})


def render_missing_prompt(mismatch: JoinMismatch, translate: Words) -> Html:
    message = translate("predictions_missing", name=mismatch.file_name, count=mismatch.text_count)
    return render_prompt(message, translate("score_as_empty"), {"missing": "empty"})


def render_remarks(task: EvaluationTask, outputs: Sequence[SystemOutput], translate: Words) -> Child:
    """Render what was excluded from the scores, and how prediction files were read."""
    lines: list[Child] = []
    if task.unfinished_count:
        lines.append(translate("unfinished_excluded", count=task.unfinished_count))
    if dropped := task.dropped_label_counts:
        lines.append(translate("gold_dropped", count=dropped.total(), labels=", ".join(sorted(dropped))))
    for rule in {output.system.rule for output in outputs} - {""}:
        other_rules = (other for other in DECODING_RULES if other != rule)
        buttons = (
            h("button.link", translate("use_rule", rule=other), data_set={"rule": other}) for other in other_rules
        )
        lines.append([translate("rule_used", rule=rule), " ", list(buttons)])
    for output in outputs:
        lines += [translate(f"join_{kind}", name=name, count=count) for name, kind, count in output.join_mismatches]
        if strings := output.hallucinated_strings:
            examples = (h("q", string, lang="zh") for string in list(dict.fromkeys(strings))[:MAX_LISTED])
            lines.append([translate("not_in_text_count", name=output.name, count=len(strings)), examples])
    return h("ul.remarks.cited", (h("li", line) for line in lines)) if lines else None
