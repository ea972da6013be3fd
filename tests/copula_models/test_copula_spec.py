"""Links, constant parameters, measures and messages: all that needs no Stan."""

import numpy as np
import pytest
from scipy import special, stats

import dcvar as dv
from dcvar import copulas as cp
from dcvar.copulas.definitions import FAMILIES
from dcvar.model.copula import CopulaSpec
from dcvar.model.copula_links import FOLDED_LINKS, LINKS
from dcvar.model.copula_measures import METHODS
from dcvar.model.copula_shapes import MAPS

PLAIN = [cp.family(name, kappa=(2, 1) if name == "normal_mode" else None) for name in LINKS]
FOLDED = [cp.family(name, fold="f2") for name in FOLDED_LINKS]
Z = np.linspace(-3, 3, 13)


def compute_base_tau(family):
    spec = CopulaSpec.from_argument(family)
    constants = spec.constrain_constants(np.zeros((len(spec.shape_transform.names), 1)))
    return spec.build_copula(Z, constants).base.kendall_tau()


@pytest.mark.parametrize("family", PLAIN + FOLDED, ids=str)
def test_the_inverse_link_inverts_the_link(family):
    spec = CopulaSpec.from_argument(family)
    np.testing.assert_allclose(spec.to_z(spec.to_parameter(Z)), Z, atol=1e-10)


def test_exactly_the_families_with_a_link_have_a_distinct_stan_code():
    codes = {name: definition.stan_code for name, definition in FAMILIES.items() if definition.stan_code}
    assert set(codes) == set(LINKS) >= set(FOLDED_LINKS)
    assert len(set(codes.values())) == len(codes)


@pytest.mark.parametrize("name", ["t", "frank"])
def test_a_signed_family_has_about_the_gaussian_tau_at_each_z(name):
    np.testing.assert_allclose(compute_base_tau(name), compute_base_tau("gaussian"), atol=0.02)


@pytest.mark.parametrize("family", ["clayton", "gumbel", *FOLDED], ids=str)
def test_the_positive_families_have_about_one_tau_at_each_z(family):
    np.testing.assert_allclose(compute_base_tau(family), np.exp(Z) / (2 + np.exp(Z)), atol=0.05)


def test_the_default_prior_distributes_a_positive_tau_like_the_magnitude_of_a_gaussian_one():
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    gaussian = CopulaSpec().compute_measure("kendall", special.ndtri((1 + levels) / 2), {})
    clayton = CopulaSpec.from_argument("clayton").compute_measure("kendall", special.ndtri(levels), {})
    np.testing.assert_allclose(clayton, gaussian, atol=0.12)


@pytest.mark.parametrize("fold", MAPS)
def test_every_point_of_the_box_is_a_valid_map_and_round_trips(fold):
    transform = MAPS[fold]
    box = np.random.default_rng(1).uniform(1e-4, 1 - 1e-4, (len(transform.names), 2000))
    values = dict(zip(transform.names, transform.from_box(*box), strict=True))
    cp.family("frank", fold=fold)(theta=1, **values)
    np.testing.assert_allclose(transform.to_box(values), box, atol=1e-7)


def test_the_box_of_f3_holds_every_valid_map():
    a, c = np.exp(np.random.default_rng(2).uniform(-4, 4, (2, 20000)))
    slope_at_1 = a / (1 + c)
    valid = (slope_at_1 <= 1) & (slope_at_1 * (c / (1 + c)) ** (a - 1) <= 1)
    box = np.array(MAPS["f3"].to_box({"a": a[valid], "c": c[valid]}))
    assert valid.sum() > 5000
    assert box.min() > 0
    assert box.max() <= 1
    np.testing.assert_allclose(MAPS["f3"].from_box(*box), [a[valid], c[valid]], rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "tolerance"),
    [
        *((family, 1e-5) for family in PLAIN if family.name != "t"),
        (cp.family("gumbel", rotation=270), 1e-5),
        (cp.family("t", fixed={"nu": 3}), 1e-3),
        pytest.param("t", 1e-3, marks=pytest.mark.slow),
        (cp.family("frank", fold="f1", rotation=270), 5e-3),
        (cp.family("clayton", fold="f2", transpose=True), 5e-3),
        (cp.family("gumbel", fold="f3", mirror=True), 5e-3),
    ],
    ids=str,
)
def test_interpolated_measures_match_quadrature(family, tolerance):
    spec, rng = CopulaSpec.from_argument(family), np.random.default_rng(3)
    constants = spec.constrain_constants(rng.normal(size=(len(spec.shape_transform.names), 6)))
    z = rng.uniform(-3, 3, (1, 2, 6))
    for measure, method in METHODS.items():
        expected = getattr(spec.build_copula(z, constants), method)()
        np.testing.assert_allclose(spec.compute_measure(measure, z, constants), expected, atol=tolerance)


