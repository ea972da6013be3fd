"""Simulation-based calibration: does the truth, drawn from the prior, rank uniformly among posterior draws?

python -m validation.calibration [--replications 200] [--models ...] [--margins ...]
"""

import argparse
import math
from dataclasses import replace

import numpy as np
import pandas as pd

import dcvar as dv
from dcvar.checks.pit import compute_smooth_test_p_value, evaluate_legendre_polynomials
from dcvar.model.conditional import compute_z
from dcvar.model.reporting import build_parameters
from dcvar.results.likelihood import compute_log_likelihood
from dcvar.simulation.pool import derive_seed
from validation.convergence import FITTERS
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

MARGINS = ["normal", "exponential", "skew_normal", "gamma", "student_t", "mixed"]
MIXED = ["exponential", "skew_normal"]
N_TIME, DRAWS, THIN, BATCH = 50, 49, 10, 20
PRIORS = dv.Priors(mu_sd=1, phi_sd=0.25)  # about one series in a thousand is explosive
LEVEL = 0.05


def get_margin_options(margin):
    direction = {"skew_direction": [1, -1]} if margin in ("exponential", "gamma", "mixed") else {}
    return {"margins": MIXED if margin == "mixed" else margin} | direction


def compute_test_quantities(fit):
    """Return the parameters, the dependence at two times, and the log likelihood, which tests them jointly."""
    result = {
        element: values
        for name, parameter in build_parameters(fit).items()
        for element, values in zip(parameter.format_element_names(name), parameter.flat, strict=True)
    }
    if fit.spec.dependence.has_random_walk:
        middle, last = compute_z(fit, np.array([N_TIME // 2, -1]))[0]
        result |= {"z_middle": middle, "z_last": last}
    return result | {"log_likelihood": compute_log_likelihood(fit, "predicted").sum(axis=0)}


def compute_ranks(model, margin, batch):
    """The model's scaling, its first row and its choice of time-varying parameters must not depend on the data."""
    options = get_margin_options(margin)
    start = dv.simulate_dcvar(N_TIME, 0.3, seed=0, **options).data
    fixed_options = {"standardize": False, "auto": False, "priors": PRIORS}
    short_run_options = {"chains": 1, "iter_sampling": DRAWS * THIN, "seed": 0, "show_progress": False}
    template_fit = FITTERS[model](start, **fixed_options, **short_run_options, **options)
    seed = derive_seed(batch, model, margin)
    prior_draws = dv.prior_predictive(template_fit, BATCH, seed=seed)
    ranks = []
    divergent = 0
    for k in range(BATCH):
        values = np.vstack([template_fit.series.values[0], prior_draws.values[..., k]])
        series = replace(template_fit.series, values=values)
        sampler = replace(template_fit.sampler, thin=THIN, seed=batch * BATCH + k)
        fit = replace(template_fit, sampler=sampler).refit(series)
        truth = compute_test_quantities(replace(fit, posterior=prior_draws.prior.select_draws(np.array([k]))))
        ranks.append({name: int((x < truth[name]).sum()) for name, x in compute_test_quantities(fit).items()})
        divergent += fit.diagnostics.n_divergent > 0
    return {"ranks": ranks, "divergent": divergent}


def compute_p_values(rank_batches):
    """Neyman's test of order 4 detects a shifted, too narrow, too wide or skewed posterior."""
    table = pd.DataFrame([row for batch in rank_batches for row in batch])
    return ((table + 0.5) / (DRAWS + 1)).apply(
        lambda u: compute_smooth_test_p_value(evaluate_legendre_polynomials(u.to_numpy(), 4))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--models", nargs="+", choices=FITTERS, default=list(FITTERS))
    parser.add_argument("--margins", nargs="+", choices=MARGINS, default=MARGINS)
    arguments = parser.parse_args()
    batches = range(math.ceil(arguments.replications / BATCH))
    cases = build_cases(batch=batches, model=arguments.models, margin=arguments.margins)
    table = require_no_errors(run_cases("calibration", compute_ranks, cases))

    rows = []
    for (model, margin), group in table.groupby(["model", "margin"], sort=False):
        p = compute_p_values(group["ranks"])
        rows.append([model, margin, len(group) * BATCH, group["divergent"].sum(), len(p), p.idxmin(), p.min()])
    columns = ["model", "margin", "series", "with a divergence", "quantities", "least uniform", "its p"]
    summary = pd.DataFrame(rows, columns=columns)
    adjusted = min(summary["its p"].min() * summary["quantities"].sum(), 1)
    print(format_markdown(summary, 4))
    print(f"\nBonferroni's p over all {summary['quantities'].sum()} quantities: {adjusted:.3g}")
    if adjusted < LEVEL:
        raise SystemExit("The ranks are not uniform.")


if __name__ == "__main__":
    main()
