"""The Gaussian and t copulas."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from dcvar.copulas.kernels import student
from dcvar.copulas.kernels.base import ClosedForms, Corner, Kernel, Shape
from dcvar.copulas.probability import Array, Probability, Score, find_maximum, find_minimum, to_arrays
from dcvar.copulas.quadrature import build_logit_rule


@dataclass
class Elliptical(Kernel):
    rho: Array

    def __post_init__(self) -> None:
        self.conditional_sd = np.sqrt((1 - self.rho) * (1 + self.rho))

    def _sample_normal_pair(self, rng: np.random.Generator, size: Shape) -> Array:
        pair = rng.standard_normal((2, *size))
        pair[1] = self.rho * pair[0] + self.conditional_sd * pair[1]
        return pair

    def get_closed_forms(self) -> ClosedForms:
        return {"kendall_tau": lambda: 2 / np.pi * np.arcsin(self.rho)}


class Gaussian(Elliptical):
    @cached_property
    def constants(self) -> tuple[Array, ...]:
        """The sign of rho (None if it is never negative), and the coefficients of the log density."""
        rho = self.rho
        sign = None if find_minimum(rho) >= 0 else np.copysign(1.0, rho)
        product = rho / (1 + abs(rho))
        square = (rho / self.conditional_sd) ** 2 / 2
        return sign, *to_arrays(product, square, -np.log(self.conditional_sd))

    def cdf(self, u: Probability, v: Probability) -> Array:
        # Owen's formula. A score of 0 is moved off the jump, where the formula is 0 / 0.
        x = u.score + 1e-100
        y = v.score + 1e-100
        owen = sum(special.owens_t(a, (b / a - self.rho) / self.conditional_sd) for a, b in ((x, y), (y, x)))
        offset = np.where(x * y < 0, 0.5, 0.0)
        return (u.p + v.p) / 2 - offset - owen

    def logpdf(self, u: Probability, v: Probability) -> Array:
        # The exponent is written around the diagonal that rho points to, so nothing cancels as |rho| nears 1.
        sign, product, square, constant = self.constants
        x = u.score
        y = v.score
        gap = x - y if sign is None else x - sign * y
        return product * x * y - square * gap * gap + constant

    def h1(self, u: Probability, v: Probability) -> Probability:
        return Score((v.score - self.rho * u.score) / self.conditional_sd)

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        return Score(self.rho * u.score + self.conditional_sd * w.score)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return tuple(special.ndtr(self._sample_normal_pair(rng, size)))

    def get_closed_forms(self) -> ClosedForms:
        def compute_angle(x: Array) -> Array:
            return np.arcsin(x / 2) / np.pi

        rho = self.rho
        return super().get_closed_forms() | {
            "spearman_rho": lambda: 6 * compute_angle(rho),
            "schweizer_wolff": lambda: 6 * compute_angle(np.abs(rho)),
            "gini_gamma": lambda: 2 * (compute_angle(1 + rho) - compute_angle(1 - rho)),
            "chatterjee_xi": lambda: 3 * compute_angle(1 + rho * rho) - 0.5,
            "footrule": lambda: 3 * compute_angle(1 + rho) - 0.5,
        }


@dataclass
class StudentT(Elliptical):
    """x and y are the t quantiles over sqrt(nu), and `log_base` is log(1 + x^2)."""

    nu: Array

    quantile = cached_property(lambda self: student.Quantile(self.nu))
    conditional_quantile = cached_property(lambda self: student.Quantile(self.nu + 1))

    @cached_property
    def constants(self) -> tuple[Array, ...]:
        half = self.nu / 2
        conditional_sd = self.conditional_sd
        log_normalizer = np.log(half / conditional_sd / special.poch(half, 0.5) ** 2)
        return to_arrays(self.rho, conditional_sd, half + 0.5, half + 1, log_normalizer)

    def cdf(self, u: Probability, v: Probability) -> Array:
        # The derivative of C in asin(rho) is elementary. Integrate it from the nearer Frechet bound,
        # over the angle's distance from that bound.
        sign = np.where(self.rho < 0, -1.0, 1.0)
        x = self.quantile(u)[0]
        y = sign * self.quantile(v)[0]
        span = np.arccos(np.abs(self.rho))
        total = 0.0
        for logit, weight in zip(*build_logit_rule(201), strict=True):
            angle = span * special.expit(logit)
            quadratic_form = np.square((x - y * np.cos(angle)) / np.sin(angle)) + y * y
            total = total + weight * np.exp(-self.nu / 2 * np.log1p(quadratic_form))
        bound = np.where(sign > 0, np.minimum(u.p, v.p), np.maximum(u.p - v.q, 0))
        return bound - sign * span * total / (2 * np.pi)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        (x, log_base_x), (y, log_base_y) = self.quantile.evaluate_pair(u, v)
        rho, conditional_sd, margin_power, joint_power, constant = self.constants
        z = (y - rho * x) / conditional_sd
        joint = np.log1p(x * x + z * z)
        if not find_maximum(joint) < 600:
            joint = log_base_x + student.compute_log1p_square(z / np.exp(log_base_x / 2))
        return margin_power * (log_base_x + log_base_y) - joint_power * joint + constant

    def h1(self, u: Probability, v: Probability) -> Probability:
        # Given x, y standardized is a t variable on nu + 1 degrees of freedom.
        (x, log_base), (y, _) = self.quantile.evaluate_pair(u, v)
        return student.cdf((y - self.rho * x) / (self.conditional_sd * np.exp(log_base / 2)), self.nu + 1)

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        x, log_base = self.quantile(u)
        z = self.conditional_quantile(w)[0]
        return student.cdf(self.rho * x + self.conditional_sd * np.exp(log_base / 2) * z, self.nu)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        pair = self._sample_normal_pair(rng, size) * np.sqrt(self.nu / rng.chisquare(self.nu, size))
        return tuple(special.stdtr(self.nu, pair))

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        rho = self.rho if corner[0] == corner[1] else -self.rho
        nu = self.nu
        ratio = np.divide(x, y) ** (1 / nu)
        k = np.sqrt(nu + 1) / self.conditional_sd
        mass = x * special.stdtr(nu + 1, k * (rho - ratio)) + y * special.stdtr(nu + 1, k * (rho - 1 / ratio))
        return np.where(x * y > 0, mass, 0.0)
