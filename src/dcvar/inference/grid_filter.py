"""The forward pass for a random walk in the dependence, over a grid of its values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import fft

from dcvar.chunking import split_into_chunks
from dcvar.inference.block import Block, Conditioning
from dcvar.inference.blocks import build_process_block
from dcvar.inference.hmm import compute_relative_likelihood, normalize_weights
from dcvar.model.effects import DEPENDENCE
from dcvar.model.posterior import ModelDraws
from dcvar.model.random_walk import count_walk_steps

_MIN_HALF_WIDTH = 4.0  # of the grid in z: a correlation of 0.9993
_ROUNDING_ERROR = 1e-14  # of a cosine transform, relative to its largest value


def iter_grid_blocks(model: ModelDraws, conditioning: Conditioning) -> Iterator[Block]:
    """Yield blocks whose states are the grid's points. The series may extend past the fitted rows."""
    assert conditioning in ("predicted", "filtered")
    series, grid = model.series, _build_grid(model)
    step_counts = count_walk_steps(model.spec, series, DEPENDENCE)
    step_sd = model.posterior.random_walks[DEPENDENCE].step_sd
    kernel = DiffusionKernel(len(grid), (step_sd / (grid[1] - grid[0])) ** 2)
    on_grid = {DEPENDENCE: (grid - model.posterior.z)[:, None]}

    # The initial value has its prior, since its posterior would depend on later rows.
    state = normalize_weights(np.exp(-((grid / model.spec.priors.z_rho_sd) ** 2) / 2) + 1e-300)
    for chunk in split_into_chunks(len(series.in_likelihood), grid.size // 2):
        block = build_process_block(model, chunk, on_grid)
        log_density = block.state_log_density
        weights = compute_relative_likelihood(log_density)
        for row, transition in enumerate(range(chunk.start, chunk.stop)):
            predicted = kernel.propagate_state(state, step_counts[transition])
            state = normalize_weights(predicted * weights[:, row]) if series.in_likelihood[transition] else predicted
            weights[:, row] = predicted if conditioning == "predicted" else state
        yield replace(block, weights=weights, precomputed_log_density=log_density)


def _build_grid(model: ModelDraws) -> np.ndarray:
    """Return values of z (point, draw) that cover the fitted paths."""
    walk, draw_count = model.posterior.random_walks[DEPENDENCE], model.posterior.draw_count
    z = model.posterior.z + walk.path
    # The filter's SD converges to about the square root of the step SD; the grid has two points to that SD.
    spacing = np.clip(0.5 * np.sqrt(np.median(walk.step_sd)), 0.025, 0.1)
    # The ends reflect, so they lie further out if the walk can move far in one gap.
    padding = min(1.5 * walk.step_sd.mean() * np.sqrt(np.diff(model.series.grid_index).max()), _MIN_HALF_WIDTH)
    lower = min(-_MIN_HALF_WIDTH, z.min() - 1) - padding
    upper = max(_MIN_HALF_WIDTH, z.max() + 1) + padding
    point_count = fft.next_fast_len(int((upper - lower) / spacing), real=True)
    points = spacing * (int(lower / spacing) + np.arange(point_count))
    # Each draw's grid is shifted by a different fraction of the spacing, so that their mixture is smooth.
    return points[:, None] + spacing * np.arange(draw_count) / draw_count


class DiffusionKernel:
    """Steps of a Gaussian walk on a grid with reflecting ends, which the cosine transform diagonalises.

    A step is m substeps of at most one point, each with a variance of at most 1/3. That keeps the variance exact
    and every probability non-negative, however small or large the step is relative to the spacing.
    """

    def __init__(self, point_count: int, variance: np.ndarray) -> None:
        self._laplacian_spectrum = 1 - np.cos(np.pi * np.arange(point_count) / point_count)[:, None]
        self._variance = variance  # (draw,), in squared grid points
        self._one_step_spectrum = self._compute_spectrum(1)

    def _compute_spectrum(self, step_count: int) -> np.ndarray:
        substep_count = np.maximum(np.ceil(3 * step_count * self._variance), 1)
        return (1 - step_count * self._variance / substep_count * self._laplacian_spectrum) ** substep_count

    def propagate_state(self, state: np.ndarray, step_count: int) -> np.ndarray:
        spectrum = self._one_step_spectrum if step_count == 1 else self._compute_spectrum(step_count)
        propagated = fft.idct(fft.dct(state, axis=0) * spectrum, axis=0, overwrite_x=True)
        # An outlier would amplify the rounding error in the tails into a false mode.
        return np.where(propagated > _ROUNDING_ERROR, propagated, 1e-250)
