"""The particle filter against the exact filters and against refits, and fits with appended rows."""

from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cases import assert_within_errors, fit_table_with_gaps, make_table_with_gaps
from support.returns import TRAINING_ROWS, fit_returns, get_later_rows

import dcvar as dv
from dcvar.inference.blocks import iter_blocks
from dcvar.inference.particle_filter import iter_filter_steps
from dcvar.model.effects import SCALES
from dcvar.model.volatility import add_volatility_paths
from dcvar.results.fitted_model import select_fit_draws

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore::dcvar.ConvergenceWarning")
FITTERS = [dv.dcvar_constant, dv.dcvar, dv.dcvar_hmm]
REPEAT_COUNT = 12


def replace_seed(fit, seed):
    return replace(fit, sampler=replace(fit.sampler, seed=seed))


def assert_same_mean(first, second, description):
    """Both are (repeat, ...). Five standard errors allow for their own error, with 22 degrees of freedom."""
    error = 1.25 * np.hypot(stats.sem(first), stats.sem(second))
    assert_within_errors(np.mean(first, axis=0), np.mean(second, axis=0), error, description)


def get_log_densities(fit, new_rows):
    return fit.predict(new_rows)["log_density"].to_numpy()[: len(new_rows)]


@pytest.mark.parametrize("model", ["dcvar", "hmm"])
def test_it_agrees_with_the_exact_filter_of_the_same_parameters(model):
    fit = fit_table_with_gaps(model)
    fit = select_fit_draws(fit, np.zeros(200, int))
    exact = dv.filtered_dependence(fit)["mean"].to_numpy()
    estimates = []
    for seed in range(REPEAT_COUNT):
        states = [step.filtered for step in iter_filter_steps(fit, 0, np.random.default_rng(seed))]
        rho = [np.tanh(fit.posterior.z + state.walks.get("z", 0)) * state.probabilities for state in states]
        estimates.append(np.sum(rho, axis=1).mean(axis=-1))
    # 0.005 is the error of the grid. The t distribution of 11 degrees of freedom needs eight standard errors.
    assert_within_errors(np.mean(estimates, axis=0), exact, 2 * stats.sem(estimates) + 0.005 / 4, "the filtered rho")


def test_it_agrees_with_quadrature_over_random_walks_in_the_scales():
    """With no correlation between the variables, each log scale has its own grid filter."""
    fit = select_fit_draws(fit_returns(dv.dcvar_constant, tv_sigma=True), np.zeros(2000, int))
    posterior, new_rows = fit.posterior, get_later_rows()[:20]
    fit = replace(fit, posterior=replace(posterior, z=0 * posterior.z))
    y = fit.series.append_table(new_rows).y[TRAINING_ROWS - 1 :] - posterior.mu[:, 0, 0]
    innovations = y[1:] - y[:-1] @ posterior.phi[0, :, :, 0, 0].T
    expected, grid = -len(new_rows) * np.log(fit.series.scale).sum(), np.linspace(-4, 4, 801)
    for d, walk in enumerate(posterior.random_walks.values()):
        points, weights = walk.path[-1, :1], np.ones(1)
        for innovation in innovations[:, d]:
            prior = stats.norm.pdf(grid[:, None], points, walk.step_sd[0]) @ weights * (grid[1] - grid[0])
            joint = prior * stats.norm.pdf(innovation, 0, 0.01 + (posterior.scale[d, 0, 0] - 0.01) * np.exp(grid))
            expected += np.log(joint.sum())
            points, weights = grid, joint / joint.sum()
    totals = [get_log_densities(replace_seed(fit, seed), new_rows).sum() for seed in range(REPEAT_COUNT)]
    assert_within_errors(np.mean(totals), expected, 1.5 * stats.sem(totals), "the log score")


@pytest.mark.parametrize("fitter", FITTERS)
def test_appended_volatility_equals_the_recursion_over_all_rows(fitter):
    new_rows = get_later_rows()[:20]
    new_rows.iloc[5, 0] = new_rows.iloc[11] = np.nan
    later = fit_returns(fitter).append_rows(new_rows[:6]).append_rows(new_rows[6:])
    walks = {name: later.posterior.random_walks[name] for name in later.spec.latent_walk_names}
    expected = add_volatility_paths(replace(later, posterior=replace(later.posterior, random_walks=walks)))
    for name in SCALES:
        np.testing.assert_allclose(later.posterior.random_walks[name].path, expected.random_walks[name].path)


def test_an_appended_hmm_stores_the_probabilities_of_the_whole_forward_pass(tmp_path):
    new_rows = get_later_rows()
    fit_returns(dv.dcvar_hmm).append_rows(new_rows[:4]).save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    for fit in loaded, loaded.append_rows(new_rows[4:9]):
        *_, block = iter_blocks(fit, "filtered")
        np.testing.assert_allclose(fit.posterior.last_state_probabilities, block.weights[:, -1])


