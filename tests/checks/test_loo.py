"""Leave-one-out scores against exact refits and against ArviZ, and their comparison."""

import numpy as np
import pandas as pd
import pytest
from support.cases import FITTERS, ROOT, fit_reference_case, fit_table_with_gaps, make_table_with_gaps

import dcvar as dv
from dcvar.checks import loo as loo_module
from dcvar.checks.loo import compute_exact_elpd

pytestmark = pytest.mark.filterwarnings("ignore:LOO is unreliable", "ignore::dcvar.DataWarning")


@pytest.mark.parametrize("model", FITTERS)
def test_importance_sampling_matches_exact_refits(model):
    fit = fit_table_with_gaps(model)
    table = fit.loo().pointwise.query("pareto_k < 0.5").sort_values("p")
    for transition, row in table.iloc[[len(table) // 2, -3, -1]].iterrows():
        # p is about the variance of the log likelihood, which sets the error of both estimates.
        error = np.sqrt(2 * np.expm1(2 * row["p"]) / fit.diagnostics.min_ess_bulk)
        assert row["elpd"] == pytest.approx(compute_exact_elpd(fit, transition), abs=4 * error)


def test_arviz_gets_the_same_score_from_idata():
    import arviz_stats

    fit = fit_table_with_gaps("hmm")
    expected = arviz_stats.loo(fit.idata)
    assert fit.loo().elpd == pytest.approx(expected.elpd, abs=0.05)
    assert fit.loo().p == pytest.approx(expected.p, abs=0.05)


def test_standardising_does_not_change_the_score():
    table = dv.simulate_dcvar(300, 0.5, sigma_eps=(0.5, 2), seed=1).data
    scaled, raw = (dv.dcvar_constant(table, standardize=flag, seed=1) for flag in (True, False))
    assert abs(dv.compare(scaled=scaled, raw=raw)["elpd_diff"].min()) < 1.5


def test_refit_replaces_the_unreliable_transitions(monkeypatch):
    fit = fit_table_with_gaps("constant")
    monkeypatch.setattr(loo_module, "compute_k_threshold", lambda _: np.sort(plain.pareto_k)[-2] if plain else 0.7)
    plain = None
    plain = fit.loo()
    with pytest.warns(dv.ConvergenceWarning, match="unreliable for 1 of"):
        fit.loo()
    repaired, worst = fit.loo(refit=True), plain.pointwise["pareto_k"].idxmax()
    assert repaired.n_high_k == 0
    assert repaired.pointwise.loc[worst, "elpd"] == compute_exact_elpd(fit, worst)


def test_compare_ranks_the_model_that_made_the_data_first():
    hmm, _ = fit_reference_case("hmm_normal")
    flat = dv.dcvar_constant(
        pd.read_csv(ROOT / "tests" / "reference" / "hmm_normal.csv"), ["y1", "y2"], tv_sigma=False, seed=1
    )
    table = dv.compare(flat=flat, hmm=hmm)
    assert list(table.index) == ["hmm", "flat"]
    assert list(table)[:6] == ["elpd", "se", "elpd_diff", "se_diff", "p", "weight"]
    differences = flat.loo().pointwise["elpd"] - hmm.loo().pointwise["elpd"]
    assert table.loc["flat", "elpd_diff"] == pytest.approx(differences.sum())
    assert table.loc["flat", "se_diff"] == pytest.approx(differences.std() * np.sqrt(len(differences)))
    grid = np.linspace(0, 1, 1001)
    best = grid[np.log1p(np.outer(grid, np.expm1(differences))).sum(axis=1).argmax()]
    assert table.loc["flat", "weight"] == pytest.approx(best, abs=2e-3)


def test_fits_to_different_data_are_refused_with_how_they_differ():
    other = dv.dcvar_constant(make_table_with_gaps(seed=2), ["y1", "y2"], tv_sigma=False, seed=1)
    with pytest.raises(dv.DataError, match=r"different data.*values differ.*time 2"):
        dv.compare(first=fit_table_with_gaps("constant"), second=other)
