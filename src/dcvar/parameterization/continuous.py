"""The parameterization of one series of continuous variables, in which at most the dependence switches."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.inference.state_labels import permute_states
from dcvar.model.effects import DEPENDENCE
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.spec import ModelSpec
from dcvar.model.volatility import add_volatility_paths
from dcvar.parameterization.base import Parameterization, StanData, StanDraws
from dcvar.parameterization.dependence import HMM_ADAPT_DELTA, DependenceCoordinates
from dcvar.parameterization.general_margins import (
    build_general_margin_data,
    estimate_general_scale_information,
)
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margins import (
    build_normal_margin_data,
    build_unset_margins,
    convert_margins,
    estimate_normal_scale_information,
)
from dcvar.parameterization.mean import (
    build_compressed_data,
    build_mean_data,
    convert_mean,
    estimate_coefficient_information,
)
from dcvar.parameterization.random_walk_basis import RandomWalks
from dcvar.parameterization.volatility import (
    build_volatility_data,
    convert_volatility,
    draw_volatility_inits,
    widen_scale_preconditioner,
)

_MAX_DENSE_METRIC_STATES = 5
_LONG_SERIES_TRANSITIONS = 2000
MEAN_REVERTING_ADAPT_DELTA = 0.85
_FIXED_MEAN_SD = 1e-12  # a prior that holds the means at zero, to within rounding error


class ContinuousParameterization(Parameterization):
    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        super().__init__(spec, estimates)
        self.dependence = DependenceCoordinates(
            spec, self.transitions, estimates.least_squares, samples_path=spec.dependence.has_path
        )
        self.walks = RandomWalks(spec, self.transitions, estimate_walk_information(spec, estimates, self.dependence))

    def build_stan_data(self) -> StanData:
        spec, transitions, estimate = self.spec, self.transitions, self.estimates.least_squares
        data = build_mean_data(transitions, estimate, spec.priors)
        data |= build_normal_margin_data(transitions, estimate, spec.priors)
        if not is_gaussian(spec):
            data |= build_general_margin_data(spec, self.estimates)
        data |= self.dependence.build_stan_data(self.walks)
        if spec.random_walk_names or spec.dependence.has_path:
            data |= self.walks.build_stan_data()
        if spec.margins.is_time_varying:
            data |= build_volatility_data(spec, transitions)
        if spec.margins.is_mean_reverting:
            data |= widen_scale_preconditioner(data)
        if not spec.mean.has_intercept:
            data |= {"mu_center": np.zeros(spec.variable_count), "prior_mu_sd": _FIXED_MEAN_SD}
        if is_gaussian(spec) and spec.dependence.is_constant and not spec.random_walk_names:
            data |= build_compressed_data(transitions)
        return data

    def draw_inits(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.dependence.draw_inits(rng) | draw_volatility_inits(self.spec, rng)

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        spec, walks = self.spec, self.walks.convert_draws(draws, rng)
        fields = self.dependence.convert_draws(draws, walks) | convert_mean(draws, walks, self.transitions)
        posterior = Posterior(**fields, **build_unset_margins())
        scale = draws["log_scale"] if is_gaussian(spec) else draws["unconstrained_scale"]
        posterior = convert_margins(spec, self.transitions, posterior, scale, draws.get("unconstrained_shape"))
        if spec.margins.is_mean_reverting:
            posterior = replace(posterior, volatility=convert_volatility(spec, draws))
            posterior = add_volatility_paths(ModelDraws(spec, self.transitions.series, posterior))
        return sort_states(posterior)

    def get_sampler_defaults(self) -> dict[str, Any]:
        spec = self.spec
        settings: dict[str, Any] = {"metric": choose_metric(spec)}
        if spec.dependence.is_switching:
            settings["adapt_delta"] = HMM_ADAPT_DELTA
        if spec.margins.is_mean_reverting:
            settings["adapt_delta"] = max(settings.get("adapt_delta", 0), MEAN_REVERTING_ADAPT_DELTA)
        # The step size shrinks as a walk grows. One long walk has effective draws to spare, and larger steps
        # halve the run time; several walks need those draws.
        has_one_path = spec.dependence.has_path and set(spec.random_walk_names) <= {DEPENDENCE}
        if has_one_path and is_gaussian(spec) and self.transitions.count > _LONG_SERIES_TRANSITIONS:
            settings["adapt_delta"] = 0.6
        return settings


def is_gaussian(spec: ModelSpec) -> bool:
    """Whether the innovations are jointly normal, so that the program needs no general margins."""
    return spec.margins.is_normal and spec.dependence.copula.is_gaussian


def choose_metric(spec: ModelSpec) -> str:
    is_small = not spec.latent_walk_names and spec.dependence.state_count <= _MAX_DENSE_METRIC_STATES
    return "dense_e" if is_small else "diag_e"


def estimate_walk_information(
    spec: ModelSpec, estimates: InitialEstimates, dependence: DependenceCoordinates
) -> dict[str, float]:
    """Return the information of one transition about each effect that can follow a random walk."""
    estimate = estimates.least_squares
    information = estimate_coefficient_information(estimate, estimates.transitions.flat_lags)
    if spec.margins.is_time_varying and not is_gaussian(spec):
        information |= estimate_general_scale_information(spec, estimates)
    else:
        information |= estimate_normal_scale_information(estimate)
    return information | {DEPENDENCE: dependence.estimate.information}


def sort_states(posterior: Posterior) -> Posterior:
    """Number the hidden states of each draw, if there are any, by ascending z."""
    if posterior.transition_matrix is None:
        return posterior
    return permute_states(posterior, np.argsort(posterior.z, axis=0))
