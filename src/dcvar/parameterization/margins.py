"""The margins in the single-series programs, and the conversion of their draws to scales and shapes."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.data.transitions import TransitionData
from dcvar.margins import SCALE_FLOOR
from dcvar.model.conditional import build_emission
from dcvar.model.effects import SCALES
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.priors import Priors
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData
from dcvar.parameterization.initial_estimates import VarEstimate
from dcvar.parameterization.margin_transform import constrain_margin
from dcvar.parameterization.mean import subtract_walk_average


def estimate_normal_scale_information(estimate: VarEstimate) -> dict[str, float]:
    """Return the information of one transition about each log scale, under normal margins."""
    return dict.fromkeys(SCALES, 1 + 1 / (1 - min(estimate.rho**2, 0.8)))


def build_scale_prior_data(spec: ModelSpec) -> StanData:
    return {
        "scale_floor": [margin.scale_floor for margin in spec.margins.flattened],
        "prior_sigma_mean": spec.priors.sigma_mean,
    }


def build_normal_margin_data(transitions: TransitionData, estimate: VarEstimate, priors: Priors) -> StanData:
    correlation = estimate.rho**2  # of the two log scales' estimates
    covariance = np.array([[1, correlation], [correlation, 1]]) / (2 * transitions.count)
    return {
        "scale_floor": SCALE_FLOOR,
        "prior_sigma_mean": priors.sigma_mean,
        "log_scale_center": np.log(np.maximum(estimate.sd - SCALE_FLOOR, SCALE_FLOOR / 10)),
        "log_scale_cholesky": np.linalg.cholesky(covariance),
    }


def convert_margins(
    spec: ModelSpec,
    transitions: TransitionData,
    posterior: Posterior,
    unconstrained_scale: np.ndarray,
    unconstrained_shape: np.ndarray | None,
) -> Posterior:
    """Return `posterior` with its scales and shapes set from Stan's coordinates (margin, draw).

    Its other parameters must be set, since a hard bound's scale is defined relative to the innovations.
    """
    margins, variable_count = spec.margins.flattened, spec.variable_count
    if unconstrained_shape is None:
        unconstrained_shape = np.zeros_like(unconstrained_scale)
    initial = np.array(
        [
            subtract_walk_average(average, name, posterior.random_walks, transitions)
            for average, name in zip(unconstrained_scale, cycle(spec.scale_names))
        ]
    )
    is_bounded = any(margin.bounded for margin in margins)
    scale, shape = np.empty((2, *initial.shape))
    for chunk in split_into_chunks(posterior.draw_count, transitions.count if is_bounded else 1):
        if is_bounded:
            model = ModelDraws(spec, transitions.series, posterior.select_draws(chunk))
            innovations = build_emission(model, transitions.index).innovations
        for position, margin in enumerate(margins):
            observed = innovations[position][0, transitions.observed[position]] if margin.bounded else None
            coordinates = initial[position, chunk], unconstrained_shape[position, chunk]
            scale[position, chunk], shape[position, chunk], _ = constrain_margin(margin, *coordinates, observed)

    def move_variable_axis(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, variable_count, posterior.draw_count).swapaxes(0, 1)

    return replace(posterior, scale=move_variable_axis(scale), shape=move_variable_axis(shape))


def build_unset_margins(variable_count: int = 2) -> dict[str, Any]:
    """Return the fields `scale` and `shape` of a posterior that `convert_margins` has yet to complete."""
    return dict.fromkeys(("scale", "shape"), np.full((variable_count, 1, 1), np.nan))
