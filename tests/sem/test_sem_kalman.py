"""The filter, the smoother and the predictions against one dense normal vector."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dcvar as dv
from dcvar import chunking
from dcvar.inference import kalman
from tests.sem import plain

DRAW_COUNT = 4000


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(chunking, "_ELEMENT_COUNT", 1)


@pytest.fixture(scope="module", params=[False, True], ids=["constant", "time-varying diary"])
def fit(request):
    """Every draw has the same parameters, so only the states differ between draws."""
    data, keywords = plain.simulate_item_table(44, diary=request.param)
    time_varying = dict.fromkeys(("tv_rho", "tv_phi", "tv_sigma"), request.param)
    fit = plain.build_fit(*plain.specify_model(data, **keywords, **time_varying), draws=2)
    posterior = fit.posterior.select_draws(np.zeros(DRAW_COUNT, int))
    fit = replace(fit, posterior=posterior, sample_stats={"lp": np.zeros((1, DRAW_COUNT))})
    states = kalman.KalmanFilter(fit).smooth_states(np.random.default_rng(0))
    indicators = replace(posterior.indicators, latent_states=states)
    return replace(fit, posterior=replace(posterior, indicators=indicators))


@pytest.fixture(scope="module")
def dense(fit):
    return plain.DenseModel(fit.spec, fit.series, plain.select_draw(fit.posterior, 0))


def test_each_log_likelihood_is_the_density_of_a_row_given_the_earlier_ones_in_the_datas_units(fit, dense):
    rows = np.flatnonzero(fit.series.in_likelihood) + 1
    jacobian = np.isfinite(fit.series.responses[rows]) @ np.log(fit.series.get_item_values("scale"))
    expected = [dense.compute_log_density(row + 1) - dense.compute_log_density(row) for row in rows] - jacobian
    assert dv.draws(fit, "log_lik")[0, 0].to_numpy() == pytest.approx(expected, abs=1e-9)


def test_the_states_are_joint_draws_from_their_conditional_distribution(fit, dense):
    is_in_run = np.repeat(np.isin(np.arange(44), np.concatenate(plain.find_runs(fit.series))), 2)
    mean, covariance = dense.condition_states()
    smoothed = kalman.KalmanFilter(fit).smooth_states(None)
    assert smoothed[..., 0].ravel()[is_in_run] == pytest.approx(mean[is_in_run], abs=1e-10)
    deviations = fit.posterior.indicators.latent_states.reshape(-1, DRAW_COUNT)[is_in_run] - mean[is_in_run, None]
    whitened = np.linalg.solve(np.linalg.cholesky(covariance[np.ix_(is_in_run, is_in_run)]), deviations)
    assert np.abs(whitened @ whitened.T / DRAW_COUNT - np.eye(len(whitened))).max() < 5 * np.sqrt(2 / DRAW_COUNT)


def test_predictions_of_states_and_items_are_the_conditional_distributions(fit, dense):
    series, items, row = fit.series, plain.select_draw(fit.posterior, 0).indicators, 18
    mean, covariance = dense.condition_states(row)
    mean, variance = mean[2 * row : 2 * row + 2], np.diag(covariance)[2 * row : 2 * row + 2]
    variable, item_scale = series.get_item_values("variable"), series.get_item_values("scale")
    expected = {
        "link": (series.scale * mean, series.scale * np.sqrt(variance)),
        "response": (
            series.get_item_values("center") + item_scale * (items.intercepts + items.loadings * mean[variable]),
            item_scale * np.sqrt(items.loadings**2 * variance[variable] + items.error_sd**2),
        ),
    }
    error = np.sqrt(0.05 * 0.95 / DRAW_COUNT) / stats.norm.pdf(1.645)  # of a quantile, in SDs
    for type, (center, sd) in expected.items():
        actual = fit.predict(type=type, ci_level=0.9).iloc[row::44]
        assert actual["mean"].to_numpy() == pytest.approx(center, abs=1e-9)
        for bound, z in {"lower": -1.645, "upper": 1.645}.items():
            assert ((actual[bound] - center) / sd).to_numpy() == pytest.approx(z, abs=4.5 * error)


def test_the_pit_is_that_of_each_score_given_the_earlier_rows(fit, dense):
    series, row = fit.series, 18
    is_current, is_earlier = dense.row == row, dense.row < row
    cross_covariance = dense.response_covariance[np.ix_(is_earlier, is_current)]
    gain = np.linalg.solve(dense.response_covariance[np.ix_(is_earlier, is_earlier)], cross_covariance).T
    item_errors = dense.residuals[is_current] - gain @ dense.residuals[is_earlier]
    item_covariance = dense.response_covariance[np.ix_(is_current, is_current)] - gain @ cross_covariance
    weights = series.get_item_values("weight") * (series.get_item_values("variable") == [[0], [1]])
    weights = weights[:, np.isfinite(series.responses[row])]
    errors, covariance = weights @ item_errors, weights @ item_covariance @ weights.T
    scores = [*errors / np.sqrt(np.diag(covariance)), np.linalg.solve(np.linalg.cholesky(covariance), errors)[1]]
    table = dv.pit_values(fit)
    actual = table.loc[table["time"] == series.labels["time"][row], "pit"].to_numpy()
    assert actual == pytest.approx(stats.norm.cdf(scores), abs=1e-9)


@pytest.mark.parametrize(("options", "run_count"), [({}, 1), ({"margins": "student_t"}, 1), ({"gaps": "break"}, 2)])
def test_an_absent_row_is_the_same_as_an_empty_one(options, run_count):
    data, keywords = plain.simulate_item_table(60)
    data.loc[30:45, data.columns[1:]] = np.nan
    nonempty = data.dropna(how="all", subset=data.columns[1:]).sample(frac=1, random_state=1)
    models = [plain.specify_model(table, **keywords, tv_rho=True, **options) for table in (data, nonempty)]
    first, second = (plain.build_parameterization(spec, series).build_stan_data() for spec, series in models)
    assert models[0][1].nodes.run_count == run_count
    for name in ("is_observed", "responses", "path_index", "elapsed"):
        assert first[name] == pytest.approx(second[name], abs=1e-12)
