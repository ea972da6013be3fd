"""A series of two latent variables' items, and the steps that the latent process takes between its rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from dcvar.data import describe
from dcvar.data.columns import read_values
from dcvar.data.table import as_table
from dcvar.data.time_series import TimeSeriesData

# The model has no transition across a night, so a simulated process takes this many steps to become
# independent of the previous row. Under gaps="bridge", a gap of more typical intervals than this starts a run.
BURN_IN_STEPS = 30
MAX_ITEMS = 60
MAX_BRIDGED_STEPS = 10  # between two observed rows of one run, unless gaps="bridge"
_MAX_NODES_PER_ROW = 20


class Item(NamedTuple):
    name: Hashable
    variable: int
    center: float
    scale: float
    weight: float  # an approximate loading on the fit's scale, which defines the scores
    categories: tuple = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndicatorData(TimeSeriesData):
    """Its `values` are scores: least-squares estimates of the latent variables from each row alone.

    They serve the checks and the plots. The likelihood is of the items.
    """

    items: tuple[Item, ...]  # the first variable's come first
    table_responses: np.ndarray  # (row of the user's table, item); `rows` indexes it, so it is never sliced

    def get_item_values(self, attribute: str) -> np.ndarray:
        return np.array([getattr(item, attribute) for item in self.items])

    @property
    def item_names(self) -> list[Hashable]:
        return [item.name for item in self.items]

    @cached_property
    def responses(self) -> np.ndarray:
        """(T, item) in the data's units, NaN where missing."""
        return np.where(self.rows[:, None] < 0, np.nan, self.table_responses[self.rows])

    @cached_property
    def standardized(self) -> np.ndarray:
        return (self.responses - self.get_item_values("center")) / self.get_item_values("scale")

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self)

    @cached_property
    def is_predictable(self) -> np.ndarray:
        if self.grid.bridges_gaps:
            return np.logical_or.accumulate(self.nodes.is_observed)[:-1]
        return ~self.nodes.restarts[1:]

    @property
    def n_transitions(self) -> int:
        """The rows in the likelihood that follow another in their run. Each is one step after a latent state."""
        return int((self.in_likelihood & ~self.nodes.restarts[1:]).sum())

    def rescale_values(self) -> Self:
        """Fixed loadings and error SDs are tied to the scaling, so it stays."""
        self.to_base_series().rescale_values()
        return self

    def append_table(self, new_data: Any) -> TimeSeriesData:
        names, categories = tuple(self.item_names), tuple(item.categories for item in self.items)
        table = self.mask_variables(as_table(new_data), names, self.table_responses, categories)
        responses = read_values(table, names, categories)
        values = self.center + self.scale * compute_item_scores(self.items, responses)
        extended = super().append_table(replace_items_with_scores(table, self.item_names, self.names, values))
        assert isinstance(extended, IndicatorData)
        return replace(extended, table_responses=np.vstack([self.table_responses, responses]))

    def account(self) -> str:
        text = describe.format_row_summary(self)
        responses = self.responses[self.nodes.is_observed]
        if missing_count := int(np.isnan(responses).sum()):
            text += f" {missing_count:,} of the observed rows' {responses.size:,} items are missing."
        return text

    def describe_differences(self, other: TimeSeriesData) -> list[str]:
        if not isinstance(other, IndicatorData):
            return [f"one gives the density of the items {self.item_names}, the other of {list(other.names)}"]
        if set(self.item_names) != set(other.item_names):
            return [f"one is of the items {self.item_names} and the other of {other.item_names}"]
        if self.n_observations != other.n_observations:
            return [f"one uses {self.n_observations:,} rows and the other {other.n_observations:,}"]
        item_order = [other.item_names.index(name) for name in self.item_names]
        responses = describe.stack_scored_rows(self, self.responses)
        other_responses = describe.stack_scored_rows(other, other.responses[:, item_order])
        is_mismatch = ~np.isclose(responses, other_responses, rtol=1e-12, atol=0, equal_nan=True).all(axis=2)
        return describe.describe_mismatches(self, is_mismatch, "rows")


