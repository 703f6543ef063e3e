import subprocess
import sys

import pytest

import kgner
from helpers import triples
from kgner import Fact, InputError
from kgner.tagging import dictionary_patterns
from kgner.tagging.loading import list_settings
from kgner.text.evidence import NON_ENTITY_TAIL

TERMS = "阿司匹林,药物\n阿司匹林肠溶片,药物\n头痛,症状\n偏头痛,疾病\n痛风石,疾病\nAI,技术\n廣州,地名\n"


@pytest.fixture
def terms_path(tmp_path):
    (tmp_path / "terms.csv").write_text(TERMS, encoding="utf-8")
    return tmp_path / "terms.csv"


def test_the_longest_term_wins_and_the_tails_are_the_labels(terms_path):
    tagger = kgner.load("dictionary", graph=terms_path)
    assert set(tagger.labels) == {"药物", "症状", "疾病", "技术", "地名"}
    doc = tagger.tag("𠮷 偏头痛吃阿司匹林肠溶片，头痛风石，email ａｉ在广州，头\n痛")
    assert triples(doc) == [
        ("偏头痛", "疾病"),
        ("阿司匹林肠溶片", "药物"),
        ("痛风石", "疾病"),
        ("ａｉ", "技术"),
        ("广州", "地名"),
    ]
    assert [doc.entities for doc in tagger.tag_many(["", " "])] == [(), ()]


def test_tail_resolves_by_label_or_description_and_other_terms_are_ignored(terms_path):
    tagger = kgner.load("dictionary", graph=terms_path, labels={"SYM": "症状", "药物": "吃的药", "LOC": ""})
    assert tagger.labels == ("SYM", "药物", "LOC")
    assert triples(tagger.tag("偏头痛，阿司匹林，广州")) == [("头痛", "SYM"), ("阿司匹林", "药物"), ("广州", "LOC")]


@pytest.mark.slow
def test_without_a_list_it_reads_the_default_graph():
    assert triples(kgner.load("dictionary", labels="PER,LOC").tag("邓小平到了杭州")) == [
        ("邓小平", "PER"),
        ("杭州", "LOC"),
    ]


def test_latest_fact_wins_and_non_entity_fact_removes_only_its_exact_string(terms_path):
    base_tagger = kgner.load("dictionary", graph=terms_path)
    non_entity_fact, fact = Fact("头痛", "", NON_ENTITY_TAIL), Fact("阿司匹林", "", "成分")
    tagger = base_tagger.knowing([Fact("阿司匹林", "", "品牌"), non_entity_fact]).knowing([fact])
    doc = tagger.tag("头痛，偏头痛，阿司匹林")
    assert triples(doc) == [("偏头痛", "疾病"), ("阿司匹林", "成分")]
    assert NON_ENTITY_TAIL not in tagger.labels
    effects = [(effect.span.text, effect.outcome, effect.causes[0].evidence.tail) for effect in tagger.explain(doc)]
    assert effects == [("头痛", "removed", NON_ENTITY_TAIL), ("偏头痛", "found", "疾病"), ("阿司匹林", "found", "成分")]
    assert doc.citations[-1] == (7, 11, fact)
    assert triples(tagger.tag("头痛", without=[non_entity_fact])) == [("头痛", "症状")]
    assert triples(base_tagger.tag("吃泰诺", facts=[("泰诺", "药物")])) == [("泰诺", "药物")]


def test_asserted_fact_without_a_label_is_explained(terms_path):
    tagger = kgner.load("dictionary", graph=terms_path, labels=["药物"])
    doc = tagger.tag("泰诺", facts=[("泰诺", "类别", "品牌")])
    assert (doc.entities, [effect.outcome for effect in tagger.explain(doc)]) == ((), ["unfit"])


def test_fingerprint_changes_with_every_input(terms_path):
    tagger = kgner.load("dictionary", graph=terms_path)
    assert tagger.fingerprint == kgner.load("dictionary", graph=terms_path, precision="fp32").fingerprint
    others = [tagger.using(labels="药物"), tagger.using(patterns="数=1"), tagger.knowing([Fact("泰诺", "", "药物")])]
    terms_path.write_text(TERMS + "泰诺,药物\n", encoding="utf-8")
    assert len({variant.fingerprint for variant in (tagger, *others, kgner.load("dictionary", graph=terms_path))}) == 5
    assert list_settings("dictionary") == {"graph", "labels", "patterns"}


def test_patterns_compete_with_terms_by_length(terms_path):
    tagger = kgner.load(
        "dictionary", graph=terms_path, patterns={"剂量": r"\d+(\.\d+)?mg", "药物": "阿司匹林.{0,2}胶囊|x*"}
    )
    assert triples(tagger.tag("阿司匹林胶囊0.5mg")) == [("阿司匹林胶囊", "药物"), ("0.5mg", "剂量")]
    assert kgner.load("dictionary", patterns=[r"PHONE=1\d{10}|\d{4} \d{4} \d{4}|\d{15}|\d{18}"]).labels == ("PHONE",)
    terms_path.write_text(TERMS + "regex:[A-Z]\\d{3},编号\n", encoding="utf-8")
    assert triples(kgner.load("dictionary", graph=terms_path).tag("头痛A123，a123")) == [
        ("头痛", "症状"),
        ("A123", "编号"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patterns": {"A": "("}}, "not a valid regular expression"),
        ({"patterns": {"A": "((a{999}){999}){999}"}}, "too large"),
        ({"patterns": {"A": "(?x)(a{9 99}){9#\n99}"}}, "too large"),
        ({"patterns": [f"A={number}" for number in range(201)]}, "limit of 200"),
        ({"patterns": ["abc"]}, "needs a label"),
        ({"patterns": {"A": "a"}, "labels": "B"}, "none of the labels"),
        ({"k": 2}, 'no setting "k"'),
    ],
)
def test_invalid_settings_raise(settings, message):
    with pytest.raises(InputError, match=message):
        kgner.load("dictionary", **settings)


def test_backtracking_pattern_times_out(monkeypatch):
    monkeypatch.setattr(dictionary_patterns, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(InputError, match="the pattern for A did not finish"):
        kgner.load("dictionary", patterns={"A": "(a|aa)+$"}).tag("a" * 200 + "!")


@pytest.mark.slow
def test_dictionary_does_not_import_torch(terms_path):
    script = "import kgner, sys; kgner.load('dictionary', graph=sys.argv[1]).tag('a'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, terms_path], check=True)
