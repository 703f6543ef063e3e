"""Collates window inputs into padded tensors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kgner.base.messages import format_message
from kgner.inputs.config import InferenceOptions
from kgner.inputs.tree import SentenceTree
from kgner.inputs.window_input import WindowInput
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text

BY_SIMILARITY, NO_LABEL = -1, 0  # the label that a branch supports; label n is n + 1
# Emoji are read as a tilde. In training data [UNK] is mostly a rare character of a name, so as [UNK] they join names.
_EMOJI = [chr(code) for code in (*range(0x2600, 0x27C0), *range(0x2B00, 0x2C00), *range(0x1F000, 0x1FB00))]


class TokenBatch(NamedTuple):
    ids: Tensor  # [rows, tokens]
    positions: Tensor
    roles: Tensor
    visible: Tensor  # [rows, 1, tokens or 1, tokens]
    trunk: Tensor  # [rows, characters]: each character's token index; 0 on padding

    @property
    def character_mask(self) -> Tensor:
        """`[rows, characters]`: false on padding."""
        return self.trunk > 0


class BranchBatch(NamedTuple):
    tokens: Tensor  # [rows, branches, tokens]: weights that average a branch's own tokens
    head: Tensor  # [rows, branches, tokens]: 1 to 4 where a token is the B, I, E or S of the branch's head
    role: Tensor  # [rows, branches]: 0 for a global fact, 1 a gazetteer match, 2 a mention fact, 3 an unverified match
    label: Tensor  # [rows, branches]: the label that it supports


class PassageBatch(NamedTuple):
    states: Tensor  # [rows, characters of the concatenated passages, hidden]
    lengths: Tensor  # [rows, passages]
    sentence_code_points: Tensor  # [rows, characters]
    passage_code_points: Tensor  # [rows, characters of the concatenated passages]; 0 on padding


@dataclass(frozen=True)
class Collator:
    """Maps each character to one token, whatever the backbone's tokenizer would merge."""

    vocabulary: Mapping[str, int]
    first_position: int = 0

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, first_position: int = 0) -> Collator:
        """Raise `ValueError` if the transformers `tokenizer` lacks Chinese characters or special tokens."""
        pieces = tokenizer.get_vocab()
        # SentencePiece may know a character only as the start of a word.
        vocabulary = {piece[1]: index for piece, index in pieces.items() if len(piece) == 2 and piece[0] == "▁"}
        vocabulary |= pieces
        special = {"[CLS]": tokenizer.cls_token_id, "[SEP]": tokenizer.sep_token_id, "[UNK]": tokenizer.unk_token_id}
        if None in special.values() or "中" not in vocabulary:
            raise ValueError(format_message("its vocabulary lacks Chinese characters, or marks for a sentence's ends."))
        for full_width, half_width in zip("，！？：；（）", ",!?:;()", strict=True):
            vocabulary.setdefault(full_width, vocabulary.get(half_width, special["[UNK]"]))
        return cls(vocabulary | special | dict.fromkeys(_EMOJI, vocabulary.get("~", special["[UNK]"])), first_position)

    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int]:
        return list(map(self.vocabulary.get, tokens, repeat(self.vocabulary["[UNK]"])))

    def collate_trees(self, trees: Sequence[SentenceTree], device: torch.device) -> TokenBatch:
        """Pad `trees` on the right. The mask is square only if a tree has branches."""
        lengths = np.array([len(tree.tokens) for tree in trees])
        visible = (np.arange(lengths.max()) < lengths[:, None])[:, None, None]
        if any(tree.branches for tree in trees):
            visible = visible.repeat(lengths.max(), axis=2)
            for row, tree in enumerate(trees):
                if tree.branches:
                    visible[row, 0, : lengths[row], : lengths[row]] = tree.build_visibility_matrix()
        return TokenBatch(
            pad_rows([self.convert_tokens_to_ids(tree.tokens) for tree in trees], device),
            pad_rows([tree.positions for tree in trees], device) + self.first_position,
            pad_rows([tree.roles for tree in trees], device),
            torch.from_numpy(visible).to(device),
            pad_rows([tree.trunk for tree in trees], device),
        )


def collate_branches(
    trees: Sequence[SentenceTree],
    options: InferenceOptions,
    device: torch.device,
    inputs: Sequence[WindowInput] = (),
) -> BranchBatch:
    """Collate the branches of `trees`. `inputs` has each tree's window, which marks mention and unverified facts."""
    shape = len(trees), max(1, *(len(tree.branches) for tree in trees)), max(len(tree.tokens) for tree in trees)
    weights, head_tags = np.zeros(shape, np.float32), np.zeros(shape, np.int64)
    roles, labels = np.zeros(shape[:2], np.int64), np.full(shape[:2], NO_LABEL, np.int64)
    for row, tree in enumerate(trees):
        for index, (fact, head, tokens) in enumerate(tree.branches):
            weights[row, index, tokens.start : tokens.stop] = 1 / len(tokens)
            roles[row, index] = _get_role(fact, inputs[row]) if inputs else fact.guess
            if not fact.is_non_entity:
                head_tags[row, index, list(head)] = [1, *[2] * (len(head) - 2), 3] if len(head) > 1 else [4]
                label_index = options.get_label_index(fact.tail)
                labels[row, index] = BY_SIMILARITY if label_index is None else label_index + 1
    return BranchBatch(*(torch.from_numpy(array).to(device) for array in (weights, head_tags, roles, labels)))


def _get_role(fact: Fact, window_input: WindowInput) -> int:
    return 2 if fact in window_input.mention_facts else 3 if fact in window_input.unverified_facts else fact.guess


def collate_passages(
    inputs: Sequence[WindowInput], states: Mapping[str, Tensor], hidden_size: int, device: torch.device
) -> PassageBatch:
    """Collate the passages of `inputs`. `states` maps each passage's text to its encoding."""
    texts = [[passage.text for passage in window_input.passages] for window_input in inputs]
    empty = torch.zeros(0, hidden_size, device=device)
    return PassageBatch(
        nn.utils.rnn.pad_sequence([torch.cat([empty, *(states[text] for text in row)]) for row in texts], True),
        pad_rows([[len(states[text]) for text in row] for row in texts], device),
        pad_rows([list(map(ord, window_input.sentence)) for window_input in inputs], device),
        pad_rows([list(map(ord, "".join(map(normalize_text, row)))) for row in texts], device),
    )


def pad_rows(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Return `rows` as one tensor, padded with zeros on the right."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    padded = np.zeros((len(rows), lengths.max()), dtype=np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.fromiter(chain(*rows), np.int64, lengths.sum())
    return torch.from_numpy(padded).to(device)
