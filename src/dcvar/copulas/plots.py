"""Plots of a copula's density, and of the observations under it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from dcvar.copulas.probability import Array
from dcvar.copulas.structure import Structure
from dcvar.errors import DataError, make_choice_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's blue and vermilion.
CONTOUR_COLOR = "#0072B2"
CURVE_COLOR = "#D55E00"
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 1.1, 1.25, 1.5, 2, 3, 5, 10])  # independence is 1


class Density(Protocol):
    """What the plots read of a `Copula`."""

    @property
    def family(self) -> Structure: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def pdf(self, u: Array, v: Array, /) -> Array: ...

    def curve(self, x: Array) -> tuple[Array, Array]: ...


def _ensure_axes(ax: Any, **options: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(5.6, 4.8), layout="constrained", subplot_kw=options)[1]


def _tabulate_density(copula: Density, n: int) -> tuple[Array, Array, Array]:
    if copula.shape:
        raise DataError("a plot needs one set of parameters, not arrays of them")
    nodes = np.linspace(0.002, 0.998, n)
    u, v = np.meshgrid(nodes, nodes)
    return u, v, copula.pdf(u, v)


def _annotate_axes(ax: Any, copula: Density, labels: Sequence[str]) -> Any:
    ax.set(xlim=(0, 1), ylim=(0, 1), title=str(copula.family))
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)
    if ax.name == "3d":
        return ax
    ax.set_aspect("equal")
    if copula.family.fold:
        ax.plot(*copula.curve(np.linspace(0, 1, 801)), color=CURVE_COLOR, linewidth=2, label="g")
    return ax


def plot_density(copula: Density, type: str, ax: Any) -> Any:
    if type == "surface":
        u, v, density = _tabulate_density(copula, 60)
        ax = _ensure_axes(ax, projection="3d")
        if ax.name != "3d":
            raise DataError('a surface needs axes made with projection="3d"')
        # A corner with tail dependence is unbounded, and would flatten all the rest.
        density_limit = min(density.max(), 2 * np.quantile(density, 0.99))
        ax.plot_surface(u, v, np.minimum(density, density_limit), cmap="viridis", rcount=60, ccount=60)
        label = "density" if density_limit == density.max() else f"density, clipped at {density_limit:.2g}"
        ax.set(zlim=(0, density_limit), zlabel=label)
    elif type == "contour":
        grid = _tabulate_density(copula, 201)
        ax = _ensure_axes(ax)
        from matplotlib import colormaps, colors

        palette = colormaps["viridis"]
        norm = colors.BoundaryNorm(LEVELS, palette.N, extend="both")
        bands = ax.contourf(*grid, levels=LEVELS, cmap=palette, norm=norm, extend="both")
        ax.figure.colorbar(bands, ax=ax, label="density", ticks=LEVELS, format="%g")
    else:
        raise make_choice_error("plot type", type, ("contour", "surface"))
    return _annotate_axes(ax, copula, ("u", "v"))


def plot_observations(copula: Density, points: Array, labels: Sequence[str], ax: Axes | None = None) -> Axes:
    """
    Plot points under a copula's density contours and, for a fold, its curve g.

    Parameters
    ----------
    copula : Copula
        A bivariate copula with scalar parameters.
    points : array_like of shape (n, 2)
        Points in the unit square, such as the result of `pseudo_observations`.
    labels : sequence of str
        The labels of the two axes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    u, v, density = _tabulate_density(copula, 201)
    ax = _ensure_axes(ax)
    size = np.clip(6000 / len(points), 1, 14)
    x, y = np.transpose(points)
    ax.scatter(x, y, s=size, color="0.35", alpha=0.55, linewidths=0, rasterized=size == 1)
    levels = LEVELS[(density.min() < LEVELS) & (density.max() > LEVELS)]
    if levels.size > 7:
        levels = levels[::2]
    if levels.size:
        styles = np.where(levels < 1, "dashed", "solid").tolist()
        lines = ax.contour(u, v, density, levels=levels, colors=CONTOUR_COLOR, linewidths=1, linestyles=styles)
        ax.clabel(lines, fmt="%g", fontsize=8)
    return _annotate_axes(ax, copula, labels)
