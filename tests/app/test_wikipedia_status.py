"""The background fetch of Wikipedia, and its status in the masthead."""

import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import psutil
import pytest

from app_client import wait_until
from helpers import local_server
from kgner import InputError
from kgner.annotation.accounts import Account
from kgner.knowledge.wikipedia import is_wikipedia_indexed
from kgner_demo import model_registry, server, space
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.pages.wikipedia_status import WikipediaStatusPage
from kgner_demo.translation import Words
from kgner_demo.wikipedia_fetcher import FetchStatus, IndexNotReadyError, WikipediaFetcher
from wikipedia_export import ARTICLES, encode_parquet

PARENT_SCRIPT = """
import sys
from kgner_demo.wikipedia_fetcher import WikipediaFetcher

WikipediaFetcher().start_fetch("zhwiki-2023")
sys.stdin.read()
"""


@pytest.fixture
def hub(monkeypatch, wikipedia_home):
    """Serves `zhwiki-2023`, also to subprocesses. Responses wait for `hub.is_released`, and have `hub.status`."""
    first_file, other_file = encode_parquet(), encode_parquet(ARTICLES[-1:])

    def respond(request):
        hub.is_released.wait()
        return hub.status, first_file if "00000-of" in request.path else other_file

    with local_server(respond) as hub:
        hub.status, hub.is_released = 200, threading.Event()
        monkeypatch.delenv("KGNER_MIRROR")
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub
        hub.is_released.set()


@pytest.fixture
def fetcher(registry, monkeypatch):
    monkeypatch.setattr(registry.loader, "wikipedia", WikipediaFetcher())
    yield registry.wikipedia
    registry.wikipedia.stop_all_fetches()


@pytest.mark.parametrize("name", ["kgner", "fusion"])
def test_a_request_never_fetches_a_snapshot(registry, tiny, hub, name):
    with pytest.raises(IndexNotReadyError, match="kgner data fetch zhwiki-2023"):
        registry.get_tagger(str(tiny[name]), "zhwiki-2023")
    assert hub.requests == []


def test_the_default_model_follows_the_index(registry, tiny, zhwiki, monkeypatch, tmp_path):
    monkeypatch.setattr(model_registry, "WIKIPEDIA_MODEL", model := str(tiny["kgner"]))
    assert registry.default_model == model
    assert registry.get_tagger(model, "zhwiki").tag("周杰伦来了").readings[0].evidence[0].source == "周杰倫"
    for graph in ("hownet", "zhwiki-2023"):
        assert ModelRegistry([model], graph).default_model == "general-kgner"
    assert ModelRegistry([], "a.csv+zhwiki-2023").list_startup_snapshots() == ["zhwiki-2023", "zhwiki"]
    monkeypatch.setenv("KGNER_HOME", str(tmp_path))
    assert registry.default_model == "general-kgner"


def test_errors_scores_with_zhwiki_and_warns_about_the_example_data(call, tiny, zhwiki):
    response = call("errors", state={"system": str(tiny["kgner"]), "system_source": "zhwiki"})
    assert "problem" not in response
    assert "were written for many of these sentences" in response["parts"]["choose"]


def test_train_keeps_a_models_wikipedia_source_and_never_fetches_it(call, registry, tiny, zhwiki, monkeypatch):
    checkpoint = registry.get_checkpoint(name := str(tiny["kgner"]))
    wiki_checkpoint = replace(checkpoint, config=checkpoint.config.with_settings(graph="zhwiki"))
    monkeypatch.setitem(registry._configured_checkpoints, name, wiki_checkpoint)
    assert "<span>zhwiki</span>" in call("train", state={"start": name})["parts"]["preview"]
    assert "has not been downloaded" in call("train", state={"start": name, "source": "zhwiki-2023"})["problem"]


