"""Temporal, contemporaneous and between-person networks, and tests of Granger causality."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dcvar.errors import DataError, make_choice_error, validate_integer
from dcvar.model.conditional import build_emission
from dcvar.model.effects import compute_unit_factors
from dcvar.model.emission import Emission
from dcvar.model.vine import compute_partial_correlation, select_pairs
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.columns import Quantities
from dcvar.results.contrast import compute_phase_means
from dcvar.results.fitted_model import FittedModel, make_rng, require_lags, require_sampled_rows, validate_fit
from dcvar.results.latent_labels import add_latent_column, mark_latent_variables
from dcvar.results.pairs import compute_equivalent_correlations
from dcvar.results.panel_members import select_person, select_population
from dcvar.results.quantiles import summarize_draws
from dcvar.results.random_effects import get_panel
from dcvar.results.states import get_transition_matrix
from dcvar.results.times import find_transition
from dcvar.results.trajectories import get_coefficients

NetworkType = Literal["temporal", "contemporaneous", "between"]


@dataclass(frozen=True, eq=False)
class Network:
    """The draws of every edge, on the standardised scale."""

    edges: list[tuple[int, int, int]]  # source, target and lag; an undirected edge has lag 0
    draws: np.ndarray  # (edge, draw)
    state: int | None = None  # from 1, if the network is that of one hidden state


def compute_network(
    fit: FittedModel,
    type: NetworkType = "temporal",
    probs: Sequence[float] = (0.025, 0.975),
    *,
    at: Any = None,
    state: int | None = None,
    person: Hashable = None,
    units: Units = "standardized",
) -> pd.DataFrame:
    """Summarise every edge of the temporal, contemporaneous or between-person network.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    type : {"temporal", "contemporaneous", "between"}, default "temporal"
        "temporal" gives the autoregressive and cross-lagged coefficients, and "contemporaneous" the partial
        correlations of the innovations. "between" gives the partial correlations of the people's means in a
        multilevel fit.
    probs : sequence of float, default (0.025, 0.975)
        The posterior quantiles.
    at : time label, optional
        The time of the network. By default, edges that vary over time are averaged over it.
    state : int, optional
        The hidden state, from 1. By default a network that switches has rows for each state or, with `at`,
        includes the uncertainty about the state at that time.
    person : hashable, optional
        The id of a person in a multilevel fit. By default the network is the population's.
    units : {"standardized", "data"}, default "standardized"
        The scale of the temporal edges.

    Returns
    -------
    pandas.DataFrame
        The columns `source`, `target`, `lag`, `mean`, `sd` and the quantiles, after `state` for a hidden state's
        network. An undirected edge has one row, with lag 0. If a variable is ordinal or censored, `is_latent`
        marks the edges of its latent value.
    """
    in_data_units, tables = is_in_data_units(units), []
    for network in build_networks(fit, type, at, state, person):
        draws = network.draws
        if in_data_units and type == "temporal":
            draws = draws * compute_unit_factors(fit.series, fit.spec.coefficients)[:, None]
        sources, targets, lags = np.transpose(network.edges)
        table = _label_edges(fit, network, sources, targets).assign(lag=lags, **summarize_draws(draws, probs))
        is_latent = np.array(mark_latent_variables(fit))
        tables.append(add_latent_column(table, fit, list(is_latent[sources] | is_latent[targets])))
    return pd.concat(tables, ignore_index=True)


def compute_granger_test(
    fit: FittedModel, *, at: Any = None, state: int | None = None, person: Hashable = None
) -> pd.DataFrame:
    """Test whether each variable's lags predict each other variable, given the lags of all the variables.

    The Wald statistic is computed from the posterior mean and covariance of the pair's cross-lagged
    coefficients, jointly over the lags. With weak priors it is the classical statistic.

    Parameters
    ----------
    fit : Fit
        A fitted model with at least one lag.
    at : time label, optional
        The time of the coefficients. By default, those that vary over time are averaged over it.
    state : int, optional
        The hidden state, from 1. By default coefficients that switch are tested in each state.
    person : hashable, optional
        The id of a person in a multilevel fit. By default the population's coefficients are tested.

    Returns
    -------
    pandas.DataFrame
        A row for each ordered pair, with the columns `source`, `target`, `statistic`, `df`, `p_value` and
        `p_adjusted`, after `state` for a hidden state's coefficients. `p_value` is the chi-squared tail
        probability, and `p_adjusted` is Holm's adjustment for the number of rows.
    """
    tables = []
    for network in build_networks(fit, "temporal", at, state, person):
        variable_count, lag_count = fit.spec.variable_count, fit.spec.lag_count
        phi = network.draws.reshape(lag_count, variable_count, variable_count, -1)
        sources, targets = np.transpose(list(permutations(range(variable_count), 2)))
        statistics = [_compute_wald_statistic(draws) for draws in phi[:, targets, sources].swapaxes(0, 1)]
        tables.append(_label_edges(fit, network, sources, targets).assign(statistic=statistics, df=lag_count))
    table = pd.concat(tables, ignore_index=True)
    p_values = chdtrc(table["df"].to_numpy(), table["statistic"].to_numpy())
    return table.assign(p_value=p_values, p_adjusted=_adjust_by_holm(p_values))


def build_networks(fit: FittedModel, type: str, at: Any, state: int | None, person: Hashable) -> list[Network]:
    """Return one network, or one for each hidden state. The arguments are those of `compute_network`."""
    validate_fit(fit)
    if type not in get_args(NetworkType):
        raise make_choice_error("network `type`", type, get_args(NetworkType))
    edges = [(first, second, 0) for first, second in fit.spec.pairs]
    if type == "between":
        if not (at is None and state is None and person is None):
            raise DataError('type="between" describes all the people and times; leave out `at`, `state` and `person`')
        return [Network(edges, _draw_between_correlations(fit))]

    quantities: Quantities = partial(compute_equivalent_correlations, partial=True)
    if type == "temporal":
        require_lags(fit, "the temporal network")
        edges = [(predictor, response, lag + 1) for lag, response, predictor in fit.spec.coefficients.values()]
        quantities = get_coefficients
    if person is not None:
        get_panel(fit)
    fit = select_population(fit) if person is None else select_person(fit, person)
    return [
        Network(edges, _average_edges(fit, _select_state(quantities, number), at), number)
        for number in _list_states(fit, quantities, at, state)
    ]


def _list_states(fit: FittedModel, quantities: Quantities, at: Any, state: int | None) -> Sequence[int | None]:
    """Return the states to report, from 1. None stands for whichever state is realised."""
    if state is not None:
        return [validate_integer(state, "`state`", 1, len(get_transition_matrix(fit)))]
    state_count = max(map(len, quantities(build_emission(fit, slice(0, 1)))))
    return range(1, state_count + 1) if state_count > 1 and at is None else [None]


def _select_state(quantities: Quantities, state: int | None) -> Quantities:
    if state is None:
        return quantities

    def compute_in_state(emission: Emission) -> list[np.ndarray]:
        return [values[state - 1 : state] if len(values) > 1 else values for values in quantities(emission)]

    return compute_in_state


def _average_edges(fit: FittedModel, quantities: Quantities, at: Any) -> np.ndarray:
    """Return (edge, draw) at the time `at`, or else averaged over the rows in the likelihood."""
    mask = fit.series.in_likelihood
    if at is not None:
        mask = np.arange(len(mask)) == find_transition(fit.series, at)
    initial_values = quantities(build_emission(fit, slice(0, 2)))
    if all(values.shape[:2] == (1, 1) for values in initial_values):
        return np.array(initial_values)[:, 0, 0]
    if at is None:
        require_sampled_rows(fit, "a network without `at`, which is an average over time,")
    draws = compute_phase_means(fit, quantities, mask[None])[:, 0]
    if np.isnan(draws).any():
        raise DataError(f"a covariate is missing at time {at}, so the dependence is unknown; choose another `at`")
    return draws


def _draw_between_correlations(fit: FittedModel) -> np.ndarray:
    """Return the partial correlations (pair, draw) of the means, in the population that the people are drawn from.

    The people are a sample, so their own correlations would give intervals that are far too narrow. Given each
    draw of their means, the population's covariance is drawn from its inverse Wishart posterior under Jeffreys' prior.
    """
    from scipy.stats import wishart

    panel, _ = get_panel(fit)
    assert fit.posterior.random_effects is not None
    deviations, variable_count = fit.posterior.random_effects.deviations, fit.spec.variable_count
    if not deviations.keys() >= set(fit.spec.mean_names):
        raise DataError('type="between" needs means that differ between people; fit with "mu" in `random`')
    person_count = len(np.unique(panel.unit_of_group))
    if person_count < variable_count + 2:
        raise DataError(
            f'type="between" needs at least {variable_count + 2} people for {variable_count} variables, and this fit '
            f"has {person_count}."
        )
    is_member = np.unique(panel.unit_of_group)[:, None] == panel.unit_of_group
    weights = is_member / is_member.sum(axis=1, keepdims=True)  # a person's conditions count equally
    means = np.array([weights @ deviations[name] for name in fit.spec.mean_names])
    centered = np.moveaxis(means - means.mean(axis=1, keepdims=True), -1, 0)  # (draw, variable, person)
    cholesky = np.linalg.cholesky(centered @ centered.mT)
    standard_precision = wishart(person_count - 1, np.eye(variable_count)).rvs(fit.n_draws, make_rng(fit))
    covariance = cholesky @ np.linalg.solve(standard_precision, cholesky.mT)
    return select_pairs(compute_partial_correlation(np.moveaxis(covariance, 0, -1)))


def _label_edges(fit: FittedModel, network: Network, sources: np.ndarray, targets: np.ndarray) -> pd.DataFrame:
    names = pd.Index(fit.series.names, tupleize_cols=False)
    table = pd.DataFrame({"source": names[sources], "target": names[targets]})
    if network.state is not None:
        table.insert(0, "state", network.state)
    return table


def _compute_wald_statistic(draws: np.ndarray) -> float:
    """Return the squared Mahalanobis distance of zero from `draws` (lag, draw), or NaN if they are degenerate."""
    mean = draws.mean(axis=-1)
    if np.linalg.matrix_rank(draws - draws[:, :1]) < len(draws):
        return np.nan
    return float(mean @ np.linalg.solve(np.atleast_2d(np.cov(draws)), mean))


def _adjust_by_holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    remaining_counts = np.arange(len(p_values), 0, -1)
    adjusted = np.maximum.accumulate(remaining_counts * p_values[order])
    return np.minimum(adjusted, 1)[np.argsort(order)]
