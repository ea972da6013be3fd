"""Diaries: beeps within days, perhaps within periods. No transition crosses a night or a period."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dcvar.data.diary_days import Beeps, infer_day_start
from dcvar.data.frequency import DAY, attach_time_zone, to_local_times, to_ticks
from dcvar.data.order import find_rows_with_times, validate_distinct_times, validate_no_packed_dates, validate_sequence
from dcvar.data.table import format_rows, get_column, is_dated, is_text, to_numbers, to_plain_column
from dcvar.data.timestamps import has_utc_offsets, parse_times
from dcvar.errors import DataError, emit_warning

MAX_BEEPS = 1440


def read_labels(
    table: pd.DataFrame,
    columns: tuple[Hashable, ...],
    day: pd.Series,
    is_observed: np.ndarray,
    fitted_day_start: int | None,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the positions of the rows that have a beep, in time order, and their period, day and beep.

    `day` is the parsed day column. If it holds dates, the labels also have the inferred "day_start".
    """
    beep = get_column(table, columns[1])
    beep = pd.Series(to_numbers(beep), table.index, name=beep.name)
    keys = {"day": day, "beep": beep}
    if len(columns) > 2:
        period = get_column(table, columns[2])
        keys = {
            "period": period if getattr(period.dtype, "ordered", False) else to_plain_column(period),
            **keys,
        }
    rows = find_rows_with_times(beep, np.zeros(len(table), bool))
    for column in keys.values():
        rows = rows[find_rows_with_times(column.iloc[rows], is_observed[rows])]
    keys = {role: column.iloc[rows] for role, column in keys.items()}
    keys.update(day=convert_to_counts(keys["day"]), beep=convert_to_counts(keys["beep"]))
    validate_no_packed_dates(keys["day"])
    days, beeps = to_day_numbers(keys["day"]), keys["beep"].to_numpy()
    periods = _number_periods(keys["period"], days, beeps) if "period" in keys else np.zeros_like(days)
    timestamps = keys["day"]
    if is_dated(timestamps):
        raw_days = get_column(table, columns[0]).iloc[rows]
        has_time_of_day = (to_ticks(timestamps, "wall") % DAY).any()
        instants = to_ticks(parse_times(raw_days) if has_time_of_day and has_utc_offsets(raw_days) else timestamps)
        day_start = infer_day_start(Beeps(to_ticks(timestamps, "wall"), instants, beeps, periods), fitted_day_start)
        keys["day"] = floor_to_days(timestamps, day_start)
        days = to_day_numbers(keys["day"])
    order = np.lexsort((beeps, days, periods))
    is_repeated = (np.diff(periods[order]) | np.diff(days[order]) | np.diff(beeps[order])) == 0
    if is_repeated.any():
        descriptions = [f"day {day} beep {beep}" for day, beep in zip(keys["day"], beeps, strict=True)]
        validate_distinct_times(pd.Series(descriptions, keys["day"].index, name=columns), order, is_repeated)
    by_period = np.argsort(periods, kind="stable")
    for period_rows in np.split(by_period, np.flatnonzero(np.diff(periods[by_period])) + 1):
        validate_sequence(keys["day"].iloc[period_rows], days[period_rows])
    labels = pd.DataFrame({role: column.array for role, column in keys.items()}, index=keys["day"].index)
    if is_dated(timestamps):
        _validate_beep_order(timestamps.iloc[order], instants[order], periods[order], columns[1])
        labels["day_start"] = day_start
    return rows[order], labels.iloc[order]


