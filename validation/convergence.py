"""How often the default settings converge for the three core models, on series drawn from each."""

import numpy as np

import dcvar as dv
from dcvar.sampling import RETRY_NOTE
from validation.runner import build_cases, format_markdown, run_cases

FITTERS = {"constant": dv.dcvar_constant, "dcvar": dv.dcvar, "hmm": dv.dcvar_hmm}


def simulate_series(model, n_time, seed):
    rng = np.random.default_rng([seed, n_time])
    if model == "hmm":
        return dv.simulate_dcvar_hmm(n_time, (0.1, 0.7), seed=rng)
    rho = rng.uniform(-0.8, 0.8) if model == "constant" else dv.rho_random_walk(n_time, seed=seed)
    return dv.simulate_dcvar(n_time, rho, seed=rng)


def count_retries(fit):
    return sum(note.startswith(RETRY_NOTE) for note in fit.notes)


def get_convergence(fit):
    return {"converged": fit.diagnostics.converged, "resampled": bool(count_retries(fit))}


def compute_coverage(table, truth):
    return float(((table["q2.5"] <= truth) & (truth <= table["q97.5"])).mean())


def check_convergence(model, n_time, seed):
    simulation = simulate_series(model, n_time, seed)
    fit = FITTERS[model](simulation.data, seed=seed, parallel_chains=1, show_progress=False)
    return get_convergence(fit) | {"coverage": compute_coverage(dv.rho_trajectory(fit), simulation.true_params["rho"])}


if __name__ == "__main__":
    table = run_cases(
        "convergence", check_convergence, build_cases(n_time=[50, 200, 1000], model=FITTERS, seed=range(20))
    )
    summary = table.groupby(["model", "n_time"]).agg(
        fits=("seed", "size"),
        converged=("converged", "sum"),
        resampled=("resampled", "sum"),
        coverage=("coverage", "mean"),
    )
    print(format_markdown(summary.reset_index(), 2))
    raise SystemExit(int(summary["converged"].min() < 16 or summary["converged"].sum() < 0.95 * len(table)))
