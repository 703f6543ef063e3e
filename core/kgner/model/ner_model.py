"""The one `nn.Module`: an encoder over a sentence tree, optional fusion with passages, an output layer and a CRF.

The attribute names of submodules are the names of tensors in checkpoints.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from kgner.inputs.collator import BranchBatch, Collator, PassageBatch, TokenBatch, collate_branches, collate_passages
from kgner.inputs.config import InferenceOptions, ModelConfig
from kgner.inputs.grouping import group_by_length
from kgner.inputs.tree import SENTENCE, SentenceTree, build_tree
from kgner.inputs.window_input import WindowInput
from kgner.model.cpu.unpadded import encode_unpadded
from kgner.model.crf import Crf
from kgner.model.fusion import create_fusion_layer
from kgner.model.named_head import ROLE_COUNT, NamedHead, compute_label_support, compute_tag_support, encode_head_tags
from kgner.text.normalization import normalize_text


class ModelOutput(NamedTuple):
    emissions: Tensor  # [rows, characters, tags]
    attention: Tensor | None  # [rows, characters, characters of the passages]
    branch_logits: Tensor | None  # [rows, branches, labels + 1]: the label that a branch supports, with none first


class NerModel(nn.Module):
    """`forward` maps tensors to tensors. `run_windows` and the `encode_*` methods collate their inputs first."""

    def __init__(self, config: ModelConfig, encoder: Any, collator: Collator) -> None:
        super().__init__()
        self.config, self.collator, self.encoder = config, collator, encoder
        self.is_unpadded = False  # see `cpu.unpadded`
        hidden_size, embedding_size = encoder.config.hidden_size, encoder.get_input_embeddings().embedding_dim
        self.crf: Crf | None = None
        self.head: nn.Linear | None = None
        if not config.takes_labels:
            self.crf = Crf(len(config.labels)).requires_grad_(config.crf)
            self.head = nn.Linear(hidden_size, self.crf.num_tags)
        self.named = None if config.head == "plain" else NamedHead(hidden_size)
        self.marks: nn.Module | None = None  # an embedding for each token role
        self.head_marks: Tensor | None = None  # an embedding for each role and tag of a fact's head
        if config.knowledge_kind == "graph" and config.marks:
            self.marks = nn.Embedding.from_pretrained(
                torch.zeros(3, embedding_size), freeze=False, padding_idx=SENTENCE
            )
            if self.named:
                self.head_marks = nn.Parameter(torch.zeros(ROLE_COUNT * 4, embedding_size))
        self.fusion = create_fusion_layer(config, hidden_size) if config.knowledge_kind == "search" else None

    def forward(
        self,
        batch: TokenBatch,
        branches: BranchBatch | None = None,
        passages: PassageBatch | None = None,
        label_embeddings: Tensor | None = None,
        p: float = 0.5,
        trust: float = 0.0,
    ) -> ModelOutput:
        """Score each tag of each character.

        Args:
            batch: The sentence trees.
            branches: Their branches. Required by a named head if there are any, and for `branch_logits`.
            passages: Required by a fusion model.
            label_embeddings: `[labels, hidden]`, from `embed_labels`. Required by a named head.
            p: See `InferenceOptions`.
            trust: See `InferenceOptions`.
        """
        head_tags = encode_head_tags(branches) if branches is not None and self.named else None
        head_embeddings = None
        if head_tags is not None and self.head_marks is not None:
            head_embeddings = head_tags[..., :ROLE_COUNT, :].amax(dim=1).flatten(2) @ self.head_marks
        token_states = self.encode_tokens(batch, head_embeddings).float()
        states = _gather_characters(token_states, batch)  # so that no CRF transition crosses a branch
        attention = branch_logits = tag_support = None
        with torch.autocast(states.device.type, enabled=False):
            if self.fusion is not None:
                states, attention = self.fusion(states, batch.character_mask, passages, p)
            if branches is not None:
                branch_logits = self._classify_branches(branches.tokens @ token_states, label_embeddings)
                if head_tags is not None:
                    label_support = compute_label_support(branch_logits, branches)
                    tag_support = _gather_characters(compute_tag_support(head_tags, label_support), batch)
            emissions = self.compute_emissions(states, label_embeddings, tag_support, trust)
            return ModelOutput(emissions, attention, branch_logits)

    def encode_tokens(self, batch: TokenBatch, extra_embeddings: Tensor | None = None) -> Tensor:
        """Return `[rows, tokens, hidden]`. `extra_embeddings` are added to the token embeddings."""
        embeddings = self.encoder.get_input_embeddings()(batch.ids)
        if self.marks is not None:
            embeddings = embeddings + self.marks(batch.roles).to(embeddings.dtype)
        if extra_embeddings is not None:
            embeddings = embeddings + extra_embeddings.to(embeddings.dtype)
        # Only an additive mask is honoured by every attention implementation.
        mask = torch.zeros_like(batch.visible, dtype=embeddings.dtype).masked_fill(~batch.visible, -1e4)
        if self.is_unpadded:
            return encode_unpadded(self.encoder, embeddings, batch, mask)
        output = self.encoder(inputs_embeds=embeddings, position_ids=batch.positions, attention_mask=mask)
        return output.last_hidden_state

    def compute_emissions(
        self, states: Tensor, label_embeddings: Tensor | None, tag_support: Tensor | None = None, trust: float = 0.0
    ) -> Tensor:
        """Apply the output layer: `[..., hidden]` gives `[..., tags]`."""
        if self.named is None:
            assert self.head is not None
            return self.head(states)
        emissions = self.named(states, label_embeddings, tag_support, trust)
        return emissions if self.head is None else emissions + self.head(states)

    def _classify_branches(self, branch_states: Tensor, label_embeddings: Tensor | None) -> Tensor:
        if self.named is not None:
            assert label_embeddings is not None
            return self.named.classify_branches(branch_states, label_embeddings)
        logits = self.compute_emissions(branch_states, None)  # a label is any of its four tags
        return torch.cat([logits[..., :1], logits[..., 1:].unflatten(-1, (-1, 4)).logsumexp(dim=-1)], dim=-1)

    def run_windows(
        self, inputs: Sequence[WindowInput], context: Mapping[str, Tensor], options: InferenceOptions
    ) -> ModelOutput:
        """Collate `inputs` as one batch and call `forward`. `context` encodes each of `list_context_texts`."""
        trees, device = [window_input.tree for window_input in inputs], self.device
        # In inference, a plain head needs `branch_logits` only to explain asserted facts.
        needs_all_branches = self.training or self.named is not None
        has_branches = any(needs_all_branches or not branch.fact.guess for tree in trees for branch in tree.branches)
        return self(
            self.collator.collate_trees(trees, device),
            collate_branches(trees, options, device, inputs) if has_branches else None,
            collate_passages(inputs, context, self.encoder.config.hidden_size, device) if self.fusion else None,
            self.embed_labels(context, options),
            options.p,
            options.trust,
        )

    def list_context_texts(self, inputs: Iterable[WindowInput], options: InferenceOptions) -> list[str]:
        """Return the texts that are encoded apart from the sentences: passages and label descriptions."""
        passages = [passage.text for window_input in inputs for passage in window_input.passages]
        return [*passages, *(options.meanings if self.named else ())]

    def encode_texts(self, texts: Iterable[str]) -> dict[str, Tensor]:
        """Map each distinct text to its states, `[characters, hidden]`."""
        texts = list(dict.fromkeys(texts))
        trees, states = [build_tree(normalize_text(text), (), self.config) for text in texts], {}
        for group in group_by_length([len(tree.tokens) for tree in trees], *self.batch_limits):
            for index, row in zip(group, self.encode_trees([trees[index] for index in group]), strict=True):
                states[texts[index]] = row[: len(trees[index].trunk)].clone()
        return states

    def encode_trees(self, trees: Sequence[SentenceTree]) -> Tensor:
        """Return the states of the sentences' characters, `[rows, characters, hidden]`."""
        batch = self.collator.collate_trees(trees, self.device)
        return _gather_characters(self.encode_tokens(batch), batch).float()

    def embed_labels(self, context: Mapping[str, Tensor], options: InferenceOptions) -> Tensor | None:
        """Return the mean state of each label's description, if the head is named."""
        return torch.stack([context[text].mean(dim=0) for text in options.meanings]) if self.named else None

    def get_crf(self, options: InferenceOptions) -> Crf:
        """Return the trained CRF, or for labels given by name one that only forbids illegal transitions."""
        return self.crf or _create_untrained_crf(len(options.labels))

    def get_trained_weights(self) -> dict[str, Tensor]:
        """Return every parameter but those of a frozen backbone."""
        return {
            name: parameter.detach()
            for name, parameter in self.named_parameters()
            if parameter.requires_grad or not name.startswith("encoder.")
        }

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def batch_limits(self) -> tuple[int, float]:
        """The maximum tokens of a batch, and the fraction of them that may be padding."""
        if self.device.type != "cpu":
            return 32768, 0.25
        return (1024, 1.0) if self.is_unpadded else (2048, 0.05)


def _gather_characters(token_values: Tensor, batch: TokenBatch) -> Tensor:
    """`[rows, tokens, ...]` gives `[rows, characters, ...]`."""
    return token_values[torch.arange(token_values.shape[0], device=token_values.device)[:, None], batch.trunk]


@lru_cache(16)
def _create_untrained_crf(label_count: int) -> Crf:
    return Crf(label_count).requires_grad_(False)
