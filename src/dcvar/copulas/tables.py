"""A user's table as numbers, through the reader of the time-series fitters. Importing this loads pandas."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcvar.data.columns import NaValues, read_columns, resolve_na_values
from dcvar.data.repeated_rows import validate_distinct_rows
from dcvar.data.roles import find_time_column
from dcvar.data.screening import validate_no_totals_row
from dcvar.data.table import as_names, as_table, describe_header_problem, get_column, validate_row_count
from dcvar.data.timestamps import parse_times
from dcvar.errors import DataError

MAX_ROWS = 10**7
MAX_LISTED_COLUMNS = 9  # a longer list of lists is read as rows


class Variables(NamedTuple):
    names: list[Hashable]
    values: np.ndarray  # (row, variable), with NaN where a value is missing
    index: pd.Index


def read_variables(data: Any, vars: Sequence[Hashable] | None, dimension: int | None, na_values: NaValues) -> Variables:
    """Read the variables of a copula of that `dimension`, in time order.

    With no `dimension`, any number of variables is read, in the table's own order.
    """
    table = _convert_to_table(data)
    names = _select_default_columns(table, dimension) if vars is None else list(as_names(vars))
    if not names or (dimension is not None and len(names) != dimension):
        remedy = "name them in `vars`"
        if vars is None and dimension == 2 and len(names) > 2:
            remedy += ", which can list more than two for the Gaussian and t copulas"
        raise DataError(
            f"{dimension or 'some'} columns are needed, not {len(names):,} ({names[:20]}); "
            f"{remedy}.{describe_header_problem(table)}"
        )
    values = read_columns(table, names, na_values)
    if dimension is None:
        return Variables(names, values, table.index)
    validate_no_totals_row(values)
    order = _sort_by_time(table, names)
    values = values[order]
    index = table.index[order]
    declared = resolve_na_values(na_values, table, names)
    is_declared_valid = all(declared.get(name) == () for name in names)
    validate_distinct_rows(names, values, index, is_declared_valid=is_declared_valid, has_gaps_option=False)
    return Variables(names, values, index)


def _convert_to_table(data: Any) -> pd.DataFrame:
    is_short_sequence = isinstance(data, tuple | list) and 0 < len(data) <= MAX_LISTED_COLUMNS
    if not (is_short_sequence and all(map(np.ndim, data))):
        return as_table(data, MAX_ROWS)
    indexes = [column.index for column in data if isinstance(column, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError("the series have different indexes; pair them first, with pandas.concat(..., axis=1)")
    lengths = sorted(set(map(len, data)))
    if len(lengths) > 1:
        raise DataError(f"the columns have different lengths, {lengths}")
    validate_row_count(lengths[0], MAX_ROWS)
    return as_table(dict(enumerate(data)), MAX_ROWS)


def _find_time_columns(table: pd.DataFrame, variables: Sequence[Hashable]) -> tuple[Hashable, ...]:
    try:
        return find_time_column(table, variables)
    except DataError:  # several columns could be the time, and a static copula needs none of them
        return ()


def _select_default_columns(table: pd.DataFrame, dimension: int | None) -> list[Hashable]:
    """Every column but a saved index and, if there is one too many for the copula, the time."""
    names: list[Hashable] = [name for name in table.columns if not str(name).startswith("Unnamed: ")]
    if dimension is None or len(names) <= dimension:
        return names
    time_columns = _find_time_columns(table, ())
    return [name for name in names if name not in time_columns]


def _sort_by_time(table: pd.DataFrame, variables: Sequence[Hashable]) -> np.ndarray:
    """The row order in which serial dependence is measured: by time, if each row has a distinct one."""
    table_order = np.arange(len(table))
    time_columns = _find_time_columns(table, variables)
    if not time_columns:
        return table_order
    try:
        times = parse_times(get_column(table, time_columns[0]))
    except DataError:  # the format is ambiguous
        return table_order
    if times.hasnans or not times.is_unique:
        return table_order
    return times.argsort().to_numpy()