@pytest.mark.parametrize("family", ["frank", "clayton", FOLDED[0]], ids=str)
def test_a_missing_z_has_a_missing_measure(family):
    spec = CopulaSpec.from_argument(family)
    constants = spec.validate_constants({"a": 0.1, "c": 0.5} if spec.family.fold else {})
    values = spec.compute_measure(None, np.array([[np.nan], [0.5]]), constants)
    assert np.isnan(values).ravel().tolist() == [True, False]


def test_the_default_measure_detects_dependence_that_tau_misses():
    spec = CopulaSpec.from_argument(cp.family("frank", fold="f1"))
    constants, z = spec.validate_constants({"c": 1}), spec.to_z([20])
    assert spec.compute_measure("kendall", z, constants) == pytest.approx(0, abs=1e-9)
    assert spec.compute_measure(None, z, constants) > 0.4


@pytest.mark.parametrize(
    "family",
    [
        "tawn",
        "independence",
        cp.family("t", fold="f1"),
        cp.family("amh", fold="f2"),
        cp.family("frank", fold=cp.F1(c=1.0)),
        cp.family("normal_mode", kappa=(1, 1, 1)),
        cp.family("extended_normal_mode", kappa=(1, 1), p=(2, 2)),
        cp.family("t", fixed={"nu": 1}),
    ],
    ids=str,
)
def test_other_families_are_sent_to_the_static_library(family):
    table = dv.simulate_dcvar(30, 0.3, seed=1).data
    with pytest.raises(dv.DataError, match="stays with the static library"):
        dv.dcvar(table, copula=family)


@pytest.mark.parametrize(
    ("parameter", "options", "message"),
    [
        (0.5, {"copula": "Claytn"}, "Did you mean 'clayton'"),
        (0.5, {"copula": cp.family("frank")(theta=2)}, r"pass this object's `\.family`"),
        (0.5, {"copula": "gumbel"}, r"theta of gumbel must be in \[1, inf\)"),
        (-3, {"copula": cp.family("frank", fold="f1"), "copula_params": {"c": 1}}, "mirror=True"),
        (0.5, {"copula": "t"}, "one number for nu"),
        (0.5, {"copula": "frank", "copula_params": {"theta": 1}}, "takes nothing"),
        (3, {"copula": cp.family("frank", fold="f2"), "copula_params": {"a": 0.9, "c": 0.9}}, "slope"),
    ],
)
def test_bad_simulation_settings_name_their_cause(parameter, options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.simulate_dcvar(30, parameter, **options)


def simulate_innovations(n, parameter, family, **params):
    options = {"copula": family, "copula_params": params, "Phi": np.zeros((2, 2))}
    return dv.simulate_dcvar(n + 1, parameter, seed=1, **options).Y[1:]


def test_the_simulator_follows_the_path_of_the_parameter():
    draws = simulate_innovations(8000, np.repeat([0.5, 6], 4000), cp.family("clayton", rotation=90))
    taus = [stats.kendalltau(*half.T).statistic for half in np.split(draws, 2)]
    np.testing.assert_allclose(taus, [-0.2, -0.75], atol=4 * np.sqrt(4 / 9 / 4000))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("kind", ["fold", "mirrored", (2, 1), (1, 2)], ids=str)
def test_the_description_of_a_shape_matches_simulated_innovations(kind, transpose, rotation):
    orientation = {"rotation": rotation, "transpose": transpose}
    if isinstance(kind, tuple):
        family, parameter, params = cp.family("normal_mode", kappa=kind, **orientation), -0.95, {}
    else:
        family = cp.family("frank", fold="f1", mirror=kind == "mirrored", **orientation)
        parameter, params = 40, {"c": 0.5}
    spec = CopulaSpec.from_argument(family)
    constants = spec.validate_constants(params)
    description = spec.describe_shape(constants, ("y1", "y2"))
    ranks = special.ndtr(simulate_innovations(1000, parameter, family, **params))
    predictor, response = ranks.T if description.startswith("The innovation of y2") else ranks.T[::-1]
    is_inverted = "is an inverted U" in description or "where theta is positive" in description
    distance = np.abs(predictor - spec.compute_turning_point(constants))
    assert np.corrcoef(distance, response)[0, 1] * (-1 if is_inverted else 1) > (0.8 if params else 0.3)
