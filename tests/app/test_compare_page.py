"""The Compare page in a real browser."""

import csv
import json
import re
import threading
from html import unescape
from pathlib import Path
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from helpers import DOCS, downloaded, write_jsonl
from kgner import Doc, InputError, Span
from kgner.analysis.systems import EvaluationTask
from kgner_demo.pages import systems

GOLD = [*DOCS[:6], Doc("我在杭州", (Span(2, 4, "ORG"),))]
PARTIAL = [*GOLD[:2], *(Doc(doc.text) for doc in GOLD[2:])]


@pytest.fixture
def upload_docs(workspace, tmp_path):
    return lambda kind, name, docs: "uploads/" + workspace.store_upload(kind, write_jsonl(tmp_path / name, docs))


@pytest.fixture
def open_comparison(open_page, upload_docs):
    def open_with(data, a, b, **options):
        a, b = (
            upload_docs("predictions", n, s) if isinstance(s, list) else s for n, s in (("a.jsonl", a), ("b.jsonl", b))
        )
        return open_page(f"compare?data={upload_docs('data', 'test.jsonl', data)}&A={a}&B={b}", **options)

    return open_with


def pin_first_case(page):
    page.locator(".compare .listing .case").first.get_by_text("☆ Pin").click()
    return page.locator(".study textarea")


@pytest.mark.browser
def test_from_a_pinned_case_to_the_exported_file(open_comparison, browser, tiny):
    page = open_comparison(GOLD, PARTIAL, tiny["kgner"])
    expect(page.locator(".compare .listing .tabs button").first).to_have_text("Fixed4")
    expect(page.locator(".verdict-line")).to_contain_text("could be noise")
    low = page.locator(".compare table.scores tbody tr").last.locator("td").nth(4).inner_text().split()[0]
    assert float(low) <= 0
    expect(page.get_by_text("Show A's evidence")).to_have_count(0)
    page.get_by_role("button", name="Both wrong").click()
    expect(page.locator(".compare .listing .case")).to_have_count(1)
    pin_first_case(page).fill("标准答案 <b>有误</b> ≥")
    assert r"$\geq$" in downloaded(page, page.get_by_role("button", name="LaTeX")).read_text("utf-8")
    saved = downloaded(page, page.get_by_role("button", name="HTML"))
    with downloaded(page, page.get_by_role("button", name="Errors of B")).open(encoding="utf-8-sig") as file:
        assert [row["knowledge"] for row in csv.DictReader(file)] == ["idle"]

    offline = browser.new_context(offline=True).new_page()
    offline.set_content(saved.read_text("utf-8"))
    expect(offline.locator(".note")).to_have_text("标准答案 <b>有误</b> ≥")
    expect(offline.locator(".cited")).to_contain_text("杭州 · 类别 · 城市")
    expect(offline.locator("table")).to_contain_text("a.jsonl")
    assert offline.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True, True]


@pytest.mark.browser
def test_a_pin_keeps_its_data_and_scores_and_is_marked_when_outdated(open_comparison, upload_docs):
    dev = upload_docs("data", "dev.jsonl", PARTIAL)
    page = open_comparison(GOLD, PARTIAL, GOLD)
    expect(pin_first_case(page)).to_be_visible()
    page.locator(".compare [name=data]").select_option(dev)
    expect(page.locator(".verdict-line b")).to_have_text("-52.00")
    exported = downloaded(page, page.get_by_role("button", name="Markdown")).read_text("utf-8")
    assert "On test.jsonl, 7 texts." in exported and "+52.00" in exported and "-52" not in exported

    page.locator(".compare [name=data]").select_option("uploads/test.jsonl")
    expect(page.locator(".compare .listing").get_by_text("★ Unpin")).to_have_count(1)
    page.locator(".compare summary").click()
    page.locator(".compare [name=mapping]").fill("ORG=")
    page.keyboard.press("Enter")
    expect(page.locator(".study .case-source")).to_contain_text("has changed since this was pinned")
    expect(page.locator(".compare .listing").get_by_text("★ Unpin")).to_have_count(0)


