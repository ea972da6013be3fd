"""Copulas inside the fitted models."""

import numpy as np
import pytest
from scipy import stats
from support.cases import assert_agrees_with_reference, make_table_with_gaps, read_real_data
from support.programs import capture_problem, compute_numpy_log_likelihood

import dcvar as dv
from dcvar import copulas as cp
from dcvar.backend.config import SamplerConfig
from dcvar.backend.sample import sample_posterior
from validation.copulas import (
    FAMILIES,
    FITTERS,
    TIME_VARYING_COPULAS,
    build_qqq_table,
    check_recovery,
    get_true_constants,
    simulate_copula_table,
)

slow = pytest.mark.slow
QUIET = {"tv_sigma": False, "seed": 1, "show_progress": False}
SHORT_RUN = {"chains": 1, "iter_warmup": 30, "iter_sampling": 20, "max_treedepth": 4, "seed": 1, "show_progress": False}
ROTATED_FOLD = "frank f3 mirrored rotated 270 transposed"


def test_the_clayton_posterior_agrees_with_the_reference():
    assert_agrees_with_reference("constant_clayton")


# Each family, margin, map and kind of dependence is here at least once.
COVERING_CASES = [
    ("constant", "t", {"margins": "student_t"}),
    ("constant", "gumbel f1", {"margins": ("gamma", "normal"), "skew_direction": (1, 1)}),
    ("dcvar", "clayton rotated 90", {"margins": "exponential", "skew_direction": (1, -1)}),
    ("dcvar", ROTATED_FOLD, {}),
    ("covariate", "amh rotated 180", {"covariates": ["x", "w"], "margins": "skew_normal"}),
    ("covariate", "gaussian f2", {"covariates": "x", "drift": False}),
    ("hmm", "normal_mode (2,1)", {}),
    ("hmm", "clayton f2", {"K": 3}),
    ("hmm", "fgm", {"margins": "student_t"}),
    pytest.param("dcvar", "frank", {"tv_sigma": True, "tv_phi": True}, marks=slow),
    pytest.param("dcvar", "t", {"tv_phi": "ar"}, marks=slow),
    pytest.param("constant", "frank f2", {"tv_sigma": True}, marks=slow),
    pytest.param("hmm", "gumbel", {"tv_sigma": True}, marks=slow),
]


@pytest.mark.filterwarnings("ignore::dcvar.errors.ConvergenceWarning", "ignore::dcvar.errors.DataWarning")
@pytest.mark.parametrize(("model", "copula", "options"), COVERING_CASES)
def test_stan_and_numpy_agree_on_what_a_change_of_the_copula_does(model, copula, options):
    options = {"copula": FAMILIES[copula], "gaps": "break", **options}
    problem = capture_problem(FITTERS[model], make_table_with_gaps(), ["y1", "y2"], **options)
    transform, rng = problem.spec.dependence.copula.shape_transform, np.random.default_rng(1)
    inits = problem.parameterization.draw_inits(rng)
    settings = problem.parameterization.get_sampler_defaults() | SHORT_RUN | ({"inits": [inits]} if inits else {})
    draws = sample_posterior(problem.program, problem.data, SamplerConfig(**settings)).draws
    point = {name: np.round(values[0, -1], 7) for name, values in draws.items()}
    if "A" in point:
        point["A"] /= point["A"].sum(axis=1, keepdims=True)
    changes = {name: point[name] - 0.3 for name in ("z", "z_average", "unconstrained_copula_shape") if name in point}

    def compute_log_densities(point):
        model_draws = problem.convert_draws({name: np.asarray(values)[..., None] for name, values in point.items()})
        log_prior = stats.norm.logpdf(model_draws.posterior.z).sum()
        log_prior += transform.log_prior(point.get("unconstrained_copula_shape", np.zeros(0)))
        return np.array([problem.evaluate_log_density(point)[0], compute_numpy_log_likelihood(model_draws) + log_prior])

    in_stan, in_numpy = compute_log_densities(point | changes) - compute_log_densities(point)
    assert abs(in_stan) > 1e-3
    assert in_stan == pytest.approx(in_numpy, abs=1e-4)


FAST_FAMILIES = [
    "t",
    "clayton rotated 90",
    "gumbel",
    "frank",
    "amh",
    "fgm",
    "normal_mode (2,1)",
    "gaussian f1",
    ROTATED_FOLD,
]


@pytest.mark.parametrize(
    "copula", [name if name in FAST_FAMILIES else pytest.param(name, marks=slow) for name in FAMILIES]
)
def test_the_constant_model_recovers_the_parameters(copula):
    result = check_recovery(copula, "constant", 400, seed=1, chains=2, iter_sampling=500)
    assert result["max_z_error"] < 3.5
    assert result["max_rhat"] < 1.02


