"""`POST /api/v1/tag` and the inference scheduler, with tiny models on loopback."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from helpers import DOCS
from kgner.model.backend import TorchBackend
from kgner_demo import scheduler
from kgner_demo.access import AccessPolicy
from kgner_demo.api import routes
from kgner_demo.jobs import WorkCancelledError
from kgner_demo.server import launch

TEXTS = [doc.text for doc in DOCS]


@pytest.fixture
def post_tag(url, tiny):
    def send_request(model=None, **fields):
        model_field = {"model": str(tiny.get(model, model))} if model else {}
        return httpx.post(f"{url}api/v1/tag", json=model_field | fields, timeout=90)

    return send_request


def get_spans(record):
    return [(item["start"], item["end"], item["label"]) for item in record["entities"]]


def test_batch_returns_the_library_results_in_order(post_tag, taggers):
    texts = ["𠮷 我在杭州", "", *TEXTS]
    results = post_tag("kgner", texts=texts).json()["results"]
    assert [record["text"] for record in results] == texts
    assert list(map(get_spans, results)) == [get_spans(doc.to_dict()) for doc in taggers["kgner"].tag_many(texts)]
    assert post_tag("kgner", texts=[]).json() == {"results": []}


def test_threshold_filters_entities(post_tag):
    responses = [post_tag("bert", texts=["我在杭州"], threshold=threshold) for threshold in (0, 0.5, 1)]
    assert [len(response.json()["results"][0]["entities"]) for response in responses] == [1, 1, 0]


def test_link_needs_the_index_and_never_downloads_it(post_tag, wikipedia_home):
    response = post_tag("bert", texts=["我在杭州"], link=True)
    assert (response.status_code, response.json()["field"]) == (422, "link")
    assert "kgner data fetch zhwiki" in response.json()["error"]


def test_link_and_values_are_returned(post_tag, zhwiki):
    first, second = post_tag("bert", texts=["我在杭州", "12000元"], link=True, values=True).json()["results"]
    assert first["entities"][0]["link"]["name"] == "杭州市"
    assert [(entity["value"], entity["link"]) for entity in second["entities"]] == [("12000 CNY", None)]


def test_facts_passages_and_labels_reach_the_model(post_tag, registry, tiny):
    (record,) = post_tag("kgner", texts=["我在杭州"], facts=[["杭州", "非实体"]], explain=True).json()["results"]
    (effect,) = [item for item in record["explanation"] if item["text"] == "杭州"]
    assert (2, 4, "LOC") not in get_spans(record) and effect["outcome"] == "removed"
    (record,) = post_tag("fusion", texts=["我在杭州"], passages=["杭州的华为"]).json()["results"]
    fusion = registry.get_tagger(str(tiny["fusion"]))
    assert record == fusion.tag("我在杭州", passages=["杭州的华为"]).to_dict() != fusion.tag("我在杭州").to_dict()
    body = {"texts": ["我在杭州"], "labels": {"CITY": "城市"}, "facts": [["杭州", "城市"]]}
    for model in ("open", "dictionary"):
        assert (2, 4, "CITY") in get_spans(post_tag(model, **body).json()["results"][0])


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"texts": None}, 422, "texts"),
        ({"texts": "我在杭州"}, 422, "texts"),
        ({"texts": ["我", 3]}, 422, "texts[1]"),
        ({"texts": ["山" * 1_000_001] * 2}, 413, "texts"),
        ({"threshold": 2}, 422, "threshold"),
        ({"model": "dictionary", "threshold": 0.5}, 422, "threshold"),
        ({"fact": []}, 422, "fact"),
        ({"explain": "false"}, 422, "explain"),
        ({"model": "/no/such"}, 422, "model"),
        ({"model": "kgner", "labels": ["药物"]}, 422, "labels"),
        ({"model": "open", "labels": [" "]}, 422, "labels"),
        ({"model": "open", "labels": 3}, 422, "labels"),
        ({"model": "kgner", "facts": [["杭州", "城市"], ["杭州"]]}, 422, "facts[1]"),
        ({"model": "bert", "facts": [["杭州", "城市"]]}, 422, "facts"),
        ({"model": "kgner", "passages": ["杭州"]}, 422, "passages"),
        ({"model": "dictionary", "passages": ["杭州"]}, 422, "passages"),
    ],
)
def test_invalid_request_names_its_field(post_tag, fields, status, field):
    response = post_tag(**{"texts": ["我在杭州"]} | fields)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert response.json()["error"].startswith(f"{field}: ")


def test_invalid_json_and_full_queue_are_rejected(url, post_tag, monkeypatch):
    assert httpx.post(f"{url}api/v1/tag", content=b"{").json()["field"] == "body"
    monkeypatch.setattr(routes, "MAX_QUEUED_REQUESTS", 0)
    assert post_tag("bert", texts=["我"]).headers["Retry-After"]


def test_password_protected_app_requires_a_token(registry, tiny, monkeypatch):
    monkeypatch.setenv("KGNER_TOKEN", "secret")
    app = launch(registry, None, access=AccessPolicy(password="口令"))
    try:
        for token, status in (("", 401), ("Bearer wrong", 401), ("Bearer secret", 200), ("Bearer 口令", 200)):
            body, headers = {"texts": ["我"], "model": str(tiny["bert"])}, {"Authorization": token.encode()}
            assert httpx.post(f"{app.local_url}api/v1/tag", json=body, headers=headers).status_code == status
    finally:
        app.close()


@pytest.mark.browser
def test_openapi_page_loads_nothing_from_other_hosts(open_page, url):
    page = open_page("files")
    page.goto(f"{url}api/v1/docs")
    page.locator(".opblock-summary").click()
    expect(page.locator(".opblock-body")).to_contain_text("蒲公英")


@pytest.fixture
def inference_barrier(monkeypatch):
    """Blocks inference until the event is set, and records each batch's size."""
    release_event, batch_sizes, forward = threading.Event(), Queue(), TorchBackend.forward

    def forward_after_release(backend, inputs, options):
        batch_sizes.put(len(inputs))
        assert release_event.wait(60)
        return forward(backend, inputs, options)

    monkeypatch.setattr(TorchBackend, "forward", forward_after_release)
    yield release_event, batch_sizes
    release_event.set()


