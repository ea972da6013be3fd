"""The caterpillar plot of a multilevel fit's random effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.model.effects import RANDOM_EFFECTS
from dcvar.plots import style
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.results.arguments import Units
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.quantiles import format_quantile_name, get_interval_probs
from dcvar.results.random_effects import build_group_labels, get_panel, random_effects

_MAX_LABELED_GROUPS = 15


@define_keywords(KEYWORD_DOCS)
def plot_random_effects(
    fit: FittedModel, ci_level: float = 0.95, *, units: Units = "standardized", ax: Any = None
) -> np.ndarray:
    """Plot each person's posterior mean and credible interval, in a panel for each random effect.

    People are sorted by their means, and the dashed line is the median of those. Up to 15 people are labelled.

    Parameters
    ----------
    fit : PanelFit
        A fit from `dcvar_multilevel`.
    %(ci_level)s
    %(units)s
    %(panel_axes)s
    """
    validate_fit(fit)
    series, random_effects_spec = get_panel(fit)
    probs = get_interval_probs(ci_level)
    table = random_effects(fit, probs, units=units)
    names = random_effects_spec.names
    group_labels = build_group_labels(series).to_numpy(object)
    labels = np.array([style.escape_text(", ".join(map(str, row))) for row in group_labels])
    axes, column_count = style.resolve_grid(ax, len(names), (3.6, 2.3))
    estimates = table.iloc[:, group_labels.shape[1] :]  # by position, as a condition may share a column's name
    for panel_ax, name in zip(axes, names, strict=True):
        effect = RANDOM_EFFECTS[name]
        effect_rows = estimates[estimates.iloc[:, 0] == effect.label]
        _draw_sorted_intervals(panel_ax, effect_rows[["mean", *map(format_quantile_name, probs)]].to_numpy(), labels)
        if effect.group in ("phi", "z_rho", "trend"):
            style.draw_reference_line(panel_ax)
        description = effect.description.replace("log scale", "innovation SD").replace("atanh(rho)", "correlation")
        style.set_heading(panel_ax, description.format(*series.names))
        index = fit.spec.coefficients.get(name)
        panel_ax.set_ylabel(style.format_coefficient_label(name, index) if index else effect.label)
    for panel_ax in axes[-column_count:]:
        panel_ax.set_xlabel("person and condition, by rank" if series.conditions else "person, by rank")
    return axes


def _draw_sorted_intervals(ax: Axes, estimates: np.ndarray, labels: np.ndarray) -> None:
    """`estimates` has each group's mean, lower limit and upper limit."""
    group_count = len(estimates)
    order = estimates[:, 0].argsort()
    mean, lower, upper = estimates[order].T
    positions = np.arange(1, group_count + 1)
    ax.vlines(positions, lower, upper, color=style.ESTIMATE_COLOR, alpha=0.35, linewidth=min(120 / group_count, 1.5))
    ax.plot(positions, mean, ".", color=style.ESTIMATE_COLOR, markersize=np.clip(200 / group_count, 1.5, 7))
    ax.axhline(np.median(mean), color=style.ACCENT_COLOR, linestyle="--", linewidth=0.9)
    if group_count <= _MAX_LABELED_GROUPS:
        ax.set_xticks(positions, labels[order], rotation=90, fontsize="small")
