"""The VAR's mean in the single-series programs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dcvar.data.transitions import TransitionData
from dcvar.model.effects import COEFFICIENTS
from dcvar.model.posterior import RandomWalkDraws
from dcvar.model.priors import Priors
from dcvar.parameterization.base import StanData, StanDraws
from dcvar.parameterization.initial_estimates import VarEstimate

type Walks = Mapping[str, RandomWalkDraws]


def subtract_walk_average(average: np.ndarray, effect: str, walks: Walks, transitions: TransitionData) -> np.ndarray:
    """Return an effect's initial value. Stan samples its average over the transitions in the likelihood."""
    if effect not in walks:
        return average
    return average - walks[effect].path[transitions.index].mean(axis=0)


def estimate_coefficient_information(estimate: VarEstimate, lags: np.ndarray) -> dict[str, float]:
    """Return the information of one transition about each coefficient, for `lags` (transition, variable)."""
    information = np.outer(np.diag(np.linalg.inv(estimate.covariance)), lags.var(axis=0))
    return {name: max(information[index[1:]], 0.1) for name, index in COEFFICIENTS.items()}


def build_mean_prior_data(priors: Priors) -> StanData:
    return {
        "prior_mu_sd": priors.mu_sd,
        "prior_phi_sd": priors.phi_sd,
        "prior_mean_effect_sd": priors.mean_effect_sd,
    }


def build_mu_preconditioner(estimate: VarEstimate, transition_count: int) -> StanData:
    return {
        "mu_center": estimate.level[:, 0],
        "mu_information_cholesky": np.linalg.cholesky(transition_count * np.linalg.inv(estimate.covariance)).T,
    }


def build_mean_data(transitions: TransitionData, estimate: VarEstimate, priors: Priors) -> StanData:
    covariate_count, regressors = transitions.covariates.shape[1], transitions.regressors
    first, second = (
        np.column_stack([outcome, regressors])[rows]
        for outcome, rows in zip(transitions.outcomes.T, transitions.observed, strict=True)
    )
    effect_scale = (transitions.flat_lags.std(axis=0) + estimate.sd) * (0.7 / np.sqrt(transitions.count))
    data = {
        "mean_covariate_count": covariate_count,
        "pair_count": len(transitions.complete),
        "observed_count": [len(rows) for rows in transitions.observed],
        "design_1": first,
        "design_2": second,
        "phi_center": estimate.phi.ravel(),
        "phi_cholesky": np.linalg.cholesky(estimate.phi_covariance),
        "mean_effect_center": estimate.level[:, 1:],
        "mean_effect_scale": np.outer(effect_scale, np.ones(covariate_count)),
    }
    return data | build_mean_prior_data(priors) | build_mu_preconditioner(estimate, transitions.count)


def build_compressed_data(transitions: TransitionData) -> StanData:
    """Replace each block of rows by its QR factor, which has the same cross products.

    That is exact where the log density is a quadratic form in the data.
    """
    table = np.column_stack([np.nan_to_num(transitions.outcomes), transitions.regressors])
    complete, *partial = (np.linalg.qr(table[rows], mode="r") for rows in (transitions.complete, *transitions.partial))
    first, second = (np.delete(np.vstack([complete, partial[d]]), 1 - d, axis=1) for d in range(2))
    return {
        "pair_count": len(complete),
        "observed_count": [len(first), len(second)],
        "design_1": first,
        "design_2": second,
        "uncompressed_count": [len(rows) for rows in transitions.observed],
        "uncompressed_pair_count": len(transitions.complete),
    }


def get_mean_effects(draws: StanDraws, draw_count: int) -> np.ndarray:
    return draws.get("mean_effects", np.empty((2, 0, draw_count)))


def convert_phi(average: np.ndarray, walks: Walks, transitions: TransitionData) -> np.ndarray:
    """Return (lag, response, predictor, state, draw), from Stan's matrix (response, predictor, draw)."""
    phi = average[None].copy()
    for name, index in COEFFICIENTS.items():
        phi[index] = subtract_walk_average(phi[index], name, walks, transitions)
    return phi[..., None, :]


def convert_mean(draws: StanDraws, walks: Walks, transitions: TransitionData) -> dict[str, Any]:
    """Return the fields `mu`, `phi` and `mean_effects` of the posterior."""
    return {
        "mu": draws["mu"][:, None],
        "phi": convert_phi(draws["Phi"], walks, transitions),
        "mean_effects": get_mean_effects(draws, draws["mu"].shape[-1]),
    }
