"""The arguments and the flags of `compare`."""

import numpy as np
import pytest
from support.known import build_known_fit, simulate_table

import dcvar as dv
from dcvar.checks.comparison import build_comparison_table


@pytest.mark.parametrize("fit_count", [1, 2, 3])
def test_unnamed_fits_are_refused(fit_count):
    fits = [build_known_fit(simulate_table(), n_draws=50)] * fit_count
    for arguments in (fits, [fits]):
        with pytest.raises(dv.DataError, match="name each fit"):
            dv.compare(*arguments)


@pytest.mark.parametrize(("transition_count", "large_difference_flag"), [(100, ""), (99, "N < 100")])
def test_differences_under_four_are_flagged(transition_count, large_difference_flag):
    elpd = {"far": -4.1, "best": 0.0, "near": -3.9, "tied": 0.0}
    pointwise = np.outer(list(elpd.values()), np.full(transition_count, 1 / transition_count))
    assert build_comparison_table(elpd, pointwise, {})["diag_diff"].to_dict() == {
        "best": "",
        "tied": "|elpd_diff| < 4",
        "near": "|elpd_diff| < 4",
        "far": large_difference_flag,
    }
