"""Networks, with the variables on a circle."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from dcvar._keywords import define_keywords
from dcvar.errors import validate_boolean
from dcvar.plots import style
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.results.fitted_model import FittedModel
from dcvar.results.latent_labels import label_variables
from dcvar.results.networks import Network, NetworkType, build_networks
from dcvar.results.quantiles import get_interval_probs

_TITLES = {
    "temporal": "Temporal network",
    "contemporaneous": "Contemporaneous network",
    "between": "Between-person network",
}
_POSITIVE_STYLE: dict[str, Any] = {"color": style.ESTIMATE_COLOR, "linestyle": "-"}
_NEGATIVE_STYLE: dict[str, Any] = {"color": style.ACCENT_COLOR, "linestyle": (0, (2.5, 1.2))}
_UNCERTAIN_ALPHA = 0.3
_MAX_LABELED_EDGE_COUNT = 20
_LABEL_WIDTH = 14  # characters
# Positions are complex numbers, and these lengths are relative to the radius of the layout.
_NODE_RADIUS, _LOOP_LENGTH, _BEND, _LABEL_MARGIN = 0.09, 0.42, 0.09, 0.3


class _Edge(NamedTuple):
    source: int
    target: int
    weight: float
    excludes_zero: bool


@define_keywords(KEYWORD_DOCS)
def plot_network(
    fit: FittedModel,
    type: NetworkType = "temporal",
    *,
    at: Any = None,
    state: int | None = None,
    person: Hashable = None,
    ci_level: float = 0.95,
    show_all: bool = False,
    show_weights: bool | None = None,
    title: str | None = None,
    ax: Any = None,
) -> Any:
    """Plot the network of `compute_network`, with a panel for each lag and hidden state.

    The variables lie clockwise on a circle in the order of `vars`, so two networks can be compared edge by edge.
    Positive edges are solid blue, and negative edges dashed red. An edge's width shows its posterior mean, on the
    standardised scale. A loop is an autoregressive coefficient.

    Parameters
    ----------
    %(fit)s
    type : {"temporal", "contemporaneous", "between"}, default "temporal"
        The network, as in `compute_network`.
    at : time label, optional
        The time of the network. By default, edges that vary over time are averaged over it.
    state : int, optional
        The hidden state, from 1. By default a network that switches has a panel for each state.
    person : hashable, optional
        The id of a person in a multilevel fit. By default the network is the population's.
    %(ci_level)s
    show_all : bool, default False
        Whether to draw the edges whose credible interval includes zero too, in a pale colour.
    show_weights : bool, optional
        Whether to write each edge's posterior mean on it. By default, in panels of up to 20 edges.
    %(figure_title)s
    ax : matplotlib.axes.Axes or sequence of them, optional
        One axes for each panel. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes that were drawn on.
    """
    probs, show_all = get_interval_probs(ci_level), validate_boolean(show_all, "show_all")
    if show_weights is not None:
        validate_boolean(show_weights, "show_weights")
    networks = build_networks(fit, type, at, state, person)
    lags = sorted({lag for _, _, lag in networks[0].edges})
    panels = [(network, lag) for network in networks for lag in lags]
    side = 4.6 + 0.25 * fit.spec.variable_count
    axes, _ = style.resolve_grid(ax, len(panels), (side, 2.0 if fit.spec.variable_count == 2 else side - 0.4))
    for panel_ax, (network, lag) in zip(axes, panels, strict=True):
        edges = [edge for edge in _summarize_edges(network, lag, probs) if edge.excludes_zero or show_all]
        has_weights = len(edges) <= _MAX_LABELED_EDGE_COUNT if show_weights is None else show_weights
        _draw_network(panel_ax, label_variables(fit), edges, lag > 0, has_weights)
        details = {"lag": lag if len(lags) > 1 else None, "state": network.state, "person": person, "at": at}
        qualifiers = [f"{name} {value}" for name, value in details.items() if value is not None]
        style.set_heading(panel_ax, ", ".join([_TITLES[type], *qualifiers]))
    _add_edge_legend(axes[-1], ci_level, show_all)
    style.add_figure_title(axes, title)
    return axes if len(axes) > 1 else axes[0]


def _summarize_edges(network: Network, lag: int, probs: tuple[float, float]) -> list[_Edge]:
    """Return the edges of one lag, with the strongest last, so that those are drawn on top."""
    lower, upper = np.quantile(network.draws, probs, axis=-1)
    rows = zip(network.edges, network.draws.mean(axis=-1), (lower > 0) | (upper < 0), strict=True)
    edges = [_Edge(*edge[:2], weight, excludes_zero) for edge, weight, excludes_zero in rows if edge[2] == lag]
    return sorted(edges, key=lambda edge: (edge.excludes_zero, abs(edge.weight)))


def _draw_network(
    ax: Axes, names: Sequence[Hashable], edges: list[_Edge], is_directed: bool, has_weights: bool
) -> None:
    first_angle = np.pi if len(names) == 2 else np.pi / 2
    positions = np.exp(1j * (first_angle - 2 * np.pi * np.arange(len(names)) / len(names)))
    for edge in edges:
        if edge.source == edge.target:
            control_points, label_fraction = _build_loop(positions[edge.source]), 0.5
        else:
            control_points = _build_curve(positions[edge.source], positions[edge.target], is_directed)
            label_fraction = 0.36  # the diameters of the layout all cross at their midpoints
        curve = _evaluate_bezier(control_points, np.linspace(0, 1, 101))
        _draw_edge(ax, curve, edge, is_directed)
        if has_weights:
            _draw_weight(ax, _evaluate_bezier(control_points, np.array([label_fraction]))[0], edge)

    label_radius = 1 + (_LOOP_LENGTH + 0.08 if is_directed else _NODE_RADIUS + 0.05)
    for name, position in zip(names, positions, strict=True):
        ax.add_patch(Circle(_to_xy(position), _NODE_RADIUS, facecolor="0.92", edgecolor="0.25", zorder=3))
        clearance = 0.1 * position.real if is_directed and has_weights else 0  # a loop's weight is wider than high
        _draw_node_label(ax, name, position * label_radius + clearance)
    half_width = label_radius + 2 * _LABEL_MARGIN
    half_height = np.abs(positions.imag).max() * label_radius + _LABEL_MARGIN
    ax.update_datalim([(-half_width, -half_height), (half_width, half_height)])
    ax.margins(0)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()


def _build_curve(start: complex, end: complex, is_directed: bool) -> np.ndarray:
    """Return the control points of a cubic Bezier curve. Opposite directed edges bend to opposite sides."""
    offset = 1j * (end - start) * _BEND if is_directed else 0
    first, second = start + (end - start) / 3 + offset, end - (end - start) / 3 + offset
    margin = 1.25 * _NODE_RADIUS
    start_direction, end_direction = np.sign(first - start), np.sign(second - end)
    return np.array([start + margin * start_direction, first, second, end + margin * end_direction])


def _build_loop(position: complex) -> np.ndarray:
    """Return the control points of a loop that points away from the centre of the layout."""
    leaving, returning = position * np.exp(0.7j), position * np.exp(-0.7j)
    margin, reach = 1.15 * _NODE_RADIUS, 1.3 * _LOOP_LENGTH
    return position + np.array([margin * leaving, reach * leaving, reach * returning, margin * returning])


def _evaluate_bezier(control_points: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    powers = np.arange(4)
    basis = [1, 3, 3, 1] * fractions[:, None] ** powers * (1 - fractions[:, None]) ** powers[::-1]
    return basis @ control_points


def _draw_edge(ax: Axes, curve: np.ndarray, edge: _Edge, is_directed: bool) -> None:
    """The arrowhead is its own patch, since the dashes of a negative edge would break its outline."""
    line_style = _POSITIVE_STYLE if edge.weight > 0 else _NEGATIVE_STYLE
    strength, alpha = min(abs(edge.weight), 1), 1 if edge.excludes_zero else _UNCERTAIN_ALPHA
    if is_directed:
        is_in_head = np.logical_and.accumulate(np.abs(curve - curve[-1])[::-1] < 0.07 + 0.07 * strength)[::-1]
        head_start = int(is_in_head.argmax())
        head, curve = curve[head_start:], curve[: head_start + 2]
        half_width = 0.42j * (head[-1] - head[0])
        corners = np.array([head[0] + half_width, head[-1], head[0] - half_width])
        ax.fill(corners.real, corners.imag, color=line_style["color"], alpha=alpha, linewidth=0, zorder=2)
    ax.plot(curve.real, curve.imag, linewidth=0.6 + 6 * strength, alpha=alpha, solid_capstyle="butt", **line_style)


def _draw_weight(ax: Axes, position: complex, edge: _Edge) -> None:
    background = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
    color = "black" if edge.excludes_zero else "0.5"
    text = f"{edge.weight:z.2f}"
    ax.text(*_to_xy(position), text, ha="center", va="center", size="small", color=color, bbox=background, zorder=4)


def _draw_node_label(ax: Axes, name: Hashable, position: complex) -> None:
    """The label extends away from the centre of the layout."""
    direction = np.sign(position)
    horizontal = ("right", "center", "left")[np.digitize(direction.real, (-0.3, 0.3))]
    vertical = ("top", "center", "bottom")[np.digitize(direction.imag, (-0.6, 0.6))]
    label = textwrap.fill(str(name), _LABEL_WIDTH, max_lines=3, placeholder="…")
    ax.text(*_to_xy(position), style.escape_text(label), ha=horizontal, va=vertical)


def _add_edge_legend(ax: Axes, ci_level: float, show_all: bool) -> None:
    handles = [
        Line2D([], [], linewidth=2, label="positive", **_POSITIVE_STYLE),
        Line2D([], [], linewidth=2, label="negative", **_NEGATIVE_STYLE),
    ]
    note = f"{'pale' if show_all else 'omitted'}: the {100 * ci_level:g}% credible interval includes zero"
    options: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "ncols": 2}
    ax.legend(handles=handles, title=note, loc="upper center", bbox_to_anchor=(0.5, 0), **options)


def _to_xy(position: complex) -> tuple[float, float]:
    return position.real, position.imag
