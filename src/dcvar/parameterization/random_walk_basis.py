"""The Brownian-bridge basis in which Stan samples random walks, and the paths that its coefficients give."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from dcvar.model.posterior import RandomWalkDraws
from dcvar.model.random_walk import get_step_sd_priors, simulate_bridge
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData, StanDraws, arrange_by_response

_DRAWS_PER_CHUNK = 100


class Knots(Protocol):
    """When a walk is observed: a series' `TransitionData`, or the times that a panel's people share."""

    count: int
    grid_index: np.ndarray  # of each knot
    origin: int  # the grid index at which the walk is zero
    observed: list[np.ndarray]  # for each variable, the knot of each of Stan's rows
    all_grid_index: np.ndarray  # where the converted walk has a value


class RandomWalkBasis:
    """Brownian bridges over the knots, orthonormal in the walk's standardised increments.

    Function 0 is the step from the origin to the first knot, and function 1 the line from there to the last.
    Each later function is a triangle over one interval of a repeated bisection.
    """

    def __init__(self, knots: Knots) -> None:
        count = knots.count
        self.elapsed = np.diff(knots.grid_index, prepend=knots.origin).astype(float)
        # Position 0 is the origin and position i + 1 is knot i. A function is zero up to `left`, rises to its
        # `peak`, and returns to zero at `right`; the first two functions stay at their peak.
        time = np.concatenate([[0], np.cumsum(self.elapsed)])
        left, peak, right = _bisect_positions(count)
        rise_time, fall_time = time[peak] - time[left], time[right] - time[peak]
        is_triangle = fall_time > 0
        height = np.sqrt(np.where(is_triangle, rise_time * fall_time / (rise_time + fall_time), rise_time))
        rise_slope = height / rise_time
        fall_slope = np.where(is_triangle, height / np.maximum(fall_time, 1), 0)
        values = np.concatenate([rise_slope, -rise_slope - fall_slope, fall_slope])
        indices = np.r_[left, peak, right], np.tile(np.arange(count), 3)
        # (knot, function): the second differences, which are sparse.
        self.slope_changes = sparse.csr_array((values, indices), shape=(count + 1, count))[:count]

        # Centred sums of squares, as if the knots were evenly spaced under each function.
        width, plateau = right - left, np.where(is_triangle, 0, count - peak)
        total, squares = width / 2 + plateau, width / 3 + plateau + 1 / (3 * (peak - left))
        centered_squares = height**2 * np.maximum(squares - total**2 / count, 0.25)
        centered_squares[0] = 1e-12  # the first step shifts the whole path, which its average absorbs
        _, self.group, self.group_size = np.unique(
            np.round(np.log2(centered_squares) * 2), return_inverse=True, return_counts=True
        )
        self.group_squares = np.bincount(self.group, centered_squares) / self.group_size

    def scale_weights(self, raw: np.ndarray, step_sd: np.ndarray, information: np.ndarray | float) -> np.ndarray:
        """Return the functions' weights from Stan's coordinates (function, draw) and step SDs (draw,)."""
        group_scale = step_sd / np.sqrt(1 + np.outer(self.group_squares, information * step_sd**2))
        return raw * group_scale[self.group]

    def sum_functions(self, weights: np.ndarray) -> np.ndarray:
        """Return the walk (knot, draw) with these weights (function, draw)."""
        slopes = np.cumsum(self.slope_changes @ weights, axis=0)
        return np.cumsum(self.elapsed[:, None] * slopes, axis=0)


class RandomWalks:
    """All random walks of a model, which share one basis.

    `information` has, for each walk, roughly the Fisher information of one knot about its value.
    """

    def __init__(self, spec: ModelSpec, knots: Knots, information: Mapping[str, float]) -> None:
        self.spec, self.knots, self.information = spec, knots, information
        self.priors = get_step_sd_priors(spec)

    @cached_property
    def basis(self) -> RandomWalkBasis:
        return RandomWalkBasis(self.knots)

    def get_number(self, effect: str) -> int:
        """Return the effect's position among Stan's walks, from 1, or 0 if it has no walk."""
        return list(self.priors).index(effect) + 1 if effect in self.priors else 0

    def build_stan_data(self) -> StanData:
        spec, basis, knots = self.spec, self.basis, self.knots
        phi_numbers = np.array(list(map(self.get_number, spec.coefficients)), int)
        return {
            "N": knots.count,
            "transition_index_1": knots.observed[0] + 1,
            "transition_index_2": knots.observed[1] + 1,
            "elapsed": basis.elapsed,
            "basis_nonzero_count": basis.slope_changes.nnz,
            "basis_values": basis.slope_changes.data,
            "basis_columns": basis.slope_changes.indices + 1,
            "basis_row_starts": basis.slope_changes.indptr + 1,
            "basis_group_count": len(basis.group_size),
            "basis_group": basis.group + 1,
            "basis_group_size": basis.group_size,
            "basis_group_squares": basis.group_squares,
            "walk_count": len(self.priors),
            "walk_information": [self.information[name] for name in self.priors],
            "walk_sd_floor": [prior.floor for prior in self.priors.values()],
            "prior_walk_sd_mean": [prior.mean for prior in self.priors.values()],
            "phi_walk_index": arrange_by_response(phi_numbers, spec.variable_count),
            "scale_walk_index": [self.get_number(name) for name in spec.scale_names],
        }

    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> dict[str, RandomWalkDraws]:
        walks = {}
        for position, name in enumerate(self.priors):
            raw, step_sd = draws["walk_raw"][:, position], draws["walk_sd"][position]
            path = np.empty((len(self.knots.all_grid_index), len(step_sd)))
            for start in range(0, len(step_sd), _DRAWS_PER_CHUNK):
                chunk = slice(start, start + _DRAWS_PER_CHUNK)
                weights = self.basis.scale_weights(raw[:, chunk], step_sd[chunk], self.information[name])
                path[:, chunk] = self._fill_between_knots(self.basis.sum_functions(weights), step_sd[chunk], rng)
            walks[name] = RandomWalkDraws(path=path, step_sd=step_sd)
        return walks

    def _fill_between_knots(self, at_knots: np.ndarray, step_sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the walk at the times outside the likelihood, given its values at the knots."""
        knots = self.knots
        if knots.count == len(knots.all_grid_index):
            return at_knots
        known_times = np.concatenate([[knots.origin], knots.grid_index])
        known_path = np.vstack([np.zeros(at_knots.shape[1]), at_knots])
        return simulate_bridge(known_times, known_path, knots.all_grid_index, step_sd, rng)


def _bisect_positions(count: int) -> np.ndarray:
    """Return the (left, peak, right) positions of the `count` basis functions."""
    levels = [np.array([[0, 1], [1, count], [1, count]])]
    left, right = np.array([1]), np.array([count])
    while (is_divisible := right - left > 1).any():
        left, right = left[is_divisible], right[is_divisible]
        peak = (left + right) // 2
        levels.append(np.array([left, peak, right]))
        left, right = np.concatenate([left, peak]), np.concatenate([peak, right])
    return np.concatenate(levels, axis=1)[:, :count]
