import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dcvar.data import read_series
from dcvar.errors import DataError, DataWarning

AB = ["a", "b"]


@pytest.fixture
def table(make_table):
    t = np.arange(60)
    return make_table(time=t, dose=t % 7 * 25.0, phase=np.array(["on", "off", "taper"])[t % 3], alone=t % 5 == 0)


def test_covariates_are_encoded_and_scaled(table):
    actual = read_series(table[::-1], covariates=["dose", "phase", "alone"]).covariates
    assert actual.names == ("dose", "phase[on]", "phase[taper]", "alone[True]")
    raw = np.column_stack([table.dose, table.phase == "on", table.phase == "taper", table.alone])
    assert_allclose(actual.values, (raw - raw.mean(axis=0)) / raw.std(axis=0, ddof=1))


def test_only_mean_covariates_are_scaled_when_asked_not_to(table):
    series = read_series(table, AB, covariates="dose", mean_covariates="dose", standardize_covariates=False)
    assert_array_equal(series.covariates.values[:, 0], table.dose)
    assert series.mean_covariates.scale == pytest.approx([table.dose.std()])


def test_a_categorical_sets_the_reference_and_unused_levels_vanish(table):
    table["phase"] = pd.Categorical(table.phase, ["never", "taper", "on", "off"])
    assert read_series(table, AB, covariates=["phase"]).covariates.names == ("phase[on]", "phase[off]")


def test_spellings_that_look_alike_are_one_level(table):
    table["phase"] = np.tile(["no drug", "no\xa0drug ", "no  drug", "thé", "the\u0301"], 12)
    assert read_series(table, AB, covariates=["phase"]).covariates.names == ("phase[thé]",)


def test_a_level_seen_once_gets_a_warning(table):
    table.loc[9, "phase"] = "of"
    with pytest.warns(DataWarning, match="only once: 'of' in row 9"):
        read_series(table, AB, covariates=["phase"])


def test_the_trend_counts_steps_through_gaps_and_into_the_future(table):
    trend = read_series(table.drop(range(10, 20)), AB, trend=True).append_future_rows(2).mean_covariates
    assert trend.names == ("trend",)
    assert_allclose(trend.values[:, 0] * trend.scale + trend.center, [*range(10), *range(20, 62)], atol=1e-12)


@pytest.mark.parametrize("name", ["dose", "phase", "alone"])
@pytest.mark.parametrize(("keyword", "lost"), [("covariates", [9]), ("mean_covariates", [9, 10])])
def test_a_missing_covariate_is_a_gap(table, name, keyword, lost):
    table[name] = table[name].astype(object).mask(table.index == 10)
    series = read_series(table, AB, gaps="break", **{keyword: [name]})
    assert np.flatnonzero(~series.in_likelihood).tolist() == np.flatnonzero(~series.is_predictable).tolist() == lost
    assert f"{len(lost)} missing a covariate" in series.account()


def test_losing_many_transitions_to_a_covariate_gets_a_warning(table):
    with pytest.warns(DataWarning, match=r"\['dose'\] cost 20 of 59"):
        read_series(table.assign(dose=table.dose.mask(table.index >= 40)), AB, covariates=["dose"])


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda t: 5, "'x' is constant"),
        (lambda t: "same", "'x' is constant"),
        (lambda t: (t.index == 0) * 1, "'x' is constant over the rows that enter"),
        (lambda t: np.nan, "'x' is empty"),
        (lambda t: t.dose / 1000 + 1, r"'x' is collinear with \['dose'\]"),
        (lambda t: (t.dose / 10).astype(str).str.replace(".", ","), 'decimal=","'),
        (lambda t: t.dose.astype(str).mask(t.index == 3, "?"), r"'\?' in row 3"),
        (lambda t: t.phase.mask(t.index == 3, "ON"), "differ only in case"),
        (lambda t: "note " + t.time.astype(str), "limit of 50"),
    ],
)
def test_useless_or_misread_covariates_are_refused(table, extra, message):
    with pytest.raises(DataError, match=message):
        read_series(table.assign(x=extra), AB, covariates=["dose", "x"])


def test_time_as_a_mean_covariate_is_collinear_with_the_trend(table):
    with pytest.raises(DataError, match="'trend' is collinear"):
        read_series(table, AB, mean_covariates=["time"], trend=True)


def test_later_rows_use_the_frozen_levels_and_scaling(table):
    past = read_series(table[:58], AB, covariates=["phase"], mean_covariates=["dose"])
    for longer in (past.append_table(table[58:]), past.append_future_rows(2, table[["phase", "dose"]][58:])):
        assert_array_equal(longer.covariates.values[58:], past.covariates.values[1:3])
        assert_array_equal(longer.mean_covariates.values[58:], past.mean_covariates.values[2:4])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, r"future values of \['phase'\]"),
        ({"phase": ["on"]}, "each of the 2 steps"),
        ({"phase": ["on", None]}, "missing at step 2"),
        ({"phase": ["on", "new"]}, "not seen: 'new'"),
        ({"phases": ["on", "on"]}, "unknown column 'phase'"),
    ],
)
def test_a_forecast_needs_its_covariates(table, given, message):
    with pytest.raises(DataError, match=message):
        read_series(table, AB, covariates=["phase"]).append_future_rows(2, given)
