import io
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import colors, dates, pyplot
from support.synthetic import (
    add_time_varying_var,
    build_synthetic_constant,
    build_synthetic_hmm,
    build_synthetic_walk,
    make_noise_table,
)

import dcvar as dv
from dcvar.plots.style import PALETTE, add_legend

RHO = np.linspace(-0.3, 0.6, 59)
SPECIAL_NAMES = ("_cost in $^$", r"$\oops$ 100%")


def render_text(axes):
    """Return the figure as an SVG that keeps its labels as text."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        np.ravel(axes)[0].figure.savefig(buffer, format="svg")
    return buffer.getvalue()


def get_tick_labels(ax):
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_xticklabels()]


def test_the_lines_and_bands_are_those_of_the_path_table():
    fit = build_synthetic_walk(RHO)
    path = dv.rho_trajectory(fit, (0.05, 0.25, 0.5, 0.75, 0.95))
    ax = dv.plot_rho(fit, ci_level=0.9, inner_level=0.5, true_rho=RHO)
    for line, expected in zip(ax.lines, (path["mean"], path["q50"], RHO), strict=False):
        np.testing.assert_allclose(line.get_xydata(), np.column_stack([path["time"], expected]))
    for band, columns in zip(ax.collections, (["q5", "q95"], ["q25", "q75"]), strict=True):
        np.testing.assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(path[columns]))
    assert ax.get_ylim() == (-1, 1)
    assert not dv.plot_rho(fit, show_ci=False).collections


def test_a_copula_with_no_rho_is_drawn_as_kendalls_tau():
    ax = build_synthetic_constant(2, "clayton", sd=1e-6).plot()
    assert ax.get_ylabel() == "Kendall's tau"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 0.5, atol=1e-5)


@pytest.mark.parametrize(
    ("times", "tick", "label"),
    [
        (pd.date_range("2001-01-01", periods=60, freq="QS"), "2008", "time"),
        (pd.period_range("2001", periods=60, freq="Q"), "2008", "time"),
        (pd.to_timedelta(np.arange(60), unit="h"), "30", "time (hours)"),
        (
            pd.Categorical.from_codes(range(60), [f"wave {k}" for k in range(60)], ordered=True),
            "wave 30",
            "time",
        ),
    ],
)
def test_the_axis_shows_the_users_times(times, tick, label):
    ax = dv.plot_rho(build_synthetic_walk(RHO, table=make_noise_table(60, time=times)))
    assert tick in get_tick_labels(ax)
    assert ax.get_xlabel() == label


def test_zoned_times_run_forward_through_a_clock_change_and_read_as_local():
    times = pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Berlin")
    ax = dv.plot_rho(build_synthetic_walk(RHO, table=make_noise_table(60, time=times)))
    np.testing.assert_allclose(np.diff(ax.lines[0].get_xdata()), 1 / 24)
    noon = dates.num2date(ax.get_xticks()[get_tick_labels(ax).index("12:00")])
    assert pd.Timestamp(noon).tz_convert("Europe/Berlin").hour == 12


def test_a_long_gap_is_blank_but_a_night_is_not():
    day = np.arange(60) // 6 + 1
    for days, blanks in ((day, 0), (day + 20 * (day > 5), 1)):
        table = make_noise_table(60, day=days, beep=np.arange(60) % 6 + 1)
        ax = dv.plot_rho(build_synthetic_walk(RHO, table=table, day_var="day", beep_var="beep"))
        assert np.isnan(ax.lines[0].get_ydata()).sum() == blanks
        assert len(ax.collections[0].get_paths()) == 1 + blanks


@pytest.mark.parametrize("name", ["rho", "sigma", "phi", "phi_trajectory", "states"])
def test_names_are_drawn_as_typed_and_settings_are_untouched(name):
    before = dict(matplotlib.rcParams)
    svg = render_text(build_synthetic_hmm(make_noise_table(30, SPECIAL_NAMES), [-0.5, 0.5]).plot(name))
    assert all(variable in svg for variable in SPECIAL_NAMES)
    assert dict(matplotlib.rcParams) == before


def test_a_legend_keeps_a_leading_underscore():
    ax = pyplot.subplots()[1]
    add_legend(ax, {SPECIAL_NAMES[0]: ax.plot([0, 1])[0]})
    assert SPECIAL_NAMES[0] in render_text(ax)


@pytest.mark.parametrize(
    ("name", "count"),
    [("rho", 1), ("states", 1), ("transition", 1), ("phi", 1), ("sigma", 2), ("diagnostics", 6)],
)
def test_a_plot_draws_only_on_the_given_axes(name, count):
    axes = pyplot.subplots(count)[1]
    returned = build_synthetic_hmm(make_noise_table(30), [-0.5, 0.5]).plot(name, ax=axes)
    assert list(np.ravel(returned)) == list(np.ravel(axes))
    assert all(ax.has_data() for ax in np.ravel(axes))
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.parametrize("units", ["standardized", "data"])
def test_a_truth_in_the_datas_units_lies_on_the_estimate(units):
    fit = add_time_varying_var(build_synthetic_walk(RHO))
    for plot, table in (
        (dv.plot_sigma_trajectory, dv.sigma_trajectory),
        (dv.plot_phi_trajectory, dv.phi_trajectory),
    ):
        truth = table(fit, units="data")["mean"].to_numpy().reshape(-1, 59).T
        for ax in plot(fit, True, 0.95, 0.8, truth, units=units):
            np.testing.assert_allclose(ax.lines[2].get_ydata(), ax.lines[0].get_ydata())


def test_phi_has_the_predictor_on_x_and_the_outcome_on_y():
    ax = dv.plot_phi(build_synthetic_walk(RHO), var_names=["x", "y"])
    cells = {text.get_position(): text.get_text() for text in ax.texts[::2]}
    assert cells == {(0, 0): "0.40", (1, 0): "0.10", (0, 1): "-0.20", (1, 1): "0.30"}
    assert get_tick_labels(ax) == ["x", "y"]


def test_time_varying_coefficients_are_paths_by_default_and_averages_in_the_heat_map():
    fit = add_time_varying_var(build_synthetic_walk(RHO))
    assert [ax.get_title("left") for ax in fit.plot("phi")] == ["a → a", "b → a", "a → b", "b → b"]
    assert dv.plot_phi(fit).texts[2].get_text() == "0.25"


def test_transitions_run_from_row_to_column():
    fit = build_synthetic_hmm(make_noise_table(30), [-0.5, 0.5])
    fit.posterior.transition_matrix[1] = [[0.3], [0.7]]
    cells = {text.get_position(): text.get_text() for text in dv.plot_transition(fit).texts[::2]}
    assert cells == {(0, 0): "0.90", (1, 0): "0.10", (0, 1): "0.30", (1, 1): "0.70"}


def test_colors_keep_their_states_when_one_is_never_visited():
    fit = build_synthetic_hmm(make_noise_table(60), [-0.999, 0, 0.3])
    assert 1 not in set(dv.hmm_states(fit).viterbi)
    ax = dv.plot_hmm_states(fit)
    assert [colors.to_hex(band.get_facecolor()).upper() for band in ax.collections] == list(np.repeat(PALETTE[:3], 2))


def test_diagnostics_trace_and_flag_a_stuck_chain():
    fit = build_synthetic_walk(RHO)
    mu = fit.posterior.mu.copy()
    mu[1, 0, :200] += 1
    axes = dv.plot_diagnostics(replace(fit, posterior=replace(fit.posterior, mu=mu, z=mu[0])))
    assert [ax.get_title("left") for ax in axes[:3]] == ["z_rho_init", "sigma_omega", "mu[2]"]
    flagged = axes[4].lines[1].get_ydata()
    assert "mu[2]" in [axes[4].get_yticklabels()[row].get_text() for row in flagged]


def test_a_comparison_shows_two_standard_errors_and_marks_unreliable_rows():
    columns = {"elpd_diff": [0, -5, -np.inf], "se_diff": [0, 2, np.nan], "n_high_k": [0, 3, 0]}
    ax = dv.plot_compare(pd.DataFrame(columns, [*SPECIAL_NAMES, "bounded"]))
    assert ax.collections[1].get_segments()[1].tolist() == [[-9, 1], [-1, 1]]
    assert ax.lines[2].get_ydata().tolist() == [1, 2]
    assert all(text in render_text(ax) for text in (*SPECIAL_NAMES, "3 rows with high Pareto k", "no finite score"))


def test_scenarios_take_only_the_overrides_that_they_accept():
    ax = dv.plot_trajectories(20, ["constant", "single_middle"], rho_after=-0.4)
    assert ax.lines[1].get_xdata().tolist() == list(range(2, 21))
    np.testing.assert_allclose(ax.lines[1].get_ydata(), dv.rho_step(20, rho_after=-0.4))
    assert len(dv.plot_trajectories(20).get_legend().get_texts()) == 7


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("roh", {}, "Did you mean 'rho'"),
        ("rho", {"ci_level": 95}, "between 0 and 1"),
        ("rho", {"ci_level": 0.8}, "must be below"),
        ("rho", {"true_rho": np.zeros(60)}, "59 rows after the first"),
        ("sigma", {"true_sigma": RHO}, "2 numbers"),
        ("sigma", {"ax": "left"}, "2 matplotlib axes"),
        ("phi", {"var_names": "ab"}, "two names"),
        ("states", {}, "fit dcvar_hmm"),
        ("transition", {}, "fit dcvar_hmm"),
    ],
)
def test_bad_arguments_are_explained_before_a_figure_opens(name, options, message):
    with pytest.raises(dv.DataError, match=message):
        build_synthetic_walk(RHO).plot(name, **options)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("name", [name for name in dv.__all__ if name.startswith("plot_")])
def test_a_table_as_the_first_argument_is_a_data_error(name):
    message = {"plot_compare": "table that compare returns", "plot_trajectories": "`n_time`"}.get(name, "must be a fit")
    with pytest.raises(dv.DataError, match=message):
        getattr(dv, name)(make_noise_table(30))
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("name", ["pit", "ppc", "residuals"])
def test_a_bad_seed_is_a_data_error(name):
    with pytest.raises(dv.DataError, match="`seed`"):
        build_synthetic_walk(RHO).plot(name, seed=-1)


def test_a_misspelled_keyword_gets_the_nearest_one():
    with pytest.raises(dv.DataError, match="Did you mean 'shock'"):
        dv.plot_impulse_response(build_synthetic_walk(RHO), shocks="isolated")


def test_impulse_response_keywords_apply_to_the_plotted_table():
    fit = build_synthetic_walk(RHO)
    options = {"shock": "orthogonal", "size": -2, "at": 10, "units": "standardized"}
    table = dv.impulse_response(fit, 3, **options)
    expected = table.query("impulse == 'a' and response == 'b'")["mean"]
    np.testing.assert_allclose(dv.plot_impulse_response(fit, 3, **options)[2].lines[0].get_ydata(), expected)


def test_coefficient_panels_name_their_kind_and_their_credible_intervals():
    axes = dv.plot_phi_trajectory(build_synthetic_walk(RHO))
    assert [ax.get_ylabel() for ax in axes[:2]] == ["phi11 (autoregressive)", "phi12 (cross-lagged)"]
    assert "95% credible interval" in [text.get_text() for text in axes[1].get_legend().get_texts()]
