"""An initial estimate of the copula from least-squares residuals."""

from dataclasses import dataclass

import numpy as np

from dcvar.copulas.newton import maximize_objective
from dcvar.copulas.probability import ExactProbability
from dcvar.model.copula import CopulaSpec
from dcvar.parameterization.initial_estimates import VarEstimate

_MAX_ROWS = 2500  # a longer series is thinned
_COORDINATE_BOUND = 6.0
_DIFFERENCE_STEP = 1e-4
_INITIAL_Z = (-2.0, -0.7, 0.0, 0.7, 2.0)


@dataclass(frozen=True, eq=False)
class CopulaEstimate:
    center: np.ndarray  # z, then the unconstrained constants
    scale: np.ndarray
    information: float  # of one transition about z


def estimate_copula(copula: CopulaSpec, estimate: VarEstimate, complete: np.ndarray, prior_sd: float) -> CopulaEstimate:
    """`complete` selects the residuals that observe every variable, and `prior_sd` is that of z.

    The first two variables stand for any more, whose t copula has the same nu for every pair.
    """
    if not copula.is_gaussian:
        return _fit_to_ranks(copula, estimate.residuals[complete, :2], prior_sd)
    scale = (len(complete) + prior_sd**-2) ** -0.5
    center = np.arctanh(np.clip(estimate.rho, -0.99999, 0.99999)) * len(complete) * scale**2
    # The information is 1 + rho^2, where rho may vary about its average.
    return CopulaEstimate(np.array([center]), np.array([scale]), 1.1 + 0.8 * estimate.rho**2)


def _fit_to_ranks(copula: CopulaSpec, residuals: np.ndarray, prior_sd: float) -> CopulaEstimate:
    """Return the posterior mode, with scales from the variance of each row's score."""
    row_count, family, transform = len(residuals), copula.family, copula.shape_transform
    sample = residuals[:: -(-row_count // _MAX_ROWS)]
    uniforms = [ExactProbability((np.argsort(np.argsort(column)) + 1) / (len(sample) + 1)) for column in sample.T]

    def compute_log_densities(points: np.ndarray) -> np.ndarray:
        """Return (..., row) for points (..., coordinate)."""
        coordinates = np.moveaxis(points, -1, 0).reshape(points.shape[-1], -1, 1)
        params = {copula.parameter_name: copula.to_parameter(coordinates[0])}
        params |= copula.constrain_constants(coordinates[1:])
        return family.build_kernel(params).logpdf(*uniforms).reshape(*points.shape[:-1], -1)

    def compute_log_posterior(points: np.ndarray, _: object = None) -> np.ndarray:
        coordinates = np.moveaxis(points, -1, 0)
        log_prior = transform.log_prior(coordinates[1:]) - (coordinates[0] / prior_sd) ** 2 / 2
        return compute_log_densities(points).mean(axis=-1) + log_prior / row_count

    candidates = np.array([[(z, *start) for z in _INITIAL_Z] for start in transform.initial_values])
    size = candidates.shape[-1]
    bound = np.full(size, _COORDINATE_BOUND)
    with np.errstate(all="ignore"):
        values = np.nan_to_num(compute_log_posterior(candidates), nan=-np.inf)
        best = np.argsort(-values.max(axis=1))[:2]
        starts = candidates[best, values.argmax(axis=1)[best]]
        modes, values = maximize_objective(compute_log_posterior, starts, -bound, bound, 1e-6)
        center = modes[values.argmax()]
        shifted = compute_log_densities(center + _DIFFERENCE_STEP * np.vstack([np.zeros(size), np.eye(size)]))
    scores = (shifted[1:] - shifted[0]) / _DIFFERENCE_STEP
    information = np.atleast_2d(scores @ scores.T / len(sample))
    precision = row_count * information + np.diag([prior_sd**-2, *[1.0] * (size - 1)])
    return CopulaEstimate(center, np.sqrt(np.diag(np.linalg.inv(precision))), max(float(information[0, 0]), 0.02))
