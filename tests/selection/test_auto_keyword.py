"""`auto=False`, and the notes on the automatic choices."""

import numpy as np
import pandas as pd
import pytest
from support.stub_sampler import substitute_sampler

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
ROW_COUNT = 200


@pytest.fixture(autouse=True)
def stub_sampler(monkeypatch):
    substitute_sampler(monkeypatch)


@pytest.fixture
def gaussian_table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 2)), columns=["a", "b"])


@pytest.fixture
def irregular_table(gaussian_table):
    """The scale of `a` triples halfway, and `b` is a Likert item."""
    scale = np.repeat([1, 3], ROW_COUNT // 2)
    return pd.DataFrame({"a": gaussian_table["a"] * scale, "b": gaussian_table["b"].round().clip(-2, 2)})


def fit_constant(table, **options):
    return dv.dcvar_constant(table, chains=1, iter_sampling=20, seed=1, **options)


def test_a_fit_that_keeps_the_r_model_has_no_notes(gaussian_table):
    assert fit_constant(gaussian_table).notes == ()


def test_each_departure_from_the_r_model_is_printed_with_its_keyword(irregular_table):
    text = " ".join(str(fit_constant(irregular_table)).split())
    assert 'measurement="continuous" overrides this' in text
    assert "tv_sigma=False overrides this" in text


def test_auto_false_gives_the_r_model(irregular_table, gaussian_table):
    fit = fit_constant(irregular_table, auto=False)
    assert fit.spec == fit_constant(gaussian_table).spec
    assert fit.notes == ()


def test_an_explicit_keyword_takes_precedence_over_auto_false(irregular_table):
    spec = fit_constant(irregular_table, auto=False, tv_sigma=True).spec
    assert spec.margins.is_time_varying
    assert spec.measurement.is_continuous


def test_explicit_limits_take_precedence_over_auto_false(irregular_table):
    spec = fit_constant(irregular_table, auto=False, limits=[None, (-2, 2)]).spec
    assert [scale.kind for scale in spec.measurement.scales] == ["continuous", "ordinal"]


@pytest.mark.parametrize(("auto", "loadings", "expected"), [(True, 1, True), (False, 1, False), (False, None, True)])
def test_auto_false_omits_the_intercepts_of_items_with_fixed_loadings(gaussian_table, auto, loadings, expected):
    errors = np.random.default_rng(1).normal(0, 0.5, (ROW_COUNT, 4))
    items = pd.DataFrame(gaussian_table.to_numpy().repeat(2, axis=1) + errors + [0, 3, 0, 3], columns=list("pqrs"))
    indicators = {"a": ["p", "q"], "b": ["r", "s"]}
    fit = dv.dcvar_sem(items, indicators, loadings=loadings, auto=auto, chains=1, iter_sampling=20, seed=1)
    assert fit.spec.indicators.has_intercepts == expected


def test_auto_must_be_a_boolean(gaussian_table):
    with pytest.raises(dv.DataError, match="`auto` must be True or False"):
        fit_constant(gaussian_table, auto="no")
