"""Leave-future-out scores against refits at every step."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.cases import FITTERS, fit_table_with_gaps
from support.known import simulate_table

import dcvar as dv
from dcvar.checks.lfo import count_scored_transitions
from dcvar.data import read_series

QUICK = {"auto": False, "seed": 1, "show_progress": False}
DATA = simulate_table(50, dv.rho_step(50, 0.8, 0.0), mu=(50, -3))


def compute_exact_score(model, rows):
    """The next row's log density and its Monte Carlo error, from a new fit to the rows before it."""
    fit = FITTERS[model](DATA[:rows], **QUICK)
    mu, phi, sd = (
        dv.draws(fit, name, units="data").stack(s=["chain", "draw"]).to_numpy() for name in ("mu", "Phi", "sigma_eps")
    )
    before, row = DATA[["y1", "y2"]].to_numpy()[rows - 1 : rows + 1, :, None]
    a, b = (row - mu - np.einsum("ijs,js->is", phi, before - mu)) / sd
    rho = fit.forecast(1).copula_parameter[0]
    density = stats.norm.pdf(a) * stats.norm.pdf(b, rho * a, np.sqrt(1 - rho**2)) / sd.prod(axis=0)
    return np.log(density.mean()), density.std() / density.mean()


@pytest.mark.parametrize("model", FITTERS)
def test_lfo_agrees_with_a_refit_at_every_step(model):
    result = FITTERS[model](DATA, **QUICK).lfo(start=44).pointwise
    exact, relative_sd = np.array([compute_exact_score(model, rows) for rows in range(44, 50)]).T
    assert result["time"].tolist() == [*range(45, 51)]
    assert not result["refitted"].all()
    # Each estimate rests on at least 500 effective draws.
    assert np.all(np.abs(result["elpd"] - exact) < 4 * relative_sd * np.sqrt(2 / 500))


@pytest.mark.parametrize("model", FITTERS)
def test_later_rows_do_not_affect_a_score_even_through_the_scaling(model):
    fit = fit_table_with_gaps(model)
    values = fit.series.values.copy()
    values[-3:] += 10 * fit.series.scale
    other = replace(fit, series=replace(fit.series, values=values).rescale_values())
    with pytest.warns(dv.ConvergenceWarning, match="Raise `max_refits`"):
        changed = other.lfo(45, max_refits=0).pointwise
    same = fit.lfo(45).pointwise
    pd.testing.assert_frame_equal(same[:-3], changed[:-3], check_exact=True)
    assert changed["stale"].iloc[-1]


def test_a_structural_break_triggers_a_refit():
    data = simulate_table(80)
    data.loc[60:, "y1"] += 8
    result = dv.dcvar_constant(data, **QUICK).lfo(55)
    refits = result.pointwise.query("refitted")["time"].tolist()
    assert refits[0] == 56
    assert 62 <= refits[1] <= 64
    assert result.n_stale == 0


def test_several_walks_are_refitted_when_the_filter_says_that_it_is_due():
    sd = np.exp(np.sin(np.arange(119) / 8) * 1.5)
    data = simulate_table(120, sigma_eps=None, sigma_trajectory=np.column_stack([sd, sd]))
    fit = dv.dcvar_constant(data, chains=2, iter_sampling=500, **QUICK | {"tv_sigma": True})
    with pytest.warns(dv.ConvergenceWarning, match="Raise `max_refits`"):
        is_stale = fit.lfo(60, max_refits=0).pointwise["stale"].to_numpy()
    assert is_stale[31:].all()  # more than half as many rows as were fitted
    result = fit.lfo(60)
    assert np.flatnonzero(result.pointwise["refitted"])[1] == is_stale.argmax()
    assert result.n_stale == 0


def test_compare_ranks_by_the_same_window():
    data = simulate_table(200, dv.rho_step(200, 0.9, -0.7, 0.7))
    fits = {name: FITTERS[name](data, **QUICK) for name in ("constant", "hmm")}
    result = dv.compare(fits, method="lfo", start=170)
    assert result.index.tolist() == ["hmm", "constant"]
    assert result.loc["constant", "elpd"] == pytest.approx(fits["constant"].lfo(170).elpd)
    assert result.loc["constant", "elpd_diff"] < -2 * result.loc["constant", "se_diff"]


@pytest.mark.parametrize(("start", "count"), [(30, 20), (0.5, 25), ("2020-02-10", 10), (None, 13)])
def test_the_start_is_a_row_count_a_proportion_or_a_date(start, count):
    series = read_series(DATA.assign(time=pd.date_range("2020-01-01", periods=50)))
    assert count_scored_transitions(series, start) == count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lfo", "start": 500}, "both to fit and to score"),
        ({"method": "lfo", "start": 4}, "too few transitions"),
        ({"method": "lfo", "max_refits": -1}, "max_refits"),
        ({"method": "lfo", "refit": True}, "belongs to"),
        ({"start": 30}, "belongs to"),
        ({"method": "waic"}, "unknown `method`"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.compare(a=fit_table_with_gaps("constant"), b=fit_table_with_gaps("hmm"), **options)
