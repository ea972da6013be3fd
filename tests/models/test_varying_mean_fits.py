"""Default fits to data whose means change."""

import numpy as np
import pandas as pd
import pytest

import dcvar as dv
from dcvar.checks.lfo import compute_lfo
from validation import mean_scenarios as scenarios
from validation.mean_scenarios import NAMES

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
SHORT_RUN_OPTIONS = {"chains": 1, "iter_warmup": 150, "iter_sampling": 200, "seed": 1, "show_progress": False}
SLOPES = np.linspace(-0.06, 0.1, 8)


def test_a_level_shift_is_attributed_to_the_mean_and_not_to_the_autoregression():
    table = scenarios.add_shift(scenarios.simulate_series(np.random.default_rng(0), 300, 0.3), (2, 0))
    fit = dv.dcvar_constant(table, NAMES, **SHORT_RUN_OPTIONS)
    (shift,) = dv.contrast(fit, "phase", of="mu[y1]", units="data").itertuples()
    autoregression = fit.to_frame().set_index("variable").loc["Phi[1,1]"]
    assert shift.mean == pytest.approx(2, abs=4 * shift.sd)
    assert autoregression["mean"] == pytest.approx(0.3, abs=4 * autoregression["sd"])  # 0.6 with a constant mean


@pytest.fixture(scope="module")
def shift_table():
    return scenarios.add_shift(scenarios.simulate_series(np.random.default_rng(0), 200, 0.3), (6, 3), 0.75)


@pytest.fixture(scope="module")
def shift_fit(shift_table):
    return dv.dcvar_constant(shift_table, NAMES, **SHORT_RUN_OPTIONS)


def test_a_large_shift_leaves_no_cross_lag(shift_fit):
    cross_lags = shift_fit.to_frame().set_index("variable").loc[["Phi[1,2]", "Phi[2,1]"]]
    assert (cross_lags["mean"].abs() < 3 * cross_lags["sd"]).all()


def test_the_printed_fit_names_the_time_of_the_shift(shift_fit):
    assert "a level shift at time 150" in " ".join(str(shift_fit).split())


def test_the_mean_trajectory_changes_only_at_the_shift(shift_fit):
    means = dv.compute_mean_trajectory(shift_fit).query("variable == 'y1'").set_index("time")["mean"]
    assert means.index[means.diff().abs() > 1e-9].tolist() == [150]


def test_the_interpretation_reports_the_shift(shift_fit):
    assert "The mean of y1 rose" in " ".join(str(dv.interpret_rho_trajectory(shift_fit)).split())


def test_a_loaded_fit_continues_at_the_new_level(shift_fit, tmp_path):
    shift_fit.save(tmp_path / "fit.nc")
    covariates = dv.load(tmp_path / "fit.nc").series.append_future_rows(3).mean_covariates
    assert covariates.names == ("shift[150]",)
    np.testing.assert_array_equal(covariates.raw[:, 0], np.arange(203) >= 150)


def test_rows_appended_before_the_shift_reach_it_at_its_time(shift_fit, shift_table):
    series = shift_fit.series.head(100).append_table(shift_table[100:])
    np.testing.assert_array_equal(series.mean_covariates.raw[:, 0], np.arange(200) >= 150)


def test_a_refit_before_the_shift_leaves_its_effect_at_the_prior(shift_fit):
    effects = shift_fit.refit(shift_fit.series.head(100)).posterior.mean_effects
    assert effects.std() == pytest.approx(dv.Priors().mean_effect_sd, rel=0.3)


def test_leave_future_out_scores_are_finite_across_the_shift(shift_fit):
    assert np.isfinite(compute_lfo(shift_fit, 55, max_refits=2).pointwise["elpd"]).all()


@pytest.fixture(scope="module")
def panel_fit():
    rng, slopes = np.random.default_rng(0), iter(SLOPES)

    def simulate_person():
        return scenarios.add_means(scenarios.simulate_series(rng, 60, 0.3), next(slopes) * np.arange(60))

    table = scenarios.simulate_panel(rng, len(SLOPES), simulate_person)
    return dv.dcvar_multilevel(table, NAMES, tv_mu="trend", **SHORT_RUN_OPTIONS)


def test_each_persons_slope_is_recovered_per_step_in_the_units_of_the_data(panel_fit):
    slopes = dv.random_effects(panel_fit, units="data").query("parameter == 'trend1'")
    assert (np.abs(slopes["mean"] - SLOPES) < 4 * slopes["sd"]).all()
    between_sd = panel_fit.to_frame(units="data").set_index("variable").loc["tau_trend[trend1]"]
    assert between_sd["mean"] == pytest.approx(SLOPES.std(), abs=4 * between_sd["sd"])


def test_a_persons_mean_trajectory_has_their_slope(panel_fit):
    slope = dv.random_effects(panel_fit, units="data").query("parameter == 'trend2' and unit == 7")["mean"].item()
    means = dv.compute_mean_trajectory(panel_fit.person(7)).query("variable == 'y2'")["mean"]
    np.testing.assert_allclose(np.diff(means), slope)


def test_the_slopes_survive_saving_and_are_plotted(panel_fit, tmp_path):
    panel_fit.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(dv.random_effects(loaded), dv.random_effects(panel_fit))
    assert [ax.get_ylabel() for ax in loaded.plot()[-2:]] == ["trend1", "trend2"]
