import csv
import hashlib
from urllib.parse import quote

import pytest

from helpers import local_server
from kgner import InputError, SourceError, load_data
from kgner.data.catalog import CatalogEntry, load_catalog
from kgner.text.normalization import normalize_text


def test_the_catalog_has_every_pinned_file(shared):
    with (shared / "data" / "SOURCES.tsv").open(encoding="utf-8") as file:
        expected = {tuple(row.values()) for row in csv.DictReader(file, delimiter="\t")}
    assert expected == {
        (source.name, name, digest, f"{url}/{quote(name)}")
        for source in load_catalog().values()
        for url, files in source.files.items()
        for name, digest in files.items()
    }


def test_a_download_is_checked_and_made_once(monkeypatch, tmp_path):
    monkeypatch.delenv("KGNER_MIRROR")
    monkeypatch.setenv("KGNER_HOME", str(tmp_path))
    replies = iter([(404, b""), b"tampered", b"data"])
    with local_server(lambda _: next(replies)) as server:
        source = CatalogEntry(
            "set", "labelled", "", "", "", {server.url: {"词.txt": hashlib.sha256(b"data").hexdigest()}}
        )
        for message in ("the download failed", "wrong SHA-256"):
            with pytest.raises(SourceError, match=message):
                source.fetch()
            assert not source.is_fetched
        assert [path.read_bytes() for path in source.fetch() + source.fetch()] == [b"data"] * 2
        assert len(server.requests) == 3


@pytest.mark.slow
def test_msras_training_part_shares_no_sentence_with_peoples_daily(shared):
    train = {normalize_text(doc.text) for doc in load_data("msra:train").docs}
    assert len(train) > 39_000
    assert train.isdisjoint(
        normalize_text(doc.text) for split in ("dev", "test") for doc in load_data(f"peoples-daily:{split}").docs
    )


@pytest.mark.slow
def test_multiconers_dev_split_is_held_out_of_its_training_file(shared):
    sizes = [len(load_data(f"multiconer2:{split}").docs) for split in ("train", "dev", "test")]
    assert sizes == [8759, 1000, 506]


@pytest.mark.parametrize(("spec", "message"), [("weibo", "names no split"), ("nothing.txt", "no such file")])
def test_bad_data_names(spec, message):
    with pytest.raises(InputError, match=message):
        load_data(spec)
