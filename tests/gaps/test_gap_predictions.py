"""Predictions and forecasts after gaps, partial rows and ratings, on fits with known parameters."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.gaps import (
    BRIDGE,
    DIARY,
    NAMES,
    assert_normal_moments,
    build_rating_fit,
    remove_values,
    run_kalman_filter,
    simulate_ratings,
)
from support.known import MU, build_hmm_fit, build_known_fit, build_walk_fit, simulate_table

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")

PATH_COUNT = 40_000
PERSISTENT_PHI = np.array([[0.8, 0.1], [0, 0.7]])


def get_by_variable(table, column):
    return table[column].to_numpy().reshape(2, -1).T


def test_predictions_with_any_missing_values_are_the_kalman_filters():
    table = remove_values(simulate_table(80), 0.35, 1)
    table.loc[[0, 79], NAMES] = MU
    fit, expected = build_known_fit(table, n_draws=4, reading=BRIDGE), run_kalman_filter(table[NAMES].to_numpy())
    means, sds = MU + expected.predicted_state.T[1:-1], np.sqrt(np.diagonal(expected.predicted_state_cov)[1:-1])
    predictions = fit.predict(ci_level=0.9)
    np.testing.assert_allclose(fit.fitted()[NAMES], means, atol=1e-8)
    np.testing.assert_allclose(get_by_variable(predictions, "mean"), means, atol=1e-8)
    np.testing.assert_allclose(get_by_variable(predictions, "upper"), stats.norm.ppf(0.95, means, sds), atol=1e-5)


def test_new_rows_after_gaps_have_the_kalman_filters_predictions_and_densities():
    table = simulate_table(50)
    table.loc[[39, 43], "y1"] = table.loc[[40, 41, 46], NAMES] = np.nan
    fit = build_known_fit(table[:40], n_draws=4, reading=BRIDGE)
    rows = table.index[40:].difference([40, 41, 46])
    predictions, expected = fit.predict(table.loc[rows]), run_kalman_filter(table[NAMES].to_numpy())
    np.testing.assert_allclose(get_by_variable(predictions, "mean"), MU + expected.predicted_state.T[rows], atol=1e-8)
    np.testing.assert_allclose(get_by_variable(predictions, "log_density")[:, 0], expected.llf_obs[rows], atol=1e-8)


@pytest.mark.parametrize("model", ["walk", "hmm"])
def test_a_new_row_does_not_change_the_predictions_across_earlier_gaps(model):
    table = simulate_table(40).drop(index=[30, 33, 34])
    table.loc[[29, 35], "y1"] = np.nan
    fit = build_walk_fit(table[:30], 0.1, n_draws=20, reading=BRIDGE)
    if model == "hmm":
        fit = build_hmm_fit(table[:30], [0, 0.8], [[0.9, 0.1], [0.1, 0.9]], n_draws=20, reading=BRIDGE)
    longer, shorter = fit.predict(table[30:]), fit.predict(table[30:34])
    assert longer["log_density"].notna().all()
    pd.testing.assert_frame_equal(longer[longer["time"] <= 37].reset_index(drop=True), shorter, rtol=1e-4)


def test_eps_after_a_gap_is_the_kalman_filters_prediction_error():
    table = simulate_table(30)
    fit = build_known_fit(table.drop(index=[10, 11]), n_draws=4, reading=BRIDGE)
    table.loc[[10, 11], NAMES] = np.nan
    expected = np.delete(run_kalman_filter(table[NAMES].to_numpy()).forecasts_error.T, [0, 10, 11], axis=0)
    np.testing.assert_allclose(dv.draws(fit, "eps")[0, 0], expected, atol=1e-8)


def test_hidden_states_are_weighted_where_they_change_only_the_filtered_lag():
    table = simulate_table(30)
    table.loc[28, "y1"] = np.nan
    fit = build_hmm_fit(table, [-0.8, 0.8], [[0.7, 0.3], [0.3, 0.7]], n_draws=4, reading=BRIDGE)
    by_state = [MU + run_kalman_filter(table[NAMES].to_numpy(), rho).predicted_state[:, 29] for rho in (-0.8, 0.8)]
    expected = dv.hmm_states(fit).filtered.iloc[-2].to_numpy() @ [[0.7, 0.3], [0.3, 0.7]] @ by_state
    np.testing.assert_allclose(fit.fitted()[NAMES].iloc[-1], expected, atol=1e-8)


@pytest.mark.parametrize(
    "missing",
    [
        {"y1": [29]},
        {"y1": [26, 27, 29], "y2": [28]},
        {"y1": [27, 28], "y2": [27, 28, 29]},
        {"y1": [28, 29], "y2": [28, 29]},
    ],
    ids=["partial row", "several partial rows", "partial row after a gap", "empty last rows"],
)
def test_forecasts_have_the_kalman_filters_moments(missing):
    table = simulate_table(30)
    for name, rows in missing.items():
        table.loc[rows, name] = np.nan
    forecast = build_known_fit(table, n_draws=4, reading=BRIDGE).forecast(3, n_draws=PATH_COUNT, seed=1)
    expected = run_kalman_filter(np.vstack([table[NAMES], np.full((3, 2), np.nan)]))
    for draws, time in zip(forecast.values, forecast.labels["time"], strict=True):
        row = time - 1
        assert_normal_moments(draws, MU + expected.predicted_state[:, row], expected.predicted_state_cov[..., row])


def test_a_forecast_from_a_latent_row_follows_the_trend():
    table = simulate_table(30, trend=(0.2, -0.1))
    table.loc[[27, 29], "y1"] = table.loc[28, "y2"] = np.nan
    fit = build_known_fit(table, n_draws=4, reading=BRIDGE | {"trend": True}, mean_effects=[[[2.0]], [[-1.0]]])
    covariates = fit.series.mean_covariates
    shifts = (np.arange(31)[:, None] - covariates.center) / covariates.scale * [2, -1]
    expected = run_kalman_filter(table[NAMES].to_numpy() - shifts[:30])
    draws = fit.forecast(1, n_draws=PATH_COUNT, seed=1).values[0]
    assert_normal_moments(
        draws, MU + shifts[30] + expected.predicted_state[:, 30], expected.predicted_state_cov[..., 30]
    )


def test_a_forecast_starts_the_next_day_from_the_mean():
    table = simulate_table(30).drop(columns="time").assign(day=np.arange(30) // 6, beep=np.arange(30) % 6)
    table.loc[29, NAMES] = MU + 20
    fit = build_walk_fit(table, 1e-6, n_draws=4, reading=BRIDGE | DIARY)
    expected = run_kalman_filter(np.full((2, 2), np.nan))
    for row, draws in enumerate(fit.forecast(2, n_draws=PATH_COUNT, seed=1).values):
        assert_normal_moments(draws, MU, expected.predicted_state_cov[..., row])


def test_a_forecast_of_ratings_has_the_probabilities_of_a_particle_filter():
    rng, rho = np.random.default_rng(1), 0.5
    table = simulate_ratings(40, rho, PERSISTENT_PHI, (3, 3), seed=1)
    table.loc[:4, NAMES] = np.tile(np.arange(1.0, 6)[:, None], 2)  # so that every level occurs
    table.loc[36:, NAMES] = [[4, 4], [5, 4], [5, 5], [5, 5]]
    forecast = build_rating_fit(table, rho, PERSISTENT_PHI).forecast(3, n_draws=PATH_COUNT, seed=1)

    def propagate_particles(particles):
        innovations = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], len(particles))
        return 3 + (particles - 3) @ PERSISTENT_PHI.T + innovations

    particles = np.full((5 * PATH_COUNT, 2), 3.0)
    for ratings in table[NAMES].to_numpy()[32:]:
        particles = propagate_particles(particles)
        particles = rng.choice(particles[(particles.round().clip(1, 5) == ratings).all(axis=1)], len(particles))
    for draws in forecast.values:
        particles = propagate_particles(particles)
        # Both samples have an error of 0.003, and the filter is approximate.
        np.testing.assert_allclose((draws == 5).mean(axis=1), (particles > 4.5).mean(axis=0), atol=0.02)


def test_the_mean_of_a_predicted_rating_is_that_of_its_forecast():
    table = simulate_ratings(41, 0.5, PERSISTENT_PHI, (3, 3), seed=2)
    fit = build_rating_fit(table[:40], 0.5, PERSISTENT_PHI)
    draws = fit.forecast(1, n_draws=PATH_COUNT, seed=1).values[0]
    errors = fit.predict(table[40:])["mean"] - draws.mean(axis=1)
    np.testing.assert_array_less(np.abs(errors), 4.5 * draws.std(axis=1) / np.sqrt(PATH_COUNT))


def test_the_prior_predictive_is_finite_across_gaps_that_overflow_an_explosive_draw():
    table = simulate_table(30).assign(time=np.cumsum(np.resize([1, 700, 900], 30)))
    prior = dv.prior_predictive(build_known_fit(table, n_draws=4, reading=BRIDGE | {"step": 1}), 500, seed=1)
    assert prior.explosive > 0
    assert np.isfinite(prior.values).all()


def test_simulated_ratings_are_the_rounded_values_of_the_same_latent_series():
    options = {"mu": (3, 3), "Phi": PERSISTENT_PHI, "seed": 1}
    ratings = {"measurement": "ordinal", "limits": (1, 5)}
    latent, rounded = (dv.simulate_dcvar(200, 0.5, **options | extra).data[NAMES] for extra in ({}, ratings))
    pd.testing.assert_frame_equal(rounded, latent.round().clip(1, 5))


def test_a_simulated_censored_panel_is_the_clipped_latent_panel():
    censored = {"measurement": "censored", "limits": (0, None)}
    latent, clipped = (dv.simulate_dcvar_multilevel(5, 30, seed=1, **extra).data[NAMES] for extra in ({}, censored))
    pd.testing.assert_frame_equal(clipped, latent.clip(lower=0))
