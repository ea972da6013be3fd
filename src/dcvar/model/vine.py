"""A correlation matrix as a C-vine: one unconstrained z for each pair, with every matrix positive definite.

The z of the pair (i, j) is atanh of the partial correlation of the variables at the vine positions i and j, given
those at the positions before i. `order` maps positions to variables. Pairs and variables are leading axes, and the
remaining axes broadcast.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

_MAX_CORRELATION = 1 - 1e-15


def list_pairs(variable_count: int) -> tuple[tuple[int, int], ...]:
    return tuple(combinations(range(variable_count), 2))


def drop_single_pair_axis(values: np.ndarray) -> np.ndarray:
    """Return `values` (pair, ...) as `Posterior` and `Emission` hold them: without that axis for two variables."""
    return values[0] if len(values) == 1 else values


def build_correlation(pair_z: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """Return the correlation matrix (variable, variable, ...) of `pair_z` (pair, ...)."""
    variable_count = len(order)
    cholesky = np.zeros((variable_count, variable_count, *pair_z.shape[1:]))
    conditional_sd = np.ones((variable_count, *pair_z.shape[1:]))
    correlation = np.ones_like(cholesky)
    for (i, j), z in zip(list_pairs(variable_count), pair_z, strict=True):
        cholesky[i, i] = conditional_sd[i]
        cholesky[j, i] = conditional_sd[j] * np.tanh(z)
        conditional_sd[j] /= np.cosh(z)
        value = np.einsum("k...,k...->...", cholesky[i, : i + 1], cholesky[j, : i + 1])
        correlation[order[i], order[j]] = correlation[order[j], order[i]] = value
    return correlation


def compute_vine_z(covariance: np.ndarray, order: Sequence[int]) -> np.ndarray:
    """Return the z (pair, ...) of a covariance or correlation matrix (variable, variable, ...)."""
    remainder, pair_z = covariance[np.ix_(order, order)], []
    while len(remainder) > 1:
        sds = np.sqrt(np.einsum("ii...->i...", remainder))
        loadings = remainder[0, 1:] / sds[0]
        pair_z.append(np.arctanh(np.clip(loadings / sds[1:], -_MAX_CORRELATION, _MAX_CORRELATION)))
        remainder = remainder[1:, 1:] - loadings[:, None] * loadings  # given the first of its variables
    return np.concatenate(pair_z)


def compute_partial_correlation(correlation: np.ndarray) -> np.ndarray:
    """Return the correlation (variable, variable, ...) of each pair given all other variables."""
    precision = np.moveaxis(np.linalg.inv(np.moveaxis(correlation, (0, 1), (-2, -1))), (-2, -1), (0, 1))
    sds = np.sqrt(np.einsum("ii...->i...", precision))
    partial = -precision / (sds[:, None] * sds)
    partial[np.diag_indices(len(partial))] = 1
    return partial


def compute_mean_correlation(pair_z: np.ndarray, variable_count: int) -> np.ndarray:
    """Return the average over all pairs, by which hidden states are numbered. The vine's order has no effect on it."""
    return select_pairs(build_correlation(pair_z, range(variable_count))).mean(axis=0)


def select_pairs(matrix: np.ndarray) -> np.ndarray:
    """Return the elements (pair, ...) above the diagonal of `matrix` (variable, variable, ...)."""
    return matrix[np.triu_indices(len(matrix), 1)]


def decorrelate_scores(scores: Sequence[np.ndarray], pair_z: np.ndarray, order: Sequence[int]) -> list[np.ndarray]:
    """Return, by vine position, each score's standardised residual given the scores at the earlier positions."""
    residuals = [scores[variable] for variable in order]
    for (i, j), z in zip(list_pairs(len(order)), pair_z, strict=True):
        residuals[j] = residuals[j] * np.cosh(z) - residuals[i] * np.sinh(z)
    return residuals


def correlate_scores(residuals: Sequence[np.ndarray], pair_z: np.ndarray, order: Sequence[int]) -> list[np.ndarray]:
    """Invert `decorrelate_scores`."""
    scores = list(residuals)
    for (i, j), z in zip(list_pairs(len(order))[::-1], pair_z[::-1], strict=True):
        scores[j] = scores[j] / np.cosh(z) + residuals[i] * np.tanh(z)
    return [scores[position] for position in np.argsort(order)]
