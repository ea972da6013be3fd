"""Fitted values and one-step-ahead predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support.cases import fit_table_with_gaps
from support.known import (
    MU,
    PHI,
    SD,
    build_covariance,
    build_hmm_fit,
    build_known_fit,
    compute_innovations,
    simulate_table,
)
from support.synthetic import build_synthetic_walk, make_noise_table

import dcvar as dv

DELTA = 0.8
DISTRIBUTIONS = {  # each margin's shape, and its distribution at a scale of 1
    "normal": (np.nan, stats.norm()),
    "exponential": (np.nan, stats.expon(-1)),
    "gamma": (0.7, stats.gamma(0.7, -np.sqrt(0.7), 0.7**-0.5)),
    "skew_normal": (DELTA, stats.skewnorm(DELTA / 0.6, -DELTA * np.sqrt(2 / np.pi))),
    "student_t": (3, stats.t(3)),
}


@pytest.mark.parametrize("margin", DISTRIBUTIONS)
def test_intervals_are_quantiles_of_the_mixture_over_draws(margin):
    (shape, distribution), data, rng = DISTRIBUTIONS[margin], simulate_table(8), np.random.default_rng(0)
    shift, scale = rng.normal(0, 1, 200), rng.uniform(1, 3, 200)
    mu = (MU[:, None] + np.linalg.solve(np.eye(2) - PHI, [shift, 0 * shift]))[:, None]
    fit = build_known_fit(data, None, 200, margin, mu=mu, scale=[[scale]] * 2, shape=[[[shape]]] * 2)
    result = fit.predict(ci_level=0.9).query("variable == 'y1'")

    ends = [
        optimize.brentq(lambda x, p=p: distribution.cdf((x - shift) / scale).mean() - p, -50, 50) for p in (0.05, 0.95)
    ]
    location = data["y1"].to_numpy()[1:] - compute_innovations(data)[:, 0]
    expected = location[:, None] + [shift.mean(), *ends]
    np.testing.assert_allclose(result[["mean", "lower", "upper"]], expected, atol=1e-4)


def test_states_are_weighted_by_the_earlier_rows_only():
    data, transition_matrix, rho, scale_factors = (
        simulate_table(12),
        np.array([[0.9, 0.1], [0.3, 0.7]]),
        [0.0, 0.8],
        np.array([1, 3]),
    )
    result = build_hmm_fit(data, rho, transition_matrix, 3, scale=np.outer(SD, scale_factors)[:, :, None]).predict()
    state, expected = np.full(2, 0.5), []
    for e in compute_innovations(data):
        expected.append(
            optimize.brentq(lambda x, p=state: p @ stats.norm.cdf(x / SD[0] / scale_factors) - 0.975, 0, 50)
        )
        state = state * [
            stats.multivariate_normal(cov=build_covariance(r) * s**2).pdf(e)
            for r, s in zip(rho, scale_factors, strict=True)
        ]
        state = state / state.sum() @ transition_matrix
    np.testing.assert_allclose((result["upper"] - result["mean"])[:11], expected, atol=1e-4)


@pytest.mark.parametrize("model", ["constant", "dcvar", "hmm"])
def test_means_are_the_fitted_values_and_every_predictable_row_has_an_interval(model):
    fit = fit_table_with_gaps(model)
    result, fitted = fit.predict(), fit.fitted()
    np.testing.assert_allclose(result["mean"], np.concatenate([fitted["y1"], fitted["y2"]]))
    assert (result["lower"].notna() == np.tile(fit.series.is_predictable, 2)).all()
    link = fit.predict(type="link")
    center, scale = (np.repeat(x, len(fitted)) for x in (fit.series.center, fit.series.scale))
    np.testing.assert_allclose(center + scale * link["upper"], result["upper"])


def test_new_rows_are_scored_by_their_joint_density():
    data = simulate_table(30)
    result = build_known_fit(data[:20], n_draws=5).predict(data[20:])
    expected = stats.multivariate_normal(cov=build_covariance(0.6)).logpdf(compute_innovations(data)[19:])
    assert result["time"].tolist() == [*range(21, 31)] * 2
    np.testing.assert_allclose(result["log_density"], np.tile(expected, 2))
    np.testing.assert_allclose(result["observed"], np.concatenate([data["y1"][20:], data["y2"][20:]]))


@pytest.mark.parametrize("model", ["constant", "dcvar", "hmm"])
def test_a_new_row_does_not_change_the_ones_before_it(model):
    fit = fit_table_with_gaps(model, gaps="break")
    new = pd.DataFrame({"time": [61, 62, 63, 66, 67], "y1": [50, 61, 44, 52, 40], "y2": [-3, -2.9, -3.3, -3, -3.1]})
    longer, shorter = fit.predict(new), fit.predict(new[:3])
    pd.testing.assert_frame_equal(longer[longer["time"] < 64].reset_index(drop=True), shorter, rtol=1e-4)
    assert longer["log_density"].notna().tolist() == [False, True, True, False, True] * 2
    np.testing.assert_allclose(longer["rho"][:5], dv.filtered_dependence(fit, new)["mean"][-5:])


def test_the_ends_of_a_rating_s_interval_are_levels_of_the_scale():
    data = simulate_table(30).round().clip(-3, 3).assign(time=range(30))
    for row in range(25, 30):
        fit = build_known_fit(data[:row], n_draws=5, measured={"measurement": "ordinal", "limits": (-3, 3)})
        lower = fit.predict(data[row:])["lower"].to_numpy().reshape(2, -1)[:, :1]
        draws, error = fit.forecast(1, n_draws=20_000, seed=1).values[0], 4 * np.sqrt(0.025 / 20_000)
        assert np.isin(lower, range(-3, 4)).all()
        assert ((draws < lower).mean(axis=1) < 0.025 + error).all()
        assert ((draws <= lower).mean(axis=1) > 0.025 - error).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ci_level": 95}, "between 0 and 1"),
        ({"type": "respons"}, "Did you mean"),
        ({"new_data": simulate_table(5)}, "after the last time"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(dv.DataError, match=message):
        build_known_fit(simulate_table(), n_draws=5).predict(**options)


def test_a_variable_called_time_keeps_its_name_in_the_fitted_values():
    table = make_noise_table(10, ("time", "errors"), trial=range(10))
    fitted = build_synthetic_walk(np.zeros(9), table=table, time_var="trial").fitted()
    assert list(fitted) == ["time_label", "time", "errors"]
    assert list(fitted["time_label"]) == list(range(1, 10))
