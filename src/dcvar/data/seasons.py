"""Time-of-day and weekday means, as covariates that are generated from the rows' times."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dcvar.data.frequency import DAY, MONDAY, to_ticks
from dcvar.data.table import is_dated
from dcvar.data.time_grid import TimeGrid

type SeasonKind = Literal["beep", "time_of_day", "weekday"]

MAX_KNOTS = 12
MIN_CYCLE_COUNT = 3  # the days or weeks in which a position must occur to have its own mean
_MINUTE = 60_000_000
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Season:
    """A periodic mean, with a free value at each knot and linear interpolation between the knots.

    A row's position in the cycle is its beep, its minute of the day, or its weekday from Monday. Usually every
    position that occurs is a knot, and the columns are dummy variables. The first knot is the reference.
    """

    kind: SeasonKind
    knots: tuple[int, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.kind}[{self._format_knot(knot)}]" for knot in self.knots[1:])

    @property
    def description(self) -> str:
        return "weekday" if self.kind == "weekday" else "time of day"

    def build_columns(self, grid: TimeGrid, labels: pd.DataFrame) -> np.ndarray:
        """Return (row, knot after the first)."""
        _, positions, period = _locate_rows(self.kind, grid, labels)
        knot_values = np.eye(len(self.knots))[1:]
        return np.column_stack([np.interp(positions, self.knots, values, period=period) for values in knot_values])

    def _format_knot(self, knot: int) -> str:
        if self.kind == "time_of_day":
            return "{:02}:{:02}".format(*divmod(knot, 60))
        return _WEEKDAYS[knot] if self.kind == "weekday" else str(knot)


def find_season(grid: TimeGrid, labels: pd.DataFrame) -> Season | None:
    """Return the cycle of the scored rows that have these `labels`, or None if they cannot identify one."""
    if (kind := _find_kind(grid, labels)) is None:
        return None
    cycles, positions, _ = _locate_rows(kind, grid, labels)
    units = pd.factorize(labels["unit"])[0] if "unit" in labels else 0
    occurrences = pd.DataFrame({"unit": units, "cycle": cycles, "position": positions}).drop_duplicates()
    cycle_counts = occurrences["position"].value_counts().sort_index()
    knots = cycle_counts.index[cycle_counts >= MIN_CYCLE_COUNT].to_numpy()
    if len(knots) > MAX_KNOTS:
        knots = knots[np.linspace(0, len(knots), MAX_KNOTS, endpoint=False).astype(int)]
    return Season(kind, tuple(knots.tolist())) if len(knots) > 1 else None


def _find_kind(grid: TimeGrid, labels: pd.DataFrame) -> SeasonKind | None:
    if grid.beeps:
        return "beep"
    if not grid.has_calendar or not is_dated(labels["time"]):  # joined rows have no future times to forecast with
        return None
    unit, step = grid.frequency.unit, grid.frequency.step
    if unit == "weekday":
        return "weekday" if step == 1 else None
    if unit in ("wall", "elapsed") and step <= DAY:
        return "weekday" if step == DAY else "time_of_day"
    return None


def _locate_rows(kind: SeasonKind, grid: TimeGrid, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, int]:
    """Return each row's cycle and its position in that cycle, and the length of a cycle."""
    if kind == "beep":
        assert grid.beeps
        days = labels.groupby(list(labels.filter(["period", "day"])), sort=False, observed=True).ngroup()
        return days.to_numpy(), labels["beep"].to_numpy(), grid.beeps[1] - grid.beeps[0] + 1

    frequency, local_times = grid.frequency, to_ticks(labels["time"], "wall")
    if frequency.unit == "weekday":
        interval_starts = local_times - frequency.day_start
    else:  # rows in one interval of the grid share a position
        elapsed = (frequency.count_ticks(labels["time"]) - frequency.origin) % frequency.step
        interval_starts = local_times - elapsed.astype(np.int64)
    if kind == "weekday":
        ticks, period = (interval_starts - MONDAY) // DAY, len(_WEEKDAYS)
    else:
        ticks, period = interval_starts // _MINUTE, DAY // _MINUTE
    return ticks // period, ticks % period, period
