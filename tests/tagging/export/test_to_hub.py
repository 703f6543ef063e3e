"""The real Hub client, against a mock server on loopback."""

import base64
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import ModelCard, constants

import kgner
from kgner.cli import main
from kgner.model.checkpoint import Checkpoint, update_last_step


@pytest.fixture
def hub(monkeypatch):
    state = SimpleNamespace(private=None, files={})

    class HubHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_json({"id": "me/model", "private": state.private})

        def do_POST(self):
            body_bytes = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/api/repos/create":
                if state.private is None:
                    request = json.loads(body_bytes)
                    state.private = request.get("private", request.get("visibility") == "private")
                self.send_json({"url": f"{url}/me/model"})
            elif "/preupload/" in self.path:
                files = json.loads(body_bytes)["files"]
                self.send_json(
                    {
                        "files": [
                            {"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files
                        ]
                    }
                )
            elif "/commit/" in self.path:
                files = [line["value"] for line in map(json.loads, body_bytes.splitlines()) if line["key"] == "file"]
                state.files = {file["path"]: base64.b64decode(file["content"]) for file in files}
                self.send_json({"commitUrl": f"{url}/me/model/commit/{'0' * 40}", "commitOid": "0" * 40})
            else:
                self.send_json({})

        def send_json(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setenv("HF_TOKEN", "hf_mock")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield state
        server.shutdown()


@pytest.fixture
def model(tiny, tmp_path):
    """The tiny model, as though its backbone were on the Hub."""
    directory = shutil.copytree(tiny["kgner"], tmp_path / "model")
    backbone = Checkpoint.open(directory).config.backbone
    for path in (directory / "config.json", directory / "README.md"):
        path.write_text(path.read_text(encoding="utf-8").replace(backbone, "someone/backbone"), encoding="utf-8")
    return directory


def run_upload(model, *options):
    return main(["export", "--model", str(model), "--to", "hub", "me/model", *options])


def test_an_upload_is_private_has_metadata_and_loads_elsewhere(
    hub, model, backbone, taggers, tmp_path, tmp_path_factory
):
    assert run_upload(model, "--graph", Checkpoint.open(model).config.options.graph) == 0
    assert hub.private is True
    assert sorted(hub.files) == ["README.md", "config.json", "knowledge/0/graph.tsv", "model.safetensors"]
    assert not any(str(tmp_path_factory.getbasetemp()).encode() in data for data in hub.files.values())
    data = ModelCard(hub.files["README.md"].decode()).data
    assert (data.language, data.pipeline_tag, data.base_model) == ("zh", "token-classification", "someone/backbone")
    assert data.eval_results[0].metric_value == 100
    for name, content in hub.files.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(content.replace(b"someone/backbone", backbone.encode()))
    doc, original = (tagger.tag("李明在杭州") for tagger in (kgner.load(tmp_path / "copy"), taggers["kgner"]))
    assert (doc, doc.citations) == (original, original.citations)


def test_the_score_of_an_earlier_epoch_is_not_published_as_the_models(hub, model):
    update_last_step(model, {"best_epoch": 8, "dev_f1_by_epoch": [50, 90, 90, 100]})
    assert run_upload(model, "--graph", Checkpoint.open(model).config.options.graph) == 0
    assert not ModelCard(hub.files["README.md"].decode()).data.eval_results


def test_an_upload_is_public_only_with_the_option(hub, model, capsys):
    hub.private = False
    assert run_upload(model, "--graph=none") == 1
    assert ("exists and is public" in capsys.readouterr().err, hub.files) == (True, {})
    hub.private = None
    assert run_upload(model, "--graph=none", "--public") == 0
    assert (hub.private, len(hub.files)) == (False, 3)


def test_external_files_are_uploaded_only_if_named(hub, model, tiny, capsys):
    assert run_upload(model) == 1
    assert "name it with --graph" in capsys.readouterr().err
    assert run_upload(tiny["bert"]) == 1
    assert "only this machine has" in capsys.readouterr().err
    assert hub.private is None


def test_any_hub_failure_is_a_message(model, monkeypatch, capsys):
    def fail_request(*_, **__):
        raise OverflowError("timeout is too large")

    monkeypatch.setattr("huggingface_hub.HfApi.create_repo", fail_request)
    assert run_upload(model, "--graph=none") == 1
    assert "the upload failed (OverflowError: timeout is too large)" in capsys.readouterr().err
    (model / "README.md").write_text("---\nlicense: [\n---\n")
    assert run_upload(model, "--graph=none") == 1
    assert "YAML metadata is invalid" in capsys.readouterr().err
