"""The results of a panel of ratings with gaps, from draws that need no sampling."""

import numpy as np
import pytest
from support.gaps import NAMES, remove_values
from support.stub_sampler import substitute_sampler

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore::dcvar.ConvergenceWarning")


@pytest.fixture(scope="module", params=[False, "phi11"], ids=["constant", "walk"])
def fit(request):
    """y1 is a rating, and the last person has one row."""
    table = remove_values(dv.simulate_dcvar_multilevel(7, 20, seed=1).data, 0.15, 1)
    table.loc[120, NAMES] = 0.1
    table = table[:121].assign(y1=table["y1"].round().clip(-2, 2))
    with pytest.MonkeyPatch.context() as monkeypatch:
        substitute_sampler(monkeypatch)
        return dv.dcvar_multilevel(table, margins="normal", tv_phi=request.param, chains=1, iter_sampling=20, seed=1)


def test_everyone_has_a_forecast_even_after_a_single_row(fit):
    forecasts = fit.forecast(2)
    assert list(forecasts) == [*range(1, 8)]
    assert all(np.isfinite(forecast.values).all() for forecast in forecasts.values())


def test_a_person_with_one_row_is_printed_and_saved(fit, tmp_path):
    person = fit.person(7)
    rho = dv.random_effects(fit).query("unit == 7 and parameter == 'rho'")["mean"].item()
    assert f"rho is {rho:z.2f} [" in repr(person.summary())
    person.save(tmp_path / "person.nc")
    assert repr(dv.load(tmp_path / "person.nc")) == repr(person)


@pytest.mark.parametrize("compute_result", [dv.rho_trajectory, dv.impulse_response, dv.Fit.predict, dv.Fit.loo])
def test_results_over_time_are_refused_for_a_person_with_one_row(fit, compute_result):
    with pytest.raises(dv.DataError, match="rows after a person's first"):
        compute_result(fit.person(7))


def test_replicates_draw_each_persons_first_row_but_the_panels_first(fit):
    values = dv.replicates(fit, seed=1).values[:, 1]
    first_rows = np.flatnonzero((fit.series.previous_row < 0) & ~np.isnan(fit.series.values[:, 1]))
    assert ((np.ptp(values[first_rows], axis=1) > 0) == (first_rows > 0)).all()


def test_random_effects_mark_what_involves_the_latent_variable(fit):
    table = dv.random_effects(fit)
    assert set(table.loc[~table["is_latent"], "parameter"]) == {"mu2", "phi22", "sigma2"}
    assert all(ax.has_data() for ax in np.ravel(fit.plot("random_effects")))
