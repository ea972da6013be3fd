"""Efficiency of the extended models against tests/support/plain_extended.stan at adapt_delta 0.99."""

from functools import partial

import numpy as np

import dcvar as dv
from benchmarks.data import simulate_series
from benchmarks.plain import PlainProgram, measure_medians
from tests.support.plain import PLAIN, build_plain_data, build_plain_parameters

HEADER = ["Fit, T=200", "CPU s", "ESS per CPU s", "plain version", "ratio"]
CASES = {
    "tv_phi=ar": (dv.dcvar, "dcvar", {"tv_phi": "ar"}),
    "tv_phi tv_sigma": (dv.dcvar, "dcvar", {"tv_phi": True, "tv_sigma": True}),
    "covariate": (dv.dcvar_covariate, "dcvar", {"covariates": ["x"]}),
    "switching": (dv.dcvar_hmm, "hmm", {"switch": True}),
}


def iter_rows(names, seed_count):
    for name in names:
        fitter, process, options = CASES[name]
        data = simulate_series(process, "normal", 200).assign(x=np.random.RandomState(1).standard_normal(200))
        fit, seconds, efficiency = measure_medians(
            partial(fitter, data, ["y1", "y2"], **{"tv_sigma": False} | options), seed_count
        )
        model_draws = fit.spec, fit.series, fit.posterior
        start = {name: x[..., 0] for name, x in build_plain_parameters(*model_draws).items() if x.size}
        plain = PlainProgram(name, PLAIN, build_plain_data(*model_draws), start, "steps").compute_efficiency(0.99)
        yield [name, f"{seconds:.1f}", f"{efficiency:.0f}", f"{plain:.2g}", f"{efficiency / plain:.0f}"]
