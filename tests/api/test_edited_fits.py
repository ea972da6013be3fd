"""What a fit from `stan_file=` keeps, and what it refuses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from saved.quantities import FORMAT_1_DIRECTORY
from support.stub_sampler import draw_noise, forbid_sampler, substitute_sampler

import dcvar as dv
from dcvar.backend import sample

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")

TABLE = dv.simulate_dcvar(50, 0.5, seed=1).data
OPTIONS = {"chains": 2, "iter_sampling": 50, "tv_sigma": False, "seed": 1, "show_progress": False}
Z_PRIOR = "z ~ normal(0, prior_z_sd);"
HIERARCHICAL_PRIOR = {
    "\nparameters {": "\nparameters { real<lower=0> tau;",
    Z_PRIOR: "tau ~ lognormal(-1, 0.3); z ~ normal(0, tau);",
}
GENERATED = """
generated quantities {
  real rho = tanh(z);
  matrix[2, 3] products = mu * [1, 2, 3];
  real constant_value = 1;
}
"""
TEMPERING = {"\n}\nmodel {": "\n}\nmodel { target += -0.5 * target();"}
LIKELIHOOD_RESULTS = {
    "loo": lambda fit: fit.loo().pointwise,
    "lfo": lambda fit: fit.lfo(0.95, 0).pointwise,
    "pit": dv.pit_values,
    "fitted": lambda fit: fit.fitted(),
    "predict": lambda fit: fit.predict(),
    "forecast": lambda fit: fit.forecast(3).summary(),
    "replicates": lambda fit: dv.replicates(fit, 5).summary(),
    "ppc_test": lambda fit: dv.ppc_test(fit, 5),
    "log_lik": lambda fit: dv.draws(fit, "log_lik", "draws_df"),
    "eps": lambda fit: dv.draws(fit, "eps", "draws_df"),
    "impulse_response": dv.impulse_response,
    "prior_predictive": lambda fit: dv.prior_predictive(fit, 5, priors=dv.Priors()).summary(),
}


def reload_fit(fit, directory):
    fit.save(directory / "fit.nc")
    return dv.load(directory / "fit.nc")


@pytest.fixture
def fit_edited(edit_program, monkeypatch):
    substitute_sampler(monkeypatch)

    def fit_constant_model(replacements=None, suffix=""):
        return dv.dcvar_constant(TABLE, stan_file=edit_program("constant_normal", replacements, suffix), **OPTIONS)

    return fit_constant_model


@pytest.mark.parametrize("replacements", [{}, {Z_PRIOR: "z ~ std_normal();"}], ids=["unchanged", "prior"])
def test_a_copy_with_the_same_likelihood_gives_every_result(replacements, fit_edited):
    edited, bundled = fit_edited(replacements), dv.dcvar_constant(TABLE, **OPTIONS)
    for compute_result in LIKELIHOOD_RESULTS.values():
        pd.testing.assert_frame_equal(compute_result(edited), compute_result(bundled))
    assert {"log_likelihood", "posterior_predictive"} <= set(edited.idata.children)


def test_the_bundled_priors_are_reported_only_if_they_were_sampled(fit_edited):
    unchanged, edited = fit_edited(), fit_edited(HIERARCHICAL_PRIOR)
    assert "log_prior" in unchanged.idata.children
    assert dv.prior_predictive(unchanged, 5).draws.shape[:2] == (1, 5)
    assert "log_prior" not in edited.idata.children
    with pytest.raises(dv.DataError, match="edited priors"):
        dv.prior_predictive(edited, 5)


@pytest.mark.parametrize("replacements", [{}, TEMPERING], ids=["same likelihood", "other likelihood"])
def test_added_variables_are_in_the_draws_the_summary_and_a_saved_file(replacements, fit_edited, tmp_path):
    fit = fit_edited(HIERARCHICAL_PRIOR | replacements, GENERATED)
    expected = draw_noise("constant_normal", fit.stan_data, fit.sampler).draws
    for result in fit, reload_fit(fit, tmp_path):
        for name, stan_name in {"tau": "tau", "products": "products", "rho_stan": "rho"}.items():
            np.testing.assert_array_equal(dv.draws(result, name), expected[stan_name])
            np.testing.assert_array_equal(result.idata["posterior"][name], expected[stan_name])
        mean = result.summary().parameters.loc["products[2,1]", "mean"]
        assert mean == pytest.approx(expected["products"][..., 1, 0].mean())
        np.testing.assert_allclose(dv.draws(result, "rho"), np.tanh(expected["z"]))


def test_the_diagnostics_include_an_added_parameter_and_skip_a_constant(fit_edited, monkeypatch):
    def draw_unmixed(program, data, config):
        output = draw_noise(program, data, config)
        output.draws["tau"][0] += 10
        output.draws["constant_value"][:] = 1
        return output

    monkeypatch.setattr(sample, "sample_posterior", draw_unmixed)
    fit = fit_edited(HIERARCHICAL_PRIOR, GENERATED)
    assert fit.diagnostics.max_rhat == pytest.approx(fit.summary().parameters.loc["tau", "rhat"])
    assert fit.diagnostics.max_rhat > 1.5


@pytest.mark.parametrize("result", LIKELIHOOD_RESULTS)
def test_a_result_from_another_likelihood_is_refused_with_the_statement(result, fit_edited, monkeypatch):
    fit = fit_edited(TEMPERING)
    forbid_sampler(monkeypatch)
    with pytest.raises(dv.DataError, match=r"stan_file.*target\(\)"):
        LIKELIHOOD_RESULTS[result](fit)


def test_another_likelihood_is_still_refused_after_saving(fit_edited, tmp_path):
    fit = fit_edited(TEMPERING)
    for result in fit, reload_fit(fit, tmp_path):
        assert "LOO, predictions" in repr(result)
        assert {"log_likelihood", "posterior_predictive", "log_prior"}.isdisjoint(result.idata.children)
        with pytest.raises(dv.DataError, match="stan_file"):
            result.loo()
        with pytest.raises(dv.DataError, match="stan_file"):
            result.save(tmp_path / "pointwise.nc", pointwise=True)


def test_hidden_states_are_not_inferred_from_another_likelihood(edit_program, monkeypatch, tmp_path):
    substitute_sampler(monkeypatch)
    fit = reload_fit(dv.dcvar_hmm(TABLE, stan_file=edit_program("hmm_normal", TEMPERING), **OPTIONS), tmp_path)
    assert "A[1,2]" in fit.summary().parameters.index
    assert "trajectories" not in fit.idata.children
    for compute_result in dv.hmm_states, dv.rho_trajectory, dv.filtered_dependence:
        with pytest.raises(dv.DataError, match="stan_file"):
            compute_result(fit)


def test_a_random_walk_from_another_likelihood_has_a_trajectory_but_no_filter(edit_program, monkeypatch):
    substitute_sampler(monkeypatch)
    fit = dv.dcvar(TABLE, stan_file=edit_program("dcvar_normal", TEMPERING), **OPTIONS)
    pd.testing.assert_frame_equal(dv.rho_trajectory(fit), dv.rho_trajectory(dv.dcvar(TABLE, **OPTIONS)))
    with pytest.raises(dv.DataError, match="stan_file"):
        dv.filtered_dependence(fit)


def test_a_person_of_a_panel_with_another_likelihood_has_no_forecast(edit_program, monkeypatch):
    substitute_sampler(monkeypatch)
    table = dv.simulate_dcvar_multilevel(4, 30, seed=1).data
    fit = dv.dcvar_multilevel(table, stan_file=edit_program("multilevel_normal", TEMPERING), **OPTIONS)
    for result in fit, fit.person(table["id"].iloc[0]):
        with pytest.raises(dv.DataError, match="stan_file"):
            result.forecast(2)


def test_latent_states_are_not_smoothed_with_another_likelihood(edit_program, monkeypatch):
    substitute_sampler(monkeypatch)
    items = dv.simulate_dcvar_sem(40, seed=1)
    fit = dv.dcvar_sem(items.data, items.indicators, stan_file=edit_program("sem_normal", TEMPERING), **OPTIONS)
    assert "Phi[1,1]" in fit.summary().parameters.index
    with pytest.raises(dv.DataError, match="stan_file"):
        dv.latent_states(fit)


def test_a_refit_compares_the_file_again(fit_edited, edit_program):
    fit = fit_edited()
    edit_program("constant_normal", TEMPERING)
    with pytest.raises(dv.DataError, match="stan_file"):
        fit.lfo(0.95, 0)


def test_a_format_1_fit_from_an_edited_program_is_not_trusted():
    fit = dv.load(FORMAT_1_DIRECTORY / "custom_program.nc")
    assert "rho" in fit.summary().parameters.index
    with pytest.raises(dv.DataError, match="did not compare the programs"):
        fit.loo()


@pytest.mark.parametrize(
    ("program", "replacements", "message"),
    [
        ("dcvar_normal", {}, r"scalar `z`.*does not declare it.*constant_normal\.stan"),
        ("constant_normal", {"vector[2] log_scale =": "vector[3] log_scale ="}, r"`log_scale\[2\]`.*vector\[3\]"),
    ],
)
def test_a_missing_or_reshaped_parameter_is_refused_before_compiling(
    program, replacements, message, edit_program, monkeypatch
):
    forbid_sampler(monkeypatch)
    with pytest.raises(dv.DataError, match=message):
        dv.dcvar_constant(TABLE, stan_file=edit_program(program, replacements), **OPTIONS)


@pytest.mark.slow
def test_stan_samples_an_added_parameter_and_generated_quantities(edit_program):
    """`tau` has no part in the rest of the model, so its posterior is its prior."""
    replacements = {"\nparameters {": "\nparameters { real tau;", Z_PRIOR: Z_PRIOR + "tau ~ normal(3, 1);"}
    stan_file = edit_program("constant_normal", replacements, GENERATED)
    fit = dv.dcvar_constant(TABLE, stan_file=stan_file, tv_sigma=False, seed=1, show_progress=False)
    tau = fit.summary().parameters.loc["tau"]
    assert fit.diagnostics.converged
    assert tau["mean"] == pytest.approx(3, abs=4 / np.sqrt(tau["ess_bulk"]))
    np.testing.assert_allclose(dv.draws(fit, "rho_stan"), dv.draws(fit, "rho"), atol=1e-6)
    np.testing.assert_allclose(dv.draws(fit, "products")[..., 2], 3 * dv.draws(fit, "mu").to_numpy(), atol=1e-6)
    assert fit.loo().elpd == replace(fit, spec=replace(fit.spec, custom_program=None)).loo().elpd
