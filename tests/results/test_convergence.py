"""Convergence diagnostics, their warnings, and the retry of a failed run."""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from support.cases import ROOT, fit_table_with_gaps, make_table_with_gaps

import dcvar as dv
from dcvar.results.convergence import compute_rhat_and_ess
from dcvar.sampling import SAMPLER_DEFAULTS, build_retry_config

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


@pytest.mark.parametrize(("chains", "length"), [(4, 500), (2, 77), (1, 301)])
def test_effective_sample_sizes_are_arvizs(chains, length):
    noise = np.random.default_rng(1).standard_normal((chains, length))
    draws = np.array([1e3 + lfilter([1], [1, -phi], noise) for phi in (-0.5, 0, 0.6, 0.99)])
    result = compute_rhat_and_ess(draws.reshape(len(draws), -1), chains)
    np.testing.assert_allclose(result["ess_bulk"], array_stats.ess(draws, method="bulk"))
    np.testing.assert_allclose(result["ess_tail"], array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))


@pytest.mark.parametrize("is_saved", [False, True])
def test_diagnostics_report_the_smallest_ebfmi(is_saved):
    fit = dv.load(ROOT / "tests" / "saved" / "format_1" / "dcvar.nc") if is_saved else fit_table_with_gaps("constant")
    expected = min(np.mean(np.diff(energy) ** 2) / energy.var(ddof=1) for energy in fit.sample_stats["energy"])
    assert dv.dcvar_diagnostics(fit).min_ebfmi == pytest.approx(expected)
    assert f"E-BFMI {expected:.2f}" in str(dv.dcvar_diagnostics(fit))


def test_a_fit_never_silences_the_warnings_of_other_threads():
    """The filters belong to the whole process, and two threads that restore them out of order leave one active."""
    silenced_in = set()

    def record_frame(frame, *_):
        if ("ignore", None, Warning, None, 0) in warnings.filters:
            silenced_in.add(frame.f_code.co_name)

    def fit_and_read():
        fit = dv.dcvar_constant(make_table_with_gaps(), ["y1", "y2"], seed=1, show_progress=False)
        return fit.summary(), fit.loo()

    fit_and_read()  # completes all imports
    sys.setprofile(record_frame)
    try:
        fit_and_read()
    finally:
        sys.setprofile(None)
    assert silenced_in == set()


def test_a_short_run_warns_with_the_remedy_and_leaves_unknown_diagnostics_unknown():
    with pytest.warns(dv.ConvergenceWarning, match="raise `iter_sampling`"):
        fit = dv.dcvar_constant(make_table_with_gaps(), ["y1", "y2"], iter_sampling=3, seed=1)
    assert np.isnan(fit.diagnostics.max_rhat)
    assert "NOT CONVERGED" in " ".join(repr(fit).split())


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"adapt_delta": 0.11}, "divergent.*adapt_delta"), ({"max_treedepth": 1}, "tree depth.*max_treedepth")],
)
def test_a_sampler_fault_warns_with_its_remedy(options, remedy):
    with pytest.warns(dv.ConvergenceWarning, match=remedy):
        dv.dcvar_constant(make_table_with_gaps(), ["y1", "y2"], seed=1, **options)


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_a_default_run_that_fails_its_checks_is_redone_and_says_so(monkeypatch):
    monkeypatch.setitem(SAMPLER_DEFAULTS, "iter_sampling", 80)
    fit = dv.dcvar_constant(make_table_with_gaps(), ["y1", "y2"], seed=1, show_progress=False)
    assert fit.sampler.iter_sampling > 80
    assert "Sampled again" in repr(fit)


def test_a_default_run_that_is_stuck_at_the_tree_depth_warns_at_once(monkeypatch):
    monkeypatch.setitem(SAMPLER_DEFAULTS, "max_treedepth", 1)
    with pytest.warns(dv.ConvergenceWarning, match="tree depth.*iter_warmup=250 "):
        fit = dv.dcvar_constant(make_table_with_gaps(), ["y1", "y2"], seed=1, show_progress=False)
    assert fit.sampler.max_treedepth == 1


def test_a_retry_after_divergences_only_raises_adapt_delta():
    fit = fit_table_with_gaps("constant")
    retry_config = build_retry_config(fit.sampler, replace(fit.diagnostics, n_divergent=1))
    assert fit.sampler.adapt_delta < retry_config.adapt_delta < 1
    assert replace(retry_config, adapt_delta=fit.sampler.adapt_delta) == fit.sampler
