"""Stan's copula densities against a high-precision table, and their gradients against NumPy's."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from dcvar import copulas as cp
from dcvar.backend.sample import evaluate_log_density
from dcvar.model.copula import MAX_SCORE, CopulaSpec
from dcvar.parameterization.dependence import build_copula_family_data

HERE = Path(__file__).parent
BASES = ["gaussian", "t", "clayton", "gumbel", "frank", "amh", "fgm"]
FAMILIES = [
    *(cp.family(name, rotation=rotation) for name in BASES for rotation in (90, 180)),
    cp.family("clayton", rotation=270, transpose=True),
    cp.family("t", fixed={"nu": 2}),
    *(cp.family("normal_mode", kappa=kappa) for kappa in [(1, 1), (2, 1), (3, 4)]),
    cp.family("normal_mode", kappa=(2, 3), rotation=270, transpose=True),
    *(
        cp.family(name, fold=fold, **options)
        for name in ("frank", "gaussian", "clayton", "gumbel")
        for fold, options in [
            ("f1", {"rotation": 90}),
            ("f2", {"rotation": 270, "transpose": True}),
            ("f3", {}),
            ("f3", {"mirror": True}),
        ]
    ),
]


def evaluate_in_stan(spec, a, b, z, shape):
    """The rows' log densities, and the gradients in the normal scores a and b, in z and in the unconstrained shape."""
    a, b, z = np.broadcast_arrays(a, b, z)
    count = len(a)
    data = build_copula_family_data(spec)
    data |= {"pair_count": count, "copula_shape_center": shape, "copula_shape_scale": np.ones(len(shape))}
    point = {
        "normal_score_1": a,
        "normal_score_2": b,
        "z": z,
        "unconstrained_copula_shape": shape,
        "weights": np.ones(count),
    }
    gradient = evaluate_log_density(HERE / "kernels.stan", data, point)[1]
    *gradients, values = np.split(gradient, np.cumsum([count, count, count, len(shape)]))
    return values, gradients


def evaluate_in_numpy(spec, a, b, z, shape):
    constants = spec.constrain_constants(np.reshape(shape, (-1, 1)))
    return spec.compute_log_density(spec.build_copula(z, constants), a, b)


def estimate_derivative(function, step):
    """At 0, with an error of the order of step^4."""
    near, far = (function(h) - function(-h) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def read_reference_groups():
    groups = defaultdict(list)
    with (HERE.parent / "reference" / "copula_values.csv").open() as file:
        for row in csv.DictReader(file):
            if row["family"] not in ("tawn", "extended_normal_mode") and '"base": "t"' not in row["params"]:
                groups[row["family"], row["params"]].append([float(row[key]) for key in ("u", "v", "logpdf")])
    return [pytest.param(*key, np.array(rows).T, id=" ".join(key)) for key, rows in groups.items()]


@pytest.mark.parametrize(("name", "params", "rows"), read_reference_groups())
def test_densities_match_the_high_precision_table(name, params, rows):
    params = json.loads(params)
    structure = {"fold": params.pop("f", None), "kappa": params.pop("kappa", None)}
    fixed = {"nu": params.pop("nu")} if "nu" in params else None
    spec = CopulaSpec(cp.family(params.pop("base", name), fixed=fixed, **structure))
    with np.errstate(divide="ignore"):
        z = np.clip(spec.link.to_z(np.float64(params.pop(spec.parameter_name))), -60, 60)
    logits = special.logit(spec.shape_transform.to_box(params))
    shape = logits if len(logits) < 2 else [logits.mean(), np.diff(logits)[0] / 2]
    u, v, expected = rows
    values, gradients = evaluate_in_stan(spec, special.ndtri(u), special.ndtri(v), z, shape)
    # The points pass through their normal scores, which costs digits. The t's quantiles are interpolated,
    # least well below nu = 2, where no model goes.
    tolerance = 1e-10 if name != "t" else 1e-8 if fixed["nu"] >= 2 else 1e-7
    np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance)
    assert np.isfinite(np.concatenate(gradients)).all()


