"""The latent values that separate adjacent response levels."""

import numpy as np
from scipy.linalg import helmert

from dcvar.measurement.responses import Ordinal, ResponseModel
from dcvar.measurement.scale import MAX_ESTIMATED_LEVELS, compute_midpoints


def count_spacings(level_count: int) -> int:
    """Return a scale's number of free spacings. The latent mean and scale already account for two thresholds."""
    return max(level_count - 3, 0) if level_count <= MAX_ESTIMATED_LEVELS else 0


class Thresholds:
    """One variable's thresholds, as a function of `count` spacings that are zero at the levels' midpoints.

    The spacings scale the gaps. The latent mean and scale would absorb any shift or common factor, so the
    thresholds are then normalized: their regression on the midpoints has slope 1 and passes through the pivot.
    The latent value is thus in the units of the responses. A threshold with the proportion p of the responses below
    it has the regression weight p (1 - p).
    """

    def __init__(self, response_model: ResponseModel, y: np.ndarray) -> None:
        self.response_model = response_model
        if isinstance(response_model, Ordinal):
            self.center = compute_midpoints(response_model.levels)
        else:
            limits = np.array([response_model.floor, response_model.ceiling])
            self.center = limits[np.isfinite(limits)]
        y = np.sort(y[~np.isnan(y)])
        proportion_below = (np.searchsorted(y, self.center, side="right") + 0.5) / (len(y) + 1)
        weights = proportion_below * (1 - proportion_below)
        weights /= weights.sum()
        self.pivot = float(weights @ self.center)

        threshold_count = len(self.center)
        self.count = count_spacings(threshold_count + 1)
        self.basis, self.offset, self.slope = np.empty((0, 0)), np.empty((threshold_count, 0)), np.empty(0)
        if self.count:
            cumulative_gaps = np.tri(threshold_count, threshold_count - 1, -1) * np.diff(self.center)
            self.basis = helmert(threshold_count - 1).T
            self.offset = cumulative_gaps - weights @ cumulative_gaps
            centered = self.center - self.pivot
            self.slope = (weights * centered) @ self.offset / (weights @ centered**2)

    def compute_values(self, spacing: np.ndarray) -> np.ndarray:
        """Return (threshold, draw), from spacings (count, draw)."""
        gaps = np.exp(self.basis @ spacing)
        return self.pivot + (self.offset @ gaps) / (self.slope @ gaps)

    def build_response_model(self, spacing: np.ndarray) -> ResponseModel:
        if isinstance(self.response_model, Ordinal) and self.count:
            return Ordinal(self.response_model.levels, self.compute_values(spacing))
        return self.response_model

    def find_intervals(self, y: np.ndarray) -> np.ndarray:
        """Return the number of thresholds below each response that is an interval."""
        if isinstance(self.response_model, Ordinal):
            return np.searchsorted(self.center, y)
        return np.where(y <= self.response_model.floor, 0, len(self.center))
