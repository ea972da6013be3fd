"""Look up the row of a time label."""

from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.data.describe import format_time
from dcvar.errors import DataError
from dcvar.inference.blocks import require_transitions


def find_row(series: TimeSeriesData, time: Any, argument: str) -> int:
    """Return the first row at or after `time`, which has the type of the series' labels or is a date as text."""
    times = series.labels["time"]
    try:
        if getattr(times.dtype, "tz", None) and not isinstance(time, int | float):
            timestamp = pd.Timestamp(time)
            time = timestamp if timestamp.tz else timestamp.tz_localize(times.dt.tz)
        elif times.dtype.kind == "M" and not isinstance(time, int | float):
            time = pd.Timestamp(time).tz_localize(None)  # dates with UTC offsets are read in local time
        is_in_range = bool((times <= time).any() and (times >= time).any())
    except TypeError, ValueError:
        is_in_range = False
    if not is_in_range:
        raise DataError(
            f"`{argument}` must be a time from {format_time(series, 0)} to {format_time(series, -1)}, not {time!r}"
        )
    return int((times >= time).argmax())


def find_transition(series: TimeSeriesData, at: Any) -> int:
    """Return the transition into the row at the time `at`. None selects the last in the likelihood."""
    require_transitions(series.n_observations)
    if at is None:
        return int(np.flatnonzero(series.in_likelihood)[-1])
    return max(find_row(series, at, "at") - 1, 0)
