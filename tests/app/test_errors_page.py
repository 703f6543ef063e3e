"""The Errors page in a real browser."""

import json
import re
from dataclasses import replace
from html import unescape

import pytest
from playwright.sync_api import expect

from helpers import DOCS, downloaded, write_jsonl
from kgner import Doc, Fact, Span
from kgner.annotation import facts, importing
from kgner.cli import main
from kgner.data.formats import Dataset, Entry
from kgner_demo.render.scoring import hash_text

MARKUP = '<img src=x onerror="document.title=1">${1+1}'
GOLD = [*DOCS[:6], Doc("我在杭州", (Span(2, 4, "ORG"),)), Doc(MARKUP, (Span(0, 4, "PER"),)), DOCS[0]]


def upload_file(page, caption, path):
    page.locator(".errors label.file", has_text=caption).locator("input").set_input_files(path)
    expect(page.locator(".errors option:checked", has_text=path.name)).to_have_count(1)


@pytest.fixture
def open_errors(open_page, workspace, tmp_path):
    """Opens the page for the documents `gold`, and a model name or predicted documents."""

    def open_with(gold, system, **fields):
        data = workspace.store_upload("data", write_jsonl(tmp_path / "gold.jsonl", gold))
        if isinstance(system, list):
            system = "uploads/" + workspace.store_upload("predictions", write_jsonl(tmp_path / "pred.jsonl", system))
        return open_page(
            f"errors?data=uploads/{data}&system={system}" + "".join(f"&{k}={v}" for k, v in fields.items())
        )

    return open_with


def locate_f1(page):
    return page.locator(".errors .tile b").last


@pytest.mark.browser
def test_from_a_cell_to_its_sentence_its_evidence_and_its_correction(open_errors, workspace, tiny, tmp_path, capsys):
    page = open_errors(GOLD, tiny["kgner"])
    expect(page.locator(".errors .scores header .hint")).to_contain_text("9 sentences")
    expect(page.locator(".errors .scores header .hint")).to_contain_text("(fp32)")
    main(["eval", "--model", str(tiny["kgner"]), str(tmp_path / "gold.jsonl"), "--json"])
    result = json.loads(capsys.readouterr().out)
    expect(page.locator(".tile").last).to_have_text(
        "{:.2f}F1{:.1f}–{:.1f}".format(result["f1"], *result["intervals"]["f1"])
    )
    assert MARKUP in "".join(page.locator(".errors .flow :is(.plain, b)").all_text_contents())
    assert (page.title(), page.locator(".errors img").count()) == ("kgner", 0)
    assert "我在杭州,wrong_type" in downloaded(page, page.locator(".chart-kinds [data-do]")).read_text("utf-8-sig")

    page.get_by_role("button", name="Confusion").click()
    page.get_by_label("Gold ORG, predicted LOC").click()
    expect(page.locator(".errors .listing h2")).to_have_text("Gold ORG, predicted LOC")
    case = page.locator(".errors .case")
    expect(case).to_be_in_viewport()
    expect(page.locator(".errors .cell.selected")).to_be_in_viewport()
    expect(case.locator(".focus .bar")).to_have_text(["ORG", "LOC"])
    chars, bars = (
        case.locator(part).evaluate_all("all => all.map(n => n.getBoundingClientRect().left)")
        for part in (".focus b", ".bar")
    )
    assert bars == [chars[0]] * 2
    case.get_by_text("Show evidence").click()
    expect(page.locator(".tagged")).to_contain_text("我在杭州")
    expect(page.locator(".rows [name=tail]")).to_have_value("城市")

    page.go_back()
    case.get_by_text("Edit the gold labels").click()
    expect(page.locator(".annotate .sentence")).to_contain_text("我在杭州")
    (copy,) = workspace.list_projects().values()
    assert copy.list_finished_docs() == GOLD  # with its repeat, so that the copy scores as the original does


