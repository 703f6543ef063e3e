import sys

import psutil
import pytest

from annotating import create_project
from kgner.annotation import background, retraining


@pytest.fixture
def run_script(workspace, monkeypatch):
    """Run a Python script in place of the retraining round, and return the recorded rounds."""
    project = create_project(workspace, "p", "李明在杭州")

    def run_round(script, raise_if_cancelled):
        def start_process(arguments, environment, **options):
            run_round.process = psutil.Popen([sys.executable, "-c", script], **options)
            return run_round.process

        monkeypatch.setattr(background, "start_low_priority_process", start_process)
        background.run_retraining_process(project, "dictionary", "", "", "", raise_if_cancelled)
        return retraining.list_rounds(project)

    return run_round


def test_failed_round_is_recorded_with_its_last_line(run_script):
    (failed_round,) = run_script("raise SystemExit('first\\nno memory.')", lambda: None)
    assert "no memory." in repr(failed_round) and "first" not in repr(failed_round)


def test_cancellation_kills_the_process(run_script):
    def raise_cancelled():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run_script("import time; time.sleep(600)", raise_cancelled)
    assert not run_script.process.is_running()
