"""The latent variables over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.errors import DataError
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import ACCENT_COLOR, Timeline, add_legend, escape_text, resolve_panels, set_heading
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.latent import latent_states
from dcvar.results.quantiles import format_quantile_name, get_interval_probs


@define_keywords(KEYWORD_DOCS)
def plot_latent_states(
    fit: FittedModel,
    true_states: Any = None,
    ci_level: float = 0.95,
    title: str | None = None,
    *,
    ax: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Plot each latent variable's posterior mean and credible interval over time, in two panels.

    Parameters
    ----------
    fit : SemFit
        A fit from `dcvar_sem`.
    true_states : array or table of shape (rows, 2), optional
        True values to overlay, in the units of `latent_states`.
    %(ci_level)s
    %(figure_title)s
    %(panel_axes)s
    """
    validate_fit(fit)
    probs = get_interval_probs(ci_level)
    names = fit.series.names
    row_count = len(fit.series.values)
    table = latent_states(fit, probs)
    timeline = Timeline(fit.series, slice(None))
    if isinstance(true_states, pd.DataFrame) and set(names) <= set(true_states.columns):
        true_states = true_states[list(names)]
    truth = None if true_states is None else np.asarray(true_states)
    if truth is not None and (truth.shape != (row_count, 2) or truth.dtype.kind not in "fiu"):
        raise DataError(
            f"`true_states` must hold two numbers for each of the {row_count:,} rows; got {truth.dtype} of shape "
            f"{truth.shape}"
        )
    axes = resolve_panels(ax, 2, sharex=True)
    for variable, panel_ax in enumerate(axes):
        path = table.iloc[variable * row_count : (variable + 1) * row_count]
        legend_entries = {"mean": timeline.draw_line(panel_ax, path["mean"], linewidth=1, zorder=2.2)}
        legend_entries[f"{100 * ci_level:g}% credible interval"] = timeline.draw_band(
            panel_ax, *(path[format_quantile_name(p)] for p in probs), alpha=0.3
        )
        if truth is not None:
            legend_entries["truth"] = timeline.draw_line(
                panel_ax, truth[:, variable], color=ACCENT_COLOR, linewidth=0.8
            )
        set_heading(panel_ax, names[variable])
        panel_ax.set_ylabel("latent state")
    add_legend(axes[0], legend_entries)
    timeline.format_axis(axes)
    if title is not None:
        axes[0].figure.suptitle(escape_text(title), fontweight="bold")
    return axes
