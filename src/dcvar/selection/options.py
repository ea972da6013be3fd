"""The keywords that all fitters share, validated and grouped by the step that uses them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from dcvar.backend.config import SamplerConfig, SamplerOptions
from dcvar.data import SeriesOptions
from dcvar.data.series_reader import count_variables
from dcvar.data.table import as_names
from dcvar.data.time_series import MAX_LAGS
from dcvar.errors import DataError, make_choice_error, validate_boolean, validate_integer
from dcvar.model.copula import CopulaSpec
from dcvar.model.effects import select_coefficients
from dcvar.model.priors import Priors, validate_priors

# What auto=False substitutes for "auto": the model of the R package. A choice that keeps this value adds no note to
# the printed fit, and one that departs from it adds a note that names the keyword.
_R_VALUES = {
    "tv_mu": False,
    "seasonal": False,
    "tv_sigma": False,
    "measurement": "continuous",
    "margins": "normal",
    "copula": "gaussian",
}

_CHOICES = {
    "tv_mu": (True, False, "trend", "auto"),
    "seasonal": (True, False, "auto"),
    "tv_sigma": (True, False, "mean_reverting", "auto"),
}


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    variable_names: tuple[Hashable, ...] | None  # None if the table implies them
    variable_count: int
    lag_count: int
    data: dict[str, Any]  # the keywords of `read_series`
    sampler: dict[str, Any]  # the settings of the sampler that are not left to the model's defaults
    auto: bool  # if False, the options of `_R_VALUES` have already been resolved
    margins: Any  # "normal" if they are automatic
    has_automatic_margins: bool
    skew_direction: Any
    tv_sigma: bool | Literal["mean_reverting", "auto"]
    include_mean: bool
    tv_mu: bool | Literal["trend", "auto"]
    seasonal: bool | Literal["auto"]
    tv_sigma_k: float
    time_varying_coefficients: tuple[str, ...]
    copula: CopulaSpec  # Gaussian if it is automatic
    has_automatic_copula: bool
    measurement: Any
    limits: Any
    priors: Priors

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Select from a fitter's `arguments`, by name. Those that need no data are validated here."""
        if not (auto := validate_boolean(arguments["auto"], "auto")):
            arguments = _substitute_r_values(arguments)
        for keyword, choices in _CHOICES.items():
            if not np.isscalar(value := arguments[keyword]) or value not in choices:
                raise make_choice_error(f"`{keyword}`", value, choices)
        if arguments["tv_sigma_k"] is None:
            raise DataError("`tv_sigma_k` must be a positive number, not None.")
        sampler = {name: arguments[name] for name in SamplerOptions.__annotations__ if arguments[name] is not None}
        SamplerConfig(**sampler)
        margins, copula = arguments["margins"], arguments["copula"]
        names = None if arguments.get("vars") is None else as_names(arguments["vars"])
        variable_count, lag_count = (
            count_variables(names),
            validate_integer(arguments["lags"], "lags", 0, MAX_LAGS),
        )
        return cls(
            variable_names=names,
            variable_count=variable_count,
            lag_count=lag_count,
            data={name: arguments[name] for name in SeriesOptions.__annotations__},
            sampler=sampler,
            auto=auto,
            margins=_R_VALUES["margins"] if is_automatic(margins) else margins,
            has_automatic_margins=is_automatic(margins),
            skew_direction=arguments["skew_direction"],
            tv_sigma=arguments["tv_sigma"],
            include_mean=validate_boolean(arguments["include_mean"], "include_mean"),
            tv_mu=arguments["tv_mu"],
            seasonal=arguments["seasonal"],
            tv_sigma_k=arguments["tv_sigma_k"],
            time_varying_coefficients=select_coefficients(arguments.get("tv_phi", False), variable_count, lag_count),
            copula=CopulaSpec() if is_automatic(copula) else CopulaSpec.from_argument(copula),
            has_automatic_copula=is_automatic(copula),
            measurement=arguments["measurement"],
            limits=arguments["limits"],
            priors=validate_priors(arguments["priors"]),
        )


def is_automatic(argument: Any) -> bool:
    """Whether `argument`, which may be of any type, is "auto"."""
    return isinstance(argument, str) and argument == "auto"


def _substitute_r_values(arguments: Mapping[str, Any]) -> dict[str, Any]:
    r_values = {name: value for name, value in _R_VALUES.items() if is_automatic(arguments[name])}
    if arguments["limits"] is not None:  # explicit limits request an ordinal or censored measurement
        r_values.pop("measurement", None)
    return {**arguments, **r_values}
