import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics
from seqeval.scheme import IOB2

from kgner import Doc, InputError, Span, score


def generate_random_doc(rng):
    spans, tags = [], []
    while len(tags) < 12:
        if rng.random() < 0.5:
            tags.append("O")
        else:
            size, label = min(rng.randint(1, 2), 12 - len(tags)), rng.choice(["PER", "LOC"])
            spans.append(Span(len(tags), len(tags) + size, label))
            tags += [f"B-{label}"] + [f"I-{label}"] * (size - 1)
    return Doc("山" * 12, tuple(spans)), tags


def test_agrees_with_seqevals_strict_mode():
    rng = random.Random(0)
    (gold, gold_tags), (predicted, tags) = (
        zip(*(generate_random_doc(rng) for _ in range(300)), strict=True) for _ in "ab"
    )
    actual = score(gold, predicted)
    seqeval_report = metrics.classification_report(
        list(gold_tags), list(tags), mode="strict", scheme=IOB2, output_dict=True
    )
    for name, counts in {"micro avg": actual, **actual.labels}.items():
        expected = [100 * seqeval_report[name][key] for key in ("precision", "recall", "f1-score")]
        assert [counts.precision, counts.recall, counts.f1] == pytest.approx(expected)
        assert counts.gold == seqeval_report[name]["support"]


def test_each_kind_of_error():
    gold = Doc("山" * 20, (Span(0, 2, "A"), Span(3, 5, "A"), Span(6, 8, "A"), Span(9, 11, "A"), Span(15, 16, "A")))
    predicted = Doc(
        "山" * 20, (Span(0, 2, "B"), Span(3, 4, "A"), Span(7, 9, "B"), Span(12, 14, "A"), Span(15, 16, "A"))
    )
    result = score([gold], [predicted])
    assert result.hits == 1
    assert result.errors == {"wrong_type": 1, "wrong_boundary": 1, "wrong_both": 1, "missed": 1, "spurious": 1}


SPANS = st.sets(
    st.builds(lambda a, n, x: Span(a, a + n, x), st.integers(0, 9), st.integers(1, 4), st.sampled_from("AB"))
)


@given(SPANS, SPANS)
def test_errors_add_up_to_the_totals(gold, predicted):
    result = score([Doc("山" * 14, tuple(gold))], [Doc("山" * 14, tuple(predicted))])
    paired = result.hits + sum(count for kind, count in result.errors.items() if kind.startswith("wrong"))
    assert (paired + result.errors["missed"], paired + result.errors["spurious"]) == (len(gold), len(predicted))


def test_mismatched_texts_raise_at_the_first_difference():
    with pytest.raises(InputError, match="text 2 differs at character 3"):
        score([Doc("好"), Doc("我在杭州")], [Doc("好"), Doc("我在杭")])
    with pytest.raises(InputError, match="2 texts and the prediction 1"):
        score([Doc("好")] * 2, [Doc("好")])


def test_many_overlapping_spans_are_scored_in_bounded_memory():
    gold, predicted = (
        Doc("山" * 4001, tuple(Span(start, start + size, "X") for start in range(1000))) for size in (2000, 2001)
    )
    tracemalloc.start()
    errors = score([gold], [predicted]).errors
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (errors["wrong_boundary"], sum(errors.values())) == (1000, 1000)
    assert peak < 15_000_000


def test_nested_spans_are_counted_separately():
    gold = Doc("京大", (Span(0, 1, "LOC"), Span(0, 2, "ORG")))
    result = score([gold], [gold.outermost()])
    assert (result.hits, result.labels["ORG"].f1, result.errors["missed"]) == (1, 100, 1)
