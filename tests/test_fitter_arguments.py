"""Arguments of the fitters that could be misread."""

import numpy as np
import pytest
from support.synthetic import make_noise_table

import dcvar as dv


@pytest.mark.parametrize(
    ("fitter", "options", "message"),
    [
        (dv.dcvar_covariate, {"covariates": "x", "drift": "no"}, "`drift` must be True or False"),
        (dv.dcvar_covariate, {"covariates": "x", "zero_init_eta": None}, "`zero_init_eta` must be True"),
        (dv.dcvar_covariate, {"covariates": "x", "drif": False}, "Did you mean 'drift'"),
        (dv.dcvar_covariate, {"covariates": ["x", ("dose", 1)]}, r"unknown column \('dose', 1\)"),
        (dv.dcvar, {"drift": False}, "dcvar_covariate only"),
        (dv.dcvar, {"cores": 2}, "parallel_chains"),
        (dv.dcvar, {"allow_gaps": True}, 'gaps="join"'),
        (dv.dcvar, {"tv_sigma": np.array([True, False])}, "tv_sigma"),
    ],
)
def test_a_fitter_rejects_an_ambiguous_argument(fitter, options, message):
    with pytest.raises(dv.DataError, match=message):
        fitter(make_noise_table(30, x=np.arange(30) % 7), ["a", "b"], **options)
