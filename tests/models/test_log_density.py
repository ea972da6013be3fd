"""Each program's log density against a plain scalar program, and that against the NumPy terms."""

from dataclasses import replace

import numpy as np
import pytest
from support.cases import FITTERS, make_table_with_gaps
from support.plain import PLAIN, build_plain_data, build_plain_parameters
from support.programs import build_problem, capture_problem, compute_numpy_log_likelihood, list_cases
from support.stan_points import STEP, draw_points, perturb_point

import dcvar as dv
from dcvar.backend.programs import list_program_names
from dcvar.backend.sample import evaluate_log_density
from dcvar.model.copula import CopulaSpec
from dcvar.parameterization.dependence import build_copula_family_data
from dcvar.parameterization.initial_estimates import InitialEstimates

SKEWED = {"skew_direction": [1, -1]}
CASES = {
    "constant": (dv.dcvar_constant, {}),
    "constant with trend": (dv.dcvar_constant, {"trend": True, "mean_covariates": ["x"]}),
    "constant, scales": (dv.dcvar_constant, {"tv_sigma": True}),
    "walk": (dv.dcvar, {}),
    "walk, scales": (dv.dcvar, {"tv_sigma": True}),
    "walk, coefficients": (dv.dcvar, {"tv_phi": ["phi11", "phi21"], "mean_covariates": ["x"]}),
    "walk, everything": (dv.dcvar, {"tv_phi": True, "tv_sigma": True, "trend": True}),
    "covariates": (dv.dcvar_covariate, {"covariates": ["x", "w"], "drift": False}),
    "covariates, drift": (dv.dcvar_covariate, {"covariates": ["w"], "zero_init_eta": False}),
    "covariates, late drift": (dv.dcvar_covariate, {"covariates": ["w"], "standardize_covariates": False}),
    "two states": (dv.dcvar_hmm, {}),
    "three states": (dv.dcvar_hmm, {"K": 3}),
    "two states, scales": (dv.dcvar_hmm, {"tv_sigma": True}),
    "switching": (dv.dcvar_hmm, {"switch": True, "mean_covariates": ["x"]}),
    "switching, scales": (dv.dcvar_hmm, {"K": 3, "switch": ["rho", "ar"], "tv_sigma": True}),
    "walk, everything, mixed": (
        dv.dcvar,
        {"tv_phi": True, "tv_sigma": True, "margins": ["student_t", "exponential"], **SKEWED},
    ),
}
SLOW_CASES = {
    "walk, coefficients, mixed": (dv.dcvar, {"tv_phi": "ar", "margins": ["gamma", "normal"], **SKEWED}),
    "switching, mixed": (dv.dcvar_hmm, {"switch": True, "margins": ["gamma", "student_t"], **SKEWED}),
    "switching families": (
        dv.dcvar_hmm,
        {"margins": [["normal", "exponential"], ["skew_normal", "student_t"]], "tv_sigma": True, **SKEWED},
    ),
}
SLOW_CASES |= {
    f"{model}, {margins}": (fitter, {"margins": margins, **SKEWED})
    for model, fitter in FITTERS.items()
    for margins in ("exponential", "gamma", "skew_normal", "student_t")
}
MIXED_CASES = {
    "constant_mixed": (dv.dcvar_constant, {"margins": ["exponential", "skew_normal"], **SKEWED}),
    "dcvar_mixed": (dv.dcvar, {"margins": ["student_t", "gamma"], **SKEWED}),
    "hmm_mixed": (dv.dcvar_hmm, {"margins": ["gamma", "skew_normal"], **SKEWED}),
    "constant_tv_mixed": (dv.dcvar_constant, {"tv_sigma": True, "margins": ["skew_normal", "gamma"], **SKEWED}),
    "hmm_tv_mixed": (dv.dcvar_hmm, {"tv_sigma": True, "margins": ["normal", "student_t"]}),
}
SLOW_CASES |= MIXED_CASES
MIXED_CASES |= {
    "dcvar_tv_mixed": CASES["walk, everything, mixed"],
    "dcvar_phi_mixed": SLOW_CASES["walk, coefficients, mixed"],
}
pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


def build_case(fitter, options):
    return capture_problem(fitter, make_table_with_gaps(40), ["y1", "y2"], gaps="break", **options)


