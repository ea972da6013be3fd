"""What must hold of every family."""

import json
import pickle

import numpy as np
import pytest
from scipy import special, stats

from dcvar import copulas as cp
from dcvar.copulas.kernels import student
from dcvar.copulas.probability import Score

GRID = np.linspace(0, 1, 41)
U, V = np.random.default_rng(1).uniform(0.01, 0.99, (2, 200))
SCORES = np.array([-30, -12, -5, -1, 0, 0.3, 2, 9, 30.0])


def test_margins_are_uniform_up_to_the_edge(any_copula):
    # Just inside the edge, so that the value comes from the formula and not from the bounds.
    np.testing.assert_allclose(any_copula.cdf(GRID, 1 - 1e-9), GRID, atol=2e-9, rtol=0)
    np.testing.assert_allclose(any_copula.cdf(1, GRID), GRID, atol=1e-15, rtol=0)
    assert not any_copula.cdf(GRID, 0).any()
    assert not any_copula.cdf(0, GRID).any()


def test_each_conditional_distribution_averages_to_the_uniform(copula):
    nodes = (np.arange(4000) + 0.5)[:, None] / 4000
    np.testing.assert_allclose(copula.h1(nodes, GRID[::8]).mean(axis=0), GRID[::8], atol=2e-4)
    np.testing.assert_allclose(copula.h2(GRID[::8], nodes).mean(axis=0), GRID[::8], atol=2e-4)


def test_no_rectangle_has_negative_mass(any_copula):
    assert np.diff(np.diff(any_copula.cdf(GRID[:, None], GRID), axis=0), axis=1).min() > -1e-14


def test_h_functions_and_density_are_derivatives_of_the_cdf(copula):
    h = 1e-6
    for derivative, difference in [
        (copula.h1, copula.cdf(U + h, V) - copula.cdf(U - h, V)),
        (copula.h2, copula.cdf(U, V + h) - copula.cdf(U, V - h)),
        (copula.pdf, copula.h1(U, V + h) - copula.h1(U, V - h)),
        (copula.pdf, copula.h2(U + h, V) - copula.h2(U - h, V)),
    ]:
        np.testing.assert_allclose(derivative(U, V), difference / (2 * h), rtol=1e-6, atol=1e-8)


def test_h_inverses_round_trip(copula):
    np.testing.assert_allclose(copula.h1(U, copula.h1_inverse(U, V)), V, rtol=1e-9)
    np.testing.assert_allclose(copula.h2(copula.h2_inverse(U, V), V), U, rtol=1e-9)


def test_samples_match_the_cdf(any_copula):
    n, at = 40_000, GRID[4:-1:4]
    u, v = any_copula.sample(n, seed=2).T
    observed = (u <= at[:, None]).astype(float) @ (v <= at[:, None]).T / n
    expected = any_copula.cdf(at[:, None], at)
    assert np.all(np.abs(observed - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / n) + 1e-12)


def test_the_inverse_of_a_singular_copula_lies_on_its_curve():
    copula = cp.family("comonotone", fold="f2")(a=0.1, c=0.4)
    np.testing.assert_allclose(copula.h1_inverse(U, V), copula.curve(U)[1], atol=1e-12)


def test_score_kernels_agree_with_the_plain_ones(copula):
    a, b = special.ndtri([U, V])
    np.testing.assert_allclose(copula.logpdf_scores(a, b), copula.logpdf(U, V), atol=1e-8)
    np.testing.assert_allclose(special.ndtr(copula.h1_scores(a, b)), copula.h1(U, V), rtol=1e-9)
    np.testing.assert_allclose(special.ndtr(copula.h2_scores(a, b)), copula.h2(U, V), rtol=1e-9)


def test_score_kernels_hold_at_30_standard_deviations(copula):
    assert np.isfinite(copula.h1_scores(SCORES[:, None], SCORES)).all()
    # A user's map is known only as plain numbers, and a polyline can send a tail to an inner value of v,
    # which a double cannot resolve.
    z = SCORES / 10 if isinstance(copula.family.fold, tuple) else SCORES
    a = z[:, None]
    b = copula.h1_inverse_scores(a, z)
    np.testing.assert_allclose(copula.h1_scores(a, b), z + 0 * a, atol=1e-7)


@pytest.mark.parametrize(
    "copula",
    [
        cp.family("t")(rho=0.7, nu=4),
        cp.family("t")(rho=-0.9, nu=150),
        cp.family("clayton")(theta=3),
        cp.family("gumbel", rotation=90)(theta=3),
        cp.family("frank")(theta=-20),
        cp.family("tawn")(theta=3, psi1=0.5, psi2=1),
        cp.family("normal_mode", kappa=(2, 3))(theta=0.9),
        cp.family("gaussian", fold="f2")(rho=0.9, a=-0.2, c=0.55),
        cp.family("gumbel", fold="f1")(theta=3, c=1),
    ],
    ids=repr,
)
def test_the_density_is_the_jacobian_of_the_conditional_score_in_the_far_tails(copula):
    a, b, h = SCORES[:, None], SCORES, 1e-4
    z, slope = copula.h1_scores(a, b), (copula.h1_scores(a, b + h) - copula.h1_scores(a, b - h)) / (2 * h)
    # Between two far-apart modes the score is flat to within its rounding.
    implied = np.exp(copula.logpdf_scores(a, b) + (z**2 - b**2) / 2)
    np.testing.assert_allclose(implied, slope, rtol=1e-4, atol=1e-9)


