"""Fitted values, predictions, forecasts and replicates of latent variables and their items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data.indicators import compute_score_weights
from dcvar.inference.kalman import FilteredBlock, KalmanFilter, draw_from_moments
from dcvar.inference.latent import has_pointwise_likelihood, simulate_latent_states
from dcvar.inference.particle_filter import iter_filter_steps
from dcvar.measurement.filter import Moments
from dcvar.model.conditional import build_emission
from dcvar.model.items import get_indicator_parts, get_indicator_spec
from dcvar.model.posterior import ModelDraws
from dcvar.prediction.filtering import make_filter_rng
from dcvar.results.fitted_model import FittedModel, make_rng
from dcvar.results.latent import (
    build_long_table,
    compute_item_means,
    convert_states,
    draw_item_values,
    get_latent_states,
)
from dcvar.results.likelihood import compute_log_jacobians
from dcvar.results.quantiles import summarize_draws


def compute_latent_fitted_values(fit: FittedModel, of_items: bool) -> tuple[Sequence[Any], np.ndarray]:
    """Return the names and the posterior means (row, item or variable), given all the responses."""
    series, _ = get_indicator_parts(fit)
    states = get_latent_states(fit)
    if not of_items:
        return series.names, convert_states(series, states).mean(axis=-1)
    means = [compute_item_means(fit, states, index).mean(axis=-1) for index in range(len(series.items))]
    return series.item_names, np.column_stack(means)


def predict_latent_rows(fit: FittedModel, new_data: Any, of_items: bool, probs: Sequence[float]) -> pd.DataFrame:
    """Predict the items or the latent variables, whose `observed` values are their scores."""
    first_row, scores = 0, {}
    if new_data is not None:
        first_row = len(fit.series.grid_index)
        fit, log_density = _score_new_rows(fit, new_data)
        if has_pointwise_likelihood(fit.spec):
            scores["log_density"] = log_density
    series, _ = get_indicator_parts(fit)
    summaries = _summarize_predictions(KalmanFilter(fit), of_items, probs, first_row, make_rng(fit))
    names, observed = (series.item_names, series.responses) if of_items else (series.names, series.values)
    columns = [
        {"mean": mean, "lower": lower, "upper": upper, "observed": values} | scores
        for (mean, lower, upper), values in zip(summaries, observed[first_row:].T, strict=True)
    ]
    return build_long_table(series.labels.iloc[first_row:], names, columns)


def simulate_future_states(model: ModelDraws, row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the states (row, variable, draw) of the last `row_count` rows, which follow the fitted ones."""
    nodes = get_indicator_parts(model)[0].nodes
    first_node = nodes.node_of_row[-row_count - 1] + 1
    return simulate_latent_states(model, nodes.node_of_row[-row_count:], first_node, get_latent_states(model)[-1], rng)


def replicate_scores(fit: FittedModel, rng: np.random.Generator) -> np.ndarray:
    """Return the scores (row, variable, draw) of replicated items, with the data's missing responses."""
    series, indicators = get_indicator_parts(fit)
    states = simulate_latent_states(fit, series.nodes.node_of_row, 0, get_latent_states(fit)[0], rng)
    weights = compute_score_weights(series.items, np.isfinite(series.responses))
    if get_indicator_spec(fit).is_continuous:  # a score's error is then one normal value
        errors = np.sqrt(weights**2 @ indicators.error_sd**2) * rng.standard_normal(states.shape)
        scores = weights @ indicators.intercepts + (weights @ indicators.loadings) * states + errors
    else:
        scores = np.zeros_like(states)
        for index, item in enumerate(series.items):
            standardized = (draw_item_values(fit, states, index, rng) - item.center) / item.scale
            scores[:, item.variable] += weights[:, item.variable, index, None] * standardized
    scores[np.isnan(series.values)] = np.nan
    return convert_states(series, scores)


def _score_new_rows(fit: FittedModel, new_data: Any) -> tuple[FittedModel, np.ndarray]:
    """Return the fit with the new rows, and their log densities. Its walks are predicted from the earlier rows."""
    start, series = len(fit.series.in_likelihood), fit.series.append_table(new_data)
    paths = {name: [walk.path] for name, walk in fit.posterior.random_walks.items()}
    log_densities = []
    for step in iter_filter_steps(replace(fit, series=series), start, make_filter_rng(fit)):
        log_densities.append(step.log_density)
        for name, values in step.predicted.walks.items():
            paths[name].append(values)
    walks = {name: replace(walk, path=np.vstack(paths[name])) for name, walk in fit.posterior.random_walks.items()}
    extended = replace(fit, series=series, posterior=replace(fit.posterior, random_walks=walks))
    return extended, np.array(log_densities) - compute_log_jacobians(fit.spec, series)[start:]


def _draw_predicted_states(
    kalman: KalmanFilter, block: FilteredBlock, previous: Moments, rng: np.random.Generator
) -> np.ndarray:
    """Return (row, variable, draw) given the earlier rows. `previous` is the filtered state before the block.

    The last innovation is drawn from its exact margins, so only the lag's contribution is approximated as normal.
    """
    nodes, rows = kalman.series.nodes, np.arange(block.rows.start, block.rows.stop)
    lags = Moments(*(np.roll(values, 1, axis=-2) for values in block.filtered))
    lags.location[..., :1, :], lags.covariance[..., :1, :] = previous
    if (gaps := np.flatnonzero(nodes.step_counts[rows] > 1)).size:
        steps = kalman.build_steps(rows[gaps], nodes.step_counts[rows[gaps]] - 1)
        before_gaps = Moments(*(values[..., gaps, :] for values in lags))
        lags.location[..., gaps, :], lags.covariance[..., gaps, :] = kalman.predict_state(before_gaps, steps)

    emission = build_emission(kalman.model, kalman.transitions[rows])
    normal = rng.standard_normal(lags.location[:, 0].shape)
    innovations = emission.draw_innovations(rng, normal.shape[1:])
    locations = emission.compute_locations([list(draw_from_moments(lags, normal))])
    states = np.concatenate(locations) + np.concatenate(innovations)
    restarts = nodes.restarts[rows]
    states[:, restarts] = draw_from_moments(kalman.start, normal[:, restarts])
    return states.swapaxes(0, 1)


def _summarize_predictions(
    kalman: KalmanFilter, of_items: bool, probs: Sequence[float], first_row: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (item or variable, 3, row): the mean and the two quantiles, from `first_row` on."""
    model, series, previous = kalman.model, kalman.series, kalman.start
    summaries = np.empty((len(series.items if of_items else series.names), 3, len(series.grid_index)))
    for block in kalman:
        if block.rows.stop > first_row:
            states = _draw_predicted_states(kalman, block, previous, rng)
            means = block.predicted.location[:, 0].swapaxes(0, 1)
            for index, summary in enumerate(summaries):
                if of_items:
                    variable = series.items[index].variable
                    mean = compute_item_means(model, means, index, block.predicted.covariance[variable, variable])
                    values = draw_item_values(model, states, index, rng)
                else:
                    mean = convert_states(series, means)[:, index]
                    values = convert_states(series, states)[:, index]
                _, _, *quantiles = summarize_draws(values, probs).values()
                if of_items:  # a quantile of the draws may interpolate between two levels
                    quantiles = list(map(kalman.spec.item_scales[index].find_nearest_level, quantiles))
                summary[:, block.rows] = [mean.mean(axis=-1), *quantiles]
        previous = block.last_state
    return summaries[..., first_row:]
