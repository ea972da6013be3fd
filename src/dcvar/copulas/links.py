"""The links from z, on the real line, to a family's first parameter, which the time-series models use.

stan/include/copulas/dispatch.stan has the same links. One prior on z means about the same dependence in every family:

- where dependence has either sign, Kendall's tau is near that of a Gaussian copula with rho = tanh(z);
- where it is only positive, tau is near exp(z) / (2 + exp(z)), which under a standard normal z is distributed
  much as the Gaussian copula's |tau| is;
- a family that allows only weak dependence takes the fraction tanh(z) of its range, as rho does.

A folded copula's parameter stays positive. A negative one gives the same copula with the map mirrored, so the
posterior would have two modes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Link:
    name: str  # z, as a formula in the parameter
    to_parameter: Callable[[np.ndarray], np.ndarray]
    to_z: Callable[[np.ndarray], np.ndarray]
    lower: float
    upper: float

    @property
    def positive(self) -> bool:
        """Whether the dependence is always positive."""
        return self.lower >= 0


def _build_log_link(name: str, factor: float, lower: float = 0) -> Link:
    return Link(
        name, lambda z: lower + factor * np.exp(z), lambda theta: np.log((theta - lower) / factor), lower, np.inf
    )


def _compute_positive_rho(z: np.ndarray) -> np.ndarray:
    fisher_z: np.ndarray = np.log1p(0.75 * np.exp(z))
    return np.tanh(fisher_z)


def _invert_positive_rho(rho: np.ndarray) -> np.ndarray:
    fisher_z: np.ndarray = np.arctanh(rho)
    return np.log(np.expm1(fisher_z) / 0.75)


CORRELATION_LINK = Link("atanh(rho)", np.tanh, np.arctanh, -1, 1)
BOUNDED_LINK = Link("atanh(theta)", np.tanh, np.arctanh, -1, 1)
CLAYTON_LINK = _build_log_link("log(theta)", 1)
GUMBEL_LINK = _build_log_link("log(2 (theta - 1))", 0.5, lower=1)
FRANK_LINK = Link("asinh(theta / 6)", lambda z: 6 * np.sinh(z), lambda theta: np.arcsinh(theta / 6), -np.inf, np.inf)
POSITIVE_FRANK_LINK = _build_log_link("log(theta / 3)", 3)
POSITIVE_CORRELATION_LINK = Link("log(expm1(atanh(rho)) / 0.75)", _compute_positive_rho, _invert_positive_rho, 0, 1)
