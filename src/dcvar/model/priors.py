"""The priors that a user may change."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import polygamma

from dcvar.errors import DataError, emit_warning
from dcvar.model.vine import list_pairs


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Prior settings on the standardised scale, with the defaults of the R package.

    Every setting is a positive number. Changing one never recompiles a program.

    Parameters
    ----------
    mu_sd : float, default 2.0
        SD of the normal prior on each process mean.
    phi_sd : float, default 0.5
        SD of the normal prior on each VAR coefficient. It is divided by the lag, and for a cross-lagged effect
        among D variables also by sqrt(D - 1).
    mean_effect_sd : float, default 1.0
        SD of the normal prior on the effect of a trend or a mean covariate, per SD of that covariate.
    sigma_mean : float, default 1.0
        Mean of the exponential prior on the scale of a normal or t margin.
    z_rho_sd : float, default 1.0
        SD of the normal prior on atanh(rho): the constant, each state's value, or the walk's initial value. With
        more than two variables the prior is LKJ, with this SD for atanh of each partial correlation given all others.
    beta_sd : float, default 1.0
        SD of the normal prior on each covariate's effect on atanh(rho).
    sigma_omega_mean : float, default 0.1
        Mean of the exponential prior on the step SD of atanh(rho).
    mu_step_mean : float, default 0.03
        Mean of the exponential prior on the step SD of a time-varying mean. The R package has no such mean.
    tau_phi_mean : float, default 0.025
        Mean of the exponential prior on the step SD of a VAR coefficient.
    tau_sigma_mean : float, default 0.05
        Mean of the exponential prior on the step SD of a log scale.
    persistence_weight, reversion_weight : float, default 300.0 and 1.0
        Weights of the beta prior on the persistence of a mean-reverting variance.
    threshold_sd : float, default 0.75
        SD of the normal prior on the log of each gap between the thresholds of an ordinal variable.
    loading_sd : float, default 2.0
        SD of the normal prior on each item's loading.
    sigma_e_median : float, default 0.5
        Median of the log-normal prior, of log SD 1, on each item's error SD.
    tau_mu_scale : float, default 1.0
        Scale of the half-t(3) prior on the SD of a mean between people. It is also the SD of the normal prior
        on a predictor's effect on that mean, per SD of the predictor.
    tau_trend_scale : float, default 0.2
        The same for the slope of a person's trend, per SD of time.
    tau_phi_scale : float, default 0.2
        The same for a VAR coefficient.
    tau_log_sigma_scale : float, default 0.5
        The same for a log scale.
    tau_z_rho_scale : float, default 0.5
        The same for atanh(rho).
    stay_weight : float, default 10.0
        Dirichlet weight of staying in a hidden state.
    switch_weight : float, default 1.0
        Dirichlet weight of switching to each other state.
    """

    mu_sd: float = 2.0
    phi_sd: float = 0.5
    mean_effect_sd: float = 1.0
    sigma_mean: float = 1.0
    z_rho_sd: float = 1.0
    beta_sd: float = 1.0
    sigma_omega_mean: float = 0.1
    mu_step_mean: float = 0.03
    tau_phi_mean: float = 0.025
    tau_sigma_mean: float = 0.05
    persistence_weight: float = 300.0
    reversion_weight: float = 1.0
    threshold_sd: float = 0.75
    loading_sd: float = 2.0
    sigma_e_median: float = 0.5
    tau_mu_scale: float = 1.0
    tau_trend_scale: float = 0.2
    tau_phi_scale: float = 0.2
    tau_log_sigma_scale: float = 0.5
    tau_z_rho_scale: float = 0.5
    stay_weight: float = 10.0
    switch_weight: float = 1.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise DataError(f"the prior setting `{field.name}` must be a positive number, not {value!r}")
            object.__setattr__(self, field.name, float(value))


def validate_priors(priors: Any) -> Priors:
    """Return a function's `priors=`, where None stands for the defaults."""
    if priors is None:
        return Priors()
    if not isinstance(priors, Priors):
        raise DataError(f"`priors` must be a Priors, such as Priors(phi_sd=0.3), not {priors!r}")
    return priors


def restrict_priors(priors: Priors, used_names: Collection[str]) -> Priors:
    """Reset the settings that a model does not use, and warn if the user had changed any of them."""
    defaults: dict[str, Any] = {f.name: f.default for f in fields(priors) if f.name not in used_names}
    if changed := [name for name, default in defaults.items() if getattr(priors, name) != default]:
        emit_warning(f"this model does not use the prior settings {', '.join(changed)}, so they are ignored.")
    return replace(priors, **defaults)


def compute_coefficient_prior_sds(priors: Priors, variable_count: int, lag_count: int) -> np.ndarray:
    """Return the SDs (lag, response, predictor) of the coefficients' normal priors.

    At each lag, a response's cross-lagged effects together have the prior variance of its autoregressive one.
    """
    shrinkage = np.where(np.eye(variable_count), 1.0, 1 / math.sqrt(variable_count - 1))
    return priors.phi_sd * shrinkage / np.arange(1, lag_count + 1)[:, None, None]


def compute_lkj_shape(priors: Priors) -> float:
    """Return the LKJ shape eta under which atanh of a partial correlation given all others has the SD `z_rho_sd`.

    That correlation is a beta(eta, eta) variable on (-1, 1), whose atanh has the variance trigamma(eta) / 2.
    """
    target = 2 * priors.z_rho_sd**2
    lower = max(1 / target, 1 / math.sqrt(target)) / 2  # trigamma(x) exceeds both 1 / x and 1 / x^2
    return float(brentq(lambda shape: polygamma(1, shape) - target, lower, 8 * lower))


def compute_vine_prior_shapes(priors: Priors, variable_count: int) -> np.ndarray:
    """Return each pair's b, under which the correlation matrix of more than two variables has the LKJ prior.

    tanh(z) is a beta(b, b) variable on (-1, 1), so z has a density proportional to cosh(z)^(-2 b) (Lewandowski,
    Kurowicka and Joe, 2009).
    """
    given_counts = np.array([first for first, _ in list_pairs(variable_count)])
    return compute_lkj_shape(priors) + (variable_count - 2 - given_counts) / 2


def compute_z_prior_sds(priors: Priors, variable_count: int) -> np.ndarray:
    """Return the prior SD of each pair's z."""
    if variable_count == 2:
        return np.array([priors.z_rho_sd])
    return np.sqrt(polygamma(1, compute_vine_prior_shapes(priors, variable_count)) / 2)


def build_dirichlet_weights(priors: Priors, state_count: int) -> np.ndarray:
    """Return the prior weights (from state, to state) of the transition matrix."""
    return np.where(np.eye(state_count), priors.stay_weight, priors.switch_weight)


def get_random_effect_scale(priors: Priors, group: str) -> float:
    """Return the scale of the prior on the SD between people, for a group of effects such as "phi"."""
    return getattr(priors, f"tau_{group}_scale")
