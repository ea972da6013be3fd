"""Fits by Stan: the truth is recovered, and real diaries converge."""

import numpy as np
import pandas as pd
import pytest
from support.cases import read_real_data

import dcvar as dv
from dcvar.checks.loo import compute_exact_elpd

SHORT_RUN = {"seed": 1, "chains": 2, "iter_sampling": 300, "show_progress": False, "tv_sigma": False}
PHI = np.array([[0.6, 0.15], [0.0, 0.5]])
KOSSAKOWSKI = {
    "positive": ["cheerful", "satisfied", "enthusiastic"],
    "negative": ["down", "lonely", "guilty"],
}
pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")  # the chains are short


def simulate_noisy_items(n_time, **options):
    items = {"loadings": [1, 0.7, -1.2], "sigma_e": [1.2, 0.9, 1.4], "intercepts": [2, 0, 5]}
    return dv.simulate_dcvar_sem(n_time, Phi=PHI, rho=0.6, seed=5, **items, **options)


def assert_recovered(fit, simulation):
    table, truth = fit.to_frame(units="data").set_index("variable"), simulation.true_params
    expected = {"Phi": PHI, "rho": 0.6, "loadings": truth["loadings"][:, 1:]}
    for name, values in (expected | {name: truth[name] for name in ("sigma_e", "intercepts")}).items():
        rows = table[table.index.str.split("[").str[0] == name]
        assert (np.abs(rows["mean"] - np.ravel(values)) < 4 * rows["sd"]).all()
    states = dv.latent_states(fit)
    true_states = simulation.latent_states.T.ravel()
    assert 0.88 < ((states["q2.5"] < true_states) & (true_states < states["q97.5"])).mean() < 0.995
    assert not fit.diagnostics.n_divergent
    assert fit.diagnostics.max_rhat < 1.05


def test_the_items_recover_what_naive_scores_attenuate():
    simulation = simulate_noisy_items(400)
    simulation.data["y1_3"] = simulation.data["y1_3"].mask(simulation.data.index % 5 == 0)
    fit = dv.dcvar_sem(simulation.data, simulation.indicators, **SHORT_RUN)
    assert_recovered(fit, simulation)
    aligned = simulation.data.assign(y1_3=-simulation.data["y1_3"], y2_3=-simulation.data["y2_3"])
    naive = dv.dcvar_sem(aligned, simulation.indicators, method="naive", **SHORT_RUN)
    assert naive.coef()["rho"].item() < fit.coef()["rho"].item() - 0.15
    assert naive.coef()["Phi"]["Phi[1,1]"] < fit.coef()["Phi"]["Phi[1,1]"] - 0.1


def test_skewed_latent_variables_are_recovered():
    options = {"margins": ["exponential", "student_t"], "skew_direction": -1}
    simulation = simulate_noisy_items(
        150, **options
    )  # such errors leave sampled states about one effective draw in six
    assert_recovered(
        dv.dcvar_sem(simulation.data, simulation.indicators, **options, **SHORT_RUN | {"iter_sampling": 700}),
        simulation,
    )


@pytest.mark.slow
def test_loo_agrees_with_a_refit():
    simulation = dv.simulate_dcvar_sem(40, seed=2)
    fit = dv.dcvar_sem(simulation.data, simulation.indicators, **SHORT_RUN | {"iter_sampling": 1000})
    pointwise = fit.loo().pointwise
    transition = pointwise["p"].sort_values().index[-8]  # influential, but not extreme
    assert pointwise["p"][transition] > 0.4
    # p is about the variance of the log likelihood, which sets the error of both estimates.
    error = np.sqrt(2 * np.expm1(pointwise["p"][transition]) / fit.diagnostics.min_ess_bulk)
    assert compute_exact_elpd(fit, transition) == pytest.approx(pointwise["elpd"][transition], abs=4 * error)


@pytest.mark.slow
def test_a_change_in_the_latent_correlation_is_detected_by_its_path_and_by_the_scores():
    simulation = dv.simulate_dcvar_sem(300, rho_trajectory=dv.rho_step(300, 0.8, -0.4), seed=3)
    walk, constant = (
        dv.dcvar_sem(simulation.data, simulation.indicators, tv_rho=tv, **SHORT_RUN) for tv in (True, False)
    )
    path = dv.rho_trajectory(walk)["mean"]
    assert path[:120].mean() > 0.65
    assert path[180:].mean() < -0.2
    assert dv.compare(walk=walk, constant=constant).index[0] == "walk"
    assert dv.compare(walk=walk, constant=constant, method="lfo", start=0.9, max_refits=1).index[0] == "walk"


@pytest.mark.slow
def test_the_kossakowski_items_fit_with_default_settings():
    diary = read_real_data("esm_kossakowski.csv")
    diary["date"] = pd.to_datetime(diary["date"], format="%d/%m/%y")
    fit = dv.dcvar_sem(diary, KOSSAKOWSKI, day_var="date", beep_var="beepno", seed=1, show_progress=False)
    assert fit.diagnostics.converged
    observed_row_count = diary[fit.series.item_names].notna().any(axis=1).sum()
    assert fit.n_observations == observed_row_count - 1
    assert fit.n_transitions + fit.series.nodes.run_count == observed_row_count
    assert (dv.draws(fit, "loadings") > 0).all()
    assert (dv.draws(fit, "rho") < -0.4).all()
    assert (fit.item_table()["reliability"] > 0.3).all()
