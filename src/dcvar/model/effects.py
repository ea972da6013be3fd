"""Names of the scalar effects that can vary over time, between states or between people.

An effect is a mean ("mu1"), a VAR coefficient ("phi12"), a log scale ("scale1") or the copula's parameter on
the real line ("z"; with more than two variables, "z12" for a pair of vine positions). Random walks and random
effects are keyed by these names.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError, make_choice_error
from dcvar.model.vine import list_pairs

type Selector = bool | str | Iterable[Any]

DEPENDENCE = "z"


def format_mean_name(variable: int) -> str:
    return f"mu{variable + 1}"


def format_scale_name(variable: int) -> str:
    return f"scale{variable + 1}"


def format_coefficient_name(lag: int, response: int, predictor: int) -> str:
    """All three arguments are indices from 0, so `lag=0` is the preceding row."""
    name = f"phi{_join_indices(response, predictor)}"
    return f"{name}_lag{lag + 1}" if lag else name


def format_pair_name(first: int, second: int) -> str:
    """Return the name of the z of two vine positions, in a model of more than two variables."""
    return f"{DEPENDENCE}{_join_indices(first, second)}"


def _join_indices(first: int, second: int) -> str:
    separator = "_" if max(first, second) >= 9 else ""  # phi111 could be phi1_11 or phi11_1
    return f"{first + 1}{separator}{second + 1}"


def list_means(variable_count: int) -> tuple[str, ...]:
    return tuple(map(format_mean_name, range(variable_count)))


def list_scales(variable_count: int) -> tuple[str, ...]:
    return tuple(map(format_scale_name, range(variable_count)))


def list_trends(variable_count: int) -> tuple[str, ...]:
    """In a multilevel model, each person's deviation from the population's effect of the last mean covariate."""
    return tuple(f"trend{variable + 1}" for variable in range(variable_count))


def list_coefficients(variable_count: int, lag_count: int) -> dict[str, tuple[int, ...]]:
    """Return each coefficient's index in (lag, response, predictor), by name."""
    return {format_coefficient_name(*index): index for index in np.ndindex(lag_count, variable_count, variable_count)}


def list_pair_names(variable_count: int) -> tuple[str, ...]:
    if variable_count == 2:
        return (DEPENDENCE,)
    return tuple(format_pair_name(*pair) for pair in list_pairs(variable_count))


class Effect(NamedTuple):
    label: str  # as users name it
    group: str  # its SD between people is reported as tau_<group>, and has the prior tau_<group>_scale
    description: str  # a format string over the variables' names


def list_effects(variable_count: int, lag_count: int, vine_order: Sequence[int] = ()) -> dict[str, Effect]:
    """Return the means, coefficients, log scales and z, by name. `vine_order` affects only the descriptions."""
    effects = {name: Effect(name, "mu", f"mean of {{{d}}}") for d, name in enumerate(list_means(variable_count))}
    for name, (lag, response, predictor) in list_coefficients(variable_count, lag_count).items():
        lagged = f"{{{predictor}}} at lag {lag + 1}" if lag_count > 1 else f"lagged {{{predictor}}}"
        effects[name] = Effect(name, "phi", f"effect on {{{response}}} of {lagged}")
    for d, name in enumerate(list_scales(variable_count)):  # it acts on the log of the scale's excess over its floor
        effects[name] = Effect(f"sigma{d + 1}", "log_sigma", f"log scale of {{{d}}}")
    if variable_count == 2:
        return effects | {DEPENDENCE: Effect("rho", "z_rho", "atanh(rho)")}
    fields = [f"{{{variable}}}" for variable in vine_order or range(variable_count)]
    for i, j in list_pairs(variable_count):
        description = f"atanh(rho) of {fields[i]} and {fields[j]}" + (f" given {', '.join(fields[:i])}" if i else "")
        effects[format_pair_name(i, j)] = Effect(f"rho{_join_indices(i, j)}", "z_rho", description)
    return effects


def list_random_effects(variable_count: int, lag_count: int, vine_order: Sequence[int] = ()) -> dict[str, Effect]:
    """Return `list_effects`, followed by the trends."""
    trends = {name: Effect(name, "trend", f"trend of {{{d}}}") for d, name in enumerate(list_trends(variable_count))}
    return list_effects(variable_count, lag_count, vine_order) | trends


# The effects of a bivariate VAR(1).
MEANS, SCALES, TRENDS = list_means(2), list_scales(2), list_trends(2)
COEFFICIENTS = list_coefficients(2, 1)
EFFECTS, RANDOM_EFFECTS = list_effects(2, 1), list_random_effects(2, 1)


