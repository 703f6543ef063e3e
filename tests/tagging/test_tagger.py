import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import kgner
from helpers import DOCS, ROOT, triples
from kgner import Fact, InputError, ModelError
from kgner.inputs.config import MAX_TEXT_LENGTH, ModelConfig
from kgner.inputs.preprocessor import Preprocessor
from kgner.model.backend import BackendWrapper
from kgner.model.checkpoint import Checkpoint
from kgner.model.loading import load_plain_model

ARCHITECTURES = ["bert", "kgner", "fusion"]
TEXTS = ["我在杭州", "", "李明去北京的华为。" * 30, " \n", "王芳在成都的腾讯", "我在杭州"]


def get_scores(doc):
    return [span.score for span in doc.entities]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_text_gives_the_same_result_alone_and_in_a_batch(taggers, arch):
    together = taggers[arch].tag_many(TEXTS)
    assert [doc.text for doc in together] == TEXTS
    assert triples(together[4]) == [("王芳", "PER"), ("成都", "LOC"), ("腾讯", "ORG")]
    for doc in together:
        alone = taggers[arch].tag(doc.text)
        assert doc == alone
        assert get_scores(doc) == pytest.approx(get_scores(alone), abs=1e-5)


@pytest.mark.parametrize("arch", ["kgner", "fusion"])
def test_without_evidence_the_model_is_plain_bert(tiny, taggers, arch):
    model, text = kgner.load(tiny[arch], device="cpu", precision="fp32").backend.model, "李明在杭州"
    ids = torch.tensor([model.collator.convert_tokens_to_ids(["[CLS]", *text, "[SEP]"])])
    plain = load_plain_model(Checkpoint.open(tiny[arch]))
    expected = plain.head(plain.encoder(input_ids=ids).last_hidden_state[0, 1:-1])
    # Beside a sentence that has evidence, so that the square mask and the fusion layer do run.
    inputs = [*Preprocessor(model.config).preprocess(text), *taggers[arch].preprocess("王芳去杭州的华为")]
    assert inputs[1].evidence
    context = model.encode_texts(model.list_context_texts(inputs, model.config.options))
    emissions = model.run_windows(inputs, context, model.config.options).emissions
    torch.testing.assert_close(emissions[0, : len(text)], expected, atol=1e-4, rtol=1e-4)


def test_p_weighs_the_sentence_against_its_passages(taggers):
    fusion = taggers["fusion"]
    without_passages = get_scores(fusion.tag("我在杭州", passages=[]))
    assert (
        get_scores(fusion.using(p=1).tag("我在杭州"))
        == pytest.approx(without_passages)
        == get_scores(fusion.using(k=0).tag("我在杭州"))
    )
    assert get_scores(fusion.tag("我在杭州")) != without_passages


def test_offsets_point_into_the_untouched_text(taggers):
    doc = taggers["bert"].tag("🎉𠮷\r\n \u200b我在\u3000杭州")
    assert (doc.entities[-1].start, doc.entities[-1].end, doc.entities[-1].text) == (9, 11, "杭州")


@pytest.mark.slow
def test_a_million_characters_are_tagged_whole(taggers):
    line = DOCS[0].text + " " * 191 + "\n"
    doc = taggers["bert"].tag(line * 5000)
    assert len(doc.text) == 1_000_000
    assert [span.start for span in doc.entities] == [200 * n + at for n in range(5000) for at in (0, 3, 6)]


def test_given_passages_replace_the_search(taggers):
    (window,) = taggers["fusion"].tag("我在杭州", passages=["杭州 很美"]).readings
    assert [passage.text for passage in window.evidence] == ["杭州 很美"]
    assert [weights.shape for weights in window.attention.values()] == [(4,)]


def test_knowing_takes_plain_tuples(taggers):
    doc = taggers["kgner"].knowing([("华为", "类别", "机构"), ("王芳", "人")]).tag("王芳去华为")
    assert doc.readings[0].evidence == (Fact("王芳", "", "人"), Fact("华为", "类别", "机构"))


