"""Statistics to check before a run: label counts, evidence coverage, leakage between splits, and estimated time."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import torch

from kgner.inputs.collator import Collator
from kgner.inputs.coverage import Coverage, measure_coverage
from kgner.inputs.preprocessor import Preprocessor
from kgner.model.backbone import add_adapter, load_backbone_config
from kgner.model.cpu import int8
from kgner.model.hardware import select_device, select_training_dtype
from kgner.text.doc import Doc
from kgner.text.normalization import normalize_text
from kgner.training.setup import TrainingSetup

SAMPLE_SIZE = 300  # sentences, for the coverage and the mean token count
STARTUP_SECONDS = 20
TOKENS_PER_UNLABELLED_CHARACTER = 3.2  # the cost of self-training, in trained tokens
TOKENS_PER_SYNTHETIC_SENTENCE = 28  # with its evidence
EVALUATION_COST = 0.45  # of a dev token, relative to a trained token


@dataclass(frozen=True)
class TrainingPreview:
    sentence_counts: dict[str, int]  # by split
    label_counts: dict[str, Counter[str]]  # by split
    leaked_counts: dict[str, int]  # the sentences of dev and of test that are also in train
    coverage: Coverage | None  # of a sample of train
    seconds: float
    device: str
    has_explicit_dev: bool  # if false, dev is held out of the training data


def preview_training(
    setup: TrainingSetup, test_docs: Sequence[Doc] = (), device: str | None = None, unlabelled: Sequence[str] = ()
) -> TrainingPreview:
    """Inspect a run without loading pretrained weights or querying a web source.

    Args:
        setup: The data and the settings.
        test_docs: The test split, if there is one. It is only counted.
        device: The torch device to estimate the time for, or None for the fastest.
        unlabelled: The texts for self-training, which add to the time.
    """
    config, settings, train_docs, preprocessor = setup.config, setup.settings, setup.train_docs, setup.preprocessor
    evaluation_splits = {"dev": setup.dev_docs} | ({"test": list(test_docs)} if test_docs else {})
    splits = {"train": train_docs} | evaluation_splits
    train_texts = {normalize_text(doc.text) for doc in train_docs}
    sample = random.Random(0).sample(train_docs, min(SAMPLE_SIZE, len(train_docs)))
    if preprocessor.summary is None or preprocessor.summary.size is None:  # no source, or a web source
        preprocessor = Preprocessor(config.with_settings(graph="none", search="none"))

    inputs = [item for doc in sample for item in preprocessor.preprocess(doc.text)]
    passage_tokens = sum(len(passage.text) + 2 for item in inputs for passage in item.passages)
    mean_tokens = (sum(len(item.tree.tokens) for item in inputs) + passage_tokens) / len(sample)
    epoch_size = min(settings.sample or len(train_docs), len(train_docs))
    epoch_tokens = epoch_size * (mean_tokens + settings.listen * TOKENS_PER_SYNTHETIC_SENTENCE)
    epoch_tokens += EVALUATION_COST * len(setup.dev_docs) * mean_tokens
    total_tokens = settings.epochs * epoch_tokens + TOKENS_PER_UNLABELLED_CHARACTER * sum(map(len, unlabelled))
    torch_device = select_device(device)
    dtype = select_training_dtype(torch_device, config.lora_rank > 0, settings.precision)
    token_seconds = _measure_seconds_per_token(config.backbone, config.layers, config.lora_rank, torch_device, dtype)
    return TrainingPreview(
        {name: len(docs) for name, docs in splits.items()},
        {name: Counter(span.label for doc in docs for span in doc.entities) for name, docs in splits.items()},
        {
            name: sum(normalize_text(doc.text) in train_texts for doc in docs)
            for name, docs in evaluation_splits.items()
        },
        measure_coverage(preprocessor, sample) if preprocessor.summary else None,
        STARTUP_SECONDS + total_tokens * token_seconds,
        torch_device.type,
        setup.has_explicit_dev,
    )


@cache
def _measure_seconds_per_token(
    backbone: str, layers: int, lora_rank: int, device: torch.device, dtype: torch.dtype
) -> float:
    """Time the forward and backward pass of one randomly initialized layer, and scale it to all layers."""
    from transformers import AutoModel

    config = load_backbone_config(backbone)
    layer_count, config.num_hidden_layers, config.vocab_size = layers or config.num_hidden_layers, 1, 2
    encoder = AutoModel.from_config(config).eval()
    encoder.pooler = None
    if lora_rank:
        add_adapter(encoder, lora_rank)
    if dtype == torch.int8:
        int8.quantize_encoder(encoder, Collator({"[UNK]": 1}))
    encoder.to(device)
    embeddings = torch.randn(16, 36, encoder.get_input_embeddings().embedding_dim, device=device, requires_grad=True)
    durations = []
    for _ in range(4):
        start_time = time.perf_counter()
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            encoder(inputs_embeds=embeddings).last_hidden_state.sum().backward()
        assert embeddings.grad is not None
        embeddings.grad.cpu()  # synchronizes a GPU
        durations.append(time.perf_counter() - start_time)
    return min(durations) * layer_count / (16 * 36)
