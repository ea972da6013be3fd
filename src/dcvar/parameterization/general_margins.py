"""The preconditioner of the programs with any margins: a joint normal approximation of each VAR equation."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from dcvar.model.effects import SCALES
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margin_estimate import Equation, Moments, compute_scale_information
from dcvar.parameterization.margin_families import build_family_data
from dcvar.parameterization.margin_transform import constrain_margin
from dcvar.parameterization.margins import build_scale_prior_data, estimate_normal_scale_information
from dcvar.parameterization.polytope import PolytopeTransform, build_polytope_data

# An equation's coordinates: an intercept, two slopes, the unconstrained scale and the unconstrained shape.
_EQUATION_SIZE = 5
_SCALE, _SHAPE = 3, 4


def estimate_general_scale_information(spec: ModelSpec, estimates: InitialEstimates) -> dict[str, float]:
    """Return the information of one transition about each log scale, relative to a normal margin's of 2."""
    normal, information = estimate_normal_scale_information(estimates.least_squares), {}
    for name, (equation, moments) in zip(SCALES, _fit_equations(spec, estimates), strict=True):
        scale, shape, _ = constrain_margin(equation.margin, moments.mean[_SCALE], moments.mean[-1])
        information[name] = compute_scale_information(equation.margin, scale, shape) * normal[name] / 2
    return information


def build_general_margin_data(spec: ModelSpec, estimates: InitialEstimates) -> StanData:
    moments, polytopes = zip(*_refine_equations(spec, estimates), strict=True)
    return (
        build_family_data(spec.margins.flattened)
        | _build_preconditioner(spec, moments, estimates.least_squares.rho)
        | build_polytope_data(polytopes)
        | build_scale_prior_data(spec)
    )


def _fit_equations(spec: ModelSpec, estimates: InitialEstimates) -> list[tuple[Equation, Moments]]:
    transitions, estimate, priors = estimates.transitions, estimates.least_squares, spec.priors
    margins = spec.margins.flattened

    def fit_all() -> list[tuple[Equation, Moments]]:
        mean, effects = estimate.level[:, 0], estimate.level[:, 1:].T
        lags = transitions.flat_lags - (mean + transitions.lagged_covariates @ effects)
        residuals = transitions.outcomes - (mean + transitions.covariates @ effects) - lags @ estimate.phi.T
        equations = [
            Equation(margin, residuals[rows, d], lags[rows], estimate.phi[d], priors.phi_sd, priors.sigma_mean)
            for d, (margin, rows) in enumerate(zip(margins, transitions.observed, strict=True))
        ]
        return [(equation, equation.estimate_moments()) for equation in equations]

    return estimates.get_or_compute(margins, fit_all)


def _refine_equations(spec: ModelSpec, estimates: InitialEstimates) -> list[tuple[Moments, PolytopeTransform | None]]:
    """Covariates and time-varying coefficients move the faces of a hard bound, which then has no fixed vertex."""
    fitted, transitions = _fit_equations(spec, estimates), estimates.transitions
    has_fixed_faces = not transitions.covariates.shape[1] and not spec.mean.time_varying
    refined = []
    for (equation, moments), (other, other_moments) in zip(fitted, fitted[::-1], strict=True):
        if has_fixed_faces and equation.margin.bounded:
            other_scores = other.compute_scores(other_moments)[: len(transitions.complete)]
            refined.append(equation.refine_moments(moments, other_scores))
        else:
            refined.append((moments, None))
    return refined


def _build_preconditioner(spec: ModelSpec, moments: Sequence[Moments], rho: float) -> StanData:
    """Return the centres and Cholesky factors under which the coordinates are about standard normal."""
    margins, size = spec.margins.flattened, _EQUATION_SIZE
    center = np.concatenate([np.pad(mean, (0, size - len(mean))) for mean, _ in moments])
    factors = [np.pad(np.linalg.cholesky(covariance), (0, size - len(covariance))) for _, covariance in moments]
    # Intercepts correlate as the innovations do, and so do slopes, unless a bound determines them.
    rho = float(np.clip(rho, -0.95, 0.95))
    slope_correlation = rho * np.prod([0.6 if margin.shifted else 0.95 for margin in margins])
    cross = np.diag([rho, slope_correlation, slope_correlation, 0, 0])
    factor = block_diag(*factors) @ np.linalg.cholesky(np.block([[np.eye(size), cross], [cross, np.eye(size)]]))

    # Reorder to both intercepts, the four slopes, and the margins' free coordinates.
    margin_positions = [_SCALE, size + _SCALE, _SHAPE, size + _SHAPE]
    free_rows = [0, 1, *(2 + d for d, margin in enumerate(margins) if margin.shape_name)]
    free_positions = [margin_positions[row] for row in free_rows]
    intercept_positions, slope_positions = [0, size], [1, 2, size + 1, size + 2]
    order = [*intercept_positions, *slope_positions, *free_positions]
    factor = np.linalg.cholesky((factor @ factor.T)[np.ix_(order, order)])
    phi = center[slope_positions].reshape(2, 2)
    information_factor = np.linalg.cholesky(np.linalg.inv(factor[:2, :2] @ factor[:2, :2].T)).T

    # Stan's mu_raw and phi_raw give the intercepts and the slopes through these two factors.
    damping = np.eye(2) - phi
    weighted = information_factor @ damping
    mu_factor = np.linalg.inv(np.linalg.cholesky(weighted.T @ weighted + np.eye(2) / spec.priors.mu_sd**2).T)
    phi_factor = np.linalg.cholesky(factor[2:6] @ factor[2:6].T)

    # The margins' coordinates are regressed on the intercepts and the slopes.
    regression = factor[6:, :6] @ np.linalg.inv(factor[:6, :6])
    margin_factor, margin_center = np.zeros((4, len(order))), np.zeros(4)
    margin_factor[free_rows] = np.hstack([regression @ block_diag(damping @ mu_factor, phi_factor), factor[6:, 6:]])
    margin_center[free_rows] = center[free_positions] - regression[:, :2] @ center[intercept_positions]
    return {
        "mu_information_cholesky": information_factor,
        "phi_center": phi.ravel(),
        "phi_cholesky": phi_factor,
        "margin_raw_count": len(free_rows),
        "margin_center": margin_center,
        "margin_cholesky": margin_factor,
    }
