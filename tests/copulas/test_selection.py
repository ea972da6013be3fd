"""The default criterion of `compare`, under independence, serial dependence and real dependence."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from dcvar import copulas as cp


def simulate_autoregression(seed, n, phi, rho=0.0):
    innovations = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, rho], [rho, 1]], n)
    return signal.lfilter([1], [1, -phi], innovations, axis=0)


def make_independent_persistent_pair():
    values = np.random.default_rng(0).normal(size=(300, 2))
    return pd.DataFrame(signal.lfilter([1], [1, -0.9], values, axis=0), columns=["x", "y"])


def test_independence_ranks_first_for_independent_persistent_series_where_plain_bic_rejects_it():
    table = cp.compare(make_independent_persistent_pair())
    assert table.index[0] == "independence"
    assert table.bic.min() == pytest.approx(-5.9, abs=0.05)


def test_shuffled_rows_are_put_in_time_order():
    dated = make_independent_persistent_pair().assign(date=pd.date_range("2024", periods=300).astype(str))
    shuffled = dated.sample(frac=1, random_state=1)
    assert cp.fit(shuffled, "gaussian").n_effective == cp.fit(dated, "gaussian").n_effective < 100


def test_dependence_between_persistent_series_is_detected():
    assert cp.compare(simulate_autoregression(1, 600, 0.9, rho=0.7)).loc["independence", "delta"] > 0


@pytest.mark.parametrize("phi", [0, 0.5, -0.5, 0.8])
def test_the_effective_sample_size_is_bartletts(phi):
    lags = np.arange(1, 200)
    rank_autocorrelations = 6 / np.pi * np.arcsin(phi**lags / 2)
    result = cp.fit(simulate_autoregression(2, 50_000, phi), "independence")
    expected = 1 + 2 * np.square(rank_autocorrelations).sum()
    assert result.n / result.n_effective == pytest.approx(expected, rel=0.05)  # the SE is about 1.3% at most


def test_volatility_clustering_lowers_the_effective_sample_size():
    log_scales = simulate_autoregression(3, 5000, 0.95) * 0.3
    returns = np.exp(log_scales) * np.random.default_rng(4).normal(size=log_scales.shape)
    assert cp.fit(returns, "independence").n_effective < 5000 / 2


def test_a_block_length_of_one_declares_the_rows_independent():
    assert cp.fit(make_independent_persistent_pair(), "gaussian", block_length=1).n_effective == 300


@pytest.mark.parametrize("ties", ["average", "random"])
def test_sorting_by_a_variable_does_not_lower_the_effective_sample_size(ties):
    data = cp.family("frank")(theta=8).sample(300, seed=5).round(2)
    assert cp.fit(data[data[:, 0].argsort()], "frank", ties=ties).n_effective == 300


def test_for_independent_rows_the_adjustment_is_a_penalty_for_the_number_of_dependent_families():
    data = cp.family("frank")(theta=5).sample(300, seed=6)
    table = cp.compare(data, ["independence", "frank", "t", "gumbel"])
    penalty = 4 / 3 * np.log(3)
    expected = {"independence": 0, "frank": penalty, "t": penalty, "gumbel": penalty}
    assert (table.adjusted_bic - table.bic).to_dict() == pytest.approx(expected)
