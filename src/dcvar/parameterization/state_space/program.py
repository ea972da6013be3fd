"""The parameterization of one series with latent lags, varying means, more than two variables or other than one lag."""

from typing import Any

import numpy as np

from dcvar.data.transitions import TransitionData
from dcvar.model.effects import DEPENDENCE, list_effects
from dcvar.model.measurement import compute_thresholds
from dcvar.model.posterior import Posterior
from dcvar.model.priors import compute_coefficient_prior_sds, compute_vine_prior_shapes
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import drop_single_pair_axis
from dcvar.parameterization.base import Parameterization, StanData, StanDraws
from dcvar.parameterization.continuous import choose_metric, is_gaussian
from dcvar.parameterization.dependence import HMM_ADAPT_DELTA, DependenceCoordinates, build_chain_data
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margin_families import build_family_data
from dcvar.parameterization.margins import build_scale_prior_data, build_unset_margins, convert_margins
from dcvar.parameterization.mean import subtract_walk_average
from dcvar.parameterization.random_walk_basis import RandomWalks
from dcvar.parameterization.state_space.estimate import get_constant_estimate
from dcvar.parameterization.state_space.nodes import Nodes
from dcvar.parameterization.state_space.preconditioner import ParameterVector
from dcvar.parameterization.switching import StateIndex, draw_state_inits, order_states, select_by_state

_MIN_WALK_INFORMATION = 0.01
# The pairs' walks shrink the step size. They have effective draws to spare, and larger steps halve the run time.
_MANY_WALKS_ADAPT_DELTA = 0.65
_MIN_LARGE_STEP_ROWS = 150  # on fewer rows, such steps diverge


