"""The algebra of the assumed-density filter, for any number of variables; see stan/include/functions/filter.stan.

The axes of the variables lead, and the remaining axes broadcast.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dcvar.measurement.probability import INFINITE_SCORE, Interval

_MIN_PROBABILITY = 1e-300
_NEGLIGIBLE_DISTANCE = 10.0  # in SDs
_MAX_ELEMENTWISE_SIZE = 5  # larger matrices repay the cost of one BLAS call each


class Moments(NamedTuple):
    """A normal state, or a step of the VAR: its coefficients and the covariance of its innovations."""

    location: np.ndarray  # (variable, 1, ...) for a state, and (variable, variable, ...) for a step
    covariance: np.ndarray  # (variable, variable, ...)


def propagate_moments(step: Moments, moments: Moments) -> Moments:
    """Apply `step` to a state, or compose it with an earlier step."""
    cross = _multiply_matrices(step.location, moments.covariance)
    covariance = _multiply_matrices(cross, step.location.swapaxes(0, 1)) + step.covariance
    return Moments(_multiply_matrices(step.location, moments.location), covariance)


def repeat_step(step: Moments, count: int) -> Moments:
    """Return the composition of `count` steps, by repeated squaring."""
    result = step
    for bit in bin(count)[3:]:
        result = propagate_moments(result, result)
        if bit == "1":
            result = propagate_moments(step, result)
    return result


def update_moments(
    state: Moments, variable: int, bounds: Interval, is_exact: np.ndarray, noise_variance: np.ndarray | float = 0.0
) -> tuple[np.ndarray, Moments]:
    """Return the log likelihood of one response, and the state given it.

    The response is `variable` plus normal noise, and lies within `bounds`. They coincide where it `is_exact`, and
    are NaN where it is missing. The density of an exact response omits its constant.
    """
    mean = state.location[variable, 0]
    inverse_sd = 1 / np.sqrt(state.covariance[variable, variable] + noise_variance)
    is_interval = ~is_exact & ~np.isnan(bounds[0][..., :1])

    log_likelihood = score_mean = variance_change = np.zeros(())
    if is_interval.any():
        lower = np.where(is_interval, np.maximum(bounds[0], -INFINITE_SCORE), -INFINITE_SCORE)
        upper = np.where(is_interval, np.minimum(bounds[1], INFINITE_SCORE), INFINITE_SCORE)
        scores = (lower - mean) * inverse_sd, (upper - mean) * inverse_sd
        log_likelihood, score_mean, variance_change = _truncate_standard_normal(*scores)
    if is_exact.any():
        score = np.where(is_exact, (bounds[0] - mean) * inverse_sd, 0)
        log_likelihood = log_likelihood + np.where(is_exact, np.log(inverse_sd), 0) - score**2 / 2
        score_mean = score_mean + score
        variance_change = variance_change - is_exact

    gain = state.covariance[:, variable] * inverse_sd
    location = state.location + (gain * score_mean)[:, None]
    covariance = state.covariance + gain[:, None] * (gain * variance_change)
    return log_likelihood, Moments(location, covariance)


def compute_sequential_log_likelihood(
    scores: Sequence[Interval], correlation: np.ndarray, is_exact: Sequence[np.ndarray], order: Sequence[int]
) -> np.ndarray:
    """Return the responses' joint log likelihood, less the marginal densities of the exact ones.

    `scores` bound the normal scores, which have the `correlation` (variable, variable, ...), and which update one
    another in that `order`.
    """
    state, total = Moments(np.zeros_like(correlation[:, :1]), correlation), np.zeros(correlation.shape[2:])
    for variable in order:
        log_likelihood, state = update_moments(state, variable, scores[variable], is_exact[variable])
        total = total + log_likelihood + np.where(is_exact[variable], scores[variable][0], 0) ** 2 / 2
    return total


def _multiply_matrices(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if len(right) > _MAX_ELEMENTWISE_SIZE:
        return np.matmul(left, right, axes=[(0, 1)] * 3)
    product = left[:, :1] * right[0]
    for index in range(1, len(right)):
        product += left[:, index, None] * right[index]
    return product


def _truncate_standard_normal(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the interval's log probability, and the mean and the variance less 1 within it."""
    # The interval is reflected into the lower tail, where the CDF keeps its relative accuracy.
    near_end, far_end = np.minimum(upper, -lower), np.minimum(lower, -upper)
    # Beyond these limits an end has no effect, and exp is slow where it underflows.
    near_end = np.minimum(near_end, _NEGLIGIBLE_DISTANCE)
    far_end = np.maximum(far_end, np.minimum(near_end, 0) - _NEGLIGIBLE_DISTANCE)
    probability = np.maximum(ndtr(near_end) - ndtr(far_end), 0) + _MIN_PROBABILITY
    normalizer = 1 / (math.sqrt(2 * math.pi) * probability)
    near_density = np.exp(-(near_end**2) / 2) * normalizer
    far_density = np.exp(-(far_end**2) / 2) * normalizer
    mean = np.sign(lower + upper) * (near_density - far_density)
    return np.log(probability), mean, far_end * far_density - near_end * near_density - mean**2
