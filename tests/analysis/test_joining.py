import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgner import Doc, Span
from kgner.analysis.prediction_join import JoinMismatch, MissingPredictionsError, join_predictions


def build_doc(text, label=None, **fields):
    return Doc(text, (Span(0, 1, label),) if label else (), fields=fields)


@given(st.permutations(range(6)))
def test_ids_disambiguate_duplicate_texts_in_any_order(order):
    predictions = [build_doc("甲乙"[index % 2], f"L{index}", id=str(index)) for index in range(6)]
    texts = [build_doc(prediction.text, id=index) for index, prediction in enumerate(predictions)]
    assert join_predictions("p", texts, [predictions[index] for index in order]) == (predictions, [])


def test_without_matching_ids_duplicates_are_joined_in_order():
    texts = [build_doc("甲", id=1), build_doc("乙", id=2), build_doc("甲", id=3)]
    predictions = [build_doc("乙", "B", id=1), build_doc("甲", "A", id=2), build_doc("甲", "C"), build_doc("丙", "D")]
    joined, mismatches = join_predictions("p", texts, predictions)
    assert [prediction.entities[0].label for prediction in joined] == ["A", "B", "C"]
    assert mismatches == [JoinMismatch("p", "unused", 1)]
    assert join_predictions("p", texts, predictions[:2]) == (
        [predictions[1], predictions[0], predictions[1]],
        [JoinMismatch("p", "repeated", 1)],
    )


def test_a_missing_text_is_an_error_unless_scored_as_empty():
    texts, predictions = (
        [build_doc("甲乙丙", "A", id="a"), build_doc("丁", "A", id="b")],
        [build_doc("丁", "A", id="b")],
    )
    with pytest.raises(
        MissingPredictionsError, match=r'1 of the 2 texts; the first is text 1 \(id a\), "甲乙丙".*--missing empty'
    ):
        join_predictions("p", texts, predictions)
    with pytest.raises(MissingPredictionsError, match=r"text 1 \(id a\) differs at character 2"):
        join_predictions("p", texts, [*predictions, build_doc("甲乙 丙", id="a")])
    assert join_predictions("p", texts, predictions, "empty") == (
        [build_doc("甲乙丙"), predictions[0]],
        [JoinMismatch("p", "missing", 1)],
    )
