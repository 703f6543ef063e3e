"""Every page passes axe-core, with content."""

import pytest
from playwright.sync_api import expect

from accessibility import assert_accessible
from annotating import create_project, wait_for_sentence
from helpers import DOCS, write_jsonl
from kgner import Doc, Span

pytestmark = [pytest.mark.browser, pytest.mark.slow]
GOLD = [*DOCS[:6], Doc("我在杭州", (Span(2, 4, "ORG"),))]


@pytest.fixture
def gold_upload(workspace, tmp_path):
    return "uploads/" + workspace.store_upload("data", write_jsonl(tmp_path / "gold.jsonl", GOLD))


@pytest.mark.parametrize(("arch", "selector"), [("kgner", ".network[data-drawn]"), ("fusion", ".passage")])
def test_tag(open_page, tiny, arch, selector):
    page = open_page(f"tag?model={tiny[arch]}&text=李明在杭州%0A华为在北京")
    page.locator(".entities .name").first.click()
    expect(page.locator(".mentions li").first).to_be_visible()
    expect(page.locator(selector).first).to_be_visible()
    assert_accessible(page)


def test_annotate_without_a_project(open_page):
    page = open_page("annotate")
    expect(page.locator(".welcome")).to_be_visible()
    assert_accessible(page)


def test_annotate(open_page, workspace, tiny):
    create_project(workspace, "news", *(doc.text for doc in DOCS[:3]), model=str(tiny["kgner"]))
    page = wait_for_sentence(open_page("annotate"), 1)
    expect(page.locator(".items li").first).to_be_visible()
    assert_accessible(page)


def test_train(open_page, gold_upload, tiny):
    page = open_page(f"train?data={gold_upload}&start={tiny['kgner']}")
    expect(page.get_by_role("button", name="Start training")).to_be_visible()
    assert_accessible(page)


def test_errors(open_page, gold_upload, tiny):
    page = open_page(f"errors?data={gold_upload}&system={tiny['kgner']}")
    expect(page.locator(".errors .tile").first).to_be_visible()
    assert_accessible(page)


def test_compare(open_page, gold_upload, workspace, tiny, tmp_path):
    predictions = write_jsonl(tmp_path / "empty.jsonl", [Doc(doc.text) for doc in GOLD])
    page = open_page(
        f"compare?data={gold_upload}&B={tiny['kgner']}&A=uploads/{workspace.store_upload('predictions', predictions)}"
    )
    expect(page.locator(".compare .listing .case").first).to_be_visible()
    assert_accessible(page)


def test_files(open_page, gold_upload):
    page = open_page("files")
    expect(page.locator(".uploads .name")).to_have_text("gold.jsonl")
    assert_accessible(page)
