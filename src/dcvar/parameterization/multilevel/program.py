"""A panel's Stan data, and the conversion of its draws."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.data import Panel
from dcvar.model.effects import EFFECTS, TRENDS
from dcvar.model.posterior import Posterior, RandomEffectDraws
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import Parameterization, StanData, StanDraws
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margin_families import build_family_data
from dcvar.parameterization.margins import build_scale_prior_data
from dcvar.parameterization.multilevel.laplace import LaplaceApproximation
from dcvar.parameterization.multilevel.population import Population
from dcvar.parameterization.multilevel.preconditioner import build_preconditioner
from dcvar.parameterization.random_walk_basis import RandomWalks
from dcvar.parameterization.state_space.nodes import Nodes

_LARGE_GROUP_COUNT = 250
_MIN_DRAWS_PER_CHUNK = 200
_STAN_TREND_POSITIONS = len(EFFECTS) + np.arange(len(TRENDS))


class SharedTimes:
    """The `Knots` of the walks: the shared grid indices of the nodes. Without walks there is one."""

    def __init__(self, panel: Panel, nodes: Nodes, *, has_walks: bool) -> None:
        grid_index = panel.shared_grid_index[nodes.transitions + 1]
        self.grid_index, self.node_knots = np.unique(grid_index * has_walks, return_inverse=True)
        self.count, self.all_grid_index = len(self.grid_index), panel.shared_times
        self.origin = min(int(panel.shared_times[0]), int(self.grid_index[0]) - 1)
        self.observed = [np.empty(0, int)] * 2  # Stan indexes the knots by parameter set


class MultilevelParameterization(Parameterization):
    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        super().__init__(spec, estimates)
        assert isinstance(estimates.series, Panel)
        self.panel = estimates.series
        self.population = Population(spec, self.panel)
        self._has_trends = TRENDS[0] in self.population.effect_names
        self.nodes = Nodes(spec, self.panel)
        self.shared_times = SharedTimes(self.panel, self.nodes, has_walks=bool(spec.random_walk_names))
        approximation = LaplaceApproximation(self.population)
        self.preconditioner = build_preconditioner(approximation)
        information = np.maximum(approximation.total_information / self.shared_times.count, 0.1)
        self.walks = RandomWalks(spec, self.shared_times, dict(zip(EFFECTS, information, strict=False)))

    def build_stan_data(self) -> StanData:
        spec, population, panel = self.spec, self.population, self.panel
        # A parameter set is a group at one knot of the walks.
        group_and_knot = np.column_stack([panel.group_index[self.nodes.transitions + 1], self.shared_times.node_knots])
        sets, node_set = np.unique(group_and_knot, axis=0, return_inverse=True)
        offsets = population.sample_means.T[panel.group_index] if population.uses_sample_means else np.zeros(2)
        data = self.nodes.build_stan_data(node_set, len(sets), population.threshold_maps, offsets)
        data |= self.walks.build_stan_data() | self.preconditioner.build_stan_data()
        data |= population.build_prior_data() | build_scale_prior_data(spec)
        if not spec.margins.is_normal:
            data |= build_family_data(spec.margins.flattened)
        data |= {
            "observed_count": [0, 0],
            "group_count": len(panel.unit_of_group),
            "has_trends": int(self._has_trends),
            "effect_count": len(population.effect_names),
            "set_group": sets[:, 0] + 1,
            "set_time": sets[:, 1] + 1,
            "effect_walk_index": [self.walks.get_number(name) for name in population.effect_names],
            "population_count": population.size,
            "predictor_effect_count": len(population.predictor_prior_sds),
            "prior_predictor_effect_sd": population.predictor_prior_sds,
            "prior_effect_sd_scale": np.resize(population.sd_prior_scales, data["effect_sd_count"]),
        }
        return _insert_trend_positions(data) if self._has_trends else data

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        if self._has_trends:
            draws = draws | {"population": np.delete(draws["population"], _STAN_TREND_POSITIONS, axis=0)}
        walks = self.walks.convert_draws(draws, rng)
        knots = np.searchsorted(self.shared_times.all_grid_index, self.shared_times.grid_index)
        for walk in walks.values():
            walk.path[:] -= walk.path[knots].mean(axis=0)
        posterior = self.population.build_panel_posterior(draws["population"], self._convert_random_effects(draws))
        return replace(posterior, random_walks=walks)

    def get_sampler_defaults(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"metric": "diag_e"}
        # The step size shrinks as the fourth root of the groups. Larger steps keep a draw at 15 leapfrog steps.
        is_gaussian = self.spec.margins.is_normal and self.spec.measurement.is_continuous
        if is_gaussian and len(self.panel.unit_of_group) > _LARGE_GROUP_COUNT:
            settings["adapt_delta"] = 0.6
        return settings

    def _convert_random_effects(self, draws: StanDraws) -> RandomEffectDraws:
        names, shared = self.population.random_names, draws["population"]
        if not names:
            return RandomEffectDraws(deviations={})
        draw_count, indices = shared.shape[1], self.population.random_indices
        # Stan's effects are the groups' values, except that its trends are already deviations.
        origins = np.where(indices[:, None] < len(EFFECTS), shared[self.population.random_positions], 0)
        sd = draws["effect_sd"].reshape(-1, len(names), draw_count)
        deviations = np.empty((len(names), len(self.panel.unit_of_group), draw_count))
        for chunk in split_into_chunks(draw_count, deviations[..., 0].size, _MIN_DRAWS_PER_CHUNK):
            effects = self.preconditioner.deviations.compute_effects(
                shared[:, chunk], sd[..., chunk], draws["deviation_raw"][:, chunk]
            )
            deviations[..., chunk] = effects[indices] - origins[:, None, chunk]
        return RandomEffectDraws(
            deviations=dict(zip(names, deviations, strict=True)),
            sd=sd,
            predictor_effects=shared[self.population.local_size :].reshape(-1, len(names), draw_count),
        )


def _insert_trend_positions(data: StanData) -> StanData:
    """Stan's population has a position for each trend after the other effects. These stay at zero."""
    before = [len(EFFECTS)] * len(TRENDS)
    keys = ("population_center", "population_cholesky", "population_effect_index")
    columns = data["effect_map_columns"]
    return data | {
        **{key: np.insert(data[key], before, 0, axis=0) for key in keys},
        "deviation_slope": np.insert(data["deviation_slope"], before, 0, axis=1),
        "effect_map_columns": np.where(columns > len(EFFECTS), columns + len(TRENDS), columns),
        "population_count": data["population_count"] + len(TRENDS),
    }
