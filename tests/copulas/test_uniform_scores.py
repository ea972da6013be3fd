"""Fits with `uniform=True`, which take the margins as known."""

import numpy as np
import pytest
from scipy import optimize

from dcvar import copulas as cp

CLAYTON = cp.family("clayton")


def maximize_likelihood(scores):
    def compute_loss(theta):
        return -CLAYTON(theta=theta).logpdf(*scores.T).sum()

    return optimize.minimize_scalar(compute_loss, bounds=(0.1, 10), options={"xatol": 1e-9}).x


def test_the_estimate_maximizes_the_likelihood_of_the_scores_and_not_of_their_ranks():
    scores = CLAYTON(theta=2).sample(200, seed=1) ** 1.3
    theta = cp.fit(scores, CLAYTON, uniform=True).params["theta"]
    assert theta == pytest.approx(maximize_likelihood(scores), abs=1e-4)
    assert cp.compare(scores, CLAYTON, uniform=True).fit.item().params["theta"] == theta
    assert abs(theta - cp.fit(scores, CLAYTON).params["theta"]) > 0.1


@pytest.mark.parametrize(("block_length", "tolerance"), [(1, 0.05), (2, 0.2)])
def test_the_gaussian_standard_error_is_that_for_known_margins(block_length, tolerance):
    # With ranks it is 28% larger. An SD from 200 resamples has a Monte Carlo error of 5%.
    scores = cp.family("gaussian")(rho=0.8).sample(10_000, seed=2)
    result = cp.fit(scores, "gaussian", uniform=True, block_length=block_length)
    assert result.se["rho"] == pytest.approx((1 - 0.8**2) / np.sqrt(1 + 0.8**2) / 100, rel=tolerance)


def test_cic_equals_refitting_without_each_row():
    scores = CLAYTON(theta=2).sample(60, seed=3)
    is_held_out = [
        CLAYTON(theta=maximize_likelihood(np.delete(scores, row, axis=0))).logpdf(*scores[row]) for row in range(60)
    ]
    assert cp.fit(scores, CLAYTON, uniform=True).cic() == pytest.approx(np.mean(is_held_out), abs=1e-7)


def test_cvm_p_values_are_uniform_under_the_model():
    rng = np.random.default_rng(4)
    p_values = [
        cp.fit(CLAYTON(theta=2).sample(100, rng), CLAYTON, uniform=True, block_length=1).cvm_pvalue(9, seed=rng)
        for _ in range(60)
    ]
    assert np.mean(p_values) == pytest.approx(0.55, abs=4 * np.sqrt(1 / 12 / 60))
