"""The VAR's algebra against matrix products."""

import numpy as np

from dcvar.model.var import compute_intercepts, compute_locations, compute_spectral_radius, flatten_coefficients

LAG_COUNT, VARIABLE_COUNT, ROW_COUNT, DRAW_COUNT = 2, 3, 4, 5
RNG = np.random.default_rng(1)
PHI = RNG.normal(0, 0.3, (LAG_COUNT, VARIABLE_COUNT, VARIABLE_COUNT, 1, DRAW_COUNT))
LAGS = RNG.normal(size=(LAG_COUNT, VARIABLE_COUNT, ROW_COUNT, 1))
LEVELS = RNG.normal(size=(VARIABLE_COUNT, ROW_COUNT, DRAW_COUNT))
LAGGED_LEVELS = RNG.normal(size=(LAG_COUNT, VARIABLE_COUNT, ROW_COUNT, DRAW_COUNT))


def test_locations_with_three_variables_and_two_lags_are_the_matrix_products():
    locations = np.array(compute_locations(LEVELS, PHI, LAGS))
    for row, draw in np.ndindex(ROW_COUNT, DRAW_COUNT):
        first, second = PHI[..., 0, draw]
        expected = LEVELS[:, row, draw] + first @ LAGS[0, :, row, 0] + second @ LAGS[1, :, row, 0]
        np.testing.assert_allclose(locations[:, row, draw], expected)


def test_the_intercepts_make_the_deviations_from_the_levels_follow_phi():
    locations = compute_locations(compute_intercepts(LEVELS, PHI, LAGGED_LEVELS), PHI, LAGS)
    expected = LEVELS + np.einsum("pijd,pjtd->itd", PHI[..., 0, :], LAGS - LAGGED_LEVELS)
    np.testing.assert_allclose(locations, expected)


def test_computing_locations_leaves_the_intercepts_unchanged():
    intercepts = LEVELS.copy()
    compute_locations(intercepts, PHI, LAGS)
    np.testing.assert_array_equal(intercepts, LEVELS)


def test_coefficients_are_flattened_by_lag_then_response_then_predictor():
    assert flatten_coefficients(np.arange(18).reshape(2, 3, 3)) == list(range(18))


def test_the_spectral_radius_is_the_largest_modulus_of_real_and_complex_eigenvalues():
    matrices = np.random.default_rng(2).normal(size=(200, 2, 2))
    eigenvalues = np.linalg.eigvals(matrices)
    assert 0 < np.iscomplex(eigenvalues).mean() < 1
    radius = compute_spectral_radius([np.moveaxis(matrices, 0, -1)])
    np.testing.assert_allclose(radius, np.abs(eigenvalues).max(axis=1))
