"""Text that describes a series: which rows or transitions it uses, and how it differs from another."""

from collections.abc import Hashable, Iterable
from typing import Protocol

import numpy as np
import pandas as pd

from dcvar.data.diary import to_day_numbers
from dcvar.data.time_grid import TimeGrid

MISSING_COVARIATE = "missing a covariate"
BETWEEN_UNITS = "between people"  # not a transition of the process, so it is not reported as excluded


class DescribedSeries(Protocol):
    """The members of `TimeSeriesData` that the descriptions read."""

    @property
    def names(self) -> tuple[Hashable, ...]: ...
    @property
    def values(self) -> np.ndarray: ...
    @property
    def labels(self) -> pd.DataFrame: ...
    @property
    def grid(self) -> TimeGrid: ...
    @property
    def dropped(self) -> int: ...
    @property
    def is_consecutive(self) -> np.ndarray: ...
    @property
    def is_predictable(self) -> np.ndarray: ...
    @property
    def is_held_out(self) -> np.ndarray: ...
    @property
    def in_likelihood(self) -> np.ndarray: ...
    @property
    def is_usable(self) -> np.ndarray: ...
    @property
    def has_covariates(self) -> np.ndarray: ...
    @property
    def initial_row_count(self) -> int: ...
    @property
    def previous_row(self) -> np.ndarray: ...
    @property
    def grid_index(self) -> np.ndarray: ...
    @property
    def grid_shift(self) -> np.ndarray: ...
    @property
    def rows(self) -> np.ndarray: ...
    def get_break_masks(self) -> dict[str, np.ndarray]: ...


def count_excluded_transitions(series: DescribedSeries) -> dict[str, int]:
    """Count the transitions outside the likelihood by reason; each counts under the first reason that applies."""
    labels, is_missing, is_break = series.labels, np.isnan(series.values), ~series.is_consecutive
    masks = series.get_break_masks()
    if "period" in labels:
        masks["across periods"] = is_break & (np.diff(pd.factorize(labels["period"])[0]) != 0)
    if "day" in labels:
        masks["across a night"] = is_break & (np.diff(to_day_numbers(labels["day"])) != 0)
    masks |= {
        "across a missed beep" if "day" in labels else "across a gap": is_break,
        "missing a value": is_missing[:-1].any(axis=1) | is_missing[1:].all(axis=1),
        MISSING_COVARIATE: ~series.has_covariates | ~series.is_usable[:-1],
        "lacking an earlier lag": ~series.is_predictable,
        "held out": series.is_held_out,
    }
    counts = _count_by_first_mask(masks, ~series.in_likelihood)
    return {reason: count for reason, count in counts.items() if reason != BETWEEN_UNITS}


def count_excluded_rows(series: DescribedSeries) -> dict[str, int]:
    """Count the table's rows outside the likelihood by reason; each counts under the first reason that applies."""
    initial_rows = "the first row" if series.initial_row_count == 1 else "the first rows"
    is_initial = np.cumsum(series.is_usable) <= series.initial_row_count
    masks = {
        "with no value": np.isnan(series.values).all(axis=1),
        MISSING_COVARIATE: ~series.is_usable,
        f"conditioned on as {initial_rows}": series.is_usable & is_initial,
    }
    masks[MISSING_COVARIATE] |= np.append(False, ~series.has_covariates)
    masks["held out"] = np.append(False, series.is_held_out)
    masks["conditioned on after a night or a long gap"] = series.is_usable
    counts = _count_by_first_mask(masks, (series.rows >= 0) & np.append(True, ~series.in_likelihood))
    if series.dropped:
        counts[f"with no {'beep' if series.grid.beeps else 'time'}"] = series.dropped
    return counts


