import numpy as np
import pandas as pd
import pytest

from dcvar.errors import DataError, DataWarning
from dcvar.simulation.metrics import aggregate_metrics, compute_param_metrics, compute_rho_metrics, pool_metric


def score_estimate(truth, error):
    estimate = np.add(truth, error)
    return compute_rho_metrics(truth, estimate, estimate - 0.15, estimate + 0.15)


def test_path_metrics_match_a_worked_example():
    metrics = compute_rho_metrics([0.2, 0.4, 0.6], [0.3, 0.3, 0.9], [0.2, 0.1, 0.7], [0.4, 0.4, 1.1])
    assert metrics._asdict() == pytest.approx(
        {
            "bias": 0.1,
            "relative_bias": 25,
            "coverage": 2 / 3,
            "interval_width": 0.3,
            "correlation": np.sqrt(3) / 2,
            "bias_start": 0.1,
            "bias_end": 0.3,
            "coverage_start": 1,
            "coverage_end": 0,
            "rmse": np.sqrt(0.11 / 3),
        }
    )


def test_parameter_metrics_match_a_worked_example():
    assert compute_param_metrics(0.5, 0.4, 0.3, 0.45) == pytest.approx((-0.1, -20, 0, 0.15, 0.1))


@pytest.mark.parametrize(("truth", "percent"), [([-0.5, 0.5], 20), ([0, 0.5], 40), ([-0.4, -0.6], -20)])
def test_relative_bias_is_finite_where_the_truth_touches_or_crosses_zero(truth, percent):
    assert score_estimate(truth, 0.1).relative_bias == pytest.approx(percent)


def test_relative_bias_of_a_zero_truth_is_missing():
    with pytest.warns(DataWarning, match="relative bias"):
        assert np.isnan(score_estimate([0, 0], 0.1).relative_bias)


@pytest.mark.parametrize("truth", [[0.3], [0.3, 0.3, 0.3]])
def test_a_flat_path_has_no_correlation(truth):
    assert np.isnan(score_estimate(truth, np.arange(len(truth))).correlation)


def test_aggregation_skips_missing_values_and_counts_the_rest():
    result = aggregate_metrics(
        [score_estimate([0.1, 0.3], 0.1), score_estimate([0.2, 0.2], 0.2), score_estimate([0.3, 0.1], 0.3)]
    )
    table = result.rho.set_index("metric")
    assert result.n_reps == 3
    assert list(table.loc["bias"]) == pytest.approx([0.2, 0.1, 0.105, 0.295, 0.1 / np.sqrt(3), 3])
    assert list(table.loc["correlation", ["mean", "n"]]) == pytest.approx([1, 2])


def test_errors_of_a_parameter_pool_to_its_rmse():
    replications = [
        {"rho": score_estimate([0.5], 0)._asdict(), "phi": compute_param_metrics(1, 1 + error, 0, 2)}
        for error in (0.1, -0.7)
    ]
    assert aggregate_metrics(replications).phi.set_index("metric").loc["rmse", "mean"] == pytest.approx(0.5)


def test_the_monte_carlo_error_of_an_rmse_matches_normal_theory():
    n = 20_000
    rmse, mcse = pool_metric(pd.Series(np.abs(np.random.default_rng(1).normal(0, 3, n)), name="rmse"))
    assert mcse == pytest.approx(3 / np.sqrt(2 * n), rel=4 * np.sqrt(14 / (4 * n)))
    assert rmse == pytest.approx(3, abs=4 * mcse)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compute_rho_metrics([0, 1], [0], [0], [1]), "lengths differ"),
        (lambda: compute_rho_metrics([1], [np.nan], [0], [1]), "rho_est"),
        (lambda: compute_rho_metrics([], [], [], []), "rho_true"),
        (lambda: compute_rho_metrics(["high"], [0], [0], [1]), "must hold numbers"),
        (lambda: compute_param_metrics(1, 1, 2, 0), "swapped"),
        (lambda: compute_param_metrics(*np.ones((4, 2))), "one number"),
        (lambda: aggregate_metrics([]), "give a list"),
        (lambda: aggregate_metrics([{"bias": 0}]), "under 'rho'"),
        (lambda: aggregate_metrics([{"rho": 0.3}]), "must hold a result"),
    ],
)
def test_unusable_input_is_named(call, message):
    with pytest.raises(DataError, match=message):
        call()
