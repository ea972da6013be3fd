"""Format 2 of the model specification: JSON in the user's terms, independent of the classes' names."""

from dataclasses import asdict
from typing import Any

from dcvar.copulas import Family
from dcvar.margins import FAMILIES, Margin
from dcvar.measurement.scale import ResponseScale
from dcvar.model.copula import CopulaSpec
from dcvar.model.priors import Priors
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
from dcvar.model.support import validate_support

type Document = dict[str, Any]


def encode_spec(spec: ModelSpec) -> Document:
    dependence, indicators, random_effects = spec.dependence, spec.indicators, spec.random_effects
    document: Document = {
        "mean": {
            "lags": spec.mean.lag_count,
            "time_varying": spec.mean.time_varying,
            "switching": spec.mean.switching,
            "include_mean": spec.mean.has_intercept,
            "latent_lags": spec.mean.has_latent_lags,
        },
        "margins": {
            "by_state": [[_encode_margin(margin) for margin in state] for state in spec.margins.by_state],
            "time_varying_scales": spec.margins.is_time_varying,
            "mean_reverting_scales": spec.margins.is_mean_reverting,
        },
        "dependence": {
            "copula": _encode_copula(dependence.copula.family),
            "random_walk": dependence.has_random_walk,
            "covariates": dependence.has_covariates,
            "zero_init_eta": dependence.walk_starts_late,
            "states": dependence.state_count,
            "residual_z": dependence.residual_z,
            "vine_order": dependence.vine_order,
        },
        "measurement": list(map(_encode_scale, spec.measurement.scales)),
        "update_order": spec.measurement.update_order,
        "observed_lags": spec.measurement.has_observed_lags,
        "item_means": spec.measurement.has_item_means,
        "priors": asdict(spec.priors),  # its fields are public keywords
    }
    if indicators:
        document["indicators"] = {
            "loadings": indicators.loadings,
            "sigma_e": indicators.error_sds,
            "intercepts": indicators.has_intercepts,
            "free_initial_state": indicators.has_free_initial_state,
            "measurement": list(map(_encode_scale, indicators.scales)),
            "update_order": indicators.update_order,
        }
    if random_effects:
        document["random_effects"] = {
            "effects": random_effects.names,
            "center": random_effects.uses_sample_means,
        }
    if program := spec.custom_program:
        document["custom_program"] = {
            "bundled_priors": program.has_bundled_priors,
            "likelihood_change": program.likelihood_change,
        }
    return document


def decode_spec(document: Document) -> ModelSpec:
    mean, margins, dependence = document["mean"], document["margins"], document["dependence"]
    indicators = random_effects = custom_program = None
    if edits := document.get("custom_program"):
        custom_program = CustomProgram(
            has_bundled_priors=edits["bundled_priors"], likelihood_change=edits["likelihood_change"]
        )
    if items := document.get("indicators"):
        indicators = IndicatorSpec(
            loadings=tuple(items["loadings"]),
            error_sds=tuple(items["sigma_e"]),
            has_intercepts=items["intercepts"],
            has_free_initial_state=items["free_initial_state"],
            scales=tuple(map(_decode_scale, items["measurement"])),
            update_order=tuple(items["update_order"]),
        )
    if effects := document.get("random_effects"):
        random_effects = RandomEffectsSpec(names=tuple(effects["effects"]), uses_sample_means=effects["center"])
    spec = ModelSpec(
        mean=MeanSpec(
            lag_count=mean["lags"],
            time_varying=tuple(mean["time_varying"]),
            switching=tuple(mean["switching"]),
            has_intercept=mean["include_mean"],
            has_latent_lags=mean["latent_lags"],
        ),
        margins=MarginsSpec(
            by_state=tuple(tuple(map(_decode_margin, state)) for state in margins["by_state"]),
            is_time_varying=margins["time_varying_scales"],
            is_mean_reverting=margins["mean_reverting_scales"],
        ),
        dependence=DependenceSpec(
            copula=CopulaSpec.from_argument(_decode_copula(dependence["copula"])),
            has_random_walk=dependence["random_walk"],
            has_covariates=dependence["covariates"],
            walk_starts_late=dependence["zero_init_eta"],
            state_count=dependence["states"],
            residual_z=dependence["residual_z"],
            vine_order=tuple(dependence["vine_order"]),
        ),
        measurement=MeasurementSpec(
            scales=tuple(map(_decode_scale, document["measurement"])),
            update_order=tuple(document["update_order"]),
            has_observed_lags=document["observed_lags"],
            has_item_means=document["item_means"],
        ),
        indicators=indicators,
        random_effects=random_effects,
        custom_program=custom_program,
        priors=Priors(**document["priors"]),
    )
    validate_support(spec)
    return spec


def _encode_scale(scale: ResponseScale) -> Document:
    return {"levels": scale.levels, "floor": scale.floor, "ceiling": scale.ceiling}


def _decode_scale(document: Document) -> ResponseScale:
    return ResponseScale(levels=tuple(document["levels"]), floor=document["floor"], ceiling=document["ceiling"])


def _encode_margin(margin: Margin) -> Document:
    return {"family": margin.name, "skew_direction": margin.direction, "bound_sharpness": margin.barrier}


def _decode_margin(document: Document) -> Margin:
    if document["family"] not in FAMILIES:
        raise ValueError(f"unknown margin {document['family']!r}")
    return Margin(document["family"], document["skew_direction"], document["bound_sharpness"])


def _encode_copula(family: Family) -> Document:
    return {
        "family": family.name,
        "kappa": family.kappa,
        "fold": family.fold,
        "mirror": family.mirror,
        "rotation": family.rotation,
        "transpose": family.transpose,
        "fixed": dict(family.fixed),
    }


def _decode_copula(document: Document) -> Family:
    return Family(
        name=document["family"],
        kappa=None if document["kappa"] is None else tuple(document["kappa"]),
        fold=document["fold"],
        mirror=document["mirror"],
        rotation=document["rotation"],
        transpose=document["transpose"],
        fixed=tuple(document["fixed"].items()),
    )
