"""Columns of a user's table as plain numbers or times, or an error that names the invalid cells."""

from collections.abc import Collection, Hashable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dcvar.errors import DataError, make_choice_error

MAX_ROWS = 1_000_000
DEFAULT_INDEX_NAMES = ("index", "level_0")  # as in reset_index, an index with no name takes the first unused one


def as_table(data: Any, max_rows: int = MAX_ROWS) -> pd.DataFrame:
    """Return a copy of a pandas, polars or Arrow table, an array or a mapping of columns."""
    if isinstance(data, str | bytes | PathLike):
        raise DataError("`data` must be a table, not a file name; read it first, as with pandas.read_csv.")
    if hasattr(data, "__len__"):
        validate_row_count(len(data), max_rows)
    try:
        table = pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data, copy=True)
    except ImportError as error:
        raise DataError(
            f"reading a {type(data).__module__.partition('.')[0]} table needs the package pyarrow ({error}). "
            "Install it with `pip install pyarrow`."
        ) from None
    except (TypeError, ValueError) as error:
        raise DataError(
            f"`data` must be a DataFrame or a T x 2 array; this {type(data).__name__} is neither ({error})."
        ) from None
    validate_row_count(len(table), max_rows)
    if table.empty:
        raise DataError("the table is empty; check how it was read or filtered.")
    if table.index.names == [None] and table.index.inferred_type in ("string", "floating"):
        _validate_column_alignment(table)
    return table


def _validate_column_alignment(table: pd.DataFrame) -> None:
    """If rows have one more separator than the header, read_csv moves each column one name to the left."""
    if table.iloc[:, -1].isna().all():
        raise DataError(
            f"the index has no name and the last column, {table.columns[-1]!r}, is empty, as when a "
            "file's rows end in a separator and every column is shifted to the wrong name. Read it with "
            "index_col=False; or, if the columns are right, drop the empty one."
        )


def validate_row_count(row_count: int, max_rows: int = MAX_ROWS) -> None:
    if row_count > max_rows:
        raise DataError(f"{row_count:,} rows are past the limit of {max_rows:,}; use a part, or a coarser step.")


def as_names(argument: Any) -> tuple[Hashable, ...]:
    """Return one column name, several or None as a tuple."""
    names = () if argument is None else tuple(argument) if is_list_like(argument) else (argument,)
    if isinstance(argument, pd.DataFrame) or any(map(_is_column_data, names)):
        raise DataError("give the names of columns of the table, not their values.")
    return names


def _is_column_data(name: object) -> bool:
    return is_list_like(name) and not isinstance(name, tuple)


def list_index_names(table: pd.DataFrame) -> list[Hashable]:
    """Return the names under which `get_column` finds the levels of the index."""
    if table.index.names == [None]:
        unused_names: list[Hashable] = [name for name in DEFAULT_INDEX_NAMES if name not in table.columns]
        return unused_names[:1]
    return [name for name in table.index.names if name is not None and name not in table.columns]


def get_row_labels(table: pd.DataFrame, names: Collection[Hashable]) -> pd.Index:
    """Return the part of the index that may leave the process: its levels among `names`, or else row numbers."""
    index = table.index
    levels = [name for name in list_index_names(table) if name in names]
    if levels:
        return index if index.nlevels == 1 else index.droplevel(_find_other_levels(index, levels))
    has_row_numbers = index.names == [None] and index.dtype.kind in "iu"
    return index if has_row_numbers else pd.RangeIndex(len(table))


def _find_other_levels(index: pd.Index, names: Collection[Hashable]) -> list[int]:
    return [position for position, name in enumerate(index.names) if name not in names]


def select_columns(table: pd.DataFrame, names: Collection[Hashable]) -> pd.DataFrame:
    """Return a table that has only the columns and index levels `names`."""
    selected = table.loc[:, [name in names for name in table.columns]]
    selected.columns = pd.Index(list(selected.columns))  # a sliced MultiIndex keeps the other columns' names
    selected.index = get_row_labels(table, names)
    return selected


def is_row_counter(index: pd.Index) -> bool:
    """Whether the index holds strictly increasing integers."""
    return index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique


