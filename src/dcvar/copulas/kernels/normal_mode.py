"""Fukumoto's normal mode copula and Chesneau's extension, in any dimension.

C = prod(u) + theta prod(g(u)), where each coordinate has a mode function
g(u) = sin(kappa pi u)^p / (p kappa pi).
"""

import math
from dataclasses import dataclass

import numpy as np

from dcvar.copulas.kernels.base import ClosedForms, Kernel, Shape
from dcvar.copulas.probability import TINY, Array, ExactProbability, Logit, Probability
from dcvar.copulas.quadrature import build_logit_rule


@dataclass(frozen=True)
class ModeFunction:
    """g(u) = sin(kappa pi u)^p / (p kappa pi)."""

    kappa: int
    p: float = 1

    @property
    def max_slope(self) -> float:
        """The largest |g'|."""
        return math.sqrt((1 - 1 / self.p) ** (self.p - 1) / self.p)

    @property
    def is_nonnegative(self) -> bool:
        return self.kappa == 1 or self.p % 2 == 0

    @property
    def parity(self) -> int:
        """g(1 - u) / g(u)."""
        return -1 if self.kappa % 2 == 0 and self.p % 2 == 1 else 1

    @property
    def absolute_area(self) -> float:
        ratio = math.exp(math.lgamma((self.p + 1) / 2) - math.lgamma(self.p / 2 + 1))
        return ratio / (self.p * self.kappa * math.pi**1.5)

    @property
    def area(self) -> float:
        if self.is_nonnegative:
            return self.absolute_area
        # Successive half periods cancel.
        return self.absolute_area / self.kappa if self.kappa % 2 else 0.0

    def _reduce_angle(self, u: Probability) -> tuple[Array, Array]:
        """kappa pi u as an angle in [-pi/2, pi/2] plus a multiple of pi, and whether that multiple is odd."""
        turns = self.kappa * np.where(u.p > 0.5, -u.q, u.p)
        half_turns = np.rint(turns)
        angle = np.pi * (turns - half_turns)
        half_turns = np.where(u.p > 0.5, half_turns + self.kappa, half_turns)
        return angle, half_turns % 2 == 1

    def compute_value(self, u: Probability) -> Array:
        angle, is_odd = self._reduce_angle(u)
        return np.sin(np.where(is_odd, -angle, angle)) ** self.p / (self.p * self.kappa * np.pi)

    def compute_slope_weights(self, u: Probability) -> tuple[Array, Array]:
        """(1 + s) / 2 and (1 - s) / 2, for s = g' / max|g'|. With p = 1 each is accurate near its zeros."""
        angle, is_odd = self._reduce_angle(u)
        if self.p == 1:
            small = np.sin(angle / 2) ** 2
            return np.where(is_odd, small, 1 - small), np.where(is_odd, 1 - small, small)
        sign = np.where(is_odd, -1.0, 1.0)
        s = np.clip((sign * np.sin(angle)) ** (self.p - 1) * sign * np.cos(angle) / self.max_slope, -1, 1)
        return (1 + s) / 2, (1 - s) / 2

    def compute_mean_slope_weights(self, x: Array) -> tuple[Array, Array]:
        """The means of `compute_slope_weights` over [0, x]."""
        angle = self.kappa * np.pi * np.maximum(x, TINY)
        down = (1 - np.sin(angle) ** self.p / (self.p * angle * self.max_slope)) / 2
        if self.p == 1:
            series = angle**2 * np.polyval([-1 / 725760, 1 / 10080, -1 / 240, 1 / 12], angle**2)
            down = np.where(angle < 0.1, series, down)
        return 1 - down, down


@dataclass
class NormalMode(Kernel):
    theta: Array
    modes: tuple[ModeFunction, ...]

    def _compute_density_bounds(self, points: tuple[Probability, ...]) -> tuple[Array, Array]:
        """The density where the next coordinate's slope is highest and lowest; no term is negative."""
        amplitude = np.clip(self.theta * math.prod(mode.max_slope for mode in self.modes), -1, 1)
        high = 1 + amplitude
        low = 1 - amplitude
        for mode, u in zip(self.modes, points, strict=False):
            up, down = mode.compute_slope_weights(u)
            high, low = high * up + low * down, high * down + low * up
        return high, low

    def cdf(self, *points: Probability) -> Array:
        values = (mode.compute_value(u) for mode, u in zip(self.modes, points, strict=True))
        return math.prod(u.p for u in points) + self.theta * math.prod(values)

    def logpdf(self, *points: Probability) -> Array:
        return np.log(self._compute_density_bounds(points)[0])

    def h1(self, u: Probability, v: Probability) -> Probability:
        # h1 / v is the mean density below v, and (1 - h1) / (1 - v) the mean density above it.
        high, low = self._compute_density_bounds((u,))
        mode = self.modes[1]
        below = mode.compute_mean_slope_weights(v.p)
        above = mode.compute_mean_slope_weights(v.q)[:: -mode.parity]
        lower, upper = (np.log(high * up + low * down + TINY) for up, down in (below, above))
        return Logit(v.logit + lower - upper)

    def locate_ridges(self, v: Probability) -> list[Array]:
        return list(np.arange(1, self.modes[0].kappa) / self.modes[0].kappa)

    def list_knots(self) -> list[float]:
        return list(np.arange(1, self.modes[1].kappa) / self.modes[1].kappa)

    def swap_arguments(self) -> Kernel:
        return NormalMode(self.theta, self.modes[::-1])

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        # Reflecting the last coordinate within its half period turns the density c into 2 - c. So keep a
        # uniform point with probability c / 2 and otherwise reflect it: exact, with no rejection.
        *first, last = points = rng.random((len(self.modes), *size))
        keep = 2 * rng.random(size) < self._compute_density_bounds(tuple(map(ExactProbability, points)))[0]
        kappa = self.modes[-1].kappa
        return *first, np.where(keep, last, (2 * np.floor(kappa * last) + 1) / kappa - last)

    def get_closed_forms(self) -> ClosedForms:
        a, b = self.modes
        theta = self.theta
        formulas: ClosedForms = {
            "schweizer_wolff": lambda: 12 * np.abs(theta) * a.absolute_area * b.absolute_area,
            "kendall_tau": lambda: 8 * theta * a.area * b.area,
            "spearman_rho": lambda: 12 * theta * a.area * b.area,
            "footrule": lambda: 6 * theta * _integrate_product(a, b),
            "gini_gamma": lambda: 4 * (1 + b.parity) * theta * _integrate_product(a, b),
        }
        if a.p == b.p == 1:
            formulas["chatterjee_xi"] = lambda: 1.5 * (theta / (b.kappa * np.pi)) ** 2
        return formulas


def _integrate_product(a: ModeFunction, b: ModeFunction) -> float:
    """The integral over [0, 1] of the product of two mode functions."""
    if a.p == b.p == 1:
        return 1 / (2 * (a.kappa * np.pi) ** 2) if a.kappa == b.kappa else 0.0
    logit, weights = build_logit_rule(201 + 20 * round(a.kappa * a.p + b.kappa * b.p))
    nodes = Logit(logit)
    return weights @ (a.compute_value(nodes) * b.compute_value(nodes))
