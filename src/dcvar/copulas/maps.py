"""The maps f that fold a copula, and the measure-preserving functions g that they define.

A map has f(1) = 1 and slopes in [0, 1]. Its left branch l(v) = f(v) - v falls from the fulcrum f(0) to 0.
The underscored methods of `FoldMap` are the interface within this package, which users do not call.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dcvar.copulas.probability import TINY, Array, ExactProbability, Probability
from dcvar.copulas.validation import NON_NEGATIVE, UNIT, Range, to_floats, to_probability
from dcvar.errors import DataError

SLOPE_TOLERANCE = 1e-6  # published estimates on a boundary exceed it by their rounding


class FoldMap:
    """The base class of the maps by which a copula is folded."""

    knots: Array = ()  # where the slope jumps

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        """l(v) and 1 - f(v), each over 1 - v. They sum to 1, and stay accurate as v nears 1."""
        raise NotImplementedError

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        """f'(v) and 1 - f'(v)."""
        raise NotImplementedError

    def _validate_parameters(self) -> None:
        """Raise a DataError unless f(1) = 1 and every slope is in [0, 1]."""

    @property
    def fulcrum(self) -> Array:
        """The value f(0), at which g is 0."""
        return self.f(0.0)

    def f(self, v: ArrayLike) -> Array:
        """
        Evaluate the map.

        Parameters
        ----------
        v : array_like
            Values in [0, 1].

        Returns
        -------
        numpy.ndarray
            The values f(v).
        """
        self._validate_parameters()
        point = to_probability(to_floats(v, "v"), "v")
        with np.errstate(all="ignore"):
            return point.p + point.q * self._compute_shares(point)[0]

    def g(self, x: ArrayLike) -> Array:
        """
        Evaluate the V-shaped, measure-preserving inverse of both branches.

        Parameters
        ----------
        x : array_like
            Values in [0, 1].

        Returns
        -------
        numpy.ndarray
            The values g(x), which are uniform if x is.
        """
        self._validate_parameters()
        with np.errstate(all="ignore"):
            return np.clip(self._invert_branches(UNIT.validate_values(x, "x")), 0, 1)

    def _invert_branches(self, x: Array) -> Array:
        """Bisect on f to the right of the fulcrum, and on l to its left."""
        is_right = x >= self.fulcrum
        v = np.full(np.shape(is_right), 0.5)
        for exponent in range(2, 54):
            left_branch = (1 - v) * self._compute_shares(ExactProbability(v))[0]
            is_below_root = np.where(is_right, left_branch + v < x, left_branch >= x)
            step = 0.5**exponent
            v += np.where(is_below_root, step, -step)
        return v


def _check_slopes(formula: str, *slopes: Array) -> None:
    for end, slope in enumerate(slopes):
        Range(-SLOPE_TOLERANCE, 1 + SLOPE_TOLERANCE).validate_values(slope, f"the slope of {formula} at v = {end}")


@dataclass(frozen=True)
class F1(FoldMap):
    """
    The linear map f(v) = (v + c) / (1 + c), whose g is piecewise linear.

    Parameters
    ----------
    c : float
        At least 0. The fulcrum is c / (1 + c).
    """

    c: Array
    parameters: ClassVar = ("c",)

    def _validate_parameters(self) -> None:
        NON_NEGATIVE.validate_values(self.c, "c of the map f1")

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        return self.c / (1 + self.c), 1 / (1 + self.c)

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        return self._compute_shares(v)[::-1]

    def _invert_branches(self, x: Array) -> Array:
        right = x * (1 + self.c) - self.c
        return np.where(right >= 0, right, -right / self.c)


@dataclass(frozen=True)
class F2(FoldMap):
    """
    The quadratic map f(v) = a v^2 + (1 - a - c) v + c.

    Parameters
    ----------
    a : float
        The curvature. Both c + a and c - a must be in [0, 1].
    c : float
        The fulcrum.
    """

    a: Array
    c: Array
    parameters: ClassVar = ("a", "c")

    def _validate_parameters(self) -> None:
        _check_slopes("f2(v) = a v^2 + (1 - a - c) v + c", 1 - self.a - self.c, 1 + self.a - self.c)

    def _compute_end_complements(self) -> tuple[Array, Array]:
        """1 - f' at 0 and at 1."""
        return np.clip(self.c + self.a, 0, 1), np.clip(self.c - self.a, 0, 1)

    @staticmethod
    def _interpolate_ends(v: Probability, start: Array, end: Array) -> tuple[Array, Array]:
        return v.q * start + v.p * end, v.q * (1 - start) + v.p * (1 - end)

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        start, end = self._compute_end_complements()
        return self._interpolate_ends(v, (start + end) / 2, end)

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        return self._interpolate_ends(v, *self._compute_end_complements())[::-1]

    def _invert_branches(self, x: Array) -> Array:
        d = x - self.c
        complement = self._compute_end_complements()[0]
        b = np.where(d >= 0, 1 - complement, complement)
        return 2 * np.abs(d) / (b + np.sqrt(np.maximum(b * b + 4 * self.a * d, 0)) + TINY)


