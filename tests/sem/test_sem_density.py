"""Both Stan programs against the plain statement of the model."""

import numpy as np
import pytest
from cmdstanpy import CmdStanModel
from support.programs import build_problem, capture_problem

import dcvar as dv
from benchmarks import sem as benchmark
from dcvar.backend.compile import build_program
from dcvar.parameterization.initial_estimates import InitialEstimates
from tests.sem import plain

TIME_VARYING = {"tv_rho": True, "tv_phi": ["phi11", "phi21"], "tv_sigma": True}
SKEWED = {"margins": ["exponential", "gamma"], "skew_direction": [1, -1]}
FIXED = {"loadings": {"latent1": [1, 6, -0.7], "latent2": [2, 1.5, 1]}, "sigma_e": 0.8}


def build_case(n_time=36, is_diary=False, **options):
    table, data_options = plain.simulate_item_table(n_time, is_diary)
    return capture_problem(dv.dcvar_sem, table, **data_options, **options)


@pytest.mark.parametrize(
    ("is_diary", "options"),
    [
        (False, {}),
        (True, TIME_VARYING),
        (False, FIXED | {"intercepts": False}),
        (False, {"loadings": {"latent2": [2, None, 1]}, "sigma_e": [0.6, None, None], "tv_rho": True}),
        (True, SKEWED),
        (False, {"margins": ["student_t", "skew_normal"]} | TIME_VARYING),
        (False, {"margins": ["gamma", "normal"], "skew_direction": 1, "intercepts": False} | FIXED),
    ],
)
def test_the_log_density_is_the_plain_one(is_diary, options):
    problem = build_case(44 if is_diary else 28, is_diary, **options)
    assert problem.spec.indicators.has_free_initial_state == is_diary
    plain.assert_same_posterior(problem)


@pytest.mark.parametrize("options", [{}, {"tv_rho": True}])
def test_a_held_out_row_is_not_scored_but_still_informs_the_next(options):
    problem = build_case(28, **options)
    estimates = InitialEstimates(problem.series.hold_out_transitions([4, 17]), problem.spec.priors)
    plain.assert_same_posterior(build_problem(problem.spec, estimates))


def test_a_steady_state_covariance_changes_neither_the_density_nor_its_gradient():
    simulation = dv.simulate_dcvar_sem(90, seed=1)
    simulation.data.loc[50, "y1_2"] = np.nan
    problem = capture_problem(dv.dcvar_sem, simulation.data, simulation.indicators)
    plain.assert_same_posterior(problem)
    point = np.random.default_rng(0).standard_normal(plain.count_coordinates(problem.data))
    actual = plain.evaluate_in_stan(problem, point)
    expected = plain.evaluate_in_stan(problem, point, repeats_previous=[0] * 90)
    assert actual[0] == pytest.approx(expected[0], abs=1e-8)
    assert actual[1] == pytest.approx(expected[1], abs=1e-7)


@pytest.mark.parametrize("options", [{}, SKEWED])
def test_an_outlier_of_30_sds_leaves_the_density_finite(options):
    problem = build_case(**options)
    problem.data["responses"][12] = [-30, -30, 30, 30, 30, 30]
    value, gradient = plain.evaluate_in_stan(problem, np.zeros(plain.count_coordinates(problem.data)))
    assert np.isfinite([value, *gradient]).all()


def test_the_priors_of_the_items_reach_stan():
    problem = build_case(priors=dv.Priors(loading_sd=1, sigma_e_median=0.25))
    defaults = {"prior_loading_sd": 2, "prior_sigma_e_median": 0.5}
    points = np.random.default_rng(0).standard_normal((2, plain.count_coordinates(problem.data)))
    actual = [plain.evaluate_in_stan(problem, x)[0] - plain.evaluate_in_stan(problem, x, **defaults)[0] for x in points]
    loading, error, _ = np.split(plain.compute_stan_output(problem.data, points.T)["parameter_vector"][12:], 3)
    expected = (loading**2 / 4 - loading**2 + (error + np.log(2)) ** 2 - (error + np.log(4)) ** 2).sum(0) / 2
    assert np.diff(actual) == pytest.approx(np.diff(expected), abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", benchmark.CASES)
def test_the_benchmarks_plain_program_has_the_same_posterior(name):
    simulation, differences = dv.simulate_dcvar_sem(20, seed=1), []
    problem = capture_problem(dv.dcvar_sem, simulation.data, simulation.indicators, **benchmark.CASES[name])
    fit = plain.build_fit(problem.spec, problem.series, draws=2)
    for index in range(2):
        baseline, draw = benchmark.build_plain_program(name, fit, index), plain.select_draw(fit.posterior, index)
        program = CmdStanModel(exe_file=build_program(baseline.program, optimize=False))
        actual = program.log_prob(baseline.start, baseline.data, jacobian=False, sig_figs=15)["lp__"].item()
        log_prior = (
            plain.collect_free_values(fit.spec, fit.series, draw)[1] - np.log(draw.indicators.error_sd - 0.01).sum()
        )
        differences.append(actual - log_prior - plain.compute_log_joint(fit.spec, fit.series, draw))
    assert differences[0] == pytest.approx(differences[1], abs=1e-6)
