"""The posterior mode and its covariance, against conjugate results and SciPy."""

import numpy as np
import pytest
from scipy import optimize, special

from dcvar.inference.optimize import find_posterior_mode, refine_covariance_factor

PRIOR_SD = 0.5
DESIGN = np.random.default_rng(1).normal(size=(400, 3)) @ [[1, 0.6, 0], [0, 1, -0.4], [0, 0, 2]]
COEFFICIENTS = np.array([0.8, -0.5, 0.3])
OUTCOMES = DESIGN @ COEFFICIENTS + np.random.default_rng(2).normal(size=400)
PRECISION = DESIGN.T @ DESIGN + np.eye(3) / PRIOR_SD**2
# The search stops when a step gains less than 0.01 in log posterior, which is 0.14 posterior SDs from the mode.
MAX_LOG_POSTERIOR_DEFICIT = 0.02


def compute_normal_prior(points):
    return points / PRIOR_SD, 0.0


def compute_regression_log_likelihood(points):
    return -0.5 * (OUTCOMES[:, None] - DESIGN @ points) ** 2


def test_the_mode_of_a_linear_regression_is_the_conjugate_mean():
    mode, _ = find_posterior_mode(compute_regression_log_likelihood, compute_normal_prior, np.zeros(3))
    error = mode - np.linalg.solve(PRECISION, DESIGN.T @ OUTCOMES)
    assert error @ PRECISION @ error / 2 < MAX_LOG_POSTERIOR_DEFICIT


def test_the_covariance_inverts_the_outer_product_of_the_gradients_plus_the_prior_precision():
    mode, covariance = find_posterior_mode(compute_regression_log_likelihood, compute_normal_prior, np.zeros(3))
    gradients = (OUTCOMES - DESIGN @ mode)[:, None] * DESIGN
    expected = np.linalg.inv(gradients.T @ gradients + np.eye(3) / PRIOR_SD**2)
    np.testing.assert_allclose(covariance, expected, rtol=1e-3)  # forward differences with a step of 1e-5


def test_the_mode_of_a_logistic_regression_with_a_prior_remainder_is_scipys():
    signs = np.sign(OUTCOMES)[:, None]

    def compute_log_likelihood(points):
        return special.log_expit(signs * (DESIGN @ points))

    def compute_prior(points):
        return points / PRIOR_SD, 10 * points[0]

    def compute_loss(point):
        return point @ point / (2 * PRIOR_SD**2) - 10 * point[0] - compute_log_likelihood(point[:, None]).sum()

    mode, _ = find_posterior_mode(compute_log_likelihood, compute_prior, np.zeros(3))
    assert compute_loss(mode) - optimize.minimize(compute_loss, np.zeros(3)).fun < MAX_LOG_POSTERIOR_DEFICIT


@pytest.mark.filterwarnings("error")
def test_the_search_skips_points_outside_the_support_without_a_warning():
    durations, evaluated_rates = np.random.default_rng(3).uniform(1.5, 2.5, (200, 1)), []

    def compute_log_likelihood(rates):
        evaluated_rates.extend(np.ravel(rates))
        return np.log(rates) - rates * durations

    mode, _ = find_posterior_mode(compute_log_likelihood, lambda rates: (0 * rates, 0.0), np.array([1.0]))
    assert min(evaluated_rates) < 0
    deficit = compute_log_likelihood(1 / durations.mean()).sum() - compute_log_likelihood(mode).sum()
    assert deficit < MAX_LOG_POSTERIOR_DEFICIT


def test_refining_an_inaccurate_covariance_recovers_that_of_a_normal_posterior():
    mode, expected = np.array([1.0, -2, 3]), np.linalg.inv(PRECISION)

    def compute_log_posterior(points):
        deviations = points - mode[:, None]
        return -0.5 * np.einsum("ip,ij,jp->p", deviations, PRECISION, deviations)

    factor = refine_covariance_factor(compute_log_posterior, mode, 2 * np.diag(np.diag(expected)))
    np.testing.assert_allclose(factor @ factor.T, expected, rtol=1e-8)


def test_a_direction_without_curvature_gets_ten_times_its_initial_variance():
    factor = refine_covariance_factor(lambda points: -0.5 * points[0] ** 2, np.zeros(2), np.eye(2))
    np.testing.assert_allclose(factor @ factor.T, np.diag([1, 10]), atol=1e-12)
