"""Runs a retraining round in a subprocess at the lowest priority, so that the editor stays responsive."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from kgner.annotation import retraining
from kgner.annotation.project import Project
from kgner.base.errors import KgnerError
from kgner.base.messages import format_message, serialize_message
from kgner.tagging.loading import open_tagger
from kgner.training.runs import start_low_priority_process

CANCELLATION_INTERVAL_SECONDS = 0.2


def run_retraining_process(
    project: Project, model: str, model_spec: str, start: str, graph: str, raise_if_cancelled: Callable[[], None]
) -> None:
    """Run one round and wait for it. A failed round is recorded too, so that it is not retried immediately.

    Args:
        project: The project to train on.
        model: The name of the project's pre-annotation model.
        model_spec: `kgner.load(model_spec, graph=graph)` loads `model`.
        start: The checkpoint to fine-tune.
        graph: Empty for the model's own graph.
        raise_if_cancelled: Called periodically. If it raises, the process is killed and nothing is recorded.
    """
    arguments = [__name__, str(project.path), model, model_spec, start, graph]
    environment = {"OMP_NUM_THREADS": str(max((psutil.cpu_count(logical=False) or 2) // 2, 1))}
    round_key = retraining.compute_setup_fingerprint(project, model), retraining.count_finished(project)
    # No new session: Linux shares the CPU equally between sessions, whatever their priority.
    with start_low_priority_process(
        arguments, environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        try:
            stderr = None
            while stderr is None:
                raise_if_cancelled()
                with suppress(subprocess.TimeoutExpired):
                    stderr = process.communicate(timeout=CANCELLATION_INTERVAL_SECONDS)[1]
        except BaseException:
            with suppress(psutil.Error):
                process.kill()
            raise
    if process.returncode:
        last_line = stderr.decode("utf-8", "replace").strip().rpartition("\n")[2] if process.returncode == 1 else ""
        error = last_line or serialize_message(format_message("the process was ended from outside."))
        retraining.record_round(project, *round_key, error=error)


def main(path: str, model: str, model_spec: str, start: str, graph: str) -> None:
    project = Project(Path(path))
    try:
        directory = retraining.get_models_directory(project)
        directory.parent.mkdir(exist_ok=True)
        with FileLock(f"{directory}.lock"):  # a round can outlive a server that was killed
            if retraining.is_round_due(project, model):
                retraining.retrain_model(project, model, open_tagger(model_spec, graph=graph or None), start)
    except KgnerError as error:
        sys.exit(serialize_message(str(error)))


if __name__ == "__main__":
    main(*sys.argv[1:])
