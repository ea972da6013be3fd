"""The mode of a posterior and its local covariance, from functions that evaluate many points in one call.

A vectorised likelihood costs little more for many points than for one, so all derivatives are finite differences.
SciPy's minimisers evaluate one point at a time.
"""

from collections.abc import Callable

import numpy as np

# Both take points (coordinate, point). The log likelihood is by observation: (observation, point). The log prior
# is minus half the sum of the squared residuals (residual, point), plus a remainder (point,).
type LogLikelihood = Callable[[np.ndarray], np.ndarray]
type LogPrior = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | float]]

DIFFERENCE_STEP = 1e-5
_STEP_LENGTHS = 2 * 0.4 ** np.arange(7)  # tried together along each search direction
_MIN_IMPROVEMENT = 0.01  # of the log posterior
_MAX_ITERATIONS = 40


def find_posterior_mode(
    log_likelihood: LogLikelihood, log_prior: LogPrior, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mode, and the inverse of the outer product of the gradients there (the BHHH method)."""

    def evaluate_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):
            pointwise, (residuals, remainder) = log_likelihood(points), log_prior(points)
            log_posterior = pointwise.sum(axis=0) - (residuals**2).sum(axis=0) / 2 + remainder
            return log_posterior, np.vstack([pointwise, residuals])

    size = len(point)
    for _ in range(_MAX_ITERATIONS):
        log_posterior, components = evaluate_points(point[:, None] + DIFFERENCE_STEP * np.eye(size, size + 1, 1))
        jacobian = (components[:, 1:] - components[:, :1]) / DIFFERENCE_STEP
        covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-6 * np.eye(size))
        direction = covariance @ (log_posterior[1:] - log_posterior[0]) / DIFFERENCE_STEP
        candidates = point[:, None] + np.outer(direction, _STEP_LENGTHS)
        improvements = np.nan_to_num(evaluate_points(candidates)[0] - log_posterior[0], nan=-np.inf)
        if improvements.max() < _MIN_IMPROVEMENT:
            break
        point = candidates[:, improvements.argmax()]
    return point, covariance


def refine_covariance_factor(
    log_posterior: Callable[[np.ndarray], np.ndarray], mode: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """Return a square root of `covariance`, corrected by the curvature of `log_posterior` about the mode.

    The second differences span half a posterior SD, which is the width that matters to a sampler.
    """
    size, cholesky = len(mode), np.linalg.cholesky(covariance)
    steps = 0.5 * np.column_stack([cholesky, np.zeros(size)])
    i, j = np.triu_indices(size + 1)
    offsets = steps[:, i] + steps[:, j]
    values = np.nan_to_num(log_posterior(mode[:, None] + np.hstack([offsets, -offsets])), nan=-1e300)
    symmetric = np.empty((size + 1, size + 1))
    symmetric[i, j] = symmetric[j, i] = values.reshape(2, -1).mean(axis=0)
    curvature = (symmetric[:-1, -1:] + symmetric[-1:, :-1] - symmetric[:-1, :-1] - symmetric[-1, -1]) / 0.5**2
    eigenvalues, eigenvectors = np.linalg.eigh(curvature.clip(-1e6, 1e6))
    return cholesky @ eigenvectors / np.sqrt(eigenvalues.clip(0.1, 30))