def assert_stan_agrees_with_numpy(spec, a, b, z, shape, rtol=1e-6):
    values, gradients = evaluate_in_stan(spec, a, b, z, shape)
    np.testing.assert_allclose(values, evaluate_in_numpy(spec, a, b, z, shape), rtol=1e-7, atol=1e-7)
    noise = 1e-7 * (1 + np.abs(values))
    shifted = [
        lambda h: evaluate_in_numpy(spec, a + h, b, z, shape),
        lambda h: evaluate_in_numpy(spec, a, b + h, z, shape),
        lambda h: evaluate_in_numpy(spec, a, b, z + h, shape),
    ]
    for name, actual, function in zip("abz", gradients, shifted, strict=False):
        expected = estimate_derivative(function, 1e-4)
        assert np.all(np.abs(actual - expected) <= rtol * np.abs(expected) + noise), name

    def compute_total(shape):
        return evaluate_in_numpy(spec, a, b, z, shape).sum()

    expected = [
        estimate_derivative(lambda h, axis=axis: compute_total(shape + h * axis), 1e-3) for axis in np.eye(len(shape))
    ]
    np.testing.assert_allclose(gradients[3], expected, rtol=rtol, atol=noise.sum())


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_values_and_gradients_agree_with_numpy_in_the_bulk(family):
    spec, rng = CopulaSpec.from_argument(family), np.random.default_rng(1)
    a, b, z = rng.normal(size=(3, 40))
    a[:2], b[1:3] = 0, 0  # where the kernels change from one tail to the other
    assert_stan_agrees_with_numpy(spec, a, b, z, rng.normal(size=len(spec.shape_transform.names)))


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_values_and_gradients_agree_with_numpy_in_the_tails(family):
    spec, scores = CopulaSpec.from_argument(family), [-30, -9, -5, 0.3, 4.5, 8.5, 30]
    a, b, z = (x.ravel() for x in np.meshgrid(scores, scores, [-2.0, 0.5, 2.5]))
    assert_stan_agrees_with_numpy(
        spec, a, b + 0.01, z, np.array([0.4, -0.7])[: len(spec.shape_transform.names)], rtol=1e-5
    )


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_values_and_gradients_agree_with_numpy_at_independence(family):
    spec = CopulaSpec.from_argument(family)
    a, b = np.random.default_rng(2).normal(0, 2, (2, 12))
    z = np.repeat([-17, -12, -8] if spec.link.positive else [0, 1e-12, -1e-7], 4).astype(float)
    assert_stan_agrees_with_numpy(spec, a, b, z, np.array([1.5, 0.5])[: len(spec.shape_transform.names)])


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_a_score_beyond_the_limit_is_read_as_the_limit(family):
    spec = CopulaSpec.from_argument(family)
    a, b, z = np.array([1e3, -70, 0.2, 50]), np.array([0.5, -60, 1e4, -50]), np.full(4, 0.7)
    shape = np.zeros(len(spec.shape_transform.names))
    values, gradients = evaluate_in_stan(spec, a, b, z, shape)
    limited = (np.clip(x, -MAX_SCORE, MAX_SCORE) for x in (a, b))
    np.testing.assert_allclose(values, evaluate_in_numpy(spec, *limited, z, shape), rtol=1e-7, atol=1e-7)
    assert np.isfinite(np.concatenate(gradients)).all()


@pytest.mark.parametrize("nu", [2.001, 3.3, 10, 47, 300, 5000])
def test_the_t_density_matches_scipy_for_any_nu(nu):
    a, b = np.random.default_rng(3).normal(0, 3, (2, 50))
    x = np.column_stack([np.sign(s) * stats.t.isf(stats.norm.sf(np.abs(s)), nu) for s in (a, b)])
    joint = stats.multivariate_t(shape=[[1, 0.6], [0.6, 1]], df=nu).logpdf(x)
    values, _ = evaluate_in_stan(CopulaSpec.from_argument("t"), a, b, np.arctanh(0.6), [np.log(nu - 2)])
    np.testing.assert_allclose(values, joint - stats.t.logpdf(x, nu).sum(axis=1), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("shape", [(-7, 0), (7, 0), (0, 7), (0, -7), (5, 5), (-5, 5)])
@pytest.mark.parametrize("fold", ["f2", "f3"])
def test_maps_agree_near_the_edges_of_their_box(fold, shape):
    a, b, z = np.random.default_rng(4).normal(size=(3, 20))
    assert_stan_agrees_with_numpy(
        CopulaSpec.from_argument(cp.family("gumbel", fold=fold)), a, b, z, np.array(shape, float), rtol=1e-4
    )
