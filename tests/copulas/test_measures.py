import itertools

import numpy as np
import pytest
from scipy import stats

from dcvar import copulas as cp
from dcvar.copulas.kernels.base import MEASURES
from dcvar.copulas.measures import integrate_measure


def test_measures_match_their_definitions_on_a_plain_grid(copula):
    # The midpoint rule errs by a few times 1 / n^2 on the cdf, and by more on the steeper h-functions.
    x, fine = ((np.arange(n) + 0.5) / n for n in (120, 240))
    u, v = fine[:, None], fine
    gap, h1, diagonal = copula.cdf(x[:, None], x) - np.outer(x, x), copula.h1(u, v), copula.cdf(x, x).mean()
    assert copula.spearman_rho() == pytest.approx(12 * gap.mean(), abs=3e-4)
    assert copula.schweizer_wolff() == pytest.approx(12 * np.abs(gap).mean(), abs=3e-4)
    assert copula.kendall_tau() == pytest.approx(1 - 4 * (h1 * copula.h2(u, v)).mean(), abs=1e-3)
    assert copula.chatterjee_xi() == pytest.approx(6 * (h1**2).mean() - 2, abs=1e-3)
    assert copula.footrule() == pytest.approx(6 * diagonal - 2, abs=3e-4)
    assert copula.gini_gamma() == pytest.approx(4 * (diagonal + copula.cdf(x, 1 - x).mean()) - 2, abs=3e-4)


def test_closed_forms_match_quadrature(any_copula):
    kernel = any_copula.kernel
    with np.errstate(all="ignore"):
        for measure in MEASURES:
            if kernel.compute_closed_form(measure) is not None:
                assert getattr(any_copula, measure)() == pytest.approx(integrate_measure(kernel, measure), abs=1e-6), (
                    measure
                )


@pytest.mark.parametrize(
    "copula",
    [cp.family("gaussian")(rho=0.999), cp.family("frank")(theta=-200), cp.family("clayton")(theta=100)],
    ids=repr,
)
def test_quadrature_holds_under_strong_dependence(copula):
    with np.errstate(all="ignore"):
        assert integrate_measure(copula.kernel, "kendall_tau") == pytest.approx(copula.kendall_tau(), abs=1e-5)


def test_rank_correlations_match_a_sample(any_copula):
    n = 20_000
    u, v = any_copula.sample(n, seed=5).T
    limit = 4 * 1.5 / np.sqrt(n)  # no copula gives a standard error above 1.5 / sqrt(n)
    assert any_copula.kendall_tau() == pytest.approx(stats.kendalltau(u, v).statistic, abs=limit)
    assert any_copula.blomqvist_beta() == pytest.approx(np.sign((u - 0.5) * (v - 0.5)).mean(), abs=limit)


def test_tail_coefficients_are_the_limits_of_corner_masses(copula):
    # The mass in a corner is an integral of h1, which stays accurate where the cdf cannot.
    t, (nodes, weights) = 1e-150, np.polynomial.legendre.leggauss(60)
    for i, j in np.ndindex(2, 2):
        a, b = stats.norm.ppf(t * (nodes + 1) / 2) * (-1) ** i, stats.norm.ppf(t) * (-1) ** j
        mass = weights @ stats.norm.cdf(copula.h1_scores(a, b) * (-1) ** j) / 2
        assert copula.tail_dependence()[i, j] == pytest.approx(mass, abs=1e-3)


def test_tail_coefficients_at_the_edges_of_the_families():
    assert cp.family("amh")(theta=[0.99, 1]).tail_dependence()[0, 0].tolist() == [0, 0.5]
    assert cp.family("countermonotone")().tail_dependence().tolist() == [[0, 1], [1, 0]]
    assert not cp.family("clayton")(theta=0).tail_dependence().any()
    unfolded = cp.family("clayton", fold="f1")(theta=2, c=0)
    np.testing.assert_allclose(unfolded.tail_dependence(), [[2**-0.5, 0], [0, 0]])


@pytest.mark.parametrize(("a", "b"), list(itertools.product(range(1, 5), repeat=2)))
def test_normal_mode_measures_are_the_corrected_ones(a, b):
    theta, odd = -0.8, a % 2 * (b % 2)
    copula = cp.family("normal_mode", kappa=(a, b))(theta=theta)
    expected = {
        "schweizer_wolff": 48 * abs(theta) / (a * b * np.pi**4),
        "spearman_rho": odd * 48 * theta / (a * b * np.pi**2) ** 2,
        "kendall_tau": odd * 32 * theta / (a * b * np.pi**2) ** 2,
        "blomqvist_beta": 4 * theta * np.sin(a * np.pi / 2) * np.sin(b * np.pi / 2) / (a * b * np.pi**2),
        "gini_gamma": odd * (a == b) * 4 * theta / (a * np.pi) ** 2,
        "footrule": (a == b) * 3 * theta / (a * np.pi) ** 2,
    }
    assert {name: getattr(copula, name)() for name in expected} == pytest.approx(expected, abs=1e-14)


def test_measures_follow_arrays_of_parameters():
    family, thetas = cp.family("frank", fold="f1"), [0.0, 3, 9]
    vectorized = family(theta=thetas, c=1).schweizer_wolff()
    np.testing.assert_allclose(vectorized, [family(theta=theta, c=1).schweizer_wolff() for theta in thetas])
    assert vectorized[0] == pytest.approx(0, abs=1e-12)
