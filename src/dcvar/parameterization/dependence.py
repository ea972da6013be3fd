"""The copula and its parameter in the single-series programs: constant, on a path, or switching."""

from typing import Any

import numpy as np

from dcvar.copulas.definitions import FAMILIES
from dcvar.data.transitions import TransitionData
from dcvar.model.copula import CopulaSpec
from dcvar.model.copula_shapes import MAPS
from dcvar.model.posterior import RandomWalkDraws
from dcvar.model.priors import build_dirichlet_weights
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import drop_single_pair_axis
from dcvar.parameterization.base import StanData, StanDraws
from dcvar.parameterization.copula_estimate import estimate_copula
from dcvar.parameterization.initial_estimates import VarEstimate
from dcvar.parameterization.mean import Walks, subtract_walk_average
from dcvar.parameterization.random_walk_basis import RandomWalks
from dcvar.parameterization.t_quantiles import build_quantile_table

HMM_ADAPT_DELTA = 0.92  # a rarely visited state has a wide posterior with steep boundaries


class DependenceCoordinates:
    """`samples_path` says that the program samples z as a path, which it may do for a constant z too.

    The path has a value at each of the `knots`, by default the `transitions` that `estimate` is from.
    """

    def __init__(
        self,
        spec: ModelSpec,
        transitions: TransitionData,
        estimate: VarEstimate,
        *,
        samples_path: bool,
        knots: TransitionData | None = None,
    ) -> None:
        self.spec, self.transitions, self.samples_path = spec, knots or transitions, samples_path
        self.dependence, self.priors = spec.dependence, spec.priors
        self.estimate = estimate_copula(self.dependence.copula, estimate, transitions.complete, self.priors.z_rho_sd)

    def build_stan_data(self, walks: RandomWalks) -> StanData:
        data = {
            "prior_z_sd": self.priors.z_rho_sd,
            "z_center": self.estimate.center[0],
            "z_scale": self.estimate.scale[0],
        }
        if not self.dependence.copula.is_gaussian:
            data |= build_copula_family_data(self.dependence.copula)
            data |= {
                "copula_shape_center": self.estimate.center[1:],
                "copula_shape_scale": self.estimate.scale[1:],
            }
        if self.dependence.is_switching:
            return data | self._build_chain_data()
        if self.samples_path:
            return data | self.build_path_data(walks)
        return data

    def draw_inits(self, rng: np.random.Generator) -> dict[str, Any]:
        if not self.dependence.is_switching:
            return {}
        state_count = self.dependence.state_count
        offsets = np.linspace(-0.4, 0.4, state_count) + rng.normal(0, 0.1, state_count)
        exit_probability = rng.uniform(0.02, 0.1, (state_count, 1))
        return {
            "z": self.estimate.center[0] + offsets,
            "A": np.where(np.eye(state_count), 1 - exit_probability, exit_probability / (state_count - 1)),
        }

    def convert_draws(self, draws: StanDraws, walks: Walks) -> dict[str, Any]:
        """Return the posterior's fields for the dependence, and `random_walks`. States are not yet ordered."""
        fields: dict[str, Any] = {"random_walks": dict(walks)}
        if self.dependence.copula.shape_transform.names:
            fields["copula_parameters"] = self.dependence.copula.constrain_constants(
                draws["unconstrained_copula_shape"]
            )
        if self.dependence.is_switching:
            matrix = draws["A"] / draws["A"].sum(axis=1, keepdims=True)  # Stan's output is rounded
            return fields | {"z": draws["z"], "transition_matrix": matrix}
        if not self.samples_path:
            return fields | {"z": np.atleast_2d(draws["z"])}

        names, random_walks = self.spec.pair_names, fields["random_walks"]
        for name in names if self.dependence.walk_starts_late else ():
            path = walks[name].path - walks[name].path[self.transitions.index[0]]
            random_walks[name] = RandomWalkDraws(path=path, step_sd=walks[name].step_sd)
        averages = zip(draws["z_average"].reshape(len(names), -1), names, strict=True)
        z = np.array([subtract_walk_average(*average, random_walks, self.transitions) for average in averages])
        if self.dependence.has_covariates:
            beta = self._compute_beta_scale()[:, None] * draws["beta_raw"].reshape(len(names), -1, z.shape[-1])
            fields["beta"] = drop_single_pair_axis(beta)
            z = z - self._get_covariates().mean(axis=0) @ beta
        return fields | {"z": drop_single_pair_axis(z[:, None])}

    def build_path_data(self, walks: RandomWalks) -> StanData:
        covariates = self._get_covariates()
        return {
            "z_walk_index": walks.get_number(self.spec.pair_names[0]),
            "z_walk_is_anchored": int(self.dependence.walk_starts_late),
            "covariate_count": covariates.shape[1],
            "covariates": covariates,
            "prior_beta_sd": self.priors.beta_sd,
            "beta_scale": self._compute_beta_scale(),
        }

    def _build_chain_data(self) -> StanData:
        transitions, state_count = self.transitions, self.dependence.state_count
        # If only the copula switches, a transition with a missing outcome says nothing about the state.
        grid_index = transitions.grid_index if self.spec.switching else transitions.grid_index[transitions.complete]
        data = build_chain_data(self.spec, grid_index, transitions.origin)
        return data | {"z_scale": min(state_count * self.estimate.scale[0], 1)}

    def _get_covariates(self) -> np.ndarray:
        """A knot outside the likelihood may lack a covariate, which is then zero."""
        return np.nan_to_num(self.transitions.series.covariates.values[self.transitions.index + 1])

    def _compute_beta_scale(self) -> np.ndarray:
        information = self.transitions.count * self.estimate.information * self._get_covariates().var(axis=0)
        return (information + self.priors.beta_sd**-2) ** -0.5


def build_chain_data(spec: ModelSpec, grid_index: np.ndarray, origin: int) -> StanData:
    """Return the data of a hidden Markov chain that starts after `origin`, and emits at `grid_index`."""
    gap_lengths, gap_index = np.unique(np.diff(grid_index, prepend=origin + 1), return_inverse=True)
    return {
        "K": spec.dependence.state_count,
        "prior_transition": build_dirichlet_weights(spec.priors, spec.dependence.state_count),
        "gap_length_count": len(gap_lengths),
        "gap_lengths": gap_lengths,
        "emission_count": len(grid_index),
        "gap_index": gap_index + 1,
    }


def build_copula_family_data(copula: CopulaSpec) -> StanData:
    """Return the data by which a program for any copula selects this family."""
    family = copula.family
    table = build_quantile_table() if family.name == "t" else np.zeros((1, 1))
    return {
        "copula_base": FAMILIES[family.name].stan_code,
        "copula_modes": family.kappa or (1, 1),
        "copula_fold": [None, *MAPS].index(family.free_map),
        "copula_mirror": int(family.mirror),
        "copula_signs": [-1 if flip else 1 for flip in family.flips],
        "copula_transpose": int(family.transpose),
        "copula_fixed_nu": dict(family.fixed).get("nu", 0),
        "copula_shape_count": len(copula.shape_transform.names),
        "t_table_size": table.shape,
        "t_table": table,
    }
