"""Mean-reverting volatility: Stan's density against SciPy's, and its simulation against its moments."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.cases import assert_within_errors, make_table_with_gaps
from support.programs import capture_problem, compute_numpy_log_likelihood, list_cases
from support.returns import (
    LEVERAGE,
    PERSISTENCE,
    REACTION,
    RHO,
    SPILLOVER,
    fit_returns,
    get_later_rows,
    simulate_returns,
)
from support.stan_points import STEP, draw_points, perturb_point

import dcvar as dv
from dcvar.margins import SCALE_FLOOR
from dcvar.model.log_prior import compute_log_prior
from dcvar.model.posterior import VolatilityDraws
from dcvar.model.random_walk import count_walk_steps
from dcvar.model.volatility import add_volatility_paths

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore::dcvar.ConvergenceWarning")
CASES = {
    "constant": (dv.dcvar_constant, {}),
    "walk": (dv.dcvar, {}),
    "two states": (dv.dcvar_hmm, {}),
    "walk, mixed": (dv.dcvar, {"margins": ["student_t", "normal"]}),
    "walk, skewed": (dv.dcvar, {"margins": ["gamma", "skew_normal"], "skew_direction": [1, 1]}),
    "walk, one leverage": (dv.dcvar, {"margins": ["exponential", "normal"], "skew_direction": [-1, 1]}),
    "walk, coefficients": (dv.dcvar, {"tv_phi": "ar"}),
}
SLOW_CASES = {
    "constant, mixed": (dv.dcvar_constant, {"margins": ["normal", "student_t"]}),
    "two states, mixed": (dv.dcvar_hmm, {"margins": "student_t"}),
    "constant, Frank": (dv.dcvar_constant, {"copula": "frank"}),
    "walk, Frank": (dv.dcvar, {"copula": "frank"}),
    "two states, Frank": (dv.dcvar_hmm, {"copula": "frank"}),
}


def flatten_parameters(model):
    """(parameter, draw): the quantities on which the priors are stated, and the paths in the likelihood."""
    posterior, volatility = model.posterior, model.posterior.volatility
    is_gamma = np.array(model.spec.margins.names) == "gamma"
    scale = posterior.scale.copy()
    scale[is_gamma] *= np.sqrt(posterior.shape[is_gamma])  # its prior is on the mean
    arrays = [posterior.mu, posterior.phi, scale, posterior.shape, posterior.z]
    leverage = volatility.leverage[volatility.leverage.any(axis=1)]
    arrays += [volatility.persistence, volatility.reaction, volatility.spillover, leverage]
    for walk in map(posterior.random_walks.get, model.spec.latent_walk_names):
        arrays += [walk.step_sd, walk.path[model.series.in_likelihood]]
    flat = np.vstack([values.reshape(-1, values.shape[-1]) for values in arrays])
    return flat[np.isfinite(flat).all(axis=1)]


def compute_path_log_density(model):
    """The log density of the only draw's random walks."""
    total, series = 0, model.series
    knots = np.flatnonzero(series.in_likelihood)
    for name in model.spec.latent_walk_names:
        walk = model.posterior.random_walks[name]
        steps = np.diff(np.cumsum(count_walk_steps(model.spec, series, name))[knots], prepend=0)
        total += stats.norm.logpdf(np.diff(walk.path[knots, 0], prepend=0), 0, walk.step_sd * np.sqrt(steps)).sum()
    return total


def compute_bound_log_jacobian(point):
    """The log Jacobian of the transforms that Stan's declared bounds imply."""
    proportions = np.concatenate([point[name] for name in ("persistence", "reaction", "spillover")])
    proportions = np.append(proportions, (1 + np.asarray(point.get("leverage", []))) / 2)
    return np.log(proportions * (1 - proportions)).sum() + np.log(point.get("A", 1)).sum()


def replace_volatility(fit, **parameters):
    """The fit with unit long-run scales, no mean, and these GARCH parameters in every draw."""
    posterior, ones = fit.posterior, np.ones((2, fit.n_draws))
    volatility = VolatilityDraws(**{name: value * ones for name, value in parameters.items()})
    known = replace(posterior, mu=0 * posterior.mu, phi=0 * posterior.phi, scale=ones[:, None], volatility=volatility)
    return replace(fit, posterior=add_volatility_paths(replace(fit, posterior=replace(known, random_walks={}))))


