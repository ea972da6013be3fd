"""The map from a latent value to a response in each draw, and the latent interval that a response stands for."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from dcvar.measurement.scale import ResponseScale, build_simulated_scales, compute_midpoints


@dataclass(frozen=True, eq=False)
class Censored:
    """With no floor and no ceiling, the response is the latent value. The last axis of an array is the draws."""

    floor: float = -np.inf
    ceiling: float = np.inf

    @property
    def is_exact(self) -> bool:
        return self.floor == -np.inf and self.ceiling == np.inf

    def to_response(self, latent: np.ndarray) -> np.ndarray:
        return latent if self.is_exact else np.clip(latent, self.floor, self.ceiling)

    def is_interval(self, y: np.ndarray) -> np.ndarray:
        return (y <= self.floor) | (y >= self.ceiling)

    def get_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds of each response's latent interval, which coincide between the floor and the ceiling."""
        clipped = self.to_response(y)
        return np.where(y <= self.floor, -np.inf, clipped), np.where(y >= self.ceiling, np.inf, clipped)

    def get_upper_bound(self, value: np.ndarray) -> np.ndarray:
        """Return the largest latent value whose response is at most `value`."""
        return np.where(value < self.floor, -np.inf, np.where(value >= self.ceiling, np.inf, value))

    def mean(self, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return the mean response, for a normal latent value."""
        lower, upper = (np.clip((limit - location) / scale, -40, 40) for limit in (self.floor, self.ceiling))
        lower_density, upper_density = (np.exp(-(score**2) / 2) / math.sqrt(2 * math.pi) for score in (lower, upper))
        standardized_mean = lower * ndtr(lower) + upper * ndtr(-upper) + lower_density - upper_density
        return self.to_response(location + scale * standardized_mean)


@dataclass(frozen=True, eq=False)
class Ordinal:
    """This has the methods of `Censored`. A value between two levels is read as the nearer one."""

    levels: np.ndarray
    thresholds: np.ndarray  # (threshold, draw), or (threshold, 1)

    is_exact = False

    def to_response(self, latent: np.ndarray) -> np.ndarray:
        level_index: np.ndarray
        if self.thresholds.shape[1] == 1:
            level_index = np.searchsorted(self.thresholds[:, 0], latent)
        else:
            level_index = np.asarray(sum(latent > threshold for threshold in self.thresholds))
        return np.where(np.isnan(latent), np.nan, self.levels[level_index])

    def is_interval(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(y)

    def get_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        level_index = np.searchsorted(compute_midpoints(self.levels), y)
        return self._select_bounds(level_index, y), self._select_bounds(level_index + 1, y)

    def get_upper_bound(self, value: np.ndarray) -> np.ndarray:
        tolerance = 1e-9 * np.ptp(self.levels)
        return self._select_bounds(np.searchsorted(self.levels, value + tolerance), value)

    def mean(self, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        steps = zip(self.thresholds, np.diff(self.levels), strict=True)
        return self.levels[0] + sum(step * ndtr((location - threshold) / scale) for threshold, step in steps)

    def _select_bounds(self, index: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Index into [-inf, *thresholds, inf] in each draw. The result is NaN where `y` is."""
        bounds = np.pad(self.thresholds, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
        return np.where(np.isnan(y), np.nan, bounds[index, np.arange(bounds.shape[1])])


type ResponseModel = Censored | Ordinal


def build_response_model(
    scale: ResponseScale, center: float = 0.0, unit: float = 1.0, thresholds: np.ndarray | None = None
) -> ResponseModel:
    """The values are standardized by `center` and `unit`. The default thresholds are the levels' midpoints."""
    if not scale.levels:
        return Censored(*((limit - center) / unit for limit in scale.ends))
    levels = (np.array(scale.levels) - center) / unit
    return Ordinal(levels, compute_midpoints(levels)[:, None] if thresholds is None else thresholds)


def build_simulated_responses(measurement: Any, limits: Any, variable_count: int = 2) -> list[ResponseModel]:
    """Return the response models for a simulator's `measurement=` and `limits=`, in the data's units."""
    return [build_response_model(scale) for scale in build_simulated_scales(measurement, limits, variable_count)]
