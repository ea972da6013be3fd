"""The printed description and the summary of a fit, as text and as HTML."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dcvar.data import Panel
from dcvar.model.conditional import compute_z
from dcvar.model.description import describe_model
from dcvar.results import tables
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.convergence import Diagnostics
from dcvar.results.fitted_model import FittedModel
from dcvar.results.latent_labels import describe_latent_variables, describe_parameters
from dcvar.results.pairs import build_pair_index, convert_vine_z, join_names
from dcvar.results.panel_members import select_population
from dcvar.results.states import HmmStates, hmm_states
from dcvar.results.trajectories import build_pair_trajectories

_MAX_PRINTED_PAIR_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The result of `Fit.summary`, which prints as a report.

    Attributes
    ----------
    model : str
        The kind of model, such as "dcvar" or "hmm".
    n_time : int
        The number of rows.
    n_observations : int
        The number of rows in the likelihood.
    n_transitions : int
        The number of pairs of adjacent rows in the likelihood.
    lines : list of str
        The text above the table of parameters.
    parameters : pandas.DataFrame
        The posterior summary, the diagnostics and the `meaning` of each parameter, indexed by name.
    var_params : dict of pandas.DataFrame
        The result of `dcvar.var_params`.
    diagnostics : Diagnostics
        The convergence diagnostics.
    rho_trajectory : pandas.DataFrame or None
        The trajectory of rho, or of another copula's parameter. It is None for a hidden Markov model whose
        likelihood was edited, and for a person with one row, as are the next two.
    rho_summary : pandas.Series, pandas.DataFrame or None
        The `start`, `end`, `delta`, `min`, `max` and `mean` of that trajectory's posterior mean. With more than two
        variables it has a row for each pair.
    states : HmmStates or None
        The hidden states, if the model has any.
    """

    model: str
    n_time: int
    n_observations: int
    n_transitions: int
    lines: list[str]
    parameters: pd.DataFrame
    var_params: dict[str, pd.DataFrame]
    diagnostics: Diagnostics
    rho_trajectory: pd.DataFrame | None
    rho_summary: pd.Series | pd.DataFrame | None
    states: HmmStates | None

    def _format_parameters(self) -> pd.DataFrame:
        formatters = dict.fromkeys(("ess_bulk", "ess_tail"), "{:.0f}".format)
        numbers = self.parameters.drop(columns="meaning")
        columns = {name: column.map(formatters.get(name, _format_number)) for name, column in numbers.items()}
        return pd.DataFrame(columns).assign(meaning=self.parameters["meaning"]).rename_axis(None)

    def __repr__(self) -> str:
        table = self._format_parameters()
        # The meanings are appended separately, because pandas would right-align them.
        numbers = table.drop(columns="meaning").to_string().splitlines()
        rows = map("{}  {}".format, numbers, ["meaning", *table["meaning"]], strict=True)
        return "\n".join([format_as_text(self.lines), "", *rows])

    def _repr_html_(self) -> str:
        return format_as_html(self.lines) + _disable_mathjax(self._format_parameters().to_html(escape=True))


def _format_number(value: float) -> str:
    return f"{value:.3f}" if 0.001 <= abs(value) < 1e5 or value == 0 else f"{value:.1e}"


def format_as_text(lines: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(line, 110, subsequent_indent="  ") for line in lines)


def format_as_html(lines: Sequence[str]) -> str:
    title, *body = map(html.escape, lines)
    return _disable_mathjax(f"<b>{title}</b><br>{'<br>'.join(body)}")


def _disable_mathjax(markup: str) -> str:
    """Keep a notebook's MathJax from typesetting the text between two dollar signs."""
    return f'<div class="tex2jax_ignore">{markup.replace("$", "<span>$</span>")}</div>'


def format_summary_lines(fit: FittedModel) -> list[str]:
    """Return the lines that describe the model, the data, the estimated dependence and the convergence."""
    spec = fit.spec
    features = [
        f"{join_names(list(dict.fromkeys(spec.margins.names)))} margins",
        f"{spec.dependence.copula.family} copula",
    ]
    if spec.margins.is_time_varying:
        features.append("mean-reverting volatility" if spec.margins.is_mean_reverting else "time-varying scales")
    if not spec.mean.has_intercept:
        features.append("zero means")
    if spec.mean.time_varying:
        features.append(f"time-varying {', '.join(spec.mean.time_varying)}")
    verdict = "" if fit.diagnostics.converged else " NOT CONVERGED."
    chains = "1 chain" if fit.chains == 1 else f"{fit.chains} chains"
    return [
        f"Copula VAR({spec.lag_count}) of {join_names(fit.series.names)}, with {describe_model(spec)}",
        f"Model: {', '.join(features)}.",
        *describe_latent_variables(fit),
        fit.series.account(),
        f"Dependence: {_describe_dependence(fit)}",
        f"Sampler: {chains} of {fit.n_draws // fit.chains} draws, seed {fit.sampler.seed}; {fit.diagnostics}.{verdict}",
        *([str(fit.filter_record)] if fit.filter_record else []),
        *fit.notes,
        *(f"Warning: {message}" for message in fit.series.data_warnings if message not in fit.notes),
    ]


