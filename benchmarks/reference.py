"""The efficiency of plain.stan, against which ours is quoted.

Its effective draws per gradient do not depend on the machine and take long to measure, so reference.json
keeps them and a benchmark run times the gradient alone. To measure the cases that the file lacks:

    python -m benchmarks.reference [TOKEN ...] [--chains 2] [--draws 1000]
"""

import argparse
import functools
import hashlib
import itertools
import json
import logging
import resource
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanMCMC, CmdStanModel

from benchmarks.data import simulate_series
from benchmarks.measure import get_cpu_seconds
from dcvar.backend.compile import build_program

PLAIN = Path(__file__).with_name("plain.stan")
COUNTS_PATH = Path(__file__).with_name("reference.json")
DYNAMICS = {"constant": 1, "dcvar": 2, "hmm": 3}
FAMILIES = {"normal": 1, "exponential": 2, "gamma": 3, "skew_normal": 4}
R_ADAPT_DELTA = {"constant": 0.999, "dcvar": 0.99, "hmm": 0.99}
STAN_ADAPT_DELTA = 0.8
REPORTED = {"mu", "Phi", "scale", "shape_gam", "delta", "sigma_omega", "rho", "A"}
CHAINS, WARMUP, DRAWS = 2, 500, 1000


class Case(NamedTuple):
    model: str
    margin: str
    n_time: int

    @property
    def adapt_deltas(self) -> tuple[float, float]:
        return R_ADAPT_DELTA[self.model], STAN_ADAPT_DELTA

    def format_key(self, adapt_delta: float) -> str:
        return f"{self.model} {self.margin} T={self.n_time} adapt_delta={adapt_delta}"

    def compute_fingerprint(self) -> str:
        """Changes with the data or the program, either of which makes a stored count stale."""
        return hashlib.sha256(simulate_series(*self).to_numpy().tobytes() + PLAIN.read_text().encode()).hexdigest()[:12]


@functools.cache
def load_program() -> CmdStanModel:
    """plain.stan, compiled with CmdStan's default options."""
    logging.getLogger("cmdstanpy").disabled = True
    return CmdStanModel(exe_file=build_program(PLAIN, optimize=False))


def sample_plain(case: Case, **settings: Any) -> tuple[CmdStanMCMC, float]:
    """A fit of plain.stan from R dcvar's starting values, and the CPU seconds that it took."""
    y = simulate_series(*case)[["y1", "y2"]].to_numpy()
    states = 2 if case.model == "hmm" else 1
    data = {
        "T": len(y),
        "y": (y - y.mean(axis=0)) / y.std(axis=0, ddof=1),
        "dynamics": DYNAMICS[case.model],
        "K": states,
        "family": FAMILIES[case.margin],
        "direction": [1, 1],
    }
    specific_inits: dict[str, dict[str, Any]] = {
        "gamma": {"shape_gam": [1.5, 1.5]},
        "skew_normal": {"delta": [0, 0]},
        "dcvar": {"sigma_omega": [0.1], "steps": np.zeros(len(y) - 1)},
        "hmm": {"pi0": [[0.5, 0.5]], "A": [[0.95, 0.05], [0.05, 0.95]]},
    }
    inits = {"mu": [0, 0], "Phi": 0.25 * np.eye(2), "free_scale": [1, 1]}
    inits |= {"z_rho": np.linspace(0.2, 0.8, states), **specific_inits.get(case.margin, {})}
    inits |= specific_inits.get(case.model, {})
    plain = load_program()
    with tempfile.TemporaryDirectory() as directory:
        start = get_cpu_seconds()
        fit = plain.sample(data=data, inits=inits, output_dir=directory, show_progress=False, **settings)
        cpu_seconds = get_cpu_seconds() - start
        fit.draws()  # read them while the directory exists
    return fit, cpu_seconds


def count_gradients(fit: CmdStanMCMC) -> np.ndarray:
    """Gradients by iteration and chain, warm-up included: one a leapfrog step, and one to start."""
    return fit.draws(inc_warmup=bool(fit.num_draws_warmup))[:, :, fit.column_names.index("n_leapfrog__")] + 1


