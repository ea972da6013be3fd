"""Bad arguments are refused, with the remedy, before anything is compiled."""

import numpy as np
import pytest

import dcvar as dv
from dcvar import pipeline
from dcvar.model.effects import select_coefficients


@pytest.fixture
def table(monkeypatch):
    """A valid table. The test fails if a fitter starts to sample."""
    monkeypatch.setattr(pipeline, "sample_model", lambda spec, *_: pytest.fail(f"sampled {spec}"))
    return dv.simulate_dcvar(60, 0.3, seed=1).data.assign(x=np.arange(60.0) % 7)


@pytest.mark.parametrize(
    ("fitter", "options", "message"),
    [
        (dv.dcvar, {"margin": "gamma"}, "Did you mean 'margins'"),
        (dv.dcvar, {"iter_samplings": 10}, "Did you mean 'iter_sampling'"),
        (dv.dcvar, {"prior_phi_sd": 1}, r"priors=Priors\("),
        (dv.dcvar, {"priors": {"phi_sd": 1}}, "must be a Priors"),
        (dv.dcvar, {"tv_sigma": "yes"}, "tv_sigma"),
        (dv.dcvar, {"tv_phi": []}, "chooses no coefficient"),
        (dv.dcvar, {"tv_phi": "cros"}, "Did you mean 'cross'"),
        (dv.dcvar, {"chains": 0}, "chains"),
        (dv.dcvar_constant, {"tv_phi": True}, "dcvar, dcvar_covariate, dcvar_multilevel and dcvar_sem only"),
        (dv.dcvar_hmm, {"K": 1}, "use dcvar_constant"),
        (dv.dcvar_hmm, {"K": 10**9}, "from 2 to 12"),
        (dv.dcvar_hmm, {"K": 10**9, "switch": True}, "from 2 to 12"),
        (dv.dcvar_hmm, {"K": 2.5}, "whole number"),
        (dv.dcvar_hmm, {"K": 3, "margins": [["normal", "normal"]] * 2}, "each of the 3 states"),
        (dv.dcvar_covariate, {}, "at least one column"),
    ],
)
def test_a_bad_argument_names_its_remedy(table, fitter, options, message):
    with pytest.raises(dv.DataError, match=message):
        fitter(table, ["y1", "y2"], **options)


def test_three_variables_are_refused_with_a_bivariate_copula(table):
    with pytest.raises(dv.DataError, match="two"):
        dv.dcvar(table, ["y1", "y2", "x"], copula="clayton")


def test_unstandardized_data_below_the_scales_floor_are_refused(table):
    with pytest.raises(dv.DataError, match="Leave standardize=True"):
        dv.dcvar(table.assign(y1=table["y1"] / 1000), ["y1", "y2"], standardize=False)


@pytest.mark.parametrize("value", [0, -1, np.inf, np.nan, "1", True])
def test_a_prior_must_be_a_positive_number(value):
    with pytest.raises(dv.DataError, match="phi_sd"):
        dv.Priors(phi_sd=value)


def test_a_prior_that_the_model_does_not_use_gets_a_warning_and_is_not_recorded():
    table, priors = dv.simulate_dcvar(60, 0.3, seed=1).data, dv.Priors(stay_weight=3, phi_sd=0.01)
    with pytest.warns(dv.DataWarning, match="does not use the prior settings stay_weight,"):
        fit = dv.dcvar_constant(table, priors=priors, seed=1)
    assert fit.spec.priors == dv.Priors(phi_sd=0.01)
    np.testing.assert_allclose(dv.var_params(fit)["Phi"]["sd"], 0.01, rtol=0.1)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("ar", "11 22"),
        ("cl", "12 21"),
        (["phi22", "cross"], "12 21 22"),
        ([1, 0, 0, 1], "11 22"),
        (False, ""),
    ],
)
def test_coefficients_are_selected_as_in_r(selector, expected):
    assert select_coefficients(selector) == tuple(f"phi{name}" for name in expected.split())