@slow
@pytest.mark.parametrize("model", ["dcvar", "hmm"])
@pytest.mark.parametrize("copula", TIME_VARYING_COPULAS)
def test_a_random_walk_and_two_regimes_are_recovered_in_one_mode(copula, model):
    result = check_recovery(copula, model, 800, seed=1)
    assert result["converged"]
    assert result["max_z_error"] < 3.5
    assert result["path_correlation"] > 0.7


@slow
@pytest.mark.parametrize(("model", "copula"), [("constant", "frank f2"), ("dcvar", "frank"), ("hmm", "clayton")])
def test_a_burst_of_volatility_gets_time_varying_scales_and_does_not_bias_the_copula(model, copula):
    family, burst = FAMILIES[copula], 1 + 2 * np.exp(-(((np.arange(300) - 150) / 30) ** 2))
    table, parameter = simulate_copula_table(copula, model, 300, seed=1, Phi=np.zeros((2, 2)))
    table[["y1", "y2"]] *= burst[:, None]
    fit = FITTERS[model](table, ["y1", "y2"], copula=family, seed=1, show_progress=False)
    path = dv.dependence_summary(fit, measure="parameter")
    assert fit.model.program == f"{model}_tv_copula"
    assert dv.dcvar_diagnostics(fit).converged
    assert np.mean(np.abs(path["mean"] - parameter) < 3.5 * path["sd"]) > 0.95


@pytest.fixture(scope="module")
def folded_fit():
    table, _ = simulate_copula_table("frank f2", "dcvar", 200, seed=1)
    return dv.dcvar(table, ["y1", "y2"], copula=FAMILIES["frank f2"], **QUIET)


def test_a_folded_walk_converges_on_the_true_turning_point(folded_fit):
    point = dv.draws(folded_fit, "turning_point")
    assert dv.dcvar_diagnostics(folded_fit).converged
    assert abs(point.mean() - get_true_constants(FAMILIES["frank f2"])["c"]) < 3.5 * point.std() < 0.2


def test_the_default_path_of_a_fold_is_sigma_and_it_increases(folded_fit):
    path = dv.dependence_summary(folded_fit)
    assert path.equals(dv.dependence_summary(folded_fit, measure="schweizer_wolff"))
    assert 0 < path["mean"].iloc[0] < path["q2.5"].iloc[-1]


def test_a_fold_is_described_by_its_parameter_and_turning_point(folded_fit):
    for text in (repr(folded_fit), dv.interpret_rho_trajectory(folded_fit)):
        assert "turning point" in " ".join(text.split())
    with pytest.raises(dv.DataError, match="call dependence_summary"):
        dv.rho_trajectory(folded_fit)


def test_a_saved_fold_gives_the_same_results(folded_fit, tmp_path):
    folded_fit.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    assert loaded.spec == folded_fit.spec
    assert dv.dependence_summary(loaded).equals(dv.dependence_summary(folded_fit))


def test_a_fixed_nu_is_neither_sampled_nor_shown():
    table, parameter = simulate_copula_table("t", "constant", 200, seed=1)
    fit = dv.dcvar_constant(table, ["y1", "y2"], copula=cp.family("t", fixed={"nu": 5}), **QUIET)
    rho = dv.draws(fit, "rho")
    assert "copula_nu" not in set(fit.to_frame()["variable"])
    assert abs(rho.mean() - parameter[0]) < 3.5 * rho.std()


@pytest.fixture(scope="module")
def fit_qqq():
    table = build_qqq_table(read_real_data("qqq_2020_2022.csv").astype({"date": "datetime64[ns]"}))
    return lambda fitter, copula: fitter(table, ["ret", "volume"], copula=copula, gaps="join", **QUIET)


@pytest.mark.filterwarnings("ignore::dcvar.errors.DataWarning")
def test_a_folded_frank_beats_the_gaussian_on_returns_and_volume(fit_qqq):
    gaussian, fold = (fit_qqq(dv.dcvar_constant, copula) for copula in ("gaussian", FAMILIES["frank f2"]))
    assert fold.loo().elpd - gaussian.loo().elpd >= 25
    assert dv.screen_copulas(gaussian)["copula"].iloc[0].fold


@slow
@pytest.mark.filterwarnings("ignore::dcvar.errors.DataWarning")
def test_the_folded_walk_converges_on_returns_and_volume(fit_qqq):
    assert dv.dcvar_diagnostics(fit_qqq(dv.dcvar, FAMILIES["frank f2"])).converged
