"""The random walk's basis, and its values between and beyond the transitions in the likelihood."""

import numpy as np
import pytest
from support.cases import make_table_with_gaps
from support.synthetic import build_synthetic_walk

from dcvar.data import read_series
from dcvar.data.transitions import TransitionData
from dcvar.model.random_walk import extend_walks
from dcvar.model.spec import DependenceSpec, ModelSpec
from dcvar.parameterization.random_walk_basis import RandomWalkBasis, RandomWalks


@pytest.fixture
def transitions():
    return TransitionData(read_series(make_table_with_gaps(45), ["y1", "y2"], gaps="break"))


def test_the_basis_has_the_covariance_of_a_random_walk_over_the_grid(transitions):
    count = transitions.count
    paths = RandomWalkBasis(transitions).sum_functions(np.eye(count))
    time = transitions.grid_index - transitions.origin
    np.testing.assert_allclose(paths @ paths.T, np.minimum.outer(time, time), atol=1e-10)


def test_the_increments_across_gaps_have_the_variance_of_the_elapsed_steps(transitions):
    rng, draw_count = np.random.default_rng(1), 20_000
    walks = RandomWalks(ModelSpec(dependence=DependenceSpec(has_random_walk=True)), transitions, {"z": 0})
    draws = {"walk_raw": rng.standard_normal((transitions.count, 1, draw_count)), "walk_sd": np.ones((1, draw_count))}
    paths = walks.convert_draws(draws, rng)["z"].path
    steps = np.diff(paths, axis=0) / np.sqrt(np.diff(transitions.series.grid_index[1:]))[:, None]
    # Each sample covariance of independent standard normals has SD at most sqrt(2 / draw_count).
    assert np.abs(np.cov(steps) - np.eye(len(steps))).max() < 4.5 * np.sqrt(2 / draw_count)


def test_the_basis_takes_memory_in_proportion_to_the_rows():
    series = read_series(np.random.default_rng(1).standard_normal((5000, 2)))
    assert RandomWalkBasis(TransitionData(series)).slope_changes.nnz <= 3 * 5000


def test_extending_a_walk_adds_a_step_with_each_draws_sd_for_each_future_row():
    fit = build_synthetic_walk(np.full(30, 0.3))
    posterior = fit.posterior.select_draws(np.arange(4000) % fit.n_draws)
    walk = posterior.random_walks["z"]
    path = extend_walks(posterior, fit.series.append_future_rows(9), np.random.default_rng(1)).random_walks["z"].path
    np.testing.assert_array_equal(path[:-9], walk.path)
    change = (path[-1] - path[-10]) / walk.step_sd
    assert change.var() == pytest.approx(9, rel=4 * np.sqrt(2 / posterior.draw_count))
