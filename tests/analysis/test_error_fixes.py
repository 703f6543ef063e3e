from dataclasses import replace

import pytest

import kgner
from kgner import Doc, Fact, InputError, Span
from kgner.analysis.breakdown import ErrorBreakdown
from kgner.analysis.error_fixes import derive_fact, derive_safe_facts, measure_fact_impact
from kgner.analysis.fact_store import ErrorFactStore
from kgner.analysis.prediction import Prediction
from kgner.analysis.systems import EvaluationTask

GOLD = [
    Doc("荣耀在杭州", (Span(0, 2, "ORG"), Span(3, 5, "LOC"))),
    Doc("荣耀发布了手机", (Span(0, 2, "ORG"),)),
    Doc("这是我的荣耀"),
    Doc("李明在杭州", (Span(0, 2, "PER"), Span(3, 5, "LOC"))),
]


def test_a_fact_reruns_only_its_texts_and_counts_fixed_and_broken_spans(build_tagger):
    task, tagger = EvaluationTask("data", GOLD), build_tagger({"杭州": "LOC"})
    baseline = task.predict_texts(tagger, [doc.text for doc in GOLD])
    facts = [Fact("荣耀", "", "ORG"), Fact("李明", "", "PER")]
    measure_fact_impact(task, tagger, baseline, facts[:1])
    tagger.tagged_texts.clear()
    report = measure_fact_impact(task, tagger, baseline, facts)
    assert tagger.tagged_texts == ["李明在杭州"]
    assert [
        (len(impact.rerun_predictions), impact.fixed_count, impact.broken_count) for impact in report.by_fact.values()
    ] == [(3, 2, 1), (1, 1, 0)]
    predicted = tagger.knowing(facts).tag_many([doc.text for doc in GOLD])
    assert report.combined.f1 == pytest.approx(kgner.score(GOLD, predicted).f1)
    absent_impact = measure_fact_impact(task, tagger, baseline, [Fact("没有", "", "PER")]).combined
    assert (absent_impact.failure_reason, absent_impact.changes, absent_impact.f1) == (
        "absent",
        [],
        pytest.approx(400 / 7),
    )


def test_bulk_facts_skip_strings_that_are_usually_not_the_entity(build_tagger):
    gold = [*GOLD, Doc("李明的李明亮", (Span(0, 2, "PER"), Span(3, 6, "PER"))), Doc("李明亮", (Span(0, 3, "PER"),))]
    tagger = build_tagger({"杭州": "LOC", "某人": "PER", "某司": "ORG"})
    findings = ErrorBreakdown(
        gold, EvaluationTask("data", gold).predict_texts(tagger, [doc.text for doc in gold])
    ).outcomes
    assert derive_safe_facts(gold, findings, tagger, {}) == {
        Fact("荣耀", "类别", "机构"): gold[0],
        Fact("李明亮", "类别", "人名"): gold[4],
    }


def test_stored_facts_export_as_a_graph_that_a_model_reads(tmp_path, taggers):
    store = ErrorFactStore(tmp_path / "facts.sqlite")
    for fact in (Fact("@成都", "类别", "人"), Fact("北京", "类别", "城市"), Fact("@成都", "类别", "城市")):
        store.add_facts({fact: "荣耀在杭州"})
    store.delete_fact("北京")
    with pytest.raises(InputError, match="up to 200"):
        store.add_facts({Fact(f"第{number}", "类别", "人"): "" for number in range(200)})
    assert ErrorFactStore(store.path).read_facts() == {Fact("@成都", "类别", "城市"): "荣耀在杭州"}
    (tmp_path / "graph.csv").write_text(store.to_csv(), "utf-8")
    doc = taggers["kgner"].using(graph=tmp_path / "graph.csv").tag("我在@成都")
    assert [citation.evidence for citation in doc.citations] == list(store.read_facts())


@pytest.mark.parametrize(("descriptions", "expected"), [(None, "人物泛称"), ({"PER.NOM": "称谓"}, "称谓")])
def test_a_derived_fact_uses_the_label_description(build_tagger, descriptions, expected):
    gold = Doc("少女", (Span(0, 2, "PER.NOM"),))
    (error,) = ErrorBreakdown([gold], [Prediction(Doc(gold.text))]).outcomes
    assert derive_fact(error, gold, build_tagger({"老师": "PER.NOM"}), {}, descriptions).tail == expected


def test_a_fact_that_fixes_nothing_has_a_reason(taggers):
    task, tagger = EvaluationTask("data", [Doc("我在杭州", (Span(2, 4, "ORG"),))]), taggers["kgner"]
    facts = [Fact("杭州", "类别", "城市")]
    impact = measure_fact_impact(task, tagger, task.predict_texts(tagger, ["我在杭州"]), facts).combined
    assert impact.failure_reason == "ignored"
    assert replace(impact, rerun_predictions=[Prediction(Doc("我在杭州"), ())]).failure_reason == "unmatched"
