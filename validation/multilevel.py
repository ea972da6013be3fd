"""The multilevel model: coverage, the bias of the autoregressive coefficients, and real diaries with default settings.

Arguments choose among the three: `python -m validation.multilevel coverage bias diaries`.
"""

import sys

import numpy as np
import pandas as pd

import dcvar as dv
from dcvar.model.reporting import build_parameters
from validation.convergence import compute_coverage, get_convergence
from validation.real_data import DATA, QUIET_OPTIONS
from validation.runner import build_cases, format_markdown, run_cases

RANDOM_EFFECT_SDS = {"tau_mu": (0.7, 0.5), "tau_log_sigma": (0.25, 0.2), "tau_z_rho": 0.2}
SHORT_RUN_OPTIONS = {"chains": 2, "iter_sampling": 400, "parallel_chains": 1, "show_progress": False}
# The simulator's keywords, the fitter's, and the number of panels.
SCENARIOS = {
    "normal": ({}, {}, 30),
    "t and skew-normal": (
        {"margins": ["student_t", "skew_normal"], "skew_params": {"nu": 5, "alpha": 3}},
        {"margins": ["student_t", "skew_normal"]},
        5,
    ),
    "5 points and a slider": (
        {"mu": (3, 0.4), "measurement": ["ordinal", "censored"], "limits": [(1, 5), (0, None)]},
        {},
        5,
    ),
}
NIGHT_STEPS = 12  # steps of the process that a diary does not observe
DESIGNS = {"1 run of 30": (1, 30), "5 days of 6": (5, 6), "10 days of 3": (10, 3), "1 run of 10": (1, 10)}
DIARY = {"day_var": "day", "beep_var": "beep"}
DIARIES = {
    "Rowland, happy and relaxed": ("esm_rowland2020.csv", ["happy", "relaxed"], DIARY),
    "Fried": ("esm_fried2021.csv", ["worry", "nervous"], DIARY | {"day_var": "date"}),
    "Rowland, sad and happy": ("esm_rowland2020.csv", ["sad", "happy"], DIARY),
    "Bringmann": (
        "esm_bringmann2013.csv",
        ["sad", "cheerful"],
        DIARY | {"period_var": "period", "predictors": "therapy*period"},
    ),
}


def check_coverage(scenario, seed):
    simulation = dv.simulate_dcvar_multilevel(30, 60, **RANDOM_EFFECT_SDS, **SCENARIOS[scenario][0], seed=seed)
    fit = dv.dcvar_multilevel(simulation.data, **SCENARIOS[scenario][1], **SHORT_RUN_OPTIONS, seed=seed)
    truth = simulation.true_params
    table = fit.to_frame(units="data")
    parameters = build_parameters(fit)
    names = ["mu", "phi_bar", "rho", "tau_mu", "tau_phi", "tau_log_sigma", "tau_z_rho"]
    true_values = {name: np.broadcast_to(truth[name], len(parameters[name].flat)) for name in names}
    if "sigma_eps" in parameters:
        true_values["sigma_eps"] = truth["sigma"]
    group = table["variable"].str.partition("[")[0]
    population = pd.concat(table[group == name] for name in true_values)
    random_effects = dv.random_effects(fit, units="data")
    return {
        "population": compute_coverage(population, np.concatenate(list(true_values.values()))),
        "random_effects": compute_coverage(random_effects, truth["effects"].to_numpy().T.ravel()),
        "divergences": fit.diagnostics.n_divergent,
    }


