"""Wikipedia's evidence on the Tag page: attribution, and senses that the result did not follow."""

import re
from dataclasses import replace

import pytest

import kgner
from kgner import Fact, Span
from kgner.tagging.what_if import EvidenceEdits, tag_with_edits
from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.pages import PAGES
from kgner_demo.render.attribution import render_article_link
from kgner_demo.render.tag_view import TagView
from kgner_demo.translation import Words

TEXT = "长江七号很好看"


def render_panels(model, **state):
    dispatcher = PageDispatcher(ModelRegistry([str(model)], graph="zhwiki", search="zhwiki"), PAGES)
    response = dispatcher.handle_request(PageRequest(page="tag", state={"model": str(model), "text": TEXT} | state))
    assert "problem" not in response
    return response["parts"]["panels"]


@pytest.mark.parametrize("arch", ["kgner", "fusion"])
def test_each_sense_links_to_its_article_with_the_credit(zhwiki, tiny, arch):
    html = render_panels(tiny[arch])
    titles = re.findall(r'<a href="https://zh\.wikipedia\.org/[^"]+"[^>]*>(.*?)</a>', html)
    assert {"长江七号 (电影)", "长江七号 (游戏)"} <= set(titles)
    assert "CC BY-SA" in html
    assert ("often means" in html) == (arch == "kgner")


def test_other_evidence_has_no_credit(zhwiki, tiny):
    html = render_panels(tiny["kgner"], graph="default", text="老妇人赢了")
    assert "足球俱乐部" in html and "CC BY-SA" not in html and "often means" not in html


@pytest.mark.parametrize(
    ("arch", "entities", "expected_types"),
    [
        ("open", [(0, 4, "电影")], {"游戏"}),
        ("open", [(0, 4, "游戏")], {"电影"}),
        ("open", [(0, 2, "电影")], {"电影", "游戏"}),
        ("open", [], {"电影", "游戏"}),
        ("kgner", [(0, 4, "ORG")], set()),
    ],
)
def test_a_sense_is_overruled_unless_its_name_has_its_label(zhwiki, tiny, arch, entities, expected_types):
    tagger = kgner.load(tiny[arch], graph="zhwiki", **({"labels": "电影,游戏"} if arch == "open" else {}))
    trial = tag_with_edits(tagger, TEXT, EvidenceEdits())
    doc = replace(trial.doc, entities=tuple(Span(*entity) for entity in entities))
    view = TagView(replace(trial, doc=doc), "graph", tagger.labels, 0)
    assert {fact.tail for fact in view.overruled_senses} == expected_types


@pytest.mark.parametrize("url", ["", "javascript:void(0)", "data:text/html,x", "//example.org"])
def test_only_an_http_url_becomes_a_link(url):
    assert render_article_link(Fact("甲", "是", "乐队", True, "甲", url), Words("en")) is None
