"""The efficiency of the three default models against plain.stan and against another checkout of the package.

    python -m benchmarks.baseline CHECKOUT [--models constant dcvar hmm] [--n-time 200] [--seeds 3]

Both checkouts are measured by this directory's code, on the same series and seeds, each in its own process.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

import dcvar as dv
from benchmarks.data import simulate_series
from benchmarks.measure import measure_fits

ROOT = Path(__file__).parents[1]
FITTERS = {"constant": dv.dcvar_constant, "dcvar": dv.dcvar, "hmm": dv.dcvar_hmm}
HEADER = ["Fit", "ESS per CPU s", "Baseline", "Ratio", "x plain.stan, R's adapt_delta", "x plain.stan, 0.8"]


def print_efficiencies(source_directory: str, model: str, n_time: int, seed_count: int) -> None:
    if not Path(dv.__file__).is_relative_to(source_directory):
        raise SystemExit(f"dcvar was imported from {dv.__file__}, not from {source_directory}")
    fitter = partial(FITTERS[model], simulate_series(model, "normal", n_time), ["y1", "y2"])
    print(json.dumps(measure_fits(fitter, range(1, seed_count + 1)).efficiencies))


def measure_checkout(checkout: Path, model: str, n_time: int, seed_count: int) -> list[float]:
    """Return the efficiency for each seed, from a process that imports the package in `checkout`."""
    source_directory = str(checkout.resolve() / "src")
    arguments = (source_directory, model, n_time, seed_count)
    code = f"from benchmarks.baseline import print_efficiencies; print_efficiencies{arguments!r}"
    environment = os.environ | {"PYTHONPATH": source_directory}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    # These import the package's internals, which differ in the other checkout's process.
    from benchmarks import reference
    from benchmarks.efficiency import format_range
    from benchmarks.run import print_table

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, help="the root of the other checkout, such as a git worktree")
    parser.add_argument("--models", nargs="+", choices=FITTERS, default=list(FITTERS))
    parser.add_argument("--n-time", type=int, choices=(200, 1000), default=200)
    parser.add_argument("--seeds", type=int, default=3, help="fits for each model in each checkout")
    arguments = parser.parse_args()

    def build_row(model: str) -> list[str]:
        current = measure_checkout(ROOT, model, arguments.n_time, arguments.seeds)
        baseline = measure_checkout(arguments.checkout, model, arguments.n_time, arguments.seeds)
        case = reference.Case(model, "normal", arguments.n_time)
        plain_ratios = [median(current) / reference.compute_efficiency(case, delta) for delta in case.adapt_deltas]
        return [
            f"{model} normal T={arguments.n_time}",
            format_range(current),
            format_range(baseline),
            f"{median(current) / median(baseline):.2f}",
            *(f"{ratio:,.0f}" for ratio in plain_ratios),
        ]

    print_table("Efficiency against the baseline", HEADER, map(build_row, arguments.models))


if __name__ == "__main__":
    main()
