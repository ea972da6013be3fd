"""The rows of many units as one `TimeSeriesData`, unit after unit."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dcvar.data.covariates import Covariates
from dcvar.data.describe import BETWEEN_UNITS, format_summary
from dcvar.data.time_series import TimeSeriesData


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Panel(TimeSeriesData):
    """A group is a unit (a person) at one value of the predictors. No row is predicted from another group.

    `grid_index` rises throughout, with a gap between units. `labels` has each row's id as "unit".
    """

    id_name: Hashable
    unit_ids: tuple[Hashable, ...]
    group_index: np.ndarray  # (T,)
    unit_of_group: np.ndarray  # (group,) ascending
    shared_grid_index: np.ndarray  # (T,) on the grid that all units share
    predictors: Covariates  # one row for each group
    condition_names: tuple[Hashable, ...]  # the predictors that change within a unit
    conditions: tuple[tuple, ...]  # their values in each group

    @cached_property
    def unit_index(self) -> np.ndarray:
        """Each row's index into `unit_ids`."""
        return self.unit_of_group[self.group_index]

    @cached_property
    def shared_times(self) -> np.ndarray:
        """The distinct values of `shared_grid_index`."""
        return np.unique(self.shared_grid_index)

    @cached_property
    def shared_time_index(self) -> np.ndarray:
        """Each row's index into `shared_times`."""
        return np.searchsorted(self.shared_times, self.shared_grid_index)

    @property
    def initial_row_count(self) -> int:
        """Every other unit's first rows are predicted from its mean, so more lags exclude no further row."""
        return 1

    @property
    def elapsed_steps(self) -> np.ndarray:
        """The count restarts in each group, so that a trend cannot absorb the difference between a unit's groups."""
        first_rows = np.unique(self.group_index, return_index=True)[1]
        return self.shared_grid_index - self.shared_grid_index[first_rows[self.group_index]]

    def account(self) -> str:
        counts = np.bincount(self.unit_index[1:][self.in_likelihood], minlength=self.unit_index[-1] + 1)
        count_range = f"{counts.min():,} to {counts.max():,}" if np.ptp(counts) else f"{counts[0]:,}"
        noun = "scored rows" if self.grid.bridges_gaps else "transitions"
        summary = format_summary(self, self.table_length - self.dropped - len(self.rows))
        return f"People: {len(self.unit_ids):,}, with {count_range} {noun} each. {summary}"

    def get_break_masks(self) -> dict[str, np.ndarray]:
        return {
            BETWEEN_UNITS: np.diff(self.unit_index) != 0,
            "where a predictor changes": np.diff(self.group_index) != 0,
        }

    def sort_by_time(self, transition_index: np.ndarray) -> np.ndarray:
        return transition_index[np.argsort(self.shared_grid_index[transition_index + 1], kind="stable")]

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(
            super().select_rows(rows),
            group_index=self.group_index[rows],
            shared_grid_index=self.shared_grid_index[rows],
        )

    def select_as_series(self, rows: np.ndarray) -> TimeSeriesData:
        """Return those rows as a single series, under the same scaling."""
        selected = self.select_rows(rows)
        return replace(
            selected.to_base_series(),
            grid_index=selected.shared_grid_index - selected.shared_grid_index[0],
            grid=self.grid.select_unit(selected.labels["unit"].iloc[0]),
            labels=selected.labels.drop(columns="unit"),
            dropped=0,
        )
