"""One particle filter for every process: random walks, hidden states and mean-reverting volatility.

Each posterior draw carries one state. At each row it proposes several successors, and systematic resampling
selects one state for each draw from the successors of all draws. Hidden Markov states are summed out exactly,
and each draw's mean-reverting volatility is computed exactly from its own parameters.
Each draw integrates out the latent variables of its items with its own Kalman filter.

Only the states are resampled. Every draw keeps its constant parameters, which therefore never collapse to a few
values, and never learn from the filtered rows: that takes a refit.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from math import ceil, nan

import numpy as np

from dcvar.inference.block import Block, Conditioning
from dcvar.inference.blocks import build_process_block, iter_blocks
from dcvar.inference.hmm import HiddenMarkovChain, normalize_weights
from dcvar.inference.lag_filter import predict_rows
from dcvar.inference.latent import LatentStateTracker
from dcvar.measurement.filter import Moments
from dcvar.model.conditional import build_emission
from dcvar.model.emission import Emission
from dcvar.model.posterior import ModelDraws
from dcvar.model.priors import compute_coefficient_prior_sds, compute_z_prior_sds
from dcvar.model.random_walk import count_walk_steps
from dcvar.model.support import require_bundled_likelihood
from dcvar.model.walk_state import (
    WalkState,
    build_long_run_volatility,
    build_walk_state,
    get_walk_state,
    propagate_state,
)

PARTICLE_COUNT = 20_000
_MIN_LOG_DENSITY = -1e300  # of a row that is impossible under every particle
_BLOCK_LENGTH = 16


@dataclass(frozen=True, eq=False)
class FilterState:
    """One equally weighted state for each draw."""

    walks: dict[str, np.ndarray]  # by effect: (1, draw)
    probabilities: np.ndarray  # (hidden state, draw)
    latent_state: Moments | None = None  # of the variables that items measure; only once it is filtered


@dataclass(frozen=True, eq=False)
class FilterStep:
    """The filter at one transition. Outside the likelihood the row is not scored, and the figures are NaN."""

    transition: int
    predicted: FilterState  # given the earlier rows
    filtered: FilterState  # given those and the row itself
    emission: Emission  # given the earlier rows, with the successors along the axis of transitions
    log_density: float  # on the standardised scale, given the earlier rows
    effective_size: float  # of the particles' weights


def iter_filter_steps(model: ModelDraws, start: int, rng: np.random.Generator) -> Iterator[FilterStep]:
    """Filter from the transition `start`. It is 0, or the first after the rows of the fit."""
    spec, series, posterior = model.spec, model.series, model.posterior
    require_bundled_likelihood(spec)
    successor_count = ceil(PARTICLE_COUNT / posterior.draw_count) if spec.latent_walk_names else 1
    step_counts = {name: count_walk_steps(spec, series, name) for name in spec.latent_walk_names}
    chain = HiddenMarkovChain(model) if spec.dependence.is_switching else None
    origins = _get_path_origins(model)
    state = get_walk_state(model, start - 1) if start else _draw_diffuse_state(model, origins, rng)
    probabilities = _get_state_probabilities(model, start)
    tracker = LatentStateTracker(model, start) if spec.indicators else None
    is_scored = tracker.is_observed if tracker else series.in_likelihood

    for transition in range(start, len(series.in_likelihood)):
        if chain:
            probabilities = np.einsum("js,jks->ks", probabilities, chain.get_transition_matrix(transition))
        steps = {name: counts[transition] for name, counts in step_counts.items()}
        successors = propagate_state(state, posterior, steps, successor_count, rng)
        state = WalkState({name: values[:1] for name, values in successors.values.items()})
        predicted = FilterState(state.values, probabilities)
        transitions = np.full(successor_count, transition)
        emission = predict_rows(model, transitions, build_emission(model, transitions, successors.values))

        log_density = effective_size = nan
        if is_scored[transition]:
            if tracker:
                log_likelihood = tracker.compute_log_density(transition, successors.values)
            else:
                log_likelihood = emission.compute_log_density()
            log_likelihood = np.fmax(log_likelihood, _MIN_LOG_DENSITY)
            # (hidden state, successor, draw)
            joint = probabilities[:, None] * np.exp(log_likelihood - log_likelihood.max()) + 1e-300
            weights = joint.sum(axis=0)
            log_density = float(log_likelihood.max() + np.log(weights.mean()))
            effective_size = float(1 / np.sum((weights / weights.sum()) ** 2))
            if spec.latent_walk_names:
                successor, parent = _resample_systematically(weights, rng)
                state = WalkState(state.values | _select_successors(successors, successor, parent, origins))
                probabilities = normalize_weights(joint[:, successor, parent])
            else:
                probabilities = normalize_weights(joint[:, 0])
            state = build_walk_state(model, transition, state.values)
        latent_state = tracker.advance_state(transition, state.values) if tracker else None
        filtered = FilterState(state.values, probabilities, latent_state)
        yield FilterStep(transition, predicted, filtered, emission, log_density, effective_size)


def build_block(model: ModelDraws, steps: tuple[FilterStep, ...], conditioning: Conditioning) -> Block:
    """Return the block of consecutive steps; `conditioning` is "predicted" or "filtered"."""
    states = [step.predicted if conditioning == "predicted" else step.filtered for step in steps]
    transitions = slice(steps[0].transition, steps[-1].transition + 1)
    walks = {name: np.vstack([state.walks[name] for state in states]) for name in states[0].walks}
    weights = np.stack([state.probabilities for state in states], axis=1)
    return replace(build_process_block(model, transitions, walks), weights=weights)


def batch_steps(steps: Iterable[FilterStep]) -> Iterator[tuple[FilterStep, ...]]:
    return batched(steps, _BLOCK_LENGTH, strict=False)


def iter_particle_blocks(model: ModelDraws, rng: np.random.Generator) -> Iterator[Block]:
    """Yield every transition, given its row and the earlier ones."""
    return (build_block(model, steps, "filtered") for steps in batch_steps(iter_filter_steps(model, 0, rng)))


def _get_path_origins(model: ModelDraws) -> dict[str, np.ndarray]:
    """Return each effect's value (draw,) where its path is zero, averaged over the hidden states."""
    spec, posterior = model.spec, model.posterior
    origins = {name: posterior.phi[index] for name, index in spec.coefficients.items()}
    origins |= dict(zip(spec.pair_names, posterior.pair_z, strict=True))
    origins |= dict(zip(spec.mean_names, posterior.mu, strict=True))
    for name, margin, scale in zip(spec.scale_names, spec.margins.by_variable, posterior.scale, strict=True):
        origins[name] = np.log(np.maximum(scale[:, None] - margin.scale_floor, 1e-300))[:, 0]
    return {name: origins[name].mean(axis=0) for name in model.spec.latent_walk_names}


