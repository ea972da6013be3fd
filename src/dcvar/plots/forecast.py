"""The fan chart of a forecast, and impulse responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dcvar._keywords import define_keywords
from dcvar.errors import DataError
from dcvar.plots import style
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.prediction.forecast import Forecast, simulate_forecast
from dcvar.prediction.impulse import Shock, impulse_response
from dcvar.results.arguments import Units
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.latent_labels import label_variables
from dcvar.results.quantiles import format_quantile_name, get_interval_probs


@define_keywords(KEYWORD_DOCS)
def plot_forecast(
    fit: FittedModel | Forecast,
    h: int | None = None,
    *,
    covariates: Any = None,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    history: int | None = None,
    cumulative: bool = False,
    ax: Any = None,
) -> Any:
    """Plot the last observed rows and a fan chart of the forecast, with a panel for each variable.

    Parameters
    ----------
    fit : Fit or Forecast
        A fitted model, or a forecast from one.
    h : int, optional
        For a fit, the number of rows to forecast. By default 10.
    covariates : table, optional
        For a fit, the future values of its covariates.
    levels : sequence of float, default (0.5, 0.8, 0.95)
        The probabilities of the prediction intervals.
    history : int, optional
        The number of observed rows to show. By default three times the horizon, and at least 40.
    cumulative : bool, default False
        Whether to show running sums, such as cumulative returns, which are zero at the last observed row.
    %(panel_axes)s
    """
    if isinstance(fit, Forecast):
        if h is not None or covariates is not None:
            raise DataError("a forecast has its horizon and covariates already; pass them to fit.forecast")
        forecast = fit
    else:
        validate_fit(fit)
        forecast = simulate_forecast(fit, 10 if h is None else h, covariates)
    return forecast.plot(levels=levels, history=history, cumulative=cumulative, ax=ax)


@define_keywords(KEYWORD_DOCS)
def plot_impulse_response(
    fit: FittedModel,
    h: int = 10,
    *,
    ci_level: float = 0.95,
    shock: Shock = "generalized",
    size: float = 1.0,
    at: Any = None,
    units: Units = "data",
    ax: Any = None,
) -> Any:
    """Plot `impulse_response`, with a column for each shock and a row for each response.

    Parameters
    ----------
    %(fit)s
    h : int, default 10
        The number of steps after the shock.
    %(ci_level)s
    shock : {"generalized", "orthogonal", "isolated"}, default "generalized"
        How each other innovation responds to the shock; see `impulse_response`.
    size : float, default 1
        The shock's normal score, which for a normal margin is its size in SDs.
    at : time label, optional
        The time at which time-varying parameters are held. By default the last.
    units : {"data", "standardized"}, default "data"
        The scale of the responses.
    %(panel_axes)s
    """
    validate_fit(fit)
    probs = get_interval_probs(ci_level)
    state_count = fit.spec.dependence.state_count
    table = impulse_response(fit, h, probs, shock=shock, size=size, at=at, units=units)
    names = label_variables(fit)
    grid_shape = (len(names), len(names))
    curves = table[["mean", *map(format_quantile_name, probs)]].to_numpy().reshape(*grid_shape, state_count, h + 1, 3)
    axes = style.resolve_panels(ax, *grid_shape, (3.8, 2.3), sharex=True, sharey="row")
    step_length, time_unit = fit.series.grid.step_duration or (1, "steps")
    elapsed = step_length * np.arange(h + 1)
    for panel_ax, (response, impulse) in zip(axes, np.ndindex(grid_shape), strict=True):
        legend_entries = {}
        for k, curve in enumerate(curves[impulse, response]):
            (legend_entries[f"state {k + 1}"],) = panel_ax.plot(elapsed, curve[:, 0], ".-", color=style.PALETTE[k])
            panel_ax.fill_between(elapsed, *curve[:, 1:].T, color=style.PALETTE[k], alpha=0.2, linewidth=0)
        style.draw_reference_line(panel_ax)
        style.set_heading(panel_ax, f"{names[response]} after a shock to {names[impulse]}")
        panel_ax.locator_params(axis="x", integer=step_length % 1 == 0)
    for panel_ax in axes[-len(names) :]:
        panel_ax.set_xlabel(f"{style.escape_text(time_unit)} after the shock")
    if state_count > 1:
        style.add_legend(axes[len(names) - 1], legend_entries)
    return axes
