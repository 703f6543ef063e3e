"""Layers that fuse passages into a sentence's states. Each returns the new states and its attention, if any."""

import torch
from torch import Tensor, nn

from kgner.inputs.collator import PassageBatch
from kgner.inputs.config import ModelConfig


class PaperFusion(nn.Module):
    """The search-fusion paper's Equations 2 and 3: H = p · H_x + (1 − p) · Attention(H_x, H_external)."""

    def forward(
        self, states: Tensor, character_mask: Tensor, passages: PassageBatch, p: float
    ) -> tuple[Tensor, Tensor]:
        passage_mask = passages.passage_code_points[:, None, :] != 0
        scores = states @ passages.states.mT / states.shape[-1] ** 0.5
        weights = scores.masked_fill(~passage_mask, -1e4).softmax(dim=2) * passage_mask
        context = torch.where(passage_mask.any(dim=2, keepdim=True), weights @ passages.states, states)
        return p * states + (1 - p) * context, weights


class AttentionFusion(nn.Module):
    """The same weighted sum, with a learned attention. The attribute names are those of tensors in checkpoints.

    A character may also attend to itself, which lets it ignore irrelevant
    passages, and makes the model plain BERT when there are none. Where it shares a pair of
    characters with a passage, a bonus draws its attention there.
    """

    def __init__(self, hidden_size: int, key_size: int = 64) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(hidden_size, key_size), nn.Linear(hidden_size, key_size)
        self.decline, self.appeal = nn.Linear(hidden_size, 1), nn.Linear(hidden_size, 1)
        # The score where nothing, the character, or a pair around it is the same. Training hardly moves it.
        self.bonus = nn.Parameter(torch.tensor([-9.0, -5.0, 0.0]))
        for layer in (self.query, self.decline, self.appeal):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(
        self, states: Tensor, character_mask: Tensor, passages: PassageBatch, p: float
    ) -> tuple[Tensor, Tensor | None]:
        values, _, sentence_code_points, passage_code_points = passages
        if values.shape[1] == 0:
            return states, None
        is_equal = (sentence_code_points[:, :, None] == passage_code_points[:, None, :]) & character_mask[
            :, :, None
        ]  # [rows, characters, external]
        padded = nn.functional.pad(is_equal, (1, 1, 1, 1))
        is_bigram_equal = is_equal & (padded[:, :-2, :-2] | padded[:, 2:, 2:])
        scores = self.query(states) @ self.key(values).mT / self.key.out_features
        scores = scores + self.appeal(values).mT + self.bonus[is_equal.long() + is_bigram_equal.long()]
        scores = scores.masked_fill(passage_code_points[:, None, :] == 0, -torch.inf)
        weights = torch.cat([self.decline(states), scores], dim=2).softmax(dim=2)
        context = weights[:, :, :1] * states + weights[:, :, 1:] @ values
        return p * states + (1 - p) * context, weights[:, :, 1:]


class LinearFusion(nn.Module):
    """The paper's baseline: one linear map from (K + 1) · L positions to L. It has no p."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.length, self.channels = config.window, config.options.k + 1
        self.mix = nn.Linear(self.channels * self.length, self.length)
        # It starts as the identity on the sentence. From random weights it does not learn which position is which.
        nn.init.eye_(self.mix.weight)
        nn.init.zeros_(self.mix.bias)

    def forward(self, states: Tensor, character_mask: Tensor, passages: PassageBatch, p: float) -> tuple[Tensor, None]:
        rows, characters, hidden_size = states.shape
        stacked = states.new_zeros(rows, self.channels, self.length, hidden_size)
        stacked[:, 0, :characters] = states * character_mask[:, :, None]
        for row, lengths in enumerate(passages.lengths.tolist()):
            for channel, passage in enumerate(passages.states[row, : sum(lengths)].split(lengths), 1):
                if len(passage) > self.length:  # neighbours are averaged, so that none of it is cut
                    passage = nn.functional.adaptive_avg_pool1d(passage.T, self.length).T
                stacked[row, channel, : len(passage)] = passage
        return self.mix(stacked.flatten(1, 2).mT).mT[:, :characters], None


def create_fusion_layer(config: ModelConfig, hidden_size: int) -> nn.Module:
    if config.fusion == "linear":
        return LinearFusion(config)
    return PaperFusion() if config.fusion == "paper" else AttentionFusion(hidden_size)
