"""What a `MeasurementSpec` implies for a series: its responses and thresholds."""

from collections.abc import Mapping

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.data.transitions import TransitionData
from dcvar.measurement.responses import ResponseModel, build_response_model
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.spec import MeasurementSpec


def build_responses(
    measurement: MeasurementSpec, series: TimeSeriesData, thresholds: Mapping[int, np.ndarray]
) -> list[ResponseModel]:
    """Return how each variable is observed. Absent `thresholds` lie halfway between the levels."""
    return [
        build_response_model(scale, series.center[d], series.scale[d], thresholds.get(d))
        for d, scale in enumerate(measurement.scales)
    ]


def build_threshold_maps(measurement: MeasurementSpec, series: TimeSeriesData) -> list[Thresholds]:
    """Return each variable's map from its spacing parameters to its thresholds."""
    return list(map(Thresholds, build_responses(measurement, series, {}), series.y.T, strict=True))


def compute_thresholds(threshold_maps: list[Thresholds], spacing: np.ndarray) -> dict[int, np.ndarray]:
    """Return the free thresholds by variable, from the spacing parameters (spacing, draw) of all variables."""
    boundaries = np.cumsum([threshold_map.count for threshold_map in threshold_maps], dtype=int)[:-1]
    by_variable = enumerate(zip(threshold_maps, np.split(spacing, boundaries), strict=False))
    return {d: threshold_map.compute_values(values) for d, (threshold_map, values) in by_variable if len(values)}


def fit_response_level(transitions: TransitionData) -> np.ndarray:
    """Return (variable, 1 + covariate): the least-squares mean and covariate effects of the complete rows."""
    rows = transitions.complete
    design = np.column_stack([np.ones(transitions.count), transitions.covariates])
    return np.linalg.lstsq(design[rows], transitions.outcomes[rows])[0].T


def mark_exact_values(measurement: MeasurementSpec, values: np.ndarray) -> np.ndarray:
    """Return where the likelihood holds a density, for `values` (row, variable) in the data's units."""
    columns = zip(measurement.scales, values.T, strict=True)
    return np.column_stack([scale.is_exact(column) for scale, column in columns])


def convert_to_data_units(measurement: MeasurementSpec, series: TimeSeriesData, rows: np.ndarray) -> np.ndarray:
    """Return standardised responses (..., variable, draw) with the exact levels and limits of the data."""
    values = series.center[:, None] + series.scale[:, None] * rows
    for d, scale in enumerate(measurement.scales):
        column = values[..., d, :]
        if scale.levels:
            column[:] = scale.find_nearest_level(column)
        rounding_error = 1e-12 * (abs(series.center[d]) + series.scale[d])
        for limit in filter(np.isfinite, scale.ends):
            column[np.abs(column - limit) < rounding_error] = limit
    return values


def describe_measurement_differences(
    first: MeasurementSpec, second: MeasurementSpec, series: TimeSeriesData
) -> list[str]:
    """Describe each variable that one model scores by a probability and the other by a density."""
    values = series.values[1:][series.in_likelihood]
    differs = (mark_exact_values(first, values) != mark_exact_values(second, values)).any(axis=0)
    return [
        f"{series.names[d]!r} is {first.scales[d]} in one and {second.scales[d]} in the other, and a "
        "probability cannot be ranked against a density; give both the same `measurement` and `limits`"
        for d in np.flatnonzero(differs)
    ]
