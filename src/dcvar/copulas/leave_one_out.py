"""Exact leave-one-out estimates, without a refit for each row.

Leaving out a row moves the estimate very little. So all n leave-one-out log likelihoods are tabulated at
a few nodes around the estimate, at about the cost of one each, and their interpolants are maximized.
"""

import itertools
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from dcvar.copulas.dominance import sum_dominated, sum_smallest
from dcvar.copulas.newton import center_stencil, compute_bounded_step, compute_derivatives, maximize_objective
from dcvar.copulas.probability import Array, ExactProbability
from dcvar.copulas.ranks import Ranks
from dcvar.copulas.search import Points, Search

MAX_ERROR = 1e-7  # in the coordinates; a row whose interpolant may err by more is refitted
CHUNK_SIZE = 2 * 10**5  # rows times nodes held at once


def _tabulate_likelihoods(search: Search, nodes: Array, ranks: Ranks, rerank: bool) -> Array:
    """The log likelihood without each row, with axes (row, node)."""
    if len(nodes) > 1 and len(nodes) * ranks.n > CHUNK_SIZE:
        halves = np.array_split(nodes, 2)
        return np.hstack([_tabulate_likelihoods(search, half, ranks, rerank) for half in halves])
    if rerank:
        return _tabulate_reranked_likelihoods(search, nodes, ranks)
    log_densities = search.compute_log_densities(nodes, ranks.points).T
    return log_densities.sum(axis=0) - log_densities


def _tabulate_reranked_likelihoods(search: Search, nodes: Array, ranks: Ranks) -> Array:
    # Deleting row i lowers each rank of row j by one of `shifts`: j is below i, tied with it, or above.
    # The difference between successive shifts is then summed over the rows that take at least the larger.
    n = ranks.n
    below, not_above = ranks.counts
    above = n - not_above
    if ranks.tie_weight:
        shifts = [0, ranks.tie_weight, 1]
        shifted_counts = [n - below, above]
        self_shift = 1  # a row is tied with itself
    else:
        shifts = [0, 1]
        shifted_counts = [above]
        self_shift = 0
    shifted_u, shifted_v = (
        [ExactProbability(np.clip(column - shift, 0.5, n - 0.5) / n) for shift in shifts] for column in ranks.values
    )
    table = np.array([[search.compute_log_densities(nodes, (u, v)).T for v in shifted_v] for u in shifted_u])
    total = table[0, 0].sum(axis=0) - table[self_shift, self_shift]
    for i, count in enumerate(shifted_counts):
        total += sum_smallest(above[0], table[i + 1, 0] - table[i, 0], count[0])
        total += sum_smallest(above[1], table[0, i + 1] - table[0, i], count[1])
        for j, limit in enumerate(shifted_counts):
            interaction = table[i + 1, j + 1] - table[i + 1, j] - table[i, j + 1] + table[i, j]
            total += sum_dominated(above[0], above[1], interaction, count[0], limit[1])
    return total


def _evaluate_basis(z: Array, degrees: Array) -> Array:
    """Products of Chebyshev polynomials at points z in [-1, 1]^k."""
    polynomials = chebyshev.chebvander(z, degrees.max())
    product = polynomials[..., 0, degrees[:, 0]]
    for i in range(1, z.shape[-1]):
        product = product * polynomials[..., i, degrees[:, i]]
    return product


@cache
def _build_design(dimension: int, degree: int) -> tuple[Array, Array, Array]:
    """Nodes that determine a polynomial of this total degree, its terms, and the interpolation matrix.

    They are the lower corner of a grid of Chebyshev points in Leja's order, each far from those before.
    """
    candidates = list(chebyshev.chebpts2(degree + 1))
    leja_points = [1.0]
    while len(leja_points) <= degree:
        leja_points.append(max(candidates, key=lambda z: np.prod(np.abs(z - np.array(leja_points)))))
    all_terms = itertools.product(range(degree + 1), repeat=dimension)
    degrees = np.array([term for term in all_terms if sum(term) <= degree])
    nodes = np.array(leja_points)[degrees]
    return nodes, degrees, np.linalg.inv(_evaluate_basis(nodes, degrees)).T


def _maximize_interpolants(coefficients: Array, degrees: Array, starts: Array) -> Array:
    """The maximum in [-1, 1]^k of each row's polynomial."""

    def evaluate_polynomials(z: Array, rows: Array) -> Array:
        return np.einsum("rmt,rt->rm", _evaluate_basis(z, degrees), coefficients[rows])

    ones = np.ones(starts.shape[1])
    return maximize_objective(evaluate_polynomials, starts, -ones, ones, 1e-12)[0]


