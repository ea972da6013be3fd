"""Read a table for a fit, and decide what its layout implies: the measurement, random effects and indicators."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dcvar.data import Panel, TimeSeriesData
from dcvar.data.describe import join_phrases
from dcvar.data.indicators import IndicatorData
from dcvar.data.panel_reader import drop_unusable_units, read_panel_rows, validate_panel_length
from dcvar.data.series_reader import DataOptions, read_series_rows
from dcvar.data.table import as_names
from dcvar.errors import DataError, emit_warning
from dcvar.margins import resolve_margins
from dcvar.measurement.scale import ResponseScale, read_arguments, read_scale
from dcvar.model.effects import format_scale_name, list_means
from dcvar.model.measurement import mark_exact_values
from dcvar.model.spec import IndicatorSpec, MeasurementSpec, RandomEffectsSpec
from dcvar.selection.item_scales import describe_item_scales, read_item_scales
from dcvar.selection.items import ItemTable, build_item_mean_table, read_items
from dcvar.selection.options import FitOptions, is_automatic


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations:
    series: TimeSeriesData
    notes: list[str]  # the choices that the printed fit reports
    measurement: MeasurementSpec = field(default_factory=MeasurementSpec)
    indicators: IndicatorSpec | None = None
    random_effects: RandomEffectsSpec | None = None
    varying_means: tuple[str, ...] = ()  # those that follow a random walk


def read_single_series(
    data: Any, vars: Sequence[Hashable] | None, options: FitOptions, **keywords: Any
) -> Observations:
    series = read_series_rows(data, vars, DataOptions(lags=options.lag_count, **options.data | keywords))
    measurement, notes = resolve_measurement(series, options.measurement, options.limits)
    return Observations(series=series, measurement=measurement, notes=notes)


def read_panel(
    data: Any,
    vars: Sequence[Hashable] | None,
    options: FitOptions,
    *,
    id_var: Hashable,
    predictors: Any,
    requested: RandomEffectsSpec,
) -> Observations:
    """The `requested` random effects are reduced to those that the data identify."""
    panel_rows = read_panel_rows(data, vars, id_var, predictors, **options.data)
    measurement, measurement_notes = resolve_measurement(panel_rows.series, options.measurement, options.limits)
    panel, notes = drop_unusable_units(panel_rows, mark_exact_values(measurement, panel_rows.series.values))

    # A binary variable carries no information about its scale.
    excluded = [format_scale_name(d) for d, scale in enumerate(measurement.scales) if len(scale.levels) == 2]
    if requested.uses_sample_means:
        excluded += list_means(len(panel.names))
    else:
        _warn_about_centered_values(panel)
    random_effects = replace(requested, names=tuple(name for name in requested.names if name not in excluded))
    if panel.predictors.names and not random_effects.names:
        raise DataError("predictors shift the random effects, and `random` leaves none; choose at least one.")
    validate_panel_length(panel, len(random_effects.names))
    return Observations(
        series=panel,
        measurement=measurement,
        random_effects=random_effects,
        notes=[*notes, *measurement_notes],
    )


def read_indicators(
    data: Any, indicators: Any, options: FitOptions, *, loadings: Any, sigma_e: Any, intercepts: bool | str
) -> Observations:
    items = ItemTable(data, indicators, options.data)
    _reject_naive_options(options)
    if intercepts == "auto" and not options.auto:  # as in the R package, unless estimated loadings need intercepts
        intercepts = bool(np.isnan(items.resolve_fixed_values("loadings", loadings)).any())
    scales, notes = _choose_item_scales(items, options)
    series, spec = read_items(items, scales, loadings, sigma_e, intercepts, options.data)
    note = " ".join([_describe_items(series, spec, intercepts == "auto"), *notes])
    return Observations(series=series, indicators=spec, notes=[note])


def read_item_means(data: Any, indicators: Any, options: FitOptions) -> Observations:
    """Read each latent variable as the mean of its items."""
    items = ItemTable(data, indicators, options.data)
    observations = read_single_series(
        build_item_mean_table(items), items.latents, options, na_values=items.score_na_values
    )
    note = 'Each variable is the mean of its items, whose errors weaken Phi and rho; see method="indicator".'
    measurement = replace(observations.measurement, has_item_means=True)
    return replace(observations, measurement=measurement, notes=[note, *observations.notes])


def resolve_measurement(series: TimeSeriesData, measurement: Any, limits: Any) -> tuple[MeasurementSpec, list[str]]:
    """Return what a fitter's `measurement` and `limits` mean for this series, and the note for the printed fit."""
    requests = read_arguments(measurement, limits, len(series.names))
    scales = [
        read_scale(name, series.values[:, d], *requests[d], series.get_declared_levels(d))
        for d, name in enumerate(series.names)
    ]
    spec, has_automatic_scale = MeasurementSpec(scales=tuple(scales)), "auto" in dict(requests)
    if spec.is_continuous:
        return spec, []
    others = (f"{name} as {scale}" for name, scale in zip(series.names[1:], scales[1:], strict=True))
    note = join_phrases([f"{series.names[0]} is read as {scales[0]}", *others])
    return spec, [note + ('; measurement="continuous" overrides this.' if has_automatic_scale else ".")]


