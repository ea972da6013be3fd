"""Fits of more than two variables, against statsmodels and under another order of `vars`."""

import numpy as np
import pytest
from statsmodels.datasets import macrodata
from statsmodels.tsa.api import VAR
from support.known import simulate_var_table
from support.programs import capture_problem

import dcvar as dv
from dcvar.model.conditional import compute_z
from dcvar.model.vine import build_correlation, select_pairs

OPTIONS = {"auto": False, "chains": 2, "parallel_chains": 1, "iter_sampling": 1000, "show_progress": False}


def list_estimates(fit, names):
    """(estimate, draw): the means, coefficients, scales and correlations at some times, in the order of `names`."""
    order, posterior = [fit.series.names.index(name) for name in names], fit.posterior
    z = compute_z(fit, slice(None, None, 10))
    correlation = build_correlation(z, fit.spec.vine_order)[order][:, order]
    blocks = posterior.mu[order], posterior.phi[:, order][:, :, order], posterior.scale[order]
    return np.vstack([block.reshape(-1, fit.n_draws) for block in (*blocks, select_pairs(correlation))])


def test_with_weak_priors_the_constant_model_matches_the_var_2_of_statsmodels():
    names = ["realgdp", "realcons", "realinv"]
    growth = np.log(macrodata.load_pandas().data[names]).diff().dropna().reset_index(drop=True)
    expected = VAR(growth).fit(2)
    priors = dv.Priors(phi_sd=100, mu_sd=100, sigma_mean=100)
    fit = dv.dcvar_constant(growth, names, lags=2, priors=priors, seed=1, **OPTIONS)
    assert fit.diagnostics.converged

    scale = fit.series.scale
    phi = fit.posterior.phi[..., 0, :] * (scale[:, None] / scale)[..., None]
    standard_errors = expected.stderr.to_numpy()[1:].reshape(2, 3, 3).swapaxes(1, 2)
    # The Monte Carlo error is about 0.03 standard errors. A flat prior on the mean, not on the intercept, adds
    # about 1 / T to a coefficient, which is 0.06 of them.
    np.testing.assert_allclose((phi.mean(axis=-1) - expected.coefs) / standard_errors, 0, atol=0.2)
    np.testing.assert_allclose(phi.std(axis=-1), standard_errors, rtol=0.1)
    np.testing.assert_allclose(fit.posterior.scale.mean(axis=(1, 2)) * scale, np.diag(expected.sigma_u) ** 0.5, 0.02)
    correlation = build_correlation(fit.posterior.z[:, 0], fit.spec.vine_order).mean(axis=-1)
    np.testing.assert_allclose(correlation, expected.resid_corr, atol=0.02)


@pytest.mark.parametrize("fitter", [dv.dcvar_constant, dv.dcvar])
def test_reordering_vars_moves_no_estimate_by_a_third_of_its_posterior_sd(fitter):
    table, names = simulate_var_table(4, 1, n_time=60).drop([20, 41]), ["y1", "y2", "y3", "y4"]
    first = list_estimates(fitter(table, names, seed=1, **OPTIONS), names)
    second = list_estimates(fitter(table, ["y3", "y1", "y4", "y2"], seed=2, **OPTIONS), names)
    assert np.abs((first.mean(axis=1) - second.mean(axis=1)) / first.std(axis=1)).max() < 1 / 3


def test_the_closed_form_information_matches_the_curvature_of_the_likelihood():
    table = simulate_var_table(3, 2, n_time=2000).assign(x=np.sin(np.arange(2000) / 5))
    problem = capture_problem(dv.dcvar_constant, table, ["y1", "y2", "y3"], lags=2, mean_covariates="x", auto=False)
    estimate = problem.parameterization.estimate
    directions = estimate.factor @ np.random.default_rng(0).normal(size=(estimate.factor.shape[1], 5))
    coordinates = np.linalg.lstsq(estimate.factor, directions)[0]
    points = estimate.mode[:, None] + np.hstack([np.zeros((len(directions), 1)), directions, -directions])
    emission = estimate.predict_rows(points, np.flatnonzero(problem.series.in_likelihood))
    log_likelihood = emission.compute_log_density()[0].sum(axis=0)
    curvature = 2 * log_likelihood[0] - log_likelihood[1:6] - log_likelihood[6:]
    np.testing.assert_allclose(curvature, (coordinates**2).sum(axis=0), rtol=0.05)  # they differ by O(T^-1/2)
