"""A Laplace approximation of a panel's posterior, which only centers and scales the sampler's coordinates.

It needs only the model's log density, so it serves every margin and every kind of response. Units are padded to the
same number of groups, and their deviations are arrays (unit, group * effect) in the basis of
stan/include/data/groups.stan.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from dcvar.chunking import split_into_chunks
from dcvar.inference.lag_filter import predict_rows
from dcvar.model.conditional import build_emission
from dcvar.model.posterior import ModelDraws, Posterior, RandomEffectDraws
from dcvar.parameterization.multilevel.population import Population
from dcvar.parameterization.state_space.coordinates import MU

_DIFFERENCE_STEP = 0.01
_MAX_ITERATIONS = 25
_SD_UPDATES_PER_ITERATION = 3
_MAX_STEP = 0.7  # in any coordinate
_TOLERANCE = 0.02  # the gain in log density per group below which the search stops
_RIDGE = 1e-2  # added to the population's precision
_RELATIVE_SD_GRID = np.geomspace(1e-3, 30, 250)  # in units of the prior's scale
# The fractions of a Newton step that the line search tries. Each ends in 0, the current point.
_POPULATION_STEP_SIZES, _DEVIATION_STEP_SIZES = np.array([1, 0.3, 0]), np.array([1, 0.4, 0.1, 0])


class _QuadraticModel(NamedTuple):
    """The gradient and negative Hessian of the log posterior, without the deviations' prior."""

    population_gradient: np.ndarray
    population_precision: np.ndarray
    deviation_gradient: np.ndarray  # (unit, deviation)
    deviation_precision: np.ndarray  # (unit, deviation, deviation)
    cross_precision: np.ndarray  # (unit, deviation, population coordinate)


