"""What `margins="auto"` and `copula="auto"` select. No test samples."""

import numpy as np
import pandas as pd
import pytest
from support.programs import capture_problem
from support.stub_sampler import substitute_sampler

import dcvar as dv
from validation.tail_series import simulate_series

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning", "ignore::dcvar.ConvergenceWarning")

SERIES_COUNT = 10
NORMAL, STUDENT_T, SKEW_NORMAL = (("normal",) * 2, ("student_t",) * 2, ("skew_normal",) * 2)
RHO_STEP = np.repeat([0.7, 0.1], 250)


def select_distribution(table, fitter=dv.dcvar_constant, **options):
    """The first state's margins, and the copula's name."""
    spec = capture_problem(fitter, table, **{"margins": "auto", "copula": "auto"} | options).spec
    return spec.margins.names[:2], spec.dependence.copula.family.name


def simulate_panel(distribution, person_count=20, row_count=40):
    """People differ widely in their means and scales."""
    rng = np.random.default_rng(0)
    tables = []
    for person in range(person_count):
        table = simulate_series(distribution, row_count, person, scale=rng.lognormal(0, 0.7)) + rng.normal(0, 3, 2)
        tables.append(table.assign(id=person))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize(
    ("distribution", "options", "expected"),
    [
        ("Gaussian", {}, (NORMAL, "gaussian")),
        ("Gaussian", {"autoregression": 0.9}, (NORMAL, "gaussian")),
        ("Gaussian", {"rho": RHO_STEP}, (NORMAL, "gaussian")),
        ("Gaussian", {"scale": np.repeat([1, 4], 250)}, (NORMAL, "gaussian")),
        ("Gaussian", {"scale": np.exp(np.sin(np.arange(500) / 25))}, (NORMAL, "gaussian")),
        ("t(3) margins", {}, (STUDENT_T, "gaussian")),
        ("t(3) margins", {"rho": RHO_STEP}, (STUDENT_T, "gaussian")),
        ("t(4) rows", {}, (STUDENT_T, "t")),
        ("t(4) rows", {"scale": np.repeat([1, 4], 250)}, (STUDENT_T, "t")),
        ("one outlier", {}, (STUDENT_T, "gaussian")),
        ("gamma(2) margins", {}, (("gamma", "gamma"), "gaussian")),
    ],
)
def test_most_series_get_the_distribution_that_suits_them(distribution, options, expected):
    tables = [simulate_series(distribution, 500, seed, **options) for seed in range(SERIES_COUNT)]
    # At an error rate of 5%, three or more errors in ten have a probability of 0.012.
    assert [select_distribution(table) for table in tables].count(expected) >= SERIES_COUNT - 2


@pytest.mark.parametrize("seed", range(5))
def test_lognormal_innovations_get_a_margin_with_a_long_tail(seed):
    margins, _ = select_distribution(simulate_series("lognormal margins", 500, seed))
    assert set(margins) <= {"gamma", "student_t"}


def test_an_automatic_gamma_margin_follows_the_direction_of_the_skew_and_has_no_hard_bound():
    table = simulate_series("gamma(2) margins", 500, 0)
    problem = capture_problem(dv.dcvar_constant, table.assign(b=-table["b"]), margins="auto")
    assert [margin.direction for margin in problem.spec.margins.flattened] == [1, -1]
    assert not any(margin.bounded for margin in problem.spec.margins.flattened)
    assert problem.program == "state_space_mixed"


@pytest.mark.parametrize("seed", range(3))
def test_a_long_series_with_moderate_skew_gets_skew_normal_margins(seed):
    assert select_distribution(simulate_series("skew-normal margins", 2000, seed)) == (SKEW_NORMAL, "gaussian")


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_does_not_depend_on_units_signs_or_the_order_of_variables(seed):
    table = simulate_series("skew-normal margins", 400, seed).assign(b=simulate_series("t(3) margins", 400, seed)["b"])
    margins, copula = select_distribution(table)
    assert select_distribution(7 - 1000 * table, vars=["b", "a"]) == (margins[::-1], copula)


