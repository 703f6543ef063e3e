import gc
import json
import shutil
import subprocess
import sys
import warnings

import pytest

import kgner
from helpers import triples
from kgner import InputError
from kgner.analysis.prediction import Prediction
from kgner.knowledge.graph import Graph, query_graphs
from kgner.knowledge.retrieval import retrieve_passages
from kgner.knowledge.source_specs import make_spec_absolute
from kgner.knowledge.sources import open_graph, open_search
from kgner.knowledge.wikipedia import get_wikipedia_index, is_wikipedia_indexed, open_wikipedia_index
from kgner.knowledge.wikipedia.articles import DisambiguationPage, NameKind, RawArticle, parse_article
from kgner.tagging.loading import open_tagger
from kgner.text.normalization import normalize_with_offsets
from wikipedia_export import ARTICLES, ENTITY_COUNT, encode_json_lines


def find_facts(spec, text):
    sentence, offsets = normalize_with_offsets(text, 0, len(text))
    matches = query_graphs(sentence, offsets, [open_graph(spec).source], 4)
    return {text[offsets[start] : offsets[end - 1] + 1]: facts for start, end, facts in matches}


def parse_title(title):
    return parse_article(RawArticle(**next(article for article in ARTICLES if article["title"] == title)))


def test_an_article_is_parsed_into_names_and_a_clean_lead():
    singer, film = parse_title("周杰倫"), parse_title("泰坦尼克号 (电影)")
    assert singer.names == {"周杰伦": NameKind.TITLE, "Jay Chou": NameKind.LATIN}
    assert singer.lead == "周杰伦，台湾男歌手、音乐人。"
    assert (film.name, film.qualifier, film.lead) == (
        "泰坦尼克号",
        "电影",
        "《泰坦尼克号》是一部1997年的美国爱情电影。",
    )
    assert film.names["铁达尼号"] == NameKind.ALIAS
    assert isinstance(parse_title("斑马军团"), DisambiguationPage)
    assert parse_title("浙江省城市列表") is None


@pytest.mark.slow
def test_a_fact_is_a_gazetteer_match_with_its_article(zhwiki):
    (fact,) = find_facts("zhwiki", "我在听周杰倫的歌")["周杰倫"]
    assert (fact.tail, fact.guess, fact.source, fact.url) == ("歌手", True, "周杰倫", ARTICLES[1]["url"])
    assert list(Graph.from_facts([fact])) == [fact]


def test_senses_compete_and_a_disambiguation_page_gives_aliases(zhwiki):
    index = open_wikipedia_index("zhwiki")
    senses = index.get_competing_senses(index.find_name_id("長江七號"))
    assert {index.get_entity(sense.entity_index).title for sense in senses} == {"长江七号 (电影)", "长江七号 (游戏)"}
    assert senses[0].probability >= senses[1].probability
    assert [index.get_entity(sense.entity_index).id for sense in index.find_senses("斑马军团")] == ["10"]
    assert index.find_senses("没有这个名字") == []
    assert index.entity_count == ENTITY_COUNT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("读卡尔．马克思的书", ["卡尔．马克思"]),
        ("读·卡尔·马克思·的书", ["卡尔·马克思"]),
        ("听JAY CHOU的歌", ["JAY CHOU"]),
        ("听Ja ychou的歌", []),
        ("听jaychous的歌", []),
        ("去过北京 大学毕业了", []),
        ("他考上了北京大学", ["北京大学"]),
    ],
)
def test_names_match_as_in_other_graphs(zhwiki, text, expected):
    assert list(find_facts("zhwiki", text)) == expected


@pytest.mark.parametrize("template", ["{}+zhwiki", "zhwiki+{}"])
def test_a_users_entry_wins_in_a_join(zhwiki, tmp_path, template):
    (terms := tmp_path / "terms.csv").write_text("周杰伦,客户\n小蓝瓶,产品\n", encoding="utf-8")
    spec, text = template.format(terms), "周杰伦在北京大学喝小蓝瓶"
    tails = {name: [fact.tail for fact in facts] for name, facts in find_facts(spec, text).items()}
    assert (tails["周杰伦"], tails["小蓝瓶"]) == (["客户"], ["产品"])
    assert "北京大学" in tails
    joined, shuffled = open_graph(spec), open_graph(f"shuffled:{spec}")
    assert joined.summary.size == ENTITY_COUNT + 2
    assert joined.summary.fingerprint == open_graph(f"{terms}+zhwiki").summary.fingerprint
    assert joined.summary.fingerprint != shuffled.summary.fingerprint
    assert find_facts(f"shuffled:{spec}", text).keys() == tails.keys()
    assert get_wikipedia_index(joined.source).directory == open_wikipedia_index().directory
    assert get_wikipedia_index(shuffled.source) is None
    assert ("小蓝瓶", "产品") in triples(kgner.load("dictionary", graph=spec).tag(text))


@pytest.mark.slow
def test_the_shuffled_controls_are_repeatable_and_unrelated(zhwiki):
    text = "周杰伦在北京大学读卡尔·马克思"
    facts, shuffled_facts = find_facts("zhwiki", text), find_facts("shuffled:zhwiki", text)
    assert facts.keys() == shuffled_facts.keys()
    assert facts != shuffled_facts == find_facts("shuffled:zhwiki", text)
    search, control = open_search("zhwiki"), open_search("shuffled:zhwiki")
    assert search.summary.fingerprint != control.summary.fingerprint
    assert len(retrieve_passages("今天真热", control.source, 3).passages) == 3


