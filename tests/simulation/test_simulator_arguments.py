"""How the simulators read named, unnamed and invalid arguments."""

import numpy as np
import pandas as pd
import pytest

import dcvar as dv


def test_both_kinds_of_unnamed_covariate_reach_the_simulated_table():
    dose, weather = np.random.default_rng(1).normal(size=(2, 10))
    data = dv.simulate_dcvar_covariate(dose, 0.1, mean_covariates=weather, mean_effects=1).data
    np.testing.assert_array_equal(data[["x1", "x2"]].T, [dose, weather])


def test_a_simulated_column_may_act_twice_but_two_may_not_share_a_name():
    dose = pd.DataFrame({"dose": np.arange(10)})
    data = dv.simulate_dcvar_covariate(dose, 0.1, mean_covariates=dose, mean_effects=1).data
    assert list(data) == ["time", "y1", "y2", "dose"]
    with pytest.raises(dv.DataError, match="different columns called 'dose'"):
        dv.simulate_dcvar_covariate(dose, 0.1, mean_covariates=-dose, mean_effects=1)


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_named_paths_are_read_by_name(container):
    phi = container({"phi11": [0.1] * 3, "phi22": 0.4, "phi12": 0.2, "phi21": 0.3})
    sd = container({"y2": [4, 5, 6], "y1": [1, 2, 3]})
    truth = dv.simulate_dcvar(4, 0.5, phi_trajectory=phi, sigma_trajectory=sd).true_params
    np.testing.assert_array_equal(truth["Phi"], [[0.1, 0.2, 0.3, 0.4]] * 3)
    np.testing.assert_array_equal(truth["sigma"].T, [[1, 2, 3], [4, 5, 6]])


def test_a_trend_and_mean_covariates_shift_simulated_regimes_and_nothing_else():
    x = np.random.default_rng(1).normal(size=50)
    parameters = {"by_state": [{"mu": -1, "Phi": np.eye(2) / 2}, {"mu": 2}], "A": np.full((2, 2), 0.5), "seed": 1}
    shifted = dv.simulate_dcvar_hmm(50, trend=(0.1, 0), mean_covariates=x, mean_effects=(2, -1), **parameters)
    shift = np.outer(np.arange(50), [0.1, 0]) + np.outer(shifted.data["x1"], [2, -1])
    np.testing.assert_allclose(shifted.Y - shift, dv.simulate_dcvar_hmm(50, **parameters).Y, atol=1e-12)


@pytest.mark.parametrize(
    ("simulator", "arguments", "options", "message"),
    [
        (dv.simulate_breakpoint_data, [10], {"breakpoints": (0.2, 0.5)}, 'belongs to type="double"'),
        (dv.simulate_breakpoint_data, [10, "double"], {"rho_after": 0}, 'belongs to type="single"'),
        (dv.simulate_dcvar_hmm, [10], {"A": [0.9, 0.1]}, "2 x 2 matrix"),
        (dv.simulate_dcvar_hmm, [10], {"by_state": {1: {}, 2: {}}}, "a list with a dict for each"),
        (dv.simulate_dcvar_covariate, ["dose", 0.1], {}, "the values themselves"),
        (dv.simulate_dcvar_covariate, [pd.DataFrame(np.eye(2), columns=["a", "a"]), 0.1], {}, "of one name"),
        (dv.simulate_dcvar, [4, 0.5], {"trend": True}, "increase per time step"),
        (dv.simulate_dcvar, [4, 0.5], {"mean_covariates": [1, 2, 3, 4]}, "together"),
        (dv.simulate_dcvar, [4, 0.5], {"sigma_eps": 0}, "must be positive, not 0"),
        (dv.simulate_dcvar, [4, 0.5], {"margins": "student_t", "skew_params": 3}, "must be a dict"),
        (dv.simulate_dcvar, [4, 0.5], {"seed": -1}, "`seed` must be"),
    ],
)
def test_a_simulator_rejects_an_ambiguous_argument(simulator, arguments, options, message):
    with pytest.raises(dv.DataError, match=message):
        simulator(*arguments, **options)
