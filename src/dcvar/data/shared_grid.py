"""The times of a panel: each unit's are read like those of a single series, on one shared grid."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import diary, roles
from dcvar.data.series_reader import DataOptions, ParsedTable
from dcvar.data.table import get_column
from dcvar.data.time_grid import Layout, TimeGrid, get_day_start
from dcvar.data.timestamps import has_utc_offsets
from dcvar.errors import DataError

_MAX_LISTED_IDS = 10


def format_unit_ids(ids: Sequence[Hashable]) -> str:
    suffix = f" and {len(ids) - _MAX_LISTED_IDS:,} more" if len(ids) > _MAX_LISTED_IDS else ""
    return f"{'person' if len(ids) == 1 else 'people'} {', '.join(map(repr, ids[:_MAX_LISTED_IDS]))}{suffix}"


def build_panel_layout(
    options: DataOptions, parsed: ParsedTable, rows_by_unit: dict[Hashable, np.ndarray]
) -> tuple[TimeGrid, np.ndarray, Layout, np.ndarray]:
    """Return the grid, the table's rows sorted by unit and time, their shared layout, and their unit indices."""
    grid, observed = parsed.grid, parsed.is_observed
    times = _parse_time_columns(parsed.table, grid, rows_by_unit)

    def read_unit_labels(rows: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        if not (grid.columns or grid.join) and np.ptp(rows) < len(rows):  # row numbers may start again
            roles.validate_consecutive_rows(parsed.table.iloc[rows], parsed.table.columns)
        unit_times = times.iloc[rows] if grid.columns else times.iloc[: len(rows)]
        order, labels = grid.read_labels(unit_times, observed[rows])
        return rows[order], labels

    rows, labels = zip(*_map_units(read_unit_labels, rows_by_unit), strict=True)
    grid = _infer_shared_spacing(grid, labels, options)
    if "day_start" in labels[0]:
        day_starts = zip(rows_by_unit, map(get_day_start, labels), strict=True)
        grid = replace(grid, day_start=0, unit_day_starts=tuple(day_starts))
    layouts = _map_units(grid.build_layout, dict(zip(rows_by_unit, labels, strict=True)))
    unit_index = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    all_labels = pd.concat([layout.labels for layout in layouts], ignore_index=True)
    grid_shift = np.concatenate([layout.grid_shift for layout in layouts])
    unit_grid_index = np.concatenate([layout.grid_index for layout in layouts])
    all_labels, grid_index = _build_shared_grid(grid, all_labels, unit_grid_index, unit_index, grid_shift)
    is_consecutive = np.concatenate([np.append(layout.is_consecutive, False) for layout in layouts])[:-1]
    if grid.joins_beeps:
        grid_index = diary.close_gaps(grid_index, is_consecutive)
    grid.warn_about_gaps(max(layouts, key=lambda layout: len(layout.grid_index)))
    return grid, np.concatenate(rows), Layout(all_labels, grid_index, is_consecutive, grid_shift), unit_index


def _parse_time_columns(table: pd.DataFrame, grid: TimeGrid, rows_by_unit: dict[Hashable, np.ndarray]) -> pd.DataFrame:
    """Parse the columns of times once, so that every unit's have the same type and zone."""
    if not grid.columns:
        return pd.DataFrame(index=pd.RangeIndex(len(table)))
    times = pd.DataFrame(index=table.index)
    for name in grid.columns:
        times[name] = get_column(table, name)
    # A diary needs both the local times and the instants, which only the text holds.
    if not (len(grid.columns) > 1 and has_utc_offsets(times[grid.columns[0]])):
        times[grid.columns[0]] = grid.parse_times(table, rows_by_unit.values())
    for dates in roles.parse_other_dates(table, grid.columns):
        times[dates.name] = dates
    return times


def _map_units(function: Callable[[Any], Any], items: dict[Hashable, Any]) -> list[Any]:
    """Apply `function` to each unit's item. Raise the first unit's error, with the ids of the others that fail."""
    results, errors = [], {}
    for name, item in items.items():
        try:
            results.append(function(item))
        except DataError as error:
            errors[name] = error
    if errors:
        first, *others = errors
        suffix = f" There is also an error for {format_unit_ids(others)}." if others else ""
        raise DataError(f"for person {first!r}, {errors[first]}{suffix}")
    return results


def _infer_shared_spacing(grid: TimeGrid, labels: Sequence[pd.DataFrame], options: DataOptions) -> TimeGrid:
    """A diary's beeps and a given step apply to all rows; otherwise the frequency is that of the longest series."""
    all_labels, longest = pd.concat(labels), max(labels, key=len)
    if len(grid.columns) > 1:
        if longest["day"].nunique() > 2 and all(unit_labels["beep"].is_unique for unit_labels in labels):
            diary.find_beep_range(longest, grid.columns[1])  # rejects beeps that are numbered across days
        return grid.infer_spacing(all_labels, None, None)
    if options.step is not None:
        return grid.infer_spacing(all_labels.sort_values("time"), options.step, options.origin)
    return grid.infer_spacing(longest, None, None, all_labels)


def _build_shared_grid(
    grid: TimeGrid, labels: pd.DataFrame, unit_grid_index: np.ndarray, unit_index: np.ndarray, grid_shift: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the labels and the grid indices on a grid that all units share."""
    if grid.join or not grid.columns:
        time_rank = pd.factorize(labels["time"], sort=True)[0]
        grid_index = unit_grid_index + time_rank[np.searchsorted(unit_index, unit_index)]
    elif grid.beeps:
        beeps_per_day = grid.beeps[1] - grid.beeps[0] + 1
        grid_index = diary.to_day_numbers(labels["day"]) * beeps_per_day + labels["beep"].to_numpy()
        days_restart = ((np.diff(grid_index) <= 0) & (np.diff(unit_index) == 0)).any()
        if days_restart:
            occasions = labels.groupby(["period", "day", "beep"], observed=True)
            layout = replace(grid, joins_beeps=False).build_layout(occasions.size().index.to_frame(index=False))
            occasion_index = occasions.ngroup().to_numpy()
            return labels.assign(time=layout.labels["time"].array[occasion_index]), layout.grid_index[occasion_index]
    else:
        grid_index = grid.frequency.compute_grid_index(labels["time"]) + grid_shift
    return labels, grid_index - grid_index.min()
