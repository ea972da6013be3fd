"""What the fitters report before sampling: warnings that stay with the fit, and panels that are too short."""

import numpy as np
import pandas as pd
import pytest
from support.known import build_known_fit

import dcvar as dv
from dcvar import pipeline
from dcvar.errors import ConvergenceWarning, emit_warning, record_data_warnings
from dcvar.results.fitted_model import FittedModel

ITEMS = {"first": ["a", "b"], "second": ["c", "d"]}
FITTERS = {
    "single series": lambda table: dv.dcvar_constant(table, ["a", "b"]),
    "panel": lambda table: dv.dcvar_multilevel(table.assign(id=np.arange(200) // 50), ["a", "b"]),
    "latent": lambda table: dv.dcvar_sem(table, ITEMS),
    "item means": lambda table: dv.dcvar_sem(table, ITEMS, method="naive"),
}


@pytest.fixture
def table_with_outlier():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    table.loc[20, "a"] = 61.5
    return table


@pytest.fixture
def _skip_sampling(monkeypatch):
    def sample_model(spec, estimates, sampler_options):
        return FittedModel(spec, estimates.series, None, {}, None, None, "")

    monkeypatch.setattr(pipeline, "sample_model", sample_model)


@pytest.mark.usefixtures("_skip_sampling")
@pytest.mark.parametrize("fit_table", FITTERS.values(), ids=FITTERS)
def test_a_fit_keeps_every_data_warning(table_with_outlier, fit_table):
    with pytest.warns(dv.DataWarning) as issued:
        fit = fit_table(table_with_outlier)
    assert set(fit.series.data_warnings) == {str(warning.message) for warning in issued}


@pytest.mark.usefixtures("_skip_sampling")
def test_a_fit_keeps_a_warning_about_its_margins(make_table):
    table = make_table(200).assign(a=-np.random.default_rng(0).exponential(size=200))
    with pytest.warns(dv.DataWarning, match="long tail"):
        fit = dv.dcvar_constant(table, margins=["exponential", "normal"], skew_direction=[1, 1])
    assert "long tail" in fit.series.data_warnings[0]


def test_a_saved_fit_prints_its_data_warnings(table_with_outlier, tmp_path):
    with pytest.warns(dv.DataWarning):
        fit = build_known_fit(table_with_outlier.rename(columns={"a": "y1", "b": "y2"}), n_draws=40)
    fit.save(tmp_path / "fit.nc")
    loaded = dv.load(tmp_path / "fit.nc")
    for text in (repr(fit), repr(loaded), repr(loaded.summary())):
        assert "Warning: column 'y1' has values far outside the rest: 61.5" in text


@pytest.mark.filterwarnings("ignore")
def test_only_data_warnings_inside_the_block_are_recorded():
    with record_data_warnings() as messages:
        emit_warning("inside")
        emit_warning("convergence", ConvergenceWarning)
    emit_warning("after")
    assert messages == ["inside"]


@pytest.mark.parametrize(("person_count", "row_count"), [(2, 3), (2, 4), (3, 3), (30, 2)])
def test_a_panel_that_is_too_short_is_refused(make_table, person_count, row_count):
    table = make_table(id=np.repeat(np.arange(person_count), row_count))
    with pytest.raises(dv.DataError, match="the panel is too short to fit"):
        dv.dcvar_multilevel(table, ["a", "b"])


@pytest.mark.usefixtures("_skip_sampling")
def test_a_short_panel_is_accepted_without_random_effects(make_table):
    table = make_table(id=np.repeat(np.arange(30), 2))
    assert dv.dcvar_multilevel(table, ["a", "b"], random=False).n_transitions == 30
