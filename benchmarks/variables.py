"""The CPU time and the memory of a default fit as the number of variables grows, against that of two variables.

python -m benchmarks.variables [--fitter dcvar] [--counts 3 6 12] [--chains 4]
"""

import argparse
import resource
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

import dcvar as dv
from benchmarks.measure import get_cpu_seconds
from benchmarks.run import print_table
from validation.convergence import count_retries

HEADER = ["Variables", "Pairs", "CPU s", "Ratio", "Smallest ESS", "Converged", "Retries", "Peak MB"]
N_TIME, MAX_VARIABLE_COUNT = 200, 12
WARM_UP_OPTIONS = {"chains": 1, "iter_warmup": 5, "iter_sampling": 10, "max_treedepth": 3}


def simulate_table() -> pd.DataFrame:
    """Autoregressive variables whose loadings on one common shock drift, and with them their correlations."""
    rng = np.random.default_rng(0)
    phases = np.linspace(0, np.pi, N_TIME)[:, None] + rng.uniform(0, np.pi, MAX_VARIABLE_COUNT)
    loadings = 0.55 + 0.25 * np.cos(phases)
    values = loadings * rng.normal(size=(N_TIME, 1)) + np.sqrt(1 - loadings**2) * rng.normal(size=loadings.shape)
    for row in range(1, N_TIME):
        values[row] += 0.3 * values[row - 1]
    return pd.DataFrame(values).add_prefix("y")


def measure_fit(fitter_name: str, variable_count: int, chain_count: int) -> dict[str, Any]:
    """An untimed short fit first compiles and imports."""
    fitter, table = getattr(dv, fitter_name), simulate_table()
    names, options = list(table)[:variable_count], {"seed": 1, "parallel_chains": 1, "show_progress": False}
    with warnings.catch_warnings(action="ignore"):
        fitter(table, names, **options, **WARM_UP_OPTIONS)
        start = get_cpu_seconds()
        fit = fitter(table, names, chains=chain_count, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "seconds": get_cpu_seconds() - start,
        "peak": peak,
        "diagnostics": fit.diagnostics,
        "retries": count_retries(fit),
    }


def iter_rows(fitter_name: str, variable_counts: list[int], chain_count: int) -> Iterator[list[str]]:
    bivariate_seconds = None
    for count in [2, *variable_counts]:
        with ProcessPoolExecutor(max_tasks_per_child=1) as executor:  # a new process has its own peak memory
            result = executor.submit(measure_fit, fitter_name, count, chain_count).result()
        seconds, diagnostics = result["seconds"], result["diagnostics"]
        bivariate_seconds = bivariate_seconds or seconds
        sizes = [str(count), str(count * (count - 1) // 2)]
        times = [f"{seconds:.1f}", f"{seconds / bivariate_seconds:.1f}"]
        convergence = [f"{diagnostics.min_ess_bulk:.0f}", str(diagnostics.converged), str(result["retries"])]
        yield [*sizes, *times, *convergence, f"{result['peak']:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fitter", choices=["dcvar_constant", "dcvar", "dcvar_hmm"], default="dcvar")
    parser.add_argument("--counts", type=int, nargs="+", default=[3, 6, 12])
    parser.add_argument("--chains", type=int, default=4)
    arguments = parser.parse_args()
    print_table(arguments.fitter, HEADER, iter_rows(arguments.fitter, arguments.counts, arguments.chains))


if __name__ == "__main__":
    main()
