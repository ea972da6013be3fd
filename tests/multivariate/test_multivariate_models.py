"""Models of more variables and lags: their specification, priors, reported parameters, simulation and files."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.known import assemble_fit, build_var_fit, draw_var_parameters, simulate_var_table

import dcvar as dv
from dcvar import pipeline
from dcvar.data import read_series
from dcvar.inference import lag_filter
from dcvar.inference.particle_filter import iter_filter_steps
from dcvar.inference.simulate import draw_first_lag, select_consecutive_rows, simulate_forward
from dcvar.inference.state_labels import permute_states, relabel_states
from dcvar.model.conditional import build_emission
from dcvar.model.effects import list_effects
from dcvar.model.elliptical import EllipticalCopula
from dcvar.model.log_prior import compute_log_prior
from dcvar.model.posterior import ModelDraws
from dcvar.model.prior_draws import draw_prior
from dcvar.model.priors import compute_lkj_shape
from dcvar.model.reporting import build_parameters
from dcvar.model.spec import DependenceSpec
from dcvar.model.vine import build_correlation, compute_partial_correlation, compute_vine_z, select_pairs
from dcvar.results.likelihood import compute_log_likelihood
from dcvar.selection.volatility import has_scale_change

NAMES = ["y1", "y2", "y3", "y4"]


class SpecifiedError(Exception):
    """Stops a fitter before it compiles anything."""


@pytest.fixture
def specify(monkeypatch):
    """Return a function that gives a fitter's specification and initial estimates."""

    def stop(spec, estimates, _settings):
        raise SpecifiedError(spec, estimates)

    def call(fitter, *arguments, **keywords):
        with pytest.raises(SpecifiedError) as raised:
            fitter(*arguments, **keywords)
        return raised.value.args

    monkeypatch.setattr(pipeline, "sample_model", stop)
    return call


@pytest.fixture
def table():
    return simulate_var_table(4, 2, n_time=150).assign(x=np.random.default_rng(2).normal(size=150))


def test_effect_names_are_distinct_at_the_largest_size():
    assert len(list_effects(12, 5)) == 12 + 5 * 144 + 12 + 66


def test_the_order_of_vars_does_not_change_the_vine(specify, table):
    def list_vine_names(names):
        spec, _ = specify(dv.dcvar, table, names, lags=2)
        return [names[variable] for variable in spec.vine_order]

    assert list_vine_names(NAMES) == list_vine_names(NAMES[::-1]) == list_vine_names(["y2", "y4", "y1", "y3"])


def test_gaussian_data_keep_the_simplest_automatic_choices(specify, table):
    spec, _ = specify(dv.dcvar_constant, table, NAMES, lags=2)
    assert spec.margins.names == ("normal",) * 4
    assert spec.dependence.copula.is_gaussian
    assert not spec.random_walk_names


def test_a_shift_in_the_last_variable_gets_a_step_covariate(specify):
    table = simulate_var_table(4, 2, n_time=400)  # the other variables' lags absorb part of a shift, which costs power
    table.loc[200:, "y4"] += 2 * table["y4"].std()
    (name,) = specify(dv.dcvar_constant, table, NAMES)[1].series.mean_covariates.names
    assert abs(int(name.removeprefix("shift[").removesuffix("]")) - table.loc[200, "time"]) <= 2


def test_joint_extremes_of_four_variables_select_the_t_copula(specify):
    values = stats.multivariate_t(shape=0.5 + 0.5 * np.eye(4), df=3).rvs(500, random_state=0)
    spec, _ = specify(dv.dcvar_constant, dict(zip(NAMES, values.T, strict=True)), NAMES, lags=0, tv_sigma=False)
    assert (spec.margins.names, spec.dependence.copula.family.name) == (("student_t",) * 4, "t")


def test_twelve_constant_scales_are_seldom_taken_for_changing_ones():
    residuals = np.random.default_rng(0).normal(size=(200, 200, 12))
    assert sum(map(has_scale_change, residuals)) <= stats.binom.ppf(0.999, 200, 0.01)


def test_initial_estimates_of_two_lags_equal_least_squares_under_a_weak_prior(specify, table):
    _, estimates = specify(dv.dcvar_constant, table, NAMES, lags=2, auto=False, priors=dv.Priors(phi_sd=1e4))
    y = estimates.series.y
    coefficients = np.linalg.lstsq(np.column_stack([y[1:-1], y[:-2], np.ones(len(y) - 2)]), y[2:])[0]
    np.testing.assert_allclose(estimates.least_squares.phi, coefficients[:-1].T, atol=1e-6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"copula": "clayton"}, "join more than two variables"),
        ({"tv_sigma": "mean_reverting"}, "needs two variables"),
        ({"lags": 6}, "lags"),
        ({"lags": 0, "tv_phi": True}, "no VAR coefficient"),
        ({"margins": ["normal", "t"]}, "a list of 4"),
        ({"measurement": ["continuous"] * 2}, "a list of 4"),
    ],
)
@pytest.mark.usefixtures("specify")
def test_an_unsupported_model_is_refused_before_sampling(table, keywords, message):
    with pytest.raises(dv.DataError, match=message):
        dv.dcvar(table, NAMES, **keywords)


