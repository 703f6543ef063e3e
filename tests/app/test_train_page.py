"""The Train page, and the way to it from Annotate, in a real browser."""

import zipfile

import pytest
from playwright.sync_api import expect

import kgner
from annotating import create_project, drag_select, get_label_ids, press_keys, wait_for_saved_spans, wait_for_sentence
from helpers import DOCS, downloaded, triples
from kgner import Doc, Fact
from kgner.annotation import facts, labels, retraining
from kgner.data import formats

pytestmark = [pytest.mark.browser, pytest.mark.slow]
TRAINING_TIMEOUT_MS = 300_000  # a run has the lowest priority, so it is slow beside other tests


def test_annotate_train_download_tag_and_export(open_page, workspace, tiny, tmp_path):
    texts = [doc.text for doc in DOCS[:12]]
    (tmp_path / "mine.txt").write_bytes("\r\n".join(texts).encode("gbk"))
    page = open_page("annotate")
    page.locator(".welcome [type=file]").set_input_files(tmp_path / "mine.txt")
    expect(page.locator(".annotate .message")).to_contain_text("12 texts read: 12 added")
    project = workspace.list_projects()["mine"]

    page.locator("[data-do=choose_model]").select_option(str(tiny["kgner"]))
    page.locator(".labels form.inline input").fill("动作")
    page.keyboard.press("Enter")
    expect(page.locator(".palette button")).to_have_count(4)
    for number in range(1, 13):
        expect(wait_for_sentence(page, number).locator(".sentence .suggested.first")).to_have_count(3)
        drag_select(page, 2, 2) if number == 1 else press_keys(page, "ArrowRight ArrowRight ArrowRight")
        press_keys(page, "4 Enter")
    expect(page.locator(".progress header")).to_contain_text("12 / 12")
    expect(page.locator(".learning circle")).to_have_count(1)
    assert wait_for_saved_spans(page, project) == {
        *((*pair, "accepted") for pair in triples(DOCS[0])),
        ("在", "动作", "made"),
    }

    page.get_by_role("link", name="Train").click()
    page.get_by_text("Advanced settings").click()
    page.locator(".plan [name=start]").select_option(str(tiny["kgner"]))
    page.locator(".plan [name=settings]").fill("epochs=12 lr=1e-2 head_lr=0.1 batch_size=2 listen=0")
    page.keyboard.press("Enter")
    expect(page.locator(".preview .command")).to_contain_text("--epochs 12")
    expect(page.locator(".preview")).to_contain_text("动作")
    page.get_by_role("button", name="Start training").dblclick()
    expect(page.locator(".run .badge")).to_have_text("running")
    page.get_by_role("button", name="Start training").click()
    expect(page.locator(".train .message")).to_contain_text("already running")
    page.reload()
    expect(page.locator(".run .badge")).to_have_text("finished", timeout=TRAINING_TIMEOUT_MS)
    expect(page.locator(".run circle")).to_have_count(12)
    assert list(workspace.list_runs()) == ["mine-kgner"]
    with zipfile.ZipFile(downloaded(page, page.locator(".run [data-do=download]"))) as archive:
        archive.extractall(tmp_path)
    assert ("在", "动作") in triples(kgner.load(tmp_path / "mine-kgner").tag(texts[0]))

    page.get_by_role("button", name="Tag with this model").click()
    page.locator("#text").fill(texts[1])
    page.locator("#go").click()
    expect(page.locator(".tagged .label")).to_contain_text(["PER", "动作", "LOC", "ORG"])

    page.get_by_role("link", name="Annotate").click()
    page.locator(".export [name=format]").select_option("bmes")
    exported = formats.read_dataset(downloaded(page, page.locator(".export [data-do=export]")))
    assert exported.docs == project.list_finished_docs() and len(exported.docs) == 12


