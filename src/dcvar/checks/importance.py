"""Pareto-smoothed importance weights (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), computed by ArviZ."""

import numpy as np
from scipy.special import log_softmax

from dcvar.results.fitted_model import FittedModel

_MIN_DRAW_COUNT = 30  # below this the tail has too few draws to fit
_TIE_OFFSET = 1e-13


def compute_k_threshold(draw_count: int) -> float:
    """Return the largest Pareto k at which `draw_count` draws give a reliable estimate."""
    return min(1 - 1 / np.log10(max(draw_count, 11)), 0.7)


def compute_loo_log_weights(fit: FittedModel, log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the log weights (row, draw) that remove each row's likelihood from the posterior, and their Pareto k."""
    efficiency = np.clip(np.nan_to_num(fit.diagnostics.min_ess_tail / fit.n_draws, nan=1), 0.3, 1)
    return smooth_log_ratios(-np.maximum(log_likelihood, -1e300), float(efficiency))


def smooth_log_ratios(log_ratios: np.ndarray, efficiency: float) -> tuple[np.ndarray, np.ndarray]:
    """Return normalised log weights (row, draw) and each row's Pareto k.

    Degenerate rows are not passed to ArviZ, which would warn and return a k of NaN. A constant row has
    k = 0, since its weights are exact. Any other row whose tail cannot be fitted keeps its raw weights, and
    has k = inf.
    """
    from arviz_stats.base import array_stats

    draw_count = log_ratios.shape[-1]
    shifted_ratios = log_ratios - log_ratios.max(axis=-1, keepdims=True)
    log_weights = log_softmax(shifted_ratios, axis=-1)
    tie_count = (shifted_ratios > -np.finfo(float).eps).sum(axis=-1)
    pareto_k = np.where(tie_count == draw_count, 0, np.inf)

    def smooth_rows(rows: np.ndarray, ratios: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            # `psislw` takes log likelihoods, which are the negated log ratios.
            smoothed_weights, tail_shape = array_stats.psislw(-ratios, r_eff=efficiency)
        is_fitted = np.isfinite(tail_shape) & ~np.isnan(smoothed_weights).any(axis=-1)
        log_weights[rows[is_fitted]] = smoothed_weights[is_fitted]
        pareto_k[rows[is_fitted]] = tail_shape[is_fitted]

    has_tail = (tie_count < np.sqrt(draw_count)) & np.isfinite(shifted_ratios).all(axis=-1)
    if draw_count >= _MIN_DRAW_COUNT and has_tail.any():
        smooth_rows(np.flatnonzero(has_tail), shifted_ratios[has_tail])
        if (failed_rows := np.flatnonzero(has_tail & np.isinf(pareto_k))).size:
            smooth_rows(failed_rows, _split_ties(shifted_ratios[failed_rows]))
    return log_weights, pareto_k


def _split_ties(log_ratios: np.ndarray) -> np.ndarray:
    """Return (row, draw) with one value of each group of equal values lowered by a negligible amount.

    ArviZ rejects a tail whose minimum equals its first quartile, which one repeated MCMC draw causes in a
    short tail. The fit is undefined only if the cutoff below the tail has that value too. The lowered value
    is then outside the tail, so ArviZ still rejects that case.
    """
    adjusted_ratios = log_ratios.copy()
    for row in adjusted_ratios:
        values, first_indices, counts = np.unique(row, return_index=True, return_counts=True)
        is_tied = counts > 1
        row[first_indices[is_tied]] -= _TIE_OFFSET * (1 + np.abs(values[is_tied]))
    return adjusted_ratios
