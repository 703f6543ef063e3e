"""Training in a process of its own."""

import os
import shutil
import time

import psutil
import pytest

import kgner
from helpers import DOCS
from kgner.training.preview import preview_training
from kgner.training.runs import TrainingRun
from kgner.training.setup import prepare_training


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_a_run_stops_resumes_survives_a_kill_and_moves_with_its_graph(tmp_path, tiny, data_file):
    (tmp_path / "run/model/knowledge").mkdir(parents=True)
    (tmp_path / "run/model/knowledge/own.tsv").write_text("成都\t类别\t城市\n", encoding="utf-8")
    arguments = f"train --from {tiny['kgner']} --train {data_file} --dev {data_file} --epochs 80 --out model"
    run = TrainingRun.create(
        tmp_path / "run", [*arguments.split(), "--set", "listen=0", "--graph", "model/knowledge/own.tsv"], {}
    )
    run.start()
    wait_until(lambda: run.checkpoint)
    psutil.Process(run.record["pid"]).kill()
    wait_until(lambda: run.status == "failed")
    assert "lack of memory" in run.read_error_message()
    assert kgner.load(run.model_directory).tag(DOCS[0].text) == DOCS[0]

    run.start()
    run.stop()
    wait_until(lambda: TrainingRun(run.directory).status == "stopped")
    assert 0 < run.read_progress()[1].done < 80
    run.start()
    wait_until(lambda: run.status != "running")
    assert run.status == "finished"
    assert len(run.read_progress()[1].dev_f1) == 80 and run.read_progress()[1].loss

    shutil.move(run.model_directory, tmp_path / "moved")
    assert kgner.load(tmp_path / "moved").tag("成都").readings[0].evidence == (kgner.Fact("成都", "类别", "城市"),)
    assert str(tmp_path) not in (tmp_path / "moved/config.json").read_text("utf-8")


@pytest.mark.slow
def test_a_run_that_cannot_start_reports_the_cause(tmp_path):
    run = TrainingRun.create(tmp_path, ["train", "--train", "absent.bio", "--out", "model"], {})
    run.start()
    wait_until(lambda: run.status == "failed")
    assert run.read_error_message().startswith("absent.bio: there is no such file")


def test_a_stored_run_of_version_1_opens(tmp_path):
    record = '{"format_version": 1, "created": 1.0, "arguments": ["train"], "about": {"arch": "bert"}, "pid": %d}'
    (tmp_path / "run.json").write_text(record % os.getpid())  # its pid now belongs to another process
    (tmp_path / "model").mkdir()
    (tmp_path / "model/stop").touch()
    progress = '{"format_version": 1, "epochs": 3, "done": 1.5, "seconds_left": 9, "loss": [[0.1, 2]], "dev_f1": [80]}'
    (tmp_path / "model/progress.json").write_text(progress)
    assert (TrainingRun(tmp_path).status, TrainingRun(tmp_path).read_progress()[1].dev_f1) == ("stopped", [80])


def test_the_preview_counts_labels_evidence_and_leaked_sentences(tiny):
    preview = preview_training(prepare_training(DOCS[:20], DOCS[18:], tiny["kgner"], "quick", {"listen": 0}), DOCS[-1:])
    assert preview.leaked_counts == {"dev": 2, "test": 0}
    assert preview.label_counts["train"] == {"PER": 20, "LOC": 20, "ORG": 20}
    assert preview.coverage.texts_with_evidence == sum("杭州" in doc.text or "李明" in doc.text for doc in DOCS[:20])
    assert preview.seconds == pytest.approx(25, abs=20)