class LaplaceApproximation:
    """Newton's method for the population and the deviations, alternating with estimates of the random-effect SDs."""

    center: np.ndarray  # the population's mode
    population_covariance: np.ndarray  # with the deviations integrated out
    deviations: np.ndarray  # (unit, deviation): their mode
    deviation_covariance: np.ndarray  # (unit, deviation, deviation), given the population
    regression: np.ndarray  # (unit, deviation, population coordinate): of the deviations on the population
    effect_sd: np.ndarray  # (level, effect): between units, then within units if any has several groups
    effect_sd_error: np.ndarray  # its posterior SD
    total_information: np.ndarray  # (local coordinate,): the likelihood's, summed over the groups

    def __init__(self, population: Population) -> None:
        self.population, panel = population, population.panel
        random_positions, local_size = population.random_positions, population.local_size
        self.random_effect_count, self.group_count = len(random_positions), len(panel.unit_of_group)
        self.groups_per_unit = np.bincount(panel.unit_of_group)
        padded_count = int(self.groups_per_unit.max())
        self.is_present = np.arange(padded_count) < self.groups_per_unit[:, None]  # (unit, group)
        counts = self.groups_per_unit.tolist()
        bases = {count: np.pad(helmert(count, full=True).T, (0, padded_count - count)) for count in set(counts)}
        self.rotation = np.array([bases[count] for count in counts])  # (unit, group, rotated group)

        # (level, unit, rotated group): the factor of each level's variance in a deviation's prior variance.
        self.variance_weights = np.ones((2 if padded_count > 1 else 1, *self.is_present.shape))
        self.variance_weights[0] = 0
        self.variance_weights[0, :, 0] = self.groups_per_unit

        # (group, local coordinate, population coordinate)
        self.design = np.tile(np.eye(local_size, population.size), (self.group_count, 1, 1))
        predictor_design = np.kron(panel.predictors.values[:, None], np.eye(self.random_effect_count))
        self.design[:, random_positions, local_size:] = predictor_design

        self.effect_sd = np.tile(population.sd_prior_scales / 2, (len(self.variance_weights), 1))
        self.effect_sd_error = self.effect_sd.copy()
        self.center = population.build_population_start()
        initial_effects = np.zeros((self.group_count, local_size))
        initial_effects[:, MU] = 0.9 * (population.sample_means.T - self.center[MU])
        self.deviations = self._rotate_to_units(initial_effects[:, random_positions, None])[..., 0]
        for _ in range(_MAX_ITERATIONS):
            if self._run_iteration() < _TOLERANCE * self.group_count:
                break

    @property
    def prior_variance(self) -> np.ndarray:
        """(unit, deviation)."""
        return np.einsum("lnm,lk->nmk", self.variance_weights, self.effect_sd**2).reshape(self.deviations.shape)

    def select_groups(self, values: np.ndarray) -> np.ndarray:
        """Return (rotated group, effect) without the padding, from (unit, deviation)."""
        return values.reshape(*self.is_present.shape, self.random_effect_count)[self.is_present]

    def _rotate_to_units(self, values: np.ndarray) -> np.ndarray:
        """Return (unit, deviation, column), from (group, effect, column)."""
        unit_count, padded_count = self.is_present.shape
        padded = np.zeros((unit_count, padded_count, *values.shape[1:]))
        padded[self.is_present] = values
        rotated = np.einsum("ncm,nckg->nmkg", self.rotation, padded)
        return rotated.reshape(unit_count, padded_count * self.random_effect_count, values.shape[-1])

    def _build_posterior(self, points: np.ndarray, deviations: np.ndarray) -> Posterior:
        """The population's `points` are (coordinate, point), and the deviations (unit, deviation, point or 1)."""
        population, column_count = self.population, deviations.shape[-1]
        deviations = deviations.reshape(*self.is_present.shape, self.random_effect_count, column_count)
        effects = np.einsum("ncm,nmkp->nckp", self.rotation, deviations)[self.is_present]
        if population.panel.predictors.names:
            predictor_design = self.design[:, population.random_positions, population.local_size :]
            effects = effects + predictor_design @ points[population.local_size :, :column_count]
        effects_by_name = {name: effects[:, index] for index, name in enumerate(population.random_names)}
        return population.build_panel_posterior(points, RandomEffectDraws(deviations=effects_by_name))

    def _compute_log_likelihood(self, points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return (group, point)."""
        panel = self.population.panel
        model = ModelDraws(self.population.spec, panel, self._build_posterior(points, deviations))
        all_transitions = np.flatnonzero(panel.in_likelihood)
        total = np.zeros((self.group_count, points.shape[1]))
        for chunk in split_into_chunks(len(all_transitions), points.shape[1]):
            transitions = all_transitions[chunk]
            with np.errstate(all="ignore"):
                emission = predict_rows(model, transitions, build_emission(model, transitions))
                log_density = emission.compute_log_density()[0]
            count = len(transitions)
            indices = panel.group_index[transitions + 1], np.arange(count)
            membership = sparse.csr_array((np.ones(count), indices), (self.group_count, count))
            total += membership @ np.fmax(log_density, -1e6)
        return total

    def _run_iteration(self) -> float:
        """Update the SDs, take one Newton step, and return the gain in log density."""
        quadratic = self._build_quadratic_model()
        for _ in range(_SD_UPDATES_PER_ITERATION):
            _, deviation_step = self._solve_newton_system(quadratic)
            self._update_effect_sds(self.deviations + np.clip(deviation_step, -2, 2))
        population_step, deviation_step = self._solve_newton_system(quadratic)
        return self._run_line_search(_limit_step(population_step), _limit_step(deviation_step))

    def _build_quadratic_model(self) -> _QuadraticModel:
        population, random_positions = self.population, self.population.random_positions
        local = slice(population.local_size)
        is_varied = population.is_free & (np.arange(population.size) < population.local_size)
        gradient, precision = _compute_derivatives(
            lambda points: self._compute_log_likelihood(points, self.deviations[..., None]), self.center, is_varied
        )
        gradient, precision = gradient[:, local], precision[:, local, local]  # of each group
        self.total_information = np.diagonal(precision.sum(axis=0))

        (prior_gradient,), (prior_precision,) = _compute_derivatives(
            lambda points: population.compute_log_prior(points)[None], self.center, is_varied
        )
        predictors = np.arange(population.local_size, population.size)  # their effects have normal priors
        prior_gradient[predictors] = -population.prior_precision[predictors] * self.center[predictors]
        prior_precision[predictors, predictors] = population.prior_precision[predictors]

        weighted_design = precision @ self.design
        likelihood_precision = np.tensordot(self.design, weighted_design, ((0, 1), (0, 1)))
        padded = np.zeros((*self.is_present.shape, self.random_effect_count, self.random_effect_count))
        padded[self.is_present] = precision[:, random_positions][:, :, random_positions]
        rotated = np.einsum("nca,ncb,nckl->nakbl", self.rotation, self.rotation, padded, optimize=True)
        return _QuadraticModel(
            population_gradient=np.tensordot(gradient, self.design) + prior_gradient,
            population_precision=likelihood_precision + prior_precision + _RIDGE * np.eye(population.size),
            deviation_gradient=self._rotate_to_units(gradient[:, random_positions, None])[..., 0],
            deviation_precision=rotated.reshape(*self.deviations.shape, self.deviations.shape[1]),
            cross_precision=self._rotate_to_units(weighted_design[:, random_positions]),
        )

    def _solve_newton_system(self, quadratic: _QuadraticModel) -> tuple[np.ndarray, np.ndarray]:
        """Update the covariances at the current SDs, and return the steps of the population and the deviations."""
        prior_variance = self.prior_variance
        prior_precision = np.eye(prior_variance.shape[1]) / prior_variance[:, None]
        self.deviation_covariance = np.linalg.inv(quadratic.deviation_precision + prior_precision)
        self.regression = -self.deviation_covariance @ quadratic.cross_precision
        deviation_gradient = quadratic.deviation_gradient - self.deviations / prior_variance

        # The Schur complement integrates out the deviations.
        correction = np.tensordot(quadratic.cross_precision, self.regression, ((0, 1), (0, 1)))
        marginal_precision = quadratic.population_precision + correction
        marginal_gradient = quadratic.population_gradient + np.tensordot(deviation_gradient, self.regression)
        free_block = np.ix_(self.population.is_free, self.population.is_free)
        self.population_covariance = np.zeros_like(marginal_precision)
        self.population_covariance[free_block] = np.linalg.inv(marginal_precision[free_block])

        population_step = self.population_covariance @ marginal_gradient
        conditional_step = (self.deviation_covariance @ deviation_gradient[..., None])[..., 0]
        return population_step, conditional_step + self.regression @ population_step

    def _run_line_search(self, population_step: np.ndarray, deviation_step: np.ndarray) -> float:
        """Take the best step size for the population and, given that, for each unit. Return the gain."""
        outer_count, inner_count = len(_POPULATION_STEP_SIZES), len(_DEVIATION_STEP_SIZES)
        points = self.center[:, None] + np.outer(population_step, np.repeat(_POPULATION_STEP_SIZES, inner_count))
        deviation_steps = deviation_step[..., None] * np.tile(_DEVIATION_STEP_SIZES, outer_count)
        deviations = self.deviations[..., None] + deviation_steps
        first_groups = np.cumsum(self.groups_per_unit) - self.groups_per_unit
        by_unit = np.add.reduceat(self._compute_log_likelihood(points, deviations), first_groups)
        by_unit -= (deviations**2 / self.prior_variance[..., None]).sum(axis=1) / 2
        by_unit = by_unit.reshape(-1, outer_count, inner_count)
        log_prior = self.population.compute_log_prior(points)[::inner_count]
        log_posterior = by_unit.max(axis=2).sum(axis=0) + log_prior

        best = log_posterior.argmax()
        unit_step_sizes = _DEVIATION_STEP_SIZES[by_unit[:, best].argmax(axis=1), None]
        self.center = self.center + _POPULATION_STEP_SIZES[best] * population_step
        self.deviations = self.deviations + unit_step_sizes * deviation_step
        return float(log_posterior[best] - by_unit[:, -1, -1].sum() - log_prior[-1])

    def _update_effect_sds(self, deviations: np.ndarray) -> None:
        """Estimate each SD's posterior mean and SD on a grid, with the deviations integrated out independently."""
        posterior_variance = np.diagonal(self.deviation_covariance, axis1=1, axis2=2)
        information = self.select_groups(np.maximum(1 / posterior_variance - 1 / self.prior_variance, 0))
        weighted_mean = self.select_groups(deviations / posterior_variance)
        weights, sd = self.variance_weights[:, self.is_present], self.effect_sd.copy()
        log_prior = np.log(_RELATIVE_SD_GRID) - 2 * np.log1p(_RELATIVE_SD_GRID**2 / 3)  # a half-t(3), on a log grid
        for level, effect in np.ndindex(sd.shape):
            grid = self.population.sd_prior_scales[effect] * _RELATIVE_SD_GRID
            current_variance = sd[:, effect] ** 2 @ weights
            variance = current_variance[:, None] + np.outer(weights[level], grid**2 - sd[level, effect] ** 2)
            precision_ratio = 1 + information[:, effect, None] * variance
            quadratic_term = weighted_mean[:, effect] ** 2 @ (variance / precision_ratio)
            log_density = (quadratic_term - np.log(precision_ratio).sum(axis=0)) / 2 + log_prior
            mass = np.exp(log_density - log_density.max())
            mean = np.average(grid, weights=mass)
            sd[level, effect] = mean
            self.effect_sd_error[level, effect] = max(np.average((grid - mean) ** 2, weights=mass) ** 0.5, mean / 50)
        self.effect_sd = sd


def _limit_step(step: np.ndarray) -> np.ndarray:
    largest = np.abs(step).max(axis=-1, keepdims=True, initial=0)
    return step / np.maximum(largest / _MAX_STEP, 1)


def _compute_derivatives(
    function: Callable[[np.ndarray], np.ndarray], point: np.ndarray, is_varied: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's gradient, and the positive semidefinite matrix nearest to its negative Hessian.

    `function` maps points (coordinate, point) to (row, point). Both results are zero where `is_varied` is false.
    """
    indices = np.flatnonzero(is_varied)
    count, size = len(indices), len(point)
    steps = _DIFFERENCE_STEP * np.eye(size)[:, indices]
    i, j = np.triu_indices(count, 1)
    offsets = np.column_stack([np.zeros(size), steps, -steps, steps[:, i] + steps[:, j]])
    values = function(point[:, None] + offsets)
    differences: np.ndarray = values[:, 1:] - values[:, :1]
    forward, backward, mixed = np.split(differences, [count, 2 * count], axis=1)
    second_differences: np.ndarray = (forward + backward)[:, :, None] * np.eye(count)
    off_diagonal: np.ndarray = mixed - forward[:, i] - forward[:, j]
    second_differences[:, i, j] = off_diagonal
    second_differences[:, j, i] = off_diagonal
    negative_hessian: np.ndarray = -second_differences / _DIFFERENCE_STEP**2
    eigenvalues, eigenvectors = np.linalg.eigh(negative_hessian)
    scaled_vectors: np.ndarray = eigenvectors * np.maximum(eigenvalues, 0)[:, None]

    gradient, precision = np.zeros((len(values), size)), np.zeros((len(values), size, size))
    gradient[:, indices] = (forward - backward) / (2 * _DIFFERENCE_STEP)
    precision[:, indices[:, None], indices] = scaled_vectors @ eigenvectors.mT
    return gradient, precision
