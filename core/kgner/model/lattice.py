"""Viterbi and forward-backward over BIOES tags, without torch.

Tag 0 is O, and label n has the tags B, I, E and S at 4n + 1 to 4n + 4.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BEGIN, INSIDE, END, SINGLE = 1, 2, 3, 4
type FloatArray = NDArray[np.float64]


def encode_tags(length: int, spans: Iterable[tuple[int, int, int]]) -> list[int]:
    """Return the tags of `length` characters. Each of `spans` is a start, an end and a label index."""
    tags = [0] * length
    for start, end, label in spans:
        prefixes = [SINGLE] if end - start == 1 else [BEGIN, *[INSIDE] * (end - start - 2), END]
        tags[start:end] = [4 * label + prefix for prefix in prefixes]
    return tags


class TransitionScores(NamedTuple):
    start: FloatArray  # [tags]
    between: FloatArray  # [from, to]
    end: FloatArray  # [tags]


class Lattice:
    """The best path and the marginals of each row of a right-padded batch, computed for all rows at once."""

    def __init__(self, emissions: FloatArray, transitions: TransitionScores, lengths: list[int]) -> None:
        """`emissions` is `[rows, steps, tags]`."""
        row_count, step_count, tag_count = emissions.shape
        is_active = np.arange(step_count)[:, None, None] < np.array(lengths)[:, None]  # [steps, rows, 1]
        emissions = np.ascontiguousarray(emissions.swapaxes(0, 1))  # [steps, rows, tags]
        weights, incoming = np.exp(transitions.between), np.ascontiguousarray(transitions.between.T)
        rows, tags = np.arange(row_count), np.arange(tag_count)
        best = transitions.start + emissions[0]
        backpointers = np.zeros(emissions.shape, dtype=np.intp)
        alpha, beta = np.empty_like(emissions), np.empty_like(emissions)
        alpha[0], beta[-1] = best, transitions.end
        for step in range(1, step_count):
            candidates = best[:, None, :] + incoming  # [rows, to, from]
            previous = candidates.argmax(axis=2)
            backpointers[step] = np.where(is_active[step], previous, tags)
            best = np.where(is_active[step], candidates[rows[:, None], tags, previous] + emissions[step], best)
            alpha[step] = _multiply_in_log_space(alpha[step - 1], weights) + emissions[step]
        path = np.empty((step_count, row_count), dtype=np.intp)
        path[-1] = (best + transitions.end).argmax(axis=1)
        for step in range(step_count - 1, 0, -1):
            path[step - 1] = backpointers[step, rows, path[step]]
            following = _multiply_in_log_space(beta[step] + emissions[step], weights.T)
            beta[step - 1] = np.where(is_active[step], following, transitions.end)
        self.paths: list[list[int]] = [path[:length, row].tolist() for row, length in enumerate(lengths)]
        self._emissions, self._transitions, self._alpha, self._beta = emissions, transitions.between, alpha, beta
        self._log_partition = np.logaddexp.reduce(alpha[0] + beta[0], axis=1)
        self.path_probabilities = np.exp((best + transitions.end).max(axis=1) - self._log_partition)

    def find_entities(self, row: int) -> Iterator[tuple[int, int, int]]:
        """Yield the start, end and label index of each entity on the best path."""
        start = 0
        for step, tag in enumerate(self.paths[row]):
            if tag:
                label, remainder = divmod(tag - 1, 4)
                if remainder + 1 in (BEGIN, SINGLE):
                    start = step
                if remainder + 1 in (END, SINGLE):
                    yield start, step + 1, label

    def get_log_marginals(self, row: int) -> FloatArray:
        """Return `[steps, tags]`: the log-probability of each tag of each character."""
        step_count = len(self.paths[row])
        return self._alpha[:step_count, row] + self._beta[:step_count, row] - self._log_partition[row]

    def get_probability(self, row: int, start: int, end: int, label: int) -> float:
        """Return the probability of exactly this entity, on the best path or not."""
        tags = encode_tags(end - start, [(0, end - start, label)])
        score = self._alpha[start, row, tags[0]] + self._beta[end - 1, row, tags[-1]] - self._log_partition[row]
        for step, (previous, tag) in enumerate(pairwise(tags), start + 1):
            score += self._transitions[previous, tag] + self._emissions[step, row, tag]
        return min(float(np.exp(score)), 1.0)


def _multiply_in_log_space(log_values: FloatArray, matrix: FloatArray) -> FloatArray:
    maximum = log_values.max(axis=1, keepdims=True)
    return np.log(np.exp(log_values - maximum) @ matrix + 1e-300) + maximum
