"""An app with accounts: in a real browser, and call by call."""

import json
import sqlite3

import pytest
from playwright.sync_api import expect

from annotating import (
    annotate_sentence,
    create_project,
    drag_select,
    import_texts,
    open_as_annotator,
    press_keys,
    wait_for_saved_spans,
    wait_for_sentence,
)
from helpers import downloaded
from kgner import Doc, Span
from kgner.annotation import team
from kgner.annotation.accounts import AccountStore
from kgner.data.formats import Entry
from kgner.data.formats.dataset import build_majority_entry
from kgner_demo.access import AccessPolicy
from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.pages import PAGES
from kgner_demo.pages.editor import EditorActions
from kgner_demo.server import launch


@pytest.fixture(scope="module")
def access(tmp_path_factory):
    accounts = AccountStore(tmp_path_factory.mktemp("team") / "accounts.sqlite")
    for name, role in (("ann", "annotator"), ("bob", "annotator"), ("rae", "reviewer")):
        accounts.add_account(name, role, f"{name}'s password")
    return AccessPolicy(accounts=accounts)


@pytest.fixture
def sign_in(browser, registry, workspace, access):
    app, pages, page_errors = launch(registry, None, access=access), [], []

    def open_signed_in_page(name):
        pages.append(page := browser.new_page(locale="en-GB"))
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: page_errors.append(error))
        for password, status in (("wrong", 400), (f"{name}'s password", 200)):
            assert (
                page.request.post(f"{app.local_url}login", form={"username": name, "password": password}).status
                == status
            )
        page.goto(f"{app.local_url}#annotate")
        return page

    yield open_signed_in_page
    for page in pages:
        page.close()
    app.close()
    assert page_errors == []


@pytest.mark.browser
def test_two_annotators_disagree_and_a_reviewer_adjudicates(sign_in, workspace):
    texts = [
        Entry(Doc(text, fields={"id": f"n-{index}"}), False)
        for index, text in enumerate(["李明在杭州大学", "今天真热"])
    ]
    project = create_project(workspace, "news", *texts)
    rae = sign_in("rae")
    rae.locator(".overlap input").fill("100")
    rae.keyboard.press("Enter")
    expect(rae.locator(".overlap input[value='100']")).to_be_visible()

    for name, end in (("ann", 4), ("bob", 6)):
        page = wait_for_sentence(sign_in(name), 1)
        expect(page.locator(".sentence .labelled, .answers section, .export, .team, .label-row")).to_have_count(0)
        drag_select(page, 0, 1)
        press_keys(page, "1")
        drag_select(page, 3, end)
        press_keys(page, "2 Enter Enter")
        expect(page.locator(".progress")).to_contain_text("2 Done")
        expect(page.locator(".empty-queue")).to_contain_text("You are done")
        assert len(wait_for_saved_spans(page, open_as_annotator(project, name))) == 2
    assert project.list_finished_docs() == [Doc("今天真热")]

    rae.get_by_role("button", name="Disagreements").click()
    expect(rae.locator(".team header")).to_contain_text("F1: 50.0")
    expect(wait_for_sentence(rae, 1).locator(".answers .differs")).to_have_text(["杭州LOC", "杭州大学LOC"])
    expect(rae.locator(".agreement")).to_contain_text("Low agreement")
    press_keys(rae, "Enter")
    expect(rae.locator(".accept-blocked")).to_contain_text("Several annotators marked this entity")
    assert project.list_finished_docs() == [Doc("今天真热")]
    press_keys(rae, "Shift+Digit2 Enter")
    expect(rae.locator(".progress header")).to_contain_text("2 / 2")
    first = json.loads(downloaded(rae, rae.locator(".export [data-do=export]")).read_text("utf-8").splitlines()[0])
    assert (first["id"], [entity["text"] for entity in first["entities"]]) == ("n-0", ["李明", "杭州大学"])
    rae.get_by_text("The project's history").click()
    expect(rae.locator(".history li").first).to_contain_text("rae#1 done, entities: 2")