def convert_point(problem, point, output_directory):
    """The model at `point`, the plain program's parameters there, and the log Jacobian of the map to those."""
    points = [point, *perturb_point(point)]
    output = problem.compute_stan_output(points, "walk_raw", output_directory)
    model = problem.convert_draws(output)
    parameters = build_plain_parameters(model.spec, model.series, model.posterior)
    if model.spec.dependence.walk_starts_late:
        parameters["steps"][-1, 0] = output["walk_raw"][0, -1]  # a first step that neither program uses
    flat = np.vstack([values.reshape(-1, len(points)) for name, values in parameters.items() if name != "A"])
    log_jacobian = np.linalg.slogdet((flat[:, 1::2] - flat[:, 2::2]) / (2 * STEP))[1]
    model = replace(model, posterior=model.posterior.select_draws(slice(1)))
    return model, {name: values[..., 0] for name, values in parameters.items() if values.size}, log_jacobian


def assert_densities_agree(problem, output_directory):
    differences = []
    for point in draw_points(problem):
        model, parameters, log_jacobian = convert_point(problem, point, output_directory)
        plain, prior = (
            evaluate_log_density(
                PLAIN, build_plain_data(model.spec, model.series, model.posterior, weight), parameters
            )[0]
            for weight in (1, 0)
        )
        assert compute_numpy_log_likelihood(model) == pytest.approx(plain - prior, abs=1e-6)
        simplex_jacobian = np.log(point.get("A", 1)).sum()
        fast = problem.evaluate_log_density(point, jacobian=True)[0]
        differences.append(fast - log_jacobian - simplex_jacobian - plain)
    assert differences[0] == pytest.approx(differences[1], abs=1e-6)  # Stan drops constants


@pytest.mark.parametrize(("fitter", "options"), list_cases(CASES, SLOW_CASES))
def test_fast_plain_and_numpy_densities_agree_on_a_series_with_gaps(fitter, options, tmp_path):
    assert_densities_agree(build_case(fitter, options), tmp_path)


def test_the_polytope_transform_leaves_the_posterior_unchanged(tmp_path):
    margins = {"margins": ["exponential", "gamma"], **SKEWED}
    table = dv.simulate_dcvar(40, 0.6, skew_params={"shape": 1}, seed=1, **margins).data
    table.loc[7, "y1"] = table.loc[20, "y2"] = np.nan
    problem = capture_problem(dv.dcvar_constant, table, ["y1", "y2"], gaps="break", **margins)
    assert problem.data["polytope_sharpness"] == [4, 1]
    assert_densities_agree(problem, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("mixed_program", MIXED_CASES)
def test_a_program_for_any_copula_equals_the_mixed_one_under_the_gaussian(mixed_program):
    problem = build_case(*MIXED_CASES[mixed_program])
    point = draw_points(problem)[0]
    copula_data = build_copula_family_data(CopulaSpec()) | {"copula_shape_center": [], "copula_shape_scale": []}
    copula_problem = replace(problem, program=mixed_program.replace("mixed", "copula"))
    expected = problem.evaluate_log_density(point, jacobian=True)
    actual = copula_problem.evaluate_log_density(point, jacobian=True, **copula_data)
    assert actual[0] == pytest.approx(expected[0], abs=1e-8)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-8)


def test_the_cases_cover_every_program_for_one_continuous_series():
    covered = {build_case(*case).program for case in (CASES | SLOW_CASES).values()}
    covered |= {name.replace("mixed", "copula") for name in MIXED_CASES}
    other_kinds = ("state_space", "multilevel", "sem")
    assert covered == {name for name in list_program_names() if not any(kind in name for kind in other_kinds)}


@pytest.mark.parametrize("case", ["constant", "walk", "walk, scales", "two states", "three states", "switching"])
def test_an_outlier_of_thirty_sds_leaves_the_density_finite_and_equal_to_numpys(case, tmp_path):
    problem = build_case(*CASES[case])
    point = draw_points(problem)[0]
    if "z" in point:
        point["z"] = np.linspace(2.5, -1, point["z"].size).reshape(point["z"].shape)
    model = problem.convert_draws(problem.compute_stan_output([point], "walk_raw", tmp_path))

    values = model.series.values.copy()
    values[-3] += 30 * model.series.scale * [1, -1]
    outlier_model = replace(model, series=replace(model.series, values=values))
    outlier_data = build_problem(model.spec, InitialEstimates(outlier_model.series, model.spec.priors)).data
    before, _ = problem.evaluate_log_density(point)
    after, gradient = problem.evaluate_log_density(
        point, design_1=outlier_data["design_1"], design_2=outlier_data["design_2"]
    )
    assert np.isfinite(gradient).all()
    expected = compute_numpy_log_likelihood(outlier_model) - compute_numpy_log_likelihood(model)
    assert after - before == pytest.approx(expected, rel=1e-9)


def test_the_constant_normal_program_gets_a_few_rows_however_long_the_series():
    problem = capture_problem(dv.dcvar_constant, dv.simulate_dcvar(2000, 0.5, seed=1).data, ["y1", "y2"])
    assert problem.data["observed_count"] == [5, 5]
