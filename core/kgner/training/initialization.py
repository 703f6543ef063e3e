"""Builds the model that a run starts from."""

import torch

from kgner.base.errors import InputError
from kgner.inputs.config import ModelConfig
from kgner.model.backbone import add_adapter, load_backbone, merge_adapter
from kgner.model.checkpoint import Checkpoint
from kgner.model.cpu import unpadded
from kgner.model.cpu.features import keep_freed_memory
from kgner.model.cpu.int8 import quantize_encoder
from kgner.model.ner_model import NerModel
from kgner.text.labels import find_related_label
from kgner.training.settings import TrainingSettings


def create_training_model(
    config: ModelConfig, settings: TrainingSettings, start: Checkpoint | None, device: torch.device, dtype: torch.dtype
) -> NerModel:
    """Return the model of `initialize_model`, optimized for training on `device` in `dtype`."""
    keep_freed_memory()
    encoder_dtype = dtype if config.lora_rank and dtype.is_floating_point else torch.float32
    model = initialize_model(config, settings, start, encoder_dtype)
    if dtype == torch.int8:
        quantize_encoder(model.encoder, model.collator)
    model.is_unpadded = device.type == "cpu" and unpadded.enable_unpadded_attention(model.encoder)
    return model.to(device)


def initialize_model(
    config: ModelConfig, settings: TrainingSettings, start: Checkpoint | None, dtype: torch.dtype = torch.float32
) -> NerModel:
    """Build a model on the CPU from the pretrained backbone.

    Args:
        config: Defines the network.
        settings: Gives the seed and the dropout.
        start: A checkpoint whose compatible weights are copied. Other new weights are random.
        dtype: Of the backbone's weights.

    Raises:
        InputError: `start` has another backbone or LoRA rank.
    """
    if start and (config.backbone != start.config.backbone or config.lora_rank not in (0, start.config.lora_rank)):
        raise InputError(
            "{name} has the backbone {backbone} and lora_rank {lora_rank}. "
            "A run that starts from it keeps both, or sets lora_rank=0 to train every weight.",
            name=start.directory.name,
            backbone=start.config.backbone,
            lora_rank=start.config.lora_rank,
        )
    torch.manual_seed(settings.seed)
    encoder, collator = load_backbone(
        config.backbone,
        dtype,
        config.layers,
        hidden_dropout_prob=settings.dropout,
        attention_probs_dropout_prob=settings.dropout,
    )
    if config.lora_rank:
        add_adapter(encoder, config.lora_rank)
    model = NerModel(config, encoder, collator)
    with torch.no_grad():
        if model.head is not None:  # beside the layer that reads label descriptions, its initial output is 0
            model.head.weight.mul_(0.0 if model.named else 0.1)
            model.head.bias.zero_()[0] = 0.0 if model.named else 4.0  # most characters are O
        if start:
            _copy_compatible_weights(model, config, start)
    return model


def _copy_compatible_weights(model: NerModel, config: ModelConfig, start: Checkpoint) -> None:
    """The output rows of a label such as PER.NAM are copied from the related label of `start`, PER."""
    weights = start.load_weights()
    if not config.lora_rank:
        weights = merge_adapter(model.encoder, weights)
    start_labels, target_rows, source_rows = start.config.labels, [0], [0]
    for index, label in enumerate(config.labels):
        if related_label := find_related_label(label, start_labels):
            target_rows += [4 * index + offset for offset in range(1, 5)]
            source_rows += [4 * start_labels.index(related_label) + offset for offset in range(1, 5)]
    for name, parameter in model.named_parameters():
        if name.startswith("head."):
            if name in weights and (model.named is None) == (start.config.head == "plain"):
                parameter[target_rows] = weights[name][source_rows]
        elif name.startswith("crf.") and (start_labels != config.labels or not config.crf):
            continue
        elif name in weights and weights[name].shape == parameter.shape:
            parameter.copy_(weights[name])
