"""Risk measures, covariances and backtests against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support.cases import assert_within_errors
from support.returns import TRAINING_ROWS, fit_returns, get_later_rows, simulate_returns

import dcvar as dv
from dcvar.model.copula import CopulaSpec
from dcvar.results.fitted_model import select_fit_draws
from dcvar.risk.coverage import compute_coverage_tests

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
WEIGHTS, LEVELS = np.array([0.6, -1.5]), np.array([0.01, 0.05])


@pytest.fixture(scope="module")
def gaussian():
    """A constant model whose draws are all the same, with its mean, Phi and covariance in the data's units."""
    fit = select_fit_draws(fit_returns(dv.dcvar_constant, tv_sigma=False), np.zeros(100, int))
    posterior, scale = fit.posterior, fit.series.scale
    sd, rho = scale * posterior.scale[:, 0, 0], np.tanh(posterior.z[0, 0])
    mean, phi = fit.series.center + scale * posterior.mu[:, 0, 0], posterior.phi[0, :, :, 0, 0] * scale[:, None] / scale
    return fit, mean, phi, np.outer(sd, sd) * [[1, rho], [rho, 1]]


def assert_normal_risk(table, mean, sd, draw_count):
    levels = table["level"].to_numpy()
    score = stats.norm.isf(levels)
    error = sd * np.sqrt(levels / draw_count) / stats.norm.pdf(score)  # of a quantile
    assert_within_errors(table["value_at_risk"], sd * score - mean, error, "the value at risk")
    shortfall = sd * stats.norm.pdf(score) / levels - mean
    assert_within_errors(table["expected_shortfall"], shortfall, 1.25 * error, "the expected shortfall")


def test_the_two_step_risk_of_a_gaussian_var_has_its_closed_form(gaussian):
    fit, mean, phi, covariance = gaussian
    total_mean = 2 * mean + (phi + phi @ phi) @ (fit.series.values[-1] - mean)
    first_weights = WEIGHTS @ (np.eye(2) + phi)
    sd = np.sqrt(first_weights @ covariance @ first_weights + WEIGHTS @ covariance @ WEIGHTS)
    table = dv.compute_risk(fit, {"bonds": -1.5, "stocks": 0.6}, h=2, n_draws=200_000)
    assert_normal_risk(table, WEIGHTS @ total_mean, sd, 200_000)


def test_the_backtest_of_a_gaussian_var_has_its_closed_form(gaussian):
    fit, mean, phi, covariance = gaussian
    rows = simulate_returns().to_numpy()[TRAINING_ROWS - 1 : TRAINING_ROWS + 15]
    means = mean + (rows[:-1] - mean) @ phi.T
    backtest = dv.run_backtest(fit, get_later_rows()[:15], WEIGHTS)
    table = backtest.table
    assert_normal_risk(table, np.tile(means @ WEIGHTS, 2), np.sqrt(WEIGHTS @ covariance @ WEIGHTS), 20_000)
    np.testing.assert_allclose(
        table["log_score"][:15], stats.multivariate_normal.logpdf(rows[1:] - means, cov=covariance)
    )
    np.testing.assert_allclose(table["portfolio_return"][:15], rows[1:] @ WEIGHTS)
    assert table["is_breach"].equals(table["portfolio_return"] < -table["value_at_risk"])
    assert backtest.summary()["breach_count"].tolist() == table.groupby("level")["is_breach"].sum().tolist()


def test_a_refit_uses_the_rows_before_it_and_no_later_one():
    fit, new_rows = fit_returns(dv.dcvar_constant, tv_sigma=False), get_later_rows()[:20]
    table = dv.run_backtest(fit, new_rows, WEIGHTS, refit_every=12, levels=[0.05]).table
    refit = fit.refit(fit.series.append_table(new_rows).head(TRAINING_ROWS + 12))
    expected = [*fit.predict(new_rows)["log_density"][:12], *refit.predict(new_rows[12:])["log_density"][:8]]
    np.testing.assert_allclose(table["log_score"], expected)


def test_a_backtest_omits_incomplete_rows_and_plots_its_breaches():
    new_rows = get_later_rows()
    new_rows.iloc[5, 0] = np.nan
    backtest = dv.run_backtest(fit_returns(), new_rows, WEIGHTS, levels=[0.2])
    assert backtest.table["time"].tolist() == new_rows.index.delete(5).tolist()
    markers = backtest.plot(ax=Figure().subplots()).lines[-1]
    np.testing.assert_array_equal(markers.get_ydata(), backtest.table.query("is_breach")["portfolio_return"])


