"""An output layer for labels that are given by description. None of its weights belongs to any one label."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from kgner.inputs.collator import BY_SIMILARITY, BranchBatch

ROLE_COUNT = 3  # the roles of `BranchBatch.role` that have weights; an unverified match uses a gazetteer match's
RESIDUAL_RANK, PREFIX_RANK = 48, 16
SIMILARITY_SCALE = 30.0  # from a cosine to a logit
MENTION_FACT_BONUS = 3.0  # added to the score of a mention fact, in inference only


def _create_residual(hidden_size: int) -> nn.Module:
    """It starts at zero, so similarity starts as the backbone's, which also holds for unseen labels."""
    layers = nn.Linear(hidden_size, RESIDUAL_RANK, bias=False), nn.Linear(RESIDUAL_RANK, hidden_size)
    nn.init.zeros_(layers[1].weight)
    nn.init.zeros_(layers[1].bias)
    return nn.Sequential(*layers)


class NamedHead(nn.Module):
    """A tag's score sums the character's similarity to the label, a score for B, I, E or S, and the facts' support.

    The attribute names are the names of tensors in checkpoints.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.of_state, self.of_name = _create_residual(hidden_size), _create_residual(hidden_size)
        self.state_parts, self.name_parts = nn.Linear(hidden_size, 4 * PREFIX_RANK), nn.Linear(hidden_size, PREFIX_RANK)
        self.shared = nn.Linear(hidden_size, 5)  # O, B, I, E and S
        self.unfit = nn.Linear(hidden_size, 1)  # the logit that a branch supports no label
        # For each role of a fact: a score for each of B, I, E and S, and how far it suppresses similarity.
        self.gates = nn.Linear(hidden_size, ROLE_COUNT * 5)
        with torch.no_grad():
            for layer in (self.state_parts, self.shared, self.unfit, self.gates):
                layer.weight.zero_()
                layer.bias.zero_()
            self.shared.bias[0], self.unfit.bias[0] = 6.0, 3.0
            self.gates.bias.copy_(torch.tensor([8.0] * 4 + [1.0] + [5.0] * 4 + [0.0] + [3.0] * 4 + [0.0]))

    def compute_similarity(self, states: Tensor, label_embeddings: Tensor) -> Tensor:
        """`[..., hidden]` and `[labels, hidden]` give `[..., labels]`."""
        queries = normalize(states + self.of_state(states), dim=-1)
        keys = normalize(label_embeddings + self.of_name(label_embeddings), dim=-1)
        return SIMILARITY_SCALE * (queries @ keys.T - 0.2)

    def classify_branches(self, branch_states: Tensor, label_embeddings: Tensor) -> Tensor:
        """Return `[..., labels + 1]`: logits for the label that a branch supports, with none first."""
        return torch.cat([self.unfit(branch_states), self.compute_similarity(branch_states, label_embeddings)], dim=-1)

    def forward(
        self, states: Tensor, label_embeddings: Tensor, tag_support: Tensor | None = None, trust: float = 0.0
    ) -> Tensor:
        """Return `[..., tags]`. `tag_support` is from `compute_tag_support`."""
        shared = self.shared(states)
        prefix_queries = self.state_parts(states).unflatten(-1, (4, PREFIX_RANK))
        prefix_scores = prefix_queries @ self.name_parts(label_embeddings).T / PREFIX_RANK**0.5
        scores = self.compute_similarity(states, label_embeddings)[..., None] + prefix_scores.mT  # [..., labels, 4]
        if tag_support is not None:
            tag_support, unverified_support = tag_support[..., :ROLE_COUNT, :, :], tag_support[..., ROLE_COUNT, :, :]
            gates = self.gates(states).unflatten(-1, (ROLE_COUNT, 5))
            suppression = tag_support.sum(dim=(-1, -2)).clamp(max=1) * gates[..., 4].sigmoid()
            bonuses = [[0.0], [trust], [0.0 if self.training else MENTION_FACT_BONUS]]
            weights = gates[..., :4] + torch.tensor(bonuses, device=states.device)
            fact_scores = (tag_support * weights[..., None, :]).sum(dim=-3) - trust * unverified_support
            scores = scores * (1 - suppression).prod(dim=-1)[..., None, None] + fact_scores
        return torch.cat([shared[..., :1], (scores + shared[..., None, 1:]).flatten(-2)], dim=-1)


def encode_head_tags(branches: BranchBatch) -> Tensor:
    """Return `[rows, branches, tokens, roles, 4]`: 1 where a token is the B, I, E or S of a head in that role."""
    role = branches.role
    is_gazetteer = (role == 1) | (role == 3)  # and a mention fact also has the role of a global one
    return (
        torch.stack([~is_gazetteer, is_gazetteer, role == 2, role == 3], dim=2).float()[:, :, None, :, None]
        * one_hot(branches.head, 5)[:, :, :, None, 1:]
    )


def compute_label_support(branch_logits: Tensor, branches: BranchBatch) -> Tensor:
    """Return `[rows, branches, labels + 1]`: each branch's distribution over labels, one-hot if its tail is a label."""
    exact = one_hot(branches.label.clamp(min=0), branch_logits.shape[-1]).float()
    return torch.where(branches.label[..., None] == BY_SIMILARITY, branch_logits.softmax(dim=-1), exact)


def compute_tag_support(head_tags: Tensor, label_support: Tensor) -> Tensor:
    """Return `[rows, tokens, roles, labels, 4]`: how far the facts of each role support each tag of a token."""
    return torch.einsum("rbtgp,rbl->rtglp", head_tags, label_support[..., 1:]).clamp(max=1)
