"""The leave-one-out PIT and its tests."""

import numpy as np
import pytest
from scipy import stats
from support.cases import fit_table_with_gaps
from support.known import MU, PHI, SD, build_hmm_fit, build_known_fit, compute_innovations, simulate_table

import dcvar as dv
from dcvar.checks.pit import compute_cusum_p_value, compute_smooth_test_p_value, evaluate_legendre_polynomials

QUICK = {"auto": False, "seed": 1, "show_progress": False, "chains": 2}


def compute_pit_rows(fit):
    return dv.pit_values(fit)["pit"].to_numpy().reshape(3, -1)


def test_known_parameters_give_rosenblatt_s_transform():
    data = simulate_table()
    a, b = (compute_innovations(data) / SD).T
    np.testing.assert_allclose(
        compute_pit_rows(build_known_fit(data, n_draws=40)), stats.norm.cdf([a, b, (b - 0.6 * a) / 0.8])
    )


def test_each_transition_is_left_out_of_the_posterior():
    """With only the intercept unknown and a flat prior, the left-out prediction is normal and known."""
    data, rng, count = simulate_table(13), np.random.default_rng(0), 20_000
    e = compute_innovations(data) / SD
    shift = rng.multivariate_normal(e.mean(axis=0), np.array([[1, 0.6], [0.6, 1]]) / 12, count) * SD
    mu = MU[:, None] + np.linalg.solve(np.eye(2) - PHI, shift.T)
    a, b = ((e - (e.sum(axis=0) - e) / 11) / np.sqrt(12 / 11)).T
    expected = stats.norm.cdf([a, b, (b - 0.6 * a) / 0.8])
    # A draw's transform has an SD of at most 0.4 / sqrt(12), and the weights keep over half of the draws.
    tolerance = 4 * 0.4 / np.sqrt(12 * count / 2)
    np.testing.assert_allclose(
        compute_pit_rows(build_known_fit(data, None, count, mu=mu[:, None])), expected, atol=tolerance
    )


def test_the_first_variable_updates_the_state_for_the_second():
    data, rho, scale_factors = simulate_table(), np.array([[-0.5], [0.8]]), np.array([[1], [3]])
    fit = build_hmm_fit(data, rho[:, 0], np.full((2, 2), 0.5), 40, scale=SD[:, None, None] * scale_factors)
    a, b = (compute_innovations(data) / SD).T[:, None] / scale_factors
    first_density = stats.norm.pdf(a) / scale_factors
    expected = (first_density * stats.norm.cdf((b - rho * a) / np.sqrt(1 - rho**2))).sum(axis=0) / first_density.sum(
        axis=0
    )
    np.testing.assert_allclose(compute_pit_rows(fit)[2], expected)


@pytest.mark.parametrize(
    "measured",
    [{"measurement": "ordinal", "limits": (-3, 3)}, {"measurement": "censored", "limits": (-2, None)}],
)
def test_interval_censored_responses_have_uniform_independent_transforms(measured):
    tests = dv.pit_test(build_known_fit(simulate_table(3000, **measured), n_draws=200, measured=measured))
    assert tests.filter(like="p_").to_numpy().min() > 1e-3


def test_only_observed_values_of_transitions_in_the_likelihood_have_a_transform():
    fit = fit_table_with_gaps("hmm")
    is_observed = np.isfinite(fit.series.values[1:][fit.series.in_likelihood])
    tests = dv.pit_test(fit)
    assert tests["variable"].tolist() == ["y1", "y2", "y2 | y1"]
    assert tests["n"].tolist() == [*is_observed.sum(axis=0), is_observed.all(axis=1).sum()]


def test_the_tests_keep_their_level():
    u = np.random.default_rng(0).random((2000, 300))
    for p in (
        [compute_smooth_test_p_value(evaluate_legendre_polynomials(row, 4)) for row in u],
        [compute_cusum_p_value(row) for row in u],
    ):
        assert np.mean(np.array(p) < 0.05) == pytest.approx(0.05, abs=4 * np.sqrt(0.05 * 0.95 / len(u)))


@pytest.mark.parametrize(
    ("options", "index"),
    [
        ({"rho": dv.rho_step(400, 0.7, 0.0)}, ("y2 | y1", "p_change")),
        ({"margins": "exponential", "skew_direction": [1, 1]}, ("y1", "p_shape")),
        ({"rho": 0.9, "copula": dv.copulas.family("normal_mode", kappa=(2, 1))}, ("y2 | y1", "p_shape")),
        (
            {"sigma_eps": None, "sigma_trajectory": np.repeat([[1, 1], [1, 2]], [200, 199], 0)},
            ("y2", "p_change"),
        ),
    ],
)
def test_a_wrong_model_is_rejected(options, index):
    assert (
        dv.pit_test(dv.dcvar_constant(simulate_table(400, **options), **QUICK)).set_index("variable").loc[index] < 0.01
    )
