"""Tables with missing values or ratings, their known fits, and statsmodels' Kalman filter as the reference."""

import numpy as np
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

from support.known import MU, PHI, build_covariance, build_known_fit, simulate_table

NAMES = ["y1", "y2"]
BRIDGE = {"gaps": "bridge"}
DIARY = {"day_var": "day", "beep_var": "beep"}
RATINGS = {"measurement": "ordinal"}


def run_kalman_filter(values, rho=0.6):
    """statsmodels' results on a full grid, from the state that 32 steps from the mean give."""
    powers = [np.linalg.matrix_power(PHI, k) for k in range(32)]
    kalman = KalmanFilter(k_endog=2, k_states=2, design=np.eye(2), selection=np.eye(2), tolerance=0)
    kalman["transition"], kalman["state_cov"] = PHI, build_covariance(rho)
    kalman.initialize_known(np.zeros(2), sum(power @ build_covariance(rho) @ power.T for power in powers))
    kalman.bind(np.ascontiguousarray(values - MU))
    return kalman.filter()


def remove_values(table, rate, seed):
    return table.assign(**table[NAMES].mask(np.random.default_rng(seed).random((len(table), 2)) < rate))


def build_rating_fit(table, rho, phi=PHI, mu=(3, 3), n_draws=4, **reading):
    """A known fit with unit innovation SDs, whose thresholds lie halfway between the levels."""
    parameters = {"mu": np.reshape(mu, (2, 1, 1)), "phi": phi[None, :, :, None, None], "scale": np.ones((2, 1, 1))}
    return build_known_fit(
        table, n_draws=n_draws, measured=RATINGS, reading=BRIDGE | reading, z=np.arctanh([[rho]]), **parameters
    )


def simulate_ratings(row_count, rho, phi, mu, seed):
    latent = simulate_table(row_count, rho, seed, mu=np.array(mu, float), Phi=phi, sigma_eps=np.ones(2))
    return latent.assign(**latent[NAMES].round().clip(1, 5))


def assert_normal_moments(draws, mean, covariance):
    """`draws` (variable, draw) are within 4.5 standard errors of each moment."""
    variances, draw_count = np.diag(covariance), draws.shape[1]
    np.testing.assert_array_less(np.abs(draws.mean(axis=1) - mean), 4.5 * np.sqrt(variances / draw_count))
    covariance_error = np.sqrt((np.outer(variances, variances) + covariance**2) / draw_count)
    np.testing.assert_array_less(np.abs(np.cov(draws) - covariance), 4.5 * covariance_error)
