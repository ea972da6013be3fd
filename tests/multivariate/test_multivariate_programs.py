"""The Stan programs of any number of variables and lags, against SciPy, NumPy and the bivariate programs."""

import numpy as np
import pytest
from scipy import stats
from support.known import simulate_var_table
from support.programs import StanProblem, capture_problem, list_cases
from support.state_space import build_data_without_rows, compute_numpy_log_densities, compute_stan_log_likelihood

import dcvar as dv
from dcvar.model.priors import compute_lkj_shape
from dcvar.parameterization.state_space.program import StateSpaceParameterization

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")

FIVE_MARGINS = ["normal", "student_t", "normal", "student_t", "student_t"]
WALKS = {"tv_phi": True, "tv_sigma": True, "tv_mu": True}
# The fitter, the numbers of variables and lags, what is done to the table, and the options.
CASES = {
    "compressed": (dv.dcvar_constant, 4, 2, "", {"mean_covariates": "x"}),
    "compressed, gaps": (dv.dcvar_constant, 3, 2, "gaps", {"mean_covariates": "x"}),
    "no lags": (dv.dcvar, 3, 0, "gaps", {}),
    "two variables, three lags": (dv.dcvar, 2, 3, "gaps", {}),
    "twelve variables": (dv.dcvar, 12, 1, "", {}),
    "every walk": (dv.dcvar, 3, 2, "gaps", WALKS | {"mean_covariates": "x"}),
    "broken at gaps": (dv.dcvar, 3, 2, "gaps", {"gaps": "break"}),
    "covariates": (dv.dcvar_covariate, 4, 1, "gaps", {"covariates": ["x", "w"]}),
    "ratings": (dv.dcvar, 4, 1, "gaps ratings", {}),
    "ratings, two lags": (dv.dcvar_constant, 3, 2, "ratings", {}),
    "two states": (dv.dcvar_hmm, 4, 1, "gaps", {}),
    "switching": (dv.dcvar_hmm, 3, 2, "gaps", {"switch": True, "K": 3}),
    "margins": (dv.dcvar, 3, 2, "gaps", {"margins": ["skew_normal", "t", "gamma"], "skew_direction": 1, **WALKS}),
    "margins, ratings": (dv.dcvar_hmm, 3, 1, "gaps ratings", {"margins": ["normal", "normal", "t"]}),
}
SLOW_CASES = {
    "t copula": (dv.dcvar, 4, 2, "gaps", {"copula": "t", "margins": "t", "tv_sigma": True}),
    "t copula, states": (dv.dcvar_hmm, 3, 1, "", {"copula": "t"}),
    "Clayton, two lags": (dv.dcvar, 2, 2, "gaps", {"copula": "clayton"}),
}


def capture_var_problem(fitter, variable_count, lag_count, changes="", row_count=100, **options):
    rng = np.random.default_rng(2)
    table = simulate_var_table(variable_count, lag_count, n_time=row_count)
    names, measurement = list(table)[1:], ["continuous"] * variable_count
    if "ratings" in changes:
        scores = (table[names[:2]] - table[names[:2]].mean()) / table[names[:2]].std()
        table[names[:2]], measurement[:2] = np.clip(np.round(scores + 3), 1, 5), ["ordinal"] * 2
    table = table.assign(x=rng.normal(size=row_count), w=rng.normal(size=row_count))
    if "gaps" in changes:
        table[names] = table[names].mask(rng.random((row_count, variable_count)) < 0.03)
        table = table.drop([30, 31, 60])
    return capture_problem(fitter, table, names, lags=lag_count, measurement=measurement, auto=False, **options)


def draw_point(problem, rng):
    data = problem.data
    return {
        "parameter_raw": rng.normal(size=data["raw_count"]),
        "A": rng.dirichlet(np.full(data["K"], 5.0), data["K"]),
        "beta_raw": rng.normal(size=data["pair_count"] * data["covariate_count"]),
        "walk_sd_raw": rng.normal(-0.5, 0.3, data["walk_count"]),
        "walk_raw": rng.normal(size=(data["N"], data["walk_count"])),
    }


def convert_points(problem, points, output_directory):
    return problem.convert_draws(problem.compute_stan_output(points, "walk_raw", output_directory))


