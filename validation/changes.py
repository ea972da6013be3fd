"""Time-varying coefficients, covariates and claims of change, over many simulated series."""

import numpy as np
import pandas as pd

import dcvar as dv
from validation.convergence import compute_coverage, get_convergence
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

QUIET_OPTIONS = {"parallel_chains": 1, "show_progress": False}
SHORT_RUN_OPTIONS = QUIET_OPTIONS | {"chains": 2, "iter_sampling": 500}  # enough for a 95% credible interval
SCALE_CHANGES = {"burst": slice(80, 110), "step": slice(100, None)}
TIME_VARYING_MODELS = {
    'tv_phi="ar"': {"tv_phi": "ar"},
    "tv_phi, tv_sigma, normal and exponential": {
        "tv_phi": True,
        "tv_sigma": True,
        "margins": ["normal", "exponential"],
        "skew_direction": [1, 1],
    },
}


def simulate_walks(rng, n, step_sd_mean, count):
    return rng.standard_normal((n, count)).cumsum(axis=0) * rng.exponential(step_sd_mean, count)


def simulate_time_varying_series(n_time, seed, options):
    """Draw step SDs from their priors, and redraw until Phi is stationary and the SDs are from 0.3 to 10."""
    rng = np.random.default_rng([seed, n_time])
    n = n_time - 1
    varying_mask = np.array([1, 0, 0, 1]) if options["tv_phi"] == "ar" else 1
    while True:
        phi = np.array([0.3, 0.1, 0.1, 0.3]) + varying_mask * simulate_walks(rng, n, 0.025, 4)
        sd = np.exp(simulate_walks(rng, n, 0.05, 2) * options.get("tv_sigma", 0))
        if np.abs(np.linalg.eigvals(phi.reshape(n, 2, 2))).max() < 0.95 and sd.min() > 0.3 and sd.max() < 10:
            break
    parameters = {key: options[key] for key in ("margins", "skew_direction") if key in options}
    rho = np.tanh(0.5 + simulate_walks(rng, n, 0.05, 1)[:, 0])
    return dv.simulate_dcvar(n_time, rho, phi_trajectory=phi, sigma_trajectory=sd, tv_sigma_k=8, seed=rng, **parameters)


def check_interval_coverage(seed):
    options = {"tv_phi": True, "tv_sigma": True}
    simulation = simulate_time_varying_series(300, seed, options)
    fit = dv.dcvar(simulation.data, seed=seed, **options, **SHORT_RUN_OPTIONS)
    truth = simulation.true_params
    phi = dv.phi_trajectory(fit, units="data")
    sd = dv.sigma_trajectory(fit, units="data")
    coverage = {"rho": compute_coverage(dv.rho_trajectory(fit), truth["rho"])}
    for index, (name, rows) in enumerate(phi.groupby("coefficient")):
        coverage[name] = compute_coverage(rows, truth["Phi"][:, index])
    for index, (name, rows) in enumerate(sd.groupby("variable")):
        coverage[f"SD of {name}"] = compute_coverage(rows, truth["sigma"][:, index])
    return coverage


def check_effect_recovery(seed):
    dose = pd.DataFrame({"dose": np.repeat([150.0, 112.5, 75, 37.5, 0], 60)})
    simulation = dv.simulate_dcvar_covariate(dose, 0.005, -0.1, trend=(0.01, 0), seed=seed)
    fit = dv.dcvar_covariate(
        simulation.data, ["y1", "y2"], ["dose"], drift=False, trend=True, seed=seed, **SHORT_RUN_OPTIONS
    )
    table = fit.to_frame(units="data").set_index("variable")
    result = {}
    for name, truth in (("beta[dose]", 0.005), ("mean_effects[1,trend]", 0.01)):
        result |= {
            f"{name} / truth": table["mean"][name] / truth,
            f"{name} covered": compute_coverage(table.loc[[name]], truth),
        }
    return result


def check_false_claims(seed):
    table = dv.simulate_dcvar(300, 0.4, seed=seed).data.assign(phase=np.repeat(["before", "during", "after"], 100))
    fit = dv.dcvar(table, ["y1", "y2"], seed=seed, **SHORT_RUN_OPTIONS)
    return {
        "interpretation": bool(dv.interpret_rho_trajectory(fit).changed),
        "contrast": bool(dv.contrast(fit, by="phase")["changed"].any()),
    }


def check_volatility_change(change, tv_sigma, seed):
    """Both SDs triple while rho stays constant."""
    sd = np.ones((199, 2))
    sd[SCALE_CHANGES[change]] = 3
    table = dv.simulate_dcvar(200, 0.5, sigma_trajectory=sd, seed=seed).data
    margins = "auto" if tv_sigma == "auto" else "normal"
    sampler = QUIET_OPTIONS | {"chains": 1, "iter_sampling": 250, "adapt_delta": 0.75}
    fit = dv.dcvar(table, tv_sigma=tv_sigma, auto=False, margins=margins, seed=seed, **sampler)
    return {"false claim": bool(dv.interpret_rho_trajectory(fit).changed)}


def check_convergence(model, seed):
    options = TIME_VARYING_MODELS[model]
    simulation = simulate_time_varying_series(150, seed, options)
    return get_convergence(dv.dcvar(simulation.data, seed=seed, **options, **QUIET_OPTIONS))


def run_and_report(name, function, cases, by=None):
    table = require_no_errors(run_cases(name, function, cases))
    values = table.drop(columns=["seed", "warnings", "error"])
    means = values.groupby(by, sort=False).mean().reset_index() if by else values.mean().to_frame().T
    print(f"\n{name}, {len(table)} series\n\n{format_markdown(means, 2)}", flush=True)
    return means


if __name__ == "__main__":
    claims = run_and_report("false claims", check_false_claims, build_cases(seed=range(30)))
    cases = build_cases(change=SCALE_CHANGES, tv_sigma=["auto", True, False], seed=range(20))
    run_and_report("changing volatility", check_volatility_change, cases, ["change", "tv_sigma"])
    run_and_report("effects", check_effect_recovery, build_cases(seed=range(30)))
    coverage = run_and_report("coverage", check_interval_coverage, build_cases(seed=range(30)))
    rates = run_and_report(
        "convergence with drift", check_convergence, build_cases(model=TIME_VARYING_MODELS, seed=range(20)), "model"
    )
    passed = (claims <= 0.1).all(axis=None) and (coverage >= 0.9).all(axis=None) and rates["converged"].mean() >= 0.9
    raise SystemExit(int(not passed))