def test_the_coverage_tests_equal_scipys_g_tests():
    is_breach = (np.convolve(np.random.default_rng(1).random(500), [0.7, 0.3], "same") < 0.2).astype(int)
    rate = stats.power_divergence(np.bincount(is_breach), [475, 25], lambda_=0)
    independence = stats.chi2_contingency(pd.crosstab(is_breach[:-1], is_breach[1:]), correction=False, lambda_=0)
    expected = [rate.pvalue, independence.pvalue, stats.chi2.sf(rate.statistic + independence.statistic, 2)]
    np.testing.assert_allclose(list(compute_coverage_tests(is_breach, 0.05).values()), expected)
    assert compute_coverage_tests(np.zeros(250, int), 0.01)["p_kupiec"] == pytest.approx(
        stats.chi2.sf(-500 * np.log(0.99), 1)
    )


def test_the_covariance_and_hedge_ratios_of_a_gaussian_var_are_its_own(gaussian):
    fit, _, _, covariance = gaussian
    table = dv.compute_covariance(fit, get_later_rows()[:2])
    last = table[table["time"] == get_later_rows().index[1]].set_index(["variable_1", "variable_2"])
    np.testing.assert_allclose(last["covariance"], covariance.ravel())
    assert last.loc[("stocks", "bonds"), "hedge_ratio"] == pytest.approx(covariance[0, 1] / covariance[1, 1])


def test_the_covariance_under_a_clayton_copula_equals_that_of_a_large_sample(gaussian):
    fit, _, _, covariance = gaussian
    dependence = replace(fit.spec.dependence, copula=CopulaSpec.from_argument("clayton"))
    fit = replace(fit, spec=replace(fit.spec, dependence=dependence))
    theta = dv.dependence_summary(fit, measure="parameter")["mean"].iloc[0]
    rng = np.random.default_rng(1)  # Marshall and Olkin's algorithm
    uniforms = (1 + rng.exponential(size=(2, 200_000)) / rng.gamma(1 / theta, size=200_000)) ** (-1 / theta)
    products = stats.norm.ppf(uniforms).prod(axis=0) * np.sqrt(np.diag(covariance).prod())
    actual = dv.compute_covariance(fit).query("variable_1 != variable_2")["covariance"]
    assert_within_errors(actual, products.mean(), stats.sem(products), "the covariance")
    assert dv.dependence_summary(fit, measure="lower_tail")["mean"].iloc[0] == pytest.approx(2 ** (-1 / theta))
    assert not dv.dependence_summary(fit, measure="upper_tail")["mean"].any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1]}, "`weights`"),
        ({"weights": {"stocks": 1, "oil": 1}}, "`weights`"),
        ({"weights": "equal"}, "`weights`"),
        ({"weights": [1, np.nan]}, "`weights`"),
        ({"levels": [0.99]}, "0.01 for the 99%"),
        ({"levels": [1e-6]}, "`levels`"),
        ({"n_draws": 0}, "`n_draws`"),
        ({"n_draws": 10**12}, "smaller `n_draws`"),
    ],
)
def test_invalid_arguments_are_refused(gaussian, arguments, message):
    with pytest.raises(dv.DataError, match=message):
        dv.compute_risk(gaussian[0], **{"weights": WEIGHTS} | arguments)


@pytest.mark.parametrize("fitter", [dv.dcvar, dv.dcvar_hmm])
def test_a_forecast_has_the_requested_number_of_draws(fitter):
    for draw_count, shape in (3000, (2, 1500)), (7, (1, 7)):
        assert fit_returns(fitter).forecast(2, n_draws=draw_count).draws.shape == (*shape, 2, 2)


def test_a_cumulative_fan_chart_keeps_the_dates_of_joined_rows():
    table = simulate_returns()[:TRAINING_ROWS]
    forecast = fit_returns(dv.dcvar_constant, tv_sigma=False, gaps="join").forecast(5)
    ax = forecast.plot(cumulative=True, ax=Figure().subplots(2))[0]
    observed, median = ax.lines
    np.testing.assert_allclose(observed.get_ydata()[-7:-5], [-table["stocks"].iloc[-1], 0])
    assert median.get_ydata()[-1] == pytest.approx(np.median(forecast.values[:, 0].sum(axis=0)))
    format_tick = ax.xaxis.get_major_formatter()
    assert (format_tick(-1), format_tick(3)) == (f"{table.index[-2]:%Y-%m-%d}", "+3")