@dataclass(frozen=True)
class F3(FoldMap):
    """
    The power map f(v) = ((v + c) / (1 + c))^a.

    Parameters
    ----------
    a : float
        The exponent, at least 0. The slopes at v = 0 and v = 1 must be at most 1.
    c : float
        The offset, at least 0.
    """

    a: Array
    c: Array
    parameters: ClassVar = ("a", "c")

    def _validate_parameters(self) -> None:
        a = NON_NEGATIVE.validate_values(self.a, "a of the map f3")
        c = NON_NEGATIVE.validate_values(self.c, "c of the map f3")
        with np.errstate(all="ignore"):
            start = np.where(a == 0, 0, a / (1 + c) * (c / (1 + c)) ** (a - 1))
        _check_slopes("f3(v) = ((v + c) / (1 + c))^a", start, a / (1 + c))

    def _log_base(self, v: Probability) -> Array:
        decrement = np.maximum(v.q, 1e-200) / (1 + self.c)
        return np.where(decrement < 0.5, np.log1p(-decrement), np.log((v.p + self.c + TINY) / (1 + self.c)))

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        right = np.minimum(-np.expm1(self.a * self._log_base(v)) / np.maximum(v.q, 1e-200), 1)
        return 1 - right, right

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        slope = np.minimum(self.a / (1 + self.c) * np.exp((self.a - 1) * self._log_base(v)), 1)
        return slope, 1 - slope


@dataclass(frozen=True)
class Polyline(FoldMap):
    """
    A piecewise linear map.

    Parameters
    ----------
    points : sequence of (float, float)
        The pairs (v, f(v)), from v = 0 to the point (1, 1), with slopes in [0, 1].
    """

    points: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        points = UNIT.validate_values(self.points, "each coordinate of a polyline's points")
        if points.ndim != 2 or points.shape[1] != 2 or points[0, 0] != 0 or tuple(points[-1]) != (1, 1):
            raise DataError("a polyline needs pairs (v, f(v)) that run from v = 0 to the point (1, 1)")
        _check_steps(*points.T)
        distinct = points[np.append(np.diff(points[:, 0]) > 1e-14, True)]
        object.__setattr__(self, "points", tuple(map(tuple, distinct.tolist())))
        object.__setattr__(self, "knots", distinct[1:-1, 0])

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        grid, values = np.transpose(self.points)
        right = np.clip(np.interp(v.q, 1 - grid[::-1], 1 - values[::-1]) / v.q, 0, 1)
        right = np.where(v.p >= grid[-2], self._compute_slopes(v)[0], right)
        return 1 - right, right

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        run, rise = np.diff(self.points, axis=0).T
        slope = np.clip(rise / run, 0, 1)[np.searchsorted(self.knots, v.p, side="right")]
        return slope, 1 - slope