@pytest.mark.browser
def test_a_suggested_mapping_applies_and_is_reset_for_the_next_system(open_errors, tiny, tmp_path):
    labels = {"PER": "PER.NAM", "LOC": "GPE.NAM", "ORG": "ORG.NAM"}
    weibo = [Doc(doc.text, tuple(replace(s, label=labels[s.label]) for s in doc.entities)) for doc in DOCS[:2]]
    page = open_errors([*weibo, Doc("我在杭州", (Span(0, 1, "PER.NOM"), Span(2, 4, "GPE.NAM")))], tiny["bert"])
    page.get_by_role("button", name="Use this mapping").click()
    expect(locate_f1(page)).to_have_text("100.00")
    expect(page.locator(".errors .remarks")).to_have_text("Gold entities that the mapping excludes: 1, of PER.NOM.")

    missed = [*weibo, Doc("我在杭州", (Span(2, 4, "GPE.NAM"),))]
    upload_file(page, "Upload predictions", write_jsonl(tmp_path / "theirs.jsonl", missed))
    expect(locate_f1(page)).to_have_text("93.33")
    expect(page.locator(".errors [name=mapping]")).to_have_value("")
    expect(page.get_by_role("button", name="Use this mapping")).to_have_count(0)
    expect(page.locator(".errors .case")).to_have_count(1)
    expect(page.get_by_text("Show evidence")).to_have_count(0)


@pytest.mark.browser
def test_missing_predictions_are_scored_as_empty_on_request(open_errors):
    gold = [replace(doc, fields={"id": f"n{index}"}) for index, doc in enumerate(DOCS[:3])]
    page = open_errors(gold, gold[:0:-1])
    expect(page.locator(".errors .message")).to_contain_text(
        "no prediction for 1 of the 3 texts; the first is text 1 (id n0)"
    )
    page.get_by_role("button", name="Score them as empty").click()
    expect(locate_f1(page)).to_have_text("80.00")
    expect(page.locator(".errors .remarks")).to_contain_text("scored as empty: 1")
    expect(page.locator(".errors .case footer .hint")).to_have_text("#1 · id n0")


@pytest.mark.browser
def test_ill_formed_tags_are_read_by_a_named_rule_and_the_other_is_offered(open_errors, tmp_path):
    page = open_errors([Doc("我在杭州", (Span(0, 1, "PER"), Span(2, 4, "LOC")))], [Doc("我在杭州")])
    (tmp_path / "tool.bio").write_text("我 B-PER\n在 O\n杭 I-LOC\n州 I-LOC\n", "utf-8")
    upload_file(page, "Upload predictions", tmp_path / "tool.bio")
    expect(locate_f1(page)).to_have_text("100.00")
    expect(page.locator(".errors .remarks")).to_contain_text("the conlleval rule")
    page.get_by_role("button", name="Use strict").click()
    expect(locate_f1(page)).to_have_text("66.67")


@pytest.mark.browser
def test_one_click_adds_a_fact_and_shows_what_it_fixes_and_breaks(open_errors, workspace, tmp_path):
    (tmp_path / "terms.csv").write_text("杭州,地名\n", "utf-8")
    gold = [
        Doc("荣耀在杭州", (Span(0, 2, "ORG"), Span(3, 5, "LOC"))),
        Doc("荣耀发布了手机", (Span(0, 2, "ORG"),)),
        Doc("这是我的荣耀"),
    ]
    page = open_errors(
        gold, "dictionary", system_source="uploads/" + workspace.store_upload("graph", tmp_path / "terms.csv")
    )
    page.get_by_role("button", name="Make it a fact").first.dblclick()
    expect(page.locator(".errors .fact-action").first).to_have_text("With the fact:fixes 2breaks 1")
    page.reload()
    expect(locate_f1(page)).to_have_text("50.00")
    expect(page.locator(".error-facts")).to_contain_text("F1 goes from 50.00 to 85.71")
    expect(page.locator(".error-facts")).to_contain_text("not a test score")
    page.locator(".error-facts li .filter").click()
    expect(page.locator(".errors .case .outcomes")).to_have_text(["荣耀Broken", "荣耀Fixed", "荣耀Fixed"])
    saved = downloaded(page, page.get_by_role("button", name="Graph file ↓"))
    assert saved.read_text("utf-8-sig").split() == ["head,relation,tail", "荣耀,类别,机构"]
    page.get_by_label("Remove the fact about 荣耀").click()
    expect(page.get_by_role("button", name="Make it a fact")).to_have_count(2)
    page.get_by_role("button", name="Add facts for all missed names").click()
    expect(page.locator(".errors .message")).to_contain_text("New facts: 1.")
    expect(page.locator(".error-facts")).to_contain_text("F1 goes from 50.00 to 85.71")


