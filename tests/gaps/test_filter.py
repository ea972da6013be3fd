"""The NumPy filter of latent lags, against statsmodels' Kalman filter and brute-force integrals."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from support.gaps import BRIDGE, NAMES, build_rating_fit, remove_values, run_kalman_filter, simulate_ratings
from support.known import MU, PHI, SD, build_covariance, build_known_fit, simulate_table
from support.plain_filter import compute_plain_log_densities

from dcvar.inference.blocks import build_process_block
from dcvar.inference.lag_filter import filter_row
from dcvar.model.posterior import ModelDraws

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


def compute_log_densities(fit, transitions=None):
    transitions = transitions or slice(0, len(fit.series.in_likelihood))
    return build_process_block(fit, transitions).compute_log_density()[:, 0]


@pytest.mark.parametrize(("rate", "seed"), [(0.1, 1), (0.3, 2), (0.5, 3), (0.7, 4)])
def test_continuous_rows_with_any_missing_values_have_the_kalman_filters_likelihood(rate, seed):
    table = remove_values(simulate_table(400), rate, seed)
    fit = build_known_fit(table.dropna(subset=NAMES, how="all"), n_draws=4, reading=BRIDGE | {"step": 1})
    expected = run_kalman_filter(table[NAMES].to_numpy()).llf_obs[table[NAMES].notna().any(axis=1)]
    assert fit.series.in_likelihood.all()
    np.testing.assert_allclose(compute_log_densities(fit), expected[1:], rtol=0, atol=1e-8)


def test_variables_that_are_hardly_ever_observed_together_have_the_kalman_filters_likelihood():
    table = simulate_table(700)
    table.loc[20::2, "y1"] = table.loc[21::2, "y2"] = np.nan
    fit = build_known_fit(table, n_draws=4, reading=BRIDGE)
    expected = run_kalman_filter(table[NAMES].to_numpy()).llf_obs[1:]
    assert compute_log_densities(fit).sum() == pytest.approx(expected.sum(), abs=1e-8)


def test_each_day_of_a_diary_starts_from_the_mean():
    table = remove_values(simulate_table(60), 0.25, 1).drop(columns="time")
    table = table.assign(day=np.arange(60) // 6, beep=np.arange(60) % 6)
    table.loc[0, NAMES] = MU
    fit = build_known_fit(table, n_draws=4, reading=BRIDGE | {"day_var": "day", "beep_var": "beep"})
    expected = np.concatenate([run_kalman_filter(day[NAMES].to_numpy()).llf_obs for _, day in table.groupby("day")])
    actual = compute_log_densities(fit)[fit.series.in_likelihood]
    np.testing.assert_allclose(actual, expected[table[NAMES].notna().any(axis=1)][1:], rtol=0, atol=1e-8)


def test_the_filtered_state_of_a_partial_row_is_the_kalman_filters():
    table = simulate_table(30)
    table.loc[[26, 27, 29], "y1"] = table.loc[28, "y2"] = np.nan
    state, expected = (
        filter_row(build_known_fit(table, n_draws=4, reading=BRIDGE), 29),
        run_kalman_filter(table[NAMES].to_numpy()),
    )
    np.testing.assert_allclose(state.location[:, 0, 0, 0, 0], MU + expected.filtered_state[:, -1], atol=1e-10)
    np.testing.assert_allclose(state.covariance[..., 0, 0, 0], expected.filtered_state_cov[..., -1], atol=1e-10)


@pytest.mark.parametrize(
    ("rho", "mu"),
    [(0.5, (3, 3)), (0.9, (3, 3)), (0.6, (0.9, 3)), (0.8, (0.9, 0.9))],
    ids=["5-point", "5-point, rho 0.9", "one floor", "two floors"],
)
def test_short_runs_of_ratings_have_nearly_the_probability_of_the_brute_force_integral(rho, mu):
    """The mean absolute error of a row's log probability is 0.003, 0.009, 0.010 and 0.006 in these cases."""
    phi, run_length = np.array([[0.5, 0.1], [0, 0.4]]), 3
    table = simulate_ratings(60, rho, phi, mu, seed=1).drop(columns="time")
    table.loc[:4, NAMES] = np.tile(np.arange(1.0, 6)[:, None], 2)  # so that every level occurs
    table = table.assign(day=np.arange(60) // run_length, beep=np.arange(60) % run_length)
    fit = build_rating_fit(table, rho, phi, mu, day_var="day", beep_var="beep")
    actual = compute_log_densities(fit)[2 * run_length - 1 :].reshape(-1, run_length).sum(axis=1)

    stationary = linalg.solve_discrete_lyapunov(phi, np.array([[1, rho], [rho, 1]]))
    lagged = [np.linalg.matrix_power(phi, k) @ stationary for k in range(run_length)]
    blocks = [[lagged[i - j] if i >= j else lagged[j - i].T for j in range(run_length)] for i in range(run_length)]
    joint = stats.multivariate_normal(np.tile(mu, run_length), np.block(blocks), seed=1, abseps=1e-7, maxpts=20_000)
    runs = table[NAMES].to_numpy()[2 * run_length :].reshape(-1, 2 * run_length)
    lower, upper = np.where(runs == 1, -np.inf, runs - 0.5), np.where(runs == 5, np.inf, runs + 0.5)
    expected = np.log(joint.cdf(upper, lower_limit=lower))
    assert np.abs(actual - expected).mean() / run_length < 0.012


def test_the_probabilities_of_all_pairs_of_ratings_sum_to_one():
    fit, total = build_rating_fit(simulate_ratings(40, 0.8, 0.6 * np.eye(2), (3, 3), seed=2), 0.8), 0
    levels = [scale.levels for scale in fit.spec.measurement.scales]
    for pair in itertools.product(*levels):
        series = replace(fit.series, values=np.vstack([fit.series.values[:-1], pair]))
        total += np.exp(compute_log_densities(ModelDraws(fit.spec, series, fit.posterior))[-1])
    assert total == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(("mu", "autoregression"), [((3, 3), 0.8), ((0.7, 3), 0.7)], ids=["5-point", "floor"])
def test_windows_move_the_estimate_of_phi_by_under_a_tenth_of_its_sd(mu, autoregression):
    table = simulate_ratings(300, 0.5, autoregression * np.eye(2), mu, seed=3)
    step, windowed, whole = 0.02, [], []
    for change in (-step, 0, step):
        fit = build_rating_fit(table, 0.5, np.diag([autoregression + change, autoregression]), mu)
        windowed.append(compute_log_densities(fit).sum())
        whole.append(compute_plain_log_densities(fit).sum())
    # The mode moves by the error of the gradient over the information, whose root is one over the SD.
    gradient_error = (np.subtract(windowed, whole) @ [-1, 0, 1]) / (2 * step)
    information = np.array(whole) @ [-1, 2, -1] / step**2
    assert abs(gradient_error) / np.sqrt(information) < 0.1


def test_a_rows_density_is_the_same_in_any_block_and_ignores_later_rows():
    table = remove_values(simulate_ratings(90, 0.5, 0.7 * np.eye(2), (3, 3), seed=4), 0.15, 1)
    fit = build_rating_fit(table, 0.5)
    whole = compute_log_densities(fit)
    np.testing.assert_allclose(compute_log_densities(fit, slice(41, 58)), whole[41:58], atol=1e-12)
    earlier = ModelDraws(fit.spec, fit.series.select_rows(np.arange(50)), fit.posterior)
    np.testing.assert_allclose(compute_log_densities(earlier), whole[:49], atol=1e-12)


def test_a_response_far_in_the_tail_keeps_a_finite_and_accurate_probability():
    table = pd.DataFrame({"y1": [1, 2, 3, 4, 5, 3, 1, 2, 4, 5], "y2": [2, 1, 3, 5, 4, 2, 4, 3, 1, np.nan]})
    fit = build_rating_fit(table, 0, np.zeros((2, 2)), mu=(-15.5, 3))
    assert compute_log_densities(fit)[-1] == pytest.approx(stats.norm.logsf(20), rel=1e-9)


def test_heavy_tails_stay_heavy_after_a_gap_with_the_sd_of_its_steps():
    table = simulate_table(30).drop(index=[27, 28])
    table.loc[29, "y2"] = np.nan
    nu, powers = 5.0, [np.linalg.matrix_power(PHI, k) for k in range(4)]
    fit = build_known_fit(table, n_draws=4, margins="student_t", reading=BRIDGE, shape=np.full((2, 1, 1), nu))
    scale_matrix = sum(power @ build_covariance(0.6) @ power.T for power in powers[:3])
    location = MU + powers[3] @ (table.loc[26, NAMES].to_numpy(float) - MU)
    expected = stats.t.logpdf(table.loc[29, "y1"], nu, location[0], np.sqrt(scale_matrix[0, 0]))
    assert compute_log_densities(fit)[-1] == pytest.approx(expected, abs=1e-9)


def test_a_hard_bound_does_not_make_a_row_after_a_gap_impossible():
    table = simulate_table(30, margins="exponential", skew_direction=[1, -1]).drop(index=[28])
    table.loc[29, NAMES] = MU + 4.3 * SD * [-1, 1]
    log_densities = compute_log_densities(build_known_fit(table, n_draws=4, margins="exponential", reading=BRIDGE))
    location = MU + PHI @ PHI @ (table.loc[27, NAMES].to_numpy(float) - MU)
    covariance = build_covariance(0.6) + PHI @ build_covariance(0.6) @ PHI.T
    assert log_densities[-1] == pytest.approx(
        stats.multivariate_normal(location, covariance).logpdf(table.loc[29, NAMES])
    )
