"""A confidence interval that stays valid while its sample grows.

An ordinary 95% interval, checked after each observation until it excludes zero, has a false positive rate far above
5%. This is a confidence sequence by betting: each hypothesized mean has a wealth process that bets against it. Under
the true mean that process is a martingale, so by Ville's inequality it ever reaches 1/alpha with a probability of at
most alpha. A mean is rejected when its wealth reaches that bound.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

BET_FRACTIONS = np.array([0.1, 0.2, 0.35, 0.5, 0.7, 0.9])  # the wealth is averaged over these fixed strategies


def compute_sequential_interval(
    sample: Sequence[int], population_size: int, alpha: float = 0.05
) -> tuple[float, float]:
    """Return a `1 - alpha` interval for the mean of a population of the values -1, 0 and 1.

    Args:
        sample: Drawn at random without replacement, in the order of drawing.
        population_size: Includes `sample`.
        alpha: The probability that the interval ever excludes the mean.
    """
    if not population_size:
        return 0.0, 0.0
    values = np.array(sample, dtype=np.float64)
    low, negated_high = (_find_min_total(sign * values, population_size, alpha / 2) for sign in (1, -1))
    return low / population_size, -negated_high / population_size


def _find_min_total(values: np.ndarray, population_size: int, alpha: float) -> int:
    """Return the lowest population total that is not rejected. The wealth decreases as the total increases."""
    previous_sums, remaining_counts = np.cumsum(values) - values, population_size - np.arange(len(values))

    def is_plausible(total: int) -> bool:
        expected = np.maximum((total - previous_sums) / remaining_counts, -1 + 1e-9)  # the mean of the undrawn values
        gains = 1 + BET_FRACTIONS[:, None] * (values - expected) / (1 + expected)
        return bool(np.logaddexp.reduce(np.log(gains).sum(axis=1)) < np.log(len(BET_FRACTIONS) / alpha))

    undrawn_count = population_size - len(values)
    totals = range(int(values.sum()) - undrawn_count, int(values.sum()) + undrawn_count + 1)
    return totals[min(bisect_left(totals, True, key=is_plausible), len(totals) - 1)]
