"""A frequency divides time into equal intervals: by a calendar, by the user's `step`, or by the rows' spacing."""

import calendar
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from dcvar.data.table import is_dated
from dcvar.data.timestamps import has_fixed_offset
from dcvar.errors import DataError

# "elapsed" counts microseconds of absolute time, and "wall" of local (wall-clock) time.
type Unit = Literal["number", "elapsed", "wall", "weekday", "month"]
HOUR = 3_600_000_000
DAY = 24 * HOUR
MONDAY = 4 * DAY  # 5 January 1970
MIN_CONSECUTIVE_SHARE = 0.1  # a frequency at which fewer rows are consecutive is too high
MAX_SPACING_ERROR = 0.05  # how far, in steps, a time may deviate and still count as evenly spaced
MONDAY_TO_FRIDAY = "1111100"
MIN_WEEK_COUNT = 3  # in which a weekday must have no row to count as closed
MAX_CHANCE_ABSENCE = 0.01  # the probability that missing rows alone leave some weekday with no row


class Duration(NamedTuple):
    length: float
    unit: str  # in the plural, such as "hours"


@dataclass(frozen=True)
class Frequency:
    """Grid index k covers the times from `origin + k * step` up to the next index, both counted in `unit`."""

    unit: Unit
    step: float
    origin: float
    description: str
    weekmask: str = MONDAY_TO_FRIDAY  # the days that the unit "weekday" counts, from Monday
    day_start: int = 0  # of a calendar's days, in microseconds from midnight

    def compute_grid_index(self, times: pd.Series) -> np.ndarray:
        return self.convert_ticks(self.count_ticks(times))

    def compute_duration(self) -> Duration:
        """Return a step of dates or durations in the longest unit of time that suits it."""
        if self.unit == "weekday":
            return Duration(self.step, "business days")
        if self.unit == "month":
            units = {"quarters": 3} if self.step == 3 else {"years": 12, "months": 1}
        else:
            units = {"weeks": 7 * DAY, "days": DAY, "hours": HOUR, "minutes": 60_000_000, "seconds": 1_000_000}
        for name, length in units.items():
            if self.step % length == 0:
                return Duration(self.step // length, name)
        return Duration(self.step / 1_000_000, "seconds")

    def count_ticks(self, times: pd.Series) -> np.ndarray:
        """Return `times` as numbers in `unit`."""
        if self.unit in ("number", "elapsed"):
            return to_ticks(times, self.unit)
        return self.convert_local_times(to_ticks(times, "wall"))

    def convert_local_times(self, local_times: np.ndarray) -> np.ndarray:
        """Convert microseconds of local time to `unit`."""
        shifted = local_times - self.day_start
        if self.unit == "wall":
            return shifted
        dates = (shifted // DAY).astype("M8[D]")
        if self.unit == "weekday":
            return np.busday_count(self._get_first_open_date(), dates, weekmask=self.weekmask)
        return dates.astype("M8[M]").astype(np.int64)

    def is_open(self, times: pd.Series) -> np.ndarray:
        """Whether each time falls on a day of the week that the frequency counts."""
        if self.unit != "weekday":
            return np.ones(len(times), bool)
        dates = ((to_ticks(times, "wall") - self.day_start) // DAY).astype("M8[D]")
        return np.is_busday(dates, weekmask=self.weekmask)

    def _get_first_open_date(self) -> np.datetime64:
        return np.busday_offset(np.datetime64(0, "D"), 0, roll="forward", weekmask=self.weekmask)

    def convert_ticks(self, numbers: np.ndarray) -> np.ndarray:
        """Return the grid indices of times that are already counted in `unit`."""
        offsets = numbers - self.origin
        if offsets.dtype.kind == "i" and isinstance(self.step, int):
            return offsets // self.step
        # The tolerance is for rounding: 0.3 / 0.1 falls just short of 3.
        return np.floor(offsets / self.step + 1e-6).clip(-(2**61), 2**61).astype(np.int64)

    def build_future_times(self, times: pd.Series, h: int) -> pd.Series:
        """Return a time for each of the next `h` grid indices, at the median offset within its interval."""
        grid_index = self.compute_grid_index(times)
        median_offset = _compute_lower_median(self.count_ticks(times) - grid_index * self.step)
        future_ticks = median_offset + (grid_index[-1] + np.arange(1, h + 1)) * self.step
        if self.unit == "number":
            return pd.Series(future_ticks)
        if times.dtype.kind == "m":
            return pd.Series(future_ticks.astype("m8[us]")).astype(times.dtype)
        if self.unit in ("weekday", "month"):
            shifted = to_ticks(times, "wall") - self.day_start
            future_ticks = self._convert_to_days(future_ticks, shifted) * DAY + _compute_lower_median(shifted % DAY)
        timestamps = pd.DatetimeIndex((future_ticks + self.day_start).astype("M8[us]"))
        if isinstance(times.dtype, pd.PeriodDtype):
            return pd.Series(timestamps.to_period(times.dt.freq))
        if self.unit == "elapsed" and times.dt.tz:
            return pd.Series(timestamps.tz_localize("UTC").tz_convert(times.dt.tz)).astype(times.dtype)
        return pd.Series(attach_time_zone(timestamps, times.dt.tz)).astype(times.dtype)

    def _convert_to_days(self, counts: np.ndarray, past_times: np.ndarray) -> np.ndarray:
        """Convert business days or months to days since 1970. Months keep their usual day, or their end."""
        if self.unit == "weekday":
            dates = np.busday_offset(self._get_first_open_date(), counts, weekmask=self.weekmask)
            return dates.astype(np.int64)
        past = pd.DatetimeIndex(past_times.astype("M8[us]"))
        first, next_first = ((counts + k).astype("M8[M]").astype("M8[D]").astype(np.int64) for k in (0, 1))
        day = 31 if past.is_month_end.mean() > 0.5 else _compute_lower_median(past.day.to_numpy())
        return np.minimum(first + day, next_first) - 1


CALENDARS = {
    "Y": Frequency("month", 12, 0, "years"),
    "Q": Frequency("month", 3, 0, "quarters"),
    "M": Frequency("month", 1, 0, "months"),
    "W": Frequency("wall", 7 * DAY, MONDAY, "weeks"),
    "B": Frequency("weekday", 1, 0, "business days"),
    "D": Frequency("wall", DAY, 0, "days"),
}
INTEGERS = Frequency("number", 1, 0, "consecutive integers")


def to_local_times(times: pd.Series) -> pd.DatetimeIndex:
    """Return naive local timestamps. A period becomes its start."""
    index = pd.Index(times)
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index.tz_localize(None)


def attach_time_zone(timestamps: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    return timestamps.tz_localize(zone, ambiguous=np.ones(len(timestamps), bool), nonexistent="shift_forward")


def to_ticks(times: pd.Series, unit: Unit | None = None) -> np.ndarray:
    """Return times as numbers. Dates count microseconds, which are elapsed unless `unit` is one of local time."""
    if isinstance(times.dtype, pd.CategoricalDtype):
        return times.cat.codes.to_numpy(np.int64)
    if times.dtype.kind in "iuf":
        return times.to_numpy(float if times.dtype.kind == "f" else np.int64)
    is_elapsed = unit in (None, "elapsed") and times.dtype.kind in "mM"
    timestamps = times.to_numpy(f"{times.dtype.kind}8[us]") if is_elapsed else to_local_times(times).to_numpy()
    return timestamps.astype(f"{timestamps.dtype.kind}8[us]").astype(np.int64)


def infer_frequency(times: pd.Series, all_times: pd.Series) -> Frequency | None:
    """Return the frequency of sorted, distinct `times`, or None if they are irregular.

    In a panel `all_times` holds every unit's times, as the week and the day must suit all of them.
    """
    get_ticks = cache(partial(to_ticks, times))
    shares = {}
    for frequency in filter(None, _generate_candidates(times, get_ticks, all_times)):
        shares[frequency] = _compute_consecutive_share(frequency.compute_grid_index(times))
        if shares[frequency] == 1:
            break
    if shares and max(shares.values()) >= MIN_CONSECUTIVE_SHARE:
        return max(shares, key=shares.__getitem__)
    return None


def find_empty_intervals(numbers: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the midpoints and lengths of the intervals between `numbers` modulo `period`, longest first."""
    phases = np.unique(numbers % period)
    lengths = np.diff(phases, append=phases[0] + period)
    midpoints = (phases + lengths / 2).astype(phases.dtype) % period
    order = np.argsort(-lengths, kind="stable")
    return midpoints[order], lengths[order]


def build_step_frequency(times: pd.Series, step: Any, origin: Any) -> Frequency:
    """Return the user's grid. By default it starts at the first time, or for dates at that day's midnight."""
    description = f"steps of {step}"
    if not is_dated(times) and times.dtype.kind != "m":
        origin = to_ticks(times)[0].item() if origin is None else origin
        if not (isinstance(step, Real) and isinstance(origin, Real) and 0 < float(step) < np.inf):
            raise DataError(
                f"{times.name!r} holds numbers, so `step` must be a positive number and `origin` a number; "
                f"got {step!r} and {origin!r}."
            )
        return Frequency("number", np.asarray(step).item(), np.asarray(origin).item(), description)
    calendar_match = re.fullmatch(r"([1-9]\d*)?([YQMWB])[SE]?", str(step))
    if calendar_match and is_dated(times):
        base = CALENDARS[calendar_match[2]]
        unit, length, start = base.unit, int(calendar_match[1] or 1) * base.step, base.origin
    else:
        length = _parse_step(step)
        unit = "wall" if is_dated(times) and length % DAY == 0 else "elapsed"
        start = _find_first_midnight(times, unit) if is_dated(times) else 0
    return Frequency(unit, length, start if origin is None else _parse_origin(origin, times, unit), description)


def _parse_step(step: Any) -> int:
    try:
        length = pd.Timedelta(f"1{step}" if str(step).isalpha() else step) // pd.Timedelta(1, "us")
    except TypeError, ValueError:
        length = 0
    if type(step) in (int, float) or not length > 0:
        raise DataError(f'`step` must be a length of time such as "90min", "2D" or "6M", not {step!r}.')
    return length


def _parse_origin(origin: Any, times: pd.Series, unit: Unit) -> int:
    """Return `origin` in `unit`. A time of day alone is taken on the first day, not on today."""
    try:
        if times.dtype.kind == "m":
            return pd.Timedelta(origin) // pd.Timedelta(1, "us")
        if re.match(r"\d\d?:\d\d", str(origin)):
            origin = f"{to_local_times(times)[0].date()} {origin}"
        stamp = pd.DatetimeIndex(pd.to_datetime([str(origin)], format="ISO8601"))
    except ValueError:
        raise DataError(f'`origin` must be like "2024-01-31 07:30" or "07:30", not {origin!r}.') from None
    zone = getattr(times.dtype, "tz", None)
    stamp = stamp.tz_convert(zone) if stamp.tz and zone else attach_time_zone(stamp.tz_localize(None), zone)
    return int(Frequency(unit, 1, 0, "").count_ticks(pd.Series(stamp))[0])


def _find_first_midnight(times: pd.Series, unit: Unit) -> int:
    first = times.iloc[:1]
    return int(to_ticks(first, unit)[0] - to_ticks(first, "wall")[0] % DAY)


def _generate_candidates(
    times: pd.Series, get_ticks: Callable[[Unit], np.ndarray], all_times: pd.Series
) -> Iterator[Frequency | None]:
    """Yield the possible frequencies in order of preference. `get_ticks` returns the times in a given unit."""
    if times.dtype.kind == "m":
        yield _infer_even_spacing(get_ticks("elapsed"), "elapsed")
    elif not is_dated(times):
        yield INTEGERS if (get_ticks("number") % 1 == 0).all() else _infer_even_spacing(get_ticks("number"), "number")
    else:
        yield _infer_calendar(get_ticks, all_times)
        # Days follow the wall clock through a clock change; minutes do not.
        units: list[Unit] = ["wall", "elapsed"]
        if np.diff(get_ticks("elapsed")).min() <= DAY:
            units.reverse()
        for unit in units:
            yield _infer_even_spacing(get_ticks(unit), unit)


def _infer_calendar(get_ticks: Callable[[Unit], np.ndarray], all_times: pd.Series) -> Frequency | None:
    """Return the coarsest calendar with at most one row in each period."""
    local_times = get_ticks("wall")
    day_start = _infer_day_start(all_times)
    calendars = [CALENDARS[name] for name in "YQMW"]
    calendars.append(_infer_daily_calendar((to_ticks(all_times, "wall") - day_start) // DAY))
    for unshifted in calendars:
        frequency = replace(unshifted, day_start=day_start)
        if np.diff(frequency.convert_ticks(frequency.convert_local_times(local_times))).all():
            return frequency
    hours = Frequency("elapsed", HOUR, int(get_ticks("elapsed")[0] - local_times[0] % HOUR), "hours")
    grid_index = hours.convert_ticks(get_ticks("elapsed"))
    # Beeps at random times can fall in separate hours by chance, which does not make them hourly.
    is_hourly = not (local_times % HOUR).any() or _compute_consecutive_share(grid_index) > 0.75
    return hours if is_hourly and np.diff(grid_index).all() else None


def _infer_day_start(times: pd.Series) -> int:
    """Return 0, or for times that cluster around midnight, the time of day opposite to them.

    An evening diary, or local midnight stored in UTC, falls now before midnight and now after it.
    """
    local_times = to_ticks(times, "wall")
    if not (local_times % DAY).any() and not has_fixed_offset(times):
        return 0
    midpoints, lengths = find_empty_intervals(local_times, DAY)
    cluster_width = DAY - lengths[0]
    cluster_center = (midpoints[0] + DAY // 2) % DAY
    distance_to_midnight = min(cluster_center, DAY - cluster_center) - cluster_width // 2
    if cluster_width > 8 * HOUR or distance_to_midnight > HOUR:
        return 0
    return int(cluster_center) - DAY // 2


def _infer_daily_calendar(to_day_numbers: np.ndarray) -> Frequency:
    """Return the calendar of all days, or of the days of the week on which rows occur."""
    dates = np.unique(to_day_numbers).astype("M8[D]")
    is_open = np.isin(np.arange(7), (to_day_numbers - MONDAY // DAY) % 7)
    if is_open.all():
        return CALENDARS["D"]
    weekmask = "".join(map(str, is_open.astype(int)))
    week_count = (np.ptp(to_day_numbers) + 1 + (~is_open).sum()) // 7
    open_day_count = np.busday_count(dates[0], dates[-1], weekmask=weekmask) + 1
    missing_rate = (open_day_count - len(dates) + 1) / (open_day_count + 2)
    is_regular = week_count >= MIN_WEEK_COUNT and 7 * missing_rate**week_count < MAX_CHANCE_ABSENCE
    if is_regular and weekmask != MONDAY_TO_FRIDAY:
        names = " ".join(calendar.Day(day).name[:3].title() for day in np.flatnonzero(is_open).tolist())
        return Frequency("weekday", 1, 0, f"business days ({names})", weekmask)
    return CALENDARS["D" if is_open[calendar.SATURDAY :].any() else "B"]


def _infer_even_spacing(numbers: np.ndarray, unit: Unit) -> Frequency | None:
    """Return the frequency of times whose spacings are multiples of the median spacing, up to rounding."""
    spacings = np.diff(numbers)
    if spacings.min() <= 0:
        return None
    counts = np.rint(spacings / _compute_lower_median(spacings)).cumsum()
    step = float((numbers[-1] - numbers[0]) / counts[-1])
    errors = np.abs((numbers[1:] - numbers[0]) / step - counts)
    if spacings.min() < step / 2 or errors.max() > MAX_SPACING_ERROR:
        return None
    if unit == "number":
        return Frequency(unit, step, float(numbers[0]) - step / 2, f"steps of {step:.6g}")
    step = round(step)
    return Frequency(unit, step, int(numbers[0]) - step // 2, f"steps of {format_duration(step)}")


def _compute_consecutive_share(grid_index: np.ndarray) -> float:
    return float(np.mean(np.diff(grid_index) == 1))


def _compute_lower_median(numbers: np.ndarray) -> Any:
    """Return a median that is one of the numbers."""
    return np.sort(numbers)[(len(numbers) - 1) // 2]


def format_duration(microseconds: int, tolerance: float = 0.01) -> str:
    """Format a duration as `step` accepts it, in the largest unit whose relative error is within `tolerance`."""
    for name, length in (("D", DAY), ("h", HOUR), ("min", 60_000_000), ("s", 1_000_000), ("ms", 1000)):
        count = round(microseconds / length)
        if abs(count * length - microseconds) <= tolerance * microseconds:
            return f"{count}{name}"
    return f"{microseconds}us"
