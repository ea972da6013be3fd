"""The distribution of a row of many variables given its lags, against SciPy and statsmodels."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter
from support.known import build_var_fit, draw_var_parameters, simulate_var_table

import dcvar as dv
from dcvar.inference.lag_filter import filter_row, predict_rows
from dcvar.model.conditional import build_emission
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import DependenceSpec

VINE_ORDER = (3, 0, 4, 1, 2)
NU = 4.5
COPULAS = {
    "gaussian": ("gaussian", {}, None),
    "t": ("t", {"nu": np.array([NU])}, NU),
    "fixed t": (dv.copulas.family("t", fixed={"nu": NU}), {}, NU),
}


def build_five_variable_fit(table, copula_name, n_draws=2):
    family, constants, _ = COPULAS[copula_name]
    return build_var_fit(
        table,
        dependence=DependenceSpec(copula=CopulaSpec.from_argument(family), vine_order=VINE_ORDER),
        n_draws=n_draws,
        margins=["normal", "student_t", "normal", "student_t", "normal"],
        shape=np.array([np.nan, 3, np.nan, 7, np.nan])[:, None, None],
        copula_parameters=constants,
    )


def list_margins(sds):
    return [stats.t(nu, scale=sd) if nu else stats.norm(scale=sd) for nu, sd in zip((0, 3, 0, 7, 0), sds, strict=True)]


def compute_predictive_log_density(fit):
    transitions = np.flatnonzero(fit.series.in_likelihood)
    return predict_rows(fit, transitions, build_emission(fit, transitions)).compute_log_density()[0, :, 0]


def run_kalman_filter(deviations, phi, covariance):
    """The state starts from its stationary distribution."""
    variable_count, size = len(covariance), len(covariance) * max(len(phi), 1)
    transition = np.eye(size, k=-variable_count)
    if len(phi):
        transition[:variable_count] = np.hstack(list(phi))
    model = KalmanFilter(variable_count, size, variable_count, tolerance=0)
    model.bind(np.ascontiguousarray(deviations))
    model["design"], model["selection"] = np.eye(variable_count, size), np.eye(size, variable_count)
    model["transition"], model["state_cov"] = transition, covariance
    model.initialize_stationary()
    return model.filter()


@pytest.mark.parametrize("copula_name", COPULAS)
def test_the_density_of_five_variables_with_missing_values_equals_scipy(copula_name):
    table = simulate_var_table(5, 1)
    table.iloc[5, [2]] = table.iloc[9, [1, 4, 5]] = table.iloc[14, 2:] = table.iloc[20, 1:] = np.nan
    mu, (phi,), sds, correlation = draw_var_parameters(5, 1)
    nu, y = COPULAS[copula_name][2], table.to_numpy()[:, 1:]
    latent = stats.t(nu) if nu else stats.norm()

    expected = []
    for innovation in y[1:] - mu - (y[:-1] - mu) @ phi.T:
        observed = np.flatnonzero(np.isfinite(innovation))
        margins = [(list_margins(sds)[d], innovation[d]) for d in observed]
        total = sum(margin.logpdf(value) for margin, value in margins)
        if len(observed) > 1:
            x, matrix = latent.ppf([margin.cdf(value) for margin, value in margins]), correlation[observed][:, observed]
            joint = stats.multivariate_t(shape=matrix, df=nu) if nu else stats.multivariate_normal(cov=matrix)
            total += joint.logpdf(x) - latent.logpdf(x).sum()
        expected.append(total)
    log_density = build_emission(build_five_variable_fit(table, copula_name)).compute_log_density()
    np.testing.assert_allclose(log_density[0, :, 0], expected, atol=1e-8)


def test_the_correlation_matrix_is_in_the_order_of_the_variables():
    emission = build_emission(build_five_variable_fit(simulate_var_table(5, 1), "gaussian"))
    np.testing.assert_allclose(emission.correlation[:, :, 0, 0, 0], draw_var_parameters(5, 1)[3], atol=1e-12)


@pytest.mark.parametrize("copula_name", ["gaussian", "t"])
def test_drawn_innovations_have_the_radial_distribution_of_the_copula(copula_name):
    emission = build_emission(build_five_variable_fit(simulate_var_table(5, 1), copula_name, n_draws=1), slice(0, 1))
    innovations = np.array(emission.draw_innovations(np.random.default_rng(0), (4000, 1))).reshape(5, -1)
    _, _, sds, correlation = draw_var_parameters(5, 1)
    nu = COPULAS[copula_name][2]
    latent, radial = (stats.t(nu), stats.f(5, nu, scale=5)) if nu else (stats.norm(), stats.chi2(5))
    x = latent.ppf([margin.cdf(values) for margin, values in zip(list_margins(sds), innovations, strict=True)])
    squared_radius = (x * np.linalg.solve(correlation, x)).sum(axis=0)
    assert stats.kstest(squared_radius, radial.cdf).pvalue > 0.001


def test_simulated_rows_follow_each_lag():
    _, phi, _, _ = draw_var_parameters(3, 2)
    fit = build_var_fit(simulate_var_table(3, 2), 2, n_draws=1, mu=np.zeros((3, 1, 1)), scale=np.zeros((3, 1, 1)))
    expected = [np.array([1.0, 2, 3]), np.array([-1.0, 0, 4])]
    start = np.concatenate(expected[::-1])[:, None]
    rows = build_emission(fit, slice(1, 5)).simulate_rows(start, np.zeros((4, 1), int), np.random.default_rng(0))
    for _ in range(4):
        expected.append(phi[0] @ expected[-1] + phi[1] @ expected[-2])
    np.testing.assert_allclose(rows[:, :, 0], expected[2:], atol=1e-12)


@pytest.mark.parametrize(("variable_count", "lag_count"), [(4, 2), (2, 3), (3, 1), (3, 0)])
def test_the_filter_equals_the_kalman_filter_across_gaps_and_partial_rows(variable_count, lag_count):
    rng = np.random.default_rng(1)
    table = simulate_var_table(variable_count, lag_count, n_time=120)
    names, effects = list(table)[1:], rng.normal(size=variable_count)
    table[names] = table[names].mask(rng.random((120, variable_count)) < 0.08)
    table.loc[[7, 9, 30, 31, 32, 60], names] = np.nan
    table["x"] = rng.normal(size=120)
    fit = build_var_fit(
        table.drop([30, 31, 60]),
        lag_count,
        DependenceSpec(vine_order=tuple(np.roll(range(variable_count), 1).tolist())),
        n_draws=2,
        reading={"mean_covariates": "x"},
        mean_effects=effects[:, None, None],
    )
    mu, phi, sds, correlation = draw_var_parameters(variable_count, lag_count)
    covariates = fit.series.mean_covariates
    levels = mu + (table[["x"]].to_numpy() - covariates.center) / covariates.scale * effects
    result = run_kalman_filter(table[names].to_numpy() - levels, phi, correlation * np.outer(sds, sds))

    scored_rows = fit.series.grid_index[1:][fit.series.in_likelihood]
    assert scored_rows[0] == max(lag_count, 1)
    np.testing.assert_allclose(compute_predictive_log_density(fit), result.llf_obs[scored_rows], atol=1e-8)


def test_the_filtered_state_stacks_the_latest_steps():
    table = simulate_var_table(3, 2)
    table.iloc[-1, 1] = table.iloc[-2, 2] = np.nan
    mu, phi, sds, correlation = draw_var_parameters(3, 2)
    result = run_kalman_filter(table.to_numpy()[:, 1:] - mu, phi, correlation * np.outer(sds, sds))
    state = filter_row(build_var_fit(table, 2, n_draws=1), len(table) - 1)
    np.testing.assert_allclose(state.location.ravel(), result.filtered_state[:, -1] + np.tile(mu, 2), atol=1e-8)
    np.testing.assert_allclose(state.covariance.reshape(6, 6), result.filtered_state_cov[:, :, -1], atol=1e-8)


def test_a_censored_value_has_its_conditional_probability_given_the_exact_values():
    table = simulate_var_table(3, 0)
    mu, _, sds, correlation = draw_var_parameters(3, 0)
    table["y3"] = table["y3"].clip(lower=mu[2])
    measured = {"measurement": ["continuous", "continuous", "censored"]}
    fit = build_var_fit(table, 0, n_draws=1, measured=measured)

    covariance, deviations = correlation * np.outer(sds, sds), table.to_numpy()[1:, 1:] - mu
    slopes = np.linalg.solve(covariance[:2, :2], covariance[:2, 2])
    third = stats.norm(deviations[:, :2] @ slopes, np.sqrt(covariance[2, 2] - slopes @ covariance[:2, 2]))
    expected = stats.multivariate_normal(cov=covariance[:2, :2]).logpdf(deviations[:, :2])
    expected += np.where(deviations[:, 2] == 0, third.logcdf(0), third.logpdf(deviations[:, 2]))
    np.testing.assert_allclose(compute_predictive_log_density(fit), expected, atol=1e-8)
