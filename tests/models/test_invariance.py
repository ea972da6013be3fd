"""Changes to a table that should change the results in known ways, and extreme tables."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from support.cases import FITTERS, assert_same_loo, assert_within_errors, make_table_with_gaps, read_real_data

import dcvar as dv

SAMPLER_OPTIONS = {"seed": 1, "show_progress": False, "chains": 2}
pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore:LOO is unreliable")


def assert_same_posterior(first, second, first_rows=slice(None)):
    """The means of two parameter tables agree within the Monte Carlo error; `first_rows` reorders the first."""
    first = first.iloc[first_rows].reset_index(drop=True)
    error = np.sqrt(first["sd"] ** 2 / first["ess_bulk"] + second["sd"] ** 2 / second["ess_bulk"])
    assert (np.abs(first["mean"] - second["mean"]) < 4.5 * error).all()


def compute_fitted_error(fit):
    """The Monte Carlo error of each fitted value of the first variable, in the data's units."""
    mu, phi = (dv.draws(fit, name, units="data").to_numpy() for name in ("mu", "Phi"))
    lagged = fit.series.values[:-1, None, None]
    fitted = mu[..., 0] + (phi[..., 0, :] * (lagged - mu)).sum(axis=-1)
    return array_stats.mcse(fitted, method="mean")


@pytest.mark.parametrize("model", FITTERS)
def test_rescaling_and_shifting_change_only_the_units(model):
    table = make_table_with_gaps()
    rescaled = table.assign(y1=table["y1"] * 1e-8, y2=table["y2"] * 1e8 + 1e9)
    fit, other = (FITTERS[model](data, ["y1", "y2"], gaps="break", **SAMPLER_OPTIONS) for data in (table, rescaled))
    assert_same_posterior(fit.to_frame(), other.to_frame())
    expected, actual = fit.fitted()["y1"], other.fitted()["y1"] * 1e8
    pd.testing.assert_series_equal(actual.isna(), expected.isna())
    error = np.hypot(compute_fitted_error(fit), compute_fitted_error(other) * 1e8)
    is_fitted = expected.notna().to_numpy()
    assert_within_errors(actual[is_fitted], expected[is_fitted], error[is_fitted], "fitted y1")
    observed_counts = np.isfinite(fit.series.values[1:][fit.series.in_likelihood]).sum(axis=0)
    assert_same_loo(fit, other, expected_difference=-observed_counts @ np.log([1e-8, 1e8]))


def test_swapping_the_columns_swaps_the_parameters():
    fit, other = (dv.dcvar(make_table_with_gaps(), names, **SAMPLER_OPTIONS) for names in (["y1", "y2"], ["y2", "y1"]))
    assert_same_posterior(fit.to_frame(), other.to_frame(), [1, 0, 5, 4, 3, 2, 7, 6, 8, 9])
    assert_same_loo(fit, other)
    difference = dv.compare(fit=fit, other=other)["elpd_diff"].min()
    assert difference == pytest.approx(-abs(fit.loo().elpd - other.loo().elpd))


def test_an_absent_row_and_an_empty_row_give_stan_the_same_data():
    table = make_table_with_gaps()
    padded = table.set_index("time").reindex(range(-3, 70)).reset_index()
    fits = [dv.dcvar(data, ["y1", "y2"], **SAMPLER_OPTIONS) for data in (table, padded)]
    np.testing.assert_equal(*(fit.stan_data for fit in fits))


def make_extreme_tables():
    outlier = dv.simulate_dcvar(60, 0.5, seed=1).data
    outlier.loc[30, "y1"] = 30
    return {
        "outlier": outlier,
        "correlation 0.999": dv.simulate_dcvar(60, 0.999, seed=1).data,
        "ten rows": dv.simulate_dcvar(10, 0.5, seed=1).data,
    }


@pytest.mark.parametrize("case", make_extreme_tables())
@pytest.mark.parametrize("model", FITTERS)
def test_extreme_tables_give_finite_results(model, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dv.ConvergenceWarning)
        warnings.simplefilter("error", RuntimeWarning)
        fit = FITTERS[model](make_extreme_tables()[case], margins="normal", iter_sampling=200, **SAMPLER_OPTIONS)
        path = dv.rho_trajectory(fit)
        assert np.isfinite(path).all().all()
        assert np.isfinite(fit.loo().elpd)
    assert case != "correlation 0.999" or path["q50"].min() > 0.99


def test_the_diary_fits_with_its_days_and_beeps_and_is_refused_without():
    diary = read_real_data("esm_kossakowski.csv")
    diary["date"] = pd.to_datetime(diary["date"], format="%d/%m/%y")
    with pytest.raises(dv.DataError, match=r"day_var.*beep_var"):
        dv.dcvar_constant(diary, ["satisfied", "strong"])
    options = {"day_var": "date", "beep_var": "beepno", "measurement": "continuous", "tv_sigma": False}
    fit = dv.dcvar_constant(diary, ["satisfied", "strong"], **options, **SAMPLER_OPTIONS)
    assert fit.n_transitions == 873
    assert fit.diagnostics.converged


def test_importing_loads_nothing_heavy_and_every_public_name_resolves():
    script = "import sys, dcvar; assert 'pandas' not in sys.modules; [getattr(dcvar, n) for n in dcvar.__all__]"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
