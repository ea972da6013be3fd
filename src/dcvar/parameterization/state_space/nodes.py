"""A series as the nodes of Stan's filter: the data of data/filter.stan and its design and intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError
from dcvar.measurement.probability import INFINITE_SCORE
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.chains import get_row_links
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData

# Stan's thresholds begin with the two open ends, and its intervals with the whole line between them.
_OPEN_ENDS = (-INFINITE_SCORE, INFINITE_SCORE)
_RANK_TOLERANCE = 1e-10
_MAX_FILTER_SIZE = 10**6  # near this, one gradient has over a million vector operations, and a fit takes hours


class Nodes:
    """The rows in the likelihood, and the earlier rows that their lags depend on."""

    def __init__(self, spec: ModelSpec, series: TimeSeriesData) -> None:
        self.spec, self.series = spec, series
        self.links = get_row_links(series, spec.measurement)
        scored_rows = np.flatnonzero(series.in_likelihood) + 1
        self.chains = self.links.build_chains(scored_rows, self.links.depth[scored_rows])
        self.transitions = self.links.transitions[self.chains.rows]  # whose parameters each node has

    def build_stan_data(
        self,
        node_set: np.ndarray,
        set_count: int,
        threshold_maps: Sequence[Thresholds],
        offsets: np.ndarray,
        *,
        separates_complete_nodes: bool = False,
    ) -> StanData:
        """`node_set` is each node's parameter set. `offsets` (row, variable) are subtracted from the latent values.

        With `separates_complete_nodes`, the exact rows with exact lags bypass the filter, which then has steps only
        for the parameter sets that it needs. Otherwise it has all rows, and a step for each of the `set_count` sets.
        """
        spec, series, chains = self.spec, self.series, self.chains
        design, lag_design = self._build_designs(offsets)
        is_exact = self.links.is_exact[chains.rows]
        is_interval = ~is_exact & ~np.isnan(series.values[chains.rows])
        has_exact_lag = self.links.has_exact_lag[chains.rows] & (chains.step_counts == 1)
        is_complete = separates_complete_nodes & has_exact_lag & is_exact.all(axis=1)

        weights, chain_count = np.ones(len(design)), len(lag_design)
        if self._has_sufficient_statistics():
            is_leaf = np.arange(chain_count) >= np.append(chains.layer_sizes, 0)[1]
            leaves = np.flatnonzero(is_leaf & ~is_interval[:chain_count].any(axis=1))
            keys = np.column_stack([node_set, chains.step_counts, is_complete, is_exact])
            _compress_rows(design, lag_design, weights, leaves, keys[leaves])

        # Stan's nodes are the filtered ones and then the complete ones. Only a chain of one node is ever left out.
        filtered, complete = np.flatnonzero((weights > 0) & ~is_complete), np.flatnonzero((weights > 0) & is_complete)
        nodes = np.concatenate([filtered, complete])
        first_nodes = nodes[nodes < chain_count]
        positions = np.full(len(design), -1)
        positions[nodes] = np.arange(len(nodes))
        is_retained: np.ndarray = weights[chains.end_nodes] > 0
        retained_nodes: np.ndarray = chains.end_nodes[is_retained]
        scored_nodes = positions[retained_nodes]

        step_sets = np.arange(set_count)
        if separates_complete_nodes:
            step_sets = np.unique(node_set[filtered]) if filtered.size else step_sets[:1]
        step_index = np.searchsorted(step_sets, node_set[filtered])
        data, node_step = build_step_data(step_index, len(step_sets), chains.step_counts[filtered])
        node_rows: np.ndarray = chains.rows[nodes]
        data |= build_interval_data(threshold_maps, series.y[node_rows], is_interval[nodes])
        lag_blocks = np.hsplit(lag_design[first_nodes], series.state_lag_count)
        filtered_chain_count = len(first_nodes) - len(complete)
        has_varying_means = bool(spec.mean.varying_means)
        parents: np.ndarray = self._find_parents()[filtered]
        return data | {
            "node_count": len(nodes),
            "filtered_count": len(filtered),
            "complete_count": len(complete),
            "chain_count": filtered_chain_count,
            "layer_count": len(chains.layer_sizes),
            "layer_size": [max(filtered_chain_count, 1), *chains.layer_sizes[1:]],
            "step_set": step_sets + 1,
            "node_step": np.append(node_step, np.zeros_like(complete)) + 1,
            "item_count": spec.variable_count,
            "item_order": np.add(spec.measurement.get_update_order(), 1),
            "item_variable": np.arange(spec.variable_count) + 1,
            "has_exact_values": is_exact.any(axis=0).astype(int),
            "has_intervals": is_interval.any(axis=0).astype(int),
            "is_exact": is_exact[nodes].astype(int),
            "exact_count": (is_exact * weights[:, None])[nodes],
            "scored_count": len(scored_nodes),
            "scored_node": scored_nodes + 1,
            "mean_covariate_count": series.mean_covariates.values.shape[1],
            "design": np.vstack([design[nodes], *lag_blocks]),
            "design_set": np.append(node_set[nodes], np.tile(node_set[first_nodes], len(lag_blocks))) + 1,
            "has_varying_means": int(has_varying_means),
            "parent_set": node_set[parents] + 1 if has_varying_means else [],
            "has_exact_lag": has_exact_lag[nodes].astype(int),
        }

    def _build_designs(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a row [y, 1, x] for each node, and for each chain such a row for each lag, side by side."""
        values = np.where(self.links.is_exact, self.series.y, 0) - offsets
        table = np.column_stack([values, np.ones(len(values)), self.series.mean_covariates.values])
        rows, lag_blocks = self.chains.lag_rows, []
        for _ in range(self.series.state_lag_count):
            lag_blocks.append(np.where(self.chains.lag_rows[:, None] < 0, 0, table[rows]))
            rows = self.links.previous[rows]
        return table[self.chains.rows], np.hstack(lag_blocks)

    def _has_sufficient_statistics(self) -> bool:
        """Whether the log density of exact rows with known lags is a quadratic form in those rows."""
        spec = self.spec
        is_normal = spec.margins.is_normal and spec.dependence.copula.is_gaussian
        return is_normal and spec.dependence.is_constant and not spec.random_walk_names

    def _find_parents(self) -> np.ndarray:
        """Return each node's parent. A node of the first layer is its own."""
        sizes = self.chains.layer_sizes
        return np.arange(sizes.sum()) - np.repeat(np.append(0, sizes[:-1]), sizes)