@pytest.mark.slow
def test_it_agrees_with_a_refit_at_every_step():
    fit, new_rows = fit_returns(dv.dcvar, chains=4, iter_sampling=1000), get_later_rows()[:6]
    series = fit.series.append_table(new_rows)
    refits = [fit.refit(series.head(TRAINING_ROWS + row)) for row in range(1, len(new_rows))]
    expected = [get_log_densities(refit, new_rows[row:])[0] for row, refit in enumerate(refits, 1)]
    # A refit's smallest ESS is about 400, and a row's density has a coefficient of variation of about 0.7.
    assert_within_errors(get_log_densities(fit, new_rows)[1:], expected, np.sqrt(2) * 0.7 / np.sqrt(400), "a score")


@pytest.mark.parametrize("fitter", FITTERS)
def test_changing_later_rows_changes_no_earlier_value(fitter):
    fit, new_rows = fit_returns(fitter), get_later_rows()[:20]
    changed = new_rows.copy()
    changed.iloc[12:] *= -3
    for compute_table in (
        fit.predict,
        lambda rows: dv.filtered_dependence(fit, rows),
        lambda rows: dv.sigma_trajectory(fit.append_rows(rows)),
        lambda rows: dv.run_backtest(fit, rows, [1, 1]).table,
    ):
        first, second = compute_table(new_rows), compute_table(changed)
        is_earlier = first["time"] < new_rows.index[12]
        pd.testing.assert_frame_equal(first[is_earlier], second[is_earlier], rtol=1e-5)


def test_several_random_walks_are_filtered_across_gaps():
    table = make_table_with_gaps(60)
    options = {"tv_phi": True, "tv_sigma": True, "chains": 1, "iter_sampling": 200, "seed": 1}
    fit = dv.dcvar(table[:12], ["y1", "y2"], **options)
    predictions = fit.predict(table[12:]).query("variable == 'y1'")
    is_scored = fit.series.append_table(table[12:]).in_likelihood[11:]
    np.testing.assert_array_equal(np.isfinite(predictions["log_density"]), is_scored)
    assert predictions["rho"].between(-1, 1).all()


@pytest.mark.parametrize("fitter", FITTERS)
def test_appending_in_one_piece_or_several_gives_the_same_risk(fitter):
    new_rows, whole, pieces = get_later_rows()[:9], [], []
    for seed in range(REPEAT_COUNT):
        fit = replace_seed(fit_returns(fitter), seed)
        whole.append(dv.compute_risk(fit.append_rows(new_rows), [1, 4])["value_at_risk"])
        for rows in new_rows[:1], new_rows[1:2], new_rows[2:]:
            fit = fit.append_rows(rows)
        pieces.append(dv.compute_risk(fit, [1, 4])["value_at_risk"])
    assert_same_mean(whole, pieces, "the value at risk")


def test_an_appended_fit_is_saved_loaded_and_appended_to_again(tmp_path):
    new_rows = get_later_rows()
    later = fit_returns().append_rows(new_rows[:10])
    later.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(later)
    assert "first 200 rows, and filtered over 10 more" in repr(loaded)
    expected, actual = (fit.append_rows(new_rows[10:15]).forecast(3) for fit in (later, loaded))
    np.testing.assert_array_equal(actual.values, expected.values)
    assert actual.labels["time"].tolist() == new_rows.index[15:18].tolist()
    assert "sigma_persistence[stocks]" in az.summary(loaded.idata).index


@pytest.mark.parametrize(
    "function",
    [dv.Fit.loo, dv.pit_test, dv.ppc_test, dv.screen_copulas, dv.interpret_rho_trajectory, dv.applicability_check],
)
def test_an_appended_fit_refuses_what_needs_the_whole_posterior(function):
    later = fit_returns().append_rows(get_later_rows()[:3])
    assert "log_likelihood" not in later.idata
    with pytest.raises(dv.DataError, match="appended rows"):
        function(later)


def test_a_refit_is_due_after_many_rows_or_an_improbable_one():
    fit, new_rows = fit_returns(), get_later_rows()
    assert fit.append_rows(new_rows).filter_record.refit_reason is None
    many_rows = new_rows.sample(101, replace=True, random_state=1) + np.random.default_rng(1).normal(0, 0.1, (101, 2))
    with pytest.warns(dv.ConvergenceWarning, match="101 have been added"):
        fit.append_rows(many_rows.set_axis(pd.bdate_range(new_rows.index[0], periods=101, name="date")))
    new_rows.iloc[4] = -61.37, 14.21
    with pytest.warns(dv.ConvergenceWarning, match="effective sample size fell"):
        fit.append_rows(new_rows[:5])


def test_lfo_filters_without_a_refit_after_the_first():
    fit = fit_returns(dv.dcvar_constant)
    lfo = fit.lfo(start=180)
    assert (lfo.n_refits, lfo.n_stale) == (0, 0)
    training_fit = fit.refit(fit.series.head(180))
    later_rows = pd.DataFrame(fit.series.values, pd.Index(fit.series.labels["time"], name="date"), fit.series.names)
    np.testing.assert_allclose(lfo.pointwise["elpd"], get_log_densities(training_fit, later_rows[180:]))
