"""Which earlier rows the filter needs for a row, arranged so that it can be vectorised.

A chain is a sequence of usable rows, which starts from the mean or after a known row: the last of as many
complete, exact and consecutive rows as the model has lags. The filter forgets geometrically, so a long chain is cut
into overlapping windows, each of which starts from the mean.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.data.indicators import IndicatorData
from dcvar.data.time_series import mark_run_ends
from dcvar.data.transitions import find_origin
from dcvar.model.measurement import mark_exact_values
from dcvar.model.spec import MeasurementSpec

RESTART_STEP_COUNT = 32  # typical steps from the mean to the first row of a run; this is defined for any Phi
MAX_GAP_RESTARTS = 16  # a gap of more restarts than this starts a run
# For each lag, the rows that a window predicts, and the earlier rows that it only conditions on. Continuous data form
# a chain only while values are missing, so their windows can be long enough to be exact to rounding error.
_INTERVAL_WINDOW = (16, 8)
_CONTINUOUS_WINDOW = (128, 128)
_ITEM_WINDOW = (24, 12)  # the items' errors make the filter forget more slowly


@dataclass(frozen=True, eq=False)
class Chains:
    """Nodes in layers. Layer l has the l-th node of each chain, with the longest chains first."""

    rows: np.ndarray  # (node,)
    step_counts: np.ndarray  # (node,): from the parent, the known row or the mean
    layer_sizes: np.ndarray
    lag_rows: np.ndarray  # (chain,): the known row that it starts from, or -1 for the mean
    end_nodes: np.ndarray  # the node of each requested row

    @property
    def layers(self) -> list[slice]:
        stops = np.cumsum(self.layer_sizes)
        return list(map(slice, stops - self.layer_sizes, stops, strict=True))


class RowLinks:
    """Each row's link to the earlier rows. Every attribute but `typical_step_count` has one entry for each row."""

    def __init__(self, series: TimeSeriesData, measurement: MeasurementSpec) -> None:
        self.rows, previous = np.arange(len(series.values)), series.previous_row
        gaps = series.grid_index - series.grid_index[previous]
        observed_gaps = gaps[(previous >= 0) & series.is_usable]
        self.typical_step_count = 2 ** int(np.log2(np.median(observed_gaps))) if observed_gaps.size else 1
        self._restart_step_count = RESTART_STEP_COUNT * self.typical_step_count
        starts_run = gaps > MAX_GAP_RESTARTS * self._restart_step_count
        self.is_exact = mark_exact_values(measurement, series.values) & ~np.isnan(series.values)
        length, overlap = _CONTINUOUS_WINDOW if measurement.is_continuous else _INTERVAL_WINDOW
        if isinstance(series, IndicatorData):  # items reveal no state exactly
            starts_run, self.is_exact = series.nodes.restarts, np.zeros_like(self.is_exact)
            length, overlap = _ITEM_WINDOW
        self.previous = np.where(starts_run, -1, previous)
        has_previous = self.previous >= 0
        self.step_counts = np.where(has_previous, gaps, self._restart_step_count)

        is_exact_row = self.is_exact.all(axis=1)
        follows_exact_row = has_previous & is_exact_row[self.previous] & (self.step_counts == 1)
        self.is_known = is_exact_row & mark_run_ends(follows_exact_row, series.state_lag_count - 1)
        follows_known_row = has_previous & self.is_known[self.previous]
        self.has_exact_lag = follows_known_row & (self.step_counts == 1)

        self._usable_rows = np.flatnonzero(series.is_usable)
        self._rank = np.cumsum(series.is_usable) - series.is_usable  # the number of earlier usable rows
        self._is_continuation = has_previous & ~follows_known_row
        start_rank = np.maximum.accumulate(np.where(series.is_usable & ~self._is_continuation, self._rank, 0))
        position = np.where(self._is_continuation, self._rank - start_rank, 0)
        length, overlap = series.state_lag_count * length, series.state_lag_count * overlap
        self.depth = np.where(position < overlap, position, overlap + (position - overlap) % length)

        # Parameters vary by transition, so a row at the origin takes those of the next usable row.
        later_rows = self._usable_rows[series.grid_index[self._usable_rows] > find_origin(series)]
        self.transitions = np.maximum(self.rows, later_rows[0] if later_rows.size else 1) - 1

    def find_state_rows(self, row: int, lag_count: int) -> np.ndarray:
        """Return the row of each step in the state at `row`, latest first; within a gap, the row after that gap."""
        rows, step_count = [row], 0  # the steps from the last of `rows` to `row`
        for lag in range(1, lag_count):
            last = rows[-1]
            if self.previous[last] >= 0 and step_count + self.step_counts[last] == lag:
                last, step_count = int(self.previous[last]), lag
            rows.append(last)
        return np.array(rows)

    def build_chains(self, rows: np.ndarray, depth: np.ndarray) -> Chains:
        """Return the chains in which each of these usable rows follows `depth` others."""
        start_rank, chain_of_row = np.unique(self._rank[rows] - depth, return_inverse=True)
        lengths = np.zeros(len(start_rank), int)
        np.maximum.at(lengths, chain_of_row, depth + 1)
        order = np.argsort(-lengths, kind="stable")
        layer_sizes = np.cumsum(np.bincount(lengths)[::-1])[::-1][1:]
        node_ranks = [start_rank[order[:size]] + layer for layer, size in enumerate(layer_sizes)]
        node_rows = self._usable_rows[np.concatenate(node_ranks)]

        first_rows = node_rows[: len(order)]
        starts_window = self._is_continuation[first_rows]
        step_counts = self.step_counts[node_rows]
        step_counts[np.flatnonzero(starts_window)] = self._restart_step_count
        layer_starts = np.cumsum(layer_sizes) - layer_sizes
        return Chains(
            rows=node_rows,
            step_counts=step_counts,
            layer_sizes=layer_sizes,
            lag_rows=np.where(starts_window, -1, self.previous[first_rows]),
            end_nodes=layer_starts[depth] + np.argsort(order)[chain_of_row],
        )


_LINKS: WeakKeyDictionary[TimeSeriesData, dict[MeasurementSpec, RowLinks]] = WeakKeyDictionary()


def get_row_links(series: TimeSeriesData, measurement: MeasurementSpec) -> RowLinks:
    """Results are computed in many blocks, so the links are kept for as long as the series."""
    by_measurement = _LINKS.setdefault(series, {})
    if measurement not in by_measurement:
        by_measurement[measurement] = RowLinks(series, measurement)
    return by_measurement[measurement]