class Nodes:
    """The states of the latent process: one at each row, and one at each absent grid index of a short gap.

    The process restarts after a night, and at an observed row that follows a long gap. A row with no responses
    and an absent row therefore give the same likelihood.

    Attributes
    ----------
    is_observed, restarts : (row,) whether it has a response, and whether a run starts at it.
    step_counts : (row,) the steps from the previous row; 1 at a restart.
    run_count : the number of runs that start at an observed row.
    typical_step_count : the median number of steps between a day's observed rows.
    row : (node,) the row that each node is at, or leads to.
    node_of_row : (row,).
    is_restart : (node,).
    is_needed : (node,) the likelihood needs a run only up to its last observed row.
    transition_index : (node,) each step takes the parameters of the observed row that it leads to.
    """

    def __init__(self, series: IndicatorData) -> None:
        grid_index = series.grid_index
        rows = np.arange(len(grid_index))
        self.is_observed = is_observed = np.isfinite(series.responses).any(axis=1)
        starts_day = np.append(True, series.crosses_night)
        day_start_row = np.maximum.accumulate(np.where(starts_day, rows, 0))
        last_observed_row = np.maximum.accumulate(np.where(is_observed, rows, -1))
        previous_observed_row = np.append(-1, last_observed_row[:-1])
        gaps = grid_index - grid_index[previous_observed_row]
        is_same_day = previous_observed_row >= day_start_row
        observed_gaps = gaps[is_same_day & is_observed]
        self.typical_step_count = int(np.median(observed_gaps)) if observed_gaps.size else 1
        max_gap, max_step_count = MAX_BRIDGED_STEPS, BURN_IN_STEPS
        if series.grid.bridges_gaps:
            max_gap = max_step_count = BURN_IN_STEPS * self.typical_step_count
        is_linked = is_same_day & (gaps <= max_gap)
        self.restarts = starts_day | (is_observed & ~is_linked)
        self.run_count = int((self.restarts & is_observed).sum())

        self.step_counts = np.where(self.restarts, 1, np.minimum(np.diff(grid_index, prepend=0), max_step_count))
        self.row = np.repeat(rows, self.step_counts)
        self.node_of_row = np.cumsum(self.step_counts) - 1
        self.is_restart = self.restarts[self.row]

        next_observed_row = np.minimum.accumulate(np.where(is_observed, rows, rows[-1])[::-1])[::-1]
        run_index = np.cumsum(self.restarts)
        is_needed = is_observed[next_observed_row] & (run_index[next_observed_row] == run_index)
        self.is_needed = is_needed[self.row]
        parameter_row = np.where(is_needed, next_observed_row, rows)
        self.transition_index = np.maximum(parameter_row[self.row] - 1, 0)

    def __len__(self) -> int:
        return len(self.row)

    @property
    def is_sparse(self) -> bool:
        """Whether so few nodes are observed that composing the steps across the gaps is the faster filter."""
        return bool(self.is_needed.sum() > _MAX_NODES_PER_ROW * self.is_observed.sum())

    def expand_rows(self, values: np.ndarray) -> np.ndarray:
        """Convert an array (row, ...) to (node, ...), with NaN between the rows."""
        expanded = np.full((len(self), *values.shape[1:]), np.nan)
        expanded[self.node_of_row] = values
        return expanded


def compute_score_weights(items: tuple[Item, ...], is_observed: np.ndarray) -> np.ndarray:
    """Return the weights (row, variable, item) that turn standardised responses into scores; 0 where missing."""
    loadings = np.array([[item.weight if item.variable == variable else 0.0 for item in items] for variable in (0, 1)])
    weights = is_observed[:, None] * loadings
    return weights / np.maximum((weights**2).sum(axis=-1, keepdims=True), 1e-300)


def compute_item_scores(items: tuple[Item, ...], responses: np.ndarray) -> np.ndarray:
    """Return the scores (row, variable) on the fit's scale, from responses in the data's units."""
    standardized = (responses - [item.center for item in items]) / [item.scale for item in items]
    weights = compute_score_weights(items, np.isfinite(responses))
    scores = np.vecdot(weights, np.nan_to_num(standardized)[:, None])
    return np.where(weights.any(axis=-1), scores, np.nan)


def replace_items_with_scores(
    table: pd.DataFrame, item_names: list[Hashable], latent_names: tuple[Hashable, ...], scores: np.ndarray
) -> pd.DataFrame:
    """The items are dropped because their names might be mistaken for those of a day or an id."""
    table = table.drop(columns=[*item_names, *latent_names], errors="ignore")
    for name, column in zip(latent_names, scores.T, strict=True):
        table[name] = column
    return table
