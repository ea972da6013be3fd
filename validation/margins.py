"""How often the default settings converge for each margin in each model, at 200 rows.

Arguments narrow the run to some margins or models: `python -m validation.margins gamma hmm`.
"""

import sys

import numpy as np

import dcvar as dv
from validation.convergence import FITTERS, get_convergence
from validation.runner import build_cases, format_markdown, run_cases

N_TIME = 200
# The fitter's `margins` and the simulator's `skew_params`.
MARGINS = {
    "exponential": ("exponential", {}),
    "gamma": ("gamma", {"shape": 2}),
    "skew_normal": ("skew_normal", {"alpha": 3}),
    "student_t": ("student_t", {"nu": 5}),
    "mixed": (["student_t", "gamma"], {"nu": 5, "shape": 2}),
}


def check_convergence(margin, model, seed):
    rng = np.random.default_rng([seed, N_TIME])
    margins = {"margins": MARGINS[margin][0], "skew_direction": rng.choice([-1, 1], 2)}
    parameters = margins | {"skew_params": MARGINS[margin][1], "seed": rng}
    if model == "hmm":
        simulation = dv.simulate_dcvar_hmm(N_TIME, (0.1, 0.7), **parameters)
    else:
        rho = rng.uniform(-0.8, 0.8) if model == "constant" else dv.rho_random_walk(N_TIME, seed=seed)
        simulation = dv.simulate_dcvar(N_TIME, rho, **parameters)
    return get_convergence(
        FITTERS[model](simulation.data, **margins, copula="gaussian", seed=seed, parallel_chains=1, show_progress=False)
    )


if __name__ == "__main__":
    margins, models = ([name for name in names if name in sys.argv] or names for names in (MARGINS, FITTERS))
    table = run_cases("margins", check_convergence, build_cases(margin=margins, model=models, seed=range(10)))
    summary = table.groupby(["margin", "model"]).agg(
        fits=("seed", "size"), converged=("converged", "sum"), resampled=("resampled", "sum")
    )
    print(format_markdown(summary.reset_index()))
    raise SystemExit(int(summary["converged"].min() < 7 or summary["converged"].sum() < 0.9 * len(table)))
