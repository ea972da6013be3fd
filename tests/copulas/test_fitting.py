import pickle

import numpy as np
import pytest
from scipy import optimize, signal, stats

from dcvar import copulas as cp
from dcvar.copulas.result import get_search
from dcvar.errors import DataWarning

MODE = cp.family("normal_mode", kappa=(2, 1))
FOLD = cp.family("frank", fold="f2")


@pytest.mark.parametrize("ties", ["average", "max"])
def test_pseudo_observations_are_scipys_ranks(ties):
    data = np.random.default_rng(1).normal(size=(200, 3)).round(1)
    np.testing.assert_array_equal(cp.pseudo_observations(data, ties=ties), stats.rankdata(data, ties, axis=0) / 201)


def test_random_ties_keep_the_order_and_follow_the_seed():
    data = np.random.default_rng(1).normal(size=(200, 2)).round(1)
    first, again, other = (cp.pseudo_observations(data, ties="random", seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(np.sort(first[:, 0]), np.arange(1, 201) / 201)
    assert np.diff(data[first[:, 0].argsort(), 0]).min() == 0
    assert (first == again).all()
    assert (first != other).any()


def test_the_fit_reaches_the_maximum_that_scipy_finds_from_the_truth(copula):
    data = cp.pseudo_observations(copula.sample(400, seed=2))
    copula = copula.canonical()
    result, names = cp.fit(data, copula.family), list(copula.params)

    def compute_loss(values):
        try:
            return -copula.family(**dict(zip(names, values, strict=True))).logpdf(*data.T).sum()
        except ValueError:
            return 1e9

    assert result.loglik == pytest.approx(-compute_loss(result.params.values()), abs=1e-9)
    if names:
        best = optimize.minimize(compute_loss, list(copula.params.values()), method="Nelder-Mead")
        assert result.loglik > -best.fun - 1e-3


def test_a_long_table_gets_the_maximum_of_all_its_rows():
    data = cp.pseudo_observations(cp.family("gumbel")(theta=2).sample(20_000, seed=3))
    best = optimize.minimize_scalar(lambda theta: -cp.family("gumbel")(theta=theta).logpdf(*data.T).sum(), (1.9, 2.1))
    assert cp.fit(data, "gumbel").params["theta"] == pytest.approx(best.x, abs=1e-6)


def test_the_gaussian_standard_error_is_the_known_efficient_one():
    result = cp.fit(cp.family("gaussian")(rho=0.6).sample(40_000, seed=4), "gaussian")
    assert result.se["rho"] == pytest.approx((1 - 0.6**2) / 200, rel=0.03)


@pytest.mark.parametrize(
    ("copula", "replicates"),
    [(cp.family("clayton")(theta=2), 400), (MODE(theta=0.6), 400), (FOLD(theta=9, a=-0.16, c=0.54), 100)],
    ids=repr,
)
def test_standard_errors_match_the_sd_of_repeated_fits(copula, replicates):
    rng = np.random.default_rng(5)
    fits = [cp.fit(copula.sample(500, rng), copula.family, block_length=1) for _ in range(replicates)]
    for name in copula.params:
        sampling_sd, reported = np.std([f.params[name] for f in fits]), np.nanmean([f.se[name] for f in fits])
        assert reported == pytest.approx(sampling_sd, rel=4 / np.sqrt(2 * replicates))


def simulate_persistent_pair(rng, n=600):
    shocks = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n + 50)
    return signal.lfilter([1], [1, -0.8], shocks, axis=0)[50:]


def test_serially_dependent_rows_get_errors_that_match_the_sd_of_repeated_fits():
    rng = np.random.default_rng(6)
    fits = [cp.fit(simulate_persistent_pair(rng), "gaussian") for _ in range(200)]
    sampling_sd = np.std([f.params["rho"] for f in fits])
    assert min(f.block_length for f in fits) > 10
    # The SD has a Monte Carlo error of 5%, and a block bootstrap runs about 10% low.
    assert np.mean([f.se["rho"] for f in fits[:15]]) == pytest.approx(sampling_sd, rel=0.25)
    assert cp.fit(simulate_persistent_pair(rng), "gaussian", block_length=1).se["rho"] < 0.6 * sampling_sd


def test_sorting_a_table_does_not_make_it_a_time_series():
    data = cp.family("frank")(theta=5).sample(300, seed=7)
    assert cp.fit(data[data[:, 1].argsort()], "frank").se == pytest.approx(cp.fit(data, "frank").se)


def test_an_estimate_on_a_boundary_is_flagged_and_has_no_interval():
    data = cp.family("gaussian")(rho=-0.8).sample(300, seed=8)
    for name, bound in [("clayton", 0), ("gumbel", 1), ("fgm", -1)]:
        result = cp.compare(data, name).fit.iloc[0]
        assert (result.params["theta"], result.on_boundary) == (bound, ("theta",))
        assert result.summary()[["se", "lower", "upper"]].isna().all(axis=None)
        assert "boundary" in repr(result)
    row = cp.fit(data, "gaussian").summary().loc["rho"]
    assert not row.on_boundary
    assert row.upper - row.estimate == pytest.approx(1.959964 * row.se)


def compute_cic_by_refitting(data, result, variant, ties):
    n, search, total = len(data), get_search(result.family), 0
    for i in range(n):
        rest = np.delete(data, i, axis=0)
        if variant == "rerank":
            points, at = stats.rankdata(rest, ties, axis=0) / n, ((rest <= data[i]).sum(axis=0) + 0.5) / n
        else:
            points = np.delete(stats.rankdata(data, ties, axis=0), i, axis=0) / (n + 1)
            at = np.maximum((rest <= data[i]).sum(axis=0), 1) / n

        def compute_loss(x, points=points):
            return -result.family(**search.to_parameters(x)).logpdf(*points.T).sum()

        bounds, options = np.c_[search.low, search.high], {"ftol": 1e-14, "gtol": 1e-8}
        x = optimize.minimize(compute_loss, result.coordinates, jac="3-point", bounds=bounds, options=options).x
        total += result.family(**search.to_parameters(x)).logpdf(*at)
    return total / n


@pytest.mark.parametrize(
    ("truth", "family", "n", "variant", "ties"),
    [
        (cp.family("frank")(theta=4), "frank", 150, "rerank", None),
        (cp.family("frank")(theta=4), "frank", 150, "fukumoto", "average"),
        (cp.family("clayton")(theta=2), "clayton", 150, "rerank", "average"),
        (cp.family("gumbel")(theta=2), "gumbel", 150, "rerank", "max"),
        (cp.family("gumbel")(theta=2), "gumbel", 15, "rerank", None),
        (cp.family("gaussian")(rho=-0.5), "clayton", 60, "rerank", None),
        (MODE(theta=1), MODE, 100, "rerank", "average"),
        (cp.family("t")(rho=0.5, nu=3), "t", 100, "fukumoto", None),
        (FOLD(theta=9, a=-0.1, c=0.5), FOLD, 120, "rerank", "average"),
        (cp.family("normal_mode", kappa=(1, 1, 2))(theta=0.5), None, 60, "rerank", None),
    ],
    ids=lambda value: str(getattr(value, "family", value)),
)
def test_fast_cic_equals_refitting_without_each_row(truth, family, n, variant, ties):
    data = truth.sample(n, seed=9).round(2 if ties else 15)
    result = cp.compare(data, family or truth.family, ties=ties or "average").fit.item()
    assert result.cic(variant) == pytest.approx(
        compute_cic_by_refitting(data, result, variant, ties or "average"), abs=1e-7
    )


@pytest.mark.parametrize("truth", [cp.family("frank")(theta=4), FOLD(theta=9, a=-0.1, c=0.5)], ids=repr)
def test_cic_refits_hardly_any_row_of_a_long_table(truth, monkeypatch):
    result, refits = cp.fit(truth.sample(2000, seed=10).round(3), truth.family), []
    search = get_search(truth.family)
    maximize_from = search.maximize_from

    def record_refit(*args):
        refits.append(args)
        return maximize_from(*args)

    monkeypatch.setattr(search, "maximize_from", record_refit)
    assert -2 * result.n * result.cic() == pytest.approx(result.aic, rel=0.02)
    assert len(refits) < 20


@pytest.mark.parametrize("family", [MODE, cp.family("normal_mode", kappa=(2, 1, 1))], ids=str)
@pytest.mark.parametrize("digits", [2, 15])
def test_cvm_equals_the_sum_over_all_pairs(family, digits):
    data = family(theta=0.7).sample(257, seed=11).round(digits)
    result, u = cp.fit(data, family), cp.pseudo_observations(data)
    empirical = (u[None] <= u[:, None]).all(axis=2).mean(axis=1)
    assert result.cvm() == pytest.approx(((result.copula.cdf(*u.T) - empirical) ** 2).sum(), rel=1e-12)


def test_cvm_p_values_are_uniform_under_the_model_even_with_ties_and_small_otherwise():
    rng, truth = np.random.default_rng(12), cp.family("clayton")(theta=2)
    p = [cp.fit(truth.sample(100, rng).round(2), "clayton", block_length=1).cvm_pvalue(19, seed=rng) for _ in range(60)]
    assert np.mean(p) == pytest.approx(0.525, abs=4 * np.sqrt(1 / 12 / 60))
    assert cp.fit(truth.sample(400, rng), "gumbel").cvm_pvalue(99, seed=1) == 0.01
    with pytest.warns(DataWarning, match="serially dependent"):
        cp.fit(simulate_persistent_pair(rng), "gaussian").cvm_pvalue(2)


def test_compare_finds_an_inverted_u_in_the_first_variable():
    truth = cp.family("frank", fold="f1", rotation=270, transpose=True)(theta=10, c=0.5)
    table = cp.compare(truth.sample(600, seed=13))
    best = table.iloc[0]
    assert table.adjusted_bic.is_monotonic_increasing
    assert table.index.is_unique
    assert (best.fit.family.flips[1], best.fit.family.transpose, best.monotone) == (True, True, False)
    assert best.turning_point == pytest.approx(1 / 3, abs=0.05)
    assert table[table.monotone].delta.min() > 50


def test_compare_finds_mode_numbers():
    table = cp.compare(cp.family("normal_mode", kappa=(2, 3))(theta=-0.9).sample(500, seed=14))
    assert table.index[0] == "normal_mode (2,3)"


def test_compare_ranks_given_families_by_the_requested_criterion():
    data = cp.family("clayton")(theta=3).sample(300, seed=15)
    table = cp.compare(data, ["gumbel", "independence", "clayton", cp.family("clayton")], by="cic", cvm=True)
    assert table.index.tolist() == ["clayton", "gumbel", "independence"]
    assert table.cic.tolist() == [cp.fit(data, name).cic() for name in table.index]
    assert table.cvm.is_monotonic_increasing


def test_a_fit_survives_pickle():
    result = cp.fit(FOLD(theta=9, a=0, c=0.5).sample(200, seed=16), FOLD)
    assert pickle.loads(pickle.dumps(result)).se == result.se
