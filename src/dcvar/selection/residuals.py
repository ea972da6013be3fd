"""Least-squares residuals divided by their local scale, so that changing volatility does not look like heavy tails."""

import numpy as np
from scipy.ndimage import convolve1d

from dcvar.data import Panel
from dcvar.parameterization.initial_estimates import InitialEstimates

_HALF_LIVES = (4, 8, 16, 32, 64)  # in transitions
_KERNEL_RADIUS = 6  # in half-lives
_CONSTANT_SCALE_BONUS = 2.0  # in log likelihood; without it, an outlier is often read as a burst of volatility
# The weight of a residual in its own scale. At 1 it masks heavy tails; at 0 the error of the scale imitates them.
_OWN_WEIGHT = 0.5
_MIN_GROUP_SIZE = 5
_MIN_SCALE = 1e-8  # on the scale of the fit; anything less is the rounding error of an exact fit


def compute_standardized_residuals(estimates: InitialEstimates) -> np.ndarray:
    """Return (transition, variable), NaN where missing. In a panel, each group has its own mean and scale."""
    residuals, series, transitions = estimates.least_squares.residuals, estimates.series, estimates.transitions
    standardized = np.full_like(residuals, np.nan)
    for variable, column in enumerate(residuals.T):
        rows = np.flatnonzero(np.isfinite(column))
        if len(rows) < _MIN_GROUP_SIZE:
            continue
        if isinstance(series, Panel):
            group_index = series.group_index[transitions.index[rows] + 1]
            standardized[rows, variable] = _standardize_by_group(column[rows], transitions.flat_lags[rows], group_index)
        else:
            standardized[rows, variable] = column[rows] / estimate_local_scale(column[rows])
    return standardized


def estimate_local_scale(residuals: np.ndarray) -> np.ndarray:
    """Smooth the absolute residuals, with the half-life that cross-validation selects. It may select a constant."""
    magnitudes = np.maximum(np.abs(residuals), _MIN_SCALE)
    count, overall_scale = len(magnitudes), magnitudes.mean()
    # Each candidate is a weighted sum and its total weight, in which a residual's own weight is 1.
    candidates = [(np.full(count, magnitudes.sum()), np.full(count, float(count)))]
    for half_life in _HALF_LIVES:
        radius = _KERNEL_RADIUS * half_life
        kernel = 0.5 ** (np.abs(np.arange(-radius, radius + 1)) / half_life)
        sums, weights = convolve1d([magnitudes, np.ones(count)], kernel, mode="constant")
        candidates.append((sums, weights))

    def compute_laplace_loss(candidate: tuple[np.ndarray, np.ndarray]) -> float:
        sums, weights = candidate
        held_out_scale = (sums - magnitudes + overall_scale) / weights
        return float(np.sum(np.log(held_out_scale) + magnitudes / held_out_scale))

    losses = np.array([compute_laplace_loss(candidate) for candidate in candidates])
    losses[0] -= _CONSTANT_SCALE_BONUS
    sums, weights = candidates[losses.argmin()]
    return (sums - (1 - _OWN_WEIGHT) * magnitudes) / (weights - (1 - _OWN_WEIGHT))


def _standardize_by_group(residuals: np.ndarray, lags: np.ndarray, group_index: np.ndarray) -> np.ndarray:
    """Pooled coefficients absorb the differences between the groups' means, so they are fitted again within groups."""
    _, group_index, group_sizes = np.unique(group_index, return_inverse=True, return_counts=True)

    def compute_group_means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(group_index, values) / group_sizes)[group_index]

    centered = residuals - compute_group_means(residuals)
    centered_lags = np.column_stack([lag - compute_group_means(lag) for lag in lags.T])
    within = centered - centered_lags @ np.linalg.lstsq(centered_lags, centered)[0]
    scale = np.sqrt(compute_group_means(within**2))
    is_usable = (group_sizes[group_index] >= _MIN_GROUP_SIZE) & (scale > _MIN_SCALE)
    return within / np.where(is_usable, scale, np.nan)
