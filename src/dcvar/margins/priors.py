"""Log densities of the prior distributions, with their normalizing constants."""

import math

import numpy as np
from scipy.special import ndtr

SCALE_FLOOR = 0.01  # the lower bound of the scale of every family with unbounded support
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

type Size = int | tuple[int, ...]  # of a random draw


def normal_logpdf(values: np.ndarray, sd: np.ndarray | float) -> np.ndarray:
    """The mean is zero."""
    standardized: np.ndarray = values / sd
    return -0.5 * standardized**2 - np.log(sd) - LOG_SQRT_2PI


def truncated_normal_logpdf(values: np.ndarray, sd: float, lower: float, upper: float) -> np.ndarray:
    """The mean before truncation is zero."""
    probability = float(ndtr(upper / sd) - ndtr(lower / sd))
    return normal_logpdf(values, sd) - math.log(probability)


def lognormal_logpdf(values: np.ndarray, log_sd: float, median: float = 1.0) -> np.ndarray:
    return normal_logpdf(np.log(values / median), log_sd) - np.log(values)


def exponential_logpdf(values: np.ndarray, mean: float) -> np.ndarray:
    return -values / mean - math.log(mean)


def degrees_of_freedom_logpdf(nu: np.ndarray) -> np.ndarray:
    """nu - 2 is gamma with shape 2 and scale 10."""
    excess = nu - 2
    return np.log(excess / 100) - excess / 10
