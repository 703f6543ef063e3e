import json
import random

import pytest
import torch

import kgner
from helpers import DOCS, triples
from kgner import Doc, InputError, Span
from kgner.analysis.listening import get_listening_set_path
from kgner.inputs.config import ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.model.checkpoint import Checkpoint
from kgner.model.cpu.features import has_int8
from kgner.text.scoring import ScoreReport
from kgner.training import loop
from kgner.training.augmentation.augmenter import EvidenceAugmenter
from kgner.training.augmentation.general_generator import GeneralExampleGenerator
from kgner.training.augmentation.template_sampler import GENERAL_LABELS, compile_held_out_names, load_templates
from kgner.training.examples import build_examples, sample_doc_indices
from kgner.training.initialization import create_training_model
from kgner.training.loss import compute_batch_loss
from kgner.training.settings import PRESETS, TrainingSettings


@pytest.fixture
def train(backbone, tmp_path):
    def train_tiny_model(name="out", data=DOCS, **options):
        options = {"dev": DOCS, "backbone": backbone, "epochs": 2, "batch_size": 4, "listen": 0} | options
        return kgner.train(data, tmp_path / name, progress=False, **options)

    return train_tiny_model


def test_the_saved_model_is_the_best_epoch_and_scores_as_recorded(tiny, taggers):
    record = Checkpoint.open(tiny["kgner"]).last_step
    predicted = taggers["kgner"].tag_many(doc.text for doc in DOCS)
    assert kgner.score(DOCS, predicted).f1 == record["dev"]["f1"] == max(record["dev_f1_by_epoch"]) == 100
    assert not (tiny["kgner"] / "resume.safetensors").exists()
    assert "100.00" in (tiny["kgner"] / "README.md").read_text("utf-8")


def test_a_later_and_worse_epoch_does_not_replace_the_best(train, monkeypatch):
    scores = iter(ScoreReport(hits, 10, 10) for hits in (5, 9, 7))
    monkeypatch.setattr("kgner.training.fitting.score", lambda *_: next(scores))
    record = train(epochs=3).last_step
    assert (record["best_epoch"], record["dev_f1_by_epoch"]) == (2, [50, 90, 70])


def test_a_stopped_run_resumes_to_the_same_weights_and_another_seed_does_not(train, monkeypatch):
    step, calls = loop.TrainingLoop._run_step, []

    def count_and_run_step(*arguments):
        calls.append(None)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(loop, "SAVE_INTERVAL_SECONDS", -1)
    monkeypatch.setattr(loop.TrainingLoop, "_run_step", count_and_run_step)
    stop_at = 0
    uninterrupted = train("uninterrupted", dropout=0.1).load_weights()
    steps = len(calls)
    stop_at = 2 * steps - 3
    with pytest.raises(KeyboardInterrupt):
        train(dropout=0.1)
    with pytest.raises(InputError, match="other data or settings"):
        train(dropout=0.1, seed=1)
    torch.testing.assert_close(train(dropout=0.1).load_weights(), uninterrupted, atol=0, rtol=0)
    assert len(calls) == 2 * steps + 1
    assert not torch.equal(
        train("other", dropout=0.1, seed=1).load_weights()["head.weight"], uninterrupted["head.weight"]
    )


def test_the_average_of_epochs_is_kept_only_when_it_is_better(train, monkeypatch):
    def train_with_scores(name, *hits):
        scores = iter(ScoreReport(count, 10, 10) for count in hits)
        monkeypatch.setattr("kgner.training.fitting.score", lambda *_: next(scores))
        return train(name, epochs=3, average=True)

    second, third, mean = (
        train_with_scores("a", 1, 9, 1, 5),
        train_with_scores("b", 1, 1, 9, 5),
        train_with_scores("case", 1, 1, 1, 5),
    )
    assert [trained.last_step["best_epoch"] for trained in (second, third, mean)] == [2, 3, "average"]
    torch.testing.assert_close(
        mean.load_weights()["head.bias"], (second.load_weights()["head.bias"] + third.load_weights()["head.bias"]) / 2
    )


def test_a_finished_model_is_never_overwritten(train):
    train(epochs=1)
    with pytest.raises(InputError, match="already holds a model"):
        train(epochs=1)


