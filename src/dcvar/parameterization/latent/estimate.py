"""The posterior mode of a latent-variable model with normal margins and constant parameters."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from dcvar.data.indicators import IndicatorData
from dcvar.inference.kalman import KalmanFilter, reduce_responses
from dcvar.inference.latent import iter_latent_blocks
from dcvar.inference.optimize import find_posterior_mode, refine_covariance_factor
from dcvar.margins import SCALE_FLOOR
from dcvar.model.items import build_item_threshold_maps
from dcvar.model.measurement import compute_thresholds
from dcvar.model.posterior import IndicatorDraws, ModelDraws, Posterior
from dcvar.model.spec import IndicatorSpec, ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates, VarEstimate

# The positions in the programs' vector `values`. The items' loadings, log error SDs and offsets follow, and then the
# thresholds' spacings.
PHI, LOG_SCALE, Z, SHAPE, INITIAL_STATE = slice(4), slice(4, 6), 6, slice(7, 9), slice(9, 12)
_ITEMS_START = 12
_MU, _VALUES = slice(-2, None), slice(-2)  # the mode's vector is `values`, followed by mu
_MAX_RUN_LENGTH = 48  # the search filters a long run in pieces of this many rows, side by side
_MAX_REFINED_SIZE = 48  # correcting the curvature costs the square of the number of coordinates


class LatentEstimate:
    """`of_scores` has the least-squares estimates from the items' scores, which start the search."""

    def __init__(self, spec: ModelSpec, series: IndicatorData) -> None:
        assert spec.indicators is not None
        self.series, self.priors = series, spec.priors
        self.of_scores = InitialEstimates(series.to_base_series(), spec.priors)
        self._constant_spec = ModelSpec(indicators=spec.indicators, priors=spec.priors)
        self.threshold_maps = build_item_threshold_maps(spec.indicators, series)
        item_count = len(series.items)
        item_starts = _ITEMS_START + item_count * np.arange(4)
        self._loadings, self._log_error_sds, self._offsets = starmap(slice, pairwise(item_starts))
        self._spacing = slice(item_starts[-1], item_starts[-1] + spec.indicators.spacing_count)
        self._fixed = np.append(_build_fixed_values(spec.indicators, series), [np.nan, np.nan])
        self._is_free = np.isnan(self._fixed)
        self._rows_per_response = len(series.values) // int(series.nodes.is_observed.sum())
        self._mode, self._factor = self._find_mode()

    @property
    def is_free(self) -> np.ndarray:
        return self._is_free[_VALUES]

    @property
    def values(self) -> np.ndarray:
        return self._mode[_VALUES]

    @property
    def covariance(self) -> np.ndarray:
        """Of the free `values`."""
        factor = self._factor[_VALUES][self.is_free]
        return factor @ factor.T

    def unpack_indicators(self, values: np.ndarray) -> IndicatorDraws:
        """Return the items' parameters from `values` (value, draw), with the offsets as the intercepts."""
        return IndicatorDraws(
            loadings=values[self._loadings],
            error_sd=SCALE_FLOOR + np.exp(values[self._log_error_sds]),
            intercepts=values[self._offsets],
            thresholds=compute_thresholds(self.threshold_maps, values[self._spacing]),
            initial_sd=np.exp(values[INITIAL_STATE][:2]),
            initial_z=values[INITIAL_STATE][2],
        )

    @cached_property
    def var(self) -> VarEstimate:
        mode, least_squares = self._mode, self.of_scores.least_squares
        sd, rho = SCALE_FLOOR + np.exp(mode[LOG_SCALE]), np.tanh(mode[Z])
        return VarEstimate(
            phi=mode[PHI].reshape(2, 2),
            phi_covariance=self._factor[PHI] @ self._factor[PHI].T,
            level=mode[_MU, None],
            covariance=np.outer(sd, sd) * [[1, rho], [rho, 1]],
            residuals=least_squares.residuals * sd / least_squares.sd,
        )

    @cached_property
    def neighbor_messages(self) -> tuple[np.ndarray, np.ndarray]:
        """The information and the evidence (node, variable) that each sampled state has from adjacent states."""
        nodes, kalman = self.series.nodes, KalmanFilter(self._build_model(self._mode[:, None]))
        precision, phi = np.linalg.inv(self.var.covariance), self.var.phi
        is_restart = nodes.is_restart[nodes.is_needed, None]
        information = np.where(is_restart, 1 / np.diag(kalman.start.covariance[:, :, 0, 0]), np.diag(precision))
        information += np.diag(phi.T @ precision @ phi) * ~np.roll(is_restart, -1)
        responses = nodes.expand_rows(self.series.standardized)[nodes.is_needed]
        item_information, item_evidence, _ = reduce_responses(
            responses, self.series.get_item_values("variable"), kalman.indicators
        )
        # Between the observed rows a line is accurate enough, as these affect only the sampler's efficiency.
        row_means = kalman.smooth_states(None)[nodes.is_observed, :, 0]
        observed_nodes = nodes.node_of_row[nodes.is_observed]
        means = np.column_stack([np.interp(np.flatnonzero(nodes.is_needed), observed_nodes, x) for x in row_means.T])
        return information, (information + item_information[..., 0].T) * means - item_evidence[..., 0].T

    def compute_residuals(self) -> np.ndarray:
        """Return the standardised prediction errors (scored row, variable) of the scores, NaN where missing."""
        blocks = iter_latent_blocks(self._build_model(self._mode[:, None]))
        residuals = [np.hstack([score[0] for score, _ in block.predictive.score_intervals]) for block in blocks]
        return np.vstack(residuals)[self.series.in_likelihood]

    def _build_model(self, points: np.ndarray) -> ModelDraws:
        scale = SCALE_FLOOR + np.exp(points[LOG_SCALE, None])
        posterior = Posterior(
            mu=points[_MU, None],
            phi=points[PHI].reshape(1, 2, 2, 1, -1),
            mean_effects=np.empty((2, 0, 1)),
            scale=scale,
            shape=np.full_like(scale, np.nan),
            z=points[None, Z],
            indicators=self.unpack_indicators(points[_VALUES]),
        )
        return ModelDraws(self._constant_spec, self.series, posterior)

    def _build_free_filter(self, free_points: np.ndarray) -> KalmanFilter:
        points = np.repeat(self._fixed[:, None], free_points.shape[1], axis=1)
        points[self._is_free] = free_points
        return KalmanFilter(self._build_model(points), _MAX_RUN_LENGTH * self._rows_per_response)

    def _find_mode(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mode, and a square root (value, free value) of the covariance there."""
        prior_mean, prior_sd = (values[self._is_free, None] for values in self._approximate_prior())

        def compute_pointwise(points: np.ndarray) -> np.ndarray:
            return np.vstack([block.log_density for block in self._build_free_filter(points)])

        def compute_log_posterior(points: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                total = sum(block.log_density.sum(axis=0) for block in self._build_free_filter(points))
            return total - (((points - prior_mean) / prior_sd) ** 2).sum(axis=0) / 2

        free_mode, covariance = find_posterior_mode(
            compute_pointwise,
            lambda points: ((points - prior_mean) / prior_sd, 0.0),
            self._build_start()[self._is_free],
        )
        mode, factor = self._fixed.copy(), np.zeros((len(self._fixed), len(free_mode)))
        mode[self._is_free] = free_mode
        if self.threshold_maps and len(free_mode) > _MAX_REFINED_SIZE:
            factor[self._is_free] = np.linalg.cholesky(covariance)
        else:
            factor[self._is_free] = refine_covariance_factor(compute_log_posterior, free_mode, covariance)
        return mode, factor

    def _approximate_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and SDs of independent normal priors."""
        priors = self.priors
        mean, sd = np.zeros_like(self._fixed), np.full_like(self._fixed, priors.mu_sd)
        sd[PHI], sd[LOG_SCALE], sd[Z], sd[INITIAL_STATE] = priors.phi_sd, 1, priors.z_rho_sd, 1
        sd[self._loadings], sd[self._log_error_sds], sd[self._spacing] = priors.loading_sd, 1, priors.threshold_sd
        mean[LOG_SCALE] = np.log(priors.sigma_mean / 2)
        mean[self._log_error_sds] = np.log(priors.sigma_e_median)
        return mean, sd

    def _build_start(self) -> np.ndarray:
        series, estimate = self.series, self.of_scores.least_squares
        start = np.zeros_like(self._fixed)
        start[PHI], start[LOG_SCALE], start[Z] = (
            estimate.phi.ravel(),
            np.log(0.9 * estimate.sd),
            np.arctanh(0.95 * estimate.rho),
        )
        start[INITIAL_STATE][:2], start[_MU] = (
            np.log(np.nanstd(series.y, axis=0)),
            np.nanmean(series.y, axis=0),
        )
        if (step_count := series.nodes.typical_step_count) > 1:  # least squares then describes several steps
            autoregression = np.clip(np.diag(estimate.phi), 0.2, 0.95) ** (1 / step_count)
            start[PHI] = np.diag(autoregression).ravel()
            start[LOG_SCALE] = start[INITIAL_STATE][:2] + np.log(0.8 * (1 - autoregression**2)) / 2
        start[self._loadings] = series.get_item_values("weight")
        start[self._log_error_sds] = np.log(0.6 * np.nanstd(series.standardized, axis=0))
        return start


def _build_fixed_values(indicators: IndicatorSpec, series: IndicatorData) -> np.ndarray:
    """Return the `values` of a model with normal margins, NaN where they are free.

    Stan samples the latent means, and the intercepts as offsets from what those imply. The first item of each
    variable then needs no offset.
    """
    is_first = np.diff(series.get_item_values("variable"), prepend=-1) > 0
    loadings, error_sds = np.array([indicators.loadings, indicators.error_sds], float)
    offsets = np.where(is_first | (not indicators.has_intercepts), 0, np.nan)
    spacings = np.full(indicators.spacing_count, np.nan)
    values = np.r_[np.full(_ITEMS_START, np.nan), loadings, np.log(error_sds - SCALE_FLOOR), offsets, spacings]
    values[SHAPE] = 0
    if not indicators.has_free_initial_state:
        values[INITIAL_STATE] = 0
    return values


def include_held_out(series: IndicatorData) -> IndicatorData:
    """A held-out transition still belongs to the latent process, since the filter passes through it."""
    return replace(series, is_held_out=np.zeros_like(series.is_held_out))
