"""The tagged text, the explanation of what the evidence changed, and the panels that show the model's input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from kgner.base.markup import Child, Html, h
from kgner.tagging.effects import EvidenceEffect
from kgner.text.evidence import Fact, format_evidence
from kgner.text.span import Span
from kgner_demo.render.attribution import render_article_link
from kgner_demo.render.evidence import render_facts_card, render_passages_card, render_search_card
from kgner_demo.render.parts import render_notice
from kgner_demo.render.tag_view import TagView
from kgner_demo.render.tree import render_mask_card, render_tree_card
from kgner_demo.translation import Words

WINDOWS_PER_PAGE = 100
MAX_LISTED_LABELS = 12
MAX_LARGE_TEXT_LENGTH = 40  # characters


def render_result_card(view: TagView, error: str, gloss: str, translate: Words) -> Html:
    """`error` is the localized reason why a look-up failed, and `gloss` explains an example. Both may be empty."""
    changes = [effect for effect in view.effects if effect.outcome in ("found", "removed")]
    is_long = len(view.trial.windows) > 1
    size_class = "long" if is_long else "short" if len(view.doc.text) <= MAX_LARGE_TEXT_LENGTH else "medium"
    tagged_text = h(f"div.tagged.{size_class}", _render_windows(view), lang="zh", tabindex=0 if is_long else None)
    if changes and not is_long and view.has_model_input:
        lines = h(
            "div.lines.paired",
            h("span.line-name.with-knowledge", translate("with_knowledge")),
            tagged_text,
            h("span.line-name", translate("without_knowledge")),
            h(f"div.baseline.{size_class}", _render_baseline(view), lang="zh"),
        )
    else:
        lines = h("div.lines", tagged_text)
    explanation = _render_last_change(view, translate), _render_explanation(view, changes, error, translate)
    return h(
        "section.card.result",
        _render_window_pager(view, translate) if is_long else None,
        lines,
        h("p.hint.gloss", gloss) if gloss else None,
        h("div.explanation", explanation, aria_live="polite"),
    )


def render_evidence_panels(view: TagView, translate: Words) -> Child:
    if view.source_kind is None:
        return None
    if view.source_kind == "search":
        return h("div.panels", render_passages_card(view, translate), render_search_card(view, translate))
    facts_card = render_facts_card(view, translate)
    if not view.has_model_input:
        return facts_card
    return facts_card, h("div.panels", render_tree_card(view, translate), render_mask_card(view, translate))


def _render_entity(
    view: TagView, span: Span, content: Child, score: float | None, state_class: str = "", **attributes: object
) -> Html:
    label = h("span.label", span.label, None if score is None else h("span.score", f"{score:.2f}"))
    style = view.get_label_style(span)
    return h(f"mark.entity.{state_class}", h("span.entity-text", content), label, style=style, **attributes)


def _render_baseline(view: TagView) -> Iterator[Child]:
    """Render the text with the entities that the model finds without evidence."""
    offset = 0
    for effect in view.effects:
        if effect.is_in_baseline:
            span = effect.span
            yield view.doc.text[offset : span.start], _render_entity(view, span, span.text, effect.without)
            offset = span.end
    yield view.doc.text[offset:]


def _drop_overlapping_spans(spans: Sequence[Span]) -> Iterator[Span]:
    """A third-party tagger's entities may overlap. The text shows the outermost ones, and the table all."""
    end = 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= end:
            end = span.end
            yield span


def _render_windows(view: TagView) -> Iterator[Html]:
    """Render one page of windows. Only the current window's characters are linked to the tree and the mask."""
    text, windows = view.doc.text, view.trial.windows
    token_by_offset, attention = {}, {}
    if view.has_model_input:
        token_by_offset = dict(zip(view.window_input.offsets, view.window_input.tree.trunk, strict=True))
        attention = dict(view.window_result.attention)
    new_spans = set() if view.previous_entities is None else set(view.doc.entities) - set(view.previous_entities)
    first_index = view.window_index - view.window_index % WINDOWS_PER_PAGE
    offset = windows[first_index].output_start if first_index else 0
    spans = iter([span for span in _drop_overlapping_spans(view.doc.entities) if span.start >= offset])
    span = next(spans, None)

    def render_characters(start: int, end: int, is_linked: bool) -> Child:
        if not is_linked:
            return text[start:end]
        return [
            h("span", char, data_token=token_by_offset[index]) if index in token_by_offset else char
            for index, char in enumerate(text[start:end], start)
        ]

    for index in range(first_index, min(first_index + WINDOWS_PER_PAGE, len(windows))):
        end = windows[index + 1].output_start if index + 1 < len(windows) else len(text)
        is_current, nodes = index == view.window_index, []
        while span and span.start < end:
            weights = attention.get(span) if is_current else None
            mark = _render_entity(
                view,
                span,
                render_characters(span.start, span.end, is_current),
                span.score,
                "selected" if span.start == view.selected_offset else "new" if span in new_spans else "",
                data_span=[span.start, span.end, span.label],
                data_attention=None if weights is None else [round(float(w) * len(span.text), 3) for w in weights],
                tabindex=0 if is_current else None,
            )
            nodes += [render_characters(offset, span.start, is_current), mark]
            offset, span = span.end, next(spans, None)
        nodes.append(render_characters(offset, end, is_current))
        offset = max(offset, end)
        yield h("span.window.current", nodes) if is_current else h("span.window", nodes, data_set={"window": index})


