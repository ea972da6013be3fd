"""Trace plots and convergence diagnostics."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.model.reporting import build_dependence_parameters, build_parameters
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import (
    ACCENT_COLOR,
    ESTIMATE_COLOR,
    PALETTE,
    REFERENCE_COLOR,
    escape_text,
    resolve_panels,
    set_heading,
)
from dcvar.results.convergence import MAX_RHAT, MIN_ESS, compute_rhat_and_ess
from dcvar.results.fitted_model import FittedModel, validate_fit

_TRACE_COUNT, _MAX_LISTED_PARAMETERS = 4, 15


@define_keywords(KEYWORD_DOCS)
def plot_diagnostics(fit: FittedModel, *, ax: Sequence[Axes] | None = None) -> np.ndarray:
    """Plot the convergence diagnostics, in six panels.

    Four are traces, of the dependence and then of the parameters that mix worst; ticks under them mark divergences.
    The last two show the R-hat and the effective sample size of the 15 parameters that mix worst.

    Parameters
    ----------
    %(fit)s
    %(panel_axes)s
    """
    validate_fit(fit)
    unconstrained_name = (
        f"z_{fit.spec.dependence.copula.parameter_name}"  # repeats the copula parameter on another scale
    )
    parameters = {name: p for name, p in build_parameters(fit).items() if name != unconstrained_name}
    names = np.array([element for name, p in parameters.items() for element in p.format_element_names(name)])
    draws = np.vstack([p.flat for p in parameters.values()])
    statistics = compute_rhat_and_ess(draws, fit.chains)
    min_ess = np.fmin(statistics["ess_bulk"], statistics["ess_tail"])
    severity = np.fmax((statistics["rhat"] - 1) / (MAX_RHAT - 1), MIN_ESS / min_ess)  # 1 at either limit
    worst = np.argsort(-severity, kind="stable")
    dependence_parameters = build_dependence_parameters(fit)
    dependence_rows = np.flatnonzero([name.partition("[")[0] in dependence_parameters for name in names])[:2]
    axes = resolve_panels(ax, 3, 2, (4.6, 2.2), height_ratios=(1, 1, 2.2))
    for panel_ax, row in zip(axes[:_TRACE_COUNT], dict.fromkeys([*dependence_rows, *worst]), strict=False):
        _draw_trace(panel_ax, draws[row].reshape(fit.chains, -1), fit.sample_stats["diverging"])
        set_heading(panel_ax, names[row])

    rows = np.sort(worst[:_MAX_LISTED_PARAMETERS])
    overall = fit.diagnostics
    labels = [*map(escape_text, names[rows]), "worst overall"]
    rhat = np.append(statistics["rhat"][rows], overall.max_rhat)
    ess = np.append(min_ess[rows], np.fmin(overall.min_ess_bulk, overall.min_ess_tail))
    _draw_dot_plot(axes[4], labels, rhat, rhat <= MAX_RHAT, start=1, limit=MAX_RHAT)
    _draw_dot_plot(axes[5], labels, ess / fit.n_draws, ess >= MIN_ESS, start=0, limit=MIN_ESS / fit.n_draws)
    set_heading(axes[4], "R-hat")
    set_heading(axes[5], "Effective sample size")
    axes[4].set_xlabel(f"should be at most {MAX_RHAT}")
    axes[5].set_xlabel(f"per draw, min of bulk and tail; dashed line at {MIN_ESS}")
    return axes


def _draw_trace(ax: Axes, chains: np.ndarray, diverging: np.ndarray) -> None:
    for k, chain in enumerate(chains):
        ax.plot(chain, color=PALETTE[k % len(PALETTE)], linewidth=0.5, alpha=0.7)
    if (positions := np.flatnonzero(diverging.any(axis=0))).size:
        ax.vlines(positions, 0, 0.07, color="black", linewidth=1, transform=ax.get_xaxis_transform())
    ax.set(xlabel="draw", xmargin=0)


def _draw_dot_plot(
    ax: Axes, labels: list[str], values: np.ndarray, passes: np.ndarray, start: float, limit: float
) -> None:
    """A value that fails its check differs in marker as well as in color."""
    positions = np.arange(len(labels))
    ax.hlines(positions, start, values, color="0.8", linewidth=1)
    ax.plot(values[passes], positions[passes], "o", color=ESTIMATE_COLOR, markersize=4)
    ax.plot(values[~passes], positions[~passes], "X", color=ACCENT_COLOR, markersize=7)
    ax.axvline(limit, color=REFERENCE_COLOR, linestyle="--", linewidth=0.8)
    ax.set_yticks(positions, labels, fontsize="small")
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
