"""pytorch-crf's CRF over BIOES tags, constrained to legal sequences. `lattice` decodes with its transitions."""

import torch
import torchcrf
from torch import Tensor, nn
from torch.nn.utils import parametrize

from kgner.model.lattice import BEGIN, END, INSIDE, SINGLE, TransitionScores

ILLEGAL_SCORE = -1e4  # finite, since -inf makes the loss NaN


class _TransitionConstraint(nn.Module):
    is_legal: Tensor

    def __init__(self, is_legal: Tensor) -> None:
        super().__init__()
        self.register_buffer("is_legal", is_legal, persistent=False)

    def forward(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(~self.is_legal, ILLEGAL_SCORE)


class Crf(torchcrf.CRF):
    """One transition table governs the loss and the decoder. Keep it in fp32."""

    def __init__(self, label_count: int) -> None:
        super().__init__(4 * label_count + 1, batch_first=True)
        prefix = torch.tensor([0, *[BEGIN, INSIDE, END, SINGLE] * label_count])
        label = (torch.arange(self.num_tags) - 1) // 4
        is_open = (prefix == BEGIN) | (prefix == INSIDE)
        is_continuation = (prefix == INSIDE) | (prefix == END)
        between = torch.where(is_open[:, None], is_continuation & (label[:, None] == label), ~is_continuation)
        constraints = {"start_transitions": ~is_continuation, "end_transitions": ~is_open, "transitions": between}
        for name, is_legal in constraints.items():
            nn.init.zeros_(getattr(self, name))
            parametrize.register_parametrization(self, name, _TransitionConstraint(is_legal))

    def compute_loss(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Return the negative log-likelihood, summed over the batch."""
        with parametrize.cached():
            return -self(emissions, tags, mask)

    def export_transitions(self) -> TransitionScores:
        tables = (self.start_transitions, self.transitions, self.end_transitions)
        return TransitionScores(*(table.detach().cpu().double().numpy() for table in tables))
