"""K-Inject: attaches facts to a sentence as branches, and flattens the tree into the encoder's input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgner.inputs.config import ModelConfig
from kgner.text.evidence import Fact, HeadMatch
from kgner.text.normalization import normalize_text

SENTENCE, ASSERTED, GAZETTEER = range(3)  # the role of a token
MAX_BRANCH_TOKENS = 100  # with the largest window, position ids stay below 512
MAX_INJECTED_TOKENS = 300  # in all the branches of a window


class Branch(NamedTuple):
    """A fact, with the token indices of its head in the sentence and of its own text."""

    fact: Fact
    head: tuple[int, ...]
    tokens: range


@dataclass(frozen=True, slots=True)
class SentenceTree:
    """The encoder's input. Without facts it is `[CLS]`, the sentence and `[SEP]`. Pins store these field names."""

    tokens: tuple[str, ...]
    positions: tuple[int, ...]
    roles: tuple[int, ...]
    trunk: tuple[int, ...]  # the token index of each sentence character
    branches: tuple[Branch, ...] = ()
    dropped: tuple[Fact, ...] = ()  # matched, but over the token limits
    masked: bool = True

    def build_visibility_matrix(self) -> NDArray[np.bool_]:
        """Return the attention mask: `[i, j]` is true where token i may attend to token j."""
        # Row 0 is for the sentence's tokens, and row n for those of branch n.
        allowed = np.zeros((len(self.branches) + 1, len(self.tokens)), dtype=np.bool_)
        allowed[0] = True
        rows = np.zeros(len(self.tokens), dtype=np.intp)
        for row, (_, head, tokens) in enumerate(self.branches if self.masked else (), 1):
            rows[tokens.start : tokens.stop] = row
            allowed[row, [*head, *tokens]] = True
        matrix = allowed[rows]
        return matrix & matrix.T


def build_tree(
    sentence: str, matches: Iterable[HeadMatch], config: ModelConfig, position_ids: Sequence[int] = ()
) -> SentenceTree:
    """Build the tree of a sentence. A branch's position ids continue from the last character of its head.

    Args:
        sentence: Normalized text.
        matches: The facts to attach.
        config: Gives the layout and the content of branches.
        position_ids: Of `[CLS]`, each character and `[SEP]`, if the sentence has gaps.
    """
    selected, dropped = _select_branches(matches, config)
    tokens = ["[CLS]", *sentence, "[SEP]"]
    position_ids = position_ids or range(len(tokens))
    positions, roles, trunk = list(position_ids), [SENTENCE] * len(tokens), list(range(1, len(sentence) + 1))
    branches = []
    injected_count = 0
    for match, fact, text in selected:
        index = match.end + 1 + injected_count if config.inline else len(tokens)
        tokens[index:index] = text
        positions[index:index] = range(position_ids[match.end] + 1, position_ids[match.end] + 1 + len(text))
        roles[index:index] = [GAZETTEER if fact.guess else ASSERTED] * len(text)
        branches.append(Branch(fact, tuple(trunk[match.start : match.end]), range(index, index + len(text))))
        if config.inline:
            trunk[match.end :] = [token_index + len(text) for token_index in trunk[match.end :]]
        injected_count += len(text)
    if not config.options.positions:
        positions = [min(index, 511) for index in range(len(tokens))]
    masked = config.options.mask
    return SentenceTree(tuple(tokens), tuple(positions), tuple(roles), tuple(trunk), tuple(branches), dropped, masked)


def _select_branches(
    matches: Iterable[HeadMatch], config: ModelConfig
) -> tuple[list[tuple[HeadMatch, Fact, str]], tuple[Fact, ...]]:
    """Return the facts that fit, with their text and in sentence order, and the rest. Asserted facts have priority."""
    selected, dropped, free_tokens = [], [], MAX_INJECTED_TOKENS
    candidates = [(match, fact) for match in matches for fact in match.facts]
    for match, fact in sorted(candidates, key=lambda candidate: candidate[1].guess):
        relation = "" if config.options.inject == "tail" else fact.relation
        text = normalize_text(
            relation if config.options.inject == "relation" else relation + config.describe_tail(fact)
        )
        if len(text) > min(free_tokens, MAX_BRANCH_TOKENS):
            dropped.append(fact)
        elif text:
            selected.append((match, fact, text))
            free_tokens -= len(text)
    return sorted(selected, key=lambda branch: branch[0].end), tuple(dropped)
