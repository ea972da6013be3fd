"""The constant parameters of a model as one unconstrained vector, with its prior."""

from collections.abc import Iterable

import numpy as np
from scipy.special import polygamma

from dcvar.data import TimeSeriesData
from dcvar.margins import FAMILIES
from dcvar.model.chains import get_row_links
from dcvar.model.measurement import build_threshold_maps, compute_thresholds
from dcvar.model.posterior import Posterior
from dcvar.model.priors import compute_coefficient_prior_sds, compute_vine_prior_shapes
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import drop_single_pair_axis
from dcvar.parameterization.base import StanData
from dcvar.parameterization.margin_transform import constrain_margin

# Positions in the vector of a bivariate VAR(1), which every multilevel model is.
MU, PHI, LOG_SCALE = slice(0, 2), slice(2, 6), slice(6, 8)
FIXED_SCALE_SD = 0.05  # of the prior that fixes the log scale of a binary variable
_INITIAL_AUTOREGRESSION = 0.2  # over a typical interval between rows


class Coordinates:
    """The effects, the unconstrained shapes, the mean covariates' effects and the thresholds' spacings.

    The effects are in the order of `list_effects`. Each block's attribute is its slice of the vector.
    `extra_prior_sds` are those of any further coordinates, which follow the first `local_size`.
    """

    def __init__(self, spec: ModelSpec, series: TimeSeriesData, extra_prior_sds: np.ndarray | tuple = ()) -> None:
        self.spec, self.series, priors = spec, series, spec.priors
        self.threshold_maps = [] if spec.measurement.is_continuous else build_threshold_maps(spec.measurement, series)
        variable_count = spec.variable_count
        effect_sizes = variable_count, len(spec.coefficients), variable_count, len(spec.pairs)
        other_sizes = variable_count, variable_count * len(series.mean_covariates.names), spec.measurement.spacing_count
        blocks = list_block_slices(effect_sizes + other_sizes)
        self.means, self.coefficients, self.log_scales, self.z, self.shapes, self.mean_effects, self.spacing = blocks
        self.phi_shape = spec.lag_count, variable_count, variable_count
        self.local_size = self.spacing.stop
        self.size = self.local_size + len(extra_prior_sds)

        sd = np.full(self.size, np.inf)  # the margins have separate priors
        sd[self.means], sd[self.z] = priors.mu_sd, priors.z_rho_sd
        sd[self.coefficients] = compute_coefficient_prior_sds(priors, variable_count, spec.lag_count).ravel()
        if variable_count > 2:  # a normal approximation of the LKJ prior
            sd[self.z] = np.sqrt(polygamma(1, compute_vine_prior_shapes(priors, variable_count)) / 2)
        sd[self.mean_effects], sd[self.spacing] = priors.mean_effect_sd, priors.threshold_sd
        sd[self.local_size :] = extra_prior_sds
        self.prior_mean = np.zeros(self.size)
        for d, thresholds in enumerate(self.threshold_maps):
            y = series.y[~np.isnan(series.y[:, d]), d]
            # Two intervals do not identify the scale, so a prior fixes it.
            if thresholds.response_model.is_interval(y).all() and len(np.unique(y)) <= 2:
                sd[self.log_scales][d], self.prior_mean[self.log_scales][d] = FIXED_SCALE_SD, np.log(np.ptp(y) / 2)
        self.prior_precision = sd**-2.0

        # Each margin's unconstrained scale where its SD is 1.
        self.scale_offsets = np.array([FAMILIES[margin.name].initial_values[0] for margin in spec.margins.by_state[0]])
        self.is_free = np.ones(self.size, bool)
        self.is_free[self.means] = spec.mean.has_intercept
        self.is_free[self.shapes] = [bool(margin.shape_name) for margin in spec.margins.by_state[0]]

    def build_start(self, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return a starting point for a mode search, from the rows' `deviations` (row, variable) from their means."""
        step_count = get_row_links(self.series, self.spec.measurement).typical_step_count
        autoregression = _INITIAL_AUTOREGRESSION ** (1 / step_count)
        start, skewness = np.zeros(self.size), np.nansum(deviations**3, axis=0)
        phi = np.zeros(self.phi_shape)
        phi[:1] = autoregression * np.eye(len(means))
        start[self.means], start[self.coefficients] = means, phi.ravel()
        for d, margin in enumerate(self.spec.margins.by_state[0]):
            family = FAMILIES[margin.name]
            scale_offset, shape = family.initial_values
            start[self.log_scales][d] = np.log(np.nanvar(deviations[:, d]) * (1 - autoregression**2)) / 2 + scale_offset
            # The likelihood is flat in a signed shape at zero, so the search starts on the data's side of it.
            start[self.shapes][d] = np.copysign(0.7, skewness[d]) if family.has_signed_shape else shape
        return start * self.is_free

    def build_posterior(self, values: np.ndarray) -> Posterior:
        """Return the parameters at the coordinates `values` (coordinate, draw)."""
        draw_count = values.shape[1]
        scale, shape, _ = np.swapaxes(self._unpack_margins(values), 0, 1)
        return Posterior(
            mu=values[self.means, None],
            phi=values[self.coefficients].reshape(*self.phi_shape, 1, draw_count),
            mean_effects=values[self.mean_effects].reshape(len(scale), -1, draw_count),
            scale=scale[:, None],
            shape=shape[:, None],
            z=drop_single_pair_axis(values[self.z, None]),
            thresholds=compute_thresholds(self.threshold_maps, values[self.spacing]),
        )

    def compute_log_prior(self, values: np.ndarray) -> np.ndarray:
        squares = self.prior_precision @ (values - self.prior_mean[:, None]) ** 2
        return self._unpack_margins(values)[:, 2].sum(axis=0) - squares / 2

    def build_prior_data(self) -> StanData:
        priors = self.spec.priors
        return {
            "prior_mu_sd": priors.mu_sd,
            "prior_phi_sd": priors.phi_sd,
            "prior_sigma_mean": priors.sigma_mean,
            "prior_z_sd": priors.z_rho_sd,
            "prior_mean_effect_sd": priors.mean_effect_sd,
            "prior_spacing_sd": priors.threshold_sd,
            "scale_anchor_precision": self.prior_precision[self.log_scales],
            "scale_anchor": self.prior_mean[self.log_scales],
        }

    def _unpack_margins(self, values: np.ndarray) -> np.ndarray:
        """Return (variable, scale or shape or log prior, draw)."""
        rows = zip(self.spec.margins.by_state[0], values[self.log_scales], values[self.shapes], strict=True)
        return np.array([constrain_margin(*row, prior_mean=self.spec.priors.sigma_mean) for row in rows])


def list_block_slices(sizes: Iterable[int]) -> list[slice]:
    """Return the slices of consecutive blocks with these sizes."""
    stops = np.cumsum(list(sizes)).tolist()
    return list(map(slice, [0, *stops[:-1]], stops, strict=True))
