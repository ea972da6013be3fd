"""Detection of identical rows in continuous series, which no continuous density can describe.

Such rows lie on one point or repeat their lag exactly, so a model fits them with a correlation of 1 or a
scale of 0. They usually come from forward-filling.
"""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dcvar.errors import DataError, emit_warning

_MIN_ROW_COUNT = 5
_MIN_ROW_SHARE = 0.03  # filled market holidays are 3.5% of business days
_MAX_TIE_PROBABILITY = 0.02  # of two values of a continuous column
_MIN_UNIQUE_SHARE = 0.8  # of the other rows
_SLIDER_RANGE = 100


def validate_distinct_rows(
    names: Sequence[Hashable],
    values: np.ndarray,
    index: pd.Index,
    *,
    is_declared_valid: bool = False,
    has_gaps_option: bool = True,
) -> None:
    """Raise a DataError if many of the `values` (row, column), in time order, are identical.

    With `is_declared_valid`, the error is a warning. `has_gaps_option` says whether the caller takes `gaps`.
    """
    is_complete = ~np.isnan(values).any(axis=1)
    values, index = values[is_complete], index[is_complete]
    if len(values) < 2 * _MIN_ROW_COUNT:
        return
    # Ties at a floor or a ceiling are read as censored values.
    is_interior = ((values > values.min(axis=0)) & (values < values.max(axis=0))).all(axis=1)
    if not is_interior.any():
        return
    modal_row = np.array(pd.DataFrame(values[is_interior]).value_counts().index[0])
    is_modal = (values == modal_row).all(axis=1)
    is_repeat = is_interior & np.append(False, (values[1:] == values[:-1]).all(axis=1))
    columns = f"table[{list(names)}]"
    if _is_point_mass(values[is_interior], is_modal[is_interior], len(values)):
        is_identical = is_modal
        finding = f"are exactly {tuple(modal_row.tolist())}"
        row_filter = f"{columns}.ne({modal_row.tolist()}).any(axis=1)"
    elif _is_point_mass(values[is_interior], is_repeat[is_interior], len(values)):
        is_identical = is_repeat
        finding = "exactly repeat the previous row"
        row_filter = f"{columns}.diff().ne(0).any(axis=1)"
    else:
        return
    examples = ", ".join(map(str, index[is_identical][:4]))
    message = (
        f"{is_identical.sum():,} of the {len(values):,} complete rows of the continuous columns "
        f"{list(names)} {finding} (rows {examples}, ...), as when values are forward-filled. Identical rows "
        f"bias the correlation and the scales. Drop them with table[{row_filter}]."
    )
    if has_gaps_option:
        message += ' Pass gaps="join" if the remaining rows are consecutive, as trading days are.'
    if not is_declared_valid:
        raise DataError(f"{message} If they are real observations, pass na_values=[].")
    emit_warning(message)


def _is_point_mass(values: np.ndarray, is_identical: np.ndarray, row_count: int) -> bool:
    """Whether the rows `is_identical` are many, while the other rows seldom tie."""
    others = pd.DataFrame(values[~is_identical])
    if is_identical.sum() < max(_MIN_ROW_COUNT, _MIN_ROW_SHARE * row_count) or len(others) < _MIN_ROW_COUNT:
        return False
    unique_share = (~others.duplicated()).mean()
    return unique_share >= _MIN_UNIQUE_SHARE and all(_is_continuous(others[key].to_numpy()) for key in others)


def _is_continuous(column: np.ndarray) -> bool:
    if (column % 1 == 0).all() and np.ptp(column) <= _SLIDER_RANGE:
        return False
    counts = np.unique(column, return_counts=True)[1]
    tie_probability = counts @ (counts - 1) / (len(column) * (len(column) - 1))
    return bool(tie_probability < _MAX_TIE_PROBABILITY)
