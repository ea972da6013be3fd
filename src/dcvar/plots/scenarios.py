"""The named correlation trajectories for simulations."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.errors import DataError
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import PALETTE, add_legend, draw_reference_line, resolve_axes, set_heading
from dcvar.simulation import keyword_docs as simulation_docs
from dcvar.simulation.arguments import Seed
from dcvar.simulation.paths import SCENARIOS, build_scenario_paths

_DEFAULT_SCENARIOS = tuple(name for name in SCENARIOS if name not in ("small_change", "increase"))
_LINE_STYLES = ("-", "--", "-.", ":")  # steps that coincide would hide each other
_COLORS = PALETTE[:6] + PALETTE[7:]  # a yellow line is too faint


@define_keywords(KEYWORD_DOCS | simulation_docs.KEYWORD_DOCS)
def plot_trajectories(
    n_time: int,
    scenarios: str | Iterable[str] = _DEFAULT_SCENARIOS,
    *,
    rho: float | None = None,
    rho_start: float | None = None,
    rho_end: float | None = None,
    midpoint: float | None = None,
    steepness: float | None = None,
    z_init: float | None = None,
    sigma_omega: float | None = None,
    seed: Seed = None,
    rho_before: float | None = None,
    rho_after: float | None = None,
    breakpoint: float | None = None,
    rho_levels: Sequence[float] | None = None,
    breakpoints: Sequence[float] | None = None,
    transition_width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot scenarios of `rho_scenario` at times 2 to `n_time`.

    Each override applies to the scenarios that take it.

    Parameters
    ----------
    %(n_time)s
    scenarios : str or list of str, optional
        The scenarios' names. By default all but "small_change" and "increase".
    %(overrides)s
    %(single_axes)s
    """
    paths = build_scenario_paths([scenarios] if isinstance(scenarios, str) else scenarios, n_time, locals())
    if not paths:
        raise DataError(f"`scenarios` is empty; choose from {', '.join(SCENARIOS)}")
    ax = resolve_axes(ax)
    legend_entries = {}
    for name, path in paths.items():
        index = list(SCENARIOS).index(name)
        color = _COLORS[index % len(_COLORS)]
        line_style = _LINE_STYLES[max(index - 3, 0) % len(_LINE_STYLES)]
        (legend_entries[name],) = ax.plot(np.arange(2, n_time + 1), path, color=color, linestyle=line_style)
    draw_reference_line(ax)
    ax.set(xlabel="time", ylabel="correlation", xmargin=0)
    add_legend(ax, legend_entries)
    set_heading(ax, "Correlation scenarios")
    return ax
