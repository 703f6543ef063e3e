"""Assembles the model, the examples and the evaluator of a run, and runs the training loop."""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.window_input import raise_on_source_error
from kgner.model.backend import score_windows
from kgner.model.checkpoint import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE, Checkpoint, TrainingStep
from kgner.model.hardware import select_device, select_training_dtype
from kgner.model.ner_model import NerModel
from kgner.tagging.decoding import WindowPrediction, assemble_document, decode_windows
from kgner.text.doc import Doc
from kgner.text.scoring import ScoreReport, score
from kgner.training.augmentation.augmenter import EvidenceAugmenter
from kgner.training.augmentation.custom_generator import CustomExampleGenerator
from kgner.training.augmentation.general_generator import GeneralExampleGenerator
from kgner.training.augmentation.synthetic import ExampleGenerator
from kgner.training.augmentation.template_sampler import GENERAL_LABELS
from kgner.training.distributed import WorkerGroup
from kgner.training.examples import UNCERTAIN_LABEL, Example, build_examples, sample_doc_indices
from kgner.training.initialization import create_training_model
from kgner.training.loop import ExampleProvider, TrainingLoop
from kgner.training.setup import TrainingSetup, drop_nested_entities
from kgner.training.state import STATE_FILE


def check_output_directory(directory: Path) -> None:
    """Raise InputError if training would overwrite a file in `directory` that no unfinished run wrote."""
    if (directory / STATE_FILE).exists():
        return
    if (directory / CONFIG_FILE).exists():
        raise InputError(
            "{path}: this already holds a model. Choose another --out, or delete it first.", path=directory
        )
    if names := [name for name in (CARD_FILE, WEIGHTS_FILE) if (directory / name).exists()]:
        raise InputError(
            "{path}: training would overwrite its {name}. Choose another --out.", path=directory, name=names[0]
        )


def fit_model(
    setup: TrainingSetup,
    output_directory: Path,
    metadata: dict[str, Any],
    get_examples: ExampleProvider | None = None,
    device: str | None = None,
    progress: bool = True,
) -> Checkpoint:
    """Train a model, or resume its training.

    Args:
        setup: The data and the settings.
        output_directory: Receives the checkpoint and the resumable state.
        metadata: For the training record: at least the names `data` and `dev_data`.
        get_examples: Returns each epoch's examples. By default they are built from `setup.train_docs`.
        device: A torch device, or None for the fastest.
        progress: Whether to show a progress bar.

    Returns:
        The finished checkpoint.

    Raises:
        InputError: `output_directory` holds an unfinished run with other data or settings.
        KeyboardInterrupt: The run was asked to stop, and has saved its state.
    """
    config, settings, start = setup.config, setup.settings, setup.start_checkpoint
    record, workers = _build_record(setup, metadata), WorkerGroup(select_device(device))
    dtype = select_training_dtype(workers.device, config.lora_rank > 0, settings.precision)
    record["hardware"] = f"{workers.device.type}, {str(dtype).removeprefix('torch.')}"
    model = create_training_model(config, settings, start, workers.device, dtype)
    TrainingLoop(
        model,
        settings,
        dtype,
        get_examples or _create_example_provider(setup),
        _create_evaluator(model, setup.preprocessor, setup.dev_docs),
        workers,
        start.steps if start else (),
        setup.dev_release_epoch,
    ).run(output_directory, record, progress)
    return Checkpoint.open(output_directory)


def _build_record(setup: TrainingSetup, metadata: dict[str, Any]) -> TrainingStep:
    """A change to the fingerprint's inputs would stop users' unfinished runs from resuming."""
    start, summary = setup.start_checkpoint, setup.preprocessor.summary
    record = metadata | {
        "sentences": len(setup.train_docs),
        "start": start and start.directory.name,
        "settings": asdict(setup.settings),
        "knowledge": asdict(summary) | {"skipped": len(summary.skipped)} if summary else None,
    }
    data = [[doc.text, [span.to_dict() for span in doc.entities]] for doc in (*setup.train_docs, *setup.dev_docs)]
    model_settings = {name: value for name, value in setup.config.to_settings().items() if name != "scout"}
    start_fingerprint = start and start.last_step.get("fingerprint")
    return record | {"fingerprint": compute_fingerprint(model_settings, record, data, start_fingerprint)}


def _create_example_provider(setup: TrainingSetup) -> ExampleProvider:
    settings, release_epoch, known_labels = setup.settings, setup.dev_release_epoch, {*setup.config.labels}
    released_docs = [
        doc
        for doc in drop_nested_entities(setup.dev_docs if release_epoch else ())
        if {span.label for span in doc.entities} - {UNCERTAIN_LABEL} <= known_labels
    ]

    @cache
    def get_plain_examples(doc: Doc) -> list[Example]:
        return list(build_examples(doc, setup.preprocessor))

    def get_examples(rng: random.Random, epoch_index: int) -> Sequence[Example]:
        docs = setup.train_docs + released_docs if epoch_index >= release_epoch else setup.train_docs
        sample = [docs[index] for index in sample_doc_indices(docs, settings.sample, rng)]
        if not settings.listen:
            return [example for doc in sample for example in get_plain_examples(doc)]
        augmenter = EvidenceAugmenter(_create_generator(setup, docs, rng), setup.preprocessor, rng)
        return list(augmenter.augment_docs(sample, round(settings.listen * len(sample))))

    return get_examples


def _create_generator(setup: TrainingSetup, docs: Sequence[Doc], rng: random.Random) -> ExampleGenerator:
    config = setup.config
    if config.labels == GENERAL_LABELS and config.head == "plain":
        return GeneralExampleGenerator(docs, rng)
    synonyms = {label: [description, description, label] for label, description in config.label_descriptions.items()}
    return CustomExampleGenerator(docs, synonyms, rng, 0.5 if config.knowledge_kind == "graph" else 0.2)


def _create_evaluator(model: NerModel, preprocessor: Preprocessor, docs: Sequence[Doc]) -> Callable[[], ScoreReport]:
    inputs_by_doc = [list(raise_on_source_error(preprocessor.preprocess(doc.text))) for doc in docs]
    gold = [Doc(doc.text, tuple(span for span in doc.entities if span.label != UNCERTAIN_LABEL)) for doc in docs]

    def evaluate() -> ScoreReport:
        options = preprocessor.config.options
        scores = score_windows(model, [item for inputs in inputs_by_doc for item in inputs], options)
        results = map(WindowPrediction.to_result, decode_windows(scores, options))
        pairs = zip(docs, inputs_by_doc, strict=True)
        return score(gold, [assemble_document(doc.text, islice(results, len(inputs))) for doc, inputs in pairs])

    return evaluate
