"""The plot of a model comparison."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dcvar._keywords import define_keywords
from dcvar.errors import DataError
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import (
    ACCENT_COLOR,
    ESTIMATE_COLOR,
    REFERENCE_COLOR,
    add_legend,
    escape_text,
    resolve_axes,
    set_heading,
)


@define_keywords(KEYWORD_DOCS)
def plot_compare(comparison: pd.DataFrame, *, title: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each fit's elpd difference from the best, with one and two standard errors.

    A cross marks an unreliable score, and its row gives the reason.

    Parameters
    ----------
    comparison : pandas.DataFrame
        The result of `compare`.
    %(title)s
    %(single_axes)s
    """
    if not isinstance(comparison, pd.DataFrame) or not {"elpd_diff", "se_diff"} <= set(comparison.columns):
        raise DataError("pass the table that compare returns, as in plot_compare(compare(walk=a, hmm=b))")
    differences = comparison["elpd_diff"].to_numpy(float)
    standard_errors = comparison["se_diff"].to_numpy(float)
    positions = np.arange(len(differences))
    is_finite = np.isfinite(differences)
    caveats = [_describe_caveats(row) for row in comparison.to_dict("records")]
    is_reliable = np.array([not caveat for caveat in caveats], bool)
    ax = resolve_axes(ax, (7.5, 0.8 + 0.45 * len(differences)))
    ax.axvline(0, color=REFERENCE_COLOR, linestyle="--", linewidth=0.8)
    legend_entries: dict[str, object] = {}
    for count, width in ((1, 3.5), (2, 1.2)):
        limits = (differences[is_finite] + side * count * standard_errors[is_finite] for side in (-1, 1))
        legend_entries[f"±{count} SE"] = ax.hlines(positions[is_finite], *limits, color=ESTIMATE_COLOR, linewidth=width)
    ax.plot(
        differences[is_reliable],
        positions[is_reliable],
        "o",
        color=ESTIMATE_COLOR,
        markerfacecolor="white",
        markeredgewidth=1.5,
    )
    ax.plot(differences[~is_reliable], positions[~is_reliable], "X", color=ACCENT_COLOR, markersize=8)
    for position in positions[~is_reliable]:
        text_style: dict[str, Any] = {"color": ACCENT_COLOR, "size": "small", "textcoords": "offset points"}
        ax.annotate(caveats[position], (0, position), (5, 5), xycoords=ax.get_yaxis_transform(), **text_style)
    ax.set_yticks(positions, [escape_text(name) for name in comparison.index])
    ax.set(ylim=(len(differences) - 0.5, -0.7), xlabel="elpd difference from the best model")
    add_legend(ax, legend_entries)
    set_heading(ax, "Predictive comparison" if title is None else title)
    return ax


def _describe_caveats(row: Mapping[Any, Any]) -> str:
    conditions = {
        "no finite score": not np.isfinite(row["elpd_diff"]),
        "not converged": not row.get("converged", True),
        f"{row.get('n_high_k')} rows with high Pareto k": row.get("n_high_k", 0) > 0,
        f"{row.get('n_stale')} stale predictions": row.get("n_stale", 0) > 0,
    }
    return ", ".join(description for description, applies in conditions.items() if applies)
