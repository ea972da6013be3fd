"""A margin family that is defined by one row of the table, and nothing else."""

import numpy as np
import pytest
from scipy import stats

import dcvar as dv
from dcvar.margins import FAMILIES, normal
from dcvar.margins.families import MarginFamily, SimulatorShape

GENERALIZED_NORMAL = MarginFamily(
    code=6,
    scale_name="sigma_gennorm",
    shape_name="power",
    aliases=("ged",),
    log_density=stats.gennorm.logpdf,
    to_score=lambda point, power: stats.norm.ppf(stats.gennorm.cdf(point, power)),
    from_score=lambda score, power: stats.gennorm.ppf(stats.norm.cdf(score), power),
    sd=stats.gennorm.std,
    draw_prior=normal.draw_prior,
    log_prior=normal.compute_log_prior,
    constrain=normal.constrain_parameters,
    simulator_shape=SimulatorShape("power", 2.0, (0, np.inf)),
)


@pytest.fixture(autouse=True)
def register_family(monkeypatch):
    monkeypatch.setitem(FAMILIES, "generalized_normal", GENERALIZED_NORMAL)


def test_the_simulator_draws_from_a_newly_registered_family():
    parameters = {"Phi": np.zeros((2, 2)), "sigma_eps": (2, 1), "skew_params": {"power": 1}}
    innovations = dv.simulate_dcvar(3001, 0.5, margins=["ged", "normal"], seed=1, **parameters).Y[1:, 0]
    laplace = stats.laplace(scale=np.sqrt(2))  # a power of 1, with an SD of 2
    assert stats.kstest(innovations, laplace.cdf).pvalue > 0.001
    assert stats.kstest(innovations, stats.norm(scale=2).cdf).pvalue < 0.001


def test_the_simulator_validates_the_shape_of_a_newly_registered_family():
    with pytest.raises(dv.DataError, match=r"'power'.*must be above 0"):
        dv.simulate_dcvar(20, 0.5, margins="generalized_normal", skew_params={"power": -1})