def check_change_coverage(seed):
    """Therapy lowers an autoregressive coefficient in the second period, and each person's mean changes."""
    rng = np.random.default_rng(seed)
    treated = np.arange(30) % 2
    person_effects = rng.normal([0, 0, 0.3, 0.1, 0.1, 0.3], [0.7, 0.5, 0.1, 0.05, 0.05, 0.1], (30, 6))
    periods = []
    for period in (0, 1):
        phi = person_effects[:, 2:] + np.outer(treated * period, [-0.15, 0, 0, 0])
        table = dv.simulate_dcvar_multilevel(30, 50, phi, 0.03, mu=person_effects[:, :2], tau_mu=0.3, seed=rng).data
        periods.append(table.assign(time=table["time"] + 100 * period, period=period, therapy=treated[table["id"] - 1]))
    fit = dv.dcvar_multilevel(
        pd.concat(periods), random=["mu", "phi"], predictors="therapy*period", **SHORT_RUN_OPTIONS, seed=seed
    )
    table = dv.predictor_effects(fit, units="data")
    truth = -0.15 * ((table["predictor"] == "therapy[1]:period[1]") & (table["parameter"] == "phi11"))
    return {
        "scenario": "therapy by period",
        "population": compute_coverage(table, truth),
        "divergences": fit.diagnostics.n_divergent,
    }


def report_coverage():
    cases = [
        {"scenario": scenario, "seed": seed} for scenario, (*_, count) in SCENARIOS.items() for seed in range(count)
    ]
    table = pd.concat(
        [
            run_cases("random_effects", check_coverage, cases),
            run_cases("change", check_change_coverage, build_cases(seed=range(15))),
        ]
    )
    summary = table.groupby("scenario", sort=False).agg(
        panels=("seed", "size"),
        population=("population", "mean"),
        random_effects=("random_effects", "mean"),
        divergences=("divergences", "sum"),
    )
    print(format_markdown(summary.reset_index(), 2))
    return not any(table["error"]) and summary[["population", "random_effects"]].min(axis=None) >= 0.9


def compute_autoregressive_bias(design, center, seed):
    days, beeps = DESIGNS[design]
    simulation = dv.simulate_dcvar_multilevel(
        150, days * (beeps + NIGHT_STEPS), (0.4, 0.1, 0.1, 0.4), **RANDOM_EFFECT_SDS, seed=seed
    )
    table = simulation.data[(simulation.data["time"] - 1) % (beeps + NIGHT_STEPS) < beeps]
    fit = dv.dcvar_multilevel(
        table, center=center, **SHORT_RUN_OPTIONS | {"chains": 1, "iter_sampling": 200}, seed=seed
    )
    errors = fit.coef()["phi_bar"] - simulation.true_params["Phi_mat"].mean(axis=0)
    return {"bias": float(errors.iloc[[0, 3]].mean())}


def report_bias():
    cases = build_cases(design=DESIGNS, center=[False], seed=range(10))
    cases += build_cases(design=DESIGNS, center=[True], seed=range(2))
    table = run_cases("autoregressive", compute_autoregressive_bias, cases)
    summary = table.groupby(["design", "center"], sort=False)["bias"].agg(["mean", "sem"])
    print(format_markdown(summary.reset_index()))
    return abs(summary.loc[("1 run of 30", False), "mean"]) < 0.02


def fit_diary(diary):
    file, columns, options = DIARIES[diary]
    table = pd.read_csv(DATA / file)
    table = table.drop_duplicates(["id", "date", "beep"]) if "date" in table else table
    fit = dv.dcvar_multilevel(table, columns, **options, **QUIET_OPTIONS)
    lags = "{0:.2f} and {3:.2f}".format(*fit.coef()["phi_bar"])
    return get_convergence(fit) | {
        "transitions": fit.n_transitions,
        "autoregressive": lags,
        "diagnostics": str(fit.diagnostics),
    }


def report_diaries():
    table = run_cases("diaries", fit_diary, build_cases(diary=DIARIES))
    print(format_markdown(table))
    return not any(table["error"]) and table["converged"].all()


if __name__ == "__main__":
    checks = {"coverage": report_coverage, "bias": report_bias, "diaries": report_diaries}
    passed = [check() for name, check in checks.items() if name in sys.argv or len(sys.argv) == 1]
    raise SystemExit(int(not all(passed)))
