from pathlib import Path

from kgner.training.progress import TrainingProgress


def test_progress_is_retried_and_then_skipped_while_windows_locks_the_file(tmp_path, monkeypatch):
    def create_locked_operation(operation, failure_count):
        failures = iter(range(failure_count))

        def run_operation(*arguments):
            if next(failures, None) is not None:
                raise PermissionError(13, "The file is being used by another process")
            return operation(*arguments)

        return run_operation

    replace = Path.replace
    monkeypatch.setattr(Path, "replace", create_locked_operation(replace, 2))
    monkeypatch.setattr(Path, "read_bytes", create_locked_operation(Path.read_bytes, 2))
    TrainingProgress(epochs=3).write(tmp_path)
    assert TrainingProgress.read(tmp_path).epochs == 3
    monkeypatch.setattr(Path, "replace", create_locked_operation(replace, 1000))
    TrainingProgress(epochs=4).write(tmp_path)
    assert TrainingProgress.read(tmp_path).epochs == 3 and [path.name for path in tmp_path.iterdir()] == [
        "progress.json"
    ]
