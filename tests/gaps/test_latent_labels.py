"""Tables and the printed fit say which quantities are latent."""

import pytest
from support.known import build_known_fit, simulate_table

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


@pytest.fixture(scope="module")
def fit():
    table = simulate_table(60)
    table["y1"] = table["y1"].clip(lower=0)
    return build_known_fit(table, n_draws=40, measured={"measurement": ["censored", "continuous"]})


def test_the_printed_fit_names_the_latent_variable(fit):
    assert "Latent: the means, coefficients, scales and correlations of y1 are" in repr(fit)


def test_the_summary_says_which_parameters_are_latent(fit):
    meanings = fit.summary().parameters["meaning"]
    assert meanings[["mu[1]", "mu[2]"]].tolist() == ["mean of latent y1", "mean of y2"]
    assert meanings["Phi[2,1]"] == "effect on y2 of lagged latent y1"
    assert meanings["rho"].endswith("(latent)")


def test_the_parameter_tables_mark_what_involves_the_latent_variable(fit):
    table = fit.to_frame()
    assert table.loc[~table["is_latent"], "variable"].tolist() == ["mu[2]", "Phi[2,2]", "sigma_eps[2]"]
    assert dv.var_params(fit)["Phi"]["is_latent"].tolist() == [True, True, True, False]


def test_impulse_responses_mark_the_latent_response(fit):
    table = dv.impulse_response(fit, 2)
    assert (table["is_latent"] == (table["response"] == "y1")).all()


def test_a_continuous_fit_mentions_nothing_latent():
    fit = build_known_fit(simulate_table(60), n_draws=40)
    assert "latent" not in f"{fit.summary()}{fit.to_frame().to_string()}".lower()
