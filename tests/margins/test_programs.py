"""The Stan margins against SciPy, and the single-family programs against the mixed ones."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from margins import oracle
from support.programs import StanProblem

import dcvar as dv
from dcvar.data import read_series
from dcvar.margins import FAMILIES, resolve_margins
from dcvar.model.spec import DependenceSpec, MarginsSpec, ModelSpec
from dcvar.parameterization.continuous import ContinuousParameterization
from dcvar.parameterization.general_margins import build_general_margin_data
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.margin_transform import constrain_margin
from dcvar.parameterization.mean import build_mean_data

Z = 0.6
NON_NORMAL = [name for name in FAMILIES if name != "normal"]
SIGNED = [(name, sign) for name, family in FAMILIES.items() for sign in ((1, -1) if family.bounded else (1,))]
PAIRS = [tuple(zip(*pair, strict=True)) for pair in itertools.product(SIGNED, repeat=2)]
each_pair = pytest.mark.parametrize(("names", "directions"), PAIRS, ids=str)


def build_case(program, names, directions):
    """The problem, and a point at which the walks are flat and the residuals are the designs' first column."""
    is_time_varying = "_tv_" in program
    margins = resolve_margins(names, directions, 8 if is_time_varying else None)
    spec = ModelSpec(
        margins=MarginsSpec(by_state=(tuple(margins),), is_time_varying=is_time_varying),
        dependence=DependenceSpec(
            has_random_walk=program.startswith("dcvar"), state_count=2 if program.startswith("hmm") else 1
        ),
    )
    estimates = InitialEstimates(read_series(dv.simulate_dcvar(30, 0.5, seed=1).data, ["y1", "y2"]), spec.priors)
    problem = StanProblem(program, ContinuousParameterization(spec, estimates))
    data = problem.data
    # Two normal margins would otherwise get the compressed data of their own program.
    data |= build_mean_data(estimates.transitions, estimates.least_squares, spec.priors)
    data |= build_general_margin_data(spec, estimates)
    data |= {"mu_center": [0, 0], "phi_center": [0] * 4, "polytope_sharpness": [0, 0]}

    point = {"mu_raw": [0, 0], "phi_raw": [0] * 4, "margin_raw": np.zeros(data["margin_raw_count"])}
    if spec.dependence.is_switching:
        return problem, point | {"z": [0, Z], "A": [[0.9, 0.1], [0.2, 0.8]]}
    if spec.dependence.has_random_walk:
        walk_raw = np.zeros((data["N"], data["walk_count"]))
        return problem, point | {"walk_sd_raw": walk_raw[0], "walk_raw": walk_raw, "z_average": Z}
    return problem, point | {"z": Z}


def compute_expected_terms(margin, unconstrained_scale, unconstrained_shape, residuals):
    """The log density with its prior and a numerical Jacobian, and the normal scores."""
    steps = 1e-5 * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])
    points = np.array([unconstrained_scale, unconstrained_shape])[:, None] + steps
    values = np.array(constrain_margin(margin, *points, np.repeat(residuals[:, None], 5, axis=1))[:2])
    count = 2 if margin.shape_name else 1
    jacobian = np.linalg.det(((values[:, 1::2] - values[:, 2::2]) / 2e-5)[:count, :count])
    log_density, scores = oracle.evaluate_margin(margin, residuals, *values[:, 0])
    return log_density.sum() + oracle.compute_log_prior(margin.name, *values[:, 0]) + np.log(jacobian), scores


def assert_density_equals_scipys(problem, point):
    """Stan drops constants, so an ordinary case is compared with one that has far outliers."""
    differences = []
    for outliers, center in [((0, 0), [-1.5, -0.4, 0.3, -0.8]), ((30, -7), [-0.2, 0.1, -0.9, 1.4])]:
        designs = [problem.data[name].copy() for name in ("design_1", "design_2")]
        designs[0][[3, 9], 0] += outliers
        designs[1][[5, 9], 0] += outliers
        (log_density_1, scores_1), (log_density_2, scores_2) = (
            compute_expected_terms(margin, *center[d::2], designs[d][:, 0])
            for d, margin in enumerate(problem.spec.margins.flattened)
        )
        actual, gradient = problem.evaluate_log_density(
            point, design_1=designs[0], design_2=designs[1], margin_center=center
        )
        assert np.isfinite(gradient).all()
        expected = (
            log_density_1 + log_density_2 + oracle.compute_copula_log_density(scores_1, scores_2, np.tanh(Z)).sum()
        )
        differences.append(actual - expected)
    assert differences[0] == pytest.approx(differences[1], abs=1e-6 + 1e-9 * abs(expected))


@each_pair
def test_stans_density_equals_scipys_for_every_pair_and_direction(names, directions):
    has_own_program = names[0] == names[1] != "normal"
    program = f"constant_{names[0]}" if has_own_program else "constant_mixed"
    assert_density_equals_scipys(*build_case(program, names, directions))


@each_pair
def test_stans_density_equals_scipys_with_time_varying_scales_and_the_soft_barrier(names, directions):
    assert_density_equals_scipys(*build_case("dcvar_tv_mixed", names, directions))


@pytest.mark.parametrize("name", NON_NORMAL)
def test_gradients_in_the_scale_and_shape_match_finite_differences(name):
    problem, point = build_case("constant_mixed", (name, "normal"), (-1, 1))
    raw = np.linspace(0.3, 0.7, problem.data["margin_raw_count"])
    gradient = problem.evaluate_log_density(point | {"margin_raw": raw})[1][6:-1]
    up, down = (
        np.array([problem.evaluate_log_density(point | {"margin_raw": x})[0] for x in raw + step])
        for step in (1e-4 * np.eye(len(raw)), -1e-4 * np.eye(len(raw)))
    )
    np.testing.assert_allclose(gradient, (up - down) / 2e-4, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["dcvar", "hmm"])
@pytest.mark.parametrize("name", NON_NORMAL)
def test_a_single_family_program_equals_the_mixed_one(name, model):
    problem, point = build_case(f"{model}_{name}", (name, name), (1, -1))
    actual = problem.evaluate_log_density(point)
    expected = replace(problem, program=f"{model}_mixed").evaluate_log_density(point, **problem.data)
    assert actual[0] == pytest.approx(expected[0], abs=1e-9)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-9)
