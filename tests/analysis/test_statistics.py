from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kgner.analysis.confidence_sequence import compute_sequential_interval
from kgner.analysis.statistics import compute_bootstrap_intervals, estimate_f1_difference


def compute_f1(rows):
    hits, gold, predicted = np.moveaxis(rows.sum(axis=-2), -1, 0)
    return 200 * hits / (gold + predicted)


def simulate_counts(rng, gold, quality):
    hits = rng.binomial(gold, quality)
    return np.stack([hits, gold, hits + rng.poisson(1 - quality, len(gold))], axis=1)


def test_p_value_and_intervals_agree_with_scipy():
    rng = np.random.default_rng(1)
    gold = rng.poisson(1.5, 150)
    a, b = simulate_counts(rng, gold, 0.8), simulate_counts(rng, gold, 0.86)
    both, index = np.concatenate([a, b]), np.arange(150)

    def compute_delta(first, second, axis=-1):
        return compute_f1(both[second.astype(int)]) - compute_f1(both[first.astype(int)])

    actual = estimate_f1_difference([a.tolist()], [b.tolist()])
    expected = stats.permutation_test(
        (index, index + 150), compute_delta, permutation_type="samples", n_resamples=20_000, rng=0
    )
    assert 0.01 < expected.pvalue < 0.9
    assert actual.p_value == pytest.approx(expected.pvalue, abs=0.02)
    assert actual.delta_f1 == pytest.approx(expected.statistic)
    paired = stats.bootstrap((index, index + 150), compute_delta, paired=True, method="percentile", rng=0)
    assert actual.interval == pytest.approx(tuple(paired.confidence_interval), abs=0.3)
    unpaired = stats.bootstrap((index,), lambda rows, axis: compute_f1(a[rows.astype(int)]), method="percentile", rng=0)
    assert compute_bootstrap_intervals(Counter(map(tuple, a.tolist())))["f1"] == pytest.approx(
        tuple(unpaired.confidence_interval), abs=0.4
    )


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "min_rate"), [(1, 0.03), (3, 0.01)])
def test_false_positive_rate_is_about_five_percent(runs, min_rate):
    rng = np.random.default_rng(runs)
    trials, rejected = 600 // runs, 0
    for _ in range(trials):
        gold = rng.poisson(1.5, 100)
        qualities = rng.normal(0.8, 0.05 * (runs > 1), (2, runs)).clip(0, 1)
        a, b = ([simulate_counts(rng, gold, quality).tolist() for quality in side] for side in qualities)
        rejected += estimate_f1_difference(a, b, resample_count=400).p_value < 0.05
    assert min_rate <= rejected / trials <= 0.075


def test_four_fixes_are_not_significant_and_the_interval_includes_zero():
    difference = estimate_f1_difference([[(0, 1, 0)] * 4 + [(1, 1, 1)] * 16], [[(1, 1, 1)] * 20])
    assert difference.p_value == pytest.approx(2 / 16, abs=0.01)
    assert difference.verdict == "noise" and difference.interval[0] <= 0 < difference.delta_f1 < difference.interval[1]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=25))
def test_an_interval_excludes_zero_exactly_when_the_difference_is_significant(rows):
    difference = estimate_f1_difference(
        [[(a, 2, a + extra) for a, _, extra in rows]], [[(b, 2, b) for _, b, _ in rows]], 2000
    )
    assert (difference.interval[0] <= 0 <= difference.interval[1]) == (difference.verdict in ("noise", "same"))
    assert (float(difference.format_p_value()) < 0.05) == (difference.p_value < 0.05)


@pytest.mark.parametrize("counts", [(30, 0, 30), (12, 20, 28)])
@pytest.mark.slow
def test_a_sequential_interval_has_95_percent_coverage_at_all_times(counts):
    rng, population = np.random.default_rng(0), np.repeat([-1, 0, 1], counts)

    def is_always_covered(order):
        intervals = (
            compute_sequential_interval(order[:sample_size], len(population))
            for sample_size in range(0, len(population), 3)
        )
        return all(low <= population.mean() <= high for low, high in intervals)

    assert np.mean([is_always_covered(rng.permutation(population)) for _ in range(150)]) >= 0.95


def test_a_sequential_interval_converges_to_the_population_mean():
    assert compute_sequential_interval([], 100) == (-1, 1)
    assert compute_sequential_interval([1] * 5, 1000)[0] < 0 < compute_sequential_interval([1] * 10, 1000)[0]
    assert compute_sequential_interval([1, 1, 0, -1], 4) == (0.25, 0.25)


def test_a_sequential_interval_keeps_its_coverage_when_undecidable_items_are_skipped():
    rng, population = np.random.default_rng(0), np.repeat([-1, 1, np.nan], [20, 20, 20])

    def is_always_covered(order):
        samples = ((order[:size][~np.isnan(order[:size])], size) for size in range(10, 61, 5))
        intervals = (compute_sequential_interval(sample, 60 - size + len(sample)) for sample, size in samples)
        return all(low <= 0 <= high for low, high in intervals)

    assert np.mean([is_always_covered(rng.permutation(population)) for _ in range(100)]) >= 0.95
