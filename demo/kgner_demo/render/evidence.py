"""A window's facts or passages, as rows that can be disabled and edited, and the search that retrieved them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from kgner.base.markup import Child, Html, h
from kgner.inputs.window_input import get_evidence_key
from kgner.knowledge.retrieval import USER_PASSAGE_SOURCE
from kgner.knowledge.wikipedia.graph import RELATIONS
from kgner.text.evidence import NON_ENTITY_TAIL, Evidence, Fact, Passage
from kgner.text.normalization import normalize_text
from kgner_demo.render import forms
from kgner_demo.render.attribution import is_from_wikipedia, render_article_link, render_credit
from kgner_demo.render.parts import build_help_attributes, render_card, render_term
from kgner_demo.render.tag_view import TagView
from kgner_demo.translation import Words


def _render_row(view: TagView, evidence: Evidence, translate: Words, *content: Child, **attributes: object) -> Html:
    edits, arguments = view.trial.edits, {"evidence": get_evidence_key(evidence)}
    is_disabled = edits.is_disabled(evidence)
    switch = h(
        "input.switch",
        type="checkbox",
        role="switch",
        checked=not is_disabled,
        data_do="toggle_evidence",
        data_given=arguments,
        aria_label=translate(
            "use_evidence", evidence=evidence.text[:40] if isinstance(evidence, Passage) else evidence
        ),
    )
    delete_button = render_delete_button("delete_evidence", arguments, translate)
    badges = _render_badges(view, evidence, translate)
    state_class = "disabled" if is_disabled else "overruled" if evidence in view.overruled_senses else ""
    return h(
        f"form.row.{state_class}",
        switch,
        content,
        h("span.badges", badges, delete_button if edits.is_user_evidence(evidence) else None),
        data_do="save_evidence",
        data_given=arguments,
        data_on_leave=True,
        **attributes,
    )


def render_delete_button(action: str, arguments: Mapping[str, object], translate: Words) -> Html:
    caption = translate("delete")
    return h("button.icon", "×", type="button", data_do=action, data_given=arguments, aria_label=caption, title=caption)


def _render_badges(view: TagView, evidence: Evidence, translate: Words) -> Iterator[Html]:
    def render_badge(name: str) -> Html:
        key = f"badge_{name}"
        return h(f"span.badge.{name}", translate(key), tabindex=0, **build_help_attributes(key, translate))

    outcomes = {effect.outcome for effect in view.effects for cause in effect.causes if cause.evidence == evidence}
    if outcomes:
        yield render_badge("unsupported" if outcomes == {"unfit"} else "decisive")
    if evidence not in view.available_evidence:
        yield render_badge("unmatched")
    elif view.trial.edits.is_user_evidence(evidence) and not outcomes:
        yield render_badge("user")
    elif evidence in view.overruled_senses and not outcomes:
        yield render_badge("overruled")
    elif isinstance(evidence, Fact) and evidence.guess and not evidence.source:
        yield render_badge("gazetteer")


def _render_add_form(view: TagView, translate: Words, fields: Child, *extra_buttons: Child) -> Child:
    buttons = h("span.add", h("button", translate("add")), extra_buttons)
    reset_button = forms.render_button(translate("reset"), "reset_evidence", "link") if view.trial.edits else None
    return h("form.row.add-form", h("span.plus", "+"), fields, buttons, data_do="save_evidence"), reset_button


def _render_field(name: str, value: str, translate: Words, **attributes: object) -> Html:
    caption = translate(f"field_{name}")
    return forms.render_input(name, "", value, False, placeholder=caption, aria_label=caption, lang="zh", **attributes)


def render_triple_fields(triple: Sequence[str], translate: Words) -> Html:
    head, relation, tail = triple
    return h(
        "span.triple",
        _render_field("head", head, translate, required=True),
        _render_field("relation", relation, translate),
        _render_field("tail", tail, translate, list="tails"),
    )


def _render_relation_legend(translate: Words) -> Html:
    upper_bounds = [1.0, *(minimum for minimum, _ in RELATIONS)]
    entries = (
        h("span", h("b", relation, lang="zh"), translate(f"relation_{index}"), f"{minimum * 100:.0f}–{maximum:.0%}")
        for index, ((minimum, relation), maximum) in enumerate(zip(RELATIONS, upper_bounds, strict=False))
    )
    return h("p.hint.relations", render_term("relation_legend", translate), entries)


def render_facts_card(view: TagView, translate: Words) -> Html:
    """Render the window's facts, and then the user's facts that it does not mention."""
    tree = view.window_input.tree if view.has_model_input else None
    window_facts = [fact for fact in view.available_evidence if isinstance(fact, Fact)]
    facts, rows = dict.fromkeys([*window_facts, *view.trial.edits.facts]), []
    for fact in facts:
        branches = [branch for branch in tree.branches if branch.fact == fact] if tree else []
        tokens = [token for branch in branches for token in (*branch.head, *branch.tokens)]
        content = render_triple_fields(fact[:3], translate), render_article_link(fact, translate)
        rows.append(_render_row(view, fact, translate, content, data_tokens=tokens))
    non_entity_button = h(
        "button.non-entity",
        translate("tag_non_entity"),
        data_given={"relation": "", "tail": NON_ENTITY_TAIL},
        **build_help_attributes("tag_non_entity", translate),
    )
    return render_card(
        "facts",
        translate("facts"),
        translate("what_if"),
        h("div.rows", rows, data_scroll="facts"),
        h("p.hint", translate("no_room"), " ", "；".join(map(str, tree.dropped))) if tree and tree.dropped else None,
        _render_add_form(view, translate, render_triple_fields(("", "", ""), translate), non_entity_button),
        _render_relation_legend(translate) if any(map(is_from_wikipedia, facts)) else None,
        render_credit(facts, translate),
        h("datalist", (h("option", value=tail) for tail in (*view.labels, NON_ENTITY_TAIL)), id="tails"),
    )


def _render_provenance(passage: Passage, translate: Words) -> Html:
    key = {USER_PASSAGE_SOURCE: "badge_user", "dictionary": "badge_gazetteer"}.get(passage.source)
    source = render_article_link(passage, translate) or h("span", translate(key) if key else passage.source)
    return h("span.provenance", source, h("span.bm25", render_term("bm25", translate), f" {passage.score:.2f}"))


def render_passages_card(view: TagView, translate: Words) -> Html:
    attention_indices = count()  # attention spans the normalized characters of the concatenated passages
    passages, rows = [passage for passage in view.available_evidence if isinstance(passage, Passage)], []
    for passage in passages:
        is_encoded = passage in view.window_input.passages
        characters = [
            h("span", char, data_attention_index=next(attention_indices))
            if is_encoded and normalize_text(char)
            else char
            for char in passage.text
        ]
        edit_button = h("button.link", translate("edit"), type="button", data_edit=True)
        content = h(
            "div.passage",
            h("p", characters, lang="zh"),
            _render_field("passage", passage.text, translate, required=True),
            h("div", _render_provenance(passage, translate), edit_button),
        )
        rows.append(_render_row(view, passage, translate, content))
    return render_card(
        "passages",
        translate("passages"),
        translate("what_if"),
        h("div.rows", rows),
        _render_add_form(view, translate, _render_field("passage", "", translate, required=True)),
        h("p.hint", translate("attention")) if view.window_result.attention else None,
        render_credit(passages, translate),
    )


def render_search_card(view: TagView, translate: Words) -> Html:
    retrieval = view.window_input.retrieval
    assert retrieval is not None
    if not retrieval.query and not retrieval.dropped:
        return render_card("search", translate("query_title"), translate("no_query"))
    keywords = [h("span.chip", keyword, lang="zh") for keyword in retrieval.keywords]
    dropped_items = [
        h("li", h("span", passage.text, lang="zh"), _render_provenance(passage, translate))
        for passage in retrieval.dropped
    ]
    descriptions = {
        "keywords": h("dd.keywords", keywords or h("span.hint", translate("no_keywords"))),
        "query": h("dd.query", retrieval.query, lang="zh"),
    } | ({"dropped": h("dd", h("ul.dropped", dropped_items))} if dropped_items else {})
    entries = ((h("dt", render_term(key, translate)), description) for key, description in descriptions.items())
    credit = render_credit(retrieval.dropped, translate)
    return render_card("search", translate("query_title"), "", h("dl", entries), credit)