@pytest.mark.parametrize(("names", "lags"), [(NAMES, 1), (NAMES[:2], 2)])
@pytest.mark.usefixtures("specify")
def test_a_panel_of_more_variables_or_lags_is_refused(table, names, lags):
    with pytest.raises(dv.DataError, match="two variables and one lag"):
        dv.dcvar_multilevel(table.assign(id=np.arange(150) // 50), names, id_var="id", lags=lags)


@pytest.mark.usefixtures("specify")
def test_latent_variables_with_two_lags_are_refused(table):
    items = table.assign(y2=table.y1 + table.y2 / 4, y4=table.y3 + table.y4 / 4)
    with pytest.raises(dv.DataError, match="two variables and one lag"):
        dv.dcvar_sem(items, {"a": ["y1", "y2"], "b": ["y3", "y4"]}, lags=2)


def test_a_total_beside_its_items_is_refused(table):
    with pytest.raises(dv.DataError, match="'y1', 'y2' and 'total' are collinear"):
        read_series(table.assign(total=table.y1 + table.y2), [*NAMES, "total"])


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ("bridge", "3 conditioned on as the first rows"),
        ("break", "1 across a gap, 1 missing a value, 6 lacking an earlier lag"),
    ],
)
def test_the_account_explains_the_rows_that_more_lags_exclude(table, gaps, expected):
    table.loc[20, "y1"] = np.nan
    account = read_series(table.drop([40]), NAMES, lags=3, gaps=gaps).account()
    assert expected in account
    assert "1 with a missing value" in account


def test_every_correlation_has_the_marginal_prior_of_an_lkj_matrix():
    fit = build_var_fit(simulate_var_table(5, 1), n_draws=1)
    z = draw_prior(fit.spec, fit.series, 4000, np.random.default_rng(0)).z[:, 0]
    correlation, eta = build_correlation(z, range(5)), compute_lkj_shape(fit.spec.priors)
    marginal = stats.beta(eta + 1.5, eta + 1.5, loc=-1, scale=2)
    assert stats.kstest(select_pairs(correlation), marginal.cdf, axis=1).pvalue.min() > 0.001 / 10
    partial_z = np.arctanh(select_pairs(compute_partial_correlation(correlation)))
    np.testing.assert_allclose(partial_z.std(axis=1), fit.spec.priors.z_rho_sd, atol=0.06)  # 4 standard errors


def test_the_log_prior_of_z_is_the_lkj_density_times_a_jacobian():
    fit = build_var_fit(simulate_var_table(4, 1), n_draws=3)
    z = np.random.default_rng(0).normal(0, 0.5, (6, 1, 3))
    steps = 1e-6 * np.eye(6)[:, :, None]
    upper, lower = (select_pairs(build_correlation(z + step, range(4))) for step in (steps, -steps))
    log_jacobian = np.linalg.slogdet((upper - lower).T / 2e-6).logabsdet
    log_determinant = np.linalg.slogdet(build_correlation(z[:, 0], range(4)).T).logabsdet
    expected = (compute_lkj_shape(fit.spec.priors) - 1) * log_determinant + log_jacobian
    log_prior = compute_log_prior(ModelDraws(fit.spec, fit.series, replace(fit.posterior, z=z)))["z_rho"]
    np.testing.assert_allclose(np.diff(log_prior), np.diff(expected), atol=1e-6)


def test_parameters_are_reported_by_lag_and_by_pair_of_variables(table):
    _, phi, _, correlation = draw_var_parameters(4, 2)
    parameters = build_parameters(build_var_fit(table, 2, DependenceSpec(vine_order=(2, 0, 3, 1)), n_draws=1))
    values = {
        element: value
        for name in ("Phi", "rho")
        for element, value in zip(parameters[name].format_element_names(name), parameters[name].flat[:, 0], strict=True)
    }
    assert values["Phi[2,1,3]"] == pytest.approx(phi[1, 0, 2])
    assert values["rho[2,4]"] == pytest.approx(correlation[1, 3])


def test_states_are_numbered_by_their_mean_correlation():
    rng = np.random.default_rng(0)
    z = np.array([[0.5, 0.1], [-0.6, 0.5], [0.0, 0.4]])[:, :, None] + rng.normal(0, 0.02, (3, 2, 50))
    fields = {"z": z, "transition_matrix": np.full((2, 2, 1), 0.5)}
    fit = build_var_fit(simulate_var_table(3, 1), 1, DependenceSpec(state_count=2), n_draws=50, **fields)
    shuffled = permute_states(fit.posterior, rng.random((2, 50)).argsort(axis=0))
    np.testing.assert_array_equal(relabel_states(shuffled).z, z)


