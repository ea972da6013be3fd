"""The filter and the simulation smoother of the latent variables, for all draws at once.

With normal margins and continuous items they are exact. With other margins the filter is the best linear one, and
with ordinal or censored items it is the assumed-density filter. Arrays end in (row, draw).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.inference.lag_filter import repeat_steps, select_rows
from dcvar.measurement.filter import Moments, propagate_moments, update_moments
from dcvar.measurement.probability import Interval
from dcvar.model.conditional import build_emission
from dcvar.model.items import build_item_responses, get_indicator_parts, get_indicator_spec, mark_exact_responses
from dcvar.model.posterior import IndicatorDraws, ModelDraws
from dcvar.model.var import flatten_coefficients
from dcvar.model.vine import build_correlation

_MIN_ROWS_PER_CHUNK = 16

type RowIndex = slice | np.ndarray
type WalkValues = Mapping[str, np.ndarray]  # by effect: (row or particle, draw), in place of the posterior's paths


@dataclass(frozen=True, eq=False)
class FilteredBlock:
    """The states at consecutive rows, before and after each row's responses."""

    rows: slice
    predicted: Moments
    filtered: Moments
    log_density: np.ndarray  # (row, draw): of the standardized responses, given the earlier ones

    @property
    def last_state(self) -> Moments:
        """A copy, since a view would keep the whole block in memory."""
        return Moments(*(values[..., -1:, :].copy() for values in self.filtered))


class Steps(NamedTuple):
    """The steps that lead to each row. `drift` (variable, 1, row, draw) is the mean of their innovations."""

    moments: Moments
    drift: np.ndarray

    def select_rows(self, rows: np.ndarray) -> Self:
        moments = Moments(*(select_rows(values, rows) for values in self.moments))
        return self._replace(moments=moments, drift=select_rows(self.drift, rows))


@dataclass(frozen=True, eq=False)
class NoisyObservation:
    """A latent variable plus normal noise, which lies within `bounds` at each row."""

    variable: int
    bounds: Interval
    is_exact: np.ndarray  # (row, 1)
    noise_variance: np.ndarray
    log_constant: np.ndarray  # what the responses' log density adds to that of `update_moments`

    def update_state(self, state: Moments, rows: RowIndex) -> tuple[np.ndarray, Moments]:
        bounds = self.bounds[0][rows], self.bounds[1][rows]
        return update_moments(state, self.variable, bounds, self.is_exact[rows], self.noise_variance[rows])


def reduce_responses(responses: np.ndarray, variable: np.ndarray, indicators: IndicatorDraws) -> tuple[np.ndarray, ...]:
    """Return the information, the precision-weighted mean and the constant of exact responses (node, item).

    Their log density at the states x is constant + sum(weighted_mean x - information x^2 / 2). The first two
    results are (variable, node, draw), and the constant is (node, draw).
    """
    loading, intercept, precision = indicators.loadings, indicators.intercepts, indicators.error_sd**-2
    is_observed, y = np.isfinite(responses).astype(float), np.nan_to_num(responses)
    measures_variable = variable == np.arange(len(indicators.initial_sd))[:, None]
    weight = np.where(measures_variable[:, :, None], loading * precision, 0)  # (variable, item, draw)
    information = is_observed @ (weight * loading)
    weighted_mean = y @ weight - is_observed @ (weight * intercept)
    item_constants = is_observed @ (precision * intercept**2 + np.log(2 * np.pi / precision))
    constant = y @ (precision * intercept) - (y**2 @ precision + item_constants) / 2
    return information, weighted_mean, constant


def compute_initial_state(model: ModelDraws) -> Moments:
    """Return the first state of a run, with a row axis of length 1."""
    _, indicators = get_indicator_parts(model)
    sds = indicators.initial_sd[:, None]
    covariance = sds[:, None] * sds * build_correlation(indicators.initial_z[None, None], range(2))
    return Moments(model.posterior.mu[:, None], covariance)


def draw_from_moments(state: Moments, normal: np.ndarray) -> np.ndarray:
    """Return draws (variable, row, draw), from standard normal values of that shape."""
    (p11, p12), (_, p22) = state.covariance
    slope, deviation = p12 / p11, np.sqrt(p11) * normal[0]
    conditional_sd = np.sqrt(np.maximum(p22 - slope * p12, 0))
    return state.location[:, 0] + np.array([deviation, slope * deviation + conditional_sd * normal[1]])