def test_gaussian_kernels_are_the_closed_forms_at_any_score():
    copula, a, b = cp.family("gaussian")(rho=-0.6), np.array([-200.0, 1, 50]), np.array([90.0, -2, 60])
    joint = stats.multivariate_normal(cov=[[1, -0.6], [-0.6, 1]]).logpdf(np.c_[a, b])
    np.testing.assert_allclose(copula.logpdf_scores(a, b), joint - stats.norm.logpdf([a, b]).sum(axis=0))
    np.testing.assert_allclose(copula.h1_scores(a, b), (b + 0.6 * a) / 0.8, rtol=1e-14)
    np.testing.assert_allclose(copula.h1_inverse_scores(a, b), 0.8 * b - 0.6 * a, rtol=1e-14)


@pytest.mark.parametrize("nu", [0.5, 1, 2.5, 5.88, 40, 1e4])
def test_the_interpolated_t_quantile_inverts_scipys_cdf(nu):
    scores = np.linspace(-12, -1e-3, 500)
    with np.errstate(all="ignore"):
        x, _ = student.Quantile(nu)(Score(scores))
    np.testing.assert_allclose(special.stdtr(nu, x * np.sqrt(nu)), special.ndtr(scores), rtol=2e-12)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        (cp.family("gaussian"), {"rho": [-0.9, 0, 0.5]}),
        (cp.family("t"), {"rho": [-0.9, 0, 0.5], "nu": [2, 30, 2]}),
        (cp.family("frank"), {"theta": [-8, 0, 300]}),
        (cp.family("clayton", rotation=270), {"theta": [0, 1, 200]}),
        (cp.family("gumbel"), {"theta": [1, 2, 100]}),
        (cp.family("amh"), {"theta": [-1, 0, 1]}),
        (cp.family("tawn"), {"theta": [1, 2, 9], "psi1": [0.5, 0, 1], "psi2": [1, 0.5, 0.2]}),
        (cp.family("normal_mode", kappa=(2, 1)), {"theta": [-1, 0, 0.5]}),
        (cp.family("frank", fold="f3"), {"theta": [-3, 0, 9], "a": [0.45, 1, 2], "c": [0.34, 0, 3]}),
    ],
    ids=lambda value: str(value) if isinstance(value, cp.Family) else "",
)
@pytest.mark.parametrize("n", [50, 3000])
def test_arrays_of_parameters_act_as_a_loop_over_them(family, params, n):
    vectorized = family(**{name: np.c_[values] for name, values in params.items()})
    scalars = [family(**dict(zip(params, values, strict=True))) for values in zip(*params.values(), strict=True)]
    u, v = np.random.default_rng(3).random((2, n))
    for method in ("logpdf", "h1", "h2", "h1_inverse", "h2_inverse", "cdf"):
        expected = [getattr(each, method)(u, v) for each in scalars]
        np.testing.assert_allclose(getattr(vectorized, method)(u, v), expected, rtol=1e-9, atol=1e-10)
    draws = vectorized.sample(n, seed=4)
    assert draws.shape == (n, 3, 1, 2)
    for i, each in enumerate(scalars):
        assert stats.kstest(each.h1(*draws[:, i, 0].T), "uniform").pvalue > 1e-4


def test_a_missing_score_gives_nan_without_affecting_other_elements(copula):
    a, b = special.ndtri([U, V])
    for method in (copula.logpdf_scores, copula.h1_scores, copula.h1_inverse_scores):
        values = method(np.append(a, [np.nan, 1]), np.append(b, [1, np.nan]))
        assert np.isnan(values[-2:]).all()
        np.testing.assert_allclose(values[:-2], method(a, b), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("gaussian", {"rho": 0.6}),
        ("t", {"rho": -0.6, "nu": 4}),
        ("clayton", {"theta": 2}),
        ("gumbel", {"theta": 3}),
        ("frank", {"theta": -5}),
        ("tawn", {"psi1": 0.5, "psi2": 0.8, "theta": 3}),
    ],
)
def test_pyvinecopulib_agrees_away_from_the_tails(name, params):
    pv = pytest.importorskip("pyvinecopulib")
    kind = getattr(pv.BicopFamily, "student" if name == "t" else name)
    ours, peer = (
        cp.family(name)(**params),
        pv.Bicop(family=kind, parameters=np.c_[list(params.values())] * 1.0),
    )
    for method, peer_method in [("pdf", "pdf"), ("cdf", "cdf"), ("h1", "hfunc1"), ("h2_inverse", "hinv2")]:
        np.testing.assert_allclose(getattr(ours, method)(U, V), getattr(peer, peer_method)(np.c_[U, V]), atol=1e-7)
    assert ours.kendall_tau() == pytest.approx(peer.tau, abs=1e-6)


def test_a_family_survives_json_and_a_copula_survives_pickle(any_copula):
    family = any_copula.family
    if any(isinstance(stage, cp.CustomMap) for stage in family.stages):
        with pytest.raises(ValueError, match="cannot be stored"):
            family.to_dict()
        return
    assert {cp.Family.from_dict(json.loads(json.dumps(family.to_dict())))} == {family}
    np.testing.assert_array_equal(any_copula.cdf(U, V), pickle.loads(pickle.dumps(any_copula)).cdf(U, V))
