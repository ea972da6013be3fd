"""Ordinary mistakes in a call get a DataError, and alternative names are accepted."""

import pytest
from support.known import build_known_fit, simulate_table
from support.stub_sampler import forbid_sampler, substitute_sampler

import dcvar as dv

BAD_SEEDS = [-1, 1.5, "1", True]


@pytest.mark.parametrize("seed", [*BAD_SEEDS, 2**32])
def test_a_fitter_refuses_a_bad_seed(seed, monkeypatch):
    forbid_sampler(monkeypatch)
    with pytest.raises(dv.DataError, match="`seed`"):
        dv.dcvar(simulate_table(), seed=seed)


@pytest.mark.parametrize("seed", BAD_SEEDS)
@pytest.mark.parametrize("draw", [dv.Fit.forecast, dv.replicates, dv.prior_predictive, dv.pit_values])
def test_a_random_result_refuses_a_bad_seed(draw, seed):
    with pytest.raises(dv.DataError, match="`seed`"):
        draw(build_known_fit(simulate_table(), n_draws=50), seed=seed)


def test_refit_refuses_a_table():
    table = simulate_table()
    with pytest.raises(dv.DataError, match="call the fitter"):
        build_known_fit(table, n_draws=2).refit(table)


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
@pytest.mark.parametrize("name", ["t", "student_t"])
def test_t_and_student_t_both_name_the_margin_and_the_copula(name, monkeypatch):
    substitute_sampler(monkeypatch)
    fit = dv.dcvar_constant(simulate_table(), margins=name, copula=name, tv_sigma=False, iter_sampling=10)
    assert fit.spec.margins.names == ("student_t", "student_t")
    assert fit.spec.dependence.copula.family.name == "t"


def test_a_warning_names_the_line_of_the_caller(monkeypatch):
    substitute_sampler(monkeypatch)
    with pytest.warns(dv.ConvergenceWarning) as warnings:
        dv.dcvar_constant(simulate_table(), tv_sigma=False, iter_sampling=10)
    assert {warning.filename for warning in warnings} == {__file__}
