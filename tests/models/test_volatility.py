"""The default for `tv_sigma`, and what it is for."""

from unittest import mock

import numpy as np
import pytest
from support.known import assemble_fit
from support.programs import SamplingReachedError, capture_problem

import dcvar as dv
from dcvar.data import read_series
from dcvar.model.prior_draws import draw_prior
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.selection.volatility import has_scale_change

CONSTANT_SCALE_CASES = {
    "normal": {},
    "skewed": {"margins": "exponential", "skew_direction": [1, -1]},
    "heavy-tailed": {"margins": "student_t", "skew_params": {"nu": 3}},
    "changing correlation": {"rho_trajectory": dv.rho_step(200, 0.8, -0.3)},
}


def detect_scale_change(table):
    return has_scale_change(InitialEstimates(read_series(table), dv.Priors()).least_squares.residuals)


def simulate_burst(seed):
    sd = np.ones((199, 2))
    sd[80:110] = 3
    return dv.simulate_dcvar(200, 0.5, sigma_trajectory=sd, seed=seed).data


@pytest.mark.filterwarnings("ignore:.*far outside the rest")
@pytest.mark.parametrize("options", CONSTANT_SCALE_CASES.values(), ids=CONSTANT_SCALE_CASES)
def test_auto_detects_a_change_in_at_most_two_percent_of_series_with_constant_scales(options):
    options = {"rho_trajectory": 0.5} | options
    assert (
        np.mean([detect_scale_change(dv.simulate_dcvar(200, seed=seed, **options).data) for seed in range(600)]) <= 0.02
    )


def test_auto_detects_a_burst():
    assert np.mean([detect_scale_change(simulate_burst(seed)) for seed in range(100)]) >= 0.95


def select_spec(table, fitter=dv.dcvar, **options):
    return capture_problem(fitter, table, **{"tv_sigma": "auto", "margins": "auto"} | options).parameterization.spec


def simulate_burst_with_gaps():
    return simulate_burst(1).drop(index=range(120, 200, 3))


@pytest.mark.parametrize("fitter", [dv.dcvar_constant, dv.dcvar, dv.dcvar_hmm])
def test_auto_chooses_mean_reversion_with_t_margins(fitter):
    margins = select_spec(simulate_burst(1), fitter).margins
    assert margins.is_mean_reverting
    assert set(margins.names) == {"student_t"}


@pytest.mark.parametrize(("gaps", "is_mean_reverting"), [("bridge", False), ("break", True), ("join", True)])
def test_auto_chooses_random_walks_where_many_gaps_are_bridged(gaps, is_mean_reverting):
    margins = select_spec(simulate_burst_with_gaps(), gaps=gaps).margins
    assert margins.is_time_varying
    assert margins.is_mean_reverting == is_mean_reverting


@pytest.mark.parametrize("tv_sigma", ["auto", "mean_reverting"])
def test_a_few_rows_after_gaps_are_held_out_to_keep_mean_reversion(tv_sigma):
    table = simulate_burst(1).drop(index=170)
    table.loc[180, "y1"] = np.nan
    problem = capture_problem(dv.dcvar, table, tv_sigma=tv_sigma)
    assert problem.spec.margins.is_mean_reverting
    np.testing.assert_equal(problem.data, capture_problem(dv.dcvar, table, tv_sigma=tv_sigma, gaps="break").data)


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_compare_scores_only_the_rows_that_mean_reversion_keeps():
    def sample_prior(spec, estimates, _):
        return assemble_fit(spec, estimates.series, draw_prior(spec, estimates.series, 100, np.random.default_rng(0)))

    table = simulate_burst(1).drop(index=50)
    with mock.patch("dcvar.pipeline.sample_model", sample_prior):
        garch, fixed = dv.dcvar_constant(table), dv.dcvar_constant(table, tv_sigma=False)
    assert garch.n_observations == fixed.n_observations - 1
    assert "holds out" in " ".join(garch.notes)
    expected = fixed.loo().pointwise["elpd"][fixed.series.has_observed_lag].sum()
    assert dv.compare(garch=garch, fixed=fixed).loc["fixed", "elpd"] == pytest.approx(expected)


def test_a_refit_of_mean_reversion_omits_the_rows_after_a_gap_or_a_missing_value():
    table = simulate_burst(1).drop(index=170)
    table.loc[180, "y1"] = np.nan
    options = {"tv_sigma": "mean_reverting"}
    problem = capture_problem(dv.dcvar, table[:150], **options)
    posterior = draw_prior(problem.spec, problem.series, 4, np.random.default_rng(0))
    fit = assemble_fit(problem.spec, problem.series, posterior)

    stop = mock.patch("dcvar.sampling.run_sampler", side_effect=SamplingReachedError)
    with stop as run_sampler, pytest.raises(SamplingReachedError):
        fit.refit(fit.series.append_table(table[150:]).head(len(table)))
    expected = capture_problem(dv.dcvar, table, gaps="break", **options).data
    np.testing.assert_equal(run_sampler.call_args.args[0].build_stan_data(), expected)


def test_mean_reversion_across_many_gaps_is_refused_with_a_remedy():
    with pytest.raises(dv.DataError, match=r'cannot bridge a gap.*gaps="break"'):
        dv.dcvar(simulate_burst_with_gaps(), tv_sigma="mean_reverting")


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_a_burst_of_volatility_is_not_read_as_a_change_in_correlation():
    walk, constant = (
        fitter(simulate_burst(1), seed=1, show_progress=False) for fitter in (dv.dcvar, dv.dcvar_constant)
    )
    assert "mean-reverting (GARCH)" in repr(walk)
    assert walk.diagnostics.converged
    path = dv.rho_trajectory(walk)
    assert ((path["q2.5"] < 0.5) & (path["q97.5"] > 0.5)).mean() >= 0.95
    comparison = dv.compare(walk=walk, constant=constant).loc["constant"]
    assert comparison["elpd_diff"] >= -2 * comparison["se_diff"]
    sd = dv.sigma_trajectory(walk, units="data").query("variable == 'y1'")["mean"].to_numpy()
    assert sd[85:105].mean() > 2 * sd[140:].mean()
