"""Resolve `tv_sigma="auto"`: a test for a change in the innovations' scale, and the process that models it."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from dcvar.data import TimeSeriesData
from dcvar.model.spec import ModelSpec
from dcvar.model.support import is_supported, validate_support
from dcvar.model.vine import select_pairs
from dcvar.selection.options import FitOptions

_MIN_WINDOW_LENGTH = 6
_MAX_BRIDGED_SHARE = 0.1  # of the rows; omitting more of them, as in a diary, would bias the coefficients


def choose_scale_process(spec: ModelSpec, options: FitOptions, series: TimeSeriesData) -> tuple[ModelSpec, list[str]]:
    """Make the random walks that the test selected mean-reverting, if the model supports that; add notes.

    GARCH cannot bridge a gap. Where only a few rows follow one, omitting them costs less than a random walk would.
    """
    bridged_count, notes = series.n_observations - series.n_transitions, []
    has_many_gaps = bridged_count > _MAX_BRIDGED_SHARE * series.n_observations
    if has_many_gaps and spec.margins.is_mean_reverting:
        validate_support(replace(spec, mean=replace(spec.mean, has_latent_lags=True)))
    if options.tv_sigma == "auto" and spec.margins.is_time_varying:
        reverting = replace(spec, margins=replace(spec.margins, is_mean_reverting=True))
        if has_many_gaps or not is_supported(reverting):
            return spec, ["The scales change clearly, so they follow random walks; tv_sigma=False overrides this."]
        spec = reverting
        notes.append(
            "The scales change clearly, so the variances are mean-reverting (GARCH); tv_sigma=False or True (random "
            "walks) overrides this."
        )
    if bridged_count and spec.margins.is_mean_reverting:
        notes.append("GARCH holds out each row after a gap or a missing value; tv_sigma=True includes those rows.")
    return spec, notes


def has_scale_change(residuals: np.ndarray) -> bool:
    """`residuals` are (transition, variable), and NaN where missing."""
    # The 99th percentile in simulated series of 30 to 5000 rows with a constant scale, under any distribution.
    critical_value = min(1 + 0.19 * math.log(len(residuals)), 2.2)
    # Each variable and their sum are scanned, and the statistic's log tail probability has a slope of about -4.
    critical_value += math.log((residuals.shape[1] + 1) / 3) / 4
    return compute_scale_change_statistic(residuals) > critical_value


def compute_scale_change_statistic(residuals: np.ndarray) -> float:
    """Scan windows of all lengths for a variance that differs inside and outside the window.

    Absolute residuals are replaced by the normal quantiles of their ranks, so that skewness, heavy tails and single
    outliers have no effect. Each variable is scanned, and so is their sum, since a change in volatility usually
    affects them all.
    """
    statistics = [_scan_windows(_compute_squared_scores(column[np.isfinite(column)]), 1) for column in residuals.T]
    is_complete = np.isfinite(residuals).all(axis=1)
    squares = np.array([_compute_squared_scores(column) for column in residuals[is_complete].T])
    # The mean of D squares with average correlation r varies as a chi-square over its D / (1 + (D - 1) r) degrees of
    # freedom.
    sds, variable_count = squares.std(axis=1), len(squares)
    covariance = (squares - 1) @ (squares - 1).T / squares.shape[1]
    correlation = select_pairs(covariance / np.maximum(np.outer(sds, sds), 1e-12)).mean()
    degrees_of_freedom = variable_count / (1 + (variable_count - 1) * max(correlation, 0))
    return max(*statistics, _scan_windows(squares.mean(axis=0), degrees_of_freedom))


def _compute_squared_scores(residuals: np.ndarray) -> np.ndarray:
    deviations = np.abs(residuals - np.median(residuals))
    _, distinct_index, counts = np.unique(deviations, return_inverse=True, return_counts=True)
    probabilities = (np.cumsum(counts) - counts / 2) / len(residuals)
    squares = ndtri((1 + probabilities) / 2)[distinct_index] ** 2
    return squares / squares.mean()


def _scan_windows(squares: np.ndarray, degrees_of_freedom: float) -> float:
    """Return the largest square root of a likelihood-ratio statistic, less a multiplicity penalty for its length."""
    count, statistic = len(squares), -math.inf
    cumulative = np.concatenate([[0], np.cumsum(squares)])
    length = count // 2
    while length >= _MIN_WINDOW_LENGTH:
        window_sums = cumulative[length:] - cumulative[:-length]
        inner_variance, outer_variance = window_sums / length, (count - window_sums) / (count - length)
        log_ratio = -length * np.log(inner_variance) - (count - length) * np.log(outer_variance)
        penalty = math.sqrt(2 * math.log(math.e * count / length))
        statistic = max(statistic, math.sqrt(degrees_of_freedom * max(log_ratio.max(), 0)) - penalty)
        length = int(length / 1.4)
    return statistic
