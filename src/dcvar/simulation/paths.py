"""Correlation trajectories to simulate from. A series of `n_time` rows has one value per transition, n_time - 1."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dcvar._keywords import define_keywords
from dcvar.errors import DataError, emit_warning, make_choice_error
from dcvar.simulation.arguments import Seed, make_generator, validate_length, validate_number
from dcvar.simulation.keyword_docs import KEYWORD_DOCS

Z_LIMIT = 5.0  # tanh(5) = 0.9999: a long walk must not reach a correlation of exactly 1


def _validate_correlation(name: str, value: Any) -> float:
    return validate_number(name, value, -1, 1)


def _list_transitions(n_time: int) -> np.ndarray:
    return np.arange(1, validate_length(n_time))


def _interpolate_logistic(start: float, end: float, log_odds: np.ndarray) -> np.ndarray:
    """The logistic function is written with tanh, which cannot overflow."""
    return start + (end - start) * (1 + np.tanh(log_odds / 2)) / 2


def _compute_step(transitions: np.ndarray, before: float, after: float, last_before: int, width: float) -> np.ndarray:
    if validate_number("transition_width", width, 0) == 0:
        return np.where(transitions <= last_before, before, after)
    return _interpolate_logistic(before, after, 10 * (transitions - last_before) / width)


def resolve_breakpoint(breakpoint: float, n_time: int) -> int:
    """Return the last transition before a step, from 1. A `breakpoint` up to 1 is a fraction of the trajectory."""
    transition_count = len(_list_transitions(n_time))
    last = max(transition_count - 1, 1)
    if validate_number("breakpoint", breakpoint, 0) <= 1:
        return min(max(round(float(breakpoint) * transition_count), 1), last)
    if not float(breakpoint).is_integer():
        raise DataError(f"a breakpoint is a fraction from 0 to 1 or a whole index, not {breakpoint!r}.")
    if breakpoint > last:
        emit_warning(
            f"breakpoint {breakpoint} leaves none of the {transition_count} transitions after it; using {last}."
        )
    return min(int(breakpoint), last)


@define_keywords(KEYWORD_DOCS)
def rho_constant(n_time: int, rho: float = 0.5) -> np.ndarray:
    """Return a constant correlation trajectory.

    Parameters
    ----------
    %(n_time)s
    rho : float, default 0.5
        The correlation.

    %(returns_trajectory)s
    """
    return np.full(len(_list_transitions(n_time)), _validate_correlation("rho", rho))


@define_keywords(KEYWORD_DOCS)
def rho_decreasing(
    n_time: int,
    rho_start: float = 0.7,
    rho_end: float = 0.3,
    midpoint: float | None = None,
    steepness: float = 0.05,
) -> np.ndarray:
    """Return a correlation trajectory with a logistic decrease.

    Parameters
    ----------
    %(n_time)s
    rho_start, rho_end : float, default 0.7 and 0.3
        The asymptotes of the curve.
    %(logistic)s

    %(returns_trajectory)s
    """
    transitions = _list_transitions(n_time)
    center = n_time / 2 if midpoint is None else validate_number("midpoint", midpoint)
    log_odds = validate_number("steepness", steepness) * (transitions - center)
    return _interpolate_logistic(
        _validate_correlation("rho_start", rho_start), _validate_correlation("rho_end", rho_end), log_odds
    )


@define_keywords(KEYWORD_DOCS)
def rho_increasing(
    n_time: int,
    rho_start: float = 0.3,
    rho_end: float = 0.7,
    midpoint: float | None = None,
    steepness: float = 0.05,
) -> np.ndarray:
    """Return a correlation trajectory with a logistic increase.

    Parameters
    ----------
    %(n_time)s
    rho_start, rho_end : float, default 0.3 and 0.7
        The asymptotes of the curve.
    %(logistic)s

    %(returns_trajectory)s
    """
    return rho_decreasing(n_time, rho_start, rho_end, midpoint, steepness)


@define_keywords(KEYWORD_DOCS)
def rho_random_walk(n_time: int, z_init: float = 0.5, sigma_omega: float = 0.05, seed: Seed = None) -> np.ndarray:
    """Return tanh of a Gaussian random walk, which is clipped to [-5, 5].

    Parameters
    ----------
    %(n_time)s
    z_init : float, default 0.5
        The value of atanh(rho) before the first step.
    sigma_omega : float, default 0.05
        The SD of the steps.
    %(seed)s

    %(returns_trajectory)s
    """
    steps = make_generator(seed).standard_normal(len(_list_transitions(n_time)))
    z = validate_number("z_init", z_init) + validate_number("sigma_omega", sigma_omega, 0) * steps.cumsum()
    return np.tanh(z.clip(-Z_LIMIT, Z_LIMIT))


@define_keywords(KEYWORD_DOCS)
def rho_step(
    n_time: int,
    rho_before: float = 0.7,
    rho_after: float = 0.3,
    breakpoint: float = 0.5,
    transition_width: float = 0,
) -> np.ndarray:
    """Return a correlation trajectory with one step.

    Parameters
    ----------
    %(n_time)s
    %(single_step)s
    %(transition_width)s

    %(returns_trajectory)s
    """
    before, after = _validate_correlation("rho_before", rho_before), _validate_correlation("rho_after", rho_after)
    return _compute_step(
        _list_transitions(n_time), before, after, resolve_breakpoint(breakpoint, n_time), transition_width
    )


@define_keywords(KEYWORD_DOCS)
def rho_double_step(
    n_time: int,
    rho_levels: Sequence[float] = (0.7, 0.3, 0.7),
    breakpoints: Sequence[float] = (1 / 3, 2 / 3),
    transition_width: float = 0,
) -> np.ndarray:
    """Return a correlation trajectory with two steps, as in a recovery and a relapse.

    Parameters
    ----------
    %(n_time)s
    %(double_step)s
    %(transition_width)s

    %(returns_trajectory)s
    """
    if np.shape(rho_levels) != (3,) or np.shape(breakpoints) != (2,):
        raise DataError(f"give 3 `rho_levels` and 2 `breakpoints`, not {rho_levels!r} and {breakpoints!r}.")
    transitions = _list_transitions(n_time)
    first, middle, last = (_validate_correlation("rho_levels", level) for level in rho_levels)
    early, late = (resolve_breakpoint(point, n_time) for point in breakpoints)
    if early >= late:
        raise DataError(
            f"`breakpoints` {breakpoints!r} fall on transitions {early} and {late} of {len(transitions)}; "
            "the first must come before the second."
        )
    return np.where(
        transitions <= (early + late) / 2,
        _compute_step(transitions, first, middle, early, transition_width),
        _compute_step(transitions, middle, last, late, transition_width),
    )


SCENARIOS: dict[str, Callable[..., np.ndarray]] = {
    "constant": rho_constant,
    "decreasing": rho_decreasing,
    "increasing": rho_increasing,
    "random_walk": rho_random_walk,
    "single_middle": rho_step,
    "large_change": partial(rho_step, rho_before=0.8, rho_after=0.2),
    "small_change": partial(rho_step, rho_before=0.6, rho_after=0.4),
    "increase": partial(rho_step, rho_before=0.3, rho_after=0.7),
    "double_relapse": rho_double_step,
}


def get_scenario_keywords(scenario: str) -> list[str]:
    """Return the keywords that a named scenario takes."""
    if not isinstance(scenario, str) or scenario not in SCENARIOS:
        raise make_choice_error("scenario", scenario, SCENARIOS)
    return list(inspect.signature(SCENARIOS[scenario]).parameters)[1:]


def build_scenario_paths(scenarios: Iterable[str], n_time: int, arguments: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return each scenario's trajectory, with the overrides that it takes. Some scenario must take each.

    The overrides are those of `arguments` that are a keyword of any scenario, and are not None.
    """
    all_keywords = {keyword for name in SCENARIOS for keyword in get_scenario_keywords(name)}
    overrides = {
        keyword: value for keyword, value in arguments.items() if keyword in all_keywords and value is not None
    }
    keywords_by_scenario = {name: get_scenario_keywords(name) for name in scenarios}
    accepted = [keyword for keywords in keywords_by_scenario.values() for keyword in keywords]
    for keyword in overrides:
        if keyword not in accepted:
            raise make_choice_error(f"option of {' or '.join(keywords_by_scenario)}:", keyword, accepted)
    return {
        name: SCENARIOS[name](n_time, **{keyword: overrides[keyword] for keyword in keywords if keyword in overrides})
        for name, keywords in keywords_by_scenario.items()
    }


@define_keywords(KEYWORD_DOCS)
def rho_scenario(
    scenario: str,
    n_time: int,
    *,
    rho: float | None = None,
    rho_start: float | None = None,
    rho_end: float | None = None,
    midpoint: float | None = None,
    steepness: float | None = None,
    z_init: float | None = None,
    sigma_omega: float | None = None,
    seed: Seed = None,
    rho_before: float | None = None,
    rho_after: float | None = None,
    breakpoint: float | None = None,
    rho_levels: Sequence[float] | None = None,
    breakpoints: Sequence[float] | None = None,
    transition_width: float | None = None,
) -> np.ndarray:
    """Return the correlation trajectory of a named scenario.

    Parameters
    ----------
    scenario : str
        "constant", "decreasing", "increasing" or "random_walk"; a single step: "single_middle" (0.7 to 0.3),
        "large_change" (0.8 to 0.2), "small_change" (0.6 to 0.4) or "increase" (0.3 to 0.7); or two steps:
        "double_relapse".
    %(n_time)s
    %(overrides)s

    %(returns_trajectory)s
    """
    return build_scenario_paths([scenario], n_time, locals())[scenario]