def build_correlation_by_recursion(pair_z, order):
    """Undo each conditioning of the partial correlations, by the textbook formula."""
    size = len(order)
    partial, correlation = np.zeros((size, size)), np.eye(size)
    partial[np.triu_indices(size, 1)] = np.tanh(pair_z)
    for i, j in zip(*np.triu_indices(size, 1), strict=True):
        rho = partial[i, j]
        for k in reversed(range(i)):
            rho = rho * np.sqrt((1 - partial[k, i] ** 2) * (1 - partial[k, j] ** 2)) + partial[k, i] * partial[k, j]
        correlation[order[i], order[j]] = correlation[order[j], order[i]] = rho
    return correlation


@pytest.mark.parametrize(
    ("margins", "copula"),
    [("normal", "gaussian"), (FIVE_MARGINS, "gaussian"), pytest.param(FIVE_MARGINS, "t", marks=pytest.mark.slow)],
)
def test_the_likelihood_of_five_variables_and_two_lags_equals_scipy(margins, copula, tmp_path):
    problem = capture_var_problem(dv.dcvar, 5, 2, margins=margins, copula=copula)
    point = draw_point(problem, np.random.default_rng(0))
    posterior, spec = convert_points(problem, [point], tmp_path).posterior, problem.spec
    deviations, (phi_1, phi_2) = problem.series.y - posterior.mu[:, 0, 0], posterior.phi[..., 0, 0]
    distributions = [
        stats.norm(0, scale) if np.isnan(nu) else stats.t(nu, 0, scale)
        for scale, nu in zip(posterior.scale[:, 0, 0], posterior.shape[:, 0, 0], strict=True)
    ]
    nu = posterior.copula_parameters["nu"][0] if copula == "t" else None
    latent, expected = stats.t(nu) if nu else stats.norm(), []
    for row in range(2, len(deviations)):
        innovations = deviations[row] - phi_1 @ deviations[row - 1] - phi_2 @ deviations[row - 2]
        walks = [posterior.random_walks[name].path[row - 1, 0] for name in spec.pair_names]
        correlation = build_correlation_by_recursion(posterior.z[:, 0, 0] + walks, spec.vine_order)
        joint = stats.multivariate_t(shape=correlation, df=nu) if nu else stats.multivariate_normal(cov=correlation)
        pairs = list(zip(distributions, innovations, strict=True))
        x = latent.ppf([margin.cdf(value) for margin, value in pairs])
        expected.append(sum(margin.logpdf(value) for margin, value in pairs) + joint.logpdf(x) - latent.logpdf(x).sum())
    actual, skipped_count = compute_stan_log_likelihood(problem, point)
    assert actual == pytest.approx(sum(expected[skipped_count:]), abs=1e-7 if margins == "normal" else 1e-4)


@pytest.mark.parametrize(("fitter", "variable_count", "lag_count", "changes", "options"), list_cases(CASES, SLOW_CASES))
def test_the_likelihood_equals_numpy_and_has_its_gradient(
    fitter, variable_count, lag_count, changes, options, tmp_path
):
    problem, rng = capture_var_problem(fitter, variable_count, lag_count, changes, **options), np.random.default_rng(0)
    point = draw_point(problem, rng)
    actual, skipped_count = compute_stan_log_likelihood(problem, point)
    expected = compute_numpy_log_densities(convert_points(problem, [point], tmp_path))[skipped_count:].sum()
    assert actual == pytest.approx(expected, abs=1e-6 if problem.program.endswith("normal") else 1e-4)

    # The constants lead Stan's gradient, and the walks end it.
    gradient, step = problem.evaluate_log_density(point)[1], 1e-5
    for name, start in (("parameter_raw", 0), ("walk_raw", len(gradient) - point["walk_raw"].size)):
        direction = rng.normal(size=point[name].shape)
        up, down = (problem.evaluate_log_density(point | {name: point[name] + h * direction})[0] for h in (step, -step))
        slope = gradient[start : start + direction.size] @ direction.ravel("F")
        assert slope == pytest.approx((up - down) / (2 * step), rel=1e-4, abs=1e-4)


