import dataclasses
import itertools

import numpy as np
import pytest

from dcvar import copulas as cp

X = np.linspace(0.004, 0.996, 125)
U, V = X[:, None], X
FAMILIES = [
    *(cp.family("normal_mode", kappa=kappa) for kappa in itertools.product((1, 2, 3), repeat=2)),
    cp.family("normal_mode", kappa=(1, 1), rotation=90),
    cp.family("normal_mode", kappa=(2, 3), rotation=270, transpose=True),
    cp.family("extended_normal_mode", kappa=(1, 2), p=(1, 2)),
    cp.family("extended_normal_mode", kappa=(1, 2), p=(1.5, 3)),
    cp.family("extended_normal_mode", kappa=(2, 2), p=(2, 2)),
]


def are_close(a, b):
    return np.allclose(a, b, atol=1e-9)


def evaluate_monotonicity_on_grid(copula, sign):
    def has_sign(values):
        return bool((sign * values).min() > -1e-13)

    cdf = copula.cdf(U, V)
    survival = 1 - U - V + cdf
    return (
        has_sign(cdf - U * V),
        has_sign(-np.diff(cdf / U, axis=0)),
        has_sign(np.diff(survival / (1 - U), axis=0)),
        has_sign(-np.diff(copula.h1(U, V), axis=0)),
        *(has_sign(np.diff(np.diff(np.log(mass), axis=0), axis=1)) for mass in (cdf, survival)),
    )


@pytest.mark.parametrize("family", FAMILIES, ids=str)
@pytest.mark.parametrize("theta", [-0.8, 0, 0.6])
def test_properties_match_their_definitions_on_a_grid(family, theta):
    copula = family(theta=theta)
    reported, density = copula.properties(), copula.pdf(U, V)
    assert reported.independent == are_close(density, 1)
    assert reported.exchangeable == are_close(density, density.T)
    assert reported.radially_symmetric == are_close(density, density[::-1, ::-1])
    assert reported.symmetric_in == (are_close(density, density[::-1]), are_close(density, density[:, ::-1]))
    circular = are_close(copula.pdf(0, X), copula.pdf(1, X)), are_close(copula.pdf(X, 0), copula.pdf(X, 1))
    assert (reported.circular_in, reported.circula) == (circular, all(circular))
    if theta:
        assert dataclasses.astuple(reported.positive) == evaluate_monotonicity_on_grid(copula, 1)
        assert dataclasses.astuple(reported.negative) == evaluate_monotonicity_on_grid(copula, -1)
    else:
        assert all(dataclasses.astuple(reported.positive) + dataclasses.astuple(reported.negative))
    change = family(theta=0.9).cdf(U, V) - copula.cdf(U, V)
    assert reported.ordered_by_concordance == (change.min() > -1e-13 or change.max() < 1e-13)
    fine = np.linspace(1e-4, 1 - 1e-4, 401)
    ratio = (copula.cdf(fine[:, None], fine) - np.outer(fine, fine)) / np.outer(*[fine * (1 - fine)] * 2)
    assert (reported.fgm_below, reported.fgm_above) == pytest.approx((ratio.min(), ratio.max()), abs=6e-3)


def test_the_sharp_fgm_threshold_is_below_the_published_one():
    reported = cp.family("normal_mode", kappa=(1, 1))(theta=1).properties()
    assert (reported.fgm_below, reported.fgm_above) == pytest.approx((1, 16 / np.pi**2), abs=1e-12)
    assert reported.ordered_stochastically


@pytest.mark.parametrize(
    "copula",
    [
        cp.family("normal_mode", kappa=(1, 2, 3))(theta=0.8),
        cp.family("extended_normal_mode", kappa=(2, 1, 1, 2), p=(1, 1.5, 1, 2))(theta=-2.5),
    ],
    ids=repr,
)
def test_more_variables_are_sampled_and_fitted(copula):
    draws = copula.sample(20_000, seed=1)
    for corner in np.random.default_rng(2).uniform(0.2, 1, (20, draws.shape[1])):
        expected = copula.cdf(*corner)
        assert (draws <= corner).all(axis=1).mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / 20_000))
    result = cp.fit(draws, copula.family)
    assert result.params["theta"] == pytest.approx(copula.params["theta"], abs=4 * result.se["theta"])


def test_the_trivariate_density_is_the_product_of_cosines():
    u = np.random.default_rng(3).random((3, 50))
    expected = 1 - 0.7 * np.cos(np.pi * np.c_[[2, 1, 3]] * u).prod(axis=0)
    np.testing.assert_allclose(cp.family("normal_mode", kappa=(2, 1, 3))(theta=-0.7).pdf(*u), expected)
