"""The screen and the residual plot."""

import functools

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.cases import fit_table_with_gaps

import dcvar as dv
from dcvar.checks.residuals import compute_residual_scores
from dcvar.model.copula import CopulaSpec
from dcvar.plots.residuals import build_fitted_copula
from validation.copulas import FAMILIES, simulate_copula_table


@functools.cache
def fit_gaussian_copula(copula):
    table, _ = simulate_copula_table(copula, "constant", 600, seed=1)
    table = table.rename(columns={"y1": "$a$", "y2": "_b"})
    return dv.dcvar_constant(table, ["$a$", "_b"], tv_sigma=False, seed=1, show_progress=False)


def test_the_scores_are_the_standardized_least_squares_residuals():
    fit = fit_gaussian_copula("frank")
    y = fit.series.values
    design = np.column_stack([np.ones(len(y) - 1), y[:-1]])
    residuals = y[1:] - design @ np.linalg.lstsq(design, y[1:])[0]
    np.testing.assert_allclose(compute_residual_scores(fit), residuals / residuals.std(axis=0), atol=0.08)


@pytest.mark.parametrize("copula", ["clayton rotated 90", "normal_mode (2,1)"])
def test_the_screen_finds_the_family_behind_a_gaussian_fit(copula):
    table = dv.screen_copulas(fit_gaussian_copula(copula))
    assert table.loc[copula, "delta"] < 2
    assert table.loc[copula, "beats_gaussian"]
    assert table.loc["gaussian", "gain"] == pytest.approx(0, abs=1e-9)


def test_the_screen_finds_a_fold_and_offers_only_what_the_fitters_take():
    table = dv.screen_copulas(fit_gaussian_copula("frank f2"))
    best = table.iloc[0]
    assert best["copula"].fold
    assert not best["copula"].transpose
    assert best["turning_point"] == pytest.approx(0.54, abs=0.08)
    assert best["delta"] == 0
    assert [CopulaSpec.from_argument(family).family for family in table["copula"]] == list(table["copula"])


def test_the_screen_keeps_the_gaussian_first_when_nothing_clearly_beats_it():
    table = dv.simulate_dcvar(300, 0.1, seed=1).data
    screened = dv.screen_copulas(dv.dcvar_constant(table, tv_sigma=False, seed=1, show_progress=False))
    assert screened["bic"].idxmin() != "gaussian"
    assert not screened["beats_gaussian"].any()
    assert screened.index[0] == "gaussian"
    assert screened["bic"].iloc[1:].is_monotonic_increasing


def test_chosen_families_are_all_kept():
    table = dv.screen_copulas(fit_gaussian_copula("frank"), ["independence", "tawn", FAMILIES["frank"]])
    assert list(table.index) == ["frank", "tawn", "independence"]


@pytest.mark.parametrize("model", ["constant", "dcvar", "hmm"])
def test_the_plot_shows_each_complete_transition_under_the_average_copula(model):
    fit, ax = fit_table_with_gaps(model), Figure().subplots()
    assert fit.plot("residuals", ax=ax) is ax
    is_complete = fit.series.has_observed_lag & np.isfinite(fit.series.values[1:]).all(axis=1)
    assert len(ax.collections[0].get_offsets()) == is_complete.sum()
    average = dv.rho_trajectory(fit)["mean"][is_complete].mean()
    assert build_fitted_copula(fit).components.params["rho"].mean() == pytest.approx(average, abs=0.04)


def test_names_stay_text_in_the_plot():
    ax = dv.plot_residuals(fit_gaussian_copula("frank"), ax=Figure().subplots())
    assert ax.get_xlabel().endswith("$a$")
    assert not ax.xaxis.label.get_parse_math()
