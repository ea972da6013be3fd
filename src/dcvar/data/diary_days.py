"""Assigning timestamps to diary days, which need not start at midnight.

The last beep may come after midnight, and timestamps in UTC may change their date at any local hour.
"""

from typing import NamedTuple

import numpy as np

from dcvar.data.frequency import DAY, HOUR, find_empty_intervals

MAX_INTERVAL_COUNT = 10  # of the longest intervals with no beep, each of which may be the night
MAX_LATER_SHIFT = 6 * HOUR  # by which later rows may move the start of the fitted days


class Beeps(NamedTuple):
    """The rows of one unit's diary. Times are in microseconds since 1970."""

    local_times: np.ndarray
    instants: np.ndarray
    numbers: np.ndarray
    periods: np.ndarray


def infer_day_start(beeps: Beeps, fitted_start: int | None) -> int:
    """Return the start of the diary day, in microseconds from midnight, that agrees best with the beeps.

    A start anywhere but between the last beep and the first puts a high beep number before a low one.
    """
    default_start = _center_on_midnight(beeps.local_times) if fitted_start is None else fitted_start
    if not _count_conflicts(beeps, default_start):
        return default_start
    midpoints, _ = find_empty_intervals(beeps.local_times, DAY)
    candidates = np.concatenate([midpoints[:MAX_INTERVAL_COUNT], np.arange(24) * HOUR])
    # Starts that differ by a whole day group the rows alike; the nearest one keeps most of their dates.
    reference = fitted_start or 0
    shifts = (candidates - reference + DAY // 2) % DAY - DAY // 2
    if fitted_start is not None:
        shifts = shifts[np.abs(shifts) <= MAX_LATER_SHIFT]
    starts = [default_start, *(reference + shifts).tolist()]
    return min(starts, key=lambda start: _count_conflicts(beeps, start))


def _center_on_midnight(local_times: np.ndarray) -> int:
    """Return a start that keeps every row's date, and leaves later rows a margin around midnight."""
    times_of_day = local_times % DAY
    earliest, latest = int(times_of_day.min()), int(times_of_day.max())
    midpoint = (latest - DAY + earliest) // 2
    # The margin before midnight is one clock change: a late beep is more common than an early one.
    return max(midpoint, min(earliest - 2 * HOUR, 0))


def _count_conflicts(beeps: Beeps, day_start: int) -> int:
    """Count the rows that repeat a beep of their day, or whose time precedes that of a lower beep."""
    days = (beeps.local_times - day_start) // DAY
    order = np.lexsort((beeps.numbers, days, beeps.periods))
    is_same_day = (np.diff(beeps.periods[order]) == 0) & (np.diff(days[order]) == 0)
    is_conflict = (np.diff(beeps.numbers[order]) == 0) | (np.diff(beeps.instants[order]) < 0)
    return int((is_same_day & is_conflict).sum())
