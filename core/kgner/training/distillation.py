"""Speeds a model up: distils it into a small draft model, and calibrates the cascade of the two."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kgner.base.errors import InputError
from kgner.inputs.config import DEFAULT_BACKBONE, OPEN_MODEL
from kgner.knowledge.source_specs import NONE
from kgner.model.backend import TorchBackend
from kgner.model.cascade import CascadeBackend, count_fallback_tokens
from kgner.model.checkpoint import CARD_FILE, DRAFT_DIRECTORY, Checkpoint, copy_checkpoint, open_cascade_member
from kgner.tagging.decoding import get_window_results
from kgner.tagging.model_tagger import ModelTagger, open_checkpoint_preprocessor
from kgner.text.doc import Doc
from kgner.text.scoring import score
from kgner.training.card import describe_cascade
from kgner.training.examples import Example
from kgner.training.fitting import check_output_directory, fit_model
from kgner.training.pseudo_labels import label_windows
from kgner.training.settings import drop_none_values
from kgner.training.setup import prepare_training

STUDENT_START = "general-fast"
STUDENT_SETTINGS = {"layers": 3, "lora_rank": 32, "crf": False, "listen": 0.0, "epochs": 4}
STUDENT_SETTINGS |= {"lr": 1e-3, "head_lr": 5e-3, "named_lr": 1e-3}
MIN_TEXT_COUNT = 20
UNCERTAINTY_THRESHOLDS = (0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
MIN_AGREEMENT_F1 = 98.0  # against the full model; where the two differ, each is correct about equally often
DRAFT_COST = 0.33  # as a fraction of the full model's time


class CascadeCalibration(NamedTuple):
    threshold: float  # the setting `doubt`
    agreement_f1: float
    refined_fraction: float  # of the tokens

    @property
    def speedup(self) -> float:
        """The estimated speed, as a multiple of the full model's."""
        return 1 / (DRAFT_COST + self.refined_fraction) if self.threshold else 1.0

    def to_dict(self) -> dict[str, float]:
        """Return the value of the key `pairing` in a checkpoint's training record."""
        return dict(zip(("doubt", "agreement", "reread", "speed"), (*self, self.speedup), strict=True))


