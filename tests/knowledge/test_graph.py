import pytest

from kgner import Doc, Fact, InputError, Span
from kgner.inputs.config import ModelConfig
from kgner.inputs.coverage import measure_coverage
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.knowledge.graph import Graph
from kgner.knowledge.sources import open_graph

FACTS = [Fact("杭州", "类别", "城市"), Fact("李明", "职业", "歌手")]


def test_a_short_row_is_reported_with_its_line_also_from_the_index(tmp_path, caplog):
    path = tmp_path / "graph.tsv"
    path.write_text("杭州\t类别\t城市\r\n李明\t歌手\r\n", encoding="gbk")
    for _ in range(2):
        caplog.clear()
        assert list(open_graph(path).source) == FACTS[:1]
        assert "graph.tsv:2: expected 3 columns" in caplog.text


def test_file_without_a_valid_row_raises(tmp_path):
    (tmp_path / "words").write_text("杭州\n李明\n", encoding="utf-8")
    with pytest.raises(InputError, match="words:1"):
        open_graph(tmp_path / "words")


def test_a_changed_file_or_a_damaged_index_is_indexed_again(tmp_path):
    path = tmp_path / "graph.tsv"
    for tail in ("城市", "省会"):
        path.write_text(f"杭州\t类别\t{tail}\n", encoding="utf-8")
        assert [fact.tail for fact in open_graph(path, tmp_path).source] == [tail]
    for index in tmp_path.glob("graph-*/entries"):
        index.write_bytes(b"junk")
    assert [fact.tail for fact in open_graph(path, tmp_path).source] == ["省会"]


def find_injected_facts(text, graph_facts, user_facts=()):
    reader = GraphPreprocessor(ModelConfig("kgner"), graph=Graph.from_facts(graph_facts, is_user_graph=False))
    return [
        str(branch.fact)
        for reading in reader.with_text_evidence(user_facts).preprocess(text)
        for branch in reading.tree.branches
    ]


def test_type_relations_rank_first_then_file_order_without_duplicates():
    rows = [("省", "浙江"), ("省", "浙江"), ("湖", "西湖"), ("类别", "城市")]
    assert find_injected_facts("杭州", [Fact("杭州", *row) for row in rows]) == [
        "杭州 · 类别 · 城市",
        "杭州 · 省 · 浙江",
    ]


def test_longest_head_wins_unless_a_user_fact_overlaps():
    graph_facts = [Fact("南京", "", "城市"), Fact("南京大学", "", "高校")]
    assert find_injected_facts("南京大学", graph_facts) == ["南京大学 · 高校"]
    assert find_injected_facts("南京大学", graph_facts, [Fact("大学", "", "词")]) == ["南京 · 城市", "大学 · 词"]
    assert find_injected_facts("南京", graph_facts, [Fact("南京", "", "烟")]) == ["南京 · 烟"]


def test_spellings_match_each_other_but_not_inside_a_latin_word():
    graph_facts = [Fact("廣州", "", "城市"), Fact("东莞", "", "城市"), Fact("AI", "", "技术")]
    assert find_injected_facts("广州和東莞 email ａｉ", graph_facts) == ["廣州 · 城市", "东莞 · 城市", "AI · 技术"]


def test_a_shuffled_graph_keeps_heads_and_tails_but_not_their_pairs(tmp_path):
    path = tmp_path / "graph.tsv"
    path.write_text("".join(f"头{n}\t是\t尾{n}\n" for n in range(50)), encoding="utf-8")
    original, shuffled = (list(open_graph(f"{prefix}{path}").source) for prefix in ("", "shuffled:"))
    assert [fact.head for fact in original] == [fact.head for fact in shuffled]
    assert sorted(fact.tail for fact in original) == sorted(fact.tail for fact in shuffled)
    assert len(set(original) & set(shuffled)) < 5


def test_coverage():
    docs = [Doc("李明在杭州", (Span(0, 2, "PER"), Span(3, 5, "LOC"))), Doc("下雨")]
    assert measure_coverage(GraphPreprocessor(ModelConfig("kgner"), graph=Graph.from_facts(FACTS[:1])), docs) == (
        2,
        1,
        2,
        1,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("hownet", 52_576), ("medical-kg", 13_864), ("dbpedia-zh", 70_414)])
def test_public_graphs(shared, name, size):
    assert 0.99 * size <= open_graph(name).summary.size <= size
