"""`train`, the entry point for fine-tuning, self-training and distillation."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgner.base.errors import InputError
from kgner.inputs.config import OPEN_MODEL
from kgner.inputs.label_descriptions import LabelSpec
from kgner.knowledge.source_specs import NONE
from kgner.model.checkpoint import CARD_FILE, Checkpoint
from kgner.tagging.model_tagger import ModelTagger
from kgner.training.distillation import distil_checkpoint
from kgner.training.fitting import check_output_directory, fit_model
from kgner.training.progress import TEACHER_DIRECTORY
from kgner.training.pseudo_labels import label_windows, load_texts, select_confident_spans
from kgner.training.settings import drop_none_values
from kgner.training.setup import DataSource, add_version_1_defaults, load_docs, prepare_training
from kgner.training.state import read_trainer_state


def train(
    data: DataSource | None,
    out: str | Path,
    *,
    dev: DataSource | None = None,
    start: str | Path | None = None,
    preset: str | None = None,
    labels: LabelSpec | None = None,
    unlabelled: str | Path | Iterable[str] | None = None,
    distil: str | Path | Iterable[str] | None = None,
    device: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Checkpoint:
    """Train a model. The same call resumes a stopped run.

    Args:
        data: Labelled documents, a file or a public split. It may be None with `unlabelled` or `distil`.
        out: The directory of the new checkpoint.
        dev: The data that selects the best epoch. By default a tenth of `data`, up to 1,000 sentences, is held out.
        start: The checkpoint to fine-tune, or "none" for the pretrained backbone. The default is
            `general-open` for labels other than PER, ORG and LOC, and otherwise the backbone.
        preset: The name of a set of hyperparameters, such as "quick" or "best".
        labels: Every label of `data`, each with an optional Chinese description.
        unlabelled: Texts, or a file of them, for self-training: a teacher model labels them, and they join `data`.
        distil: Texts, or a file of them, for distillation: `out` gets a copy of `start` with a draft model.
        device: A torch device, or None for the fastest.
        progress: Whether to show a progress bar.
        **options: Settings of the model and the trainer, such as `arch`, `graph` or `epochs`. They override `preset`.

    Returns:
        The checkpoint in `out`. `kgner.load(out)` loads it as a tagger.

    Raises:
        InputError: The data or a setting is invalid, or `out` holds a finished model or a different run.
        ModelError: `start` or the backbone cannot be loaded.
    """
    directory = Path(out)
    check_output_directory(directory)
    if distil is not None:
        if start in (None, NONE) or any(value is not None for value in (data, dev, preset, labels, unlabelled)):
            raise InputError("--distil takes a trained model. Give that with --from, and no data, labels or preset.")
        texts, data_name = load_texts(distil), _get_data_name(distil)
        return distil_checkpoint(start or "", texts, directory, data_name, device, progress, **options)
    metadata: dict[str, Any] = {
        "data": _get_data_name(data),
        "dev_data": "held out of the training data" if dev is None else _get_data_name(dev),
    }
    docs, dev_docs = (None if source is None else load_docs(source) for source in (data, dev))
    if docs is not None and (state := read_trainer_state(directory)) and state.defaults_version == 1:
        start, options = start or NONE, add_version_1_defaults(docs, start, preset, options)
    if unlabelled is not None:
        texts = sorted({*load_texts(unlabelled)} - {doc.text for doc in docs or ()})
        if docs is None:
            sources = {name: options.get(name) for name in ("graph", "search")}
            teacher = ModelTagger.from_checkpoint(
                Checkpoint.open(start or OPEN_MODEL), device, labels=labels, **sources
            )
        else:
            arguments: dict[str, Any] = {"dev": dev_docs, "start": start, "preset": preset, "labels": labels}
            if not (directory / TEACHER_DIRECTORY / CARD_FILE).exists():
                train(docs, directory / TEACHER_DIRECTORY, device=device, progress=progress, **arguments | options)
            teacher = ModelTagger.from_checkpoint(Checkpoint.open(directory / TEACHER_DIRECTORY), device)
        pseudo_labelled = [doc for _, _, doc in label_windows(teacher, texts, select_confident_spans)]
        metadata["data"] = ", ".join(map(_get_data_name, [data, unlabelled] if docs else [unlabelled]))
        metadata["model_labelled"] = len(pseudo_labelled)
        if not dev_docs:
            metadata["dev_data"] = "held out, and model-labelled"
        docs = [*(docs or ()), *pseudo_labelled]
        start, labels = teacher.backend.checkpoint.directory, teacher.config.label_descriptions
        options = {"epochs": 2, "listen": 0.25 if teacher.config.knowledge_kind else 0.0} | drop_none_values(options)
    elif docs is None:
        raise InputError("there is nothing to train on. Give labelled data with --train, or texts with --unlabelled.")
    setup = prepare_training(docs, dev_docs, start, preset, options, labels)
    checkpoint = fit_model(setup, directory, metadata, device=device, progress=progress)
    shutil.rmtree(directory / TEACHER_DIRECTORY, ignore_errors=True)
    return checkpoint


def _get_data_name(data: object) -> str:
    return Path(data).name if isinstance(data, str | Path) else "documents given in Python"
