"""Validation that a column of times orders the rows uniquely, and as the user intended."""

import numpy as np
import pandas as pd

from dcvar.data.frequency import HOUR, to_ticks
from dcvar.data.table import format_rows
from dcvar.data.timestamps import infer_packed_date_format
from dcvar.errors import DataError

CYCLES = (12, 23, 24, 52, 53, 365, 366)  # last month, hour, week and day before the count starts again
MAX_RESPONSE_DELAY = 4 * HOUR  # by which a late response may follow the response to the next beep
MIN_RANK_CORRELATION = 0.8  # between the row order and a column that holds the rows' times


def find_rows_with_times(times: pd.Series, is_observed: np.ndarray) -> np.ndarray:
    """Return the positions of the rows that have a time. Only a row with nothing observed may lack one."""
    is_missing = times.isna().to_numpy()
    if (is_missing & is_observed).any() or is_missing.all():
        raise DataError(
            f"column {times.name!r} is empty in rows that need it: "
            f"{format_rows(times, is_missing if is_missing.all() else is_missing & is_observed)}. "
            "Fill it in, or drop them."
        )
    return np.flatnonzero(~is_missing)


def validate_distinct_times(times: pd.Series, order: np.ndarray, is_repeated: np.ndarray) -> None:
    """Reject rows that, sorted by `order`, repeat the previous row's time."""
    if is_repeated.any():
        is_involved = np.append(is_repeated, False) | np.append(False, is_repeated)
        raise DataError(
            f"times repeat in {times.name!r}: {format_rows(times, order[is_involved])}. Keep one row for each time. "
            "A diary needs day_var= and beep_var=, and period_var= if its days start again; several people "
            "need dcvar_multilevel; and local times that repeat when the clocks go back need their zone."
        )


def validate_sequence(times: pd.Series, numbers: np.ndarray) -> None:
    """Reject a table that is sorted except for one backward jump, unless sorting joins its two parts without a gap.

    Such a jump is as likely a count that wraps, or a mistyped year, as rows out of order.
    """
    steps = np.diff(numbers)
    is_ascending = (steps < 0).sum() <= (steps > 0).sum()
    reversals = np.flatnonzero(steps < 0 if is_ascending else steps > 0)
    if len(reversals) != 1 or len(numbers) < 5:
        return
    order = np.argsort(numbers, kind="stable")
    spacings = np.diff(numbers[order])
    joins_parts = np.diff(order <= reversals[0]) & (spacings > 0)
    opens_gap = joins_parts.any() and spacings[joins_parts].max() > 3 * spacings[~joins_parts].max(initial=0)
    wraps = times.dtype.kind in "iuf" and numbers[reversals[0]] in CYCLES and numbers[reversals[0] + 1] in (0, 1)
    if opens_gap or wraps:
        raise DataError(
            f"the rows are in order of {times.name!r} but for one jump: "
            f"{format_rows(times, reversals[0] + np.arange(2))}. If the count starts again there (as a day of the year "
            "does) or a time is mistyped, use full, correct dates. If the times are right, sort by them."
        )


def validate_no_packed_dates(times: pd.Series) -> None:
    """Reject integers such as 20240131 or 202401: as counts, they would put a gap at every month or year."""
    if times.dtype.kind not in "iu":
        return
    if date_format := infer_packed_date_format(times):
        raise DataError(
            f"column {times.name!r} seems to hold dates written as numbers, such as {times.iloc[0]}; "
            f'convert it with pd.to_datetime(column.astype(str), format="{date_format}").'
        )


def validate_direction(timestamps: pd.Series, periods: np.ndarray, columns: tuple) -> None:
    """Reject rows, sorted by `columns`, that run backwards within a period in another column of dates.

    Dates that are unrelated to the row order, such as expiry dates, are not the rows' times.
    """
    is_present = timestamps.notna().to_numpy()
    timestamps, periods = timestamps[is_present], periods[is_present]
    instants = to_ticks(timestamps)
    steps = np.diff(instants) * (periods[1:] == periods[:-1])
    is_reversed = (steps < 0).sum() > (steps > 0).sum()
    is_backward = steps < (0 if is_reversed else -MAX_RESPONSE_DELAY)
    if not is_backward.any():
        return
    rank_correlation = np.corrcoef(pd.Series(instants).rank(), np.arange(len(instants)))[0, 1]
    if abs(rank_correlation) < MIN_RANK_CORRELATION:
        return
    keyword = "day_var" if len(columns) > 1 else "time_var"
    raise DataError(
        f"in the order of {' and '.join(map(repr, columns))}, the times in {timestamps.name!r} run backwards "
        f"in {is_backward.sum():,} of {len(steps):,} steps, first from "
        f"{format_rows(timestamps, np.flatnonzero(is_backward)[:1])} to "
        f"{format_rows(timestamps, np.flatnonzero(is_backward)[:1] + 1)}. Pass {keyword}={timestamps.name!r} if "
        "that column is right; otherwise correct it or drop it."
    )


def validate_alignment(names: tuple, values: np.ndarray) -> None:
    """Reject two variables that both have values, but never in the same row."""
    is_present = ~np.isnan(values)
    is_disjoint = ~(is_present.T @ is_present)
    if is_present.any(axis=0).all() and is_disjoint.any():
        first, second = np.argwhere(is_disjoint)[0]
        raise DataError(
            f"no row has both {names[first]!r} and {names[second]!r}, so their times do not match. This happens when "
            "series from different time zones, or with different times of day, are joined. Give them the "
            "same times first: for daily data, series.tz_localize(None).resample('D').last().dropna()."
        )
