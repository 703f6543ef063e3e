"""The Tag page's term lists, entity table and freshness, without a browser."""

import csv
import os
import re
import shutil
from html import unescape
from pathlib import Path
from unittest.mock import Mock

import docx
import pytest
from gradio.utils import get_upload_folder

from helpers import DOCS, local_server, write_jsonl
from kgner import Fact
from kgner.knowledge.graph_files import read_facts
from kgner.tagging.what_if import EvidenceEdits, may_differ
from kgner_demo import term_lists
from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.frame.page import JobPendingError
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.pages import PAGES
from kgner_demo.pages.tag_state import get_first_example, load_examples
from kgner_demo.wikipedia_fetcher import WIKIPEDIA_MODEL


@pytest.fixture
def write_upload(tmp_path):
    """Write a file into the upload directory, and return its path in a list."""
    directory = Path(get_upload_folder()) / f"test-{os.getpid()}-{tmp_path.name}"
    directory.mkdir(parents=True, exist_ok=True)

    def write_file(name, text, encoding="utf-8"):
        (directory / name).write_text(text, encoding=encoding)
        return [str(directory / name)]

    yield write_file
    shutil.rmtree(directory)


@pytest.fixture
def tab(call):
    """A tab on the Tag page, which keeps its state as the browser does."""

    def send_action(action="", **arguments):
        response = call("tag", action, send_action.state, **arguments)
        send_action.state |= response["state"]
        return response

    send_action.state = {"model": "dictionary", "graph": "none"}
    return send_action


def get_spans(response):
    return re.findall(r'data-span="\[(\d+),(\d+),"(.*?)"\]"', unescape(response["parts"]["result"]))


def get_table_rows(response):
    rows = re.findall(r"<tr[^>]* data-set.*?</tr>", response["parts"]["entities"])
    return [re.sub(r"(<[^>]*>)+", " ", row).split() for row in rows]


def test_a_dropped_list_gives_the_labels_and_can_be_edited_searched_and_downloaded(tab, write_upload, call):
    tab.state["text"] = "他吃了布洛芬和泰诺，还是头痛"
    response = tab("upload_terms", files=write_upload("terms.txt", "布洛芬\t药物\n头痛\t症状\n", "gbk"))
    assert tab.state["labels"] == "药物,症状" and get_spans(response) == [("3", "6", "药物"), ("12", "14", "症状")]
    response = tab("save_term", head="泰诺", relation="", tail="药物")
    assert len(get_spans(response)) == 3 and "terms.txt stays as it was" in response["notes"][0]
    tab("save_term", term=["头痛", "", "症状", True], head="头痛", relation="", tail="非实体")
    assert get_spans(tab("delete_term", term=["布洛芬", "", "药物", True])) == [("7", "9", "药物")]
    assert "no longer in the list" in tab("delete_term", term=["布洛芬", "", "药物", True])["problem"]
    tab.state["term_search"] = "泰"
    assert "泰诺" in (html := tab()["parts"]["terms"]) and "头痛" not in html
    download_path = Path(tab("download_terms")["download"]["path"])
    assert [fact[:4] for fact in read_facts(download_path, [])] == [
        ("泰诺", "", "药物", True),
        ("头痛", "", "非实体", True),
    ]
    assert "terms-edited.csv" in call("files")["parts"]["uploads"]


def test_terms_without_a_type_get_the_single_typed_label(tab, write_upload):
    tab.state |= {"text": "他在玩原神", "labels": "游戏,公司"}
    assert tab("upload_terms", files=write_upload("games.txt", "原神\n王者荣耀\n"))["problem"].startswith(
        "games.txt: the words have no"
    )
    tab.state["labels"] = "GAME=游戏"
    assert get_spans(tab("upload_terms", files=write_upload("games.txt", "原神\n王者荣耀\n"))) == [("3", "5", "GAME")]


@pytest.mark.parametrize("guesses", [(True, True), (False, False), (True, False)])
def test_an_edited_list_reads_back_as_it_was_written(tmp_path, guesses):
    heads = ('=1+1,"甲"', "#乙")
    facts = [Fact(head, "" if guess else "类别", "药物", guess) for head, guess in zip(heads, guesses, strict=True)]
    suffix, text = term_lists.serialize_facts(facts)
    (path := tmp_path / f"list{suffix}").write_text(text, encoding="utf-8", newline="")
    assert term_lists.read_term_list(path).facts == facts


