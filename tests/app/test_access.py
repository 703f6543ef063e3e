"""Logins, sessions and roles, over HTTP against an app on loopback."""

from types import SimpleNamespace

import httpx
import pytest

from annotating import create_project
from app_client import AppClient, run_app
from helpers import DOCS
from kgner import InputError
from kgner.annotation.accounts import AccountStore
from kgner_demo import login
from kgner_demo.access import AccessPolicy
from kgner_demo.pages import PAGES

PASSWORD = "long enough"
PROTECTED_ROUTES = (
    "POST kgner/call",
    "POST gradio_api/upload",
    "POST gradio_api/call/tag",
    "POST gradio_api/queue/join",
    "GET gradio_api/file=/any/file",
    "GET gradio_api/info",
    "GET config",
)


def get_route_statuses(client):
    return {client.http.request(*route.split(), json={"data": []}).status_code for route in PROTECTED_ROUTES}


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    return AccountStore(tmp_path_factory.mktemp("team") / "accounts.sqlite")


@pytest.fixture(scope="module")
def team(registry, accounts):
    accounts.add_account("rae", "reviewer", PASSWORD)

    def log_in(username):
        client = AppClient(url)
        assert client.log_in(username, PASSWORD) == 200
        return client

    with run_app(registry, AccessPolicy(accounts=accounts)) as url:
        yield SimpleNamespace(url=url, log_in=log_in)


def test_non_loopback_host_requires_password_or_public_mode(monkeypatch):
    with pytest.raises(InputError, match="Set KGNER_PASSWORD"):
        AccessPolicy.from_environment("0.0.0.0", False)
    monkeypatch.setenv("KGNER_PASSWORD", "口令")
    assert AccessPolicy.from_environment("0.0.0.0", False).password == "口令"
    monkeypatch.setenv("SPACE_ID", "me/kgner")
    assert AccessPolicy.from_environment("127.0.0.1", False).public


def test_shared_password_protects_every_route_and_is_rate_limited(registry):
    with run_app(registry, AccessPolicy(password="口令")) as url:
        client = AppClient(url)
        assert get_route_statuses(client) == {401}
        assert client.log_in("x", "口令") == 200 and client.http.get("config").status_code == 200
        session_cookies = dict(client.http.cookies)
        client.http.get("logout?all_session=false")
        client.http.cookies.update(session_cookies)
        assert get_route_statuses(client) == {401}

        def post_token(token):
            return client.http.post("api/v1/tag", headers={"Authorization": f"Bearer {token}".encode()}).status_code

        assert [client.log_in(username, "错") for username in "abc"] == [400] * 3
        assert [post_token("错") for _ in range(3)] == [401, 401, 429]
        assert client.log_in("d", "口令") == post_token("口令") == 429


@pytest.mark.parametrize("change", ["remove", "recreate", "set_password"])
def test_account_change_ends_every_session_on_every_route(team, accounts, change):
    accounts.add_account(change, "annotator", PASSWORD)
    clients, other_client = [team.log_in(change), team.log_in(change.upper())], team.log_in("rae")
    assert [client.http.get("config").status_code for client in clients] == [200, 200]
    if change == "set_password":
        accounts.set_password(change, PASSWORD)
    else:
        accounts.remove_account(change)
    if change == "recreate":
        accounts.add_account(change, "reviewer", PASSWORD)
    assert [get_route_statuses(client) for client in clients] == [{401}, {401}]
    assert other_client.http.get("config").status_code == 200
    assert AppClient(team.url).log_in(change, PASSWORD) == (400 if change == "remove" else 200)


def test_file_transfers_check_the_current_role(team, accounts, workspace):
    project = create_project(workspace, "p", *DOCS)
    accounts.add_account("dee", "reviewer", PASSWORD)
    accounts.add_account("ann", "annotator", PASSWORD)
    reviewer, annotator = team.log_in("dee"), team.log_in("ann")
    state = {"project": "p", "project_id": project.get_setting("id")}
    download_path = reviewer.call_page("annotate", "export", state)["download"]["path"]
    assert len(reviewer.download_file(download_path).text.splitlines()) == len(DOCS)
    assert annotator.download_file(download_path).status_code == 403
    assert annotator.http.get(f"gradio_api/file/{download_path}").status_code == 403
    assert annotator.download_file(reviewer.upload_file("a.txt", "甲")).status_code == 403
    assert annotator.post_file("a.txt", "甲").status_code == 403
    accounts.set_role("dee", "annotator")
    assert reviewer.download_file(download_path).status_code == 403
    assert reviewer.http.get("config").status_code == 200


def test_failed_logins_block_only_that_account(team, accounts):
    accounts.add_account("eve", "annotator", PASSWORD)
    client = AppClient(team.url)
    assert [client.log_in(username, "wrong") for username in ("eve", "EVE", " eve", "Eve", "eve")] == [400] * 5
    assert client.log_in("eve", PASSWORD) == 429
    assert client.http.post("login/", data={"username": "eve", "password": PASSWORD}).status_code == 400
    assert client.log_in("rae", PASSWORD) == 200


def test_rate_limit_is_per_address_and_expires():
    clock = SimpleNamespace(seconds=0)
    limiter = login.LoginRateLimiter(lambda: clock.seconds)
    request, other_request = (SimpleNamespace(client=SimpleNamespace(host=host)) for host in ("first", "second"))
    for index in range(login.MAX_FAILURES_PER_ADDRESS):
        limiter.record_failure(request, f"user{index}")
    assert limiter.is_blocked(request, "rae") and not limiter.is_blocked(other_request, "rae")
    clock.seconds = login.LOCKOUT_SECONDS
    assert not limiter.is_blocked(request, "rae")


def test_local_app_rejects_foreign_hosts_and_cross_site_requests(url):
    assert httpx.get(f"{url}config", headers={"Host": "other.example"}).status_code == 403
    assert httpx.post(f"{url}kgner/call", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_invalid_arguments_cause_no_unexpected_error(call, workspace):
    project = create_project(workspace, "a", *DOCS)
    where = {"key": "a", "id": project.get_setting("id")}
    names = "id ids value name old string label places leave head text before after edit start end person colour hotkey"
    excluded = {"do_delete", "do_create"}
    for action in (name[3:] for name in dir(PAGES["annotate"]) if name.startswith("do_") and name not in excluded):
        for invalid_value in (None, -1, 10**30, "\x00", [[1, {}]], {"spans": 1}):
            arguments = dict.fromkeys(names.split(), invalid_value) | {"where": where}
            response = call("annotate", action, {"project": "a", "project_id": where["id"]}, **arguments)
            assert "unexpectedly" not in response.get("problem", ""), (action, invalid_value)
    assert project.list_finished_docs() == DOCS
