import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from dcvar.errors import DataError, DataWarning
from dcvar.simulation import paths


@pytest.mark.parametrize("scenario", paths.SCENARIOS)
def test_a_scenario_has_one_correlation_per_transition(scenario):
    path = paths.rho_scenario(scenario, 31)
    assert path.shape == (30,)
    assert np.all(np.abs(path) < 1)


def test_trends_are_logistic_about_half_the_series():
    t = np.arange(1, 100)
    assert_allclose(paths.rho_decreasing(100), 0.7 - 0.4 * expit(0.05 * (t - 50)))
    assert_allclose(paths.rho_increasing(100, midpoint=20, steepness=900), 0.3 + 0.4 * expit(900 * (t - 20)))


@pytest.mark.parametrize(
    ("n_time", "breakpoint", "before"),
    [(11, 0.5, 5), (6, 0.5, 2), (8, 0.5, 4), (11, 3, 3), (11, 0, 1), (11, 1, 9), (2, 0.5, 1)],
)
def test_a_breakpoint_is_an_index_or_a_fraction_rounded_half_to_even(n_time, breakpoint, before):
    expected = [0.7] * before + [0.3] * (n_time - 1 - before)
    assert_array_equal(paths.rho_step(n_time, breakpoint=breakpoint), expected)


def test_a_breakpoint_past_the_end_is_moved_with_a_warning():
    with pytest.warns(DataWarning, match="using 9"):
        assert paths.resolve_breakpoint(50, 11) == 9


def test_a_double_step_holds_three_levels():
    assert_array_equal(paths.rho_double_step(10, (0.1, -0.2, 0.3)), np.repeat([0.1, -0.2, 0.3], 3))


def test_smooth_steps_hand_over_between_the_breakpoints():
    t = np.arange(1, 61)
    path = paths.rho_double_step(61, (0.1, 0.5, -0.3), (20, 40), transition_width=8)
    assert_allclose(path[:30], 0.1 + 0.4 * expit(10 * (t[:30] - 20) / 8))
    assert_allclose(path[30:], 0.5 - 0.8 * expit(10 * (t[30:] - 40) / 8))


def test_a_walk_has_steps_of_the_given_size_and_follows_its_seed():
    path = paths.rho_random_walk(10_001, z_init=-0.3, sigma_omega=0.002, seed=1)
    steps = np.diff(np.arctanh(path), prepend=-0.3)
    assert steps.std() == pytest.approx(0.002, rel=4 / np.sqrt(2 * len(steps)))
    assert_array_equal(path, paths.rho_random_walk(10_001, -0.3, 0.002, seed=1))


def test_a_walk_with_large_steps_stays_short_of_perfect_correlation():
    assert np.abs(paths.rho_random_walk(500, sigma_omega=10, seed=1)).max() == np.tanh(5)


def test_an_override_replaces_a_scenarios_default():
    assert_array_equal(paths.rho_scenario("large_change", 5, rho_after=-0.5), [0.8, 0.8, -0.5, -0.5])


def test_among_mixed_scenarios_an_override_reaches_only_those_that_take_it():
    trajectories = paths.build_scenario_paths(
        ["constant", "increase", "random_walk"], 5, {"rho": 0.1, "breakpoint": 3, "seed": 2}
    )
    assert_array_equal(trajectories["constant"], [0.1] * 4)
    assert_array_equal(trajectories["increase"], [0.3, 0.3, 0.3, 0.7])
    assert_array_equal(trajectories["random_walk"], paths.rho_random_walk(5, seed=2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paths.rho_scenario("decresing", 10), "Did you mean 'decreasing'"),
        (lambda: paths.rho_scenario("increase", 10, rho_befor=0), "Did you mean 'rho_before'"),
        (lambda: paths.rho_scenario("increase", 10, rho=0), "option of increase: 'rho'"),
        (lambda: paths.rho_constant(1), "n_time"),
        (lambda: paths.rho_constant(10**12), "n_time"),
        (lambda: paths.rho_constant(10.5), "whole number"),
        (lambda: paths.rho_constant(10, 1.1), "`rho`"),
        (lambda: paths.rho_decreasing(10, rho_end=np.nan), "rho_end"),
        (lambda: paths.rho_step(10, rho_before="0.3"), "rho_before"),
        (lambda: paths.rho_step(10, breakpoint=2.5), "fraction"),
        (lambda: paths.rho_step(10, transition_width=-1), "transition_width"),
        (lambda: paths.rho_double_step(10, rho_levels=(0, 2, 0)), "rho_levels"),
        (lambda: paths.rho_double_step(10, rho_levels=(0, 0)), "3 `rho_levels`"),
        (lambda: paths.rho_double_step(10, breakpoints=(0.6, 0.3)), "must come before"),
        (lambda: paths.rho_random_walk(10, sigma_omega=-1), "sigma_omega"),
        (lambda: paths.rho_random_walk(10, seed=-1), "`seed`"),
    ],
)
def test_impossible_arguments_are_named(call, message):
    with pytest.raises(DataError, match=message):
        call()