def _check_steps(v: Array, f: Array) -> None:
    run = np.diff(v)
    rise = np.diff(f)
    invalid = np.flatnonzero(~((rise >= -1e-12) & (rise <= run + 1e-12)))
    if invalid.size:
        i = invalid[0]
        raise DataError(
            f"a map's slope must stay in [0, 1], but from v = {v[i]:.6g} to {v[i + 1]:.6g} "
            f"it goes from {f[i]:.6g} to {f[i + 1]:.6g}"
        )


@dataclass(frozen=True)
class CustomMap(FoldMap):
    """
    A map given as a function, which is validated on a grid.

    Parameters
    ----------
    function : callable
        The vectorized map, with f(1) = 1 and slopes in [0, 1].
    slope : callable, optional
        Its derivative. By default it is approximated by finite differences.
    """

    function: Callable[[Array], Array]
    slope: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        v = np.linspace(0, 1, 8193)
        try:
            f = np.broadcast_to(self.function(v), v.shape)
        except (TypeError, ValueError) as error:
            raise DataError(f"a map must take an array and return one (np.minimum, not min): {error}") from error
        if not abs(f[-1] - 1) <= 1e-12:
            raise DataError(f"a map must have f(1) = 1, but f(1) is {f[-1]:.10g}")
        _check_steps(v, f)
        if self.slope is not None:
            integral = f[0] + np.cumsum(self.slope((v[1:] + v[:-1]) / 2) * np.diff(v))
            if not np.abs(integral - f[1:]).max() < 1e-3:
                raise DataError("`slope` is not the derivative of the map; correct it or leave it out")

    def _compute_shares(self, v: Probability) -> tuple[Array, Array]:
        # Near 1 the quotient is the mean slope, which the slope half-way gives more accurately.
        quotient = np.clip((1 - self.function(v.p)) / v.q, 0, 1)
        right = np.where(v.q < 1e-6, self._compute_slopes(ExactProbability(1 - v.q / 2))[0], quotient)
        return 1 - right, right

    def _compute_slopes(self, v: Probability) -> tuple[Array, Array]:
        if self.slope is not None:
            slope = self.slope(v.p)
        else:
            low = np.maximum(v.p - 1e-6, 0)
            high = np.minimum(v.p + 1e-6, 1)
            slope = (self.function(high) - self.function(low)) / (high - low)
        slope = np.clip(slope, 0, 1)
        return slope, 1 - slope


def doubling_map() -> tuple[FoldMap, ...]:
    """
    Build the two folds whose g is 2x mod 1.

    Returns
    -------
    tuple of FoldMap
        The maps, to pass as `fold`.
    """
    return Polyline([(0, 0.5), (0.5, 0.5), (1, 1)]), F1(1.0)


def scarsini_venetoulias(beta: float, gamma: float, delta: float, epsilon: float, zeta: float) -> tuple[FoldMap, ...]:
    """
    Build the three folds whose g is the Scarsini-Venetoulias function.

    That function is piecewise linear through (0, 0), (beta, H), (gamma, 1), (delta, H), (epsilon, 1),
    (zeta, H) and (1, 0), where H = 1 - zeta + beta.

    Parameters
    ----------
    beta, gamma, delta, epsilon, zeta : float
        The knots, in non-decreasing order within [0, 1].

    Returns
    -------
    tuple of FoldMap
        The maps, to pass as `fold`.
    """
    if not 0 <= beta <= gamma <= delta <= epsilon <= zeta <= 1:
        raise DataError("the Scarsini-Venetoulias function needs 0 <= beta <= gamma <= delta <= epsilon <= zeta <= 1")
    inner = epsilon - gamma
    outer = zeta - beta
    return (
        Polyline([(0, delta), (inner, epsilon), (outer, zeta), (1, 1)]),
        Polyline([(0, inner), (outer, outer), (1, 1)]),
        Polyline([(0, 1), (1, 1)]),
    )
