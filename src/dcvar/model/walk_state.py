"""The values of all paths at one transition, and how they move to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dcvar.model.conditional import build_emission
from dcvar.model.effects import SCALES
from dcvar.model.emission import Emission
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.volatility import compute_shocks, update_log_scales


@dataclass(frozen=True, eq=False)
class WalkState:
    values: dict[str, np.ndarray]  # by effect: (particle, draw), where the particle axis may have length 1
    # (variable, draw): the row's shocks to mean-reverting volatility; None if the row is not in the likelihood.
    shocks: np.ndarray | None = None

    def select_scales(self) -> Self:
        return replace(self, values={name: self.values[name] for name in SCALES})

    def select_draws(self, draws: np.ndarray) -> Self:
        values = {name: value[:, draws] for name, value in self.values.items()}
        return replace(self, values=values, shocks=None if self.shocks is None else self.shocks[:, draws])


def get_walk_state(model: ModelDraws, transition: int) -> WalkState:
    """Return the state at a transition that the posterior's paths cover."""
    walks = model.posterior.random_walks
    return build_walk_state(model, transition, {name: walk.path[transition, None] for name, walk in walks.items()})


def build_walk_state(model: ModelDraws, transition: int, values: dict[str, np.ndarray]) -> WalkState:
    """Return the state that has these `values` (1, draw), after the transition's row."""
    state = WalkState(values)
    if model.posterior.volatility is None or not model.series.in_likelihood[transition]:
        return state
    return observe_shocks(state, model.posterior, build_emission(model, slice(transition, transition + 1), values))


def observe_shocks(state: WalkState, posterior: Posterior, emission: Emission) -> WalkState:
    """Return the state with the shocks of the outcomes, for an `emission` of one transition."""
    return replace(state, shocks=compute_shocks(posterior, emission)[:, 0])


def build_long_run_volatility(draw_count: int) -> WalkState:
    """Return the state in which mean-reverting volatility starts."""
    return WalkState(dict.fromkeys(SCALES, np.zeros((1, draw_count))))


def propagate_volatility(state: WalkState, posterior: Posterior) -> WalkState:
    """Return the next state of the mean-reverting scales alone."""
    assert posterior.volatility is not None
    if state.shocks is None:
        return state.select_scales()
    log_scales = update_log_scales(posterior.volatility, [state.values[name][0] for name in SCALES], state.shocks)
    return WalkState(dict(zip(SCALES, log_scales[:, None], strict=True)))


def propagate_state(
    state: WalkState,
    posterior: Posterior,
    step_counts: Mapping[str, float],
    particle_count: int,
    rng: np.random.Generator,
) -> WalkState:
    """Draw `particle_count` successors of each draw's state, after each latent walk's number of grid steps."""
    values = propagate_volatility(state, posterior).values if posterior.volatility else {}
    for name, step_count in step_counts.items():
        steps = rng.standard_normal((particle_count, posterior.draw_count))
        values[name] = state.values[name] + np.sqrt(step_count) * posterior.random_walks[name].step_sd * steps
    return WalkState(values)