@pytest.mark.browser
def test_a_note_survives_a_reload_a_failed_save_and_unpinning(open_comparison, workspace):
    page = open_comparison(GOLD, PARTIAL, GOLD)
    note = pin_first_case(page)
    note.press_sequentially("first")
    page.reload()
    expect(note).to_have_value("first")
    page.route("**/kgner/call", lambda route: route.abort())
    note.fill("second")
    expect(page.locator(".compare .message")).to_be_visible()
    page.reload()
    page.unroute("**/kgner/call")
    expect(note).to_have_value("second")
    page.locator(".study").get_by_text("★ Unpin").click()
    expect(page.locator(".study .unpinned")).to_contain_text("second")
    page.get_by_role("button", name="Pin again").click()
    expect(note).to_have_value("second")
    assert [pin.note for pin in workspace.pins.read_pinned()] == ["second"]


@pytest.mark.browser
def test_export_works_during_a_run(open_comparison, tiny, monkeypatch):
    page, release_event, run = open_comparison(GOLD, PARTIAL, GOLD), threading.Event(), EvaluationTask.run_system
    expect(pin_first_case(page)).to_be_visible()
    monkeypatch.setattr(
        EvaluationTask, "run_system", lambda *args, **kwargs: release_event.wait() and run(*args, **kwargs)
    )
    try:
        page.locator(".compare [name=B]").select_option(str(tiny["bert"]))
        expect(page.locator(".compare [data-part=waiting] progress")).to_be_visible()
        assert "b.jsonl" in downloaded(page, page.get_by_role("button", name="Markdown")).read_text("utf-8")
    finally:
        release_event.set()


@pytest.mark.browser
def test_same_name_uploads_are_distinct_and_a_seed_with_other_labels_is_rejected(
    open_comparison, upload_docs, tmp_path
):
    other_labels = upload_docs("predictions", "odd.jsonl", [Doc(doc.text, (Span(0, 2, "NAME"),)) for doc in GOLD])
    page = open_comparison(GOLD, PARTIAL, PARTIAL)
    for row, docs, name in ((0, PARTIAL, "pred.jsonl"), (1, GOLD, "pred-2.jsonl")):
        control = page.locator(".compare .system-row").nth(row).locator("[type=file]").first
        control.set_input_files(write_jsonl(tmp_path / "pred.jsonl", docs))
        expect(page.locator(".compare table.scores tbody th").nth(row)).to_contain_text(name)
    expect(page.locator(".verdict-line b")).to_have_text("+52.00")
    page.get_by_label("Average with another run…").last.select_option(other_labels)
    expect(page.locator(".compare .message")).to_contain_text("not seeds of one system")
    page.locator(".compare .system-row .chip").click()
    expect(page.locator(".verdict-line b")).to_have_text("+52.00")