def test_the_dictionary_tagger_takes_wikipedias_types(zhwiki):
    tagger = kgner.load("dictionary", graph="zhwiki", labels=["歌手"])
    assert triples(tagger.tag("周杰伦去了北京大学")) == [("周杰伦", "歌手")]
    assert "歌手" in kgner.load("dictionary", graph="zhwiki").labels


def test_a_names_own_article_is_the_first_passage(zhwiki):
    text = "周杰伦说想看一部香港科幻喜剧电影"
    first, *others = retrieve_passages(text, open_search("zhwiki").source, 3).passages
    assert (first.source, first.url) == ("周杰倫", ARTICLES[1]["url"])
    assert others[0].source == "长江七号 (电影)"
    assert others[0].score > first.score


def test_excluding_a_passage_keeps_the_others_in_order(zhwiki, taggers):
    tagger, text = taggers["fusion"].using(search="zhwiki", k=3), "周杰伦说想看一部香港科幻喜剧电影"
    passages = next(tagger.preprocessor.preprocess(text)).retrieval.passages
    filtered = next(tagger.preprocessor.exclude_evidence([passages[1].text]).preprocess(text)).retrieval.passages
    assert (filtered[0].text, filtered[0].url) == (passages[0].text, passages[0].url)
    assert passages[1].text not in [passage.text for passage in filtered]


@pytest.mark.slow
def test_a_users_export_is_indexed_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "a+b.jsonl").write_bytes(encode_json_lines(ARTICLES[:2]) + b"{broken\n")
    spec = "zhwiki:a+b.jsonl"
    assert make_spec_absolute(f"shuffled:{spec}", "graph") == f"shuffled:zhwiki:{path}"
    assert not is_wikipedia_indexed(spec)
    summary = open_graph(spec).summary
    assert (summary.name, summary.size, len(summary.skipped)) == (spec, 2, 1)
    assert is_wikipedia_indexed(spec)
    assert open_search(spec).summary.fingerprint == summary.fingerprint
    path.write_bytes(encode_json_lines(ARTICLES[:3]))
    assert open_graph(spec).summary.size == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "there is no export here"),
        (b"", "no article about an entity"),
        (b'<doc id="1">\ntext\n</doc>\n', "pass --json"),
        (b'{"name": "x"}\n', 'export:1: expected a record with "title"'),
        (b"PAR1 truncated", "cannot be read"),
    ],
)
def test_an_unusable_export_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "export").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_graph(f"zhwiki:{tmp_path / 'export'}")


def test_an_export_whose_titles_are_too_short_to_match_is_searchable(tmp_path):
    (tmp_path / "export").write_bytes(encode_json_lines([{"title": "水", "text": "水是一种液体。"}]))
    assert find_facts(f"zhwiki:{tmp_path}", "喝水") == {}
    assert [hit.source for hit in open_search(f"zhwiki:{tmp_path}").source.search(["液体"], 3)] == ["水"]


@pytest.mark.slow
def test_the_database_is_closed_with_its_index(zhwiki):
    with warnings.catch_warnings(record=True, action="always") as caught:
        find_facts("zhwiki", "周杰伦")
        gc.collect()
    assert not [warning for warning in caught if "unclosed database" in str(warning.message)]


@pytest.mark.slow
def test_reading_imports_no_builder(zhwiki):
    code = (
        "import json, sys; from kgner.knowledge.sources import open_graph;"
        "open_graph('zhwiki'); print(json.dumps([*sys.modules]))"
    )
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert {"scipy", "pyarrow", "torch", "kgner.knowledge.wikipedia.builder"}.isdisjoint(modules)


@pytest.mark.slow
def test_the_real_sample(shared):
    spec = f"zhwiki:{shared / 'data' / 'zhwiki-sample'}"
    index, search = open_wikipedia_index(spec), open_search(spec)
    assert (index.entity_count > 500, search.summary.skipped) == (True, [])
    entities = map(index.get_entity, range(index.entity_count))
    assert not [entity.title for entity in entities if "-{" in entity.definition or "<br" in entity.definition]


@pytest.mark.parametrize(("trained_name", "expected"), [("zhwiki", True), ("zhwiki-2023", False)])
def test_only_a_change_of_the_same_export_is_reported(zhwiki, tiny, tmp_path, caplog, trained_name, expected):
    config_path = shutil.copytree(tiny["kgner"], tmp_path / "model") / "config.json"
    config = json.loads(config_path.read_bytes())
    config["model"]["graph"] = "zhwiki"
    config["steps"][-1]["knowledge"]["name"] = trained_name
    config_path.write_text(json.dumps(config))
    open_tagger(config_path.parent)
    assert ("has changed" in caplog.text) == expected


def test_stored_predictions_keep_articles_and_older_ones_still_open():
    citations = [
        [0, 2, {"head": "杭州", "relation": "是", "tail": "城市", "guess": True}],
        [
            0,
            2,
            {"text": "杭州是城市。", "source": "杭州市", "score": 1.0, "url": "https://zh.wikipedia.org/wiki?curid=1"},
        ],
    ]
    stored = Prediction.from_record("杭州", [[], citations, None, 0.0, {}]).to_record()[1]
    assert stored == [[0, 2, citations[0][2] | {"source": "", "url": ""}], citations[1]]
