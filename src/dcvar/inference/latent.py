"""The latent-variable model's predictive distributions, and simulation of its latent process."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from dcvar.data.indicators import compute_score_weights
from dcvar.errors import DataError
from dcvar.inference.block import Block
from dcvar.inference.kalman import (
    FilteredBlock,
    KalmanFilter,
    WalkValues,
    compute_initial_state,
    draw_from_moments,
)
from dcvar.inference.simulate import MAX_SIMULATED_VALUE, SIMULATION_CHUNK_LENGTH
from dcvar.measurement.filter import Moments, update_moments
from dcvar.model.conditional import build_emission
from dcvar.model.emission import Emission
from dcvar.model.items import get_indicator_parts
from dcvar.model.posterior import ModelDraws
from dcvar.model.spec import ModelSpec
from dcvar.model.support import require_bundled_likelihood

_IMPUTATION_SEED = (0, 2)  # unlike a seed that a user would pass to a simulator
_MAX_SCORE = 8.0


def has_pointwise_likelihood(spec: ModelSpec) -> bool:
    """Latent states can be integrated out under normal margins only."""
    return spec.has_bundled_likelihood and (spec.indicators is None or spec.margins.is_normal)


def require_pointwise_likelihood(spec: ModelSpec) -> None:
    require_bundled_likelihood(spec)
    if not has_pointwise_likelihood(spec):
        raise DataError(
            "LOO, LFO, PIT and residuals need each row's density with the latent states integrated out, "
            "which only normal margins allow; given its own state a row would be predicted from itself. "
            'Check this fit with ppc_test, or compare margins with method="naive".'
        )


def iter_latent_blocks(model: ModelDraws) -> Iterator[Block]:
    """Yield the Kalman filter's predictions, which are conditioned on the earlier rows only."""
    require_pointwise_likelihood(model.spec)
    kalman = KalmanFilter(model)
    return (_build_block(kalman, filtered) for filtered in kalman)


def _build_block(kalman: KalmanFilter, filtered: FilteredBlock) -> Block:
    """Return the log density of all the items, with the joint distribution of the variables' scores as `predictive`."""
    rows = slice(max(filtered.rows.start, 1), filtered.rows.stop)
    transitions, block_rows = slice(rows.start - 1, rows.stop - 1), slice(rows.start - filtered.rows.start, None)
    log_density = filtered.log_density[block_rows] + _compute_log_jacobians(kalman, rows)
    predicted = Moments(*(values[..., block_rows, :] for values in filtered.predicted))
    return Block(
        transitions,
        build_emission(kalman.model, transitions),
        precomputed_log_density=log_density[None],
        predict=partial(_predict_scores, kalman, rows, predicted),
    )


def _compute_log_jacobians(kalman: KalmanFilter, rows: slice) -> np.ndarray:
    """Return (row, 1). Callers take a density to be of the standardised variables, and subtract that Jacobian."""
    series = kalman.series
    item_log_jacobians = kalman.is_exact[rows] @ np.log(series.get_item_values("scale"))
    return (np.isfinite(series.values[rows]) @ np.log(series.scale) - item_log_jacobians)[:, None]


class LatentStateTracker:
    """Each draw's filtered `state`, which the particle filter advances from the earlier row of transition `start`."""

    def __init__(self, model: ModelDraws, start: int) -> None:
        self._kalman = KalmanFilter(model)
        self.is_observed = self._kalman.series.nodes.is_observed[1:]  # by transition
        if start:
            earlier = ModelDraws(model.spec, model.series.select_rows(np.arange(start + 1)), model.posterior)
            self.state = [block.last_state for block in KalmanFilter(earlier)][-1]
        else:
            _, self.state = self._kalman.filter_row(0, self._kalman.start, {})

    def compute_log_density(self, transition: int, walk_values: WalkValues) -> np.ndarray:
        """Return the later row's log density (1, particle, draw), on the scale of a `Block`."""
        row = transition + 1
        log_density, _ = self._kalman.filter_row(row, self.state, walk_values)
        return (log_density + _compute_log_jacobians(self._kalman, slice(row, row + 1)))[None]

    def advance_state(self, transition: int, walk_values: WalkValues) -> Moments:
        """Move to the later row under one particle for each draw, and return that state."""
        _, self.state = self._kalman.filter_row(transition + 1, self.state, walk_values)
        return self.state


