"""Build arrays and long tables that have a row for each transition."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.inference.block import Block, Conditioning
from dcvar.inference.blocks import collect_columns, iter_blocks
from dcvar.inference.lag_filter import filters_lags
from dcvar.model.conditional import build_emission
from dcvar.model.emission import Emission
from dcvar.results.fitted_model import FittedModel

Columns = dict[str, np.ndarray]
# Computes quantities of interest, each of which broadcasts to (state, transition, draw).
Quantities = Callable[[Emission], Sequence[np.ndarray]]


def get_transition_labels(series: TimeSeriesData) -> pd.DataFrame:
    """Return the labels of each transition's later row."""
    return series.labels.iloc[1:].reset_index(drop=True)


def collect_fit_columns(
    fit: FittedModel, summarize: Callable[[Block], Columns], conditioning: Conditioning | None = "smoothed"
) -> Columns:
    """Return arrays with a row for each transition of the fit, filled with each block's summary."""
    return collect_columns(iter_blocks(fit, conditioning), len(fit.series.in_likelihood), summarize)


def choose_conditioning(
    fit: FittedModel, quantities: Quantities, conditioning: Conditioning = "smoothed"
) -> Conditioning | None:
    """Return `conditioning`, or None if no quantity depends on the hidden state, which saves the recursion."""
    initial_values = quantities(build_emission(fit, slice(0, 1)))
    return conditioning if any(len(values) > 1 for values in initial_values) else None


def choose_predictive_conditioning(
    fit: FittedModel, quantities: Quantities, conditioning: Conditioning = "smoothed"
) -> Conditioning | None:
    """As `choose_conditioning`, for `Block.predictive`, whose filtered lags depend on each state's dependence too."""
    chosen = choose_conditioning(fit, quantities, conditioning)
    if chosen is None and fit.spec.dependence.is_switching and filters_lags(fit, slice(None)):
        return "predicted"
    return chosen


def stack_tables(tables: Sequence[pd.DataFrame], column: str, keys: Sequence[Hashable]) -> pd.DataFrame:
    """Concatenate `tables`, after inserting each one's key as its second column."""
    for table, key in zip(tables, keys, strict=True):
        table.insert(1, column, pd.Series([key] * len(table)), allow_duplicates=True)
    return pd.concat(tables, ignore_index=True)
