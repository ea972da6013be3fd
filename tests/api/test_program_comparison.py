"""Which edits of a Stan program provably leave its likelihood alone."""

import re

import pytest

import dcvar as dv
from dcvar.backend.programs import INCLUDE_DIRECTORY, get_program_path, list_program_names
from dcvar.model.spec import CustomProgram
from dcvar.parameterization.edits import inspect_edits

Z_PRIOR = "z ~ normal(0, prior_z_sd);"
MU_PRIOR = "mu ~ normal(0, prior_mu_sd);"
FIRST_MARGIN = "residual_1 ~ compressed_normal(sigma_1, uncompressed_count[1]);"
COPULA = "target += constant_gaussian_copula_lpdf(normal_score_1 | normal_score_2, z, uncompressed_pair_count);"
Z_DECLARATION = "real<offset=z_center, multiplier=z_scale> z;"
PARAMETERS, FUNCTIONS = "\nparameters {", "\nfunctions {"
STEPS = "basis_weights ~ zero_mean_normal(step_sd);"

PRIOR_EDITS = {
    "another distribution": ("constant_normal", {Z_PRIOR: "z ~ student_t(3, 0, 0.2);"}),
    "a deleted prior": ("constant_normal", {Z_PRIOR: ""}),
    "a truncation": ("constant_normal", {Z_PRIOR: "z ~ normal(0, 1) T[0, ];", Z_DECLARATION: "real<lower=0> z;"}),
    "an increment": ("constant_normal", {Z_PRIOR: "target += normal_lpdf(tanh(z) | 0, 1);"}),
    "an array expression": ("constant_normal", {COPULA: COPULA + "{sigma_1, sigma_2} ~ gamma(2, 2);"}),
    "a loop": ("constant_normal", {MU_PRIOR: "for (d in 1:2) { real s = d; if (d > 1) mu[d] ~ normal(0, s); }"}),
    "a hyperparameter": (
        "constant_normal",
        {Z_DECLARATION: Z_DECLARATION + "real<lower=0> tau;", Z_PRIOR: "tau ~ exponential(1); z ~ normal(0, tau);"},
    ),
    "a constant": (
        "constant_normal",
        {PARAMETERS: "transformed data { real z_sd = 2 * prior_z_sd; }" + PARAMETERS, Z_PRIOR: "z ~ normal(0, z_sd);"},
    ),
    "a new distribution": (
        "constant_normal",
        {FUNCTIONS: FUNCTIONS + "real laplace_lpdf(real y) { return -abs(y); }", Z_PRIOR: "z ~ laplace();"},
    ),
    "a step SD": ("dcvar_gamma", {"exponential(1 / prior_walk_sd_mean[k])": "normal(0, 0.1)"}),
    "one branch": ("hmm_mixed", {"shape - 2 ~ gamma(2, 0.1);": "shape - 2 ~ exponential(0.1);"}),
    "a population": ("multilevel_normal", {"\nmodel {": "\nmodel { population[1] ~ normal(0, 0.1);"}),
    "the thresholds": ("state_space_normal", {"spacing ~ normal(0, prior_spacing_sd);": "spacing ~ cauchy(0, 1);"}),
    "a predictor": ("multilevel_normal", {"normal(0, prior_predictor_effect_sd)": "student_t(3, 0, 0.1)"}),
}
LIKELIHOOD_EDITS = {
    "another margin": ("constant_normal", {FIRST_MARGIN: "residual_1 ~ student_t(4, 0, sigma_1);"}),
    "a deleted term": ("constant_normal", {COPULA: ""}),
    "a repeated term": ("constant_normal", {COPULA: COPULA * 2}),
    "a conditional term": ("constant_normal", {COPULA: f"if (z > 0) {COPULA}"}),
    "a term on residuals": ("constant_normal", {COPULA: COPULA + "z ~ normal(residual_1[1], 1);"}),
    "a copy of residuals": ("constant_normal", {COPULA: COPULA + "real e = residual_1[1]; e ~ normal(0, 1);"}),
    "a condition on residuals": ("constant_normal", {COPULA: COPULA + "if (residual_1[1] > 0) z ~ normal(0, 1);"}),
    "a copy of data": (
        "constant_normal",
        {PARAMETERS: "transformed data { real y = design_1[1, 1]; }" + PARAMETERS, Z_PRIOR: "y ~ normal(z, 1);"},
    ),
    "an assignment": ("constant_normal", {FIRST_MARGIN: "sigma_1 *= 2;" + FIRST_MARGIN}),
    "tempering": ("constant_normal", {COPULA: COPULA + "target += -0.5 * target();"}),
    "tempering in a function": (
        "constant_normal",
        {FUNCTIONS: FUNCTIONS + "real halve_lp() { return -target() / 2; }", COPULA: COPULA + "target += halve_lp();"},
    ),
    "an overload": ("constant_normal", {FUNCTIONS: FUNCTIONS + "real constrain_scale_lp(int x, int y) { return 1; }"}),
    "a transform": ("constant_normal", {"phi_raw, 2, 2, 0)": "phi_raw, 2, 2, 1)"}),
    "the walk's steps": ("dcvar_gamma", {STEPS: "basis_weights ~ student_t(3, 0, step_sd);"}),
    "a term on the path": ("dcvar_gamma", {"beta ~ normal(0, prior_beta_sd);": "z ~ normal(0, 1);"}),
    "a skipped iteration": ("dcvar_gamma", {STEPS: "if (k == 1) continue;" + STEPS}),
    "the observations' density": ("dcvar_gamma", {"x ~ gamma(shape, shape / m);": "x ~ exponential(1 / m);"}),
}