def require_feasible_filter(spec: ModelSpec, series: TimeSeriesData) -> None:
    """Refuse a filter that is too large. Each layer and each stage of a gap costs the cube of the state's size."""
    links, rows = get_row_links(series, spec.measurement), np.flatnonzero(series.in_likelihood) + 1
    pass_count = links.depth[rows].max() + 1 + np.ceil(np.log2(links.step_counts[rows].max()))
    state_size = spec.variable_count * series.state_lag_count
    if pass_count * state_size**3 > _MAX_FILTER_SIZE:
        remedy = 'pass gaps="break"' if spec.measurement.is_continuous else 'pass measurement="continuous"'
        raise DataError(
            f"with {spec.variable_count} variables and lags={spec.lag_count}, these data have too many lags that are "
            f"missing, ordinal or censored to integrate out. Use fewer lags or variables, or {remedy}."
        )


def build_step_data(node_set: np.ndarray, set_count: int, step_counts: np.ndarray) -> tuple[StanData, np.ndarray]:
    """Return the schedule by which Stan composes k steps from k // 2 and the rest, and each node's entry in it."""

    def split_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, sets = np.divmod(keys, set_count)
        return counts // 2 * set_count + sets, (counts - counts // 2) * set_count + sets

    # Sorted by this key, the single steps come first, and every step follows its parts.
    node_keys = step_counts * set_count + node_set
    keys, pending = set_count + np.arange(set_count), np.unique(node_keys)
    while (pending := np.setdiff1d(pending, keys)).size:
        keys, pending = np.union1d(keys, pending), np.concatenate(split_keys(pending))
    first, second = (np.searchsorted(keys, part) + 1 for part in split_keys(keys[set_count:]))
    _, stage_sizes = np.unique(np.ceil(np.log2(keys[set_count:] // set_count)), return_counts=True)
    data = {
        "set_count": set_count,
        "stage_count": len(stage_sizes),
        "stage_size": stage_sizes,
        "first_step": first,
        "second_step": second,
    }
    return data, np.searchsorted(keys, node_keys)


def build_interval_data(threshold_maps: Sequence[Thresholds], y: np.ndarray, is_interval: np.ndarray) -> StanData:
    """Return the thresholds, and the interval of each response in `y` (node, item). Continuous data have no maps."""
    interval_index = np.zeros(y.T.shape, int)
    lower, upper, threshold_count = [0], [1], len(_OPEN_ENDS)
    for item, thresholds in enumerate(threshold_maps):
        interval_index[item] = np.where(is_interval[:, item], len(lower) + thresholds.find_intervals(y[:, item]), 0)
        positions = range(threshold_count, threshold_count + len(thresholds.center))
        lower += [0, *positions]
        upper += [*positions, 1]
        threshold_count += len(positions)

    # Stan computes the thresholds as center + (offset @ gaps) / (slope @ gaps).
    centers = [np.full(len(item.center), item.pivot) if item.count else item.center for item in threshold_maps]
    open_rows = np.empty((len(_OPEN_ENDS), 0))
    basis = block_diag(np.empty((0, 0)), *(item.basis for item in threshold_maps))
    slope = block_diag(open_rows, *(np.tile(item.slope, (len(item.center), 1)) for item in threshold_maps))
    return {
        "interval_index": interval_index + 1,
        "interval_count": len(lower),
        "lower_threshold": np.add(lower, 1),
        "upper_threshold": np.add(upper, 1),
        "threshold_count": threshold_count,
        "gap_count": basis.shape[0],
        "spacing_count": basis.shape[1],
        "gap_basis": basis,
        "threshold_center": np.concatenate([_OPEN_ENDS, *centers]),
        "threshold_offset": block_diag(open_rows, *(item.offset for item in threshold_maps)),
        # A fixed threshold needs a nonzero denominator.
        "threshold_slope": np.where(slope.any(axis=1, keepdims=True), slope, 1),
    }


def _compress_rows(
    design: np.ndarray, lag_design: np.ndarray, weights: np.ndarray, nodes: np.ndarray, keys: np.ndarray
) -> None:
    """Replace the `nodes` that share a row of `keys` by the fewest rows with the same cross products, in place.

    A node's weight becomes the number of rows that it stands for, which is 0 if it is no longer needed.
    """
    for positions in pd.DataFrame(keys).groupby(list(range(keys.shape[1]))).indices.values():
        members = nodes[positions]
        _, singular_values, directions = np.linalg.svd(np.hstack([design[members], lag_design[members]]), False)
        rank = np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0])
        retained = members[:rank]
        factor = singular_values[:rank, None] * directions[:rank]
        design[retained], lag_design[retained] = np.hsplit(factor, [design.shape[1]])
        weights[members] = 0
        weights[retained] = len(members) / rank
