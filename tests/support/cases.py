"""Tables, and fits that are made once in each test process."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcvar as dv

ROOT = Path(__file__).parents[2]
FITTERS = {"constant": dv.dcvar_constant, "dcvar": dv.dcvar, "hmm": dv.dcvar_hmm}


def read_real_data(name):
    """Return a CSV file of ../shared/data as a table, or skip the test if the file is absent."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} may not be redistributed, and is not in ../shared/data")
    return pd.read_csv(path)


def make_table_with_gaps(n_time=60, seed=1, **options):
    """Absent rows, empty rows and rows with one value, at both ends too; with covariates x and w."""
    table = dv.simulate_dcvar(n_time, dv.rho_step(n_time, 0.8, -0.2), seed=seed, **options).data
    table[["x", "w"]] = np.random.default_rng(seed).normal(3, 2, (n_time, 2))
    table.loc[[0, 7, 20, n_time - 1], "y1"] = np.nan
    table.loc[[12, 20, 21], "y2"] = np.nan
    return table.drop(index=[15, 16, 17, 25])


@functools.cache
def fit_reference_case(case):
    """A default fit to a reference case, with the reference's results."""
    path = ROOT / "tests" / "reference" / case
    reference = json.loads(path.with_suffix(".json").read_text())
    fitter, table = getattr(dv, reference["fitter"]), pd.read_csv(path.with_suffix(".csv"))
    return fitter(table, ["y1", "y2"], seed=1, show_progress=False, **reference["arguments"]), reference


def assert_agrees_with_reference(case):
    """Every posterior mean and SD is within four joint Monte Carlo errors of the reference's."""
    from arviz_stats.base import array_stats

    fit, reference = fit_reference_case(case)
    expected = reference["parameters"] | ({"rho": reference["rho"]} if "rho" in reference else {})
    for name, values in expected.items():
        draws = np.moveaxis(dv.draws(fit, name).to_numpy(), (0, 1), (-2, -1))
        mean_error = array_stats.mcse(draws, method="mean")
        joint_error = np.hypot(mean_error, values["mcse"])
        assert_within_errors(draws.mean(axis=(-2, -1)), values["mean"], joint_error, f"the mean of {name}")
        if "sd" in values:
            # The reference records no error for its SD. Both runs sample one posterior, so their errors
            # differ by the square root of the ratio of their effective numbers of draws, (sd / mcse)^2.
            sd, sd_error = draws.std(axis=(-2, -1)), array_stats.mcse(draws, method="sd")
            error_ratio = np.divide(values["mcse"], values["sd"]) / (mean_error / sd)
            joint_error = np.hypot(sd_error, sd_error * error_ratio)
            assert_within_errors(sd, values["sd"], joint_error, f"the SD of {name}")


def assert_within_errors(actual, expected, standard_error, description):
    """`actual` is within four standard errors of `expected`, in every element."""
    z_score = np.max(np.abs(np.asarray(actual) - np.asarray(expected)) / standard_error)
    assert z_score < 4, f"{description} is {z_score:.1f} standard errors from its expected value"


def compute_loo_error(fit):
    """The Monte Carlo error of `fit.loo().elpd`, by the delta method.

    Each transition's elpd is -log(mean(1 / likelihood)), so a draw moves the total by the sum of its importance ratios,
    each divided by its mean. The transitions share their draws, so their errors are not independent.
    """
    from arviz_stats.base import array_stats

    log_likelihood = dv.draws(fit, "log_lik").to_numpy()
    ratios = np.exp(log_likelihood.min(axis=(0, 1)) - log_likelihood)
    influence = (ratios / ratios.mean(axis=(0, 1))).sum(axis=-1)
    return float(array_stats.mcse(influence, method="mean"))


def assert_same_loo(first, second, expected_difference=0):
    """The second fit's elpd less the first's is `expected_difference`, within the Monte Carlo error."""
    error = np.hypot(compute_loo_error(first), compute_loo_error(second))
    assert_within_errors(second.loo().elpd - first.loo().elpd, expected_difference, error, "elpd")


@functools.cache
def fit_table_with_gaps(model, **options):
    """A default fit to `make_table_with_gaps`, in units far from the standardised ones."""
    table = make_table_with_gaps(mu=(50, -3), sigma_eps=(10, 0.2), Phi=[[0.3, 5], [0.002, 0.3]])
    options = {"tv_sigma": False, "seed": 1, "show_progress": False} | options
    return FITTERS[model](table, ["y1", "y2"], **options)
