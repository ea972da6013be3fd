"""Do 90% intervals cover 90%, is the PIT uniform under the true model, and do the checks detect a misspecified one?

python -m validation.prediction [--replications 100] [--margins ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import kstest

import dcvar as dv
from validation.calibration import FITTERS, MARGINS, get_margin_options
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

N_TIME, HORIZON = 150, 30
SHORT_RUN_OPTIONS = {"chains": 1, "iter_sampling": 500, "auto": False, "show_progress": False}
SHAPES = {"skew_normal": {"alpha": 3}, "gamma": {"shape": 2}, "mixed": {"alpha": 3}}
# For each fault: how its data are simulated, and the rows of pit_test and ppc_test that should show it.
FAULTS = {
    "step in rho": (
        {"rho_trajectory": dv.rho_step(200, 0.7, 0.1)},
        ("y2 | y1", "p_change"),
        ("SD of windowed correlation", "both"),
    ),
    "skewed margin": (
        {"rho_trajectory": 0.5, "margins": "gamma", "skew_direction": [1, 1], "skew_params": {"shape": 3}},
        ("y1", "p_shape"),
        ("skewness", "y1"),
    ),
    "U shape": (
        {"rho_trajectory": 0.8, "copula": dv.copulas.family("normal_mode", kappa=(2, 1))},
        ("y2 | y1", "p_shape"),
        ("curvature", "y2"),
    ),
}


def simulate_table(model, margin, seed):
    n_time = N_TIME + HORIZON
    rng = np.random.default_rng([list(FITTERS).index(model), MARGINS.index(margin), seed])
    parameters = get_margin_options(margin) | {"skew_params": SHAPES.get(margin), "seed": rng}
    if model == "hmm":
        return dv.simulate_dcvar_hmm(n_time, (0.1, 0.8), [[0.93, 0.07], [0.07, 0.93]], **parameters).data
    step_sd = rng.exponential(0.1)
    walk = step_sd * rng.standard_normal(n_time - 1).cumsum()
    rho = np.tanh(0.5 + walk) if model == "dcvar" else np.tanh(0.5)
    return dv.simulate_dcvar(n_time, rho, **parameters).data


def check_correct_model(model, margin, seed):
    table = simulate_table(model, margin, seed)
    fit = FITTERS[model](table[:N_TIME], seed=seed, **SHORT_RUN_OPTIONS, **get_margin_options(margin))
    later_rows = table[N_TIME:]

    def compute_coverage(new_data):
        predicted = fit.predict(new_data, ci_level=0.9)
        return predicted["observed"].between(predicted["lower"], predicted["upper"]).mean()

    def compute_forecast_coverage(contrasts):
        lower, upper = np.quantile(contrasts @ fit.forecast(HORIZON).values, [0.05, 0.95], axis=-1)
        actual = later_rows[["y1", "y2"]].to_numpy() @ contrasts.T
        return ((lower <= actual) & (actual <= upper)).mean()

    return {
        "fitted rows": compute_coverage(None),
        "new rows": compute_coverage(later_rows),
        "forecast": compute_forecast_coverage(np.eye(2)),
        "forecast of y1 - y2": compute_forecast_coverage(np.array([[1, -1]])),
        "pit": dv.pit_values(fit)["pit"].to_numpy().reshape(3, -1),
        "PIT tests": (dv.pit_test(fit).filter(like="p_") < 0.05).to_numpy().mean(),
        "PPC tests": (dv.ppc_test(fit)["p_value"] < 0.05).mean(),
    }


def check_misspecified_model(fault, seed):
    parameters, in_pit, in_ppc = FAULTS[fault]
    fit = dv.dcvar_constant(dv.simulate_dcvar(200, seed=seed, **parameters).data, seed=seed, **SHORT_RUN_OPTIONS)
    by_pit = dv.pit_test(fit).set_index("variable")
    by_ppc = dv.ppc_test(fit).set_index(["statistic", "variable"])
    return {
        "KS": by_pit.loc[in_pit[0], "p_value"] < 0.05,
        "PIT": by_pit.loc[in_pit] < 0.05,
        "PPC": by_ppc.loc[in_ppc, "p_value"] < 0.05,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--margins", nargs="+", choices=MARGINS, default=MARGINS[:3])
    arguments = parser.parse_args()
    seeds = range(arguments.replications)

    table = require_no_errors(
        run_cases("prediction", check_correct_model, build_cases(seed=seeds, model=FITTERS, margin=arguments.margins))
    )
    proportions = ["fitted rows", "new rows", "forecast", "forecast of y1 - y2", "PIT tests", "PPC tests"]
    rows = []
    for (model, margin), group in table.groupby(["model", "margin"], sort=False):
        row = {name: f"{100 * group[name].mean():.1f} ({100 * group[name].sem():.1f})" for name in proportions}
        uniform = min(kstest(u, "uniform").pvalue for u in np.hstack(group["pit"].tolist()))
        rows.append({"model": model, "margin": margin} | row | {"pooled PIT, smallest p": uniform})
    print(format_markdown(pd.DataFrame(rows), 2))
    print("\nPer cent covered, or of tests that reject at 5%, with Monte Carlo errors in brackets.\n")

    table = require_no_errors(run_cases("prediction", check_misspecified_model, build_cases(seed=seeds, fault=FAULTS)))
    print(format_markdown(table.groupby("fault", sort=False)[["KS", "PIT", "PPC"]].mean().reset_index(), 2))
    print("\nThe proportion of series in which the check rejects a constant, normal, Gaussian fit at 5%.")


if __name__ == "__main__":
    main()
