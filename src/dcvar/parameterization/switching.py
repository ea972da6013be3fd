"""The parameterization of a hidden Markov model whose means, coefficients or margins switch too."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.inference.state_labels import relabel_states
from dcvar.margins import FAMILIES
from dcvar.model.posterior import Posterior
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import compute_vine_z, select_pairs
from dcvar.parameterization.base import Parameterization, StanData, StanDraws, arrange_by_response
from dcvar.parameterization.continuous import choose_metric, sort_states
from dcvar.parameterization.dependence import HMM_ADAPT_DELTA, DependenceCoordinates
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margin_families import build_family_data
from dcvar.parameterization.margins import (
    build_scale_prior_data,
    build_unset_margins,
    convert_margins,
    estimate_normal_scale_information,
)
from dcvar.parameterization.mean import build_mean_data, get_mean_effects
from dcvar.parameterization.random_walk_basis import RandomWalks

_SEGMENT_LENGTH = 12  # transitions, for initial values


class StateIndex:
    """`mu` (state, variable) and `phi` (state, lag, response, predictor) are positions among the distinct values."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec, state_count, variable_count = spec, spec.dependence.state_count, spec.variable_count
        self.mu = _index_distinct_values(["mu" in spec.switching] * variable_count, state_count)
        phi = _index_distinct_values([name in spec.switching for name in spec.coefficients], state_count)
        self.phi = phi.reshape(state_count, spec.lag_count, variable_count, variable_count)
        self.phi_by_response = np.array([arrange_by_response(state, variable_count) for state in phi])

    def expand_mu(self, mu: np.ndarray) -> np.ndarray:
        """Return the distinct values where all states have these means."""
        return _expand_to_distinct(mu, self.mu)

    def expand_phi(self, phi: np.ndarray) -> np.ndarray:
        return _expand_to_distinct(phi.reshape(self.phi.shape[1:]), self.phi)

    def build_stan_data(self) -> StanData:
        margins, state_count = self.spec.margins, self.spec.dependence.state_count
        margin_count, variable_count = len(margins.flattened), self.spec.variable_count
        margin_index = np.arange(margin_count).reshape(-1, variable_count)
        return {
            "mu_count": self.mu.max() + 1,
            "mu_index": self.mu + 1,
            "phi_count": self.phi.max(initial=-1) + 1,
            "phi_index": self.phi_by_response + 1,
            "margin_count": margin_count,
            "margin_index": np.broadcast_to(margin_index + 1, (state_count, variable_count)),
            "margin_variable": np.arange(margin_count) % variable_count + 1,
            "has_ordered_states": int(not margins.has_shared_families and variable_count == 2),
        }


class SwitchingParameterization(Parameterization):
    """Each distinct value is one parameter, with the prior that a shared value would have."""

    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        super().__init__(spec, estimates)
        estimate = estimates.least_squares
        self.dependence = DependenceCoordinates(spec, self.transitions, estimate, samples_path=False)
        self.walks = RandomWalks(spec, self.transitions, estimate_normal_scale_information(estimate))
        self.index = StateIndex(spec)

    def build_stan_data(self) -> StanData:
        spec, estimate, margins = self.spec, self.estimates.least_squares, self.spec.margins.flattened
        scale_offsets, shape_centers = np.transpose([FAMILIES[margin.name].initial_values for margin in margins])
        with_shape = np.flatnonzero([margin.shape_name is not None for margin in margins])
        data = build_mean_data(self.transitions, estimate, spec.priors) | self.index.build_stan_data()
        data |= build_family_data(margins) | build_scale_prior_data(spec)
        data |= self.dependence.build_stan_data(self.walks) | self.walks.build_stan_data()
        return data | {
            "mu_distinct_center": self.index.expand_mu(estimate.level[:, 0]),
            "phi_distinct_center": self.index.expand_phi(estimate.phi),
            "preconditioner_scale": np.sqrt(spec.dependence.state_count / self.transitions.count),
            "unconstrained_scale_center": np.tile(np.log(estimate.sd), len(spec.margins.by_state)) + scale_offsets,
            "shape_count": len(with_shape),
            "shape_margin_index": with_shape + 1,
            "unconstrained_shape_center": shape_centers[with_shape],
        }

    def draw_inits(self, rng: np.random.Generator) -> dict[str, Any]:
        return self.dependence.draw_inits(rng) | draw_state_inits(self.spec, self.estimates, rng)

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        spec, draw_count = self.spec, draws["z"].shape[-1]
        posterior = Posterior(
            mu=select_by_state(draws["mu_distinct"], self.index.mu),
            phi=select_by_state(draws["phi_distinct"], self.index.phi),
            mean_effects=get_mean_effects(draws, draw_count),
            **self.dependence.convert_draws(draws, self.walks.convert_draws(draws, rng)) | build_unset_margins(),
        )
        shape = np.zeros_like(draws["unconstrained_scale"])
        shape[[margin.shape_name is not None for margin in spec.margins.flattened]] = draws.get(
            "unconstrained_shape", 0
        )
        return order_states(
            spec, convert_margins(spec, self.transitions, posterior, draws["unconstrained_scale"], shape)
        )

    def get_sampler_defaults(self) -> dict[str, Any]:
        return {"metric": choose_metric(self.spec), "adapt_delta": HMM_ADAPT_DELTA, "iter_warmup": 400}


