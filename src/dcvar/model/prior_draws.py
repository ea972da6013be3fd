"""Draws from the prior of a single-series model, in the form of its posterior."""

from dataclasses import replace

import numpy as np
from scipy.special import logit, softmax

from dcvar.data import TimeSeriesData
from dcvar.model.copula import CopulaSpec, clip_z
from dcvar.model.effects import SCALES
from dcvar.model.measurement import build_threshold_maps, compute_thresholds
from dcvar.model.posterior import Posterior, RandomWalkDraws, VolatilityDraws
from dcvar.model.priors import build_dirichlet_weights, compute_coefficient_prior_sds, compute_vine_prior_shapes
from dcvar.model.random_walk import count_walk_steps, get_step_sd_priors, simulate_walk
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import compute_mean_correlation
from dcvar.model.volatility import get_beta_weights, list_leveraged_variables

# The copula's constants are resampled from this many uniform candidates within the bound.
_CANDIDATE_COUNT = 200_000
_CANDIDATE_BOUND = 12.0


def draw_prior(spec: ModelSpec, series: TimeSeriesData, draw_count: int, rng: np.random.Generator) -> Posterior:
    priors, dependence = spec.priors, spec.dependence
    variable_count, state_count = spec.variable_count, dependence.state_count

    mu_switches = np.full(variable_count, "mu" in spec.mean.switching)
    mu = _draw_by_state(priors.mu_sd if spec.mean.has_intercept else 0, mu_switches, state_count, draw_count, rng)
    phi_sds = compute_coefficient_prior_sds(priors, variable_count, spec.lag_count)
    phi_switches = np.array([name in spec.mean.switching for name in spec.coefficients], bool).reshape(phi_sds.shape)
    phi = phi_sds[..., None, None] * _draw_by_state(1, phi_switches, state_count, draw_count, rng)
    mean_effects = rng.normal(0, priors.mean_effect_sd, (variable_count, len(series.mean_covariates.names), draw_count))
    z = _draw_z(spec, draw_count, rng)

    beta = transition_matrix = None
    if dependence.has_covariates:
        beta = rng.normal(0, priors.beta_sd, (*z.shape[:-2], len(series.covariates.names), draw_count))
    if dependence.is_switching:
        weights = build_dirichlet_weights(priors, state_count)
        transition_matrix = np.stack([rng.dirichlet(row, draw_count).T for row in weights])
    scale, shape = _draw_margins(spec, draw_count, rng)
    random_walks = _draw_random_walks(spec, series, draw_count, rng)
    copula_parameters = _draw_copula_constants(dependence.copula, draw_count, rng)
    thresholds = {}
    if not spec.measurement.is_continuous:
        spacing = rng.normal(0, priors.threshold_sd, (spec.measurement.spacing_count, draw_count))
        thresholds = compute_thresholds(build_threshold_maps(spec.measurement, series), spacing)
    posterior = Posterior(
        mu=mu,
        phi=phi,
        mean_effects=mean_effects,
        scale=scale,
        shape=shape,
        z=z,
        beta=beta,
        transition_matrix=transition_matrix,
        copula_parameters=copula_parameters,
        random_walks=random_walks,
        thresholds=thresholds,
    )
    return _add_volatility(posterior, spec, series, rng) if spec.margins.is_mean_reverting else posterior


def _draw_z(spec: ModelSpec, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """The states are numbered by z, or with more than two variables by their mean correlation."""
    size = (spec.dependence.state_count, draw_count)
    if spec.variable_count == 2:
        return np.sort(rng.normal(0, spec.priors.z_rho_sd, size), axis=0)
    shapes = compute_vine_prior_shapes(spec.priors, spec.variable_count)[:, None, None]
    z = clip_z(logit(rng.beta(shapes, shapes, (len(shapes), *size))) / 2)
    order = np.argsort(compute_mean_correlation(z, spec.variable_count), axis=0)
    return np.take_along_axis(z, order[None], axis=1)


def _add_volatility(
    posterior: Posterior, spec: ModelSpec, series: TimeSeriesData, rng: np.random.Generator
) -> Posterior:
    """The scales' paths are NaN, since they depend on the rows that `simulate_forward` draws."""
    size = (spec.variable_count, posterior.draw_count)
    draws = {name: rng.beta(*weights, size) for name, weights in get_beta_weights(spec.priors).items()}
    leverage, leveraged = np.zeros(size), list_leveraged_variables(spec)
    leverage[leveraged] = 2 * draws["leverage"][leveraged] - 1
    path = np.broadcast_to(np.nan, (len(series.in_likelihood), posterior.draw_count))
    walks = dict.fromkeys(SCALES, RandomWalkDraws(path=path, step_sd=np.zeros(posterior.draw_count)))
    volatility = VolatilityDraws(**draws | {"leverage": leverage})
    return replace(posterior, volatility=volatility, random_walks=walks | posterior.random_walks)


def _draw_by_state(
    sd: float, switches: np.ndarray, state_count: int, draw_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return normal draws (*element, state, draw), in which only the elements that switch differ by state."""
    draws = rng.normal(0, sd, (*switches.shape, state_count if switches.any() else 1, draw_count))
    return np.where(switches[..., None, None], draws, draws[..., :1, :])


def _draw_margins(spec: ModelSpec, draw_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    by_state = spec.margins.by_state
    scale, shape = np.empty((2, spec.variable_count, len(by_state), draw_count))
    for d, state in np.ndindex(spec.variable_count, len(by_state)):
        scale[d, state], shapes = by_state[state][d].draw_prior(rng, draw_count, spec.priors)
        shape[d, state] = np.nan if shapes is None else shapes
    return scale, shape


def _draw_random_walks(
    spec: ModelSpec, series: TimeSeriesData, draw_count: int, rng: np.random.Generator
) -> dict[str, RandomWalkDraws]:
    walks = {}
    for name, prior in get_step_sd_priors(spec).items():
        step_sd = prior.floor + rng.exponential(prior.mean, draw_count)
        path = simulate_walk(count_walk_steps(spec, series, name), step_sd, rng)
        walks[name] = RandomWalkDraws(path=path, step_sd=step_sd)
    return walks


def _draw_copula_constants(copula: CopulaSpec, draw_count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Resampling needs only the prior's density."""
    if not copula.shape_transform.names:
        return {}
    candidates = rng.uniform(-_CANDIDATE_BOUND, _CANDIDATE_BOUND, (len(copula.shape_transform.names), _CANDIDATE_COUNT))
    probabilities = softmax(copula.shape_transform.log_prior(candidates))
    return copula.constrain_constants(rng.choice(candidates, draw_count, p=probabilities, axis=1))
