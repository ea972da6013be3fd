"""Label the quantities that describe the latent value behind an ordinal or censored response."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from dcvar.model.posterior import ModelDraws
from dcvar.model.reporting import build_parameters
from dcvar.results.pairs import join_names


def mark_latent_variables(model: ModelDraws) -> list[bool]:
    """Return whether each variable enters the VAR through a latent value, as an outcome and as a lag."""
    measurement = model.spec.measurement
    return [scale.kind != "continuous" and not measurement.has_observed_lags for scale in measurement.scales]


def label_variables(model: ModelDraws) -> tuple[Hashable, ...]:
    """Return each variable's name, such as "sad", or "latent sad" if it is ordinal or censored."""
    pairs = zip(model.series.names, mark_latent_variables(model), strict=True)
    return tuple(f"latent {name}" if is_latent else name for name, is_latent in pairs)


def describe_latent_variables(model: ModelDraws) -> list[str]:
    """Return the printed fit's line on which quantities are latent, if any are."""
    measurement = model.spec.measurement
    pairs = zip(model.series.names, measurement.scales, strict=True)
    latent_names = [name for name, scale in pairs if scale.kind != "continuous"]
    if not latent_names:
        return []
    names = join_names(latent_names)
    if measurement.has_observed_lags:
        return [f"Latent: the means, scales and correlations of {names}. The lags are the observed responses."]
    return [f"Latent: the means, coefficients, scales and correlations of {names} are those of the underlying values."]


def describe_parameters(model: ModelDraws) -> dict[str, list[str]]:
    """Return the meaning of each element of each reported parameter, with "latent" where that applies."""
    labelled = ModelDraws(model.spec, replace(model.series, names=label_variables(model)), model.posterior)
    meanings = {name: parameter.describe_elements() for name, parameter in build_parameters(labelled).items()}
    # The copula is then Gaussian. With more than two variables, each meaning already names its pair.
    if any(mark_latent_variables(model)) and model.spec.variable_count == 2:
        for name in meanings.keys() & {"rho", "rho_state", "z_rho", "z_rho_init", "beta_0", "beta", "sigma_omega"}:
            meanings[name] = [f"{meaning} (latent)" for meaning in meanings[name]]
    return meanings


def mark_latent_parameters(model: ModelDraws) -> dict[str, list[bool]]:
    """Return whether each element of each reported parameter involves a latent value."""
    labelled_meanings = describe_parameters(model)
    return {
        name: [plain != labelled for plain, labelled in zip(parameter.describe_elements(), meanings, strict=True)]
        for (name, parameter), meanings in zip(build_parameters(model).items(), labelled_meanings.values(), strict=True)
    }


def is_latent_effect(model: ModelDraws, name: str) -> bool:
    """Return whether the random effect `name` involves a latent value."""
    spec = model.spec
    if name in spec.pair_names:
        is_latent = mark_latent_variables(model)
        return any(is_latent[variable] for variable in spec.pairs[spec.pair_names.index(name)])
    template = spec.effects[name].description
    return template.format(*label_variables(model)) != template.format(*model.series.names)


def add_latent_column(table: pd.DataFrame, model: ModelDraws, is_latent: bool | Sequence[bool]) -> pd.DataFrame:
    """Return `table` with the last column `is_latent`, if the model has an ordinal or censored variable."""
    return table.assign(is_latent=is_latent) if any(mark_latent_variables(model)) else table
