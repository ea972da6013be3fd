"""The dependence, the means, the scales and the coefficients over time, with their credible intervals."""

import textwrap
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dcvar._keywords import define_keywords
from dcvar.errors import DataError, validate_boolean
from dcvar.model.effects import compute_unit_factors
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import (
    ACCENT_COLOR,
    Timeline,
    add_figure_title,
    add_legend,
    draw_reference_line,
    format_coefficient_label,
    resolve_grid,
    resolve_panels,
    set_heading,
)
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.fitted_model import FittedModel, require_lags, validate_fit
from dcvar.results.latent_labels import label_variables
from dcvar.results.panel_members import select_population
from dcvar.results.quantiles import format_quantile_name, get_interval_probs
from dcvar.results.trajectories import (
    build_pair_trajectories,
    compute_mean_trajectory,
    phi_trajectory,
    sigma_trajectory,
)

_HEADING_WIDTH = 28  # characters, in a grid of pairs


class _TrajectoryPlotter:
    """Draws trajectory tables. It validates the credible levels before anything is computed or drawn."""

    def __init__(self, fit: FittedModel, show_ci: bool, ci_level: float, inner_level: float | None) -> None:
        levels = {ci_level: get_interval_probs(ci_level)}
        if inner_level is not None:
            levels[inner_level] = get_interval_probs(inner_level, "inner_level")
            if inner_level >= ci_level:
                raise DataError(f"`inner_level` ({inner_level}) must be below `ci_level` ({ci_level}), or be None")
        self.levels = levels if show_ci else {}
        self.probs = [0.5, *(prob for pair in self.levels.values() for prob in pair)]
        self.timeline = Timeline(select_population(fit).series)

    def draw_trajectory(self, ax: Axes, path: pd.DataFrame, truth: np.ndarray | None) -> dict[str, Any]:
        """Draw one trajectory, and return the legend's entries."""
        timeline, legend_entries, polygons = self.timeline, {}, []
        legend_entries["mean"] = timeline.draw_line(ax, path["mean"], zorder=2.2)
        legend_entries["median"] = timeline.draw_line(ax, path["q50"], linestyle="--", linewidth=0.8)
        for level, probs in self.levels.items():
            polygons.append(timeline.draw_band(ax, *(path[format_quantile_name(prob)] for prob in probs), alpha=0.17))
            legend_entries[f"{100 * level:g}% credible interval"] = tuple(
                polygons
            )  # the inner band is drawn over the outer
        if truth is not None:
            legend_entries["truth"] = timeline.draw_line(ax, truth, color=ACCENT_COLOR, zorder=2.1)
        return legend_entries

    def draw_panels(self, axes: Any, table: pd.DataFrame, truths: Sequence[Any], legend_panel: int) -> None:
        """Draw a long table with one trajectory in each panel, and the legend beside `legend_panel`."""
        transition_count = len(self.timeline.x)
        legend_entries = [
            self.draw_trajectory(ax, table.iloc[k * transition_count : (k + 1) * transition_count], truths[k])
            for k, ax in enumerate(axes)
        ]
        add_legend(axes[legend_panel], legend_entries[legend_panel])
        self.timeline.format_axis(axes)


