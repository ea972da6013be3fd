"""The Gaussian and t copulas of more than two variables."""

import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
from scipy import optimize, signal, stats
from statsmodels.distributions.copula.api import GaussianCopula, StudentTCopula

from dcvar import copulas as cp
from dcvar.copulas.matrix_search import MatrixSearch
from dcvar.copulas.probability import ExactProbability
from dcvar.errors import DataError

RHO = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]])
PAIRS = np.triu_indices(3, 1)
NAMES = ["a", "b", "c"]
GAUSSIAN = cp.family("gaussian", dimension=3)(rho=RHO)
STUDENT = cp.family("t", dimension=3)(rho=RHO, nu=4.5)
POINTS = np.random.default_rng(0).random((40, 3))
TABLE = pd.DataFrame(STUDENT.sample(300, seed=1), columns=NAMES)
each_copula = pytest.mark.parametrize("copula", [GAUSSIAN, STUDENT], ids=["gaussian", "t"])


def compute_reference_logpdf(points, estimates):
    rho = np.eye(3)
    rho[PAIRS] = rho.T[PAIRS] = estimates[:3]
    reference = StudentTCopula(rho, df=estimates[3], k_dim=3) if len(estimates) > 3 else GaussianCopula(rho, k_dim=3)
    return reference.logpdf(points)


def get_true_values(copula):
    rho, *shapes = copula.params.values()
    return np.append(rho[np.triu_indices(len(rho), 1)], shapes)


@each_copula
@pytest.mark.parametrize("row_count", [1, 40, 9000])
def test_the_density_matches_statsmodels(copula, row_count):
    points = np.random.default_rng(2).random((row_count, 3))
    expected = compute_reference_logpdf(points, get_true_values(copula))
    np.testing.assert_allclose(copula.logpdf(*points.T), expected, atol=1e-9)


def test_the_gaussian_density_matches_a_vine_of_partial_correlations():
    def build_pair(rho):
        return pv.Bicop(family=pv.BicopFamily.gaussian, parameters=np.array([[rho]]))

    partial = (RHO[0, 2] - RHO[0, 1] * RHO[1, 2]) / np.sqrt((1 - RHO[0, 1] ** 2) * (1 - RHO[1, 2] ** 2))
    first, second = build_pair(RHO[0, 1]), build_pair(RHO[1, 2])
    conditionals = np.column_stack([first.hfunc2(POINTS[:, :2]), second.hfunc1(POINTS[:, 1:])])
    expected = first.pdf(POINTS[:, :2]) * second.pdf(POINTS[:, 1:]) * build_pair(partial).pdf(conditionals)
    np.testing.assert_allclose(GAUSSIAN.pdf(*POINTS.T), expected, rtol=1e-8)


@each_copula
def test_points_broadcast(copula):
    grid = copula.logpdf(POINTS[:, :1], POINTS[:, 1], 0.3)
    assert grid[3, 5] == pytest.approx(copula.logpdf(POINTS[3, 0], POINTS[5, 1], 0.3))


@each_copula
def test_the_density_is_finite_in_the_far_tails(copula):
    assert np.isfinite([copula.logpdf(0, 1, 0.5), copula.logpdf_scores(45, -45, 0)]).all()


@each_copula
def test_the_cdf_at_the_medians_is_the_orthant_probability(copula):
    expected = 1 / 8 + np.arcsin(RHO[PAIRS]).sum() / (4 * np.pi)
    assert copula.cdf(0.5, 0.5, 0.5) == pytest.approx(expected, abs=1e-4)


@each_copula
def test_the_cdf_with_one_variable_at_one_is_the_bivariate_cdf(copula):
    pair = cp.family(copula.family.name)(**copula.params | {"rho": RHO[0, 2]})
    u, v = np.append(POINTS[:5, :2], [[0, 0.5], [1, 1]], axis=0).T
    np.testing.assert_allclose(copula.cdf(u, 1, v), pair.cdf(u, v), atol=1e-4)


