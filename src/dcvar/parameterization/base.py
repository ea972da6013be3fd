"""What the sampler needs from the parameterization of a Stan program."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from dcvar.model.posterior import Posterior
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates

type StanData = dict[str, Any]
type StanDraws = dict[str, np.ndarray]  # each variable as (*shape, draw); one of size zero is absent


class Parameterization(ABC):
    """A model on one series, in the coordinates of a family of Stan programs."""

    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        self.spec, self.estimates = spec, estimates
        self.transitions = estimates.transitions

    @abstractmethod
    def build_stan_data(self) -> StanData: ...

    @abstractmethod
    def convert_draws(self, draws: StanDraws, rng: np.random.Generator) -> Posterior:
        """Return the model's parameters, free of the sampler's coordinates."""

    @abstractmethod
    def get_sampler_defaults(self) -> dict[str, Any]:
        """Return the sampler settings that the geometry of these coordinates needs."""

    def draw_inits(self, rng: np.random.Generator) -> dict[str, Any]:
        """Return one chain's initial values for the coordinates that are not already near standard normal."""
        return {}


def arrange_by_response(values: np.ndarray, variable_count: int) -> np.ndarray:
    """Return Stan's (response, lag * predictor), from a value for each coefficient by lag, response and predictor."""
    return values.reshape(-1, variable_count, variable_count).swapaxes(0, 1).reshape(variable_count, -1)
