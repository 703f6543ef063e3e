import csv
import io
import shutil
from dataclasses import replace

import networkx
import pytest

from helpers import parse_markup
from kgner import Link
from kgner.analysis.cooccurrence import MAX_SENTENCE_ENTITIES, CooccurrenceGraph
from kgner.analysis.entities import EntityTable
from kgner.analysis.entities_export import render_graphml, render_neo4j_files
from kgner.analysis.entities_report import render_entity_report


def build_graph(*markups):
    return CooccurrenceGraph.from_entities(EntityTable(list(map(parse_markup, markups))).list_entities())


def test_an_edge_counts_the_sentences_that_two_entities_share():
    graph = build_graph("[李明/PER]在[杭州/LOC]，[李明/PER]很忙。[王芳/PER]不在。", "[杭州/LOC]有[李明/PER]！")
    (edge,) = graph.edges
    assert (graph.entities[edge.source].text, graph.entities[edge.target].text, edge.sentence_count) == (
        "李明",
        "杭州",
        2,
    )
    assert [example.split_at_mentions() for example in edge.examples] == [
        ["", "李明", "在", "杭州", "，李明很忙。"],
        ["", "杭州", "有", "李明", "！"],
    ]


def test_lists_give_no_edges_and_long_examples_are_shortened():
    assert not build_graph("、".join(f"[甲{index}/X]" for index in range(MAX_SENTENCE_ENTITIES + 1))).edges
    (edge,) = build_graph(f"{'山' * 999}[李明/PER]{'山' * 999}[杭州/LOC]{'山' * 999}").edges
    assert len("".join(edge.examples[0].split_at_mentions())) < 260


def test_the_drawn_subgraph_is_bounded():
    graph = build_graph(*(f"[甲{left}/X]和[甲{right}/X]" for left in range(70) for right in range(left)))
    assert len(graph.edges) == 2415 and 60 <= len(graph.select_main_edges()) <= 120


def test_exports_keep_awkward_text_parseable():
    graph = build_graph('[A&<"B,/ORG]\x0b称，\u2028[a&<"b,/ORG]在[杭州/LOC]。')
    network = networkx.parse_graphml(render_graphml(graph))
    assert network.nodes["e0"]["name"] == 'A&<"B,' and network.nodes["e0"]["mentions"] == 2
    assert network.edges["e0", "e1"]["weight"] == 1
    nodes, relationships = (list(csv.DictReader(io.StringIO(text))) for text in render_neo4j_files(graph).values())
    assert [(node["entity_id:ID"], node["aliases:string[]"], node[":LABEL"]) for node in nodes] == [
        ("e0", 'a&<"b,', "Entity"),
        ("e1", "", "Entity"),
    ]
    assert [(row[":START_ID"], row[":END_ID"], row[":TYPE"]) for row in relationships] == [
        ("e0", "e1", "CO_OCCURS_WITH")
    ]


def test_a_report_without_entities_renders():
    assert "0 entities" in render_entity_report(build_graph("今天真热"))


@pytest.mark.browser
def test_a_click_on_an_edge_shows_its_sentences_as_text(tmp_path):
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    doc = parse_markup("[<b>李明/PER]在[杭州/LOC]写了</script><img src=x>。")
    doc = replace(doc, entities=(replace(doc.entities[0], link=Link("1", "李明", "javascript:1")), doc.entities[1]))
    path = tmp_path / "report.html"
    path.write_text(render_entity_report(CooccurrenceGraph.from_entities(EntityTable([doc]).list_entities())), "utf-8")
    with sync_playwright() as playwright:
        page, urls = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#network[data-ready]")
        position = page.evaluate(
            """() => {
              const [a, b] = Object.values(cooccurrenceNetwork.getPositions());
              return cooccurrenceNetwork.canvasToDOM({x: (a.x + b.x) / 2, y: (a.y + b.y) / 2});
            }"""
        )
        page.click("#network canvas", position=position)
        assert doc.text in page.inner_text("#sentences")
        page.fill("#filter", "loc")
        assert page.locator("tbody tr:visible").count() == 1
        assert page.locator("img, a").count() == 0 and urls == [path.as_uri()]
