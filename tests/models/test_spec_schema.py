"""Every kind of model specification survives its encoding as JSON."""

import json
from dataclasses import fields, is_dataclass

import pytest

import dcvar as dv
from dcvar.io.model_schema import decode_spec, encode_spec
from dcvar.margins import resolve_margins
from dcvar.measurement.scale import ResponseScale
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import (
    CustomProgram,
    DependenceSpec,
    IndicatorSpec,
    MarginsSpec,
    MeanSpec,
    MeasurementSpec,
    ModelSpec,
    RandomEffectsSpec,
)

COPULAS = {
    "t": dv.copulas.family("t"),
    "fixed t": dv.copulas.family("t", rotation=90, fixed={"nu": 4}),
    "normal mode": dv.copulas.family("normal_mode", kappa=(1, 2), transpose=True),
    "folded": dv.copulas.family("frank", fold="f2", mirror=True),
}
SPECS = {
    "constant": ModelSpec(),
    "priors": ModelSpec(
        priors=dv.Priors(**{field.name: 0.3 + 0.07 * index for index, field in enumerate(fields(dv.Priors))})
    ),
    "hard bounds": ModelSpec(margins=MarginsSpec(by_state=(resolve_margins(["exponential", "gamma"], [1, -1]),))),
    "time-varying": ModelSpec(
        mean=MeanSpec(time_varying=("phi12", "phi22")),
        margins=MarginsSpec(by_state=(resolve_margins(["gamma", "student_t"], [-1, 1], 5.5),), is_time_varying=True),
        dependence=DependenceSpec(has_random_walk=True),
    ),
    "returns": ModelSpec(
        mean=MeanSpec(has_intercept=False), margins=MarginsSpec(is_time_varying=True, is_mean_reverting=True)
    ),
    "covariates": ModelSpec(dependence=DependenceSpec(has_covariates=True)),
    "covariates and a walk": ModelSpec(
        dependence=DependenceSpec(has_random_walk=True, has_covariates=True, walk_starts_late=True)
    ),
    "hidden states": ModelSpec(dependence=DependenceSpec(state_count=3)),
    "switching": ModelSpec(
        mean=MeanSpec(switching=("mu", "phi11")),
        margins=MarginsSpec(by_state=(resolve_margins("normal", None), resolve_margins("skew_normal", None))),
        dependence=DependenceSpec(state_count=2),
    ),
    "ordinal and censored": ModelSpec(
        measurement=MeasurementSpec(scales=(ResponseScale(levels=(1.0, 2.0, 3.5)), ResponseScale(floor=0.0)))
    ),
    "ceiling": ModelSpec(measurement=MeasurementSpec(scales=(ResponseScale(), ResponseScale(ceiling=100.0)))),
    "estimated loadings": ModelSpec(indicators=IndicatorSpec(loadings=(1.0, None, 1.0), error_sds=(None, None, 0.4))),
    "fixed loadings": ModelSpec(
        indicators=IndicatorSpec(
            loadings=(0.9, -0.7), error_sds=(0.3, 0.4), has_intercepts=False, has_free_initial_state=True
        )
    ),
    "ordinal items": ModelSpec(
        indicators=IndicatorSpec(
            loadings=(1.0, 1.0),
            error_sds=(0.3, 0.4),
            scales=(ResponseScale(levels=(1.0, 2.0, 3.0)), ResponseScale(floor=0.0)),
            update_order=(1, 0),
        )
    ),
    "latent lags": ModelSpec(mean=MeanSpec(has_latent_lags=True), dependence=DependenceSpec(residual_z=0.3)),
    "observed lags": ModelSpec(measurement=MeasurementSpec(update_order=(1, 0), has_observed_lags=True)),
    "item means": ModelSpec(measurement=MeasurementSpec(has_item_means=True)),
    "edited priors": ModelSpec(custom_program=CustomProgram(has_bundled_priors=False, likelihood_change=None)),
    "edited likelihood": ModelSpec(custom_program=CustomProgram(has_bundled_priors=True, likelihood_change="edited")),
    "multilevel": ModelSpec(random_effects=RandomEffectsSpec()),
    "varying means": ModelSpec(
        mean=MeanSpec(time_varying=("mu2",)), random_effects=RandomEffectsSpec(names=("mu1", "trend1", "trend2"))
    ),
    "three variables": ModelSpec(
        mean=MeanSpec(lag_count=2),
        margins=MarginsSpec(by_state=(resolve_margins("normal", variable_count=3),)),
        dependence=DependenceSpec(vine_order=(2, 0, 1)),
        measurement=MeasurementSpec(scales=(ResponseScale(),) * 3),
    ),
    "pooled": ModelSpec(random_effects=RandomEffectsSpec(names=())),
    "centered": ModelSpec(random_effects=RandomEffectsSpec(names=("phi11", "z"), uses_sample_means=True)),
} | {
    f"{name} copula": ModelSpec(dependence=DependenceSpec(copula=CopulaSpec.from_argument(family)))
    for name, family in COPULAS.items()
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_decoding_returns_the_encoded_specification(spec):
    assert decode_spec(json.loads(json.dumps(encode_spec(spec)))) == spec


@pytest.mark.parametrize("part_name", [field.name for field in fields(ModelSpec)])
def test_the_cases_vary_every_field_so_that_a_field_missing_from_the_schema_is_detected(part_name):
    parts = [getattr(spec, part_name) for spec in SPECS.values() if is_dataclass(getattr(spec, part_name))]
    for field in fields(parts[0]):
        assert len({repr(getattr(part, field.name)) for part in parts}) > 1, field.name