@pytest.mark.parametrize("rank", [8, 0])
def test_starting_from_a_checkpoint_with_other_labels_keeps_the_related_labels(train, tiny, rank):
    renamed = {"PER": "PER.NAM", "LOC": "LOC", "ORG": "FIRM"}
    data = [Doc(doc.text, tuple(Span(s.start, s.end, renamed[s.label]) for s in doc.entities)) for doc in DOCS]
    trained = train(data=data, dev=data, start=tiny["bert"], epochs=1, lr=1e-9, head_lr=1e-9, lora_rank=rank)
    assert trained.config.labels == ("FIRM", "LOC", "PER.NAM")
    assert triples(kgner.load(trained.directory).tag(DOCS[0].text))[:2] == [("李明", "PER.NAM"), ("杭州", "LOC")]


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"quick", "best"}))
def test_presets_train_every_weight_without_augmentation(train, tiny, preset):
    arch = "fusion" if preset == "fusion-paper" else "kgner"
    trained = train(start=tiny[arch], preset=preset, epochs=1, listen=None)
    assert trained.last_step["settings"]["listen"] == 0
    assert "encoder.embeddings.word_embeddings.weight" in trained.load_weights()
    assert triples(kgner.load(trained.directory).tag("我在杭州")) == [("杭州", "LOC")]


@pytest.mark.parametrize("arch", ["kgner", "fusion"])
def test_augmentation_is_the_default_for_the_general_labels(train, tiny, arch):
    assert train(start=tiny[arch], epochs=1, listen=None).last_step["settings"]["listen"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": None}, "nothing to train on"),
        ({"labels": ["PER"]}, "also has the labels LOC, ORG"),
        ({"average": "false"}, "average cannot be 'false'"),
        ({"data": [Doc("下雨")]}, "too little to train on"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"epoch": 1}, 'no setting "epoch"'),
        ({"graph": "default"}, "reads no graph"),
        ({"listen": 1}, "listen needs"),
    ],
)
def test_invalid_arguments_raise_an_input_error(train, options, message):
    with pytest.raises(InputError, match=message):
        train(**options)


def load_evaluation_cases():
    return {
        split: [json.loads(line) for line in get_listening_set_path(split).read_bytes().splitlines()]
        for split in ("dev", "test")
    }


def test_the_listening_sets_names_and_patterns_are_kept_out_of_training():
    contexts = load_templates("contexts")
    lists = [
        contexts["neutral"],
        *contexts["telling"].values(),
        *(group["patterns"] for group in load_templates("literal").values()),
    ]
    dev, test = (
        {(case["name"], case["text"].replace(case["name"], "X").rstrip("。！？")) for case in part}
        for part in load_evaluation_cases().values()
    )
    assert {pattern for patterns in lists for pattern in patterns}.isdisjoint(pattern for _, pattern in dev | test)
    assert {part for pair in dev for part in pair}.isdisjoint(part for pair in test for part in pair)
    assert all(compile_held_out_names().search(name) for name, _ in dev | test)
    augmenter = EvidenceAugmenter(
        GeneralExampleGenerator(DOCS, random.Random(0)),
        GraphPreprocessor(ModelConfig.from_settings(arch="kgner", labels=GENERAL_LABELS)),
        random.Random(0),
    )
    sentences = [example.input.sentence for example in augmenter.augment_docs([], 2000)]
    assert len(sentences) > 1500
    assert not compile_held_out_names().search("\n".join(sentences))


def test_int8_gradients_follow_those_of_fp32(backbone):
    if not has_int8():
        pytest.skip("needs an x86 processor")
    config = ModelConfig.from_settings(labels=("LOC", "ORG", "PER"), backbone=backbone)
    batch = [example for doc in DOCS for example in build_examples(doc, Preprocessor(config))]

    def compute_gradients(dtype):
        model = create_training_model(config, TrainingSettings(), None, torch.device("cpu"), dtype)
        adapter = [weight for name, weight in model.named_parameters() if "lora_" in name]
        for weight in adapter:
            weight.data = torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)) / 20
        compute_batch_loss(model, batch).backward()
        return torch.cat([weight.grad.flatten() for weight in adapter])

    int8_gradients, fp32_gradients = compute_gradients(torch.int8), compute_gradients(torch.float32)
    assert (int8_gradients - fp32_gradients).norm() < 0.1 * fp32_gradients.norm()


def test_a_sample_prefers_rare_names():
    docs = [Doc("常见", (Span(0, 2, "X"),))] * 900 + [Doc(f"{number:02}", (Span(0, 2, "X"),)) for number in range(100)]
    assert sum(index >= 900 for index in sample_doc_indices(docs, 200, random.Random(0))) > 60