def _draw_diffuse_state(model: ModelDraws, origins: dict[str, np.ndarray], rng: np.random.Generator) -> WalkState:
    """Draw the initial values from about their prior, since their posterior depends on later rows."""
    spec, priors, posterior = model.spec, model.spec.priors, model.posterior
    phi_sds = compute_coefficient_prior_sds(priors, spec.variable_count, spec.lag_count)
    sds = dict(zip(spec.coefficients, phi_sds.ravel(), strict=True))
    sds |= dict(zip(spec.pair_names, compute_z_prior_sds(priors, spec.variable_count), strict=True))
    sds |= dict.fromkeys(spec.scale_names, 1.0) | dict.fromkeys(spec.mean_names, priors.mu_sd)
    values = {name: rng.normal(0, sds[name], (1, posterior.draw_count)) - origin for name, origin in origins.items()}
    if posterior.volatility:
        values |= build_long_run_volatility(posterior.draw_count).values
    return WalkState(values)


def _get_state_probabilities(model: ModelDraws, start: int) -> np.ndarray:
    """Return the filtered probabilities (hidden state, draw) before the transition `start`."""
    state_count, draw_count = model.spec.dependence.state_count, model.posterior.draw_count
    if state_count == 1 or not start:
        return np.full((state_count, draw_count), 1 / state_count)
    if model.posterior.last_state_probabilities is not None:
        return model.posterior.last_state_probabilities
    earlier = ModelDraws(model.spec, model.series.select_rows(np.arange(start + 1)), model.posterior)
    *_, probabilities = (block.weights[:, -1] for block in iter_blocks(earlier, "filtered"))
    return probabilities


def _resample_systematically(weights: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the (successor, parent draw) of one particle for each draw, from `weights` (successor, draw)."""
    successor_count, draw_count = weights.shape
    cumulative = np.cumsum(weights.T)
    points = (rng.random() + np.arange(draw_count)) * (cumulative[-1] / draw_count)
    selected = np.minimum(np.searchsorted(cumulative, points), weights.size - 1)
    parent, successor = np.divmod(selected, successor_count)
    return successor, parent


def _select_successors(
    successors: WalkState, successor: np.ndarray, parent: np.ndarray, origins: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A state that moves to another draw keeps the effect's value, so its path shifts by the origins' difference."""
    return {
        name: (successors.values[name][successor, parent] + origin[parent] - origin)[None]
        for name, origin in origins.items()
    }
