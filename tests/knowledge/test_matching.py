"""Terms match across spellings and line wraps, and not across separate words."""

import json

import pytest

import kgner
from kgner.inputs.label_descriptions import parse_chinese_labels, parse_labels
from kgner.knowledge.keywords import build_search_query, extract_search_terms
from kgner.text.normalization import normalize_text


@pytest.mark.parametrize(
    ("term", "mention"),
    [
        ("青岛", "⻘岛"),
        ("青岛", "⾭岛"),
        ("马龙", "⻢⻰"),
        ("华为（中国）", "华为(中国)"),
        ("华为(中国)", "华为 （中国）"),
        ("卡尔·马克思", "卡尔．马克思"),
        ("卡尔.马克思", "卡尔･马克思"),
        ("Ⅲ期肺癌", "iii期肺癌"),
        ("III期肺癌", "Ⅲ期肺癌"),
        ("γ-干扰素", "γ\u2011干扰素"),
        ("γ-干扰素", "γ\u2212干扰素"),
        ("C罗", "C 罗"),
        ("New York", "new  york"),
        ("南京 大学", "南京 大学"),
        ("张三", "张\u3000三"),
        ("西安", "西\u200b安"),
    ],
)
def test_term_matches_another_spelling(term, mention):
    doc = kgner.load("dictionary", graph="none").tag(f"㈱：{mention}。", facts=[(term, "名称")])
    assert [span.text for span in doc.entities] == [mention]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("北京", "河北 京剧"),
        ("北京", "河北\u3000京剧"),
        ("北京", "北\t京"),
        ("北京", "河北\n京剧"),
        ("therapy", "the rapy"),
        ("I期", "Ⅲ期"),
        ("Ⅱ期", "III期"),
        ("3·15", "3.15元"),
    ],
)
def test_term_does_not_match_other_words(term, text):
    assert kgner.load("dictionary", graph="none").tag(text, facts=[(term, "名称")]).entities == ()


@pytest.mark.slow
def test_model_input_has_no_fact_across_whitespace(taggers):
    for text, fact_count in (("河北 京剧", 0), ("河北京剧", 1)):
        assert len(taggers["kgner"].using(graph="none").tag(text, facts=[("北京", "城市")]).citations) == fact_count


@pytest.mark.slow
def test_default_graph_segments_at_whitespace():
    doc = kgner.load("dictionary", labels="LOC").tag("其 中国")
    assert [span.text for span in doc.entities] == ["中国"]


def test_search_ignores_radicals_and_line_wraps():
    assert extract_search_terms("⻢龙在哈\n尔滨") == extract_search_terms("马龙在哈尔滨")
    assert build_search_query("⻢龙在哈\n尔滨") == build_search_query("马龙在哈尔滨")


def test_shared_inputs_with_the_dictionary(shared):
    directory = shared / "inputs" / "matching"
    tagger = kgner.load("dictionary", graph=directory / "terms.csv")
    expected_counts = {"radicals.txt": [2, 0], "spellings.txt": [1] * 5, "whitespace.txt": [0]}
    for name, counts in expected_counts.items():
        lines = (directory / name).read_text(encoding="utf-8").splitlines()
        assert [len(doc.entities) for doc in tagger.tag_many(lines)] == counts
    names = ["中国工商银行北京朝阳门支行", "王建国", "浙江省", "杭州市"]
    text = json.loads((directory / "hard-wrapped.jsonl").read_bytes())["text"]
    assert [
        normalize_text(span.text) for span in tagger.tag(text, facts=[(name, "名称") for name in names]).entities
    ] == names


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("药物 疾病\u3000症状", ["药物", "疾病", "症状"]),
        ("药物；疾病;症状\n部位 剂量", ["药物", "疾病", "症状", "部位", "剂量"]),
        ("PER LOC", ["PER", "LOC"]),
        ("DRUG = 药物 DIS=疾病", ["DRUG", "DIS"]),
        ("work of art=作品, home town", ["work of art", "home town"]),
        ("APP=手机 App", ["APP"]),
    ],
)
def test_label_separators(text, expected):
    assert list(parse_labels(text)) == expected


@pytest.mark.slow
def test_open_model_rejects_labels_without_a_chinese_description(taggers):
    with pytest.raises(kgner.InputError, match=r"drug, disease\. .* drug=药物"):
        taggers["open"].using(labels="drug,disease,症状")
    assert parse_chinese_labels("person,drug=药物") == {"person": "人名", "drug": "药物"}


def test_dictionary_reports_labels_without_terms(tmp_path, caplog):
    (tmp_path / "terms.csv").write_text("泰诺,药物\n", encoding="utf-8")
    tagger = kgner.load("dictionary", graph=tmp_path / "terms.csv", labels="drug,disease")
    with pytest.raises(kgner.InputError, match=r"no term for these labels: drug, disease\. Its types include: 药物"):
        tagger.tag_many(["泰诺"])
    assert len(tagger.using(labels="drug=药物,disease").tag("泰诺").entities) == 1
    assert "no term for these labels: disease." in caplog.text
    assert len(tagger.knowing([kgner.Fact("流感", "", "disease")]).tag("流感").entities) == 1


@pytest.mark.slow
def test_default_model_tags_radicals_and_wrapped_names(shared, shipped):
    directory, tagger = shared / "inputs" / "matching", shipped("general-kgner")
    radical_line = (directory / "radicals.txt").read_text(encoding="utf-8").splitlines()[1]
    assert tagger.tag(radical_line).entities == tagger.tag("韦东明从齐齐哈尔飞到厦门。").entities != ()
    text = json.loads((directory / "hard-wrapped.jsonl").read_bytes())["text"]
    expected = ["中国工商银行北京朝阳\n门支行", "王建\n国", "浙江省", "杭\n州市"]
    assert [span.text for span in tagger.tag(text).entities] == expected
    assert [span.text for span in tagger.tag("张三\n李四\n王五").entities] == ["张三", "李四", "王五"]