def floor_to_days(timestamps: pd.Series, day_start: int) -> pd.Series:
    """Return the date of the diary day, which starts `day_start` microseconds after midnight, of each row."""
    dates = pd.DatetimeIndex(((to_ticks(timestamps, "wall") - day_start) // DAY * DAY).astype("M8[us]"))
    dates = attach_time_zone(dates, timestamps.dt.tz)
    return pd.Series(dates, timestamps.index, name=timestamps.name).astype(timestamps.dtype)


def _validate_beep_order(timestamps: pd.Series, instants: np.ndarray, periods: np.ndarray, beep_name: Hashable) -> None:
    """Reject rows, sorted by period, day and beep, whose timestamps run backwards within a period."""
    backward = np.flatnonzero((np.diff(instants) < 0) & (np.diff(periods) == 0))
    if backward.size:
        raise DataError(
            f"the times in {timestamps.name!r} contradict the beeps in {beep_name!r}, at whatever hour the "
            f"days start: {format_rows(timestamps, backward[:1])} has a lower beep than "
            f"{format_rows(timestamps, backward[:1] + 1)}. Correct or drop such rows, or pass as day_var= a column "
            "that numbers the diary's days."
        )


def find_beep_range(labels: pd.DataFrame, name: Hashable) -> tuple[int, int]:
    """Return the first and last beep of a day. Beeps count from 1 unless some number is lower."""
    beep = labels["beep"]
    first, last = min(int(beep.min()), 1), int(beep.max())
    if beep.is_unique and labels["day"].nunique() > 2:
        raise DataError(
            f"no number in {name!r} repeats, so it does not count the beeps within each day; "
            "number them from 1 on every day, missed beeps included."
        )
    if last - first >= MAX_BEEPS:
        raise DataError(
            f"column {name!r} runs from {first} to {last}, past the limit of {MAX_BEEPS} beeps a day; "
            "number the beeps from 1 on every day."
        )
    if last - first + 1 > 2 * beep.nunique():
        emit_warning(
            f"{name!r} runs from {first} to {last}, but most of those numbers never occur, so the nights "
            "count as very long. Check for a mistyped beep, or a code for a missing one."
        )
    return first, last


def build_layout(
    labels: pd.DataFrame, beeps: tuple[int, int], joins_beeps: bool
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the labels with a plottable time, the grid indices and `is_consecutive`, of rows in time order."""
    beeps_per_day = beeps[1] - beeps[0] + 1
    days, beep = to_day_numbers(labels["day"]), labels["beep"].to_numpy() - beeps[0]
    is_same_period = np.ones(len(labels) - 1, bool)
    if "period" in labels:
        is_same_period = np.diff(pd.factorize(labels["period"])[0]) == 0
    # The time between periods is unknown where the days start again: the next one begins on the next day.
    restarts = np.diff(days * beeps_per_day + beep) <= 0
    days = days + np.append(0, np.where(restarts, 1 - np.diff(days), 0).cumsum())
    grid_index = days * beeps_per_day + beep
    time = days + beep / beeps_per_day
    if is_dated(labels["day"]):
        timestamps = pd.DatetimeIndex((days * DAY + beep * DAY // beeps_per_day).astype("M8[us]"))
        time = attach_time_zone(timestamps, getattr(labels["day"].dtype, "tz", None))
    labels = labels.drop(columns=["time", "day_start"], errors="ignore")
    labels.insert(0, "time", time)
    is_same_day = is_same_period & (np.diff(days) == 0)
    if joins_beeps:
        return labels, close_gaps(grid_index, is_same_day), is_same_day
    return labels, grid_index, is_same_day & (np.diff(beep) == 1)


def close_gaps(grid_index: np.ndarray, is_consecutive: np.ndarray) -> np.ndarray:
    """Move each row that is consecutive to the previous one to the next grid index."""
    rows = np.arange(len(grid_index))
    run_starts = np.maximum.accumulate(np.where(np.append(False, is_consecutive), 0, rows))
    return grid_index[run_starts] + rows - run_starts


def validate_later_beeps(labels: pd.DataFrame, fitted_count: int, beeps: tuple[int, int]) -> None:
    """The rows after the first `fitted_count` must be within the beep range, and come later or in a new period."""
    beep = labels["beep"].iloc[fitted_count:]
    if (is_outside := ~beep.between(*beeps).to_numpy()).any():
        raise DataError(
            f"the diary's beeps run from {beeps[0]} to {beeps[1]}, but new rows have {format_rows(beep, is_outside)}; "
            "drop them, or fit again to all the rows."
        )
    boundary = labels.iloc[fitted_count - 1 : fitted_count + 1]
    last, first = zip(to_day_numbers(boundary["day"]), boundary["beep"], strict=True)
    is_later = first > last
    if "period" in labels and boundary["period"].nunique() > 1:
        is_later = boundary["period"].iloc[1] not in set(labels["period"].iloc[:fitted_count])
    if not is_later:
        raise DataError(
            f"the new rows must come after day {boundary['day'].iloc[0]}, beep {last[1]}, of the last period; "
            "pass only the later rows."
        )


def build_future_labels(labels: pd.DataFrame, h: int, beeps: tuple[int, int]) -> pd.DataFrame:
    """Return the labels of the next `h` beeps, within the last period."""
    future_labels = labels.iloc[np.full(h, -1)].drop(columns="time").reset_index(drop=True)
    days, beep = np.divmod(future_labels["beep"].to_numpy() - beeps[0] + np.arange(1, h + 1), beeps[1] - beeps[0] + 1)
    day = future_labels["day"]
    if is_dated(day):
        day = attach_time_zone(to_local_times(day) + days.astype("m8[D]"), getattr(day.dtype, "tz", None)).astype(
            day.dtype
        )
    else:
        day = day + days
    return future_labels.assign(day=day, beep=beep + beeps[0])


def convert_to_counts(column: pd.Series) -> pd.Series:
    """Return days or beeps as dates or integers."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if is_dated(column):
        return column
    numbers = to_ticks(column) / DAY if column.dtype.kind == "m" else to_ticks(column)
    if (is_invalid := (numbers % 1 != 0) | (np.abs(numbers) > 1e12)).any():
        raise DataError(
            f"column {column.name!r} must count in whole numbers, but has {format_rows(column, is_invalid)}."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        numbers = numbers + 1  # category codes count from 0
    return pd.Series(numbers.astype(np.int64), column.index, name=column.name)


def to_day_numbers(day: pd.Series) -> np.ndarray:
    return to_ticks(day, "wall") // DAY if is_dated(day) else day.to_numpy()


def _number_periods(period: pd.Series, days: np.ndarray, beeps: np.ndarray) -> np.ndarray:
    """Number the periods in their sort order or, if they are unordered text, in the order of their days."""
    if getattr(period.dtype, "ordered", False) or not is_text(period):
        return pd.factorize(period, sort=True)[0]
    order = np.lexsort((beeps, days))
    numbers = np.empty_like(days)
    numbers[order] = pd.factorize(period.iloc[order])[0]
    if (np.diff(numbers[order]) < 0).any():
        raise DataError(
            f"the periods in {period.name!r} share days, and their names do not say which came first; "
            "number them, or use pd.Categorical(column, categories=[...], ordered=True)."
        )
    return numbers