def _count_kinds_of_rows(series: DescribedSeries) -> dict[str, int]:
    """Count the rows in the likelihood that have no adjacent earlier row, by the reason."""
    previous_row = series.previous_row[1:]
    starts_run = previous_row < 0
    # A run may begin with empty rows, so its first usable row is compared with the usable row before it.
    last_usable_row = np.maximum.accumulate(np.where(series.is_usable, np.arange(len(series.values)), 0))[:-1]
    masks = {}
    for reason, is_break in series.get_break_masks().items():
        break_count = np.append(0, np.cumsum(is_break))
        kind = "first of a person" if reason == BETWEEN_UNITS else reason
        masks[kind] = break_count[1:] > break_count[last_usable_row]
    masks["first of a day"] = starts_run
    masks["after a gap"] = series.grid_index[1:] - series.grid_index[previous_row] > 1
    return _count_by_first_mask(masks, series.in_likelihood & np.any(list(masks.values()), axis=0))


def _count_by_first_mask(masks: dict[str, np.ndarray], is_counted: np.ndarray) -> dict[str, int]:
    mask_index = np.argmax(list(masks.values()), axis=0)[is_counted]
    counts = zip(masks, np.bincount(mask_index, minlength=len(masks)), strict=True)
    return {name: int(count) for name, count in counts if count}


def format_summary(series: DescribedSeries, omitted_row_count: int = 0) -> str:
    """`omitted_row_count` counts the rows of the table that a panel omits with their unit or group."""
    if series.grid.bridges_gaps:
        return format_row_summary(series, omitted_row_count)
    return _format_transition_summary(series) + _format_moves(series)


def format_row_summary(series: DescribedSeries, omitted_row_count: int = 0) -> str:
    used_count, exclusions = int(series.in_likelihood.sum()), count_excluded_rows(series)
    if omitted_row_count:
        exclusions["outside the fitted people and periods"] = omitted_row_count
    text = f"Time: {series.grid.description}. {used_count:,} of {used_count + sum(exclusions.values()):,} rows used"
    kinds = _count_kinds_of_rows(series)
    if partial_count := _count_partial_rows(series):
        kinds[_describe_partial_rows(series)] = partial_count
    text += f" ({_format_counts(kinds)})." if kinds else "."
    if exclusions:
        text += f"\nNot scored: {_format_counts(exclusions)}."
    return text + _format_moves(series)


def _format_moves(series: DescribedSeries) -> str:
    distances = np.abs(series.grid_shift[series.rows >= 0])
    if not distances.any():
        return ""
    rows = _format_quantity(int(np.count_nonzero(distances)), "row")
    return f" Moved {rows} to a free grid point, by at most {_format_quantity(int(distances.max()), 'step')}."


