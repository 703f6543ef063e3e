"""The shipped checkpoints, on the real backbone."""

import json

import pytest

import kgner
from helpers import ROOT, triples
from kgner import Fact, Span
from kgner.analysis.listening import listen
from kgner.model import checkpoint

pytestmark = pytest.mark.slow
GENERAL = ["general-bert", "general-kgner", "general-fusion", "general-fast"]
OLD_LADY = "老妇人二月赢了十二场比赛"


@pytest.mark.parametrize("name", GENERAL)
def test_awkward_texts(shipped, shared, name):
    cases = [json.loads(line) for line in (shared / "inputs" / "texts.jsonl").read_bytes().splitlines()]
    docs = shipped(name).tag_many(case["text"] for case in cases)
    assert [doc.text for doc in docs] == [case["text"] for case in cases]
    assert [c["case"] for c, doc in zip(cases, docs, strict=True) if Span(**c["must_find"]) not in doc.entities] == []


@pytest.mark.parametrize("name", GENERAL)
def test_alone_and_in_a_batch(shipped, name):
    texts = ["李明在杭州的浙江大学读书", OLD_LADY, "据新华社报道，代表团昨天从北京飞抵巴黎，随后乘火车前往里昂。"]
    for doc in shipped(name).tag_many(texts):
        alone = shipped(name).tag(doc.text)
        assert doc == alone
        assert [s.score for s in doc.entities] == pytest.approx([s.score for s in alone.entities], abs=1e-3)


def test_the_fast_model_uses_a_fact_as_the_full_one_does(shipped):
    text, facts = "我刚看到蒲公英的消息", [("蒲公英", "类别", "歌手")]
    full = shipped("general-kgner").using(doubt=0).tag(text, facts=facts)
    for name in ("general-kgner", "general-fast"):
        doc = shipped(name).tag(text, facts=facts)
        assert triples(doc) == [("蒲公英", "PER")] and doc.entities[0].score == pytest.approx(full.entities[0].score)
    assert shipped("general-fast").tag("今天天气很好").readings[0].refined_indices == ()


def test_the_default_model_finds_names_in_everyday_text(shipped):
    docs = shipped("general-kgner").tag_many(["元气森林被曝裁员", "理想这个月卖得比蔚来多"])
    assert docs == shipped("general-kgner").using(doubt=0).tag_many(doc.text for doc in docs)
    assert triples(docs[0]) == [("元气森林", "ORG")]


def test_every_mention_of_a_repeated_name_is_tagged(shipped, shared):
    text = json.loads((shared / "inputs" / "matching" / "repeated-name.jsonl").read_bytes())["text"]
    assert triples(shipped("general-kgner").tag(text)) == [("高峰", "PER")] * 3


@pytest.mark.parametrize("name", ["general-kgner", "general-fast"])
def test_a_fact_that_is_switched_off_leaves_no_trace(shipped, name):
    tagger, text, fact = shipped(name), "他从白沙回来了", Fact("白沙", "类别", "小镇")
    doc, original = tagger.tag(text, facts=[fact]), tagger.tag(text)
    assert tagger.tag(text, facts=[fact], without=[fact]).to_dict() == original.to_dict()
    assert [effect.outcome for effect in tagger.explain(doc)] == ["same" if original.entities else "found"]


@pytest.mark.parametrize("label", ["PER", "ORG", "LOC"])
def test_a_tail_may_be_a_label(shipped, label):
    doc = shipped("general-kgner").tag("我刚看到蒲公英的消息", facts=[("蒲公英", "", label)])
    assert triples(doc) == [("蒲公英", label)]


def test_a_denial_leaves_a_longer_name_whole(shipped):
    for name in ("general-kgner", "general-open"):
        doc = shipped(name).tag("他在南京大学读书", facts=[("南京", "", "非实体")])
        assert triples(doc) == [("南京大学", "ORG")]


def test_emoji_stay_out_of_names(shipped):
    docs = shipped("general-kgner").tag_many(["今天和🎉王小明🐱去了上海🌹", "🎉🎉李华在苏州工作"])
    assert [[span.text for span in doc.entities] for doc in docs] == [["王小明", "上海"], ["李华", "苏州"]]