def _describe_dependence(fit: FittedModel) -> str:
    """Report the copula parameter: its one value, each state's, or those at the first and the last transition."""
    copula, population = fit.spec.dependence.copula, select_population(fit)
    transitions = np.flatnonzero(population.series.in_likelihood)
    z = compute_z(population, np.append(transitions[:1], transitions[-1:]))  # a person with one row has no transition
    parameters = convert_vine_z(fit.spec, z.reshape(-1, *z.shape[-3:]))
    if len(parameters) > 1:
        return _describe_strongest_pairs(fit, parameters)
    values = _format_values(parameters[0])
    subject = "contemporaneous correlation rho" if copula.is_gaussian else f"copula parameter {copula.parameter_name}"
    if isinstance(fit.series, Panel):
        subject = f"population-level {subject}"
        if fit.series.predictors.names:
            subject += " at the predictors' means"
    shape_description = copula.describe_shape(fit.posterior.copula_parameters, fit.series.names)
    return f"the {subject} is {values} (mean and 95% credible interval). {shape_description}".strip()


def _describe_strongest_pairs(fit: FittedModel, correlations: np.ndarray) -> str:
    """`correlations` is (pair, state, transition, draw)."""
    strengths = np.abs(correlations.mean(axis=-1)).max(axis=(1, 2))
    pairs, shown = build_pair_index(fit.series.names), np.argsort(-strengths)[:_MAX_PRINTED_PAIR_COUNT]
    values = "; ".join(f"{join_names(pairs[index])}, {_format_values(correlations[index])}" for index in shown)
    subject = "contemporaneous correlations"
    if isinstance(fit.series, Panel):
        subject = f"population-level {subject}"
    if len(shown) < len(pairs):
        subject = f"strongest of the {len(pairs)} {subject}"
    return f"the {subject} are: {values} (means and 95% credible intervals). See compute_network and rho_trajectory."


def _format_values(draws: np.ndarray) -> str:
    """`draws` is (state, transition, draw), where the transitions are the first and the last."""
    estimates = [format_estimate(values) for values in draws.reshape(-1, draws.shape[-1])]
    if len(draws) > 1:
        return ", ".join(f"{estimate} in state {state}" for state, estimate in enumerate(estimates, 1))
    if len(estimates) > 1:
        return "{} at the start, {} at the end".format(*estimates)
    return estimates[0]


def format_estimate(draws: np.ndarray, format_spec: str = "z.2f") -> str:
    """Return the posterior mean and the 95% credible interval as text."""
    lower, upper = np.quantile(draws, (0.025, 0.975))
    return f"{draws.mean():{format_spec}} [{lower:{format_spec}}, {upper:{format_spec}}]"


def build_summary(fit: FittedModel, probs: Sequence[float], units: Units) -> Summary:
    table = tables.build_parameter_table(fit, probs, units).set_index("variable")
    table = table.drop(columns="is_latent", errors="ignore")  # the meanings say so
    table["meaning"] = [text for meanings in describe_parameters(fit).values() for text in meanings]
    trajectory = trajectory_summary = states = None
    is_switching = fit.spec.dependence.is_switching
    can_infer_states = fit.spec.has_bundled_likelihood or not is_switching  # they are inferred from the likelihood
    if can_infer_states and len(fit.series.values) > 1:
        trajectory = build_pair_trajectories(fit, "parameter", probs)
        trajectory_summary = _summarize_pairs(fit, trajectory)
        states = hmm_states(fit) if is_switching else None
    units_note = "in the data's units" if is_in_data_units(units) else 'standardised; units="data" converts them'
    return Summary(
        model=fit.spec.kind,
        n_time=len(fit.series.values),
        n_observations=fit.n_observations,
        n_transitions=fit.n_transitions,
        lines=[*format_summary_lines(fit), f"Parameters ({units_note}):"],
        parameters=table,
        var_params=tables.var_params(fit, units=units),
        diagnostics=fit.diagnostics,
        rho_trajectory=trajectory,
        rho_summary=trajectory_summary,
        states=states,
    )


def _summarize_pairs(fit: FittedModel, trajectory: pd.DataFrame) -> pd.Series | pd.DataFrame:
    means = trajectory["mean"].to_numpy().reshape(len(fit.spec.pairs), -1)
    summaries = [_summarize_trajectory(pd.Series(values).dropna()) for values in means]
    return summaries[0] if len(summaries) == 1 else pd.DataFrame(summaries, build_pair_index(fit.series.names))


def _summarize_trajectory(values: pd.Series) -> pd.Series:
    start, end = values.iloc[0], values.iloc[-1]
    extremes = {"min": values.min(), "max": values.max()}
    return pd.Series({"start": start, "end": end, "delta": end - start, **extremes, "mean": values.mean()})
