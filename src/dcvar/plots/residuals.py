"""A fit's residuals on the copula's scale, against the contours of its copula."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes

from dcvar import copulas
from dcvar._keywords import define_keywords
from dcvar.checks.residuals import RESIDUAL_DRAW_COUNT, compute_residual_scores, mark_complete_transitions
from dcvar.inference.block import Block
from dcvar.model.support import require_two_variables
from dcvar.plots.keyword_docs import KEYWORD_DOCS
from dcvar.plots.style import resolve_axes, set_heading
from dcvar.results.columns import Columns, collect_fit_columns
from dcvar.results.fitted_model import FittedModel, thin_fit, validate_fit

_COMPONENT_COUNT = 16


@dataclass(frozen=True)
class _CopulaMixture:
    """An equal mixture of copulas, with as much of `Copula` as its plot reads."""

    components: copulas.Copula  # parameters of shape (component, 1, 1)
    shape = ()

    @property
    def family(self) -> copulas.Family:
        return self.components.family

    def pdf(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.components.pdf(u, v).mean(axis=0)

    def curve(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the curve of the component with the median turning point."""
        middle = np.argsort(self.components.turning_point.ravel())[_COMPONENT_COUNT // 2]
        return self.family(**{name: p[middle, 0, 0] for name, p in self.components.params.items()}).curve(x)


def build_fitted_copula(fit: FittedModel) -> _CopulaMixture:
    """Return the copula averaged over the complete transitions, the states and the draws, by quantiles of z."""
    thinned_fit = thin_fit(fit, RESIDUAL_DRAW_COUNT)
    is_complete = mark_complete_transitions(fit)

    def get_z_and_weights(block: Block) -> Columns:
        z = block.predictive.z
        shape = (len(block.weights), block.transitions.stop - block.transitions.start, z.shape[-1])
        columns = {"z": z, "weight": block.weights}
        return {name: np.broadcast_to(x, shape).swapaxes(0, 1) for name, x in columns.items()}

    z, weight = (x[is_complete] for x in collect_fit_columns(thinned_fit, get_z_and_weights).values())
    order = np.argsort(z, axis=None)
    mass = np.cumsum(weight.ravel()[order])
    selected = order[np.searchsorted(mass, (np.arange(_COMPONENT_COUNT) + 0.5) / _COMPONENT_COUNT * mass[-1])]
    draws = (selected % z.shape[-1])[:, None, None]
    constants = {name: x[draws] for name, x in thinned_fit.posterior.copula_parameters.items()}
    return _CopulaMixture(fit.spec.dependence.copula.build_copula(z.ravel()[selected, None, None], constants))


@define_keywords(KEYWORD_DOCS)
def plot_residuals(fit: FittedModel, *, seed: int | None = None, ax: Any = None) -> Axes:
    """Plot the ranks of the two residuals under the contours of the fitted copula's density.

    Solid contours enclose regions of high density, and dashed ones regions of low density. A time-varying copula is
    averaged over time. A folded copula's curve is drawn too.

    Parameters
    ----------
    fit : Fit
        A fit of two variables.
    %(seed)s
    %(single_axes)s
    """
    validate_fit(fit)
    require_two_variables(fit.spec, "plot_residuals")
    points = copulas.pseudo_observations(compute_residual_scores(fit, seed), na_values=[])
    ax = resolve_axes(ax, (5.2, 4.6))
    labels = [f"rank of the residual of {name}" for name in fit.series.names]
    average = build_fitted_copula(fit)
    copulas.plot_observations(cast(copulas.Copula, average), points, labels, ax)
    ax.set_title("")
    set_heading(ax, f"Residuals and the fitted {average.family} copula")
    return ax
