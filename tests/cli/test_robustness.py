"""Corrupt files and system failures: each gives a result or a KgnerError, and loses no data."""

import errno
import hashlib
import io
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import kgner
from helpers import DOCS, local_server
from kgner import Fact, InputError, ModelError, SourceError
from kgner.base.files import decode_text, remove_stale_directories, stream_lines, write_atomically
from kgner.cli import main
from kgner.data import formats
from kgner.data.catalog import CatalogEntry
from kgner.data.formats.writers import WRITERS
from kgner.knowledge.corpus import parse_passages
from kgner.knowledge.graph_files import parse_facts


def build_workbook():
    book, file = Workbook(), io.BytesIO()
    for row in (["text", "start", "end", "label"], ["我在杭州", 2, 4, "LOC"]):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


LABELLED = [*("".join(write(DOCS[-3:], [])) for write in WRITERS.values()), "王五/nr 到/o 京/ns\n"]
LABELLED += ['{"text":"王五","label":{"PER":{"王五":[[0,1]]}}}', "text_a\tlabel\n王 五\tB-PER I-PER\n"]
GRAPHS = [
    'head,relation,tail\n"杭州",类别,城市\n',
    "杭州\t类别\t城市\n李明\t类别\t人\n",
    '{"head": "杭州", "relation": "类别", "tail": "城市"}\n["李明", "人"]\n',
    '<urn:a> <http://www.w3.org/2000/01/rdf-schema#label> "杭州"@zh .\n<urn:a> <urn:is> "\\u57ce市" .\n',
]
CORPORA = [
    "杭州是城市\n李明是人\n",
    '{"text": "杭州", "title": "杭"}\n',
    '{"data": [{"paragraphs": [{"context": "杭"}]}]}',
]
INSERTIONS = [
    b"",
    b"\x00",
    b"\xff",
    b'"',
    b"\\",
    b"\n",
    b"\t",
    b",",
    b"[",
    b"}",
    b"-",
    b"null",
    b"1e999",
    b"9" * 5000,
    b"\\ud800",
]


@st.composite
def corrupted_bytes(draw, samples):
    data = draw(st.sampled_from(samples))
    data = data.encode() if isinstance(data, str) else data
    for _ in range(draw(st.integers(1, 3))):
        offset = draw(st.integers(0, len(data)))
        data = data[:offset] + draw(st.sampled_from(INSERTIONS)) + data[offset + draw(st.sampled_from([0, 1, 3, 20])) :]
    return data


@settings(max_examples=400)
@given(corrupted_bytes([*LABELLED, build_workbook()]), st.sampled_from([".txt", ".csv", ".json", ".xlsx"]))
@pytest.mark.slow
def test_corrupt_labelled_data(home, data, suffix):
    (home / f"damaged{suffix}").write_bytes(data)
    try:
        docs = formats.read_dataset(home / f"damaged{suffix}").docs
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert all(span.text == doc.text[span.start : span.end] != "" for doc in docs for span in doc.entities)


@settings(max_examples=300)
@given(corrupted_bytes(GRAPHS + CORPORA))
def test_corrupt_knowledge_and_texts(data):
    with suppress(InputError):
        assert all(isinstance(fact, Fact) and fact.head for fact in parse_facts(decode_text(data, "x"), "x", []))
    with suppress(InputError):
        assert all(0 < len(passage.text) <= 128 for passage in parse_passages(decode_text(data, "x"), "x", []))
    with suppress(InputError):
        assert all(len(line) <= 2000 for line in stream_lines(io.BytesIO(data), "x", 2000))


def test_a_truncated_download_leaves_no_file_and_can_be_retried(monkeypatch, tmp_path):
    monkeypatch.delenv("KGNER_MIRROR")
    monkeypatch.setenv("KGNER_HOME", str(tmp_path))
    is_complete = False
    with local_server(lambda _: b"data" if is_complete else (200, b"da", {"Content-Length": 4})) as server:
        source = CatalogEntry(
            "set", "labelled", "", "", "", {server.url: {"a.txt": hashlib.sha256(b"data").hexdigest()}}
        )
        with pytest.raises(SourceError, match=r"a\.txt"):
            source.fetch()
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]
        is_complete = True
        assert source.fetch()[0].read_bytes() == b"data"


