"""The rows of an uploaded term list, which can be searched and edited."""

from collections.abc import Sequence

from kgner.base.markup import Html, h
from kgner.text.evidence import Fact
from kgner_demo.render import forms
from kgner_demo.render.evidence import render_delete_button, render_triple_fields
from kgner_demo.render.parts import render_card, render_notice, render_pager
from kgner_demo.translation import Words

TERMS_PER_PAGE = 8


def render_terms_card(
    file_name: str, term_count: int, matching_terms: Sequence[Fact], query: str, page: int, translate: Words
) -> Html:
    rows = [
        h(
            "form.row",
            render_triple_fields(term[:3], translate),
            h("span.badges", render_delete_button("delete_term", {"term": term}, translate)),
            data_do="save_term",
            data_given={"term": term},
            data_on_leave=True,
        )
        for term in matching_terms[page * TERMS_PER_PAGE : (page + 1) * TERMS_PER_PAGE]
    ]
    empty_fields, add_button = render_triple_fields(("", "", ""), translate), h("button", translate("add"))
    return render_card(
        "terms",
        file_name,
        translate("tag_list_size", count=term_count),
        h(
            "div.controls",
            forms.render_search_input("term_search", query, translate("tag_list_search")),
            forms.render_button(translate("files_download"), "download_terms"),
            render_pager(page, len(matching_terms), TERMS_PER_PAGE, translate, "term_page"),
        ),
        h("div.term-rows", rows or render_notice(translate("nothing"))),
        h("form.row.add-form", empty_fields, h("span.add", add_button), data_do="save_term"),
    )