@define_keywords(KEYWORD_DOCS)
def plot_rho(
    fit: FittedModel,
    show_ci: bool = True,
    ci_level: float = 0.95,
    inner_level: float | None = 0.8,
    true_rho: ArrayLike | None = None,
    title: str | None = None,
    *,
    measure: str | None = None,
    partial: bool = False,
    ax: Any = None,
) -> Any:
    """Plot the contemporaneous dependence over time, with its credible intervals, in a panel for each pair.

    Parameters
    ----------
    %(fit)s
    %(intervals)s
    true_rho : float or array, optional
        True values to overlay, on the plotted scale: a constant, or a value for each row after the first. With more
        than two variables, that for each pair.
    %(title)s
    measure : str, optional
        A measure of `dependence_summary`. By default the correlation, or the copula's default measure if it has none.
    partial : bool, default False
        Whether to show each pair's dependence given all the other variables.
    ax : matplotlib.axes.Axes or sequence of them, optional
        One axes for each pair. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes that were drawn on.
    """
    validate_fit(fit)
    copula_spec = fit.spec.dependence.copula
    plotter = _TrajectoryPlotter(fit, show_ci, ci_level, inner_level)
    pairs = list(combinations(label_variables(fit), 2))
    truths = _read_true_paths("true_rho", true_rho, fit, len(pairs))
    is_partial = validate_boolean(partial, "partial") and len(pairs) > 1
    if measure is None and copula_spec.parameter_name == "rho" and copula_spec.family.monotone:
        table = build_pair_trajectories(fit, "parameter", plotter.probs, is_partial)
        label = "correlation"
    else:
        measure = measure or copula_spec.default_measure
        table = build_pair_trajectories(fit, measure, plotter.probs, is_partial)
        label = copula_spec.get_measure_label(measure)
    axes, column_count = resolve_grid(ax, len(pairs), (7.5, 3.2) if len(pairs) == 1 else (3.6, 2.1), sharex=True)
    plotter.draw_panels(axes, table, truths, legend_panel=column_count - 1)
    for panel_ax, (first, second) in zip(axes, pairs, strict=True):
        draw_reference_line(panel_ax)
        panel_ax.set_ylabel(f"partial {label}" if is_partial else label)
        if measure == "schweizer_wolff":
            panel_ax.set_ylim(0, 1)
        elif measure != "parameter":
            panel_ax.set(ylim=(-1, 1), yticks=np.linspace(-1, 1, 5))
        set_heading(panel_ax, textwrap.fill(f"{first} and {second}", _HEADING_WIDTH))
    if len(pairs) > 1:
        return add_figure_title(axes, title)
    set_heading(axes[0], "Dependence of {} and {}".format(*pairs[0]) if title is None else title)
    return axes[0]