@pytest.mark.parametrize("copula", [GAUSSIAN, STUDENT, cp.family("independence", dimension=3)()], ids=repr)
def test_samples_follow_the_cdf(copula):
    draws = copula.sample(50_000, seed=3)
    expected = copula.cdf(*POINTS[:6].T)
    frequencies = (draws[:, None] <= POINTS[:6]).all(axis=-1).mean(axis=0)
    assert (np.abs(frequencies - expected) < 4 * np.sqrt(expected * (1 - expected) / len(draws))).all()


@each_copula
def test_the_estimate_maximizes_the_reference_likelihood(copula):
    points = stats.rankdata(TABLE, axis=0) / (len(TABLE) + 1)
    expected = optimize.minimize(
        lambda x: -compute_reference_logpdf(points, x).sum(), get_true_values(copula), method="Nelder-Mead"
    )
    result = cp.fit(TABLE, copula.family)
    assert result.loglik == pytest.approx(-expected.fun, abs=1e-4)
    np.testing.assert_allclose(list(result.params.values()), expected.x, atol=1e-3)


@each_copula
def test_the_derivatives_match_finite_differences(copula):
    search = MatrixSearch(copula.family)
    points = tuple(map(ExactProbability, POINTS.T))
    x = np.append(RHO[PAIRS], 0.2)[: search.parameter_count]
    steps = 1e-4 * np.eye(x.size)
    log_densities = [search.compute_log_densities(x + sign * steps, points) for sign in (1, -1)]
    np.testing.assert_allclose(search.compute_scores(x, points).T, np.subtract(*log_densities) / 2e-4, atol=1e-4)
    differences = [search.compute_scores(x + step, points) - search.compute_scores(x - step, points) for step in steps]
    np.testing.assert_allclose(search.compute_hessian(x, points), np.mean(differences, axis=1) / 2e-4, atol=1e-4)


def test_gaussian_standard_errors_match_the_asymptotic_formula():
    # Klaassen and Wellner: from ranks, each correlation has the variance (1 - rho^2)^2 / n.
    result = cp.fit(GAUSSIAN.sample(20_000, seed=4), GAUSSIAN.family)
    np.testing.assert_allclose(list(result.se.values()), (1 - RHO[PAIRS] ** 2) / np.sqrt(20_000), rtol=0.05)


def test_t_standard_errors_match_the_sampling_distribution():
    fits = [cp.fit(STUDENT.sample(1500, seed=seed), STUDENT.family, block_length=1) for seed in range(60)]
    errors = np.array([list(result.params.values()) for result in fits]) - get_true_values(STUDENT)
    z = errors / [list(result.se.values()) for result in fits]
    np.testing.assert_allclose(np.sqrt(np.square(z).mean(axis=0)), 1, atol=3.5 / np.sqrt(2 * len(fits)))


@pytest.mark.parametrize("decay", [0.5, 0.999])
def test_twelve_variables_are_recovered(decay):
    copula = cp.family("t", dimension=12)(rho=decay ** np.abs(np.subtract.outer(range(12), range(12))), nu=5)
    summary = cp.fit(copula.sample(1500, seed=5), copula.family).summary()
    assert (np.abs(summary.estimate - get_true_values(copula)) < 4 * summary.se).all()


def test_estimates_are_labelled_by_the_columns():
    result = cp.fit(TABLE, "t", vars=["c", "a", "b"])
    labels = ["rho[c,a]", "rho[c,b]", "rho[a,b]", "nu"]
    assert list(result.summary().index) == list(result.bootstrap(2, seed=0)) == labels
    assert result.correlation.loc["b", "a"] == result.params["rho[a,b]"]
    assert result.params["rho[a,b]"] == pytest.approx(cp.fit(TABLE, STUDENT.family).params["rho[a,b]"])


