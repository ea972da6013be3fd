"""A table's columns as validated numbers: `na_values` are masked, and undeclared codes are rejected."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from dcvar.data.categories import (
    get_ordered_categories,
    list_ordered_categories,
    normalize_labels,
    to_responses,
    validate_partial_labels,
)
from dcvar.data.missing_codes import find_missing_codes, find_nonresponse_labels, is_known_code
from dcvar.data.table import format_rows, get_column, list_index_names
from dcvar.errors import DataError, make_choice_error

type Code = float | str
type NaValues = Code | Iterable[Code] | Mapping[Any, Code | Iterable[Code]] | None
# The codes that are declared for each column. An empty tuple declares that every value is valid.
type CodesByColumn = Mapping[Hashable, tuple[Code, ...]]


def read_columns(table: pd.DataFrame, names: Sequence[Hashable], na_values: NaValues = None) -> np.ndarray:
    """Read columns of a table as numbers.

    Parameters
    ----------
    table : pandas.DataFrame
    names : sequence of column names
    na_values : number, str, list or dict by column name, optional
        The values to read as missing. An empty list declares that every value is valid.

    Returns
    -------
    numpy.ndarray
        Finite floats of shape (row, column), with NaN where a value is missing.
    """
    names = tuple(names)
    declared = resolve_na_values(na_values, table, names)
    table = mask_missing_values(table, names, declared)
    values = read_values(table, names, list_ordered_categories(table, names))
    validate_missing_codes(table, names, declared)
    return values


def read_values(table: pd.DataFrame, names: tuple[Hashable, ...], categories: tuple[tuple, ...]) -> np.ndarray:
    pairs = zip(names, categories, strict=True)
    return np.column_stack(
        [to_responses(get_column(table, name), column_categories) for name, column_categories in pairs]
    )


def resolve_na_values(na_values: NaValues, table: pd.DataFrame, names: Sequence[Hashable]) -> CodesByColumn:
    """Return the codes that `na_values` declares for each of the columns `names`."""
    if na_values is None:
        return {}
    if not isinstance(na_values, Mapping):
        return dict.fromkeys(names, _parse_codes(na_values))
    for name in na_values:
        if name not in (*table.columns, *list_index_names(table)):
            raise make_choice_error("column in `na_values`", name, table.columns)
    return {name: _parse_codes(na_values[name]) for name in names if name in na_values}


def _parse_codes(argument: Any) -> tuple[Code, ...]:
    codes = list(argument) if is_list_like(argument) else [argument]
    for code in codes:
        if isinstance(code, bool) or not isinstance(code, Real | str):
            raise DataError(
                "`na_values` must be numbers or labels, as in [-99, 'Refused'], or a dict of such lists by "
                f"column name; got {code!r}."
            )
    return tuple(normalize_labels(pd.Series(codes, dtype=object)).tolist())


def mask_missing_values(table: pd.DataFrame, names: Sequence[Hashable], declared: CodesByColumn) -> pd.DataFrame:
    """Return a copy of the table with NaN for the declared codes in the columns `names`."""
    table = table.copy(deep=False)
    for name in names:
        codes = declared.get(name)
        column = get_column(table, name)
        if isinstance(column.dtype, pd.CategoricalDtype) and codes != ():
            table[name] = _remove_code_categories(column, codes or ()).array
        elif codes:
            table[name] = column.astype(object).mask(_match_codes(column, codes)).infer_objects().array
    return table


def _match_codes(column: pd.Series, codes: Sequence[Code]) -> np.ndarray:
    """Mark where the column holds one of the codes, which a float32 column holds in rounded form."""
    if _is_single_precision(column):
        codes = [code if isinstance(code, str) else float(np.float32(code)) for code in codes]
    return normalize_labels(column).isin(codes).to_numpy()


def _is_single_precision(column: pd.Series) -> bool:
    return getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32


def _remove_code_categories(column: pd.Series, codes: Sequence[Code]) -> pd.Series:
    """Remove the declared codes, and unused categories that are codes, so that neither is a scale level."""
    categories = pd.Series(column.cat.categories)
    column = column.cat.remove_categories(categories[_match_codes(categories, codes)])
    categories = pd.Series(column.cat.categories)
    labels = tuple(normalize_labels(categories))
    # Each category stands for many rows here, as an unused one has no rows.
    numbers = np.repeat([label for label in labels if not isinstance(label, str)], 5)
    is_code = _match_codes(categories, [*find_nonresponse_labels(labels), *find_missing_codes(numbers)])
    return column.cat.remove_categories(categories[is_code & ~categories.isin(column.unique())])


def validate_missing_codes(
    table: pd.DataFrame,
    names: Sequence[Hashable],
    declared: CodesByColumn,
    covariates: Sequence[Hashable] = (),
) -> None:
    """Raise a DataError if a masked table still holds likely codes in the columns `names` or `covariates`.

    The message gives the `na_values` that covers all of these columns.
    """
    columns = {name: get_column(table, name) for name in (*names, *covariates)}
    detected = {}
    for name, column in columns.items():
        if declared.get(name) != ():
            codes = find_covariate_codes(column) if name in covariates else find_variable_codes(column)
            if codes:
                detected[name] = codes
    if detected:
        raise _make_code_error(columns, detected, declared)
    for name in names:
        validate_partial_labels(name, get_ordered_categories(columns[name]))


def find_variable_codes(column: pd.Series) -> list[Code]:
    """Return the likely codes among the values of a variable or an item."""
    categories = get_ordered_categories(column)
    labels = normalize_labels(column)
    if not categories:
        detected = find_missing_codes(labels.to_numpy(float))
        if _is_single_precision(column):
            detected = [float(str(np.float32(code))) for code in detected]  # -999.9, not -999.900024
        return [*detected]
    codes = [label for label in find_nonresponse_labels(categories) if (labels == label).any()]
    numbers = np.sort([category for category in categories if not isinstance(category, str)])
    if len(numbers) > 2 and np.ptp(np.diff(numbers)) == 0:
        return codes  # the categories declare an evenly spaced scale, however rare its ends are
    if numbers.size:
        scale_numbers = to_responses(column, categories)
        literal_numbers = _convert_to_numbers(column)
        detected = find_missing_codes(np.where(np.isnan(literal_numbers), scale_numbers, literal_numbers))
        codes += [code for code in detected if code in numbers]
    return codes


def find_covariate_codes(column: pd.Series) -> list[Code]:
    """Return the likely codes in a numeric covariate whose rows are in time order.

    In a categorical covariate a code is one more level, and biases nothing.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return []
    return [*_find_codes_in_runs(_convert_to_numbers(column))]


