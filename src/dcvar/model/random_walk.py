"""Gaussian random walks on the time grid: their priors, and draws of their paths."""

from dataclasses import dataclass, replace

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.data.transitions import find_origin
from dcvar.model.effects import SCALES
from dcvar.model.posterior import Posterior
from dcvar.model.spec import ModelSpec

DEPENDENCE_STEP_SD_FLOOR = 0.001


@dataclass(frozen=True)
class StepSdPrior:
    """The step SD is `floor` plus an exponential variable with this `mean`."""

    mean: float
    floor: float = 0.0


def get_step_sd_priors(spec: ModelSpec) -> dict[str, StepSdPrior]:
    """Return the prior of each random walk in the model, by effect."""
    step_priors = {}
    for name in spec.latent_walk_names:
        if name in spec.pair_names:
            step_priors[name] = StepSdPrior(spec.priors.sigma_omega_mean, DEPENDENCE_STEP_SD_FLOOR)
        elif name in spec.mean.varying_means:
            step_priors[name] = StepSdPrior(spec.priors.mu_step_mean)
        elif name in spec.mean.varying_coefficients:
            step_priors[name] = StepSdPrior(spec.priors.tau_phi_mean)
        else:
            step_priors[name] = StepSdPrior(spec.priors.tau_sigma_mean)
    return step_priors


def count_walk_steps(spec: ModelSpec, series: TimeSeriesData, effect: str) -> np.ndarray:
    """Return the number of steps that an effect's walk takes before each transition of a single series."""
    grid_index = series.grid_index[1:]
    starts_late = effect in spec.pair_names and spec.dependence.walk_starts_late
    start = grid_index[series.in_likelihood][0] if starts_late else find_origin(series)
    return np.diff(np.maximum(grid_index, start), prepend=start)


def simulate_walk(step_counts: np.ndarray, step_sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return paths (time, draw) from zero, with `step_counts` steps before each time."""
    increments = rng.standard_normal((len(step_counts), len(step_sd))) * np.sqrt(step_counts)[:, None]
    return np.cumsum(increments, axis=0) * step_sd


def simulate_bridge(
    known_times: np.ndarray,
    known_path: np.ndarray,
    times: np.ndarray,
    step_sd: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return paths (time, draw) at `times`, conditioned on `known_path` at `known_times`.

    An unconditioned walk plus the linear interpolation of its errors at the known times has that distribution.
    """
    grid = np.union1d(known_times, times)
    unconditioned = simulate_walk(np.diff(grid, prepend=grid[0]), step_sd, rng)
    errors = known_path - unconditioned[np.searchsorted(grid, known_times)]
    position = np.interp(times - known_times[0], known_times - known_times[0], np.arange(len(known_times)))
    left = np.minimum(position.astype(int), len(known_times) - 2)
    fraction = (position - left)[:, None]
    return unconditioned[np.searchsorted(grid, times)] + (1 - fraction) * errors[left] + fraction * errors[left + 1]


def extend_walks(posterior: Posterior, extended: TimeSeriesData, rng: np.random.Generator) -> Posterior:
    """Continue each walk over the rows that `extended` adds, without conditioning on those rows."""
    walks = {}
    for name, walk in posterior.random_walks.items():
        grid_index = extended.grid_index[len(walk.path) :]  # from the last fitted row
        if posterior.volatility and name in SCALES:  # these depend on the innovations, so `simulate_forward` draws them
            later = np.full((len(grid_index) - 1, walk.path.shape[1]), np.nan)
        elif walk.shared_path is None:
            later = walk.path[-1] + simulate_walk(np.diff(grid_index), walk.step_sd, rng)
        else:  # other people's rows inform a shared walk after this person's last row
            steps = grid_index[1:] - grid_index[0]
            later = simulate_bridge(np.array(walk.shared_steps), walk.shared_path, steps, walk.step_sd, rng)
        walks[name] = replace(walk, path=np.vstack([walk.path, later]))
    return replace(posterior, random_walks=walks)