def distil_checkpoint(
    start: str | Path,
    texts: Iterable[str],
    output_directory: Path,
    data_name: str,
    device: str | None,
    progress: bool,
    **options: Any,
) -> Checkpoint:
    """Copy the checkpoint `start` into `output_directory`, with a draft model that is distilled on `texts`.

    Args:
        start: The full model.
        texts: Unlabelled texts. A tenth, up to 500, is held out to calibrate the cascade.
        output_directory: Receives the copy.
        data_name: The name of `texts` in the model card.
        device: A torch device, or None for the fastest.
        progress: Whether to show a progress bar.
        **options: Settings of the draft model and its training.

    Raises:
        InputError: `start` takes labels by name or is a draft model, or there are too few distinct `texts`.
    """
    checkpoint = Checkpoint.open(start)
    if checkpoint.config.takes_labels or checkpoint.config.helper != NONE:
        raise InputError(
            "{name} cannot be distilled, because it takes labels by name or is a draft model itself. "
            "Distil a model that you trained; `--unlabelled` trains one from {open_model}.",
            name=checkpoint.directory.name,
            open_model=OPEN_MODEL,
        )
    texts = sorted({text for text in texts if text.strip()})
    if len(texts) < MIN_TEXT_COUNT:
        raise InputError(
            "there are too few texts to distil on. Give {minimum} or more; thousands are best.", minimum=MIN_TEXT_COUNT
        )
    random.Random(0).shuffle(texts)
    dev_count, draft_directory = min(len(texts) // 10, 500), output_directory / DRAFT_DIRECTORY
    full_backend = TorchBackend(checkpoint, device)  # shared by the teacher and the cascade
    teacher = ModelTagger(full_backend, open_checkpoint_preprocessor(checkpoint, {}))
    dev_docs = teacher.tag_many(texts[:dev_count])
    if not (draft_directory / CARD_FILE).exists():
        check_output_directory(draft_directory)
        metadata = {"data": data_name, "dev_data": "held out, and model-labelled"}
        train_student(
            teacher, texts[dev_count:], dev_docs, draft_directory, metadata, device=device, progress=progress, **options
        )

    draft_path = str(draft_directory.resolve())
    config = checkpoint.config.with_settings(scout=draft_path)
    draft_backend = TorchBackend(open_cascade_member(config, "scout"), device)
    cascade = CascadeBackend(replace(checkpoint, config=config), draft_backend, full_backend)
    calibration = calibrate_cascade(ModelTagger(cascade, replace(teacher.preprocessor, config=config)), dev_docs)
    summary = describe_cascade(*calibration, calibration.speedup)
    logging.getLogger("kgner").info("%s", summary)

    card_path = checkpoint.directory / CARD_FILE
    card = card_path.read_text("utf-8", "replace") if card_path.exists() else ""
    card += f"\nIts draft model was distilled on {data_name}, {len(texts):,} texts. {summary}\n"
    steps = [*checkpoint.steps[:-1], checkpoint.last_step | {"pairing": calibration.to_dict()}]
    copy_checkpoint(
        replace(checkpoint, steps=steps), output_directory, card, scout=draft_path, doubt=calibration.threshold
    )
    return Checkpoint.open(output_directory)


def train_student(
    teacher: ModelTagger,
    texts: Sequence[str],
    dev_docs: Sequence[Doc],
    output_directory: Path,
    metadata: dict[str, Any],
    *,
    start: str | Path | None = None,
    device: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Checkpoint:
    """Train a small model on the tag probabilities that `teacher` gives `texts`.

    The student reads the teacher's graph, but no passages. A text that occurs n times has n times the weight.
    `start` defaults to `STUDENT_START`, and `options` override `STUDENT_SETTINGS`. See `fit_model` for the rest.
    """
    config, text_counts, targets, docs = teacher.config, Counter(texts), [], []
    for text, prediction, doc in label_windows(teacher, texts, lambda prediction: prediction.entities):
        targets += [(prediction.input, prediction.log_marginals.astype(np.float16))] * text_counts[text]
        docs.append(doc)
    inherited: dict[str, Any] = {"arch": "bert", "head": "plain", "backbone": config.backbone, "window": config.window}
    if config.knowledge_kind == "graph" and config.options.graph != NONE:
        inherited |= {name: config.to_settings()[name] for name in ("arch", "head", "graph", "inject", "inline")}
    start = start or (STUDENT_START if config.backbone == DEFAULT_BACKBONE else NONE)
    options = STUDENT_SETTINGS | inherited | drop_none_values(options)
    setup = prepare_training(docs, dev_docs, start, None, options, config.label_descriptions)
    examples = [
        Example(
            window_input if setup.config.knowledge_kind else window_input.without_evidence(config),
            setup.config,
            log_probs.argmax(axis=1).tolist(),
            teacher_log_probs=log_probs,
        )
        for window_input, log_probs in targets
    ]
    metadata = metadata | {"teacher": teacher.backend.checkpoint.directory.name}
    return fit_model(setup, output_directory, metadata, lambda *_: examples, device, progress)


def calibrate_cascade(cascade: ModelTagger, teacher_docs: Sequence[Doc]) -> CascadeCalibration:
    """Return the highest threshold at which `cascade` agrees with `teacher_docs` and saves time, or else 0."""
    for threshold in UNCERTAINTY_THRESHOLDS:
        docs = cascade.using(doubt=threshold).tag_many(doc.text for doc in teacher_docs)
        windows = [window for doc in docs for window in get_window_results(doc)]
        refined_count = sum(count_fallback_tokens(item.input, item.refined_indices, cascade.config) for item in windows)
        refined_fraction = refined_count / max(sum(len(window.input.tree.tokens) for window in windows), 1)
        if DRAFT_COST + refined_fraction >= 1:
            break
        if (agreement_f1 := score(teacher_docs, docs).f1) >= MIN_AGREEMENT_F1:
            return CascadeCalibration(threshold, agreement_f1, refined_fraction)
    return CascadeCalibration(0.0, 100.0, 1.0)