def test_queued_requests_share_a_batch(post_tag, registry, taggers, inference_barrier):
    (release_event, batch_sizes), queue = inference_barrier, registry.loader.scheduler.queue
    with ThreadPoolExecutor(9) as pool:
        futures = [pool.submit(post_tag, "bert", texts=TEXTS[:1])]
        assert batch_sizes.get(timeout=60) == 1
        with queue._condition:
            futures += [pool.submit(post_tag, "bert", texts=[text]) for text in TEXTS[1:9]]
            assert queue._condition.wait_for(lambda: len(queue._requests) == 8, 60)
        release_event.set()
    assert batch_sizes.get() == 8
    expected = [get_spans(doc.to_dict()) for doc in taggers["bert"].tag_many(TEXTS[:9])]
    assert [get_spans(response.result().json()["results"][0]) for response in futures] == expected


@pytest.fixture
def cancellation(inference_barrier, monkeypatch):
    """An event that is set when a request is cancelled before its next batch."""
    cancelled_event, check_cancellation = threading.Event(), scheduler.raise_if_cancelled

    def wait_for_cancellation():
        try:
            while inference_barrier[0].is_set() and not cancelled_event.wait(
                0.01
            ):  # the server detects the disconnect with a delay
                check_cancellation()
        except WorkCancelledError:
            cancelled_event.set()
            raise

    monkeypatch.setattr(scheduler, "raise_if_cancelled", wait_for_cancellation)
    yield cancelled_event
    cancelled_event.set()


@pytest.mark.parametrize("route", ["api", "page", "gradio"])
def test_request_is_cancelled_when_its_client_disconnects(url, tiny, workspace, inference_barrier, cancellation, route):
    (release_event, batch_sizes), text, model = inference_barrier, "我\n" * 500, str(tiny["bert"])
    request_line, payload = {
        "api": ("POST /api/v1/tag", {"texts": [text], "model": model}),
        "page": ("POST /kgner/call", {"page": "tag", "state": {"text": text, "model": model}}),
        "gradio": ("GET /gradio_api/queue/data?session_hash=left", ""),
    }[route]
    if route == "gradio":
        httpx.post(f"{url}gradio_api/queue/join", json={"data": [text, model], "fn_index": 0, "session_hash": "left"})
    body = json.dumps(payload).encode()
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
        client.sendall(
            f"{request_line} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )
        batch_sizes.get(timeout=60)
    release_event.set()
    assert cancellation.wait(60) and batch_sizes.empty()