def run_reference(
    case: Case, adapt_delta: float, draws: int = DRAWS, **settings: Any
) -> tuple[CmdStanMCMC, float, float]:
    """The reference's fit, its smallest bulk ESS and its CPU seconds."""
    settings = {"chains": CHAINS, "seed": 1, "iter_warmup": WARMUP, "max_treedepth": 12} | settings
    fit, cpu_seconds = sample_plain(case, adapt_delta=adapt_delta, iter_sampling=draws, **settings)
    reported = [name.split("[")[0] in REPORTED for name in fit.column_names]
    return fit, float(array_stats.ess(fit.draws()[:, :, reported].T, method="bulk").min()), cpu_seconds


def measure_ess_per_gradient(case: Case, adapt_delta: float, chains: int, draws: int) -> dict[str, Any]:
    """ESS per gradient, with the counts behind it. Warm-up is never cut, and fewer draws are scaled up to DRAWS."""
    fit, ess, cpu_seconds = run_reference(case, adapt_delta, draws, chains=chains, save_warmup=True)
    warmup, sampling = (int(part.sum()) for part in np.split(count_gradients(fit), [WARMUP]))
    microseconds = 1e6 * cpu_seconds / (warmup + sampling)
    print(f"{case.format_key(adapt_delta)}: {cpu_seconds:.0f} s, {microseconds:.0f} us a gradient")
    return {
        "ess_per_gradient": float(f"{ess / (sampling + warmup * draws / DRAWS):.4g}"),
        "min_ess": round(ess, 1),
        "warmup_gradients": warmup,
        "sampling_gradients": sampling,
        "chains": chains,
        "iter_warmup": WARMUP,
        "iter_sampling": draws,
        "fingerprint": case.compute_fingerprint(),
    }


def read_stored_counts(case: Case, adapt_delta: float) -> dict[str, Any] | None:
    """The case's entry in reference.json, unless it is absent or stale."""
    entry = json.loads(COUNTS_PATH.read_text()).get(case.format_key(adapt_delta))
    return entry if entry and entry["fingerprint"] == case.compute_fingerprint() else None


@functools.cache
def measure_gradient_seconds(case: Case) -> float:
    """CPU time of one gradient, from steps so short that every trajectory has the full 63 of them.

    Python's share and nearly all the writing of draws are left out, which favours the reference.
    """
    fixed = {"adapt_engaged": False, "iter_warmup": 0, "step_size": 1e-4, "max_treedepth": 6}
    load_program()
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    fit, _ = sample_plain(case, chains=1, seed=1, iter_sampling=max(4, 6000 // case.n_time), **fixed)
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start) / count_gradients(fit).sum()


def compute_efficiency(case: Case, adapt_delta: float, full: bool = False) -> float:
    """Smallest bulk ESS per CPU second, from a `full` run or the stored count; NaN if there is neither.

    A case with no stored count uses that of T = 200; see `is_estimate`.
    """
    if case.margin not in FAMILIES:
        return np.nan
    if full:
        _, ess, cpu_seconds = run_reference(case, adapt_delta)
        return ess / cpu_seconds
    entry = read_stored_counts(case, adapt_delta) or read_stored_counts(case._replace(n_time=200), adapt_delta)
    return entry["ess_per_gradient"] / measure_gradient_seconds(case) if entry else np.nan


def is_estimate(case: Case, adapt_delta: float, full: bool = False) -> bool:
    return not full and case.margin in FAMILIES and not read_stored_counts(case, adapt_delta)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tokens", nargs="*", help="only cases with all these tokens, such as: hmm gamma T=200")
    parser.add_argument("--chains", type=int, default=CHAINS)
    parser.add_argument("--draws", type=int, default=DRAWS)
    options = parser.parse_args()
    for n_time, margin, model in itertools.product((200, 1000), FAMILIES, DYNAMICS):
        case = Case(model, margin, n_time)
        for adapt_delta in case.adapt_deltas:
            format_key = case.format_key(adapt_delta)
            if set(options.tokens) <= set(format_key.split()) and not read_stored_counts(case, adapt_delta):
                entry = measure_ess_per_gradient(case, adapt_delta, options.chains, options.draws)
                entries = sorted((json.loads(COUNTS_PATH.read_text()) | {format_key: entry}).items())
                iter_rows = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries)
                COUNTS_PATH.write_text("{\n" + ",\n".join(iter_rows) + "\n}\n")


if __name__ == "__main__":
    main()
