"""The live sources, against local servers that follow the services' documentation."""

import json
import shutil
from contextlib import ExitStack

import pytest

import kgner
from helpers import DOCS, local_server, triples
from kgner import InputError, SourceError
from kgner.analysis.prediction_cache import predict_cached
from kgner.knowledge.web import ENGINES, client
from kgner.knowledge.web.engines import get_search_engine
from kgner.knowledge.web.wikidata import get_wikidata

KEY = "secret-key-123"
TEXT = "杭州是城市"
RESPONSES = {
    "wikipedia": {
        "query": {"search": [{"title": "杭州", "pageid": 1, "snippet": '<span class="searchmatch">杭州</span>是城市'}]}
    },
    "searxng": {"results": [{"url": "u", "title": "t", "content": TEXT}], "unresponsive_engines": [["a", "timeout"]]},
    "brave": {"web": {"results": [{"title": "t", "url": "u", "description": TEXT}]}},
    "bocha": {"data": {"webPages": {"value": [{"name": "t", "url": "u", "summary": TEXT}]}}},
}
EMPTY_RESPONSES = {
    "wikipedia": {"query": {"search": []}},
    "searxng": {"results": []},
    "brave": {},
    "bocha": {"data": {"webPages": None}},
}


@pytest.fixture
def sleep_durations(monkeypatch):
    durations = []
    monkeypatch.setattr(client.time, "sleep", durations.append)
    return durations


@pytest.fixture
def serve(monkeypatch, tmp_path, sleep_durations):
    """Points every service at one local server."""

    def start_server(respond):
        server = stack.enter_context(local_server(respond))
        for name in (*ENGINES, "wikidata"):
            monkeypatch.setenv(f"KGNER_{name.upper()}_URL", server.url)
        return server

    for name, value in {"KGNER_HOME": str(tmp_path), "BRAVE_API_KEY": KEY, "BOCHA_API_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        yield start_server
    get_search_engine.cache_clear()
    get_wikidata.cache_clear()


@pytest.mark.parametrize("name", ENGINES)
def test_a_response_is_parsed_and_replays_without_the_service_or_its_key(serve, name, tmp_path, monkeypatch):
    server = serve(lambda _: RESPONSES[name])
    assert [passage.text for passage in get_search_engine(name).search(["杭州"], 5)] == [TEXT]
    get_search_engine.cache_clear()
    monkeypatch.delenv(f"{name.upper()}_API_KEY", raising=False)
    assert [passage.text for passage in get_search_engine(name).search(["杭州"], 5)] == [TEXT]
    assert len(server.requests) == 1
    assert [KEY in path.read_text() for path in tmp_path.rglob("*.json")] == [False]


@pytest.mark.parametrize("name", ENGINES)
def test_an_empty_response_is_not_a_failure(serve, name):
    serve(lambda _: EMPTY_RESPONSES[name])
    assert get_search_engine(name).search(["杭州"], 5) == []


def test_requests_are_as_documented_and_carry_no_commands(serve, monkeypatch):
    monkeypatch.setenv("KGNER_CONTACT", "me@example.org")
    server = serve(lambda _: EMPTY_RESPONSES["wikipedia"] | EMPTY_RESPONSES["searxng"] | EMPTY_RESPONSES["bocha"])
    for name in ENGINES:
        get_search_engine(name).search(["!!杭州", ":en <3", "insource:/x/"], 5)
    wikipedia, searxng, brave, bocha = server.requests
    assert wikipedia.params["srsearch"] == "杭州 OR en OR 3 OR insource OR x"
    assert "me@example.org" in wikipedia.headers["User-Agent"]
    assert (searxng.path, searxng.params["q"], searxng.params["format"]) == ("/search", "杭州 en 3 insource x", "json")
    assert (brave.headers["X-Subscription-Token"], brave.params["search_lang"]) == (KEY, "zh-hans")
    assert (bocha.method, bocha.headers["Authorization"], bocha.params["summary"]) == ("POST", f"Bearer {KEY}", True)


def test_wikipedias_snippets_are_stripped_unescaped_and_simplified(serve):
    serve(lambda _: {"query": {"search": [{"title": "廣州", "snippet": "<span>廣州</span>&lt;b&gt;"}]}})
    assert get_search_engine("wikipedia").search(["广州"], 5)[0][:2] == ("广州<b>", "zh.wikipedia.org · 广州")


def test_retries_honour_retry_after(serve, sleep_durations):
    replies = iter(
        [
            (429, b"<html>", {"Retry-After": "7"}),
            {"error": {"code": "cirrussearch-too-busy-error"}},
            RESPONSES["wikipedia"],
        ]
    )
    serve(lambda _: next(replies))
    assert len(get_search_engine("wikipedia").search(["杭州"], 5)) == 1
    assert 7 in sleep_durations


def test_an_exhausted_monthly_quota_stops_requests(serve):
    limits = {"X-RateLimit-Limit": "1, 2000", "X-RateLimit-Remaining": "1, 0", "X-RateLimit-Reset": "1, 86400"}
    server = serve(lambda _: (429, {}, limits))
    for word in ("杭州", "北京"):
        with pytest.raises(SourceError, match="limits the rate"):
            get_search_engine("brave").search([word], 5)
    assert len(server.requests) == 1


def test_a_prepaid_plan_has_no_monthly_quota_to_wait_for(serve, sleep_durations):
    limits = {"X-RateLimit-Limit": "50, 0", "X-RateLimit-Remaining": "0, 0", "X-RateLimit-Reset": "2, 2592000"}
    replies = iter([(429, {}, limits), RESPONSES["brave"]])
    serve(lambda _: next(replies))
    assert len(get_search_engine("brave").search(["杭州"], 5)) == 1
    assert max(sleep_durations) == 2


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda directory: next(directory.rglob("*.json")).unlink()])
def test_the_fingerprint_changes_only_when_a_cached_response_is_deleted(serve, taggers, tmp_path, delete):
    serve(lambda _: RESPONSES["brave"])
    tagger = taggers["fusion"].using(search="brave")
    first = tagger.fingerprint
    tagger.tag_many(["我在杭州", "李明去北京"])
    assert tagger.fingerprint == first
    delete(tmp_path / "replies")
    assert first != tagger.fingerprint == tagger.fingerprint


