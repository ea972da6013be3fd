"""Later rows of items, filtered without a refit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dcvar as dv
from dcvar.model.posterior import RandomWalkDraws
from tests.sem import plain

DRAW_COUNT = 2000
TIME_VARYING = {"tv_rho": True, "tv_phi": "ar", "tv_sigma": True}


@pytest.fixture(scope="module", params=[{}, TIME_VARYING], ids=["constant", "time-varying"])
def case(request):
    """Every draw has the same parameters and its walks have no steps, so the dense model is exact."""
    table, keywords = plain.simulate_item_table(48, diary=bool(request.param))
    table.loc[43, "y1_1":"y2_3"] = np.nan
    fit = plain.build_fit(*plain.specify_model(table[:41], **keywords, **request.param), draws=2)
    posterior = fit.posterior.select_draws(np.zeros(DRAW_COUNT, int))
    walks = {name: replace(walk, step_sd=0 * walk.step_sd) for name, walk in posterior.random_walks.items()}
    fit = replace(fit, posterior=replace(posterior, random_walks=walks), sample_stats={"lp": np.zeros((1, DRAW_COUNT))})

    held_walks = {name: replace(walk, path=np.pad(walk.path, ((0, 7), (0, 0)), "edge")) for name, walk in walks.items()}
    series, draw = (
        fit.series.append_table(table[41:]),
        plain.select_draw(replace(posterior, random_walks=held_walks), 0),
    )
    return fit, table[41:], series, plain.DenseModel(fit.spec, series, draw)


def test_a_new_rows_log_density_is_conditioned_on_the_earlier_rows(case):
    fit, new_rows, series, dense = case
    rows = np.array([41, 42, 44, 45, 46, 47])
    jacobians = np.isfinite(series.responses[rows]) @ np.log(series.get_item_values("scale"))
    expected = [dense.compute_log_density(row + 1) - dense.compute_log_density(row) for row in rows] - jacobians
    assert fit.predict(new_rows)["log_density"][:7].dropna().to_numpy() == pytest.approx(expected, abs=1e-8)


def test_the_last_appended_state_has_its_filtered_distribution(case):
    fit, new_rows, _, dense = case
    mean, covariance = dense.condition_states()
    states = fit.append_rows(new_rows).posterior.indicators.latent_states[-1]
    whitened = np.linalg.solve(np.linalg.cholesky(covariance[-2:, -2:]), states - mean[-2:, None])
    assert whitened.mean(axis=1) == pytest.approx(0, abs=4 / np.sqrt(DRAW_COUNT))
    assert np.cov(whitened) == pytest.approx(np.eye(2), abs=4 * np.sqrt(2 / DRAW_COUNT))


def test_an_appended_fit_forecasts_the_same_after_saving(case, tmp_path):
    fit, new_rows, _, _ = case
    later = fit.append_rows(new_rows[:3]).append_rows(new_rows[3:])
    later.save(tmp_path / "later.nc")
    pd.testing.assert_frame_equal(dv.load(tmp_path / "later.nc").forecast(2).summary(), later.forecast(2).summary())
    assert len(dv.latent_states(later)) == 2 * 48


@pytest.mark.parametrize("options", [{}, {"measurement": "ordinal", "limits": (-2, 2)}])
def test_the_filtered_correlation_follows_a_change_in_the_new_rows(options):
    simulation = dv.simulate_dcvar_sem(200, rho_trajectory=dv.rho_step(200, 0.8, -0.8), seed=1, **options)
    fit = plain.build_fit(*plain.specify_model(simulation.data[:100], simulation.indicators, tv_rho=True), draws=40)
    walk = RandomWalkDraws(path=np.zeros((99, 40)), step_sd=np.full(40, 0.15))
    fit = replace(fit, posterior=replace(fit.posterior, random_walks={"z": walk}))
    path = dv.filtered_dependence(fit, simulation.data[100:])["mean"]
    assert path[40:99].mean() > 0.6
    assert path[140:].mean() < -0.6
