"""A reviewer's cards: the annotators' progress, their agreement, and the project's history."""

from collections.abc import Sequence

from kgner.annotation.agreement import AgreementReport
from kgner.annotation.history import HistoryEntry
from kgner.annotation.team import Workload
from kgner.base.markup import Child, Html, h
from kgner.draw.documents import render_table
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card
from kgner_demo.translation import Words

HISTORY_PAGE_SIZE, MAX_LISTED_CONFUSIONS = 15, 8
SUGGESTED_OVERLAP = 20  # percent
HIGH_AGREEMENT, MODERATE_AGREEMENT = 90, 75  # F1


def render_overlap_prompt(words: Words) -> Html:
    field = h("input", name="value", type="number", min=0, max=100, value=SUGGESTED_OVERLAP, required=True)
    label = h("label.controls.overlap", words("overlap"), field, "%")
    form = h("form.controls", label, h("button.primary", words("set_overlap")), data_do="set_overlap")
    return render_card("team-setup", words("team_setup"), words("team_setup_hint"), form)


def render_team_card(workloads: Sequence[Workload], report: AgreementReport, overlap: str, words: Words) -> Html:
    """`overlap` is the stored percentage, or "" while the overlap prompt is displayed."""

    def render_workload(workload: Workload) -> list[Child]:
        action = "resume_annotator" if workload.is_paused else "unassign" if workload.pending_count else None
        button = forms.render_button(words(action), action, "link", annotator=workload.annotator) if action else None
        counts = (f"{count:,}" for count in (workload.done_count, workload.skipped_count, workload.pending_count))
        return [[workload.annotator, " ", button], *counts]

    overlap_field = forms.render_input(None, "", overlap, type="number", min=0, max=100, data_do="set_overlap")
    headings = [words(name) for name in ("annotator", "show_done", "show_skipped", "assigned")]
    level = "high" if report.f1 >= HIGH_AGREEMENT else "moderate" if report.f1 >= MODERATE_AGREEMENT else "low"
    return render_card(
        "team",
        words("team"),
        words("agreement_f1", f1=report.f1) if report.pairs else words("no_agreement"),
        h("p.agreement", words(f"agreement_{level}")) if report.pairs else None,
        h(
            "div.controls",
            h("label.controls.hint.overlap.gap", words("overlap"), overlap_field, "%") if overlap else None,
            forms.render_file_input(words("import_annotator"), "import", "link", as_annotator=True),
        ),
        h("div.scroll.workloads", render_table([headings, *map(render_workload, workloads)])) if workloads else None,
        h("div.halves", (h("div.scroll", render_table(table)) for table in _build_tables(report, words) if table[1:])),
    )


def _build_tables(report: AgreementReport, words: Words) -> list[list[list[str]]]:
    pairs = [
        [f"{pair.annotator_a} · {pair.annotator_b}", f"{pair.text_count:,}", f"{pair.f1:.1f}"] for pair in report.pairs
    ]
    labels = [
        [name, f"{counts.gold + counts.predicted:,}", f"{counts.f1:.1f}"]
        for name, counts in report.counts_by_label.items()
    ]
    confusions = [
        [f"{a} ↔ {words('other_bounds') if a == b else b or words('no_entity')}", f"{count:,}"]
        for (a, b), count in report.confusions.most_common(MAX_LISTED_CONFUSIONS)
    ]
    return [
        [[words("pair"), words("sentences"), "F1"], *pairs],
        [[words("label"), words("spans"), "F1"], *labels],
        [[words("confused"), words("times")], *confusions],
    ]


def render_history_card(entries: Sequence[HistoryEntry], page: int, words: Words) -> Html:
    """`entries` has one item more than `HISTORY_PAGE_SIZE` if there is an older page."""

    def render_page_link(caption_key: str, target_page: int) -> Html:
        return h("button.link", words(caption_key), data_set={"history_page": target_page})

    def render_entry(entry: HistoryEntry) -> Html:
        details = entry.details
        if entry.sentence_id is None:
            description: Child = words(f"event_{details['event']}", **details)
        else:
            fields = {"at": entry.sentence_id, "order": "order", "show": "all", "search": "", "label": 0}
            summary = words("event_answer", status=words(f"editor_{details['status']}"), count=len(details["spans"]))
            description = h("button.link", f"#{entry.sentence_id}", data_set=fields), " ", summary
        names = " → ".join(dict.fromkeys(filter(None, (entry.author, entry.annotator))))
        return h("li", h("time.hint", data_time=int(entry.time)), h("b", names), h("span", description))

    if page < 0:
        return h("div", render_page_link("open_history", 0))
    return render_card(
        "history",
        words("history"),
        words("history_hint"),
        h("ul.changes", map(render_entry, entries[:HISTORY_PAGE_SIZE])),
        h(
            "div.controls",
            render_page_link("newer", page - 1) if page else None,
            render_page_link("older", page + 1) if entries[HISTORY_PAGE_SIZE:] else None,
            render_page_link("close", -1),
        ),
    )