def test_an_open_model_uses_the_data_labels_or_explicit_descriptions(call, workspace, tiny, tmp_path):
    data = workspace.store_upload(
        "data", write_jsonl(tmp_path / "gold.jsonl", [Doc("我在杭州", (Span(2, 4, "城市"),))])
    )
    state = {"data": f"uploads/{data}", "system": str(tiny["open"]), "chart": "labels"}
    reply = call("errors", "", state)
    assert "problem" not in reply and not reply["parts"]["labels"] and "城市" in reply["parts"]["chart"]
    assert "has the labels CITY" in call("errors", "", state | {"labels": "CITY=城市"})["problem"]


def test_a_project_is_scored_without_unfinished_texts_or_facts_made_from_test(call, workspace):
    key = workspace.create_project("p")
    project = workspace.list_projects()[key]
    finished = [Entry(Doc(f"我在{city}", (Span(2, 4, "LOC"),))) for city in ("杭州", "成都")]
    importing.import_dataset(project, Dataset("d", entries=[*finished, Entry(Doc("他在杭州"), finished=False)]))
    facts.add_fact(project, Fact("杭州", "类别", "LOC"), "train")
    facts.add_fact(project, Fact("成都", "类别", "LOC"), "test")
    state = {"data": f"projects/{key}", "system": "dictionary", "system_source": "project"}
    scores = call("errors", "", state)["parts"]["scores"]
    assert "<b>66.67</b>" in scores and "Unfinished texts are excluded: 1." in scores
    tag_state = call("errors", "show_evidence", state, index=0, text_hash=hash_text(finished[0].doc))["go"]["state"]
    assert [fact.head for fact in tag_state["edits"]["facts"]] == ["杭州"]
    assert (
        "have changed"
        in call("errors", "correct_gold", state, index=1, text_hash=hash_text(finished[0].doc))["problem"]
    )


@pytest.mark.slow
def test_a_shipped_models_seen_names_are_those_of_its_public_data(call, shared):
    parts = call("errors", "", {"system": "general-bert", "chart": "slices"})["parts"]
    assert "Seen in training" in "".join(parts.values())


def test_a_corrected_copy_is_offered_once_it_differs(call, workspace, tmp_path):
    gold = [Doc("我在杭州", (Span(2, 4, "ORG"),))]
    data = workspace.store_upload("data", write_jsonl(tmp_path / "gold.jsonl", gold))
    system = workspace.store_upload("predictions", write_jsonl(tmp_path / "pred.jsonl", gold))
    state = {"data": f"uploads/{data}", "system": f"uploads/{system}"}
    reply = call("errors", "correct_gold", state, index=0, text_hash=hash_text(gold[0]))
    assert not reply["parts"]["copy"]
    ((key, project),) = workspace.list_projects().items()
    (sentence,) = project.get_sentences([reply["go"]["state"]["at"]])
    project.save_annotation(sentence, replace(sentence.annotation, spans={}))
    prompt = call("errors", "", state)["parts"]["copy"]
    assert "Score the corrected copy" in prompt and f"projects/{key}" in prompt


@pytest.mark.parametrize("chart", ["kinds", "labels", "evidence", "slices", "confusion", "calibration"])
def test_each_chart_filters_the_sentences(call, workspace, tiny, tmp_path, chart):
    data = workspace.store_upload("data", write_jsonl(tmp_path / "gold.jsonl", GOLD))
    state = {"data": f"uploads/{data}", "system": str(tiny["kgner"]), "chart": chart}
    html = call("errors", "", state)["parts"]["chart"]
    filters = re.findall(r'data-set="([^"]*)" data-reveal="sentences"(?! disabled)', html)
    assert f"chart-{chart}" in html and filters
    for fields in map(json.loads, map(unescape, set(filters))):
        reply = call("errors", "", state | fields)
        assert "<article" in reply["parts"]["sentences"] and "facet" not in reply["state"]
