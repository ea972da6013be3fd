"""Segment a trajectory into the few intervals between which it credibly changes."""

from dataclasses import dataclass

import numpy as np

from dcvar.data import TimeSeriesData

_WINDOW_LENGTH = 5  # transitions
_MAX_WINDOW_COUNT = 200


@dataclass(frozen=True, eq=False)
class Segment:
    """The transitions `start:stop` among those in the likelihood, and draws of the trajectory's mean over them."""

    start: int
    stop: int
    draws: np.ndarray

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def mean(self) -> float:
        return float(self.draws.mean())

    def merge_with(self, later: Segment) -> Segment:
        later_weight = later.size / (self.size + later.size)
        return Segment(self.start, later.stop, self.draws + later_weight * (later.draws - self.draws))


def build_window_masks(series: TimeSeriesData) -> np.ndarray:
    """Split the transitions in the likelihood into short runs, and return their masks (window, transition)."""
    window_count = min(max(series.n_observations // _WINDOW_LENGTH, 2), _MAX_WINDOW_COUNT)
    edges = np.linspace(0, series.n_observations, window_count + 1).astype(int)
    window_indices = np.repeat(np.arange(window_count), np.diff(edges))
    masks = np.zeros((window_count, len(series.in_likelihood)), bool)
    masks[window_indices, np.flatnonzero(series.in_likelihood)] = True
    return masks


def build_windows(masks: np.ndarray, averages: np.ndarray) -> list[Segment]:
    """Return a segment for each window, given a trajectory's `averages` (window, draw) over them."""
    edges = np.r_[0, masks.sum(axis=1).cumsum()]
    return list(map(Segment, edges[:-1], edges[1:], averages, strict=True))


def compute_sign_probability(draws: np.ndarray) -> float:
    """Return the probability that every row of (..., draw) has the sign of its mean. A rounding error has no sign."""
    rows = np.atleast_2d(draws)
    aligned_rows = rows * np.sign(rows.mean(axis=-1, keepdims=True))
    has_sign = aligned_rows > 1e-10 * np.abs(rows).max()
    return float(has_sign.all(axis=0).mean())


def are_different(first: Segment, second: Segment, threshold: float, probability: float) -> bool:
    """Whether the means differ by at least `threshold`, in a direction that has at least this `probability`."""
    if abs(second.mean - first.mean) < threshold:
        return False
    return compute_sign_probability(second.draws - first.draws) >= probability


def find_turning_segments(windows: list[Segment], threshold: float, probability: float) -> list[Segment]:
    """Return the first segment, the local extremes and the last; a single segment if no change is credible.

    Adjacent segments that do not differ are merged, starting with those that add least to the squared error.
    """

    def compute_merge_cost(first: Segment, second: Segment) -> float:
        if are_different(first, second, threshold, probability):
            return np.inf
        return (second.mean - first.mean) ** 2 / (1 / first.size + 1 / second.size)

    segments = list(windows)
    costs = list(map(compute_merge_cost, segments, segments[1:], strict=False))
    while costs and np.isfinite(min(costs)):
        index = int(np.argmin(costs))
        segments[index : index + 2] = [segments[index].merge_with(segments[index + 1])]
        affected = slice(max(index - 1, 0), index + 2)
        neighbors = segments[affected]
        costs[affected] = map(compute_merge_cost, neighbors, neighbors[1:], strict=False)

    is_rising = np.diff([segment.mean for segment in segments]) > 0
    return [
        segment
        for index, segment in enumerate(segments)
        if index in (0, len(is_rising)) or is_rising[index - 1] != is_rising[index]
    ]


def get_end_rows(series: TimeSeriesData, segment: Segment) -> np.ndarray:
    """Return the later row of the segment's first transition and of its last."""
    return 1 + np.flatnonzero(series.in_likelihood)[[segment.start, segment.stop - 1]]
