"""Interval and rectangle probabilities against SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from dcvar.measurement.probability import (
    compute_interval_log_probability,
    compute_pair_log_likelihood,
    compute_rectangle_log_probability,
    compute_tail_rectangle_log_probability,
)

INF = np.inf
THRESHOLDS = np.array([-INF, -9.0, -4.2, -1.3, 0.0, 0.4, 2.5, 7.0, INF])


def compute_log_normal_mass(lower, upper):
    """A truncated density is the plain one over this mass."""
    point = np.clip(0, lower, upper)
    return stats.norm.logpdf(point) - stats.truncnorm.logpdf(point, lower, upper)


def integrate_rectangle(a1, a2, b1, b2, rho):
    """Adaptive quadrature of a density times a conditional probability, scaled by its peak."""
    conditional_sd = np.sqrt(1 - rho**2)

    def compute_log_integrand(x):
        lower, upper = sorted(
            np.array([b1 - rho * x, b2 - rho * x]) / conditional_sd * (1 if b1 + b2 < 2 * rho * x else -1)
        )
        log_maximum = special.log_ndtr(upper)
        return -(x**2 + np.log(2 * np.pi)) / 2 + log_maximum + np.log(-np.expm1(special.log_ndtr(lower) - log_maximum))

    lower, upper = max(a1, -60), min(a2, 60)
    peak = optimize.minimize_scalar(lambda x: -compute_log_integrand(x), bounds=(lower, upper), method="bounded").x
    lower, upper, log_maximum = max(lower, peak - 10), min(upper, peak + 10), compute_log_integrand(peak)
    breaks = [x for side in (-1, 1) for x in peak + side * 10.0 ** np.arange(-4, 1) if lower < x < upper]
    integral = integrate.quad(
        lambda x: np.exp(compute_log_integrand(x) - log_maximum), lower, upper, points=breaks, epsabs=0, epsrel=1e-9
    )
    return log_maximum + np.log(integral[0])


def compute_grid_log_probabilities(rho):
    return compute_rectangle_log_probability(
        (THRESHOLDS[:-1, None], THRESHOLDS[1:, None]), (THRESHOLDS[:-1], THRESHOLDS[1:]), np.arctanh(rho)
    )


@pytest.mark.parametrize("rho", [0, 0.3, -0.7, 0.9, 0.99, -0.99, 0.99999])
def test_every_rectangle_of_a_scale_matches_quadrature_in_the_tails_too(rho):
    size = len(THRESHOLDS) - 1
    actual, indices = compute_grid_log_probabilities(rho), np.ndindex(size, size)
    for i, j in indices:
        if actual[i, j] > -1e4:  # beyond, the quadrature's own peak is too sharp to find
            expected = integrate_rectangle(*THRESHOLDS[i : i + 2], *THRESHOLDS[j : j + 2], rho)
            assert actual[i, j] == pytest.approx(expected, abs=1e-6), (i, j)


@pytest.mark.parametrize("rho", [0, 0.5, -0.9, 0.99, 1 - 1e-12])
def test_the_rectangles_of_a_scale_sum_to_its_margins_and_to_one(rho):
    actual = compute_grid_log_probabilities(rho)
    margin = [compute_log_normal_mass(*THRESHOLDS[i : i + 2]) for i in range(len(actual))]
    np.testing.assert_allclose(special.logsumexp(actual, axis=1), margin, atol=1e-6)
    assert np.exp(actual).sum() == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("nodes", [3, 4, 5, 6, 7, 8, 9, 11, 14, 18, 25, 32])
def test_each_quadrature_rule_is_accurate_at_the_strongest_correlation_that_it_serves(nodes):
    rng, z = np.random.default_rng(nodes), (nodes - 2.3001) / 5.7
    center, width = rng.normal(0, 1.5, (2, 2000)), np.exp(rng.uniform(np.log(0.1), np.log(8), (2, 2000)))
    bounds = np.stack([center - width / 2, center + width / 2], axis=1)
    exact = compute_tail_rectangle_log_probability(*bounds.reshape(4, -1), np.full(2000, z))
    np.testing.assert_allclose(compute_rectangle_log_probability(*bounds, z), exact, rtol=0, atol=1e-6)


@pytest.mark.parametrize("rho", [-0.6, 0.99])
def test_central_rectangles_match_scipys_bivariate_normal(rho):
    distribution, actual = (
        stats.multivariate_normal(cov=[[1, rho], [rho, 1]]),
        np.exp(compute_grid_log_probabilities(rho)),
    )
    for i, j in np.argwhere(actual > 1e-8):
        expected = distribution.cdf(THRESHOLDS[[i + 1, j + 1]], lower_limit=THRESHOLDS[[i, j]])
        assert actual[i, j] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("bounds", [(-1, 2), (40, 41), (-300, -299.9), (8, INF), (-INF, -50), (1, 1 + 1e-6)])
def test_an_interval_matches_scipy_in_either_tail(bounds):
    assert compute_interval_log_probability(*map(np.float64, bounds)) == pytest.approx(
        compute_log_normal_mass(*bounds), abs=1e-8
    )


def test_an_exact_response_and_an_interval_give_the_bivariate_density_integrated_over_it():
    distribution, x = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]]), 1.7
    expected = integrate.quad(lambda y: distribution.pdf([x, y]), -INF, -0.5, epsabs=0)[0] / stats.norm.pdf(x)
    point, interval = np.full((2, 1, 1, 1), x), np.reshape([-INF, -0.5], (2, 1, 1, 1))
    z, mask = np.full((1, 1, 1), np.arctanh(0.8)), np.array([True])
    assert np.exp(
        compute_pair_log_likelihood([point, interval], z, [mask, mask], [mask, ~mask]).item()
    ) == pytest.approx(expected, rel=1e-8)
    assert np.exp(
        compute_pair_log_likelihood([interval, point], z, [mask, mask], [~mask, mask]).item()
    ) == pytest.approx(expected, rel=1e-8)
