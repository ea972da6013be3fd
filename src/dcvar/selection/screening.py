"""Check a model against a least-squares fit, before anything is compiled."""

import numpy as np

from dcvar.errors import DataError, emit_warning
from dcvar.margins import check_margins
from dcvar.margins.families import SCALE_FLOOR
from dcvar.margins.screening import check_direction
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates


def screen_model(spec: ModelSpec, estimates: InitialEstimates) -> None:
    """For a latent-variable model, `estimates` are those of the items' scores."""
    series, estimate, priors = estimates.series, estimates.least_squares, spec.priors
    margins = spec.margins.by_state[0]
    if spec.indicators:  # ties among the scores do no harm, so only the directions of skew are checked
        for margin, name, residuals in zip(margins, series.names, estimate.residuals.T, strict=True):
            check_direction(margin, name, residuals[np.isfinite(residuals)])
    elif spec.margins.has_shared_families:
        residuals = np.full((len(series.in_likelihood), len(margins)), np.nan)
        residuals[estimates.transitions.index] = estimate.residuals
        check_margins(margins, series.names, series.y, residuals)

    is_unscaled = np.all(series.scale == 1) and np.all(series.center == 0)
    for name, level, sd in zip(series.names, estimate.level[:, 0], estimate.sd, strict=True):
        if sd < SCALE_FLOOR:
            remedy = "Leave standardize=True." if is_unscaled else "Fit its changes or returns, not its level."
            raise DataError(
                f"the innovations of {name!r} have an SD of {sd:.2g} on the scale of the fit, below the "
                f"model's floor of {SCALE_FLOOR}. {remedy}"
            )
        if is_unscaled and (abs(level) > 4 * priors.mu_sd or sd > 10 * priors.sigma_mean):
            emit_warning(
                f"{name!r} has mean {level:.3g} and innovation SD {sd:.3g}, far from what the priors expect, "
                "so they will distort the fit. Leave standardize=True, or widen them with `priors`."
            )
