"""The verbal description of the dependence over time."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.cases import FITTERS
from support.synthetic import (
    DRAW_COUNT,
    add_time_varying_var,
    build_synthetic_constant,
    build_synthetic_fit,
    build_synthetic_walk,
    draw_smooth_errors,
    make_noise_table,
)

import dcvar as dv
from dcvar.model.spec import DependenceSpec, MeanSpec


def make_step_path(*levels):
    return np.repeat(levels, 120 // len(levels))


@pytest.mark.parametrize(
    ("rho", "pattern", "expected_text"),
    [
        (np.linspace(-0.2, -0.8, 120), "strengthening", "strong and negative"),
        (np.linspace(0.2, 0.8, 120), "strengthening", "It strengthened."),
        (make_step_path(-0.8, -0.2), "weakening", "a large change of 0.60"),
        (make_step_path(0.5, 0), "weakening", "not clearly different from zero"),
        (make_step_path(0.5, -0.6), "reversal", "down with probability above 0.99"),
        (make_step_path(0.7, 0.3, 0.7), "dip", "dipped and then recovered."),
        (make_step_path(-0.7, -0.3, -0.7), "dip", "dipped and then recovered."),
        (make_step_path(0.4, -0.6, 0.4), "dip", "dipped and then recovered."),
        (make_step_path(0.8, 0.1, 0.5), "dip", "recovered in part"),
        (make_step_path(0.3, 0.7, 0.05), "peak", "fell back past its first level"),
        (make_step_path(*[0.1, 0.7] * 4), "fluctuating", "turned 6 times"),
    ],
)
def test_a_clear_pattern_is_named(rho, pattern, expected_text):
    interpretation = dv.interpret_rho_trajectory(build_synthetic_walk(rho))
    assert (interpretation.pattern, interpretation.changed) == (pattern, True)
    assert expected_text in interpretation


def test_stages_carry_the_users_times():
    table = make_noise_table(121, time=pd.period_range("2000-01", periods=121, freq="M"))
    interpretation = dv.interpret_rho_trajectory(build_synthetic_walk(make_step_path(0.7, 0.3, 0.7), table=table))
    assert interpretation.stages["start"].astype(str).tolist() == ["2000-02", "2003-06", "2006-10"]
    assert interpretation.stages["mean"].tolist() == pytest.approx([0.7, 0.3, 0.7], abs=0.01)
    assert "from 2003-06 to 2006-09" in interpretation
    assert pickle.loads(pickle.dumps(interpretation)).pattern == "dip"


def test_a_diary_is_described_in_days():
    table = make_noise_table(121, day=np.arange(121) // 6 + 1, beep=np.arange(121) % 6 + 1)
    fit = build_synthetic_walk(make_step_path(0.7, 0.3), table=table, day_var="day", beep_var="beep")
    assert "from day 1 to day 10," in dv.interpret_rho_trajectory(fit)


def test_the_same_mean_path_is_no_change_when_it_is_uncertain():
    fit = build_synthetic_walk(make_step_path(0.6, 0.4), sd=0.01)
    walk, factors = fit.posterior.random_walks["z"], np.random.default_rng(0).normal(1, 1.5, DRAW_COUNT)
    path = walk.path.mean() + factors * (walk.path - walk.path.mean())
    uncertain = replace(fit.posterior, random_walks={"z": replace(walk, path=path)})
    assert dv.interpret_rho_trajectory(fit).pattern == "weakening"
    interpretation = dv.interpret_rho_trajectory(replace(fit, posterior=uncertain))
    assert (interpretation.pattern, interpretation.changed) == ("unclear", False)
    assert "cannot tell whether it changed" in interpretation


def test_changes_on_which_the_draws_disagree_are_no_claim_of_change():
    assert dv.interpret_rho_trajectory(build_synthetic_walk(make_step_path(0.5), sd=0.4)).pattern == "unclear"


def test_a_credible_change_below_the_threshold_is_stability():
    fit = build_synthetic_walk(make_step_path(0.5, 0.55), sd=0.005)
    assert dv.interpret_rho_trajectory(fit).pattern == "stable"
    assert dv.interpret_rho_trajectory(fit, threshold=0.03).pattern == "strengthening"


@pytest.mark.parametrize(("rho", "grade"), [(0.3, "weak"), (0.55, "moderate"), (0.75, "strong")])
def test_equal_dependence_gets_the_same_label_in_every_copula(rho, grade):
    tau = 2 / np.pi * np.arcsin(rho)
    for copula, parameter in {
        "gaussian": rho,
        "clayton": 2 * tau / (1 - tau),
        "gumbel": 1 / (1 - tau),
    }.items():
        interpretation = dv.interpret_rho_trajectory(build_synthetic_constant(parameter, copula))
        assert f"{grade} and positive, at {rho:.2f}" in interpretation
        assert (interpretation.pattern, interpretation.changed) == ("constant", False)


@pytest.mark.parametrize(("effect", "expected_text"), [(0.2, "rises with dose"), (0.01, "cannot tell whether dose")])
def test_a_covariate_counts_only_if_its_effect_is_clear(effect, expected_text):
    posterior = {"z": np.zeros((1, DRAW_COUNT)), "beta": np.random.default_rng(0).normal(effect, 0.03, (1, DRAW_COUNT))}
    table = make_noise_table(121, dose=np.arange(121) % 5)
    fit = build_synthetic_fit(table, DependenceSpec(has_covariates=True), posterior, covariates=["dose"])
    interpretation = dv.interpret_rho_trajectory(fit)
    assert expected_text in interpretation
    assert interpretation.changed == (effect > 0.1)
    assert interpretation.conclusion.startswith("For each unit of dose") == (effect > 0.1)


def test_the_text_ends_with_the_largest_change_its_interval_and_its_probability():
    fit = build_synthetic_walk(make_step_path(0.8, 0.1, 0.5))
    rho = np.tanh(fit.posterior.random_walks["z"].path)
    lower, upper = np.quantile(rho[40:80].mean(axis=0) - rho[:40].mean(axis=0), (0.025, 0.975))
    interpretation = dv.interpret_rho_trajectory(fit)
    assert interpretation.splitlines()[-1] == interpretation.conclusion
    assert interpretation.conclusion == (
        "The contemporaneous correlation of a and b was 0.80 from time 1 to time 40 and 0.10 from time 41 to time 80, "
        f"a change of -0.70 (95% credible interval {lower:.2f} to {upper:.2f}; a decrease has posterior probability "
        "above 0.99)."
    )


def test_the_conclusion_of_a_constant_model_gives_the_level_and_the_probability_of_its_sign():
    fit = build_synthetic_constant(-0.1, sd=0.1)
    rho = np.tanh(fit.posterior.z[0])
    lower, upper = np.quantile(rho, (0.025, 0.975))
    assert dv.interpret_rho_trajectory(fit).conclusion.endswith(
        f"was {rho.mean():.2f} (95% credible interval {lower:.2f} to {upper:.2f}; "
        f"a negative value has posterior probability {np.mean(rho < 0):.2f})."
    )


def test_the_conclusion_gives_no_probability_for_a_sign_that_the_copula_fixes():
    assert "probability" not in dv.interpret_rho_trajectory(build_synthetic_constant(2, "clayton")).conclusion


@pytest.mark.parametrize(("slope", "expected_text"), [(0.5, "rose by"), (-0.5, "fell by"), (0.02, "shows no clear")])
def test_a_time_varying_coefficient_is_described_apart_from_the_dependence(slope, expected_text):
    interpretation = dv.interpret_rho_trajectory(add_time_varying_var(build_synthetic_walk(make_step_path(0.5)), slope))
    assert f"The cross-lagged effect of b on a (phi12) {expected_text}" in interpretation
    assert interpretation.changed_effects == (("phi12",) if abs(slope) > 0.1 else ())
    assert not interpretation.changed


def test_a_time_varying_mean_is_described_in_the_units_of_the_data():
    fit = build_synthetic_walk(make_step_path(0.5))
    walks = fit.posterior.random_walks
    step = replace(walks["z"], path=make_step_path(0, 1)[:, None] + draw_smooth_errors(120, 0.01))
    spec = replace(fit.spec, mean=MeanSpec(time_varying=("mu1",)))
    fit = replace(fit, spec=spec, posterior=replace(fit.posterior, random_walks=walks | {"mu1": step}))
    interpretation = dv.interpret_rho_trajectory(fit)
    assert f"The mean of a rose by {make_noise_table(121)['a'].std():.1f} [" in interpretation
    assert interpretation.changed_effects == ("mu1",)


def test_a_trend_counts_as_a_change_in_the_mean():
    slopes = np.random.default_rng(0).normal([[[0]], [[-0.5]]], 0.01, (2, 1, DRAW_COUNT))
    posterior = {"z": np.zeros((1, DRAW_COUNT)), "mean_effects": slopes}
    fit = build_synthetic_fit(make_noise_table(121), DependenceSpec(), posterior, trend=True)
    interpretation = dv.interpret_rho_trajectory(fit)
    assert "The mean of b fell by" in interpretation
    assert interpretation.changed_effects == ("mu2",)


def test_failed_chains_are_mentioned():
    fit = build_synthetic_constant(0.5)
    failed = replace(fit, diagnostics=replace(fit.diagnostics, max_rhat=1.3))
    assert "NOT CONVERGE" in dv.interpret_rho_trajectory(failed)
    assert "NOT CONVERGE" not in dv.interpret_rho_trajectory(fit)


@pytest.mark.parametrize(
    "options",
    [{"threshold": 0}, {"probability": 95}, {"strength_breaks": (0.7, 0.4, 0.2)}, {"magnitude_breaks": 1}],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(dv.DataError, match=next(iter(options))):
        dv.interpret_rho_trajectory(build_synthetic_constant(0.5), **options)


@pytest.mark.parametrize("model", ["dcvar", "hmm"])
def test_a_simulated_dip_is_detected_in_a_real_fit(model):
    table = dv.simulate_dcvar(180, dv.rho_double_step(180, (0.8, -0.1, 0.8)), seed=1).data
    fit = FITTERS[model](table, ["y1", "y2"], tv_sigma=False, seed=1, show_progress=False)
    assert dv.interpret_rho_trajectory(fit).pattern == "dip"
    assert dv.contrast(fit, np.arange(180) // 60)["changed"].tolist() == [True, False]
