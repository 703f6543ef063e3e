"""The table of distinct entities in a long text or a file, and the mentions of the selected one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kgner.analysis.entities import EntityGroup, EntityMention
from kgner.base.markup import Html, h
from kgner.text.palette import assign_colours
from kgner_demo.render import forms
from kgner_demo.render.parts import build_help_attributes, render_card, render_notice, render_pager
from kgner_demo.translation import Words

ENTITIES_PER_PAGE, MENTIONS_PER_PAGE = 10, 8


@dataclass(frozen=True)
class EntityTableView:
    entities: Sequence[EntityGroup]
    matching_entities: Sequence[EntityGroup]  # those that match the search query
    selected_entity: EntityGroup | None
    labels: Sequence[str]
    is_file: bool

    @cached_property
    def palette(self) -> dict[str, str]:
        return assign_colours([*self.labels, *{name.label for entity in self.entities for name in entity.names}])

    def get_label_style(self, label: str) -> str:
        return f"--label:{self.palette[label]}"


def render_entities_card(view: EntityTableView, query: str, page: int, translate: Words) -> Html:
    columns = ["entity", "label", "mentions", *(["documents"] if view.is_file else [])]
    headings = (h("th", translate(f"tag_column_{name}")) for name in columns)
    header = h("tr", headings, h("td") if view.selected_entity else None)
    entities = view.matching_entities[page * ENTITIES_PER_PAGE : (page + 1) * ENTITIES_PER_PAGE]
    rows = [_render_row(view, entity, translate) for entity in entities]
    mention_count = sum(len(entity.mentions) for entity in view.entities)
    return render_card(
        "entities",
        translate("tag_entities"),
        translate("tag_entities_count", count=len(view.entities), mentions=mention_count),
        h(
            "div.controls",
            forms.render_search_input("entity_search", query, translate("tag_entities_search")),
            forms.render_button(translate("tag_download_csv"), "download_entities"),
            render_pager(page, len(view.matching_entities), ENTITIES_PER_PAGE, translate, "entity_page"),
        ),
        h("table", h("thead", header), h("tbody", rows)) if rows else render_notice(translate("nothing")),
    )


def _render_row(view: EntityTableView, entity: EntityGroup, translate: Words) -> Html:
    selected, merge_button = view.selected_entity, None
    if selected and entity is not selected:
        names = {"target": selected.names[0], "other": entity.names[0]}
        merge_button = h(
            "button.link",
            translate("tag_merge"),
            data_do="merge_entities",
            data_given=names,
            **build_help_attributes("tag_merge", translate),
        )
    return h(
        "tr.selected" if entity is selected else "tr",
        h("td", h("button.name", entity.text, lang="zh"), h("span.hint", "、".join(entity.aliases), lang="zh")),
        h("td", h("span.swatch", entity.label, style=view.get_label_style(entity.label))),
        h("td.count", f"{len(entity.mentions):,}"),
        h("td.count", f"{len(entity.document_ids):,}") if view.is_file else None,
        h("td.count", merge_button) if selected else None,
        data_set={"entity": entity.names[0], "mention_page": 0},
        data_reveal="entities",
    )


def render_mentions_card(view: EntityTableView, page: int, translate: Words) -> Html:
    if (entity := view.selected_entity) is None:
        notice = render_notice(translate("tag_mentions_none"))
        return render_card("mentions", translate("tag_column_mentions"), "", notice)
    caption = translate("tag_separate")
    name_chips = [
        h("span.chip", name.text, forms.render_button(caption, "separate_name", "link", name=name), lang="zh")
        for name in entity.names
    ]
    mentions = entity.mentions[page * MENTIONS_PER_PAGE : (page + 1) * MENTIONS_PER_PAGE]
    return render_card(
        "mentions",
        entity.text,
        translate("tag_mentions_hint"),
        h(
            "div.controls",
            name_chips if len(name_chips) > 1 else None,
            render_pager(page, len(entity.mentions), MENTIONS_PER_PAGE, translate, "mention_page"),
        ),
        h("ul", (_render_mention(view, mention) for mention in mentions)),
    )


def _render_mention(view: EntityTableView, mention: EntityMention) -> Html:
    before, name, after = mention.get_context()
    mark = h("mark.entity", name, style=view.get_label_style(mention.span.label))
    fields = {"document": mention.doc_index, "mention": mention.span.start}
    document_id = h("span.hint", mention.document_id) if view.is_file else None
    context = h("span", before, mark, after, lang="zh")
    return h("li", h("button", context, document_id, data_set=fields, data_reveal="result"))
