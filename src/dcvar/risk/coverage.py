"""Likelihood-ratio tests of a sequence of value-at-risk breaches."""

import numpy as np
from scipy.special import chdtrc, xlogy


def compute_coverage_tests(is_breach: np.ndarray, level: float) -> dict[str, float]:
    """Return the p-values of Kupiec's test of the rate, of independence, and of Christoffersen's test of both."""
    counts = np.bincount(is_breach, minlength=2)
    rate_statistic = 2 * (_maximize_log_likelihood(counts) - xlogy(counts, [1 - level, level]).sum())
    # A first-order Markov chain against independence: (previous row, this row).
    pairs = np.bincount(2 * is_breach[:-1] + is_breach[1:], minlength=4).reshape(2, 2)
    markov_log_likelihood = sum(map(_maximize_log_likelihood, pairs))
    independence_statistic = 2 * (markov_log_likelihood - _maximize_log_likelihood(pairs.sum(axis=0)))
    return {
        "p_kupiec": float(chdtrc(1, max(rate_statistic, 0))),
        "p_independence": float(chdtrc(1, max(independence_statistic, 0))),
        "p_christoffersen": float(chdtrc(2, max(rate_statistic + independence_statistic, 0))),
    }


def _maximize_log_likelihood(counts: np.ndarray) -> float:
    return float(xlogy(counts, counts / max(counts.sum(), 1)).sum())
