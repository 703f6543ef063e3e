"""Labels given by name, and what facts do to them."""

from dataclasses import replace

import pytest
import torch

from helpers import triples
from kgner import Fact, Span
from kgner.inputs.label_descriptions import parse_labels
from kgner.tagging.consistency import DocumentNames
from kgner.text.evidence import NON_ENTITY_TAIL


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("药物，疾病", {"药物": "药物", "疾病": "疾病"}),
        ("DRUG=药物, DIS＝疾病,", {"DRUG": "药物", "DIS": "疾病"}),
        (iter(["PER", "药物"]), {"PER": "人名", "药物": "药物"}),
        ({"a=b": "药物", "LOC": ""}, {"a=b": "药物", "LOC": "地名"}),
    ],
)
def test_ways_to_give_labels(labels, expected):
    assert parse_labels(labels) == expected


def test_a_label_is_found_by_its_meaning_whatever_it_is_called(taggers):
    renamed = taggers["open"].using(labels={"who": "人名", "where": "地名", "firm": "机构"})
    assert triples(renamed.tag("李明在杭州的华为")) == [("李明", "who"), ("杭州", "where"), ("华为", "firm")]
    assert renamed.fingerprint != taggers["open"].fingerprint


@pytest.mark.parametrize("tail", ["TEAM", "team", "足球"])
def test_a_tail_that_is_a_label_or_its_description_supports_it(taggers, tail):
    tagger = taggers["open"].using(labels={"TEAM": "足球"})
    (window_input,) = tagger.with_evidence(facts=[("真热", "", tail)]).preprocess("今天真热")
    assert window_input.tree.tokens[-2:] == ("足", "球")
    (with_fact,), (without_fact,) = (
        tagger.predict_windows([window_input]),
        tagger.predict_windows(tagger.preprocess("今天真热")),
    )
    assert with_fact.get_probability(Span(2, 4, "TEAM")) > 100 * without_fact.get_probability(Span(2, 4, "TEAM"))


def test_an_asserted_fact_and_a_longer_term_are_both_read(taggers):
    facts = [Fact("杭州", "", "LOC"), Fact("杭州的华为", "", "ORG", guess=True), Fact("的华", "", "ORG", guess=True)]
    assert taggers["open"].tag("在杭州的华为", facts=facts).readings[0].evidence == tuple(facts[:2])


def test_a_graphs_longer_triple_does_not_hide_the_users_fact(taggers):
    longer, user_fact = Fact("杭州的华为", "地址", "北京"), Fact("杭州", "类别", "地名")
    assert {*taggers["open"].knowing([longer]).tag("在杭州的华为", facts=[user_fact]).readings[0].evidence} == {
        longer,
        user_fact,
    }


@pytest.mark.parametrize("kind", ["kgner", "open"])
def test_a_denial_holds_inside_a_longer_head_too(taggers, kind):
    longer = Fact("的华为", "", "词", guess=True)
    doc = taggers[kind].knowing([Fact("华为", "", NON_ENTITY_TAIL), longer]).tag("李明在杭州的华为")
    assert longer in doc.readings[0].evidence and (6, 8) in doc.readings[0].input.denied_ranges


@pytest.mark.parametrize("kind", ["kgner", "fusion", "open"])
def test_a_fact_can_say_that_a_string_is_no_entity(taggers, kind):
    denial = Fact("华为", "", NON_ENTITY_TAIL)
    tagger = taggers[kind].knowing([denial, Fact("杭", "", NON_ENTITY_TAIL)])
    doc = tagger.tag("李明在杭州的华为")
    assert triples(doc) == [("李明", "PER"), ("杭州", "LOC")]
    (removed,) = (effect for effect in tagger.explain(doc) if effect.outcome == "removed")
    assert (removed.span, removed.span.score, len(removed.causes)) == (Span(6, 8, "ORG"), 0, 1)


def test_the_explanation_says_when_no_label_fits_a_fact(tiny):
    import kgner

    tagger = kgner.load(tiny["open"])
    with torch.no_grad():
        tagger.backend.model.named.unfit.bias.fill_(100)
    fact = Fact("真热", "类别", "足球")
    (effect,) = tagger.explain(tagger.tag("今天真热", facts=[fact]))
    assert (effect.outcome, effect.span.text, effect.causes[0].evidence) == ("unfit", "真热", fact)
    assert "no label fits" in str(effect)


def test_a_confident_mention_becomes_a_fact_for_the_others(taggers):
    tagger, text = taggers["open"], "华为真热"
    (window,) = tagger.tag(text).readings

    def build_second_input(names, entities):
        return DocumentNames(names, tagger.preprocessor).build_second_input(text, replace(window, entities=entities))

    assert build_second_input([("华为", "ORG")], []).evidence == (Fact("华为", "文中", "机构"),)
    assert build_second_input([("华为", "ORG")], [Span(0, 2, "ORG")]) is None
    assert build_second_input([("华为", "ORG")], [Span(0, 3, "PER")]) is None
    assert build_second_input([("华为", "ORG"), ("华为", "LOC")], []) is None
