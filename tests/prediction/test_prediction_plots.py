"""Plots of forecasts, impulse responses and predictive checks."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from support.known import build_known_fit, simulate_table

import dcvar as dv


@pytest.fixture
def fit():
    plain = build_known_fit(simulate_table(), n_draws=200)
    return replace(plain, series=replace(plain.series, names=("_a $x^$", "b")))


def make_axes(count):
    return Figure().subplots(count)


@pytest.mark.parametrize("h", [1, 5])
def test_the_fan_spans_the_forecast_s_quantiles(fit, h):
    forecast = fit.forecast(h)
    x, y = forecast.plot(levels=[0.8], ax=make_axes(2))[1].collections[0].get_paths()[0].vertices.T
    table = forecast.summary().query("variable == 'b'")
    np.testing.assert_allclose([y.min(), y.max()], [table["q10"].min(), table["q90"].max()])
    assert 40 < x.min() < x.max() < 41 + h


def test_each_impulse_panel_shows_the_response_in_its_title(fit):
    panel = fit.plot("impulse_response", h=3, ax=make_axes(4))[1]
    assert panel.get_title("left").endswith("after a shock to b")
    np.testing.assert_allclose(panel.lines[0].get_ydata(), dv.impulse_response(fit, 3)["mean"][8:12])


def test_each_pit_histogram_is_a_density(fit):
    for panel in fit.plot("pit", bins=5, ax=make_axes(4))[:3]:
        assert np.mean([bar.get_height() for bar in panel.containers[0]]) == pytest.approx(1)


def test_ppc_lines_mark_the_observed_statistics(fit):
    marks = [panel.lines[0].get_xdata()[0] for panel in fit.plot("ppc", ax=make_axes(12))[1:]]
    np.testing.assert_allclose(marks, dv.ppc_test(fit)["observed"][1:])


@pytest.mark.parametrize(("kind", "count"), [("forecast", 2), ("impulse_response", 4), ("pit", 4), ("ppc", 12)])
def test_a_name_that_is_invalid_mathtext_is_drawn_as_text(fit, kind, count, tmp_path):
    with rc_context({"svg.fonttype": "none"}):
        fit.plot(kind, ax=make_axes(count))[0].figure.savefig(tmp_path / "plot.svg")
    assert "_a $x^$" in (tmp_path / "plot.svg").read_text()