@define_keywords(KEYWORD_DOCS)
def plot_mean_trajectory(
    fit: FittedModel,
    show_ci: bool = True,
    ci_level: float = 0.95,
    inner_level: float | None = 0.8,
    true_mean: ArrayLike | None = None,
    title: str | None = None,
    *,
    include_seasonal: bool = False,
    ax: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Plot each variable's mean over time in the data's units, with its credible intervals, in a panel each.

    Parameters
    ----------
    %(fit)s
    %(intervals)s
    true_mean : array, optional
        True values to overlay: a mean for each variable, or those for each row after the first.
    %(figure_title)s
    include_seasonal : bool, default False
        Whether to include the time-of-day or weekday means, which would hide a slow change.
    %(panel_axes)s
    """
    validate_fit(fit)
    plotter = _TrajectoryPlotter(fit, show_ci, ci_level, inner_level)
    truths = _read_true_paths("true_mean", true_mean, fit, fit.spec.variable_count)
    table = compute_mean_trajectory(fit, plotter.probs, include_seasonal=include_seasonal)
    axes = resolve_panels(ax, fit.spec.variable_count, sharex=True)
    plotter.draw_panels(axes, table, truths, legend_panel=0)
    for panel_ax, name, scale in zip(axes, fit.series.names, fit.spec.measurement.scales, strict=True):
        set_heading(panel_ax, name)
        panel_ax.set_ylabel("mean" if scale.kind == "continuous" else "latent mean")
    return add_figure_title(axes, title)


@define_keywords(KEYWORD_DOCS)
def plot_sigma_trajectory(
    fit: FittedModel,
    show_ci: bool = True,
    ci_level: float = 0.95,
    inner_level: float | None = 0.8,
    true_sigma: ArrayLike | None = None,
    title: str | None = None,
    *,
    units: Units = "standardized",
    ax: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Plot each variable's innovation SD over time, with its credible intervals, in a panel each.

    Parameters
    ----------
    %(fit)s
    %(intervals)s
    true_sigma : array, optional
        True values to overlay, in the data's units: an SD for each variable, or those for each row after the first.
    %(figure_title)s
    %(units)s
    %(panel_axes)s
    """
    validate_fit(fit)
    plotter = _TrajectoryPlotter(fit, show_ci, ci_level, inner_level)
    in_data_units = is_in_data_units(units)
    unit = 1 if in_data_units else fit.series.scale
    truths = _read_true_paths("true_sigma", true_sigma, fit, fit.spec.variable_count, unit)
    table = sigma_trajectory(fit, plotter.probs, units=units)
    axes = resolve_panels(ax, fit.spec.variable_count, sharex=True)
    plotter.draw_panels(axes, table, truths, legend_panel=0)
    for panel_ax, name in zip(axes, label_variables(fit), strict=True):
        set_heading(panel_ax, name)
        panel_ax.set_ylabel("innovation SD" if in_data_units or not fit.series.standardize else "SD (standardised)")
        panel_ax.update_datalim([(plotter.timeline.x[0], 0)])
        panel_ax.autoscale_view()
        panel_ax.set_ylim(bottom=0)
    return add_figure_title(axes, title)


@define_keywords(KEYWORD_DOCS)
def plot_phi_trajectory(
    fit: FittedModel,
    show_ci: bool = True,
    ci_level: float = 0.95,
    inner_level: float | None = 0.8,
    true_phi: ArrayLike | None = None,
    title: str | None = None,
    *,
    units: Units = "standardized",
    ax: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Plot the autoregressive and cross-lagged coefficients over time, in panels laid out as in Phi, lag by lag.

    Parameters
    ----------
    %(fit)s
    %(intervals)s
    true_phi : array, optional
        True values to overlay, in the data's units: all the coefficients, or those for each row after the first.
    %(figure_title)s
    %(units)s
    %(panel_axes)s
    """
    validate_fit(fit)
    plotter = _TrajectoryPlotter(fit, show_ci, ci_level, inner_level)
    in_data_units = is_in_data_units(units)
    require_lags(fit, "plot_phi_trajectory")
    coefficients, variable_count = fit.spec.coefficients, fit.spec.variable_count
    unit = 1 if in_data_units else compute_unit_factors(fit.series, coefficients)
    truths = _read_true_paths("true_phi", true_phi, fit, len(coefficients), unit)
    table = phi_trajectory(fit, plotter.probs, units=units)
    names = fit.series.names
    size = (4.6, 2.3) if variable_count == 2 else (3, 2.1)
    axes = resolve_panels(
        ax, fit.spec.lag_count * variable_count, variable_count, size, sharex=True, sharey=not in_data_units
    )
    plotter.draw_panels(axes, table, truths, legend_panel=variable_count - 1)
    for panel_ax, (coefficient, index) in zip(axes, coefficients.items(), strict=True):
        _, response, predictor = index
        set_heading(panel_ax, f"{names[predictor]} → {names[response]}")
        panel_ax.set_ylabel(format_coefficient_label(coefficient, index))
        draw_reference_line(panel_ax)
    return add_figure_title(axes, title)


def _read_true_paths(
    argument: str, true_values: Any, fit: FittedModel, path_count: int, unit: ArrayLike = 1
) -> list[Any]:
    """Return `path_count` trajectories in multiples of `unit`, from constants or from one row for each transition."""
    if true_values is None:
        return [None] * path_count
    values = np.asarray(true_values)
    transition_count = len(select_population(fit).series.in_likelihood)
    if values.dtype.kind in "fiu" and (values.size == path_count or values.shape[:1] == (transition_count,)):
        rows = values.reshape(1 if values.size == path_count else transition_count, -1)
        if rows.shape[1] == path_count:
            return list(np.broadcast_to(rows / unit, (transition_count, path_count)).T)
    expected = "a number" if path_count == 1 else f"{path_count} numbers"
    raise DataError(
        f"`{argument}` must be {expected}, or that for each of the "
        f"{transition_count:,} rows after the first; got {values.dtype} of shape {values.shape}"
    )
