"""Posteriors against those of the R package's programs."""

import numpy as np
import pytest
from support.cases import FITTERS, assert_agrees_with_reference, make_table_with_gaps

import dcvar as dv


@pytest.mark.parametrize("case", ["constant_normal", "dcvar_normal", "hmm_normal", "covariate_normal"])
def test_the_posterior_agrees_with_the_reference(case):
    assert_agrees_with_reference(case)


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")
@pytest.mark.parametrize("model", FITTERS)
def test_a_seed_fixes_every_draw_however_many_chains_run_at_once(model):
    def sample_rho(seed, parallel_chains):
        settings = {"chains": 2, "iter_warmup": 50, "iter_sampling": 20, "show_progress": False}
        fit = FITTERS[model](
            make_table_with_gaps(40), ["y1", "y2"], seed=seed, parallel_chains=parallel_chains, **settings
        )
        return dv.draws(fit, "rho").to_numpy()

    first = sample_rho(2**31 - 1, 1)
    np.testing.assert_array_equal(first, sample_rho(2**31 - 1, 2))
    assert not np.array_equal(first, sample_rho(7, 1))
