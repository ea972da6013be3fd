"""Impulse responses: the effect of a shock to one variable on each variable over time."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from dcvar.errors import DataError, make_choice_error, validate_integer
from dcvar.inference.simulate import compute_other_score
from dcvar.model.conditional import build_emission
from dcvar.model.emission import Emission
from dcvar.model.rosenblatt import compute_shocked_scores
from dcvar.model.support import require_bundled_likelihood
from dcvar.model.var import compute_locations
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.latent_labels import add_latent_column, mark_latent_variables
from dcvar.results.pairs import select_pair_emission
from dcvar.results.panel_members import select_population
from dcvar.results.quantiles import PATH_PROBS, summarize_draws
from dcvar.results.times import find_transition

Shock = Literal["generalized", "orthogonal", "isolated"]

_MAX_STEPS = 1000
_MAX_SIZE = 6
# The Gauss-Hermite rule for another innovation's conditional mean. Its nodes lie along the axis of transitions.
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
_NODES = _POINTS[:, None]


def impulse_response(
    fit: FittedModel,
    h: int = 10,
    probs: Sequence[float] = PATH_PROBS,
    *,
    shock: Shock = "generalized",
    size: float = 1.0,
    at: Any = None,
    units: Units = "data",
) -> pd.DataFrame:
    """Compute the expected response of each variable, 0 to `h` steps after a shock to each variable.

    Parameters
    ----------
    fit : Fit
        A fitted model. For a multilevel fit, the responses are at the population level.
    h : int, default 10
        The number of steps after the shock.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    shock : {"generalized", "orthogonal", "isolated"}, default "generalized"
        How each other innovation responds at step 0. It takes its conditional mean under the copula
        ("generalized"), responds only to shocks to the variables before it in `vars` ("orthogonal", as with a
        Cholesky factor), or stays at its mean ("isolated").
    size : float, default 1.0
        The normal score of the shocked innovation. With a normal margin, this is a number of SDs.
    at : time label, optional
        The time at whose values the time-varying parameters are held. By default the last.
    units : {"data", "standardized"}, default "data"
        The scale of the responses.

    Returns
    -------
    pandas.DataFrame
        The columns `step`, `impulse`, `response`, `mean`, `sd` and the quantiles. A hidden Markov model has
        rows for each `state`, which is held fixed over the steps. If a step has a duration, `elapsed` is the time
        since the shock and `time_unit` its unit, such as "hours". If a variable is ordinal or censored,
        `is_latent` marks the responses of its latent value.
    """
    validate_fit(fit)
    require_bundled_likelihood(fit.spec)
    validate_integer(h, "`h`", 0, _MAX_STEPS)
    if not isinstance(size, Real) or not abs(size) <= _MAX_SIZE:
        raise DataError(f"`size` is a normal score, and must lie within {_MAX_SIZE} of zero, not {size!r}")
    if shock not in get_args(Shock):
        raise make_choice_error("`shock`", shock, get_args(Shock))
    fit = select_population(fit)
    series, variable_count, state_count = fit.series, fit.spec.variable_count, fit.spec.dependence.state_count
    unit_factors = series.scale if is_in_data_units(units) else np.ones(variable_count)
    transition = find_transition(series, at)
    emission = build_emission(fit, slice(transition, transition + 1))
    if np.isnan(emission.z).any():
        raise DataError(f"a covariate is missing at time {at}, so the dependence is unknown; choose another `at`")

    step_count, tables = h + 1, []
    for impulse, impulse_name in enumerate(series.names):
        deviations = _compute_impact(emission, impulse, shock, float(size))
        responses = np.empty((step_count, variable_count, state_count, 1, fit.n_draws))
        lags: list[Any] = [[0] * variable_count] * len(emission.phi)
        for step in range(step_count):
            for variable, deviation in enumerate(deviations):
                responses[step, variable] = deviation
            lags = [deviations, *lags[:-1]]
            deviations = compute_locations([0] * variable_count, emission.phi, lags)
        for response, state in np.ndindex(variable_count, state_count):
            keys = {"impulse": [impulse_name] * step_count, "response": [series.names[response]] * step_count}
            if state_count > 1:
                keys["state"] = [state + 1] * step_count
            columns = summarize_draws(unit_factors[response] * responses[:, response, state, 0], probs)
            table = pd.DataFrame({"step": np.arange(step_count)} | keys | columns)
            tables.append(add_latent_column(table, fit, mark_latent_variables(fit)[response]))
    table = pd.concat(tables, ignore_index=True)
    if duration := series.grid.step_duration:
        return table.assign(elapsed=table["step"] * duration.length, time_unit=duration.unit)
    return table


def _compute_impact(emission: Emission, impulse: int, shock: Shock, size: float) -> list[np.ndarray]:
    """Return each innovation's expected deviation from its mean, given a shock to the variable `impulse`."""
    score, variable_count = np.full((1, 1, 1), size), emission.variable_count
    if shock == "orthogonal" and impulse > 0:
        return _compute_orthogonal_impact(emission, impulse, score)
    means = emission.compute_innovation_means()
    impacts = [np.zeros((1, 1, 1))] * variable_count
    impacts[impulse] = _invert_score(emission, impulse, score) - means[impulse]
    if shock == "isolated":
        return impacts
    for other in set(range(variable_count)) - {impulse}:
        pair = (min(impulse, other), max(impulse, other))
        scores = compute_other_score(select_pair_emission(emission, pair), pair.index(impulse), score, _NODES)
        impacts[other] = _integrate_nodes(_invert_score(emission, other, scores)) - means[other]
    return impacts


def _compute_orthogonal_impact(emission: Emission, impulse: int, score: np.ndarray) -> list[np.ndarray]:
    """The earlier scores stay at zero, and the shock is to this variable's conditional score, from a baseline of 0."""
    zero = np.zeros((1, 1, 1))

    def compute_innovations(conditional_score: np.ndarray) -> list[np.ndarray]:
        if emission.variable_count == 2:
            return [_invert_score(emission, 1, compute_other_score(emission, 0, zero, conditional_score))]
        own_score, *later_scores = compute_shocked_scores(emission, impulse, conditional_score, _NODES)
        later = [_invert_score(emission, index, scores) for index, scores in enumerate(later_scores, impulse + 1)]
        return [_invert_score(emission, impulse, own_score), *map(_integrate_nodes, later)]

    return [zero] * impulse + list(map(np.subtract, compute_innovations(score), compute_innovations(zero), strict=True))


def _invert_score(emission: Emission, variable: int, score: np.ndarray) -> np.ndarray:
    return emission.margins[variable].from_score(score, emission.scales[variable], emission.shapes[variable])


def _integrate_nodes(values: np.ndarray) -> np.ndarray:
    """Reduce (state, node, draw) to (state, 1, draw)."""
    return (_WEIGHTS / _WEIGHTS.sum() @ values)[:, None]
