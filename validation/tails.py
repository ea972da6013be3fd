"""Default fits under heavy tails, skew or an outlier: false claims of change, coverage, power and false positives.

The arguments select among "choices", "claims", "power" and "convergence"; by default all run.
"""

import sys
import time
from contextlib import suppress
from unittest import mock

import numpy as np

import dcvar as dv
from validation.changes import QUIET_OPTIONS, run_and_report
from validation.convergence import FITTERS, compute_coverage, get_convergence
from validation.runner import build_cases
from validation.tail_series import simulate_series

RHO = 0.5
ROW_COUNT = 300
SEEDS = range(30)
DISTRIBUTIONS = ("t(3) margins", "t(4) rows", "gamma(2) margins", "one outlier")
MIN_POWER = {"Gaussian": 0.9, "t(4) rows": 0.8}
GAUSSIAN_PROCESSES = ("autoregression 0.3", "autoregression 0.9", "step in rho")
SHORT_RUN_OPTIONS = QUIET_OPTIONS | {"chains": 1, "iter_sampling": 400}


class SamplingReachedError(Exception):
    """Stops a fitter where it would sample."""


def make_rho_step(row_count):
    return np.repeat([0.7, 0.1], row_count // 2)


def get_choices(spec):
    return {"other margins": not spec.margins.is_normal, "t copula": not spec.dependence.copula.is_gaussian}


def check_choices(process, row_count, seed):
    """The CPU time includes reading the table and every other automatic choice."""
    rho = make_rho_step(row_count) if process == "step in rho" else RHO
    autoregression = 0.9 if process == "autoregression 0.9" else 0.3
    table = simulate_series("Gaussian", row_count, seed, rho=rho, autoregression=autoregression)
    start = time.process_time()
    stop = mock.patch("dcvar.pipeline.sample_model", side_effect=SamplingReachedError)
    with stop as sample_model, suppress(SamplingReachedError):
        dv.dcvar_constant(table)
    return get_choices(sample_model.call_args.args[0]) | {"CPU seconds": time.process_time() - start}


def check_false_claims(distribution, seed):
    table = simulate_series(distribution, ROW_COUNT, seed, rho=RHO)
    fits = {name: fitter(table, seed=seed, **SHORT_RUN_OPTIONS) for name, fitter in FITTERS.items()}
    constant = dv.compare(fits).loc["constant"]
    return get_choices(fits["constant"].spec) | {
        "dcvar claims": dv.interpret_rho_trajectory(fits["dcvar"]).changed,
        "hmm claims": dv.interpret_rho_trajectory(fits["hmm"]).changed,
        "compare prefers": bool(-constant["elpd_diff"] > 2 * constant["se_diff"]),
        "coverage": compute_coverage(dv.rho_trajectory(fits["constant"]), RHO),
    }


def check_power(distribution, seed):
    fit = dv.dcvar(simulate_series(distribution, 200, seed, rho=make_rho_step(200)), seed=seed, **SHORT_RUN_OPTIONS)
    return get_choices(fit.spec) | {"found": dv.interpret_rho_trajectory(fit).changed}


def check_skewed_convergence(model, seed):
    fit = FITTERS[model](simulate_series("gamma(2) margins", 200, seed), seed=seed, **QUIET_OPTIONS)
    return get_convergence(fit) | {"skew-normal": "skew_normal" in fit.spec.margins.names}


def validate_choices():
    cases = build_cases(process=GAUSSIAN_PROCESSES, row_count=(50, 200, 1000), seed=range(100))
    rates = run_and_report("choices", check_choices, cases, ["process", "row_count"])
    return rates[["other margins", "t copula"]].mean().max() <= 0.02 and rates["CPU seconds"].max() < 0.1


def validate_claims():
    cases = build_cases(distribution=DISTRIBUTIONS, seed=SEEDS)
    rates = run_and_report("false claims under tails", check_false_claims, cases, "distribution")
    false_rates = rates[["dcvar claims", "hmm claims", "compare prefers"]]
    return (false_rates <= 0.1).all(axis=None) and (rates["coverage"] >= 0.85).all()


def validate_power():
    rates = run_and_report("power", check_power, build_cases(distribution=MIN_POWER, seed=SEEDS), "distribution")
    return (rates["found"] >= rates["distribution"].map(MIN_POWER)).all()


def validate_convergence():
    cases = build_cases(model=("constant", "dcvar"), seed=range(10))
    return run_and_report("convergence under skew", check_skewed_convergence, cases, "model")["converged"].min() == 1


CHECKS = {
    "choices": validate_choices,
    "claims": validate_claims,
    "power": validate_power,
    "convergence": validate_convergence,
}

if __name__ == "__main__":
    results = [CHECKS[name]() for name in sys.argv[1:] or CHECKS]
    raise SystemExit(int(not all(results)))
