"""The variables in time order, with the mask of the transitions that enter a likelihood."""

from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar.data import describe, roles
from dcvar.data.categories import compute_category_numbers
from dcvar.data.columns import Code, mask_missing_values, read_values, validate_later_rows
from dcvar.data.covariates import Covariates, LevelShift
from dcvar.data.diary import to_day_numbers
from dcvar.data.future_covariates import match_future_rows
from dcvar.data.screening import validate_variation
from dcvar.data.seasons import Season
from dcvar.data.table import as_table, get_column, validate_row_count
from dcvar.data.time_grid import Layout, TimeGrid
from dcvar.errors import DataError, validate_integer

MIN_TRANSITIONS = 5  # with fewer, three coefficients for each variable leave collinear residuals
MAX_VARIABLES, MAX_LAGS = 12, 5
MAX_HORIZON = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class TimeSeriesData:
    """T rows in time order and the T - 1 transitions between them: transition t leads from row t to row t + 1."""

    names: tuple[Hashable, ...]
    values: np.ndarray  # (T, variable) in the data's units, NaN where missing
    center: np.ndarray  # (variable,)
    scale: np.ndarray  # (variable,)
    standardize: bool
    grid_index: np.ndarray  # (T,) on the time grid, from 0
    grid_shift: np.ndarray  # (T,) the steps by which `step` moved each row from the interval of its time
    is_consecutive: np.ndarray  # (T - 1,) false across a diary's night, even if that is a single step
    is_held_out: np.ndarray  # (T - 1,)
    labels: pd.DataFrame  # "time", and a diary's "period", "day" and "beep"
    time_name: str
    grid: TimeGrid
    covariates: Covariates
    mean_covariates: Covariates
    rows: np.ndarray  # (T,) positions in the user's table; -1 for a future row
    table_length: int
    dropped: int  # the number of that table's rows that have no time
    table: pd.DataFrame | None  # neither saved nor pickled: its other columns and its index may be private
    categories: tuple[tuple, ...] = ((), ())  # of each variable that came as an ordered categorical
    na_values: tuple[tuple[Hashable, tuple[Code, ...]], ...] = ()  # (column, its declared codes)
    data_warnings: tuple[str, ...] = ()  # the messages of the DataWarnings that were issued for it
    lag_count: int = 1  # of the VAR, which decides the rows that its likelihood can include

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may leave the process, so it has neither the table nor any cached property."""
        return self.get_fields() | {"table": None}

    # By default both kinds of copy would go through `__getstate__`, and lose the table.
    def __copy__(self) -> Self:
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, **{name: deepcopy(value, memo) for name, value in self.get_fields().items()})

    def __repr__(self) -> str:
        return f"<Series of {describe.join_phrases(map(repr, self.names))}. {self.account()}>"

    @property
    def state_lag_count(self) -> int:
        """The number of rows in the VAR's state. A model without lags has one lag whose coefficients are zero."""
        return max(self.lag_count, 1)

    @property
    def initial_row_count(self) -> int:
        """The number of leading usable rows on which a likelihood that bridges gaps conditions."""
        return self.state_lag_count

    @property
    def min_transition_count(self) -> int:
        """With fewer transitions, the least-squares residuals are collinear."""
        return max(MIN_TRANSITIONS, len(self.names) * (self.lag_count + 1) + 1)

    @cached_property
    def y(self) -> np.ndarray:
        """The values on the fit's scale, with shape (T, variable)."""
        return (self.values - self.center) / self.scale

    @cached_property
    def is_usable(self) -> np.ndarray:
        """The rows that carry information about the process: those with a value and all their mean covariates."""
        return ~np.isnan(self.values).all(axis=1) & self.mean_covariates.is_complete

    @cached_property
    def previous_row(self) -> np.ndarray:
        """For each row, the last usable row before it in the same run, or -1.

        A run ends with a diary's day or period, and with a panel's group.
        """
        rows = np.arange(len(self.values))
        is_break = np.any([self.crosses_night, *self.get_break_masks().values()], axis=0)
        run_start = np.maximum.accumulate(np.where(np.append(True, is_break), rows, 0))
        last_usable = np.maximum.accumulate(np.where(self.is_usable, rows, -1))
        previous = np.append(-1, last_usable[:-1])
        return np.where(previous >= run_start, previous, -1)

    @cached_property
    def has_covariates(self) -> np.ndarray:
        """The transitions whose later row has all its covariates."""
        return (self.covariates.is_complete & self.mean_covariates.is_complete)[1:]

    @cached_property
    def has_observed_lag(self) -> np.ndarray:
        """The transitions whose later row directly follows `state_lag_count` complete and consecutive rows."""
        is_complete = ~np.isnan(self.values).any(axis=1) & self.mean_covariates.is_complete
        return mark_run_ends(self.is_consecutive & is_complete[:-1], self.state_lag_count)

    @cached_property
    def is_predictable(self) -> np.ndarray:
        """The transitions whose later row has a prediction from the earlier rows, whether or not it was observed."""
        if self.grid.bridges_gaps:
            return (np.cumsum(self.is_usable)[:-1] >= self.initial_row_count) & self.has_covariates
        return self.has_observed_lag & self.has_covariates

    @cached_property
    def in_likelihood(self) -> np.ndarray:
        """The transitions that enter the likelihood."""
        return self.is_predictable & ~np.isnan(self.values[1:]).all(axis=1) & ~self.is_held_out

    @property
    def is_linked(self) -> np.ndarray:
        """The transitions in the likelihood whose later row has a `previous_row`. Only these inform Phi."""
        return self.in_likelihood & (self.previous_row[1:] >= 0)

    @property
    def layout(self) -> Layout:
        return Layout(self.labels, self.grid_index, self.is_consecutive, self.grid_shift)

    @property
    def crosses_night(self) -> np.ndarray:
        """The transitions from one diary day to another."""
        if "day" not in self.labels:
            return np.zeros_like(self.is_consecutive)
        days = self.labels.filter(["period"]).assign(day=to_day_numbers(self.labels["day"])).to_numpy()
        return ~self.is_consecutive & (days[1:] != days[:-1]).any(axis=1)

    @property
    def elapsed_steps(self) -> np.ndarray:
        """The grid steps from the first row to each row, which a trend counts."""
        return self.grid_index - self.grid_index[0]

    @property
    def n_transitions(self) -> int:
        """The number of pairs of adjacent rows in the likelihood."""
        return int((self.in_likelihood & self.has_observed_lag).sum())

    @property
    def n_observations(self) -> int:
        """The number of rows in the likelihood."""
        return int(self.in_likelihood.sum())

    def account(self) -> str:
        """Describe how the table was read.

        Returns
        -------
        str
            The time grid, how many of the table's rows are in the likelihood, and why the others are not. With
            gaps="break" or "join", it counts the transitions between successive rows instead.
        """
        return describe.format_summary(self)

    def find_previous_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return (row, lag): the last `state_lag_count` usable rows before each of `rows` in its run, or -1."""
        columns = [self.previous_row[rows]]
        while len(columns) < self.state_lag_count:
            columns.append(np.where(columns[-1] < 0, -1, self.previous_row[columns[-1]]))
        return np.column_stack(columns)

    def get_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_base_series(self) -> TimeSeriesData:
        """Return a copy without the fields of any subclass."""
        return TimeSeriesData(**{field.name: getattr(self, field.name) for field in fields(TimeSeriesData)})

    def get_break_masks(self) -> dict[str, np.ndarray]:
        """Return, by reason, the transitions whose rows are not consecutive whatever their times."""
        return {}

    def sort_by_time(self, transition_index: np.ndarray) -> np.ndarray:
        """Return ascending transition indices in the order of their times."""
        return transition_index

    def list_columns(self) -> list[tuple[Hashable, np.ndarray]]:
        """Return the name and the unscaled values of the variables, and then of each covariate."""
        names = (*self.names, *self.covariates.names, *self.mean_covariates.names)
        return list(zip(names, [*self.values.T, *self.covariates.raw.T, *self.mean_covariates.raw.T], strict=True))

    def get_declared_levels(self, variable: int) -> np.ndarray:
        """Return the numbers of an ordered categorical's categories; empty for any other column."""
        return compute_category_numbers(self.categories[variable])

    def rescale_values(self) -> Self:
        """Validate that the rows suffice for a fit, and return a copy that is scaled by them."""
        for name, column in self.list_columns():
            if np.isnan(column).all():
                raise DataError(f"column {name!r} is empty; choose another, or check how the table was read.")
        if (self.is_linked & ~np.isnan(self.values[1:]).any(axis=1)).sum() < self.min_transition_count:
            raise DataError(describe.describe_short_series(self.grid, self.min_transition_count, self.account()))
        validate_variation(self.names, self.values[1:][self.in_likelihood])
        is_outcome = np.append(False, self.in_likelihood)
        is_lag = np.isin(np.arange(len(self.values)), self.find_previous_rows(np.flatnonzero(is_outcome)))
        return replace(
            self,
            center=np.nanmean(self.values, axis=0) if self.standardize else self.center,
            scale=np.nanstd(self.values, axis=0, ddof=1) if self.standardize else self.scale,
            covariates=self.covariates.rescale_values(is_outcome),
            mean_covariates=self.mean_covariates.rescale_values(is_outcome | is_lag),
        )

    def add_mean_terms(
        self, *, season: Season | None = None, shifts: Sequence[LevelShift] = (), trend: bool = False
    ) -> Self:
        """Return a copy whose mean covariates also have that season, those level shifts, or a trend."""
        covariates = self.mean_covariates
        if season:
            covariates = covariates.add_season(season, season.build_columns(self.grid, self.labels))
        if shifts:
            covariates = covariates.add_shifts(shifts, self.grid_index)
        if trend and not covariates.trend:
            covariates = covariates.add_trend(self.elapsed_steps)
        return replace(self, mean_covariates=covariates).rescale_values()

    def copy_scaling(self, source: TimeSeriesData) -> Self:
        """Return a copy with the standardisation of `source`, so that no later row affects a prediction."""
        return replace(
            self,
            center=source.center,
            scale=source.scale,
            covariates=replace(source.covariates, raw=self.covariates.raw),
            mean_covariates=replace(source.mean_covariates, raw=self.mean_covariates.raw),
        )

    def hold_out_transitions(self, transition_index: ArrayLike) -> TimeSeriesData:
        """Return a copy whose likelihood excludes those transitions. Their rows still serve as lags."""
        is_held_out = self.is_held_out.copy()
        if np.size(transition_index):
            is_held_out[np.asarray(transition_index)] = True
        return replace(self, is_held_out=is_held_out)

    def head(self, rows: int) -> Self:
        """Select the first rows.

        Parameters
        ----------
        rows : int
            The number of rows.

        Returns
        -------
        TimeSeriesData
            Those rows, scaled without regard to any later row.
        """
        return self.select_rows(np.arange(validate_integer(rows, "rows", 1, len(self.values)))).rescale_values()

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the rows at those positions, under the same scaling."""
        return replace(
            self,
            values=self.values[rows],
            grid_index=self.grid_index[rows],
            grid_shift=self.grid_shift[rows],
            is_consecutive=(np.diff(rows) == 1) & np.append(self.is_consecutive, False)[rows[:-1]],
            is_held_out=np.append(False, self.is_held_out)[rows[1:]],
            labels=self.labels.iloc[rows].reset_index(drop=True),
            covariates=replace(self.covariates, raw=self.covariates.raw[rows]),
            mean_covariates=replace(self.mean_covariates, raw=self.mean_covariates.raw[rows]),
            rows=self.rows[rows],
        )

    def attach_table(self, table: pd.DataFrame) -> Self:
        """Return a copy that has the table from which it was read, as a pickled series does not."""
        declared = {name: codes for name, codes in self.na_values if codes and name in table.columns}
        return replace(self, table=mask_missing_values(table, list(declared), declared))

    def append_table(self, new_data: Any) -> TimeSeriesData:
        """Append a table's later rows, under the same grid, scaling and covariate levels."""
        table = as_table(new_data)
        validate_row_count(len(self.values) + len(table))
        if not hasattr(new_data, "columns") and table.columns.equals(pd.RangeIndex(len(self.names))):
            table.columns = pd.Index(self.names, tupleize_cols=False)
        table = self.mask_covariates(self.mask_variables(table, self.names, self.values, self.categories))
        values = read_values(table, self.names, self.categories)
        if not self.grid.columns and not self.grid.join:
            roles.validate_consecutive_rows(table, self.names)
        elif not self.grid.columns:
            covariate_names = self.covariates.columns + self.mean_covariates.columns
            roles.validate_row_order(table, self.names + covariate_names)
        if not self.grid.columns and np.array_equal(values[: len(self.values)], self.values, equal_nan=True):
            raise DataError("the new table begins with the rows already seen; pass only the later rows.")
        is_observed = ~np.isnan(values).all(axis=1)
        rows, labels = self.grid.read_labels(table, is_observed, self.labels)
        rows, labels = self.grid.drop_holidays(rows, labels, is_observed)
        layout = self.grid.append_layout(self.layout, labels)
        combined = None
        if self.table is not None:
            combined = pd.concat([_drop_repeated_columns(self.table), _drop_repeated_columns(table)])
        return replace(
            self._append_rows(layout, values[rows], table.iloc[rows], self.table_length + rows),
            table_length=self.table_length + len(table),
            dropped=self.dropped + len(table) - len(rows),
            table=combined,
        )

    def append_future_rows(self, h: int, covariates: Any = None) -> TimeSeriesData:
        """Append `h` empty rows at the next grid indices; `covariates` is a table of their covariate values.

        Where future times cannot be known, as with gaps="join", every row is labelled by its steps from the
        last observed one.
        """
        validate_integer(h, "the horizon h", 1, MAX_HORIZON)
        covariate_names = list(dict.fromkeys(self.covariates.columns + self.mean_covariates.columns))
        table = as_table(covariates) if covariate_names and covariates is not None else pd.DataFrame()
        future_labels = self.grid.build_future_labels(self.layout, h)
        if covariate_names:
            table = match_future_rows(table, covariate_names, self.grid, self.labels, future_labels, h)
            table = self.mask_covariates(table)
        if covariates is not None and not covariate_names:
            raise DataError("the model has no covariate columns, so leave out covariates=.")
        past = self
        if future_labels is None:
            steps = pd.DataFrame({"time": self.grid_index - self.grid_index[-1]})
            name = f"steps after {describe.format_time(self, -1)}"
            grid = TimeGrid(("time",), bridges_gaps=self.grid.bridges_gaps)
            past = replace(self, labels=steps, time_name=name, grid=grid, grid_shift=np.zeros_like(self.grid_shift))
            future_labels = pd.DataFrame({"time": np.arange(1, h + 1)})
        layout = past.grid.append_future_layout(past.layout, future_labels)
        extended = past._append_rows(layout, np.full((h, len(self.names)), np.nan), table, np.full(h, -1))
        has_covariates = (extended.covariates.is_complete & extended.mean_covariates.is_complete)[-h:]
        if not has_covariates.all():
            raise DataError(
                f"future values of {covariate_names} are missing at step {has_covariates.argmin() + 1}; fill them in."
            )
        return extended

    def mask_variables(
        self, table: pd.DataFrame, names: tuple[Hashable, ...], fitted: np.ndarray, categories: tuple
    ) -> pd.DataFrame:
        """Apply `na_values` to the columns `names` of later rows, and reject codes that `fitted` lacks."""
        declared = dict(self.na_values)
        table = mask_missing_values(table, [name for name in names if name in declared], declared)
        for name, fitted_values, variable_categories in zip(names, fitted.T, categories, strict=True):
            if not variable_categories:
                validate_later_rows(get_column(table, name), fitted_values, declared)
        return table

    def mask_covariates(self, table: pd.DataFrame) -> pd.DataFrame:
        """Apply `na_values` to the covariates of later rows, and reject new codes."""
        declared = dict(self.na_values)
        for block in (self.covariates, self.mean_covariates):
            table = mask_missing_values(table, [name for name in block.columns if name in declared], declared)
            for name, fitted_values in block.get_numeric_columns().items():
                validate_later_rows(get_column(table, name), fitted_values, declared, is_covariate=True)
        return table

    def add_data_warnings(self, messages: Iterable[str]) -> Self:
        """Return a copy that also has those warning messages."""
        return replace(self, data_warnings=tuple(dict.fromkeys((*self.data_warnings, *messages))))

    def _append_rows(self, layout: Layout, values: np.ndarray, table: pd.DataFrame, rows: np.ndarray) -> TimeSeriesData:
        grid_index = layout.grid_index[len(self.grid_index) :]
        if self.mean_covariates.trend:  # in a unit's later period the trend does not start at zero
            grid_index = grid_index + self.mean_covariates.raw[0, -1]
        season_columns = None
        if season := self.mean_covariates.season:
            season_columns = season.build_columns(self.grid, layout.labels.iloc[len(self.labels) :])
        return replace(
            self,
            values=np.vstack([self.values, values]),
            grid_index=layout.grid_index,
            grid_shift=layout.grid_shift,
            is_consecutive=np.append(self.is_consecutive, layout.is_consecutive[len(self.is_consecutive) :]),
            is_held_out=np.append(self.is_held_out, np.zeros(len(values), bool)),
            labels=layout.labels,
            covariates=self.covariates.append_rows(table, grid_index),
            mean_covariates=self.mean_covariates.append_rows(table, grid_index, season_columns),
            rows=np.append(self.rows, rows),
        )

    def read_column(self, by: Any) -> pd.Series:
        """Return a column of the user's table in time order. `by` is its name, or has one value for each row."""
        if isinstance(by, Hashable):
            if self.table is None:
                raise DataError(
                    f"a saved or pickled fit keeps no other column of its table; pass the values, as in table[{by!r}]."
                )
            by = get_column(self.table, by)
        if np.ndim(by) != 1 or len(by) != self.table_length:
            raise DataError(
                f"give a column's name, or one value for each of the table's {self.table_length:,} rows; "
                f"got shape {np.shape(by)}."
            )
        if isinstance(by, pd.Series) and self.table is not None:
            index = self.table.index
            if index.is_unique and by.index.is_unique and index.isin(by.index).all():
                by = by.reindex(index)
        return pd.Series(by).reset_index(drop=True).reindex(self.rows).reset_index(drop=True)

    def describe_differences(self, other: TimeSeriesData) -> list[str]:
        """Describe how two likelihoods differ in the rows that they score, or in the rows that predict those."""
        return describe.describe_differences(self, other)


def mark_run_ends(mask: np.ndarray, length: int) -> np.ndarray:
    """Return where `mask` is true at an index and at the `length` - 1 indices before it."""
    indices = np.arange(len(mask))
    last_false = np.maximum.accumulate(np.where(mask, -1, indices))
    return indices - last_false >= length


def _drop_repeated_columns(table: pd.DataFrame) -> pd.DataFrame:
    """pandas cannot concatenate tables in which a column's name repeats."""
    return table.loc[:, ~table.columns.duplicated(keep=False)]