def test_a_simulation_without_noise_follows_both_lags_across_gaps_and_covariates(table):
    mu, phi, _, _ = draw_var_parameters(4, 2)
    effects, rows, rng = np.arange(1.0, 5), np.delete(np.arange(150), [20, 21, 90]), np.random.default_rng(0)
    fields = {"mean_effects": effects[:, None, None], "scale": np.zeros((4, 1, 1))}
    fit = build_var_fit(table.iloc[rows], 2, n_draws=1, reading={"mean_covariates": "x"}, **fields)
    levels = mu + fit.series.mean_covariates.values * effects
    deviations = list(fit.series.y[16:18] - levels[16:18])
    while len(deviations) < 150 - 16:
        deviations.append(phi[0] @ deviations[-1] + phi[1] @ deviations[-2])

    future = select_consecutive_rows(fit.series, np.arange(17, len(rows)))
    future.values[1:] = np.nan
    first_lag = draw_first_lag(fit, 17, np.zeros(1, int), np.zeros(1, int), rng)
    states = np.zeros((len(future.values) - 1, 1), int)
    values, _ = simulate_forward(ModelDraws(fit.spec, future, fit.posterior), first_lag, states, None, 32, rng)
    np.testing.assert_allclose(values[:, :, 0], np.array(deviations)[rows[18:] - 16] + levels[18:], atol=1e-10)


@pytest.mark.parametrize("nu", [None, 5.0])
def test_a_missing_score_has_its_conditional_distribution(nu):
    correlation, order = draw_var_parameters(3, 1)[3], (1, 2, 0)
    copula = EllipticalCopula(compute_vine_z(correlation, order)[:, None, None, None], order, nu and np.array([nu]))
    known = {0: np.full((1, 1, 1), 1.5), 2: np.full((1, 1, 1), -1.0)}
    scores = copula.draw_missing_scores(known, np.random.default_rng(0), (3000, 1))[1].ravel()

    latent, block = stats.t(nu) if nu else stats.norm(), correlation[::2, ::2]
    x, slopes = latent.ppf(stats.norm.cdf([1.5, -1.0])), np.linalg.solve(block, correlation[::2, 1])
    mean, sd = slopes @ x, np.sqrt(1 - slopes @ correlation[::2, 1])
    expected = stats.norm(mean, sd)
    if nu:
        expected = stats.t(nu + 2, mean, sd * np.sqrt((nu + x @ np.linalg.solve(block, x)) / (nu + 2)))
    assert stats.kstest(latent.ppf(stats.norm.cdf(scores)), expected.cdf).pvalue > 0.001


def test_filtering_the_draws_in_chunks_changes_nothing(table, monkeypatch):
    fit = build_var_fit(table.head(30).drop([5, 7]), 2, n_draws=5, mu=np.random.default_rng(0).normal(size=(4, 1, 5)))
    expected = compute_log_likelihood(fit)
    monkeypatch.setattr(lag_filter, "_MAX_ELEMENT_COUNT", 4000)
    np.testing.assert_allclose(compute_log_likelihood(fit), expected, atol=1e-12)


def test_the_particle_filter_finds_the_correlation_of_each_pair():
    data, correlation = simulate_var_table(3, 1, n_time=60), draw_var_parameters(3, 1)[3]
    walks = dict.fromkeys(("z12", "z13", "z23"), (np.zeros((59, 1)), 0.02))
    fit = build_var_fit(data, 1, DependenceSpec(has_random_walk=True), n_draws=500, walks=walks)
    *_, last = iter_filter_steps(fit, 0, np.random.default_rng(0))
    filtered = select_pairs(build_emission(fit, slice(58, 59), last.filtered.walks).correlation)[:, 0, 0]
    assert (np.abs(filtered.mean(axis=1) - select_pairs(correlation)) < 3 * filtered.std(axis=1)).all()
    assert filtered.std(axis=1).max() < 0.2  # the prior's is 0.5


@pytest.mark.parametrize(
    ("fitter", "keywords"),
    [
        (dv.dcvar_constant, {"lags": 0, "copula": "t", "margins": ["normal", "t", "skew_normal", "normal"]}),
        (dv.dcvar, {"lags": 2, "tv_phi": "ar", "tv_sigma": True, "tv_mu": True}),
        (dv.dcvar_hmm, {"lags": 2, "switch": True}),
        (dv.dcvar_covariate, {"covariates": "x"}),
    ],
)
def test_a_saved_fit_keeps_its_model_parameters_and_likelihood(specify, table, tmp_path, fitter, keywords):
    spec, estimates = specify(fitter, table.head(60).drop([9, 30]), NAMES, auto=False, **keywords)
    fit = assemble_fit(spec, estimates.series, draw_prior(spec, estimates.series, 8, np.random.default_rng(0)))
    fit = replace(fit, posterior=replace(fit.posterior, phi=fit.posterior.phi / 4))  # stable, so the filter is finite
    fit.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    assert loaded.spec == spec
    for name, parameter in build_parameters(fit).items():
        np.testing.assert_array_equal(build_parameters(loaded)[name].values, parameter.values)
    assert np.isfinite(sum(compute_log_prior(loaded).values())).all()
    np.testing.assert_allclose(compute_log_likelihood(loaded), compute_log_likelihood(fit), equal_nan=False)
