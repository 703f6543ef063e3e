from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgner import Doc, InputError, Span
from kgner.text import windows
from kgner.text.normalization import normalize_text, normalize_with_offsets


def test_normalize_text():
    assert normalize_text("ＮＢＡ “廣州” Café\u200b，İ㈱") == 'nba"广州"cafe，i㈱'


@given(st.text(st.characters()))
def test_each_normalized_character_has_its_source_offset(text):
    normalized, offsets = normalize_with_offsets(text, 0, len(text))
    assert [normalize_text(text[offset]) for offset in offsets] == list(normalized)


@given(st.text("山水。\n”", max_size=400) | st.text("山", min_size=50, max_size=400), st.integers(20, 60))
def test_each_character_is_in_exactly_one_output_range(text, size):
    text_windows = list(windows.split_into_windows(text, size))
    assert [offset for window in text_windows for offset in range(window.output_start, window.output_end)] == [
        i for i, c in enumerate(text) if c != "\n"
    ]
    assert all(
        window.start <= window.output_start < window.output_end <= window.end <= window.start + size
        for window in text_windows
    )


def test_windows_end_with_a_sentence_or_else_overlap():
    assert [window[:2] for window in windows.split_into_windows("山" * 15 + "。”" + "水" * 15, 20)] == [
        (0, 17),
        (17, 32),
    ]
    assert all(a.end - b.start == 80 for a, b in pairwise(windows.split_into_windows("山" * 1000, 200)))


def test_a_doc_sorts_its_spans_and_fills_in_their_text():
    doc = Doc("𠮷在杭州", (Span(2, 4, "LOC"), Span(0, 1, "PER")))
    assert [span.text for span in doc.entities] == ["𠮷", "杭州"]


@pytest.mark.parametrize("span", [(2, 2, "X"), (-1, 1, "X"), (0, 9, "X"), (0, 1, ""), (0, 1, "X", "州"), (0.5, 1, "X")])
def test_invalid_span_raises(span):
    with pytest.raises(InputError):
        Doc("杭州", (Span(*span),))
