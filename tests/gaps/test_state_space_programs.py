"""The state-space programs' log densities, against NumPy's and against the filter written out row by row."""

import numpy as np
import pytest
from scipy import stats
from support.cases import make_table_with_gaps
from support.plain_filter import compute_plain_log_densities
from support.programs import capture_problem, list_cases
from support.stan_points import draw_points
from support.state_space import build_data_without_rows, compute_stan_log_likelihood

import dcvar as dv
from dcvar.inference.blocks import iter_blocks
from dcvar.parameterization.state_space.nodes import build_step_data

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")

RESPONSE_SCALES = {
    "rating": lambda y: np.clip(np.round(y + 3), 1, 5),
    "three": lambda y: np.clip(np.round(y), -1, 1),
    "binary": lambda y: np.clip(np.round(y), 0, 1),
    "slider": lambda y: np.clip(y, -0.4, 1),
    "exact": lambda y: y,
}
GAMMA = {"margins": ["normal", "gamma"], "skew_direction": [1, -1]}
CASES = {
    "constant": (dv.dcvar_constant, "exact exact", {"mean_covariates": ["x"]}),
    "ratings": (dv.dcvar_constant, "rating rating", {}),
    "ratings, broken at gaps": (dv.dcvar, "rating three", {"gaps": "break"}),
    "sliders": (dv.dcvar_constant, "slider exact", {}),
    "scales": (dv.dcvar_constant, "slider rating", {"tv_sigma": True, "trend": True}),
    "every walk": (dv.dcvar, "rating exact", {"tv_phi": True, "tv_sigma": True, "tv_mu": True, "mean_covariates": "x"}),
    "volatility": (dv.dcvar, "exact exact", {"tv_sigma": True}),
    "covariates": (dv.dcvar_covariate, "binary rating", {"covariates": ["w"]}),
    "two states": (dv.dcvar_hmm, "rating three", {}),
    "three states, scales": (dv.dcvar_hmm, "slider slider", {"K": 3, "tv_sigma": True}),
    "switching": (dv.dcvar_hmm, "rating slider", {"switch": True, "mean_covariates": ["x"]}),
    "skewed and heavy": (dv.dcvar, "exact exact", {"margins": ["skew_normal", "student_t"], "tv_sigma": True}),
    "bounded partner": (dv.dcvar, "rating exact", {"tv_phi": "ar", "trend": True, **GAMMA}),
    "bounded": (dv.dcvar_constant, "exact exact", GAMMA | {"margins": ["exponential", "gamma"]}),
    "states, partner": (dv.dcvar_hmm, "exact rating", {"margins": ["student_t", "normal"]}),
    "families by state": (dv.dcvar_hmm, "exact exact", {**GAMMA, "margins": [["normal"] * 2, ["t", "gamma"]]}),
}
SLOW_CASES = {
    "t copula": (dv.dcvar, "exact exact", {"copula": "t", "margins": "student_t"}),
    "Clayton": (dv.dcvar_hmm, "exact exact", {"copula": "clayton", **GAMMA}),
    "folded": (dv.dcvar_constant, "exact exact", {"copula": dv.copulas.family("frank", fold="f1")}),
}


def capture_diary_problem(fitter, kinds, options):
    table = make_table_with_gaps(60)
    day, beep = np.divmod(table.pop("time") - 1, 20)
    responses = {
        name: RESPONSE_SCALES[kind](table[name]) for name, kind in zip(("y1", "y2"), kinds.split(), strict=True)
    }
    defaults = {"day_var": "day", "beep_var": "beep", "auto": False}
    measurement = [{"exact": "continuous", "slider": "censored"}.get(kind, "ordinal") for kind in kinds.split()]
    table = table.assign(day=day, beep=beep, **responses)
    return capture_problem(fitter, table, ["y1", "y2"], measurement=measurement, **defaults | options)


