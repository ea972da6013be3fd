import pandas as pd
import pytest
from support.cases import read_real_data

from dcvar import copulas as cp

WITH_DENSITY = [
    cp.family("independence")(),
    cp.family("gaussian")(rho=0.7),
    cp.family("gaussian")(rho=-0.4),
    cp.family("t")(rho=0.5, nu=3.5),
    cp.family("t", fixed={"nu": 12})(rho=-0.6),
    cp.family("clayton")(theta=2.5),
    cp.family("clayton", rotation=90)(theta=0.05),
    cp.family("gumbel")(theta=2.2),
    cp.family("gumbel", rotation=180)(theta=1.3),
    cp.family("frank")(theta=7),
    cp.family("frank")(theta=-0.3),
    cp.family("amh")(theta=0.95),
    cp.family("amh", rotation=270)(theta=-1),
    cp.family("amh")(theta=0.1),
    cp.family("fgm")(theta=-1),
    cp.family("tawn")(theta=3, psi1=0.4, psi2=0.9),
    cp.family("tawn", rotation=90, transpose=True)(theta=2.6, psi1=1, psi2=0.3),
    cp.family("normal_mode", kappa=(1, 1))(theta=0.8),
    cp.family("normal_mode", kappa=(2, 1))(theta=1),
    cp.family("normal_mode", kappa=(2, 2), rotation=90)(theta=-0.7),
    cp.family("normal_mode", kappa=(3, 5), transpose=True)(theta=0.9),
    cp.family("extended_normal_mode", kappa=(2, 1), p=(2, 2))(theta=3.9),
    cp.family("extended_normal_mode", kappa=(1, 3), p=(2.5, 3))(theta=-5),
    cp.family("frank", fold="f2")(theta=9, a=-0.16, c=0.54),
    cp.family("frank", fold="f3", mirror=True)(theta=9, a=4.275, c=4.994),
    cp.family("gaussian", fold="f1", rotation=270)(rho=-0.8, c=1.8),
    cp.family("t", fold="f2", transpose=True)(rho=0.7, nu=5, a=0.2, c=0.45),
    cp.family("clayton", fold="f1", mirror=True, rotation=90)(theta=1.7, c=0.5),
    cp.family("gumbel", fold="f3", rotation=180, transpose=True)(theta=2.3, a=0.45, c=0.34),
    cp.family("frank", fold=cp.doubling_map())(theta=6),
    cp.family("gaussian", fold=cp.scarsini_venetoulias(0.3, 0.4, 0.55, 0.65, 0.9))(rho=0.7),
    cp.family("gumbel", fold=lambda v: (2 * v**2 + v + 2) / 5)(theta=2),
]
SINGULAR = [
    cp.family("comonotone")(),
    cp.family("countermonotone")(),
    cp.family("comonotone", fold="f2")(a=0.1, c=0.4),
]


@pytest.fixture(params=WITH_DENSITY, ids=lambda copula: str(copula.family))
def copula(request):
    return request.param


@pytest.fixture(params=WITH_DENSITY + SINGULAR, ids=lambda copula: str(copula.family))
def any_copula(request):
    return request.param


@pytest.fixture(scope="session")
def qqq():
    prices = read_real_data("qqq_2020_2022.csv").head(625)
    return pd.DataFrame({"ret": prices.close.pct_change(), "volume": prices.volume})


@pytest.fixture(scope="session")
def house():
    return read_real_data("house_fukumoto_approx.csv")[["dv", "spend_m2014"]]
