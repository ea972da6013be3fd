"""Efficiency of `dcvar_multilevel` at 100 rows a person, and for 40 people against plain_multilevel.stan."""

from functools import partial
from pathlib import Path

import numpy as np

import dcvar as dv
from benchmarks.plain import PlainProgram, measure_medians
from dcvar.model.effects import EFFECTS

HEADER = ["People", "CPU s", "ESS per CPU s", "x plain, R's adapt_delta", "x plain, 0.8"]
CASES = {f"N={person_count}": person_count for person_count in (40, 100, 300, 1000)}
ADAPT_DELTAS = (0.9, 0.8)


def build_plain_program(fit):
    panel = fit.series
    posterior = fit.posterior.select_draws(slice(1))
    data = {
        "N": len(panel.unit_ids),
        "n": fit.n_transitions,
        "person": panel.unit_index[1:][panel.in_likelihood] + 1,
        "outcome": panel.y[1:][panel.in_likelihood],
        "lag": panel.y[:-1][panel.in_likelihood],
    }
    effect_sd = posterior.random_effects.sd[0, :, 0]
    deviations = np.hstack([posterior.random_effects.deviations[name] for name in EFFECTS])
    start = {
        "mu": posterior.mu.ravel(),
        "phi_bar": posterior.phi.ravel(),
        "sigma": posterior.scale.ravel(),
        "z_rho": posterior.z.item(),
        "tau": effect_sd,
        "deviation": deviations / effect_sd,
    }
    return PlainProgram("multilevel", Path(__file__).with_name("plain_multilevel.stan"), data, start, "deviation")


def iter_rows(names, seed_count):
    for name in names:
        simulation = dv.simulate_dcvar_multilevel(CASES[name], tau_mu=0.7, tau_log_sigma=0.25, tau_z_rho=0.2, seed=2)
        fitter = partial(dv.dcvar_multilevel, simulation.data)
        fit, seconds, efficiency = measure_medians(
            fitter, seed_count if CASES[name] == 40 else 1, ["rho", "random_effects"]
        )
        plain = build_plain_program(fit)
        ratios = (f"{efficiency / plain.compute_efficiency(d):.0f}" if CASES[name] == 40 else "" for d in ADAPT_DELTAS)
        yield [name, f"{seconds:.1f}", f"{efficiency:.0f}", *ratios]
