"""The log prior density of each posterior draw, for power-scaling sensitivity analysis.

Only the top-level priors are included. The increments of a random walk, the random effects and the latent
states have distributions given other parameters, and power-scaling those would change the model's structure
(Kallioinen, Paananen, Bürkner and Vehtari, 2024). Also omitted are the uniform prior of a fold's map, which
is constant, and the constraint that identifies the scale of a variable with two levels.

Each density is of the quantity on which its prior is stated, such as atanh(rho), with no Jacobian of the
sampler's parameterization. Each function returns arrays (..., draw) under the reported parameters' names.
"""

from collections import defaultdict

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from dcvar.data.indicators import IndicatorData
from dcvar.margins import FAMILIES, SCALE_FLOOR
from dcvar.margins.priors import (
    degrees_of_freedom_logpdf,
    exponential_logpdf,
    lognormal_logpdf,
    normal_logpdf,
)
from dcvar.margins.student_t import compute_student_log_constant
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.effects import RANDOM_EFFECTS
from dcvar.model.items import build_item_threshold_maps
from dcvar.model.measurement import build_threshold_maps
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.priors import (
    build_dirichlet_weights,
    compute_coefficient_prior_sds,
    compute_vine_prior_shapes,
    get_random_effect_scale,
)
from dcvar.model.random_walk import get_step_sd_priors
from dcvar.model.spec import ModelSpec
from dcvar.model.volatility import get_beta_weights, list_leveraged_variables

LogDensities = dict[str, np.ndarray]
_RANDOM_EFFECT_SD_NU = 3  # degrees of freedom of the half-t prior


def compute_log_prior(model: ModelDraws) -> LogDensities:
    """Return the log density (draw) of each group of parameters, summed over the group's elements."""
    spec, posterior = model.spec, model.posterior
    densities = (
        _compute_mean_prior(spec, posterior)
        | _compute_margin_prior(spec, posterior)
        | _compute_dependence_prior(spec, posterior)
        | _compute_step_sd_prior(spec, posterior)
        | _compute_volatility_prior(spec, posterior)
        | _compute_threshold_prior(model)
        | _compute_random_effect_prior(spec, posterior)
        | _compute_indicator_prior(model)
    )
    return {name: values.reshape(-1, values.shape[-1]).sum(axis=0) for name, values in densities.items() if values.size}


def _select_distinct_elements(values: np.ndarray) -> np.ndarray:
    """Return (element, draw) from (..., state, draw), counting once what all the states share."""
    by_element = values.reshape(-1, *values.shape[-2:])
    distinct = [states[:1] if (states == states[0]).all() else states for states in by_element]
    return np.vstack([np.empty((0, values.shape[-1])), *distinct])


def _compute_mean_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    priors = spec.priors
    phi_sds = compute_coefficient_prior_sds(priors, spec.variable_count, spec.lag_count)[..., None, None]
    densities = {
        "mu": normal_logpdf(_select_distinct_elements(posterior.mu), priors.mu_sd),
        "Phi": _select_distinct_elements(normal_logpdf(posterior.phi, phi_sds)),
        "mean_effects": normal_logpdf(posterior.mean_effects, priors.mean_effect_sd),
    }
    if "mu_sd" not in spec.prior_names:  # the means are fixed
        del densities["mu"]
    return densities


def _compute_margin_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    densities = defaultdict(list)
    for state, margins in enumerate(spec.margins.by_state):
        for variable, margin in enumerate(margins):
            scale, shape = posterior.scale[variable, state], posterior.shape[variable, state]
            log_prior = FAMILIES[margin.name].log_prior(scale, shape, spec.priors.sigma_mean)
            for name, values in zip((margin.scale_name, margin.shape_name), log_prior, strict=True):
                if name is not None:
                    densities[name].append(values)
    return {name: np.array(values) for name, values in densities.items()}


def _compute_z_prior(spec: ModelSpec, z: np.ndarray) -> np.ndarray:
    if spec.variable_count == 2:
        return normal_logpdf(z, spec.priors.z_rho_sd)
    shapes = compute_vine_prior_shapes(spec.priors, spec.variable_count)[:, None, None]
    return -2 * shapes * np.log(np.cosh(z)) - betaln(shapes, 0.5)


def _compute_dependence_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    priors, dependence = spec.priors, spec.dependence
    densities = {f"z_{dependence.copula.parameter_name}": _compute_z_prior(spec, posterior.z)}
    if posterior.beta is not None:
        densities["beta"] = normal_logpdf(posterior.beta, priors.beta_sd)
    if "nu" in posterior.copula_parameters:
        densities["copula_nu"] = degrees_of_freedom_logpdf(posterior.copula_parameters["nu"])
    if posterior.transition_matrix is not None:
        concentration = build_dirichlet_weights(priors, dependence.state_count)[:, :, None]
        log_normalizer = gammaln(concentration.sum(axis=1)) - gammaln(concentration).sum(axis=1)
        densities["A"] = log_normalizer + xlogy(concentration - 1, posterior.transition_matrix).sum(axis=1)
    return densities


