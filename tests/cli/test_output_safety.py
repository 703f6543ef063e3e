"""No command replaces an input, and `kgner tag` loses neither a user's file nor an input field."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from kgner import load_data
from kgner.cli import main
from kgner.tagging.output_records import merge_result

TAG = "tag --model dictionary --pattern LOC=杭州"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, data_file):
    monkeypatch.chdir(tmp_path)
    shutil.copy(data_file, "gold.jsonl")
    shutil.copy(data_file, "other.jsonl")
    for name in ("a.csv", "b.csv", "c+d=e.csv", "texts.txt", "corpus/nested/text.txt", "run/progress.json"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("杭州\n", encoding="utf-8")
    Path("symlink").symlink_to("a.csv")
    Path("hardlink").hardlink_to("a.csv")
    Path("model").mkdir()
    Path("model/config.json").write_text(json.dumps({"model": {"graph": f"default+{tmp_path / 'b.csv'}=药物"}}))


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "eval gold.jsonl --errors gold.jsonl",
        "eval gold.jsonl --predictions other.jsonl --errors ./corpus/../other.jsonl",
        "eval gold.jsonl --set graph=a.csv --errors a.csv",
        "eval gold.jsonl --model model --errors model/config.json",
        "eval gold.jsonl --model model --errors b.csv",
        "compare general-bert general-kgner@a.csv --data gold.jsonl --html a.csv",
        "compare general-bert gold.jsonl,other.jsonl --data gold.jsonl --html other.jsonl",
        "tag texts.txt --overwrite --out texts.txt",
        "tag texts.txt --overwrite --graph a.csv=药物+b.csv --out a.csv",
        "tag texts.txt --overwrite --graph a.csv=药物+b.csv#stated --out b.csv",
        "tag texts.txt --overwrite --graph shuffled:c+d=e.csv=药物 --out c+d=e.csv",
        "tag texts.txt --overwrite --graph symlink --out a.csv",
        "tag texts.txt --overwrite --graph a.csv --out symlink",
        "tag texts.txt --overwrite --graph a.csv --out hardlink",
        "tag texts.txt --overwrite --search corpus --out corpus/nested/text.txt",
        "train --train run/progress.json --out run",
    ],
)
def test_an_output_that_is_an_input_is_refused(command, capsys):
    files_before = read_all_files()
    assert main(command.split()) == 1
    assert "would replace an input" in capsys.readouterr().err
    assert read_all_files() == files_before


def test_redirected_streams_are_protected(monkeypatch, capsys):
    with Path("texts.txt").open() as stdin, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", stdin)
        assert main(f"{TAG} --overwrite --out texts.txt".split()) == 1
    with Path("texts.txt").open("a") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        assert main(f"{TAG} texts.txt".split()) == 1
    assert capsys.readouterr().err.count("would replace an input") == 2
    assert Path("texts.txt").read_text("utf-8") == "杭州\n"


def test_tag_replaces_only_its_own_unmodified_output_without_overwrite(capsys):
    command = f"{TAG} texts.txt --out other.jsonl".split()
    files_before = read_all_files()
    assert main(command) == 1 and read_all_files() == files_before
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    assert main(command) == 0
    corrected = Path("other.jsonl").read_bytes().replace(b"LOC", b"ORG")
    Path("other.jsonl").write_bytes(corrected)
    assert main(command) == 1 and Path("other.jsonl").read_bytes() == corrected
    Path("other.jsonl").write_bytes(b"")
    assert main(command) == 0


@pytest.mark.parametrize(
    ("input_fields", "result", "expected"),
    [
        ({"error": "E1"}, {"entities": []}, {"error": "E1"}),
        ({"error": "E1"}, {"entities": [], "error": "new"}, {"error": "new", "input_error": "E1"}),
        ({"entities": ["甲"], "error": "E1"}, {"entities": []}, {"input_entities": ["甲"], "error": "E1"}),
        ({"entities": [{}], "error": "old"}, {"entities": []}, {"input_entities": [{}], "input_error": "old"}),
        ({"finished": False, "offsets": [1]}, {"entities": []}, {"input_finished": False, "offsets": [1]}),
        ({"finished": "五月", "offsets": "utf-16"}, {"entities": []}, {"finished": "五月", "input_offsets": "utf-16"}),
        ({"entities": 1, "input_entities": 2}, {"entities": []}, {"input_input_entities": 1, "input_entities": 2}),
    ],
)
def test_no_input_field_is_dropped(input_fields, result, expected):
    assert merge_result({"text": "雨"} | input_fields, result) == {"text": "雨", "entities": []} | expected


def test_tag_keeps_csv_columns_named_error_and_entities():
    Path("in.csv").write_text("text,error,entities\n我在杭州,E1,甲公司\n", encoding="utf-8")
    assert main(f"{TAG} in.csv --out out.jsonl".split()) == 0
    row = json.loads(Path("out.jsonl").read_bytes())
    assert (row["error"], row["input_entities"], row["entities"][0]["text"]) == ("E1", "甲公司", "杭州")


def test_retagged_data_keeps_its_gold_entities_and_reads_back_as_the_new_result():
    assert main(f"{TAG} gold.jsonl --out out.jsonl".split()) == 0
    gold_row, row = (json.loads(Path(name).read_bytes().splitlines()[0]) for name in ("gold.jsonl", "out.jsonl"))
    assert row["input_entities"] == gold_row["entities"]
    assert {span.text for doc in load_data("out.jsonl").docs for span in doc.entities} == {"杭州"}
