"""The fan chart of simulated rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.data.describe import format_time
from dcvar.errors import validate_boolean, validate_integer
from dcvar.measurement.scale import ResponseScale
from dcvar.model.spec import MeasurementSpec
from dcvar.plots import style
from dcvar.prediction.trajectories import Trajectories, summarize_variable
from dcvar.results.quantiles import format_quantile_name, get_interval_probs

_MIN_HISTORY = 40


def plot_fan_chart(
    forecast: Trajectories,
    past: TimeSeriesData | None,
    levels: Sequence[float],
    history: int | None,
    cumulative: bool,
    ax: Any,
) -> Any:
    """`past` has the observed rows with their own times."""
    if validate_boolean(cumulative, "cumulative"):
        forecast = _accumulate_rows(forecast)
    series = forecast.series
    horizon = len(forecast.values)
    history = max(3 * horizon, _MIN_HISTORY) if history is None else history
    validate_integer(history, "`history`", 0)
    bands = {level: get_interval_probs(level, "levels") for level in sorted(np.ravel(levels).tolist())}
    shown_rows = slice(max(len(series.values) - horizon - history, 0), None)
    full_timeline = style.Timeline(series, shown_rows)
    future_timeline = style.Timeline(series, slice(-horizon, None))
    if horizon == 1:  # a band needs some width
        step = np.diff(style.Timeline(series, slice(-2, None)).x) / np.diff(series.grid_index[-2:])
        future_timeline.x = future_timeline.x + step * [-0.4, 0.4]

    axes = style.resolve_panels(ax, len(series.names), sharex=True)
    for variable, panel_ax in enumerate(axes):
        table = summarize_variable(forecast, variable, [0.5, *(prob for pair in bands.values() for prob in pair)])
        table = {name: np.broadcast_to(column, future_timeline.x.shape) for name, column in table.items()}
        observed = series.values[shown_rows, variable]
        legend_entries = {"observed": full_timeline.draw_line(panel_ax, observed, color="0.2", linewidth=1, zorder=3)}
        legend_entries["median"] = future_timeline.draw_line(panel_ax, table["q50"])
        for k, (level, pair) in enumerate(bands.items()):
            limits = [table[format_quantile_name(prob)] for prob in pair]
            band = future_timeline.draw_band(panel_ax, *limits, alpha=0.35 / (1 + 0.6 * k))
            legend_entries[f"{100 * level:g}% prediction interval"] = band
        # Explosive draws, which a prior can produce, must not set the limits of the y axis.
        quartiles = np.quantile(forecast.values[:, variable], [0.25, 0.75], axis=-1)
        central_values = np.concatenate([observed, table["q50"][:1], *quartiles])
        low = np.nanmin(central_values)
        high = np.nanmax(central_values)
        panel_ax.set_ylim(np.clip(panel_ax.get_ylim(), low - 3 * (high - low), high + 3 * (high - low)))
        panel_ax.set_ylabel(style.escape_text(series.names[variable]) + (", cumulative" if cumulative else ""))
    style.add_legend(axes[0], legend_entries)
    full_timeline.format_axis(axes)
    if past is not None and past.time_name != series.time_name and past.labels["time"].dtype.kind == "M":
        _label_steps_with_dates(axes, past)
    return axes


def _accumulate_rows(forecast: Trajectories) -> Trajectories:
    """Return running sums that are zero at the last observed row. A missing value adds nothing."""
    sums = np.nancumsum(forecast.series.values, axis=0)
    last_row = max(len(sums) - len(forecast.values) - 1, 0)
    observed = np.where(np.isnan(forecast.series.values), np.nan, sums - sums[last_row])
    series = replace(forecast.series, values=observed)
    measurement = MeasurementSpec(scales=(ResponseScale(),) * len(series.names))
    return replace(forecast, series=series, values=forecast.values.cumsum(axis=0), measurement=measurement)


def _label_steps_with_dates(axes: Any, past: TimeSeriesData) -> None:
    """Where future dates are unknown the axis counts steps, and its ticks show the past rows' dates."""
    rows = {int(step): row for row, step in enumerate(past.grid_index - past.grid_index[-1])}

    def format_tick(step: float, _: Any) -> str:
        if step > 0:
            return f"+{step:g}"
        return format_time(past, rows[int(step)]) if step in rows else ""

    for panel_ax in axes:
        panel_ax.locator_params(axis="x", nbins=6, integer=True)
        panel_ax.xaxis.set_major_formatter(format_tick)
        if panel_ax.get_xlabel():
            panel_ax.set_xlabel(f"{style.escape_text(past.time_name)}, then steps ahead")
