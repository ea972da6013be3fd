"""Marchione and Baione's fold: Q(u, v) = C(u, f(v)) - C(u, l(v)), where l(v) = f(v) - v."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dcvar.copulas.kernels.base import Corner, Kernel, Shape
from dcvar.copulas.maps import FoldMap
from dcvar.copulas.probability import (
    TINY,
    Array,
    ExactProbability,
    Logit,
    Probability,
    from_closed_interval,
    log_add,
)
from dcvar.copulas.quadrature import build_unit_rule

MIN_DIFFERENCE_WIDTH = 1e-5  # below this v, h1 is integrated from the density to avoid cancellation


class UpperFraction(Probability):
    """A share of 1 - v, given that share and its complement."""

    def __init__(self, v: Probability, share: Array, complement: Array) -> None:
        self.v = v
        self.share = np.maximum(share, TINY)
        self.complement = np.maximum(complement, TINY)

    p = cached_property(lambda self: self.v.q * self.share)
    q = cached_property(lambda self: self.v.p + self.v.q * self.complement)
    log_p = cached_property(lambda self: np.where(self.p < 0.5, self.v.log_q + np.log(self.share), np.log1p(-self.q)))


@dataclass
class Folded(Kernel):
    base: Kernel
    map: FoldMap

    def __post_init__(self) -> None:
        self.has_density = self.base.has_density

    def _compute_branches(self, v: Probability) -> tuple[Probability, Probability]:
        """f(v) and l(v). They split what lies above v: l + (1 - f) = 1 - v."""
        left, right = self.map._compute_shares(v)
        return UpperFraction(v, right, left).to_complement(), UpperFraction(v, left, right)

    def _combine_branches(self, v: Probability, at_f: Array, at_l: Array) -> Array:
        """log(f' exp(at_f) + (1 - f') exp(at_l))."""
        slope, slope_complement = self.map._compute_slopes(v)
        return log_add(np.log(slope) + at_f, np.log(slope_complement) + at_l)

    def cdf(self, u: Probability, v: Probability) -> Array:
        upper, lower = self._compute_branches(v)
        return self.base.cdf(u, upper) - self.base.cdf(u, lower)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        return self._combine_branches(v, *(self.base.logpdf(u, branch) for branch in self._compute_branches(v)))

    def h1(self, u: Probability, v: Probability) -> Probability:
        upper, lower = (self.base.h1(u, branch) for branch in self._compute_branches(v))
        # upper - lower = upper (1 - lower) (1 - odds(lower) / odds(upper)), accurate in either tail.
        log_inside = upper.log_p + lower.log_q + np.log(-np.expm1(np.fmin(lower.logit - upper.logit, 0)))
        is_narrow = v.p < MIN_DIFFERENCE_WIDTH
        if self.has_density and np.any(is_narrow):
            terms = [
                np.log(weight) + self.logpdf(u, Logit(v.log_p + np.log(node) - np.log1p(-node * v.p)))
                for node, weight in zip(*build_unit_rule(2), strict=True)
            ]
            # Two nodes suffice only where the density is nearly flat; elsewhere nothing cancels.
            is_flat = is_narrow & (np.abs(terms[0] - terms[1]) < 1e-3) | (v.p < 1e-13)
            log_inside = np.where(is_flat, v.log_p + log_add(*terms), log_inside)
        log_outside = log_add(upper.log_q, lower.log_p)
        return Logit(log_inside - log_outside + 0 * (u.p + v.p))  # the last term propagates NaN

    def h2(self, u: Probability, v: Probability) -> Probability:
        upper, lower = (self.base.h2(u, branch) for branch in self._compute_branches(v))
        log_p = self._combine_branches(v, upper.log_p, lower.log_p)
        log_q = self._combine_branches(v, upper.log_q, lower.log_q)
        return Logit(log_p - log_q)

    def locate_ridges(self, v: Probability) -> list[Array]:
        return [u for branch in self._compute_branches(v) for u in self.base.locate_ridges(branch)]

    def list_knots(self) -> list[float]:
        return [*self.map.knots, *self.map.g(self.base.list_knots())]

    def swap_arguments(self) -> Kernel:
        return Transposed(self)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        u, latent = self.base.sample(rng, size)
        return u, self.map.g(latent)

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        u_end, v_end = corner
        if v_end:
            slope, slope_complement = self.map._compute_slopes(from_closed_interval(1.0))
            return self.base.compute_tail_function((u_end, 1), x, slope * y) + self.base.compute_tail_function(
                (u_end, 0), x, slope_complement * y
            )
        # The bottom edge comes from the fulcrum, so it meets a corner of the base only at 0 or 1.
        fulcrum = self.map._compute_shares(ExactProbability(0.0))[0]
        at_ends = [np.where(fulcrum == end, self.base.compute_tail_function((u_end, end), x, y), 0.0) for end in (0, 1)]
        return sum(at_ends)


@dataclass
class Transposed(Kernel):
    """A fold with its first argument as the folded one."""

    base: Kernel

    def __post_init__(self) -> None:
        self.has_density = self.base.has_density

    def cdf(self, u: Probability, v: Probability) -> Array:
        return self.base.cdf(v, u)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        return self.base.logpdf(v, u)

    def h1(self, u: Probability, v: Probability) -> Probability:
        return self.base.h2(v, u)

    def swap_arguments(self) -> Kernel:
        return self.base

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return self.base.sample(rng, size)[::-1]

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        return self.base.compute_tail_function((corner[1], corner[0]), y, x)