class KalmanFilter:
    """Iterating over it runs the filter, and yields one block for each chunk of rows.

    A chunk's runs are filtered side by side. `max_run_length` restarts longer ones, which trades accuracy for speed.
    """

    def __init__(self, model: ModelDraws, max_run_length: int | None = None) -> None:
        self.model, self.spec = model, get_indicator_spec(model)
        self.series, self.indicators = get_indicator_parts(model)
        nodes = self.series.nodes
        self.transitions = nodes.transition_index[nodes.node_of_row]
        self.start = compute_initial_state(model)
        self.responses = build_item_responses(model)
        self.is_exact = mark_exact_responses(self.spec, self.series)

        rows = np.arange(len(self.transitions))
        self._position = rows - np.maximum.accumulate(np.where(nodes.restarts, rows, 0))  # within the run
        if max_run_length:
            self._position %= max_run_length
        self._chunks = split_into_chunks(len(rows), 2 * model.posterior.draw_count, _MIN_ROWS_PER_CHUNK)

    def __iter__(self) -> Iterator[FilteredBlock]:
        state = self.start
        for rows in self._chunks:
            block = self._filter_rows(rows, state)
            yield block
            state = block.last_state

    def smooth_states(self, rng: np.random.Generator | None) -> np.ndarray:
        """Return joint draws (row, variable, draw) of the states given all responses, or with no `rng` their means.

        A state is drawn from its filtered distribution and propagated to the next row. Adding the smoother gain
        times the difference from the true next state gives its conditional distribution. The forward pass stores
        only each chunk's initial moments.
        """
        initial_states = [self.start, *(block.last_state for block in self)][:-1]
        last_row, means = len(self.transitions) - 1, self.start.location
        states = np.zeros((last_row + 2, len(means), self.model.posterior.draw_count))
        for chunk, initial in zip(self._chunks[::-1], initial_states[::-1], strict=True):
            filtered, rows = self._filter_rows(chunk, initial).filtered, np.arange(chunk.start, chunk.stop)
            next_rows = np.minimum(rows + 1, last_row)
            steps = self.build_steps(next_rows, self.series.nodes.step_counts[next_rows])
            size = (2, *filtered.location[:, 0].shape)
            normal = np.zeros(size) if rng is None else rng.standard_normal(size)
            x = draw_from_moments(filtered, normal[0])
            known = Moments(x[:, None], np.zeros((len(x), len(x), 1, 1)))
            propagated = draw_from_moments(self.predict_state(known, steps), normal[1])

            has_successor = (self._position[next_rows] > 0) & (rows < last_row)
            gain = np.where(has_successor[:, None], _compute_smoother_gain(filtered, steps.moments), 0)
            x -= (gain * propagated).sum(axis=1)
            for index, row in reversed(list(enumerate(rows))):
                states[row] = x[:, index] + (gain[:, :, index] * states[row + 1]).sum(axis=1)
        return states[:-1]

    def filter_row(self, row: int, previous: Moments, walk_values: WalkValues) -> tuple[np.ndarray, Moments]:
        """Return a row's log density (particle, draw) and its filtered state, under each particle's `walk_values`."""
        nodes, rows, state = self.series.nodes, np.array([row]), self.start
        if not nodes.restarts[row]:
            state = self.predict_state(previous, self.build_steps(rows, nodes.step_counts[rows], walk_values))
        log_density = np.zeros(np.broadcast_shapes((1, 1), *(values.shape for values in walk_values.values())))
        for observation in self._observe_rows(slice(row, row + 1)):
            log_likelihood, state = observation.update_state(state, slice(None))
            log_density = log_density + log_likelihood + observation.log_constant
        return log_density, state

    def build_steps(self, rows: np.ndarray, step_counts: np.ndarray, walk_values: WalkValues | None = None) -> Steps:
        """Return the composition of `step_counts` steps, with the parameters that lead to these rows."""
        emission = build_emission(self.model, self.transitions[rows], walk_values)
        sds = np.array(np.broadcast_arrays(*emission.compute_innovation_sds()))[:, 0]
        coefficients = np.array(np.broadcast_arrays(*flatten_coefficients(emission.phi)))
        phi = coefficients.reshape(len(sds), len(sds), *coefficients.shape[2:])
        covariance = sds[:, None] * sds * emission.correlation[:, :, 0]
        drift = innovation_means = np.array(np.broadcast_arrays(*emission.compute_innovation_means()))[:, 0]
        if innovation_means.any():  # only a soft barrier shifts them
            for count in range(1, step_counts.max()):
                drift = np.where(count < step_counts[:, None], innovation_means + (phi * drift).sum(axis=1), drift)
        return Steps(repeat_steps(Moments(phi, covariance), step_counts), drift[:, None])

    def predict_state(self, state: Moments, steps: Steps) -> Moments:
        means = self.start.location
        deviation = propagate_moments(steps.moments, Moments(state.location - means, state.covariance))
        return Moments(deviation.location + (means + steps.drift), deviation.covariance)

    def observe_item(self, index: int, rows: slice) -> NoisyObservation:
        """Return an item's responses on the scale of its latent variable."""
        items, y = self.indicators, self.series.standardized[rows, index, None]
        loading, is_exact = items.loadings[index], self.is_exact[rows, index, None]
        first, second = ((end - items.intercepts[index]) / loading for end in self.responses[index].get_bounds(y))
        return NoisyObservation(
            variable=self.series.items[index].variable,
            bounds=(np.minimum(first, second), np.maximum(first, second)),
            is_exact=is_exact,
            noise_variance=np.broadcast_to((items.error_sd[index] / loading) ** 2, first.shape),
            log_constant=np.where(is_exact, -np.log(2 * np.pi * loading**2) / 2, 0),
        )

    def _observe_rows(self, rows: slice) -> list[NoisyObservation]:
        """Each variable's continuous items reduce to one score. The other items follow, in the update order."""
        is_continuous = np.array([response.is_exact for response in self.responses])
        responses = np.where(is_continuous, self.series.standardized[rows], np.nan)
        item_variable = self.series.get_item_values("variable")
        information, weighted_mean, constant = reduce_responses(responses, item_variable, self.indicators)
        observations = []
        for variable in np.unique(item_variable[is_continuous]):
            is_present = np.isfinite(responses[:, item_variable == variable]).any(axis=1, keepdims=True)
            noise_variance = 1 / np.where(is_present, information[variable], 1)
            score = weighted_mean[variable] * noise_variance
            log_constant = constant + (weighted_mean[variable] * score + np.log(noise_variance)) / 2
            score = np.where(is_present, score, np.nan)
            observations.append(NoisyObservation(variable, (score, score), is_present, noise_variance, log_constant))
            constant = np.zeros(1)  # it is counted once
        interval_items = [index for index in self.spec.get_update_order() if not is_continuous[index]]
        return observations + [self.observe_item(index, rows) for index in interval_items]

    def _filter_rows(self, chunk: slice, previous: Moments) -> FilteredBlock:
        rows = np.arange(chunk.start, chunk.stop)
        steps = self.build_steps(rows, self.series.nodes.step_counts[rows])
        observations = self._observe_rows(chunk)
        variable_count, size = len(previous.location), (len(rows), self.model.posterior.draw_count)
        log_density = sum((observation.log_constant for observation in observations), np.zeros(size))
        predicted, filtered = (
            Moments(np.empty((variable_count, 1, *size)), np.empty((variable_count, variable_count, *size)))
            for _ in range(2)
        )

        # Layer l has the l-th row of each run. A run that began before the chunk continues from `previous` in layer 1.
        positions = self._position[chunk]
        layer_index = np.minimum(positions, np.arange(1, len(rows) + 1))
        for layer in (np.flatnonzero(layer_index == index) for index in np.unique(layer_index)):
            if positions[layer[0]] == 0:
                state = self.start
            else:
                state = Moments(*(values[..., layer - 1, :] for values in filtered))
                if layer[0] == 0:
                    state.location[..., :1, :], state.covariance[..., :1, :] = previous
                state = self.predict_state(state, steps.select_rows(layer))
            predicted.location[..., layer, :], predicted.covariance[..., layer, :] = state
            for observation in observations:
                log_likelihood, state = observation.update_state(state, layer)
                log_density[layer] += log_likelihood
            filtered.location[..., layer, :], filtered.covariance[..., layer, :] = state
        return FilteredBlock(chunk, predicted, filtered, log_density)


def _compute_smoother_gain(filtered: Moments, steps: Moments) -> np.ndarray:
    """Return P Phi' S^-1 as (variable, variable, row, draw), where S is the next state's predicted covariance."""
    (s11, s12), (_, s22) = propagate_moments(steps, filtered).covariance
    precision = np.array([[s22, -s12], [-s12, s11]]) / (s11 * s22 - s12**2)
    cross_covariance = np.einsum("ik...,jk...->ij...", filtered.covariance, steps.location)
    return np.einsum("ik...,kj...->ij...", cross_covariance, precision)
