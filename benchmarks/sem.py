"""Efficiency of `dcvar_sem` against plain_sem.stan, at 200 rows with three items for each variable."""

from functools import partial
from pathlib import Path

import numpy as np

import dcvar as dv
from benchmarks.plain import PlainProgram, measure_medians

HEADER = ["T=200", "CPU s", "ESS per CPU s", "x plain, R's adapt_delta", "x plain, 0.8"]
CASES = {"fixed loadings": {"loadings": 0.8**0.5, "sigma_e": 0.2**0.5}, "estimated loadings": {}}
ADAPT_DELTAS = (0.95, 0.8)


def build_plain_program(name, fit, draw=0):
    posterior = fit.posterior.select_draws(np.array([draw]))
    indicators = posterior.indicators
    loadings, sigma_e, intercepts = (
        values.reshape(2, -1) for values in (indicators.loadings, indicators.error_sd, indicators.intercepts)
    )
    responses, is_estimated = fit.series.standardized, fit.spec.indicators.has_intercepts
    data = {"T": len(responses), "J": loadings.shape[1], "y": responses.reshape(len(responses), 2, -1)}
    data |= {"estimate": int(is_estimated), "fixed_loadings": loadings, "fixed_sigma_e": sigma_e}
    mu = posterior.mu.ravel()
    phi = posterior.phi.reshape(2, 2)
    centered = indicators.latent_states[..., 0] - mu
    start = {"mu": mu + intercepts[:, 0], "Phi": phi, "sigma": posterior.scale.ravel(), "z": posterior.z.item()}
    start["zeta"] = np.vstack([centered[0], centered[1:] - centered[:-1] @ phi.T])
    if is_estimated:
        offsets = intercepts - loadings * intercepts[:, :1]
        start |= {"loadings": loadings[:, 1:], "offsets": offsets[:, 1:], "sigma_e": sigma_e}
    return PlainProgram(f"sem {name}", Path(__file__).with_name("plain_sem.stan"), data, start, "zeta")


def iter_rows(names, seed_count):
    simulation = dv.simulate_dcvar_sem(200, seed=2)
    for name in names:
        fitter = partial(dv.dcvar_sem, simulation.data, simulation.indicators, tv_sigma=False, **CASES[name])
        fit, seconds, efficiency = measure_medians(fitter, seed_count)
        plain = build_plain_program(name, fit)
        ratios = (f"{efficiency / plain.compute_efficiency(d):.0f}" for d in ADAPT_DELTAS)
        yield [name, f"{seconds:.1f}", f"{efficiency:.0f}", *ratios]
