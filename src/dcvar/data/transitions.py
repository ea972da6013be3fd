"""The transitions of a series that enter the likelihood, as arrays on the standardised scale."""

import numpy as np

from dcvar.data.time_series import TimeSeriesData

_MIN_ADJACENT_SHARE = 0.25


def find_origin(series: TimeSeriesData) -> int:
    """Return the grid index of the first row that can be a lag, where random walks and hidden states start."""
    can_be_lag = series.is_usable if series.grid.bridges_gaps else np.isfinite(series.values).all(axis=1)
    return int(series.grid_index[can_be_lag.argmax()])


class TransitionData:
    """The `count` transitions at `index`, by default those in the likelihood that have an observed lag, in time order.

    Attributes
    ----------
    index : (count,) positions among all the series' transitions.
    grid_index : (count,) of each later row; `all_grid_index` has it for every transition of the series.
    outcomes : (count, variable), NaN where missing.
    lags : (count, lag, variable), latest first.
    covariates : (count, covariate), the mean covariates of the later row.
    lagged_covariates : (count, lag * covariate), those of the lags.
    complete : the positions, among these transitions, at which every outcome is observed.
    partial : for each variable, the positions at which it is observed and another is not.
    observed : for each variable, `complete` followed by its `partial`.
    """

    def __init__(self, series: TimeSeriesData, index: np.ndarray | None = None) -> None:
        self.series = series
        self.index, lag_rows = _find_lag_rows(series) if index is None else (index, _list_adjacent_rows(series, index))
        lag_rows = lag_rows[:, : series.lag_count]
        self.count = len(self.index)
        self.all_grid_index = series.grid_index[1:]
        self.grid_index = self.all_grid_index[self.index]
        self.origin = find_origin(series)

        covariates = series.mean_covariates.values
        self.outcomes = series.y[self.index + 1]
        self.lags = np.where(lag_rows[:, :, None] < 0, np.nan, series.y[lag_rows])
        if index is None:
            self.lags = np.where(np.isnan(self.lags), np.nanmean(series.y, axis=0), self.lags)
        self.covariates = covariates[self.index + 1]
        self.lagged_covariates = _flatten_lags(covariates[np.where(lag_rows < 0, self.index[:, None] + 1, lag_rows)])

        is_observed = np.isfinite(self.outcomes)
        is_complete = is_observed.all(axis=1)
        self.complete = np.flatnonzero(is_complete)
        self.partial = [np.flatnonzero(column & ~is_complete) for column in is_observed.T]
        self.observed = [np.concatenate([self.complete, partial]) for partial in self.partial]

    @property
    def flat_lags(self) -> np.ndarray:
        """(count, lag * variable)."""
        return _flatten_lags(self.lags)

    @property
    def exogenous(self) -> np.ndarray:
        """(count, column): a constant, the covariates and the lagged covariates."""
        return np.column_stack([np.ones(self.count), self.covariates, self.lagged_covariates])

    @property
    def regressors(self) -> np.ndarray:
        """(count, column): the lags, then the exogenous columns."""
        return np.column_stack([self.flat_lags, self.exogenous])


def _find_lag_rows(series: TimeSeriesData) -> tuple[np.ndarray, np.ndarray]:
    """Return the transitions in the likelihood that have observed lags, and the rows (transition, lag) of those.

    A fine grid leaves few of them with a complete later row. Initial estimates then take each row's usable
    predecessors as its lags. Those of a bivariate VAR(1) must be complete, unless that leaves too few rows, as when
    a variable is measured at every other beep. Otherwise a variable's mean replaces a missing lag.
    """
    is_complete = np.isfinite(series.values).all(axis=1)

    def count_complete_outcomes(is_selected: np.ndarray) -> int:
        return int((is_selected & is_complete[1:]).sum())

    is_adjacent, is_successive = series.in_likelihood & series.has_observed_lag, series.is_linked
    if len(series.names) == 2 and series.lag_count == 1:
        has_complete_lag = is_successive & is_complete[series.previous_row[1:]]
        if count_complete_outcomes(has_complete_lag) >= series.min_transition_count:
            is_successive = has_complete_lag
    successive_count = count_complete_outcomes(is_successive)
    min_count = min(successive_count, 2 * series.min_transition_count)
    if count_complete_outcomes(is_adjacent) >= max(_MIN_ADJACENT_SHARE * successive_count, min_count):
        adjacent = np.flatnonzero(is_adjacent)
        return adjacent, _list_adjacent_rows(series, adjacent)
    successive = np.flatnonzero(is_successive)
    return successive, series.find_previous_rows(successive + 1)


def _list_adjacent_rows(series: TimeSeriesData, index: np.ndarray) -> np.ndarray:
    """Return the rows (transition, lag) that precede each transition's later row, or -1 before the first row."""
    return np.maximum(index[:, None] - np.arange(series.state_lag_count), -1)


def _flatten_lags(values: np.ndarray) -> np.ndarray:
    count, lag_count, column_count = values.shape
    return values.reshape(count, lag_count * column_count)
