"""Batches without padding: the texts are concatenated, and attention runs over each alone.

So no work goes to padding, and a text's arithmetic is the same in every batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from kgner.inputs.collator import TokenBatch

ATTENTION_NAME = "kgner_unpadded"
Attend = Callable[..., Tensor]  # takes what torch's attention does, but for a mask


class SequenceGroup(NamedTuple):
    """Adjacent texts of one length."""

    text_count: int
    token_count: int  # of each
    mask: Tensor | None  # additive, if they have branches


def _attend_groups(
    groups: Sequence[SequenceGroup], query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> Tensor:
    """Each is `[1, heads, tokens, size]`, and so is the result."""
    sizes = [group.text_count * group.token_count for group in groups]
    attended = []
    for group, *parts in zip(
        groups, *(tensor[0].transpose(0, 1).split(sizes) for tensor in (query, key, value)), strict=True
    ):
        q, k, v = (part.unflatten(0, group[:2]).transpose(1, 2) for part in parts)
        attended.append(scaled_dot_product_attention(q, k, v, group.mask, **options).transpose(1, 2).flatten(0, 1))
    return torch.cat(attended).transpose(0, 1)[None]


def _compute_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, attend: Attend, **options: Any
) -> tuple[Tensor, None]:
    return attend(query, key, value, dropout_p=options["dropout"], scale=options["scaling"]).transpose(1, 2), None


def encode_unpadded(encoder: Any, embeddings: Tensor, batch: TokenBatch, mask: Tensor) -> Tensor:
    """Return padded `[rows, tokens, hidden]`. `encoder` must have had `enable_unpadded_attention`."""
    token_mask = batch.visible[:, 0].any(dim=1)
    groups, row = [], 0
    for (size, has_branches), rows in groupby(
        zip(token_mask.sum(dim=1).tolist(), batch.roles.any(dim=1).tolist(), strict=True)
    ):
        text_count = len(list(rows))
        groups.append(
            SequenceGroup(text_count, size, mask[row : row + text_count, :, :size, :size] if has_branches else None)
        )
        row += text_count
    embeddings, positions = embeddings[token_mask], batch.positions[token_mask]
    token_count = len(positions)
    if padding := -token_count % (32 if token_count > 256 else 4):  # oneDNN compiles anew for each number of rows
        groups.append(SequenceGroup(1, padding, None))
        embeddings, positions = pad(embeddings, (0, 0, 0, padding)), pad(positions, (0, padding))
    flat = encoder(inputs_embeds=embeddings[None], position_ids=positions[None], attend=partial(_attend_groups, groups))
    states = flat.last_hidden_state.new_zeros(*token_mask.shape, encoder.config.hidden_size)
    states[token_mask] = flat.last_hidden_state[0, :token_count]
    return states


def enable_unpadded_attention(encoder: Any) -> bool:
    """Return whether `encoder` supports it. Some older architectures cannot change their attention."""
    from transformers import AttentionInterface

    if is_supported := getattr(encoder, "_supports_attention_backend", False):
        AttentionInterface.register(ATTENTION_NAME, _compute_attention)
        encoder.config._attn_implementation = ATTENTION_NAME
    return is_supported
