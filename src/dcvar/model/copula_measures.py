"""Measures of dependence for arrays of z and of a copula's shape parameters.

Most have no closed form, and a path needs millions of values. So each is computed once on a Chebyshev grid over the
range of all the parameters, and interpolated. On that grid z is replaced by an approximation of Kendall's tau.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from dcvar.copulas import Copula, Family
from dcvar.copulas.links import Link
from dcvar.model.copula_shapes import ShapeTransform, ShapeValues

METHODS = {"kendall": "kendall_tau", "spearman": "spearman_rho", "schweizer_wolff": "schweizer_wolff"}
_TAU_NODE_COUNT, _SHAPE_NODE_COUNT = 10, 12
_GRID_INTERVAL_COUNT = 32  # along each axis of the grid on which a fold's CDF is summed


def compute_dependence_measure(
    family: Family, link: Link, transform: ShapeTransform, measure: str, z: np.ndarray, constants: ShapeValues
) -> np.ndarray:
    """The constants have the draws along their only axis, and z along its last."""
    if family.monotone and measure == "schweizer_wolff" and family.name != "t":  # C(u, v) - u v has one sign
        return np.abs(compute_dependence_measure(family, link, transform, "spearman", z, constants))
    if not family.fold and family.name != "frank":  # whose closed forms are integrals
        params = {family.parameters[0]: link.to_parameter(z), **constants}
        with np.errstate(all="ignore"):
            closed_form = family.build_kernel(params).compute_closed_form(METHODS[measure])
            if closed_form is not None:
                return closed_form + 0 * z  # with the shape of z, and NaN where z is

    weights = np.ones((1, 1))  # (product of Chebyshev polynomials, draw)
    for coordinate in transform.to_box(constants):
        polynomials = chebyshev.chebvander(2 * coordinate - 1, _SHAPE_NODE_COUNT - 1).T
        weights = (weights[:, None] * polynomials).reshape(-1, len(coordinate))
    coefficients = _fit_chebyshev_series(family, link, transform, measure).reshape(_TAU_NODE_COUNT, -1) @ weights
    tau = np.exp(z) / (2 + np.exp(z)) if link.positive else np.arctan(np.sinh(z)) * 2 / np.pi
    ratio = chebyshev.chebval(2 * np.abs(tau) - 1, coefficients, tensor=False)
    return ratio * _get_leading_factor(family, measure, tau)


def _get_leading_factor(family: Family, measure: str, tau: np.ndarray) -> np.ndarray | float:
    """Return a factor with the measure's sign, which keeps it exactly 0 at independence. A t is never independent."""
    return 1.0 if (family.name, measure) == ("t", "schweizer_wolff") else tau


@lru_cache(maxsize=64)
def _fit_chebyshev_series(family: Family, link: Link, transform: ShapeTransform, measure: str) -> np.ndarray:
    """Return the coefficients (approximate |tau|, *shape parameters) of the measure over its leading factor."""
    node_counts = [_TAU_NODE_COUNT, *[_SHAPE_NODE_COUNT] * len(transform.names)]
    tau, *box = np.meshgrid(*((chebyshev.chebpts1(count) + 1) / 2 for count in node_counts), indexing="ij")
    z = np.log(2 * tau / (1 - tau)) if link.positive else np.arcsinh(np.tan(np.pi / 2 * tau))
    params = dict(zip(family.parameters, (link.to_parameter(z), *transform.from_box(*box)), strict=True))
    if family.fold:
        copula = family(**{name: values[..., None, None] for name, values in params.items()})
        measures = _compute_checkerboard_measure(copula, measure)
    else:
        measures = getattr(family(**params), METHODS[measure])()
    coefficients = measures / _get_leading_factor(family, measure, tau)
    for axis, count in enumerate(node_counts):
        inverse_basis = np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(count), count - 1))
        coefficients = np.moveaxis(np.tensordot(inverse_basis, coefficients, (1, axis)), 0, axis)
    return coefficients


def _compute_checkerboard_measure(copula: Copula, measure: str) -> np.ndarray:
    """Return the measure of the copula's checkerboard approximation, with Richardson extrapolation from two grids."""
    fine_grid = np.linspace(0, 1, _GRID_INTERVAL_COUNT + 1)
    fine_cdf = copula.cdf(fine_grid[:, None], fine_grid)

    def sum_over_grid(stride: int) -> np.ndarray:
        cdf, grid = fine_cdf[..., ::stride, ::stride], fine_grid[::stride]
        if measure == "kendall":
            vertex_sums = cdf[..., 1:, 1:] + cdf[..., 1:, :-1] + cdf[..., :-1, 1:] + cdf[..., :-1, :-1]
            masses = np.diff(np.diff(cdf, axis=-1), axis=-2)
            return (masses * vertex_sums).sum(axis=(-2, -1)) - 1
        difference = cdf - grid[:, None] * grid
        integrand = difference if measure == "spearman" else np.abs(difference)
        return 12 * integrand.sum(axis=(-2, -1)) * grid[1] ** 2

    return (4 * sum_over_grid(1) - sum_over_grid(2)) / 3
