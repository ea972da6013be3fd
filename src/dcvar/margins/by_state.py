"""One variable's margin, where its family differs between hidden states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcvar.margins.margin import Margin


@dataclass(frozen=True)
class MarginByState:
    """This has the methods of `Margin`, for arrays that broadcast to (state, transition, draw)."""

    margins: tuple[Margin, ...]
    bounded = False  # a bound is always soft where the margins switch

    @property
    def name(self) -> str:
        return "/".join(margin.name for margin in self.margins)

    @property
    def scale_floor(self) -> np.ndarray:
        return np.reshape([margin.scale_floor for margin in self.margins], (-1, 1, 1))

    @property
    def shifted(self) -> np.ndarray:
        return np.reshape([margin.shifted for margin in self.margins], (-1, 1, 1))

    def log_density(self, innovation: np.ndarray, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(Margin.log_density, innovation, scale, shape)

    def to_score(self, innovation: np.ndarray, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(Margin.to_score, innovation, scale, shape)

    def from_score(self, score: np.ndarray, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(Margin.from_score, score, scale, shape)

    def mean(self, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(Margin.mean, scale, shape)

    def sd(self, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(Margin.sd, scale, shape)

    def unit_sd(self, shape: np.ndarray) -> np.ndarray:
        return self._apply_by_state(lambda margin, values: margin.unit_sd(values) + np.zeros((1, 1)), shape)

    def _apply_by_state(self, method: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        state_shape = (len(self.margins), 1, 1)
        by_state = (np.broadcast_to(array, np.broadcast_shapes(array.shape, state_shape)) for array in arrays)
        results = [method(*arguments) for arguments in zip(self.margins, *by_state, strict=True)]
        return np.stack(np.broadcast_arrays(*results))