@pytest.mark.parametrize("name", GENERAL)
def test_recent_kinds_of_names(shipped, name):
    expected = {
        "据报道，Mark Zuckerberg昨天对此作出回应": [("Mark Zuckerberg", "PER")],
        "前总理约翰·基（John Key）表示支持": [("约翰·基", "PER"), ("John Key", "PER")],
        "Moto G54将于下月上市": [],
        "B站宣布裁员": [("B站", "ORG")],
    }
    assert {doc.text: triples(doc) for doc in shipped(name).tag_many(expected)} == expected


def test_labels_by_name_a_list_and_a_fact(shipped):
    tagger = shipped("general-open").using(labels={"DRUG": "药物", "DIS": "疾病"})
    assert triples(tagger.tag("他患有高血压，每天服用阿司匹林")) == [("高血压", "DIS"), ("阿司匹林", "DRUG")]
    text = "我刚看到蓝精灵的消息"
    assert triples(tagger.tag(text)) == []
    for fact in (
        Fact("蓝精灵", "", "DRUG", guess=True),
        Fact("蓝精灵", "类别", "药物"),
        Fact("蓝精灵", "类别", "药品"),
    ):
        assert triples(tagger.tag(text, facts=[fact])) == [("蓝精灵", "DRUG")]
    assert [effect.outcome for effect in tagger.explain(tagger.tag(text, facts=[("蓝精灵", "类别", "动画片")]))] == [
        "unfit"
    ]


def test_a_global_fact_leaves_a_longer_name_whole(shipped):
    tagger = shipped("general-open").knowing([Fact("公司", "类别", "机构")])
    assert triples(tagger.tag("他曾任职于海通证券有限公司")) == [("海通证券有限公司", "ORG")]


def test_a_fact_is_proved_to_be_the_reason(shipped):
    tagger = shipped("general-kgner")
    doc = tagger.tag(f"{OLD_LADY}，住在杭州的李明很高兴", facts=[("老妇人", "类别", "足球俱乐部")])
    effects = {effect.span.text: effect for effect in tagger.explain(doc)}
    assert {text: effect.outcome for text, effect in effects.items()} == {
        "老妇人": "found",
        "杭州": "same",
        "李明": "same",
    }
    ((fact, without),) = effects["老妇人"].causes
    assert fact == Fact("老妇人", "类别", "足球俱乐部")
    assert without < 0.5 < effects["老妇人"].span.score
    assert Span(0, 3, "ORG") not in tagger.tag(doc.text, without=[fact]).entities


@pytest.mark.parametrize("name", ["general-kgner", "general-fusion"])
def test_the_papers_examples_with_the_default_knowledge(shipped, name):
    docs = shipped(name).tag_many([OLD_LADY, "懂王又发推了", "一位老妇人在路边卖菜"])
    assert [triples(doc) for doc in docs] == [[("老妇人", "ORG")], [("懂王", "PER")], []]


@pytest.mark.parametrize("name", ["general-kgner", "general-fusion"])
def test_the_models_are_sensitive_to_evidence(shipped, name):
    result = listen(shipped(name), "dev")
    assert min(row["with"] for row in result.values()) >= 85
    assert result["neutral"]["without"] < 20


def test_checkpoints_are_small_and_have_cards():
    assert sum(path.stat().st_size for path in (ROOT / "checkpoints").rglob("*")) < 48_000_000
    for name in checkpoint.list_shipped_models():
        stored = checkpoint.Checkpoint.open(name)
        assert f"{stored.last_step['dev']['f1']:.2f}" in (stored.directory / "README.md").read_text(encoding="utf-8")


def test_wiki_kgner_reads_wikipedia_and_follows_a_users_fact(zhwiki):
    tagger, text = kgner.load("wiki-kgner"), "我刚看到蒲公英的消息"
    assert tagger.labels == ("PER", "ORG", "LOC", "WORK", "PRODUCT")
    doc = tagger.tag("周杰伦出新专辑了")
    assert triples(doc) == [("周杰伦", "PER")]
    assert [citation.evidence.source for citation in doc.citations] == ["周杰倫"]
    assert triples(tagger.tag(text, facts=[("蒲公英", "类别", "歌手")])) == [("蒲公英", "PER")]
    assert triples(tagger.tag(text, facts=[("蒲公英", "类别", "电影")])) == [("蒲公英", "WORK")]
