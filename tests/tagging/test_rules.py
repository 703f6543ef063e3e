import pytest

import kgner
from kgner import InputError
from kgner.tagging.values import find_values


@pytest.fixture(scope="module")
def value_tagger():
    return kgner.load("dictionary", graph="none", values=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("于2023年8月16日发布", "2023年8月16日=2023-08-16"),
        ("二〇二三年十二月一日", "二〇二三年十二月一日=2023-12-01"),
        ("𠮷 8 月 16 日消息", "8 月 16 日=XXXX-08-16"),
        ("２０２３年７月份", "２０２３年７月份=2023-07"),
        ("2023-08-16 18:24:57", "2023-08-16=2023-08-16|18:24:57=18:24:57"),
        ("1998年出生", "1998年=1998"),
        ("下午三点半和晚上12点", "下午三点半=15:30|晚上12点=00:00"),
        ("5日10时50分", "10时50分=10:50"),
        ("营收2879亿元人民币", "2879亿元人民币=287900000000 CNY"),
        ("融资1.5萬億美元", "1.5萬億美元=1500000000000 USD"),
        ("一万二千三百元", "一万二千三百元=12300 CNY"),
        ("罚款三万日元", "三万日元=30000 JPY"),
        ("售价$1,299.50", "$1,299.50=1299.5 USD"),
        ("人民币300万元", "人民币300万元=3000000 CNY"),
        ("增长7.6%，占百分之三十", "7.6%=0.076|百分之三十=0.3"),
        ("从3%-5%降到-2%", "3%=0.03|5%=0.05|-2%=-0.02"),
    ],
)
def test_values_are_normalized(value_tagger, text, expected):
    assert "|".join(f"{span.text}={span.value}" for span in value_tagger.tag(text).entities) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2月30日",
        "3个月",
        "快一点",
        "三四百元",
        "数十亿元",
        "1990年代",
        "25:61",
        "一元化",
        "五月天",
        "1亿5000万元",
        "9" * 5000 + "元",
    ],
)
def test_estimates_and_lookalikes_have_no_value(text):
    assert list(find_values(text)) == []


def test_patterns_run_beside_a_model(tiny):
    base, tagger = kgner.load(tiny["kgner"]), kgner.load(tiny["kgner"], patterns={"WORK": "《.+?》", "X": "州"})
    assert tagger.labels == (*base.labels, "WORK", "X") and tagger.fingerprint != base.fingerprint
    assert tagger.tag("我在杭州") == base.tag("我在杭州")  # the model's entity is longer than the match
    doc = tagger.tag("《我在杭州》", threshold=0.5, facts=[("杭州", "LOC")], batch_size=1)
    assert [(span.text, span.label, span.score) for span in doc.entities] == [("《我在杭州》", "WORK", 1.0)]
    assert [effect.span for effect in tagger.explain(doc)] == list(doc.entities)
    assert [span.label for span in tagger.using(patterns={"CITY": "杭州"}).tag("我在杭州").entities] == ["CITY"]


def test_an_invalid_pattern_is_rejected_on_loading(tiny):
    with pytest.raises(InputError, match="not a valid regular expression"):
        kgner.load(tiny["bert"], patterns={"A": "("})
