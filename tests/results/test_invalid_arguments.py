"""Every function that takes a fit, or a seed, rejects an invalid one with a DataError."""

import inspect

import pytest
from support.known import build_known_fit, simulate_table

import dcvar as dv

PACKAGES = ("dcvar.results.", "dcvar.checks.", "dcvar.prediction.")
EXPORTS = {name: getattr(dv, name) for name in dv.__all__}
PARAMETERS = {
    name: inspect.signature(export).parameters
    for name, export in EXPORTS.items()
    if inspect.isfunction(export) and export.__module__.startswith(PACKAGES)
}
CALLS_WITH_FIT = {name: EXPORTS[name] for name, parameters in PARAMETERS.items() if "fit" in parameters} | {
    "contrast": lambda fit: dv.contrast(fit, "phase"),
    "compare": lambda fit: dv.compare(fit=fit, other=fit),
}
CALLS_WITH_SEED = {name: EXPORTS[name] for name, parameters in PARAMETERS.items() if "seed" in parameters} | {
    "forecast": dv.Fit.forecast
}


@pytest.mark.parametrize("value", [simulate_table(), None, "fit.nc"], ids=["table", "none", "path"])
@pytest.mark.parametrize("name", CALLS_WITH_FIT)
def test_an_argument_that_is_not_a_fit_is_rejected(name, value):
    with pytest.raises(dv.DataError, match="`fit` must be a fit"):
        CALLS_WITH_FIT[name](value)


def test_a_reference_that_is_not_a_fit_is_rejected():
    table = simulate_table()
    with pytest.raises(dv.DataError, match="`reference` must be a fit"):
        dv.applicability_check(build_known_fit(table, n_draws=5), table)


@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
@pytest.mark.parametrize("name", CALLS_WITH_SEED)
def test_an_invalid_seed_is_rejected(name, seed):
    with pytest.raises(dv.DataError, match="`seed` must be"):
        CALLS_WITH_SEED[name](build_known_fit(simulate_table(), n_draws=5), seed=seed)
