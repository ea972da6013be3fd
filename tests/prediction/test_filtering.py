"""The filtered dependence against a plain filter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cases import fit_table_with_gaps
from support.known import SD, build_known_fit, build_walk_fit, compute_innovations, simulate_table

import dcvar as dv


def run_plain_filter(data, step):
    """The mean of rho, its 2.5% quantile and each row's log density, by convolution on a very fine grid."""
    z = np.linspace(-12, 12, 4801)
    rho, state, rows = np.tanh(z), stats.norm.pdf(z), []
    for (a, b), elapsed in zip(compute_innovations(data) / SD, np.diff(data["time"]), strict=True):
        state = np.convolve(state, stats.norm.pdf(z, 0, step * np.sqrt(elapsed)), "same")
        state /= state.sum()
        if elapsed == 1:
            state *= stats.norm.pdf(a) * stats.norm.pdf(b, rho * a, 1 / np.cosh(z)) / SD.prod()
        total = state.sum()
        state /= total
        lower = np.interp(0.025, np.cumsum(state) - state / 2, rho)
        rows.append([state @ rho, lower, np.log(total) if elapsed == 1 else np.nan])
    return np.array(rows).T


@pytest.mark.parametrize("step", [0.01, 0.08, 0.4])
def test_the_grid_agrees_with_a_plain_filter_through_gaps(step):
    data = simulate_table(120, np.tanh(0.5 + step * np.sin(np.arange(119) / 9) * 4)).drop(index=[30, *range(70, 90)])
    fit, (mean, lower, log_density) = build_walk_fit(data[:50], step, 40), run_plain_filter(data, step)
    result = dv.filtered_dependence(fit, data[50:])
    np.testing.assert_allclose(result["mean"], mean, atol=2e-3)
    np.testing.assert_allclose(result["q2.5"], lower, atol=1e-2)
    np.testing.assert_allclose(fit.predict(data[50:])["log_density"][:49], log_density[49:], atol=5e-3)


@pytest.mark.filterwarnings("ignore:.*far outside the rest")
def test_an_outlier_of_30_sd_leaves_the_filter_finite_and_it_recovers():
    data = simulate_table(200, 0.9)
    data.loc[50, ["y1", "y2"]] += 30 * SD * [1, -1]
    path = dv.filtered_dependence(build_walk_fit(data, 0.1, 20))
    assert np.isfinite(path.to_numpy()).all()
    assert path["mean"][49] < path["mean"][48]
    assert path["q2.5"].iloc[-1] < 0.9 < path["q97.5"].iloc[-1]


@pytest.mark.parametrize("model", ["dcvar", "hmm"])
def test_later_data_leave_a_filtered_value_unchanged(model):
    fit = fit_table_with_gaps(model)
    values = fit.series.values.copy()
    values[31:, 1] = -6 - values[31:, 1]
    before, after = (dv.filtered_dependence(f) for f in (fit, replace(fit, series=replace(fit.series, values=values))))
    pd.testing.assert_frame_equal(before[:30], after[:30], check_exact=True)
    assert np.abs(before["mean"][30:] - after["mean"][30:]).max() > 0.1


def test_the_filter_ends_where_the_smoother_does():
    fit = fit_table_with_gaps("dcvar")
    filtered, smoothed = dv.filtered_dependence(fit).iloc[-1], dv.rho_trajectory(fit).iloc[-1]
    error = smoothed["sd"] * np.sqrt(1 / 200 + 1 / fit.diagnostics.min_ess_bulk)
    assert abs(filtered["mean"] - smoothed["mean"]) < 4 * error


def test_a_constant_dependence_is_unaffected_by_other_walks():
    data = simulate_table(30)
    walks = dict.fromkeys(("scale1", "scale2"), (np.zeros((19, 1)), 0.1))
    constant = dv.filtered_dependence(build_known_fit(data[:20], n_draws=5, walks=walks), data[20:], measure="kendall")
    np.testing.assert_allclose(constant["mean"], np.full(29, 2 / np.pi * np.arcsin(0.6)))
