"""The normal margin, as in stan/include/margins/normal.stan. The scale less its floor has an exponential prior."""

import numpy as np

from dcvar.margins.interpolation import Array
from dcvar.margins.priors import LOG_SQRT_2PI, SCALE_FLOOR, Size, exponential_logpdf


def compute_log_density(point: Array, _: Array) -> Array:
    return -(point**2) / 2 - LOG_SQRT_2PI


def draw_prior(rng: np.random.Generator, size: Size, prior_mean: float) -> tuple[Array, None]:
    return SCALE_FLOOR + rng.exponential(prior_mean, size), None


def compute_log_prior(scale: Array, shape: Array, prior_mean: float) -> tuple[Array, None]:
    return exponential_logpdf(scale - SCALE_FLOOR, prior_mean), None


def constrain_parameters(log_excess: Array, _: Array, prior_mean: float) -> tuple[Array, Array, Array]:
    """The unconstrained scale is the log of the scale's excess over its floor."""
    excess = np.exp(log_excess)
    return SCALE_FLOOR + excess, np.full_like(log_excess, np.nan), log_excess - excess / prior_mean