def draw_state_inits(spec: ModelSpec, estimates: InitialEstimates, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Cluster short segments of the series along the direction in which they differ most."""
    transitions, estimate = estimates.transitions, estimates.least_squares
    state_count, switching = spec.dependence.state_count, spec.switching
    segment_count, variable_count = len(transitions.complete) // _SEGMENT_LENGTH, spec.variable_count
    if segment_count < 2 * state_count:
        return {}
    rows = transitions.complete[: segment_count * _SEGMENT_LENGTH].reshape(segment_count, -1)
    residuals, outcomes = estimate.residuals[rows], transitions.outcomes[rows]
    sd = residuals.std(axis=1) + 0.05 * estimate.sd
    scores = (residuals - residuals.mean(axis=1, keepdims=True)) / sd[:, None]
    correlations = np.einsum("sti,stj->ijs", scores, scores) / _SEGMENT_LENGTH
    correlations[np.diag_indices(variable_count)] = 1
    features = np.column_stack([np.arctanh(select_pairs(correlations)).T, outcomes.mean(axis=1), np.log(sd)])

    # About the inverse of a segment's sampling error, for the features that switch.
    mean_weights = 0.7 / estimate.sd if "mu" in switching else np.zeros(variable_count)
    weights = np.r_[[1] * len(spec.pairs), mean_weights, [1.4 if "sigma" in switching else 0] * variable_count]
    component = np.linalg.svd((features - features.mean(axis=0)) * weights, full_matrices=False)[0][:, 0]
    clusters = sorted(np.array_split(np.argsort(component), state_count), key=lambda rows: features[rows, 0].mean())
    centers = np.array([features[cluster].mean(axis=0) for cluster in clusters])
    centers += rng.normal(0, 0.05, centers.shape)
    z, means, log_scales = np.split(centers, [len(spec.pairs), len(spec.pairs) + variable_count], axis=1)
    inits = {"z": z[:, 0]}
    if variable_count > 2:
        averages = np.stack([correlations[..., cluster].mean(axis=-1) for cluster in clusters], axis=-1)
        inits["z"] = compute_vine_z(averages, spec.vine_order) + rng.normal(0, 0.05, z.T.shape)
    if "mu" in switching:
        inits["mu_distinct"] = means.T.ravel()
    if "sigma" in switching:
        inits["unconstrained_scale"] = log_scales.ravel()
    return inits


def order_states(spec: ModelSpec, posterior: Posterior) -> Posterior:
    """Number the hidden states, if there are any, consistently across the draws."""
    if not spec.dependence.is_switching or (spec.variable_count == 2 and not spec.switching):
        return sort_states(posterior)
    if spec.margins.has_shared_families:
        return relabel_states(posterior)
    # The families identify the states. With two variables the program assigns them the values of z in ascending order.
    return replace(posterior, z=np.sort(posterior.z, axis=0)) if spec.variable_count == 2 else posterior


def _expand_to_distinct(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    distinct = np.empty(index.max(initial=-1) + 1, values.dtype)
    distinct[index] = values
    return distinct


def _index_distinct_values(switches: Sequence[bool], state_count: int) -> np.ndarray:
    """Return (state, element): an element that switches has a value for each state, and any other has one."""
    counts = np.where(switches, state_count, 1)
    return np.cumsum(counts) - counts + np.outer(np.arange(state_count), np.array(switches, bool))


def select_by_state(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return (*element, state, draw), with a single state if no element switches."""
    states = index if (index != index[0]).any() else index[:1]
    return np.moveaxis(values[states], 0, -2)
