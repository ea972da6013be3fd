"""Ordered categoricals as numbers."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dcvar.data.table import format_rows, get_column, to_numbers, to_plain_column
from dcvar.errors import DataError

_MAX_RATING_CATEGORIES = 11


def list_ordered_categories(table: pd.DataFrame, names: tuple[Hashable, ...]) -> tuple[tuple, ...]:
    """Return each column's categories as numbers or text, or none if it is not an ordered categorical."""
    return tuple(get_ordered_categories(get_column(table, name)) for name in names)


def get_ordered_categories(column: pd.Series) -> tuple:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return tuple(normalize_labels(pd.Series(dtype.categories)))
    return ()


def compute_category_numbers(categories: tuple) -> np.ndarray:
    """Return the number of each category: its value, or for a text label one step from the adjacent category.

    Categories count from 1 if none is a number, or if the numbers would not ascend.
    """
    ranks = np.arange(1.0, len(categories) + 1)
    numbers = pd.to_numeric(pd.Series(categories, dtype=object), errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        literal_numbers = pd.Series([np.nan if isinstance(label, str) else label for label in categories])
        numbers = ranks + (literal_numbers - ranks).ffill().bfill().to_numpy()
    is_ascending = np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()
    return numbers if is_ascending else ranks


def validate_partial_labels(name: Hashable, categories: tuple) -> None:
    """On a long scale with unused numbers, the position of a text label does not determine its number."""
    labels = [category for category in categories if isinstance(category, str)]
    numbers = [category for category in categories if not isinstance(category, str)]
    if labels and len(numbers) > _MAX_RATING_CATEGORIES and np.ptp(numbers) >= len(categories):
        raise DataError(
            f"column {name!r} mixes numbers with the labels {labels[:4]}, whose numbers are unknown. Replace "
            "each label with its number (column.cat.rename_categories, or read_stata with "
            "convert_categoricals=False), or list it in na_values= if it marks a missing value."
        )


def to_responses(column: pd.Series, categories: tuple) -> np.ndarray:
    """Return a column as numbers, through `categories` if there are any."""
    if not categories:
        return to_numbers(column)
    labels = normalize_labels(column)
    keys = normalize_labels(pd.Series(categories, dtype=object))
    numbers = labels.map(dict(zip(keys, compute_category_numbers(categories), strict=True))).to_numpy(float)
    if (is_unknown := np.isnan(numbers) & labels.notna().to_numpy()).any():
        raise DataError(
            f"column {column.name!r} holds responses that are not among its categories {list(categories)}: "
            f"{format_rows(column, is_unknown)}. Set them to NaN if they mark a missing value."
        )
    return numbers


def normalize_labels(column: pd.Series) -> pd.Series:
    """Return each cell as a float if it is a number or spells one, and otherwise as trimmed text."""
    column = to_plain_column(column)
    if column.dtype.kind in "biuf":
        return column.astype(float)
    text = column.map(str, na_action="ignore").astype(object)
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return text.where(numbers.isna(), numbers)
