"""The hidden states of a regime-switching fit."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dcvar.errors import DataError
from dcvar.inference.block import Block
from dcvar.inference.blocks import iter_blocks
from dcvar.inference.hmm import HiddenMarkovChain, draw_states
from dcvar.inference.state_labels import build_state_features, compute_separations
from dcvar.model.description import describe_model
from dcvar.model.effects import compute_scale_ratios
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.columns import Columns, collect_fit_columns, get_transition_labels
from dcvar.results.fitted_model import FittedModel, select_fit_draws, validate_fit
from dcvar.results.pairs import PAIR_COLUMNS, build_pair_index, compute_pair_parameters, convert_vine_z

_MIN_VISIT_COUNT = 3
_MIN_SEPARATION = 1.6  # two identical states that are sorted in each draw have a separation of about 1


@dataclass(frozen=True, eq=False)
class HmmStates:
    """The hidden states, numbered from 1. Tables over time have a row for each input row after the first.

    Attributes
    ----------
    gamma : pandas.DataFrame
        The smoothed probability of each state, given all the data.
    filtered : pandas.DataFrame
        The probability of each state given the rows up to that time. The parameters come from all the data.
    viterbi : pandas.Series
        The most probable state sequence, under the posterior means of the log probabilities.
    rho_state : pandas.DataFrame
        The `mean` of each state's copula parameter, and the `lower` and `upper` ends of its 95% credible interval.
        With more than two variables it has a row for each `state`, `variable_1` and `variable_2`.
    A : pandas.DataFrame
        The posterior mean of the transition matrix, from the row's state to the column's.
    durations : pandas.DataFrame
        The `median`, `lower` and `upper` (95%) of each state's expected duration in steps, whose posterior
        mean can be infinite.
    rho_hmm : pandas.Series or pandas.DataFrame
        The posterior mean of the copula parameter at each time; with more than two variables, a column for each pair.
    """

    gamma: pd.DataFrame
    filtered: pd.DataFrame
    viterbi: pd.Series
    rho_state: pd.DataFrame
    A: pd.DataFrame
    durations: pd.DataFrame
    rho_hmm: pd.Series | pd.DataFrame

    def __repr__(self) -> str:
        tables: dict[Hashable, pd.DataFrame] = {
            "expected duration": self.durations,
            "share of time": self.gamma.mean().to_frame(""),
        }
        sections = [f"Transition matrix\n{self.A.round(3)}"]
        if isinstance(self.rho_hmm, pd.Series):
            tables = {self.rho_hmm.name: self.rho_state} | tables
        else:
            sections.append(f"Correlations\n{self.rho_state.round(3)}")
        return "\n\n".join([str(pd.concat(tables, axis=1).round(3)), *sections])


@dataclass(frozen=True, eq=False)
class HmmStateParams:
    """The posterior means of each hidden state's parameters.

    Attributes
    ----------
    families : pandas.DataFrame
        The name of each margin, by state and variable.
    rho_state : pandas.Series
        The copula parameter of each state; with more than two variables, of each state and pair.
    mu : pandas.DataFrame
        The means, by state and variable.
    Phi : numpy.ndarray
        The autoregressive and cross-lagged coefficients, with shape (state, outcome, predictor). Unless the model
        has one lag, a lag axis follows the state.
    scales : pandas.DataFrame
        The margins' scales and shapes, with the columns `state`, `variable`, `dimension`, `family`,
        `parameter` and `mean`.
    """

    families: pd.DataFrame
    rho_state: pd.Series
    mu: pd.DataFrame
    Phi: np.ndarray
    scales: pd.DataFrame


def get_transition_matrix(fit: FittedModel) -> np.ndarray:
    if fit.posterior.transition_matrix is None:
        raise DataError(f"this fit has {describe_model(fit.spec)} and no hidden states; fit dcvar_hmm")
    return fit.posterior.transition_matrix


def hmm_states(fit: FittedModel) -> HmmStates:
    """Summarise the hidden states of a Markov-switching fit.

    Parameters
    ----------
    fit : Fit
        A fit of `dcvar_hmm`.

    Returns
    -------
    HmmStates
        The state probabilities, the Viterbi path, the transition matrix, and each state's dependence and duration.
    """
    validate_fit(fit)
    dependence, transition_matrix = fit.spec.dependence, get_transition_matrix(fit)
    states = pd.RangeIndex(1, dependence.state_count + 1, name="state")
    times = pd.Index(get_transition_labels(fit.series)["time"])

    def summarize_block(block: Block) -> Columns:
        parameters = compute_pair_parameters(block.emission)
        return {
            "gamma": block.weights.mean(-1).T,
            "parameter": np.column_stack([block.compute_expectation(values).mean(-1) for values in parameters]),
            "log_emission": np.maximum(block.state_log_density, -1e100).mean(-1).T,
        }

    smoothed = collect_fit_columns(fit, summarize_block)
    filtered = collect_fit_columns(fit, lambda block: {"probabilities": block.weights.mean(-1).T}, "filtered")
    viterbi_path = HiddenMarkovChain(fit).find_viterbi_path(smoothed["log_emission"].T * fit.series.in_likelihood)
    parameter_index, parameter_draws = _compute_state_dependence(fit)
    lower, upper = np.quantile(parameter_draws, [0.025, 0.975], axis=-1)
    is_off_diagonal = ~np.eye(dependence.state_count, dtype=bool)
    exit_probabilities = transition_matrix.sum(axis=1, where=is_off_diagonal[:, :, None])
    durations = 1 / np.quantile(exit_probabilities, [0.5, 0.975, 0.025], axis=-1).T
    rho_hmm: pd.Series | pd.DataFrame = pd.DataFrame(smoothed["parameter"], times, build_pair_index(fit.series.names))
    if fit.spec.variable_count == 2:
        rho_hmm = pd.Series(smoothed["parameter"][:, 0], times, name=dependence.copula.parameter_name)
    return HmmStates(
        gamma=pd.DataFrame(smoothed["gamma"], times, states),
        filtered=pd.DataFrame(filtered["probabilities"], times, states),
        viterbi=pd.Series(viterbi_path + 1, times, name="state"),
        rho_state=pd.DataFrame({"mean": parameter_draws.mean(-1), "lower": lower, "upper": upper}, parameter_index),
        A=pd.DataFrame(transition_matrix.mean(-1), states.rename("from"), states.rename("to")),
        durations=pd.DataFrame(durations, states, ["median", "lower", "upper"]),
        rho_hmm=rho_hmm,
    )


def _compute_state_dependence(fit: FittedModel) -> tuple[pd.Index, np.ndarray]:
    """Return the labels and the draws (state * pair, draw) of the copula's parameter in each state."""
    draws = convert_vine_z(fit.spec, fit.posterior.pair_z).swapaxes(0, 1)
    index: pd.Index = pd.RangeIndex(1, len(draws) + 1, name="state")
    if fit.spec.variable_count > 2:
        keys = [(state, *pair) for state in index for pair in build_pair_index(fit.series.names)]
        index = pd.MultiIndex.from_tuples(keys, names=("state", *PAIR_COLUMNS))
    return index, draws.reshape(len(index), -1)


