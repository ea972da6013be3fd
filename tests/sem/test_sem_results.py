"""The results of a latent-variable fit, from synthetic draws that need no Stan."""

from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import dcvar as dv
from tests.sem import plain

matplotlib.use("Agg")
CASES = {
    "normal": {},
    "time-varying": {"tv_rho": True, "tv_phi": "ar", "tv_sigma": True},
    "fixed": {"loadings": [1, 1, 1], "sigma_e": 1, "intercepts": False},
    "skewed": {"margins": ["exponential", "skew_normal"], "skew_direction": -1},
}


@pytest.fixture(scope="module", params=CASES)
def fit(request):
    data, keywords = plain.simulate_item_table(62, diary=request.param != "normal")
    return plain.build_fit(*plain.specify_model(data, **keywords, **CASES[request.param]), draws=60)


@pytest.fixture(scope="module")
def long_case():
    """Near the truth, since 1000 rows make the normal approximation precise."""
    simulation = dv.simulate_dcvar_sem(
        1500, loadings=[2, -1, 1], sigma_e=[1.5, 1, 0.5], intercepts=[5, 0, 9], rho=-0.5, seed=4
    )
    return simulation, plain.build_fit(*plain.specify_model(simulation.data[:1000], simulation.indicators), draws=200)


def test_every_table_has_a_finite_row_for_each_time(fit):
    assert np.isfinite(fit.summary().parameters[["mean", "sd", "rhat"]]).all(axis=None)
    assert fit.summary().model == "sem"
    assert ("mu" in fit.coef()) != ("intercepts" in fit.coef())
    tables = [
        (dv.latent_states(fit), 2 * 62),
        (fit.predict().drop(columns="observed"), 6 * 62),
        (fit.predict(type="link").drop(columns="observed"), 2 * 62),
        (fit.fitted(), 62),
        (fit.forecast(7).summary(type="response"), 6 * 7),
        (fit.forecast(7).dependence(), 7),
        (dv.rho_trajectory(fit), 61),
        (dv.sigma_trajectory(fit), 2 * 61),
        (dv.impulse_response(fit, 2), 12),
        (dv.ppc_test(fit, 20), 12),
    ]
    for table, row_count in tables:
        assert len(table) == row_count
        assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert "latent1" in str(dv.interpret_rho_trajectory(fit))
    assert dv.draws(fit, "state").shape == (2, 30, 62, 2)


def test_a_saved_fit_gives_the_same_results(fit, tmp_path):
    fit.save(tmp_path / "sem.nc")
    loaded = dv.load(tmp_path / "sem.nc")
    assert repr(loaded) == repr(fit)
    for call in (
        dv.latent_states,
        type(fit).predict,
        type(fit).item_table,
        lambda fit: fit.forecast(3).summary(),
    ):
        pd.testing.assert_frame_equal(call(loaded), call(fit))


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_only_normal_margins_have_loo_and_pit(fit):
    assert ("log_likelihood" in fit.idata.children) == fit.spec.margins.is_normal
    if fit.spec.margins.is_normal:
        assert len(fit.loo().pointwise) == fit.n_observations
        assert len(dv.pit_test(fit)) == 3
        return
    for call in (type(fit).loo, type(fit).lfo, dv.pit_values, lambda fit: dv.compare(a=fit, b=fit)):
        with pytest.raises(dv.DataError, match="only normal margins"):
            call(fit)


def test_fitted_items_are_the_loadings_times_the_states_in_the_datas_units(long_case):
    simulation, fit = long_case
    table, states = fit.item_table(), fit.fitted("link")
    assert table["loading"].to_numpy() == pytest.approx([1, -0.5, 0.5] * 2, abs=0.07)
    assert table["intercept"].to_numpy() == pytest.approx([5, 0, 9] * 2, abs=0.6)
    assert table["sigma_e"].to_numpy() == pytest.approx([1.5, 1, 0.5] * 2, abs=0.15)
    for item, row in table.iterrows():
        expected = row["intercept"] + row["loading"] * states[row["latent"]]
        assert fit.fitted()[item].to_numpy() == pytest.approx(expected, abs=0.03)
    assert np.corrcoef(states["latent1"], simulation.latent_states[:1000, 0])[0, 1] > 0.9