def test_a_non_entity_fact_removes_an_entity_and_an_unsupported_fact_is_reported(tab):
    tab.state |= {"text": "他吃了苹果", "labels": "药物"}
    assert "No label fits this fact" in tab("save_evidence", head="苹果", tail="水果")["parts"]["result"]
    assert get_spans(tab("save_evidence", evidence=["苹果", "", "水果", False], head="苹果", tail="药物")) == [
        ("3", "5", "药物")
    ]
    assert get_spans(tab("save_evidence", evidence=["苹果", "", "药物", False], head="苹果", tail="非实体")) == []


def test_the_entity_table_merges_separates_and_opens_mentions(tab, write_upload):
    facts = "上财,类别,机构\n上海财经大学,类别,机构\n上财,简称,上海财经大学\n财大,类别,机构\n"
    tab.state["labels"] = "机构"
    tab("upload_terms", files=write_upload("facts.csv", facts))
    texts = "id,text\na,上海财经大学又叫上财\nb,我在财大\nc,今天真热\nd,他考上了上财\n"
    response = tab("open_files", files=write_upload("texts.csv", texts))
    assert get_table_rows(response) == [["上财", "上海财经大学", "机构", "3", "2"], ["财大", "机构", "1", "1"]]
    assert [
        row[-2:] for row in get_table_rows(tab("merge_entities", target=["上财", "机构"], other=["财大", "机构"]))
    ] == [["4", "3"]]
    tab("separate_name", name=["上海财经大学", "机构"])
    with Path(tab("download_entities")["download"]["path"]).open(encoding="utf-8-sig") as file:
        rows = [(row["text"], row["aliases"], row["mentions"]) for row in csv.DictReader(file)]
    assert rows == [("上财", "财大", "3"), ("上海财经大学", "", "1")]
    assert ["今天", "机构", "1", "1"] in get_table_rows(tab("save_evidence", head="今天", tail="机构"))
    tab.state |= {"document": 3, "mention": 4}
    assert 'class="entity selected"' in tab()["parts"]["result"] and get_spans(tab()) == [("4", "6", "机构")]


def test_an_upload_replaces_the_models_graph_unless_both_are_requested(tab, write_upload, registry, tiny, monkeypatch):
    monkeypatch.setitem(registry.default_sources, "graph", "default")
    tab.state = {"model": str(tiny["kgner"]), "text": "老妇人和星澜社"}
    response = tab("upload_terms", files=write_upload("bands.csv", "星澜社,乐队\n"))
    assert "bands.csv replaces the model's graph, default." in unescape(response["parts"]["input"])
    assert re.findall('name="head" value="([^"]+)"', response["parts"]["panels"]) == ["星澜社"]
    tab.state["keeps_model_graph"] = True
    response = tab()
    assert "bands.csv is used together with" in response["parts"]["input"]
    assert re.findall('name="head" value="([^"]+)"', response["parts"]["panels"]) == ["老妇人", "星澜社"]


def test_documents_are_opened_together_and_an_unreadable_one_is_reported(tab, write_upload):
    tab("upload_terms", files=write_upload("cities.csv", "杭州,城市\n"))
    (word_path,) = write_upload("report.docx", "")
    document = docx.Document()
    document.add_paragraph("杭州很美")
    document.save(word_path)
    assert get_spans(tab("open_files", files=[word_path])) == [("0", "2", "城市")]
    broken_pdf = write_upload("broken.pdf", "no PDF")
    assert tab("open_files", files=broken_pdf)["problem"].startswith("broken.pdf: ")
    assert tab.state["file"] == "uploads/report.jsonl"
    document.save(word_path)  # an action deletes its uploads
    broken_pdf = write_upload("broken.pdf", "no PDF")
    markup_files = [*write_upload("a.html", "<p>去<b>杭州</b></p>"), *write_upload("b.md", "# **杭州**")]
    response = tab("open_files", files=[word_path, *broken_pdf, *markup_files])
    assert get_table_rows(response) == [["杭州", "城市", "3", "3"]]
    assert response["notes"][0].startswith("broken.pdf: ")


def test_only_texts_that_an_edit_can_affect_are_tagged_again():
    fact = Fact("iPhone", "", "产品")
    assert may_differ("新的IPHONE", EvidenceEdits(), EvidenceEdits((fact,))) and not may_differ(
        "新的手机", EvidenceEdits(), EvidenceEdits((fact,))
    )
    assert may_differ("新的手机", EvidenceEdits(), EvidenceEdits(passages=("一段话",)))