@pytest.mark.parametrize(("fitter", "options"), list_cases(CASES, SLOW_CASES))
def test_stans_density_equals_scipys_on_a_series_with_gaps(fitter, options, tmp_path):
    problem = capture_problem(
        fitter, make_table_with_gaps(90), ["y1", "y2"], tv_sigma="mean_reverting", gaps="break", **options
    )
    differences = []
    for point in draw_points(problem):
        points = [point, *perturb_point(point)]
        model = problem.convert_draws(problem.compute_stan_output(points, "walk_raw", tmp_path))
        flat = flatten_parameters(model)
        log_jacobian = np.linalg.slogdet((flat[:, 1::2] - flat[:, 2::2]) / (2 * STEP))[1]
        bound_jacobian = compute_bound_log_jacobian(point)
        model = replace(model, posterior=model.posterior.select_draws(slice(1)))
        log_prior = sum(compute_log_prior(model).values())[0] + compute_path_log_density(model)
        actual = problem.evaluate_log_density(point, jacobian=True)[0] - log_jacobian - bound_jacobian
        differences.append(actual - log_prior - compute_numpy_log_likelihood(model))
    assert differences[0] == pytest.approx(differences[1], abs=1e-5)  # Stan drops constants


def test_the_posterior_covers_the_simulated_parameters():
    table = fit_returns(dv.dcvar_constant).to_frame().set_index("variable")
    expected = {
        "sigma_persistence": PERSISTENCE,
        "sigma_reaction": REACTION,
        "sigma_spillover": SPILLOVER,
        "sigma_leverage": LEVERAGE,
        "rho": RHO,
    }
    for name, value in expected.items():
        rows = table[table.index.str.fullmatch(rf"{name}(\[.*)?")]
        assert_within_errors(rows["mean"], value, rows["sd"], name)


def test_without_spillover_the_variances_equal_those_of_the_arch_package():
    arch = pytest.importorskip("arch.univariate")
    fit = replace_volatility(fit_returns(dv.dcvar_constant), persistence=0.9, reaction=0.2, spillover=0, leverage=-0.5)
    # omega, alpha, gamma and beta. A gain has the weight 0.18 (1 - 0.5), and a loss 0.18 (1 + 0.5).
    parameters = np.array([0.1, 0.09, 0.18, 0.72])
    for name, innovations in zip(("scale1", "scale2"), fit.series.y[1:].T.copy(), strict=True):
        expected, bounds = np.empty_like(innovations), np.tile([0, 1e6], (len(innovations), 1))
        arch.GARCH(o=1).compute_variance(parameters, innovations, expected, 1.0, bounds)
        np.testing.assert_allclose(np.exp(2 * fit.posterior.random_walks[name].path[:, 0]), expected)


def test_the_forecast_variances_follow_the_recursion_of_their_expectations():
    persistence, reaction, spillover = 0.9, 0.15, 0.4
    parameters = {"persistence": persistence, "reaction": reaction, "spillover": spillover, "leverage": LEVERAGE}
    fit = replace_volatility(fit_returns(dv.dcvar_constant), **parameters)
    fit = fit.append_rows(get_later_rows()[:1] * 0 + fit.series.center + [-5, 0.1] * fit.series.scale)
    values = fit.forecast(12, n_draws=40_000).values
    squares = ((values - fit.series.center[:, None]) / fit.series.scale[:, None]) ** 2
    variances = np.exp([2 * walk.path[-1, 0] for walk in fit.posterior.random_walks.values()])
    shocks = np.array([25 * (1 - LEVERAGE), 0.01 * (1 + LEVERAGE)])
    for row in squares:
        pooled_shocks = (1 - spillover) * shocks + spillover * shocks[::-1]
        variances = shocks = 1 - persistence + persistence * ((1 - reaction) * variances + reaction * pooled_shocks)
        expected = (SCALE_FLOOR + (1 - SCALE_FLOOR) * np.sqrt(variances)) ** 2
        assert_within_errors(row.mean(axis=-1), expected, stats.sem(row, axis=-1), "the variance")


def test_the_prior_predictive_draws_the_stated_priors():
    prior = dv.prior_predictive(fit_returns(dv.dcvar_constant), 2000)
    assert np.isfinite(prior.values).all()
    assert stats.kstest(prior.prior.volatility.persistence[0], stats.beta(300, 1).cdf).pvalue > 1e-4


@pytest.mark.parametrize("tv_sigma", [False, "mean_reverting"])
def test_without_a_mean_the_expected_return_after_a_zero_row_is_zero(tv_sigma):
    table = simulate_returns()[:100] + 1
    table.iloc[49] = 0
    fit = dv.dcvar_constant(
        table, include_mean=False, tv_sigma=tv_sigma, margins="normal", chains=1, iter_sampling=50, seed=1
    )
    assert "mu" not in fit.coef()
    for model in fit, fit.refit(fit.series.head(80)):
        np.testing.assert_allclose(model.fitted().loc[49, ["stocks", "bonds"]].to_numpy(float), 0, atol=1e-9)