def test_both_pages_open_on_the_last_project_and_train_keeps_its_knowledge(open_page, workspace, tiny):
    create_project(workspace, "a", *DOCS)
    second = create_project(workspace, "b", *DOCS)
    facts.add_terms(second, [Fact("华为", "", "ORG")])
    labels.update_label_texts(second, get_label_ids(second)["ORG"], meaning="公司、企业")
    for head, split in (("李明", "train"), ("王芳", "test")):
        facts.add_fact(second, Fact(head, "类别", "人名"), split)
    page = open_page("annotate")
    page.locator(".annotate [name=project]").select_option("b")
    expect(page.locator(".project-facts")).to_be_visible()

    page = open_page("train")
    expect(page.locator(".plan [name=data]")).to_have_value("projects/b")
    page.get_by_text("Advanced settings").click()
    page.locator(".plan [name=start]").select_option(str(tiny["open"]))
    command = page.locator(".preview .command")
    for name, graph in (
        ("a", "none"),
        ("b", "model/knowledge/project-facts.jsonl+model/knowledge/project-terms.jsonl"),
    ):
        page.locator(".plan [name=data]").select_option(f"projects/{name}")
        expect(command).to_contain_text(f"--graph {graph}")
    expect(command).to_contain_text("ORG=公司 企业")
    expect(page.locator(".plan")).to_contain_text("terms (1) and facts (1)")
    page.get_by_role("link", name="Annotate").click()
    expect(page.locator(".annotate [name=project]")).to_have_value("b")


def test_unfinished_sentences_are_used_for_self_training_and_distillation(open_page, workspace, tiny):
    texts = [doc.text + end for doc in DOCS for end in "了吗"]
    create_project(workspace, "p", *DOCS, *texts)
    page = open_page("train")
    page.get_by_text("Advanced settings").click()
    page.locator(".plan [name=start]").select_option(str(tiny["kgner"]))
    page.get_by_label("Self-train on").check()
    expect(page.locator(".preview .command")).to_contain_text("--unlabelled texts.jsonl")
    page.locator(".plan [name=settings]").fill("epochs=1 listen=0")
    page.keyboard.press("Enter")
    expect(page.locator(".preview .command")).to_contain_text("--epochs 1")
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Speed up (distil)").dblclick()
    expect(page.locator(".run h2")).to_have_text("p-kgner-fast")
    expect(page.locator(".run .badge")).to_have_text("finished", timeout=TRAINING_TIMEOUT_MS)
    expect(page.locator(".run")).to_contain_text("draft model")
    runs = workspace.list_runs()
    assert sorted(runs) == ["p-kgner", "p-kgner-fast"] and runs["p-kgner"].checkpoint.last_step["model_labelled"] > 30
    assert {path.parent.name for path in runs["p-kgner-fast"].list_checkpoint_files()} == {"model", "scout"}


def test_the_model_retrains_in_the_background_once_enough_is_finished(open_page, workspace, tiny):
    docs = [Doc(doc.text + end, doc.entities) for doc in DOCS[:20] for end in ("", "了")]
    project = create_project(workspace, "p", *docs[:39], DOCS[20].text, DOCS[21].text, model=tiny["open"])
    page = wait_for_sentence(open_page("annotate"), 40)
    expect(page.locator(".learning")).to_contain_text("at 40 sentences")
    press_keys(page, "Enter")
    expect(page.locator(".learning")).to_contain_text("Retraining in the background")
    press_keys(wait_for_sentence(page, 41), "Shift+F")
    expect(page.locator(".progress")).to_contain_text("1 Flagged")
    expect(page.locator(".learning li")).to_contain_text("At 40: dev F1")
    (done,) = retraining.list_rounds(project)
    assert bool(retraining.find_retrained_checkpoint(project, str(tiny["open"]))) == (done.new_f1 > done.old_f1)
    expect(page.locator(".learning")).to_contain_text("at 80 sentences")


@pytest.mark.parametrize("locale", ["en-US", "zh-CN"])
def test_the_start_button_is_above_the_fold_and_terms_are_explained_on_focus(open_page, workspace, tiny, locale):
    project = create_project(workspace, "p", *DOCS, *(doc.text + "了" for doc in DOCS))
    facts.add_terms(project, [Fact("华为", "", "ORG")])
    page = open_page("train", locale=locale)
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.locator(".plan [name=start]")).to_be_hidden()
    page.locator(".plan summary").click()
    page.locator(".plan [name=start]").select_option(str(tiny["kgner"]))
    page.locator(".plan summary").click()
    expect(page.locator(".preview .command")).to_contain_text(tiny["kgner"].name)
    expect(page.locator(".preview .command")).to_be_hidden()
    expect(page.locator(".plan [type=checkbox]")).to_have_count(2)
    page.locator(".plan .purpose").evaluate("() => window.scrollTo(0, 0)")
    expect(page.locator(".preview [data-do=start]")).to_be_in_viewport(ratio=1)

    page.locator(".plan [name=arch]").focus()
    page.keyboard.press("Tab")
    field = page.locator(".plan label:has([name=preset])")
    assert "LoRA" in field.evaluate("node => getComputedStyle(node, '::after').content")
