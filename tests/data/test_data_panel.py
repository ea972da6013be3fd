"""Reading a table of many people."""

import numpy as np
import pandas as pd
import pytest
from support.cases import read_real_data
from support.diaries import DIARY_KEYWORDS, simulate_diary
from support.reading import read_panel, reload_series

import dcvar as dv
from dcvar.data import read_series
from dcvar.data.panel_reader import drop_unusable_units, read_panel_rows


def read_units(table, predictors=(), id_var="id", vars=("y1", "y2"), **keywords):
    return read_panel(table, vars, id_var, predictors, **keywords)[0]


def stack_transitions(series):
    return np.hstack([series.values[:-1], series.values[1:]])[series.in_likelihood]


@pytest.fixture
def daily():
    return dv.simulate_dcvar_multilevel(4, 12, tau_mu=1, seed=1).data


def test_a_panel_has_the_transitions_of_its_units_read_separately():
    table = simulate_diary()
    expected = [stack_transitions(read_series(rows, gaps="break", **DIARY_KEYWORDS)) for _, rows in table.groupby("id")]
    panel = read_units(table.sample(frac=1, random_state=1), gaps="break", **DIARY_KEYWORDS)
    np.testing.assert_array_equal(stack_transitions(panel), np.vstack(expected))
    assert panel.unit_ids == ("p1", "p2", "p3", "p4", "p5")


@pytest.mark.parametrize(
    "spell",
    [
        lambda ids: ids.astype(float),
        lambda ids: " s" + ids.astype(str),
        lambda ids: pd.Categorical(ids, [1, 2, 3, 4, 9]),
        lambda ids: ids.astype("Int64"),
        lambda ids: pd.Timestamp("2020-01-01") + pd.to_timedelta(ids, "D"),
        lambda ids: ids.map(lambda i: ("site", i)),
        lambda ids: ids.map(lambda i: i if i < 3 else f"x{i}"),
    ],
)
def test_ids_of_any_type_give_the_same_panel_and_are_saved(daily, spell):
    panel = read_units(daily.assign(id=spell(daily["id"])))
    np.testing.assert_array_equal(stack_transitions(panel), stack_transitions(read_units(daily)))
    again = reload_series(panel)
    assert again.unit_ids == panel.unit_ids
    assert again.labels["unit"].tolist() == panel.labels["unit"].tolist()


def test_an_id_in_the_index_no_times_and_dates_all_give_the_same_transitions(daily):
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(daily["time"] + 20 * daily["id"], "D")
    staggered = read_units(daily.assign(time=dates.dt.strftime("%Y-%m-%d")))
    for panel in (
        read_units(daily.set_index(["id", "time"])),
        read_units(daily.drop(columns="time"), vars=None),
        staggered,
    ):
        np.testing.assert_array_equal(stack_transitions(panel), stack_transitions(read_units(daily)))
    assert staggered.shared_grid_index[::12].tolist() == [0, 20, 40, 60]


def test_one_persons_weekend_makes_everyones_calendar_daily():
    days = [*pd.bdate_range("2024-01-01", periods=15), *pd.date_range("2024-01-01", periods=10)]
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(25, 2)), columns=["y1", "y2"])
    assert read_units(table.assign(id=[1] * 15 + [2] * 10, time=days)).n_transitions == 3 * 4 + 9


def test_unusable_units_are_named_and_excluded(daily):
    extra = pd.DataFrame({"id": [5, 5, 6], "time": [1, 3, 1], "y1": [1, 2, np.nan], "y2": [3, 4, np.nan]})
    daily.loc[daily["id"] == 2, "y2"] = 0.7
    with pytest.warns(dv.DataWarning) as caught:
        panel, notes = read_panel(pd.concat([daily, extra], ignore_index=True), None, "id", gaps="break")
    assert notes == [str(warning.message) for warning in caught]
    assert notes == [
        "Left out, as no transition is usable: people 5, 6.",
        "Left out, as 'y2' never varies: person 2.",
    ]
    np.testing.assert_array_equal(panel.y, read_units(daily[daily["id"] != 2], gaps="break").y)


def test_a_rating_that_never_varies_stays_and_a_copied_column_goes(daily):
    daily.loc[daily["id"] == 2, "y2"] = 0.7
    panel_rows = read_panel_rows(daily, None, "id")
    assert drop_unusable_units(panel_rows, np.zeros(panel_rows.series.values.shape, bool))[1] == []
    daily.loc[daily["id"] == 2, "y2"] = 100 - daily["y1"]
    with pytest.warns(dv.DataWarning, match="are collinear: person 2"):
        assert read_units(daily).unit_ids == (1, 3, 4)


def test_periods_whose_days_start_again_lie_on_one_grid():
    table = simulate_diary().query("not (id == 'p1' and period == 0) and not (id == 'p3' and day == 2)")
    panel = read_units(table, **DIARY_KEYWORDS)
    period, day, beep = panel.labels[["period", "day", "beep"]].to_numpy().T
    np.testing.assert_array_equal(panel.shared_grid_index, 18 * period + 9 * (day - 1) + beep - 1)


