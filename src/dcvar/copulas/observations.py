"""From a user's data to a validated sample of ranks or of uniform scores."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dcvar.copulas.probability import Array
from dcvar.copulas.ranks import TIE_WEIGHTS, Ranks, Ties, compute_ranks, resolve_ties_randomly
from dcvar.copulas.validation import Seed, create_generator
from dcvar.errors import DataError, emit_warning, make_choice_error, validate_boolean

if TYPE_CHECKING:
    from dcvar.data.columns import NaValues

MIN_ROWS = 10
MAX_PLAIN_ROWS = 10**6  # a longer array always goes through the table reader, which enforces the row limit
HEAVY_TIES = 0.1  # the probability that two rows share a value; ten equally frequent values reach it


def read_sample(
    data: Any,
    vars: Sequence[Hashable] | None,
    dimension: int,
    *,
    ties: Ties,
    uniform: bool,
    na_values: NaValues,
    seed: Seed,
) -> Ranks:
    """The complete rows of `data` in time order, as the sample for a copula of that `dimension`."""
    _validate_options(ties, seed)
    validate_boolean(uniform, "uniform")
    if vars is None and na_values is None and not uniform and _is_plain_array(data, dimension):
        ranks = compute_ranks(data.T)
        if not ranks.tie_weight:  # the table reader would find nothing, and takes longer than the fit
            ranks.names = list(range(dimension))
            _validate_correlation(ranks)
            return ranks

    from dcvar.copulas.tables import read_variables

    names, values, _ = read_variables(data, vars, dimension, na_values)
    is_complete = _find_complete_rows(values)
    columns = np.ascontiguousarray(values[is_complete].T)
    if uniform:
        _validate_uniform_scores(columns, names)
    ranks = _rank_columns(columns, names)
    _validate_correlation(ranks)
    if uniform:
        ranks.given_scores = columns
    else:
        _warn_about_ties(ranks)
        ranks = _apply_tie_rule(ranks, ties, seed)
    ranks.dropped_count = len(values) - ranks.n
    return ranks


def pseudo_observations(
    data: Any,
    vars: Sequence[Hashable] | None = None,
    *,
    ties: Ties = "average",
    na_values: NaValues = None,
    seed: Seed = 0,
) -> Any:
    """
    Divide the ranks of the n complete rows by n + 1.

    Parameters
    ----------
    data : table, array_like or tuple of array_like
        A pandas, polars or Arrow table, a mapping of columns, an array with a column for each variable,
        or a tuple of columns.
    vars : sequence of hashable, optional
        The names of the columns to rank. By default all are ranked.
    ties : {"average", "max", "random"}, default "average"
        Whether tied values take the average or the maximum of their ranks, or are ordered at random.
    na_values : number, str, list or dict by column name, optional
        The values to read as missing. An empty list declares that every value is valid.
    seed : int or numpy.random.Generator, default 0
        The source of randomness for `ties="random"`.

    Returns
    -------
    pandas.DataFrame or numpy.ndarray
        The pseudo-observations, with axes (row, variable). A pandas table keeps its labels.
    """
    import pandas as pd

    from dcvar.copulas.tables import read_variables

    _validate_options(ties, seed)
    names, values, index = read_variables(data, vars, None, na_values)
    is_complete = _find_complete_rows(values)
    ranks = _rank_columns(values[is_complete].T, names)
    _warn_about_ties(ranks)
    scores = _apply_tie_rule(ranks, ties, seed).uniform.T
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(scores, index=index[is_complete], columns=names)
    return scores


def _validate_options(ties: Ties, seed: Seed) -> None:
    if ties not in TIE_WEIGHTS:
        raise make_choice_error("rule for ties", ties, TIE_WEIGHTS)
    if not (isinstance(seed, int) and seed >= 0):
        create_generator(seed)  # raises for an invalid seed


def _is_plain_array(data: Any, dimension: int) -> bool:
    """Whether `data` is an array of finite floats, none of which could be a missing-value code.

    Unless it is repeated, a code is a small integer, which single precision holds exactly, or at least 99.
    """
    if type(data) is not np.ndarray or data.dtype != float or data.shape[1:] != (dimension,):
        return False
    if not MIN_ROWS <= len(data) <= MAX_PLAIN_ROWS:
        return False
    return bool(np.abs(data).max() < 99 and not (data.astype(np.float32) == data).any())


def _find_complete_rows(values: Array) -> Array:
    is_complete = ~np.isnan(values).any(axis=1)
    if is_complete.sum() < MIN_ROWS:
        raise DataError(f"too few rows: {is_complete.sum()} of {len(values)} are complete, and {MIN_ROWS} are needed")
    return is_complete


def _validate_uniform_scores(columns: Array, names: Sequence[Hashable]) -> None:
    for name, column in zip(names, columns, strict=True):
        outside = column[(column <= 0) | (column >= 1)]
        if outside.size:
            raise DataError(
                f"with uniform=True every value must lie strictly between 0 and 1, but column {name!r} holds "
                f"{outside[:3].tolist()}; pass uniform=False to fit the ranks"
            )


def _rank_columns(columns: Array, names: Sequence[Hashable]) -> Ranks:
    for name, column in zip(names, columns, strict=True):
        if column.min() == column.max():
            raise DataError(f"column {name!r} is constant, so it has no ranks; choose another for `vars`")
    ranks = compute_ranks(columns)
    ranks.names = names
    return ranks


def _validate_correlation(ranks: Ranks) -> None:
    if len(ranks.names) == 2 and abs(ranks.correlation) > 1 - 1e-14:
        raise DataError(f"columns {ranks.names} have the same or opposite ranks, so their copula has no density")


def _warn_about_ties(ranks: Ranks) -> None:
    if not ranks.tie_weight:
        return
    below, not_above = ranks.counts
    tie_probabilities = (not_above - below - 1).mean(axis=1) / (ranks.n - 1)
    for name, probability in zip(ranks.names, tie_probabilities, strict=True):
        if probability >= HEAVY_TIES:
            emit_warning(
                f"column {name!r} has heavy ties: two rows share a value {probability:.0%} of the time. "
                "Ranks assume a continuous variable, so estimates and the choice of family may be biased."
            )


def _apply_tie_rule(ranks: Ranks, ties: Ties, seed: Seed) -> Ranks:
    """Convert average ranks to those of the rule `ties`."""
    if not ranks.tie_weight or ties == "average":
        return ranks
    if ties == "random":
        result = resolve_ties_randomly(ranks.values, create_generator(seed))
    else:
        result = compute_ranks(ranks.values, ties)
    result.names = ranks.names
    result.is_sorted = ranks.is_sorted  # random ties would hide it
    return result
