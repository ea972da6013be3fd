"""The tables of Marchione and Baione (QQQ) and of Fukumoto (US House races)."""

import pytest

from dcvar import copulas as cp

PUBLISHED_AIC = {
    "clayton": (-171.1221, -169.1243, -169.1243),
    "gumbel": (-218.6425, -236.0971, -233.3283),
    "frank": (-234.7418, -243.0672, -241.2312),
    "gaussian": (-214.0477, -220.5011, -219.6703),
    "t": (-229.4568, -238.4797, -236.8192),
}
# theta, CvM and AIC from an independent refit of these 6917 rows; the paper had 6509.
REFITTED = {
    cp.family("normal_mode", kappa=(2, 1)): (0.934, 1.27, -1778.75),
    cp.family("amh"): (-0.845, 5.72, -202.61),
    cp.family("clayton"): (0.028, 6.44, -4.31),
    cp.family("fgm"): (-0.364, 5.25, -100.31),
    cp.family("frank"): (-0.715, 5.26, -96.80),
    cp.family("gaussian"): (-0.109, 5.31, -80.02),
}


def test_all_sixteen_qqq_fits_match_and_frank_with_f2_wins(qqq):
    published = {
        cp.family(name, fold=f"f{i + 1}"): aic for name, row in PUBLISHED_AIC.items() for i, aic in enumerate(row)
    }
    published[cp.family("tawn", rotation=90, fixed={"psi1": 1})] = -155.1409
    table = cp.compare(qqq, published, by="aic")
    assert table.aic.to_dict() == pytest.approx({str(k): aic for k, aic in published.items()}, abs=0.05)
    assert table.index[0] == table.bic.idxmin() == "frank f2"
    assert table.fit.iloc[0].params == pytest.approx({"theta": 9.0851, "a": -0.1598, "c": 0.5416}, abs=0.003)
    assert table.index[table.on_boundary].tolist() == ["gumbel f3"]


def test_the_default_search_finds_the_mirror_that_the_paper_missed(qqq):
    table = cp.compare(qqq, by="bic")
    assert table.aic.head(2).to_dict() == pytest.approx({"frank f3 mirrored": -243.338, "frank f2": -243.078}, abs=1e-3)
    assert table.fit.iloc[0].block_length > 10


def test_the_six_house_fits_match_and_normal_mode_wins_on_every_criterion(house):
    table = cp.compare(house, REFITTED, cvm=True, cic=True)
    for family, (theta, cvm, aic) in REFITTED.items():
        row = table.loc[str(family)]
        assert list(row.fit.params.values()) == pytest.approx([theta], abs=5e-4)
        assert (row.cvm, row.aic) == pytest.approx((cvm, aic), abs=5e-3)
    assert table.cvm.idxmin() == table.aic.idxmin() == table.cic.idxmax() == "normal_mode (2,1)"
    assert table.fit.map(lambda result: result.cic("fukumoto")).idxmax() == "normal_mode (2,1)"
