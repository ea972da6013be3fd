"""Every row of a table that was computed at 70 digits or more, by other formulas than ours."""

import csv
import json
from pathlib import Path

import pytest

from dcvar import copulas as cp

with (Path(__file__).parents[1] / "reference" / "copula_values.csv").open() as file:
    ROWS = list(csv.DictReader(file))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['family']} {row['params']} {row['u']} {row['v']}")
def test_values_match_the_high_precision_table(row):
    params = json.loads(row["params"])
    structure = {key: params.pop(key) for key in ("kappa", "p", "rotation") if key in params}
    copula = cp.family(params.pop("base", row["family"]), fold=params.pop("f", None), **structure)(**params)
    u, v = float(row["u"]), float(row["v"])
    assert copula.logpdf(u, v) == pytest.approx(float(row["logpdf"]), rel=1e-11, abs=1e-11)
    for name in ("cdf", "h1", "h2"):
        if row[name]:
            assert getattr(copula, name)(u, v) == pytest.approx(float(row[name]), rel=0, abs=1e-12), name
