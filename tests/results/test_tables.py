"""Tables of parameters and trajectories."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.cases import FITTERS, fit_table_with_gaps, make_table_with_gaps

import dcvar as dv
from dcvar.results.quantiles import summarize_draws

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


@pytest.fixture(params=FITTERS)
def fit(request):
    return fit_table_with_gaps(request.param)


def test_a_path_has_a_row_for_each_input_row_after_the_first(fit):
    path = dv.rho_trajectory(fit)
    assert list(path) == ["time", "mean", "sd", "q2.5", "q10", "q50", "q90", "q97.5"]
    np.testing.assert_array_equal(path["time"], make_table_with_gaps()["time"][1:])
    assert (np.diff(path.filter(like="q"), axis=1) >= 0).all()
    np.testing.assert_allclose(path["mean"], dv.draws(fit, "rho").mean(("chain", "draw")))


def test_quantiles_are_numpys():
    draws = np.random.default_rng(1).normal(size=(3, 101))
    result = summarize_draws(draws, [0.9, 0, 0.025, 1])
    assert list(result) == ["mean", "sd", "q0", "q2.5", "q90", "q100"]
    np.testing.assert_allclose(list(result.values())[2:], np.quantile(draws, [0, 0.025, 0.9, 1], axis=1))


@pytest.mark.parametrize("probs", [[], [2.5, 97.5], [np.nan], "median"])
def test_impossible_probs_are_refused(probs):
    with pytest.raises(dv.DataError, match="probs"):
        dv.rho_trajectory(fit_table_with_gaps("constant"), probs)


@pytest.mark.parametrize("model", FITTERS)
def test_fitted_values_follow_from_the_parameters_in_the_datas_units(model):
    fit = fit_table_with_gaps(model, gaps="break")
    mu, phi = (dv.draws(fit, name, units="data").to_numpy().reshape(fit.n_draws, 2, -1) for name in ("mu", "Phi"))
    expected = (mu + phi @ (fit.series.values[:-1].T - mu)).mean(axis=0).T
    expected[np.diff(make_table_with_gaps()["time"]) > 1] = np.nan
    np.testing.assert_allclose(fit.fitted()[["y1", "y2"]], expected)


def test_the_tables_agree_with_each_other_and_with_the_draws(fit):
    table, matrix = fit.to_frame().set_index("variable"), dv.draws(fit, format="draws_matrix")
    assert list(table) == ["mean", "sd", "q2.5", "q97.5", "rhat", "ess_bulk", "ess_tail"]
    pd.testing.assert_series_equal(table["mean"], matrix.mean(), check_names=False)
    pd.testing.assert_series_equal(table["mean"], pd.concat(fit.coef().values()), check_names=False)
    phi = dv.draws(fit, "Phi").sel(variable="y1", lagged="y2")
    assert dv.var_params(fit)["Phi"].set_index("variable").loc["Phi[1,2]", "mean"] == pytest.approx(phi.mean().item())
    assert dv.dcvar_diagnostics(fit).max_rhat >= table["rhat"].max() - 1e-3


def test_a_fit_pickles(fit):
    pd.testing.assert_frame_equal(dv.rho_trajectory(pickle.loads(pickle.dumps(fit))), dv.rho_trajectory(fit))


def test_covariate_effects_are_in_the_units_of_the_covariates():
    dose = np.random.default_rng(1).choice([0.0, 75.0, 150.0], 400)
    sim = dv.simulate_dcvar_covariate(pd.DataFrame({"dose": dose}), 0.008, -0.3, trend=(0.01, -0.02), seed=1)
    options = {"drift": False, "trend": True, "chains": 2, "seed": 1, "show_progress": False}
    fit = dv.dcvar_covariate(sim.data, ["y1", "y2"], ["dose"], **options)
    effects = dv.covariate_effects(fit).set_index("term")
    assert (np.abs(effects["mean"] - [-0.3, 0.008]) < 4 * effects["sd"]).all()
    assert effects.loc["dose", "sd"] < 0.002
    result = dv.var_params(fit, units="data")
    assert (np.abs(result["mean_effects"]["mean"] - [0.01, -0.02]) < 4 * result["mean_effects"]["sd"]).all()
    assert (np.abs(result["Phi"]["mean"] - [0.3, 0.1, 0.1, 0.3]) < 4 * result["Phi"]["sd"]).all()


def test_the_probability_of_nonstationarity_is_the_proportion_of_draws_with_a_large_eigenvalue():
    fit = fit_table_with_gaps("dcvar", tv_phi=True, gaps="break")
    wide = replace(fit, posterior=replace(fit.posterior, phi=3 * fit.posterior.phi))
    phi = dv.draws(wide, "phi_t").to_numpy().reshape(fit.n_draws, -1, 2, 2)[:, ::10]
    radius = np.abs(np.linalg.eigvals(phi)).max(axis=-1)
    np.testing.assert_allclose(dv.nonstationarity(wide)["probability"][::10], (radius >= 1).mean(axis=0))
    path = dv.phi_trajectory(wide).query("coefficient == 'phi12'")["mean"][::10]
    np.testing.assert_allclose(path, phi[:, :, 0, 1].mean(axis=0))
