"""Tables of unusual types and lengths, passed to the fitters."""

import numpy as np
import pandas as pd
import pytest
from support import known
from support.cases import FITTERS

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
SHORT_RUN = {"chains": 1, "iter_warmup": 50, "iter_sampling": 100, "tv_sigma": False, "show_progress": False}


def test_a_subclass_of_a_table_gets_the_same_checks_and_time_axis():
    class Table(pd.DataFrame):
        @property
        def _constructor(self):
            return Table

    data = known.simulate_table().drop(index=[5, 6])
    shuffled = Table(data.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(*(known.build_known_fit(t, n_draws=2).fitted() for t in (shuffled, data)))
    with pytest.raises(dv.DataError, match="time"):
        dv.dcvar_constant(Table(data.assign(time=data["time"] // 2)), ["y1", "y2"])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_times_such_as_t2_and_t10_are_never_sorted_as_text(dtype):
    data = known.simulate_table(12).assign(time=pd.Series([f"T{k}" for k in range(1, 13)], dtype=dtype))
    with pytest.raises(dv.DataError, match="'time'"):
        dv.dcvar_constant(data, ["y1", "y2"])


@pytest.mark.parametrize("row_count", [0, 1, 2, 5])
def test_too_few_rows_are_refused_clearly(row_count):
    with pytest.raises(dv.DataError, match=r"too few|empty|no rows"):
        dv.dcvar_constant(known.simulate_table().head(row_count), ["y1", "y2"])


@pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("model", FITTERS)
def test_the_shortest_series_that_is_accepted_gives_finite_results(model):
    fit = FITTERS[model](known.simulate_table(6), seed=1, **SHORT_RUN)
    assert np.isfinite(dv.rho_trajectory(fit)).all().all()
    assert np.isfinite(fit.loo().elpd)
