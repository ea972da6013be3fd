"""The unit in which results are computed: consecutive transitions, with their emission and state weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from dcvar.inference.hmm import compute_relative_likelihood
from dcvar.model.emission import Emission

# What the state at a transition is conditioned on: the earlier transitions, those and this one, all the
# transitions, or all but this one.
type Conditioning = Literal["predicted", "filtered", "smoothed", "left_out"]


@dataclass(frozen=True, eq=False)
class Block:
    """`emission` has the parameters of the process. Without hidden states the weights are a single 1."""

    transitions: slice
    emission: Emission
    weights: np.ndarray = field(default_factory=lambda: np.ones((1, 1, 1)))  # (state, transition, draw)
    precomputed_log_density: np.ndarray | None = None
    predict: Callable[[Emission], Emission] = field(default=lambda emission: emission)

    @property
    def length(self) -> int:
        return self.transitions.stop - self.transitions.start

    @cached_property
    def predictive(self) -> Emission:
        """The distribution of each row given the earlier rows, in each state."""
        return self.predict(self.emission)

    @cached_property
    def state_log_density(self) -> np.ndarray:
        """(state, transition, draw)."""
        if self.precomputed_log_density is None:
            return self.predictive.compute_log_density()
        return self.precomputed_log_density

    def compute_log_density(self) -> np.ndarray:
        """Return (transition, draw), with the states summed out by their weights."""
        by_state = self.state_log_density
        if len(self.weights) == 1:
            return by_state[0]
        return by_state.max(axis=0) + np.log((self.weights * compute_relative_likelihood(by_state)).sum(axis=0))

    def compute_expectation(self, values: np.ndarray) -> np.ndarray:
        """Return (transition, draw): the weighted mean over the states of `values` (state, transition, draw)."""
        mean = values[0] if len(values) == 1 else (self.weights * values).sum(axis=0)
        return np.broadcast_to(mean, (self.length, mean.shape[-1]))
