"""Serial dependence between rows: the block length of the bootstrap, and the variance inflation factor."""

import itertools

import numpy as np
from scipy import fft, special

from dcvar.copulas.probability import Array
from dcvar.copulas.ranks import Ranks

LJUNG_BOX_LEVEL = 0.001
LJUNG_BOX_LAGS = 5
AUTOCORRELATION_THRESHOLD = 3  # in standard errors; a smaller estimate counts as 0 in Bartlett's formula


def _compute_autocorrelations(ranks: Ranks, lag_count: int) -> Array:
    """Autocorrelations from lag 1, with axes (variable, transform, lag).

    The transforms are the ranks and, to detect changing volatility, their distances from the median.
    """
    uniform = ranks.values / (ranks.n + 1)
    series = np.stack([uniform, np.abs(uniform - 0.5)], axis=1)
    series -= series.mean(axis=-1, keepdims=True)
    length = fft.next_fast_len(ranks.n + lag_count, real=True)  # the padding keeps lags from wrapping around
    autocovariances = fft.irfft(np.abs(fft.rfft(series, length)) ** 2, length)
    return autocovariances[..., 1 : lag_count + 1] / (autocovariances[..., :1] + 1e-12)


def select_block_length(ranks: Ranks) -> int:
    """1 if Ljung and Box's test finds no autocorrelation, and otherwise a length for the block bootstrap.

    The length is the optimal one for an AR(1) with the strongest autocorrelation.
    """
    if ranks.is_sorted:
        return 1
    n = ranks.n
    lags = np.arange(1, min(LJUNG_BOX_LAGS, n // 10) + 1)
    correlations = _compute_autocorrelations(ranks, lags.size)
    statistics = n * (n + 2) * (correlations**2 / (n - lags)).sum(axis=-1)
    level = LJUNG_BOX_LEVEL * 2 / len(statistics)  # more variables give no more false positives than two
    if special.chdtrc(lags.size, statistics.max()) > level:
        return 1
    decay = min((np.abs(correlations) ** (1 / lags)).max(), 0.99)
    optimal_length = (1.5 * n) ** (1 / 3) * (2 * decay / (1 - decay**2)) ** (2 / 3)
    return int(np.clip(np.ceil(optimal_length), 2, n // 5))


def estimate_variance_inflation(ranks: Ranks, *, is_pairwise: bool = True) -> float:
    """The factor by which serial dependence inflates a likelihood ratio against independence.

    Near independence a copula's score is a product f(u) g(v). For independent series, Bartlett's formula
    gives the variance of its sum as that for independent rows times 1 + 2 sum_k acf_f(k) acf_g(k). The
    largest factor over the transforms serves for every family, so that their likelihoods stay comparable.
    With more variables the factor is the mean over the pairs or, unless `is_pairwise`, that of the product of all.
    """
    if ranks.is_sorted:
        return 1.0
    correlations = _compute_autocorrelations(ranks, ranks.n // 5)
    correlations[np.abs(correlations) < AUTOCORRELATION_THRESHOLD / np.sqrt(ranks.n)] = 0
    if is_pairwise:
        total = np.mean([(first @ second.T).max() for first, second in itertools.combinations(correlations, 2)])
    else:  # one transform for all the variables, to avoid 2^dimension combinations
        total = correlations.prod(axis=0).sum(axis=-1).max()
    return max(1.0, 1 + 2 * float(total))
