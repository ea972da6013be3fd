"""Replicated series and posterior predictive tests."""

import numpy as np
import pytest
from scipy import stats
from support.cases import fit_table_with_gaps
from support.known import MU, PHI, SD, build_hmm_fit, build_known_fit, simulate_table

import dcvar as dv

QUICK = {"auto": False, "seed": 1, "show_progress": False, "chains": 2}


def compute_replicated_innovations(fit):
    y = np.moveaxis(dv.replicates(fit, 100).values, -1, 0)
    return ((y[:, 1:] - MU - (y[:, :-1] - MU) @ PHI.T) / SD).reshape(-1, 2)


def test_replicates_have_the_margins_and_the_sign_of_the_dependence():
    e = compute_replicated_innovations(
        build_known_fit(simulate_table(), n_draws=100, margins="gamma", shape=[[[2]], [[2]]])
    )
    for x in (e * [1, -1]).T:
        assert stats.kstest(x, stats.gamma(2, -np.sqrt(2), np.sqrt(0.5)).cdf).pvalue > 1e-3
    tau = stats.kendalltau(*e.T).statistic
    assert tau == pytest.approx(2 / np.pi * np.arcsin(0.6), abs=4 * 2 / 3 / np.sqrt(len(e)))


def test_replicates_of_an_hmm_are_a_mixture_over_states():
    fit = build_hmm_fit(simulate_table(40, 0.0), [-0.999, 0.999], np.full((2, 2), 0.5), 100)
    a, b = compute_replicated_innovations(fit).T
    assert np.corrcoef(np.abs(a), np.abs(b))[0, 1] > 0.99


@pytest.mark.parametrize("model", ["constant", "dcvar", "hmm"])
def test_replicates_keep_the_data_s_gaps_and_starting_rows(model):
    fit = fit_table_with_gaps(model)
    values, data, is_simulated = (
        dv.replicates(fit, 20).values,
        fit.series.values,
        np.append(False, fit.series.in_likelihood),
    )
    assert np.array_equal(np.isnan(values[..., 3]), np.isnan(data))
    np.testing.assert_allclose(values[~is_simulated, :, 3], data[~is_simulated])
    assert np.nanmin(values[is_simulated].std(axis=-1) / fit.series.scale) > 0.3


def test_observed_statistics_are_those_of_least_squares_residuals():
    data = simulate_table(80)
    y = data[["y1", "y2"]].to_numpy()
    design = np.column_stack([np.ones(79), y[:-1]])
    a, b = (y[1:] - design @ np.linalg.lstsq(design, y[1:])[0]).T
    result = dv.ppc_test(build_known_fit(data, n_draws=20)).set_index(["statistic", "variable"])["observed"]
    assert result["correlation", "both"] == pytest.approx(np.corrcoef(a, b)[0, 1])
    assert result["skewness", "y2"] == pytest.approx(stats.skew(b))
    assert result["kurtosis", "y1"] == pytest.approx(stats.kurtosis(a, fisher=False))
    assert result["curvature", "y2"] == pytest.approx(np.corrcoef(b, a**2)[0, 1])
    lags = np.array([a[k:] @ a[:-k] / (a @ a) for k in range(1, 6)])
    assert result["autocorrelation", "y1"] == pytest.approx(np.sqrt(np.mean(lags**2)))


def add_cycle(data):
    return data.assign(y1=data["y1"] + 2 * np.sin(np.arange(len(data)) * 1.5))


@pytest.mark.parametrize(
    ("data", "row"),
    [
        (simulate_table(400, dv.rho_step(400, 0.8, 0.0)), ("SD of windowed correlation", "both")),
        (simulate_table(400, margins="exponential", skew_direction=[1, 1]), ("skewness", "y1")),
        (simulate_table(400, margins="student_t", skew_params={"nu": 3}), ("kurtosis", "y2")),
        (simulate_table(400, 0.9, copula=dv.copulas.family("normal_mode", kappa=(2, 1))), ("curvature", "y2")),
        (add_cycle(simulate_table(400)), ("autocorrelation", "y1")),
    ],
)
def test_a_wrong_model_is_rejected(data, row):
    tests = dv.ppc_test(dv.dcvar_constant(data, **QUICK)).set_index(["statistic", "variable"])
    assert tests.loc[row, "p_value"] < 0.02


def test_a_model_of_the_change_passes_where_the_constant_one_fails():
    tests = dv.ppc_test(dv.dcvar_hmm(simulate_table(400, dv.rho_step(400, 0.8, 0.0)), **QUICK))
    assert tests["p_value"][1] > 0.05
