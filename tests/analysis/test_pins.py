import json
import shutil
from dataclasses import replace

import pytest

import kgner
from helpers import DOCS, ROOT
from kgner import Doc, Span, StorageError
from kgner.analysis.pins import PinStore
from kgner.draw.cases import CaseRow


def build_case(a, b, gold, **options):
    result = kgner.compare(a, b, data=gold, **options)
    return result.build_case(0, result.snapshot, include_trees=True)


def test_a_note_survives_unpinning(tiny, tmp_path):
    pins, pin = PinStore(tmp_path / "pins.json"), build_case(tiny["bert"], tiny["kgner"], DOCS)
    pins.pin_case(pin)
    pins.pin_case(pin)
    assert pins.read_pinned() == [pin] and pin.rows[2].trees
    pins.set_note(pin.key, "备注")
    for pin_again in (lambda: pins.pin_case(pin), lambda: pins.restore_case(pin.key)):
        pins.unpin_case(pin.key)
        assert pins.read_pinned() == []
        pin_again()
        assert (pins.read_pinned(), pins.read_unpinned()) == ([replace(pin, note="备注")], [])


def test_a_pin_key_depends_on_gold_mapping_and_predictions():
    docs, other_docs = DOCS[:2], [DOCS[0], Doc(DOCS[1].text)]
    pins = [
        build_case(docs, docs, docs),
        build_case(docs, docs, other_docs),
        build_case(docs, other_docs, docs),
        build_case(docs, docs, docs, mapping={"X": ""}),
    ]
    assert len({pin.key for pin in pins}) == 4 and build_case(docs, docs, docs).key == pins[0].key


@pytest.mark.parametrize("name", ["pins-1.json", "pins-2.json"])
def test_every_stored_version_round_trips(tmp_path, name):
    pins = PinStore(shutil.copy(ROOT / "tests" / "stored" / name, tmp_path / "pins.json"))
    (pin,) = pins.read_pinned()
    assert (pin.text, pin.note, pin.rows[0]) == ("在杭州", "备注", CaseRow("gold", (Span(1, 3, "LOC"),), is_gold=True))
    assert pin.rows[1].trees[0].build_visibility_matrix().sum() == 37
    assert (pin.snapshot and pin.snapshot.data) == {"pins-1.json": None, "pins-2.json": "weibo:test"}[name]
    pins.set_note(pin.key, "备注")
    assert pins.read_pinned() == [pin] and json.loads(pins.path.read_text())["format_version"] == 2
    pins.path.write_text('{"format_version": 3}')
    with pytest.raises(StorageError, match="newer kgner"):
        pins.read_pinned()
