import cProfile
import json
import pstats
import shutil

import pytest

import kgner
from helpers import DOCS, local_server, write_jsonl
from kgner import Doc, InputError, Span
from kgner.cli import main

CORRECT, EMPTY, SHORT = Doc("甲乙丙丁", (Span(0, 2, "A"),)), Doc("甲乙丙丁"), Doc("甲乙丙丁", (Span(0, 1, "A"),))


@pytest.fixture
def run_cli(capsys):
    def run_command(*arguments):
        assert main([*map(str, arguments)]) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in arguments else out

    return run_command


def get_changed_indices(result):
    return {name: [index for index, _ in sentences] for name, sentences in result.changed_sentences[1].items()}


def test_compare_lists_what_was_fixed_and_broken(tmp_path, run_cli):
    gold, a, b = [CORRECT] * 4, [EMPTY, CORRECT, EMPTY, CORRECT], [CORRECT, SHORT, SHORT, CORRECT]
    result = kgner.compare(a, b, data=gold)
    assert get_changed_indices(result) == {"fixed": [0], "broken": [1], "both_wrong": [2]}
    assert "could be noise" in str(result) and "could be noise" in result._repr_html_()
    files = [write_jsonl(tmp_path / name, docs) for name, docs in (("a", a), ("b", b), ("gold", gold))]
    record = run_cli("compare", *files[:2], "--data", files[2], "--json", "--html", tmp_path / "out.html")
    assert (record["delta_f1"], tuple(record["interval"]), record["p_value"]) == result.differences[1]
    assert record["delta_f1"] == pytest.approx(kgner.score(gold, b).f1 - kgner.score(gold, a).f1)
    assert "甲" in (tmp_path / "out.html").read_text("utf-8")
    grouped = kgner.compare(f"{files[0]},{files[1]}", files[2], data=files[2])
    assert [row["runs"] for row in grouped.scores] == [2, 1]
    assert kgner.compare(a, a, data=gold).differences[1] == (0, (0, 0), 1)


def test_nested_spans_are_scored_separately():
    outer, inner = Span(0, 4, "ORG"), Span(0, 2, "LOC")
    a, b, gold = ([Doc("北京大学", spans)] for spans in ((outer,), (inner,), (outer, inner)))
    result = kgner.compare(a, b, data=gold)
    assert [row["recall"] for row in result.scores] == [50, 50]
    assert result.changed_sentences[1] == {"fixed": [(0, {inner})], "broken": [(0, {outer})], "both_wrong": []}
    assert "--row-count:4" in result.to_html()


def test_any_tagger_can_be_compared(build_tagger):
    result = kgner.compare(build_tagger({"杭州": "LOC"}), build_tagger({"杭州": "LOC", "李明": "PER"}), data=DOCS)
    assert len(result.changed_sentences[1]["fixed"]) == 12 and result.differences[1].verdict == "better"


def test_disjoint_labels_are_an_error_unless_mapped(tiny):
    gold = [Doc("我在杭州", (Span(2, 4, "GPE.NAM"), Span(0, 1, "PER.NOM")))]
    systems = tiny["kgner"], f"{tiny['kgner']}@none"
    with pytest.raises(InputError, match="nothing could match"):
        kgner.compare(*systems, data=gold)
    result = kgner.compare(*systems, data=gold, mapping={"GPE.NAM": "LOC", "PER.NOM": ""})
    assert result.scores[0]["f1"] == 100 and result.scores[0]["speed"] > 0
    assert [bool(system.predictions[0].citations) for system in result.systems] == [True, False]


def test_models_are_scored_in_fp32_and_the_speed_names_its_precision(tiny):
    for settings, precision in (({}, "fp32"), ({"precision": "bf16"}, "bf16")):
        result = kgner.compare(tiny["bert"], tiny["kgner"], data=DOCS, **settings)
        assert [output.system.tagger.backend.precision for output in result.systems] == [precision, precision]
        assert result.build_table()[1][-1].endswith(f"({precision})")


def test_a_setting_is_passed_only_to_systems_that_accept_it(tiny):
    result = kgner.compare(tiny["bert"], tiny["kgner"], data=DOCS, graph="none")
    assert not any(prediction.citations for prediction in result.systems[1].predictions)
    with pytest.raises(InputError, match="reads no search"):
        kgner.compare(tiny["bert"], tiny["kgner"], data=DOCS, search="default")