def test_predictors_are_filled_in_crossed_and_divide_the_groups():
    table = simulate_diary()
    table.loc[table.index[::2], "group"] = np.nan
    panel = read_units(table, "group * period", **DIARY_KEYWORDS)
    assert panel.predictors.names == ("group[therapy]", "period[1]", "group[therapy]:period[1]")
    assert panel.unit_of_group.tolist() == [0, 0, 1, 2, 2, 3, 3, 4, 4]
    assert panel.predictors.raw[4:7].tolist() == [[0, 1, 0], [1, 0, 0], [1, 1, 1]]
    assert panel.condition_names == ("period",)
    assert panel.n_transitions == read_units(table, **DIARY_KEYWORDS).n_transitions


def test_an_interaction_does_not_depend_on_a_predictors_origin():
    table = dv.simulate_dcvar_multilevel(12, 6, seed=1).data.eval("group = id % 2").eval("age = 20 + 3 * id")
    panels = (read_units(table.assign(age=table["age"] + origin), "group*age") for origin in (0, 1950))
    np.testing.assert_allclose(*(panel.predictors.values for panel in panels), atol=1e-9)


def test_a_code_for_a_missing_predictor_is_warned_of():
    table = dv.simulate_dcvar_multilevel(12, 6, seed=1).data
    with pytest.raises(dv.DataError, match=r"'age' .* missing-value codes, \[-99\]"):
        read_units(table.assign(age=np.where(table["id"] == 3, -99, 20 + table["id"])), "age")


def test_a_trend_goes_on_after_a_later_period(daily):
    panel = read_units(daily.assign(phase=daily["time"] > 6), "phase", trend=True)
    ahead = panel.select_as_series(np.flatnonzero(panel.group_index == 1)).append_future_rows(2)
    assert ahead.mean_covariates.raw[-3:, 0].tolist() == [11, 12, 13]


def test_gaps_in_a_units_row_numbers_are_rejected_but_units_may_be_interleaved(daily):
    stacked = daily.set_index("time").rename_axis(None).drop(index=5)
    with pytest.raises(dv.DataError, match="holes"):
        read_units(stacked)
    by_time = daily.sort_values(["time", "id"], ignore_index=True).drop(columns="time")
    np.testing.assert_array_equal(stack_transitions(read_units(by_time)), stack_transitions(read_units(daily)))


def test_a_phase_with_no_diary_cuts_the_transition_into_it(daily):
    panel = read_units(daily.assign(phase=np.where(daily["time"] > 6, "after", "before")), "phase")
    assert panel.n_transitions == 4 * 10
    assert "4 where a predictor changes" in panel.account()


def test_a_person_with_no_value_of_a_predictor_is_named(daily):
    with pytest.warns(dv.DataWarning, match="a predictor is missing: person 3"):
        panel = read_units(daily.assign(age=daily["id"].map({1: 20, 2: 35, 4: 41})), "age")
    assert panel.unit_ids == (1, 2, 4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: t.assign(time=t["time"].mask(t.index == 14, 2)),
            {},
            "person 2, times repeat.* row 13.* row 14",
        ),
        (lambda t: t.assign(id=t["id"].mask(t.index == 5)), {}, "'id' is empty .* row 5"),
        (lambda t: t.rename(columns={"id": "ID"}), {}, "Did you mean 'ID'"),
        (lambda t: t[t["id"] == 1], {}, "needs two people"),
        (lambda t: t.assign(id=range(len(t))), {}, "needs two people"),
        (lambda t: t.assign(x=np.arange(len(t))), {"predictors": "x"}, "mean_covariates"),
        (lambda t: t.assign(x=t["time"] % 3), {"predictors": "x"}, "change in 44 of the 44"),
        (
            lambda t: t.assign(day=t["time"] // 3),
            {"day_var": "day", "beep_var": "time"},
            "no number in 'time' repeats",
        ),
        (lambda t: t.assign(x=1), {"predictors": "x"}, "same for everyone"),
        (lambda t: t.assign(a=t["id"], b=2 * t["id"]), {"predictors": ["a", "b"]}, "collinear"),
        (lambda t: t.assign(a=t["id"]), {"predictors": "a:c"}, "unknown column 'c'"),
        (lambda t: t.assign(a=t["id"]), {"predictors": "a", "random": False}, "leaves none"),
        (lambda t: t, {"predictors": "id"}, "is the id"),
        (lambda t: t, {"random": "slopes"}, "unknown choice for `random`"),
        (lambda t: t, {"copula": "frank"}, "Gaussian copula only"),
        (lambda t: t, {"tv_sigma": "auto"}, "True or False"),
        (lambda t: t, {"margins": "gamma"}, "skew_direction"),
    ],
)
def test_bad_input_is_refused_with_its_cause(daily, change, options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.dcvar_multilevel(change(daily), ["y1", "y2"], **options)


def test_rowland_has_the_published_number_of_transitions():
    table = read_real_data("esm_rowland2020.csv")
    assert read_units(table, vars=["happy", "relaxed"], day_var="day", beep_var="beep").n_transitions == 14_257


def test_frieds_repeated_rows_are_named():
    table = read_real_data("esm_fried2021.csv")
    first, second = table.index[table.duplicated(["id", "date", "beep"], keep=False)][:2]
    with pytest.raises(dv.DataError, match=f"times repeat.* row {first}, .* row {second}"):
        read_units(table, vars=["worry", "nervous"], day_var="date", beep_var="beep")
