"""How often the SEM's 95% intervals cover the truth: parameters, loadings, error SDs and latent paths.

Each series has 160 rows and its own truth, and gets one chain of 500 draws. Arguments narrow the run to some
designs: `python -m validation.sem diary gamma`.
"""

import sys

import numpy as np
import pandas as pd

import dcvar as dv
from validation.runner import format_markdown, require_no_errors, run_cases

N_TIME, BEEPS, NIGHT_STEPS = 160, 8, 20
# The number of series, and for the margins other than normal the simulator's `skew_params`.
DESIGNS = {
    "estimated": (20, None),
    "fixed": (16, None),
    "diary": (16, None),
    "drifting": (8, None),
    "exponential": (14, {}),
    "gamma": (8, {"shape": 2}),
    "skew_normal": (8, {"alpha": 2}),
    "student_t": (8, {"nu": 8}),
}
GROUPS = ["Phi", "scales", "rho", "loadings", "sigma_e", "means", "states"]


def simulate_design(design, rng):
    """Return the simulation, the rows that are kept, the table and the fitter's keywords."""
    loadings = rng.uniform(0.6, 1.3, (2, 3)) * [1, 1, rng.choice([-1, 1])]
    loadings[:, 0] = 1
    parameters = {
        "loadings": loadings,
        "sigma_e": rng.uniform(0.4, 1, (2, 3)),
        "intercepts": rng.normal(3, 1, (2, 3)),
    }
    parameters |= {"Phi": np.where(np.eye(2), rng.uniform(0.1, 0.7, (2, 2)), rng.uniform(-0.2, 0.2, (2, 2)))}
    parameters |= {"rho": rng.uniform(-0.7, 0.7), "sigma_eps": rng.uniform(0.8, 1.2, 2)}
    options = {"tv_sigma": False}
    rows = np.arange(N_TIME)
    if design == "fixed":
        parameters |= {"intercepts": 0, "mu": rng.normal(0, 1, 2)}
        options |= {
            name: dict(zip(("latent1", "latent2"), parameters[name], strict=True)) for name in ("loadings", "sigma_e")
        }
    elif design == "diary":  # a fifth of the beeps are missed
        rows = np.flatnonzero(np.arange(25 * (BEEPS + NIGHT_STEPS)) % (BEEPS + NIGHT_STEPS) >= NIGHT_STEPS)
        rows = np.sort(rng.choice(rows, N_TIME, replace=False))
        options |= {"day_var": "day", "beep_var": "beep"}
    elif design == "drifting":
        walks = np.cumsum(rng.standard_normal((N_TIME - 1, 3)) * [0.06, 0.03, 0.03], axis=0)
        parameters["rho_trajectory"] = np.tanh(np.arctanh(parameters.pop("rho")) + walks[:, 0])
        parameters["sigma_trajectory"] = parameters.pop("sigma_eps") * np.exp(walks[:, 1:])
        options |= {"tv_rho": True, "tv_sigma": True}
    elif DESIGNS[design][1] is not None:
        margins = {"margins": design, "skew_direction": rng.choice([-1, 1], 2)}
        parameters |= margins | {"skew_params": DESIGNS[design][1]}
        options |= margins
    simulation = dv.simulate_dcvar_sem(rows[-1] + 1, seed=rng, **parameters)
    table = simulation.data.iloc[rows].set_index("time")
    table = table.mask(rng.random(table.shape) < 0.05)
    if design == "diary":
        days, steps = np.divmod(rows, BEEPS + NIGHT_STEPS)
        table = table.assign(day=days, beep=steps - NIGHT_STEPS)
    return simulation, rows, table, options


def check_coverage(design, seed):
    rng = np.random.default_rng([seed, list(DESIGNS).index(design)])
    simulation, rows, table, options = simulate_design(design, rng)
    sampler = {"chains": 1, "iter_sampling": 500, "seed": seed, "show_progress": False}
    fit = dv.dcvar_sem(table, simulation.indicators, **options, **sampler)
    truth = simulation.true_params
    means = "intercepts" if fit.spec.indicators.has_intercepts else "mu"
    quantities = {
        "Phi": ("Phi", truth["Phi"]),
        "scales": ("sigma_t", truth.get("sigma", truth.get("sigma_eps"))),
        "rho": ("rho", truth["rho"] if design == "drifting" else truth["rho"][0]),
        "loadings": ("loadings", truth["loadings"][:, 1:].ravel()),
        "sigma_e": ("sigma_e", truth["sigma_e"].ravel()),
        "means": (means, truth[means].ravel()),
        "states": ("state", simulation.latent_states[rows]),
    }
    result = {"divergences": fit.diagnostics.n_divergent}
    for group, (name, value) in quantities.items():
        if design != "fixed" or name not in options:
            low, high = np.quantile(dv.draws(fit, name, units="data")[0], [0.025, 0.975], axis=0)
            result[group] = float(((low <= value) & (value <= high)).mean())
    return result


if __name__ == "__main__":
    designs = [name for name in DESIGNS if name in sys.argv] or list(DESIGNS)
    cases = [{"design": name, "seed": seed} for name in designs for seed in range(DESIGNS[name][0])]
    table = require_no_errors(run_cases("sem", check_coverage, cases))
    aggregations = {"seed": "size"} | dict.fromkeys(table.columns.intersection(GROUPS), "mean") | {"divergences": "sum"}
    summary = pd.concat([table, table.assign(design="all")]).groupby("design", sort=False).agg(aggregations)
    print(format_markdown(summary.rename(columns={"seed": "series"}).reset_index(), 2).replace("nan", ""))
    raise SystemExit(int(summary.filter(GROUPS).loc["all"].min() < 0.9))
