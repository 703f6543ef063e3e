"""The Annotate page in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from annotating import (
    ARTICLE,
    create_project,
    drag_select,
    get_label_ids,
    get_spans,
    press_keys,
    wait_for_saved_spans,
    wait_for_sentence,
)
from helpers import DOCS, downloaded, triples, write_jsonl
from kgner import Doc, Fact, Span
from kgner.annotation import facts, labels, team
from kgner.data.formats import Entry
from kgner.training.runs import TrainingRun


@pytest.fixture
def open_editor(open_page, workspace):
    def open_project_page(*texts, width=1280, model=""):
        project = create_project(workspace, "p", *texts, model=model)
        return wait_for_sentence(open_page("annotate", width=width), 1), project

    return open_project_page


def rename_label(page, old, new):
    page.locator(f'.label-row [name=name][value="{old}"]').fill(new)
    page.keyboard.press("Enter")
    expect(page.locator(f'.label-row [name=name][value="{old}"]')).to_have_count(0)


@pytest.mark.browser
def test_offsets_are_exact_around_emoji_and_across_a_wrap(open_editor):
    page, project = open_editor("👨‍👩‍👧𠮷野家 <b>在</b>\n杭州", "山" * 300, width=420)
    drag_select(page, 5, 7)
    press_keys(page, "1")
    drag_select(page, 19, 18)
    press_keys(page, "2")
    drag_select(page, 0, 0)
    press_keys(page, "2")
    assert wait_for_saved_spans(page, project) == {
        ("𠮷野家", "PER", "made"),
        ("杭州", "LOC", "made"),
        ("👨‍👩‍👧", "LOC", "made"),
    }
    press_keys(page, "Enter")
    expect(page.locator(".sentence span")).to_have_count(300)
    top_offsets = page.locator(".sentence span").evaluate_all("all => all.map(unit => unit.offsetTop)")
    wrap_index = top_offsets.count(top_offsets[0])
    drag_select(page, wrap_index - 2, wrap_index + 3)
    press_keys(page, "2")
    assert wait_for_saved_spans(page, project, 2)
    assert list(project.get_sentence(2).annotation.spans) == [
        (wrap_index - 2, wrap_index + 4, get_label_ids(project)["LOC"])
    ]
    assert wrap_index < 30 and page.evaluate("document.documentElement.scrollWidth") <= 420


@pytest.mark.browser
def test_each_edit_by_keyboard_also_under_an_input_method(open_editor):
    page, project = open_editor("李明在杭州工作", "第二句")
    for keys, expected in (
        ("ArrowRight Shift+ArrowRight 1", ("李明", "PER")),
        ("Shift+ArrowRight ] 2", ("明在", "LOC")),
        ("Control+z Control+z", ("李明在", "PER")),
        ("Control+y ArrowDown Delete Control+z", ("明在", "PER")),
    ):
        press_keys(page, keys)
        assert wait_for_saved_spans(page, project) == {(*expected, "made")}
    drag_select(page, 2, 4, relative_x=0.9)
    assert wait_for_saved_spans(page, project) == {("明在杭州", "PER", "made")}

    devtools = page.context.new_cdp_session(page)
    for key, code, shift in (
        ("Process", "Digit2", 0),
        ("【", "BracketLeft", 0),
        ("Process", "KeyF", 8),
        ("Process", "KeyN", 8),
    ):
        event = {"type": "rawKeyDown", "key": key, "code": code, "windowsVirtualKeyCode": 229, "modifiers": shift}
        devtools.send("Input.dispatchKeyEvent", event)
    expect(page.locator(".note")).to_be_focused()
    devtools.send("Input.imeSetComposition", {"text": "kan", "selectionStart": 3, "selectionEnd": 3})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    devtools.send("Input.insertText", {"text": "看"})
    page.keyboard.type(" 12")
    press_keys(page, "Enter Shift+S")
    assert wait_for_saved_spans(wait_for_sentence(page, 2), project) == {("李明在杭州", "LOC", "made")}
    annotation = project.get_sentence(1).annotation
    assert (annotation.status, annotation.flagged, annotation.note) == ("skipped", True, "看 12")
    press_keys(page, "Control+z")
    expect(page.locator(".badges")).to_have_text("#1to do⚑ flagged")


@pytest.mark.browser
def test_undo_reaches_across_a_rename_a_merge_and_a_deleted_label(open_editor):
    page, project = open_editor("我在杭州", "杭州和杭州", "杭州话")
    drag_select(page, 2, 3)
    press_keys(page, "1 Delete")
    wait_for_saved_spans(page, project)
    page.locator(".label-row button.count").first.click()
    expect(page.locator(".palette button")).to_have_count(1)
    page.locator(".sentence").focus()
    press_keys(page, "Control+z")
    assert wait_for_saved_spans(page, project) == {("杭州", "PER", "made")}
    expect(page.locator(".palette button")).to_have_count(2)

    press_keys(page, "Shift+A")
    page.locator(".panel [type=checkbox]").nth(2).uncheck()
    page.get_by_role("button", name="Label these").click()
    expect(page.locator(".label-row .count").first).to_have_text("3")
    rename_label(page, "PER", "LOC")
    expect(page.locator(".items .swatch")).to_have_text("LOC")
    page.locator("[data-command=undo]").click()
    expect(page.locator(".label-row .count")).to_have_text("1")
    page.get_by_role("button", name="Make a fact").click()
    expect(page.locator(".project-facts")).to_contain_text("杭州 · 类别 · 地名")


@pytest.mark.browser
def test_two_tabs_lose_nothing(open_editor, open_page):
    first, project = open_editor("李明在杭州", "王芳在北京", *["我们在杭州"] * 6)
    second = wait_for_sentence(open_page("annotate"), 1)
    drag_select(first, 0, 1)
    press_keys(first, "1")
    rename_label(first, "LOC", "地名")
    press_keys(second, "Shift+F")
    expect(second.locator(".items b")).to_have_text("李明")
    assert project.get_sentence(1).annotation.flagged and get_spans(project) == {("李明", "PER", "made")}

    first.locator("[data-command=next]").click()
    press_keys(second, ".")
    drag_select(wait_for_sentence(first, 2), 0, 1)
    drag_select(wait_for_sentence(second, 2), 0, 1)
    second.route("**/kgner/call", lambda route: route.abort())
    press_keys(first, "1")
    wait_for_saved_spans(first, project)
    press_keys(second, "2 Enter")
    for number in (3, 4):
        drag_select(wait_for_sentence(second, number), 3, 4)
        press_keys(second, "2 Enter")
    second.unroute("**/kgner/call")
    expect(second.locator(".conflict")).to_contain_text("王芳 PER")
    expect(second.locator(".progress header")).to_contain_text("2 / 8")  # the edit that clashes holds up no other
    second.reload()
    second.get_by_role("button", name="Keep mine").click()
    assert wait_for_saved_spans(second, project, 2) == {("王芳", "地名", "made")}
    assert list(map(triples, project.list_finished_docs())) == [[("王芳", "地名")], *[[("杭州", "地名")]] * 2]


@pytest.mark.browser
def test_unsaved_edits_and_a_note_being_typed_survive_a_reload(open_editor):
    page, project = open_editor("第一句", "李明在杭州")
    press_keys(page, ".")
    wait_for_sentence(page, 2).route("**/kgner/call", lambda route: route.abort())
    drag_select(page, 0, 1)
    press_keys(page, "1 Shift+N")
    page.keyboard.type("half a th")
    expect(page.locator(".sentence .labelled")).to_have_count(2)
    expect(page.locator(".save-status")).to_contain_text("Not saved")
    page.reload()
    page.unroute("**/kgner/call")
    expect(page.locator(".note")).to_have_value("half a th")
    assert wait_for_saved_spans(wait_for_sentence(page, 2), project, 2) == {("李明", "PER", "made")}
    assert project.get_sentence(2).annotation.note == "half a th"


@pytest.mark.browser
def test_a_stale_tab_writes_nothing_into_a_new_project_of_the_same_name(open_editor, workspace):
    page, project = open_editor("李明在杭州")
    project.path.unlink()
    recreated = create_project(workspace, "p", "完全不同的句子")
    drag_select(page, 0, 1)
    press_keys(page, "1")
    expect(page.locator(".rejected-edits")).to_contain_text("another now has its name")
    expect(page.locator(".sentence")).to_have_text("完全不同的句子")
    assert get_spans(recreated) == set()
    drag_select(page, 0, 1)
    press_keys(page, "2")
    page.get_by_role("button", name="Discard").click()
    assert wait_for_saved_spans(page, recreated) == {("完全", "LOC", "made")}


@pytest.mark.browser
def test_the_mapping_of_a_models_labels_is_shown_and_changed(open_editor, tiny):
    page, _ = open_editor(DOCS[0].text, model=tiny["kgner"])
    expect(page.locator(".items .swatch")).to_have_text(["PER", "LOC"])
    page.locator(".items li").nth(1).get_by_text("Evidence").click()
    expect(page.locator(".panel")).to_contain_text("杭州 · 类别 · 城市")
    rename_label(page, "PER", "甲")
    page.locator(".mapping label", has_text="LOC →").locator("select").select_option(label="甲")
    page.locator(".mapping label", has_text="ORG →").locator("select").select_option("new")
    expect(page.locator(".items .swatch")).to_have_text(["甲", "甲", "ORG"])


@pytest.mark.browser
def test_a_term_list_pre_annotates_and_each_correction_counts_in_the_next_sentence(open_editor, tmp_path):
    page, project = open_editor("苹果和星澜社在杭州", "星澜社卖苹果", model="dictionary")
    (tmp_path / "terms.csv").write_text("苹果,PER\n杭州,LOC\n", "utf-8")
    page.locator(".terms [type=file]").set_input_files(tmp_path / "terms.csv")
    expect(page.locator(".items b")).to_have_text(["苹果", "杭州"])
    drag_select(page, 3, 5)
    press_keys(page, "1 ArrowUp Delete Enter Enter")
    expect(page.locator(".empty-queue")).to_be_visible()
    assert wait_for_saved_spans(page, project) == {("星澜社", "PER", "made"), ("杭州", "LOC", "accepted")}
    assert get_spans(project, 2) == {("星澜社", "PER", "accepted")}


@pytest.mark.browser
def test_an_article_with_nested_entities_a_guideline_and_its_history(open_editor):
    page, project = open_editor(Entry(Doc(ARTICLE, fields={"id": "a-1"}), False))
    expect(page.locator(".article")).to_have_text(ARTICLE)
    page.locator(".labels form.inline input").fill("ORG=学校")
    page.keyboard.press("Enter")
    page.get_by_text("Descriptions, guidelines").click()
    page.get_by_label("ORG: Guideline").fill("含校区名")
    page.get_by_label("Allow nested entities").check()
    expect(page.locator(".guide")).to_have_text("GuidelinesORG学校含校区名")
    expect(page.locator(".labels [type=checkbox][checked]")).to_be_visible()
    assert labels.get_label_descriptions(project)["ORG"] == "学校"
    drag_select(page, 9, 10)
    press_keys(page, "2")
    drag_select(page, 12, 9)
    press_keys(page, "3")
    expect(page.locator(".sentence i.labelled")).to_have_count(4)
    press_keys(page, "ArrowDown Delete Shift+H")
    page.locator(".panel li").nth(1).get_by_text("Restore").click()
    expect(page.locator(".panel li")).to_have_count(4)
    press_keys(page, "Enter")
    expect(wait_for_sentence(page, 2).locator(".before mark")).to_have_text(["杭州大学", "杭州"])
    page.locator(".export [name=unit]").select_option("sentences")
    record = json.loads(downloaded(page, page.locator(".export [data-do=export]")).read_text("utf-8"))
    assert (record["id"], record["offset"], [entity["text"] for entity in record["entities"]]) == (
        "a-1",
        0,
        ["杭州", "杭州大学"],
    )
    page.locator(".after [data-value='20']").click()
    expect(wait_for_sentence(page, 20).locator(".badges")).to_contain_text("id a-1")


def test_labelling_goes_on_when_the_model_cannot_be_opened(call, workspace, tiny):
    project = create_project(workspace, "p", "李明在杭州", model="runs/r")
    run = TrainingRun.create(workspace.directory / "runs" / "r", [], {})
    config = shutil.copytree(tiny["kgner"], run.model_directory) / "config.json"
    config.write_text(config.read_text("utf-8").replace("graph.tsv", "gone.tsv"), "utf-8")
    reply = call("annotate")
    assert "gone.tsv" in reply["parts"]["model"]
    assert call("annotate", "sentences", where=reply["setup"]["where"], ids=[1])["result"][0]["text"] == "李明在杭州"
    call("annotate", "choose_model", reply["state"], value="")
    assert project.get_setting("model") == ""


@pytest.mark.browser
def test_tagged_output_and_our_own_unfinished_export_come_in_as_work_to_do(open_editor, tmp_path):
    page, project = open_editor("李明在杭州")
    rename_label(page, "PER", "人名")
    tagged = write_jsonl(tmp_path / "tagged.jsonl", [Doc("李明在杭州", (Span(0, 2, "PERSON", score=0.9),))])
    page.locator("[data-do=import]").set_input_files(tagged)
    expect(page.locator(".items li")).to_contain_text("李明人名suggested 0.90")
    expect(page.locator(".palette button")).to_have_count(2)
    page.locator(".export [name=subset]").select_option("all")
    exported = shutil.copy(downloaded(page, page.locator(".export [data-do=export]")), tmp_path / "all.jsonl")
    page.locator("[data-do=import]").set_input_files(exported)
    expect(page.locator(".annotate .message")).to_contain_text("0 with labels, 1 in the project already")
    assert team.count_progress(project)["todo"] == 1 and project.list_finished_docs() == []


@pytest.mark.browser
def test_enter_while_suggesting_needs_an_explicit_choice(open_editor, workspace):
    page, project = open_editor(*(f"{index}我在杭州" for index in range(9)), model="dictionary")
    route_pattern = "**/kgner/call"

    def block_suggestions(route):
        route.abort() if route.request.post_data_json.get("action") == "suggest" else route.fallback()

    page.route(route_pattern, block_suggestions)
    facts.add_terms(project, [Fact("杭州", "", "LOC")])
    page.reload()
    expect(page.locator(".save-status")).to_have_text("Suggesting…")
    press_keys(page, "Enter Enter")
    page.get_by_role("button", name="Finish without waiting").wait_for()
    assert project.list_finished_docs() == []
    page.get_by_role("button", name="Finish without waiting").click()
    expect(page.locator(".progress header")).to_contain_text("1 / 9")
    expect(page.locator(".editor")).to_have_attribute("data-sentence", "2")
    # Requests are held until Enter is pressed, so that a prefetch cannot deliver the suggestions earlier.
    held_routes = []
    page.route(route_pattern, lambda route: held_routes.append(route))
    with page.expect_request(route_pattern):
        press_keys(page, "Enter")
    for route in held_routes:
        route.continue_()
    page.unroute(route_pattern)
    expect(page.locator(".accept-blocked")).to_contain_text("have just arrived")
    assert len(project.list_finished_docs()) == 1
    press_keys(page, "Enter")
    assert wait_for_saved_spans(wait_for_sentence(page, 3), project, 2) == {("杭州", "LOC", "accepted")}


@pytest.mark.browser
def test_a_stale_tab_merges_only_after_confirmation_and_the_merge_is_undone(open_editor):
    page, project = open_editor(Entry(Doc("李明在杭州", (Span(0, 2, "PER"),)), False))
    labels.add_labels(project, ["人名"])
    name_field = page.locator('.label-row [name=name][value="PER"]')
    name_field.fill("人名")
    press_keys(page, "Enter")
    expect(page.locator(".annotate .message")).to_contain_text("already exists")
    assert get_spans(project) == {("李明", "PER", "imported")}
    name_field.press("Enter")
    expect(page.locator(".items .swatch")).to_have_text("人名")
    page.get_by_role("button", name="Undo the merge").click()
    expect(page.locator(".items .swatch")).to_have_text("PER")


@pytest.mark.browser
def test_pasted_texts_need_a_label_and_a_bare_word_list_gets_one_on_the_page(open_page, workspace, tmp_path):
    page = open_page("annotate")
    page.get_by_label("Paste texts").fill("服用阿司匹林\n\n 今天真热 ")
    page.get_by_role("button", name="Annotate these texts").click()
    expect(wait_for_sentence(page, 1).locator("[data-command=accept]")).to_be_disabled()
    file_input = page.locator(".terms [type=file]").element_handle()  # as if its dialog were open during a redraw
    page.locator("[data-do=choose_model]").select_option("dictionary")
    expect(page.locator("[data-do=choose_model] [selected]")).to_have_text("dictionary")
    (path := tmp_path / "drugs.txt").write_text("阿司匹林\n布洛芬\n", "utf-8")
    file_input.set_input_files(path)
    expect(page.locator(".annotate .message")).to_contain_text("Enter its label under the term list")
    page.locator("[name=term_label]").fill("药物")
    page.locator(".terms [type=file]").set_input_files(path)
    expect(page.locator(".items li")).to_contain_text("阿司匹林药物")
    assert [entry.doc.text for entry in workspace.list_projects().popitem()[1].list_entries()] == [
        "服用阿司匹林",
        "今天真热",
    ]


def test_the_sample_project_has_labels_and_unannotated_sentences(call, workspace):
    call("annotate", "create_sample")
    (project,) = workspace.list_projects().values()
    assert (
        set(get_label_ids(project)) == {"PER", "LOC", "ORG"}
        and project.list_finished_docs() == []
        and len(project.list_entries()) == 40
    )
