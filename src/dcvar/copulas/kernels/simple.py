"""Independence, the upper Frechet bound, and the two rational families, FGM and AMH."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from dcvar.copulas.kernels.base import MEASURES, ClosedForms, Corner, Kernel, Shape
from dcvar.copulas.probability import Array, Logit, Probability, Score, log_add
from dcvar.errors import DataError

POWERS = np.arange(1.0, 30)  # of theta, in the series of AMH's measures


class Independence(Kernel):
    def cdf(self, u: Probability, v: Probability) -> Array:
        return u.p * v.p

    def logpdf(self, u: Probability, v: Probability) -> Array:
        return 0 * (u.p + v.p)

    def h1(self, u: Probability, v: Probability) -> Probability:
        return Score(v.score + 0 * u.p)

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        return self.h1(u, w)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return rng.random(size), rng.random(size)

    def get_closed_forms(self) -> ClosedForms:
        return dict.fromkeys(MEASURES, lambda: 0.0)


class Comonotone(Kernel):
    """min(u, v): all the mass is on the diagonal."""

    has_density = False

    def cdf(self, u: Probability, v: Probability) -> Array:
        return np.minimum(u.p, v.p)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        raise DataError("a Frechet bound has no density, since its mass lies on a curve; use cdf or sample")

    def h1(self, u: Probability, v: Probability) -> Probability:
        return Logit(np.where(v.logit >= u.logit, np.inf, -np.inf))

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        return Logit(u.logit + 0 * w.p)

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        return np.minimum(x, y) if corner[0] == corner[1] else 0.0

    def get_closed_forms(self) -> ClosedForms:
        return dict.fromkeys(MEASURES, lambda: 1.0)


@dataclass
class Rational(Kernel):
    """A family whose h1 has odds o (a + o) / (b + c o), where o is the odds of v."""

    theta: Array

    def compute_coefficients(self, u: Probability) -> tuple[Array, Array, Array]:
        """a, the square root of b, and c."""
        raise NotImplementedError

    def _compute_linear_term(self, u: Probability) -> Array:
        """1 + theta (2u - 1), as a sum of terms that cannot cancel."""
        return (1 + self.theta) * u.p + (1 - self.theta) * u.q

    def h1(self, u: Probability, v: Probability) -> Probability:
        log_a, log_root_b, log_c = map(np.log, self.compute_coefficients(u))
        return Logit(v.logit + log_add(log_a, v.logit) - log_add(2 * log_root_b, log_c + v.logit))

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        # The positive root of x^2 - 2 B x - 1 is exp(asinh B), for either sign of B.
        a, root_b, c = self.compute_coefficients(u)
        root_odds = np.exp(w.logit / 2)
        half_slope = (c * root_odds - a / root_odds) / (2 * root_b)  # B
        return Logit(w.logit / 2 + np.log(root_b) + np.arcsinh(half_slope))


class FGM(Rational):
    def cdf(self, u: Probability, v: Probability) -> Array:
        return u.p * v.p * (1 + self.theta * u.q * v.q)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        return np.log(v.p * self._compute_linear_term(u) + v.q * self._compute_linear_term(u.to_complement()))

    def compute_coefficients(self, u: Probability) -> tuple[Array, Array, Array]:
        return self._compute_linear_term(u.to_complement()), 1.0, self._compute_linear_term(u)

    def get_closed_forms(self) -> ClosedForms:
        theta = self.theta
        return {
            "kendall_tau": lambda: 2 * theta / 9,
            "spearman_rho": lambda: theta / 3,
            "gini_gamma": lambda: 4 * theta / 15,
            "footrule": lambda: theta / 5,
            "schweizer_wolff": lambda: np.abs(theta) / 3,
            "chatterjee_xi": lambda: theta**2 / 15,
        }


class AMH(Rational):
    def _compute_denominator(self, u: Probability, v: Probability) -> Array:
        return 1 - self.theta + self.theta * (u.p + v.p * u.q)

    def cdf(self, u: Probability, v: Probability) -> Array:
        return u.p * v.p / self._compute_denominator(u, v)

    def logpdf(self, u: Probability, v: Probability) -> Array:
        # The numerator is bilinear, so it is the interpolation of its four corners, none negative.
        theta = self.theta
        numerator = (1 - theta) * (u.q * v.p + v.q * (u.p + (1 - theta) * u.q)) + (1 + theta) * u.p * v.p
        return np.log(numerator) - 3 * np.log(self._compute_denominator(u, v))

    def compute_coefficients(self, u: Probability) -> tuple[Array, Array, Array]:
        return 1 - self.theta, 1 - self.theta + self.theta * u.p, self._compute_linear_term(u)

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        if corner != (0, 0):
            return 0.0
        return np.where((self.theta == 1) & (x * y > 0), x * y / (x + y), 0.0)

    def get_closed_forms(self) -> ClosedForms:
        return {
            "kendall_tau": self._compute_kendall_tau,
            "spearman_rho": self._compute_spearman_rho,
            "schweizer_wolff": lambda: np.abs(self._compute_spearman_rho()),
        }

    def _compute_kendall_tau(self) -> Array:
        theta = self.theta
        log_term = special.xlogy(1 - theta, 1 - theta)
        exact = 1 - 2 * (theta + (1 - theta) * log_term) / (3 * np.square(theta))
        return self._use_series_near_zero(exact, 4 / (3 * POWERS * (POWERS + 1) * (POWERS + 2)))

    def _compute_spearman_rho(self) -> Array:
        theta = self.theta
        log_term = special.xlogy(1 - theta, 1 - theta)
        numerator = 12 * (1 + theta) * special.spence(1 - theta) - 24 * log_term - 36 * theta
        exact = numerator / np.square(theta) - 3
        return self._use_series_near_zero(exact, 12 / ((POWERS + 1) * (POWERS + 2)) ** 2)

    def _use_series_near_zero(self, exact: Array, coefficients: Array) -> Array:
        """Replace a closed form by its power series where it cancels."""
        series = self.theta * np.polyval(coefficients[::-1], self.theta)
        return np.where(np.abs(self.theta) < 0.3, series, exact)
