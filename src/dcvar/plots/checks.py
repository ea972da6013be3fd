"""Plots of the PIT and of posterior predictive checks."""

from typing import Any

import numpy as np
from scipy.stats import binom

from dcvar._keywords import define_keywords
from dcvar.checks import pit, ppc
from dcvar.errors import validate_integer
from dcvar.plots import style
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.results.fitted_model import FittedModel, validate_fit

_HISTOGRAM_COUNT = 11


@define_keywords(KEYWORD_DOCS)
def plot_pit(fit: FittedModel, bins: int = 20, *, seed: int | None = None, ax: Any = None) -> Any:
    """Plot the probability integral transforms (PIT) of `pit_values`, in two panels for each variable.

    All but the last are histograms, whose shaded band contains 95%% of the bars of a uniform sample. The last plots
    the first PIT against the first conditional one, where any pattern is dependence that the model misses.

    Parameters
    ----------
    %(fit)s
    bins : int, default 20
        The number of bins of each histogram.
    %(seed)s
    %(panel_axes)s
    """
    validate_fit(fit)
    validate_integer(bins, "`bins`", 1, 1000)
    values = pit.compute_loo_pit(fit, seed)[0]
    names = pit.list_transform_names(fit)
    variable_count = fit.spec.variable_count
    axes = style.resolve_panels(ax, variable_count, 2, (3.6, 2.5))
    for panel_ax, name, column in zip(axes, names, values.T, strict=False):
        u = column[np.isfinite(column)]
        panel_ax.hist(u, bins, range=(0, 1), density=True, color=style.ESTIMATE_COLOR, edgecolor="white", linewidth=0.5)
        low, high = np.array(binom.interval(0.95, len(u), 1 / bins)) * bins / len(u)
        panel_ax.axhspan(low, high, color=style.REFERENCE_COLOR, alpha=0.2, linewidth=0, zorder=0)
        style.draw_reference_line(panel_ax, 1)
        style.set_heading(panel_ax, name)
        panel_ax.set(xlim=(0, 1), xlabel="PIT", ylabel="density")
    marker_size = np.clip(2000 / len(values), 1, 12)
    axes[-1].scatter(values[:, 0], values[:, variable_count], marker_size, color=style.ESTIMATE_COLOR, linewidth=0)
    style.set_heading(axes[-1], "residual dependence")
    first, conditional = (f"PIT of {style.escape_text(name)}" for name in names[::variable_count])
    axes[-1].set(xlim=(0, 1), ylim=(0, 1), xlabel=first, ylabel=conditional)
    return axes


@define_keywords(KEYWORD_DOCS)
def plot_ppc(fit: FittedModel, n_sample: int = ppc.N_SAMPLE, *, seed: int | None = None, ax: Any = None) -> Any:
    """Plot posterior predictive checks, in twelve panels.

    The first shows the correlation in windows of time, and the rest the other statistics of `ppc_test`. Replicates
    are blue and the data are red. With more than two variables, the panels show the pair and the statistics that have
    the smallest p-values.

    Parameters
    ----------
    %(fit)s
    n_sample : int, default 500
        The number of replicated series.
    %(seed)s
    %(panel_axes)s
    """
    validate_fit(fit)
    transitions, residuals = ppc.compute_residuals(fit, n_sample, seed)
    statistics = list(ppc.compute_statistics(fit, transitions, residuals).items())
    p_values = np.array([ppc.compute_two_sided_p_value(values) for _, values in statistics])
    pair_count = len(fit.spec.pairs)  # the correlations come first, and then the SDs of the windowed correlations
    pair = int(np.argmin(p_values[pair_count : 2 * pair_count]))
    shown = np.sort(pair_count + np.argsort(p_values[pair_count:])[:_HISTOGRAM_COUNT])
    axes = style.resolve_panels(ax, 6, 2, (4.2, 1.65))

    window_centers = np.array([window[len(window) // 2] for window in ppc.split_into_windows(len(transitions))])
    timeline = style.Timeline(fit.series, transitions[window_centers] + 1)
    # Column 0 has the data's correlations, and the others have the replicates'.
    correlations = ppc.compute_windowed_correlation(residuals[list(fit.spec.pairs[pair])])
    lower = np.quantile(correlations[:, 1:], 0.025, axis=1)
    upper = np.quantile(correlations[:, 1:], 0.975, axis=1)
    timeline.draw_band(axes[0], lower, upper, alpha=0.35)
    timeline.draw_line(axes[0], correlations[:, 0], color=style.ACCENT_COLOR, marker=".")
    timeline.format_axis(axes[0])
    pair_label = statistics[pair][0][1]
    style.set_heading(axes[0], "windowed correlation" + ("" if pair_count == 1 else f" of {pair_label}"))
    for panel_ax, index in zip(axes[1:], shown, strict=True):
        (name, variable), values = statistics[index]
        bars = panel_ax.hist(values[1:], 30, color=style.ESTIMATE_COLOR, alpha=0.5)[2][0]
        line = panel_ax.axvline(values[0], color=style.ACCENT_COLOR)
        label = name if pair_count == 1 and panel_ax is axes[1] else f"{name} of {variable}"
        style.set_heading(panel_ax, f"{label} (p = {p_values[index]:.2g})")
        panel_ax.set_yticks([])
        panel_ax.locator_params(axis="x", nbins=5)
    style.add_legend(axes[1], {"data": line, "replicates": bars})
    return axes
