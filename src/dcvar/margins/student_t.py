"""The Student t margin, as in stan/include/margins/student_t.stan.

The scale has the normal margin's prior, and nu - 2 is gamma with shape 2 and scale 10.
"""

from functools import cache

import numpy as np
from scipy import special

from dcvar.margins import normal
from dcvar.margins.interpolation import Array, InterpolationTable, build_sinh_knots, tabulate_inverse
from dcvar.margins.priors import Size, degrees_of_freedom_logpdf
from dcvar.margins.sample import VariableSample

_UNDERFLOW = 1e-250


def compute_student_log_constant(nu: Array) -> Array:
    return -special.betaln(0.5, nu / 2) - 0.5 * np.log(nu)


def compute_log_density(point: Array, nu: Array) -> Array:
    log_kernel = (nu + 1) / 2 * np.log1p(point**2 / nu)
    return compute_student_log_constant(nu) - log_kernel


def compute_score(point: Array, nu: Array) -> Array:
    return build_score_table()(point, np.log(nu))


def invert_score(score: Array, nu: Array) -> Array:
    return np.sinh(_build_inverse_table()(score, np.log(nu)))


def compute_sd(nu: Array) -> Array:
    return np.sqrt(nu / (nu - 2))


def draw_prior(rng: np.random.Generator, size: Size, prior_mean: float) -> tuple[Array, Array]:
    scale, _ = normal.draw_prior(rng, size, prior_mean)
    return scale, 2 + rng.gamma(2, 10, size)


def compute_log_prior(scale: Array, nu: Array, prior_mean: float) -> tuple[Array, Array]:
    scale_density, _ = normal.compute_log_prior(scale, nu, prior_mean)
    return scale_density, degrees_of_freedom_logpdf(nu)


def constrain_parameters(
    unconstrained_scale: Array, unconstrained_shape: Array, prior_mean: float
) -> tuple[Array, Array, Array]:
    nu = 2 + np.exp(unconstrained_shape)
    log_excess = unconstrained_scale - np.log1p(1 / nu)
    scale, _, log_prior = normal.constrain_parameters(log_excess, unconstrained_shape, prior_mean)
    return scale, nu, log_prior + 2 * unconstrained_shape - (nu - 2) / 10


def describe_ties(sample: VariableSample) -> str:
    """k of n innovations at 0 give scale^(nu (n - k) - k), which is unbounded at nu near 2 once k >= 2 n / 3."""
    _, counts = np.unique(sample.outcomes, return_counts=True)
    mode_count = int(counts.max())
    repeat_count = int(np.sum(sample.outcomes == sample.lags[:, sample.index]))
    tie_count, value_count = max(mode_count, repeat_count), len(sample.outcomes)
    if tie_count <= 1 or 3 * tie_count < 2 * value_count:
        return ""
    pattern = "are equal" if tie_count == mode_count else "repeat the one before"
    return (
        f"{tie_count} of the {value_count} values of {sample.name!r} {pattern}, so the scale of a student_t margin "
        "collapses to zero and the posterior is improper."
    )


@cache
def build_score_table() -> InterpolationTable:
    """Tabulate the normal score over the point and log(nu)."""
    point_knots = build_sinh_knots(-1e5, 1e5, step=0.51, linear_range=1.3)
    return InterpolationTable.tabulate(_compute_exact_score, point_knots, np.linspace(np.log(2), np.log(2000), 8))


@cache
def _build_inverse_table() -> InterpolationTable:
    """The extreme quantiles lie outside the score table, so the exact score is inverted."""
    return tabulate_inverse(_compute_exact_score, build_score_table().shape_knots, -1e120, 1e120)


def _compute_exact_score(point: Array, log_nu: Array) -> Array:
    """Return the normal score from the log of the nearer tail, also where that tail underflows."""
    point, nu = np.broadcast_arrays(point, np.exp(log_nu))
    tail = special.stdtr(nu, -np.abs(point))
    log_tail = np.log(np.maximum(tail, _UNDERFLOW))

    # The tail is half an incomplete beta function at 1 / (1 + odds), which has a hypergeometric form.
    in_tail = tail < _UNDERFLOW
    distance, nu = np.abs(point[in_tail]), nu[in_tail]
    odds = distance**2 / nu
    series = special.hyp2f1(0.5, 1, nu / 2 + 1, -1 / odds)
    log_kernel = (nu - 1) / 2 * np.log1p(odds)
    log_tail[in_tail] = compute_student_log_constant(nu) - log_kernel + np.log(series / distance)
    return -np.sign(point) * special.ndtri_exp(log_tail)
