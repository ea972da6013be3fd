"""Frank, Clayton and Gumbel, and Tawn's asymmetric Gumbel. Below, x = -log u and y = -log v."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from dcvar.copulas.kernels.base import ClosedForms, Corner, Kernel, Shape
from dcvar.copulas.probability import (
    TINY,
    Array,
    Logit,
    LogLog,
    Probability,
    find_maximum,
    find_minimum,
    log_add,
    log_softplus,
    log_softplus_inverse,
    softplus,
    to_arrays,
)
from dcvar.copulas.quadrature import build_unit_rule

# Added to a theta of 0, where the formulas are 0 / 0. It is independence to double precision.
NEAR_ZERO = 1e-30
# Above this log density a direct formula has not overflowed or underflowed; below, the log scale is used.
SAFE_LOG_DENSITY = -600


@dataclass
class Frank(Kernel):
    """A negative theta reflects u, so the formulas see only `magnitude`, its absolute value."""

    theta: Array

    magnitude = cached_property(lambda self: abs(self.theta) + NEAR_ZERO)
    is_negative = cached_property(lambda self: self.theta < 0)
    scale = cached_property(lambda self: -np.expm1(-self.magnitude))

    @cached_property
    def direct_constants(self) -> tuple[Array, ...] | None:
        """The constants of the textbook density, where it neither cancels nor overflows."""
        magnitude = abs(self.theta)
        rate = -self.theta
        if not (find_minimum(magnitude) > 0.5 and find_maximum(magnitude) < 150):
            return None
        return to_arrays(rate, np.exp(rate), rate * np.expm1(rate))

    def _compute_gap_and_denominator(self, u: Probability, v: Probability) -> tuple[Array, Array]:
        """-theta |u - v|, and the density's denominator with its leading exponential taken out."""
        gap = np.abs(u.p - v.p) * -self.magnitude
        high = np.maximum(u.p, v.p) * -self.magnitude
        return gap, -np.expm1(high) - np.exp(gap) * np.expm1(-self.magnitude - high)

    def cdf(self, u: Probability, v: Probability) -> Array:
        u = u.to_complement(self.is_negative)
        theta = self.magnitude
        z = np.expm1(-theta * u.p) * np.expm1(-theta * v.p) / self.scale
        upper = np.minimum(u.p, v.p) - np.log(self._compute_gap_and_denominator(u, v)[1] / self.scale) / theta
        mass = np.where(z > 0.5, upper, -np.log1p(-z) / theta)
        return np.where(self.is_negative, v.p - mass, mass)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        if self.direct_constants:
            rate, corner, factor = self.direct_constants
            a = np.exp(rate * u.p)
            b = np.exp(rate * v.p)
            both = a * b
            return np.log(factor * both / np.square(a + b - both - corner))
        gap, denominator = self._compute_gap_and_denominator(u.to_complement(self.is_negative), v)
        return gap + np.log(self.magnitude * self.scale / (denominator * denominator))

    def h1(self, u: Probability, v: Probability) -> Probability:
        u = u.to_complement(self.is_negative)
        theta = self.magnitude
        ratio = special.exprel(-theta * v.p) / special.exprel(-theta * v.q)
        return Logit(theta * (v.p - u.p) + v.logit + np.log(ratio))

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        # theta v = log1p(scale / (e^-theta + e^(-theta u) / odds(w))), and 1 - v by radial symmetry.
        u = u.to_complement(self.is_negative)
        theta = self.magnitude
        log_scale = np.log(self.scale)
        lower = log_softplus(log_scale - log_add(-theta, -theta * u.p - w.logit))
        upper = log_softplus(log_scale - log_add(-theta, -theta * u.q + w.logit))
        return Logit(lower - upper)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        if np.max(self.magnitude) > 600:  # the direct formula below would underflow
            return super().sample(rng, size)
        u, w = rng.random((2, *size))
        theta = self.magnitude
        v = np.log1p(self.scale * w / (w * np.exp(-theta) + (1 - w) * np.exp(-theta * u))) / theta
        return np.where(self.is_negative, 1 - u, u), v

    def get_closed_forms(self) -> ClosedForms:
        return {
            "kendall_tau": self._compute_kendall_tau,
            "spearman_rho": self._compute_spearman_rho,
            "schweizer_wolff": lambda: np.abs(self._compute_spearman_rho()),
        }

    def _compute_kendall_tau(self) -> Array:
        first, _ = self._integrate_debye()
        return np.sign(self.theta) * 4 * first / self.magnitude

    def _compute_spearman_rho(self) -> Array:
        first, second = self._integrate_debye()
        return np.sign(self.theta) * 12 * (2 * second - first) / self.magnitude

    def _integrate_debye(self) -> tuple[Array, Array]:
        # Debye's integrals of s / (e^s - 1), less the terms 1 - s / 2 that cancel. Past s = 40 only
        # those terms are left, and they are integrated exactly.
        theta = self.magnitude
        cutoff = np.minimum(1.0, 40 / theta)
        first = 0.0
        second = 0.0
        for node, weight in zip(*build_unit_rule(40), strict=True):
            s = theta * cutoff * node
            series = s**2 / 12 - s**4 / 720 + s**6 / 30240
            term = weight * cutoff * np.where(s < 0.05, series, s / np.expm1(s) - 1 + s / 2)
            first = first + term
            second = second + term * cutoff * node
        first += theta * (1 - cutoff**2) / 4 - (1 - cutoff)
        second += theta * (1 - cutoff**3) / 6 - (1 - cutoff**2) / 2
        return first, second


