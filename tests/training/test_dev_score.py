"""Each reported dev score names the epoch that it was measured at."""

import pytest

import kgner
from helpers import DOCS
from kgner.cli import main
from kgner.model.checkpoint import Checkpoint, list_shipped_models
from kgner.model.dev_score import DevScore
from kgner.text.scoring import ScoreReport
from kgner.training.runs import TrainingRun
from kgner_demo.render.train import render_run, render_run_list
from kgner_demo.translation import Words


@pytest.fixture
def set_dev_scores(monkeypatch):
    def patch_scorer(*percentages):
        reports = (ScoreReport(percentage, 100, 100) for percentage in percentages)
        monkeypatch.setattr("kgner.training.fitting.score", lambda *_: next(reports))

    return patch_scorer


@pytest.mark.parametrize(
    ("arguments", "scores", "expected_bar", "expected_summary", "expected_page"),
    [
        ("--dev DATA", (50, 90, 70, 60), "60.00 at epoch 4", "Best epoch: 2; dev F1 90.00.", ("90.00", "at epoch 2")),
        (
            "",
            (90, 75),
            "75.00 at epoch 2",
            "Saved the last epoch, 4, which was not scored. Epoch 2 had dev F1 75.00;",
            ("75.00", "at epoch 2"),
        ),
        (
            "--dev DATA --set average=true",
            (50, 90, 70, 60, 95),
            "60.00 at epoch 4",
            "Averaged weights; dev F1 95.00.",
            ("95.00", "averaged weights"),
        ),
    ],
    ids=["best epoch", "small held-out set", "average"],
)
def test_the_bar_summary_card_and_page_name_the_scored_epoch(
    set_dev_scores,
    backbone,
    data_file,
    tmp_path,
    capsys,
    arguments,
    scores,
    expected_bar,
    expected_summary,
    expected_page,
):
    set_dev_scores(*scores)
    run = TrainingRun.create(tmp_path, ["train"], {"arch": "bert", "preset": "quick", "sentences": len(DOCS)})
    command = [str(data_file) if word == "DATA" else word for word in f"train --train DATA {arguments}".split()]
    assert main([*command, "--epochs", "4", "--set", f"backbone={backbone}", "--out", str(run.model_directory)]) == 0
    output = capsys.readouterr()
    assert output.err.rstrip().endswith(f"dev F1 {expected_bar}")
    assert expected_summary in output.out
    assert expected_summary in (run.model_directory / "README.md").read_text("utf-8")
    run_card = str(render_run(run, False, Words("en"), str))
    for html in (run_card, str(render_run_list({"run": run}, "run", Words("en")))):
        assert all(text in html for text in expected_page)
    assert ("The saved model is epoch 4, which has no dev score" in run_card) == ("--dev" not in arguments)


def test_an_unfinished_checkpoint_names_the_scored_epoch(set_dev_scores, backbone, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    set_dev_scores(90, 75)
    monkeypatch.setattr("kgner.training.loop.TrainingLoop._finalize_checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kgner.train(DOCS, tmp_path, backbone=backbone, epochs=3, progress=False)
    assert DevScore.from_step(Checkpoint.open(tmp_path).last_step) == (75, 2, 3)


@pytest.mark.parametrize("name", list_shipped_models())
def test_a_shipped_models_dev_score_is_of_its_saved_weights(name):
    assert DevScore.from_step(Checkpoint.open(name).last_step).is_of_saved_weights
