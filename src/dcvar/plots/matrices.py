"""Heat maps of the VAR coefficients and of an HMM's transition matrix."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.errors import DataError
from dcvar.model.effects import compute_scale_ratios
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import escape_text, resolve_axes, resolve_panels, set_heading
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.contrast import compute_phase_means
from dcvar.results.fitted_model import FittedModel, require_lags, validate_fit
from dcvar.results.panel_members import select_population
from dcvar.results.states import get_transition_matrix
from dcvar.results.trajectories import get_coefficients

_MAX_SIZE_WITH_INTERVALS = 5  # rows; smaller cells have room for the mean alone


@define_keywords(KEYWORD_DOCS)
def plot_phi(
    fit: FittedModel,
    var_names: Sequence[Hashable] | None = None,
    *,
    units: Units = "standardized",
    ax: Any = None,
) -> Any:
    """Plot the VAR coefficients' posterior means and 95%% credible intervals as a heat map.

    The lagged predictor is on the x axis and the outcome on the y axis, so the autoregressive coefficients lie on
    the diagonal and the cross-lagged ones off it. Time-varying coefficients are averaged over time.

    Parameters
    ----------
    %(fit)s
    var_names : sequence of str, optional
        Labels for the variables. By default their column names.
    %(units)s
    ax : matplotlib.axes.Axes or sequence of them, optional
        The axes to draw on; one for each lag, and for each state if the coefficients switch. By default a new
        figure is made.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes that were drawn on.
    """
    validate_fit(fit)
    require_lags(fit, "plot_phi")
    fit, variable_count, lag_count = select_population(fit), fit.spec.variable_count, fit.spec.lag_count
    names = fit.series.names if var_names is None else var_names
    if isinstance(names, str) or len(names) != variable_count:
        expected = "two" if variable_count == 2 else variable_count
        raise DataError(f"`var_names` must be {expected} names, not {var_names!r}")
    factor: Any = compute_scale_ratios(fit.series)[:, :, None] if is_in_data_units(units) else 1
    number_format = ".3g" if is_in_data_units(units) else "z.2f"
    if fit.spec.mean.varying_coefficients:
        average = compute_phase_means(fit, get_coefficients, fit.series.in_likelihood[None])
        matrices = {"VAR coefficients, averaged over time": average.reshape(*fit.posterior.phi.shape[:3], -1)}
    else:
        states = np.moveaxis(fit.posterior.phi, 3, 0)
        titles = [f"State {k + 1}" for k in range(len(states))] if len(states) > 1 else ["VAR coefficients"]
        matrices = dict(zip(titles, states, strict=True))
    panels = [(title, lag, draws) for title, by_lag in matrices.items() for lag, draws in enumerate(by_lag, 1)]
    side = min(2.2 + 1.1 * variable_count, 8)
    row_count = len(matrices) if lag_count > 1 else 1
    axes = resolve_panels(ax, row_count, len(panels) // row_count, (side, side - 0.8))
    for panel_ax, (title, lag, draws) in zip(axes, panels, strict=True):
        # Colors stay on the standardised scale, where the coefficients can be compared.
        _draw_heat_map(panel_ax, draws * factor, (1 + draws.mean(axis=-1)) / 2, "RdBu", names, number_format)
        panel_ax.set(xlabel=f"predictor at t - {lag}", ylabel="outcome at t")
        panel_ax.tick_params(axis="y" if variable_count <= _MAX_SIZE_WITH_INTERVALS else "x", labelrotation=90)
        for label in panel_ax.get_yticklabels():
            label.set_verticalalignment("center")
        set_heading(panel_ax, title)
    return axes if len(axes) > 1 else axes[0]


@define_keywords(KEYWORD_DOCS)
def plot_transition(fit: FittedModel, *, ax: Axes | None = None) -> Axes:
    """Plot the transition probabilities' posterior means and 95%% credible intervals as a heat map.

    Each is the probability of moving from the row's state to the column's.

    Parameters
    ----------
    fit : Fit
        A fit from `dcvar_hmm`.
    %(single_axes)s
    """
    validate_fit(fit)
    state_count = fit.spec.dependence.state_count
    probabilities = get_transition_matrix(fit)
    side = min(2.4 + 0.9 * state_count, 7)
    ax = resolve_axes(ax, (side, side - 0.4))
    means = probabilities.mean(axis=-1)
    _draw_heat_map(ax, probabilities, means, "Blues", range(1, state_count + 1), ".3f" if means.min() < 0.02 else ".2f")
    ax.set(xlabel="to state", ylabel="from state", ylim=(state_count - 0.5, -0.5))
    set_heading(ax, "Transition probabilities")
    return ax


def _draw_heat_map(
    ax: Axes, draws: np.ndarray, shade: np.ndarray, colormap: str, names: Sequence[Any], number_format: str
) -> None:
    """`draws` is (row, column, draw), and `shade` is from 0 to 1. Every cell is labeled, so there is no color bar."""
    positions = np.arange(len(draws))
    mesh = ax.pcolormesh(positions, positions, shade, cmap=colormap, vmin=0, vmax=1, edgecolor="white", linewidth=2)
    for row, column in np.ndindex(shade.shape):
        element_draws = draws[row, column]
        lower, upper = np.quantile(element_draws, [0.025, 0.975])
        is_dark = np.dot(mesh.to_rgba(shade[row, column])[:3], (0.3, 0.6, 0.1)) < 0.5
        text_style: dict[str, Any] = {"ha": "center", "color": "white" if is_dark else "black"}
        if len(draws) > _MAX_SIZE_WITH_INTERVALS:
            ax.text(column, row, f"{element_draws.mean():.2f}", va="center", size="small", **text_style)
            continue
        ax.text(column, row, f"{element_draws.mean():{number_format}}", va="bottom", size="large", **text_style)
        interval = f"[{lower:{number_format}}, {upper:{number_format}}]"
        ax.annotate(interval, (column, row), (0, -3), textcoords="offset points", va="top", size="small", **text_style)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(positions, [escape_text(textwrap.fill(str(name), 18)) for name in names])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_aspect("equal")
