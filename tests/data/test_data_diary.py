"""Days, beeps and periods."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dcvar.data import read_series
from dcvar.errors import DataError, DataWarning

DIARY = {"day_var": "day", "beep_var": "beep"}


@pytest.mark.parametrize("seed", range(10))
def test_used_terms_match_a_search_for_each_rows_previous_beep(make_table, seed):
    rng = np.random.default_rng(seed)
    full = pd.MultiIndex.from_product([[0, 1], range(1, 7), range(1, 6)], names=["wave", "day", "beep"])
    table = make_table(**full.to_frame(index=False)).sample(frac=0.8, random_state=seed)
    table[["a", "b"]] = table[["a", "b"]].mask(rng.random((len(table), 2)) < 0.1)
    seen = {(row.wave, row.day, row.beep): np.isfinite([row.a, row.b]).sum() for row in table.itertuples()}
    expected = {key for key in seen if seen[key] and seen.get((*key[:2], key[2] - 1)) == 2}
    series = read_series(table, period_var="wave", gaps="break", **DIARY)
    later = series.labels[["period", "day", "beep"]][1:][series.in_likelihood]
    assert set(later.itertuples(index=False, name=None)) == expected
    assert (np.diff(series.grid_index) > 0).all()
    assert (np.diff(series.labels["time"]) > 0).all()


@pytest.mark.parametrize("first_beep", [0, 1])
def test_slots_run_through_the_night_but_transitions_do_not(diary, first_beep):
    table = diary.assign(beep=diary.beep - 1 + first_beep).drop([1, 8, 9, 10, 11])
    series = read_series(table, gaps="break", **DIARY)
    assert_array_equal(series.grid_index, table.index)
    assert_array_equal(series.labels["time"], 1 + table.index / 4)
    assert series.account() == (
        "Time: a diary of 4 beeps a day. 10 of 14 transitions used.\n"
        "Left out: 3 across a night, 1 across a missed beep."
    )


def test_days_may_be_time_stamps_over_a_clock_change(diary):
    stamps = pd.Timestamp("2023-03-23 06:00") + pd.to_timedelta(24 * diary.day + 3 * diary.beep, unit="h")
    series = read_series(diary.assign(day=stamps.dt.tz_localize("Europe/London")), **DIARY)
    assert_array_equal(series.grid_index, np.arange(20))
    ahead = series.append_future_rows(5).labels
    assert ahead["beep"].tolist()[20:] == [1, 2, 3, 4, 1]
    assert ahead["time"].iloc[-1] == pd.Timestamp("2023-03-30", tz="Europe/London")


def test_rows_with_no_beep_are_dropped_and_counted(diary):
    series = read_series(diary.assign(beep=diary.beep.mask(diary.index.isin([3, 7]))), gaps="break", **DIARY)
    assert len(series.values) == 18
    assert "Dropped 2 rows with no beep" in series.account()


def test_named_periods_follow_their_days_or_need_an_order(diary):
    phase = np.where(diary.index < 10, "pre", "post")
    series = read_series(diary.assign(phase=phase)[::-1], period_var="phase", gaps="break", **DIARY)
    assert_array_equal(series.grid_index, np.arange(20))
    assert "1 across periods, 4 across a night" in series.account()
    twice = pd.concat([diary.assign(phase="post"), diary.assign(phase="pre")])
    with pytest.raises(DataError, match="which came first"):
        read_series(twice, period_var="phase", gaps="break", **DIARY)
    twice["phase"] = pd.Categorical(twice["phase"], ["pre", "post"], ordered=True)
    series = read_series(twice, period_var="phase", gaps="break", **DIARY)
    assert series.labels["period"].tolist() == ["pre"] * 20 + ["post"] * 20
    assert_array_equal(series.grid_index, np.arange(40))


def test_later_rows_continue_a_day_or_open_a_period(diary):
    table = pd.concat([diary.assign(wave=1), diary.assign(wave=2)], ignore_index=True)
    whole, first = (read_series(part, period_var="wave", **DIARY) for part in (table, table[:14]))
    for extended in (
        first.append_table(table[14:]),
        first.append_table(table[14:20]).append_table(table[20:]),
    ):
        pd.testing.assert_frame_equal(extended.labels, whole.labels)
        assert_array_equal(extended.in_likelihood, whole.in_likelihood)
    with pytest.raises(DataError, match="must come after day 4, beep 2"):
        first.append_table(table[13:])
    with pytest.raises(DataError, match="beeps run from 1 to 4"):
        first.append_table(table[15:16].assign(beep=5))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(beep=t.beep.mask(t.index == 5, 1)), "'day 2 beep 1' in row 4, .* in row 5"),
        (lambda t: t.assign(day=(t.day + 362) % 365 + 1), "one jump"),
        (lambda t: t.assign(day=t.day.mask(t.index == 5)), "'day' is empty.*row 5"),
        (lambda t: t.assign(beep=t.beep / 2), "whole numbers"),
        (lambda t: t.assign(beep=t.index), "within each day"),
        (lambda t: t.assign(beep=t.beep.mask(t.index == 5, 9999)), "limit of 1440"),
    ],
)
def test_broken_diaries_are_refused(diary, spoil, message):
    with pytest.raises(DataError, match=message):
        read_series(spoil(diary), **DIARY)


def test_an_outlying_beep_number_gets_a_warning(diary):
    with pytest.warns(DataWarning, match="1 to 99"):
        read_series(diary.assign(beep=diary.beep.mask(diary.index == 5, 99)), **DIARY)


def test_the_kossakowski_diary(read_real_table):
    table, pair = read_real_table("esm_kossakowski"), ["satisfied", "strong"]
    with pytest.raises(DataError, match="day or the month"):
        read_series(table, pair, day_var="date", beep_var="beepno")
    table["date"] = pd.to_datetime(table["date"], format="%d/%m/%y")
    assert read_series(table, pair, day_var="date", beep_var="beepno").n_transitions == 873
    for unnamed in (table, table.drop(columns="date")):
        with pytest.raises(DataError, match=r"day_var=.* beep_var="):
            read_series(unnamed, pair)
    with pytest.raises(DataError, match="one jump: 366"):
        read_series(table, pair, day_var="dayno", beep_var="beepno")


@pytest.mark.filterwarnings("ignore::dcvar.errors.DataWarning")
def test_rowlands_units_add_up_to_the_published_count(read_real_table):
    people = read_real_table("esm_rowland2020").groupby("id")
    assert sum(read_series(rows, ["happy", "relaxed"], **DIARY).n_transitions for _, rows in people) == 14_257
