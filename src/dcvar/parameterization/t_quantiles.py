"""The table from which stan/include/copulas/student_t.stan turns normal scores into t quantiles.

With x the quantile at the score a, nu log(1 + x^2 / nu) / a^2 is close to 1 and very smooth. It is a
polynomial in 1 / sqrt(a^2 + 30), whose coefficients are Chebyshev series in 1 / sqrt(nu).
"""

from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

_SCORE_NODE_COUNT, _NU_NODE_COUNT = 24, 56
_MIN_NU = 0.9


@cache
def build_quantile_table() -> np.ndarray:
    """Return the coefficients (descending power, Chebyshev order), for scores up to 35."""
    score_nodes, nu_nodes = chebyshev.chebpts1(_SCORE_NODE_COUNT), chebyshev.chebpts1(_NU_NODE_COUNT)
    lower, upper = (35**2 + 30) ** -0.5, 30**-0.5
    variable = (upper + lower + (upper - lower) * score_nodes[:, None]) / 2
    squared_score = variable**-2 - 30
    nu = _MIN_NU * (2 / (1 + nu_nodes)) ** 2
    ratio = nu * _compute_log_kernel(np.sqrt(squared_score), nu) / squared_score
    nu_series = chebyshev.chebfit(nu_nodes, ratio.T, _NU_NODE_COUNT - 1).T
    series = chebyshev.chebfit(score_nodes, nu_series, _SCORE_NODE_COUNT - 1)
    return np.apply_along_axis(chebyshev.cheb2poly, 0, series)[::-1]


def _compute_log_kernel(score: np.ndarray, nu: np.ndarray) -> np.ndarray:
    """Return log(1 + x^2 / nu). Above 40 the tail's leading term is exact, and x itself could overflow."""
    asymptote = -2 / nu * (special.log_ndtr(-score) + np.log(nu) + special.betaln(nu / 2, 0.5))
    is_asymptotic = asymptote > 40
    quantile = special.stdtrit(nu, special.ndtr(-np.where(is_asymptotic, 0, score)))
    return np.where(is_asymptotic, asymptote, np.log1p(quantile**2 / nu))
