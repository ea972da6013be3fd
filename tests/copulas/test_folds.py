import numpy as np
import pytest

from dcvar import copulas as cp
from dcvar.copulas.coordinates import MAPS

X = (np.arange(4000) + 0.5) / 4000
U, V = np.random.default_rng(1).random((2, 100))
VALID = [
    cp.F1(1.5),
    cp.F1(0.0),
    cp.F2(-0.16, 0.54),
    cp.F2(0.5, 0.5),
    cp.F3(0.45, 0.34),
    cp.F3(4.3, 5.0),
    cp.Polyline([(0, 0.6), (0.75, 1), (1, 1)]),
    cp.CustomMap(lambda v: (2 * v**2 + v + 2) / 5, lambda v: (4 * v + 1) / 5),
    cp.CustomMap(lambda v: np.minimum(np.maximum(7 / 8, (1 + v) / 2), v / 3 + 3 / 4)),
]


@pytest.mark.parametrize("fold", VALID, ids=lambda fold: type(fold).__name__)
def test_g_inverts_both_branches_and_preserves_the_uniform_distribution(fold):
    g = fold.g(X)
    np.testing.assert_allclose(fold.f(g) - g * (fold.fulcrum > X), X, atol=1e-12)
    np.testing.assert_allclose(np.sort(g), X, atol=2 / X.size)


def test_the_doubling_map_is_two_folds():
    copula = cp.family("comonotone", fold=cp.doubling_map())()
    np.testing.assert_allclose(copula.curve(X)[1], 2 * X % 1, atol=1e-12)


@pytest.mark.parametrize("knots", [(0.3, 0.4, 0.55, 0.65, 0.9), (0.4, 0.4, 0.4, 0.4, 1)])
def test_the_scarsini_venetoulias_function_is_three_folds(knots):
    height = 1 - knots[4] + knots[0]
    expected = np.interp(X, [0, *knots, 1], [0, height, 1, height, 1, height, 0])
    copula = cp.family("comonotone", fold=cp.scarsini_venetoulias(*knots))()
    np.testing.assert_allclose(copula.curve(X)[1], expected, atol=1e-12)


def test_a_composed_density_sums_the_base_over_the_preimages():
    folded = cp.family("clayton", fold=cp.doubling_map())(theta=2)
    np.testing.assert_allclose(folded.pdf(U, V), (folded.base.pdf(U, V / 2) + folded.base.pdf(U, (V + 1) / 2)) / 2)


@pytest.mark.parametrize(
    ("fold", "shape"), [("f1", {"c": 0.4}), ("f2", {"a": 0.2, "c": 0.44}), ("f3", {"a": 2, "c": 3})]
)
def test_a_negative_parameter_is_the_mirrored_positive_one(fold, shape):
    negative = cp.family("frank", fold=fold)(theta=-7, **shape)
    positive = negative.canonical()
    assert (positive.params["theta"], positive.family.mirror) == (7, fold == "f3")
    assert positive.turning_point == pytest.approx(negative.turning_point)
    np.testing.assert_allclose(positive.logpdf(U, V), negative.logpdf(U, V), atol=1e-12)
    result = cp.fit(negative.sample(1500, seed=2), positive.family)
    assert result.params["theta"] == pytest.approx(7, abs=4 * 0.35)  # its standard error is about 0.3
    assert result.copula.turning_point == pytest.approx(negative.turning_point, abs=0.06)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(("mirror", "transpose", "rho"), [(0, 0, 0.9999), (1, 1, 0.9999), (1, 0, -0.9999)])
def test_a_strong_fold_concentrates_on_its_curve(rotation, mirror, transpose, rho):
    family = cp.family("gaussian", fold="f2", mirror=mirror, rotation=rotation, transpose=transpose)
    copula = family(rho=rho, a=0.1, c=0.3)
    draws = copula.sample(500, seed=3)
    np.testing.assert_allclose(np.transpose(copula.curve(draws[:, transpose])), draws, atol=0.08)
    assert copula.curve(copula.turning_point)[1 - transpose] == pytest.approx(rotation // 180, abs=1e-12)


def test_the_coordinates_of_f3_give_valid_maps_up_to_the_slope_limit():
    fulcrum, coordinates = np.meshgrid(np.linspace(0.001, 0.999, 60), np.linspace(0, 1, 11))
    fold = cp.F3(*MAPS["f3"].to_parameters(fulcrum, coordinates))
    fold._validate_parameters()
    np.testing.assert_allclose(fold.fulcrum, fulcrum, rtol=1e-6)
    np.testing.assert_allclose((fold.f(1e-9) - fold.f(0))[-1] / 1e-9, 1, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cp.CustomMap(lambda v: v**2), "slope must stay in"),
        (lambda: cp.CustomMap(lambda v: v / 2), r"f\(1\) = 1"),
        (lambda: cp.CustomMap(lambda v: max(v, 0.5)), "take an array"),
        (lambda: cp.CustomMap(lambda v: (1 + v) / 2, lambda v: v), "not the derivative"),
        (lambda: cp.Polyline([(0, 0.9), (0.5, 0.6), (1, 1)]), "slope must stay in"),
        (lambda: cp.Polyline([(0.1, 0.5), (1, 1)]), "from v = 0"),
        (lambda: cp.F2(0.9, 0.9).g(0.5), "slope of f2"),
        (lambda: cp.scarsini_venetoulias(0.5, 0.4, 0.6, 0.7, 0.8), "beta <= gamma"),
        (lambda: cp.family("frank", fold="f3")(theta=1, a=0.5, c=0.01), "slope of f3"),
        (lambda: cp.family("frank", fold=["f1", "f2"]), "only one fold"),
        (lambda: cp.family("frank", fold=[cp.F1(1)] * 40), "number of folds"),
        (lambda: cp.fit((U, V), cp.family("fgm", fold="f1")), "not identified"),
        (lambda: cp.fit((U, V), cp.family("fgm", fold="f2")), "not identified"),
    ],
)
def test_a_map_that_cannot_fold_raises_an_error(make, message):
    with pytest.raises(ValueError, match=message):
        make()
