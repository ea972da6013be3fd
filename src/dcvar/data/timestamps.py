"""Parsing a column of times: ISO text, UTC offsets and Unix timestamps."""

import datetime

import numpy as np
import pandas as pd

from dcvar.data.table import format_rows, is_text, to_numbers, to_plain_column
from dcvar.errors import DataError

UTC_OFFSET = r"(?<=:\d\d)(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
UNIX_SECONDS_RANGE = (1e8, 4.2e9)  # the years 1973 to 2103
UNIX_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
MAX_YEAR = 100_000  # times are counted in 64-bit microseconds
# Each format, with the factor by which it multiplies the year.
PACKED_DATE_FORMATS = {
    "%Y%m": 10**2,
    "%Y%m%d": 10**4,
    "%Y%m%d%H": 10**6,
    "%Y%m%d%H%M": 10**8,
    "%Y%m%d%H%M%S": 10**10,
}


def parse_times(column: pd.Series, *, use_local_time: bool = False, parse_unix: bool = False) -> pd.Series:
    """Return numbers, dates, periods, durations or ordered labels. Dates as text must be ISO 8601.

    UTC offsets in text name no zone. With `use_local_time` they are dropped, which keeps each row's date.
    Otherwise all rows are converted to the offset of the earliest, which keeps the elapsed times.
    """
    times = to_plain_column(column)
    if is_text(times):
        if getattr(column.dtype, "ordered", False):
            return column
        times = _parse_text(times, use_local_time)
    if times.dtype.kind in "bfc":
        times = pd.Series(to_numbers(times), times.index, name=times.name)
    if times.dtype.kind == "M" and (is_outside := (times.dt.year.abs() > MAX_YEAR).to_numpy()).any():
        raise DataError(
            f"column {times.name!r} has dates past the limit of the year {MAX_YEAR:,}: "
            f"{format_rows(times, is_outside)}. If they were numbers, check the unit= that converted them."
        )
    if parse_unix and (unit := infer_unix_unit(times)):
        return pd.to_datetime(times, unit=unit, utc=True).dt.as_unit("us")
    return times


def has_utc_offsets(column: pd.Series) -> bool:
    """Whether a column of text or objects starts with times that have UTC offsets."""
    if not is_text(column):
        return False
    sample = column.dropna().iloc[:20].astype(str).str.strip()
    return bool((sample.str.count(UTC_OFFSET) > 0).any())


def has_fixed_offset(times: pd.Series) -> bool:
    """Whether the zone of `times` is a constant offset from UTC, and so does not follow daylight saving."""
    zone = getattr(times.dtype, "tz", None)
    return zone is not None and zone.utcoffset(None) is not None


def infer_unix_unit(column: pd.Series) -> str | None:
    """Return the unit in which all numbers in `column` are plausible Unix timestamps, if there is one."""
    if column.dtype.kind not in "iuf" or not column.count():
        return None
    minimum, maximum = float(column.min()), float(column.max())
    lower, upper = UNIX_SECONDS_RANGE
    for unit, factor in UNIX_TICKS_PER_SECOND.items():
        if lower * factor <= minimum and maximum < upper * factor:
            return None if infer_packed_date_format(column) else unit
    return None


def infer_packed_date_format(column: pd.Series) -> str | None:
    """Return the format of a numeric column that holds dates such as 20240131, if it does."""
    numbers = column.dropna().astype(float)
    for date_format, factor in PACKED_DATE_FORMATS.items():
        if numbers.min() >= 1600 * factor and numbers.max() < 2200 * factor and (numbers % 1 == 0).all():
            dates = pd.to_datetime(numbers.astype(np.int64).astype(str), format=date_format, errors="coerce")
            # The parser accepts one-digit fields, so only a round trip confirms the format.
            if (dates.dt.strftime(date_format) == numbers.astype(np.int64).astype(str)).all():
                return date_format
    return None


def convert_like(times: pd.Series, fitted_times: pd.Series) -> pd.Series:
    """Convert later times to the type and the zone of the fitted ones."""
    zone, fitted_zone = getattr(times.dtype, "tz", None), getattr(fitted_times.dtype, "tz", None)
    if zone and fitted_zone:
        return times.dt.tz_convert(fitted_zone)
    kinds = {times.dtype.kind, fitted_times.dtype.kind}
    if kinds == {"M"} and has_fixed_offset(times) and zone != datetime.UTC:
        # read_csv parses a slice with one offset, but leaves the fitted rows as text if they have several.
        return times.dt.tz_localize(None)
    are_naive = kinds in ({"M"}, {"m"}) and not (zone or fitted_zone)
    if times.dtype == fitted_times.dtype or kinds <= set("iuf") or are_naive:
        return times
    example = ""
    if kinds == {"M"}:
        argument = f"'{fitted_zone}'" if fitted_zone else "None"
        example = f", as with .dt.tz_localize({argument})"
    raise DataError(
        f"the times in {times.name!r} are {times.dtype}, but the fitted times are {fitted_times.dtype}; "
        f"convert them to match{example}."
    )


def _parse_text(times: pd.Series, use_local_time: bool) -> pd.Series:
    is_present = times.notna()
    numbers = pd.to_numeric(times, errors="coerce")
    if numbers.count() == is_present.sum():
        return numbers
    text = times.astype(str).where(is_present)
    local_text = text.str.replace(UTC_OFFSET, r"\1", regex=True)
    starts_with_year = local_text.str.match(r"\d{4}\D", na=False)
    local_times = pd.to_datetime(local_text.where(starts_with_year), format="ISO8601", errors="coerce")
    is_invalid = (is_present & max(local_times, numbers, key=pd.Series.count).isna()).to_numpy()
    if is_invalid.any():
        raise DataError(
            f"column {times.name!r} holds text that is not a number or a date like 2024-01-31: "
            f"{format_rows(times, is_invalid)}. Convert other dates yourself, saying whether the day or the month "
            'comes first, as in pd.to_datetime(column, format="%d/%m/%Y"). Join a time of day to its date, '
            'give labels such as "T2" an ordered Categorical, and drop rows of notes or totals.'
        )
    if use_local_time or local_text.equals(text):
        return local_times
    if (lacks_offset := (local_text == text).to_numpy()).any():
        raise DataError(
            f"some times in {times.name!r} have a UTC offset and others have none: "
            f"{format_rows(times, lacks_offset)}. Write an offset in every row, or in none."
        )
    instants = pd.to_datetime(text, format="ISO8601", utc=True)
    return instants.dt.tz_convert(pd.Timestamp(text.iloc[instants.argmin()]).tz)
