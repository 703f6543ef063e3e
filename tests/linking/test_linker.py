import json

import pytest

import kgner
from helpers import parse_markup
from kgner import InputError, Link, load_data
from kgner.linking.loading import open_linker

ARTICLES = {
    "林岚 (网球运动员)": "林岚是中国女子网球运动员，曾夺得法网女单冠军。",
    "林岚 (歌手)": "林岚是中国女歌手，代表作有歌曲《高原之夜》。",
    "青果": "青果是一种可以食用的水果。",
    "青果公司": "青果公司是一家生产手机和电脑的科技公司。",
    "江北区 (宁波市)": "江北区是浙江省宁波市的一个市辖区。",
    "江北区 (重庆市)": "江北区是重庆市的一个市辖区。",
    "星澜": "星澜是一家位于杭州的机械制造公司。",
    "日本": "日本是位于东亚的岛屿国家。",
    "南山大学": "南山大学，简称南大，是一所大学。",
}


@pytest.fixture(scope="module")
def export_spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "articles.jsonl"
    records = (
        {"id": str(number), "url": f"https://zh.wikipedia.org/wiki?curid={number}", "title": title}
        | {"text": f"{title}\n\n{lead}\n\n{'这一段只用来增加条目的长度。' * 150}"}
        for number, (title, lead) in enumerate(ARTICLES.items(), 1)
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return f"zhwiki:{path}"


@pytest.fixture
def terms(tmp_path):
    path = tmp_path / "terms.csv"
    rows = [
        "id,term,label",
        "D1,布洛芬,药物",
        "D1,芬必得,药物",
        "1,林岚（会计）,人名",
        "2,林岚（司机）,人名",
        "F1,青果,水果",
    ]
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


def list_link_names(spec, markup):
    return [span.link and span.link.name for span in open_linker(spec).link_document(parse_markup(markup)).entities]


@pytest.mark.parametrize(
    ("markup", "names"),
    [
        ("[林岚/PER]在法网决赛中夺得冠军。", ["林岚 (网球运动员)"]),
        ("[林岚/PER]在演唱会上唱了歌曲《高原之夜》。", ["林岚 (歌手)"]),
        ("我的同事[林岚/PER]今天请假。", [None]),
        ("[青果/ORG]发布了新手机。", ["青果公司"]),
        ("[青果/水果]很好吃。", ["青果"]),
        ("[重庆/LOC]的[江北区/LOC]下雨了。", [None, "江北区 (重庆市)"]),
        ("[江北区/LOC]下雨了。", [None]),
        ("[星澜/LOC]下雨了。", [None]),
        ("他明年访[日/LOC]。", ["日本"]),
        ("[星澜/ORG.NOM]是一家机械制造公司。", [None]),
        ("[杭州星澜机械有限公司/ORG]（简称星澜）是一家制造公司。", ["星澜", "星澜"]),
        ("[南方大药房/ORG]（简称[南大/ORG]）开在大学旁边。", [None, None]),
    ],
)
def test_label_and_context_choose_the_article(export_spec, markup, names):
    assert list_link_names(export_spec, markup) == names


def test_candidates_are_ranked_and_a_link_finds_its_entry(export_spec):
    linker = open_linker(export_spec)
    doc = linker.link_document(parse_markup("[林岚/PER]在法网决赛中夺得冠军。"))
    best, second = linker.rank_entries(doc, doc.entities[0])
    assert doc.entities[0].link == Link("1", "林岚 (网球运动员)", best.entry.url, round(best.score, 4))
    assert second.entry.name == "林岚 (歌手)" and best.score + second.score < 1
    assert linker.find_entry(doc.entities[0].link).definition == ARTICLES["林岚 (网球运动员)"]
    assert linker.find_entry(Link("1", "林岚")) is None


def test_a_tagger_links_to_the_ids_of_its_list(terms):
    tagger = kgner.load("dictionary", graph=terms)
    doc = tagger.tag("芬必得就是布洛芬", link=True)
    assert [(span.link.id, span.link.name, span.link.url) for span in doc.entities] == [("D1", "布洛芬", None)] * 2
    assert "link" not in tagger.tag("布洛芬").to_dict()["entities"][0]
    assert tagger.tag("布洛芬", labels={"DRUG": "药物"}, link=True).entities[0].link.id == "D1"


def test_context_chooses_among_the_entries_of_a_list(terms):
    docs = kgner.load("dictionary", graph=terms).tag_many(["司机林岚到了", "林岚到了"], link=True)
    assert docs[0].entities[0].link.id == "2"
    assert docs[1].to_dict()["entities"][0]["link"] is None


def test_a_list_precedes_wikipedia_unless_its_type_contradicts_the_label(terms, export_spec):
    markup = "[青果/ORG]卖手机，不卖[青果/水果]。"
    links = [span.link for span in open_linker(f"{export_spec}+{terms}").link_document(parse_markup(markup)).entities]
    assert [link.id for link in links] == ["4", "F1"]
    assert list_link_names(terms, markup) == [None, "青果"]


def test_a_graph_without_ids_links_by_head_and_alias_and_is_reread_when_changed(tmp_path):
    path = tmp_path / "graph.tsv"
    path.write_text("星澜机械\t类别\t公司\n星澜机械\t简称\t星机\n", encoding="utf-8")
    (span,) = open_linker(path).link_document(parse_markup("[星机/ORG]")).entities
    assert (span.link.id, open_linker(path).find_entry(span.link).definition) == ("星澜机械", "类别：公司；简称：星机")
    path.write_text("青禾\t类别\t公司\n", encoding="utf-8")
    assert list_link_names(path, "[星机/ORG]") == [None]


def test_a_model_without_a_list_links_to_zhwiki(tiny, zhwiki):
    assert kgner.load(tiny["bert"]).tag("我在杭州", link=True).entities[0].link.name == "杭州市"
    assert kgner.load(tiny["fusion"]).tag("我在杭州", link=True).entities[0].link.name == "杭州市"


@pytest.mark.parametrize(
    ("link", "message"), [("default", "no entries"), ("absent.csv", "absent.csv"), (3, "link cannot")]
)
def test_invalid_link_argument_is_rejected(terms, link, message):
    with pytest.raises(InputError, match=message):
        kgner.load("dictionary", graph=terms).tag("布洛芬", link=link)


def test_links_and_values_are_read_back(terms, tmp_path):
    doc = kgner.load("dictionary", graph=terms, values=True).tag("林岚买布洛芬花了12元", link=True)
    (tmp_path / "out.jsonl").write_text(json.dumps(doc.to_dict()))
    dataset = load_data(tmp_path / "out.jsonl")
    assert (dataset.docs[0].to_dict(), dataset.notes) == (doc.to_dict(), [])