@dataclass
class Clayton(Kernel):
    theta: Array

    def __post_init__(self) -> None:
        self.theta = self.theta + NEAR_ZERO

    @cached_property
    def constants(self) -> tuple[Array, ...]:
        """Whether the direct sum is accurate, -theta, log(1 + theta) and 1 + 1 / theta."""
        theta = self.theta
        return find_minimum(theta) > 0.1, *to_arrays(-theta, np.log1p(theta), 1 + 1 / theta)

    def _log_sum(self, u: Probability, v: Probability) -> tuple[Array, Array]:
        """theta (x + y), and log(u^-theta + v^-theta - 1)."""
        is_direct, rate, _, _ = self.constants
        a = rate * u.log_p
        b = rate * v.log_p
        total = a + b
        if is_direct and find_maximum(total) < -SAFE_LOG_DENSITY:
            return total, np.log(np.exp(a) + np.expm1(b))
        low = np.minimum(a, b)
        high = np.maximum(a, b)
        return total, high + np.log1p(-np.exp(low - high) * np.expm1(-low))

    def cdf(self, u: Probability, v: Probability) -> Array:
        return np.exp(-self._log_sum(u, v)[1] / self.theta)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        total, log_sum = self._log_sum(u, v)
        _, _, constant, power = self.constants
        return power * (total - log_sum) - log_sum + constant

    def h1(self, u: Probability, v: Probability) -> Probability:
        # -log h1 = (1 + 1 / theta) log1p(u^theta (v^-theta - 1))
        inner = self.theta * u.log_p + log_softplus_inverse(np.log(self.theta) + v.loglog)
        return LogLog(np.log1p(1 / self.theta) + log_softplus(inner))

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        inner = log_softplus_inverse(w.loglog - np.log1p(1 / self.theta))
        return LogLog(log_softplus(inner - self.theta * u.log_p) - np.log(self.theta))

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        # The inverse of h1, with u taken out so that no power overflows.
        u, w = 1 - rng.random((2, *size))
        theta = self.theta
        power = theta * np.log(u)
        excess = np.expm1(np.log(w) * (-theta / (1 + theta)))
        return u, u * np.exp(np.log1p(np.expm1(power) + excess) / -theta)

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        if corner != (0, 0):
            return 0.0
        log_sum = log_add(-self.theta * np.log(x), -self.theta * np.log(y))
        return np.exp(-log_sum / self.theta)

    def get_closed_forms(self) -> ClosedForms:
        return {"kendall_tau": lambda: self.theta / (self.theta + 2)}


def _log_norm(theta: Array, log_x: Array, log_y: Array) -> Array:
    """The log of A = (x^theta + y^theta)^(1 / theta)."""
    return np.maximum(log_x, log_y) + np.log1p(np.exp(np.abs(log_x - log_y) * -theta)) / theta


def _log_excess(theta: Array, log_x: Array, log_y: Array) -> Array:
    """The log of d = log(A / x)."""
    return log_softplus(theta * (log_y - log_x)) - np.log(theta)


@dataclass
class Gumbel(Kernel):
    theta: Array

    constants = cached_property(lambda self: to_arrays(self.theta, 1 / self.theta, 1 - self.theta))

    def cdf(self, u: Probability, v: Probability) -> Array:
        return np.exp(-np.exp(_log_norm(self.theta, u.loglog, v.loglog)))

    def logpdf(self, u: Probability, v: Probability) -> Array:
        theta, root, power = self.constants
        log_u = u.log_p
        log_v = v.log_p
        log_ratio = np.log(log_v / log_u)
        d = np.log1p(np.exp(theta * log_ratio)) * root
        minus_a = log_u * np.exp(d)
        direct = power * (d + d - log_ratio) + np.log1p(power / minus_a) + minus_a - log_u - log_v
        if find_minimum(direct) > SAFE_LOG_DENSITY:
            return direct
        return Tawn(theta, 1.0, 1.0).compute_stable_logpdf(u, v)

    def h1(self, u: Probability, v: Probability) -> Probability:
        # -log h1 = x (e^d - 1) + (theta - 1) d
        log_d = _log_excess(self.theta, u.loglog, v.loglog)
        return LogLog(log_add(u.loglog + log_softplus_inverse(log_d), np.log(self.theta - 1) + log_d))

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        # -log h1 is convex in d, so Newton's method descends to the root from this upper bound.
        power = self.theta - 1
        target = TINY - w.log_p
        log_x = u.loglog
        d = np.minimum(target / (power - u.log_p), softplus(np.log(target) - log_x))
        for _ in range(60):
            a = np.exp(log_x + d)
            step = (power * d - a * np.expm1(-d) - target) / (a + power)
            d = d - step
            if not np.any(np.abs(step) > 1e-9 * d):
                break
        return LogLog(log_x + log_softplus_inverse(np.log(self.theta * d)) / self.theta)

    def sample_log_pair(self, rng: np.random.Generator, size: Shape) -> tuple[Array, Array]:
        """A is exponential or, with probability 1 / theta, gamma(2); (x / A)^theta is uniform beside it."""
        share, first, second = rng.random((3, *size))
        minus_a = np.log((1 - first) * np.minimum(1.0, (1 - second) * self.theta))
        return minus_a * share ** (1 / self.theta), minus_a * (1 - share) ** (1 / self.theta)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return tuple(map(np.exp, self.sample_log_pair(rng, size)))

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        if corner != (1, 1):
            return 0.0
        log_sum = log_add(self.theta * np.log(x), self.theta * np.log(y))
        return x + y - np.exp(log_sum / self.theta)

    def get_closed_forms(self) -> ClosedForms:
        return {"kendall_tau": lambda: 1 - 1 / self.theta}


