"""Items as the nodes of Stan's filter, for stan/sem_state_space.stan."""

import numpy as np

from dcvar.data.indicators import IndicatorData
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.chains import get_row_links
from dcvar.model.items import mark_exact_responses
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import StanData
from dcvar.parameterization.state_space.nodes import build_interval_data, build_step_data


def build_node_data(
    spec: ModelSpec, series: IndicatorData, is_held_out: np.ndarray, knots: np.ndarray, threshold_maps: list[Thresholds]
) -> StanData:
    """`knots` are the transitions that have a parameter set. One more set starts a run."""
    assert spec.indicators is not None
    links = get_row_links(series, spec.measurement)
    scored_rows = np.flatnonzero(series.nodes.is_observed & ~np.append(False, is_held_out))
    chains = links.build_chains(scored_rows, links.depth[scored_rows])
    starts_run = series.nodes.restarts[chains.rows]
    node_set = np.where(starts_run, len(knots), np.searchsorted(knots, chains.rows - 1, side="right") - 1)
    data, node_step = build_step_data(node_set, len(knots) + 1, np.where(starts_run, 1, chains.step_counts))

    responses = series.standardized[chains.rows]
    is_exact = mark_exact_responses(spec.indicators, series)[chains.rows]
    is_interval = ~is_exact & ~np.isnan(responses)
    data |= _build_item_intervals(threshold_maps, responses, is_interval)
    return data | {
        "node_count": len(chains.rows),
        "layer_count": len(chains.layer_sizes),
        "layer_size": chains.layer_sizes,
        "node_step": node_step + 1,
        "item_count": len(series.items),
        "item_order": np.add(spec.indicators.get_update_order(), 1),
        "item_variable": series.get_item_values("variable") + 1,
        "has_exact_values": is_exact.any(axis=0).astype(int),
        "has_intervals": is_interval.any(axis=0).astype(int),
        "is_exact": is_exact.astype(int),
        "exact_count": is_exact.astype(int),
        "exact_values": np.where(is_exact, responses, 0),
        "scored_exact_count": is_exact[chains.end_nodes].sum(axis=0),
        "scored_count": len(scored_rows),
        "scored_node": chains.end_nodes + 1,
        "prior_spacing_sd": spec.priors.threshold_sd,
        # A binary item is identified by a fixed error SD, so no latent scale needs an anchor.
        "scale_anchor_precision": np.zeros(spec.variable_count),
        "scale_anchor": np.zeros(spec.variable_count),
    }


def _build_item_intervals(threshold_maps: list[Thresholds], responses: np.ndarray, is_interval: np.ndarray) -> StanData:
    """Stan divides an interval by its item's loading, so each item gets its own copy of the whole line."""
    data = build_interval_data(threshold_maps, responses, is_interval)
    items = np.arange(responses.shape[1]) + 1
    interval_counts = [len(thresholds.center) + 1 for thresholds in threshold_maps]
    interval_item = np.repeat(items[: len(threshold_maps)], interval_counts or 0)
    return data | {
        "interval_index": np.where(is_interval.T, data["interval_index"], data["interval_count"] + items[:, None]),
        "interval_count": data["interval_count"] + len(items),
        "interval_item": np.r_[1, interval_item, items],
        "lower_threshold": np.append(data["lower_threshold"], np.full(len(items), 1)),
        "upper_threshold": np.append(data["upper_threshold"], np.full(len(items), 2)),
    }
