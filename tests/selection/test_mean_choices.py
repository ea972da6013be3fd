"""What `tv_mu="auto"` and `seasonal="auto"` decide. No test here samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dcvar as dv
from dcvar import pipeline
from dcvar.data import read_series
from dcvar.selection.mean_statistics import build_mean_regressions
from dcvar.selection.means import detect_level_shifts
from validation import mean_scenarios as scenarios
from validation.mean_scenarios import DIARY, NAMES


class ModelSpecified(Exception):
    """Its arguments are the specification and the series that would be sampled."""


@pytest.fixture(autouse=True)
def stop_before_sampling(monkeypatch):
    def raise_model_specified(spec, estimates, settings):
        raise ModelSpecified(spec, estimates.series)

    monkeypatch.setattr(pipeline, "sample_model", raise_model_specified)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def specify_model(table, fitter=dv.dcvar_constant, names=NAMES, **options):
    with pytest.raises(ModelSpecified) as raised:
        fitter(table, names, **options)
    return raised.value.args


def list_mean_terms(table, fitter=dv.dcvar_constant, **options):
    """Return the mean covariates, without their levels, then the means that follow a random walk."""
    spec, series = specify_model(table, fitter, **options)
    covariates = dict.fromkeys(name.partition("[")[0] for name in series.mean_covariates.names)
    person_trends = ["person trends"] if spec.random_effects and "trend1" in spec.random_effects.names else []
    return [*covariates, *person_trends, *spec.mean.varying_means]


def simulate_returns(rng):
    volatility = np.exp(0.12 * scenarios.simulate_autoregression(rng, 1000, 0.98)[:, :1])
    returns = pd.DataFrame(volatility * rng.standard_t(4, (1000, 2)), columns=NAMES)
    return returns.assign(time=pd.bdate_range("2020-01-01", periods=1000))


def simulate_outlier(rng):
    table = scenarios.simulate_series(rng, 300, 0.8)
    table.loc[150, "y1"] += 8 * table["y1"].std()
    return table


def simulate_curved_mean(rng):
    table = scenarios.simulate_series(rng, 600, 0.3)
    return table.assign(y1=table["y1"] + 4 * np.linspace(-0.6, 1, 600) ** 2)


def simulate_small_panel(rng, transform=lambda table: table, phi=0.3):
    return scenarios.simulate_panel(rng, 15, lambda: transform(scenarios.simulate_diary(rng, 10, 5, phi)))


CONSTANT_MEANS = {
    "persistent": (lambda rng: scenarios.simulate_diary(rng, 30, 6, 0.9), DIARY),
    "gaps": (lambda rng: scenarios.drop_rows(rng, scenarios.simulate_diary(rng, 40, 6, 0.7)), DIARY),
    "Likert": (lambda rng: scenarios.to_likert(scenarios.simulate_series(rng, 300, 0.7)), {}),
    "returns": (simulate_returns, {}),
    "outlier": (simulate_outlier, {}),
    "rising inertia": (scenarios.simulate_inertia_rise, {}),
    "panel": (lambda rng: simulate_small_panel(rng, phi=0.9), DIARY | {"fitter": dv.dcvar_multilevel}),
}


@pytest.mark.filterwarnings("ignore::dcvar.DataWarning")
@pytest.mark.parametrize(("simulate", "options"), CONSTANT_MEANS.values(), ids=CONSTANT_MEANS)
def test_constant_means_rarely_get_a_term(simulate, options, rng):
    series_count = 15
    count = sum(bool(list_mean_terms(simulate(rng), **options)) for _ in range(series_count))
    assert count <= stats.binom.ppf(0.995, series_count, 0.02)


def test_the_walk_statistic_is_the_likelihood_ratio_of_a_random_walk(rng):
    """The reference has the walk's exact covariance, where the statistic truncates a series of cosines."""
    series = read_series(scenarios.add_shift(scenarios.simulate_series(rng, 200, 0.3), (1, 1)), NAMES)
    regression = build_mean_regressions(series, np.empty((200, 0)))[0]
    design = np.column_stack([np.ones(200), regression.lags])
    deviances = []
    for scale in np.r_[0, 2 ** np.arange(1, 8.5, 0.5)]:
        walk_covariance = scale**2 / regression.weights.sum() * np.minimum.outer(regression.times, regression.times)
        covariance = np.diag(1 / regression.weights) + walk_covariance
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), np.column_stack([regression.outcomes, design]))
        residuals = whitened[:, 0] - whitened[:, 1:] @ np.linalg.lstsq(whitened[:, 1:], whitened[:, 0])[0]
        log_determinant = np.linalg.slogdet(covariance)[1] + np.log(whitened[:, 1] @ whitened[:, 1])
        deviances.append(regression.degrees_of_freedom * np.log(residuals @ residuals) + log_determinant)
    assert regression.compute_walk_statistic() == pytest.approx(deviances[0] - min(deviances), abs=0.2)


