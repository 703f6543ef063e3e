"""Source specs, and recovery from corrupted indexes."""

from pathlib import Path

import pytest

from kgner import Fact, InputError
from kgner.knowledge import sources
from kgner.knowledge.source_specs import (
    check_unambiguous,
    check_web_source_enabled,
    make_spec_absolute,
    migrate_legacy_spec,
)
from kgner.knowledge.sources import open_graph, open_search

CITY = Fact("杭州", "类别", "城市")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hownet").write_text("杭州\t类别\t城市\n", encoding="utf-8")
    Path("news").mkdir()
    Path("news/a.txt").write_text("杭州是一座城市\n", encoding="utf-8")
    return tmp_path


def test_path_is_never_a_builtin_name(working_directory):
    for spec in (Path("hownet"), "./hownet"):
        check_unambiguous(spec, "graph")
        assert list(open_graph(spec).source) == [CITY]
    for spec in (Path("news"), "./news", "news/", "shuffled:./news"):
        check_unambiguous(spec, "search")
        assert open_search(spec).summary.size == 1


@pytest.mark.parametrize(
    ("spec", "kind"), [("news", "search"), ("shuffled:news", "search"), ("default+hownet", "graph")]
)
def test_ambiguous_name_raises_with_both_spellings(working_directory, spec, kind):
    with pytest.raises(InputError, match=r"Write \./(\w+) for your own, or builtin:\1 "):
        check_unambiguous(spec, kind)


@pytest.mark.slow
def test_builtin_prefix_selects_the_builtin_source(working_directory):
    Path("default").write_text("杭州\t类别\t城市\n", encoding="utf-8")
    check_unambiguous("builtin:default", "graph")
    assert open_graph("builtin:default").summary.size > 10_000
    with pytest.raises(InputError, match="KGNER_WEB=brave"):
        check_web_source_enabled("builtin:brave", "the checkpoint")


def test_absolute_spec_opens_from_another_directory(working_directory, monkeypatch):
    Path("C++.txt").write_text("杭州\n", encoding="utf-8")
    assert (
        make_spec_absolute("shuffled:default+./hownet", "graph") == f"shuffled:default+{working_directory / 'hownet'}"
    )
    spec = make_spec_absolute("C++.txt=城市", "graph")
    monkeypatch.chdir("news")
    assert list(open_graph(spec).source) == [Fact("杭州", "", "城市", guess=True)]
    assert [fact.tail for fact in open_graph(spec.replace("=城市", "=地名")).source] == ["地名"]


def test_legacy_spec_migration_preserves_facts_and_fingerprint(working_directory):
    Path("words.tsv").write_text("杭州\t城市\n", encoding="utf-8")
    assert migrate_legacy_spec("default+gazetteers+./words.tsv", "graph") == "default-1+gazetteers+./words.tsv#stated"
    assert migrate_legacy_spec("shuffled:default", "search") == "shuffled:default-1"
    opened = open_graph("./words.tsv#stated")
    assert (list(opened.source), opened.summary.fingerprint) == ([Fact("杭州", "", "城市")], "da05980e559d255f")


CORRUPTIONS = {
    "zeroed": lambda data: bytes(len(data)),
    "truncated": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :],
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupting_any_index_file_rebuilds_the_index(working_directory, corruption):
    checks = {
        "graph": lambda root: list(open_graph("./hownet", root).source) == [CITY],
        "corpus": lambda root: open_search("./news", root).source.search(["杭州"], 1)[0].text == "杭州是一座城市",
    }
    for kind, is_correct in checks.items():
        root = working_directory / kind
        assert is_correct(root)
        for pattern in {f"*/*{path.suffix or path.name}" for path in root.glob("*/*") if path.stat().st_size}:
            corrupted = {path: CORRUPTIONS[corruption](path.read_bytes()) for path in root.glob(pattern)}
            for path, data in corrupted.items():
                path.unlink()  # truncating in place would invalidate the memory maps of the index opened above
                path.write_bytes(data)
            assert is_correct(root)
            assert not any(path.exists() and path.read_bytes() == data for path, data in corrupted.items())


def test_file_modified_during_indexing_raises(working_directory, monkeypatch):
    def edit_and_read(path, *_):
        path.write_text("杭州\t类别\t省会\n", encoding="utf-8")
        return [Fact("杭州", "类别", "省会")]

    monkeypatch.setattr(sources, "read_facts", edit_and_read)
    with pytest.raises(InputError, match="changed while it was read"):
        open_graph("./hownet", working_directory / "indexes")
