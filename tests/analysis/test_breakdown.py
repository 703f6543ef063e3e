import csv
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from kgner import Doc, Fact, Span
from kgner.analysis.breakdown import HIT, SLICE_FACETS, ErrorBreakdown, count_outcomes
from kgner.analysis.prediction import Prediction
from kgner.knowledge.graph_files import parse_facts
from kgner.tagging.effects import EvidenceCause, EvidenceEffect
from kgner.text.evidence import Citation
from kgner.text.scoring import ERROR_KINDS

SPANS = st.sets(
    st.builds(
        lambda a, n, label: Span(a, a + n, label, score=0.8),
        st.integers(0, 8),
        st.integers(1, 3),
        st.sampled_from("AB"),
    ),
    max_size=5,
)
PAIRS = st.lists(st.tuples(SPANS, SPANS), min_size=1, max_size=6)


@given(PAIRS)
def test_errors_and_slices_add_up_to_the_totals(pairs):
    gold, predicted = (
        [Doc("一二三四五六七八九十百", tuple(spans)) for spans in side] for side in zip(*pairs, strict=True)
    )
    breakdown = ErrorBreakdown(gold, list(map(Prediction, predicted)), training_names={"一二"})
    score = breakdown.evaluation.score
    paired_count = score.hits + sum(score.errors[kind] for kind in ERROR_KINDS[:3])
    assert paired_count + score.errors["missed"] == sum(len(doc.entities) for doc in gold)
    assert paired_count + score.errors["spurious"] == sum(len(doc.entities) for doc in predicted)
    assert {kind: breakdown.get_group_size("kind", kind) for kind in (HIT, *ERROR_KINDS)} == {
        HIT: score.hits,
        **score.errors,
    }
    for facet in ("cell", *SLICE_FACETS[:3]):
        totals = count_outcomes(
            [outcome for _, outcomes in breakdown.get_largest_groups(facet) for outcome in outcomes]
        )
        assert (totals.hits, totals.gold, totals.predicted) == (score.hits, score.gold, score.predicted)
    assert sum(count for *_, count in breakdown.calibration) == score.predicted


def test_evidence_role_of_each_error():
    text, harmful_fact, neutral_fact, helpful_fact = (
        "甲乙丙丁戊己庚辛",
        Fact("甲乙", "是", "坏"),
        Fact("丙丁", "是", "闲"),
        Fact("庚辛", "是", "好"),
    )
    gold = Doc(text, (Span(2, 4, "A"), Span(4, 6, "A"), Span(6, 8, "A")))
    predicted = Doc(text, (Span(0, 2, "A"), Span(6, 8, "A")))
    effects = tuple(
        EvidenceEffect(s, "found", 0.1, (EvidenceCause(f, 0.1),))
        for s, f in zip(predicted.entities, (harmful_fact, helpful_fact), strict=True)
    )
    prediction = Prediction(
        predicted, (Citation(0, 2, harmful_fact), Citation(2, 4, neutral_fact), Citation(6, 8, helpful_fact)), effects
    )
    assert Prediction.from_record(text, json.loads(json.dumps(prediction.to_record()))) == prediction
    breakdown = ErrorBreakdown([gold], [prediction])
    assert {outcome.span.text: outcome.evidence_role for outcome in breakdown.outcomes} == {
        "甲乙": "misled",
        "丙丁": "idle",
        "戊己": "none",
        "庚辛": "",
    }
    assert [[name for name, _ in breakdown.get_largest_groups(facet)] for facet in ("helps", "hurts")] == [
        [str(helpful_fact)],
        [str(harmful_fact)],
    ]
    filled_template = breakdown.format_graph_template().removeprefix("\ufeff").replace(",,", ",人物,")
    assert list(parse_facts(filled_template, "f", [])) == [Fact("戊己", "类别", "人物")]


def test_errors_csv_escapes_formulas():
    rows = csv.reader(
        io.StringIO(ErrorBreakdown([Doc("=1+1", (Span(0, 2, "A"),))], [Prediction(Doc("=1+1"))]).format_errors_csv())
    )
    assert list(rows)[1][:4] == ["1", "'=1+1", "missed", "'=1"]


def test_errors_csv_has_ids_and_roles_only_if_every_row_is_explained():
    gold = [Doc("甲乙", (Span(0, 2, "A"),), fields={"id": name}) for name in ("x", 7)]
    explained, unexplained = Prediction(Doc("甲乙"), (), ()), Prediction(Doc("甲乙"), (), None)

    def read_columns(*predictions):
        return [
            (r["id"], r["knowledge"])
            for r in csv.DictReader(io.StringIO(ErrorBreakdown(gold, predictions).format_errors_csv()))
        ]

    assert read_columns(explained, explained) == [("x", "none"), ("7", "none")]
    assert read_columns(explained, unexplained) == [("x", ""), ("7", "")]


@given(SPANS, SPANS, SPANS)
def test_an_error_has_the_same_kind_in_every_group(gold_spans, predicted_spans, spans_without_evidence):
    gold, predicted = (Doc("一二三四五六七八九十百", tuple(spans)) for spans in (gold_spans, predicted_spans))
    causes = (EvidenceCause(Fact("一", "是", "数"), 0.1),)
    effects = tuple(
        EvidenceEffect(span, "found" if span in predicted_spans else "removed", 0.1, causes)
        for span in predicted_spans ^ spans_without_evidence
    )
    breakdown = ErrorBreakdown([gold], [Prediction(predicted, (), effects)])
    for group in breakdown.groups.values():
        assert len(set(group)) == len(group)
        assert {outcome for outcome in group if outcome.kind != "avoided"} <= set(breakdown.outcomes)


def test_a_change_between_two_merged_labels_is_no_change():
    added, removed = Span(0, 2, "GPE"), Span(0, 2, "LOC")
    prediction = Prediction(
        Doc("杭州", (added,)), (), (EvidenceEffect(added, "found", 0.1), EvidenceEffect(removed, "removed", 0.9))
    )
    assert prediction.map_labels({"GPE": "LOC"}).effects == ()
