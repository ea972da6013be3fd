"""The independence, Gaussian and t copulas of three or more variables, for one set of parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from dcvar.copulas.kernels import student
from dcvar.copulas.kernels.base import Kernel, Shape
from dcvar.copulas.probability import Array, Probability

CDF_NODE_COUNT = 20_000  # of the quasi-Monte Carlo rule
CDF_SEED = 0  # every point gets the same rule, so its value does not depend on the other points


@dataclass
class MultivariateIndependence(Kernel):
    dimension: int

    def cdf(self, *points: Probability) -> Array:
        return math.prod(u.p for u in points)

    def logpdf(self, *points: Probability) -> Array:
        return 0 * self.cdf(*points)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return tuple(rng.random((self.dimension, *size)))


@dataclass
class MultivariateElliptical(Kernel):
    """The joint density of the quantiles x depends on them only through the radius, sqrt(x' rho^-1 x)."""

    dimension: int
    rho: Array  # the correlation matrix

    cholesky = cached_property(lambda self: np.linalg.cholesky(self.rho))
    inverse_cholesky = cached_property(lambda self: np.linalg.inv(self.cholesky))

    def compute_quantiles(self, points: Sequence[Probability]) -> tuple[Array, Array]:
        """x with axes (variable, ...), and the terms of the log density that do not depend on rho."""
        raise NotImplementedError

    def compute_log_generator(self, radius: Array) -> Array:
        """The term of the log density that depends on the radius."""
        raise NotImplementedError

    def compute_root_weights(self, radius: Array) -> Array:
        """sqrt(w), where the log generator's derivative in radius^2 is -w / 2."""
        raise NotImplementedError

    @property
    def weight_decay(self) -> float:
        """The k for which the derivative of w in radius^2 is -k w^2."""
        raise NotImplementedError

    def integrate_density(self, upper_limits: Array) -> float:
        """The probability that no x exceeds its limit."""
        raise NotImplementedError

    def compute_radius(self, quantiles: Array) -> Array:
        scale = 1 + np.abs(quantiles).max(axis=0)  # the square of a t quantile can overflow
        whitened = np.tensordot(self.inverse_cholesky, quantiles / scale, 1)
        return scale * np.linalg.norm(whitened, axis=0)

    def compute_joint_term(self, radius: Array) -> Array:
        """The terms of the log density that depend on rho."""
        return self.compute_log_generator(radius) - np.log(np.diag(self.cholesky)).sum()

    def logpdf(self, *points: Probability) -> Array:
        quantiles, margin_term = self.compute_quantiles(points)
        return self.compute_joint_term(self.compute_radius(quantiles)) + margin_term

    def cdf(self, *points: Probability) -> Array:
        quantiles, _ = self.compute_quantiles(points)
        limits = np.moveaxis(quantiles, 0, -1)
        result = np.empty(limits.shape[:-1])
        for index in np.ndindex(result.shape):
            result[index] = self.integrate_density(limits[index])
        return result

    def _sample_normals(self, rng: np.random.Generator, size: Shape) -> Array:
        return np.tensordot(self.cholesky, rng.standard_normal((self.dimension, *size)), 1)


class MultivariateGaussian(MultivariateElliptical):
    def compute_quantiles(self, points: Sequence[Probability]) -> tuple[Array, Array]:
        scores = np.array(np.broadcast_arrays(*(u.score for u in points)))
        return scores, np.square(scores).sum(axis=0) / 2

    def compute_log_generator(self, radius: Array) -> Array:
        return -radius * radius / 2

    def compute_root_weights(self, radius: Array) -> Array:
        return 1.0

    @property
    def weight_decay(self) -> float:
        return 0.0

    def integrate_density(self, upper_limits: Array) -> float:
        from scipy import stats

        return stats.multivariate_normal.cdf(
            upper_limits, cov=self.rho, allow_singular=True, maxpts=CDF_NODE_COUNT, rng=np.random.default_rng(CDF_SEED)
        )

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        return tuple(special.ndtr(self._sample_normals(rng, size)))


@dataclass
class MultivariateStudentT(MultivariateElliptical):
    """x holds the t quantiles over sqrt(nu)."""

    nu: Array

    quantile = cached_property(lambda self: student.Quantile(self.nu))

    def compute_quantiles(self, points: Sequence[Probability]) -> tuple[Array, Array]:
        quantiles, log_bases = zip(*map(self.quantile, points), strict=True)
        log_constant = student.compute_copula_log_constant(self.nu, self.dimension)
        margin_term = log_constant + (self.nu + 1) / 2 * sum(log_bases)
        return np.array(np.broadcast_arrays(*quantiles)), margin_term

    def compute_log_generator(self, radius: Array) -> Array:
        return -(self.nu + self.dimension) / 2 * student.compute_log1p_square(radius)

    def compute_root_weights(self, radius: Array) -> Array:
        return np.sqrt(self.nu + self.dimension) / np.hypot(1, radius)

    @property
    def weight_decay(self) -> float:
        return 1 / (self.nu + self.dimension)

    def integrate_density(self, upper_limits: Array) -> float:
        from scipy import stats

        return stats.multivariate_t.cdf(
            upper_limits * np.sqrt(self.nu),
            shape=self.rho,
            df=self.nu,
            allow_singular=True,
            maxpts=CDF_NODE_COUNT,
            random_state=np.random.default_rng(CDF_SEED),
        )

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        variates = self._sample_normals(rng, size) * np.sqrt(self.nu / rng.chisquare(self.nu, size))
        return tuple(special.stdtr(self.nu, variates))
