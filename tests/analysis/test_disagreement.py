import json

import pytest

import kgner
from helpers import write_jsonl
from kgner import Doc, Span
from kgner.analysis.judging import NEITHER, UNSURE, JudgedComparison, JudgmentStore
from kgner.cli import main

AGREED = Span(0, 1, "PER")
TEXTS = ["我在杭州", "我在华为", "我在北京大学", "我在家"]
A = [(Span(2, 4, "LOC"),), (Span(2, 4, "LOC"),), (Span(2, 4, "ORG"),), ()]
B = [(), (Span(2, 4, "ORG"),), (Span(2, 6, "ORG"),), ()]


def build_docs(rows, texts=TEXTS):
    return [Doc(text, (AGREED, *spans)) for text, spans in zip(texts, rows, strict=True)]


def test_compare_command_counts_disagreements_on_plain_texts(tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS), "utf-8")
    files = [str(write_jsonl(tmp_path / name, build_docs(rows)[::-1])) for name, rows in (("a", A), ("b", B))]
    command = ["compare", *files, "--data", str(tmp_path / "texts.txt")]
    assert main([*command, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["disagreements"], record["texts"]) == (3, 4)
    assert record["kinds"] == {"presence": 1, "label": 1, "boundary": 1, "both": 0}
    assert (record["labels"], set(record["strings"])) == ({"LOC": 2, "ORG": 2}, {"杭州", "华为", "北京大学"})
    assert main([*command, "--html", str(tmp_path / "out.html")]) == 0
    assert "They differ on 3 of 4 texts" in capsys.readouterr().out
    assert "Where they differ: 3 sentences" in (tmp_path / "out.html").read_text("utf-8")
    assert main(["compare", *files, "--data", files[0], "--no-gold", "--json"]) == 0
    assert "delta_f1" not in json.loads(capsys.readouterr().out)


def test_judgments_apply_in_any_system_order_and_produce_drafts(tmp_path):
    comparison, store = kgner.compare(build_docs(A), build_docs(B), data=TEXTS), JudgmentStore(tmp_path / "j.sqlite")
    city, firm, college = comparison.disagreements
    store.save_judgment(city, city.candidates[1])
    store.save_judgment(firm, firm.candidates[1])
    store.save_judgment(college, NEITHER)
    swapped = JudgedComparison(
        kgner.compare(build_docs(B), build_docs(A), data=TEXTS), JudgmentStore(store.path).read_judgments()
    )
    assert swapped.leads[1] == (0, 2, 3, 3, (-2 / 3, -2 / 3), 0) and swapped.leads[1].verdict == "worse"
    assert swapped.build_draft_docs() == build_docs([(), B[1], ()], TEXTS[:3])
    assert [[answer["right"] for answer in record["answers"]] for record in swapped.to_records()][1] == [True, False]
    store.delete_judgment(firm.key)
    assert list(JudgedComparison(comparison, store.read_judgments()).pending_disagreements) == [firm]


def build_large_comparison():
    texts = [f"我在杭州{number}" for number in range(300)]
    return kgner.compare(build_docs([()] * 300, texts), build_docs([A[0]] * 300, texts), data=texts)


def test_judging_stops_once_the_interval_excludes_zero():
    comparison, judgments = build_large_comparison(), {}
    while not (judged := JudgedComparison(comparison, judgments)).is_conclusive:
        disagreement = judged.pending_disagreements[0]
        judgments[disagreement.key] = disagreement.candidates[1]
    assert 6 < len(judgments) < 12 and judged.leads[1].verdict == "better"
    assert "B is right more often than A" in judged.snapshot.verdicts[1]
    assert (
        100
        < sum(
            disagreement.blind_candidates[0] == disagreement.candidates[0] for disagreement in comparison.disagreements
        )
        < 200
    )


def test_a_non_random_sample_does_not_affect_the_estimate():
    comparison = build_large_comparison()
    selected = list(comparison.disagreements_by_key.values())[1:]
    assert (
        JudgedComparison(comparison, {disagreement.key: disagreement.candidates[1] for disagreement in selected})
        .leads[1]
        .verdict
        == "open"
    )


def test_without_gold_the_dictionary_takes_the_other_systems_labels(tmp_path):
    (tmp_path / "terms.csv").write_text("杭州,地名\n", "utf-8")
    comparison = kgner.compare("dictionary", [Doc(TEXTS[0], A[0])], data=TEXTS[:1], graph=tmp_path / "terms.csv")
    assert str(comparison) == "They agree on every text."


@pytest.mark.parametrize(("unsure_count", "neither_count"), [(34, 0), (300, 0), (299, 1)])
def test_cannot_tell_is_no_evidence_of_a_tie(unsure_count, neither_count):
    comparison = build_large_comparison()
    judged = JudgedComparison(
        comparison,
        dict(zip(comparison.disagreements_by_key, [UNSURE] * unsure_count + [NEITHER] * neither_count, strict=False)),
    )
    assert (judged.leads[1].verdict, judged.is_conclusive) == ("inconclusive", False)
    assert f"not counted: {unsure_count}." in judged.format_verdicts()[0]


def test_cannot_tell_does_not_dilute_a_lead():
    comparison = build_large_comparison()
    lead = JudgedComparison(
        comparison, dict(zip(comparison.disagreements_by_key, [UNSURE, A[0], A[0]] * 6, strict=False))
    ).leads[1]
    assert (lead.verdict, lead.value, lead.decided_count, lead.unsure_count) == ("better", 1, 12, 6)
