"""Forecasts against their known distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from support.cases import fit_table_with_gaps
from support.known import MU, PHI, SD, build_covariance, build_hmm_fit, build_known_fit, build_walk_fit, simulate_table

import dcvar as dv
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import DependenceSpec


def assert_multivariate_normal(draws, mean, cov):
    """Draws (variable, draw), whitened, have mean 0 and covariance I within four standard errors."""
    whitened = np.linalg.solve(np.linalg.cholesky(cov), draws - np.reshape(mean, (-1, 1)))
    count = whitened.shape[1]
    assert np.abs(whitened.mean(axis=1)).max() < 4 / np.sqrt(count)
    assert np.abs(whitened @ whitened.T / count - np.eye(len(whitened))).max() < 4 * np.sqrt(2 / count)


def get_last_row(data):
    return data[["y1", "y2"]].to_numpy()[-1]


def test_steps_have_the_joint_distribution_of_a_gaussian_var():
    data, h = simulate_table(), 70  # more steps than are simulated at once
    draws = build_known_fit(data).forecast(h).values
    powers = [np.linalg.matrix_power(PHI, k) for k in range(h + 1)]
    impulse_matrix = np.block([[powers[i - j] if j <= i else 0 * PHI for j in range(h)] for i in range(h)])
    mean = np.concatenate([MU + power @ (get_last_row(data) - MU) for power in powers[1:]])
    cov, kept = impulse_matrix @ np.kron(np.eye(h), build_covariance(0.6)) @ impulse_matrix.T, np.r_[0:4, 126:132]
    assert_multivariate_normal(draws.reshape(2 * h, -1)[kept], mean[kept], cov[np.ix_(kept, kept)])


def test_the_walk_continues_from_where_it_ended():
    fit = build_walk_fit(simulate_table(), 0.1, walks={"z": (np.linspace(0, -1, 39)[:, None], 0.1)})
    z = np.arctanh(fit.forecast(4).copula_parameter)
    assert_multivariate_normal(z, np.full(4, np.arctanh(0.6) - 1), 0.01 * np.minimum.outer(*[np.arange(1, 5)] * 2))


def test_the_hidden_state_continues_from_the_filter():
    transition_matrix = np.array([[0.9, 0.1], [0.3, 0.7]])
    fit = build_hmm_fit(simulate_table(40, 0.9), [-0.5, 0.9], transition_matrix)
    last = dv.hmm_states(fit).filtered.to_numpy()[-1]
    expected = np.array([(last @ np.linalg.matrix_power(transition_matrix, k))[1] for k in range(1, 6)])
    proportion = (fit.forecast(5).copula_parameter > 0).mean(axis=1)
    assert np.all(np.abs(proportion - expected) < 4 * np.sqrt(expected * (1 - expected) / fit.n_draws))


@pytest.mark.parametrize("missing", [0, 1])
def test_a_last_row_with_one_value_informs_the_other(missing):
    data, observed, cov = simulate_table(), 1 - missing, build_covariance(0.6)
    data.iloc[-1, 1 + observed] += 2 * SD[observed]
    expected = MU + PHI @ (get_last_row(data[:-1]) - MU)
    gain = cov[observed] / cov[observed, observed]
    mean, conditional_cov = (
        expected + gain * (get_last_row(data) - expected)[observed],
        cov - np.outer(gain, cov[observed]),
    )
    data.iloc[-1, 1 + missing] = np.nan
    assert_multivariate_normal(
        build_known_fit(data).forecast(1).values[0], MU + PHI @ (mean - MU), PHI @ conditional_cov @ PHI.T + cov
    )


def test_empty_and_absent_rows_at_the_end_count_as_steps():
    data = simulate_table()
    data.loc[39, ["y1", "y2"]] = np.nan
    powers = [np.linalg.matrix_power(PHI, k) for k in range(4)]
    cov = sum(power @ build_covariance(0.6) @ power.T for power in powers[:3])
    forecast = build_known_fit(data.drop(index=38)).forecast(1)
    assert forecast.labels["time"].tolist() == [41]
    assert_multivariate_normal(forecast.values[0], MU + powers[3] @ (get_last_row(data[:38]) - MU), cov)


def test_the_first_beep_of_a_day_is_independent_of_the_previous_day():
    data = simulate_table().drop(columns="time").assign(day=np.arange(40) // 5, beep=np.arange(40) % 5)
    data.loc[39, "y1"] += 10
    forecast = build_known_fit(data, reading={"day_var": "day", "beep_var": "beep"}).forecast(2)
    assert forecast.labels[["day", "beep"]].to_numpy().tolist() == [[8, 0], [8, 1]]
    assert_multivariate_normal(forecast.values[0], MU, linalg.solve_discrete_lyapunov(PHI, build_covariance(0.6)))


def test_covariates_move_the_mean_and_the_dependence():
    data = simulate_table().assign(x=np.arange(40) % 3.0)
    reading = {"covariates": ["x"], "mean_covariates": ["x"], "standardize_covariates": False}
    dependence = DependenceSpec(has_covariates=True)
    fit = build_known_fit(data, dependence, reading=reading, beta=[[-0.2]], mean_effects=[[[1.5]], [[0]]])
    before, after = (MU + np.r_[1.5 * (x - data["x"].mean()) / data["x"].std(), 0] for x in (0, 5))
    draws = fit.forecast(1, covariates={"x": [5]}).values[0]
    assert_multivariate_normal(
        draws, after + PHI @ (get_last_row(data) - before), build_covariance(np.tanh(np.arctanh(0.6) - 1))
    )
    with pytest.raises(dv.DataError, match="needs future values"):
        fit.forecast(1)


def test_draws_follow_the_margins_and_the_copula():
    data, copula = simulate_table(), CopulaSpec.from_argument("clayton")
    fit = build_known_fit(data, DependenceSpec(copula=copula), margins="exponential", z=[[copula.to_z(2.0)]])
    e = (fit.forecast(1).values[0].T - MU - PHI @ (get_last_row(data) - MU)) / SD
    assert stats.kstest(1 + e[:, 0], "expon").pvalue > 1e-3
    assert stats.kstest(1 - e[:, 1], "expon").pvalue > 1e-3
    assert stats.kendalltau(*e.T).statistic == pytest.approx(0.5, abs=4 * 2 / 3 / np.sqrt(len(e)))


def test_ratings_are_forecast_as_levels_of_the_scale():
    data = simulate_table().round().clip(-3, 3).assign(time=range(40))
    forecast = build_known_fit(data, measured={"measurement": "ordinal", "limits": (-3, 3)}).forecast(3)
    assert set(forecast.values.ravel()) | set(forecast.summary().filter(like="q").to_numpy().ravel()) <= {*range(-3, 4)}


def test_future_times_follow_the_calendar():
    data = simulate_table().assign(time=pd.date_range("2020-01-31", periods=40, freq="ME"))
    forecast = build_known_fit(data, n_draws=5).forecast(2)
    assert forecast.summary()["time"].tolist() == [*pd.to_datetime(["2023-05-31", "2023-06-30"])] * 2
    assert forecast.draws.sizes == {"chain": 1, "draw": 5, "time": 2, "variable": 2}


@pytest.mark.parametrize("model", ["constant", "dcvar", "hmm"])
def test_a_long_forecast_converges_to_the_mean_in_the_data_s_units(model):
    fit = fit_table_with_gaps(model)
    forecast, mu = fit.forecast(40), dv.draws(fit, "mu", units="data").median(["chain", "draw"]).to_numpy()
    error = 1.3 * forecast.values[-1].std(axis=1) / np.sqrt(fit.diagnostics.min_ess_bulk)
    assert np.all(np.abs(np.median(forecast.values[-1], axis=1) - mu) < 4 * error)
    assert np.array_equal(forecast.values, fit.forecast(40).values)
    assert not np.array_equal(forecast.values, fit.forecast(40, seed=2).values)
