"""The NumPy margins against SciPy."""

import numpy as np
import pytest
from margins import oracle
from scipy import integrate, stats

import dcvar as dv
from dcvar.margins import FAMILIES, Margin

CASES = [
    (Margin("normal"), np.nan),
    *((Margin("exponential", s, k), np.nan) for s in (1, -1) for k in (None, 8.0)),
    *((Margin("gamma", s, k), a) for s, k in ((1, None), (-1, 8.0)) for a in (0.4, 2.3, 300)),
    *((Margin("skew_normal"), delta) for delta in (-0.9, 0, 0.02, 0.6, 0.98, 0.99999)),
    *((Margin("student_t"), nu) for nu in (2.01, 4.5, 400)),
]
each_margin = pytest.mark.parametrize(("margin", "shape"), CASES, ids=str)


@each_margin
def test_density_and_score_equal_scipys_out_to_thirty_sds(margin, shape):
    extreme = margin.sd(0.7, shape) * np.array([-30, -8, -2, 2, 8, 30])
    innovations = np.r_[margin.from_score(np.linspace(-3.5, 3.5, 15), 0.7, shape), extreme]
    log_density = margin.log_density(innovations, 0.7, shape)
    is_in_support = log_density > -1e5
    expected = oracle.evaluate_margin(margin, innovations[is_in_support], 0.7, shape)
    assert is_in_support.sum() >= 18
    np.testing.assert_allclose(log_density[is_in_support], expected[0], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(
        margin.to_score(innovations[is_in_support], 0.7, shape), expected[1], rtol=2e-8, atol=2e-8
    )


@each_margin
def test_from_score_inverts_score(margin, shape):
    scores = np.linspace(-3, 3, 41) if margin.bounded else np.linspace(-6, 6, 41)
    np.testing.assert_allclose(margin.to_score(margin.from_score(scores, 0.7, shape), 0.7, shape), scores, atol=1e-6)


@each_margin
def test_extreme_scores_give_finite_increasing_innovations(margin, shape):
    innovations = margin.from_score([-40, -20, -9, 0, 9, 20, 40], 0.7, shape)
    assert np.isfinite(innovations).all()
    assert (np.diff(innovations) > -1e-9).all()


@pytest.mark.parametrize("scale", [0.05, 1.3])
@pytest.mark.parametrize(("margin", "shape"), [case for case in CASES if case[0].barrier], ids=str)
def test_the_soft_barriers_mean_and_sd_match_quadrature(margin, shape, scale):
    distribution, k = oracle.build_distribution(margin.name, scale, shape), margin.barrier

    def compute_moment(power):
        def compute_integrand(u):
            x = distribution.ppf(u)
            return (margin.direction * (x + np.log(-np.expm1(-k * x)) / k - distribution.mean())) ** power

        return integrate.tanhsinh(compute_integrand, 1e-15, 1 - 1e-15, atol=1e-10).integral

    assert margin.mean(scale, shape) == pytest.approx(compute_moment(1), abs=1e-6)
    assert margin.sd(scale, shape) == pytest.approx(np.sqrt(compute_moment(2) - compute_moment(1) ** 2), rel=1e-5)


@pytest.mark.parametrize(("margin", "shape"), [case for case in CASES if not case[0].barrier], ids=str)
def test_other_margins_have_mean_zero_and_scipys_sd(margin, shape):
    assert margin.mean(0.7, shape) == 0
    assert margin.sd(0.7, shape) == pytest.approx(oracle.build_distribution(margin.name, 0.7, shape).std())


@each_margin
def test_scale_from_sd_inverts_sd(margin, shape):
    sd = np.array([0.5, 2, 1e5])
    np.testing.assert_allclose(margin.sd(margin.scale_from_sd(sd, shape), shape), sd, rtol=1e-4)


def test_an_sd_below_the_soft_barriers_minimum_is_refused():
    with pytest.raises(dv.DataError, match=r"cannot fall below 0\.16.*Raise tv_sigma_k"):
        Margin("exponential", 1, 8.0).scale_from_sd(0.1)


def test_a_point_beyond_a_hard_bound_is_impossible_but_has_a_finite_score():
    margin = Margin("gamma", -1)
    assert margin.log_density(3.0, 1.0, 4.0) == -np.inf
    assert 10 < margin.to_score(3.0, 1.0, 4.0) < np.inf


@pytest.mark.parametrize("shape_axes", [(7,), (3, 1, 7), (5, 1), (3, 5, 7)])
def test_shapes_broadcast_along_any_axes(shape_axes):
    rng, margin = np.random.default_rng(0), Margin("student_t")
    innovations, nu = rng.normal(size=(3, 5, 7)), rng.uniform(2, 20, shape_axes)
    np.testing.assert_allclose(
        margin.to_score(innovations, 1, nu), stats.norm.ppf(stats.t.cdf(innovations, nu)), atol=2e-8
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_missing_and_empty_input_passes_through(name):
    margin, shape = Margin(name), oracle.SHAPES[name]
    for method in (margin.log_density, margin.to_score, margin.from_score):
        assert list(np.isnan(method(np.array([0.1, np.nan]), 1, shape))) == [False, True]
        assert method(np.empty((0, 3)), 1, np.full(3, shape)).shape == (0, 3)


@pytest.mark.parametrize("name", FAMILIES)
def test_prior_draws_follow_the_prior_density(name):
    scale, shape = Margin(name).draw_prior(np.random.default_rng(0), 20_000, dv.Priors())
    lower, upper = {"gamma": (0, 15), "skew_normal": (-1, 1), "student_t": (2, 200)}.get(name, (0, 1))
    midpoints = (np.arange(600) + 0.5) / 600
    scales, shapes = np.meshgrid(Margin(name).scale_floor + 15 * midpoints, lower + (upper - lower) * midpoints)
    weights = np.exp(oracle.compute_log_prior(name, scales, shapes))
    for draws, grid in [(scale, scales)] + ([] if shape is None else [(shape, shapes)]):
        assert abs(draws.mean() - np.average(grid, weights=weights)) < 4 * stats.sem(draws)
