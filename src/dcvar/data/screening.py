"""Errors for variables that cannot be fitted, and warnings about values that would mislead a fit."""

from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd

from dcvar.data.covariates import is_constant
from dcvar.data.describe import join_phrases
from dcvar.data.table import format_rows
from dcvar.errors import DataError, emit_warning

DICKEY_FULLER_CRITICAL_VALUE = 14  # n (1 - slope) is below this for 95% of random walks
_MIN_PAIR_COUNT = 20
_MIN_COMPONENT_VARIANCE = 1e-5  # of standardised columns; a mean of items saved with two decimals is below it


def validate_variation(names: tuple[Hashable, ...], outcomes: np.ndarray) -> None:
    """`outcomes` are the later rows of the transitions."""
    for name, column in zip(names, outcomes.T, strict=True):
        column = column[~np.isnan(column)]
        if is_constant(column):
            raise DataError(
                f"column {name!r} is constant over the rows that enter the fit, so its scale cannot be "
                "estimated; choose another for `vars`."
            )
        if not 1e-100 < np.ptp(column) < 1e100:
            raise DataError(f"column {name!r} has a range of {np.ptp(column):.1e}; rescale it or correct its values.")
    for i, j in combinations(range(len(names)), 2):
        first, second = _center_complete_rows(outcomes[:, [i, j]]).T
        if abs(first @ second) >= (1 - 1e-12) * np.sqrt(first @ first) * np.sqrt(second @ second):
            raise DataError(
                f"columns {names[i]!r} and {names[j]!r} are identical, or one is a linear function of the other, "
                "so their dependence is perfect; choose two different series for `vars`."
            )
    if len(names) > 2:
        _validate_full_rank(names, _center_complete_rows(outcomes) / np.nanstd(outcomes, axis=0))


def _center_complete_rows(values: np.ndarray) -> np.ndarray:
    complete_rows = values[~np.isnan(values).any(axis=1)]
    return complete_rows - complete_rows.mean(axis=0)


def _validate_full_rank(names: tuple[Hashable, ...], standardized: np.ndarray) -> None:
    """Reject a linear relation among several columns, such as a total beside its items."""
    variances, directions = np.linalg.eigh(standardized.T @ standardized / len(standardized))
    if variances[0] < _MIN_COMPONENT_VARIANCE:
        related = [repr(name) for name, weight in zip(names, directions[:, 0], strict=True) if abs(weight) > 0.01]
        raise DataError(
            f"columns {join_phrases(related)} are collinear in the complete rows, as a total and its items are, "
            "so their dependence is perfect; leave one of them out of `vars`."
        )


def validate_no_totals_row(values: np.ndarray) -> None:
    """Without a time column, a spreadsheet's row of totals would be read as data."""
    previous_rows, last = values[:-1], values[-1]
    sums = np.nansum(previous_rows, axis=0)
    may_be_chance = len(previous_rows) < 5 or (previous_rows == last).any(axis=0).all()  # small counts, say
    if not may_be_chance and (np.abs(last - sums) < 1e-9 * np.abs(sums)).all():
        raise DataError("the last row holds the totals of the rows above it; drop it.")


def warn_about_outliers(name: Hashable, numbers: np.ndarray, index: pd.Index) -> None:
    """Warn of values far outside the rest that are not missing-value codes, such as typing errors."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    trim_count = 1 + len(ordered) // 200
    trimmed = ordered[trim_count:-trim_count]
    if len(trimmed) < 5 or trimmed[0] == trimmed[-1]:
        return
    margin = (4 + 100 / len(ordered)) * np.ptp(trimmed)  # few values have an uncertain range
    is_outlier = (numbers < trimmed[0] - margin) | (numbers > trimmed[-1] + margin)
    if is_outlier.any():
        cells = format_rows(pd.Series(numbers, index), is_outlier)
        emit_warning(
            f"column {name!r} has values far outside the rest: {cells}. "
            "They are fitted as data; if they are mistakes, list them in na_values=."
        )


def warn_about_unit_roots(
    names: tuple[Hashable, ...], y: np.ndarray, rows: np.ndarray, lag_rows: np.ndarray, mean_covariates: np.ndarray
) -> None:
    """Warn of a series that, beyond its mean covariates, is indistinguishable from a random walk.

    Each of `rows` is regressed on its entry of `lag_rows`. A random walk has a slope of 1 across any gap.
    """
    for name, column in zip(names, y.T, strict=True):
        is_pair = ~np.isnan(column[rows] + column[lag_rows])
        pair_count = int(is_pair.sum())
        if pair_count < _MIN_PAIR_COUNT:
            continue
        lags = column[lag_rows[is_pair]]
        design = np.column_stack([lags - lags.mean(), np.ones(pair_count), mean_covariates[lag_rows[is_pair]]])
        slope = np.linalg.lstsq(design, column[rows[is_pair]])[0][0]
        if slope > 0.9 and pair_count * (1 - slope) < DICKEY_FULLER_CRITICAL_VALUE:
            emit_warning(
                f"column {name!r} behaves like a price level, with a unit root (its lag-1 coefficient is "
                f"{slope:.3f}), but the model assumes a stable mean. Fit its changes, such as "
                "np.log(column).diff(), or, if it rises steadily, remove the trend (trend=True)."
            )