@dataclass
class Tawn(Kernel):
    """u^(1 - psi1) v^(1 - psi2) times Gumbel's copula at (u^psi1, v^psi2)."""

    theta: Array
    psi1: Array
    psi2: Array

    log_psi1 = cached_property(lambda self: np.log(self.psi1 + TINY))
    log_psi2 = cached_property(lambda self: np.log(self.psi2 + TINY))

    @cached_property
    def constants(self) -> tuple[Array, ...]:
        theta = self.theta
        psi1 = self.psi1
        psi2 = self.psi2
        return to_arrays(1.0, theta, 1 / theta, 1 - theta, psi1, psi2, 1 - psi1, 1 - psi2)

    def cdf(self, u: Probability, v: Probability) -> Array:
        a = np.exp(_log_norm(self.theta, u.loglog + self.log_psi1, v.loglog + self.log_psi2))
        return np.exp((1 - self.psi1) * u.log_p + (1 - self.psi2) * v.log_p - a)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        # x, y and A are all negated here; p and q are the derivatives of A.
        one, theta, root, power, psi1, psi2, complement1, complement2 = self.constants
        x = psi1 * u.log_p
        y = psi2 * v.log_p
        odds = np.exp(theta * np.log(y / x))
        total = one + odds
        a = x * np.exp(np.log(total) * root)
        share = a / total
        p = share / u.log_p
        q = share * odds / v.log_p
        direct = np.log((complement1 + p) * (complement2 + q) + power * p * q / a) + a - x - y
        if find_minimum(direct) > SAFE_LOG_DENSITY:
            return direct
        return self.compute_stable_logpdf(u, v)

    def compute_stable_logpdf(self, u: Probability, v: Probability) -> Array:
        log_x = u.loglog + self.log_psi1
        log_y = v.loglog + self.log_psi2
        power = self.theta - 1
        log_a = _log_norm(self.theta, log_x, log_y)
        log_p = self.log_psi1 + power * (log_x - log_a)
        log_q = self.log_psi2 + power * (log_y - log_a)
        product = log_add(np.log1p(-self.psi1), log_p) + log_add(np.log1p(-self.psi2), log_q)
        log_factor = log_add(product, np.log(power) + log_p + log_q - log_a)
        return log_factor - (self.psi1 * u.log_p + self.psi2 * v.log_p + np.exp(log_a))

    def h1(self, u: Probability, v: Probability) -> Probability:
        # -log h1 = (1 - psi2) y + psi1 x (e^d - 1) - log(1 - psi1 + psi1 e^((1 - theta) d))
        log_x = u.loglog + self.log_psi1
        log_d = _log_excess(self.theta, log_x, v.loglog + self.log_psi2)
        decay = LogLog(np.log(self.theta - 1) + log_d)
        mixed = log_add(np.log1p(-self.psi1), self.log_psi1 + decay.log_p) - self.log_psi1 - decay.log_q
        remainder = log_add(np.log1p(-self.psi2) + v.loglog, log_x + log_softplus_inverse(log_d))
        return LogLog(log_add(remainder, log_softplus(-mixed)))

    def locate_ridges(self, v: Probability) -> list[Array]:
        return [np.exp(v.log_p * np.exp(self.log_psi2 - self.log_psi1))]

    def swap_arguments(self) -> Kernel:
        return Tawn(self.theta, self.psi2, self.psi1)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        # Each variable is the maximum of a Gumbel component and an independent one.
        log_pair = Gumbel(self.theta).sample_log_pair(rng, size)
        draws = []
        for log_gumbel, psi in zip(log_pair, (self.psi1, self.psi2), strict=True):
            log_independent = np.log(rng.random(size))
            draws.append(np.exp(np.fmax(log_gumbel / psi, log_independent / (1 - psi))))
        return tuple(draws)

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        return Gumbel(self.theta).compute_tail_function(corner, self.psi1 * x, self.psi2 * y)
