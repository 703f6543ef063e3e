"""Public mode: isolation of users, their limits, and deletion of their data."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from app_client import LABELLED_JSONL, AppClient, run_app, wait_until
from helpers import DOCS
from kgner.data.formats.project import read_project
from kgner.training.runs import TrainingRun
from kgner_demo import model_registry, transfers, user_sessions
from kgner_demo.access import PUBLIC_LIMITS, AccessPolicy
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.workspace import Workspace

ANN_KEY, BOB_KEY = "a" * 32, "b" * 32
SERVER_SCRIPT = f"""
import sys
import {model_registry.__name__} as registry_module
from kgner_demo import server

registry_module.list_shipped_models, registry_module.DEFAULT_MODEL = lambda: [sys.argv[1]], sys.argv[1]
server.serve(public=True)
"""


@pytest.fixture(scope="module")
def public_app(tiny):
    sessions = user_sessions.UserSessions()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_registry, "list_shipped_models", lambda: [str(tiny["kgner"])])
        registry = ModelRegistry([str(tiny["bert"])], public=True)
    with run_app(registry, AccessPolicy(public=True), sessions) as url:
        yield SimpleNamespace(sessions=sessions, url=url, ann=AppClient(url, ANN_KEY), bob=AppClient(url, BOB_KEY))


def get_workspace(public_app, session_key) -> Workspace:
    return public_app.sessions.get_workspace(session_key)


def start_training(client, checkpoint):
    """Import DOCS as a project, and train on it."""
    client.call_page("annotate", "import", path=client.upload_file("private.jsonl", LABELLED_JSONL))
    state = {"data": "projects/private", "start": str(checkpoint), "source": "none", "name": "mine"}
    return client.call_page("train", "start", state)


def test_every_page_says_when_work_is_deleted(public_app):
    assert "or when the server restarts" in public_app.ann.http.get("config").text


def test_user_reaches_only_their_own_workspace(public_app):
    ann, bob = public_app.ann, public_app.bob
    state = ann.call_page("annotate", "import", path=ann.upload_file("secret.jsonl", LABELLED_JSONL))["state"]
    where = {"key": "secret", "id": state["project_id"]}
    assert ann.call_page("annotate", "sentences", where=where, ids=[1])["result"][0]["text"] == DOCS[0].text
    directory = get_workspace(public_app, ANN_KEY).directory
    for key in ("secret", f"../../{directory.name}/projects/secret", str(directory / "projects" / "secret")):
        for action in ("sentences", "export", "delete", "queue", "article", "versions"):
            arguments = {"where": where | {"key": key}, "ids": [1], "id": 1}
            response = bob.call_page("annotate", action, state | {"project": key}, **arguments)
            assert "no such project" in response["problem"]
    for page in ("annotate", "train", "errors", "compare"):
        response = bob.call_page(page, state={"data": "projects/secret", "project": "secret"})
        assert where["id"] not in json.dumps(response) and "secret" not in json.dumps(bob.call_page(page)["parts"])
        assert "projects/secret:" not in json.dumps(response)
        assert page not in ("errors", "compare") or "no projects/secret here" in response["problem"]
    assert "no session key" in AppClient(public_app.url, f"../{directory.name}").call_page("annotate")["problem"]
    assert bob.download_file(f"{directory}/projects/secret.sqlite").status_code == 403
    download_path = ann.call_page("annotate", "export", state)["download"]["path"]
    assert len(ann.download_file(download_path).text.splitlines()) == len(DOCS)


def test_user_cannot_name_server_paths_or_exceed_limits(public_app, tiny, data_file):
    bob = public_app.bob
    for page, action in (("annotate", "import"), ("errors", "upload")):
        assert "did not arrive" in bob.call_page(page, action, path=str(data_file), kind="data")["problem"]
    assert data_file.exists()
    paths = {"data": str(data_file), "start": str(tiny["bert"]), "source": str(data_file), "preset": "kgner-paper"}
    response = bob.call_page("train", state=paths | {"settings": f"backbone={tiny['bert']}", "epochs": "99"})
    assert [response["state"][name] for name in paths] == ["examples", "", "", "quick"]
    assert "--epochs" not in json.dumps(response) and str(tiny["bert"]) not in json.dumps(response)
    upload_path = bob.upload_file("many.txt", "".join(f"第{number}句\n" for number in range(2001)))
    assert bob.call_page("annotate", "import", path=upload_path)["problem"].startswith("many.txt, text 2001")
    assert bob.post_file("big", "x" * (PUBLIC_LIMITS.upload_bytes + 1)).status_code == 413
    errors = [bob.call_page("annotate", "create", value="p").get("problem") for _ in range(4)]
    assert errors[:3] == [None] * 3 and "room for 3" in errors[3]


def test_annotate_imports_a_document_without_its_server_path(public_app):
    client = AppClient(public_app.url, "5" * 32)
    path = client.upload_file("通知.html", "<style>p {}</style><p>李明在<b>杭州</b>。</p>")
    assert not client.call_page("annotate", "import", path=path).get("problem")
    (project,) = get_workspace(public_app, "5" * 32).list_projects().values()
    ((doc, is_finished, *_),) = read_project(project.path).entries
    assert (doc.text, doc.fields, is_finished) == ("李明在杭州。", {"file": "通知.html"}, False)


def test_identical_uploads_in_flight_together_both_succeed(public_app):
    clients = [AppClient(public_app.url, digit * 32) for digit in "12"]
    paths = [client.upload_file("同名.jsonl", LABELLED_JSONL) for client in clients]
    for client, path in zip(clients, paths, strict=True):
        assert "problem" not in client.call_page("files", "upload", kind="data", path=path)
        assert list(get_workspace(public_app, client.session_key).list_uploads("data")) == ["同名.jsonl"]


def test_unclaimed_uploads_and_downloads_expire(public_app, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    paths = [Path(public_app.ann.upload_file("a.txt", "甲")), transfers.create_download_path(None, "b.txt")]
    transfers.delete_expired_transfers()
    assert all(path.parent.exists() for path in paths)
    for path in paths:
        os.utime(path.parent, (0, 0))
    transfers.delete_expired_transfers()
    assert not any(path.parent.exists() for path in paths)


@pytest.mark.slow
def test_training_runs_beside_another_user_and_is_deleted_when_idle(public_app, tiny, home, monkeypatch):
    trainer, other = AppClient(public_app.url, "3" * 32), AppClient(public_app.url, "4" * 32)
    workspace = get_workspace(public_app, trainer.session_key)
    assert start_training(trainer, tiny["kgner"])["refused"] is False
    assert "trains one at a time" in start_training(other, tiny["kgner"])["problem"]
    tag_state = {"text": "李明在杭州", "model": str(tiny["kgner"]), "graph": "none"}
    assert "LOC" in other.call_page("tag", state=tag_state)["parts"]["result"]
    run = workspace.list_runs()["mine"]
    wait_until(lambda: not run.is_alive)
    assert run.status == "finished", run.read_error_message()

    shared_paths, tag_state["model"] = set(home.glob("programs/*")), "runs/mine"
    response = trainer.call_page("tag", state=tag_state)
    assert "problem" not in response and "model" not in response["state"]
    assert other.call_page("tag", state=tag_state)["state"]["model"] != "runs/mine"
    assert set(home.glob("programs/*")) == shared_paths

    public_app.sessions.delete_idle_sessions()
    assert workspace.directory.exists()
    later_time = user_sessions.time.monotonic() + user_sessions.IDLE_TIMEOUT_SECONDS
    monkeypatch.setattr(user_sessions, "time", SimpleNamespace(monotonic=lambda: later_time))
    other.call_page("files")
    public_app.sessions.delete_idle_sessions()
    assert not workspace.directory.exists()
    assert list(get_workspace(public_app, other.session_key).list_projects()) == ["private"]


@contextmanager
def run_server_process(checkpoint, temporary_root):
    command, environment = [sys.executable, "-c", SERVER_SCRIPT, checkpoint], os.environ | {"TMPDIR": temporary_root}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line.split()[-1] for line in process.stdout if "is running at" in line)
        finally:
            process.kill()


@pytest.mark.slow
def test_user_data_and_runs_are_deleted_on_restart_and_on_sigterm(tiny, tmp_path):
    def start_suspended_run(url):
        client = AppClient(url, ANN_KEY)
        assert start_training(client, tiny["kgner"])["refused"] is False
        client.upload_file("private-unclaimed.txt", "甲")
        (directory,) = tmp_path.glob("**/runs/mine")
        process = psutil.Process(TrainingRun(directory).record["pid"])
        process.suspend()  # so that it cannot finish by itself
        return process, set(tmp_path.rglob("private*"))

    def is_dead(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    with run_server_process(tiny["kgner"], tmp_path) as (server, url):
        training_process, user_paths = start_suspended_run(url)
    assert len(user_paths) >= 3 and all(path.exists() for path in user_paths)  # SIGKILL allows no cleanup
    with run_server_process(tiny["kgner"], tmp_path) as (server, url):
        assert is_dead(training_process) and not list(tmp_path.rglob("private*"))
        training_process, _ = start_suspended_run(url)
        server.send_signal(signal.SIGTERM)
        assert server.wait(120) == 0
    assert is_dead(training_process) and not list(tmp_path.glob("kgner*"))
