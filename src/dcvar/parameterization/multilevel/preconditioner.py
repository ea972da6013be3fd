"""The transforms that make a panel's coordinates about standard normal, from its Laplace approximation.

The fields are those of stan/include/data/panel_preconditioner.stan, with indices from 0 and without padding.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dcvar.parameterization.base import StanData
from dcvar.parameterization.multilevel.laplace import LaplaceApproximation
from dcvar.parameterization.state_space.coordinates import LOG_SCALE, MU, PHI

_MIN_DAMPING = 0.05  # of 1 - phi, below which a mean's information is taken to fall no further
_NO_EFFECT = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class PopulationTransform:
    """The center and scale of the population's parameters, and of the random-effect SDs."""

    center: np.ndarray
    cholesky: np.ndarray  # (parameter, sampled coordinate)
    effect_index: np.ndarray  # the random effect whose SD scales each parameter, or _NO_EFFECT
    prior_share: np.ndarray  # (random effect,): of an average's precision, at the estimated SD
    data_share: np.ndarray  # the remainder, times the variance of the estimates across units
    estimate_variance: np.ndarray  # of one unit's estimate
    effect_sd_center: np.ndarray
    effect_sd_scale: np.ndarray

    def build_stan_data(self) -> StanData:
        return {
            "population_raw_count": self.cholesky.shape[1],
            "population_center": self.center,
            "population_cholesky": self.cholesky,
            "population_effect_index": self.effect_index + 1,
            "random_effect_count": len(self.prior_share),
            "prior_share": self.prior_share,
            "data_share": self.data_share,
            "estimate_variance": self.estimate_variance,
            "effect_sd_count": len(self.effect_sd_scale),
            "effect_sd_center": self.effect_sd_center,
            "effect_sd_scale": self.effect_sd_scale,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class RelativePrecision:
    """The information about each deviation relative to the approximation's. For a mean it depends on I - Phi."""

    identity_entries: np.ndarray  # (coefficient * group,)
    floor: np.ndarray  # (deviation,)
    weights: sparse.csr_array  # (deviation, coefficient * group)

    def compute_values(self, phi: np.ndarray) -> np.ndarray:
        """Return (deviation, draw), from `phi` (coefficient * group, draw)."""
        damping = self.identity_entries[:, None] - phi
        return self.floor[:, None] + self.weights @ damping**2

    def build_stan_data(self) -> StanData:
        return _build_csr_data("relative_precision", self.weights) | {
            "identity_entries": self.identity_entries,
            "relative_precision_floor": self.floor,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviationTransform:
    """From the sampler's raw deviations to each group's effects; see stan/include/functions/random_effects.stan."""

    effect_map: sparse.csr_array  # (effect * group, population parameter)
    rotation: sparse.csr_array  # (effect * group, deviation)
    effect_count: int  # of each group
    effect_index: np.ndarray  # (deviation,): its random effect
    between_weight: np.ndarray  # its factor of the variance between units
    information: np.ndarray  # its precision from the data
    weighted_mean: np.ndarray  # its precision-weighted mean, at a population of 0
    slope: np.ndarray  # (deviation, population parameter): of that mean
    correlation: sparse.csr_array  # the Cholesky factor of the correlations within each unit
    regression: sparse.csr_array  # of the means' weighted means on the unit's other deviations
    relative_precision: RelativePrecision

    def compute_effects(self, population: np.ndarray, effect_sd: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """Return (effect, group, draw). `effect_sd` is (level, random effect, draw)."""
        between_variance, *within_variance = effect_sd[:, self.effect_index] ** 2
        prior_variance = self.between_weight[:, None] * between_variance + sum(within_variance)
        correlated_raw = self.correlation @ raw

        def compute_deviations(relative_precision: np.ndarray | float, weighted_mean: np.ndarray) -> np.ndarray:
            precision_ratio = 1 + relative_precision * self.information[:, None] * prior_variance
            posterior_sd: np.ndarray = np.sqrt(prior_variance / precision_ratio)
            return posterior_sd * (posterior_sd * relative_precision * weighted_mean + correlated_raw)

        def convert_to_effects(deviations: np.ndarray) -> np.ndarray:
            effects = self.effect_map @ population + self.rotation @ deviations
            return effects.reshape(self.effect_count, -1, raw.shape[1])

        # The information about a mean depends on the group's Phi, so the means take a second pass.
        weighted_mean = self.weighted_mean[:, None] + self.slope @ population
        deviations = compute_deviations(1, weighted_mean)
        phi = np.concatenate(convert_to_effects(deviations)[PHI])
        relative_precision = self.relative_precision.compute_values(phi)
        return convert_to_effects(compute_deviations(relative_precision, weighted_mean + self.regression @ deviations))

    def build_stan_data(self) -> StanData:
        return {
            "deviation_count": len(self.effect_index),
            "deviation_effect_index": self.effect_index + 1,
            "between_weight": self.between_weight,
            "deviation_information": self.information,
            "deviation_weighted_mean": self.weighted_mean,
            "deviation_slope": self.slope,
            **_build_csr_data("effect_map", self.effect_map),
            **_build_csr_data("rotation", self.rotation),
            **_build_csr_data("correlation", self.correlation),
            **_build_csr_data("regression", self.regression),
            **self.relative_precision.build_stan_data(),
        }


@dataclass(frozen=True, eq=False)
class Preconditioner:
    population: PopulationTransform
    deviations: DeviationTransform

    def build_stan_data(self) -> StanData:
        return self.population.build_stan_data() | self.deviations.build_stan_data()


def build_preconditioner(approximation: LaplaceApproximation) -> Preconditioner:
    return Preconditioner(_build_population_transform(approximation), _build_deviation_transform(approximation))


def _build_population_transform(approximation: LaplaceApproximation) -> PopulationTransform:
    population, panel = approximation.population, approximation.population.panel
    random_positions, is_free = population.random_positions, population.is_free
    cholesky = np.zeros((population.size, np.count_nonzero(is_free)))
    cholesky[is_free] = np.linalg.cholesky(approximation.population_covariance[np.ix_(is_free, is_free)])

    # The uncertainty of an average, or of a difference between units, includes the random-effect SD.
    variance = np.diag(approximation.population_covariance)[random_positions]
    between_variance = approximation.effect_sd[0] ** 2
    prior_precision = np.maximum(population.prior_precision[random_positions], 0.25)
    prior_share = np.minimum(prior_precision * variance, 1)
    unit_count = len(approximation.groups_per_unit)
    estimate_variance = np.maximum(unit_count * variance - between_variance, 0.1 * between_variance)
    within_unit_changes = np.diff(panel.predictors.values, axis=0)[np.diff(panel.unit_of_group) == 0]
    is_unit_level = (within_unit_changes == 0).all(axis=0)  # of each predictor
    random_effects = np.arange(approximation.random_effect_count)
    effect_index = np.full(population.size, _NO_EFFECT)
    effect_index[random_positions] = random_effects
    effect_index[population.local_size :] = np.where(is_unit_level[:, None], random_effects, _NO_EFFECT).ravel()

    standardized_sd = (approximation.effect_sd / approximation.effect_sd_error).ravel()
    return PopulationTransform(
        center=approximation.center,
        cholesky=cholesky,
        effect_index=effect_index,
        prior_share=prior_share,
        data_share=(1 - prior_share) * (estimate_variance + between_variance),
        estimate_variance=estimate_variance,
        effect_sd_center=standardized_sd + np.log(-np.expm1(-standardized_sd)),  # the inverse of softplus
        effect_sd_scale=approximation.effect_sd_error.ravel(),
    )


def _build_deviation_transform(approximation: LaplaceApproximation) -> DeviationTransform:
    population, group_count = approximation.population, approximation.group_count
    effect_count, random_positions = approximation.random_effect_count, population.random_positions
    is_present = np.repeat(approximation.is_present, effect_count, axis=1)  # (unit, deviation)
    deviation_counts = is_present.sum(axis=1)

    # Responses near a scale's limit correlate a mean with the coefficients, so its regression on them is removed.
    is_mean = np.tile(random_positions < MU.stop, approximation.is_present.shape[1])
    precision = np.linalg.inv(approximation.deviation_covariance)[:, is_mean]
    regression = np.zeros_like(approximation.deviation_covariance)
    regression[:, is_mean] = -np.linalg.solve(precision[..., is_mean], np.where(is_mean, 0, precision))
    residual_map: np.ndarray = np.eye(len(is_mean)) - regression
    covariance = residual_map @ approximation.deviation_covariance @ residual_map.mT
    sd: np.ndarray = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))[..., None]
    slope = (residual_map @ approximation.regression / sd**2)[is_present]
    weighted_mode = (residual_map @ approximation.deviations[..., None] / sd**2)[is_present, 0]
    information = np.maximum(sd[..., 0] ** -2 - 1 / approximation.prior_variance, 0)

    group_rotation = _build_block_diagonal(approximation.rotation, approximation.groups_per_unit)
    positions = population.effect_positions
    rotation = sparse.kron(group_rotation, np.eye(len(positions))[:, population.random_indices], format="csr")
    effect_map: np.ndarray = approximation.design[:, positions]
    effect_map[..., population.mean_effects] = 0  # Stan adds the population's trend with the other mean covariates
    effect_map = effect_map.reshape(-1, population.size)
    effect_major_order = np.arange(len(positions) * group_count).reshape(group_count, -1).T.ravel()
    return DeviationTransform(
        effect_map=sparse.csr_array(effect_map[effect_major_order]),
        rotation=rotation[effect_major_order],
        effect_count=len(positions),
        effect_index=np.tile(np.arange(effect_count), group_count),
        between_weight=np.repeat(approximation.variance_weights[0][approximation.is_present], effect_count),
        information=information[is_present],
        weighted_mean=weighted_mode - slope @ approximation.center,
        slope=slope,
        correlation=_build_block_diagonal(np.linalg.cholesky(covariance / sd / sd.mT), deviation_counts),
        regression=_build_block_diagonal(regression / sd**2, deviation_counts),
        relative_precision=_build_relative_precision(approximation, group_rotation),
    )


def _build_relative_precision(approximation: LaplaceApproximation, rotation: sparse.csr_array) -> RelativePrecision:
    """A mean's information is the sum of squares of its column of I - Phi, weighted by the equations' precisions."""
    random_positions, group_count = approximation.population.random_positions, approximation.group_count
    effect_count, is_mean = len(random_positions), random_positions < MU.stop
    effects = approximation.design @ approximation.center  # (group, local coordinate)
    effects[:, random_positions] += rotation @ approximation.select_groups(approximation.deviations)

    shape = (2, 2, group_count)  # equation, lagged variable, group
    identity = np.broadcast_to(np.eye(2)[..., None], shape)
    damping: np.ndarray = identity - effects.T[PHI].reshape(shape)
    precision: np.ndarray = np.exp(-2 * effects.T[LOG_SCALE, None])
    information = (precision * (damping**2 + _MIN_DAMPING**2)).sum(axis=0)
    normalized = precision / information

    columns = np.arange(normalized.size).reshape(shape)
    group_weights = sparse.lil_array((group_count * effect_count, normalized.size))
    for effect in np.flatnonzero(is_mean):
        rows, variable = np.arange(group_count) * effect_count + effect, random_positions[effect]
        group_weights[rows, columns[:, variable]] = normalized[:, variable]
    weights = sparse.kron(rotation.power(2).T, np.eye(effect_count), format="csr") @ group_weights.tocsr()
    return RelativePrecision(
        identity_entries=identity.ravel(),
        floor=np.where(np.tile(is_mean, group_count), _MIN_DAMPING**2 * np.ravel(weights.sum(axis=1)), 1),
        weights=weights,
    )


def _build_block_diagonal(padded_blocks: np.ndarray, sizes: np.ndarray) -> sparse.csr_array:
    blocks = [sparse.coo_array(block[:size, :size]) for block, size in zip(padded_blocks, sizes, strict=True)]
    return sparse.block_diag(blocks, "csr")


def _build_csr_data(name: str, matrix: sparse.csr_array) -> StanData:
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    return {
        f"{name}_nonzero_count": matrix.nnz,
        f"{name}_values": matrix.data,
        f"{name}_columns": matrix.indices + 1,
        f"{name}_row_starts": matrix.indptr + 1,
    }
