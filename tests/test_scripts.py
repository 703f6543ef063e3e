"""The recipes and benchmarks take hours to run, so these tests only import them and parse their arguments."""

import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT_DIRECTORIES = [ROOT / "recipes", ROOT / "benchmarks"]
SCRIPTS = sorted(path for directory in SCRIPT_DIRECTORIES for path in directory.glob("*.py"))


@pytest.fixture(autouse=True)
def script_imports(monkeypatch):
    for directory in SCRIPT_DIRECTORIES:
        monkeypatch.syspath_prepend(directory)


@pytest.mark.slow
@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_script_imports_and_prints_its_help(path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [path.name, "--help"])
    if '__name__ == "__main__"' not in path.read_text(encoding="utf-8"):
        assert runpy.run_path(str(path))["__doc__"]
        return
    with pytest.raises(SystemExit) as exit_info:
        runpy.run_path(str(path), run_name="__main__")
    assert exit_info.value.code == 0
    assert "usage:" in capsys.readouterr().out


@pytest.mark.parametrize(("names", "expected"), [([], ["first", "second"]), (["second"], ["second"])])
def test_a_recipe_trains_the_named_models_or_all(names, expected, monkeypatch, capsys, tmp_path):
    from steps import run_recipe

    monkeypatch.setattr(sys, "argv", ["recipe.py", str(tmp_path), *names])
    run_recipe("", {"first": lambda directory: directory / "first", "second": lambda directory: directory / "second"})
    assert capsys.readouterr().out.splitlines() == [str(tmp_path / name) for name in expected]


def test_an_averaged_checkpoint_records_the_changed_settings_of_its_sources(tiny, data_file, tmp_path):
    from kgner.model.checkpoint import Checkpoint
    from steps import average_checkpoints

    average = Checkpoint.open(average_checkpoints(tmp_path / "mean", [tiny["bert"]] * 2, str(data_file)))
    first, second = average.last_step["mean_of"]
    assert first == second
    assert (first["start"], first["epochs"], first["lr"]) == (None, 8, 1e-2)
    assert not first.keys() & {"seed", "labels", "arch"}
