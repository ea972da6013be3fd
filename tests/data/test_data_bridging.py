"""With gaps="bridge", every usable row but the first is in the likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.reading import read_panel, reload_series

import dcvar as dv
from dcvar.data import read_series
from dcvar.data.panel_reader import validate_panel_length
from dcvar.measurement.scale import ResponseScale
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.selection.items import ItemTable, read_items

NAMES = ["a", "b"]
DIARY = {"day_var": "day", "beep_var": "beep"}


@pytest.fixture
def incomplete_diary(diary):
    """Row 0 is empty, 5 is absent, 8 is empty, 14 has one variable and 19 has no beep."""
    diary.loc[[0, 8], NAMES] = np.nan
    diary.loc[14, "a"] = np.nan
    diary.loc[19, "beep"] = np.nan
    return diary.drop(index=5)


@pytest.fixture
def people(make_table):
    return make_table(id=np.repeat([1, 2, 3], 12), time=np.tile(np.arange(12), 3))


@pytest.mark.parametrize("seed", range(5))
def test_scored_rows_and_their_lags_match_a_search(make_table, seed):
    rng = np.random.default_rng(seed)
    table = make_table(day=np.repeat(np.arange(15), 4), beep=np.tile(np.arange(1, 5), 15), x=rng.normal(size=60))
    table[NAMES] = table[NAMES].mask(rng.random((60, 2)) < 0.25)
    table.loc[rng.integers(60), "x"] = np.nan
    table = table[rng.random(60) < 0.8].reset_index(drop=True)
    series = read_series(table, NAMES, mean_covariates="x", **DIARY)
    usable = table.dropna(subset=NAMES, how="all").dropna(subset="x")
    expected_lags = usable.index.to_series().groupby(usable["day"]).shift(fill_value=-1)
    assert_array_equal(1 + np.flatnonzero(series.in_likelihood), usable.index[1:])
    assert_array_equal(series.previous_row[usable.index], expected_lags)


def test_the_account_covers_every_row_of_the_table(incomplete_diary):
    assert read_series(incomplete_diary, NAMES, **DIARY).account() == (
        "Time: a diary of 4 beeps a day. 15 of 19 rows used (4 first of a day, 1 after a gap, 1 with one variable).\n"
        "Not scored: 2 with no value, 1 conditioned on as the first row, 1 with no beep."
    )


def test_the_account_counts_held_out_rows_but_not_future_ones(make_table):
    series = read_series(make_table(10)).hold_out_transitions([3]).append_future_rows(4)
    assert series.account().endswith("8 of 10 rows used.\nNot scored: 1 conditioned on as the first row, 1 held out.")


def test_a_saved_series_scores_the_same_rows(incomplete_diary):
    series = read_series(incomplete_diary, NAMES, **DIARY)
    assert_array_equal(reload_series(series).in_likelihood, series.in_likelihood)


def test_appended_rows_are_scored_after_a_night_and_a_gap(diary):
    extended = read_series(diary[:12], NAMES, **DIARY).append_table(diary.loc[[13, 15, 16]])
    assert extended.in_likelihood.all()
    assert extended.previous_row[-3:].tolist() == [-1, 12, -1]


@pytest.mark.parametrize("times", [np.arange(12), pd.Categorical(list("abcdefghijkl"), ordered=True)])
def test_future_rows_are_predictable_after_an_empty_row(make_table, times):
    table = make_table(time=times)
    table.loc[11, NAMES] = np.nan
    assert read_series(table).append_future_rows(3).is_predictable.all()


def test_a_grid_with_no_adjacent_rows_is_accepted(make_table):
    series = read_series(make_table(time=3 * np.arange(30)), step=1)
    assert (series.n_observations, series.n_transitions) == (29, 0)


def test_a_diary_with_one_row_a_day_is_refused_with_a_working_remedy(make_table):
    table = make_table(day=np.arange(30), beep=1 + np.arange(30) % 3)
    with pytest.raises(dv.DataError, match=r"(?s)too few transitions.*of the same day.*time_var="):
        read_series(table, NAMES, **DIARY)
    assert read_series(table[["day", *NAMES]], time_var="day").n_observations == 29


@pytest.fixture
def trading_days(make_table):
    return make_table(time=pd.bdate_range("2024-01-01", periods=150)).drop([10, 35, 36, 90, 130])


def test_trading_days_are_joined_across_holidays_and_keep_their_calendar(trading_days):
    series = read_series(trading_days[:110]).append_table(trading_days[110:])
    assert series.n_transitions == series.n_observations == len(trading_days) - 1
    assert "trading days" in series.account()
    assert series.append_future_rows(2).labels["time"].tolist()[-2:] == list(pd.bdate_range("2024-07-29", periods=2))


def test_empty_rows_at_holidays_are_read_like_absent_ones(trading_days):
    padded = trading_days.set_index("time").asfreq("B").reset_index()
    series = read_series(padded[:110]).append_table(padded[110:])
    assert series.n_transitions == len(trading_days) - 1
    assert series.labels["time"].tolist() == trading_days["time"].tolist()


def test_a_step_of_business_days_bridges_holidays(trading_days):
    assert read_series(trading_days, step="B").n_transitions == len(trading_days) - 5


@pytest.mark.parametrize("absent_rows", [slice(50, 60), slice(1, None, 12)], ids=["long gap", "frequent gaps"])
def test_business_days_with_other_gaps_are_bridged(trading_days, absent_rows):
    series = read_series(trading_days.drop(trading_days.index[absent_rows]))
    assert series.n_transitions < series.n_observations


def test_holidays_cause_no_warning(make_table):
    assert read_series(make_table(time=pd.bdate_range("2024-01-01", periods=60).delete(20))).n_observations == 58


def test_a_random_walk_is_detected_without_adjacent_rows(make_table):
    table = make_table(time=2 * np.arange(300))
    table["a"] = (table["a"] - 3).cumsum()
    with pytest.warns(dv.DataWarning, match="'a' behaves like a price level"):
        read_series(table, step=1)


def test_missing_covariates_are_counted_in_rows(make_table):
    table = make_table(x=np.where(np.arange(40) % 4 == 2, np.nan, np.arange(40) % 7))
    with pytest.warns(dv.DataWarning, match="cost 10 of 39 rows"):
        series = read_series(table, NAMES, mean_covariates="x")
    assert series.mean_covariates.center == pytest.approx([table["x"].mean()])


def test_a_collinear_covariate_is_found_although_some_rows_lack_it(make_table):
    x = np.where(np.arange(40) == 7, np.nan, np.arange(40) % 7)
    with pytest.raises(dv.DataError, match="collinear"):
        read_series(make_table(x=x, z=2 * x), NAMES, mean_covariates=["x", "z"])


@pytest.mark.parametrize("gaps", ["break", "join"])
def test_complete_data_are_comparable_under_any_setting(make_table, gaps):
    assert read_series(make_table(20)).describe_differences(read_series(make_table(20), gaps=gaps)) == []


def test_bridged_rows_are_comparable_on_any_grid(make_table):
    table = make_table(time=np.delete(np.arange(30), [4, 11]))
    for keywords in ({"step": 0.5}, {"gaps": "join"}):
        assert read_series(table).describe_differences(read_series(table, **keywords)) == []


def test_a_series_that_breaks_at_its_gaps_is_not_comparable(make_table):
    table = make_table(time=np.delete(np.arange(30), [4, 11]))
    differences = read_series(table).describe_differences(read_series(table, gaps="break"))
    assert differences[:2] == ["one uses 27 rows and the other 25", 'only one has gaps="bridge"']


def test_the_same_rows_with_other_lags_are_not_comparable(diary):
    differences = read_series(diary[NAMES]).describe_differences(read_series(diary, NAMES, **DIARY))
    assert differences == ["4 of the rows are predicted from different earlier rows, first at time 4"]


def test_a_panel_scores_the_first_row_of_every_later_person(people):
    panel, _ = read_panel(people.drop(index=[5, 17]), NAMES, "id")
    assert panel.account() == (
        "People: 3, with 10 to 12 scored rows each. Time: consecutive integers. "
        "33 of 34 rows used (2 first of a person, 2 after a gap).\nNot scored: 1 conditioned on as the first row."
    )


def test_a_change_of_predictor_starts_a_run(people):
    panel, _ = read_panel(people.eval("phase = time > 5"), NAMES, "id", "phase")
    assert np.flatnonzero(panel.previous_row < 0).tolist() == [0, 6, 12, 18, 24, 30]
    assert "35 of 36 rows used (2 first of a person, 3 where a predictor changes)" in panel.account()


def test_only_a_person_with_no_usable_row_is_excluded(people):
    extra = pd.DataFrame({"id": [0, 5, 5, 6], "time": [1, 1, 3, 1], "a": [0, 1, 2, np.nan], "b": [0, -1, -2, np.nan]})
    with pytest.warns(dv.DataWarning, match="no row is usable: person 6"):
        panel, _ = read_panel(pd.concat([people, extra], ignore_index=True), NAMES, "id")
    assert panel.unit_ids == (0, 1, 2, 3, 5)
    assert "38 of 40 rows used" in panel.account()
    assert "1 outside the fitted people and periods" in panel.account()


def test_variation_in_the_unscored_first_row_does_not_count(people):
    people.loc[:23, "b"] = -1.0
    people.loc[12, "b"] = -1.5
    table = pd.concat([people, people[24:].assign(id=4, a=lambda rows: rows["a"] + 1)], ignore_index=True)
    with pytest.warns(dv.DataWarning, match="'b' never varies: people 1, 2"):
        assert read_panel(table, NAMES, "id")[0].unit_ids == (3, 4)


def test_a_panel_with_no_adjacent_rows_is_long_enough(people):
    panel, _ = read_panel(people, NAMES, "id", step=0.25)
    validate_panel_length(panel, 9)
    assert (panel.n_observations, panel.n_transitions) == (35, 0)


def test_first_rows_do_not_make_a_panel_long_enough(make_table):
    panel, _ = read_panel(make_table(id=np.repeat(np.arange(30), 2), time=[0, 1] * 30), NAMES, "id")
    with pytest.raises(dv.DataError, match="too short"):
        validate_panel_length(panel, 2)


def test_a_predictor_that_changes_across_gaps_is_refused(people):
    with pytest.raises(dv.DataError, match="change in 33 of the 33"):
        read_panel(people.eval("x = time % 3"), NAMES, "id", "x", step=0.25)


def test_rowlands_observed_rows_are_all_used_but_the_first(read_real_table):
    table = read_real_table("esm_rowland2020")
    panel, _ = read_panel(table, ["happy", "relaxed"], "id", **DIARY)
    observed_count = len(table.dropna(subset=["happy", "relaxed"], how="all"))
    assert f"{observed_count - 1:,} of {len(table):,} rows used" in panel.account()


def read_indicator_data(gaps, step=None):
    rng = np.random.default_rng(1)
    items = np.repeat(rng.normal(size=(40, 2)), 2, axis=1) + rng.normal(0, 0.5, (40, 4))
    table = pd.DataFrame(items, columns=["a1", "a2", "b1", "b2"]).assign(time=np.r_[0:10, 12:32, 60:70])
    options = {"gaps": gaps, "step": step, "standardize": True}
    item_table = ItemTable(table, {"a": ["a1", "a2"], "b": ["b1", "b2"]}, options)
    return read_items(item_table, (ResponseScale(),) * 4, None, None, "auto", options)[0]


def test_the_account_of_indicator_data_counts_rows():
    assert read_indicator_data("bridge").account() == (
        "Time: consecutive integers. 39 of 40 rows used (2 after a gap).\n"
        "Not scored: 1 conditioned on as the first row."
    )
    assert read_indicator_data("break").account() == (
        "Time: consecutive integers. 38 of 40 rows used (1 after a gap).\n"
        "Not scored: 1 conditioned on as the first row, 1 conditioned on after a night or a long gap."
    )


def test_indicator_data_with_only_long_gaps_are_refused_unless_they_are_bridged():
    assert read_indicator_data("bridge", step=0.05).n_observations == 39
    with pytest.raises(dv.DataError, match="too few transitions"):
        read_indicator_data("break", step=0.05)


def test_a_variable_that_is_measured_in_every_other_row_has_initial_estimates():
    table = dv.simulate_dcvar(2000, 0.6, Phi=np.zeros((2, 2)), seed=1).data
    table.loc[::2, "y1"] = np.nan
    estimate = InitialEstimates(read_series(table), dv.Priors()).least_squares
    standard_error = (1 - 0.6**2) / np.sqrt(1000)
    assert estimate.rho == pytest.approx(0.6, abs=4 * standard_error)
