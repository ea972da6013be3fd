"""Ratings and sliders: recovery of the latent correlation, shuffled diaries, and a whole diary.

python -m validation.measurement [recovery | shuffled | diary] [--seeds 100] [--short]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import dcvar as dv
from validation.convergence import FITTERS, compute_coverage, count_retries
from validation.runner import ROOT, build_cases, format_markdown, run_cases

DIARY = ROOT.parent / "shared" / "data" / "esm_kossakowski.csv"
PAIRS = ["restless agitated", "down worrying", "lonely guilty"]
SIMULATION_PARAMETERS: dict[str, dict[str, Any]] = {
    "5-point": {"measurement": "ordinal", "limits": (1, 5), "mu": (3, 2.5)},
    "slider": {"measurement": "censored", "limits": (0, 100), "mu": (6.5, 6.5), "sigma_eps": (25, 25)},
}
QUIET_OPTIONS: dict[str, Any] = {"parallel_chains": 1, "show_progress": False}
SHORT_CHAIN: dict[str, Any] = {"chains": 1, "iter_sampling": 400}
N_TIME = 200


def check_recovery(response_scale: str, model: str, seed: int, short: bool) -> dict[str, Any]:
    """The start and the step SD of atanh(rho) are drawn from their priors."""
    rng = np.random.default_rng(seed)
    start = rng.normal()
    step = (0.001 + rng.exponential(0.1)) * (model == "dcvar")
    rho = np.tanh(start + step * rng.standard_normal(N_TIME - 1).cumsum())
    table = dv.simulate_dcvar(N_TIME, rho, seed=rng, **SIMULATION_PARAMETERS[response_scale]).data
    sampler_options = SHORT_CHAIN if short else {}
    fit = FITTERS[model](table, seed=seed, **QUIET_OPTIONS, **sampler_options)
    path = dv.rho_trajectory(fit)
    return {
        "coverage": compute_coverage(path, rho),
        "bias": float(np.mean(path["mean"] - rho)),
        "at_floor": float(np.mean(table[["y1", "y2"]] == SIMULATION_PARAMETERS[response_scale]["limits"][0])),
        "drifting": fit.spec.margins.is_time_varying,
    }


def check_shuffled_diary(pair: str, short: bool = False) -> dict[str, Any]:
    """In random order nothing can change over time, so the credible interval should contain the path's mean."""
    table = pd.read_csv(DIARY)[pair.split()].dropna().sample(500, random_state=1).reset_index(drop=True)
    sampler_options = SHORT_CHAIN if short else {}
    fits = {name: fitter(table, seed=1, **QUIET_OPTIONS, **sampler_options) for name, fitter in FITTERS.items()}
    ranking = dv.compare(fits)
    path = dv.rho_trajectory(fits["dcvar"])
    level = path["mean"].mean()
    return {
        "converged": bool(ranking["converged"].all()),
        "rho": float(level),
        "held": compute_coverage(path, level),
        "best": ranking.index[0],
        "constant_elpd_diff": float(ranking["elpd_diff"]["constant"]),
        "se_diff": float(ranking["se_diff"]["constant"]),
        "reruns": sum(map(count_retries, fits.values())),
    }


def fit_diary(pair: str, model: str) -> dict[str, Any]:
    table = pd.read_csv(DIARY)
    table["date"] = pd.to_datetime(table["date"], format="%d/%m/%y")
    fit = FITTERS[model](table, pair.split(), day_var="date", beep_var="beepno", seed=1, **QUIET_OPTIONS)
    result = {"converged": fit.diagnostics.converged, "drifting": fit.spec.margins.is_time_varying}
    return result | {"reruns": count_retries(fit)} | fit.diagnostics.to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=["recovery", "shuffled", "diary"])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--short", action="store_true", help="fit one chain of 400 draws")
    arguments = parser.parse_args()
    if arguments.check in (None, "recovery"):
        cases = build_cases(
            response_scale=SIMULATION_PARAMETERS,
            model=["constant", "dcvar"],
            seed=range(arguments.seeds),
            short=[arguments.short],
        )
        table = run_cases("measurement-recovery", check_recovery, cases)
        summary = table.groupby(["response_scale", "model"])
        means = summary[["coverage", "bias", "at_floor", "drifting"]].mean()
        print(
            format_markdown(means.assign(se=summary["coverage"].sem(), fits=summary["coverage"].count()).reset_index())
        )
    if arguments.check != "recovery" and not DIARY.exists():
        raise SystemExit(f"the other checks need {DIARY}, which may not be redistributed")
    if arguments.check in (None, "shuffled"):
        print(
            format_markdown(
                run_cases(
                    "measurement-shuffled", check_shuffled_diary, build_cases(pair=PAIRS, short=[arguments.short])
                )
            )
        )
    if arguments.check in (None, "diary"):
        print(
            format_markdown(
                run_cases("measurement-diary", fit_diary, build_cases(pair=["satisfied strong", *PAIRS], model=FITTERS))
            )
        )


if __name__ == "__main__":
    main()
