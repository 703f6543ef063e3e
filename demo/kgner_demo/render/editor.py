"""The editor's frame, and the panels that open in it."""

from collections.abc import Iterator, Sequence

from kgner.annotation.bulk_labeling import MentionOccurrence
from kgner.base.markup import Child, Html, h
from kgner.tagging.effects import EvidenceEffect
from kgner.text.doc import Doc
from kgner.text.evidence import format_evidence
from kgner_demo.render.parts import render_notice
from kgner_demo.translation import Words, get_interface_strings

MAX_LISTED_OCCURRENCES = 200
SHORTCUTS = {
    "← →": "key_move",
    "Shift ← →": "key_extend",
    "[ ]": "key_start",
    "↑ ↓": "key_entity",
    "1 2 3 …": "key_label",
    "Space": "key_accept",
    "Delete": "key_delete",
    ", .": "key_sentence",
    "Shift 1 2 …": "key_adopt",
    "Ctrl Z / Y": "key_undo",
}


def render_editor_frame(words: Words) -> Html:
    """Render the static markup that editor-view.js fills."""

    def render_button(name: str, key: str = "", style: str = "plain") -> Html:
        return h(f"button.{style}", words(f"do_{name}"), h("kbd", key) if key else None, data_command=name)

    def render_icon_button(name: str, sign: str) -> Html:
        return h("button.step", sign, data_command=name, aria_label=words(f"do_{name}"), title=words(f"do_{name}"))

    script_strings = get_interface_strings(words.language, "editor_")
    shortcut_list = h("dl", ([h("dt", h("kbd", key)), h("dd", words(name))] for key, name in SHORTCUTS.items()))
    return h(
        "section.card.editor",
        h(
            "div.controls.top",
            render_icon_button("previous", "‹"),
            h("span.position"),
            render_icon_button("next", "›"),
            h("span.badges"),
            h("span.gap"),
            h("span.save-status.hint", role="status"),
            render_icon_button("undo", "↶"),
            render_icon_button("redo", "↷"),
        ),
        h("div.rejected-edits", hidden=True),
        h(
            "div.conflict",
            render_notice(words("conflict"), is_error=True),
            h("p.theirs"),
            render_button("keep_theirs"),
            render_button("keep_mine"),
            hidden=True,
        ),
        h("p.notice.empty-queue", hidden=True),
        h(
            "div.workspace",
            h(
                "div.article",
                h("div.before"),
                h("div.sentence", tabindex=0, role="application", aria_label=words("text")),
                h("div.after"),
                lang="zh",
            ),
            h("p.hint.usage", words("editor_usage")),
            h("div.answers"),
            h("div.controls.palette"),
            h(
                "div.controls",
                render_button("accept", "Enter", "primary"),
                render_button("skip", "⇧S"),
                render_button("flag", "⇧F"),
                render_button("note", "⇧N"),
                render_button("versions", "⇧H"),
            ),
            h("ul.items"),
            h("div.panel"),
            h(
                "textarea.note",
                rows=2,
                maxlength=5000,
                placeholder=words("note"),
                aria_label=words("note"),
                hidden=True,
            ),
        ),
        h("details.keys", h("summary", words("keyboard")), shortcut_list, data_name="keys"),
        data_words=script_strings,
        data_own=True,
    )


def render_evidence_panel(doc: Doc, effects: Sequence[EvidenceEffect], start: int, end: int, words: Words) -> Html:
    def render_effects() -> Iterator[Child]:
        for effect in effects:
            if effect.span.start < end and start < effect.span.end:
                evidence_items = [cause.evidence for cause in effect.causes] or [
                    item.evidence
                    for item in doc.citations
                    if item.start < effect.span.end and effect.span.start < item.end
                ]
                summary = words(f"effect_{effect.outcome}", score=effect.span.score, without=effect.without)
                yield h(
                    "p.cited",
                    h("b", f"{effect.span.text} {effect.span.label}"),
                    summary,
                    " ",
                    (h("q", format_evidence(item), lang="zh") for item in evidence_items),
                )

    return h("div", h("h3", words("evidence")), list(render_effects()) or render_notice(words("no_suggestion")))


def render_occurrences_panel(mention: str, label: str, occurrences: Sequence[MentionOccurrence], words: Words) -> Html:
    def render_row(occurrence: MentionOccurrence) -> Html:
        end = occurrence.start + len(mention)
        context = h(
            "span",
            occurrence.sentence_text[max(occurrence.start - 14, 0) : occurrence.start],
            h("mark", mention),
            occurrence.sentence_text[end : end + 14],
            lang="zh",
        )
        return h(
            "li", h("label", h("input", type="checkbox", checked=True, data_occurrence=list(occurrence[:2])), context)
        )

    hidden_count = len(occurrences) - MAX_LISTED_OCCURRENCES
    return h(
        "div",
        h("h3", words("occurrences", count=len(occurrences), string=mention, label=label)),
        h(
            "ul.notes",
            map(render_row, occurrences[:MAX_LISTED_OCCURRENCES]),
            h("li.hint", words("and_more", count=hidden_count)) if hidden_count > 0 else None,
        ),
        h(
            "div.controls",
            h("button.primary", words("label_these"), h("kbd", "Enter"), data_command="confirm")
            if occurrences
            else None,
            h("button.plain", words("close"), h("kbd", "Esc"), data_command="escape"),
        ),
    )
