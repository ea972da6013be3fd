"""Effective draws per CPU second of a fitting call. It uses only the public API, and so runs on any release."""

import resource
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

import dcvar as dv


class Measurement(NamedTuple):
    last_fit: Any
    cpu_seconds: list[float]  # for each seed
    efficiencies: list[float]
    warned_count: int


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its finished children."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compute_min_ess(fit: Any, derived_names: Sequence[str]) -> float:
    """Return the smallest bulk ESS among the reported parameters and the named derived quantities."""
    arrays = [*dv.draws(fit).values(), *(dv.draws(fit, name) for name in derived_names)]
    columns = np.concatenate([array.to_numpy().reshape(*array.shape[:2], -1) for array in arrays], axis=-1)
    return float(array_stats.ess(np.moveaxis(columns, -1, 0), method="bulk").min())


def measure_fits(
    fitter: Callable[..., Any], seeds: Sequence[int], derived_names: Sequence[str] = ("rho",)
) -> Measurement:
    """Fit once for each seed, after an untimed short fit that compiles and imports."""
    with warnings.catch_warnings(action="ignore"):
        fitter(seed=0, chains=1, iter_warmup=5, iter_sampling=10, max_treedepth=3, show_progress=False)
    cpu_seconds, efficiencies, warned_count = [], [], 0
    for seed in seeds:
        with warnings.catch_warnings(record=True, action="always") as caught:
            start = get_cpu_seconds()
            fit = fitter(seed=seed, show_progress=False)
            cpu_seconds.append(get_cpu_seconds() - start)
        efficiencies.append(compute_min_ess(fit, derived_names) / cpu_seconds[-1])
        if any(issubclass(warning.category, (dv.DataWarning, dv.ConvergenceWarning)) for warning in caught):
            warned_count += 1
    return Measurement(fit, cpu_seconds, efficiencies, warned_count)
