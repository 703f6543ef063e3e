import json

import pytest

from kgner.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.csv").write_text(
        "id,term,label\nD1,布洛芬,药物\nD1,芬必得,药物\nS1,头痛,症状\n", encoding="utf-8"
    )
    (tmp_path / "articles").mkdir()
    (tmp_path / "articles/a.txt").write_text("布洛芬治头痛。\n芬必得12元。", encoding="utf-8")
    (tmp_path / "articles/b.md").write_text("# 杭州\n\n杭州有芬必得。", encoding="utf-8")

    def run_and_capture(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run_and_capture


def test_tag_links_and_entities_adds_definitions(run, tmp_path):
    run("tag articles --model dictionary --graph terms.csv --link --values --out tagged.jsonl")
    drug, price = json.loads((tmp_path / "tagged.jsonl").read_text("utf-8").splitlines()[1])["entities"]
    assert drug["link"] == {"id": "D1", "name": "布洛芬", "url": None, "score": pytest.approx(1, abs=0.02)}
    assert (price["value"], price["link"]) == ("12 CNY", None)
    first, *_ = json.loads(run("entities tagged.jsonl --graph terms.csv --json").out)
    assert (first["aliases"], first["definition"]) == (["布洛芬"], "药物")
    assert first["document_ids"] == ["articles/a.txt", "articles/b.md"]
    assert ",D1,布洛芬,,\r\n" in run("entities tagged.jsonl --csv").out


def test_wikipedia_definitions_need_no_option(run, zhwiki):
    run("tag articles/b.md --model dictionary --pattern LOC=杭州 --link --out tagged.jsonl")
    assert "浙江省的省会城市" in run("entities tagged.jsonl").out


def test_one_command_turns_a_directory_into_every_export(run, tmp_path):
    outputs = "--html out/report.html --graphml out/graph.graphml --neo4j out/neo4j"
    result = run(f"entities articles --model dictionary --graph terms.csv --link {outputs}")
    assert "2 entities and 1 co-occurring pairs" in result.err and not result.out
    assert "布洛芬 (D1)" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "布洛芬治头痛。" in (tmp_path / "out/graph.graphml").read_text("utf-8")
    assert sorted(path.name for path in (tmp_path / "out/neo4j").iterdir()) == ["nodes.csv", "relationships.csv"]


def test_tagged_texts_can_be_linked_later(run):
    run("tag articles --model dictionary --graph terms.csv --out tagged.jsonl")
    assert "link" not in json.loads(run("entities tagged.jsonl --json").out)[0]
    assert json.loads(run("entities tagged.jsonl --link-to terms.csv --json").out)[0]["link"]["id"] == "D1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("articles/a.txt", "add --model"),
        ("articles/a.txt --values", "Add --model"),
        ("articles --html articles", "this is a directory"),
        ("articles --neo4j terms.csv", "this is a file"),
        ("articles --html out --graphml ./out", "the same path"),
        ("articles --graph terms.csv --html terms.csv", "would replace an input"),
    ],
)
def test_invalid_arguments_are_explained(run, arguments, message):
    assert message in run(f"entities {arguments}", status=1).err
