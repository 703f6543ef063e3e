import json
import os
import shutil
import string
from pathlib import Path

import pytest
from hypothesis import settings

import kgner
from helpers import DOCS, SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A test that depends on one of these fixtures, directly or not, gets its marker.
MARKERS_BY_FIXTURE = {"browser": "browser", "shipped": "slow", "backbone": "slow"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture_name in MARKERS_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKERS_BY_FIXTURE[fixture_name])


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own files, keys or services."""
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ:
            if name.startswith(("KGNER_", "SPACE", "GRADIO_")) or name in ("BRAVE_API_KEY", "BOCHA_API_KEY"):
                patch.delenv(name)
        directory = tmp_path_factory.mktemp("home")
        patch.setenv("KGNER_HOME", str(directory))
        # An empty mirror, so that nothing is downloaded by accident.
        patch.setenv("KGNER_MIRROR", str(directory / "mirror"))
        patch.setenv("KGNER_FETCH_WIKIPEDIA", "0")
        yield directory


@pytest.fixture(scope="session")
def zhwiki_export(tmp_path_factory):
    from wikipedia_export import encode_json_lines

    path = tmp_path_factory.mktemp("export") / "articles.jsonl"
    path.write_bytes(encode_json_lines())
    return path


@pytest.fixture
def wikipedia_home(home, tmp_path_factory, monkeypatch):
    """A KGNER_HOME with no Wikipedia index, and a copy of the segmenter that building one needs."""
    from kgner.knowledge.segmenter_cache import load_segmenter

    load_segmenter()
    directory = tmp_path_factory.mktemp("wikipedia-home")
    for path in filter(Path.is_dir, home.glob("indexes/words-*")):
        shutil.copytree(path, directory / "indexes" / path.name)
    monkeypatch.setenv("KGNER_HOME", str(directory))
    return directory


@pytest.fixture(scope="session")
def zhwiki_directory(home, zhwiki_export, tmp_path_factory):
    """The index of `zhwiki_export`, built under the name of the snapshot `zhwiki`."""
    from kgner.knowledge.wikipedia import open_wikipedia_index
    from wikipedia_export import redirect_snapshot

    mirror = tmp_path_factory.mktemp("mirror")
    shutil.copytree(zhwiki_export.parent, mirror / "zhwiki")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGNER_MIRROR", str(mirror))
        redirect_snapshot(patch, "zhwiki", "", [zhwiki_export.name])
        return Path(shutil.move(open_wikipedia_index("zhwiki").directory, tmp_path_factory.mktemp("zhwiki")))


@pytest.fixture
def zhwiki(zhwiki_directory, wikipedia_home):
    """Makes the name `zhwiki` open the articles of `wikipedia_export`, also in subprocesses."""
    shutil.copytree(zhwiki_directory, wikipedia_home / "indexes" / zhwiki_directory.name)


@pytest.fixture
def shared(monkeypatch):
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    monkeypatch.setenv("KGNER_MIRROR", str(SHARED / "data"))
    return SHARED


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A tiny random BERT."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("backbone")
    characters = sorted(
        {*string.ascii_lowercase, *"中类别城市地名人机构足球俱乐部老妇", *"".join(doc.text for doc in DOCS)}
    )
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.1,
    )
    BertModel(config).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="session")
def data_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "labelled.jsonl"
    path.write_text("".join(json.dumps(doc.to_dict()) + "\n" for doc in DOCS))
    return path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, backbone, home):
    """A checkpoint directory for each architecture, trained until it fits DOCS."""
    directory = tmp_path_factory.mktemp("tiny")
    (directory / "graph.tsv").write_text("杭州\t类别\t城市\n李明\t类别\t人\n", encoding="utf-8")
    (directory / "corpus.txt").write_text("杭州是一座城市\n李明住在北京\n华为是一家公司\n", encoding="utf-8")
    options_by_name = {
        "bert": {"arch": "bert"},
        "kgner": {"arch": "kgner", "graph": directory / "graph.tsv"},
        "fusion": {"arch": "fusion", "search": directory / "corpus.txt"},
        "open": {"arch": "kgner", "head": "named", "crf": False, "named_lr": 1e-2},  # takes labels by name
    }
    options = {"backbone": backbone, "epochs": 8, "batch_size": 8, "lr": 1e-2, "head_lr": 5e-2, "listen": 0}
    return {
        name: Path(kgner.train(DOCS, directory / name, dev=DOCS, progress=False, **options, **model_options).directory)
        for name, model_options in options_by_name.items()
    }


@pytest.fixture(scope="session")
def taggers(tiny):
    return {arch: kgner.load(directory, device="cpu") for arch, directory in tiny.items()}


@pytest.fixture(scope="session")
def shipped(home):
    """Loads a shipped checkpoint, once."""
    from functools import cache

    return cache(kgner.load)


@pytest.fixture(scope="session")
def registry(tiny):
    from kgner_demo.model_registry import ModelRegistry

    return ModelRegistry([str(directory) for directory in tiny.values()])


@pytest.fixture(scope="session")
def url(registry):
    from kgner_demo.server import launch

    app = launch(registry, None)
    yield app.local_url
    app.close()


@pytest.fixture
def workspace(registry, tmp_path):
    """An empty workspace, in the app that the pages' tests share."""
    from kgner_demo.workspace import Workspace

    registry.workspace = Workspace(tmp_path / "workspace")
    return registry.workspace


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser, url, workspace):
    """Opens a page. Teardown fails on any script error or request to another host."""
    errors, pages = [], []

    def open_app_page(name, locale="en-GB", width=1280):
        page = browser.new_page(locale=locale, viewport={"width": width, "height": 900})
        pages.append(page)
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.route(
            lambda request_url: not request_url.startswith(url),
            lambda route: (errors.append(route.request.url), route.abort()),
        )
        page.goto(f"{url}#{name}")
        return page

    yield open_app_page
    for page in pages:
        page.close()
    assert errors == []