@pytest.mark.parametrize("program", list_program_names())
def test_an_unchanged_copy_has_the_bundled_priors_and_likelihood(program, edit_program):
    edits = inspect_edits(program, edit_program(program))
    assert edits.custom_program == CustomProgram(has_bundled_priors=True, likelihood_change=None)
    assert edits.added_variables == ()


def test_comments_layout_inlining_and_generated_quantities_change_nothing(edit_program):
    replacements = {
        Z_PRIOR: "z /* x; */ ~\n normal(0,prior_z_sd) ; // {",
        "#include margins/normal.stan": (INCLUDE_DIRECTORY / "margins/normal.stan").read_text(),
    }
    suffix = "generated quantities { real a = design_1[1, 1], b = tanh(z); { real local_value; } }"
    edits = inspect_edits("constant_normal", edit_program("constant_normal", replacements, suffix))
    assert edits.custom_program == CustomProgram(has_bundled_priors=True, likelihood_change=None)
    assert edits.added_variables == ("a", "b")


@pytest.mark.parametrize(("program", "replacements"), PRIOR_EDITS.values(), ids=PRIOR_EDITS)
def test_an_edited_prior_keeps_the_likelihood(program, replacements, edit_program):
    edits = inspect_edits(program, edit_program(program, replacements))
    assert edits.custom_program == CustomProgram(has_bundled_priors=False, likelihood_change=None)


@pytest.mark.parametrize(("program", "replacements"), LIKELIHOOD_EDITS.values(), ids=LIKELIHOOD_EDITS)
def test_any_other_edit_is_reported(program, replacements, edit_program):
    assert inspect_edits(program, edit_program(program, replacements)).custom_program.likelihood_change


def test_an_edited_include_beside_the_file_is_reported(edit_program, tmp_path):
    (tmp_path / "functions").mkdir()
    text = (INCLUDE_DIRECTORY / "functions/constraints.stan").read_text()
    (tmp_path / "functions/constraints.stan").write_text(text.replace("return scale_floor +", "return 1 +"))
    edits = inspect_edits("constant_normal", edit_program("constant_normal"))
    assert "`constrain_scale_lp`" in edits.custom_program.likelihood_change


@pytest.mark.parametrize("program", ["state_space_copula", "state_space_mixed", "multilevel_mixed"])
def test_every_prior_of_a_program_with_the_filter_can_be_replaced(program, edit_program):
    priors = re.findall(r"\S+ ~ .*prior_.*;", get_program_path(program).read_text())
    edits = inspect_edits(program, edit_program(program, dict.fromkeys(priors, "")))
    assert edits.custom_program == CustomProgram(has_bundled_priors=False, likelihood_change=None)


def test_a_program_without_the_filter_is_refused_for_data_with_gaps(edit_program):
    table = dv.simulate_dcvar(60, 0.5, seed=1).data.drop(index=30)
    with pytest.raises(dv.DataError, match=r'pass gaps="break".*state_space_normal\.stan'):
        dv.dcvar_constant(table, ["y1", "y2"], margins="normal", stan_file=edit_program("constant_normal"))


def test_a_syntax_error_gives_the_message_of_stanc(edit_program):
    with pytest.raises(dv.StanError, match="Syntax error"):
        inspect_edits("constant_normal", edit_program("constant_normal", {Z_PRIOR: "z ~ normal(0, 1"}))
