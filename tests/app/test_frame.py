"""The guarantees of the page framework: validation, rollback, idempotency and jobs."""

import threading
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from kgner.base.errors import InputError
from kgner_demo import jobs
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.frame.dispatcher import PageDispatcher, PageRequest
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.temporary_directory import use_private_temporary_directory
from kgner_demo.workspace import Workspace


class CounterState(PageState):
    total: int = 0
    names: list[str] = []  # noqa: RUF012


@pytest.fixture
def counter(tmp_path):
    """A page that records its side effects. `restart` discards everything that the server holds in memory."""
    server = SimpleNamespace(effects=[], export_ready=threading.Event(), directory=tmp_path / "my files")

    class CounterPage(Page[CounterState]):
        state_type = CounterState

        def render(self):
            self.parts["total"] = str(self.state.total)

        def do_add(self, amount: NonNegativeInt64):
            self.state.total += amount
            if amount > 9:
                raise InputError("{path}: too much.", path=self.workspace.directory / "uploads/data/big.csv")
            server.effects.append(amount)

        def do_crash(self):
            server.effects.append("crashed")
            raise SystemExit

        def do_export(self):
            server.effects.append(self.get_job_result("work", lambda _: server.export_ready.wait(60) and "exported"))

    def restart():
        dispatcher = PageDispatcher(
            ModelRegistry().with_workspace(Workspace(server.directory)), {"counter": CounterPage}
        )
        server.send = lambda **fields: dispatcher.handle_request(PageRequest(page="counter", **fields))

    restart()
    server.restart = restart
    return server


@pytest.mark.parametrize("restarts", [False, True])
def test_resent_action_is_applied_once(counter, restarts):
    request = {"action": "add", "given": {"amount": 2}, "id": "a", "state": {"total": 1}}
    response = counter.send(**request)
    if restarts:
        counter.restart()
    assert counter.send(**request) == response
    assert counter.effects == [2] and response["parts"] == {"total": "3"}
    counter.send(**request | {"id": "b"})
    assert counter.effects == [2, 2]


def test_action_interrupted_by_a_crash_is_reported_and_not_repeated(counter):
    with pytest.raises(SystemExit):
        counter.send(action="crash", id="a")
    counter.restart()
    response = counter.send(action="crash", id="a")
    assert response["refused"] and "server stopped" in response["problem"] and counter.effects == ["crashed"]


def test_action_runs_once_when_the_log_is_unusable(counter):
    counter.directory.mkdir()
    (counter.directory / "actions.sqlite").write_text("not a database")
    responses = [counter.send(action="add", given={"amount": 2}, id="a") for _ in range(2)]
    assert counter.effects == [2] and "problem" not in responses[1]


def test_rejected_action_is_rolled_back_and_reveals_no_directory(counter):
    response = counter.send(action="add", given={"amount": 10}, state={"total": 1})
    assert (response["problem"], response["refused"]) == ("big.csv: too much.", True)
    assert response["parts"] == {"total": "1"}
    assert '"amount"' in counter.send(action="add", given={"amount": -1})["problem"]


def test_action_that_waits_for_a_job_completes_when_resent(counter):
    assert counter.send(action="export", id="a")["again"]
    counter.restart()
    counter.export_ready.set()
    while counter.send(action="export", id="a")["again"]:
        pass
    assert counter.effects == ["exported"]


def test_link_encodes_state_and_invalid_fields_are_ignored():
    state, decoded_state = CounterState(total=3, names=["甲&乙", "[丙]"]), CounterState()
    decoded_state.update(dict(parse_qsl(state.to_link("counter").partition("?")[2])))
    decoded_state.update({"total": "many", "names": 3, "other": 1})
    assert decoded_state == state


def run_until_cancelled(report_progress):
    while not threading.Event().wait(0.005):
        report_progress(0, 0)


def test_job_is_cancelled_when_not_polled():
    job = jobs.Job(run_until_cancelled, poll_timeout=0.01)
    assert job.end_event.wait(60) and job.was_cancelled


def test_detached_job_starts_once_and_runs_until_cancelled():
    manager, key, other_key = jobs.JobManager(), ("kind", 1), ("kind", 2)
    manager.start_detached(key, run_until_cancelled)
    job = manager.get_detached(key)
    manager.start_detached(key, run_until_cancelled)
    manager.start_detached(other_key, run_until_cancelled, exclusive=True)
    assert manager.get_detached(other_key) is None
    manager.cancel_detached(key)
    assert job.end_event.wait(60) and job.was_cancelled
    assert [manager.get_detached(key) for _ in range(2)] == [job, None]


def test_starting_server_keeps_the_directory_of_a_running_one(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    with use_private_temporary_directory(public=False) as directory, use_private_temporary_directory(public=False):
        assert directory.is_dir()
    assert list(tmp_path.iterdir()) == []