@pytest.mark.parametrize(("fitter", "kinds", "options"), list_cases(CASES, SLOW_CASES))
def test_stan_numpy_and_the_plain_filter_agree(fitter, kinds, options, tmp_path):
    problem = capture_diary_problem(fitter, kinds, options)
    assert problem.program.startswith("state_space")
    point = draw_points(problem)[0]
    model = problem.convert_draws(problem.compute_stan_output([point], "walk_raw", tmp_path))
    in_likelihood, (block,) = model.series.in_likelihood, iter_blocks(model, "predicted")
    if problem.spec.dependence.copula.is_gaussian and problem.series.grid.bridges_gaps:
        for state, log_densities in enumerate(block.state_log_density[..., 0]):
            expected = compute_plain_log_densities(model, state)[in_likelihood]
            np.testing.assert_allclose(log_densities[in_likelihood], expected, atol=1e-7)

    actual, skipped_count = compute_stan_log_likelihood(problem, point)
    expected = block.compute_log_density()[in_likelihood, 0][skipped_count:].sum()
    tolerance = (1e-6 if skipped_count else 1e-8) if problem.program.endswith("normal") else 1e-4
    assert actual == pytest.approx(expected, abs=tolerance)


def test_the_priors_are_the_documented_ones_with_their_jacobian(tmp_path):
    priors = dv.Priors(mu_sd=1.5, phi_sd=0.3, sigma_mean=0.7, threshold_sd=0.4, z_rho_sd=0.8, mean_effect_sd=2)
    problem = capture_diary_problem(dv.dcvar_constant, "rating exact", {"priors": priors, "trend": True})
    data, step, differences = problem.data, 1e-5, []
    no_rows = build_data_without_rows(data)
    for raw in np.random.default_rng(1).normal(0, 1, (2, data["raw_count"])):
        offsets = np.vstack([0 * raw, step * np.eye(len(raw))])
        points = [{"parameter_raw": raw + offset, "A": np.ones((1, 1))} for offset in offsets]
        output = problem.compute_stan_output(points, "walk_raw", tmp_path)
        posterior = problem.convert_draws(output).posterior
        spacing = output["parameter_vector"][-data["spacing_count"] :]
        blocks = [
            (posterior.mu, stats.norm(0, 1.5)),
            (posterior.phi, stats.norm(0, 0.3)),
            (posterior.mean_effects, stats.norm(0, 2)),
            (posterior.scale, stats.expon(0, 0.7)),
            (posterior.z, stats.norm(0, 0.8)),
            (spacing, stats.norm(0, 0.4)),
        ]
        values = np.vstack([block.reshape(-1, len(points)) for block, _ in blocks])
        log_jacobian = np.linalg.slogdet((values[:, 1:] - values[:, :1]) / step)[1]
        expected = log_jacobian + sum(prior.logpdf(block[..., 0]).sum() for block, prior in blocks)
        differences.append(problem.evaluate_log_density(points[0], jacobian=True, **no_rows)[0] - expected)
    assert differences[0] == pytest.approx(differences[1], abs=1e-4)  # the error of a forward difference


def test_complete_continuous_rows_keep_the_programs_without_a_filter():
    table = dv.simulate_dcvar(60, 0.5, seed=1).data
    assert capture_problem(dv.dcvar, table).program == "dcvar_normal"
    assert capture_problem(dv.dcvar, table.drop(index=30)).program == "state_space_normal"
    assert capture_problem(dv.dcvar, table.drop(index=30), gaps="break").program == "dcvar_normal"


def test_the_steps_across_a_gap_grow_with_the_logarithm_of_its_length():
    data, (entry,) = build_step_data(np.zeros(1, int), 1, np.array([10_001]))
    lengths = [1]
    for first, second in zip(data["first_step"], data["second_step"], strict=True):
        lengths.append(lengths[first - 1] + lengths[second - 1])
    assert lengths[entry] == 10_001
    assert len(lengths) <= 2 * np.log2(10_001) + 1


def test_the_update_order_follows_the_data_and_not_the_order_of_vars():
    table = make_table_with_gaps(60)
    table = table.assign(y1=RESPONSE_SCALES["binary"](table["y1"]), y2=RESPONSE_SCALES["rating"](table["y2"]))
    for names in (["y1", "y2"], ["y2", "y1"]):
        order = capture_problem(dv.dcvar_constant, table, names).spec.measurement.update_order
        assert [names[variable] for variable in order] == ["y2", "y1"]