def _predict_scores(kalman: KalmanFilter, rows: slice, predicted: Moments, emission: Emission) -> Emission:
    """A score is a weighted sum of items, and so is linear in its latent variable."""
    series, indicators = kalman.series, kalman.indicators
    has_score = np.isfinite(series.values[rows]).T[:, :, None]
    weights = compute_score_weights(series.items, np.isfinite(series.responses[rows])).swapaxes(0, 1)
    slope = weights @ indicators.loadings
    variance = slope**2 * np.einsum("ii...->i...", predicted.covariance) + weights**2 @ indicators.error_sd**2
    sd = np.sqrt(np.where(has_score, variance, 1))
    scores = series.y[rows].T[:, :, None]
    if not kalman.spec.is_continuous:
        imputed_scores = np.einsum("vri,ird->vrd", weights, _impute_responses(kalman, rows, predicted))
        scores = np.where(has_score, imputed_scores, np.nan)

    zero, variable_count = np.zeros((1, 1, 1)), len(sd)
    is_predictable = series.is_predictable[rows.start - 1 : rows.stop - 1, None]
    return replace(
        emission,
        intercepts=list((weights @ indicators.intercepts + slope * predicted.location[:, 0])[:, None]),
        phi=[[[zero] * variable_count] * variable_count],
        lags=[[np.where(is_predictable, 0, np.nan)] * variable_count],
        outcomes=list(scores),
        scales=list(sd[:, None]),
        z=np.arctanh(slope[0] * slope[1] * predicted.covariance[0, 1] / (sd[0] * sd[1]))[None],
    )


def _impute_responses(kalman: KalmanFilter, rows: slice, predicted: Moments) -> np.ndarray:
    """Return values (item, row, draw) that are distributed as continuous items if the model holds; 0 where missing.

    Each response's randomised PIT, given the row's earlier items, is an independent uniform. The imputed value is
    that quantile of a continuous item, given the earlier imputed values. All draws share the random numbers.
    """
    series, items = kalman.series, kalman.indicators
    stream = np.random.PCG64(_IMPUTATION_SEED).advance(rows.start * len(series.items))  # independent of the chunks
    uniforms = np.random.Generator(stream).random(series.responses[rows].shape)
    values = np.empty((len(series.items), *predicted.location.shape[2:]))
    state = imputed_state = predicted
    for index in kalman.spec.get_update_order():
        observation, uniform = kalman.observe_item(index, rows), uniforms[:, [index]]
        variable, noise_variance = observation.variable, observation.noise_variance
        mean, sd = state.location[variable, 0], np.sqrt(state.covariance[variable, variable] + noise_variance)
        lower, upper = ((end - mean) / sd for end in observation.bounds)
        score = ndtri((1 - uniform) * ndtr(lower) + uniform * ndtr(upper))
        score = np.clip(np.clip(score, -_MAX_SCORE, _MAX_SCORE), lower, upper)
        _, state = observation.update_state(state, slice(None))

        imputed_sd = np.sqrt(imputed_state.covariance[variable, variable] + noise_variance)
        value = imputed_state.location[variable, 0] + imputed_sd * score
        is_observed = np.isfinite(series.responses[rows, index, None])
        _, imputed_state = update_moments(imputed_state, variable, (value, value), is_observed, noise_variance)
        values[index] = np.where(is_observed, items.intercepts[index] + items.loadings[index] * value, 0)
    return values


def simulate_latent_states(
    model: ModelDraws, nodes: np.ndarray, first_node: int, previous: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the states (node, variable, draw) at the ascending `nodes`.

    Every node from `first_node` on is simulated, after the state `previous` (variable, draw).
    """
    grid = get_indicator_parts(model)[0].nodes
    states, end = np.empty((len(nodes), *previous.shape)), nodes[-1] + 1
    restarts = first_node + np.flatnonzero(grid.is_restart[first_node:end])
    for start, stop in pairwise(np.unique([*range(first_node, end, SIMULATION_CHUNK_LENGTH), *restarts, end])):
        simulated, offset = np.empty((stop - start, *previous.shape)), int(grid.is_restart[start])
        if offset:
            normal = rng.standard_normal(previous.shape)[:, None]
            simulated[0] = previous = draw_from_moments(compute_initial_state(model), normal)[:, 0]
        if (transitions := grid.transition_index[start + offset : stop]).size:
            hidden_states = np.zeros((len(transitions), previous.shape[1]), np.int8)
            rows = build_emission(model, transitions).simulate_rows(previous, hidden_states, rng)
            simulated[offset:] = np.clip(rows, -MAX_SIMULATED_VALUE, MAX_SIMULATED_VALUE)
        selected = slice(*np.searchsorted(nodes, [start, stop]))
        states[selected], previous = simulated[nodes[selected] - start], simulated[-1]
    return states
