"""The hidden chain's recursions against enumeration of every sequence of states."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.known import assemble_fit

import dcvar as dv
from dcvar import chunking
from dcvar.data import read_series
from dcvar.inference import blocks
from dcvar.model.posterior import Posterior
from dcvar.model.spec import DependenceSpec, ModelSpec
from dcvar.results.likelihood import compute_log_likelihood

RHO = np.array([-0.6, 0.2, 0.9])
TRANSITION_MATRIX = np.array([[0.7, 0.2, 0.1], [0.05, 0.8, 0.15], [0.3, 0.1, 0.6]])
PHI, MU, SD = np.array([[0.4, -0.2], [0.1, 0.3]]), np.array([0.1, -0.2]), np.array([0.8, 1.3])
DRAW_COUNT = 4000


@pytest.fixture(scope="module")
def fit():
    """The same three-state parameters in every draw, on ten rows with an absent row and a missing value."""
    y = np.random.default_rng(3).standard_normal((10, 2))
    table = pd.DataFrame({"time": [1, 2, 3, 4, 7, 8, 9, 10, 11, 12], "y1": y[:, 0], "y2": y[:, 1]})
    table.loc[6, "y2"] = np.nan
    draw = Posterior(
        mu=MU[:, None],
        phi=PHI[None, :, :, None],
        mean_effects=np.empty((2, 0)),
        scale=SD[:, None],
        shape=np.full((2, 1), np.nan),
        z=np.arctanh(RHO),
        transition_matrix=TRANSITION_MATRIX,
    )
    posterior = draw.map_arrays(lambda values: np.repeat(values[..., None], DRAW_COUNT, axis=-1))
    spec = ModelSpec(dependence=DependenceSpec(state_count=3))
    return assemble_fit(spec, read_series(table, standardize=False, gaps="break"), posterior)


@pytest.fixture(scope="module")
def enumeration(fit):
    """Every sequence of states, its prior probability, and the density of each transition along it."""
    y, steps = fit.series.y, np.diff(fit.series.grid_index)
    density = np.ones((len(steps), 3))
    for t in np.flatnonzero(fit.series.in_likelihood):
        innovation = y[t + 1] - MU - PHI @ (y[t] - MU)
        for k, rho in enumerate(RHO):
            bivariate = stats.multivariate_normal(cov=np.outer(SD, SD) * [[1, rho], [rho, 1]])
            density[t, k] = (
                stats.norm.pdf(innovation[0], scale=SD[0]) if np.isnan(innovation[1]) else bivariate.pdf(innovation)
            )
    paths = np.array(list(itertools.product(range(3), repeat=len(steps))))
    prior = np.full(len(paths), 1 / 3)
    for t in range(1, len(steps)):
        prior *= np.linalg.matrix_power(TRANSITION_MATRIX, steps[t])[paths[:, t - 1], paths[:, t]]
    return paths, prior, density[np.arange(len(steps)), paths]


def compute_state_probabilities(paths, weights, t):
    return np.bincount(paths[:, t], weights) / weights.sum()


@pytest.fixture(params=[2, 100], ids=["many blocks", "one block"], autouse=True)
def block_length(request, monkeypatch):
    monkeypatch.setattr(chunking, "_ELEMENT_COUNT", 1)
    monkeypatch.setattr(blocks, "_MIN_BLOCK_LENGTH", request.param)


def test_each_log_likelihood_is_the_transitions_density_given_all_the_others(fit, enumeration):
    _, prior, density = enumeration
    likelihood = prior @ density.prod(axis=1)
    for t in np.flatnonzero(fit.series.in_likelihood):
        others = prior @ np.delete(density, t, axis=1).prod(axis=1)
        assert compute_log_likelihood(fit)[t, 0] == pytest.approx(np.log(likelihood / others), rel=1e-10)


def test_smoothed_and_filtered_probabilities_and_the_viterbi_path(fit, enumeration):
    paths, prior, density = enumeration
    states, joint = dv.hmm_states(fit), prior * density.prod(axis=1)
    for t in range(paths.shape[1]):
        np.testing.assert_allclose(states.gamma.iloc[t], compute_state_probabilities(paths, joint, t), rtol=1e-9)
        joint_until_t = prior * density[:, : t + 1].prod(axis=1)
        np.testing.assert_allclose(
            states.filtered.iloc[t], compute_state_probabilities(paths, joint_until_t, t), rtol=1e-9
        )
    np.testing.assert_array_equal(states.viterbi, paths[joint.argmax()] + 1)
    np.testing.assert_allclose(states.durations["median"], 1 / (1 - np.diag(TRANSITION_MATRIX)))


def test_the_interval_of_rho_is_that_of_the_realized_state(fit):
    gamma, path = dv.hmm_states(fit).gamma.to_numpy(), dv.rho_trajectory(fit, probs=[0.1, 0.9])
    np.testing.assert_allclose(path["mean"], gamma @ RHO)
    np.testing.assert_allclose(path["sd"] ** 2, gamma @ RHO**2 - (gamma @ RHO) ** 2)
    np.testing.assert_allclose(path["q10"], RHO[(gamma.cumsum(axis=1) < 0.1).sum(axis=1)])
    np.testing.assert_allclose(path["q90"], RHO[(gamma.cumsum(axis=1) < 0.9).sum(axis=1)])


def test_kendalls_tau_is_taken_in_each_state_before_averaging(fit):
    expected = dv.hmm_states(fit).gamma.to_numpy() @ (2 / np.pi * np.arcsin(RHO))
    np.testing.assert_allclose(dv.dependence_summary(fit)["mean"], expected)


def test_sampled_sequences_have_the_joint_distribution_of_adjacent_states(fit, enumeration):
    paths, prior, density = enumeration
    sampled, joint = dv.draws(fit, "state").to_numpy().reshape(DRAW_COUNT, -1) - 1, prior * density.prod(axis=1)
    for t in range(paths.shape[1] - 1):
        expected = np.bincount(3 * paths[:, t] + paths[:, t + 1], joint) / joint.sum()
        actual = np.bincount(3 * sampled[:, t] + sampled[:, t + 1], minlength=9) / DRAW_COUNT
        assert np.abs(actual - expected).max() < 4 * np.sqrt(0.25 / DRAW_COUNT)
