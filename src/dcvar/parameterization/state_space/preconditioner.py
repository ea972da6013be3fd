"""The vector of constant parameters in the state-space programs, with its center and scale."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dcvar.margins import FAMILIES
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData, StanDraws
from dcvar.parameterization.copula_estimate import CopulaEstimate
from dcvar.parameterization.state_space.coordinates import list_block_slices
from dcvar.parameterization.state_space.estimate import ConstantEstimate
from dcvar.parameterization.switching import StateIndex

_MIN_PRECISION_FLOOR = 1e-3
_INDEPENDENT = -1  # the group of the elements that are correlated with no other


class ParameterVector:
    """Each element is centered at its counterpart in the constant model. Those that switch are scaled by state."""

    def __init__(
        self, spec: ModelSpec, index: StateIndex, estimate: ConstantEstimate, copula_estimate: CopulaEstimate
    ) -> None:
        self.spec, self.index, self.estimate = spec, index, estimate
        coordinates, state_count = estimate.coordinates, spec.dependence.state_count
        positions = np.arange(coordinates.size)
        margin_state_count, shape_count = len(spec.margins.by_state), len(copula_estimate.center) - 1
        sources = {  # by block: the position of each element's counterpart
            "mu_distinct": index.expand_mu(positions[coordinates.means]),
            "phi_distinct": index.expand_phi(positions[coordinates.coefficients]),
            "unconstrained_scale": np.tile(positions[coordinates.log_scales], margin_state_count),
            "unconstrained_shape": np.tile(positions[coordinates.shapes], margin_state_count),
            "z": np.repeat(positions[coordinates.z], state_count),
            "mean_effects": positions[coordinates.mean_effects],
            "spacing": positions[coordinates.spacing],
        }
        sizes = {name: len(block) for name, block in sources.items()} | {"unconstrained_copula_shape": shape_count}
        self.blocks = dict(zip(sizes, list_block_slices(sizes.values()), strict=True))
        source = np.concatenate(list(sources.values()))
        self.center = np.append(estimate.mode[source], copula_estimate.center[1:])
        scale = np.append(np.linalg.norm(estimate.factor, axis=1)[source], copula_estimate.scale[1:])

        # Group 0 has the shared elements, and group k those of state k. Any other element is independent.
        is_switching = np.bincount(source)[source] > 1
        group = np.where(is_switching, pd.Series(source).groupby(source).cumcount() + 1, 0)
        group = np.append(group, np.full(shape_count, _INDEPENDENT))
        scale[group > 0] = np.minimum(np.sqrt(state_count) * scale[group > 0], 1)
        if not spec.dependence.copula.is_gaussian and spec.variable_count == 2:
            z = self.blocks["z"]
            self.center[z], scale[z] = copula_estimate.center[0], min(state_count * copula_estimate.scale[0], 1)
            group[z] = _INDEPENDENT
        if not spec.margins.has_shared_families:
            self._reset_margins(scale)
            group[self.blocks["unconstrained_shape"]] = _INDEPENDENT

        factor = np.diag(scale)
        for number in range(state_count + 1):
            members = np.flatnonzero((group == number) & (scale > 0))
            rows = estimate.factor[source[members]]
            rows = rows * (scale[members] / np.linalg.norm(rows, axis=1))[:, None]
            factor[np.ix_(members, members)] = np.linalg.cholesky(rows @ rows.T)
        self.factor = factor[:, scale > 0]

    def build_stan_data(self) -> StanData:
        floor, weights = self._estimate_mean_precision()
        return {
            "parameter_count": len(self.center),
            "block_start": [block.start + 1 for block in self.blocks.values()],
            "mu_position": self.blocks["mu_distinct"].start + self.index.mu[0] + 1,
            "phi_position": self.blocks["phi_distinct"].start + self.index.phi_by_response[0] + 1,
            "raw_count": self.factor.shape[1],
            "parameter_center": self.center,
            "parameter_cholesky": self.factor,
            "mu_precision_floor": floor,
            "mu_precision_weights": weights,
        }

    def split_blocks(self, values: np.ndarray) -> StanDraws:
        return {name: values[block] for name, block in self.blocks.items()}

    def draw_raw_inits(self, values: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Return Stan's coordinates, near the center except for the blocks in `values`."""
        raw_count: int = self.factor.shape[1]
        point = self.center + self.factor @ rng.normal(0, 0.5, raw_count)
        for name in values.keys() & self.blocks.keys():
            point[self.blocks[name]] = values[name].ravel()
        return np.linalg.lstsq(self.factor, point - self.center)[0]

    def _reset_margins(self, scale: np.ndarray) -> None:
        """The constant model has the first state's families, so the others start from their own initial values."""
        margins = self.spec.margins.flattened
        scale_offsets, shapes = np.transpose([FAMILIES[margin.name].initial_values for margin in margins])
        first_offsets = np.resize(self.estimate.coordinates.scale_offsets, len(margins))
        self.center[self.blocks["unconstrained_scale"]] += scale_offsets - first_offsets
        self.center[self.blocks["unconstrained_shape"]] = shapes
        scale[self.blocks["unconstrained_shape"]] = [0.5 if margin.shape_name else 0 for margin in margins]

    def _estimate_mean_precision(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the floor and the weights of each mean's relative precision, which is 1 at the center."""
        spec, estimate, coordinates = self.spec, self.estimate, self.estimate.coordinates
        identity = np.eye(spec.variable_count)
        if spec.mean.switching or not spec.mean.has_intercept:
            return np.ones(len(identity)), np.zeros_like(identity)
        # The prior and the first row of each run inform a mean whatever Phi is.
        series = coordinates.series
        restart_share = np.mean(series.previous_row[1:][series.in_likelihood] < 0)
        prior_share = (estimate.factor[coordinates.means] ** 2).sum(axis=1) / spec.priors.mu_sd**2
        floor = np.clip(prior_share + restart_share, _MIN_PRECISION_FLOOR, 1)
        precision = np.exp(-2 * estimate.mode[coordinates.log_scales, None])
        phi = estimate.mode[coordinates.coefficients].reshape(coordinates.phi_shape)
        information = (precision * (identity - phi.sum(axis=0)) ** 2).sum(axis=0)
        return floor, (1 - floor) * precision / information
