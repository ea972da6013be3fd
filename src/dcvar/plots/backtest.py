"""A portfolio's returns against its value at risk."""

from typing import Any

import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.plots import style


def plot_backtest(table: pd.DataFrame, series: TimeSeriesData, ax: Any) -> Any:
    """`table` has each row of `series` once for each level."""
    ax, timeline = style.resolve_axes(ax), style.Timeline(series, slice(None))
    returns = table["portfolio_return"].to_numpy()[: len(series.values)]
    legend_entries = {"return": timeline.draw_line(ax, returns, color="0.55", linewidth=0.7)}
    # The smallest level is drawn last, so that its breaches cover those of the others.
    for index, (level, rows) in enumerate(reversed(list(table.groupby("level")))):
        color, is_breach = style.PALETTE[index % len(style.PALETTE)], rows["is_breach"].to_numpy()
        label = f"{100 * level:g}% value at risk ({is_breach.sum()} breached)"
        legend_entries[label] = timeline.draw_line(ax, -rows["value_at_risk"], color=color)
        ax.plot(timeline.x[is_breach], returns[is_breach], "o", color=color, markersize=4)
    ax.set_ylabel("portfolio return")
    style.add_legend(ax, legend_entries)
    timeline.format_axis(ax)
    return ax
