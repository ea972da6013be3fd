"""Describe in words the VAR coefficients and the means that can change over time."""

from dataclasses import dataclass, replace

import numpy as np

from dcvar.model.emission import Emission
from dcvar.results.contrast import compute_phase_means
from dcvar.results.fitted_model import FittedModel
from dcvar.results.interpretation_formatter import format_period, format_probability
from dcvar.results.segments import Segment, build_windows, compute_sign_probability, find_turning_segments
from dcvar.results.summary import format_estimate


@dataclass(frozen=True)
class EffectDescription:
    name: str  # such as "phi11" or "mu2"
    has_changed: bool
    sentence: str


def describe_varying_effects(
    fit: FittedModel, masks: np.ndarray, threshold: float, probability: float
) -> list[EffectDescription]:
    """`masks` are the windows (window, transition). The `threshold` applies on the scale of the fit."""
    if not (names := _list_varying_effects(fit)):
        return []
    adjusted_probability = 1 - (1 - probability) / len(names)  # Bonferroni's adjustment
    descriptions = []
    for name, averages in zip(names, _compute_window_averages(fit, names, masks), strict=True):
        windows = build_windows(masks, averages)
        segments = find_turning_segments(windows, threshold, adjusted_probability)
        descriptions.append(EffectDescription(name, len(segments) > 1, _describe_effect(fit, name, segments)))
    return descriptions


def _list_varying_effects(fit: FittedModel) -> list[str]:
    mean = fit.spec.mean
    names = {*mean.time_varying, *mean.switching}
    covariates = fit.series.mean_covariates
    if "mu" in names or covariates.trend or covariates.shifts:
        names.update(fit.spec.mean_names)
    return [name for name in (*fit.spec.coefficients, *fit.spec.mean_names) if name in names]


def _compute_window_averages(fit: FittedModel, names: list[str], masks: np.ndarray) -> np.ndarray:
    """Return (effect, window, draw). A mean includes its level shifts and trend, and no other covariate or season."""

    def select_effects(emission: Emission) -> list[np.ndarray]:
        values = dict(zip(fit.spec.mean_names, emission.means, strict=True))
        values |= {name: emission.phi[lag][row][column] for name, (lag, row, column) in fit.spec.coefficients.items()}
        return [values[name] for name in names]

    averages = compute_phase_means(fit, select_effects, masks)
    covariates = fit.series.mean_covariates
    if covariates.trend or covariates.shifts:
        columns = slice(covariates.shift_slice.start, None)
        window_values = masks @ covariates.values[1:, columns] / masks.sum(axis=1, keepdims=True)
        for name, effects in zip(fit.spec.mean_names, fit.posterior.mean_effects[:, columns], strict=True):
            averages[names.index(name)] += window_values @ effects
    return averages


def _describe_effect(fit: FittedModel, name: str, segments: list[Segment]) -> str:
    """Report the lowest and the highest of the turning `segments`: a mean in the data's units."""
    series, format_spec = fit.series, "z.2f"
    if name in fit.spec.mean_names:
        variable = fit.spec.mean_names.index(name)
        subject, format_spec = f"The mean of {series.names[variable]}", _choose_format(series.scale[variable])
        center, scale = series.center[variable], series.scale[variable]
        segments = [replace(segment, draws=center + scale * segment.draws) for segment in segments]
    else:
        response, predictor = (series.names[variable] for variable in fit.spec.coefficients[name][1:])
        subject = f"The autoregressive coefficient of {response} ({name})"
        if response != predictor:
            subject = f"The cross-lagged effect of {predictor} on {response} ({name})"

    if len(segments) == 1:
        return f"{subject} shows no clear change, and averaged {format_estimate(segments[0].draws, format_spec)}."
    lowest, *_, highest = sorted(segments, key=lambda segment: segment.mean)
    earlier, later = sorted((lowest, highest), key=lambda segment: segment.start)
    change = later.draws - earlier.draws
    verb = "rose" if later is highest else "fell"
    if len(segments) > 2:
        verb = f"changed direction, and between its extremes {verb}"
    return (
        f"{subject} {verb} by {format_estimate(np.sign(change.mean()) * change, format_spec)} "
        f"({format_probability(compute_sign_probability(change))}): it was {earlier.mean:{format_spec}} "
        f"{format_period(series, earlier)}, and {later.mean:{format_spec}} {format_period(series, later)}."
    )


def _choose_format(sd: float) -> str:
    """Show enough decimals to resolve about a hundredth of `sd`."""
    return f"z.{max(2 - round(np.log10(sd)), 0)}f"
