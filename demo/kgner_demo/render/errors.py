"""The scores and charts of the Errors page. Each number, bar and cell filters the sentence list."""

from collections.abc import Callable

from kgner.analysis.breakdown import EVIDENCE_ROLES, HIT, NO_LABEL, DataSlice, ErrorBreakdown
from kgner.analysis.evaluation import ALL_LABELS
from kgner.analysis.systems import EvaluationTask, SystemOutput
from kgner.base.markup import Child, Html, h
from kgner.draw.documents import render_table
from kgner_demo.render import charts, forms
from kgner_demo.render.parts import build_help_attributes, render_card, render_meter, render_term
from kgner_demo.render.scoring import (
    MAX_LISTED,
    build_filter_attributes,
    render_bar_chart,
    render_filter,
    render_remarks,
    render_tabs,
)
from kgner_demo.translation import Words

METRICS = ("precision", "recall", "f1")


def describe_group(facet: str, value: str, translate: Words) -> str:
    """Return the title of the group of outcomes with this `facet` and `value`."""
    if facet in ("kind", "role", "seen", "evidence", "changed"):
        return translate(f"{facet}_{value}")
    if facet == "cell":
        gold, _, predicted = value.partition("\t")
        return translate("cell_title", gold=gold, predicted=predicted)
    return translate(f"facet_{facet}", value=value)


def render_scores(breakdown: ErrorBreakdown, task: EvaluationTask, output: SystemOutput, translate: Words) -> Html:
    score, intervals = breakdown.evaluation.score, breakdown.evaluation.intervals[ALL_LABELS]
    tiles = (
        render_filter(
            [
                h("b", f"{getattr(score, metric):.2f}"),
                h("span", translate(metric)),
                _render_interval(intervals[metric]),
            ],
            "all",
            "",
            "tile",
            **build_help_attributes(metric, translate),
        )
        for metric in METRICS
    )
    hint = translate("scores_hint", sentences=len(breakdown.gold), gold=score.gold)
    hint += translate("speed_hint", speed=output.format_speed()) if output.speed else ""
    return render_card(
        "scores", translate("scores"), hint, h("div.tiles", tiles), render_remarks(task, [output], translate)
    )


def _render_interval(interval: tuple[float, float]) -> Html:
    return h("small", "{:.1f}–{:.1f}".format(*interval))


def list_charts(breakdown: ErrorBreakdown) -> list[str]:
    """Return the names of the charts that `breakdown` has data for."""
    return [name for name in _CHART_RENDERERS if name != "calibration" or breakdown.calibration]


def render_chart(breakdown: ErrorBreakdown, name: str, translate: Words) -> Html:
    """Render the chart `name`, under a tab for each chart."""
    tabs = render_tabs("chart", {chart: translate(f"chart_{chart}") for chart in list_charts(breakdown)}, name)
    hint = h("p.hint", translate(f"chart_{name}_hint"))
    return h(f"section.card.error-chart.chart-{name}", tabs, hint, _CHART_RENDERERS[name](breakdown, translate))


def _count_most_frequent(breakdown: ErrorBreakdown, facet: str) -> dict[str, int]:
    return {value: len(outcomes) for value, outcomes in breakdown.get_largest_groups(facet)[:MAX_LISTED]}


def _render_error_kinds(breakdown: ErrorBreakdown, translate: Words) -> Child:
    counts = breakdown.evaluation.score.errors
    return [
        h("h3", translate("by_kind")),
        render_bar_chart("kind", counts, translate),
        h("h3", translate("wrong_strings")),
        render_bar_chart("string", _count_most_frequent(breakdown, "string")),
        h(
            "div.controls",
            render_filter(translate("all_errors", count=sum(counts.values())), "errors", "", "link"),
            forms.render_button(translate("download_errors"), "download_errors", "link"),
        ),
    ]


def _render_label_scores(breakdown: ErrorBreakdown, translate: Words) -> Child:
    rows: list[list[Child]] = []
    for label, counts in breakdown.evaluation.score.labels.items():
        intervals = breakdown.evaluation.intervals[label]
        metrics = ([f"{getattr(counts, metric):.2f}", _render_interval(intervals[metric])] for metric in METRICS)
        rows.append([render_filter(cell, "label", label) for cell in (label, *metrics, f"{counts.gold:,}")])
    header = [translate("label"), *(render_term(key, translate) for key in (*METRICS, "gold_count"))]
    return h("div.scroll", render_table([header, *rows]))


