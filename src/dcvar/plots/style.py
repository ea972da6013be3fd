"""What all the plots share: colors, axes, legends, time on the x axis, and users' names as plain text."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, rcParams, ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError

# Okabe and Ito's colors, then five of Paul Tol's muted ones: enough for the most states that an HMM takes.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999933", "#44AA99", "#777777"),
)
ESTIMATE_COLOR, ACCENT_COLOR, REFERENCE_COLOR = PALETTE[0], PALETTE[5], "0.45"

_MAX_NARROW_PANEL_COUNT = 15  # in at most three columns
_LONG_GAP_STEPS, _LONG_GAP_FRACTION = 5, 0.02  # of the median time step, and of the whole span


def escape_text(name: object) -> str:
    """Escape dollar signs, a pair of which would make matplotlib parse a user's name as mathtext."""
    return str(name).replace("$", r"\$") if rcParams["text.parse_math"] else str(name)


def format_coefficient_label(coefficient: str, index: tuple[int, ...]) -> str:
    _, response, predictor = index
    kind = "autoregressive" if predictor == response else "cross-lagged"
    return f"{coefficient} ({kind})"


def resolve_panels(
    ax: Any, row_count: int, column_count: int = 1, size: tuple[float, float] = (7.5, 2.3), **subplot_options: Any
) -> Any:
    """Return a flat array of axes: the user's, which keep their style, or new ones of `size` inches each."""
    if ax is not None:
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != row_count * column_count or not all(isinstance(panel_ax, Axes) for panel_ax in axes):
            raise DataError(f"`ax` must be {row_count * column_count} matplotlib axes for this plot, not {ax!r}")
        return axes
    from matplotlib import pyplot

    inches = (size[0] * column_count, size[1] * row_count + 0.6)
    axes = pyplot.subplots(
        row_count, column_count, figsize=inches, layout="constrained", squeeze=False, **subplot_options
    )[1]
    for panel_ax in axes.flat:
        panel_ax.spines[["top", "right"]].set_visible(False)
    return axes.ravel()


def resolve_grid(
    ax: Any, panel_count: int, size: tuple[float, float], **subplot_options: Any
) -> tuple[np.ndarray, int]:
    """Return that many panels, and their number of columns. A new figure's last row may be incomplete."""
    column_count = next((count for count in (3, 2) if panel_count % count == 0), min(panel_count, 3))
    if panel_count > _MAX_NARROW_PANEL_COUNT:
        column_count = math.isqrt(panel_count)
    if ax is not None:
        return resolve_panels(ax, panel_count), column_count
    axes = resolve_panels(None, math.ceil(panel_count / column_count), column_count, size, **subplot_options)
    for unused_ax in axes[panel_count:]:
        unused_ax.remove()
    for lowest_ax in axes[panel_count - column_count : panel_count]:
        lowest_ax.tick_params(labelbottom=True)
    return axes[:panel_count], column_count


def resolve_axes(ax: Any, size: tuple[float, float] = (7.5, 3.2)) -> Axes:
    return resolve_panels(ax, 1, 1, size)[0]


def set_heading(ax: Axes, title: object) -> None:
    ax.set_title(escape_text(title), loc="left", fontsize="medium", fontweight="bold")


def add_figure_title(axes: np.ndarray, title: str | None) -> np.ndarray:
    if title is not None:
        axes[0].figure.suptitle(escape_text(title), fontweight="bold")
    return axes


def draw_reference_line(ax: Axes, y: float = 0) -> None:
    ax.axhline(y, color=REFERENCE_COLOR, linewidth=0.7, zorder=1.5)


