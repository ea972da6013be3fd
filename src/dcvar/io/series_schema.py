"""Format 2 of the data: named arrays, and JSON in the user's terms, independent of the classes' names.

The data of a multilevel fit add the entry "panel", and those of a latent-variable fit the entry "items". The
user's table is not stored.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from dcvar.data import Covariates, Panel, TimeSeriesData
from dcvar.data.covariates import LevelShift
from dcvar.data.frequency import Frequency, Unit
from dcvar.data.indicators import IndicatorData, Item
from dcvar.data.seasons import Season, SeasonKind
from dcvar.data.time_grid import TimeGrid
from dcvar.io.labels import decode_column, decode_label, encode_column, encode_label
from dcvar.io.model_schema import Document

type Arrays = Mapping[str, np.ndarray]

_DIMENSIONS = {
    "values": ("row", "variable"),
    "center": ("variable",),
    "scale": ("variable",),
    "grid_index": ("row",),
    "grid_shift": ("row",),
    "source_row": ("row",),
    "is_consecutive": ("transition",),
    "is_held_out": ("transition",),
    "covariates.values": ("row", "covariate"),
    "covariates.center": ("covariate",),
    "covariates.scale": ("covariate",),
    "mean_covariates.values": ("row", "mean_covariate"),
    "mean_covariates.center": ("mean_covariate",),
    "mean_covariates.scale": ("mean_covariate",),
    "panel.group_index": ("row",),
    "panel.shared_grid_index": ("row",),
    "panel.unit_of_group": ("group",),
    "predictors.values": ("group", "predictor"),
    "predictors.center": ("predictor",),
    "predictors.scale": ("predictor",),
    "items.responses": ("table_row", "item"),
}


def get_dimensions(array_name: str) -> tuple[str, ...]:
    return ("row",) if array_name.startswith("labels.") else _DIMENSIONS[array_name]


def encode_series(series: TimeSeriesData) -> tuple[Document, dict[str, np.ndarray]]:
    """An empty array is omitted, since netCDF reads a dimension of length 0 as unlimited."""
    document: Document = {
        "variables": encode_label(series.names),
        "categories": encode_label(series.categories),
        "standardize": series.standardize,
        "lags": series.lag_count,
        "na_values": encode_label(series.na_values),
        "warnings": series.data_warnings,
        "table_row_count": series.table_length,
        "dropped_row_count": series.dropped,
        "time_name": series.time_name,
        "grid": _encode_grid(series.grid),
        "labels": {},
    }
    arrays = {
        "values": series.values,
        "center": series.center,
        "scale": series.scale,
        "grid_index": series.grid_index,
        "grid_shift": series.grid_shift,
        "source_row": series.rows,
        "is_consecutive": series.is_consecutive,
        "is_held_out": series.is_held_out,
    }
    for name, column in series.labels.items():
        document["labels"][name], arrays[f"labels.{name}"] = encode_column(column)

    designs = {"covariates": series.covariates, "mean_covariates": series.mean_covariates}
    if isinstance(series, Panel):
        designs["predictors"] = series.predictors
        document["panel"] = {
            "id_var": encode_label(series.id_name),
            "ids": encode_label(series.unit_ids),
            "condition_names": encode_label(series.condition_names),
            "conditions": encode_label(series.conditions),
        }
        arrays["panel.group_index"] = series.group_index
        arrays["panel.unit_of_group"] = series.unit_of_group
        arrays["panel.shared_grid_index"] = series.shared_grid_index
    if isinstance(series, IndicatorData):
        document["items"] = [_encode_item(item) for item in series.items]
        arrays["items.responses"] = series.table_responses
    for name, design in designs.items():
        document[name] = {
            "columns": encode_label(design.columns),
            "levels": encode_label(design.levels),
            "trend": design.trend,
            "season": design.season and {"kind": design.season.kind, "knots": design.season.knots},
            "shifts": [{"grid_index": shift.grid_index, "time": shift.time} for shift in design.shifts],
            "standardize": design.standardize,
        }
        arrays |= {f"{name}.values": design.raw, f"{name}.center": design.center, f"{name}.scale": design.scale}
    return document, {name: values for name, values in arrays.items() if values.size}


def decode_series(document: Document, arrays: Arrays) -> TimeSeriesData:
    """Raise a LookupError, TypeError or ValueError if an entry is missing or contradicts another."""
    row_count = len(arrays["values"])
    labels = {name: decode_column(column, arrays[f"labels.{name}"]) for name, column in document["labels"].items()}
    series = TimeSeriesData(
        names=decode_label(document["variables"]),
        values=arrays["values"],
        center=arrays["center"],
        scale=arrays["scale"],
        standardize=document["standardize"],
        grid_index=arrays["grid_index"],
        grid_shift=arrays["grid_shift"],
        is_consecutive=arrays.get("is_consecutive", np.empty(0)).astype(bool),  # a single row has no transition
        is_held_out=arrays.get("is_held_out", np.empty(0)).astype(bool),
        labels=pd.DataFrame(labels),
        time_name=document["time_name"],
        grid=_decode_grid(document["grid"]),
        covariates=_decode_design(document, arrays, "covariates", row_count),
        mean_covariates=_decode_design(document, arrays, "mean_covariates", row_count),
        rows=arrays["source_row"],
        table_length=document["table_row_count"],
        dropped=document["dropped_row_count"],
        table=None,
        categories=decode_label(document["categories"]),
        na_values=decode_label(document["na_values"]),
        data_warnings=tuple(document["warnings"]),
        lag_count=document["lags"],
    )
    if "panel" in document:
        series = _decode_panel(series, document, arrays)
    elif "items" in document:
        items = tuple(map(_decode_item, document["items"]))
        series = IndicatorData(**series.get_fields(), items=items, table_responses=arrays["items.responses"])
    _validate_dimensions(series)
    return series


def _encode_grid(grid: TimeGrid) -> Document:
    frequency = grid.frequency
    return {
        "columns": encode_label(grid.columns),
        "join_rows": grid.join,
        "bridges_gaps": grid.bridges_gaps,
        "moves_rows": grid.moves_rows,
        "join_beeps": grid.joins_beeps,
        "unix_timestamps": grid.parses_unix,
        "beep_range": grid.beeps,
        "day_start": grid.day_start,
        "day_start_by_id": encode_label(grid.unit_day_starts),
        "frequency": {
            "unit": frequency.unit,
            "step": frequency.step,
            "origin": frequency.origin,
            "description": frequency.description,
            "weekmask": frequency.weekmask,
            "day_start": frequency.day_start,
        },
    }


def _decode_grid(document: Document) -> TimeGrid:
    frequency = document["frequency"]
    if frequency["unit"] not in get_args(Unit.__value__) or not frequency["step"] > 0:
        raise ValueError(f"invalid frequency: a step of {frequency['step']!r} in the unit {frequency['unit']!r}")
    return TimeGrid(
        columns=decode_label(document["columns"]),
        join=document["join_rows"],
        bridges_gaps=document["bridges_gaps"],
        moves_rows=document["moves_rows"],
        joins_beeps=document["join_beeps"],
        parses_unix=document["unix_timestamps"],
        beeps=decode_label(document["beep_range"]),
        day_start=document["day_start"],
        unit_day_starts=decode_label(document["day_start_by_id"]),
        frequency=Frequency(
            unit=frequency["unit"],
            step=frequency["step"],
            origin=frequency["origin"],
            description=frequency["description"],
            weekmask=frequency["weekmask"],
            day_start=frequency["day_start"],
        ),
    )


def _decode_design(document: Document, arrays: Arrays, name: str, row_count: int) -> Covariates:
    entry = document[name]
    design = Covariates(
        columns=decode_label(entry["columns"]),
        levels=decode_label(entry["levels"]),
        trend=entry["trend"],
        standardize=entry["standardize"],
        raw=np.empty((row_count, 0)),
        center=np.empty(0),
        scale=np.empty(0),
        season=_decode_season(entry["season"]) if entry.get("season") else None,
        shifts=tuple(LevelShift(int(shift["grid_index"]), str(shift["time"])) for shift in entry.get("shifts", ())),
    )
    if not design.names:
        return design
    return replace(design, raw=arrays[f"{name}.values"], center=arrays[f"{name}.center"], scale=arrays[f"{name}.scale"])


def _decode_season(document: Document) -> Season:
    kind, knots = document["kind"], tuple(document["knots"])
    if kind not in get_args(SeasonKind.__value__) or len(knots) < 2 or (np.diff(knots) <= 0).any():
        raise ValueError(f"invalid season: the knots {knots!r} of the kind {kind!r}")
    return Season(kind, knots)


def _decode_panel(series: TimeSeriesData, document: Document, arrays: Arrays) -> Panel:
    entry, unit_of_group = document["panel"], arrays["panel.unit_of_group"]
    return Panel(
        **series.get_fields(),
        id_name=decode_label(entry["id_var"]),
        unit_ids=decode_label(entry["ids"]),
        group_index=arrays["panel.group_index"],
        unit_of_group=unit_of_group,
        shared_grid_index=arrays["panel.shared_grid_index"],
        predictors=_decode_design(document, arrays, "predictors", len(unit_of_group)),
        condition_names=decode_label(entry["condition_names"]),
        conditions=decode_label(entry["conditions"]),
    )


def _encode_item(item: Item) -> Document:
    return {
        "name": encode_label(item.name),
        "variable": item.variable,
        "center": item.center,
        "scale": item.scale,
        "score_weight": item.weight,
        "categories": encode_label(item.categories),
    }


def _decode_item(document: Document) -> Item:
    return Item(
        name=decode_label(document["name"]),
        variable=document["variable"],
        center=document["center"],
        scale=document["scale"],
        weight=document["score_weight"],
        categories=decode_label(document["categories"]),
    )


def _validate_dimensions(series: TimeSeriesData) -> None:
    """Check each array's shape against the JSON, each index against its range, and the names of the labels."""
    row_count = len(series.values)
    sizes = {
        "row": row_count,
        "transition": row_count - 1,
        "variable": len(series.names),
        "covariate": len(series.covariates.names),
        "mean_covariate": len(series.mean_covariates.names),
    }
    required_labels = ["time", "day", "beep"] if series.grid.beeps else ["time"]
    validate_shape("categories", (len(series.categories),), (len(series.names),))
    validate_shape("is_consecutive", series.is_consecutive.shape, (row_count - 1,))
    validate_shape("is_held_out", series.is_held_out.shape, (row_count - 1,))
    _validate_index("source_row", series.rows, series.table_length)
    if isinstance(series, Panel):
        sizes |= {"group": len(series.unit_of_group), "predictor": len(series.predictors.names)}
        required_labels.append("unit")
        _validate_index("panel.group_index", series.group_index, len(series.unit_of_group))
        _validate_index("panel.unit_of_group", series.unit_of_group, len(series.unit_ids))
        if series.condition_names:
            validate_shape("conditions", (len(series.conditions),), series.unit_of_group.shape)
    if isinstance(series, IndicatorData):
        sizes |= {"table_row": series.table_length, "item": len(series.items)}
        _validate_index("variable", series.get_item_values("variable"), len(series.names))

    for name, values in encode_series(series)[1].items():
        validate_shape(name, values.shape, tuple(sizes[dimension] for dimension in get_dimensions(name)))
    if missing_labels := [name for name in required_labels if name not in series.labels]:
        raise ValueError(f"the labels {missing_labels} are missing")
    if (np.diff(series.grid_index) <= 0).any():
        raise ValueError("'grid_index' does not increase")


def validate_shape(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if shape != expected:
        raise ValueError(f"{name!r} has shape {shape}, where the rest of the file implies {expected}")


def _validate_index(name: str, index: np.ndarray, size: int) -> None:
    if index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= size:
        raise ValueError(f"{name!r} must hold integers from 0 to {size - 1}")
