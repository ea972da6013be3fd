"""Fits under each margin: against references, known truths and exact refits."""

from dataclasses import replace

import numpy as np
import pytest
from margins.test_programs import each_pair
from support.cases import assert_agrees_with_reference, fit_reference_case

import dcvar as dv
from dcvar.checks.loo import compute_exact_elpd
from dcvar.results.likelihood import compute_log_likelihood, log_mean_exp

QUIET = {"tv_sigma": False, "seed": 1, "show_progress": False}
SHORT = QUIET | {"chains": 1, "iter_warmup": 150, "iter_sampling": 100, "max_treedepth": 6}
SKEW_PARAMS = {"gamma": ("shape", 2), "skew_normal": ("alpha", 3), "student_t": ("nu", 5)}
ignore_convergence = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")


@pytest.mark.parametrize(
    "case",
    [
        *(f"constant_{name}" for name in ("exponential", "gamma", "skew_normal")),
        *(pytest.param(case, marks=pytest.mark.slow) for case in ("dcvar_exponential", "hmm_skew_normal")),
    ],
)
def test_the_posterior_agrees_with_the_reference(case):
    assert_agrees_with_reference(case)


@ignore_convergence
@each_pair
def test_a_simulated_positive_rho_is_estimated_as_positive(names, directions):
    margins = {"margins": names, "skew_direction": directions}
    shapes = dict(SKEW_PARAMS[name] for name in names if name in SKEW_PARAMS)
    simulation = dv.simulate_dcvar(60, 0.7, skew_params=shapes, seed=1, **margins)
    fit = dv.dcvar_constant(simulation.data, copula="gaussian", **margins, **SHORT)
    assert dv.draws(fit, "rho").min() > 0
    assert np.isfinite(compute_log_likelihood(fit)).all()


def test_a_mixed_fit_recovers_each_variables_parameters_under_its_family_names():
    margins = {"margins": ["student_t", "gamma"], "skew_direction": [1, -1]}
    simulation = dv.simulate_dcvar(400, 0.5, sigma_eps=(2, 0.5), skew_params={"shape": 3, "nu": 4}, seed=1, **margins)
    table = dv.dcvar_constant(simulation.data, **margins, **QUIET).to_frame(units="data").set_index("variable")
    truth = {"sigma_student[1]": np.sqrt(2), "sigma_gam[2]": 0.5, "nu[1]": 4, "shape_gam[2]": 3, "rho": 0.5}
    assert {name for name in table.index if not name.startswith(("mu", "Phi"))} == set(truth)
    for name, value in truth.items():
        assert abs(table.loc[name, "mean"] - value) < 4 * table.loc[name, "sd"], name


@ignore_convergence
def test_loo_under_a_hard_bound_matches_exact_refits_where_plain_importance_sampling_is_too_high():
    margins = {"margins": "exponential", "skew_direction": [1, -1]}
    fit = dv.dcvar_constant(
        dv.simulate_dcvar(60, -0.4, seed=1, **margins).data, chains=2, iter_sampling=1000, **margins, **QUIET
    )
    table, uncorrected = fit.loo().pointwise, -log_mean_exp(-compute_log_likelihood(fit))
    corrected = np.argsort(table["elpd"].to_numpy() - uncorrected)[:5]
    exact = np.array([compute_exact_elpd(fit, transition) for transition in corrected])
    error = table["elpd"].to_numpy()[corrected] - exact
    is_reliable = table["pareto_k"].to_numpy()[corrected] <= 0.7
    assert (uncorrected[corrected] - exact).sum() > 2
    assert abs(error.sum()) < (uncorrected[corrected] - exact).sum() / 2
    assert np.abs(error[is_reliable]).max(initial=0) < 0.3


def simulate_table_with_floor():
    table = dv.simulate_dcvar(200, 0.3, Phi=[[0.6, 0], [0, 0.3]], seed=1).data
    return table.assign(y1=table["y1"].clip(lower=-0.5))


@ignore_convergence
def test_a_skewed_margin_that_explains_a_floor_by_losing_the_autoregressive_coefficient_is_unsuitable():
    options = SHORT | {"measurement": "continuous"}
    reference = dv.dcvar_constant(simulate_table_with_floor(), margins="normal", **options)
    fit = dv.dcvar_constant(simulate_table_with_floor(), margins=["exponential", "normal"], skew_direction=1, **options)
    check = dv.applicability_check(fit, reference)
    assert check.verdict == "unsuitable"
    assert check.atom_min["y1"] == round((simulate_table_with_floor()["y1"] == -0.5).mean(), 3)
    assert check.atom["y2"] == 0
    assert abs(check.fit_self_lag["y1"]) < 0.1
    assert check.ols_self_lag["y1"] == pytest.approx(check.reference_self_lag["y1"], abs=0.05)
    assert "censored" in repr(check)
    assert dv.applicability_check(reference).verdict == "caution"


def test_a_fit_to_data_from_the_fitted_margin_is_suitable_until_a_signal_is_raised():
    fit = fit_reference_case("constant_skew_normal")[0]
    check = dv.applicability_check(fit)
    assert (check.verdict, check.reasons) == ("suitable", ())
    np.testing.assert_allclose(check.delta, fit.coef()["delta"], atol=5e-4)
    (reason,) = dv.applicability_check(fit, delta_tol=0.9).reasons
    assert "delta of 'y1'" in reason
    diverged = replace(fit, diagnostics=replace(fit.diagnostics, n_divergent=1))
    assert dv.applicability_check(diverged).verdict == "caution"


def test_applicability_refuses_other_models_and_incompatible_references():
    fit = fit_reference_case("constant_gamma")[0]
    with pytest.raises(dv.DataError, match="`fit` must be a fit from dcvar_constant"):
        dv.applicability_check(fit_reference_case("dcvar_normal")[0])
    with pytest.raises(dv.DataError, match='margins="normal"'):
        dv.applicability_check(fit, fit)
    with pytest.raises(dv.DataError, match="same rows"):
        dv.applicability_check(fit, fit_reference_case("constant_normal")[0])
    with pytest.raises(dv.DataError, match="`atom_tol` must be a number"):
        dv.applicability_check(fit, atom_tol=-1)
