"""The sampling covariance of a maximum pseudo-likelihood estimate, and whether the data identify it."""

import math

import numpy as np

from dcvar.copulas.definitions import FAMILIES
from dcvar.copulas.dominance import sum_smallest
from dcvar.copulas.newton import MIN_CURVATURE, STEP
from dcvar.copulas.probability import Array, ExactProbability
from dcvar.copulas.ranks import Ranks, compute_ranks
from dcvar.copulas.search import Points, Search

CRITICAL_VALUE = 1.96  # identification is judged on each coordinate's 95% interval
UNBOUNDED_VALUE = 99  # a parameter above this at a bound of its coordinate stands for infinity there


def estimate_sandwich_covariance(search: Search, x: Array, ranks: Ranks) -> Array:
    """The covariance of the coordinates for independent rows; NaN if the information is singular.

    For ranks it is Genest, Ghoudi and Rivest's, which allows for the margins being estimated.
    """
    dimension = search.parameter_count

    def shift_variable(variable: int, shift: Array) -> Points:
        points = list(ranks.points)
        points[variable] = ExactProbability(ranks.uniform[variable] + shift)
        return tuple(points)

    influence = search.compute_scores(x, ranks.points)
    if ranks.given_scores is None:
        for variable, (u, below) in enumerate(zip(ranks.uniform, ranks.counts[0], strict=True)):
            step = STEP * np.minimum(u, 1 - u)
            forward = search.compute_scores(x, shift_variable(variable, step))
            backward = search.compute_scores(x, shift_variable(variable, -step))
            score_slopes = (forward - backward) / (2 * step[:, None])
            influence += sum_smallest(-u, score_slopes, ranks.n - below) / ranks.n
    hessian = search.compute_hessian(x, ranks.points)
    if not np.linalg.eigvalsh(-hessian)[0] > MIN_CURVATURE:
        return np.full((dimension, dimension), np.nan)
    return np.atleast_2d(np.cov(np.linalg.solve(-hessian, influence.T))) / ranks.n


def resample_estimates(
    search: Search, x: Array, ranks: Ranks, replicates: int, block_length: int, rng: np.random.Generator
) -> Array:
    """The coordinates estimated from a circular block bootstrap, with axes (replicate, coordinate)."""
    n = ranks.n
    block_count = math.ceil(n / block_length)
    estimates = []
    for _ in range(replicates):
        first_rows = rng.integers(n, size=(block_count, 1))
        rows = (first_rows + np.arange(block_length)).ravel()[:n] % n
        if ranks.given_scores is None:
            points = compute_ranks(ranks.values[:, rows]).points
        else:
            points = tuple(map(ExactProbability, ranks.given_scores[:, rows]))
        estimates.append(search.maximize_from(x[None], points))
    return np.array(estimates)


def transform_covariance(search: Search, x: Array, covariance: Array) -> Array:
    """The covariance of the parameters from that of the coordinates, by the delta method."""
    jacobian = search.compute_jacobian(x)
    return jacobian @ covariance @ jacobian.T


def find_unidentified(search: Search, x: Array, covariance: Array) -> Array:
    """A mask of the estimates for which the covariance of the coordinates `x` supports no Wald interval."""
    if not np.isfinite(covariance).all():
        return np.ones(x.size, bool)
    half_widths = CRITICAL_VALUE * np.sqrt(np.diag(covariance))
    includes_low = x - half_widths <= search.low
    includes_high = x + half_widths >= search.high

    # A shape or a map is unidentified if its interval is its whole range, and at independence.
    is_unidentified = np.zeros(x.size, bool)
    if not search.family.has_correlation_matrix:
        is_unidentified[1:] = (includes_low & includes_high)[1:]
        if FAMILIES[search.family.name].is_independent_at_zero and abs(x[0]) <= half_widths[0]:
            is_unidentified[1:] = True

    # Any parameter is unidentified if its interval includes infinity.
    for includes_bound, bounds in ((includes_low, search.low), (includes_high, search.high)):
        for index in np.flatnonzero(includes_bound):
            at_bound = x.copy()
            at_bound[index] = bounds[index]
            is_unbounded = np.abs(search.to_estimates(at_bound)) > UNBOUNDED_VALUE
            is_unidentified |= is_unbounded & search.include_dependents(np.arange(x.size) == index)
    return is_unidentified
