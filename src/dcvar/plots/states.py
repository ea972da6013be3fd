"""An HMM's states over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dcvar._keywords import define_keywords
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import PALETTE, Timeline, add_legend, resolve_axes, set_heading
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.pairs import join_names
from dcvar.results.states import hmm_states

_VITERBI_LIMITS = (1.08, 1.17)  # the y range of the strip, above the probabilities


@define_keywords(KEYWORD_DOCS)
def plot_hmm_states(
    fit: FittedModel, show_viterbi: bool = True, *, title: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the hidden states' smoothed probabilities over time, stacked.

    A state's colour depends only on its number.

    Parameters
    ----------
    fit : Fit
        A fit from `dcvar_hmm`.
    show_viterbi : bool, default True
        Whether to draw the Viterbi path as a strip above the probabilities.
    %(title)s
    %(single_axes)s
    """
    validate_fit(fit)
    states = hmm_states(fit)
    timeline = Timeline(fit.series)
    name = fit.spec.dependence.copula.parameter_name
    ax = resolve_axes(ax)
    legend_entries = {}
    edges = np.pad(states.gamma.to_numpy().cumsum(axis=1), ((0, 0), (1, 0))).T
    for k in range(fit.spec.dependence.state_count):
        timeline.draw_band(ax, edges[k], edges[k + 1], color=PALETTE[k], alpha=1)
        label = f"state {k + 1}"
        if fit.spec.variable_count == 2:
            label += f": {name} = {states.rho_state['mean'].iloc[k]:z.2f}"
        legend_entries[label] = Patch(color=PALETTE[k])
        if show_viterbi:
            bottom, top = _VITERBI_LIMITS
            heights = np.where(states.viterbi == k + 1, top, bottom)
            timeline.draw_band(ax, np.full(len(heights), bottom), heights, color=PALETTE[k], alpha=1, step="mid")
    ticks = {0: "0.0", 0.5: "0.5", 1: "1.0"}
    if show_viterbi:
        ticks[sum(_VITERBI_LIMITS) / 2] = "Viterbi"
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set(ylim=(0, _VITERBI_LIMITS[1] if show_viterbi else 1), ylabel="probability")
    ax.spines["left"].set_bounds(0, 1)
    timeline.format_axis(ax)
    add_legend(ax, dict(reversed(legend_entries.items())))  # in the order of the stack
    set_heading(ax, f"Hidden states of {join_names(fit.series.names)}" if title is None else title)
    return ax