def test_an_annotator_is_refused_every_reviewer_action(registry, workspace, access, tmp_path):
    project = create_project(workspace, "p", "李明在杭州")
    team.set_overlap(project, 100)
    team.assign_documents(bob := open_as_annotator(project, "bob"))
    annotate_sentence(bob, 1, (0, 2, "PER"), note="secret")
    calls, address = (
        PageDispatcher(registry, PAGES, access),
        {"key": "p", "id": project.get_setting("id"), "mine": False},
    )

    def call(page, action="", user="ann", **parameters):
        state = {"project": "p", "project_id": address["id"], "mine": False, "history_page": 0}
        return calls.handle_request(
            PageRequest(page=page, action=action, state=state, given=parameters | {"where": address}), user
        )

    assert "not assigned to you" in call("annotate", "sentences", ids=[1])["problem"]
    assert call("annotate", "queue")["result"] == "1"
    before = project.get_revision()
    parameters = {"value": "1", "label": 1, "name": "x", "head": "x", "annotator": "bob", "what": "project", "id": 1}
    parameters |= {"color": "#000000", "hotkey": "", "old": [], "part": "meaning", "string": "李明"}
    parameters |= {"merge_targets": {}, "event_id": 1}
    uploads = {"do_import", "do_add_terms", "do_upload"}  # refused in the same way, once a file has arrived
    actions = {name for name in dir(PAGES["annotate"]) if name.startswith("do_")} - set(vars(EditorActions)) - uploads
    for action in (*actions, "do_add_fact"):
        assert "a reviewer may do this" in call("annotate", action[3:], **parameters)["problem"], action
    for page in ("train", "errors", "compare"):
        assert "a reviewer may do this" in call(page)["problem"]
    assert project.get_revision() == before
    for action in ("", "sentences", "suggest", "article", "versions"):
        assert not {"secret", "bob"} & set(
            json.dumps(call("annotate", action, ids=[1], id=1)).replace('"', " ").split()
        )
    assert call("annotate", "sentences", "rae", ids=[1])["result"][0]["others"]["bob"]["note"] == "secret"
    assert "no longer exists" in call("annotate", user="gone")["problem"]


def test_a_single_user_sees_no_team_controls(call, workspace):
    create_project(workspace, "p", "李明在杭州")
    parts = call("annotate")["parts"]
    assert "team" not in parts and "Disagreements" not in parts["queue"] and "Review" not in parts["bar"]


@pytest.mark.browser
def test_an_entity_with_two_labels_is_dropped_only_by_deleting_it(open_page, workspace):
    entry = build_majority_entry(Doc("我在杭州"), {"ann": [Span(2, 4, "LOC")], "bob": [Span(2, 4, "PER")]})
    project = create_project(workspace, "p", entry)
    page = open_page("annotate")
    page.get_by_role("button", name="Disagreements").click()
    wait_for_sentence(page, 1).get_by_role("button", name="Accept and continue").click()
    expect(page.locator(".accept-blocked")).to_be_visible()
    assert project.list_finished_docs() == []
    press_keys(page, "Delete Enter")
    expect(page.locator(".progress header")).to_contain_text("1 / 1")
    assert project.list_finished_docs() == [Doc("我在杭州")]


def test_an_account_owns_the_annotations_imported_under_its_name_in_another_case(registry, workspace, access):
    project = create_project(workspace, "p", "李明在杭州")
    import_texts(project, Doc("李明在杭州", (Span(0, 2, "PER"),)), annotator="Bob")
    given = {"where": {"key": "p", "id": project.get_setting("id")}, "ids": [1]}
    reply = PageDispatcher(registry, PAGES, access).handle_request(
        PageRequest(page="annotate", action="sentences", given=given), "bob"
    )
    assert reply["result"][0]["answer"]["status"] == "done"


@pytest.mark.parametrize("user", ["ann", "rae"])
def test_accepting_a_sentence_takes_one_write_transaction(registry, workspace, access, monkeypatch, user):
    project = create_project(workspace, "p", *(f"第{index}句" for index in range(20)))
    calls, address = PageDispatcher(registry, PAGES, access), {"key": "p", "id": project.get_setting("id")}

    def call_action(action, **parameters):
        reply = calls.handle_request(
            PageRequest(page="annotate", action=action, given=parameters | {"where": address}), user
        )
        assert "problem" not in reply
        return reply.get("result")

    def connect_traced(path, *arguments, connect=sqlite3.connect, **options):
        db = connect(path, *arguments, **options)
        db.set_trace_callback(statements.append if project.path.name in str(path) else None)
        return db

    call_action("queue")
    before = call_action("sentences", ids=[1])[0]["answer"]
    statements = []
    monkeypatch.setattr(sqlite3, "connect", connect_traced)
    call_action("save", id=1, text="第0句", before=before, after=before | {"status": "done"}, edit="e")
    assert call_action("queue").startswith("2,3,4,5,6,7")
    call_action("sentences", ids=[2, 3, 4])
    call_action("")
    assert statements.count("BEGIN IMMEDIATE") == 1 and statements.count("BEGIN") <= 7
