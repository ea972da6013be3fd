"""Estimates that have no Wald interval, and estimates at independence."""

import numpy as np
import pytest

from dcvar import copulas as cp
from dcvar.errors import DataWarning

NEGATIVE = cp.family("gaussian")(rho=-0.6).sample(300, seed=1)


def test_an_unbounded_map_has_no_wald_interval(qqq):
    summary = cp.fit(qqq, cp.family("frank", fold="f3", mirror=True)).summary()
    assert summary.index[summary.unidentified].tolist() == ["a", "c"]
    assert summary.loc[["a", "c"], ["se", "lower", "upper"]].isna().all(axis=None)
    assert summary.loc["theta", "lower"] > 0


def test_degrees_of_freedom_are_unidentified_unless_the_data_exclude_the_gaussian_limit():
    light, heavy = (cp.fit(cp.family("t")(rho=0.5, nu=nu).sample(500, seed=2), "t") for nu in (15, 2))
    assert light.unidentified == ("nu",)
    assert np.isnan(light.se["nu"])
    assert light.se["rho"] > 0
    assert heavy.unidentified == ()
    assert heavy.se["nu"] > 0


def test_a_map_has_no_wald_interval_where_the_interval_of_theta_includes_independence():
    rng = np.random.default_rng(3)
    fits = [cp.fit(rng.random((200, 2)), cp.family("frank", fold="f1")) for _ in range(20)]
    weak = [fit for fit in fits if fit.params["theta"] < 1.9 * fit.se["theta"]]
    assert weak
    assert all(np.isnan(fit.se["c"]) for fit in weak)


@pytest.mark.parametrize("name", ["clayton", "gumbel"])
def test_a_fit_at_independence_suggests_rotations_that_fit(name):
    with pytest.warns(DataWarning, match="rotation=90 or rotation=270"):
        result = cp.fit(NEGATIVE, name)
    assert "try rotation=90 or 270" in repr(result)
    for rotation in result.suggested_rotations:
        assert cp.fit(NEGATIVE, cp.family(name, rotation=rotation)).loglik > 30


def test_a_rotated_fit_at_independence_suggests_the_unrotated_family():
    with pytest.warns(DataWarning, match="rotation=0 or rotation=180"):
        cp.fit(NEGATIVE * [1, -1], cp.family("clayton", rotation=90))


def test_a_boundary_away_from_independence_suggests_no_rotation():
    result = cp.fit(NEGATIVE, "fgm")
    assert (result.on_boundary, result.suggested_rotations) == (("theta",), ())
