"""The simulators draw what they record."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dcvar as dv

N = 20_000
ZERO_PHI = np.zeros((2, 2))
MARGINS = {
    "normal": {},
    "exponential": {"skew_direction": [1, -1]},
    "gamma": {"skew_direction": [-1, 1], "skew_params": {"shape": 3}},
    "skew_normal": {"skew_params": {"alpha": (4, -2)}},
    "student_t": {"skew_params": {"nu": 8}},
}


def test_least_squares_recovers_the_mean_the_lags_the_trend_and_the_effects():
    phi, x = np.array([[0.5, -0.2], [0.1, 0.3]]), np.random.default_rng(1).normal(size=N)
    options = {"mu": (3, -1), "trend": (0.001, 0), "mean_covariates": x, "mean_effects": [[2], [-1]]}
    simulation = dv.simulate_dcvar(N, -0.6, Phi=phi, seed=1, **options)
    centered = simulation.Y - [3, -1] - np.outer(np.arange(N), [0.001, 0]) - np.outer(simulation.data["x1"], [2, -1])
    np.testing.assert_allclose(centered[0], 0, atol=1e-12)
    np.testing.assert_allclose(np.linalg.lstsq(centered[:-1], centered[1:])[0].T, phi, atol=5 / np.sqrt(N))
    innovations = centered[1:] - centered[:-1] @ phi.T
    np.testing.assert_allclose(np.cov(innovations.T), [[1, -0.6], [-0.6, 1]], atol=4 * np.sqrt(2 / N))


@pytest.mark.parametrize("margin", MARGINS)
def test_every_margin_has_mean_zero_and_the_recorded_sd(margin):
    simulation = dv.simulate_dcvar(N, 0.5, Phi=ZERO_PHI, sigma_eps=(2, 0.5), margins=margin, seed=1, **MARGINS[margin])
    residuals = simulation.Y[1:] / simulation.true_params["sigma_eps"]
    assert (np.abs(residuals.mean(axis=0)) < 4 / np.sqrt(N)).all()
    assert (np.abs((residuals**2).mean(axis=0) - 1) < 4 * (residuals**2).std(axis=0) / np.sqrt(N)).all()


@pytest.mark.parametrize("directions", list(itertools.product((1, -1), repeat=2)))
def test_rho_keeps_its_sign_in_every_simulator_whatever_the_skew(directions):
    parameters = {"margins": "exponential", "skew_direction": directions, "Phi": ZERO_PHI, "seed": 1}
    for simulation in (
        dv.simulate_dcvar(2000, 0.6, **parameters),
        dv.simulate_dcvar_hmm(2000, (0.6, 0.6), **parameters),
        dv.simulate_dcvar_covariate(np.ones(2000), np.arctanh(0.6), **parameters),
    ):
        assert stats.kendalltau(*simulation.Y.T).statistic == pytest.approx(2 / np.pi * np.arcsin(0.6), abs=0.06)
        np.testing.assert_array_equal(np.sign(stats.skew(simulation.Y)), directions)


def test_regimes_follow_their_matrix_and_their_state_parameters():
    transition_matrix, by_state = np.array([[0.9, 0.1], [0.3, 0.7]]), [{"mu": -1}, {"mu": 2, "sigma_eps": 3}]
    simulation = dv.simulate_dcvar_hmm(N, (-0.5, 0.8), transition_matrix, by_state=by_state, Phi=ZERO_PHI, seed=1)
    states = simulation.true_params["states"]
    np.testing.assert_allclose(pd.crosstab(states[:-1], states[1:], normalize="index"), transition_matrix, atol=0.03)
    for state, mean, sd, rho in ((1, -1, 1, -0.5), (2, 2, 3, 0.8)):
        residuals = (simulation.Y[1:][states == state] - mean) / sd
        np.testing.assert_allclose(
            residuals.T @ residuals / len(residuals), [[1, rho], [rho, 1]], atol=4 * np.sqrt(2 / len(residuals))
        )
        assert set(simulation.true_params["rho"][states == state]) == {rho}


def test_trajectories_of_coefficients_and_scales_apply_at_their_transition():
    phi, sd = np.random.default_rng(1).uniform(-0.4, 0.4, (49, 4)), np.linspace([1, 2], [3, 0.5], 49)
    y = dv.simulate_dcvar(50, 0.3, phi_trajectory=phi, sigma_trajectory=sd.T, seed=5).Y
    unit = dv.simulate_dcvar(50, 0.3, Phi=ZERO_PHI, seed=5).Y[1:]
    np.testing.assert_allclose(y[1:] - np.einsum("tij,tj->ti", phi.reshape(-1, 2, 2), y[:-1]), sd * unit)


def test_breakpoints_are_recorded():
    truth = dv.simulate_breakpoint_data(101, "double", breakpoints=(0.2, 0.5), seed=1).true_params
    assert truth["breakpoints"] == [20, 50]
    np.testing.assert_array_equal(np.flatnonzero(np.diff(truth["rho"])) + 1, [20, 50])


def test_two_rows_and_a_perfect_correlation_work():
    y = dv.simulate_dcvar(2, 1.0, seed=1).Y
    assert y[1, 0] == pytest.approx(y[1, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_time": 1}, "n_time"),
        ({"n_time": 10**12}, "n_time"),
        ({"rho_trajectory": 1.2}, "rho"),
        ({"rho_trajectory": np.zeros(10)}, "each of the 9 transitions"),
        ({"mean_covariates": np.eye(10, 2), "mean_effects": [1, 2, 3]}, "2 value.*or 2 such rows"),
        ({"sigma_eps": (1, 0)}, "sigma_eps"),
        ({"Phi": ZERO_PHI, "phi_trajectory": np.zeros(4)}, "not both"),
        ({"skew_params": {"shape": 2}}, "no `skew_params`"),
        ({"sigma": 2}, "Did you mean 'sigma_eps'"),
        (
            {"margins": "gamma", "skew_direction": 1, "sigma_trajectory": np.linspace([1, 1], [2, 2], 9)},
            "tv_sigma_k",
        ),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.simulate_dcvar(**{"n_time": 10, "rho_trajectory": 0.5} | options)


def test_an_explosive_phi_is_warned_of():
    with pytest.warns(dv.DataWarning, match="not stationary"):
        dv.simulate_dcvar(10, 0.5, Phi=[[0, 1.1], [-1.1, 0]])


SIMULATORS = {
    dv.simulate_dcvar: (10, 0.5),
    dv.simulate_dcvar_covariate: (np.arange(10), 0.1),
    dv.simulate_dcvar_hmm: (10,),
    dv.simulate_breakpoint_data: (10,),
    dv.simulate_dcvar_multilevel: (3, 10),
    dv.simulate_dcvar_sem: (10,),
}
SEEDED_FUNCTIONS = SIMULATORS | {
    dv.rho_random_walk: (10,),
    dv.rho_scenario: ("random_walk", 10),
    dv.plot_trajectories: (10,),
    dv.simulation_study: (["constant"],),
}


@pytest.mark.parametrize("seed", [-1, 1.5, "one"])
@pytest.mark.parametrize("function", SEEDED_FUNCTIONS)
def test_a_bad_seed_is_a_data_error(function, seed):
    with pytest.raises(dv.DataError, match="`seed` must be"):
        function(*SEEDED_FUNCTIONS[function], seed=seed)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_every_simulator_applies_and_records_the_shared_keywords(simulator):
    simulate = partial(simulator, *SIMULATORS[simulator], seed=1)
    simulation = simulate(margins="gamma", skew_direction=1, skew_params={"shape": 3})
    truth = simulation.true_params.get("by_state", [simulation.true_params])[0]
    assert truth["skew_params"]["shape"].tolist() == [3, 3]
    assert not simulation.data.equals(simulate().data)


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (dv.simulate_dcvar_sem, {"lambda_": 1}, "is `loadings` here"),
        (dv.simulate_dcvar_sem, {"measurement": "ordinal"}, "give `limits`"),
        (dv.simulate_dcvar_multilevel, {"Phi": ZERO_PHI}, "use `phi_bar`"),
        (dv.simulate_dcvar_hmm, {"by_state": [{"sigma": 1}, {}]}, "Did you mean 'sigma_eps'"),
        (dv.simulate_breakpoint_data, {"rho_levels": (0, 0.5, 0)}, 'belongs to type="double"'),
    ],
)
def test_a_keyword_that_does_not_apply_gets_a_remedy(simulator, options, message):
    with pytest.raises(dv.DataError, match=message):
        simulator(*SIMULATORS[simulator], **options)
