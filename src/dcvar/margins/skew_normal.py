"""The skew-normal margin, as in stan/include/margins/skew_normal.stan.

The scale is omega and the shape is delta = slant / sqrt(1 + slant^2). Both have truncated normal priors.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import laguerre, legendre
from scipy import special

from dcvar.margins.interpolation import Array, InterpolationTable, build_sinh_knots, tabulate_inverse
from dcvar.margins.priors import LOG_SQRT_2PI, SCALE_FLOOR, Size, truncated_normal_logpdf

_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)
_MAX_ATANH_DELTA = 10  # a slant of 11,013, as in Stan
_NODE_COUNT = 24


def compute_log_density(point: Array, delta: Array) -> Array:
    sign, atanh_delta = _split_delta(delta)
    slant: Array = sign * np.sinh(atanh_delta)
    uncentered: Array = point + _HALF_NORMAL_MEAN * delta
    return special.log_ndtr(slant * uncentered) - uncentered**2 / 2 + math.log(2) - LOG_SQRT_2PI


def compute_score(point: Array, delta: Array) -> Array:
    sign, atanh_delta = _split_delta(delta)
    uncentered: Array = point + _HALF_NORMAL_MEAN * delta
    return sign * build_score_table()(sign * np.cosh(atanh_delta) * uncentered, atanh_delta)


def invert_score(score: Array, delta: Array) -> Array:
    sign, atanh_delta = _split_delta(delta)
    table_point = np.sinh(_build_inverse_table()(sign * score, atanh_delta))
    return sign / np.cosh(atanh_delta) * table_point - _HALF_NORMAL_MEAN * delta


def compute_sd(delta: Array) -> Array:
    return np.sqrt(1 - (_HALF_NORMAL_MEAN * delta) ** 2)


def convert_to_delta(slant: float) -> float:
    return slant / np.hypot(1, slant)


def draw_prior(rng: np.random.Generator, size: Size, prior_mean: float) -> tuple[Array, Array]:
    delta = 0.5 * special.ndtri(rng.uniform(special.ndtr(-2), special.ndtr(2), size))
    upper_tail = special.ndtr(-SCALE_FLOOR) * (1 - rng.random(size))
    return -special.ndtri(upper_tail), delta


def compute_log_prior(omega: Array, delta: Array, prior_mean: float) -> tuple[Array, Array]:
    return truncated_normal_logpdf(omega, 1, SCALE_FLOOR, np.inf), truncated_normal_logpdf(delta, 0.5, -1, 1)


def constrain_parameters(
    unconstrained_scale: Array, atanh_delta: Array, prior_mean: float
) -> tuple[Array, Array, Array]:
    delta = np.tanh(atanh_delta)
    excess = np.exp(unconstrained_scale) / compute_sd(delta)
    omega = SCALE_FLOOR + excess
    log_jacobian = np.log(excess / np.cosh(atanh_delta) ** 2)
    return omega, delta, log_jacobian - omega**2 / 2 - 2 * delta**2


@cache
def build_score_table() -> InterpolationTable:
    """Tabulate the normal score over z cosh(s) and s = atanh(delta) >= 0. The light tail then has unit scale."""
    point_knots = build_sinh_knots(-2e3, 1e6, step=0.7, linear_range=2)
    small_shapes = build_sinh_knots(0, 1, step=0.0063, linear_range=0.012)
    shape_knots = np.concatenate([small_shapes, np.linspace(1.4, _MAX_ATANH_DELTA, 20)])
    return InterpolationTable.tabulate(_compute_exact_score, point_knots, shape_knots)


@cache
def _build_inverse_table() -> InterpolationTable:
    table = build_score_table()
    return tabulate_inverse(table, table.shape_knots, table.point_knots[0], table.point_knots[-1])


def _split_delta(delta: Array) -> tuple[Array, Array]:
    """Return the sign of delta, and atanh |delta|, whose sinh is the absolute slant."""
    magnitude = np.minimum(np.abs(delta), np.tanh(_MAX_ATANH_DELTA))
    return np.where(delta < 0, -1, 1), np.arctanh(magnitude)


def _compute_exact_score(table_point: Array, atanh_delta: Array) -> Array:
    """Return the normal score from the nearer tail. |Z| is half-normal at any slant, which gives the heavy tail."""
    z, slant = np.broadcast_arrays(table_point / np.cosh(atanh_delta), np.sinh(atanh_delta))
    log_light_tail = _compute_log_light_tail(np.abs(z), slant)
    log_both_tails = math.log(2) + special.log_ndtr(-np.abs(z))
    log_heavy_tail = log_both_tails + np.log1p(-np.exp(log_light_tail - log_both_tails))
    log_tail = np.where(z < 0, log_light_tail, log_heavy_tail)
    return np.where(z < 0, 1, -1) * special.ndtri_exp(log_tail)


def _compute_log_light_tail(distance: Array, slant: Array) -> Array:
    """Return log F(-h) for the distance h >= 0 and slant >= 0.

    F(-h) is the integral of exp(-h^2 (1 + x^2) / 2) / (pi (1 + x^2)) over x > slant.
    """
    log_tail = np.empty(distance.shape)
    is_central = distance * slant < 3

    # Owen's T loses at most a factor exp(4.5) to cancellation here, if it is evaluated at a slant below 1.
    mask = is_central & (slant <= 1)
    h, a = distance[mask], slant[mask]
    nodes, weights = legendre.leggauss(_NODE_COUNT)
    x = a[:, None] * (nodes + 1) / 2
    integrand = np.exp(-0.5 * (h[:, None] * x) ** 2) / (1 + x**2)
    scaled_owens_t = a * (integrand @ weights) / (2 * np.pi)
    log_tail[mask] = np.log(special.erfcx(h / np.sqrt(2)) / 2 - scaled_owens_t) - h**2 / 2

    mask = is_central & (slant > 1)
    h, a = distance[mask], slant[mask]
    correction = special.ndtr(-h * a) * special.erf(h / np.sqrt(2))
    log_tail[mask] = np.log(2 * special.owens_t(h * a, 1 / a) - correction)

    # Substituting u = h^2 (x^2 - slant^2) / 2 leaves a smooth function under the weight exp(-u).
    mask = ~is_central
    h, a = distance[mask], slant[mask]
    nodes, weights = laguerre.laggauss(_NODE_COUNT)
    x_squared = a[:, None] ** 2 + 2 * nodes / h[:, None] ** 2
    integrand = 1 / ((1 + x_squared) * np.sqrt(x_squared))
    log_tail[mask] = np.log(integrand @ weights / (np.pi * h**2)) - h**2 * (1 + a**2) / 2
    return log_tail
