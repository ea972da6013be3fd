"""Returns with mean-reverting volatility, simulated by a plain loop, and fits to them."""

import functools

import numpy as np
import pandas as pd

import dcvar as dv

PERSISTENCE, REACTION, SPILLOVER, LEVERAGE, RHO = 0.995, 0.15, 0.2, -0.5, 0.5
TRAINING_ROWS = 200


@functools.cache
def simulate_returns(row_count=260, seed=1):
    rng = np.random.default_rng(seed)
    scores = rng.multivariate_normal([0, 0], [[1, RHO], [RHO, 1]], row_count)
    variances = np.ones((row_count, 2))
    for t in range(1, row_count):
        shocks = variances[t - 1] * scores[t - 1] ** 2 * (1 + LEVERAGE * np.sign(scores[t - 1]))
        pooled_shocks = (1 - SPILLOVER) * shocks + SPILLOVER * shocks[::-1]
        variances[t] = 1 - PERSISTENCE + PERSISTENCE * ((1 - REACTION) * variances[t - 1] + REACTION * pooled_shocks)
    dates = pd.bdate_range("2020-01-01", periods=row_count, name="date")
    return pd.DataFrame([0.05, 0.02] + [2, 0.5] * np.sqrt(variances) * scores, dates, ["stocks", "bonds"])


@functools.cache
def fit_returns(fitter=dv.dcvar, **options):
    """A fit to the training rows, with too few draws to pass the convergence checks."""
    options = {
        "tv_sigma": "mean_reverting",
        "margins": "normal",
        "chains": 2,
        "iter_sampling": 400,
        "seed": 1,
    } | options
    return fitter(simulate_returns()[:TRAINING_ROWS], show_progress=False, **options)


def get_later_rows():
    return simulate_returns()[TRAINING_ROWS:].copy()