def _interpolate_estimates(search: Search, x: Array, ranks: Ranks, rerank: bool) -> tuple[Array, Array]:
    """Every row's leave-one-out estimate, and whether it is accurate."""
    dimension = search.parameter_count

    # One Newton step for each row gives the region to interpolate. Outliers are cheaper to refit.
    stencil = center_stencil(x, search.low, search.high)
    stencil_values = np.nan_to_num(_tabulate_likelihoods(search, stencil, ranks, rerank))
    _, gradient, hessian = compute_derivatives(stencil_values, dimension)
    gradient += hessian @ (x - stencil[0])
    steps, _ = compute_bounded_step(gradient, hessian, search.low - x, search.high - x)
    step_sizes = np.abs(steps)
    covered_size = np.minimum(step_sizes.max(axis=0), 3 * np.quantile(step_sizes, 0.99, axis=0))
    radius = np.clip(1.5 * covered_size, 1e-5, 0.5)
    low = np.maximum(x - radius, search.low)
    high = np.minimum(x + radius, search.high)
    center = (high + low) / 2
    half_width = (high - low) / 2

    nodes, degrees, to_coefficients = _build_design(dimension, 6 if radius.max() < 0.02 else 8)
    values = _tabulate_likelihoods(search, np.clip(center + half_width * nodes, low, high), ranks, rerank)
    is_finite = np.isfinite(values).all(axis=1)
    coefficients = np.where(is_finite[:, None], values - values[:, :1], 0) @ to_coefficients
    starts = np.clip(np.nan_to_num((x + steps - center) / half_width), -1, 1)
    z = np.empty_like(starts)
    chunk_count = ranks.n * len(nodes) * len(stencil) // (10 * CHUNK_SIZE) + 1
    for rows in np.array_split(np.arange(ranks.n), chunk_count):
        z[rows] = _maximize_interpolants(coefficients[rows], degrees, starts[rows])
    estimates = np.where(z <= -1, low, np.where(z >= 1, high, center + half_width * z))

    is_outside = ((z <= -1) & (low > search.low)) | ((z >= 1) & (high < search.high))
    # The terms of highest degree bound the slope of those omitted, and curvature turns slope into distance.
    is_highest_degree = degrees.sum(axis=1) == degrees.max()
    slope_error = np.abs(coefficients[:, is_highest_degree]).sum(axis=1, keepdims=True) / half_width
    error_bound = slope_error / np.abs(np.diagonal(hessian, 0, 1, 2))
    return estimates, is_finite & ~is_outside.any(axis=1) & (error_bound < MAX_ERROR).all(axis=1)


def _drop_row(ranks: Ranks, row: int, rerank: bool) -> Points:
    if not rerank:
        return tuple(map(ExactProbability, np.delete(ranks.uniform, row, axis=1)))
    others = np.delete(ranks.values, row, axis=1)
    dropped = ranks.values[:, row, None]
    shifts = np.select([others > dropped, others == dropped], [1.0, ranks.tie_weight])
    return tuple(map(ExactProbability, (others - shifts) / ranks.n))


def compute_held_out_log_density(search: Search, x: Array, ranks: Ranks, rerank: bool) -> Array:
    """Each row's log density under the estimate from the other rows. Given scores are never ranked."""
    n = ranks.n
    others_not_above = ranks.counts[1] - 1
    if ranks.given_scores is not None:
        rerank = False
        points = ranks.given_scores
    elif rerank:
        points = (others_not_above + 0.5) / n
    else:
        points = np.maximum(others_not_above, 1) / n

    if search.family.has_correlation_matrix:  # too many coordinates to interpolate
        log_densities = np.empty(n)
        for row in range(n):
            estimate = search.maximize_from(x[None], _drop_row(ranks, row, rerank))
            log_densities[row] = search.compute_log_densities(estimate, tuple(map(ExactProbability, points[:, row])))
        return log_densities

    estimates = np.empty((n, search.parameter_count))
    if search.parameter_count:
        is_accurate = np.zeros(n, bool)
        if len(points) == 2 or not rerank:
            estimates, is_accurate = _interpolate_estimates(search, x, ranks, rerank)
        for row in np.flatnonzero(~is_accurate).tolist():
            estimates[row] = search.maximize_from(x[None], _drop_row(ranks, row, rerank), 1e-9)
    return search.family.build_kernel(search.to_parameters(estimates)).logpdf(*map(ExactProbability, points))
