"""Times the inference of model variants. Speed does not depend on the weights, so nothing is trained."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from kgner.data import load_data
from kgner.model.backend import TorchBackend
from kgner.model.checkpoint import Checkpoint
from kgner.model.hardware import select_device
from kgner.model.loading import optimize_eager_model
from kgner.tagging.model_tagger import ModelTagger
from kgner.text.doc import Doc
from kgner.training.initialization import initialize_model
from kgner.training.setup import prepare_training


def measure_tagging_seconds(
    variants: Mapping[str, dict[str, Any]], splits: Sequence[str], round_count: int, device: str | None
) -> dict[str, list[float]]:
    """Time the variants in turn, in fp32, after a warm-up.

    Args:
        variants: The options for `train`, by name.
        splits: Train, dev and test. Train gives the labels, and test is tagged.
        round_count: The number of measurements of each variant.
        device: A torch device, or None for the fastest.

    Returns:
        The seconds of each round, by variant name.
    """
    train_docs, dev_docs, test_docs = (load_data(split).docs for split in splits)
    texts = [doc.text for doc in test_docs]
    taggers = {name: _create_tagger(train_docs, dev_docs, options, device) for name, options in variants.items()}
    seconds: dict[str, list[float]] = {name: [] for name in taggers}
    for tagger in taggers.values():
        tagger.tag_many(texts[:8])
    for _ in range(round_count):
        for name, tagger in taggers.items():
            start_time = time.perf_counter()
            tagger.tag_many(texts)
            seconds[name].append(time.perf_counter() - start_time)
    return seconds


def _create_tagger(
    train_docs: Sequence[Doc], dev_docs: Sequence[Doc], options: dict[str, Any], device: str | None
) -> ModelTagger:
    """Return a tagger with the weights that a run with `options` starts from."""
    options = dict(options)
    setup = prepare_training(train_docs, dev_docs, options.pop("start"), options.pop("preset", None), options)
    config = setup.config.with_settings(lora_rank=0)  # merges the initial adapter, as loading for inference does
    model = initialize_model(config, setup.settings, setup.start_checkpoint).eval().requires_grad_(False)
    backend = TorchBackend(Checkpoint(Path(), config, ()), device, "fp32")
    vars(backend)["model"] = optimize_eager_model(model, select_device(device), torch.float32)  # a cached_property
    return ModelTagger(backend, setup.preprocessor)
