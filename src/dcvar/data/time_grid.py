"""The time grid: the order of a table's rows, their grid indices, and which of them are consecutive."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcvar.data import collisions, diary, roles
from dcvar.data.frequency import INTEGERS, Duration, Frequency, build_step_frequency, infer_frequency, to_ticks
from dcvar.data.order import (
    find_rows_with_times,
    validate_direction,
    validate_distinct_times,
    validate_no_packed_dates,
    validate_sequence,
)
from dcvar.data.step_search import make_coarse_step_error, make_irregular_times_error
from dcvar.data.table import DEFAULT_INDEX_NAMES, format_rows, get_column, is_dated, is_row_counter
from dcvar.data.timestamps import convert_like, has_utc_offsets, parse_times
from dcvar.errors import DataError, emit_warning

MAX_GRID_LENGTH = 10_000_000
# Market holidays interrupt 3 to 7% of business days. A shorter series has too few of them to tell from missing rows.
_MAX_HOLIDAY_PROPORTION = 0.07
_MAX_HOLIDAY_STEPS = 7
_MIN_TRADING_DAY_COUNT = 100
_NO_ROWS = np.empty(0, np.int64)


class Layout(NamedTuple):
    """Rows in time order: their labels, their grid indices from 0, and which transitions are consecutive."""

    labels: pd.DataFrame
    grid_index: np.ndarray
    is_consecutive: np.ndarray
    grid_shift: np.ndarray  # the steps by which each row was moved from the interval of its time


@dataclass(frozen=True)
class TimeGrid:
    """The mapping from a table's times to grid indices. It is frozen, so that later rows are mapped the same way."""

    columns: tuple[Hashable, ...] = ()  # none, (time,), (day, beep) or (day, beep, period)
    join: bool = False
    bridges_gaps: bool = False  # whether a row without an observed lag is predicted too
    frequency: Frequency = INTEGERS
    moves_rows: bool = False  # whether rows that share an interval move to free ones, as they do under `step`
    beeps: tuple[int, int] | None = None  # a diary's first and last beep of the day
    joins_beeps: bool = False  # whether the rows of one diary day are consecutive across missed beeps
    parses_unix: bool = False  # whether Unix timestamps become dates
    day_start: int = 0  # of a diary's days, in microseconds from midnight
    unit_day_starts: tuple[tuple[Hashable, int], ...] = ()  # the same for each unit of a panel

    @classmethod
    def from_keywords(cls, columns: tuple[Hashable, ...], gaps: str, step: Any) -> TimeGrid:
        """Return the grid that the user's keywords describe, before it is fitted to any times."""
        is_diary = len(columns) > 1
        return cls(
            columns,
            join=gaps == "join" and not is_diary,
            bridges_gaps=gaps == "bridge",
            joins_beeps=gaps == "join" and is_diary,
            parses_unix=not isinstance(step, Real),  # a numeric step is in the column's own unit
        )

    def replace_columns(self, columns: tuple[Hashable, ...]) -> TimeGrid:
        return replace(self, columns=columns)

    def select_unit(self, unit_id: Hashable) -> TimeGrid:
        """Return the grid of one unit of a panel."""
        return replace(self, day_start=dict(self.unit_day_starts).get(unit_id, 0), unit_day_starts=())

    @property
    def joins_holidays(self) -> bool:
        """Whether the rows are trading days, which are consecutive but still have a calendar."""
        return self.join and self.frequency.unit == "weekday"

    @property
    def has_calendar(self) -> bool:
        """Whether the frequency applies, which it does not under gaps="join"."""
        return not self.join or self.joins_holidays

    @property
    def description(self) -> str:
        if self.joins_holidays:
            return "trading days, joined across holidays"
        if self.join or not self.columns:
            return "consecutive rows"
        if self.beeps:
            suffix = ", joined within each day" if self.joins_beeps else ""
            return f"a diary of {self.beeps[1] - self.beeps[0] + 1} beeps a day{suffix}"
        return self.frequency.description

    @property
    def step_duration(self) -> Duration | None:
        """The time that one step takes, or None if steps only count rows, beeps or integers."""
        if not self.has_calendar or self.beeps or not self.columns:
            return None
        if self.frequency.unit != "number":
            return self.frequency.compute_duration()
        if self.frequency.step == 1:
            return None
        return Duration(self.frequency.step, f"units of {self.time_name}")

    def read_labels(
        self, table: pd.DataFrame, is_observed: np.ndarray, fitted_labels: pd.DataFrame | None = None
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the positions of the table's rows in time order, and their labels under the table's index.

        The times of a later table are read like its fit's, whose labels are `fitted_labels`.
        """
        if not self.columns:
            return np.arange(len(table)), pd.DataFrame({"time": _get_row_numbers(table.index)})
        if fitted_labels is None:
            times, day_start = self.parse_times(table), None
        else:
            times, day_start = self._parse_later_times(table, fitted_labels), self.day_start
        if len(self.columns) > 1:
            rows, labels = diary.read_labels(table, self.columns, times, is_observed, day_start)
        else:
            rows, labels = self._sort_times(times, is_observed)
        periods = pd.factorize(labels["period"])[0] if "period" in labels else np.zeros(len(rows))
        for timestamps in roles.parse_other_dates(table, self.columns):
            validate_direction(timestamps.iloc[rows], periods, self.columns)
        return rows, labels

    def parse_times(self, table: pd.DataFrame, unit_rows: Iterable[np.ndarray] | None = None) -> pd.Series:
        """Parse the time or day column. `unit_rows` holds the rows of each unit of a panel.

        Text with UTC offsets is read in local time if only its dates matter: in a diary, and wherever no
        unit has two rows on one date.
        """
        column = get_column(table, self.columns[0])
        times = parse_times(column, use_local_time=True, parse_unix=self.parses_unix)
        if len(self.columns) > 1 or not (is_dated(times) and has_utc_offsets(column)):
            return times
        dates = times.dt.normalize()
        if all(dates.iloc[rows].dropna().is_unique for rows in unit_rows or [np.arange(len(dates))]):
            return times
        return parse_times(column)

    def read_days(self, table: pd.DataFrame, fitted_labels: pd.DataFrame) -> pd.Series:
        """Return the diary day of each row of a later table."""
        days = self._parse_later_times(table, fitted_labels)
        return diary.floor_to_days(days, self.day_start) if is_dated(days) else diary.convert_to_counts(days)

    def _parse_later_times(self, table: pd.DataFrame, fitted_labels: pd.DataFrame) -> pd.Series:
        is_diary = len(self.columns) > 1
        fitted_times = fitted_labels["day" if is_diary else "time"]
        times = parse_times(
            get_column(table, self.columns[0]),
            use_local_time=not isinstance(fitted_times.dtype, pd.DatetimeTZDtype),
            parse_unix=is_dated(fitted_times),
        )
        if is_diary and isinstance(times.dtype, pd.PeriodDtype):
            times = times.dt.to_timestamp()
        if is_diary and not is_dated(times) and not is_dated(fitted_times):
            return times  # durations and ordered labels become day numbers
        return convert_like(times, fitted_times)

    @staticmethod
    def _sort_times(times: pd.Series, is_observed: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
        rows = find_rows_with_times(times, is_observed)
        times = times if len(rows) == len(times) else times.iloc[rows]
        # Dates are sorted in their own unit, as trades may be less than a microsecond apart.
        numbers = times.array.asi8 if times.dtype.kind in "mM" else to_ticks(times)
        if times.dtype.kind == "f" and (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53:
            times = times.astype(np.int64)
        if not (np.diff(numbers) > 0).all():
            order = np.argsort(numbers, kind="stable")
            validate_distinct_times(times, order, np.diff(numbers[order]) == 0)
            validate_sequence(times, numbers)
            rows, times = rows[order], times.iloc[order]
        return rows, times.to_frame("time")

    def infer_spacing(
        self, labels: pd.DataFrame, step: Any, origin: Any, all_labels: pd.DataFrame | None = None
    ) -> TimeGrid:
        """Return this grid with the frequency, or the beep range, of `labels`. A panel passes `all_labels` too."""
        if len(self.columns) > 1:
            beeps = diary.find_beep_range(labels, self.columns[1])
            return replace(self, beeps=beeps, day_start=get_day_start(labels))
        if self.join or not self.columns or len(labels) < 2:
            return self
        times = labels["time"].rename(self.columns[0])
        if step is not None:
            return replace(self, frequency=build_step_frequency(times, step, origin), moves_rows=True)
        validate_no_packed_dates(times)
        frequency = infer_frequency(times, times if all_labels is None else all_labels["time"])
        if frequency is None:
            raise make_irregular_times_error(times, self.bridges_gaps)
        return replace(self, frequency=frequency)

    def detect_holidays(self, observed_times: pd.Series) -> TimeGrid:
        """Return a grid that joins the rows, if they are business days whose only gaps look like market holidays."""
        is_inferred = self.bridges_gaps and not self.moves_rows
        if not is_inferred or self.frequency.unit != "weekday" or len(observed_times) < _MIN_TRADING_DAY_COUNT:
            return self
        steps = np.diff(self.frequency.compute_grid_index(observed_times))
        are_holidays = 1 < steps.max() <= _MAX_HOLIDAY_STEPS and np.mean(steps > 1) <= _MAX_HOLIDAY_PROPORTION
        return replace(self, join=bool(are_holidays))

    def drop_holidays(
        self, rows: np.ndarray, labels: pd.DataFrame, is_observed: np.ndarray
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the result of `read_labels` without the empty rows, which among trading days are holidays."""
        if not self.joins_holidays or not is_observed.any():
            return rows, labels
        return rows[is_observed[rows]], labels[is_observed[rows]]

    def build_layout(self, labels: pd.DataFrame, fitted_shift: np.ndarray = _NO_ROWS) -> Layout:
        """Return the layout of rows that are in time order. The first rows keep `fitted_shift`."""
        grid_shift = np.zeros(len(labels), np.int64)
        if self.beeps:
            labels, grid_index, is_consecutive = diary.build_layout(labels, self.beeps, self.joins_beeps)
        if self.join or not self.columns:
            is_consecutive = np.ones(len(labels) - 1, bool)
            return Layout(labels.reset_index(drop=True), np.arange(len(labels)), is_consecutive, grid_shift)
        times = labels["time"]
        if self.moves_rows:
            grid_shift = self._compute_grid_shift(times, fitted_shift)
        if not self.beeps:
            grid_index = self.frequency.compute_grid_index(times) + grid_shift
            is_consecutive = np.diff(grid_index) == 1
        steps = np.diff(grid_index)
        if (colliding_rows := np.flatnonzero(steps <= 0)).size:
            raise DataError(
                f"some rows share an interval on the grid of {self.description}: "
                f"{format_rows(times, np.union1d(colliding_rows, colliding_rows + 1))}. Keep one row of each "
                "interval, or fit with step=, which moves such rows to free intervals."
            )
        if grid_index[-1] - grid_index[0] >= MAX_GRID_LENGTH:
            raise DataError(
                f"the times span {grid_index[-1] - grid_index[0]:,} steps ({self.description}), past the limit of "
                f"{MAX_GRID_LENGTH:,}. The widest gap lies between {_format_widest_gap(times, steps)}; "
                "correct a mistyped time, or choose a longer step=."
            )
        return Layout(labels.reset_index(drop=True), grid_index - grid_index[0], is_consecutive, grid_shift)

    def _compute_grid_shift(self, times: pd.Series, fitted_shift: np.ndarray) -> np.ndarray:
        """Return the shift of every row. The first rows keep `fitted_shift`, and the others come after them."""
        fitted_count = len(fitted_shift)
        later_times, min_grid_index = times.iloc[fitted_count:], None
        if fitted_count:
            last_fitted_time = times.iloc[[fitted_count - 1]]
            min_grid_index = int(self.frequency.compute_grid_index(last_fitted_time)[0] + fitted_shift[-1] + 1)
        later_shift = collisions.compute_grid_shift(self.frequency, later_times, min_grid_index)
        grid_shift = np.append(fitted_shift, later_shift)
        if not collisions.is_within_limits(grid_shift):
            raise make_coarse_step_error(self.frequency, times, grid_shift)
        return grid_shift

    def append_layout(self, fitted: Layout, later_labels: pd.DataFrame) -> Layout:
        """Return the layout of the fitted rows followed by those of a later table."""
        labels, grid_index = fitted.labels, fitted.grid_index
        first_step = self._count_first_step(labels["time"], later_labels)
        if not self.columns:
            later_labels = pd.DataFrame({"time": labels["time"].iloc[-1] + first_step + np.arange(len(later_labels))})
        later_labels = later_labels.drop(columns="day_start", errors="ignore")
        all_labels = pd.concat([labels[later_labels.columns], later_labels])
        if self.beeps:
            diary.validate_later_beeps(all_labels, len(labels), self.beeps)
        elif np.diff(to_ticks(all_labels["time"].iloc[len(labels) - 1 :]))[0] <= 0:
            raise DataError(
                f"the new rows must come after the last time, {labels['time'].iloc[-1]}, but they begin with "
                f"{format_rows(later_labels['time'], np.array([0]))}; pass only the later rows."
            )
        if not self.beeps and not (is_open := self.frequency.is_open(later_labels["time"])).all():
            raise DataError(
                f"the grid is of {self.description}, but new rows fall on a weekend or another closed day: "
                f'{format_rows(later_labels["time"], ~is_open)}. Drop them, or fit again with step="1D".'
            )
        layout = self.build_layout(all_labels, fitted.grid_shift)
        if not self.join:
            return layout
        if first_step > 1:
            emit_warning(
                f"the new rows start at {later_labels['time'].iloc[0]}, long after the last fitted time, "
                f"{labels['time'].iloc[-1]}, so the first of them is not predicted. Include the rows in "
                "between to predict it."
            )
        grid_index = np.append(grid_index, grid_index[-1] + first_step + np.arange(len(later_labels)))
        return layout._replace(grid_index=grid_index, is_consecutive=np.diff(grid_index) == 1)

    def append_future_layout(self, fitted: Layout, future_labels: pd.DataFrame) -> Layout:
        """Return the layout of the fitted rows followed by rows at the very next grid indices."""
        layout = self.append_layout(fitted, future_labels)
        if fitted.grid_shift[-1] >= 0:
            return layout
        # A selection of rows may end with one that was moved back. The future times lie after its own interval.
        future_shift = np.repeat([0, fitted.grid_shift[-1]], [len(fitted.labels), len(future_labels)])
        grid_index = layout.grid_index + future_shift
        return Layout(layout.labels, grid_index, np.diff(grid_index) == 1, layout.grid_shift + future_shift)

    def _count_first_step(self, fitted_times: pd.Series, later_labels: pd.DataFrame) -> int:
        """Return the steps from the last fitted row to the first later one, where no frequency gives them."""
        if self.join and not self.beeps:
            return self.count_steps_to(fitted_times, later_labels["time"])
        if not self.columns and later_labels["time"].iloc[0] > fitted_times.iloc[-1] + 1:
            raise DataError(
                f"the fitted rows end at row number {fitted_times.iloc[-1]}, but the new rows start at "
                f"{later_labels['time'].iloc[0]}. Include the rows in between; or, if the new rows do follow the "
                "fitted ones, renumber them with reset_index(drop=True)."
            )
        return 1

    @staticmethod
    def count_steps_to(fitted_times: pd.Series, later_times: pd.Series) -> int:
        """Return the number of joined rows that the time up to the first of `later_times` stands for.

        It is 1 for an interval like those that the fit joined, such as a weekend or a holiday.
        """
        fitted_ticks = to_ticks(fitted_times)
        spacings = np.sort(np.diff(fitted_ticks))
        if not spacings.size:
            return 1
        interval = to_ticks(later_times)[0] - fitted_ticks[-1]
        # The second longest spacing, so that one long gap in the fitted rows does not raise the threshold for another.
        usual_spacings = spacings[: max(len(spacings) - 1, 1)]
        if interval < max(2 * usual_spacings[-1], 5 * np.median(spacings)):
            return 1
        return int(min(round(interval / usual_spacings.mean()), MAX_GRID_LENGTH))

    def build_future_labels(self, fitted: Layout, h: int) -> pd.DataFrame | None:
        """Return the labels of the next `h` grid indices, or None if future times are unknown."""
        labels = fitted.labels
        if self.columns and (not self.has_calendar or isinstance(labels["time"].dtype, pd.CategoricalDtype)):
            return None
        if self.beeps:
            return diary.build_future_labels(labels, h, self.beeps)
        occupied_count = max(int(fitted.grid_shift[-1]), 0)  # of the intervals after the last time
        times = self.frequency.build_future_times(labels["time"], occupied_count + h)
        return times.iloc[occupied_count:].reset_index(drop=True).to_frame("time")

    def warn_about_gaps(self, layout: Layout) -> None:
        steps = np.diff(layout.grid_index)
        gaps = steps[steps > 1]
        if not gaps.size:
            return
        are_holidays = self.frequency.unit == "weekday" and len(gaps) <= 0.1 * len(steps) and np.median(gaps) <= 3
        if are_holidays and not self.bridges_gaps:
            emit_warning(
                f"{len(gaps):,} short gaps between business days look like market holidays, and the "
                "transitions across them are left out. If the rows are consecutive trading days, "
                'pass gaps="join".'
            )
        widest = steps.argmax()
        is_near_end = min(widest, len(steps) - 1 - widest) < 2
        if is_near_end and steps[widest] > max(100, layout.grid_index[-1] / 2):
            before, after = layout.labels["time"].iloc[[widest, widest + 1]]
            emit_warning(
                f"the gap from {before} to {after} is longer than all the rest of the series; "
                "check for a mistyped time."
            )

    @property
    def time_name(self) -> str:
        return "time" if not self.columns or self.columns[0] in DEFAULT_INDEX_NAMES else str(self.columns[0])


def _get_row_numbers(index: pd.Index) -> np.ndarray:
    """Return the index if it counts upwards, and otherwise the positions."""
    return index.to_numpy(np.int64, copy=True) if is_row_counter(index) else np.arange(len(index))


def _format_widest_gap(times: pd.Series, steps: np.ndarray) -> str:
    return " and ".join(format_rows(times, np.array([steps.argmax() + k])) for k in (0, 1))


def get_day_start(labels: pd.DataFrame) -> int:
    """Return the start of the day that `TimeGrid.read_labels` inferred for a diary's labels."""
    return int(labels["day_start"].iloc[0]) if "day_start" in labels else 0
