"""The training loss: tagging or distillation, plus auxiliary losses on the evidence."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kgner.inputs.collator import pad_rows
from kgner.model.ner_model import NerModel
from kgner.training.examples import IGNORED_TAG, Example

# Evidence can affect a tag only if its own hidden states encode the type. So the output layer also
# classifies evidence whose label is known. Without this loss, evidence sensitivity takes many more steps.
EVIDENCE_LOSS_WEIGHT = 0.3
DISTILLATION_TEMPERATURE = 1.5


def compute_batch_loss(model: NerModel, batch: Sequence[Example]) -> Tensor:
    """Return the loss summed over the characters of `batch`, whose examples share one label set."""
    inputs, options = [example.input for example in batch], batch[0].config.options
    context_states = model.encode_texts(model.list_context_texts(inputs, options))
    emissions, _, branch_logits = model.run_windows(inputs, context_states, options)
    with torch.autocast(model.device.type, enabled=False):
        evidence_loss = _compute_passage_loss(model, batch, context_states) + _compute_fact_loss(batch, branch_logits)
        return _compute_tag_loss(model, batch, emissions) + EVIDENCE_LOSS_WEIGHT * evidence_loss


def _compute_tag_loss(model: NerModel, batch: Sequence[Example], emissions: Tensor) -> Tensor:
    tags = pad_rows([example.tags for example in batch], model.device)
    mask = pad_rows([[1] * len(example.tags) for example in batch], model.device).bool()
    if log_probs := [example.teacher_log_probs for example in batch if example.teacher_log_probs is not None]:
        temperature = DISTILLATION_TEMPERATURE
        targets = (torch.from_numpy(np.concatenate(log_probs)).to(emissions) / temperature).softmax(dim=1)
        return temperature * cross_entropy(emissions[mask] / temperature, targets, reduction="sum")
    if model.crf and batch[0].config.crf and not (tags == IGNORED_TAG).any():
        return model.crf.compute_loss(emissions, tags, mask)
    return cross_entropy(emissions[mask], tags[mask], ignore_index=IGNORED_TAG, reduction="sum")


def _compute_passage_loss(model: NerModel, batch: Sequence[Example], states: dict[str, Tensor]) -> Tensor | float:
    tags_by_text = {text: tags for example in batch for text, tags in example.passage_tags.items() if text in states}
    if not tags_by_text:
        return 0.0
    targets = torch.tensor([tag for tags in tags_by_text.values() for tag in tags], device=model.device)
    emissions = model.compute_emissions(
        torch.cat([states[text] for text in tags_by_text]), model.embed_labels(states, batch[0].config.options)
    )
    return cross_entropy(emissions, targets, ignore_index=IGNORED_TAG, reduction="sum")


def _compute_fact_loss(batch: Sequence[Example], branch_logits: Tensor | None) -> Tensor | float:
    """Classify each branch of the sentence tree as the label that its fact supports; class 0 is none."""
    if branch_logits is None:
        return 0.0
    class_indices = {None: 0} | {label: index for index, label in enumerate(batch[0].config.labels, 1)}
    labelled_branches = [
        (row, branch_index, class_indices[example.fact_labels[branch.fact]])
        for row, example in enumerate(batch)
        for branch_index, branch in enumerate(example.input.tree.branches)
        if branch.fact in example.fact_labels
    ]
    if not labelled_branches:
        return 0.0
    rows, branch_indices, targets = torch.tensor(labelled_branches, device=branch_logits.device).T
    return 2 * cross_entropy(branch_logits[rows, branch_indices], targets, reduction="sum")