def _choose_item_scales(items: ItemTable, options: FitOptions) -> tuple[tuple[ResponseScale, ...], list[str]]:
    """Margins that the user chose take precedence over an automatic measurement."""
    scales = read_item_scales(items, options.measurement, options.limits)
    continuous_scales = (ResponseScale(),) * len(scales)
    if scales == continuous_scales or not is_automatic(options.measurement) or options.limits is not None:
        return scales, []
    if all(margin.name == "normal" for margin in resolve_margins(options.margins, skew_direction=1)):
        return scales, ['measurement="continuous" reads the items as exact values instead.']
    return continuous_scales, ['Some items are ordinal or censored, which only margins="normal" takes into account.']


def _warn_about_centered_values(panel: Panel) -> None:
    for name, values in zip(panel.names, panel.y.T, strict=True):
        is_observed = np.isfinite(values)
        counts = np.bincount(panel.unit_index[is_observed])
        means = np.bincount(panel.unit_index[is_observed], values[is_observed]) / np.maximum(counts, 1)
        # Sampling error alone would separate the means by about a standard error.
        if len(counts) > 3 and np.ptp(means) < 0.05 * np.nanstd(values) / np.sqrt(counts.max()):
            emit_warning(
                f"everyone has the same mean of {name!r}, so it seems to have been centred person by person. "
                f"That biases the autoregressive coefficient down by about {1.3 / counts.mean():.2g}; pass the "
                "values as they were recorded."
            )


def _reject_naive_options(options: FitOptions) -> None:
    is_requested = {
        "trend": options.data["trend"],
        "tv_mu": options.tv_mu not in (False, "auto"),
        "seasonal": options.seasonal not in (False, "auto"),
        "mean_covariates": as_names(options.data["mean_covariates"]),
    }
    for keyword in filter(is_requested.get, is_requested):
        raise DataError(
            f"the indicator method has constant means, so it cannot take `{keyword}`; "
            'leave that out, or pass method="naive".'
        )


def _describe_items(series: IndicatorData, spec: IndicatorSpec, has_automatic_intercepts: bool) -> str:
    groups = [
        f"{name} by {', '.join(str(item.name) for item in series.items if item.variable == d)}"
        for d, name in enumerate(series.names)
    ]
    loadings, errors = ("estimated" if None in values else "fixed" for values in (spec.loadings, spec.error_sds))
    intercepts = "their own intercepts, so the latent means are 0" if spec.has_intercepts else "no intercepts"
    scales = describe_item_scales(series.item_names, spec.item_scales)
    text = (
        f"Items: {'; '.join(groups)}. They are read as {scales}, with {loadings} loadings, {errors} error SDs "
        f"and {intercepts}"
    )
    if has_automatic_intercepts and loadings == "fixed" and spec.has_intercepts:
        return f"{text}; intercepts=False overrides this."
    return f"{text}."
