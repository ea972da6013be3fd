"""Impulse responses against their closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cases import fit_table_with_gaps
from support.known import PHI, SD, build_covariance, build_hmm_fit, build_known_fit, build_walk_fit, simulate_table

import dcvar as dv

IMPACTS = {  # a column for each shock
    "isolated": np.diag(SD),
    "orthogonal": np.linalg.cholesky(build_covariance(0.6)),
    "generalized": build_covariance(0.6) / SD,
}


@pytest.mark.parametrize("shock", IMPACTS)
def test_responses_of_a_gaussian_var_are_the_textbook_ones(shock):
    result = dv.impulse_response(build_known_fit(simulate_table(), n_draws=3), 4, shock=shock, size=-2)
    expected = np.array([-2 * np.linalg.matrix_power(PHI, k) @ IMPACTS[shock] for k in range(5)])
    np.testing.assert_allclose(result["mean"], expected.T.ravel(), atol=1e-8)
    assert result[["impulse", "response", "step"]].iloc[6].tolist() == ["y1", "y2", 1]


def test_the_other_variable_moves_by_its_conditional_mean_under_any_margin():
    result = dv.impulse_response(build_known_fit(simulate_table(), n_draws=3, margins="exponential"), 0)["mean"]
    conditional_mean = stats.norm(0.6, 0.8).expect(lambda w: -stats.norm.logsf(w))
    assert result[3] == pytest.approx(SD[1] * (1 + stats.norm.logcdf(1)))
    assert result[2] == pytest.approx(SD[0] * (conditional_mean - 1), rel=1e-6)


def test_the_time_and_the_state_choose_the_dependence():
    data = simulate_table().assign(time=pd.date_range("2024-03-01", periods=40, tz="Europe/Oslo"))
    z = np.arange(39) / 50
    fit = build_walk_fit(data, 0.1, 3, z=[[0]], walks={"z": (z[:, None], 0.1)})
    assert dv.impulse_response(fit, 0)["mean"][1] == pytest.approx(SD[1] * np.tanh(z[-1]))
    assert dv.impulse_response(fit, 0, at="2024-03-11")["mean"][1] == pytest.approx(SD[1] * np.tanh(z[9]))
    by_state = dv.impulse_response(build_hmm_fit(data, [-0.2, 0.7], np.full((2, 2), 0.5), 3), 0)
    np.testing.assert_allclose(by_state.query("impulse < response")["mean"], SD[1] * np.array([-0.2, 0.7]))


def test_bands_are_quantiles_over_draws_in_the_data_s_units():
    fit = fit_table_with_gaps("constant")
    phi, sd = (dv.draws(fit, name, units="data").to_numpy() for name in ("Phi", "sigma_eps"))
    result = dv.impulse_response(fit, 1, [0.1, 0.9], shock="isolated").query("step == 1 and impulse > response")
    np.testing.assert_allclose(result[["q10", "q90"]].iloc[0], np.quantile(phi[..., 0, 1] * sd[..., 1], [0.1, 0.9]))


@pytest.mark.parametrize("options", [{"h": -1}, {"size": np.nan}, {"shock": "unit"}, {"at": 41}, {"at": "May"}])
def test_bad_arguments_are_named(options):
    with pytest.raises(dv.DataError, match=f"`{next(iter(options))}`"):
        dv.impulse_response(build_known_fit(simulate_table(), n_draws=3), **options)


def test_responses_are_labelled_in_the_time_unit_of_the_grid():
    data = simulate_table()
    data["time"] = np.datetime64("2024-01-01T00:00") + np.arange(len(data)) * np.timedelta64(2, "h")
    fit = build_known_fit(data, n_draws=3)
    result = dv.impulse_response(fit, 2)
    assert (result["elapsed"][:3].tolist(), set(result["time_unit"])) == ([0, 2, 4], {"hours"})
    ax = dv.plot_impulse_response(fit, 2)[-1]
    assert (ax.lines[0].get_xdata().tolist(), ax.get_xlabel()) == ([0, 2, 4], "hours after the shock")
