"""The shifted exponential margin, as in stan/include/margins/exponential.stan. The scale has a lognormal prior."""

import numpy as np
from scipy import special

from dcvar.margins.interpolation import Array
from dcvar.margins.priors import Size, lognormal_logpdf


def compute_log_density(log_x: Array, _: Array) -> Array:
    return log_x - np.exp(log_x)


def compute_score(log_x: Array, _: Array) -> Array:
    """Use log S(x) = -x, or log F(x) = log x where S(x) rounds to 1."""
    is_near_zero = log_x < -40
    log_tail = np.where(is_near_zero, log_x, -np.exp(log_x))
    return np.where(is_near_zero, 1, -1) * special.ndtri_exp(log_tail)


def invert_score(score: Array, _: Array) -> Array:
    is_near_zero = score < -9
    log_tail = special.log_ndtr(np.where(is_near_zero, score, -score))
    return np.where(is_near_zero, log_tail, np.log(-log_tail))


def draw_prior(rng: np.random.Generator, size: Size, prior_mean: float) -> tuple[Array, None]:
    return rng.lognormal(0, 0.5, size), None


def compute_log_prior(scale: Array, shape: Array, prior_mean: float) -> tuple[Array, None]:
    return lognormal_logpdf(scale, 0.5), None


def constrain_parameters(log_scale: Array, _: Array, prior_mean: float) -> tuple[Array, Array, Array]:
    return np.exp(log_scale), np.full_like(log_scale, np.nan), -2 * log_scale**2