@pytest.mark.parametrize(
    ("fitter", "options"),
    [(dv.dcvar, {}), (dv.dcvar, {"tv_sigma": True}), (dv.dcvar_hmm, {}), (dv.dcvar_covariate, {"covariates": "x"})],
)
def test_every_single_series_fitter_makes_the_same_choice(fitter, options):
    table = simulate_series("t(4) rows", 500, 0).assign(x=np.arange(500) % 7)
    assert select_distribution(table, fitter, vars=["a", "b"], **options) == (STUDENT_T, "t")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"auto": False}, (NORMAL, "gaussian")),
        ({"margins": "normal"}, (NORMAL, "gaussian")),
        ({"margins": "t"}, (STUDENT_T, "t")),
        ({"margins": "t", "auto": False}, (STUDENT_T, "gaussian")),
        ({"copula": "gaussian"}, (STUDENT_T, "gaussian")),
        ({"copula": "frank"}, (STUDENT_T, "frank")),
        ({"stan_file": dv.dcvar_stan_path("constant")}, (NORMAL, "gaussian")),
    ],
)
def test_an_explicit_keyword_takes_precedence(options, expected):
    assert select_distribution(simulate_series("t(4) rows", 500, 0), **options) == expected


@pytest.mark.parametrize(("distribution", "expected"), [("Gaussian", NORMAL), ("t(4) rows", STUDENT_T)])
def test_a_panel_is_judged_within_persons(distribution, expected):
    table = simulate_panel(distribution)
    assert select_distribution(table, dv.dcvar_multilevel, vars=["a", "b"]) == (expected, "gaussian")


def test_switching_parameters_keep_the_gaussian_copula():
    table = simulate_series("t(4) rows", 500, 0)
    assert select_distribution(table, dv.dcvar_hmm, switch=["rho", "sigma"]) == (STUDENT_T, "gaussian")


@pytest.mark.parametrize(
    ("fitter", "options", "expected"),
    [(dv.dcvar_constant, {}, ("student_t", "normal")), (dv.dcvar_hmm, {"switch": ["rho", "mu"]}, NORMAL)],
)
def test_an_ordinal_variable_restricts_the_choice_to_a_supported_model(fitter, options, expected):
    table = simulate_series("t(4) rows", 500, 0)
    table["b"] = table["b"].round().clip(-2, 2)
    assert select_distribution(table, fitter, **options) == (expected, "gaussian")


def test_the_indicator_method_keeps_normal_margins():
    latent = simulate_series("t(4) rows", 500, 0).to_numpy()
    errors = np.random.default_rng(0).normal(0, 0.3, (500, 4))
    items = pd.DataFrame(latent.repeat(2, axis=1) + errors, columns=list("pqrs"))
    indicators = {"a": ["p", "q"], "b": ["r", "s"]}
    assert select_distribution(items, dv.dcvar_sem, indicators=indicators) == (NORMAL, "gaussian")
    assert select_distribution(items, dv.dcvar_sem, indicators=indicators, method="naive") == (STUDENT_T, "t")


def test_a_variable_whose_ties_would_make_a_t_margin_improper_stays_normal():
    table = simulate_series("t(3) margins", 500, 0)
    table.loc[np.random.default_rng(0).random(500) < 0.75, "b"] = 0
    assert select_distribution(table)[0] == ("student_t", "normal")


def test_unscaled_data_avoid_the_fixed_scale_prior_of_the_skew_normal():
    table = 5 * simulate_series("skew-normal margins", 500, 0)
    assert "skew_normal" in select_distribution(table)[0]
    assert "skew_normal" not in select_distribution(table, standardize=False)[0]


def test_the_printed_fit_names_each_choice_and_its_keyword(monkeypatch):
    substitute_sampler(monkeypatch)
    fit = dv.dcvar_constant(simulate_series("t(4) rows", 500, 0), chains=1, iter_sampling=20, seed=1)
    assert fit.notes == (
        "The innovations show a heavy tail or outliers in a and b, so the margins are student_t; "
        'margins="normal" overrides this.',
        'Extreme innovations occur together, so the copula is t; copula="gaussian" overrides this.',
    )
