"""Simulate a model forward from a row of its series, for forecasts, replicates and prior predictive draws."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dcvar.data import Covariates, TimeSeriesData
from dcvar.data.indicators import BURN_IN_STEPS
from dcvar.inference.lag_filter import bridge_gaps, filter_row
from dcvar.margins.interpolation import find_root
from dcvar.model.chains import MAX_GAP_RESTARTS, RESTART_STEP_COUNT, get_row_links
from dcvar.model.conditional import build_emission, compute_covariate_shifts
from dcvar.model.emission import Emission, select_states
from dcvar.model.posterior import ModelDraws
from dcvar.model.vine import drop_single_pair_axis
from dcvar.model.walk_state import WalkState, observe_shocks, propagate_volatility

SIMULATION_CHUNK_LENGTH = 64
MAX_SIMULATED_VALUE = 1e100  # an explosive draw is clipped to this, whose square is still finite
_MAX_SCORE = 8.0


def find_complete_rows(series: TimeSeriesData) -> np.ndarray:
    """Return the rows that have every value and every mean covariate."""
    return np.flatnonzero(np.isfinite(series.values).all(axis=1) & series.mean_covariates.is_complete)


def draw_lag(
    model: ModelDraws, row: int, states: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the lags (lag * variable, draw) that a usable row gives its successor, given it and the earlier rows.

    `draws` index the posterior's, and `states` has the row's hidden state in each.
    """
    measurement = model.spec.measurement
    if measurement.has_observed_lags or get_row_links(model.series, measurement).is_known[row]:
        values = model.series.y[row - np.arange(model.series.state_lag_count)].ravel()
        return np.broadcast_to(values[:, None], (len(values), len(draws)))
    shape = (model.spec.dependence.state_count, 1, model.posterior.draw_count)
    location, covariance = (
        np.broadcast_to(moment, (*moment.shape[:2], *shape))[:, :, states, 0, draws]
        for moment in filter_row(model, row)
    )
    # An exactly observed value makes the covariance singular, so it has no Cholesky factor.
    variances, directions = np.linalg.eigh(np.moveaxis(covariance, -1, 0))
    components = np.sqrt(np.maximum(variances, 0)) * rng.standard_normal(variances.shape)
    return location[:, 0] + np.matvec(directions, components).T