class StateSpaceParameterization(Parameterization):
    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        super().__init__(spec, estimates)
        series, least_squares = estimates.series, estimates.least_squares
        self.nodes, self.index = Nodes(spec, series), StateIndex(spec)
        # The knots of the paths are Stan's parameter sets. Without a path there is one.
        self.has_path = bool(spec.random_walk_names) or spec.dependence.has_path
        knots = np.unique(self.nodes.transitions)
        self.knots = TransitionData(series, knots if self.has_path else knots[:1])

        self.estimate = get_constant_estimate(
            estimates, spec.measurement, spec.margins, has_intercept=spec.mean.has_intercept, vine_order=spec.vine_order
        )
        self.dependence = DependenceCoordinates(
            spec, self.transitions, least_squares, samples_path=spec.dependence.has_path, knots=self.knots
        )
        self.vector = ParameterVector(spec, self.index, self.estimate, self.dependence.estimate)

        effects = list_effects(spec.variable_count, spec.lag_count)
        information = dict(zip(effects, np.maximum(self.estimate.information, _MIN_WALK_INFORMATION), strict=False))
        if not spec.dependence.copula.is_gaussian and spec.variable_count == 2:
            information[DEPENDENCE] = self.dependence.estimate.information
        self.walks = RandomWalks(spec, self.knots, information)

    def build_stan_data(self) -> StanData:
        spec, series, coordinates = self.spec, self.estimates.series, self.estimate.coordinates
        node_set = np.searchsorted(self.knots.index, self.nodes.transitions) * self.has_path
        data = self.nodes.build_stan_data(
            node_set,
            self.knots.count,
            coordinates.threshold_maps,
            np.zeros(spec.variable_count),
            separates_complete_nodes=True,
        )
        data |= self.dependence.build_stan_data(self.walks) | self.dependence.build_path_data(self.walks)
        data |= self.walks.build_stan_data()
        data |= coordinates.build_prior_data() | build_scale_prior_data(spec)
        data |= self.index.build_stan_data() | self.vector.build_stan_data()
        scored_grid_index = series.grid_index[1:][series.in_likelihood][: data["scored_count"]]
        data |= build_chain_data(spec, scored_grid_index, self.knots.origin)
        if not (spec.margins.is_normal and spec.dependence.copula.is_gaussian):
            data |= build_family_data(spec.margins.flattened)
        phi_sds = compute_coefficient_prior_sds(spec.priors, spec.variable_count, spec.lag_count)
        return (
            data
            | build_size_data(spec)
            | {
                "prior_phi_sds": self.index.expand_phi(phi_sds),
                "observed_count": [0, 0],
                "transition_index_1": [],
                "transition_index_2": [],
                "mu_walk_index": list(map(self.walks.get_number, spec.mean_names)),
                "pair_walk_index": list(map(self.walks.get_number, spec.pair_names)),
                "is_elliptical": int(spec.dependence.copula.is_elliptical),
                "residual_z": spec.dependence.residual_z,
            }
        )

    def draw_inits(self, rng: np.random.Generator) -> dict[str, Any]:
        if not self.spec.dependence.is_switching:
            return {}
        values = self.dependence.draw_inits(rng)
        if self.spec.variable_count > 2:  # the states differ in the same way for every pair, unless they are clustered
            offsets = values["z"] - values["z"].mean()
            values["z"] = self.estimate.mode[self.estimate.coordinates.z, None] + offsets
        if self.spec.switching or self.spec.variable_count > 2:
            values |= draw_state_inits(self.spec, self.estimates, rng)
        return {"A": values["A"], "parameter_raw": self.vector.draw_raw_inits(values, rng)}

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        spec, draws = self.spec, draws | self.vector.split_blocks(draws["parameter_vector"])
        walks = self.walks.convert_draws(draws, rng)

        mu = select_by_state(draws["mu_distinct"], self.index.mu)
        phi = select_by_state(draws["phi_distinct"], self.index.phi)
        for variable, name in enumerate(spec.mean_names):
            mu[variable] = subtract_walk_average(mu[variable], name, walks, self.knots)
        for name, index in spec.coefficients.items():
            phi[index] = subtract_walk_average(phi[index], name, walks, self.knots)
        pair_z = draws["z"].reshape(len(spec.pairs), spec.dependence.state_count, -1)
        z_draws = {"z": drop_single_pair_axis(pair_z), "z_average": pair_z[:, 0]}
        posterior = Posterior(
            mu=mu,
            phi=phi,
            mean_effects=draws["mean_effects"].reshape(len(mu), -1, mu.shape[-1]),
            thresholds=compute_thresholds(self.estimate.coordinates.threshold_maps, draws["spacing"]),
            **self.dependence.convert_draws(draws | z_draws, walks) | build_unset_margins(spec.variable_count),
        )
        scale, shape = draws["unconstrained_scale"], draws["unconstrained_shape"]
        return order_states(spec, convert_margins(spec, self.knots, posterior, scale, shape))

    def get_sampler_defaults(self) -> dict[str, Any]:
        spec = self.spec
        settings: dict[str, Any] = {"metric": "diag_e"}  # the preconditioner does the work of a dense metric
        if spec.dependence.is_switching:
            settings["adapt_delta"] = HMM_ADAPT_DELTA
        has_only_pair_walks = spec.variable_count > 2 and spec.random_walk_names == spec.pair_names
        if has_only_pair_walks and is_gaussian(spec) and self.knots.count >= _MIN_LARGE_STEP_ROWS:
            settings["adapt_delta"] = _MANY_WALKS_ADAPT_DELTA
        if spec.switching:
            settings["iter_warmup"] = 400
        if spec.switching and spec.is_bivariate_var1:  # a larger model has too many coordinates to adapt a dense one
            settings["metric"] = choose_metric(spec)
        return settings


def build_size_data(spec: ModelSpec) -> StanData:
    """Return the data of stan/include/data/variables.stan."""
    return {
        "D": spec.variable_count,
        "P": spec.lag_count,
        "S": spec.variable_count * max(spec.lag_count, 1),
        "pair_count": len(spec.pairs),
        "vine_order": np.add(spec.vine_order, 1),
        "prior_vine_shape": compute_vine_prior_shapes(spec.priors, spec.variable_count),
    }