def test_predictions_of_later_rows_cover_them(long_case):
    simulation, fit = long_case
    table = fit.predict(simulation.data[1000:], ci_level=0.8)
    assert table["time"].tolist() == list(range(1001, 1501)) * 6
    assert table["observed"].tolist() == simulation.Y[1000:].T.ravel().tolist()
    assert table["observed"].between(table["lower"], table["upper"]).mean() == pytest.approx(0.8, abs=0.045)
    assert np.isfinite(table["log_density"]).all()


def test_a_forecast_starts_from_the_last_state_and_reaches_the_items_distribution(long_case):
    simulation, fit = long_case
    forecast, posterior = fit.forecast(150), fit.posterior
    expected = np.einsum("ijk,jk->ik", posterior.phi[0, :, :, 0], posterior.indicators.latent_states[-1])
    innovations = forecast.values[0] / fit.series.scale[:, None] - expected
    assert (innovations / posterior.scale[:, 0]).mean(axis=1) == pytest.approx(0, abs=4 / np.sqrt(200))
    items = forecast.item_draws.to_numpy()[:, :, 20:].reshape(-1, 6)
    assert items.mean(axis=0) == pytest.approx(simulation.Y[:1000].mean(axis=0), abs=0.12)
    assert np.corrcoef(items.T) == pytest.approx(np.corrcoef(simulation.Y[:1000].T), abs=0.07)
    assert items.std(axis=0) == pytest.approx(simulation.Y[:1000].std(axis=0), rel=0.04)


def test_replicated_scores_carry_the_items_errors(long_case):
    _, fit = long_case
    assert dv.replicates(fit).values.std(axis=0).mean(axis=-1) == pytest.approx(fit.series.values.std(0), rel=0.02)
    assert dv.ppc_test(fit)["p_value"][0] > 0.05


@pytest.mark.parametrize("directions", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_replicates_and_simulations_keep_the_sign_of_rho_under_any_skew(directions):
    options = {"margins": "exponential", "skew_direction": directions}
    simulation = dv.simulate_dcvar_sem(150, rho=0.7, seed=1, **options)
    assert pd.DataFrame(simulation.innovations).corr("spearman")[0][1] > 0.5
    fit = plain.build_fit(*plain.specify_model(simulation.data, simulation.indicators, **options), draws=20)
    assert dv.ppc_test(fit)["lower"][0] > 0


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_fits_are_compared_only_on_the_same_items():
    data, keywords = plain.simulate_item_table()
    first, second = keywords["indicators"].values()

    def build_fit(table, first_items, second_items):
        return plain.build_fit(*plain.specify_model(table, {"a": first_items, "b": second_items}), draws=40)

    fit = build_fit(data, first, second)
    assert len(dv.compare(usual=fit, regrouped=build_fit(data, second[::-1], first))) == 2
    scores = replace(
        fit,
        spec=replace(fit.spec, indicators=None),
        series=fit.series.to_base_series(),
        posterior=replace(fit.posterior, indicators=None),
    )
    others = {
        "values differ in": build_fit(data.assign(y1_1=data["y1_1"] + 1), first, second),
        "one is of the items": build_fit(data, first[:2], second),
        "density of the items": scores,
    }
    for message, other in others.items():
        for pair in ({"a": fit, "b": other}, {"a": other, "b": fit}):
            with pytest.raises(dv.DataError, match=message):
                dv.compare(pair)
    with pytest.raises(dv.DataError, match="naive"):
        dv.latent_states(scores)


def test_the_plot_shows_the_states_and_the_truth_under_plain_names():
    simulation = dv.simulate_dcvar_sem(30, seed=1)
    fit = plain.build_fit(
        *plain.specify_model(simulation.data, dict(zip(["$a$", "_b"], simulation.indicators.values(), strict=True))), 40
    )
    axes = fit.plot(true_states=simulation.latent_states)
    mean, truth = axes[1].lines
    assert mean.get_ydata() == pytest.approx(dv.latent_states(fit)["mean"][30:].to_numpy())
    assert truth.get_ydata() == pytest.approx(simulation.latent_states[:, 1])
    assert axes[0].get_title("left") == r"\$a\$"
    with pytest.raises(dv.DataError, match="30 rows"):
        dv.plot_latent_states(fit, simulation.latent_states[1:])
    assert len(dv.plot_forecast(fit)) == 2
    pyplot.close("all")
