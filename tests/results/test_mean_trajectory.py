"""What follows from means that vary, in fits whose posterior is written down."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.known import MU, PHI, build_covariance, build_known_fit, simulate_table
from support.synthetic import DRAW_COUNT, build_synthetic_fit, draw_smooth_errors, make_noise_table

import dcvar as dv
from dcvar.data.seasons import find_season
from dcvar.model.posterior import RandomWalkDraws
from dcvar.model.prior_draws import draw_prior
from dcvar.model.spec import DependenceSpec, MeanSpec

ROWS = np.arange(60)
SHIFT = np.where(ROWS[1:] >= 30, 0.8, 0.0)
STEP_SD = 0.4


@pytest.fixture
def shifted_fit():
    """The mean of `a` shifts, and that of `b` has a trend and a second beep that is higher than the first."""
    table = make_noise_table(60, day=ROWS // 2, beep=ROWS % 2 + 1, phase=ROWS >= 30)
    walk = RandomWalkDraws(path=SHIFT[:, None] + draw_smooth_errors(59, 1e-4), step_sd=np.full(DRAW_COUNT, 0.1))
    fields = {"mu": np.zeros((2, 1, DRAW_COUNT)), "z": np.zeros((1, DRAW_COUNT)), "random_walks": {"mu1": walk}}
    mean = MeanSpec(time_varying=("mu1",))
    fit = build_synthetic_fit(table, DependenceSpec(), fields, mean, day_var="day", beep_var="beep")
    series = fit.series.add_mean_terms(season=find_season(fit.series.grid, fit.series.labels), trend=True)
    effects = np.array([[0, 0], [2, 0.1]]) * series.mean_covariates.scale / series.scale[:, None]
    posterior = replace(fit.posterior, mean_effects=np.repeat(effects[..., None], DRAW_COUNT, axis=-1))
    return replace(fit, series=series, posterior=posterior)


def get_means(fit, **options):
    return dv.compute_mean_trajectory(fit, **options)["mean"].to_numpy().reshape(2, -1)


def build_level_fit(table, n_draws=4000):
    """The mean of y1 has so far stayed at 1 above MU."""
    fit = build_known_fit(table, n_draws=n_draws, walks={"mu1": (np.ones((len(table) - 1, 1)), STEP_SD)})
    return replace(fit, spec=replace(fit.spec, mean=MeanSpec(time_varying=("mu1",))))


def test_the_trajectory_adds_the_walk_the_trend_and_the_season_in_the_units_of_the_data(shifted_fit):
    center, scale = shifted_fit.series.center, shifted_fit.series.scale
    first, second = get_means(shifted_fit)
    np.testing.assert_allclose(first, center[0] + scale[0] * SHIFT, atol=1e-3)
    np.testing.assert_allclose(second, center[1] + 2 * (ROWS[1:] % 2 - 0.5) + 0.1 * (ROWS[1:] - 29.5))
    assert list(dv.compute_mean_trajectory(shifted_fit)) == list(dv.sigma_trajectory(shifted_fit))


def test_the_plot_omits_the_season(shifted_fit):
    line = shifted_fit.plot("mean")[1].lines[0].get_ydata()
    np.testing.assert_allclose(line, shifted_fit.series.center[1] + 0.1 * (ROWS[1:] - 29.5))


def test_a_contrast_compares_a_walk_by_default_and_a_trend_on_request(shifted_fit):
    (row,) = dv.contrast(shifted_fit, "phase", units="data").itertuples()
    center, scale = shifted_fit.series.center[0], shifted_fit.series.scale[0]
    assert (row.quantity, row.changed) == ("mu[a]", True)
    assert (row.reference_mean, row.mean) == pytest.approx((center, 0.8 * scale), abs=1e-3)
    assert dv.contrast(shifted_fit, "phase", of="mu")["quantity"].tolist() == ["mu[a]", "mu[b]"]


def test_a_saved_fit_has_the_same_trajectory_and_forecast(shifted_fit, tmp_path):
    shifted_fit.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(dv.compute_mean_trajectory(loaded), dv.compute_mean_trajectory(shifted_fit))
    pd.testing.assert_frame_equal(loaded.forecast(3, seed=1).summary(), shifted_fit.forecast(3, seed=1).summary())


def filter_level(table, new_rows):
    """Return the Kalman filter's log density of each new row, and the level's mean and variance after it."""
    y = pd.concat([table[-1:], new_rows])[["y1", "y2"]].to_numpy() - MU
    loading, level, variance, results = (np.eye(2) - PHI)[:, 0], 1.0, 0.0, []
    for residual in y[1:] - y[:-1] @ PHI.T:
        variance += STEP_SD**2
        covariance = build_covariance(0.6) + variance * np.outer(loading, loading)
        log_density = stats.multivariate_normal.logpdf(residual, loading * level, covariance)
        gain = variance * np.linalg.solve(covariance, loading)
        level, variance = level + gain @ (residual - loading * level), variance * (1 - gain @ loading)
        results.append((log_density, level, variance))
    return np.transpose(results)


def test_appended_rows_move_the_mean_as_in_the_kalman_filter():
    table = simulate_table(50)
    table.loc[40:, "y1"] += 4
    _, levels, variances = filter_level(table[:40], table[40:])
    later = build_level_fit(table[:40]).append_rows(table[40:])
    last = dv.compute_mean_trajectory(later).query("variable == 'y1'").iloc[-1]
    # Resampling leaves about a quarter of the 4,000 draws' effective size.
    tolerance = 4 * np.sqrt(variances[-1] / 1000)
    assert (last["mean"], last["sd"]) == pytest.approx((MU[0] + levels[-1], np.sqrt(variances[-1])), abs=tolerance)


def test_a_forecast_reverts_to_the_last_mean_and_adds_the_variance_of_its_walk():
    horizon, draw_count = 60, 4000
    last = build_level_fit(simulate_table(40), draw_count).forecast(horizon, seed=1).summary()
    last = last.query("variable == 'y1'").iloc[-1]
    # The state is (y1, y2, level), where the level steps before the row is drawn.
    loading = np.append((np.eye(2) - PHI)[:, 0], 1)
    transition = np.column_stack([np.vstack([PHI, [0, 0]]), loading])
    noise = np.pad(build_covariance(0.6), (0, 1)) + STEP_SD**2 * np.outer(loading, loading)
    covariance = np.zeros((3, 3))
    for _ in range(horizon):
        covariance = transition @ covariance @ transition.T + noise
    sd = np.sqrt(covariance[0, 0])
    assert (last["mean"], last["sd"]) == pytest.approx((MU[0] + 1, sd), abs=4 * sd / np.sqrt(draw_count))


def test_prior_draws_of_a_mean_walk_follow_its_prior_setting(shifted_fit):
    spec = replace(shifted_fit.spec, priors=dv.Priors(mu_step_mean=0.2))
    step_sds = draw_prior(spec, shifted_fit.series, 2000, np.random.default_rng(0)).random_walks["mu1"].step_sd
    assert stats.kstest(step_sds, stats.expon(scale=0.2).cdf).pvalue > 0.001