@pytest.mark.parametrize(
    ("name", "response", "message"),
    [
        ("brave", (422, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": KEY}}), "Check BRAVE_API_KEY"),
        ("bocha", (500, b""), "HTTP 500"),
        ("searxng", (403, b""), "search.formats"),
        ("searxng", (302, b"", {"Location": "/elsewhere"}), "HTTP 302"),
        ("searxng", {"results": [], "unresponsive_engines": [["a", "timeout"]]}, "did not answer"),
        ("wikipedia", b"<html>", "not its documented JSON"),
    ],
)
def test_a_failure_is_shown_not_cached_and_the_text_still_tagged(
    serve, taggers, tmp_path, caplog, name, response, message
):
    serve(lambda _: response)
    tagger = taggers["fusion"].using(search=name)
    doc = tagger.tag("我在杭州")
    assert triples(doc) == [("杭州", "LOC")]
    assert message in doc.readings[0].error
    assert KEY not in doc.readings[0].error + caplog.text
    assert not list(tmp_path.rglob("*.json"))
    with pytest.raises(SourceError):
        predict_cached(tagger, [doc.text for doc in DOCS], cache_directory=tmp_path)


def test_a_checkpoint_cannot_turn_a_service_on(serve, tiny, tmp_path, monkeypatch):
    server = serve(lambda _: RESPONSES["brave"])
    directory = shutil.copytree(tiny["fusion"], tmp_path / "model")
    config = json.loads((directory / "config.json").read_bytes())
    config["model"]["search"] = "brave"
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="KGNER_WEB=brave"):
        kgner.load(directory)
    assert server.requests == []
    monkeypatch.setenv("KGNER_WEB", "brave")
    assert kgner.load(directory).tag("我在杭州").readings[0].evidence[0].text == TEXT


def test_wikidata_gives_the_kinds_of_an_exact_match(serve, taggers):
    def build_claim(target, rank="normal"):
        return {"rank": rank, "mainsnak": {"snaktype": "value", "datavalue": {"value": {"id": target}}}}

    entities = {
        "Q2": {
            "claims": {
                "P31": [
                    build_claim("Q8", "deprecated"),
                    {"mainsnak": {"snaktype": "novalue"}},
                    build_claim("Q9"),
                    build_claim("Q7"),
                ]
            }
        },
        "Q9": {"labels": {"zh-hant": {"value": "省會"}}},
        "Q7": {"missing": ""},
    }

    def respond(request):
        if request.params["action"] == "wbsearchentities":
            return {"search": [{"id": "Q1", "match": {"text": "杭州湾"}}, {"id": "Q2", "match": {"text": "杭州"}}]}
        return {"entities": {key: entities[key] for key in request.params["ids"].split("|")}}

    serve(respond)
    (reading,) = taggers["kgner"].using(graph="wikidata").tag("李明在杭州").readings
    assert reading.evidence == (kgner.Fact("杭州", "类别", "省会"),)


def test_bocha_prefers_summary_then_snippet_then_title(serve):
    hits = [{"summary": "甲", "snippet": "乙"}, {"summary": "", "snippet": "乙"}, {}]
    serve(lambda _: {"data": {"webPages": {"value": [hit | {"name": "丙", "url": "u"} for hit in hits]}}})
    assert [passage.text for passage in get_search_engine("bocha").search(["杭州"], 5)] == ["甲", "乙", "丙"]


def test_a_query_string_in_the_service_url_is_preserved(serve, monkeypatch):
    server = serve(lambda _: RESPONSES["searxng"])
    monkeypatch.setenv("KGNER_SEARXNG_URL", f"{server.url}/?token=abc")
    get_search_engine("searxng").search(["杭州"], 5)
    (request,) = server.requests
    assert (request.path, request.params["token"], request.params["q"]) == ("/search", "abc", "杭州")
