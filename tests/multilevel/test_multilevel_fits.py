"""A multilevel fit through the public API."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cases import ROOT, read_real_data

import dcvar as dv
from dcvar.model.random_walk import extend_walks
from dcvar.results.likelihood import compute_log_likelihood

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore:LOO is unreliable")
WALKS = {"tv_phi": "phi11", "tv_sigma": True, "random": ("mu", "rho"), "iter_sampling": 200, "chains": 2}
ignore_convergence = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")


@pytest.fixture(scope="module")
def groups():
    """Half of the people have a higher autoregressive coefficient of y1 and a lower correlation; 0-100 units."""
    treated = np.arange(60) % 2
    simulation = dv.simulate_dcvar_multilevel(
        60,
        80,
        phi_bar=np.array([0.2, 0.1, 0, 0.3]) + np.outer(treated, [0.25, 0, 0, 0]),
        sigma=(12, 8),
        rho=np.tanh(0.5 - 0.4 * treated),
        mu=(55, 20),
        tau_mu=(10, 6),
        tau_log_sigma=0.25,
        tau_z_rho=0.15,
        seed=1,
    )
    table = simulation.data.assign(treated=treated[simulation.data["id"] - 1])
    return simulation, dv.dcvar_multilevel(table, predictors="treated", seed=1, show_progress=False)


def test_random_effects_and_group_differences_are_recovered_in_the_datas_units(groups):
    simulation, fit = groups
    assert fit.diagnostics.converged
    estimates = dv.random_effects(fit, units="data").set_index(["unit", "parameter"])
    truth = simulation.true_params["effects"].stack().reindex(estimates.index)
    covered = (estimates["q2.5"] < truth) & (truth < estimates["q97.5"])
    assert covered.mean() > 0.9
    effects = dv.predictor_effects(fit, units="data").set_index("parameter")
    expected = pd.Series({"phi11": 0.25, "rho": -0.4}).reindex(effects.index, fill_value=0)
    assert (abs(effects["mean"] - expected) < stats.norm.isf(0.001 / 18) * effects["sd"]).all()
    assert effects.loc["phi11", "q2.5"] > 0 > effects.loc["rho", "q97.5"]


def test_a_printed_panel_reports_the_population_level_correlation(groups):
    _, fit = groups
    rho = dv.draws(fit, "rho").to_numpy()
    lower, upper = np.quantile(rho, (0.025, 0.975))
    assert f"means is {rho.mean():.2f} [{lower:.2f}, {upper:.2f}] (mean and" in " ".join(str(fit).split())


def test_checks_pass_under_the_true_model_and_prefer_it_to_one_without_differences(groups):
    simulation, fit = groups
    assert dv.pit_test(fit)["p_value"].min() > 0.001 / 3
    assert dv.ppc_test(fit, 200)["p_value"].median() > 0.1
    pooled = dv.dcvar_multilevel(simulation.data, random="mu", seed=1, show_progress=False)
    table = dv.compare(full=fit, pooled=pooled)
    assert table.loc["pooled", "elpd_diff"] < -4 * table.loc["pooled", "se_diff"]


@ignore_convergence
@pytest.mark.parametrize("options", [{"predictors": "period", "trend": True}, WALKS], ids=["periods", "walks"])
def test_a_person_has_the_log_likelihood_of_their_transitions_in_the_panel(fitted, options):
    fit = fitted(**options)
    labels, log_likelihood = fit.series.labels.iloc[1:], compute_log_likelihood(fit)
    is_selected = (labels["unit"] == "p3") & fit.series.in_likelihood
    if "predictors" in options:
        is_selected &= labels["period"] == 0
    person = fit.person("p3", {"period": 0} if "predictors" in options else None)
    expected = log_likelihood[is_selected][1:]  # a single series conditions on its first row
    np.testing.assert_allclose(compute_log_likelihood(person)[person.series.in_likelihood], expected, atol=1e-9)
    with pytest.raises(dv.DataError, match="cannot be sampled again alone"):
        person.refit(person.series)


@ignore_convergence
def test_a_forecast_follows_the_shared_walks_after_a_persons_last_row(fitted):
    fit = fitted(**WALKS)
    person = fit.person("p2")
    extended = person.series.append_future_rows(5)
    walk = extend_walks(person.posterior, extended, np.random.default_rng(1)).random_walks["phi11"].path
    expected = fit.posterior.random_walks["phi11"].path[
        np.searchsorted(fit.series.shared_times, extended.grid_index[-5:])
    ]
    np.testing.assert_allclose(np.diff(walk[-5:], axis=0), np.diff(expected, axis=0), atol=1e-12)
    assert len(dv.phi_trajectory(fit)) == 4 * (len(fit.series.shared_times) - 1)


def test_a_refit_on_rows_that_omit_a_person_is_refused():
    fit = dv.load(ROOT / "tests" / "saved" / "format_1" / "multilevel.nc")
    with pytest.raises(dv.DataError, match="include every person"):
        fit.refit(fit.series.head(len(fit.series.values) // 2))


def test_forecasts_converge_to_each_persons_mean_and_new_rows_are_predicted(groups):
    simulation, fit = groups
    forecast = fit.forecast(15).summary().query("time == 95 and variable == 'y1'").set_index("unit")
    means = dv.random_effects(fit, units="data").query("parameter == 'mu1'").set_index("unit")["mean"]
    assert (abs(forecast["mean"] - means) < 4.5 * forecast["sd"] / np.sqrt(fit.n_draws)).all()

    new_rows = simulation.data.query("id in (7, 2) and time <= 3").assign(time=lambda rows: rows["time"] + 80)
    prediction = fit.predict(new_rows).query("unit == 7 and time == 82 and variable == 'y1'")
    mu1, mu2, phi11, phi12 = dv.draws(fit, "random_effects", units="data").sel(unit=7).stack(s=["chain", "draw"])[:4]
    lag = new_rows.query("id == 7").iloc[0]
    expected = mu1 + phi11 * (lag["y1"] - mu1) + phi12 * (lag["y2"] - mu2)
    assert prediction["mean"].item() == pytest.approx(float(expected.mean()))
    with pytest.raises(dv.DataError, match="unknown person 99"):
        fit.predict(new_rows.assign(id=99))


@ignore_convergence
@pytest.mark.parametrize("options", [{"predictors": "period", "trend": True}, WALKS, {"random": False}])
def test_a_saved_fit_gives_the_same_tables(fitted, options, tmp_path):
    fit = fitted(**options)
    fit.save(tmp_path / "fit.nc")
    fit.person("p1").save(tmp_path / "one.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    assert repr(loaded.summary()) == repr(fit.summary())
    for call in (lambda fit: fit.fitted(), lambda fit: fit.forecast(2).summary(), lambda fit: fit.loo().pointwise):
        pd.testing.assert_frame_equal(call(loaded), call(fit))
    pd.testing.assert_frame_equal(dv.load(tmp_path / "one.nc").predict(), fit.person("p1").predict())
    tree = loaded.idata
    assert tree["log_likelihood"]["log_lik"].shape[-1] == fit.n_observations
    assert set(tree["log_likelihood"]["term_unit"].values) == set(fit.series.unit_ids)


@ignore_convergence
@pytest.mark.parametrize(
    "type", [None, "rho", "sigma", "phi", "diagnostics", "residuals", "pit", "ppc", "impulse_response"]
)
@pytest.mark.parametrize("options", [{"predictors": "period", "trend": True}, WALKS], ids=["periods", "walks"])
def test_every_plot_has_data(fitted, options, type):
    axes = np.ravel(fitted(**options).plot(type))
    assert all(ax.has_data() for ax in axes)
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: dv.contrast(fit, "treated"),
        lambda fit: fit.lfo(),
        lambda fit: fit.plot("forecast"),
        dv.interpret_rho_trajectory,
        dv.filtered_dependence,
        dv.applicability_check,
        dv.prior_predictive,
    ],
)
def test_a_function_of_one_series_rejects_a_panel(groups, call):
    with pytest.raises(dv.DataError, match=r"person|multilevel"):
        call(groups[1])


@ignore_convergence
def test_estimated_means_leave_no_bias_in_the_autoregressive_coefficients_and_sample_means_do():
    simulation = dv.simulate_dcvar_multilevel(300, 30, (0.4, 0, 0, 0.4), 0, tau_mu=1, seed=1)
    sampler_options = {"chains": 1, "iter_sampling": 300, "seed": 1, "show_progress": False}
    estimated, centered = (
        dv.dcvar_multilevel(simulation.data, random=["mu", "ar"], center=center, **sampler_options)
        .coef()["phi_bar"]
        .iloc[[0, 3]]
        .mean()
        for center in (False, True)
    )
    error = np.sqrt((1 - 0.4**2) / (2 * 300 * 29))
    assert abs(estimated - 0.4) < 3.3 * error
    assert abs(centered - (0.4 - 1.4 / 30)) < 3.3 * error


@ignore_convergence
def test_values_that_were_centered_person_by_person_get_a_warning():
    table = dv.simulate_dcvar_multilevel(6, 30, center=True, seed=1).data
    with pytest.warns(dv.DataWarning, match="centred person by person"):
        dv.dcvar_multilevel(table, chains=1, iter_warmup=0, iter_sampling=2, show_progress=False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"margins": "gamma", "skew_direction": [1, -1], "skew_params": {"shape": 3}},
        {"margins": "skew_normal", "skew_params": {"alpha": 4}},
    ],
)
def test_the_simulator_draws_the_effects_that_it_records(options):
    simulation = dv.simulate_dcvar_multilevel(3, 20_000, sigma=(2, 0.5), tau_mu=1, tau_log_sigma=0.3, seed=1, **options)
    for (_, rows), (_, effects) in zip(
        simulation.data.groupby("id"), simulation.true_params["effects"].iterrows(), strict=True
    ):
        y = rows[["y1", "y2"]].to_numpy() - effects[["mu1", "mu2"]].to_numpy()
        innovations = (y[1:] - y[:-1] @ effects.iloc[2:6].to_numpy().reshape(2, 2).T) / effects[
            ["sigma1", "sigma2"]
        ].to_numpy()
        np.testing.assert_allclose(innovations.mean(axis=0), 0, atol=4 / np.sqrt(len(innovations)))
        np.testing.assert_allclose(innovations.std(axis=0), 1, atol=4 / np.sqrt(len(innovations)))


@ignore_convergence
def test_the_smallest_panel_fits_and_a_smaller_one_is_refused():
    table = dv.simulate_dcvar_multilevel(6, 5, seed=1).data
    assert dv.dcvar_multilevel(table, iter_sampling=20, chains=1, show_progress=False).n_transitions == 24
    with pytest.raises(dv.DataError, match="too short to fit"):
        dv.dcvar_multilevel(table[:-1])


@pytest.mark.slow
def test_rowlands_autoregressive_coefficients_have_the_published_sign_and_rough_size():
    table = read_real_data("esm_rowland2020.csv")
    fit = dv.dcvar_multilevel(table, ["happy", "relaxed"], day_var="day", beep_var="beep", margins="normal", seed=1)
    assert fit.diagnostics.converged
    # The published 0.20 and 0.21 share the lag with six other items.
    assert fit.coef()["phi_bar"].iloc[[0, 3]].between(0.15, 0.45).all()