def test_missing_predictions_are_an_error_unless_scored_as_empty(tmp_path, run_cli, capsys):
    gold, partial_file = (
        write_jsonl(tmp_path / "gold", DOCS[:4]),
        write_jsonl(tmp_path / "partial_file", [DOCS[3], DOCS[0]]),
    )
    assert main(["eval", "--predictions", str(partial_file), str(gold)]) != 0
    assert "no prediction for 2 of the 4 texts" in capsys.readouterr().err
    record = run_cli("eval", "--predictions", partial_file, gold, "--missing", "empty", "--json")
    assert (record["precision"], record["recall"]) == (100, 50)


def test_conlleval_input_serves_as_gold_and_prediction(tmp_path, run_cli):
    conll_file = tmp_path / "conll_file.conll"
    conll_file.write_text("我 B-PER B-PER\n在 O O\n杭 B-LOC I-LOC\n州 I-LOC I-LOC\n", "utf-8")
    for rule, f1 in (("conlleval", 100), ("strict", 66.67)):
        record = run_cli("eval", "--predictions", conll_file, conll_file, "--rule", rule, "--json")
        assert (round(record["f1"], 2), record["rule"]) == (f1, rule)
    assert "by the conlleval rule. The other rule is --rule strict." in run_cli(
        "eval", "--predictions", conll_file, conll_file
    )


def test_the_shared_conlleval_input(shared, run_cli):
    conll_file = shared / "inputs" / "gold-and-predicted.conll"
    assert round(run_cli("eval", "--predictions", conll_file, conll_file, "--json")["f1"], 2) == 66.67


def test_unfinished_texts_are_excluded_and_counted(tmp_path, run_cli):
    gold, predictions = (
        write_jsonl(tmp_path / "gold.jsonl", DOCS[:1]),
        write_jsonl(tmp_path / "predictions.jsonl", DOCS[:2]),
    )
    gold.write_text(gold.read_text() + json.dumps({"text": DOCS[1].text}))
    assert run_cli("eval", "--predictions", predictions, gold, "--json")["f1"] == 100
    assert "Unfinished texts left out: 1." in run_cli("eval", "--predictions", predictions, gold)


def test_dictionary_and_open_model_use_gold_or_explicit_labels(tiny, tmp_path, run_cli):
    (tmp_path / "terms.csv").write_text("杭州,城市\n", "utf-8")
    gold = write_jsonl(tmp_path / "gold.jsonl", [Doc("我在杭州", (Span(2, 4, "CITY"),))])
    result = kgner.compare(
        "dictionary", tiny["open"], data=gold, graph=tmp_path / "terms.csv", mapping={"CITY": "城市"}
    )
    assert [output.labels for output in result.systems] == [{"城市"}, {"城市"}]
    options = ["--graph", tmp_path / "terms.csv", "--labels", "CITY=城市", "--json"]
    assert run_cli("eval", "--model", "dictionary", gold, *options)["f1"] == 100
    assert run_cli("compare", "dictionary", gold, "--data", gold, *options)["delta_f1"] == 0


def test_hallucinated_strings_are_counted_and_cached(monkeypatch, tmp_path):
    content = {"entities": [{"text": "杭州", "label": "LOC"}, {"text": "上海", "label": "LOC"}]}
    reply = {"choices": [{"message": {"role": "assistant", "content": json.dumps(content)}, "finish_reason": "stop"}]}
    with local_server(lambda _: reply) as server:
        monkeypatch.setenv("KGNER_LLM_URL", server.url)
        monkeypatch.setenv("KGNER_HOME", str(tmp_path))
        for request_count in (1, 1, 2):
            if request_count == 2:
                shutil.rmtree(tmp_path / "replies")
            (output, _) = kgner.compare("llm:m", DOCS[-1:], data=DOCS[-1:]).systems
            assert (output.hallucinated_strings, len(server.requests)) == (["上海"], request_count)
    assert output.notes == ["llm:m: strings not in their text, and not scored: 1, such as 上海."]


@pytest.mark.parametrize("gold", [True, False])
@pytest.mark.parametrize("span_length", [1, 2], ids=["disjoint", "chained"])
def test_html_call_count_is_linear_in_the_entities_of_a_document(gold, span_length):
    def count_calls(entity_count):
        text = "甲" * (2 * entity_count + 1)
        a, b, gold_docs = (
            [Doc(text, tuple(Span(2 * n + shift, 2 * n + shift + span_length, label) for n in range(entity_count)))]
            for shift, label in ((0, "A"), (1, "A"), (0, "B"))
        )
        result = kgner.compare(a, b, data=gold_docs, gold=gold)
        with cProfile.Profile() as profile:
            result.to_html()
        return pstats.Stats(profile).total_calls

    assert count_calls(300) < 3.2 * count_calls(100)