def test_with_two_variables_the_general_program_has_the_density_of_the_bivariate_one(tmp_path):
    bivariate = capture_var_problem(dv.dcvar, 2, 1)
    assert bivariate.program == "dcvar_normal"
    parameterization = StateSpaceParameterization(bivariate.spec, bivariate.parameterization.estimates)
    general = StanProblem("state_space_normal", parameterization)
    rng, differences = np.random.default_rng(0), []
    for _ in range(3):
        walk = {"walk_sd_raw": rng.normal(size=1), "walk_raw": rng.normal(size=(general.data["N"], 1))}
        sizes = {"mu_raw": 2, "phi_raw": 4, "log_scale_raw": 2, "z_average": None}
        point = walk | {name: rng.normal(size=size) for name, size in sizes.items()}
        output = bivariate.compute_stan_output([point], "walk_raw", tmp_path)
        # With raw coordinates of zero the general program's parameters are its center. Normal margins have no shapes.
        blocks = output["mu"], output["Phi"], output["log_scale"], np.zeros(2), output["z_average"]
        changes = {"parameter_center": np.concatenate(list(map(np.ravel, blocks)))}
        changes["walk_information"] = bivariate.data["walk_information"]
        general_point = walk | {"parameter_raw": np.zeros(general.data["raw_count"]), "A": np.ones((1, 1))}
        log_density = general.evaluate_log_density(general_point, **changes)[0]
        differences.append(log_density - bivariate.evaluate_log_density(point)[0])
    np.testing.assert_allclose(differences, differences[0], atol=1e-8)  # the programs omit different constants


def test_the_priors_are_the_shrunken_normal_and_the_lkj_with_their_jacobian(tmp_path):
    priors = dv.Priors(mu_sd=1.5, phi_sd=0.3, sigma_mean=0.7, z_rho_sd=0.6)
    problem, step, differences = capture_var_problem(dv.dcvar_constant, 3, 2, priors=priors), 1e-6, []
    phi_sds = 0.3 * np.where(np.eye(3), 1, 1 / np.sqrt(2)) / np.array([1, 2])[:, None, None]
    no_rows, order = build_data_without_rows(problem.data), problem.spec.vine_order
    for raw in np.random.default_rng(1).normal(0, 1, (2, problem.data["raw_count"])):
        offsets = np.vstack([0 * raw, step * np.eye(len(raw))])
        points = [{"parameter_raw": raw + offset, "A": np.ones((1, 1))} for offset in offsets]
        posterior = convert_points(problem, points, tmp_path).posterior
        correlations = np.stack([build_correlation_by_recursion(z, order) for z in posterior.z[:, 0].T], axis=-1)
        blocks = posterior.mu, posterior.phi, posterior.scale, correlations[np.triu_indices(3, 1)]
        values = np.vstack([block.reshape(-1, len(points)) for block in blocks])
        expected = np.linalg.slogdet((values[:, 1:] - values[:, :1]) / step)[1]
        expected += stats.norm.logpdf(posterior.mu[..., 0], 0, 1.5).sum()
        expected += stats.norm.logpdf(posterior.phi[..., 0, 0], 0, phi_sds).sum()
        expected += stats.expon.logpdf(posterior.scale[..., 0], 0, 0.7).sum()
        expected += (compute_lkj_shape(priors) - 1) * np.linalg.slogdet(correlations[..., 0])[1]
        differences.append(problem.evaluate_log_density(points[0], jacobian=True, **no_rows)[0] - expected)
    assert differences[0] == pytest.approx(differences[1], abs=1e-4)  # the error of a forward difference


def test_complete_rows_bypass_the_filter_and_reduce_to_their_cross_products():
    assert capture_var_problem(dv.dcvar, 4, 2).data["filtered_count"] == 0
    assert capture_var_problem(dv.dcvar_constant, 4, 2).data["node_count"] == 4 * 3 + 1


@pytest.mark.parametrize("changes", ["gaps", "ratings"])
def test_a_filter_past_its_size_limit_is_refused_with_a_remedy(changes):
    with pytest.raises(dv.DataError, match=r"12 variables and lags=5, .* Use fewer lags or variables"):
        capture_var_problem(dv.dcvar_constant, 12, 5, changes, row_count=400)


def test_the_largest_model_is_accepted_once_its_gaps_are_broken():
    problem = capture_var_problem(dv.dcvar_constant, 12, 5, "gaps", row_count=1500, gaps="break")
    assert problem.data["layer_count"] == 1