def hmm_state_params(fit: FittedModel, *, units: Units = "standardized") -> HmmStateParams:
    """Compute the posterior means of each hidden state's parameters. A shared parameter is repeated.

    Parameters
    ----------
    fit : Fit
        A fit of `dcvar_hmm`.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    HmmStateParams
        Each state's margins, copula parameter, means and VAR coefficients.
    """
    validate_fit(fit)
    series, posterior, state_count = fit.series, fit.posterior, len(get_transition_matrix(fit))

    def compute_state_means(draws: np.ndarray) -> np.ndarray:
        """Reduce (..., state or 1, draw) to (state, ...)."""
        means = np.moveaxis(draws.mean(axis=-1), -1, 0)
        return np.repeat(means, state_count // len(means), axis=0)

    mu, phi, scale, shape = map(compute_state_means, (posterior.mu, posterior.phi, posterior.scale, posterior.shape))
    if is_in_data_units(units):
        mu = series.center + series.scale * mu
        phi = phi * compute_scale_ratios(series)
        scale = scale * series.scale

    by_state = fit.spec.margins.by_state
    state_margins = by_state if fit.spec.margins.is_switching else by_state * state_count
    rows = []
    for state, margins in enumerate(state_margins):
        for variable, margin in enumerate(margins):
            labels = (state + 1, series.names[variable], variable + 1, margin.name)
            rows.append((*labels, margin.scale_name, scale[state, variable]))
            if margin.shape_name:
                rows.append((*labels, margin.shape_name, shape[state, variable]))

    states = pd.RangeIndex(1, state_count + 1, name="state")
    variables = pd.Index(series.names, tupleize_cols=False)
    parameter_index, parameter_draws = _compute_state_dependence(fit)
    return HmmStateParams(
        families=pd.DataFrame([[margin.name for margin in margins] for margins in state_margins], states, variables),
        rho_state=pd.Series(parameter_draws.mean(axis=-1), parameter_index),
        mu=pd.DataFrame(mu, states, variables),
        Phi=phi[:, 0] if fit.spec.lag_count == 1 else phi,
        scales=pd.DataFrame(rows, columns=["state", "variable", "dimension", "family", "parameter", "mean"]),
    )


def describe_redundant_states(fit: FittedModel) -> str | None:
    """Return the evidence that the model has more states than the data support, or None."""
    stride = max(fit.n_draws // 100, 1)
    blocks = iter_blocks(select_fit_draws(fit, slice(None, None, stride)))
    visit_counts = sum(block.weights[:, fit.series.in_likelihood[block.transitions]].sum(axis=1) for block in blocks)
    rare_states = np.flatnonzero(np.median(visit_counts, axis=-1) < _MIN_VISIT_COUNT)
    if rare_states.size:
        return f"state {rare_states[0] + 1} is rarely visited"
    separations = compute_separations(build_state_features(fit.posterior)).max(axis=0, initial=0)
    similar_pairs = np.argwhere(np.triu(separations < _MIN_SEPARATION, 1))
    if similar_pairs.size:
        first, second = similar_pairs[0] + 1
        return f"states {first} and {second} are indistinguishable"
    return None


def sample_states(fit: FittedModel, rng: np.random.Generator) -> np.ndarray:
    """Return zero-based state sequences (transition, draw), by forward filtering and backward sampling."""
    transition_count = len(fit.series.in_likelihood)
    if not fit.spec.dependence.is_switching:
        return np.broadcast_to(np.int8(0), (transition_count, fit.n_draws))

    def get_probabilities(block: Block) -> Columns:
        return {"probabilities": np.moveaxis(block.weights, 0, 1).astype(np.float32)}

    filtered = collect_fit_columns(fit, get_probabilities, "filtered")["probabilities"]
    chain, draws = HiddenMarkovChain(fit), np.arange(fit.n_draws)
    states = np.empty((transition_count, fit.n_draws), np.int8)
    states[-1] = draw_states(filtered[-1], rng)
    for transition in reversed(range(transition_count - 1)):
        to_next_state = chain.get_transition_matrix(transition + 1)[:, states[transition + 1], draws]
        joint = (filtered[transition] + np.float64(1e-45)) * to_next_state  # the offset replaces float32 underflow
        states[transition] = draw_states(joint / joint.sum(axis=0), rng)
    return states
