"""A family's pseudo-likelihood in bounded coordinates, its initial values, and its maximum."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from dcvar.copulas.blocks import BLOCK_SIZE
from dcvar.copulas.coordinates import MAPS
from dcvar.copulas.definitions import FAMILIES
from dcvar.copulas.newton import STEP, center_stencil, compute_derivatives, maximize_objective
from dcvar.copulas.probability import Array, ExactProbability, Probability
from dcvar.copulas.ranks import Ranks
from dcvar.copulas.structure import Structure
from dcvar.errors import DataError

TOLERANCE = 2e-4  # Newton's last step predicts a smaller gain in log likelihood, and leaves about its square
SUBSAMPLE_SIZE = 2500  # a table over twice this long is first fitted on evenly spaced rows
INITIAL_FULCRUMS = (0.05, 0.25, 0.42, 0.58, 0.75, 0.95)
MAX_STARTS = 3
MAX_START_DEFICIT = 8  # a start further than this below the best, in log likelihood, is discarded

type Points = tuple[Probability, ...]


class Search:
    """A family's pseudo-likelihood in bounded coordinates x, whose last axis runs over the parameters."""

    def __init__(self, family: Structure) -> None:
        definition = FAMILIES[family.name]
        if not definition.has_density:
            raise DataError(f"{family} has no density, so it cannot be fitted")
        if family.free_map in definition.unidentified_folds:
            raise DataError(f"{family} is not identified: many parameters give one copula; fold another base")
        self.family = family
        self.map_definition = MAPS[family.free_map] if family.free_map else None

        self.base_coordinates = [definition.parameters[name].coordinate for name in family.ranges]
        if family.p:  # the powers set the range of theta
            limit = family.ranges["theta"].high
            self.base_coordinates[0] = dataclasses.replace(self.base_coordinates[0], to_parameter=lambda x: limit * x)
        is_free_shape = [name in family.ranges for name in definition.parameters][1:]
        self.initial_shapes = {
            tuple(itertools.compress(shape, is_free_shape)): tau_factor
            for shape, tau_factor in definition.initial_shapes.items()
        }

        coordinates = list(self.base_coordinates)
        if self.map_definition:
            coordinates += self.map_definition.coordinates
        self.parameter_count = len(coordinates)
        self.low = np.array([coordinate.low for coordinate in coordinates], float)
        self.high = np.array([coordinate.high for coordinate in coordinates], float)
        if family.signed and family.free_map and isinstance(family.stages[0], str):
            self.low[0] = 0  # a negative parameter is the mirrored map's positive one

    def to_parameters(self, x: Array) -> dict[str, Array]:
        values = [coordinate.to_parameter(x[..., i]) for i, coordinate in enumerate(self.base_coordinates)]
        if self.map_definition:
            map_coordinates = [x[..., i] for i in range(len(values), self.parameter_count)]
            values += self.map_definition.to_parameters(*map_coordinates)
        return dict(zip(self.family.parameters, values, strict=True))

    def list_labels(self, names: Sequence[Hashable]) -> tuple[str, ...]:
        """The label of each scalar estimate, for variables with these names."""
        return self.family.parameters

    def to_estimates(self, x: Array) -> Array:
        """The scalar estimates, on the last axis."""
        if not self.parameter_count:
            return x
        return np.stack(list(self.to_parameters(x).values()), axis=-1)

    def compute_jacobian(self, x: Array) -> Array:
        """The derivatives of the estimates at one x, with axes (estimate, coordinate)."""
        estimates = self.to_estimates(center_stencil(x, self.low, self.high))
        return compute_derivatives(estimates.T, self.parameter_count)[1]

    def compute_scores(self, x: Array, points: Points) -> Array:
        """The gradient of each row's log density at one x, with axes (row, coordinate)."""
        nodes = center_stencil(x, self.low, self.high)[1 : 2 * self.parameter_count + 1]
        forward, backward = np.split(self.compute_log_densities(nodes, points), 2)
        return (forward - backward).T / (2 * STEP)

    def compute_hessian(self, x: Array, points: Points) -> Array:
        """The Hessian of the mean log density at one x."""
        values = self.build_objective(points)(center_stencil(x, self.low, self.high))
        return compute_derivatives(values, self.parameter_count)[2]

    def compute_log_densities(self, x: Array, points: Points) -> Array:
        """Each row's log density at each x, with the rows on the last axis."""
        row_count = len(points[0].p)
        flat = x.reshape(-1, 1, self.parameter_count)
        step = max(1, 2 * BLOCK_SIZE // row_count)
        blocks = [
            self.family.build_kernel(self.to_parameters(flat[start : start + step])).logpdf(*points)
            for start in range(0, len(flat), step)
        ]
        log_densities = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return log_densities.reshape(*x.shape[:-1], row_count)

    def build_objective(self, points: Points) -> Callable[..., Array]:
        """The mean log density. Blocks of rows cache their logs and scores from one call to the next."""
        row_count = len(points[0].p)
        if row_count <= BLOCK_SIZE:
            return lambda x, _=None: np.add.reduce(self.compute_log_densities(x, points), axis=-1) / row_count
        step = BLOCK_SIZE // 4
        blocks = [
            tuple(ExactProbability(u.p[start : start + step]) for u in points) for start in range(0, row_count, step)
        ]

        def compute_mean(x: Array, _: object = None) -> Array:
            return sum(self.compute_log_densities(x, block).sum(axis=-1) for block in blocks) / row_count

        return compute_mean

    def _list_candidates(self, correlation: float) -> Array:
        """Initial values with axes (group, candidate, coordinate). A group's best candidate is a start."""
        from_tau = self.base_coordinates[0].from_tau
        if self.family.fold:
            taus = (0.1, 0.3, 0.6) if self.low[0] == 0 else (-0.5, -0.1, 0.1, 0.5)
            bases = [(from_tau(tau), *shape) for tau, shape in itertools.product(taus, self.initial_shapes)]
            if not self.map_definition:
                return np.array([bases])
            maps = map(self.map_definition.from_fulcrum, INITIAL_FULCRUMS)
            return np.array([[(*base, *fold_map) for base in bases] for fold_map in maps])

        # Kendall's tau of the Gaussian copula with this Spearman's correlation.
        rho = 2 * math.sin(math.pi / 6 * max(-0.999, min(correlation, 0.999)))
        tau = 2 / math.pi * math.asin(rho)
        if self.family.rotation in (90, 270):
            tau = -tau
        if len(self.initial_shapes) == 1:
            (shape,) = self.initial_shapes
            return np.array([[(max(from_tau(tau), self.low[0]), *shape)]])
        tau = max(tau, 0.03)  # at independence the shape parameters have no gradient
        return np.array([[(from_tau(min(tau / factor, 0.7)), *shape)] for shape, factor in self.initial_shapes.items()])

    def _select_starts(self, correlation: float, points: Points) -> Array:
        """The best candidates of the best groups, with axes (start, coordinate)."""
        groups = self._list_candidates(correlation)
        if groups.size == self.parameter_count:
            return groups[0]
        values = np.nan_to_num(self.build_objective(points)(groups), nan=-np.inf)
        group_maxima = values.max(axis=1)
        order = np.argsort(-group_maxima)[:MAX_STARTS]
        deficits = (group_maxima[order[0]] - group_maxima[order]) * len(points[0].p)
        order = order[deficits < MAX_START_DEFICIT]
        return groups[order, values.argmax(axis=1)[order]]

    def maximize_from(self, starts: Array, points: Points, tolerance: float = TOLERANCE) -> Array:
        """The highest of the local maxima that the starts converge to."""
        row_tolerance = tolerance / max(len(points[0].p), 200)
        maxima, values = maximize_objective(self.build_objective(points), starts, self.low, self.high, row_tolerance)
        return maxima[values.argmax()]

    def find_maximum(self, ranks: Ranks) -> Array:
        """The coordinates of the maximum pseudo-likelihood estimate."""
        if not self.parameter_count:
            return np.empty(0)
        stride = ranks.n // SUBSAMPLE_SIZE
        if stride <= 1:
            return self.maximize_from(self._select_starts(ranks.correlation, ranks.points), ranks.points)
        subsample = tuple(ExactProbability(u[::stride]) for u in ranks.uniform)
        starts = self._select_starts(ranks.correlation, subsample)
        maxima, _ = maximize_objective(self.build_objective(subsample), starts, self.low, self.high, 1e-6)
        _, distinct = np.unique(maxima.round(2), axis=0, return_index=True)
        return self.maximize_from(maxima[distinct], ranks.points)

    def include_dependents(self, is_selected: Array) -> Array:
        """A mask of the estimates that depend on the selected coordinates. A map's depend on all of the map's."""
        is_selected = is_selected.copy()
        if self.map_definition:
            map_start = len(self.base_coordinates)
            is_selected[map_start:] = is_selected[map_start:].any()
        return is_selected