def _render_evidence_effects(breakdown: ErrorBreakdown, translate: Words) -> Child:
    if not breakdown.has_evidence:
        is_file = breakdown.predictions[0].citations is None
        return h("p.notice", translate("no_evidence_file" if is_file else "no_evidence_here"))
    parts: list[Child] = []
    for facet, values in (("role", EVIDENCE_ROLES), ("changed", ("helps", "hurts"))):
        counts = {value: breakdown.get_group_size(facet, value) for value in values}
        parts += [h("h3", translate(f"{facet}_heading")), render_bar_chart(facet, counts, translate, "var(--accent)")]
    for facet, colour in (("helps", "var(--good)"), ("hurts", "var(--lit)")):
        if counts := _count_most_frequent(breakdown, facet):
            parts += [h("h3", translate(f"most_{facet}")), render_bar_chart(facet, counts, colour=colour)]
    names = (
        render_filter([name, h("small", f"×{count}")], "string", name, "chip")
        for name, _, count in breakdown.uncovered_names[: 2 * MAX_LISTED]
    )
    download = forms.render_button(translate("download_graph_template"), "download_graph_template", "link")
    heading = h("h3", translate("uncovered_names", count=len(breakdown.uncovered_names)), " ", download)
    return [parts, heading, h("div.keywords", names)]


def _render_slices(breakdown: ErrorBreakdown, translate: Words) -> Child:
    def render_row(data_slice: DataSlice) -> list[Child]:
        facet, value, counts, error_count = data_slice
        name: list[Child] = [describe_group(facet, value, translate)]
        if facet == "sentence_length" and breakdown.has_evidence:
            sentence_count, matched_count = breakdown.sentence_counts_by_length[value]
            name.append(h("small", translate("evidence_coverage", share=matched_count / sentence_count)))
        metric = h("span.metric", f"{data_slice.metric:.1f}", "*" if facet == "confidence" else "")
        cells = name, [render_meter(data_slice.metric / 100), metric], f"{error_count:,}", f"{counts.gold:,}"
        return [render_filter(cell, facet, value) for cell in cells]

    slices = sorted(breakdown.slices, key=lambda data_slice: data_slice.facet == "confidence")
    header = [
        translate("slice"),
        render_term("f1", translate),
        translate("errors"),
        render_term("gold_count", translate),
    ]
    footnote = h("p.hint", translate("precision_note")) if breakdown.calibration else None
    return [h("div.scroll", render_table([header, *map(render_row, slices)])), footnote]


def _render_confusion_matrix(breakdown: ErrorBreakdown, translate: Words) -> Child:
    labels = [*breakdown.evaluation.score.labels, NO_LABEL]
    groups = breakdown.get_largest_groups("cell")
    error_counts = {value: sum(outcome.kind != HIT for outcome in outcomes) for value, outcomes in groups}
    max_error_count = max([1, *error_counts.values()])

    def render_cell(gold: str, predicted: str) -> Child:
        value = f"{gold}\t{predicted}"
        if not (size := breakdown.get_group_size("cell", value)):
            return None
        error_count = error_counts[value]
        content: Child = f"{size:,}"
        if gold == predicted:
            content = [f"{size - error_count:,}", h("small", f"+{error_count:,}") if error_count else None]
        style = f"--weight:{0 if gold == predicted else (error_count / max_error_count) ** 0.5:.2f}"
        name = f"{describe_group('cell', value, translate)}: {size:,}"
        return render_filter(content, "cell", value, "cell", style=style, aria_label=name)

    rows = ([gold, *(render_cell(gold, predicted) for predicted in labels)] for gold in labels)
    return h("div.scroll", render_table([[translate("gold_predicted"), *labels], *rows]))


def _render_calibration(breakdown: ErrorBreakdown, translate: Words) -> Child:
    max_count = max(calibration_bin.span_count for calibration_bin in breakdown.calibration)

    def render_marks(x_scale: charts.Scale, y_scale: charts.Scale) -> Child:
        points = (
            h(
                "circle.filter",
                h("title", translate("calibration_point", count=count, accuracy=accuracy, confidence=confidence)),
                cx=x_scale(confidence),
                cy=y_scale(accuracy),
                r=round(4 + 7 * (count / max_count) ** 0.5, 1),
                tabindex=0,
                role="button",
                **build_filter_attributes("confidence", name),
            )
            for name, confidence, accuracy, count in breakdown.calibration
        )
        return h("line.ideal", x1=x_scale(0), y1=y_scale(0), x2=x_scale(1), y2=y_scale(1)), points

    return charts.render_plot((0, 1), (0, 1), (translate("confidence"), translate("precision")), render_marks)


_CHART_RENDERERS: dict[str, Callable[[ErrorBreakdown, Words], Child]] = {
    "kinds": _render_error_kinds,
    "labels": _render_label_scores,
    "evidence": _render_evidence_effects,
    "slices": _render_slices,
    "confusion": _render_confusion_matrix,
    "calibration": _render_calibration,
}
