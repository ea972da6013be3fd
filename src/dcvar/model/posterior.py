"""Draws of a model's parameters on the standardised scale, independent of how Stan sampled them.

The draws lie along the last axis of every array, so that a parameter broadcasts against a column of data and a
quantile reads contiguous memory. That axis has length 1 for a constant. A state axis has length 1 unless the
parameter switches. With more than two variables, `z` and `beta` have a leading axis of the vine's pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.model.spec import ModelSpec


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomWalkDraws:
    """A random walk that is added to an effect.

    For a single series the path has a value at each transition and starts from zero. For a panel it has one at
    each shared time, and averages zero over the times in the likelihood.
    """

    path: np.ndarray  # (time, draw)
    step_sd: np.ndarray  # (draw,)
    # For one person of a panel: the shared path at all times, as steps after that person's last row.
    shared_path: np.ndarray | None = None  # (shared time, draw)
    shared_steps: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class VolatilityDraws:
    """The GARCH parameters of `model/volatility.py`, each (variable, draw).

    With these, `scale` is the long-run scale. Its "walk" is a function of the earlier rows, with a step SD of 0.
    """

    persistence: np.ndarray
    reaction: np.ndarray
    spillover: np.ndarray
    leverage: np.ndarray  # 0 under a skewed margin


@dataclass(frozen=True, eq=False, kw_only=True)
class LagCenter:
    """In a fit with observed lags, where the responses are centred as lags: offset + mean_weight * mu + x effects."""

    offset: np.ndarray  # (variable, group, draw)
    mean_weight: np.ndarray  # (variable, group, draw)
    covariate_effects: np.ndarray | None = None  # (variable, covariate, draw); by default `mean_effects`


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomEffectDraws:
    deviations: dict[str, np.ndarray]  # by effect: (group, draw), from the population's value
    sd: np.ndarray | None = None  # (between or within people, random effect, draw)
    predictor_effects: np.ndarray | None = None  # (predictor, random effect, draw), for scaled predictors


@dataclass(frozen=True, eq=False, kw_only=True)
class IndicatorDraws:
    """Fixed values are included."""

    loadings: np.ndarray  # (item, draw)
    error_sd: np.ndarray  # (item, draw)
    intercepts: np.ndarray  # (item, draw)
    initial_sd: np.ndarray  # (variable, draw), of a run's first state
    initial_z: np.ndarray  # (draw,), atanh of that state's correlation
    thresholds: dict[int, np.ndarray] = field(default_factory=dict)  # the free ones, by item: (threshold, draw)
    latent_states: np.ndarray | None = None  # (row, variable, draw), given all responses


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior:
    """In a multilevel model the plain parameters are the population's. Prior draws have the same form."""

    mu: np.ndarray  # (variable, state, draw)
    phi: np.ndarray  # (lag, response, predictor, state, draw)
    mean_effects: np.ndarray  # (variable, covariate, draw), for scaled covariates
    scale: np.ndarray  # (variable, state, draw)
    shape: np.ndarray  # (variable, state, draw); NaN for a family without a shape
    z: np.ndarray  # (state, draw): the copula's parameter on the real line, or its initial value
    beta: np.ndarray | None = None  # (covariate, draw): effects of scaled covariates on z
    transition_matrix: np.ndarray | None = None  # (from state, to state, draw)
    last_state_probabilities: np.ndarray | None = None  # (state, draw): filtered, at the last appended row
    copula_parameters: dict[str, np.ndarray] = field(default_factory=dict)  # the constant ones, each (draw,)
    random_walks: dict[str, RandomWalkDraws] = field(default_factory=dict)  # by effect
    thresholds: dict[int, np.ndarray] = field(default_factory=dict)  # by variable: (threshold, draw)
    volatility: VolatilityDraws | None = None
    lag_center: LagCenter | None = None
    random_effects: RandomEffectDraws | None = None
    indicators: IndicatorDraws | None = None
    custom_variables: dict[str, np.ndarray] = field(default_factory=dict)  # those that a `stan_file` adds

    @property
    def draw_count(self) -> int:
        return self.z.shape[-1]

    @property
    def pair_z(self) -> np.ndarray:
        """(pair, state, draw), for any number of variables."""
        return self.z.reshape(-1, *self.z.shape[-2:])

    @property
    def pair_beta(self) -> np.ndarray | None:
        """(pair, covariate, draw), for any number of variables."""
        return None if self.beta is None else self.beta.reshape(-1, *self.beta.shape[-2:])

    def map_arrays(self, transform: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Return a copy with `transform` applied to every array, at any depth."""
        return _map_arrays(self, transform)

    def select_draws(self, selection: slice | np.ndarray) -> Self:
        """Return the selected draws: views for a slice, and contiguous copies for indices."""

        def select_from(values: np.ndarray) -> np.ndarray:
            if values.shape[-1] != self.draw_count:
                return values
            return values[..., selection] if isinstance(selection, slice) else values.take(selection, axis=-1)

        return self.map_arrays(select_from)

    def select_walk_times(self, selection: slice | np.ndarray) -> Self:
        """Return a copy in which each random walk's path has only the selected times."""
        walks = {name: replace(walk, path=walk.path[selection]) for name, walk in self.random_walks.items()}
        return replace(self, random_walks=walks)


@dataclass(frozen=True, eq=False, repr=False)
class ModelDraws:
    """A model, a series and parameter draws: the input of every computation after sampling."""

    spec: ModelSpec
    series: TimeSeriesData
    posterior: Posterior


def _map_arrays(value: Any, transform: Callable[[np.ndarray], np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        return transform(value)
    if isinstance(value, dict):
        return {key: _map_arrays(item, transform) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _map_arrays(getattr(value, f.name), transform) for f in fields(value)})
    return value