def _find_codes_in_runs(numbers: np.ndarray) -> list[float]:
    """A value that describes a day or a person fills consecutive rows, so it counts once for each run."""
    numbers = numbers[~np.isnan(numbers)]
    run_values = numbers[np.diff(numbers, prepend=np.nan) != 0]
    row_codes = np.array(find_missing_codes(numbers))
    return np.union1d(find_missing_codes(run_values), row_codes[is_known_code(row_codes)]).tolist()


def _convert_to_numbers(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(normalize_labels(column), errors="coerce").to_numpy(float)


def _make_code_error(
    columns: Mapping[Hashable, pd.Series], detected: Mapping[Hashable, list[Code]], declared: CodesByColumn
) -> DataError:
    name, codes = next(iter(detected.items()))
    missing = {**declared, **{key: (*declared.get(key, ()), *new_codes) for key, new_codes in detected.items()}}
    all_codes = list(dict.fromkeys(itertools.chain(*missing.values())))
    # One list serves all columns unless a code of one column is a valid value of another.
    needs_mapping = any(
        declared.get(key) == ()
        or _match_codes(column, [code for code in all_codes if code not in missing.get(key, ())]).any()
        for key, column in columns.items()
    )
    if_missing = _format_mapping(missing) if needs_mapping else format_codes(all_codes)
    if_valid = _format_mapping({**declared, **dict.fromkeys(detected, ())})
    message = describe_codes(columns[name], codes)
    if len(detected) > 1:
        message += f" Likely codes are also in {list(detected)[1:]}."
    message += f" If they mark missing values, pass na_values={if_missing}. If they are valid, "
    if any(declared.get(key) for key in detected):
        message += "set the declared codes to NaN in the table and "
    return DataError(f"{message}pass na_values={if_valid}, or na_values=[] to accept every value.")


def describe_codes(column: pd.Series, codes: Sequence[Code]) -> str:
    return (
        f"column {column.name!r} holds values that look like missing-value codes, {format_codes(codes)}: "
        f"{format_rows(column, _match_codes(column, codes))}."
    )


def format_codes(codes: Sequence[Code]) -> str:
    return repr([code if isinstance(code, str) or code % 1 else int(code) for code in codes])


def _format_mapping(codes_by_column: CodesByColumn) -> str:
    entries = [f"{name!r}: {format_codes(codes)}" for name, codes in codes_by_column.items()]
    return f"{{{', '.join(entries)}}}"


def validate_later_rows(
    column: pd.Series, fitted_values: np.ndarray, declared: CodesByColumn, *, is_covariate: bool = False
) -> None:
    """Raise a DataError if a masked numeric column of later rows holds a code that `fitted_values` lack."""
    if declared.get(column.name) == ():
        return
    find_codes = _find_codes_in_runs if is_covariate else find_missing_codes
    detected = find_codes(np.append(fitted_values, _convert_to_numbers(column)))
    if codes := [code for code in detected if code not in fitted_values]:
        raise DataError(
            f"in the new rows, {describe_codes(column, codes)} If they mark missing values, set them to "
            "NaN, or fit again with them in na_values=. If they are valid, fit again with "
            f"na_values={_format_mapping({**declared, column.name: ()})}."
        )