def list_coefficient_selectors(variable_count: int, lag_count: int) -> dict[str, tuple[str, ...]]:
    """Return the coefficients that each selector stands for. "ar" and "cross" include every lag."""
    coefficients = list_coefficients(variable_count, lag_count)
    autoregressive = tuple(name for name, (_, response, predictor) in coefficients.items() if response == predictor)
    cross_lagged = tuple(name for name in coefficients if name not in autoregressive)
    return {
        "phi": tuple(coefficients),
        "ar": autoregressive,
        **dict.fromkeys(("cross", "crosslag", "cl"), cross_lagged),
        **{name: (name,) for name in coefficients},
    }


def select_coefficients(selector: Selector, variable_count: int = 2, lag_count: int = 1) -> tuple[str, ...]:
    """Return the coefficients that True, False, a name, a list of names or a mask of 0s and 1s selects."""
    coefficients = tuple(list_coefficients(variable_count, lag_count))
    is_boolean = isinstance(selector, bool | np.bool_)
    if is_boolean and not selector:
        return ()
    if not coefficients:
        raise DataError("a model with lags=0 has no VAR coefficient that could vary; raise `lags`, or select none")
    if is_boolean:
        return coefficients
    tokens = _to_list(selector)
    is_mask = len(tokens) == len(coefficients) and all(
        not isinstance(token, str) and token in (0, 1) for token in tokens
    )
    if is_mask:
        tokens = [name for name, is_selected in zip(coefficients, tokens, strict=True) if is_selected]
    if not tokens:
        raise DataError("`tv_phi` chooses no coefficient; pass False to keep them all fixed")
    selectors = list_coefficient_selectors(variable_count, lag_count)
    return _expand_selectors(tokens, selectors, coefficients, "choice of coefficients")


def select_random_effects(selector: Selector, variable_count: int = 2, lag_count: int = 1) -> tuple[str, ...]:
    """Return the effects that True, False, a name or a list of names selects. "rho" selects every pair."""
    effects, pair_names = list_effects(variable_count, lag_count), list_pair_names(variable_count)
    if isinstance(selector, bool | np.bool_):
        return tuple(effects) if selector else ()
    selectors = {
        "mu": list_means(variable_count),
        **list_coefficient_selectors(variable_count, lag_count),
        "sigma": list_scales(variable_count),
        **{effect.label: (name,) for name, effect in effects.items() if name not in pair_names},
        "rho": pair_names,
    }
    return _expand_selectors(_to_list(selector), selectors, effects, "choice for `random`")


def select_switching(switch: Selector, variable_count: int = 2, lag_count: int = 1) -> tuple[str, ...]:
    """Return what switches beside the dependence: any of "mu", the coefficients' names and "sigma"."""
    if switch is True:
        return "mu", *list_coefficients(variable_count, lag_count), "sigma"
    tokens, coefficient_selectors = _to_list(switch), list_coefficient_selectors(variable_count, lag_count)
    choices = ("rho", "mu", "sigma", "margins", *coefficient_selectors)
    for token in tokens:
        if token not in choices:
            raise make_choice_error("`switch` choice", token, choices)
    if "rho" not in tokens:
        raise DataError(f"the dependence always switches, so `switch` must include it: {['rho', *tokens]}")

    selected = ["mu"] if "mu" in tokens else []
    if coefficient_tokens := [token for token in tokens if token in coefficient_selectors]:
        selected += select_coefficients(coefficient_tokens, variable_count, lag_count)
    if "sigma" in tokens or "margins" in tokens:
        selected.append("sigma")
    return tuple(selected)


def compute_scale_ratios(series: TimeSeriesData) -> np.ndarray:
    """Return the factors (response, predictor) that convert standardised coefficients to the data's units."""
    return series.scale[:, None] / series.scale


def compute_unit_factors(series: TimeSeriesData, names: Iterable[str]) -> np.ndarray:
    """Return the factors that convert a difference in each named effect to the data's units."""
    ratios, variable_count = compute_scale_ratios(series), len(series.names)
    factors = dict(zip(list_means(variable_count), series.scale, strict=True))
    factors |= dict(zip(list_trends(variable_count), series.scale, strict=True))
    factors |= {name: ratios[index[1:]] for name, index in list_coefficients(variable_count, series.lag_count).items()}
    return np.array([factors.get(name, 1.0) for name in names])


def compute_step_factors(series: TimeSeriesData, names: Iterable[str]) -> np.ndarray:
    """Return the factors that convert each named trend from per SD of time to per step. Other effects have 1."""
    trends = list_trends(len(series.names))
    return np.array([1 / series.mean_covariates.scale[-1] if name in trends else 1.0 for name in names])


def _to_list(selector: Any) -> list[Any]:
    return list(selector) if isinstance(selector, Iterable) and not isinstance(selector, str) else [selector]


def _expand_selectors(
    tokens: list[Any], selectors: dict[str, tuple[str, ...]], names: Iterable[str], description: str
) -> tuple[str, ...]:
    for token in tokens:
        if not isinstance(token, str) or token not in selectors:
            raise make_choice_error(description, token, selectors)
    selected = {name for token in tokens for name in selectors[token]}
    return tuple(name for name in names if name in selected)
