"""Fits to ratings and sliders, and what follows from them."""

import functools

import numpy as np
import pytest
from support.cases import assert_same_loo, read_real_data

import dcvar as dv
from validation import measurement as checks

PARAMETERS = {
    "mu": (3, 8),
    "Phi": [[0.3, 0.005], [2, 0.3]],
    "sigma_eps": (1, 25),
    "measurement": ["ordinal", "censored"],
    "limits": [(1, 5), (0, None)],
}
QUIET = {"seed": 1, "show_progress": False}


@functools.cache
def get_fit():
    table = dv.simulate_dcvar(400, 0.7, seed=1, **PARAMETERS).data
    table.loc[[10, 50], "y1"] = table.loc[[50, 90], "y2"] = np.nan
    return dv.dcvar_constant(table, chains=2, iter_sampling=600, **QUIET)


def test_the_latent_parameters_are_recovered_and_the_choice_is_printed():
    fit = get_fit()
    table = fit.to_frame(units="data").set_index("variable")
    truth = {"rho": 0.7, "Phi[1,1]": 0.3, "Phi[1,2]": 0.005, "Phi[2,1]": 2, "Phi[2,2]": 0.3}
    truth |= {"sigma_eps[1]": 1, "sigma_eps[2]": 25} | {f"thresholds1[{k}]": k + 0.5 for k in range(1, 5)}
    truth["mu[1]"], truth["mu[2]"] = PARAMETERS["mu"]
    for name, value in truth.items():
        assert abs(table["mean"][name] - value) < 3.5 * table["sd"][name], name
    assert "y1 is read as ordinal (5 levels from 1 to 5) and y2 as censored at 0" in fit.notes[0]


def test_forecasts_and_fitted_values_are_on_the_response_scale():
    fit = get_fit()
    forecasts = fit.forecast(3, seed=1).draws.to_numpy()
    assert set(np.unique(forecasts[..., 0])) == {1, 2, 3, 4, 5}
    assert forecasts[..., 1].min() == 0
    residuals = fit.series.values[1:] - fit.fitted()[["y1", "y2"]].to_numpy()
    assert np.all(np.abs(np.nanmean(residuals, axis=0)) < 3 * np.nanstd(residuals, axis=0) / np.sqrt(len(residuals)))


def test_the_pit_of_a_correct_model_is_uniform():
    assert (dv.pit_test(get_fit())["p_value"] > 0.001).all()


def test_a_saved_fit_gives_the_same_scores(tmp_path):
    get_fit().save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    assert (loaded.spec, loaded.loo().elpd) == (get_fit().spec, get_fit().loo().elpd)


def test_prior_predictions_are_response_levels():
    values = dv.prior_predictive(get_fit()).draws.to_numpy()
    assert set(np.unique(values[..., 0][np.isfinite(values[..., 0])])) == {1, 2, 3, 4, 5}


def test_a_probability_is_not_ranked_against_a_density():
    continuous = dv.dcvar_constant(get_fit().series.table, measurement="continuous", tv_sigma=False, **QUIET)
    with pytest.raises(dv.DataError, match="probability cannot be ranked against a density"):
        dv.compare(intervals=get_fit(), continuous=continuous)


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_the_units_of_a_rating_do_not_change_its_score():
    table = dv.simulate_dcvar(100, 0.5, mu=(3, 3), measurement="ordinal", limits=(1, 5), seed=1).data
    fits = [
        dv.dcvar_constant(table.assign(y1=factor * table["y1"]), chains=1, iter_sampling=400, **QUIET)
        for factor in (1, 25)
    ]
    assert_same_loo(*fits)  # a Jacobian would separate them by 99 log(25)


@pytest.mark.slow
@pytest.mark.parametrize("pair", checks.PAIRS)
def test_a_shuffled_diary_shows_no_change(pair):
    read_real_data(checks.DIARY.name)
    result = checks.check_shuffled_diary(pair)
    assert result["converged"]
    assert result["held"] >= 0.9
    assert -result["constant_elpd_diff"] <= 2 * result["se_diff"]
