import bz2
import gzip
import json
from types import SimpleNamespace

import pytest

from helpers import local_server
from kgner import InputError, SourceError
from kgner.cli import main
from kgner.knowledge import index_cache
from kgner.knowledge.sources import open_graph
from kgner.knowledge.wikipedia import download, is_wikipedia_indexed, layout, open_wikipedia_index
from kgner.knowledge.wikipedia.articles import RawArticle
from kgner.knowledge.wikipedia.exports import read_export_file
from kgner.knowledge.wikipedia.snapshots import SNAPSHOTS
from wikipedia_export import ARTICLES, ENTITY_COUNT, encode_json_lines, encode_parquet, redirect_snapshot

pytestmark = pytest.mark.slow


@pytest.fixture
def remote(monkeypatch, wikipedia_home):
    """Serves `zhwiki` as two files, with ranges. `remote.override(request, content)` may replace a response."""
    monkeypatch.delenv("KGNER_MIRROR")
    monkeypatch.setattr(download, "_RETRY_DELAY", 0)
    files = {"a.jsonl": encode_json_lines(ARTICLES[:4]), "b.parquet": encode_parquet(ARTICLES[4:])}
    remote = SimpleNamespace(override=lambda *_: None, files=files, downloads=wikipedia_home / "data" / "zhwiki")

    def respond(request):
        content = files[request.path.rpartition("/")[2]]
        offset = int(request.headers.get("Range", "bytes=0-")[6:-1])
        default = (416, b"") if offset >= len(content) else (206 if offset else 200, content[offset:])
        return remote.override(request, content) or default

    with local_server(respond) as server:
        redirect_snapshot(monkeypatch, "zhwiki", server.url, files)
        remote.requests = server.requests
        yield remote


def test_fetch_indexes_once_and_deletes_the_downloads(remote, capsys):
    def get_list_row():
        main(["data", "list"])
        return next(line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("zhwiki "))

    assert "no" in get_list_row()
    assert main(["data", "fetch", "zhwiki"]) == main(["data", "fetch", "zhwiki"]) == 0
    output = capsys.readouterr().out
    assert "CC BY-SA" in output
    assert f"{ENTITY_COUNT} entities" in output
    assert "yes" in get_list_row()
    assert len(remote.requests) == 2
    assert not remote.downloads.exists()


def test_progress_rises_through_both_stages(remote):
    reports = []
    open_wikipedia_index("zhwiki", lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert {("download", 1.0), ("index", 1.0)} <= set(reports)


def test_a_later_run_resumes_within_a_file(remote):
    def truncate_parquet(request, content):
        if request.path.endswith("parquet"):
            return (503, b"") if "Range" in request.headers else (200, content[:5000], {"Content-Length": len(content)})

    remote.override = truncate_parquet
    with pytest.raises(SourceError, match=r"HTTP 503.*kgner data fetch zhwiki"):
        open_graph("zhwiki")
    assert not is_wikipedia_indexed("zhwiki")
    remote.override = lambda *_: None
    remote.requests.clear()
    assert open_graph("zhwiki").summary.size == ENTITY_COUNT
    assert [request.headers["Range"] for request in remote.requests if "parquet" in request.path] == ["bytes=5000-"]


@pytest.mark.parametrize("case", ["range ignored", "range past the end"])
def test_a_download_restarts_if_it_cannot_resume(remote, case):
    remote.downloads.mkdir(parents=True)
    (remote.downloads / "b.parquet.part").write_bytes(b"x" * (10 if case == "range ignored" else 10**6))
    if case == "range ignored":
        remote.override = lambda _, content: (200, gzip.compress(content), {"Content-Encoding": "gzip"})
    assert open_graph("zhwiki").summary.size == ENTITY_COUNT


def test_a_corrupt_download_is_discarded(remote):
    remote.override = lambda request, _: b"<html>Log in</html>" if "jsonl" in request.path else None
    with pytest.raises(SourceError, match="corrupt, and was discarded"):
        open_graph("zhwiki")
    remote.override = lambda *_: None
    assert open_graph("zhwiki").summary.size == ENTITY_COUNT
    assert len(remote.requests) == 3


def test_a_mirror_must_be_complete_and_is_never_deleted(remote, monkeypatch, tmp_path):
    monkeypatch.setenv("KGNER_MIRROR", str(tmp_path))
    (directory := tmp_path / "zhwiki").mkdir()
    (directory / "a.jsonl").write_bytes(remote.files["a.jsonl"])
    with pytest.raises(SourceError, match="1 of the 2 files"):
        open_graph("zhwiki")
    (directory / "b.parquet").write_bytes(remote.files["b.parquet"])
    assert open_graph("zhwiki").summary.size == ENTITY_COUNT
    assert (len(list(directory.iterdir())), remote.requests) == (2, [])


def test_the_fingerprint_identifies_the_snapshot_and_the_layout(remote, monkeypatch):
    redirect_snapshot(monkeypatch, "zhwiki-2023", SNAPSHOTS["zhwiki"].base_url, remote.files)
    fingerprints = {open_graph(name).summary.fingerprint for name in ("zhwiki", "builtin:zhwiki", "zhwiki-2023")}
    monkeypatch.setattr(layout, "VERSION", layout.VERSION + 1)
    assert len(fingerprints | {open_graph("zhwiki").summary.fingerprint}) == 3


def test_a_large_index_is_verified_only_after_a_file_changes(remote, monkeypatch):
    monkeypatch.setattr(index_cache, "_LARGE_SIZE", 0)
    path = open_wikipedia_index().directory / layout.ENTITIES_FILE
    assert is_wikipedia_indexed()
    with monkeypatch.context() as patch:
        patch.delattr(index_cache, "_compute_checksum")
        assert open_wikipedia_index().entity_count == ENTITY_COUNT
    path.write_bytes(bytes(path.stat().st_size))
    assert not is_wikipedia_indexed()
    assert open_wikipedia_index().get_entity(0).title == "杭州市"


@pytest.mark.parametrize(
    ("file_name", "encode"),
    [
        ("wiki_00", encode_json_lines),
        ("wiki_00.bz2", lambda: bz2.compress(encode_json_lines())),
        ("export.jsonl.gz", lambda: gzip.compress(encode_json_lines())),
        ("export.parquet", encode_parquet),
        ("windows.jsonl", lambda: encode_json_lines().decode().replace("\n", "\r\n").encode("utf-16")),
        ("array.json", lambda: json.dumps(ARTICLES, indent=2).encode()),
    ],
)
def test_each_export_format_gives_the_same_articles(tmp_path, file_name, encode):
    (tmp_path / file_name).write_bytes(encode())
    skipped = []
    articles = [article for article, _ in read_export_file(tmp_path / file_name, skipped)]
    assert (articles, skipped) == ([RawArticle(**article) for article in ARTICLES], [])


def test_unsafe_values_are_cleaned_and_truncation_is_an_error(tmp_path):
    (tmp_path / "a").write_text('{"title": "a", "text": "b\\ud800", "url": "javascript:alert(1)"}\n')
    assert [article for article, _ in read_export_file(tmp_path / "a", [])] == [RawArticle("a", "", "a", "b?")]
    (tmp_path / "a.gz").write_bytes(gzip.compress(encode_json_lines())[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        list(read_export_file(tmp_path / "a.gz", []))