@pytest.mark.browser
def test_hotkeys_judge_disagreements_until_the_result_is_conclusive(open_comparison, open_page, workspace):
    texts = [Doc(f"我在杭州{number}号", fields={"id": number}) for number in range(40)]
    page = open_comparison(texts, texts, [Doc(doc.text, (Span(2, 4, "LOC"),)) for doc in texts])
    expect(page.locator(".overall .verdict-line")).to_contain_text("They differ on 40 of 40 texts")
    judged = page.locator(".estimate header .hint")
    page.keyboard.press("0")
    expect(judged).to_have_text("Judged: 1 of 40")
    page.keyboard.press("z")
    for count in range(40):
        expect(judged).to_have_text(f"Judged: {count} of 40")
        if page.locator(".conclusive").count():
            break
        key = page.locator(".judge .choices button", has_text="杭州").get_attribute("data-key")
        # As a Chinese input method sends it.
        page.evaluate("code => dispatchEvent(new KeyboardEvent('keydown', {key: 'Process', code}))", f"Digit{key}")
    assert 5 < count < 12
    expect(page.locator(".lead")).to_contain_text("B is right more often than A")

    page.locator(".disagreement-groups .bar-row", has_text="LOC").click()
    expect(page.locator(".compare .listing h2")).to_have_text("LOC")
    expect(pin_first_case(page)).to_be_visible()
    assert f"B has {count} right" in downloaded(page, page.get_by_role("button", name="Markdown")).read_text("utf-8")
    records = downloaded(page, page.get_by_role("button", name="Judgments")).read_text("utf-8").splitlines()
    assert [[answer["right"] for answer in json.loads(line)["answers"]] for line in records] == [[False, True]] * count

    second_tab = open_page(page.locator(".compare [data-link]").get_attribute("data-link").removeprefix("#"))
    expect(second_tab.locator(".compare .listing h2")).to_have_text("LOC")
    expect(second_tab.locator(".estimate header .hint")).to_have_text(f"Judged: {count} of 40")
    second_tab.get_by_role("button", name="Send to a project").click()
    expect(second_tab.locator(".annotate .sentence")).to_contain_text("我在杭州")
    (project,) = workspace.list_projects().values()
    drafts = [(entry.finished, entry.doc.entities, "id" in entry.doc.fields) for entry in project.list_entries()]
    assert drafts == [(False, (Span(2, 4, "LOC"),), True)] * count


def test_the_dictionary_baseline_uses_the_other_systems_term_list(call, upload_docs, workspace, tiny, tmp_path):
    (tmp_path / "terms.csv").write_text("杭州,地名\n", "utf-8")
    terms = "uploads/" + workspace.store_upload("graph", tmp_path / "terms.csv")
    state = {
        "data": upload_docs("data", "d.jsonl", DOCS),
        "A": str(tiny["bert"]),
        "B": str(tiny["kgner"]),
        "B_source": terms,
    }
    reply = call("compare", "add_baseline", state)
    assert "A: dictionary@terms.csv</th><td>100.00</td><td>12.33" in reply["parts"]["scores"]
    assert "C: kgner@terms.csv" in reply["parts"]["scores"]


@pytest.fixture
def state(upload_docs):
    """The page state for two prediction files on labelled data."""
    files = {"data": ("data", GOLD), "A": ("predictions", PARTIAL), "B": ("predictions", GOLD)}
    return {field: upload_docs(kind, f"{field}.jsonl", docs) for field, (kind, docs) in files.items()}


@pytest.mark.parametrize(
    "fields",
    [
        {"data": "uploads/gone"},
        {"data": "projects/gone:test"},
        {"A": "uploads/gone"},
        {"A": "runs/gone"},
        {"A": "dictionary", "A_source": "uploads/gone"},
        {"seeds": {"A": ["uploads/gone"]}},
    ],
)
def test_an_unavailable_selection_is_reported_and_nothing_is_scored(call, state, fields):
    reply = call("compare", "", state | fields)
    assert re.match(r"There is no \S*gone\S* here", reply["problem"])
    assert "gone" in reply["parts"]["choose"] and "scores" not in reply["parts"]


def test_a_link_to_other_data_of_the_same_name_shows_no_scores(call, state, workspace):
    (fingerprint,) = re.findall(r"fingerprint=(\w+)", call("compare", "", state)["parts"]["choose"])
    assert "+52.00" in call("compare", "", state | {"fingerprint": fingerprint})["parts"]["scores"]
    write_jsonl(workspace.list_uploads("data")["data.jsonl"], PARTIAL)
    parts = call("compare", "", state | {"fingerprint": fingerprint})["parts"]
    assert "different contents" in parts["scores"] and "<table" not in parts["scores"] and "sentences" not in parts


def find_arguments(reply, part, action):
    """Return the arguments of the first button that calls `action`."""
    return json.loads(unescape(re.search(f'data-do="{action}" data-given="(.*?)"', reply["parts"][part])[1]))