@pytest.mark.parametrize("fitter", [dv.dcvar_constant, dv.dcvar, dv.dcvar_hmm])
def test_a_linear_trend_becomes_a_covariate_in_every_fitter(fitter, rng):
    assert list_mean_terms(scenarios.add_trend(scenarios.simulate_series(rng, 300, 0.3)), fitter) == ["trend"]


@pytest.mark.filterwarnings("error::dcvar.DataWarning")
def test_a_steep_trend_that_is_modelled_is_not_reported_as_a_unit_root(rng):
    assert list_mean_terms(scenarios.add_trend(scenarios.simulate_series(rng, 100, 0.3), 30)) == ["trend"]


def test_only_the_mean_that_changes_gradually_gets_a_random_walk(rng):
    assert list_mean_terms(simulate_curved_mean(rng)) == ["mu1"]


@pytest.mark.parametrize("fitter", [dv.dcvar_constant, dv.dcvar, dv.dcvar_hmm])
def test_a_level_shift_becomes_a_covariate_in_every_fitter(fitter, rng):
    table = scenarios.add_shift(scenarios.simulate_diary(rng, 60, 8, 0.3), (1.5, 0), 0.75)
    assert list_mean_terms(table, fitter, **DIARY) == ["shift"]


def test_a_shift_in_a_diary_is_named_by_its_day_and_beep(rng):
    table = scenarios.add_shift(scenarios.simulate_diary(rng, 25, 8, 0.3), (6, 3), 0.25)
    assert specify_model(table, **DIARY)[1].mean_covariates.names == ("shift[day 7 beep 3]",)


def test_a_shift_and_its_reversal_are_both_located(rng):
    table = scenarios.simulate_series(rng, 300, 0.3)
    table.loc[90:209, NAMES] += 6
    assert specify_model(table)[1].mean_covariates.names == ("shift[90]", "shift[210]")


def test_a_trend_that_remains_after_a_shift_is_added(rng):
    table = scenarios.add_shift(scenarios.simulate_series(rng, 300, 0.3), (4, 4), 0.3)
    assert list_mean_terms(scenarios.add_trend(table, -4)) == ["shift", "trend"]


def test_a_shift_is_located_among_four_variables(rng):
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd")).assign(time=range(200))
    table.loc[120:, ["c", "d"]] += 5
    spec, series = specify_model(table, names=list("abcd"))
    assert (series.mean_covariates.names, spec.mean.varying_means) == (("shift[120]",), ())


def test_a_shift_that_would_absorb_a_covariate_is_not_added(rng):
    table = scenarios.add_shift(scenarios.simulate_series(rng, 300, 0.3), (8, 8))
    table["is_treated"] = table["time"] >= 155
    assert "shift" not in list_mean_terms(table, mean_covariates="is_treated")


@pytest.mark.filterwarnings("ignore::dcvar.DataWarning")
def test_a_variable_that_is_exactly_a_step_gets_no_shift(rng):
    table = scenarios.simulate_series(rng, 200, 0.3).assign(y1=np.repeat([0.0, 1.0], 100))
    assert detect_level_shifts(read_series(table, NAMES), has_change=False) == []


def test_a_shift_is_found_in_likert_items_with_gaps(rng):
    table = scenarios.to_likert(scenarios.add_shift(scenarios.simulate_diary(rng, 80, 8, 0.3)))
    assert list_mean_terms(scenarios.drop_rows(rng, table), **DIARY) == ["shift"]


