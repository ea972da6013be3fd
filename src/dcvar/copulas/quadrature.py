"""Quadrature rules for integrals over the unit interval."""

from functools import cache

import numpy as np

from dcvar.copulas.probability import Array


@cache
def build_unit_rule(n: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights."""
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes + 1) / 2, weights / 2


@cache
def build_logit_rule(n: int) -> tuple[Array, Array]:
    """The logits of tanh-sinh nodes, and their weights, for integrands that are singular at the ends."""
    t, step = np.linspace(-3.1, 3.1, n, retstep=True)
    logit = np.pi * np.sinh(t)
    return logit, step * np.pi * np.cosh(t) / (2 + 2 * np.cosh(logit))


def build_panel_rule(edges: Array, n: int) -> tuple[Array, Array]:
    """n nodes between each pair of edges (the last axis), concentrated at the edges by a smoothstep."""
    t, weights = build_unit_rule(n)
    start = edges[..., :-1, None]
    width = np.diff(edges)[..., None]
    shape = (*edges.shape[:-1], -1)
    nodes = start + width * t * t * (3 - 2 * t)
    scaled_weights = width * 6 * t * (1 - t) * weights
    return nodes.reshape(shape), scaled_weights.reshape(shape)
