"""Measures of association, by quadrature where a family has no closed form."""

from collections.abc import Callable

import numpy as np

from dcvar.copulas.kernels.base import Kernel
from dcvar.copulas.probability import Array, from_closed_interval
from dcvar.copulas.quadrature import build_panel_rule

# A measure is offset + factor * integral, listed as (offset, factor, integrand).
# Spearman's rho is integrated by parts.
SQUARE_INTEGRALS = {
    "kendall_tau": (1, -4, lambda kernel, u, v: kernel.h1(u, v).p * kernel.h2(u, v).p),
    "spearman_rho": (-3, 12, lambda kernel, u, v: u.q * kernel.h1(u, v).p),
    "schweizer_wolff": (0, 12, lambda kernel, u, v: np.abs(kernel.cdf(u, v) - u.p * v.p)),
    "chatterjee_xi": (-2, 6, lambda kernel, u, v: kernel.h1(u, v).p ** 2),
    "chatterjee_xi_transposed": (-2, 6, lambda kernel, u, v: kernel.h2(u, v).p ** 2),
}
DIAGONAL_INTEGRALS = {
    "gini_gamma": (-2, 4, lambda kernel, u: kernel.cdf(u, u) + kernel.cdf(u, u.to_complement())),
    "footrule": (-2, 6, lambda kernel, u: kernel.cdf(u, u)),
}


def _integrate_square(kernel: Kernel, integrand: Callable[..., Array]) -> float:
    """Panels end where the mass concentrates, so strong dependence costs no accuracy."""
    total = 0.0
    v_nodes, v_weights = build_panel_rule(np.unique([0, *kernel.list_knots(), 1]), 32)
    for rows in np.array_split(np.arange(v_nodes.size), v_nodes.size // 64 + 1):
        v = from_closed_interval(v_nodes[rows, None])
        edges = [np.broadcast_to(edge, v.p.shape) for edge in (0.0, *kernel.locate_ridges(v), 1.0)]
        u_nodes, u_weights = build_panel_rule(np.sort(np.hstack(edges)), 32)
        values = integrand(kernel, from_closed_interval(u_nodes), v)
        total += v_weights[rows] @ (u_weights * values).sum(axis=1)
    return total


def integrate_measure(kernel: Kernel, measure: str) -> float:
    """A measure of association of a kernel with scalar parameters."""
    if measure in SQUARE_INTEGRALS:
        offset, factor, integrand = SQUARE_INTEGRALS[measure]
        return offset + factor * _integrate_square(kernel, integrand)
    offset, factor, diagonal_integrand = DIAGONAL_INTEGRALS[measure]
    nodes, weights = build_panel_rule(np.linspace(0, 1, 65), 12)
    return offset + factor * weights @ diagonal_integrand(kernel, from_closed_interval(nodes))