def draw_first_lag(
    model: ModelDraws, row: int, states: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `draw_lag` for a series that starts at `row`, whose mean covariates then stand for the earlier ones."""
    rows = get_row_links(model.series, model.spec.measurement).find_state_rows(row, model.series.state_lag_count)
    shifts = compute_covariate_shifts(model, rows)
    changes = np.concatenate(list((shifts[:, :1] - shifts).swapaxes(0, 1)))
    return draw_lag(model, row, states, draws, rng) + (changes if changes.shape[1] == 1 else changes[:, draws])


def count_restart_steps(model: ModelDraws) -> int:
    """Return the steps from the mean to the first row of a run."""
    return RESTART_STEP_COUNT * get_row_links(model.series, model.spec.measurement).typical_step_count


def select_consecutive_rows(series: TimeSeriesData, rows: np.ndarray) -> TimeSeriesData:
    """Return those rows, which may repeat, as consecutive. A missing covariate is set to its centre."""

    def fill_missing(covariates: Covariates) -> Covariates:
        return replace(covariates, raw=np.where(np.isnan(covariates.raw), covariates.center, covariates.raw))

    selected = series.select_rows(rows)
    return replace(
        selected,
        is_consecutive=np.ones(len(rows) - 1, bool),
        is_held_out=np.zeros(len(rows) - 1, bool),
        covariates=fill_missing(selected.covariates),
        mean_covariates=fill_missing(selected.mean_covariates),
    )


def simulate_forward(
    model: ModelDraws,
    first_lag: np.ndarray,
    states: np.ndarray,
    volatility: WalkState | None,
    restart_step_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardised responses (transition, variable, draw) after the first row, and z (transition, draw).

    With more than two variables z has a leading axis of pairs. `first_lag` is from `draw_first_lag`, or is one row
    (variable, draw) that stands for every lag. A day starts `restart_step_count` steps from the mean. `states`
    (transition, draw) are the hidden states. Where a later row is partly observed, those values are kept and the
    others are drawn given them. Mean-reverting `volatility`, at the first row, continues with the rows.
    """
    series, variable_count, lag_count = model.series, model.spec.variable_count, model.series.state_lag_count
    crosses_night, gaps = series.crosses_night, np.diff(series.grid_index)
    if series.grid.bridges_gaps and lag_count > 1:  # the rows after a gap depend on the steps within it
        bounded_gaps = np.minimum(gaps, MAX_GAP_RESTARTS * restart_step_count)
        step_counts, step_lengths = np.where(crosses_night, restart_step_count, bounded_gaps), np.ones_like(gaps)
    elif series.grid.bridges_gaps:  # one draw spans a gap, as one density does in the likelihood
        step_counts, step_lengths = np.ones_like(gaps), np.where(crosses_night, restart_step_count, gaps)
    else:
        step_counts = np.where(crosses_night, BURN_IN_STEPS, np.minimum(gaps, BURN_IN_STEPS))
        step_lengths = np.ones_like(gaps)
    # Each step takes the parameters of the row that it leads to.
    row_of_step = np.repeat(np.arange(len(series.values)), np.append(1, step_counts))
    is_observed = np.isfinite(series.values) & series.mean_covariates.is_complete[:, None]
    partial_steps = np.cumsum(step_counts)[is_observed[1:].any(axis=1)]
    last_step = len(row_of_step) - 1
    boundaries = [
        *range(0, last_step, 1 if volatility else SIMULATION_CHUNK_LENGTH),
        *(partial_steps - 1),
        *partial_steps,
        last_step,
    ]

    values = np.empty((len(states), variable_count, states.shape[1]))
    z = np.empty((len(model.spec.pairs), *states.shape))
    previous = np.tile(first_lag, (lag_count * variable_count // len(first_lag), 1)) + np.zeros(states.shape[1])
    for start, stop in pairwise(np.unique(boundaries)):
        rows = row_of_step[np.maximum(np.arange(start + 1 - lag_count, stop + 1), 0)]  # the lags, then the new steps
        transitions = rows[lag_count:] - 1
        posterior = model.posterior.select_walk_times(np.maximum(rows[1:] - 1, 0))
        if volatility and rows[0] != rows[1]:
            volatility = propagate_volatility(volatility, posterior)
        step_model = ModelDraws(model.spec, select_consecutive_rows(series, rows), posterior)
        emission = build_emission(step_model, slice(lag_count - 1, None), volatility.values if volatility else None)
        step_z = np.array([select_states(pair_z, states[transitions]) for pair_z in emission.pair_z])
        if stop in partial_steps:
            simulated = _impute_partial_row(emission, previous, states[transitions], rng)
        else:
            step_rows = np.arange(lag_count, len(rows))
            lag_rows = np.where(crosses_night[transitions], -1, step_rows - 1)
            with np.errstate(over="ignore", invalid="ignore"):  # an explosive draw can overflow across a long gap
                emission = bridge_gaps(step_model, emission, step_rows, lag_rows, step_lengths[transitions])
                simulated = emission.simulate_rows(previous, states[transitions], rng)
            simulated = np.nan_to_num(simulated, nan=MAX_SIMULATED_VALUE).clip(
                -MAX_SIMULATED_VALUE, MAX_SIMULATED_VALUE
            )
        if volatility and step_lengths[transitions[0]] == 1:  # as in the filter, a row after a gap gives no shock
            realized = replace(
                emission, lags=[list(previous[:, None, None])], outcomes=list(simulated[0][:, None, None])
            )
            volatility = observe_shocks(volatility, posterior, realized)
        is_final_step = np.append(transitions[1:] != transitions[:-1], True)
        values[transitions[is_final_step]] = emission.to_responses(simulated[is_final_step])
        z[:, transitions[is_final_step]] = step_z[:, is_final_step]
        latest_rows = emission.to_lags(simulated[::-1][:lag_count])
        previous = np.concatenate([*latest_rows, previous])[: len(previous)]
    return values, drop_single_pair_axis(z)


def compute_other_score(emission: Emission, variable: int, score: np.ndarray, independent: np.ndarray) -> np.ndarray:
    """Return the other variable's normal score, given this variable's and an independent standard normal."""
    if variable == 0:
        return emission.copula.h1_inverse_scores(score, independent)
    target = independent + np.zeros_like(score + emission.z)
    return find_root(lambda other: emission.copula.h2_scores(other, score), target, -4 * _MAX_SCORE, 4 * _MAX_SCORE)


def _impute_partial_row(
    emission: Emission, previous: np.ndarray, states: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return latent values (1, variable, draw), for an emission of one transition whose row is partly observed."""
    locations = emission.compute_locations([list(lag) for lag in np.split(previous, len(emission.phi))])
    innovations = [outcome - location for outcome, location in zip(emission.outcomes, locations, strict=True)]
    known = {
        variable: np.clip(score, -_MAX_SCORE, _MAX_SCORE)
        for variable, score in enumerate(emission.compute_scores(innovations))
        if np.isfinite(emission.outcomes[variable]).all()
    }
    if emission.variable_count > 2:
        scores = emission.elliptical_copula.draw_missing_scores(known, rng, states.shape)
    else:
        variable, score = next(iter(known.items()))
        scores = [compute_other_score(emission, variable, score, rng.standard_normal(states.shape))] * 2
    row = np.empty((1, emission.variable_count, states.shape[1]))
    for variable, innovation in enumerate(emission.invert_scores(scores)):
        drawn = select_states(locations[variable] + innovation, states)
        row[:, variable] = emission.outcomes[variable].item() if variable in known else drawn
    return row
