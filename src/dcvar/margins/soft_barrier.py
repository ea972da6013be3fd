"""The soft barrier that can replace a support bound: x = softplus(v), for a gamma x and a sharpness of 1."""

from functools import cache

import numpy as np

from dcvar.margins import gamma
from dcvar.margins.interpolation import Array, InterpolationTable

MIN_SOFTPLUS_ARGUMENT = -40  # below this, log softplus(v) equals v


def invert_softplus(log_x: Array) -> Array:
    """Return log(exp(x) - 1), also where x underflows or exp(x) overflows."""
    x = np.exp(np.maximum(log_x, MIN_SOFTPLUS_ARGUMENT))
    return log_x + x + np.log(-np.expm1(-x) / x)


def compute_barrier_mean(log_mean: Array, log_shape: Array) -> Array:
    """Return the mean of v - E(x), given the logs of the mean and the shape of x."""
    mean_table, _ = _build_moment_tables()
    return mean_table(log_mean, log_shape)


def compute_barrier_sd(log_mean: Array, log_shape: Array) -> Array:
    """Return the SD of v. Above the table's last knot it is proportional to the mean of x."""
    _, log_sd_table = _build_moment_tables()
    extrapolation = np.maximum(log_mean - log_sd_table.point_knots[-1], 0)
    return np.exp(log_sd_table(log_mean, log_shape) + extrapolation)


@cache
def _build_moment_tables() -> tuple[InterpolationTable, InterpolationTable]:
    """Tabulate the mean and the log SD of v - E(x), by quadrature over the normal score."""
    scores = np.linspace(-8, 8, 81)
    weights = np.exp(-(scores**2) / 2)
    weights /= weights.sum()

    def compute_innovations(log_mean: Array, log_shape: Array) -> Array:
        log_ratio = np.sinh(gamma.build_inverse_table()(scores, log_shape[:, None]))
        return invert_softplus(log_mean[..., None] + log_ratio) - np.exp(log_mean)[..., None]

    def compute_mean(log_mean: Array, log_shape: Array) -> Array:
        return compute_innovations(log_mean, log_shape) @ weights

    def compute_log_sd(log_mean: Array, log_shape: Array) -> Array:
        innovations = compute_innovations(log_mean, log_shape)
        deviations = innovations - (innovations @ weights)[..., None]
        return np.log(deviations**2 @ weights) / 2

    knots = np.linspace(-10, 10, 21), np.linspace(-4, 9, 11)
    return InterpolationTable.tabulate(compute_mean, *knots), InterpolationTable.tabulate(compute_log_sd, *knots)
