"""The metrics of a trajectory that has one value."""

import numpy as np
import pytest

import dcvar as dv


@pytest.mark.filterwarnings("error")
def test_a_path_of_one_value_has_metrics_but_no_correlation():
    metrics = dv.compute_rho_metrics([0.5], [0.4], [0.2], [0.6])
    assert metrics.bias == pytest.approx(-0.1)
    assert np.isnan(metrics.correlation)
