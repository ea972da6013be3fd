"""The table of copula families. A new family needs a kernel and one row of `FAMILIES`.

In the time-series models it also needs a log density in stan/include/copulas/, and a link in that row.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from dcvar.copulas import links
from dcvar.copulas.coordinates import UNIT_COORDINATE, Coordinate
from dcvar.copulas.kernels.archimedean import Clayton, Frank, Gumbel, Tawn
from dcvar.copulas.kernels.base import Kernel, Reflected
from dcvar.copulas.kernels.elliptical import Gaussian, StudentT
from dcvar.copulas.kernels.multivariate import MultivariateGaussian, MultivariateIndependence, MultivariateStudentT
from dcvar.copulas.kernels.normal_mode import NormalMode
from dcvar.copulas.kernels.simple import AMH, FGM, Comonotone, Independence
from dcvar.copulas.validation import NON_NEGATIVE, UNIT, Range


@dataclass(frozen=True)
class Parameter:
    """A parameter's valid range, and the coordinate in which it is estimated."""

    range: Range
    coordinate: Coordinate


@dataclass(frozen=True)
class FamilyDefinition:
    """Everything that the package knows about a family besides its formulas."""

    kernel: Callable[..., Kernel]
    # The first parameter sets the strength of dependence; any others are shape parameters.
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    # Initial coordinates of the shape parameters, each with the factor by which it scales Kendall's tau.
    initial_shapes: Mapping[tuple[float, ...], float] = field(default_factory=lambda: {(): 1.0})
    multivariate_kernel: Callable[..., Kernel] | None = None  # for a `dimension` above 2
    aliases: tuple[str, ...] = ()
    signed: bool = False  # reflecting a variable only negates the first parameter
    has_density: bool = True
    is_decreasing: bool = False  # the dependence is negative, with no parameter to say so
    is_independent_at_zero: bool = True  # at the first coordinate's 0, whatever the other parameters
    unidentified_folds: tuple[str, ...] = ()
    is_compared_folded: bool = False  # `compare` folds it by default
    compared_submodels: tuple[Mapping[str, float], ...] = ()  # values of `fixed` that `compare` adds
    # The time-series models take a family that has a link, and fold one that has a folded link.
    link: links.Link | None = None
    folded_link: links.Link | None = None
    stan_code: int | None = None  # its number in stan/include/copulas/dispatch.stan


def _clip_initial_value(theta: float) -> float:
    return max(-0.9, min(theta, 0.9))


# The coordinates end at a Kendall's tau of about 0.99.
CORRELATION = Parameter(
    Range(-1, 1, open=True), Coordinate(-5, 5, np.tanh, lambda tau: math.atanh(math.sin(math.pi / 2 * tau)))
)
DEGREES_OF_FREEDOM = Parameter(Range(0, np.inf, open=True), Coordinate(1 / 200, 1, np.reciprocal))
CLAYTON_THETA = Parameter(
    NON_NEGATIVE, Coordinate(0, math.log(201), np.expm1, lambda tau: math.log1p(2 * max(tau, 0) / (1 - tau)))
)
GUMBEL_THETA = Parameter(Range(1, np.inf), Coordinate(0, math.log(100), np.exp, lambda tau: -math.log1p(-tau)))
FRANK_THETA = Parameter(
    Range(-np.inf, np.inf),
    Coordinate(-5.3, 5.3, lambda x: 4 * np.sinh(x), lambda tau: (2.26 - abs(tau) / 3) * math.atanh(tau)),
)
AMH_THETA = Parameter(Range(-1, 1), Coordinate(-1, 1, from_tau=lambda tau: _clip_initial_value(4 * tau)))
FGM_THETA = Parameter(Range(-1, 1), Coordinate(-1, 1, from_tau=lambda tau: _clip_initial_value(4.5 * tau)))
MODE_THETA = Parameter(Range(-1, 1), Coordinate(-1, 1, from_tau=lambda tau: tau))
TAWN_PSI = Parameter(UNIT, UNIT_COORDINATE)

FAMILIES = {
    "independence": FamilyDefinition(
        Independence, multivariate_kernel=MultivariateIndependence, unidentified_folds=("f1", "f2", "f3")
    ),
    "comonotone": FamilyDefinition(Comonotone, has_density=False),
    "countermonotone": FamilyDefinition(
        lambda: Reflected(Comonotone(), False, True), has_density=False, is_decreasing=True
    ),
    "gaussian": FamilyDefinition(
        Gaussian,
        {"rho": CORRELATION},
        multivariate_kernel=MultivariateGaussian,
        signed=True,
        is_compared_folded=True,
        link=links.CORRELATION_LINK,
        folded_link=links.POSITIVE_CORRELATION_LINK,
        stan_code=1,
    ),
    "t": FamilyDefinition(
        StudentT,
        {"rho": CORRELATION, "nu": DEGREES_OF_FREEDOM},
        initial_shapes={(0.15,): 1.0},
        multivariate_kernel=MultivariateStudentT,
        aliases=("student_t",),
        signed=True,
        is_independent_at_zero=False,
        is_compared_folded=True,
        link=links.CORRELATION_LINK,
        stan_code=2,
    ),
    "clayton": FamilyDefinition(
        Clayton,
        {"theta": CLAYTON_THETA},
        is_compared_folded=True,
        link=links.CLAYTON_LINK,
        folded_link=links.CLAYTON_LINK,
        stan_code=3,
    ),
    "gumbel": FamilyDefinition(
        Gumbel,
        {"theta": GUMBEL_THETA},
        is_compared_folded=True,
        link=links.GUMBEL_LINK,
        folded_link=links.GUMBEL_LINK,
        stan_code=4,
    ),
    "frank": FamilyDefinition(
        Frank,
        {"theta": FRANK_THETA},
        signed=True,
        is_compared_folded=True,
        link=links.FRANK_LINK,
        folded_link=links.POSITIVE_FRANK_LINK,
        stan_code=5,
    ),
    "amh": FamilyDefinition(AMH, {"theta": AMH_THETA}, link=links.BOUNDED_LINK, stan_code=6),
    "fgm": FamilyDefinition(
        FGM, {"theta": FGM_THETA}, signed=True, unidentified_folds=("f1", "f2"), link=links.BOUNDED_LINK, stan_code=7
    ),
    "tawn": FamilyDefinition(
        Tawn,
        {"theta": GUMBEL_THETA, "psi1": TAWN_PSI, "psi2": TAWN_PSI},
        initial_shapes={
            (psi1, psi2): psi1 * psi2 / (psi1 + psi2 - psi1 * psi2)
            for psi1, psi2 in [(0.9, 0.9), (0.6, 0.6), (0.6, 0.9), (0.9, 0.6), (0.25, 0.9), (0.9, 0.25)]
        },
        compared_submodels=({"psi1": 1}, {"psi2": 1}),
    ),
    "normal_mode": FamilyDefinition(NormalMode, {"theta": MODE_THETA}, link=links.BOUNDED_LINK, stan_code=8),
    "extended_normal_mode": FamilyDefinition(NormalMode, {"theta": MODE_THETA}),
}
MULTIVARIATE_NAMES = tuple(name for name, definition in FAMILIES.items() if definition.multivariate_kernel)
ALIASES = {alias: name for name, definition in FAMILIES.items() for alias in definition.aliases}
