"""The correction of leave-one-out importance sampling for a margin with a hard support boundary.

A transition's leave-one-out density is Z / Z', the evidence with it over the evidence without it. The usual
estimate of Z' / Z, the posterior mean of 1 / density, covers only the parameters under which the transition
is in the support, so it overrates the few transitions that determine the boundary. The rest of Z' is the
region where the boundary has passed that transition but not the next nearest. Each draw is mapped one to one
into that region, by moving its boundary at a fixed mean and SD, and is weighted there.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from dcvar.inference.block import Block
from dcvar.inference.blocks import iter_blocks
from dcvar.margins import FAMILIES
from dcvar.results.fitted_model import FittedModel, select_fit_draws


@dataclass(frozen=True)
class _BoundaryShift:
    """For each draw: the transition nearest to the boundary, and the margin whose boundary has just passed it."""

    transition: np.ndarray
    scale: np.ndarray
    shape: np.ndarray
    log_factor: np.ndarray  # the log Jacobian plus the change in the log prior


class BoundaryCorrection:
    """The omitted part of Z' / Z. It is empty, and costs nothing, if no margin has a hard boundary."""

    def __init__(self, fit: FittedModel) -> None:
        self._contributions: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # transitions, draws, log ratios
        margins = fit.spec.margins.by_state[0]
        shifts = {variable: _shift_boundary(fit, variable) for variable, margin in enumerate(margins) if margin.bounded}
        if not shifts:
            return
        total_log_likelihood = _sum_log_likelihood(fit)
        # One transition may be the nearest to two boundaries, and lie beyond either or both. That it lies beyond
        # three is rare enough to omit.
        variable_sets = [*combinations(shifts, 1), *combinations(shifts, 2)]
        for variables in variable_sets:
            nearest_transition = shifts[variables[0]].transition
            draws = np.flatnonzero(nearest_transition == shifts[variables[-1]].transition)
            if not len(draws):
                continue
            shifted_fit = select_fit_draws(fit, draws)
            log_ratio = -total_log_likelihood[draws]
            for variable in variables:
                shifted_fit.posterior.scale[variable] = shifts[variable].scale[draws]
                shifted_fit.posterior.shape[variable] = shifts[variable].shape[draws]
                log_ratio += shifts[variable].log_factor[draws]
            log_ratio += _sum_log_likelihood(shifted_fit)
            self._contributions.append((nearest_transition[draws], draws, log_ratio))

    def adjust_log_likelihood(self, block: Block, log_likelihood: np.ndarray) -> np.ndarray:
        """Lower the block's `log_likelihood` (transition, draw) so that 1 / likelihood includes the omitted part."""
        if not self._contributions:
            return log_likelihood
        start, stop = block.transitions.start, block.transitions.stop
        log_omitted = np.full(log_likelihood.shape, -np.inf)
        for transitions, draws, log_ratio in self._contributions:
            in_block = (start <= transitions) & (transitions < stop)
            np.logaddexp.at(log_omitted, (transitions[in_block] - start, draws[in_block]), log_ratio[in_block])
        is_affected = log_omitted != -np.inf
        adjusted = log_likelihood.copy()
        adjusted[is_affected] -= np.logaddexp(0, log_omitted[is_affected] + block.compute_log_density()[is_affected])
        return adjusted


def _sum_log_likelihood(fit: FittedModel) -> np.ndarray:
    """Return each draw's log likelihood without the transitions of zero density, which the HMM filter skips too."""
    total = np.zeros(fit.n_draws)
    for block in iter_blocks(fit, "predicted"):
        log_density = block.compute_log_density()[fit.series.in_likelihood[block.transitions]]
        total += log_density.sum(axis=0, where=log_density != -np.inf)
    return total


def _find_nearest_transitions(fit: FittedModel, variable: int, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each draw's transition nearest to the boundary, and its two smallest distances (2, draw) from it."""
    direction, draws = fit.spec.margins.by_state[0][variable].direction, np.arange(fit.n_draws)
    nearest_transition = np.zeros(fit.n_draws, int)
    smallest_distances = np.full((2, fit.n_draws), np.inf)
    for block in iter_blocks(fit, None):
        distances = mean + direction * block.emission.innovations[variable][0]
        distances[np.isnan(distances) | ~fit.series.in_likelihood[block.transitions, None]] = np.inf
        rows = distances.argmin(axis=0)
        is_nearer = distances[rows, draws] < smallest_distances[0]
        nearest_transition = np.where(is_nearer, block.transitions.start + rows, nearest_transition)
        smallest_distances = np.partition(np.vstack([smallest_distances, distances]), 1, axis=0)[:2]
    return nearest_transition, smallest_distances


def _shift_boundary(fit: FittedModel, variable: int) -> _BoundaryShift:
    margin = fit.spec.margins.by_state[0][variable]
    shape = fit.posterior.shape[variable, 0] if margin.shape_name else np.ones(fit.n_draws)
    mean = fit.posterior.scale[variable, 0] * np.sqrt(shape)  # as a distance from the boundary
    transition, (distance, next_distance) = _find_nearest_transitions(fit, variable, mean)

    # The survival function of a gamma distribution fitted to the distances maps them about uniformly onto
    # the interval between the two nearest transitions.
    spacing = next_distance - distance
    alpha = distance.mean() ** 2 / distance.var() if np.ptp(distance) else 1.0  # identical draws have no variance
    rate = alpha / distance.mean()
    scaled_distance = rate * distance
    survival = np.clip(special.gammaincc(alpha, scaled_distance), 1e-6, 1 - 1e-6)
    new_mean = mean - distance - spacing * survival
    new_shape = shape * (new_mean / mean) ** 2 if margin.shape_name else shape

    constrain = FAMILIES[margin.name].constrain
    with np.errstate(divide="ignore", invalid="ignore"):
        log_density = alpha * np.log(scaled_distance) - scaled_distance - special.gammaln(alpha) - np.log(distance)
        log_jacobian = np.log(spacing) + log_density - np.log(new_mean / mean)
        _, _, log_prior = constrain(np.log(mean), np.log(shape), 1)
        new_scale, _, new_log_prior = constrain(np.log(new_mean), np.log(new_shape), 1)
        log_factor = log_jacobian + new_log_prior - log_prior
    is_valid = new_mean > 0
    return _BoundaryShift(
        transition, np.where(is_valid, new_scale, 1), new_shape, np.where(is_valid, log_factor, -np.inf)
    )
