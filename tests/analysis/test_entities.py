import csv
import io
from dataclasses import replace

import pytest

from helpers import parse_markup
from kgner import Doc, Fact, Link, Span
from kgner.analysis.entities import EntityName, EntityTable
from kgner.knowledge.graph import Graph


def build_doc(*names, label="ORG", **fields):
    text, spans = "", []
    for name in names:
        spans.append(Span(len(text), len(text) + len(name), label))
        text += f"{name}和"
    return Doc(text, tuple(spans), fields=fields)


def list_spellings(table):
    return [[entity.text, *entity.aliases] for entity in table.list_entities()]


def test_spellings_that_normalize_alike_are_one_entity_per_label():
    docs = [
        build_doc("华为", "IBM", id="a"),
        build_doc("ｉｂｍ", "IBM", id="a"),
        build_doc("IBM"),
        build_doc("華為", label="PER"),
    ]
    first, *rest = EntityTable(docs).list_entities()
    assert first.to_dict() == {
        "text": "IBM",
        "label": "ORG",
        "aliases": ["ｉｂｍ"],
        "mentions": 4,
        "documents": 2,
        "document_ids": ["a", "#3"],
        "contexts": ["华为和【IBM】和", "【ｉｂｍ】和IBM和", "ｉｂｍ和【IBM】和"],
    }
    assert [entity.names for entity in rest] == [(EntityName("华为", "ORG"),), (EntityName("華為", "PER"),)]


@pytest.mark.parametrize(
    ("facts", "names", "rows"),
    [
        (["上财 简称 上海财经大学"], "上财 上海财经大学", [["上海财经大学", "上财"]]),
        (["上海财经大学 简称 上财"], "上财 上财 上海财经大学", [["上财", "上海财经大学"]]),
        (["上财 简称 上海财经大学", "财大 全称 上海财经大学"], "上财 财大", [["上财", "财大"]]),
        (["鲁迅 本名 周树人", "鲁迅 原名 周樟寿"], "周树人 周樟寿 鲁迅", [["周树人", "周樟寿", "鲁迅"]]),
        (["上财 位于 上海"], "上财 上海", [["上财"], ["上海"]]),
        (["南大 简称 南京大学", "南大 简称 南昌大学"], "南大 南昌大学", [["南昌大学", "南大"]]),
        (
            ["南京大学 别名 南大", "南昌大学 别名 南大"],
            "南大 南京大学 南昌大学",
            [["南大"], ["南京大学"], ["南昌大学"]],
        ),
    ],
)
def test_alias_facts_group_names(facts, names, rows):
    facts, docs = [Fact(*fact.split()) for fact in facts], [build_doc(*names.split())]
    assert list_spellings(EntityTable(docs, Graph.from_facts(facts, is_user_graph=False))) == rows
    assert list_spellings(EntityTable(docs, facts=facts)) == rows


def test_merge_and_split_entities():
    table = EntityTable([build_doc("IBM", "ibm", "蓝色巨人", "IBM")])
    table.merge_entities(EntityName("ibm", "ORG"), EntityName("蓝色巨人", "ORG"))
    assert [[mention.span.start for mention in row.mentions] for row in table.list_entities()] == [[0, 4, 8, 13]]
    table.separate_name(EntityName("IBM", "ORG"))
    table.separate_name(EntityName("没有", "ORG"))
    assert list_spellings(table) == [["IBM"], ["蓝色巨人", "ibm"]]


def test_contexts_are_truncated_and_csv_escapes_formulas():
    table = EntityTable([Doc("山" * 40 + "=1" + "水" * 40, (Span(40, 42, "X"),))])
    _, row = csv.reader(io.StringIO(table.to_csv()))
    assert row == ["'=1", "X", "", "1", "1", f"…{'山' * 15}【=1】{'水' * 15}…"]


def add_links(markup, *link_ids):
    doc = parse_markup(markup)
    spans = (
        replace(span, link=link_id and Link(link_id, span.text))
        for span, link_id in zip(doc.entities, link_ids, strict=True)
    )
    return replace(doc, entities=tuple(spans))


def test_a_declared_name_joins_its_full_name_in_other_texts_unless_it_is_generic():
    markups = [
        "[星澜机械厂/ORG]（以下简称[星机/ORG]或公司）称，[公司/ORG]盈利，[公司/ORG]扩产。",
        "[星机/ORG]扩产。",
        "[青禾食品厂/ORG]（以下简称公司）称，[公司/ORG]亏损。",
        "[公司/ORG]放假。",
    ]
    table = EntityTable(list(map(parse_markup, markups)))
    assert list_spellings(table) == [["星机", "星澜机械厂", "公司"], ["青禾食品厂", "公司"], ["公司"]]


def test_a_bare_surname_is_one_entity_only_within_a_document():
    docs = [parse_markup("[张/PER]某", id=document_id) for document_id in ("a", "a", "b")]
    assert [entity.document_ids for entity in EntityTable(docs).list_entities()] == [["a"], ["b"]]


def test_links_merge_names_and_separate_namesakes():
    docs = [
        add_links("[北大/ORG]的[李娜/PER]", "U", "tennis"),
        add_links("[北京大学/LOC]的[李娜/PER]", "U", "singer"),
        add_links("[北大/ORG]的[王芳/PER]", None, "poet"),
        add_links("[王芳/PER]", None),
    ]
    table = EntityTable(docs)
    entities = table.list_entities()
    assert [(entity.text, entity.link and entity.link.id, len(entity.mentions)) for entity in entities] == [
        ("北大", "U", 3),
        ("李娜", "tennis", 1),
        ("李娜", "singer", 1),
        ("王芳", "poet", 1),
        ("王芳", None, 1),
    ]
    table.merge_entities(entities[3].names[0], entities[4].names[0])
    assert [entity.link.id for entity in table.list_entities()] == ["U", "poet", "tennis", "singer"]
