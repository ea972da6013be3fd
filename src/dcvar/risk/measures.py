"""Value at risk and expected shortfall of a portfolio of the variables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dcvar.errors import DataError
from dcvar.inference.particle_filter import PARTICLE_COUNT
from dcvar.prediction.filtering import require_observed_series
from dcvar.prediction.forecast import simulate_forecast
from dcvar.results.fitted_model import FittedModel, validate_fit

type Weights = Sequence[float] | Mapping[Any, float] | pd.Series

LEVELS = (0.01, 0.05)
_MIN_TAIL_DRAW_COUNT = 10


def compute_risk(
    fit: FittedModel,
    weights: Weights,
    h: int = 1,
    levels: Sequence[float] = LEVELS,
    *,
    covariates: Any = None,
    n_draws: int = PARTICLE_COUNT,
    seed: int | None = None,
) -> pd.DataFrame:
    """Compute the value at risk and the expected shortfall of a portfolio over the next rows.

    The portfolio's return is the weighted sum of the variables, summed over the horizon. Losses are positive,
    and in the data's units.

    Parameters
    ----------
    fit : Fit
        A fit to one series of returns, possibly with appended rows.
    weights : sequence of float, or mapping
        A weight for each variable, in the fit's order or by name. A short position is negative.
    h : int, default 1
        The number of rows for which the portfolio is held.
    levels : sequence of float, default (0.01, 0.05)
        The probabilities of a loss beyond the value at risk.
    covariates : table, optional
        The future values of the model's covariates, if it has any.
    n_draws : int, default 20000
        The number of simulated paths.
    seed : int, optional
        The seed of the simulation. By default it is derived from the fit's.

    Returns
    -------
    pandas.DataFrame
        The columns `level`, `value_at_risk` and `expected_shortfall`.
    """
    weight_values = validate_portfolio(fit, weights, "compute_risk")
    forecast = simulate_forecast(fit, h, covariates, seed, n_draws)
    returns = weight_values @ forecast.values.sum(axis=0)
    level_values = validate_levels(levels, len(returns))
    value_at_risk, shortfall = compute_tail_losses(returns, level_values)
    return pd.DataFrame({"level": level_values, "value_at_risk": value_at_risk, "expected_shortfall": shortfall})


def compute_tail_losses(returns: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the value at risk and the expected shortfall at each level, from draws of the return."""
    quantiles = np.quantile(returns, levels)
    return -quantiles, -np.array([returns[returns <= quantile].mean() for quantile in quantiles])


def require_continuous_series(fit: FittedModel, function_name: str) -> None:
    validate_fit(fit)
    require_observed_series(fit, function_name)
    if not fit.spec.measurement.is_continuous:
        raise DataError(f"{function_name} needs continuous variables, and this fit has ordinal or censored ones.")


def validate_portfolio(fit: FittedModel, weights: Weights, function_name: str) -> np.ndarray:
    """Return the weights in the order of the fit's variables."""
    require_continuous_series(fit, function_name)
    names = list(fit.series.names)
    error = DataError(f"`weights` must be one finite number for each of {names}, not {weights!r}")
    ordered: Any = weights
    if isinstance(weights, Mapping | pd.Series):
        if set(weights.keys()) != set(names):
            raise error
        ordered = [weights[name] for name in names]
    values = _to_floats(ordered, error)
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise error
    return values


def validate_levels(levels: Sequence[float], draw_count: int) -> np.ndarray:
    """A level above 0.5 is refused, since 0.99 is a confidence level where 0.01 is meant."""
    smallest = _MIN_TAIL_DRAW_COUNT / draw_count
    error = DataError(
        f"`levels` must be distinct tail probabilities from {smallest:.2g} (with {draw_count:,} draws) to 0.5, such "
        f"as 0.01 for the 99% value at risk, not {levels!r}"
    )
    values = np.ravel(_to_floats(levels, error))
    if not 0 < len(values) == len(set(values)) or not ((smallest <= values) & (values <= 0.5)).all():
        raise error
    return values


def _to_floats(values: Any, error: DataError) -> np.ndarray:
    try:
        return np.asarray(values, float)
    except TypeError, ValueError:
        raise error from None
