"""The errors for times that fit no grid, with a `step` and an `origin` that were checked against them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data.collisions import MAX_MEAN_SHIFT, MAX_SHIFT, compute_grid_shift, is_within_limits
from dcvar.data.frequency import (
    MIN_CONSECUTIVE_SHARE,
    Frequency,
    build_step_frequency,
    find_empty_intervals,
    format_duration,
    to_ticks,
)
from dcvar.data.table import format_rows, is_dated
from dcvar.errors import DataError

MIN_TRANSITION_COUNT = 5
_MAX_MOVED_SHARE = 0.05  # of the rows, under a suggested step
_ROUND_DURATIONS = ("7D", "1D", "12h", "6h", "3h", "2h", "1h", "30min", "15min", "5min", "1min", "10s", "1s", "100ms")


def make_irregular_times_error(times: pd.Series, bridges_gaps: bool) -> DataError:
    """Return the error for sorted, distinct times that follow no calendar."""
    if keywords := _find_schedule_keywords(times) or _find_round_step(times, bridges_gaps):
        arguments = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
        grid_remedy = f"Pass {arguments}, or another step= and origin=, to put them on a grid"
    else:
        grid_remedy = "To put them on a grid, pass step=, and origin= if they follow a schedule"
    day_column = repr(times.name) if is_dated(times) else ""
    return DataError(
        f"the times in {times.name!r} are neither consecutive integers nor consecutive periods of a "
        f"calendar, so it is not clear which rows are consecutive. {grid_remedy}. For a diary, pass "
        f"day_var={day_column} and, as beep_var=, a column that numbers the beeps of each day. "
        'If each row follows the last whatever its time, pass gaps="join".'
    )


def make_coarse_step_error(frequency: Frequency, times: pd.Series, grid_shift: np.ndarray) -> DataError:
    """Return the error for sorted, distinct times that `grid_shift` would move too far."""
    distances = np.abs(grid_shift)
    keywords = _find_round_step(times, bridges_gaps=True)
    example = f", such as step={keywords['step']!r}" if keywords else ""
    return DataError(
        f"too many rows share an interval on the grid of {frequency.description}. Moving them to free intervals "
        f"would shift the times by {distances.mean():.1f} steps on average (the limit is {MAX_MEAN_SHIFT}), and "
        f"{format_rows(times, np.array([distances.argmax()]))} by {distances.max():,} (the limit is {MAX_SHIFT}). "
        f"Fit with a shorter step={example}, or average the rows of each interval."
    )


def _find_round_step(times: pd.Series, bridges_gaps: bool) -> dict[str, Any] | None:
    """Return the longest round step, up to the median spacing, under which few rows move."""
    median_spacing = np.median(np.diff(to_ticks(times)))
    steps: Sequence[Any] = _ROUND_DURATIONS
    if _is_numeric(times):
        exponent = int(np.log10(median_spacing) // 1)
        steps = [digit * 10**power for power in range(exponent, exponent - 3, -1) for digit in (5, 2, 1)]
    for step in steps:
        frequency = build_step_frequency(times, step, None)
        if frequency.step > median_spacing:
            continue
        grid_shift = compute_grid_shift(frequency, times)
        if np.mean(grid_shift != 0) > _MAX_MOVED_SHARE or not is_within_limits(grid_shift):
            continue
        if bridges_gaps or _has_enough_adjacent_rows(np.diff(frequency.compute_grid_index(times) + grid_shift)):
            return {"step": step}
    return None


def _has_enough_adjacent_rows(grid_steps: np.ndarray) -> bool:
    return bool((grid_steps == 1).sum() >= max(MIN_TRANSITION_COUNT, MIN_CONSECUTIVE_SHARE * len(grid_steps)))


def _is_numeric(times: pd.Series) -> bool:
    return not is_dated(times) and times.dtype.kind != "m"


def _find_schedule_keywords(times: pd.Series) -> dict[str, Any] | None:
    """Return the first keywords under which no two rows share a grid index and enough rows are adjacent."""
    for keywords in _generate_candidates(times):
        frequency = build_step_frequency(times, keywords["step"], keywords.get("origin"))
        grid_steps = np.diff(frequency.compute_grid_index(times))
        if grid_steps.min() > 0 and _has_enough_adjacent_rows(grid_steps):
            return keywords
    return None


def _generate_candidates(times: pd.Series) -> Iterator[dict[str, Any]]:
    numbers = to_ticks(times)
    spacings = np.diff(numbers)
    if spacings.min() == 0:  # no step is shorter than a microsecond
        return
    is_numeric = _is_numeric(times)
    for spacing in np.quantile(spacings, [0.5, 0], method="lower").tolist():
        step: Any
        if is_numeric:
            step = spacing if isinstance(spacing, int) else float(f"{spacing:.6g}")
            length = step
        else:
            step = format_duration(int(spacing), tolerance=0.05)
            length = pd.Timedelta(step) // pd.Timedelta(1, "us")
        yield {"step": step}

        # Times that scatter around a schedule need interval boundaries halfway between the scheduled times.
        midpoints, _ = find_empty_intervals(numbers - numbers[0], length)
        shift = midpoints[0].item() - length
        if is_numeric:
            yield {"step": step, "origin": numbers[0].item() + shift}
        elif times.dtype.kind in "mM":
            origin = times.iloc[0] + pd.Timedelta(shift, "us")
            yield {"step": step, "origin": str(origin)}
