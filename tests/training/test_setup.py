"""What a run starts from, and defaults that suit its data."""

import json
import random
import shutil

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import kgner
from helpers import DOCS, ROOT
from kgner import Doc, InputError, Span
from kgner.inputs.config import ModelConfig
from kgner.inputs.factory import create_preprocessor
from kgner.model.checkpoint import Checkpoint
from kgner.training.augmentation.augmenter import EvidenceAugmenter
from kgner.training.augmentation.custom_generator import CustomExampleGenerator
from kgner.training.setup import drop_nested_entities, prepare_training

RENAMED = [Doc(doc.text, tuple(Span(s.start, s.end, s.label.lower() + "!") for s in doc.entities)) for doc in DOCS]


@pytest.fixture
def open_model(tiny, monkeypatch):
    monkeypatch.setattr("kgner.training.setup.OPEN_MODEL", str(tiny["open"]))


def test_custom_labels_start_from_the_open_model_with_augmentation(open_model, tiny):
    setup = prepare_training(RENAMED, None, None, None, {})
    assert (setup.start_checkpoint.directory, setup.config.head, setup.config.options.graph) == (
        tiny["open"],
        "both",
        "none",
    )
    assert setup.settings.listen > 0
    assert (
        prepare_training(DOCS, None, None, None, {}).start_checkpoint
        is prepare_training(RENAMED, None, "none", None, {}).start_checkpoint
        is None
    )


def test_little_data_gets_more_epochs_unless_they_are_given():
    def count_epochs(copies, **options):
        return prepare_training(DOCS * copies, DOCS, "none", None, options).settings.epochs

    assert (count_epochs(4), count_epochs(40), count_epochs(4, epochs=2)) == (13, 5, 2)


def test_the_outermost_of_nested_entities_is_kept(caplog):
    nested = Doc("杭州大学在杭州", (Span(0, 2, "LOC"), Span(0, 4, "ORG"), Span(3, 6, "X"), Span(5, 7, "LOC")))
    assert drop_nested_entities([nested])[0].entities == (Span(0, 4, "ORG"), Span(5, 7, "LOC"))
    assert "overlap a longer one: 2" in caplog.text


@pytest.mark.parametrize("arch", ["kgner", "fusion"])
def test_synthetic_examples_for_custom_labels_follow_their_evidence(arch):
    config = ModelConfig.from_settings(arch=arch, labels=("loc!", "org!", "per!"))
    generator = CustomExampleGenerator(RENAMED, {label: [label] for label in config.labels}, random.Random(0))
    generated = [item for item in (generator.generate_example() for _ in range(300)) if item and item.claims]
    claimed = [(item, *item.claims[0]) for item in generated if item.claims[0][1] in config.labels]
    assert len(claimed) > 100
    assert all((name, label) in {(s.text, s.label) for s in item.doc.entities} for item, name, label in claimed)
    examples = list(EvidenceAugmenter(generator, create_preprocessor(config), random.Random(0)).augment_docs([], 100))
    assert sum(bool(example.input.evidence) for example in examples) > 40


def test_self_training_needs_no_labelled_data(tiny, tmp_path):
    texts, labels = [doc.text for doc in DOCS], {"who": "人名", "where": "地名", "firm": "机构"}
    trained = kgner.train(None, tmp_path, start=tiny["open"], unlabelled=texts, labels=labels, progress=False)
    assert [span.label for span in kgner.load(trained.directory).tag(texts[0]).entities] == ["who", "where", "firm"]
    assert (len(trained.steps), trained.last_step["model_labelled"]) == (2, len(texts))


def test_self_training_first_trains_a_teacher_on_labelled_data(tiny, tmp_path):
    texts = [doc.text for doc in DOCS[12:]]
    trained = kgner.train(DOCS[:12], tmp_path, dev=DOCS, start=tiny["open"], unlabelled=texts, epochs=1, progress=False)
    assert [step["sentences"] for step in trained.steps[1:]] == [12, len(DOCS)]
    assert not list(tmp_path.glob(".*"))


def test_a_readme_in_the_output_directory_is_not_overwritten(backbone, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match=r"overwrite its README\.md"):
        kgner.train(DOCS, tmp_path, backbone=backbone)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_checkpoint_of_version_1_opens_with_its_steps_and_its_graph(tmp_path):
    shutil.copy(ROOT / "tests" / "stored" / "checkpoint-1.json", tmp_path / "config.json")
    checkpoint = Checkpoint.open(tmp_path)
    assert (checkpoint.config.options.graph, checkpoint.config.labels) == ("default-1", ("LOC", "ORG", "PER"))
    assert checkpoint.trained_on == ("msra:train", "posts-and-msra.jsonl")
    assert (checkpoint.last_step["sentences"], checkpoint.last_step["dev"]["hits"]) == (3350, 493)


def test_a_run_that_version_1_started_resumes_under_its_defaults(backbone, tmp_path, monkeypatch):
    def run_until_interrupted(**options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(
                "kgner.training.loop.TrainingLoop._evaluate_and_save",
                lambda *_: (_ for _ in ()).throw(KeyboardInterrupt),
            )
            kgner.train(RENAMED, tmp_path, dev=RENAMED, backbone=backbone, progress=False, **options)

    run_until_interrupted(steps=0, batch_size=16)
    path = tmp_path / "resume.safetensors"
    with safe_open(path, "pt") as file:
        state = json.loads(file.metadata()["place"])
    version_1_state = {name: state[name] for name in ("epoch", "batch", "seconds", "dev_f1", "loss", "total")} | {
        "run": "0" * 16
    }
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"format_version": "1", "place": json.dumps(version_1_state | {"seconds": 1000})})
    run_until_interrupted()
    record = kgner.train(RENAMED, tmp_path, dev=RENAMED, backbone=backbone, progress=False).last_step
    assert (record["settings"]["epochs"], record["settings"]["batch_size"]) == (5, 16)
    assert record["seconds"] >= 1000
