"""Validates a run's data, and resolves its initial checkpoint and its data-dependent defaults."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.base.paths import format_explicit_path
from kgner.data import load_data
from kgner.inputs.config import DEFAULT_BACKBONE, OPEN_MODEL, InferenceOptions, ModelConfig
from kgner.inputs.factory import open_preprocessor
from kgner.inputs.label_descriptions import LabelSpec, get_default_description, parse_labels
from kgner.inputs.preprocessor import Preprocessor
from kgner.knowledge.source_specs import (
    DEFAULT,
    NONE,
    check_unambiguous,
    check_web_source_enabled,
    make_spec_absolute,
    migrate_legacy_spec,
)
from kgner.model.checkpoint import Checkpoint, list_shipped_models, open_cascade_member
from kgner.text.doc import Doc
from kgner.training.augmentation.template_sampler import GENERAL_LABELS
from kgner.training.examples import UNCERTAIN_LABEL
from kgner.training.settings import DEFAULT_AUGMENTATION_RATIO, TrainingSettings, resolve_options

DataSource = str | Path | Sequence[Doc]
SMALL_DATASET_SIZE = 1000  # sentences; fewer are trained in smaller batches
MIN_DEV_SIZE = 50  # held-out sentences; fewer cannot rank epochs
MAX_AUTOMATIC_EPOCHS = 30  # the most that the setting `steps` can raise `epochs` to


class TrainingSetup(NamedTuple):
    start_checkpoint: Checkpoint | None
    config: ModelConfig
    settings: TrainingSettings
    preprocessor: Preprocessor
    train_docs: list[Doc]
    dev_docs: list[Doc]
    has_explicit_dev: bool  # if false, `dev_docs` were held out of the training data

    @property
    def dev_release_epoch(self) -> int:
        """The epoch after which `dev_docs` are trained on and no longer scored, or 0 for never.

        A few held-out sentences cannot select an epoch, and are worth more as training data.
        """
        return 0 if self.has_explicit_dev or len(self.dev_docs) >= MIN_DEV_SIZE else (self.settings.epochs + 1) // 2


def prepare_training(
    data: DataSource,
    dev: DataSource | None,
    start: str | Path | None,
    preset: str | None,
    options: dict[str, Any],
    labels: LabelSpec | None = None,
) -> TrainingSetup:
    """Load the data and open the knowledge source, but no weights. The arguments are those of `train`.

    Raises:
        InputError: There is too little data, `labels` omits one of its labels, or a setting is invalid.
        ModelError: `start` cannot be opened.
    """
    train_docs, dev_docs = _split_data(drop_nested_entities(load_docs(data)), None if dev is None else load_docs(dev))
    model_options, trainer_options = resolve_options(preset, options)
    descriptions = _collect_label_descriptions(train_docs, labels)
    checkpoint = _open_start_checkpoint(start, tuple(descriptions), model_options)
    config = _build_model_config(checkpoint, descriptions, model_options)
    settings = _build_settings(config, len(train_docs), trainer_options, has_epochs=options.get("epochs") is not None)
    return TrainingSetup(checkpoint, config, settings, open_preprocessor(config), train_docs, dev_docs, dev is not None)


def add_version_1_defaults(
    docs: Sequence[Doc], start: str | Path | None, preset: str | None, options: dict[str, Any]
) -> dict[str, Any]:
    """Return `options` with the defaults under which a resumable state of format version 1 was started."""
    model_options, trainer_options = resolve_options(preset, options)
    inherited = ModelConfig() if start in (None, NONE) else Checkpoint.open(start or "").config
    defaults: dict[str, Any] = {"steps": 0, "fusion": options.get("fusion") or inherited.fusion}
    defaults["batch_size"] = trainer_options.get("batch_size", TrainingSettings.batch_size)
    if kind := replace(inherited, arch=model_options.get("arch", inherited.arch)).knowledge_kind:
        source = str(options.get(kind) or getattr(inherited.options, kind))
        defaults[kind] = migrate_legacy_spec(DEFAULT if source == NONE and not options.get(kind) else source, kind)
    if {span.label for doc in docs for span in doc.entities} != set(GENERAL_LABELS):
        defaults["listen"] = 0.0
    return options | defaults


def load_docs(data: DataSource) -> list[Doc]:
    """Return the documents of a file or a public split, or `data` itself as a list."""
    return load_data(data).log_notes_and_get_docs() if isinstance(data, str | Path) else list(data)


def drop_nested_entities(docs: Sequence[Doc]) -> list[Doc]:
    """Return `docs` with only their outermost entities, since tags cannot overlap, and log the number dropped."""
    flat_docs = [doc.outermost() for doc in docs]
    if count := sum(len(doc.entities) for doc in docs) - sum(len(doc.entities) for doc in flat_docs):
        logging.getLogger("kgner").warning("Entities left out of training, as they overlap a longer one: %d", count)
    return flat_docs


def _split_data(docs: list[Doc], dev_docs: list[Doc] | None) -> tuple[list[Doc], list[Doc]]:
    if dev_docs is None:
        dev_indices = set(random.Random(0).sample(range(len(docs)), min((len(docs) + 8) // 10, 1000)))
        dev_docs = [docs[index] for index in sorted(dev_indices)]
        docs = [doc for index, doc in enumerate(docs) if index not in dev_indices]
    if not any(doc.entities for doc in docs) or not dev_docs:
        raise InputError("there is too little to train on. Give training sentences with entities, and a dev sentence.")
    return docs, dev_docs


def _collect_label_descriptions(docs: Sequence[Doc], labels: LabelSpec | None) -> dict[str, str]:
    """Return the labels of `docs` and of `labels`, each with its description in `labels` or else ""."""
    data_labels = {span.label for doc in docs for span in doc.entities} - {UNCERTAIN_LABEL}
    descriptions = {} if labels is None else parse_labels(labels)
    if descriptions and (missing := data_labels - descriptions.keys()):
        raise InputError(
            "the data also has the labels {labels}. Name every label, or none.", labels=", ".join(sorted(missing))
        )
    return {label: descriptions.get(label, "") for label in sorted(data_labels | descriptions.keys())}


def _open_start_checkpoint(
    start: str | Path | None, labels: tuple[str, ...], options: dict[str, Any]
) -> Checkpoint | None:
    """Custom labels start from `OPEN_MODEL` by default, unless `options` ask for another network shape."""
    if start is None:
        shape = {"backbone": DEFAULT_BACKBONE, "lora_rank": 8, "layers": 0, "helper": NONE}
        has_default_shape = all(options.get(name, value) == value for name, value in shape.items())
        return Checkpoint.open(OPEN_MODEL) if has_default_shape and not set(labels) <= set(GENERAL_LABELS) else None
    return None if start == NONE else Checkpoint.open(start)


def _build_model_config(start: Checkpoint | None, descriptions: dict[str, str], options: dict[str, Any]) -> ModelConfig:
    """Return the settings of `start`, overridden by `options`."""
    # A cascade's second model is not trained on the new data, and dev F1 is measured without `consistent`.
    reset = {"helper": NONE, "scout": NONE, "doubt": InferenceOptions.doubt, "consistent": False, "filter_min_terms": 0}
    inherited = start.config.with_settings(**reset) if start else ModelConfig()
    descriptions = {
        label: description or inherited.label_descriptions.get(label) or get_default_description(label)
        for label, description in descriptions.items()
    }
    options = {name: format_explicit_path(item) if isinstance(item, Path) else item for name, item in options.items()}
    head_options: dict[str, Any] = {"head": "both", "trust": 0.0} if inherited.takes_labels else {}
    config = inherited.with_labels(descriptions).with_settings(**head_options | options)
    if config.helper != NONE:
        fallback = open_cascade_member(config, "helper")
        if config.helper not in list_shipped_models():
            config = config.with_settings(helper=str(fallback.directory.resolve()))
    sources: dict[str, Any] = {"graph": NONE, "search": NONE}
    for kind in sources:
        if options.get(kind, NONE) != NONE:
            config.require_knowledge_kind(kind)
            check_unambiguous(options[kind], kind)
    if model_kind := config.knowledge_kind:
        spec = config.knowledge_source
        if model_kind not in options:
            check_web_source_enabled(spec, "the starting checkpoint")
            spec = DEFAULT if spec == NONE and config.head == "plain" else spec
        sources[model_kind] = make_spec_absolute(spec, model_kind)
    return config.with_settings(**sources)


def _build_settings(
    config: ModelConfig, sentence_count: int, options: dict[str, Any], has_epochs: bool
) -> TrainingSettings:
    defaults: dict[str, Any] = {"listen": DEFAULT_AUGMENTATION_RATIO if config.knowledge_kind else 0.0}
    if sentence_count < SMALL_DATASET_SIZE:
        defaults["batch_size"] = 8
    settings = TrainingSettings(**defaults | options)
    if settings.listen and not config.knowledge_kind:
        raise InputError("listen needs the architecture kgner or fusion. Set listen=0.")
    if has_epochs:
        return settings
    epoch_size = min(settings.sample or sentence_count, sentence_count) * (1 + settings.listen)
    required_epochs = ceil(settings.steps / ceil(epoch_size / settings.batch_size))
    return replace(settings, epochs=max(settings.epochs, min(required_epochs, MAX_AUTOMATIC_EPOCHS)))