def test_a_public_user_gets_only_what_the_operator_fetched(workspace, zhwiki, zhwiki_export):
    registry = ModelRegistry(public=True).with_workspace(workspace)
    assert "zhwiki" in registry.get_sources("search")
    for source in (f"zhwiki:{zhwiki_export}", "zhwiki-2023"):
        with pytest.raises(InputError, match="there is no graph"):
            registry.get_tagger("dictionary", source)
    page = WikipediaStatusPage(registry, Words("en"))
    page.render()
    assert page.parts == {"notices": [], "buttons": []}
    for action in (page.do_start, page.do_stop):
        with pytest.raises(InputError, match="only the operator"):
            action("zhwiki-2023")


def test_an_annotator_cannot_start_a_fetch(registry, workspace, fetcher):
    with pytest.raises(InputError, match="only the operator"):
        WikipediaStatusPage(registry, Words("en"), Account("ann", "annotator")).do_start("zhwiki")


@pytest.mark.slow
def test_a_space_includes_the_index(zhwiki, tmp_path, monkeypatch):
    monkeypatch.setattr(space, "get_bundled_directory", lambda _: tmp_path / "empty")
    (tmp_path / "empty").mkdir()
    space.write(tmp_path / "space")
    monkeypatch.setenv("KGNER_HOME", str(tmp_path / "space" / "kgner_home"))
    assert is_wikipedia_indexed("zhwiki")
    assert "CC BY-SA" in (tmp_path / "space" / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("value", "expected"), [("", ["zhwiki"]), ("0", []), ("False", [])])
def test_the_server_fetches_while_it_runs_unless_turned_off(monkeypatch, value, expected):
    events = []
    monkeypatch.setenv("KGNER_FETCH_WIKIPEDIA", value)
    monkeypatch.setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
    monkeypatch.setattr("signal.signal", Mock())
    monkeypatch.setattr("kgner_demo.temporary_directory.use_private_temporary_directory", nullcontext)
    monkeypatch.setattr(ModelRegistry, "get_tagger", Mock())
    monkeypatch.setattr(WikipediaFetcher, "start_fetch", lambda _, name: events.append(name))
    monkeypatch.setattr(WikipediaFetcher, "stop_all_fetches", lambda _: events.append("stop"))
    monkeypatch.setattr(server, "_run_until_interrupted", lambda *_: events.append("run"))
    server.serve()
    assert events == [*expected, "run", "stop"]


@pytest.mark.slow
def test_the_fetch_has_a_low_priority_and_ends_with_a_killed_server(hub):
    with subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stdin=subprocess.PIPE) as parent:
        wait_until(lambda: hub.requests)
        (child,) = psutil.Process(parent.pid).children()
        assert os.name == "nt" or child.nice() == 19
        parent.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.browser
def test_a_fetch_fails_calmly_is_retried_and_refreshes_the_page(open_page, tiny, hub, fetcher):
    from playwright.sync_api import expect

    page = open_page(f"tag?model={tiny['kgner']}&graph=zhwiki-2023&text=周杰伦来了")
    notice, tag_page = page.locator(".fetch-notice"), page.locator("#tag-page")
    expect(tag_page).to_contain_text("has not been downloaded")
    hub.status = 404
    page.get_by_role("button", name="Get Wikipedia 2023").click()
    expect(notice).to_contain_text("Downloading Wikipedia 2023")
    page.reload()
    expect(notice.locator("progress")).to_be_visible()
    hub.is_released.set()
    expect(notice).to_contain_text("Everything else works")
    hub.status = 200
    notice.get_by_role("button", name="Try again").click()
    expect(notice).to_contain_text("Wikipedia 2023 is ready")
    expect(tag_page).to_contain_text("Sentence tree")
    expect(tag_page).not_to_contain_text("has not been downloaded")
    assert fetcher.get_status("zhwiki-2023") == FetchStatus("ready")
    notice.get_by_role("button", name="Close").click()
    expect(notice).to_have_count(0)
