"""Confidence intervals and significance tests for F1.

Sentences are the unit of resampling. Those with equal counts are drawn together, so the cost does not grow with the
data.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgner.text.doc import Doc

TEST_RESAMPLE_COUNT, INTERVAL_RESAMPLE_COUNT = 10_000, 2000
SentenceCounts = tuple[int, int, int]  # a sentence's hits, gold spans and predicted spans
FloatArray = NDArray[np.float64]


class F1Difference(NamedTuple):
    """B − A, in points of F1. The field names are keys of the JSON output."""

    delta_f1: float
    interval: tuple[float, float]  # 95%
    p_value: float  # two-sided

    def format_p_value(self) -> str:
        """Return two significant digits. A value below 0.05 is never rounded up to it."""
        return f"{min(self.p_value, 0.049) if self.p_value < 0.05 else self.p_value:.2g}"

    @property
    def verdict(self) -> str:
        """One of same, noise, better and worse."""
        if self.interval == (0, 0):
            return "same"
        return "noise" if self.p_value >= 0.05 else "better" if self.delta_f1 > 0 else "worse"


def count_sentence_spans(gold: Sequence[Doc], predicted: Iterable[Doc]) -> list[SentenceCounts]:
    span_sets = ((set(a.entities), set(b.entities)) for a, b in zip(gold, predicted, strict=True))
    return [(len(expected & actual), len(expected), len(actual)) for expected, actual in span_sets]


def _compute_percentage(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    return 100 * numerator / np.maximum(denominator, 1)


def _compute_f1(sums: FloatArray) -> FloatArray:
    return _compute_percentage(2 * sums[..., 0], sums[..., 1] + sums[..., 2])


def _draw_bootstrap_sums(frequencies: Counter[Any], resample_count: int) -> FloatArray:
    """Return the column sums of each bootstrap sample of the rows that `frequencies` counts."""
    rows = sorted(frequencies)
    probabilities = np.array([frequencies[row] for row in rows]) / frequencies.total()
    samples = np.random.default_rng(0).multinomial(frequencies.total(), probabilities, resample_count)
    return samples.astype(np.float64) @ np.array(rows)


def _compute_percentile_interval(values: FloatArray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def compute_bootstrap_intervals(frequencies: Counter[SentenceCounts]) -> dict[str, tuple[float, float]]:
    """Return the 95% percentile-bootstrap intervals of precision, recall and F1."""
    sums = _draw_bootstrap_sums(frequencies or Counter([(0, 0, 0)]), INTERVAL_RESAMPLE_COUNT)
    hits, gold, predicted = sums.T
    return {
        "precision": _compute_percentile_interval(_compute_percentage(hits, predicted)),
        "recall": _compute_percentile_interval(_compute_percentage(hits, gold)),
        "f1": _compute_percentile_interval(_compute_f1(sums)),
    }


def estimate_f1_difference(
    a: Sequence[Sequence[SentenceCounts]],
    b: Sequence[Sequence[SentenceCounts]],
    resample_count: int = TEST_RESAMPLE_COUNT,
) -> F1Difference:
    """Return the mean F1 of `b` minus that of `a`, with its interval and p-value.

    Args:
        a: The baseline's counts, by run (seed) and sentence.
        b: The other system's, for the same sentences.
        resample_count: The number of bootstrap samples, and of permutations.
    """
    frequencies = Counter(tuple(n for counts in sentence for n in counts) for sentence in zip(*a, *b, strict=True))
    scores = _compute_f1(np.array([np.sum(run, axis=0) for run in (*a, *b)], dtype=np.float64))
    delta = float(scores[len(a) :].mean() - scores[: len(a)].mean())
    samples = _compute_f1(_draw_bootstrap_sums(frequencies, resample_count).reshape(resample_count, -1, 3))
    deltas = samples[:, len(a) :].mean(axis=1) - samples[:, : len(a)].mean(axis=1)
    if len(a) == len(b) == 1:
        null_deltas = _draw_null_deltas(frequencies, resample_count)
        return _run_permutation_test(delta, _compute_percentile_interval(deltas), null_deltas)
    return _run_welch_test(delta, float(deltas.var()), [scores[: len(a)], scores[len(a) :]])


def _draw_null_deltas(frequencies: Counter[tuple[int, ...]], resample_count: int) -> FloatArray:
    """Return absolute F1 differences after swapping each sentence's two predictions at random."""
    rows = sorted(frequencies)
    counts = np.array([frequencies[row] for row in rows])
    a, b = np.split(np.array(rows, dtype=np.float64), 2, axis=1)
    shifts = np.random.default_rng(0).binomial(counts, 0.5, (resample_count, len(rows))) @ (b - a)
    return np.abs(_compute_f1(counts @ b - shifts) - _compute_f1(counts @ a + shifts))


def _run_permutation_test(delta: float, interval: tuple[float, float], null_deltas: FloatArray) -> F1Difference:
    """The result's interval excludes zero exactly when the test rejects.

    The bootstrap `interval` is too narrow when few sentences differ. If it contradicts the test, the test's critical
    value becomes the margin.
    """
    null_deltas = np.where(np.isclose(null_deltas, abs(delta)), abs(delta), null_deltas)
    p_value = float((np.sum(null_deltas >= abs(delta)) + 1) / (len(null_deltas) + 1))
    if (p_value < 0.05) == (interval[0] <= 0 <= interval[1]):
        margin = float(np.sort(null_deltas)[-(len(null_deltas) // 20)])
        interval = max(delta - margin, -100), min(delta + margin, 100)
    return F1Difference(delta, interval, p_value)


def _run_welch_test(delta: float, bootstrap_variance: float, seed_scores: list[FloatArray]) -> F1Difference:
    """Adds `bootstrap_variance` to the seed variance. A system with one run is assumed to have the other's."""
    from scipy import stats

    variances = [(float(scores.var(ddof=1)), len(scores)) for scores in seed_scores if len(scores) > 1]
    terms = [(variance / n + (variance if len(variances) == 1 else 0), n - 1) for variance, n in variances]
    total_variance = bootstrap_variance + sum(term for term, _ in terms)
    if total_variance < 1e-12:
        return F1Difference(delta, (delta, delta), float(delta == 0))
    degrees_of_freedom = total_variance**2 / max(sum(term**2 / df for term, df in terms), 1e-12)
    distribution = stats.t(degrees_of_freedom, scale=total_variance**0.5)
    margin = float(distribution.ppf(0.975))
    return F1Difference(delta, (delta - margin, delta + margin), float(2 * distribution.sf(abs(delta))))