def test_evidence_can_be_taken_away(taggers):
    doc = taggers["kgner"].tag("李明在杭州", without=[Fact("杭州", "类别", "城市")])
    assert doc.readings[0].evidence == (Fact("李明", "类别", "人"),)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t["bert"].tag("山" * (MAX_TEXT_LENGTH + 1)), "past the limit of 2,000,000"),
        (lambda t: t["bert"].tag(["我"]), "tag_many"),
        (lambda t: t["bert"].tag_many("我在杭州"), "a list of texts"),
        (lambda t: t["bert"].tag("我", facts=[("我", "是", "人")]), "reads no facts"),
        (lambda t: t["kgner"].tag("我", passages=["我"]), "reads no passages"),
        (lambda t: t["kgner"].tag("我", facts=("我", "是", "人")), "is not a fact"),
        (lambda t: t["kgner"].using(graph="nothing"), "there is no graph"),
        (lambda t: t["kgner"].using(mask="false"), "mask cannot be 'false'"),
        (lambda t: t["fusion"].using(k="1"), "k cannot be '1'"),
        (lambda t: t["kgner"].using(labels=["药物"]), "labels are fixed"),
        (lambda t: t["open"].using(labels=[""]), "labels must be names"),
        (lambda t: t["fusion"].using(p=2), "p cannot be 2"),
        (lambda t: t["fusion"].using(crf=False), "cannot be changed"),
        (lambda t: t["fusion"].using(colour=1), 'there is no setting "colour"'),
        (lambda t: t["bert"].using(k=3), '"k" has no effect'),
        (lambda t: t["bert"].using(consistent=True), '"consistent" has no effect'),
        (lambda t: t["fusion"].using(mask=True), '"mask" has no effect'),
        (lambda t: t["kgner"].using(trust=1), '"trust" has no effect'),
        (lambda t: t["kgner"].using(doubt=0.2), '"doubt" has no effect'),
        (lambda t: t["bert"].knowing([("我", "是", "人")]), "reads no facts"),
        (lambda t: t["bert"].tag("我", without=[("我", "是", "人")]), "reads no evidence"),
        (lambda t: t["bert"].tag("我", labels=["药物"]), "labels are fixed"),
        (lambda t: t["bert"].stream([], threshold=80), "threshold cannot be 80"),
        (lambda t: t["bert"].tag("我", threshold="0.5"), "threshold cannot be '0.5'"),
        (lambda t: t["bert"].tag_many([], batch_size=0), "batch_size cannot be 0"),
        (lambda t: kgner.load("dictionary", graph="none").tag("我", threshold=0.5), "gives no probabilities"),
        (lambda t: t["kgner"].knowing(["杭州"]), "is not a fact"),
    ],
)
def test_misuse_gets_a_remedy(taggers, call, message):
    with pytest.raises(InputError, match=message):
        call(taggers)