def test_unjudged_sentences_name_no_system_while_a_disagreement_is_shown(call, state):
    state |= {"gold": False}
    reply = call("compare", "pin_case", state, **find_arguments(call("compare", "", state), "sentences", "pin_case"))
    for part in ("sentences", "study"):
        assert "<i>?</i>" in reply["parts"][part] and "<i>A</i>" not in reply["parts"][part]
    revealed = call("compare", "", state | {"blind": False})["parts"]
    assert "<i>A</i>" in revealed["sentences"] and 'data-do="save_judgment"' not in revealed["judge"]


def test_a_pinned_disagreement_is_exported_with_the_latest_verdict(call, state):
    state |= {"gold": False}
    reply = call("compare", "pin_case", state, **find_arguments(call("compare", "", state), "sentences", "pin_case"))
    for _ in range(3):
        reply = call("compare", "save_judgment", state, **find_arguments(reply, "judge", "save_judgment"))
    exported = Path(call("compare", "export_study", {"data": "typed"}, file_format="md")["download"]["path"]).read_text(
        "utf-8"
    )
    assert "of 3 judged" in exported and "snapshot" in exported


@pytest.mark.browser
def test_a_typed_sentence_under_one_model_with_two_graphs(open_page, tiny):
    page = open_page(f"compare?data=typed&A={tiny['kgner']}&B={tiny['kgner']}", "zh-CN", width=375)
    page.locator(".compare [name=A_source]").select_option("none")
    page.locator(".compare [name=text]").fill("我在杭州")
    page.keyboard.press("Enter")
    expect(page.locator(".typed .cited")).to_have_text("B杭州 · 类别 · 城市")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.browser
def test_shipped_cells_are_offered_only_for_their_split(open_page, shared):
    page = open_page("compare?data=weibo:test&A=cell:weibo/bert&B=cell:weibo/kgner")
    expect(page.locator(".compare table")).to_contain_text("B: cell:weibo/kgner")
    expect(page.locator(".compare .listing .case").first).to_be_visible()
    page.locator(".compare [name=data]").select_option("examples")
    expect(page.locator(".compare [name=A] option", has_text="cell:")).to_have_count(0)


def test_a_cell_is_loaded_once_for_many_draws(call, shared, monkeypatch):
    open_cell = Mock(wraps=systems.load_cell)
    monkeypatch.setattr(systems, "load_cell", open_cell)
    state = {"data": "weibo:test", "A": "cell:weibo/bert", "B": "cell:weibo/kgner"}
    for listed in ("fixed", "broken"):
        assert "B: cell:weibo/kgner" in call("compare", "", state | {"listed": listed})["parts"]["scores"]
    assert open_cell.call_count == 2


@pytest.mark.browser
def test_system_rows_line_up(open_comparison, tiny):
    page = open_comparison(GOLD, PARTIAL, tiny["kgner"])
    expect(page.locator(".compare .verdict-line")).to_be_visible()
    for control in ("[name=A], .compare [name=B]", ".seeds"):
        a, b = (element.bounding_box() for element in page.locator(f".compare {control}").all())
        assert (a["x"], a["width"]) == (b["x"], b["width"])


def test_a_hub_model_is_added_without_a_restart(call, state, registry, tiny, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *args, **kwargs: str(tiny["bert"]))
    for name in ("_settings_by_model", "_configured_checkpoints"):  # other tests share the registry
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    assert "B: my-model" in call("compare", "add_hub_model", state, value=" me/my-model ")["parts"]["scores"]
    for path in (str(tiny["kgner"]), "checkpoints/general-bert", "../model", "llm:m"):
        assert "not a Hub model id" in call("compare", "add_hub_model", state, value=path)["problem"]
    monkeypatch.setattr(registry, "public", True)
    with pytest.raises(InputError, match="public mode"):
        registry.add_hub_model("me/other")
