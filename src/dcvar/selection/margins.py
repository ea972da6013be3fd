"""From a fitter's keywords to the margins of its model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.data.indicators import IndicatorData
from dcvar.errors import DataError
from dcvar.margins import Margin, resolve_margins
from dcvar.model.spec import MarginsSpec, ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.latent.estimate import LatentEstimate
from dcvar.parameterization.state_space.estimate import estimate_latent_residuals
from dcvar.selection.observations import Observations
from dcvar.selection.options import FitOptions
from dcvar.selection.volatility import has_scale_change


def choose_margins(
    options: FitOptions,
    observations: Observations,
    estimates: InitialEstimates,
    switching: tuple[str, ...],
    state_count: int,
) -> MarginsSpec:
    """`switching` is what differs between states. `choose_scale_process` completes an automatic `tv_sigma`."""
    tv_sigma = _resolve_tv_sigma(options, observations, estimates, switching)
    is_time_varying = bool(tv_sigma)
    variation = MarginsSpec(is_time_varying=is_time_varying, is_mean_reverting=tv_sigma == "mean_reverting")
    names, directions, barrier = options.margins, options.skew_direction, options.tv_sigma_k
    if switching:
        by_state = _resolve_by_state(options, state_count if "sigma" in switching else 1)
        return replace(variation, by_state=by_state)

    # A hard bound would constrain the parameters of every time, person or latent state at once.
    has_soft_bound = is_time_varying or observations.random_effects or observations.indicators
    margins = resolve_margins(names, directions, barrier if has_soft_bound else None, options.variable_count)
    if observations.indicators:
        # The sharpness is per SD of the latent innovations, or the soft bound would dominate small ones.
        sds = [sd for margin, sd in zip(margins, estimates.least_squares.sd, strict=True) if margin.barrier]
        margins = resolve_margins(names, directions, float(barrier / min(sds, default=1)))
    return replace(variation, by_state=(margins,))


def are_margins_by_state(margins: Any, variable_count: int) -> bool:
    """Whether `margins=` is a list with an entry for each state, as opposed to one name or one for each variable."""
    if isinstance(margins, str) or not isinstance(margins, Sequence):
        return False
    return (variable_count == 2 and len(margins) > 2) or not all(isinstance(entry, str) for entry in margins)


def _resolve_tv_sigma(
    options: FitOptions, observations: Observations, estimates: InitialEstimates, switching: tuple[str, ...]
) -> bool | str:
    if options.tv_sigma != "auto":
        return options.tv_sigma
    series, indicators = observations.series, observations.indicators
    if isinstance(series, IndicatorData) and indicators and not indicators.is_continuous:
        # The scores' residuals would vary in size with the distance from the items' limits.
        estimate = LatentEstimate(ModelSpec(indicators=indicators, priors=options.priors), series)
        return has_scale_change(estimate.compute_residuals())
    return "sigma" not in switching and has_scale_change(estimate_latent_residuals(estimates, observations.measurement))


def _resolve_by_state(options: FitOptions, state_count: int) -> tuple[tuple[Margin, ...], ...]:
    margins, directions, variable_count = options.margins, options.skew_direction, options.variable_count
    names = list(margins) if are_margins_by_state(margins, variable_count) else [margins] * state_count
    is_nested = isinstance(directions, Sequence | np.ndarray) and any(np.ndim(entry) for entry in directions)
    directions = list(directions) if is_nested else [directions] * state_count
    if len(names) != state_count or len(directions) != state_count:
        raise DataError(f"`margins` and `skew_direction` by state need one entry for each of the {state_count} states")
    by_state = zip(names, directions, strict=True)
    return tuple(resolve_margins(name, direction, options.tv_sigma_k, variable_count) for name, direction in by_state)
