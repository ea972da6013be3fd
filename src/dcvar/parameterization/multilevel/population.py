"""The population's parameters as one vector, in the order of the multilevel programs."""

from dataclasses import replace

import numpy as np

from dcvar.data import Panel
from dcvar.model.effects import EFFECTS, MEANS, RANDOM_EFFECTS
from dcvar.model.posterior import Posterior, RandomEffectDraws
from dcvar.model.priors import get_random_effect_scale
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.state_space.coordinates import MU, Coordinates


class Population(Coordinates):
    """The first `local_size` coordinates enter a group's likelihood. Each predictor's effects follow."""

    def __init__(self, spec: ModelSpec, panel: Panel) -> None:
        assert spec.random_effects is not None
        self.panel, self.random_names = panel, spec.random_effects.names
        self.uses_sample_means = spec.random_effects.uses_sample_means
        self.sd_prior_scales = np.array(
            [get_random_effect_scale(spec.priors, RANDOM_EFFECTS[name].group) for name in self.random_names]
        )
        self.predictor_prior_sds = np.tile(self.sd_prior_scales, len(panel.predictors.names))
        super().__init__(spec, panel, self.predictor_prior_sds)
        # The effects that a group has, and the population's coordinate for each. A trend is the last mean covariate.
        self.effect_names, self.effect_positions = list(EFFECTS), np.arange(len(EFFECTS))
        if spec.random_effects.has_trends:
            trend_positions = np.arange(self.size)[self.mean_effects].reshape(len(MEANS), -1)[:, -1]
            self.effect_names = list(RANDOM_EFFECTS)
            self.effect_positions = np.append(self.effect_positions, trend_positions)
        self.random_indices = np.array([self.effect_names.index(name) for name in self.random_names], int)
        self.random_positions = self.effect_positions[self.random_indices]
        self.is_free[MU] = not self.uses_sample_means
        self.sample_means = _compute_group_means(panel)

    def build_population_start(self) -> np.ndarray:
        within = self.panel.y - self.sample_means.T[self.panel.group_index]
        return self.build_start(self.sample_means.mean(axis=1), within)

    def build_panel_posterior(self, values: np.ndarray, random_effects: RandomEffectDraws) -> Posterior:
        """Return the parameters at the coordinates `values` (coordinate, draw), without random walks."""
        if self.uses_sample_means:
            fixed = dict(zip(MEANS, self.sample_means[..., None], strict=True))
            random_effects = replace(random_effects, deviations=random_effects.deviations | fixed)
        return replace(self.build_posterior(values), random_effects=random_effects)


def _compute_group_means(panel: Panel) -> np.ndarray:
    """Return (variable, group), over the rows that have a response."""
    is_observed = np.isfinite(panel.y)
    sums = [np.bincount(panel.group_index, column) for column in np.nan_to_num(panel.y).T]
    counts = [np.bincount(panel.group_index, column) for column in is_observed.T]
    return np.divide(sums, np.maximum(counts, 1))
