"""Pareto smoothing of regular and degenerate rows."""

import numpy as np
import pytest
from scipy import stats

from dcvar.checks.importance import smooth_log_ratios


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_k_recovers_the_tail_shape(shape):
    ratios = stats.genpareto(shape).rvs((50, 4000), random_state=1)
    _, pareto_k = smooth_log_ratios(np.log(ratios), 1)
    tail_count = int(3 * np.sqrt(4000))
    expected = (tail_count * shape + 5) / (tail_count + 10)  # PSIS adds ten prior values at 0.5
    assert pareto_k.mean() == pytest.approx(expected, abs=4 * stats.sem(pareto_k))


def test_smoothed_weights_shift_a_normal_mean():
    draws = np.random.default_rng(1).standard_normal((50, 4000))
    log_weights, _ = smooth_log_ratios(0.5 * draws, 1)  # N(0.5, 1) over N(0, 1), up to a constant
    means = np.vecdot(np.exp(log_weights), draws)
    assert means.mean() == pytest.approx(0.5, abs=4 * stats.sem(means))


@pytest.mark.filterwarnings("error")
def test_rows_that_cannot_be_smoothed_keep_their_weights():
    log_ratios = np.zeros((3, 100))
    log_ratios[1, :50], log_ratios[2, 0] = -1, 1e300
    log_weights, k = smooth_log_ratios(log_ratios, 1)
    assert k.tolist() == [0, np.inf, np.inf]
    shares = np.exp(log_ratios - log_ratios.max(axis=1, keepdims=True))
    np.testing.assert_allclose(np.exp(log_weights), shares / shares.sum(axis=1, keepdims=True))


def test_a_repeated_draw_at_the_start_of_a_short_tail_does_not_change_pareto_k():
    distinct = np.sort(np.random.default_rng(1).standard_normal((1, 40)))
    repeated = distinct.copy()
    repeated[0, 32] = distinct[0, 33]  # the tail holds the last 8 draws
    distinct[0, 32] = distinct[0, 33] - 1e-8
    for actual, expected in zip(smooth_log_ratios(repeated, 1), smooth_log_ratios(distinct, 1), strict=True):
        assert np.isfinite(actual).all()
        np.testing.assert_allclose(np.sort(actual), np.sort(expected), atol=1e-6)


def test_a_tail_whose_first_quartile_equals_the_cutoff_is_not_smoothed():
    log_ratios = np.sort(np.random.default_rng(1).standard_normal((1, 40)))
    log_ratios[0, 31:33] = log_ratios[0, 33]
    assert smooth_log_ratios(log_ratios, 1)[1] == np.inf
