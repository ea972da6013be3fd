"""Read the phases of a series from a column or from time windows."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.data.table import is_dated
from dcvar.errors import DataError, emit_warning

MAX_PHASES = 30


def read_phases(series: TimeSeriesData, by: Any) -> dict[Hashable, np.ndarray]:
    """Return each phase's mask of transitions in the likelihood. A transition belongs to the phase of its later row."""
    if isinstance(by, list | tuple) and by and all(map(_is_pair, by)):
        by = {" to ".join("..." if end is None else str(end) for end in window): window for window in by}
    if isinstance(by, Mapping):
        _validate_phase_count(len(by))
        phases = {
            name: _mark_window_rows(series, name, window)[1:] & series.in_likelihood for name, window in by.items()
        }
        if empty_phases := [name for name, mask in phases.items() if not mask.any()]:
            times = series.labels["time"]
            raise DataError(
                f"window {empty_phases[0]!r} holds no transition that the fit used; "
                f"the times run from {times.iloc[0]} to {times.iloc[-1]}"
            )
        return phases

    column = series.read_column(by)
    if pd.api.types.is_string_dtype(column.dropna()) and not isinstance(column.dtype, pd.CategoricalDtype):
        column = column.str.strip().replace("", None)  # spreadsheets leave surrounding spaces and blank cells
    codes, names = pd.factorize(column, sort=bool(getattr(column.dtype, "ordered", False)))
    _validate_phase_count(len(names))
    phases = {name: (codes[1:] == code) & series.in_likelihood for code, name in enumerate(names.tolist())}
    if empty_phases := [name for name, mask in phases.items() if not mask.any()]:
        emit_warning(f"phases with no transition that the fit used are left out: {empty_phases}")
    if unassigned_count := int(((codes[1:] < 0) & series.in_likelihood).sum()):
        emit_warning(
            f"{unassigned_count:,} of the {series.n_observations:,} transitions have no phase, and are left out"
        )
    _validate_phase_count(len(phases) - len(empty_phases))
    return {name: mask for name, mask in phases.items() if mask.any()}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _validate_phase_count(count: int) -> None:
    if not 2 <= count <= MAX_PHASES:
        raise DataError(
            f"`by` must give from 2 to {MAX_PHASES} phases, not {count:,}: name a column of phases, or "
            'windows such as {"before": (None, 100), "after": (101, None)}. pd.cut groups numbers.'
        )


def _mark_window_rows(series: TimeSeriesData, name: Hashable, window: Any) -> np.ndarray:
    """Return a mask of the rows in `window`, which includes both ends: all of the year "2008", or of a diary's day."""
    times = series.labels["time"]
    if "day" in series.labels:
        times = times.dt.normalize() if is_dated(times) else times // 1
    window_error = DataError(
        f"window {name!r} must be a (first, last) pair of times such as {times.iloc[0]}, "
        f"with None for an open end; got {window!r}"
    )
    if not _is_pair(window):
        raise window_error
    for end in window:
        # pandas would guess whether "03/04/2020" is in March, and would compare text with numbers.
        if isinstance(end, str) and (times.dtype.kind in "iuf" or (is_dated(times) and not re.match(r"\d{4}", end))):
            raise window_error
    mask = np.zeros(len(times), bool)
    try:
        mask[pd.Index(times).slice_indexer(*window)] = True
    except (KeyError, TypeError, ValueError) as error:
        raise window_error from error
    return mask