def add_legend(ax: Axes, legend_entries: Mapping[Any, Any]) -> None:
    """Place the legend beside the axes. Labels are set afterwards, as "_x" would be dropped."""
    legend = ax.legend(
        list(legend_entries.values()),
        [""] * len(legend_entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handlelength=1.6,
    )
    for text, label in zip(legend.get_texts(), legend_entries, strict=True):
        text.set_text(escape_text(label))


class Timeline:
    """A series' times on an x axis. Values belong to `rows`: by default all but the first, as in a path."""

    def __init__(self, series: TimeSeriesData, rows: slice | np.ndarray = slice(1, None)) -> None:
        self.name, self.times = series.time_name, series.labels["time"].iloc[rows]

    @cached_property
    def x(self) -> np.ndarray:
        """Numbers, or matplotlib's own numbers for dates."""
        times = self.times
        if isinstance(times.dtype, pd.CategoricalDtype):
            return times.cat.codes.to_numpy(float)
        if isinstance(times.dtype, pd.PeriodDtype):
            times = times.dt.to_timestamp()
        if times.dtype.kind == "m":
            return (times / pd.Timedelta(1, self._unit)).to_numpy(float)
        return dates.date2num(times.to_numpy("M8[us]")) if times.dtype.kind == "M" else times.to_numpy(float)

    @property
    def _unit(self) -> Any:
        longest = self.times.abs().max()
        return next((u for u in ("days", "hours", "minutes") if longest >= pd.Timedelta(3, u)), "seconds")

    @cached_property
    def _after_gaps(self) -> np.ndarray:
        steps = np.diff(self.x)
        median_step = np.median(steps) if steps.size else 0
        return 1 + np.flatnonzero(steps > max(_LONG_GAP_STEPS * median_step, _LONG_GAP_FRACTION * steps.sum()))

    def _insert_gaps(self, values: ArrayLike) -> np.ndarray:
        """Insert NaN in each long gap, so that nothing is drawn across it."""
        return np.insert(np.asarray(values, dtype=float), self._after_gaps, np.nan)

    def draw_line(self, ax: Axes, values: ArrayLike, **style: Any) -> Any:
        """A value with no adjacent value is drawn as a marker."""
        y = self._insert_gaps(values)
        is_finite = np.pad(np.isfinite(y), 1)
        is_isolated = is_finite[1:-1] & ~is_finite[:-2] & ~is_finite[2:]
        markers: dict[str, Any] = (
            {"marker": ".", "markersize": 3, "markevery": is_isolated} if is_isolated.any() else {}
        )
        defaults: dict[str, Any] = {"color": ESTIMATE_COLOR, "linewidth": 1.5 if len(y) < 1000 else 1}
        return ax.plot(self._insert_gaps(self.x), y, **defaults | ({} if "marker" in style else markers) | style)[0]

    def draw_band(self, ax: Axes, lower: ArrayLike, upper: ArrayLike, **style: Any) -> Any:
        defaults: dict[str, Any] = {"color": ESTIMATE_COLOR, "alpha": 0.2, "linewidth": 0}
        x, lower, upper = map(self._insert_gaps, (self.x, lower, upper))
        return ax.fill_between(x, lower, upper, **defaults | style)

    def format_axis(self, axes: Axes | Sequence[Axes]) -> None:
        """Set the ticks and the label. Of new panels that share the x axis, only the lowest show them."""
        dtype = self.times.dtype
        name = escape_text(self.name)
        for ax in np.ravel(np.asarray(axes, dtype=object)):
            if isinstance(dtype, pd.CategoricalDtype):
                names = {code: escape_text(category) for code, category in enumerate(dtype.categories)}
                ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
                ax.xaxis.set_major_formatter(lambda x, _, names=names: names.get(x, ""))
            elif dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
                zone = getattr(dtype, "tz", None) or "UTC"
                ax.xaxis_date(zone)
                locator = dates.AutoDateLocator(zone, minticks=3, maxticks=8)
                ax.xaxis.set_major_locator(locator)
                ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
            else:
                is_integer = dtype.kind in "iu"
                ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_integer))
            ax.set_xmargin(0)
            if ax.xaxis.get_major_ticks(1)[0].label1.get_visible():
                ax.set_xlabel(f"{name} ({self._unit})" if dtype.kind == "m" else name)
