"""The cases of the Compare page: in a sentence list, and pinned in the case study."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kgner.analysis.base_comparison import BaseComparison, SentenceList
from kgner.analysis.pins import MAX_NOTE_LENGTH
from kgner.base.markup import Child, Html, h
from kgner.draw.cases import SYSTEM_LETTERS, ComparisonCase, build_palette
from kgner.draw.documents import render_blind_case, render_case
from kgner.text.span import Span
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card
from kgner_demo.render.scoring import hash_text
from kgner_demo.render.sentences import render_sentence_number
from kgner_demo.translation import Words


def _render_rows(
    case: ComparisonCase, palette: Mapping[str, str], focus: Collection[Span], is_blind: bool, translate: Words
) -> Html:
    if is_blind:
        return render_blind_case(case, palette, focus)
    return render_case(case, palette, focus, translate("gold_row"))


def render_cases(
    comparison: BaseComparison,
    sentences: SentenceList,
    pinned_cases: Sequence[ComparisonCase],
    translate: Words,
    blind_texts: Collection[str] = (),
) -> Html:
    """Render `sentences` with their actions. Those among `blind_texts` hide which system predicted what."""
    pinned_keys = {case.key for case in pinned_cases}

    def render_sentence(index: int, focus: Collection[Span]) -> Html:
        case, doc = comparison.build_case(index, comparison.snapshot), comparison.task.docs[index]
        is_blind = case.text in blind_texts
        arguments: dict[str, Any] = {"index": index, "text_hash": hash_text(doc)}
        evidence_buttons = (
            forms.render_button(
                translate("show_system_evidence", letter=letter), "show_evidence", "link", letter=letter, **arguments
            )
            for letter, output in zip(SYSTEM_LETTERS, comparison.systems, strict=False)
            if output.system.tagger and not is_blind
        )
        pin_button = (
            forms.render_button(translate("unpin"), "unpin_case", "link", key=case.key)
            if case.key in pinned_keys
            else forms.render_button(translate("pin"), "pin_case", "link", index=index, key=case.key)
        )
        return h(
            "article.case",
            _render_rows(case, comparison.palette, focus, is_blind, translate),
            h("footer", render_sentence_number(index, doc), evidence_buttons, pin_button),
        )

    return h("div.cases", [render_sentence(*item) for item in sentences] or h("p.notice", translate("nothing")))


def render_study(
    pinned_cases: Sequence[ComparisonCase],
    unpinned_cases: Sequence[ComparisonCase],
    comparison: BaseComparison | None,
    blind_texts: Collection[str],
    translate: Words,
) -> Html:
    """Render the case study. A case is marked as outdated if it differs from the current `comparison`."""
    palette = build_palette(pinned_cases)
    captions = {"html": "HTML", "zip": translate("with_figures"), "tex": "LaTeX", "md": "Markdown"}
    export_buttons = (
        forms.render_button(f"{text} ↓", "export_study", file_format=name) for name, text in captions.items()
    )
    articles = (
        h(
            "article.case",
            _render_case_source(case, comparison, translate),
            _render_rows(case, palette, (), case.text in blind_texts, translate),
            _render_note_field(case, translate),
            h(
                "footer",
                h("span.hint", case.legend),
                forms.render_button(translate("unpin"), "unpin_case", "link", key=case.key),
            ),
        )
        for case in pinned_cases
    )
    return render_card(
        "study",
        translate("study"),
        "" if pinned_cases else translate("study_hint"),
        h("div.controls", export_buttons) if pinned_cases else None,
        [_render_unpinned_case(case, translate) for case in reversed(unpinned_cases)],
        h("div.cases", articles),
    )


def _render_unpinned_case(case: ComparisonCase, translate: Words) -> Html:
    return h(
        "p.unpinned",
        h("span", translate("unpinned_note"), h("q", case.note)),
        forms.render_button(translate("pin_again"), "restore_case", "link", key=case.key),
        forms.render_button(
            translate("discard_note"), "delete_case", "link", translate("discard_note_question"), key=case.key
        ),
    )


def _render_note_field(case: ComparisonCase, translate: Words) -> Html:
    return h(
        "textarea",
        case.note,
        rows=2,
        maxlength=MAX_NOTE_LENGTH,
        placeholder=translate("note"),
        aria_label=translate("note"),
        data_do="set_note",
        data_given={"key": case.key},
        data_quiet=True,
    )


def _render_case_source(case: ComparisonCase, comparison: BaseComparison | None, translate: Words) -> Child:
    if (snapshot := case.snapshot) is None:
        return h("p.case-source", h("span.badge", translate("case_source_unknown")))
    is_outdated = (
        comparison is not None
        and comparison.task.name == snapshot.data
        and [output.name for output in comparison.systems] == case.system_names
        and comparison.fingerprint != snapshot.fingerprint
    )
    return h(
        "p.case-source",
        h("span.badge", snapshot.data, title=snapshot.description),
        h("span.warning", translate("pin_outdated")) if is_outdated else None,
    )
