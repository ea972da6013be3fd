"""Matching the rows of a forecast's `covariates` to its steps."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dcvar.data import diary, roles
from dcvar.data.frequency import to_ticks
from dcvar.data.table import DEFAULT_INDEX_NAMES, format_rows, get_column, list_index_names, to_numbers
from dcvar.data.time_grid import TimeGrid
from dcvar.errors import DataError


def match_future_rows(
    table: pd.DataFrame,
    covariate_names: list[Hashable],
    grid: TimeGrid,
    fitted_labels: pd.DataFrame,
    future_labels: pd.DataFrame | None,
    horizon: int,
) -> pd.DataFrame:
    """Return one row of `table` for each step: by time if the table has times, otherwise by position."""
    if grid.beeps and future_labels is not None:
        table = _match_beeps(table, grid, fitted_labels, future_labels)
    elif name := _find_time_column(table, covariate_names, grid):
        if not grid.columns or grid.beeps:
            rows, _ = TimeGrid(name).read_labels(table, np.ones(len(table), bool))
            table = table.iloc[rows]
        else:
            table = _match_times(table, name, grid, fitted_labels, future_labels).iloc[:horizon]
    if len(table) != horizon:
        raise DataError(
            f"the model needs future values of {covariate_names}: pass covariates= with one row for each of "
            f"the {horizon} steps; got {len(table)}."
        )
    return table


def _find_time_column(table: pd.DataFrame, covariate_names: list[Hashable], grid: TimeGrid) -> tuple[Hashable, ...]:
    """Return the name of the table's time column in a tuple, which is empty if there is none."""
    if len(grid.columns) == 1 and _has_column(table, grid.columns[0]):
        return grid.columns
    return roles.find_time_column(table, covariate_names)


def _has_column(table: pd.DataFrame, name: Hashable) -> bool:
    """Whether `name` is a column or an index level. The default index, which counts from 0, is neither."""
    if name in table.columns:
        return True
    is_default_index = name in DEFAULT_INDEX_NAMES and table.index.equals(pd.RangeIndex(len(table)))
    return name in list_index_names(table) and not is_default_index


def _match_times(
    table: pd.DataFrame,
    name: tuple[Hashable, ...],
    grid: TimeGrid,
    fitted_labels: pd.DataFrame,
    future_labels: pd.DataFrame | None,
) -> pd.DataFrame:
    rows, labels = grid.replace_columns(name).read_labels(table, np.zeros(len(table), bool), fitted_labels)
    table, times, fitted_times = table.iloc[rows], labels["time"], fitted_labels["time"]
    if future_labels is not None:
        is_open = grid.frequency.is_open(times)
        future_grid_index = grid.frequency.compute_grid_index(future_labels["time"])
        return _select_rows(
            table[is_open], grid.frequency.compute_grid_index(times)[is_open], future_grid_index, future_labels
        )

    # The future times are unknown, so the steps are the table's times after the fitted ones.
    is_later = to_ticks(times) > to_ticks(fitted_times)[-1]
    if not is_later.any():
        raise DataError(
            f"covariates= has no time after the last fitted one, {fitted_times.iloc[-1]}; "
            "pass the rows of the times to forecast."
        )
    if grid.count_steps_to(fitted_times, times[is_later]) > 1:
        raise DataError(
            f"covariates= leaves a long gap after the last fitted time, {fitted_times.iloc[-1]}: its next "
            f"time is {format_rows(times, np.flatnonzero(is_later)[:1])}. Add the rows in between, or drop the "
            "times to use the rows as the next steps."
        )
    return table[is_later]


def _match_beeps(
    table: pd.DataFrame, grid: TimeGrid, fitted_labels: pd.DataFrame, future_labels: pd.DataFrame
) -> pd.DataFrame:
    day_name, beep_name = grid.columns[:2]
    future_labels = future_labels[["day", "beep"]]
    if len(grid.columns) > 2 and _has_column(table, grid.columns[2]):
        # Days may start again in each period, and a forecast stays within the last one.
        is_last_period = get_column(table, grid.columns[2]) == fitted_labels["period"].iloc[-1]
        if is_last_period.any():
            table = table[is_last_period.to_numpy()]
    if not _has_column(table, day_name):
        if _has_column(table, beep_name):
            _validate_positions(beep_name, to_numbers(get_column(table, beep_name)), future_labels["beep"])
        return table
    if not _has_column(table, beep_name):
        days = grid.read_days(table, fitted_labels)
        _validate_positions(day_name, diary.to_day_numbers(days), future_labels["day"])
        return table

    beep_grid = grid.replace_columns((day_name, beep_name))
    rows, labels = beep_grid.read_labels(table, np.zeros(len(table), bool), fitted_labels)
    keys, future_keys = (
        diary.to_day_numbers(beep_labels["day"]) * 2 * diary.MAX_BEEPS + beep_labels["beep"].to_numpy()
        for beep_labels in (labels, future_labels)
    )
    return _select_rows(table.iloc[rows], keys, future_keys, future_labels)


def _validate_positions(name: Hashable, numbers: np.ndarray, expected: pd.Series) -> None:
    """A day or a beep alone cannot identify a step, but it must agree with the step at its position."""
    if len(numbers) != len(expected):
        return
    if (is_wrong := numbers != diary.to_day_numbers(expected)).any():
        index = int(is_wrong.argmax())
        raise DataError(
            f"column {name!r} of covariates= contradicts the forecast, whose step {index + 1} is at "
            f"{expected.name} {expected.iloc[index]}. Pass both the day and the beep column, so that the "
            "rows are matched by them."
        )


def _select_rows(
    table: pd.DataFrame, keys: np.ndarray, future_keys: np.ndarray, future_labels: pd.DataFrame
) -> pd.DataFrame:
    """Return the row whose key equals each of `future_keys`. `keys` is sorted."""
    starts = np.searchsorted(keys, future_keys, side="left")
    row_counts = np.searchsorted(keys, future_keys, side="right") - starts
    if (row_counts != 1).any():
        index = int((row_counts != 1).argmax())
        first, last, unmatched = (_format_label(future_labels, row) for row in (0, -1, index))
        raise DataError(
            f"covariates= is matched to the forecast by time, and has {row_counts[index]} rows for step "
            f"{index + 1} ({unmatched}). Pass one row for each step from {first} to {last}."
        )
    return table.iloc[starts]


def _format_label(labels: pd.DataFrame, row: int) -> str:
    parts = [f"{name} {column.iloc[row]}".removesuffix(" 00:00:00") for name, column in labels.items()]
    return ", ".join(parts)
