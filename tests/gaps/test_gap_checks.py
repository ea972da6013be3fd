"""LOO, PIT, residuals and replicates after gaps and for ratings, on fits with known parameters."""

import numpy as np
import pytest
from scipy import linalg, stats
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
from support.known import MU, PHI, build_covariance, build_hmm_fit, build_known_fit, simulate_table

import dcvar as dv
from dcvar.checks.residuals import compute_residual_scores

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore::dcvar.ConvergenceWarning")

DRAW_COUNT = 40  # enough for Pareto smoothing
PERSISTENT_PHI = np.array([[0.8, 0.1], [0, 0.7]])
MIN_P_VALUE = 0.001


def make_diary(table, beep_count):
    day, beep = np.divmod(np.arange(len(table)), beep_count)
    return table.drop(columns="time").assign(day=day, beep=beep)


def test_loo_scores_every_observed_row_but_the_first_by_the_kalman_filters_density():
    table = remove_values(simulate_table(100), 0.3, 1)
    expected = run_kalman_filter(table[NAMES].to_numpy()).llf_obs[table[NAMES].notna().any(axis=1)][1:]
    loo = build_known_fit(table, n_draws=DRAW_COUNT, reading=BRIDGE).loo()
    np.testing.assert_allclose(loo.pointwise["elpd"], expected, atol=1e-8)
    assert f"over {len(expected)} rows" in repr(loo)


def test_the_pit_after_gaps_is_the_kalman_filters():
    table = remove_values(simulate_table(100), 0.3, 2)
    table.loc[0, NAMES] = MU
    kalman = run_kalman_filter(table[NAMES].to_numpy())
    scores = (table[NAMES] - MU - kalman.predicted_state.T[:-1]) / np.sqrt(np.diagonal(kalman.predicted_state_cov)[:-1])
    pit = dv.pit_values(build_known_fit(table, n_draws=DRAW_COUNT, reading=BRIDGE)).groupby("variable")["pit"]
    for name in NAMES:
        np.testing.assert_allclose(pit.get_group(name), stats.norm.cdf(scores[name][1:].dropna()), atol=1e-8)
    is_complete = table[NAMES].notna().all(axis=1) & (table.index > 0)
    conditional_scores = kalman.standardized_forecasts_error[1, is_complete]
    np.testing.assert_allclose(pit.get_group("y2 | y1"), stats.norm.cdf(conditional_scores), atol=1e-8)


@pytest.mark.parametrize("mu", [(3, 3), (1, 3)], ids=["5-point", "floor"])
def test_the_pit_of_ratings_with_gaps_is_uniform_and_serially_independent(mu):
    table = remove_values(simulate_ratings(3000, 0.5, PERSISTENT_PHI, mu, seed=1), 0.2, 2)
    fit = build_rating_fit(table, 0.5, PERSISTENT_PHI, mu, DRAW_COUNT)
    assert (dv.pit_test(fit, seed=1)[["p_value", "p_shape", "p_change"]] > MIN_P_VALUE).all(axis=None)
    for _, pit in dv.pit_values(fit, seed=1).groupby("variable")["pit"]:
        assert stats.pearsonr(pit[1:], pit[:-1]).pvalue > MIN_P_VALUE


def test_arviz_predictions_after_a_gap_have_the_kalman_filters_moments():
    table = simulate_table(20)
    table.loc[[16, 17], NAMES] = table.loc[18, "y1"] = np.nan
    predictions = build_known_fit(table, n_draws=20_000, reading=BRIDGE).idata["posterior_predictive"]
    draws, expected = (
        np.array([predictions[name][0, :, -1] for name in NAMES]),
        run_kalman_filter(table[NAMES].to_numpy()),
    )
    assert_normal_moments(draws, MU + expected.predicted_state[:, 19], expected.predicted_state_cov[..., 19])


