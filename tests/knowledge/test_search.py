import json

import pytest

from kgner import Passage
from kgner.knowledge.keywords import build_search_query
from kgner.knowledge.retrieval import MAX_PASSAGE_LENGTH, rerank_passages, retrieve_passages, select_user_passages
from kgner.knowledge.sources import open_search


def build_corpus(tmp_path, *texts):
    (tmp_path / "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
    return open_search(tmp_path / "corpus.txt").source


def test_without_a_keyword_the_sentence_is_the_query(tmp_path):
    retrieval = retrieve_passages("懂王又发推了", build_corpus(tmp_path, "今天下雨", "懂王是一个外号"), 3)
    assert retrieval.keywords == ()
    assert "懂王" in retrieval.query
    assert [passage[:2] for passage in retrieval.passages] == [("懂王是一个外号", "corpus.txt:2")]


def test_the_query_keeps_the_names_that_textrank_drops():
    keywords, words = build_search_query("C罗加盟尤文图斯")
    assert set(keywords) == {"加盟", "尤文图斯"}
    assert "C罗" in words


def test_top_k_are_returned_without_the_sentence_itself(tmp_path):
    search = build_corpus(tmp_path, "广州塔开放夜场参观", "廣州塔在珠江边", "广州很热", "欢迎参观")
    retrieval = retrieve_passages("广州塔开放夜场参观", search, 1)
    assert [passage.text for passage in retrieval.passages] == ["廣州塔在珠江边"]
    assert len(retrieval.dropped) == 3


def test_an_empty_corpus_retrieves_nothing(tmp_path):
    assert retrieve_passages("他加入了星澜社", build_corpus(tmp_path), 3).passages == ()


def test_reranking_few_hits_puts_unrelated_passages_last():
    ranked = rerank_passages("懂王", [Passage("下雨"), *(Passage(f"懂王来了{n}") for n in range(9)), Passage("…")])
    assert [passage.score > 0 for passage in ranked] == [True] * 9 + [False] * 2


def test_a_long_passage_is_split_and_nothing_of_it_is_lost():
    text = "".join(f"第{n}句话在这里。" for n in range(60)) + "懂王是外号。"
    retrieval = select_user_passages("懂王来了", [text], 1)
    assert "懂王" in retrieval.passages[0].text
    assert sum(len(passage.text) for passage in retrieval.passages + retrieval.dropped) == len(text)
    assert max(len(passage.text) for passage in retrieval.dropped) <= MAX_PASSAGE_LENGTH


def test_directory_of_mixed_files(tmp_path):
    (tmp_path / "a.txt").write_text("杭州有西湖\n", encoding="gbk")
    (tmp_path / "b.jsonl").write_text('{"text": "杭州产茶", "title": "茶"}\n{"id": 1}\n', encoding="utf-8")
    (tmp_path / "c.json").write_text(json.dumps({"data": [{"title": "城", "paragraphs": [{"context": "杭州是省会"}]}]}))
    opened_search = open_search(tmp_path)
    assert {passage.source for passage in opened_search.source.search(["杭州"], 9)} == {"a.txt:1", "茶", "城"}
    assert [note.split(": ")[0] for note in opened_search.summary.skipped] == ["b.jsonl:2"]


def test_the_control_reads_unrelated_passages_and_always_the_same(tmp_path):
    build_corpus(tmp_path, *(f"第{n}篇" for n in range(99)))
    search = open_search(f"shuffled:{tmp_path / 'corpus.txt'}").source
    assert len(retrieve_passages("懂王来了", search, 3).passages) == 3
    assert (
        retrieve_passages("懂王来了", search, 3)
        == retrieve_passages("懂王来了", search, 3)
        != retrieve_passages("下雨了", search, 3)
    )


@pytest.mark.slow
def test_the_default_search_omits_similar_dictionary_words():
    retrieval = retrieve_passages("他从鹅厂辞职后，在杭州开了一家咖啡馆。", open_search("default").source, 3)
    assert {passage.text[:2] for passage in retrieval.passages} == {"鹅厂", "杭州"}
