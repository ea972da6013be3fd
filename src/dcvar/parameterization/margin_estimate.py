"""An approximate posterior of one VAR equation under its margin, which centers and scales the sampler's coordinates.

Least squares is a poor approximation here: under a bound the slopes are known to 1 / n, not 1 / sqrt(n). The mode
is no better, as it may lie on the bound or at a kink. Adaptive importance sampling needs only densities.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.margins import Margin
from dcvar.margins.interpolation import Array
from dcvar.parameterization.margin_transform import constrain_margin
from dcvar.parameterization.polytope import PolytopeTransform, fit_polytope_transform

_DRAW_COUNT = 400
_MIN_EFFECTIVE_DRAWS = 60  # from which moments are estimated
_MAX_ITERATIONS = 30
_PROPOSAL_INFLATION = 1.2  # of the SDs
_TEMPERING_POWERS = 0.7 ** np.arange(60)
_NEAREST_COUNT = 20  # the transitions nearest a hard bound, which carry almost all the copula's information about it
_POLYTOPE_ROWS = slice(1, 4)  # the coordinates that a polytope transform acts on


class Moments(NamedTuple):
    """Of [intercept, two slopes, unconstrained scale, unconstrained shape], without the last if there is no shape."""

    mean: Array
    covariance: Array


class _CopulaFactor(NamedTuple):
    """A Gaussian copula between some transitions' scores and the other variable's, which are held fixed."""

    rows: Array
    other_scores: Array
    rho: float


@dataclass(frozen=True, eq=False)
class Equation:
    """The `residuals` are at the slopes `phi` on the centered `lags`, and the intercept is subtracted from them."""

    margin: Margin
    residuals: Array
    lags: Array
    phi: Array
    phi_sd: float
    scale_prior_mean: float
    copula_factor: _CopulaFactor | None = None
    polytope: PolytopeTransform | None = None

    def estimate_moments(self) -> Moments:
        """Return the posterior moments, starting from those of least squares."""
        sd = max(float(self.residuals.std()), 1e-3)
        if self.margin.bounded:
            margin_mean, margin_variance = [np.log(sd / 20), -2 * np.log(sd)], [1.5**2, 0.5**2]
        else:
            margin_mean, margin_variance = [np.log(sd), np.float64(0)], [0.4**2, 1]
        design = np.column_stack([np.ones(len(self.lags)), self.lags])
        prior_precision = np.diag([0, 1, 1]) / self.phi_sd**2
        mean, covariance = np.array([0, *self.phi, *margin_mean]), np.diag([0, 0, 0, *margin_variance])
        covariance[:3, :3] = np.linalg.inv(design.T @ design / sd**2 + prior_precision)
        count = 5 if self.margin.shape_name else 4
        return self._match_moments(Moments(mean[:count], covariance[:count, :count]))

    def compute_scores(self, moments: Moments) -> Array:
        """Return the innovations' normal scores at the mean."""
        innovations, scale, shape, _ = self._constrain_points(moments.mean[:, None])
        return self.margin.to_score(innovations, scale, shape)[:, 0]

    def refine_moments(self, moments: Moments, other_scores: Array) -> tuple[Moments, PolytopeTransform | None]:
        """Under a hard bound, return the moments given the other variable's scores, and a transform if one helps.

        An extreme score of the other variable can move a transition a thousand times nearer to this bound. The
        transitions that observe both variables come first, and `other_scores` has only those.
        """
        scores = self.compute_scores(moments)[: len(other_scores)]
        squared_norms = float(scores @ scores) * float(other_scores @ other_scores)
        correlation = float(scores @ other_scores) / math.sqrt(squared_norms + 1e-9)
        rho = float(np.clip(correlation, -0.95, 0.95))
        rows = np.argsort(self.margin.direction * scores)[:_NEAREST_COUNT]
        conditional = replace(self, copula_factor=_CopulaFactor(rows, other_scores[rows], rho))
        moments = conditional._match_moments(moments)

        points, weights, _ = conditional._draw_weighted_points(moments, np.random.default_rng(1), 4 * _DRAW_COUNT)
        faces = self.margin.direction * np.column_stack([-self.lags, self.residuals + self.lags @ self.phi])
        nearest = np.argsort(faces @ np.append(moments.mean[1:3], 1))[:_NEAREST_COUNT]
        sharpness = self.margin.family.bound_sharpness
        result = fit_polytope_transform(faces[nearest], points[_POLYTOPE_ROWS], weights, sharpness)
        if result is None:
            return moments, None
        polytope, points[_POLYTOPE_ROWS] = result
        return replace(conditional, polytope=polytope)._match_moments(_compute_moments(points, weights)), polytope

    def _constrain_points(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """Return the innovations, scale, shape and log prior density at the points (coordinate, draw)."""
        transformed, log_jacobian = points[_POLYTOPE_ROWS], np.zeros(())
        if self.polytope:
            transformed, log_jacobian = self.polytope.transform_points(transformed)
        slopes, unconstrained_scale = transformed[:2], transformed[2]
        innovations = self.residuals[:, None] - points[0] - self.lags @ (slopes - self.phi[:, None])
        scale, shape, log_prior = constrain_margin(
            self.margin, unconstrained_scale, points[-1], innovations, self.scale_prior_mean
        )
        slope_log_prior = -((slopes / self.phi_sd) ** 2).sum(axis=0) / 2
        return innovations, scale, shape, log_prior + log_jacobian + slope_log_prior

    def _compute_log_posterior(self, points: Array) -> Array:
        innovations, scale, shape, log_density = self._constrain_points(points)
        if self.copula_factor:
            rows, other_scores, rho = self.copula_factor
            scores = self.margin.to_score(innovations[rows], scale, shape)
            errors = other_scores[:, None] - rho * scores
            log_density -= (errors**2).sum(axis=0) / (2 - 2 * rho**2)
        return log_density + self.margin.log_density(innovations, scale, shape).sum(axis=0)

    def _draw_weighted_points(
        self, moments: Moments, rng: np.random.Generator, draw_count: int
    ) -> tuple[Array, Array, bool]:
        """Return draws from a normal proposal, their importance weights, and whether those needed no tempering."""
        normal = rng.standard_normal((len(moments.mean), draw_count))
        points = moments.mean[:, None] + _PROPOSAL_INFLATION * np.linalg.cholesky(moments.covariance) @ normal
        chunks = split_into_chunks(draw_count, len(self.lags))
        with np.errstate(all="ignore"):
            log_density = np.concatenate([self._compute_log_posterior(points[:, chunk]) for chunk in chunks])
        log_ratio = np.fmax(log_density, -1e300) + (normal**2).sum(axis=0) / 2
        for power in _TEMPERING_POWERS:
            weights = np.exp(power * (log_ratio - log_ratio.max()))
            if weights.sum() ** 2 >= _MIN_EFFECTIVE_DRAWS * (weights @ weights):
                return points, weights / weights.sum(), power == 1
        return points, np.full(draw_count, 1 / draw_count), True  # too few draws have a positive density

    def _match_moments(self, moments: Moments) -> Moments:
        """Adapt a normal proposal to the posterior by tempered weights, until two iterations need no tempering."""
        rng, untempered_count = np.random.default_rng(0), 0
        for _ in range(_MAX_ITERATIONS):
            points, weights, is_untempered = self._draw_weighted_points(moments, rng, _DRAW_COUNT)
            moments = _compute_moments(points, weights)
            if is_untempered:
                untempered_count += 1
            if untempered_count == 2:
                break
        return moments


def fit_equation(
    margin: Margin, residuals: Array, lags: Array, phi: Array, phi_sd: float, scale_prior_mean: float
) -> Moments:
    return Equation(margin, residuals, lags, phi, phi_sd, scale_prior_mean).estimate_moments()


def compute_scale_information(margin: Margin, scale: Array, shape: Array) -> float:
    """Return one innovation's Fisher information about the log scale, by quadrature over its normal score."""
    scores, step = np.linspace(-5, 5, 101), 1e-4
    innovations = margin.from_score(scores, scale, shape)
    log_density = margin.log_density(innovations, scale, shape)
    derivative = (margin.log_density(innovations, scale * np.exp(step), shape) - log_density) / step
    return float(np.average(derivative**2, weights=np.exp(-(scores**2) / 2)))


def _compute_moments(points: Array, weights: Array) -> Moments:
    return Moments(points @ weights, np.cov(points, aweights=weights))