def _compute_step_sd_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    densities = defaultdict(list)
    for effect, prior in get_step_sd_priors(spec).items():
        if effect in spec.pair_names:
            name = "sigma_omega"
        elif effect in spec.mean.varying_means:
            name = "mu_step_sd"
        elif effect in spec.mean.varying_coefficients:  # a multilevel fit reports the SD between people as `tau_phi`
            name = "tau_phi_tv" if spec.random_effects else "tau_phi"
        else:
            name = "tau_sigma"
        densities[name].append(exponential_logpdf(posterior.random_walks[effect].step_sd - prior.floor, prior.mean))
    return {name: np.array(values) for name, values in densities.items()}


def _compute_volatility_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    if (volatility := posterior.volatility) is None:
        return {}
    densities = {}
    for name, (a, b) in get_beta_weights(spec.priors).items():
        values, width = getattr(volatility, name), 1
        if name == "leverage":
            values, width = (1 + values[list_leveraged_variables(spec)]) / 2, 2
        densities[f"sigma_{name}"] = xlogy(a - 1, values) + xlogy(b - 1, 1 - values) - betaln(a, b) - np.log(width)
    return densities


def _compute_threshold_prior(model: ModelDraws) -> LogDensities:
    densities = {}
    for variable, values in model.posterior.thresholds.items():
        thresholds = build_threshold_maps(model.spec.measurement, model.series)[variable]
        spacings = _compute_spacings(thresholds, values)
        densities[f"thresholds{variable + 1}"] = normal_logpdf(spacings, model.spec.priors.threshold_sd)
    return densities


def _compute_spacings(thresholds: Thresholds, values: np.ndarray) -> np.ndarray:
    """Invert `Thresholds.compute_values`. Its basis is orthonormal, and orthogonal to the gaps' common factor."""
    relative_gaps = np.diff(values, axis=0) / np.diff(thresholds.center)[:, None]
    return thresholds.basis.T @ np.log(relative_gaps)


def _compute_random_effect_prior(spec: ModelSpec, posterior: Posterior) -> LogDensities:
    """The random-effect SDs between and within people, and the predictors' effects."""
    draws = posterior.random_effects
    if spec.random_effects is None or draws is None or draws.sd is None or draws.predictor_effects is None:
        return {}
    prior_scales = np.array(
        [[get_random_effect_scale(spec.priors, RANDOM_EFFECTS[name].group)] for name in spec.random_effects.names]
    )
    nu = _RANDOM_EFFECT_SD_NU
    log_kernel = -(nu + 1) / 2 * np.log1p((draws.sd / prior_scales) ** 2 / nu)
    return {
        "random_effect_sd": np.log(2 / prior_scales) + compute_student_log_constant(np.array(nu)) + log_kernel,
        "predictor_effects": normal_logpdf(draws.predictor_effects, prior_scales),
    }


def _compute_indicator_prior(model: ModelDraws) -> LogDensities:
    """The items' free parameters, and the distribution of a run's first state."""
    priors, indicators, draws = model.spec.priors, model.spec.indicators, model.posterior.indicators
    if indicators is None or draws is None:
        return {}
    assert isinstance(model.series, IndicatorData)
    free_loadings = draws.loadings[[value is None for value in indicators.loadings]]
    free_error_sds = draws.error_sd[[value is None for value in indicators.error_sds]]
    densities = {
        "loadings": normal_logpdf(free_loadings, priors.loading_sd),
        "sigma_e": lognormal_logpdf(free_error_sds - SCALE_FLOOR, 1, priors.sigma_e_median),
    }
    if indicators.has_intercepts:
        # The priors are on the latent means and on each later item's offset from loading * mean. The
        # posterior holds their sum as the intercept, and the first item of each variable has no offset.
        variable_index = model.series.get_item_values("variable")
        is_first_item = np.diff(variable_index, prepend=-1) > 0
        latent_means = draws.intercepts[is_first_item] / draws.loadings[is_first_item]
        offsets = draws.intercepts - draws.loadings * latent_means[variable_index]
        densities["mu"] = normal_logpdf(latent_means, priors.mu_sd)
        densities["intercepts"] = normal_logpdf(offsets[~is_first_item], priors.mu_sd)
    if draws.thresholds:
        threshold_maps = build_item_threshold_maps(indicators, model.series)
        spacings = [_compute_spacings(threshold_maps[item], values) for item, values in draws.thresholds.items()]
        densities["thresholds"] = normal_logpdf(np.vstack(spacings), priors.threshold_sd)
    if indicators.has_free_initial_state:
        densities["start_sd"] = lognormal_logpdf(draws.initial_sd, 1)
        densities["start_rho"] = normal_logpdf(draws.initial_z, 1)
    return densities