def test_passages_for_earlier_sentences_displace_no_retrieved_passage(tab, tiny):
    tab.state = {"model": str(tiny["fusion"]), "text": "李明在杭州"}
    for passage in ("蒲公英唱歌", "星澜社演出", "老妇赢球"):
        response = tab("save_evidence", passage=passage)
    passages = re.findall(r'name="passage" value="([^"]+)"', response["parts"]["panels"])
    assert sorted(passages) == ["李明住在北京", "杭州是一座城市"]


def test_a_file_edited_inside_a_corpus_directory_is_read_again(tiny, tmp_path):
    (tmp_path / "corpus" / "inner").mkdir(parents=True)
    (file := tmp_path / "corpus" / "inner" / "a.txt").write_text("杭州是城市\n", encoding="utf-8")
    registry = ModelRegistry([model := str(tiny["fusion"])], search=str(tmp_path / "corpus"))
    first, original_stat = registry.get_tagger(model), file.stat()
    file.write_text("杭州是公司\n", encoding="utf-8")
    os.utime(file, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))  # as a copy that keeps the time does
    second = registry.get_tagger(model)
    assert second.fingerprint != first.fingerprint
    assert [citation.evidence.text for citation in second.tag("我在杭州").citations] == ["杭州是公司"]


def test_an_upload_never_replaces_another_and_is_offered_on_every_page(
    call, write_upload, registry, tmp_path, monkeypatch
):
    def render_page(page):
        return PageDispatcher(registry, PAGES).handle_request(
            PageRequest(page=page, state={"model": "dictionary", "graph": "none"})
        )["parts"]

    monkeypatch.setattr(
        "kgner_demo.frame.page.Page.get_job_result", Mock(side_effect=JobPendingError)
    )  # the lists need no model
    labelled = write_jsonl(tmp_path / "labelled.jsonl", DOCS).read_text()
    for text in (labelled, labelled, labelled.partition("\n")[2]):
        response = call("files", "upload", kind="data", files=write_upload("gold.jsonl", text))
    assert re.findall('class="name">(.*?)<', response["parts"]["uploads"]) == ["gold-2.jsonl", "gold.jsonl"]
    call("annotate", "create", value="mine", name="mine")
    for page in ("tag", "annotate", "train", "errors", "compare"):
        assert "gold-2.jsonl" in "".join(render_page(page).values()), page
    call("files", "delete", kind="data", name="gold-2.jsonl")
    assert "gold-2" not in call("files")["parts"]["uploads"]


def test_a_third_party_tagger_has_no_evidence_panels(tmp_path, workspace, monkeypatch):
    message = {"role": "assistant", "content": '{"entities": [{"text": "布洛芬", "label": "药物"}]}'}
    with local_server(lambda _: {"choices": [{"message": message, "finish_reason": "stop"}]}) as server:
        monkeypatch.setenv("KGNER_LLM_URL", server.url)
        dispatcher = PageDispatcher(ModelRegistry(["llm:small"]), PAGES)
        request = PageRequest(page="tag", state={"model": "llm:small", "labels": "药物", "text": "他吃了布洛芬"})
        while (response := dispatcher.handle_request(request)).get("waiting"):
            pass
    assert get_spans(response) == [("3", "6", "药物")] and not response["parts"]["panels"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("title", "name", "label"),
    [("A drug", "二甲双胍", "药物"), ("A game", "瓦", "游戏"), ("A product", "小棕瓶", "PRODUCT")],
)
def test_the_examples_with_labels_find_the_entity_that_they_describe(tab, title, name, label):
    response = tab("open_example", index=[example["title"]["en"] for example in load_examples()].index(title))
    assert (name, label) in [
        (tab.state["text"][int(start) : int(end)], span_label) for start, end, span_label in get_spans(response)
    ]


@pytest.mark.slow
def test_a_new_tab_opens_the_first_example_of_the_default_model(call, monkeypatch):
    assert get_first_example(WIKIPEDIA_MODEL)["group"] == "wikipedia"
    monkeypatch.setattr(ModelRegistry, "default_model", "general-open")
    state = call("tag")["state"]
    assert (state["model"], state["text"]) == ("general-open", get_first_example("general-open")["text"])
