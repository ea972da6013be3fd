"""Validation of the numbers, tables and seeds that the simulators take."""

import math
from numbers import Real
from typing import Any

import numpy as np

from dcvar.errors import DataError, validate_integer

type Seed = int | np.random.Generator | None

MAX_ROWS = 10_000_000
UNBOUNDED = (-np.inf, np.inf)
NON_NEGATIVE = (0, np.inf)
POSITIVE = (1e-300, np.inf)


def validate_length(n_time: int) -> int:
    return validate_integer(n_time, "`n_time`", 2, MAX_ROWS)


def list_variable_names(variable_count: int) -> list[str]:
    return [f"y{variable + 1}" for variable in range(variable_count)]


def make_generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise DataError(f"`seed` must be a non-negative integer or a NumPy Generator, not {seed!r}") from None


def validate_number(argument: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    allowed = ""
    if high < math.inf:
        allowed = f" from {low:,} to {high:,}"
    elif low > -math.inf:
        allowed = f" of at least {low}"
    raise DataError(f"`{argument}` must be a finite number{allowed}, not {value!r}.")


def broadcast_to_row(argument: str, values: Any, length: int, limits: tuple[float, float] = UNBOUNDED) -> np.ndarray:
    return broadcast_to_table(argument, values, 1, length, limits)[0]


def broadcast_to_table(
    argument: str, values: Any, row_count: int, column_count: int, limits: tuple[float, float] = UNBOUNDED
) -> np.ndarray:
    """Return (row, column), from one number, one row, the whole table or its transpose. `limits` are inclusive."""
    try:
        table = np.array(values, dtype=float)
    except TypeError, ValueError:
        raise DataError(f"`{argument}` must hold numbers in a regular shape") from None
    shape = (row_count, column_count)
    if table.size in (1, column_count):
        table = np.broadcast_to(table.ravel(), shape).copy()
    elif table.shape != shape and np.atleast_2d(table).shape == (column_count, row_count):
        table = np.atleast_2d(table).T

    if table.shape != shape:
        expected = f"{column_count} value(s)"
        if row_count > 1 and "trajectory" in argument:
            expected += f", or a row of them for each of the {row_count} transitions"
        elif row_count > 1:
            expected += f", or {row_count} such rows"
        raise DataError(f"`{argument}` needs {expected}, but has shape {table.shape}")
    if not np.isfinite(table).all():
        raise DataError(f"`{argument}` must hold finite numbers, with none missing")
    low, high = limits
    if (outside := table[(table < low) | (table > high)]).size:
        raise DataError(f"`{argument}` must be {_describe_limits(low, high)}, not {outside[0]:g}")
    return table


def _describe_limits(low: float, high: float) -> str:
    if high < np.inf:
        return f"from {low:g} to {high:g}"
    return "positive" if low else "0 or more"
