"""The bounded coordinates in which parameters are estimated, and those of the named fold maps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from dcvar.copulas.maps import F1, F2, F3
from dcvar.copulas.probability import Array


@dataclass(frozen=True)
class Coordinate:
    """An interval on which the log likelihood is nearly quadratic.

    The coordinate of a copula's first parameter is 0 at independence.
    """

    low: float
    high: float
    to_parameter: Callable[[Array], Array] = lambda x: x
    from_tau: Callable[[float], float] = lambda tau: 0.0  # the initial value, from Kendall's tau


UNIT_COORDINATE = Coordinate(0, 1)


@dataclass(frozen=True)
class MapDefinition:
    """A fold map with free parameters."""

    map_class: type[F1 | F2 | F3]
    coordinates: tuple[Coordinate, ...]
    to_parameters: Callable[..., tuple[Array, ...]]  # takes one argument for each coordinate
    from_fulcrum: Callable[[float], tuple[float, ...]]  # the initial coordinates


def _invert_exprel(y: Array) -> Array:
    """The t at which (e^t - 1) / t = y. Its log is convex, so Newton's method descends to it."""
    t = 2 * np.log(y)
    for _ in range(100):
        slope = np.where(np.abs(t) < 1e-4, 0.5, -1 / np.expm1(-t) - 1 / t)
        step = np.log(special.exprel(t) / y) / slope
        t = t - step
        if np.all(np.abs(step) <= 1e-11 * (1 + np.abs(t))):
            break
    return t


def _to_f2_parameters(slope_at_0: Array, slope_at_1: Array) -> tuple[Array, Array]:
    return (slope_at_1 - slope_at_0) / 2, 1 - (slope_at_0 + slope_at_1) / 2


def _to_f3_parameters(fulcrum: Array, fraction: Array) -> tuple[Array, Array]:
    """The valid (a, c) are not a convex set, but for each fulcrum t = log(1 + 1/c) has one interval."""
    minus_log = -np.log(fulcrum)
    high, minus_low = _invert_exprel(np.array([1 / (fulcrum * minus_log), 1 / minus_log]))
    low = np.maximum(-minus_low, 1e-6)  # t = 0 is the limit of infinite a and c
    t = low + fraction * (high - low)
    return minus_log / t, 1 / np.expm1(t)


MAPS = {
    "f1": MapDefinition(
        F1,
        coordinates=(Coordinate(0, 1 - 1e-6),),
        to_parameters=lambda fulcrum: (fulcrum / (1 - fulcrum),),
        from_fulcrum=lambda fulcrum: (fulcrum,),
    ),
    "f2": MapDefinition(
        F2,
        coordinates=(UNIT_COORDINATE, UNIT_COORDINATE),
        to_parameters=_to_f2_parameters,
        from_fulcrum=lambda fulcrum: (1 - fulcrum, 1 - fulcrum),
    ),
    "f3": MapDefinition(
        F3,
        coordinates=(Coordinate(1e-3, 1 - 1e-3), UNIT_COORDINATE),
        to_parameters=_to_f3_parameters,
        from_fulcrum=lambda fulcrum: (fulcrum, 0.5),
    ),
}