def get_column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the column or index level `name`."""
    if _is_column_data(name):
        raise DataError(f"give the name of a column of the table, not a {type(name).__name__}.")
    if name in table.columns:
        column = table[name]
        if column.ndim > 1:
            raise DataError(f"{column.shape[1]} columns are named {name!r}; rename them or keep one.")
        return column
    if name in list_index_names(table):
        level = table.index.get_level_values(0 if table.index.nlevels == 1 else name)
        return pd.Series(level, index=table.index, name=name)
    raise DataError(f"{make_choice_error('column', name, table.columns)}{describe_header_problem(table)}")


def describe_header_problem(table: pd.DataFrame) -> str:
    """Return a remedy if the column names show that the file was parsed wrongly, or else an empty string."""
    names = [str(name) for name in table.columns]
    for separator in ";\t|":
        if any(separator in name for name in names):
            return f" If the table came from a file, read it with sep={separator!r}."
    if len(names) == 1 or 2 * sum(name.startswith("Unnamed: ") for name in names) >= len(names):
        return " If the file has lines above its header, read it with skiprows=."
    return ""


def format_rows(column: pd.Series, selection: np.ndarray) -> str:
    """List the first few cells of `selection` (a mask or positions), each with its row's index label."""
    rows = np.flatnonzero(selection) if selection.dtype == bool else selection
    cells = []
    for row in rows[:4]:
        value, label = column.iloc[row], column.index[row]
        has_label = column.index.is_unique and str(label) != str(value)
        text = repr(value[:40]) if isinstance(value, str) else value
        cells.append(f"{text} in row {label}" if has_label else f"{text} at position {row}")
    return ", ".join(cells) + (f" and {len(rows) - 4:,} more" if len(rows) > 4 else "")


def to_plain_column(column: pd.Series) -> pd.Series:
    """Convert a nullable, Arrow or categorical column to a NumPy dtype, and trim its text."""
    dtype = column.dtype
    if isinstance(dtype, pd.DatetimeTZDtype | pd.PeriodDtype) or (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        return column
    cells = column.astype(object).to_numpy(na_value=np.nan, copy=True)
    cells = [(cell.strip() or np.nan) if isinstance(cell, str) else cell for cell in cells]
    return pd.Series(cells, index=column.index, name=column.name, dtype=object).infer_objects()


def is_text(column: pd.Series) -> bool:
    """Whether a column from `to_plain_column` holds text, or other objects that pandas has no dtype for."""
    return column.dtype.kind == "O" and not isinstance(column.dtype, pd.PeriodDtype)


def is_dated(column: pd.Series | pd.Index) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def to_numbers(column: pd.Series) -> np.ndarray:
    """Return finite floats, with NaN where a cell is empty."""
    column = to_plain_column(column)
    if is_text(column):
        unparsed = (pd.to_numeric(column, errors="coerce").isna() & column.notna()).to_numpy()
        if unparsed.any():
            raise DataError(
                f"column {column.name!r} holds text that is not a number: {format_rows(column, unparsed)}. "
                + _format_number_remedy(column[unparsed].astype(str))
            )
    elif column.dtype.kind not in "biuf":
        raise DataError(f"column {column.name!r} holds {column.dtype} values where numbers are needed.")
    numbers = column.to_numpy().astype(float)
    if (is_infinite := np.isinf(numbers)).any():
        raise DataError(
            f"column {column.name!r} is infinite: {format_rows(column, is_infinite)}. Look for a division by zero or "
            "the log of zero, and set such cells to NaN if they are missing."
        )
    return numbers


def _format_number_remedy(unparsed: pd.Series) -> str:
    if unparsed.str.fullmatch(r"[+-]?[\d. ]*,[\d,.]+(?:[eE][+-]?\d+)?").any():
        return 'Say what the comma means: read the file with decimal="," or with thousands=",".'
    return (
        "List the marks for a missing value in na_values=, drop rows of notes or totals, "
        "turn units and signs into plain numbers, and give the labels of a rating an ordered Categorical."
    )
