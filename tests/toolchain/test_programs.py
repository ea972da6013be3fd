"""Which bundled program fits each model."""

import itertools

import numpy as np
import pytest
from support.stub_sampler import forbid_sampler, substitute_sampler

import dcvar as dv
from dcvar.backend.programs import PROGRAMS_DIRECTORY, list_program_names
from dcvar.margins import FAMILIES, resolve_margins
from dcvar.measurement.scale import ResponseScale
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import (
    DependenceSpec,
    IndicatorSpec,
    MarginsSpec,
    MeanSpec,
    MeasurementSpec,
    ModelSpec,
    RandomEffectsSpec,
)
from dcvar.model.support import UNSUPPORTED_COMBINATIONS
from dcvar.parameterization.registry import PROGRAM_FAMILIES, select_stan_model

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")

OPTIONS = {"chains": 1, "iter_sampling": 10, "tv_sigma": False, "seed": 1}
ORDINAL = {"measurement": ["ordinal", "continuous"], "vars": ["rating", "y2"]}
SWITCHING = {"switch": ["rho", "mu"]}
# The fitter and the options that give each model of `dcvar_stan_path`.
MODELS = {
    "constant": ("dcvar_constant", {}),
    "constant_tv": ("dcvar_constant", {"tv_sigma": True}),
    "dcvar": ("dcvar", {}),
    "dcvar_phi": ("dcvar", {"tv_phi": True}),
    "dcvar_tv": ("dcvar", {"tv_sigma": True}),
    "hmm": ("dcvar_hmm", {}),
    "hmm_tv": ("dcvar_hmm", {"tv_sigma": True}),
    "hmm_switching": ("dcvar_hmm", SWITCHING),
    "state_space": ("dcvar", ORDINAL),
    "multilevel": ("dcvar_multilevel", {}),
    "sem": ("dcvar_sem", {}),
    "sem_state_space": ("dcvar_sem", {"measurement": "ordinal"}),
}
# One call for each row of `UNSUPPORTED_COMBINATIONS`, in its order.
UNSUPPORTED_CALLS = [
    ("dcvar_multilevel", {"lags": 2}),
    ("dcvar_constant", {"vars": ["y1", "y2", "y3"], "copula": "clayton"}),
    ("dcvar_constant", {"lags": 2, "tv_sigma": "mean_reverting"}),
    ("dcvar_multilevel", {"copula": "clayton"}),
    ("dcvar_sem", {"copula": "clayton"}),
    ("dcvar_sem", {"measurement": "ordinal", "margins": "student_t"}),
    ("dcvar_constant", ORDINAL | {"margins": "student_t"}),
    ("dcvar_constant", ORDINAL | {"copula": "clayton"}),
    ("dcvar_hmm", ORDINAL | SWITCHING | {"margins": ["normal", "student_t"]}),
    ("dcvar_constant", ORDINAL | {"tv_sigma": "mean_reverting"}),
    ("dcvar_constant", {"tv_sigma": "mean_reverting", "tv_mu": True}),
    ("dcvar_multilevel", {"include_mean": False}),
    ("dcvar_constant", {"include_mean": False, "tv_mu": True}),
    ("dcvar_hmm", SWITCHING | {"copula": "clayton"}),
]