def test_a_cycle_and_a_trend_are_found_together(rng):
    table = scenarios.add_trend(scenarios.add_cycle(scenarios.simulate_diary(rng, 40, 8, 0.3)))
    assert list_mean_terms(table, **DIARY) == ["beep", "trend"]


def test_daily_rows_get_weekday_means(rng):
    dates = pd.date_range("2024-01-01", periods=200)
    table = scenarios.add_means(scenarios.simulate_series(rng, 200, 0.3), 1.0 * (dates.day_of_week > 4))
    assert list_mean_terms(table.assign(time=dates)) == ["weekday"]


PANEL_MEANS = {
    "cycle": (scenarios.add_cycle, ["beep"]),
    "trend": (scenarios.add_trend, ["trend"]),
    "shift": (scenarios.add_shift, ["mu1", "mu2"]),
}


@pytest.mark.parametrize(("transform", "expected"), PANEL_MEANS.values(), ids=PANEL_MEANS)
def test_a_panel_gets_the_term_that_everyone_shares(transform, expected, rng):
    assert list_mean_terms(simulate_small_panel(rng, transform), dv.dcvar_multilevel, **DIARY) == expected


def test_slopes_that_differ_between_people_get_a_trend_for_each_person(rng):
    table = simulate_small_panel(rng, lambda person: scenarios.add_trend(person, rng.normal(0, 3)))
    assert list_mean_terms(table, dv.dcvar_multilevel, **DIARY)[:2] == ["trend", "person trends"]


@pytest.mark.parametrize("options", [{"auto": False}, {"tv_mu": False, "seasonal": False}, {"include_mean": False}])
def test_no_term_is_added_where_the_keywords_fix_the_means(options, rng):
    table = scenarios.add_shift(scenarios.add_cycle(scenarios.simulate_diary(rng, 40, 8, 0.3)))
    assert list_mean_terms(table, **DIARY, **options) == []


def test_explicit_keywords_need_no_evidence(rng):
    table = scenarios.simulate_diary(rng, 20, 4, 0.3)
    assert list_mean_terms(table, auto=False, tv_mu=True, seasonal=True, **DIARY) == ["beep", "mu1", "mu2"]
    assert list_mean_terms(table, tv_mu="trend", **DIARY) == ["trend"]


def test_switching_means_get_no_term(rng):
    table = scenarios.add_shift(scenarios.simulate_series(rng, 300, 0.3))
    assert list_mean_terms(table, dv.dcvar_hmm, switch=["rho", "mu"]) == []


def test_a_change_that_the_covariates_explain_gets_no_term(rng):
    table = scenarios.add_shift(scenarios.simulate_series(rng, 300, 0.3))
    assert list_mean_terms(table, mean_covariates="phase") == ["phase"]


def test_a_season_that_would_absorb_a_covariate_is_not_added(rng):
    table = scenarios.add_cycle(scenarios.simulate_diary(rng, 40, 8, 0.3))
    table["is_evening"] = table["beep"] > 6
    assert list_mean_terms(table, mean_covariates="is_evening", **DIARY) == ["is_evening"]


def test_an_edited_program_gets_a_trend_in_place_of_a_walk(rng):
    table = simulate_curved_mean(rng)
    assert list_mean_terms(table, stan_file=dv.dcvar_stan_path("constant")) == ["trend"]


def test_the_indicator_method_warns_of_means_that_it_cannot_model(rng):
    latent = scenarios.add_trend(scenarios.simulate_series(rng, 200, 0.3))
    items = pd.DataFrame({f"{name}_{j}": latent[name] + rng.normal(0, 0.4, 200) for name in NAMES for j in range(3)})
    indicators = {name: list(items.filter(like=name)) for name in NAMES}
    with pytest.warns(dv.DataWarning, match="means change over time"), pytest.raises(ModelSpecified):
        dv.dcvar_sem(items, indicators)
    with pytest.raises(dv.DataError, match="cannot take `tv_mu`"):
        dv.dcvar_sem(items, indicators, tv_mu=True)


def test_a_season_is_refused_for_rows_with_no_calendar(rng):
    with pytest.raises(dv.DataError, match="seasonal=True needs a diary"):
        dv.dcvar_constant(scenarios.simulate_series(rng, 50, 0.3), NAMES, seasonal=True)