def _format_quantity(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _describe_partial_rows(series: DescribedSeries) -> str:
    return "with one variable" if len(series.names) == 2 else "with a missing value"


def _count_partial_rows(series: DescribedSeries) -> int:
    return int((series.in_likelihood & np.isnan(series.values[1:]).any(axis=1)).sum())


def _format_transition_summary(series: DescribedSeries) -> str:
    used_count = int(series.in_likelihood.sum())
    total_count = used_count + sum(count_excluded_transitions(series).values())
    text = f"Time: {series.grid.description}. {used_count:,} of {total_count:,} transitions used"
    partial_count = _count_partial_rows(series)
    text += f" ({partial_count:,} {_describe_partial_rows(series)})." if partial_count else "."
    if exclusions := _format_counts(count_excluded_transitions(series)):
        text += f"\nLeft out: {exclusions}."
    if series.dropped:
        text += f" Dropped {_format_quantity(series.dropped, 'row')} with no {'beep' if series.grid.beeps else 'time'}."
    return text


def describe_short_series(grid: TimeGrid, required_count: int, summary: str) -> str:
    """Return the error message for too few complete rows that are predicted from an earlier row."""
    if not grid.bridges_gaps:
        requirement = "between complete rows"
        remedy = 'Use more rows, or define which are consecutive with step= or gaps="join".'
    elif grid.beeps:
        requirement = "complete rows that follow an observed row of the same day"
        remedy = "Use more rows, or pass time_var= in place of the diary keywords to link the days."
    else:
        requirement, remedy = "complete rows that follow an observed row", "Use more rows."
    return (
        f"too few transitions: a fit needs {required_count} {requirement}, and many more for precise estimates. "
        f"{summary}\n{remedy}"
    )


def describe_differences(first: DescribedSeries, second: DescribedSeries) -> list[str]:
    """The lengths of the gaps are no difference: on any grid, a row is predicted from the same earlier rows."""
    first_values, second_values = (stack_scored_rows(series, series.values) for series in (first, second))
    noun = "rows" if first.grid.bridges_gaps or second.grid.bridges_gaps else "transitions"
    differences = []
    if len(first.names) != len(second.names):
        differences.append(f"one has {len(first.names)} variables and the other {len(second.names)}")
    elif len(first_values) != len(second_values):
        differences.append(f"one uses {len(first_values):,} {noun} and the other {len(second_values):,}")
        if first.grid.bridges_gaps != second.grid.bridges_gaps:
            differences.append('only one has gaps="bridge"')
        differences += _compare_properties(first, second)
    else:
        tolerance = 1e-9 * np.nanstd(first.values, axis=0)
        # The variables may come in any order. Two of them may also have been renamed.
        orders: list[slice | list[int]] = [slice(None), slice(None, None, -1)]
        if set(first.names) == set(second.names):
            orders.append([second.names.index(name) for name in first.names])
        mismatches = [
            ~np.isclose(first_values, values, rtol=0, atol=tolerance, equal_nan=True).all(axis=2)
            for values in (second_values[..., order] for order in orders)
        ]
        differences += describe_mismatches(first, min(mismatches, key=np.count_nonzero), noun)
    if differences and set(first.names) != set(second.names):
        differences.insert(0, f"one is of {list(first.names)} and the other of {list(second.names)}")
    return differences


def describe_mismatches(series: DescribedSeries, is_mismatch: np.ndarray, noun: str) -> list[str]:
    """`is_mismatch` has shape (scored row, previous or scored row)."""
    is_different = is_mismatch.any(axis=1)
    if not is_different.any():
        return []
    time = format_time(series, 1 + np.flatnonzero(series.in_likelihood)[is_different.argmax()])
    if not is_mismatch[:, 1].any():
        return [f"{is_different.sum():,} of the rows are predicted from different earlier rows, first at time {time}"]
    return [f"the values differ in {is_different.sum():,} of the {noun}, first at time {time}"]


def stack_scored_rows(series: DescribedSeries, values: np.ndarray) -> np.ndarray:
    """Return `values` as (scored row, previous or scored row, column). A run's first row has NaN before it."""
    scored_rows = 1 + np.flatnonzero(series.in_likelihood)
    previous_rows = series.previous_row[scored_rows]
    previous_values = np.where(previous_rows[:, None] < 0, np.nan, values[previous_rows])
    return np.stack([previous_values, values[scored_rows]], axis=1)


def join_phrases(phrases: Iterable[str]) -> str:
    """Return "a and b", or "a, b and c"."""
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def format_time(series: DescribedSeries, row: int) -> str:
    return str(series.labels["time"].iloc[row]).removesuffix(" 00:00:00")


def _compare_properties(first: DescribedSeries, second: DescribedSeries) -> list[str]:
    properties = zip(_list_properties(first), _list_properties(second), strict=True)
    return [f"{left} against {right}" for left, right in properties if left != right]


def _list_properties(series: DescribedSeries) -> list[str]:
    time_range = f"times from {format_time(series, 0)} to {format_time(series, -1)}"
    exclusions = count_excluded_rows(series) if series.grid.bridges_gaps else count_excluded_transitions(series)
    return [time_range, series.grid.description, f"{_format_counts(exclusions) or 'none'} left out"]
