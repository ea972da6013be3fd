"""The shifted gamma margin, as in stan/include/margins/gamma.stan.

Its mean, scale * sqrt(shape), and its shape have lognormal priors. `log_ratio` is log(x / mean).
"""

from functools import cache

import numpy as np
from numpy.polynomial import laguerre
from scipy import special

from dcvar.margins.interpolation import Array, InterpolationTable, build_sinh_knots, tabulate_inverse
from dcvar.margins.priors import Size, lognormal_logpdf
from dcvar.margins.sample import VariableSample

_UNDERFLOW = 1e-250


def compute_log_density(log_ratio: Array, shape: Array) -> Array:
    log_constant = shape * np.log(shape) - special.gammaln(shape)
    return shape * (log_ratio - np.exp(log_ratio)) + log_constant


def compute_score(log_ratio: Array, shape: Array) -> Array:
    return build_score_table()(log_ratio, np.log(shape))


def invert_score(score: Array, shape: Array) -> Array:
    return np.sinh(build_inverse_table()(score, np.log(shape)))


def draw_prior(rng: np.random.Generator, size: Size, prior_mean: float) -> tuple[Array, Array]:
    mean, shape = rng.lognormal(0, 0.5, size), rng.lognormal(0, 0.5, size)
    return mean / np.sqrt(shape), shape


def compute_log_prior(scale: Array, shape: Array, prior_mean: float) -> tuple[Array, Array]:
    return lognormal_logpdf(scale * np.sqrt(shape), 0.5), lognormal_logpdf(shape, 0.5)


def constrain_parameters(log_mean: Array, log_shape: Array, prior_mean: float) -> tuple[Array, Array, Array]:
    log_prior = -2 * (log_mean**2 + log_shape**2)
    return np.exp(log_mean - log_shape / 2), np.exp(log_shape), log_prior


def describe_ties(sample: VariableSample) -> str:
    """With no lag effect, k tied outcomes reach a hard bound together.

    Their density grows as gap^(k (shape - 1)) while the volume shrinks only as gap^rank, so the posterior
    diverges at small shapes if k exceeds the rank of their design.
    """
    if not sample.has_hard_bound:
        return ""
    signed_outcomes = sample.direction * sample.outcomes
    is_tied = signed_outcomes == signed_outcomes.min()
    tie_count = int(is_tied.sum())
    design = np.column_stack([np.ones(tie_count), sample.lags[is_tied]])
    if tie_count <= np.linalg.matrix_rank(design):
        return ""
    limit = "floor" if sample.direction > 0 else "ceiling"
    return (
        f"{tie_count} values of {sample.name!r} tie at its {limit}, where a gamma density can be infinite, "
        "so the posterior is improper."
    )


@cache
def build_score_table() -> InterpolationTable:
    """Tabulate the normal score over log(x / mean) and log(shape)."""
    point_knots = np.concatenate([build_sinh_knots(-1e5, 0, step=0.6, linear_range=1.5), np.linspace(0.6, 12, 20)])
    return InterpolationTable.tabulate(_compute_exact_score, point_knots, np.linspace(-4, 9, 18))


@cache
def build_inverse_table() -> InterpolationTable:
    table = build_score_table()
    return tabulate_inverse(table, table.shape_knots, table.point_knots[0], table.point_knots[-1])


def _compute_exact_score(log_ratio: Array, log_shape: Array) -> Array:
    """Return the normal score from the log of the nearer tail, also where that tail underflows."""
    shape = np.exp(log_shape)
    log_x, shape = np.broadcast_arrays(log_ratio + np.log(shape), shape)
    x = np.exp(log_x)
    lower, upper = special.gammainc(shape, x), special.gammaincc(shape, x)
    log_lower, log_upper = np.log(np.maximum(lower, _UNDERFLOW)), np.log(np.maximum(upper, _UNDERFLOW))
    log_factor = shape * log_x - x - special.gammaln(shape)  # x^shape e^-x / Gamma(shape), common to both tails

    in_tail = (lower < _UNDERFLOW) | (x < _UNDERFLOW)
    series = special.hyp1f1(1, shape[in_tail] + 1, x[in_tail])
    log_lower[in_tail] = log_factor[in_tail] + np.log(series / shape[in_tail])
    log_upper[in_tail] = np.log1p(-np.exp(log_lower[in_tail]))

    # The upper tail is that factor times the integral of (1 + t / x)^(shape - 1) e^-t / x.
    in_tail = upper < _UNDERFLOW
    nodes, weights = laguerre.laggauss(12)
    power, rate = shape[in_tail, None] - 1, x[in_tail] - shape[in_tail] + 1
    step = nodes / rate[:, None]
    integrand = np.exp(power * (np.log1p(step) - step))
    log_upper[in_tail] = log_factor[in_tail] + np.log(integrand @ weights / rate)
    return np.where(log_lower < log_upper, 1, -1) * special.ndtri_exp(np.minimum(log_lower, log_upper))
