import pytest

from kgner import Fact
from kgner.knowledge.dictionaries import get_dictionary_versions
from kgner.knowledge.graph import query_graphs
from kgner.knowledge.sources import open_graph, open_search
from kgner.text.normalization import normalize_with_offsets

pytestmark = pytest.mark.slow  # the first use of each default graph indexes it


def find_fact_strings(text, graph="default"):
    sentence, offsets = normalize_with_offsets(text, 0, len(text))
    return [str(match.facts[0]) for match in query_graphs(sentence, offsets, [open_graph(graph).source], 1)]


def test_default_graph_has_gazetteer_entries_and_asserted_facts():
    facts = set(open_graph("default").source)
    assert {Fact("杭州", "", "地名", guess=True), Fact("老妇人", "类别", "足球俱乐部")} <= facts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("言传身教，立德育人，今天上午多云，学校的资源很多", []),
        ("邓小平访问伊拉克和联合国", ["邓小平 · 人名", "伊拉克 · 地名", "联合国 · 机构"]),
        ("其中国有企业", []),
        ("他从杭州师范附属小学回到杭州", ["杭州 · 地名"]),
        ("他在臺灣", ["台湾 · 地名"]),
        ("不懂王又看老妇人家", ["懂王 · 类别 · 美国政治人物", "老妇人 · 类别 · 足球俱乐部"]),
        ("", []),
    ],
)
def test_only_whole_names_match(text, expected):
    assert find_fact_strings(text) == expected


def test_a_joined_graph_keeps_the_boundaries_for_the_default_words_alone(tmp_path):
    (tmp_path / "own.tsv").write_text("有企\t是\t词\n", encoding="utf-8")
    assert find_fact_strings("其中国有企业", f"default+{tmp_path / 'own.tsv'}") == ["有企 · 是 · 词"]
    assert find_fact_strings("其中国有企业", "shuffled:default") == []


def test_segmentation_equals_jiebas():
    import jieba

    segmenter = open_graph("default").source.segmenter
    for text in ("南京市长江大桥昨天正式通车", "结婚的和尚未结婚的都来了", "他说的确实在理"):
        assert [text[a:b] for a, b in segmenter.segment_sentence(text).items()] == jieba.lcut(text, HMM=False)


def test_legacy_default_is_unchanged():
    assert find_fact_strings("其中国有企业", "default-1")[0] == "中国 · 地名"
    if get_dictionary_versions() != ["0.8.2.1", "0.42.1", "1.2.0"]:
        pytest.skip("the dictionaries are not those of kgner 0.1")
    graph, search = open_graph("default-1").summary, open_search("default-1").summary
    assert (graph.size, graph.fingerprint) == (146_432, "0a27e08bc5d52508")
    assert (search.size, search.fingerprint) == (146_448, "fe904029372f98b4")