def fit_model(fitter, options):
    if fitter == "dcvar_sem":
        items = dv.simulate_dcvar_sem(60, seed=1)
        return dv.dcvar_sem(items.data, items.indicators, **OPTIONS | options)
    table = dv.simulate_dcvar(90, 0.5, seed=1).data
    table = table.assign(id=np.arange(90) // 30, rating=table["y1"].round().clip(-2, 2))
    table["y3"] = np.random.default_rng(2).normal(size=90)
    return getattr(dv, fitter)(table, **OPTIONS | {"vars": ["y1", "y2"]} | options)


def iter_supported_specs():
    pairs = [*((name, name) for name in FAMILIES), ("normal", "student_t")]
    structures = [
        ({}, {}),
        ({"has_random_walk": True}, {}),
        ({"has_random_walk": True}, {"mean": MeanSpec(time_varying=("phi11",))}),
        ({"state_count": 2}, {}),
        ({"state_count": 2}, {"mean": MeanSpec(switching=("mu",))}),
        ({}, {"mean": MeanSpec(has_latent_lags=True)}),
        ({}, {"random_effects": RandomEffectsSpec()}),
        ({}, {"indicators": IndicatorSpec(loadings=(1, 1), error_sds=(1, 1))}),
        ({}, {"indicators": IndicatorSpec(loadings=(1, 1), error_sds=(1, 1), scales=(ResponseScale(floor=0),) * 2)}),
    ]
    scales = ResponseScale(), ResponseScale(levels=(1, 2, 3))
    options = itertools.product(structures, pairs, ("gaussian", "clayton"), (False, True), scales)
    for (dependence, fields), pair, copula, tv_sigma, scale in options:
        spec = ModelSpec(
            margins=MarginsSpec(by_state=(resolve_margins(pair, [1, 1]),), is_time_varying=tv_sigma),
            dependence=DependenceSpec(copula=CopulaSpec.from_argument(copula), **dependence),
            measurement=MeasurementSpec(scales=(scale, ResponseScale())),
            **fields,
        )
        if not any(combination.applies_to(spec) for combination in UNSUPPORTED_COMBINATIONS):
            yield spec


def test_the_supported_models_reach_exactly_the_bundled_programs():
    assert {select_stan_model(spec).program for spec in iter_supported_specs()} == set(list_program_names())


def list_variants():
    variants = [(model, "normal", "gaussian") for model in MODELS]
    variants += [(model, ["normal", "t"], "gaussian") for model in MODELS if model != "sem_state_space"]
    return [*variants, ("constant", "skew_normal", "gaussian"), ("hmm_tv", "normal", "clayton")]


@pytest.mark.parametrize(("model", "margins", "copula"), list_variants(), ids=str)
def test_dcvar_stan_path_gives_the_file_of_the_fits_program(model, margins, copula, monkeypatch):
    substitute_sampler(monkeypatch)
    fitter, options = MODELS[model]
    fit = fit_model(fitter, options | {"margins": margins, "copula": copula})
    path = dv.dcvar_stan_path(model, margins, copula)
    assert path == PROGRAMS_DIRECTORY / f"{fit.model.program}.stan"
    assert path.is_file()


@pytest.mark.parametrize(
    ("arguments", "program"),
    [
        (("hmm", "gamma"), "hmm_gamma"),
        (("hmm", ["gamma", "gamma"]), "hmm_gamma"),
        (("hmm", ["normal", "gamma"]), "hmm_mixed"),
        (("hmm", "normal", "clayton"), "hmm_copula"),
        (("hmm_tv", "normal"), "hmm_tv_normal"),
        (("hmm_tv", "gamma"), "hmm_tv_mixed"),
        (("sem_state_space",), "sem_state_space"),
    ],
)
def test_the_most_specialised_program_is_chosen(arguments, program):
    assert dv.dcvar_stan_path(*arguments).stem == program


def test_the_models_on_offer_are_those_that_the_fitters_use():
    assert {family.name for family in PROGRAM_FAMILIES} == set(MODELS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("hmn",), "Did you mean 'hmm'"),
        (("dcvar_skew",), "unknown model"),
        (("hmm", "gama"), "Did you mean 'gamma'"),
        (("hmm", "normal", "claytn"), "Did you mean 'clayton'"),
        (("sem", "normal", "clayton"), "models that have one are: constant, constant_tv, dcvar,"),
    ],
)
def test_a_program_that_does_not_exist_is_refused_with_the_choices(arguments, message):
    with pytest.raises(dv.DataError, match=message):
        dv.dcvar_stan_path(*arguments)


@pytest.mark.parametrize(("call", "combination"), list(zip(UNSUPPORTED_CALLS, UNSUPPORTED_COMBINATIONS, strict=True)))
def test_an_unsupported_combination_is_refused_before_compiling(call, combination, monkeypatch):
    forbid_sampler(monkeypatch)
    with pytest.raises(dv.DataError) as error:
        fit_model(*call)
    assert combination.reason in str(error.value)