def test_the_copula_is_screened_on_the_innovations_of_adjacent_rows_only():
    table = remove_values(simulate_table(100), 0.15, 3)
    bridged, broken = (build_known_fit(table, n_draws=4, reading={"gaps": gaps}) for gaps in ("bridge", "break"))
    np.testing.assert_allclose(compute_residual_scores(bridged), compute_residual_scores(broken), atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [{}, {"margins": ["gamma", "student_t"], "shape": np.full((2, 1, 1), 5.0)}],
    ids=["normal", "bounded and heavy"],
)
def test_replicates_draw_every_scored_value_and_keep_the_missing_ones(options):
    table = make_diary(remove_values(simulate_table(60), 0.3, 1), 6)
    fit = build_known_fit(table, n_draws=DRAW_COUNT, reading=BRIDGE | DIARY, **options)
    values, is_observed = dv.replicates(fit, seed=1).values, ~np.isnan(fit.series.values)
    assert (np.isfinite(values) == is_observed[..., None]).all()
    is_scored = np.append(False, fit.series.in_likelihood)[:, None] & is_observed
    assert ((np.ptp(values, axis=-1) > 0) == is_scored).all()


def test_replicates_have_the_joint_distribution_of_the_process_across_a_gap():
    table = simulate_table(60).drop(index=[55, 56, 58])
    table.loc[57, "y2"] = np.nan
    values = dv.replicates(build_known_fit(table, n_draws=20_000, reading=BRIDGE), 20_000, seed=1).values
    stationary = linalg.solve_discrete_lyapunov(PHI, build_covariance(0.6))
    lagged = {k: np.linalg.matrix_power(PHI, k) @ stationary for k in (2, 3, 5)}
    expected = np.block(
        [
            [stationary, lagged[3].T, lagged[5].T],
            [lagged[3], stationary, lagged[2].T],
            [lagged[5], lagged[2], stationary],
        ]
    )
    observed = [0, 1, 2, 4, 5]
    assert_normal_moments(
        values[-3:].reshape(6, -1)[observed], np.tile(MU, 3)[observed], expected[np.ix_(observed, observed)]
    )


def test_a_replicated_day_is_independent_of_the_day_before():
    fit = build_known_fit(make_diary(simulate_table(30), 6), n_draws=20_000, reading=BRIDGE | DIARY)
    stationary = linalg.solve_discrete_lyapunov(PHI, build_covariance(0.6))
    night = dv.replicates(fit, 20_000, seed=1).values[23:25].reshape(4, -1)
    assert_normal_moments(night[2:], MU, stationary)
    assert np.abs(np.corrcoef(night)[:2, 2:]).max() < 4.5 / np.sqrt(20_000)


def test_replicates_continue_from_the_filtered_state_of_a_partial_first_row():
    table = simulate_table(30)
    table.loc[0, NAMES] = [6, np.nan]
    fit = build_hmm_fit(table, [0.6, 0.6], [[0.9, 0.1], [0.1, 0.9]], n_draws=20_000, reading=BRIDGE)
    expected = run_kalman_filter(table[NAMES].to_numpy())
    draws = dv.replicates(fit, 20_000, seed=1).values[1]
    assert_normal_moments(draws, MU + expected.predicted_state[:, 1], expected.predicted_state_cov[..., 1])


def test_replicated_ratings_have_the_floor_of_the_latent_process():
    fit = build_rating_fit(simulate_ratings(60, 0.5, PERSISTENT_PHI, (1, 3), seed=1), 0.5, PERSISTENT_PHI, (1, 3), 4000)
    sd = np.sqrt(linalg.solve_discrete_lyapunov(PERSISTENT_PHI, [[1, 0.5], [0.5, 1]])[0, 0])
    floor_count = int((dv.replicates(fit, 4000, seed=1).values[-1, 0] == 1).sum())
    assert stats.binomtest(floor_count, 4000, stats.norm.cdf(1.5, 1, sd)).pvalue > MIN_P_VALUE


def test_the_predictive_check_accepts_the_true_model_on_a_grid_without_adjacent_rows():
    table = simulate_table(900).iloc[np.cumsum(np.random.default_rng(1).integers(2, 5, 200))]
    result = dv.ppc_test(build_known_fit(table, n_draws=2000, reading=BRIDGE | {"step": 1}), 2000, seed=1)
    assert (result["p_value"] > MIN_P_VALUE).all()
    assert (result["lower"] < result["upper"]).all()
