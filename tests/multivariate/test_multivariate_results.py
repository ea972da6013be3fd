"""Results of more variables and lags equal independent answers."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.tsa.api import VAR
from support.known import draw_var_parameters, simulate_var_table
from support.multivariate import (
    CORRELATION,
    NAMES,
    OTHER_CORRELATION,
    add_noise,
    build_constant_fit,
    build_least_squares_fit,
    build_regime_fit,
    build_step_fit,
    invert_to_partial,
)

import dcvar as dv

TABLE = simulate_var_table(4, 2, n_time=120)
MU, PHI, SDS, _ = draw_var_parameters(4, 2)
PAIRS = np.triu_indices(4, 1)


def get_responses(table):
    """Return (step, response, impulse)."""
    return table["mean"].to_numpy().reshape(4, 4, -1).T


@pytest.mark.parametrize(("partial", "expected"), [(False, CORRELATION[PAIRS]), (True, invert_to_partial(CORRELATION))])
def test_trajectories_follow_the_order_of_vars_and_not_the_vine(partial, expected):
    first_rows = dv.rho_trajectory(build_step_fit(TABLE, n_draws=2), partial=partial).query("time == 2")
    assert list(zip(first_rows["variable_1"], first_rows["variable_2"], strict=True)) == list(combinations(NAMES, 2))
    np.testing.assert_allclose(first_rows["mean"], expected)


def test_each_state_has_its_own_correlations():
    rho_state = dv.hmm_states(build_regime_fit(TABLE, n_draws=2)).rho_state["mean"]
    np.testing.assert_allclose(rho_state.loc[2], OTHER_CORRELATION[PAIRS])
    assert rho_state.loc[1, "y2", "y4"] == pytest.approx(CORRELATION[1, 3])


def test_a_contrast_gives_each_pair_its_change():
    table = dv.contrast(build_step_fit(TABLE, n_draws=2), {"before": (None, 50), "after": (70, None)}, partial=True)
    assert table["quantity"].tolist() == [f"rho[{first},{second}]" for first, second in combinations(NAMES, 2)]
    np.testing.assert_allclose(table["mean"], invert_to_partial(OTHER_CORRELATION) - invert_to_partial(CORRELATION))


def test_an_interpretation_names_the_one_pair_that_changed():
    later = CORRELATION.copy()
    later[1, 3] = later[3, 1] = CORRELATION[1, 3] - 0.3 * np.sign(CORRELATION[1, 3])
    interpretation = dv.interpret_rho_trajectory(add_noise(build_step_fit(TABLE, later, n_draws=400)))
    assert interpretation.changed
    assert interpretation.patterns[interpretation.patterns != "stable"].index.tolist() == [("y2", "y4")]
    assert "of y2 and y4" in interpretation.conclusion


def test_an_interpretation_needs_more_evidence_among_six_pairs_than_for_one():
    fit = build_constant_fit(TABLE, n_draws=1000)
    fit.posterior.z[:] = 0
    fit.posterior.z[0, 0] = 0.1 * stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000), loc=stats.norm.ppf(0.99))
    assert str(dv.interpret_rho_trajectory(fit)).replace("\n  ", " ").count("not clearly different from zero") == 6


def test_orthogonal_impulse_responses_equal_those_of_statsmodels():
    reference, fit = build_least_squares_fit(TABLE, 2)
    responses = get_responses(dv.impulse_response(fit, 6, shock="orthogonal"))
    np.testing.assert_allclose(responses, reference.irf(6).orth_irfs, atol=1e-9)


def test_generalized_impulse_responses_equal_the_formula_of_pesaran_and_shin():
    reference, fit = build_least_squares_fit(TABLE, 2)
    expected = reference.ma_rep(6) @ reference.sigma_u / np.sqrt(np.diag(reference.sigma_u))
    np.testing.assert_allclose(get_responses(dv.impulse_response(fit, 6)), expected, atol=1e-7)


def test_an_orthogonal_shock_under_the_t_copula_has_the_conditional_t_distribution():
    nu, covariance = 5, CORRELATION[1:, 1:] - np.outer(CORRELATION[0, 1:], CORRELATION[0, 1:])  # given y1 = 0
    standard_shock = stats.t.ppf(stats.norm.cdf(2), nu + 1) * np.sqrt(nu / (nu + 1))
    loadings = covariance[0] / np.sqrt(covariance[0, 0])
    scale = np.sqrt((covariance[2, 2] - loadings[2] ** 2) * (nu + standard_shock**2) / (nu + 2))
    values = stats.t.ppf((np.arange(20_000) + 0.5) / 20_000, nu + 2, loadings[2] * standard_shock, scale)
    expected = SDS[3] * stats.norm.ppf(stats.t.cdf(values, nu)).mean()
    table = dv.impulse_response(build_constant_fit(TABLE, nu=nu, n_draws=2), 0, shock="orthogonal", size=2)
    assert get_responses(table)[0, 3, 1] == pytest.approx(expected, abs=1e-3)


def test_forecasts_have_the_means_and_variances_of_statsmodels():
    reference, fit = build_least_squares_fit(TABLE, 20_000)
    values, sds = fit.forecast(4).values, np.sqrt(np.diagonal(reference.mse(4), axis1=1, axis2=2))
    errors = values.mean(axis=-1) - reference.forecast(TABLE[NAMES].to_numpy()[-2:], 4)
    assert np.abs(errors / sds).max() < 4 / np.sqrt(20_000)
    np.testing.assert_allclose(values.std(axis=-1), sds, rtol=4 / np.sqrt(40_000))


def test_fitted_values_equal_those_of_statsmodels():
    reference, fit = build_least_squares_fit(TABLE, 2)
    np.testing.assert_allclose(fit.fitted()[NAMES].iloc[1:], reference.fittedvalues)


def test_the_spectral_radius_is_the_inverse_of_the_smallest_root():
    reference, fit = build_least_squares_fit(TABLE, 2)
    np.testing.assert_allclose(dv.nonstationarity(fit)["radius"], 1 / np.abs(reference.roots).min())


def test_the_value_at_risk_is_a_normal_quantile():
    reference, fit = build_least_squares_fit(TABLE, 2)
    weights = np.array([0.4, -0.3, 0.2, 0.7])
    mean = reference.forecast(TABLE[NAMES].to_numpy()[-2:], 1)[0] @ weights
    sd = np.sqrt(weights @ reference.sigma_u @ weights)
    standard_error = sd * np.sqrt(0.05 * 0.95 / 20_000) / stats.norm.pdf(stats.norm.ppf(0.05))
    value_at_risk = dv.compute_risk(fit, weights, levels=0.05)["value_at_risk"].item()
    assert value_at_risk == pytest.approx(-stats.norm.ppf(0.05, mean, sd), abs=4 * standard_error)


def test_the_covariance_table_has_every_element():
    table = dv.compute_covariance(build_constant_fit(TABLE.head(30), n_draws=2)).query("time == 30")
    np.testing.assert_allclose(table["covariance"], (np.outer(SDS, SDS) * CORRELATION).ravel())


@pytest.mark.parametrize("nu", [None, 5])
def test_the_last_pit_is_the_conditional_cdf_given_the_other_variables(nu):
    y = TABLE[NAMES].to_numpy() - MU
    values = (y[2:] - y[1:-1] @ PHI[0].T - y[:-2] @ PHI[1].T) / SDS
    if nu:
        values = stats.t.ppf(stats.norm.cdf(values), nu)
    earlier, inverse = values[:, :3], np.linalg.inv(CORRELATION[:3, :3])
    slopes = inverse @ CORRELATION[:3, 3]
    residuals = (values[:, 3] - earlier @ slopes) / np.sqrt(1 - slopes @ CORRELATION[:3, 3])
    expected = stats.norm.cdf(residuals)
    if nu:
        expected = stats.t.cdf(residuals * np.sqrt((nu + 3) / (nu + np.vecdot(earlier @ inverse, earlier))), nu + 3)
    table = dv.pit_values(build_constant_fit(TABLE, nu=nu, n_draws=40))
    np.testing.assert_allclose(table.loc[table["variable"] == "y4 | y1, y2, y3", "pit"], expected, atol=1e-6)


def test_the_pit_of_censored_variables_is_uniform_and_independent_under_the_true_model():
    measured = {"measurement": "censored", "limits": [(floor, None) for floor in MU - 0.5 * SDS]}
    keywords = {"n_variables": 4, "lags": 2, "mu": MU, "Phi": PHI, "sigma_eps": SDS, "seed": 1}
    data = dv.simulate_dcvar(1000, CORRELATION, **keywords | measured).data
    table = dv.pit_test(build_constant_fit(data, n_draws=30, measured=measured))
    p_values = table[["p_value", "p_shape", "p_change"]]
    assert (p_values > 0.01 / p_values.size).all(axis=None)


def test_replicates_follow_both_lags_across_a_gap():
    fit = build_constant_fit(TABLE.head(40).drop([4, 5]), n_draws=2, scale=np.full((4, 1, 1), 1e-9))
    expected = list(TABLE[NAMES].to_numpy()[:2] - MU)
    while len(expected) < 40:
        expected.append(PHI[0] @ expected[-1] + PHI[1] @ expected[-2])
    replicated = dv.replicates(fit).values[..., 0]
    replicated = replicated[np.isfinite(replicated).all(axis=1)]
    np.testing.assert_allclose(replicated, np.delete(expected + MU, [4, 5], axis=0), atol=1e-6)


def test_least_squares_recovers_a_simulated_var():
    simulation = dv.simulate_dcvar(5000, CORRELATION, n_variables=4, lags=2, mu=MU, Phi=PHI, sigma_eps=SDS, seed=1)
    reference = VAR(simulation.Y).fit(2)
    errors = reference.params[1:] - np.vstack(PHI.mT)
    assert np.abs(errors / reference.stderr[1:]).max() < 4
    np.testing.assert_allclose(reference.resid_corr, CORRELATION, atol=4 / np.sqrt(5000))
    np.testing.assert_allclose(simulation.true_params["rho"][0], CORRELATION[PAIRS])


def test_simulated_regimes_have_their_correlations():
    simulation = dv.simulate_dcvar_hmm(6000, [CORRELATION, OTHER_CORRELATION], n_variables=4, lags=0, seed=1)
    rows = simulation.Y[1:][simulation.true_params["states"] == 2]
    np.testing.assert_allclose(np.corrcoef(rows.T), OTHER_CORRELATION, atol=4 / np.sqrt(len(rows)))


def test_a_simulated_trend_is_not_filtered_by_the_lags():
    trend = [0.1, 0, -0.2, 0.3]
    simulation = dv.simulate_breakpoint_data(20, n_variables=4, lags=2, Phi=PHI, trend=trend, sigma_eps=1e-9)
    np.testing.assert_allclose(simulation.Y, np.outer(np.arange(20), trend), atol=1e-6)


def test_a_simulated_covariate_acts_on_the_first_variables_correlations():
    x = np.linspace(-1, 1, 30)
    simulation = dv.simulate_dcvar_covariate(
        x, [[0.5], [0], [0.2]], n_variables=3, measurement="ordinal", limits=(1, 5)
    )
    np.testing.assert_allclose(simulation.true_params["rho"][:, :2], np.tanh(np.outer(x[1:], [0.5, 0])), atol=1e-12)


@pytest.mark.parametrize(
    ("rho", "keywords", "message"),
    [
        (-0.6, {}, "positive definite"),
        (np.triu(CORRELATION), {}, "symmetric"),
        (0.3, {"copula": "clayton"}, "joins two variables"),
        (0.3, {"Phi": PHI}, "lags=1"),
        (0.3, {"lags": 6}, "`lags`"),
    ],
)
def test_a_simulator_refuses_an_impossible_model(rho, keywords, message):
    with pytest.raises(dv.DataError, match=message):
        dv.simulate_dcvar(30, rho, n_variables=4, **keywords)