def test_damaged_or_newer_checkpoints(tiny, tmp_path):
    directory = shutil.copytree(tiny["bert"], tmp_path / "model")
    stored_config = json.loads((directory / "config.json").read_bytes())
    changes = {
        "do not fit": {"model": stored_config["model"] | {"labels": ["X"], "meanings": ["X"]}},
        "newer kgner": {"format_version": 99},
    }
    for message, change in changes.items():
        (directory / "config.json").write_text(json.dumps(stored_config | change))
        with pytest.raises(ModelError, match=message):
            kgner.load(directory)
    (directory / "config.json").write_text(json.dumps(stored_config))
    (directory / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(ModelError, match="missing or damaged"):
        kgner.load(directory)
    with pytest.raises(ModelError, match="general-kgner"):
        kgner.load("general")


def test_what_zero_gpu_sends_between_processes_survives_a_copy(taggers):
    from multiprocessing import Pipe

    def send_through_pipe(value):
        near, far = Pipe()
        near.send(value)
        return far.recv()

    tagger = taggers["fusion"]

    class ForkedBackend(BackendWrapper):
        def forward(self, inputs, options):
            return send_through_pipe(self.backend.forward(*send_through_pipe((inputs, options))))

    forked = replace(tagger, backend=ForkedBackend(tagger.backend))
    assert forked.tag("我在杭州") == tagger.tag("我在杭州")


def test_int8_without_padding_follows_fp32_and_is_the_same_in_any_batch(tiny):
    tagger, exact = kgner.load(tiny["kgner"], device="cpu"), load_plain_model(Checkpoint.open(tiny["kgner"]))
    trees = [next(tagger.preprocess(text)).tree for text in ("李明在杭州的华为", "今天真热", "我在杭州" * 9)]
    actual, expected = tagger.backend.model.encode_trees(trees), exact.encode_trees(trees)
    for row, tree in enumerate(trees):
        size = len(tree.trunk)
        assert torch.allclose(actual[row, :size], expected[row, :size], atol=0.3)
        assert torch.allclose(tagger.backend.model.encode_trees([tree])[0], actual[row, :size], atol=1e-5)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("kind", [*ARCHITECTURES, "open"])
def test_half_precisions_follow_fp32(tiny, kind, precision):
    texts = [doc.text for doc in DOCS]
    half, full = (kgner.load(tiny[kind], device="cpu", precision=name) for name in (precision, "fp32"))
    assert half.backend.model.encoder.dtype.itemsize == 2
    for actual, exact in zip(half.tag_many(texts), full.tag_many(texts), strict=True):
        assert actual == exact
        assert get_scores(actual) == pytest.approx(get_scores(exact), abs=0.05)


def test_passages_may_come_from_a_generator(taggers):
    (window,) = taggers["fusion"].tag("我在杭州", passages=(text for text in ["杭州很美"])).readings
    assert [passage.text for passage in window.evidence] == ["杭州很美"]


def test_a_directory_never_loses_silently_to_a_shipped_name(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny["bert"], "weibo-bert")
    for name in ("./weibo-bert", Path("weibo-bert")):
        assert kgner.load(name).labels == ("LOC", "ORG", "PER")
    with pytest.raises(ModelError, match=r"Write \./weibo-bert for the directory"):
        kgner.load("weibo-bert")


def test_a_passage_is_encoded_once(tiny):
    tagger, rows = kgner.load(tiny["fusion"], device="cpu"), []
    tagger.backend.model.encoder.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: rows.append(len(inputs[0]))
    )
    first, again = (tagger.tag("我在杭州", passages=["杭州是城市", "杭州很大"]) for _ in range(2))
    assert rows == [2, 1, 1]
    assert [span.score for span in first.entities] == [span.score for span in again.entities]


def test_capabilities(taggers):
    common = {"probabilities", "explanations"}
    assert {name: tagger.capabilities - common for name, tagger in taggers.items()} == {
        "bert": set(),
        "kgner": {"facts"},
        "fusion": {"facts", "passages"},
        "open": {"facts", "labels"},
    }
    assert all(common <= tagger.capabilities for tagger in taggers.values())


def test_threshold_keeps_the_entities_that_score_above_it(taggers):
    tagger, text = taggers["kgner"], DOCS[0].text
    lowest, *others = sorted(tagger.tag(text).entities, key=lambda span: span.score)
    doc = tagger.tag(text, threshold=lowest.score)
    assert doc.entities == tuple(sorted(others))
    assert [doc] == tagger.tag_many([text], threshold=lowest.score) == [*tagger.stream([text], threshold=lowest.score)]


def test_an_explanation_uses_the_threshold_and_the_labels_of_its_call(taggers):
    tagger, options = taggers["open"], {"labels": {"where": "地名"}}
    with_fact = options | {"facts": [("杭州", "", "where")]}
    baseline, score = (tagger.tag("我在杭州", **arguments).entities[0].score for arguments in (options, with_fact))
    (effect,) = tagger.explain(tagger.tag("我在杭州", threshold=(baseline + score) / 2, **with_fact))
    assert (effect.span.label, effect.without) == ("where", baseline)
    assert effect.outcome == ("found" if score > baseline else "removed")
    assert tagger.labels == ("LOC", "ORG", "PER")


@pytest.mark.parametrize("batch_size", [1, 3])
def test_batch_size_bounds_each_batch_and_changes_no_result(taggers, batch_size):
    sizes, texts = [], [*TEXTS, "我在杭州\n" * 7]

    class RecordingBackend(BackendWrapper):
        def forward(self, inputs, options):
            sizes.append(len(inputs))
            return self.backend.forward(inputs, options)

    tagger = replace(taggers["bert"], backend=RecordingBackend(taggers["bert"].backend))
    assert tagger.tag_many(texts, batch_size=batch_size) == taggers["bert"].tag_many(texts)
    assert max(sizes) == batch_size


def test_a_config_is_stored_as_it_was_read():
    stored = json.loads((ROOT / "checkpoints" / "general-kgner" / "config.json").read_bytes())["model"]
    assert json.dumps(ModelConfig.from_settings(**stored).to_settings()) == json.dumps(stored)
