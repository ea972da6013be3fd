"""An emission whose responses are intervals, against simulation from it."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import dcvar as dv
from dcvar.data import read_series
from dcvar.margins import Margin
from dcvar.measurement.responses import Censored, Ordinal
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.copula import CopulaSpec
from dcvar.model.emission import Emission
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.state_space.estimate import estimate_latent_residuals
from dcvar.selection.observations import resolve_measurement
from dcvar.selection.volatility import has_scale_change

DRAW_COUNT = 40_000
RATING = Ordinal(np.array([1.0, 2, 3, 5]), np.array([[1.2], [2.7], [3.1]]))
SLIDER = Censored(2.0, 4.5)


def build_emission(responses, outcomes=((), ())):
    one = np.ones((1, 1, 1))
    return Emission(
        intercepts=[2.4 * one, 2.5 * one],
        phi=[[[0 * one] * 2] * 2],
        margins=[Margin("normal")] * 2,
        scales=[0.9 * one, 1.3 * one],
        shapes=[one] * 2,
        copula_spec=CopulaSpec(),
        z=0.9 * one,
        copula_parameters={},
        lags=np.zeros((1, 2, 1, 1)),
        outcomes=np.array(outcomes)[:, :, None],
        responses=responses,
    )


def simulate_responses(responses):
    """(variable, draw)."""
    emission, rng = build_emission(responses), np.random.default_rng(1)
    latent_rows = emission.simulate_rows(np.zeros((2, DRAW_COUNT)), np.zeros((1, DRAW_COUNT), int), rng)
    return emission.to_responses(latent_rows)[0]


def test_the_probabilities_of_all_pairs_of_ratings_are_their_frequencies():
    pairs, y = np.array(list(itertools.product(RATING.levels, repeat=2))), simulate_responses([RATING] * 2)
    probabilities = np.exp(build_emission([RATING] * 2, pairs.T).compute_log_density()).ravel()
    frequencies = (y.T[:, None] == pairs).all(axis=-1).mean(axis=0)
    assert probabilities.sum() == pytest.approx(1, abs=1e-7)
    assert np.all(np.abs(frequencies - probabilities) < 4 * np.sqrt(probabilities * (1 - probabilities) / DRAW_COUNT))


def test_a_sliders_two_point_masses_and_its_density_sum_to_the_probability_of_each_rating():
    nodes, weights = np.polynomial.legendre.leggauss(40)
    values, weights = np.r_[2, 4.5, 3.25 + 1.25 * nodes], np.r_[1, 1, 1.25 * weights]
    for level in RATING.levels:
        joint = np.exp(build_emission([RATING, SLIDER], [0 * values + level, values]).compute_log_density()).ravel()
        marginal = np.exp(build_emission([RATING, SLIDER], [[level], [np.nan]]).compute_log_density()).item()
        assert joint @ weights == pytest.approx(marginal, rel=1e-6)


def test_means_and_cdfs_are_those_of_the_responses():
    emission, y = build_emission([RATING, SLIDER]), simulate_responses([RATING, SLIDER])
    assert np.all(
        np.abs(np.ravel(emission.compute_response_means()) - y.mean(axis=1)) < 4 * y.std(axis=1) / np.sqrt(DRAW_COUNT)
    )
    for value in (0.5, 1, 2, 2.5, 3, 4.5, 5):
        actual = np.ravel(emission.cdf(np.full((2, 1, 1), value)))
        np.testing.assert_allclose(actual, (y <= value).mean(axis=1), atol=2 / np.sqrt(DRAW_COUNT))


def test_the_randomized_pit_is_uniform():
    emission = build_emission([RATING, SLIDER], simulate_responses([RATING, SLIDER]))
    for u in emission.compute_pit(np.random.default_rng(2)):
        assert stats.kstest(u.ravel(), "uniform").pvalue > 0.001


def test_each_draw_rounds_by_that_draws_thresholds():
    rating = replace(RATING, thresholds=np.array([[1.2, 0], [2.7, 1], [3.1, 2]]))
    np.testing.assert_array_equal(rating.to_response(np.array([[1.5, 1.5], [np.nan, 9]])), [[2, 3], [np.nan, 5]])


def test_free_thresholds_increase_and_keep_the_center_and_slope_of_the_midpoints():
    y = np.repeat([1.0, 2, 3, 4, 5, 6], [70, 15, 8, 4, 2, 0])
    thresholds = Thresholds(Ordinal(np.arange(1.0, 7), np.empty((5, 1))), y)
    midpoints, values = (
        np.arange(1.5, 6),
        thresholds.compute_values(np.random.default_rng(1).normal(size=(3, 20))),
    )
    below = (np.array([70, 85, 93, 97, 99]) + 0.5) / 100
    assert (np.diff(values, axis=0) > 0).all()
    np.testing.assert_allclose(thresholds.compute_values(np.zeros((3, 1)))[:, 0], midpoints)
    lines = np.polyfit(midpoints, values, 1, w=np.sqrt(below * (1 - below)))
    np.testing.assert_allclose(lines.T, [[1, 0]] * 20, atol=1e-9)


def detect_scale_change(seed, **parameters):
    table = dv.simulate_dcvar(400, 0.5, Phi=[[0.7, 0], [0, 0.7]], seed=seed, **parameters).data
    series = read_series(table)
    measurement, _ = resolve_measurement(series, "auto", None)
    return has_scale_change(estimate_latent_residuals(InitialEstimates(series, dv.Priors()), measurement))


@pytest.mark.parametrize(
    "parameters",
    [
        {"measurement": "ordinal", "limits": (1, 7), "mu": (0.5, 0.5)},
        {"measurement": "censored", "limits": (0, None), "mu": (-1, -1)},
    ],
)
def test_runs_at_the_floor_are_not_taken_for_a_changing_scale(parameters):
    assert sum(detect_scale_change(seed, **parameters) for seed in range(20)) <= 2  # the scan's false alarms are 1%


def test_a_burst_in_the_latent_scale_of_ratings_is_detected():
    burst = np.repeat([0.6, 1.5, 0.6], [150, 100, 149])
    parameters = {"measurement": "ordinal", "limits": (1, 7), "mu": (4, 4), "sigma_trajectory": [burst, burst]}
    assert all(detect_scale_change(seed, **parameters) for seed in range(5))
