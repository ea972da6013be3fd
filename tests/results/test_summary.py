"""The printed fit, its summary and its hidden states."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.cases import FITTERS, fit_table_with_gaps
from support.synthetic import build_synthetic_hmm, build_synthetic_walk, make_noise_table

import dcvar as dv
from dcvar.model.copula import CopulaSpec

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")


@pytest.fixture(params=FITTERS)
def fit(request):
    return fit_table_with_gaps(request.param)


def test_the_printed_fit_reports_the_rows_used(fit):
    assert "54 of 56 rows used" in " ".join(repr(fit).split())
    assert "effect on y1 of lagged y2" in repr(fit.summary())


def test_the_printed_fit_reports_the_transitions_used_if_it_breaks_at_gaps():
    fit = fit_table_with_gaps("constant", gaps="break")
    assert f"{fit.n_transitions} of 55 transitions used" in " ".join(repr(fit).split())


def test_names_stay_text_in_the_notebook_view():
    fit = fit_table_with_gaps("constant")
    named = replace(fit, series=replace(fit.series, names=("<b>a/é $", ("x", 2))))
    for view in (named._repr_html_(), named.summary()._repr_html_()):
        assert "<b>a" not in view
        assert "&lt;b&gt;a/é" in view
    assert list(named.fitted())[1:] == list(named.series.names)
    assert set(dv.sigma_trajectory(named)["variable"]) == set(named.series.names)
    assert named.idata["posterior"]["mu"].shape == (4, 1000, 2)


def test_dollar_signs_in_a_summarys_table_are_kept_from_mathjax():
    view = build_synthetic_walk(np.zeros(9), table=make_noise_table(10, ("US$", "CA$"))).summary()._repr_html_()
    assert "effect on US<span>$</span> of lagged CA<span>$</span>" in view
    assert not re.search(r"(?<!<span>)\$", view)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("copula", "name"), [("gaussian", "rho"), ("frank", "theta")])
def test_printed_states_use_the_name_of_the_copula_parameter(copula, name):
    fit = build_synthetic_hmm(make_noise_table(12), [0, 0.8])
    spec = replace(fit.spec, dependence=replace(fit.spec.dependence, copula=CopulaSpec.from_argument(copula)))
    assert repr(dv.hmm_states(replace(fit, spec=spec))).split()[:6] == [
        name,
        "expected",
        "duration",
        "share",
        "of",
        "time",
    ]


def test_the_printed_dependence_has_its_credible_interval_at_both_ends():
    fit = build_synthetic_walk(np.linspace(0.2, 0.8, 30), sd=1e-5)
    expected = (
        "the contemporaneous correlation rho is 0.20 [0.20, 0.20] at the start, 0.80 [0.80, 0.80] at the end "
        "(mean and 95% credible interval)."
    )
    assert expected in " ".join(repr(fit).split())
