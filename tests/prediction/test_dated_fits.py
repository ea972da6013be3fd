"""Times from the table to a fit's predictions, forecasts and file, for observed and latent variables."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from support import known

import dcvar as dv
from tests.sem import plain


def make_days(start, count=40):
    return pd.DatetimeIndex(np.datetime64(start, "s") + np.arange(count) * np.timedelta64(1, "D"))


DATES = {
    "years from 1659": pd.date_range("1659-01-01", periods=40, freq="YS", unit="s"),
    "500 BC": make_days("-500-01-01"),
    "year 1": make_days("0001-01-01"),
    "2300": make_days("2300-01-01"),
    "12000": make_days("12000-01-01"),
    "1600 in London": make_days("1600-01-01").tz_localize("Europe/London"),
    "months from 1000": pd.period_range("1000-01", periods=40, freq="M"),
    "nanoseconds": pd.date_range("2020-01-01 00:00:00.000000123", periods=40, freq="s"),
}


def make_sem_fit(table, indicators, **keywords):
    return plain.build_fit(*plain.specify_model(table, indicators, **keywords), draws=20)


@pytest.mark.parametrize("dates", DATES.values(), ids=DATES)
def test_every_date_survives_saving_and_loading(dates, tmp_path):
    fit = known.build_known_fit(known.simulate_table().assign(time=dates), n_draws=8)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(dv.load(tmp_path / "fit.nc").series.labels, fit.series.labels)
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert np.isfinite(tree["posterior"]["mu"]).all()


def test_a_forecast_does_not_depend_on_the_order_of_dated_covariates():
    table = known.simulate_table(45).drop(columns="time").set_axis(pd.date_range("2023-01-01", periods=45))
    table["x"] = np.random.default_rng(1).normal(size=45)
    fit = known.build_known_fit(
        table[:40], n_draws=50, reading={"mean_covariates": "x"}, mean_effects=np.full((2, 1, 1), 3.0)
    )
    covariates = table[40:][["x"]]
    expected = fit.forecast(5, covariates=covariates.reset_index(drop=True)).values
    assert_array_equal(fit.forecast(5, covariates=covariates[::-1]).values, expected)


def test_later_rows_of_a_file_with_utc_offsets_are_predicted():
    days = pd.bdate_range("2023-01-03", periods=150)
    text = known.simulate_table(150).assign(time=days.tz_localize("America/New_York")).to_csv(index=False)
    table = pd.read_csv(io.StringIO(text))
    predictions = known.build_known_fit(table[:120], n_draws=20).predict(table[120:])
    assert predictions["time"].tolist() == [*days[120:]] * 2
    assert predictions["mean"].notna().all()


def test_the_first_row_after_a_long_gap_is_not_predicted_from_the_last_fitted_row():
    table = known.simulate_table(150).assign(time=pd.bdate_range("2023-01-03", periods=150))
    fit = known.build_known_fit(table[:60], n_draws=20, reading={"gaps": "join"})
    with pytest.warns(dv.DataWarning, match="long after"):
        predictions = fit.predict(table[145:])
    assert predictions["log_density"].isna().tolist() == [True, False, False, False, False] * 2


def test_an_sem_forecast_follows_a_week_from_sunday_to_thursday():
    simulation = dv.simulate_dcvar_sem(60, seed=1)
    days = pd.bdate_range("2023-01-01", periods=67, freq="C", weekmask="Sun Mon Tue Wed Thu")
    fit = make_sem_fit(simulation.data.assign(time=days[:60]), simulation.indicators)
    assert fit.forecast(7).labels["time"].tolist() == list(days[60:])


@pytest.mark.parametrize("gaps", ["break", "join"])
def test_an_sem_diary_restarts_each_morning_and_not_at_midnight(gaps):
    simulation = dv.simulate_dcvar_sem(60, seed=1)
    beep = np.tile(np.arange(1, 6), 12)
    seconds = 1_682_943_000 + 86_400 * np.repeat(np.arange(12), 5) + 10_800 * (beep - 1)  # from 12:10 UTC
    table = simulation.data.drop(columns="time").assign(sent=seconds, beep=beep).drop(2)
    fit = make_sem_fit(table[:-1], simulation.indicators, day_var="sent", beep_var="beep", gaps=gaps)
    assert_array_equal(fit.series.append_table(table[-1:]).nodes.restarts, table["beep"] == 1)
