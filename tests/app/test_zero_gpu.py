"""The app under the real `spaces` package, with a mock of ZeroGPU's scheduler on loopback."""

import base64
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from helpers import local_server

TEXT = "李明在杭州的华为"
pytestmark = pytest.mark.slow
JSON = {"Content-Type": "application/json"}


def create_token(name):
    return f"e30.{base64.urlsafe_b64encode(b'{}').decode()}.{name}"


def handle_scheduler_request(request):
    if request.path != "/schedule":
        return {}
    if request.params.get("token") == create_token("spent"):
        return 429, {"left": 0, "wait": 600}, JSON
    return 200, {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "allowed"}, JSON


@pytest.fixture(scope="module")
def space(tiny, tmp_path_factory):
    directory = tmp_path_factory.mktemp("zero")
    (directory / "cgroup").write_text("0::/space\n")
    with local_server(handle_scheduler_request) as mock_scheduler:
        environment = os.environ | {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": mock_scheduler.url,
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(directory / "cgroup"),
            "ZEROGPU_OFFLOAD_DIR": str(directory / "tensors"),
        }
        command = [sys.executable, Path(__file__).with_name("zero_gpu_space.py"), tiny["kgner"]]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as app:
            try:
                url = next(line.split()[-1] for line in app.stdout if "is running at" in line)
                yield SimpleNamespace(url=url, model=str(tiny["kgner"]), requests=mock_scheduler.requests)
            finally:
                os.killpg(app.pid, 9)


def render_tag_page(space, username, **state):
    """Return the final response, and the tokens with which the GPU was requested."""
    space.requests.clear()
    body = {"page": "tag", "state": {"model": space.model, "graph": "none"} | state, "visitor": "a" * 32}
    response = {"waiting": True}
    while response.get("waiting"):
        response = httpx.post(
            f"{space.url}kgner/call", json=body, headers={"X-IP-Token": create_token(username)}, timeout=120
        ).json()
    return response, {request.params.get("token") for request in space.requests if request.path == "/schedule"}


def test_shipped_model_runs_in_the_gpu_worker(space, taggers):
    assert space.requests[0].path == "/startup-report"
    body = {"texts": [TEXT], "model": space.model}
    response = httpx.post(f"{space.url}api/v1/tag", json=body, headers={"X-IP-Token": create_token("ann")}, timeout=120)
    entities = [(entity["text"], entity["label"]) for entity in response.json()["results"][0]["entities"]]
    assert entities == [(span.text, span.label) for span in taggers["kgner"].tag(TEXT).entities] != []
    assert [request.path for request in space.requests[1:]] == ["/schedule", "/allow", "/release"]
    assert space.requests[1].params["token"] == create_token("ann")


def test_background_job_carries_the_user_token(space):
    response, tokens = render_tag_page(space, "bob", text=f"{TEXT}\n" * 200)
    assert "杭州" in response["parts"]["result"] and tokens == {create_token("bob")}


def test_user_trained_model_runs_on_the_cpu(space):
    response, tokens = render_tag_page(space, "bob", text=TEXT, model="runs/mine")
    assert "problem" not in response and "LOC" in response["parts"]["result"] and tokens == set()


@pytest.mark.parametrize("repeats", [1, 200])
def test_exhausted_quota_is_reported(space, repeats):
    response, _ = render_tag_page(space, "spent", text="王芳去成都\n" * repeats)
    assert "ZeroGPU quota is spent" in response["problem"]
    body = {"texts": [TEXT], "model": space.model}
    assert (
        httpx.post(f"{space.url}api/v1/tag", json=body, headers={"X-IP-Token": create_token("spent")}).status_code
        == 429
    )