def test_a_fixed_nu_is_not_estimated():
    free = cp.fit(TABLE, STUDENT.family)
    fixed = cp.fit(TABLE, cp.family("t", dimension=3, fixed={"nu": free.params["nu"]}))
    assert fixed.params == pytest.approx({name: free.params[name] for name in list(free.params)[:3]}, abs=1e-5)


def test_a_zero_correlation_leaves_the_others_identified():
    copula = GAUSSIAN.family(rho=[[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]])
    assert cp.fit(copula.sample(200, seed=6), copula.family).unidentified == ()


@pytest.mark.parametrize("copula", [GAUSSIAN, STUDENT, cp.family("independence", dimension=3)()], ids=repr)
def test_compare_selects_the_true_family(copula):
    ranking = cp.compare(pd.DataFrame(copula.sample(800, seed=7), columns=NAMES), vars=NAMES)
    assert ranking.fit.iloc[0].family == copula.family
    assert sorted(ranking.k) == [0, 3, 4]


def test_serial_dependence_reduces_the_effective_sample_size_as_for_a_pair():
    series = signal.lfilter([1], [1, -0.7], np.random.default_rng(8).standard_normal((3000, 6)), axis=0)
    result = cp.fit(series, cp.family("gaussian", dimension=6))
    inflation = (1 + 0.7**2) / (1 - 0.7**2)
    assert result.n_effective == pytest.approx(3000 / inflation, rel=0.15)
    assert np.mean(list(result.se.values())) == pytest.approx(np.sqrt(inflation / 3000), rel=0.15)


def test_cic_equals_explicit_refits():
    data = TABLE.to_numpy()[:25]
    held_out = [
        cp.fit(np.delete(data, row, axis=0), GAUSSIAN.family, uniform=True).copula.logpdf(*data[row])
        for row in range(len(data))
    ]
    assert cp.fit(data, GAUSSIAN.family, uniform=True).cic() == pytest.approx(np.mean(held_out), abs=1e-5)


def test_a_family_converts_to_and_from_json():
    assert cp.Family.from_dict(STUDENT.family.to_dict()) == STUDENT.family


def test_dimension_two_is_the_bivariate_family():
    assert cp.family("t", dimension=2) == cp.family("t")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cp.family("clayton", dimension=3), "takes two variables, not 3"),
        (lambda: cp.family("t", dimension=51), "dimension"),
        (lambda: cp.family("t", dimension=3, fold="f1"), "need two variables"),
        (lambda: cp.family("gaussian", dimension=3, rotation=90), "need two variables"),
        (lambda: cp.family("normal_mode", dimension=3, kappa=(1, 1)), "kappa has 2"),
        (lambda: GAUSSIAN.family(rho=0.5), r"shape \(3, 3\)"),
        (lambda: GAUSSIAN.family(rho=np.triu(RHO)), "symmetric"),
        (lambda: GAUSSIAN.family(rho=2 * RHO), "unit diagonal"),
        (lambda: GAUSSIAN.family(rho=RHO * np.nan), "is nan"),
        (lambda: GAUSSIAN.family(rho=np.ones((3, 3))), "positive definite"),
        (lambda: STUDENT.family(rho=RHO, nu=[3, 4]), "nu must be a scalar"),
        (lambda: STUDENT.family(rho=RHO, nu=0), "nu of the t copula"),
        (lambda: STUDENT.cdf(0.5, 0.5), "has 3 variables"),
        (lambda: STUDENT.h1(0.5, 0.5), r"needs two variables.*rho\[i, j\]"),
        (STUDENT.kendall_tau, "needs two variables"),
        (STUDENT.plot, "needs two variables"),
        (lambda: cp.fit(TABLE, GAUSSIAN.family).plot(), "needs two variables"),
        (lambda: cp.fit(TABLE.assign(c=-TABLE.a), "t", vars=NAMES), r"\['a', 'c'\] are collinear"),
        (lambda: cp.fit(np.random.default_rng(9).random((11, 12)), cp.family("t", dimension=12)), "too few rows"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(DataError, match=message):
        call()
