"""The parameterization of a latent VAR that items measure.

Under normal margins Stan integrates the latent states out with a filter, and otherwise it samples them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.data.indicators import IndicatorData
from dcvar.data.transitions import TransitionData
from dcvar.inference.kalman import KalmanFilter, reduce_responses
from dcvar.inference.latent import simulate_latent_states
from dcvar.margins import SCALE_FLOOR
from dcvar.model.effects import COEFFICIENTS, DEPENDENCE, SCALES
from dcvar.model.items import get_indicator_parts
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import Parameterization, StanData, StanDraws
from dcvar.parameterization.copula_estimate import estimate_copula
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.latent.estimate import (
    LOG_SCALE,
    PHI,
    SHAPE,
    LatentEstimate,
    Z,
    include_held_out,
)
from dcvar.parameterization.latent.nodes import build_node_data
from dcvar.parameterization.margin_estimate import fit_equation
from dcvar.parameterization.margin_families import build_family_data
from dcvar.parameterization.margins import (
    build_scale_prior_data,
    build_unset_margins,
    convert_margins,
    estimate_normal_scale_information,
)
from dcvar.parameterization.mean import (
    build_mean_prior_data,
    build_mu_preconditioner,
    convert_phi,
    estimate_coefficient_information,
    get_mean_effects,
    subtract_walk_average,
)
from dcvar.parameterization.random_walk_basis import RandomWalks

_WALK_EFFECTS = (*COEFFICIENTS, *SCALES, DEPENDENCE)  # in the programs' order


class LatentParameterization(Parameterization):
    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        super().__init__(spec, estimates)
        assert isinstance(estimates.series, IndicatorData)
        self.is_held_out = estimates.series.is_held_out
        self.series = series = include_held_out(estimates.series)
        self.transitions = TransitionData(series, np.flatnonzero(series.in_likelihood))
        # The process starts at the first row with any response.
        self.transitions.origin = int(series.grid_index[series.nodes.is_observed.argmax()])
        self.estimate = LatentEstimate(spec, series)
        self.walks = RandomWalks(spec, self.transitions, self._estimate_walk_information())

    def build_stan_data(self) -> StanData:
        spec, transitions = self.spec, self.transitions
        data = self.walks.build_stan_data() | self._build_preconditioner()
        data |= build_mean_prior_data(spec.priors) | build_scale_prior_data(spec)
        data |= build_mu_preconditioner(self.estimate.var, transitions.count)
        data |= {
            "observed_count": [len(rows) for rows in transitions.observed],
            "path_walk_index": [self.walks.get_number(name) for name in _WALK_EFFECTS],
            "path_length": transitions.count if spec.random_walk_names else 1,
            "error_floor": SCALE_FLOOR,
            "prior_z_sd": spec.priors.z_rho_sd,
            "prior_loading_sd": spec.priors.loading_sd,
            "prior_sigma_e_median": spec.priors.sigma_e_median,
        }
        if not spec.needs_filter:
            return data | self._build_grid_data()
        knots = transitions.index if spec.random_walk_names else transitions.index[:1]
        return data | build_node_data(spec, self.series, self.is_held_out, knots, self.estimate.threshold_maps)

    def _build_grid_data(self) -> StanData:
        """Return the responses for the programs that take one grid step at a time."""
        spec, series, nodes, transitions = self.spec, self.series, self.series.nodes, self.transitions
        responses, is_restart = (
            nodes.expand_rows(series.standardized)[nodes.is_needed],
            nodes.is_restart[nodes.is_needed],
        )
        is_observed, values = np.isfinite(responses), np.nan_to_num(responses)
        item_variable = series.get_item_values("variable")
        is_scored = ~np.append(False, self.is_held_out)[nodes.row[nodes.is_needed], None]
        # Each node's set of process parameters, from 1, or 0 at a restart. Without walks there is one set.
        parameter_set = (
            np.searchsorted(transitions.index, nodes.transition_index[nodes.is_needed]) + 1
            if spec.random_walk_names
            else 1
        )
        parameter_set = np.where(is_restart, 0, parameter_set)

        data: StanData = {
            "node_count": len(responses),
            "indicator_count": len(item_variable),
            "first_indicator": np.searchsorted(item_variable, [0, 1, 2]) + 1,
            "is_observed": is_observed.astype(int),
            "responses": values,
            "scored_count": (is_observed * is_scored).sum(axis=0),
            "scored_sum": (values * is_scored).sum(axis=0),
            "scored_squares": (values**2 * is_scored).sum(axis=0),
            "path_index": parameter_set,
        }
        if spec.margins.is_normal:
            has_response = np.column_stack([is_observed[:, item_variable == d].any(axis=1) for d in range(2)])
            is_like_previous = (is_observed[1:] == is_observed[:-1]).all(axis=1) & (np.diff(parameter_set) == 0)
            return data | {
                "is_present": has_response.astype(int),
                "repeats_previous": (np.append(False, is_like_previous) & ~is_restart).astype(int),
                "is_scored": (has_response & is_scored).astype(int),
            }
        later_nodes = np.flatnonzero(~is_restart) + 1
        information, evidence = self.estimate.neighbor_messages
        data |= build_family_data(spec.margins.flattened)
        return data | {
            "sequence_count": is_restart.sum(),
            "sequence_starts": np.flatnonzero(is_restart) + 1,
            "previous_node": later_nodes - 1,
            "current_node": later_nodes,
            "neighbor_information": information,
            "neighbor_weighted_mean": evidence,
        }

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        spec, series, transitions, values = self.spec, self.series, self.transitions, draws["parameter_vector"]
        walks, indicators = self.walks.convert_draws(draws, rng), self.estimate.unpack_indicators(values)
        fields: dict[str, Any] = build_unset_margins()
        posterior = Posterior(
            mu=draws["mu"][:, None],
            phi=convert_phi(values[PHI].reshape(2, 2, -1), walks, transitions),
            mean_effects=get_mean_effects(draws, values.shape[-1]),
            z=subtract_walk_average(values[Z], DEPENDENCE, walks, transitions)[None],
            random_walks=walks,
            indicators=indicators,
            **fields,
        )
        posterior = convert_margins(spec, transitions, posterior, values[LOG_SCALE], values[SHAPE])
        model = ModelDraws(spec, series, posterior)
        if spec.margins.is_normal:
            states = KalmanFilter(model).smooth_states(rng)
        else:
            states = self._convert_states(model, draws, rng)
        if len(states) != len(series.grid_index):
            states = states[series.nodes.node_of_row]

        assert spec.indicators is not None
        if spec.indicators.has_intercepts:  # move the latent means into the items' intercepts
            mu = draws["mu"]
            states -= mu
            intercepts = indicators.intercepts + indicators.loadings * mu[series.get_item_values("variable")]
            indicators = replace(indicators, intercepts=intercepts)
            posterior = replace(posterior, mu=np.zeros_like(posterior.mu))
        return replace(posterior, indicators=replace(indicators, latent_states=states))

    def get_sampler_defaults(self) -> dict[str, Any]:
        return {"metric": "diag_e"}  # the preconditioner removes correlations better than a short warm-up could

    def _estimate_walk_information(self) -> dict[str, float]:
        """Return the information under normal margins, reduced by the items' errors."""
        estimate, transitions = self.estimate.var, self.transitions
        information = estimate_coefficient_information(estimate, np.nan_to_num(transitions.flat_lags))
        information |= estimate_normal_scale_information(estimate)
        copula = estimate_copula(self.spec.dependence.copula, estimate, transitions.complete, self.spec.priors.z_rho_sd)
        information[DEPENDENCE] = copula.information
        retained = min(np.mean(estimate.sd / self.estimate.of_scores.least_squares.sd), 1) ** 4
        return {name: value * retained for name, value in information.items()}

    def _build_preconditioner(self) -> StanData:
        """Return the centre and the matrix that turn Stan's raw coordinates into its `values`."""
        estimate, priors = self.estimate, self.spec.priors
        center = estimate.values.copy()
        factor = np.zeros((len(center), estimate.is_free.sum()))
        factor[estimate.is_free] = np.linalg.cholesky(estimate.covariance)
        for d, margin in enumerate(self.spec.margins.flattened):
            if margin.name == "normal":
                continue
            # The scores' residuals, rescaled to the latent SD, locate the margin's scale and shape.
            scale_position, shape_position = LOG_SCALE.start + d, SHAPE.start + d
            rows = estimate.of_scores.transitions.observed[d]
            sample = estimate.var.residuals[rows, d], estimate.of_scores.transitions.flat_lags[rows]
            mean, covariance = fit_equation(margin, *sample, estimate.var.phi[d], priors.phi_sd, priors.sigma_mean)
            center[scale_position] = mean[3]
            if margin.shape_name:
                center[shape_position], column = mean[4], np.zeros(len(center))
                column[[scale_position, shape_position]] = 1.5 * covariance[3:, 4] / np.sqrt(covariance[4, 4])
                factor = np.column_stack([factor, column])
        return {"raw_count": factor.shape[1], "parameter_center": center, "parameter_cholesky": factor}

    def _convert_states(self, model: ModelDraws, draws: StanDraws, rng: np.random.Generator) -> np.ndarray:
        """Repeat the program's transform of the states, and simulate the nodes that no response follows."""
        series, indicators = get_indicator_parts(model)
        nodes, raw = series.nodes, draws["state_raw"]
        responses = nodes.expand_rows(series.standardized)[nodes.is_needed]
        information, evidence, _ = reduce_responses(responses, series.get_item_values("variable"), indicators)
        neighbor_information, neighbor_evidence = self.estimate.neighbor_messages
        states = np.zeros((len(nodes), *raw.shape[1:]))
        for d in range(2):
            precision = information[d] + neighbor_information[:, d, None]
            weighted_mean = evidence[d] + neighbor_evidence[:, d, None]
            states[nodes.is_needed, d] = (weighted_mean + np.sqrt(precision) * raw[:, d]) / precision
        for start, stop in np.flatnonzero(np.diff(~nodes.is_needed, prepend=False, append=False)).reshape(-1, 2):
            states[start:stop] = simulate_latent_states(
                model, np.arange(start, stop), int(start), states[start - 1], rng
            )
        return states
