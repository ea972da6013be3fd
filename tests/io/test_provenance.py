"""A saved fit records how it was sampled."""

import re

import pytest
from support.cases import FITTERS, fit_table_with_gaps

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")


@pytest.mark.filterwarnings("ignore::dcvar.DataWarning")
@pytest.mark.parametrize("model", FITTERS)
def test_every_fit_keeps_its_program_version_and_settings_through_a_file(model, tmp_path):
    fit = fit_table_with_gaps(model)
    fit.save(tmp_path / "fit.nc")
    for result in (fit, dv.load(tmp_path / "fit.nc")):
        assert result.model.program == "state_space_normal"
        assert re.match(r"\d+\.\d+", result.cmdstan_version)
        assert (result.sampler.seed, result.sampler.chains, result.diagnostics) == (1, 4, fit.diagnostics)
