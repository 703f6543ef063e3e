"""Runs the commands and the Python code of docs/tutorial.md, with a tiny model in place of general-open."""

import json
import shlex
import shutil

import pytest
from markdown_it import MarkdownIt

import kgner
from helpers import ROOT
from kgner.cli import main


def list_code_blocks(language):
    tokens = MarkdownIt().parse((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"))
    return [token.content for token in tokens if token.type == "fence" and token.info == language]


def list_commands():
    """Each command's arguments, with the output that the tutorial shows for it."""
    sessions = "\n" + "".join(list_code_blocks("console")).replace("\\\n", "")
    parts = (part.partition("\n") for part in sessions.split("\n$ ")[1:])
    return [(shlex.split(command), output) for command, _, output in parts]


@pytest.mark.slow
def test_tutorial_runs(tiny, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples" / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for (program, *arguments), expected_output in list_commands():
        assert program == "kgner"
        capsys.readouterr()
        status = main([argument.replace("general-open", str(tiny["open"])) for argument in arguments])
        output = capsys.readouterr()
        assert status == 0, output.err
        if arguments[0] == "data":  # it runs no model, so its output is exact
            assert output.out.split() == expected_output.split()

    records = map(json.loads, (tmp_path / "tagged.jsonl").read_text(encoding="utf-8").splitlines())
    assert [record["text"] for record in records] == (tmp_path / "texts.txt").read_text(encoding="utf-8").splitlines()
    for name in ("self-trained", "fine-tuned"):
        assert kgner.load(name).labels == ("CROP", "PEST", "PESTICIDE")

    namespace = {}
    exec("".join(list_code_blocks("python")), namespace)
    assert [citation.evidence.head for citation in namespace["doc"].citations] == ["柑橘", "木虱"]