def test_a_full_disk_keeps_the_best_epoch_and_the_run_resumes(tiny, data_file, tmp_path, monkeypatch, capsys):
    write, out = Path.write_bytes, tmp_path / "out"

    def write_until_disk_is_full(path, data):
        if not (out / "config.json").exists():
            return write(path, data)
        write(path, data[:100])
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    command = ["train", f"--from={tiny['bert']}", f"--train={data_file}", "--epochs=2", f"--out={out}"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_disk_is_full)
        assert main(command) == 1
    assert "No space left on device" in capsys.readouterr().err
    assert kgner.load(out).tag("我在杭州").entities
    assert main(command) == 0


def test_a_hub_failure_is_a_model_error(monkeypatch):
    def fail_download(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail_download)
    with pytest.raises(ModelError, match="the Hub did not supply it"):
        kgner.load("someone/model")


# Past RLIMIT_FSIZE a write fails as it does on a full disk, inside the index libraries too.
INDEX_WITH_FILE_SIZE_LIMIT = """
import resource, sys
from kgner.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs the resource module")
@pytest.mark.parametrize(("option", "row_count"), [("--graph", 150), ("--graph", 3000), ("--search", 3000)])
def test_a_failed_index_write_is_a_message_and_leaves_no_index(tmp_path, monkeypatch, option, row_count):
    monkeypatch.setenv("KGNER_HOME", str(tmp_path / "home"))
    rows = (f"词{number * 7919}\t类别\t类{number}\n" for number in range(row_count))
    (tmp_path / "source.txt").write_text("".join(rows), encoding="utf-8")
    arguments = ["data", "index", option, str(tmp_path / "source.txt")]
    process = subprocess.run(
        [sys.executable, "-B", "-c", INDEX_WITH_FILE_SIZE_LIMIT, *arguments], capture_output=True, text=True
    )
    assert "the index could not be written" in process.stderr and "Traceback" not in process.stderr
    assert process.returncode == 1
    assert not [path for path in (tmp_path / "home" / "indexes").iterdir() if path.is_dir()]
    assert main(arguments) == 0


EXIT_DURING_WRITE = """
import os, pathlib, sys
from kgner.base.files import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as path:
    path.write_text("incomplete")
    os._exit(0)
"""


@pytest.mark.slow
def test_the_temporary_directory_of_a_killed_process_is_removed_by_the_next_write(tmp_path):
    subprocess.run([sys.executable, "-c", EXIT_DURING_WRITE, tmp_path / "a"], check=True)
    assert len(list(tmp_path.glob(".partial-*"))) == 1
    with write_atomically(tmp_path / "b") as path:
        path.write_text("complete")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


def test_cleanup_spares_a_live_writer_and_removes_an_unlocked_directory_only_when_old(tmp_path):
    old_directory, new_directory = tmp_path / ".partial-00000000", tmp_path / ".partial-11111111"
    with write_atomically(tmp_path / "a") as path:
        path.write_text("complete")
        old_directory.mkdir()
        new_directory.mkdir()
        os.utime(old_directory, (0, 0))
        remove_stale_directories(tmp_path)
    assert set(tmp_path.iterdir()) == {tmp_path / "a", new_directory}


@pytest.mark.parametrize(
    ("arguments", "library"),
    [(["bulk", "in.jsonl", "--workers=1", "--out"], "Ray"), (["export", "--to=onnx"], "ONNX Runtime")],
)
@pytest.mark.parametrize(("version", "cause"), [((3, 14), "is not installed"), ((3, 15), "no build for Python 3.15")])
def test_a_missing_extra_is_reported_with_cause_and_remedy(
    tmp_path, monkeypatch, capsys, arguments, library, version, cause
):
    monkeypatch.setattr("kgner.base.extras.find_spec", lambda _: None)
    monkeypatch.setattr("kgner.base.extras.sys", SimpleNamespace(version_info=version))
    assert main([*arguments, str(tmp_path / "out")]) == 1
    message = capsys.readouterr().err
    assert library in message and cause in message and "pip install" in message
