"""Differences between phases."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.synthetic import (
    DRAW_COUNT,
    add_time_varying_var,
    build_synthetic_constant,
    build_synthetic_fit,
    build_synthetic_hmm,
    build_synthetic_walk,
    make_noise_table,
)

import dcvar as dv
from dcvar.model.spec import DependenceSpec
from dcvar.results import contrast as contrast_module

PHASES = np.repeat(["before", "during", "after"], 20)
RHO = np.repeat([0.6, 0.1, 0.6], 20)[1:]
HALVES = {"early": (None, 29), "late": (30, None)}


def build_three_phase_fit(**columns):
    return build_synthetic_walk(RHO, table=make_noise_table(60, phase=PHASES, **columns))


def test_a_difference_is_that_of_each_draws_phase_averages():
    fit = build_three_phase_fit()
    path = np.tanh(fit.posterior.random_walks["z"].path)
    expected = path[19:39].mean(axis=0) - path[:19].mean(axis=0)
    table = dv.contrast(fit, "phase", ci_level=0.9)
    row = table.iloc[0]
    assert table[["quantity", "phase", "reference", "changed"]].to_numpy().tolist() == [
        ["rho", "during", "before", True],
        ["rho", "after", "before", False],
    ]
    assert [row["mean"], row["sd"]] == pytest.approx([expected.mean(), expected.std(ddof=1)])
    assert [row["q5"], row["q95"]] == pytest.approx(np.quantile(expected, [0.05, 0.95]))
    assert [row["p_negative"], row["reference_mean"]] == pytest.approx([1, path[:19].mean()])


def test_uncertainty_that_phases_share_cancels():
    fit = build_synthetic_walk(np.repeat([0.3, 0.35], 30)[1:], sd=0.001)
    wide = replace(fit, posterior=replace(fit.posterior, z=np.random.default_rng(0).normal(0, 0.3, (1, DRAW_COUNT))))
    assert dv.contrast(wide, HALVES)["p_positive"].item() == 1


def test_a_column_its_values_and_windows_agree_whatever_the_row_order():
    fit = build_three_phase_fit(time=np.arange(60))
    expected = dv.contrast(fit, "phase")
    windows = {"before": (None, 19), "during": (20, 39), "after": (40, None)}
    untidy = [f"{phase} " if row % 2 else phase for row, phase in enumerate(PHASES)]
    for by in (PHASES, untidy, windows):
        pd.testing.assert_frame_equal(dv.contrast(fit, by), expected)
    backwards = build_synthetic_walk(RHO, table=make_noise_table(60, phase=PHASES, time=np.arange(60))[::-1])
    pd.testing.assert_frame_equal(dv.contrast(backwards, "phase"), expected)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-31", periods=60, freq="ME"),
        pd.date_range("2020-01-01", periods=60, freq="MS", tz="Asia/Tokyo"),
        pd.period_range("2020-01", periods=60, freq="M"),
    ],
)
def test_a_year_as_a_window_holds_all_its_months(times):
    fit = build_three_phase_fit(time=times)
    result = dv.contrast(fit, [(None, "2021"), ("2022", None)])
    assert result["phase"].item() == "2022 to ..."
    assert result["mean"].item() == pytest.approx(dv.contrast(fit, np.arange(60) >= 24)["mean"].item())


def test_a_diarys_window_holds_whole_days():
    day = np.repeat(np.arange(1, 11), 6)
    table = make_noise_table(60, day=day, beep=np.tile(np.arange(1, 7), 10))
    fit = build_synthetic_walk(RHO, table=table, day_var="day", beep_var="beep")
    result = dv.contrast(fit, [(1, 4), (5, 10)])
    assert result["mean"].item() == pytest.approx(dv.contrast(fit, day > 4)["mean"].item())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"reference": "during"}, ["before-during", "after-during"]),
        ({"pairs": "consecutive"}, ["during-before", "after-during"]),
        ({"pairs": "all"}, ["during-before", "after-before", "after-during"]),
    ],
)
def test_pairs_of_phases(options, expected):
    table = dv.contrast(build_three_phase_fit(), "phase", **options)
    assert (table["phase"] + "-" + table["reference"]).tolist() == expected


def test_every_time_varying_parameter_is_contrasted_in_either_unit():
    fit = add_time_varying_var(build_three_phase_fit())
    table, in_data_units = (
        dv.contrast(fit, HALVES, units=units).set_index("quantity") for units in ("standardized", "data")
    )
    assert table["changed"].to_dict() == {"rho": False, "phi12": True, "sigma[a]": True, "sigma[b]": False}
    assert table.loc["phi12", "mean"] == pytest.approx(0.3 * 29.5 / 58, abs=0.002)
    first, second = fit.series.scale
    np.testing.assert_allclose(in_data_units["mean"], table["mean"] * [1, first / second, first, second])
    assert dv.contrast(fit, HALVES, of="cross")["quantity"].tolist() == ["phi12"]


def test_a_measure_is_taken_before_averaging():
    fit = build_three_phase_fit()
    tau = 2 / np.pi * np.arcsin(np.tanh(fit.posterior.random_walks["z"].path))
    result = dv.contrast(fit, HALVES, measure="kendall")
    assert result["mean"].item() == pytest.approx(tau[29:].mean() - tau[:29].mean())


@pytest.mark.parametrize("element_count", [2**24, 500])
def test_an_hmms_contrast_matches_enumeration_in_one_batch_or_many(monkeypatch, element_count):
    monkeypatch.setattr(contrast_module, "_MAX_ELEMENT_COUNT", element_count)
    rho = np.array([-0.5, 0.7])
    fit = build_synthetic_hmm(make_noise_table(9), rho, stay=0.8)
    fixed = fit.posterior.map_arrays(lambda values: np.repeat(values[..., :1], 4000, axis=-1))
    fit = replace(fit, posterior=fixed, sample_stats={"lp": np.zeros((4, 1000))})
    centered = fit.series.y - fixed.mu[:, 0, 0]
    scores = (centered[1:] - centered[:-1] @ fixed.phi[0, :, :, 0, 0].T) / fixed.scale[:, 0, 0]
    density = np.array([stats.multivariate_normal(cov=[[1, r], [r, 1]]).pdf(scores) for r in rho])
    paths = np.array(list(itertools.product(range(2), repeat=8)))
    weight = density[paths, np.arange(8)].prod(axis=1) * np.where(np.diff(paths), 0.2, 0.8).prod(axis=1)
    weight, steps = weight / weight.sum(), paths[:, 5:].mean(axis=1) - paths[:, :5].mean(axis=1)
    row = dv.contrast(fit, np.arange(9) > 5).iloc[0]
    error = 4 * 0.5 / np.sqrt(4000)
    assert row["mean"] == pytest.approx(1.2 * weight @ steps, abs=4 * row["sd"] / np.sqrt(4000))
    assert row["p_positive"] == pytest.approx(weight @ (steps > 0), abs=error)
    assert row["p_negative"] == pytest.approx(weight @ (steps < 0), abs=error)


def test_rows_without_a_covariate_do_not_spoil_the_average():
    dose = np.where(np.arange(60) == 40, np.nan, np.arange(60) >= 30)
    posterior = {"z": np.zeros((1, DRAW_COUNT)), "beta": np.full((1, DRAW_COUNT), 0.2)}
    dependence, reading = DependenceSpec(has_covariates=True), {"standardize_covariates": False}
    fit = build_synthetic_fit(make_noise_table(60, dose=dose), dependence, posterior, covariates=["dose"], **reading)
    assert dv.contrast(fit, HALVES)["mean"].item() == pytest.approx(np.tanh(0.2))


def test_the_joint_verdict_widens_for_independent_rows_but_not_for_copies():
    noise = np.random.default_rng(0).normal(size=(10, 20_000))
    # The critical values are 1.96 for one row and 2.80 for ten.
    assert contrast_module.mark_jointly_nonzero(np.tile(noise[0] + 2.1, (10, 1)), 0.95).all()
    assert not contrast_module.mark_jointly_nonzero(noise[:1] + 1.8, 0.95).any()
    shifts = np.array([2.6, -2.6, 3, -3, *[0] * 6])
    assert contrast_module.mark_jointly_nonzero(noise + shifts[:, None], 0.95).tolist() == list(abs(shifts) == 3)


def test_rows_with_no_phase_are_counted_in_a_warning():
    with pytest.warns(dv.DataWarning, match="20 of the 59 transitions have no phase"):
        table = dv.contrast(build_three_phase_fit(), np.where(PHASES == "during", "", PHASES))
    assert table["phase"].tolist() == ["after"]


@pytest.mark.parametrize(
    ("by", "options", "message"),
    [
        ("phases", {}, "Did you mean 'phase'"),
        ("a", {}, "from 2 to 30 phases, not 60"),
        (np.zeros(60), {}, "not 1"),
        ([0, 1], {}, "60 rows"),
        ({"x": (0, 9), "y": (70, 80)}, {}, "'y' holds no transition"),
        ({"x": (0, 9), "y": 10}, {}, "pair of times"),
        ({"x": (0, 9), "y": ("10", None)}, {}, "pair of times"),
        ("phase", {"reference": "befor"}, "Did you mean 'before'"),
        ("phase", {"reference": "before", "pairs": "all"}, "no single reference"),
        ("phase", {"of": "sigma"}, "tv_sigma=True"),
        ("phase", {"of": "mean"}, "unknown quantity"),
        ("phase", {"ci_level": 95}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_explained(by, options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.contrast(build_three_phase_fit(), by, **options)


@pytest.mark.parametrize("end", ["03/04/2021", 2021, "2021-13"])
def test_a_date_is_never_guessed(end):
    fit = build_three_phase_fit(time=pd.date_range("2020-01-01", periods=60, freq="MS"))
    with pytest.raises(dv.DataError, match="pair of times such as 2020-01-01"):
        dv.contrast(fit, {"x": (None, end), "y": ("2023", None)})


def test_a_model_that_allows_no_change_is_refused():
    with pytest.raises(dv.DataError, match="constant in this model"):
        dv.contrast(build_synthetic_constant(0.5), HALVES)