def _render_window_pager(view: TagView, translate: Words) -> Html:
    window_count, current_index = len(view.trial.windows), view.window_index
    caption = translate("window", number=current_index + 1, count=window_count)

    def render_step_button(key: str, symbol: str, index: int) -> Html:
        is_disabled = not 0 <= index < window_count
        return h("button", symbol, data_set={"window": index}, disabled=is_disabled, aria_label=translate(key))

    return h(
        "div.pager",
        render_step_button("previous", "‹", current_index - 1),
        h("span", caption),
        render_step_button("next", "›", current_index + 1),
        h("input", type="range", min=0, max=window_count - 1, value=current_index, name="window", aria_label=caption),
        h("span.hint", translate("entity_count", count=len(view.doc.entities))),
    )


def _render_last_change(view: TagView, translate: Words) -> Child:
    if view.previous_entities is None:
        return None
    previous, current = set(view.previous_entities), set(view.doc.entities)
    if previous == current:
        return h("p.change", translate("unchanged"))

    def render_counts(spans: set[Span], sign: str, state_class: str) -> Iterator[Html]:
        counts = Counter((span.text, span.label) for span in spans)
        for span in sorted(spans):
            if count := counts.pop((span.text, span.label), 0):
                mark = _render_entity(view, span, span.text, None, state_class)
                yield h("span", sign, mark, f"×{count}" if count > 1 else None)

    removed, added = render_counts(previous - current, "−", "removed"), render_counts(current - previous, "+", "")
    return h("p.change", h("b", translate("changed")), removed, added)


def _render_explanation(
    view: TagView, changes: Sequence[EvidenceEffect], error: str, translate: Words
) -> Iterator[Child]:
    if error:
        yield render_notice(translate("failed"), " ", error, is_error=True)
    if view.has_model_input:
        yield (_render_effect(view, effect, translate) for effect in changes)
    elif changes:
        yield render_notice(translate("tag_matched"))
    for fact in dict.fromkeys(effect.causes[0].evidence for effect in view.effects if effect.outcome == "unfit"):
        message = translate("tag_unsupported_fact", labels=", ".join(view.labels[:MAX_LISTED_LABELS]))
        yield h("p.unsupported", h("q", str(fact), lang="zh"), message)
    if not changes and not error:
        yield _render_no_change_notice(view, translate)
    first_effect_by_name: dict[str, EvidenceEffect] = {}
    for effect in view.effects:
        if effect.outcome == "same":
            first_effect_by_name.setdefault(effect.span.text, effect)
    if first_effect_by_name:
        probabilities = (
            h("span", f"{name} {effect.span.score:.2f} / {effect.without:.2f}")
            for name, effect in first_effect_by_name.items()
        )
        yield h("p.hint.unchanged", translate("same_without"), probabilities)
    if view.has_model_input and view.window_result.refined_indices is not None:
        yield _render_refined_segments(view, view.window_result.refined_indices, translate)


def _render_refined_segments(view: TagView, refined_indices: Sequence[int], translate: Words) -> Html:
    offsets = view.window_input.offsets
    runs = (
        [index for _, index in run] for _, run in groupby(enumerate(refined_indices), lambda pair: pair[1] - pair[0])
    )
    segments = [h("q", view.doc.text[offsets[run[0]] : offsets[run[-1]] + 1], lang="zh") for run in runs]
    return h(
        "p.hint.refinement",
        translate("refined" if segments else "not_refined"),
        segments,
        h("button.link", translate("use_full_model"), data_set={"full": True}),
    )


def _render_no_change_notice(view: TagView, translate: Words) -> Html:
    if view.source_kind is None:
        reason = "no_knowledge_model"
    elif not all(map(view.trial.edits.is_disabled, view.available_evidence)):
        reason = "no_difference"
    elif view.available_evidence:
        reason = "all_off"
    else:
        reason = "no_facts" if view.source_kind == "graph" else "nothing_retrieved"
    return render_notice(None if view.doc.entities else translate("no_entities") + " ", translate(reason))


def _render_effect(view: TagView, effect: EvidenceEffect, translate: Words) -> Html:
    """Render one entity, the evidence that decided it, and its probability with and without that evidence."""
    span, is_removed = effect.span, effect.outcome == "removed"

    def render_probability(probability: float, caption_key: str) -> Html:
        meter = h("span.meter", h("span", style=f"width:{probability:.0%}"))
        return h("span.probability", meter, h("b", f"{probability:.2f}"), " ", translate(caption_key))

    def render_cause(description: Html, caption_key: str, probability_without: float, link: Child = None) -> Html:
        meters = render_probability(span.score or 0, caption_key), render_probability(probability_without, "without")
        return h("div.cause", description, meters, link)

    causes = [
        render_cause(
            h("q", format_evidence(evidence), lang="zh"),
            "with_fact" if isinstance(evidence, Fact) else "with_passage",
            probability_without,
            render_article_link(evidence, translate),
        )
        for evidence, probability_without in effect.causes
    ] or [render_cause(h("span.hint", translate("no_single")), "with_all", effect.without)]
    mark = _render_entity(view, span, span.text, None, "removed" if is_removed else "")
    entity = h("span", mark, h("small", translate("removed")) if is_removed else None)
    return h("div.effect", entity, h("div.causes", causes), style=view.get_label_style(span))
