"""Labelled posterior draws."""

import numpy as np
import pandas as pd
import pytest
from support.cases import FITTERS, fit_table_with_gaps
from support.synthetic import build_synthetic_hmm, build_synthetic_walk, make_noise_table

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


@pytest.fixture(params=FITTERS)
def fit(request):
    return fit_table_with_gaps(request.param)


def test_sampled_states_are_never_dropped_for_the_dimension_of_their_name():
    fit = build_synthetic_hmm(make_noise_table(12), [0, 0.8])
    with pytest.raises(dv.DataError, match="call of its own"):
        dv.draws(fit, ["state", "gamma"])
    assert set(dv.draws(fit, ["state", "rho"]).data_vars) == {"state", "rho"}
    assert {"state[1]", "gamma[1,2]"} <= set(dv.draws(fit, ["state", "gamma"], "draws_df"))


def test_a_log_likelihood_keeps_its_transition_number_after_a_gap():
    table = make_noise_table(8, time=range(8))
    table.loc[3, ["a", "b"]] = np.nan
    fit = build_synthetic_walk(np.zeros(7), table=table)
    matrix = dv.draws(fit, "log_lik", "draws_matrix")
    assert list(matrix) == [f"log_lik[{t}]" for t in (1, 2, 5, 6, 7)]
    np.testing.assert_array_equal(matrix["log_lik[5]"], dv.draws(fit, "log_lik").sel(time=5).values.ravel())


@pytest.mark.parametrize("variable", [[], 3])
def test_draws_rejects_an_argument_that_names_no_variable(variable):
    with pytest.raises(dv.DataError, match="variable"):
        dv.draws(build_synthetic_walk(np.zeros(9)), variable, "draws_df")


@pytest.mark.parametrize("options", [{"variable": "sigma"}, {"format": "matrix"}, {"units": "raw"}])
def test_an_unknown_name_is_refused(options):
    with pytest.raises(dv.DataError, match="unknown"):
        dv.draws(fit_table_with_gaps("constant"), **options)


def test_changing_returned_draws_does_not_modify_the_fit(fit):
    before = fit.to_frame()
    dv.draws(fit, "mu").values[:] = 0
    pd.testing.assert_frame_equal(fit.to_frame(), before)
