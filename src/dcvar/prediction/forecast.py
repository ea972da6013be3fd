"""Joint draws of future rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.data.indicators import IndicatorData
from dcvar.errors import DataError
from dcvar.inference.blocks import iter_blocks
from dcvar.inference.hmm import HiddenMarkovChain, draw_states
from dcvar.inference.simulate import (
    count_restart_steps,
    draw_first_lag,
    find_complete_rows,
    select_consecutive_rows,
    simulate_forward,
)
from dcvar.model.conditional import compute_z
from dcvar.model.footprint import require_forecast_memory
from dcvar.model.measurement import convert_to_data_units
from dcvar.model.parameters import Axis, Parameter
from dcvar.model.posterior import ModelDraws
from dcvar.model.random_walk import extend_walks
from dcvar.model.support import require_bundled_likelihood
from dcvar.model.walk_state import get_walk_state
from dcvar.prediction.latent import simulate_future_states
from dcvar.prediction.trajectories import Trajectories
from dcvar.results.arguments import is_response
from dcvar.results.draws import to_data_array
from dcvar.results.fitted_model import FittedModel, make_rng
from dcvar.results.latent import build_long_table, convert_states, draw_item_values
from dcvar.results.pairs import convert_vine_z, stack_pair_tables
from dcvar.results.quantiles import PATH_PROBS, summarize_draws

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Trajectories):
    """Joint draws of future rows, and of the dependence at each. It has the attributes of `Trajectories` too.

    Attributes
    ----------
    copula_parameter : numpy.ndarray
        The draws of rho, or of another copula's parameter, with shape (row, draw). With more than two variables
        it has a leading axis of pairs.
    history : TimeSeriesData or None
        The rows before the forecast, with their own times.
    """

    copula_parameter: np.ndarray
    history: TimeSeriesData | None = field(default=None, kw_only=True)

    def dependence(self, probs: Sequence[float] = PATH_PROBS) -> pd.DataFrame:
        """Summarise rho, or another copula's parameter, over the same rows.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
            The quantiles.

        Returns
        -------
        pandas.DataFrame
            The columns `time`, `mean`, `sd` and the quantiles. With more than two variables, `variable_1` and
            `variable_2` identify each pair.
        """
        by_pair = self.copula_parameter.reshape(-1, *self.copula_parameter.shape[-2:])
        tables = [self.labels.assign(**summarize_draws(draws, probs)) for draws in by_pair]
        return stack_pair_tables(tables, self.series.names)

    def plot(
        self,
        *,
        levels: Sequence[float] = (0.5, 0.8, 0.95),
        history: int | None = None,
        cumulative: bool = False,
        ax: Any = None,
    ) -> Any:
        """Draw a fan chart after the last observed rows.

        Parameters
        ----------
        levels : sequence of float, default (0.5, 0.8, 0.95)
            The probabilities of the bands.
        history : int, optional
            The number of observed rows to show. By default three times the horizon, and at least 40.
        cumulative : bool, default False
            Whether to show running sums, such as cumulative returns, which are zero at the last observed row.
        ax : sequence of matplotlib.axes.Axes, optional
            One axes for each variable. By default a new figure is made.

        Returns
        -------
        numpy.ndarray
            The axes.
        """
        from dcvar.plots.fan_chart import plot_fan_chart

        return plot_fan_chart(self, self.history, levels, history, cumulative, ax)


@dataclass(frozen=True, eq=False, repr=False)
class SemForecast(Forecast):
    """A forecast whose `draws` and plot are of the latent variables.

    Attributes
    ----------
    item_values : numpy.ndarray
        The draws of the items, with shape (row, item, draw); `item_draws` labels them.
    """

    series: IndicatorData
    item_values: np.ndarray

    @property
    def item_draws(self) -> xr.DataArray:
        """The items' draws, errors included, with dimensions (chain, draw, time, item)."""
        axes = (
            Axis.from_positions("time", self.labels["time"]),
            Axis.from_positions("item", self.series.item_names),
        )
        return to_data_array("y", Parameter(self.item_values, "", axes), self.chains)

    def summary(
        self, probs: Sequence[float] = PATH_PROBS, *, type: Literal["response", "link"] = "link"
    ) -> pd.DataFrame:
        """Summarise the draws of each row.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
            The quantiles.
        type : {"link", "response"}, default "link"
            "link" selects the latent variables, and "response" the items.

        Returns
        -------
        pandas.DataFrame
            The columns `time`, `variable`, `mean`, `sd` and the quantiles.
        """
        if not is_response(type):
            return super().summary(probs)
        columns = [summarize_draws(values, probs) for values in self.item_values.swapaxes(0, 1)]
        return build_long_table(self.labels, self.series.item_names, columns)


def simulate_forecast(
    fit: FittedModel, h: int, covariates: Any = None, seed: int | None = None, n_draws: int | None = None
) -> Forecast:
    if fit.spec.random_effects:
        raise DataError("choose whose forecast to draw, as in fit.person(id).forecast(10).plot().")
    require_bundled_likelihood(fit.spec)
    rng = make_rng(fit, seed)
    extended = fit.series.append_future_rows(h, covariates)
    require_forecast_memory(fit, h, draw_count=n_draws)
    # The posterior draws are repeated or thinned evenly, which keeps them in the order of their chains.
    draw_count = fit.n_draws if n_draws is None else int(n_draws)
    draws = np.arange(draw_count) * fit.n_draws // draw_count
    chains = 1 if draw_count % fit.chains else fit.chains
    if fit.spec.indicators:
        return _forecast_latent_variables(fit, extended, h, draws, chains, rng)

    # Only the rows from `start` on take part, so a long history costs nothing. The walks are extended from one row
    # earlier, since their first value belongs to the transition into that row.
    start = _find_start_row(fit)
    earlier = max(start - 1, 0)
    posterior = fit.posterior.select_walk_times(slice(earlier, None)).select_draws(draws)
    posterior = extend_walks(
        posterior, select_consecutive_rows(extended, np.arange(earlier, len(extended.values))), rng
    )
    posterior = posterior.select_walk_times(slice(start - earlier, None))
    # A value whose mean covariates are missing has no defined deviation from its level, so it is drawn too.
    values = np.where(extended.mean_covariates.is_complete[start:, None], extended.values[start:], np.nan)
    series = replace(
        select_consecutive_rows(extended, np.arange(start, len(extended.values))),
        is_consecutive=extended.is_consecutive[start:],
        values=values,
    )

    states = _simulate_hidden_states(fit, ModelDraws(fit.spec, extended, posterior), start, draws, rng)
    volatility = get_walk_state(fit, start - 1).select_scales().select_draws(draws) if posterior.volatility else None
    future, later_states = ModelDraws(fit.spec, series, posterior), states[-len(series.in_likelihood) :]
    if len(fit.series.values) > 1:
        first_lag = draw_first_lag(fit, start, states[0], draws, rng)
    else:  # a person with one row has no transition to take the parameters from
        first_lag = draw_first_lag(future, 0, states[0], np.arange(draw_count), rng)
    simulated, z = simulate_forward(future, first_lag, later_states, volatility, count_restart_steps(fit), rng)
    measurement = fit.spec.measurement
    simulated = convert_to_data_units(measurement, extended, simulated[-h:])
    return Forecast(
        extended, simulated, chains, measurement, convert_vine_z(fit.spec, z[..., -h:, :]), history=fit.series
    )


def _find_start_row(fit: FittedModel) -> int:
    """Return the row from whose latent values the forecast starts. Any partial row after it is imputed."""
    series, measurement = fit.series, fit.spec.measurement
    if measurement.has_observed_lags:
        return int(find_complete_rows(series)[-1])
    last_row = int(np.flatnonzero(series.is_usable)[-1])
    is_partial = np.isnan(series.values[last_row]).any()
    # The filter keeps only the moments of a partial row. After an exact lag, the copula gives its whole distribution.
    if is_partial and measurement.is_continuous and last_row > 0 and series.has_observed_lag[last_row - 1]:
        return last_row - 1
    return last_row


def _simulate_hidden_states(
    fit: FittedModel, future: ModelDraws, start: int, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return (transition, draw) from the last transition that is filtered: that into the row `start`, or the next."""
    extended = future.series
    transition_count = len(extended.in_likelihood) - start
    if not fit.spec.dependence.is_switching:
        return np.broadcast_to(np.int8(0), (transition_count, len(draws)))
    last_filtered = min(start, int(np.flatnonzero(fit.series.is_usable)[-1]) - 1)
    probabilities = fit.posterior.last_state_probabilities
    if probabilities is None or last_filtered < len(fit.series.in_likelihood) - 1:
        block = next(block for block in iter_blocks(fit, "filtered") if last_filtered < block.transitions.stop)
        probabilities = block.weights[:, last_filtered - block.transitions.start]
    state = draw_states(probabilities[:, draws], rng)
    chain = HiddenMarkovChain(future)
    later_states = chain.simulate_states(state, range(last_filtered + 1, len(extended.in_likelihood)), rng)
    return np.vstack([state, later_states])


def _forecast_latent_variables(
    fit: FittedModel, extended: TimeSeriesData, h: int, draws: np.ndarray, chains: int, rng: np.random.Generator
) -> SemForecast:
    """Each pass uses every posterior draw once, since repeating the draws would copy all their latent states."""
    assert isinstance(extended, IndicatorData)
    passes = []
    repetition = np.arange(len(draws)) - np.searchsorted(draws, draws)
    for _ in range(repetition.max() + 1):
        model = ModelDraws(fit.spec, extended, extend_walks(fit.posterior, extended, rng))
        states = simulate_future_states(model, h, rng)
        items = np.stack([draw_item_values(model, states, index, rng) for index in range(len(extended.items))], axis=1)
        rho = np.tanh(np.broadcast_to(compute_z(model, slice(-h, None))[0], (h, fit.n_draws)))
        passes.append((convert_states(extended, states), rho, items))
    values, rho, items = passes[0]
    if len(draws) != fit.n_draws:
        values, rho, items = (np.stack(arrays, axis=-2)[..., repetition, draws] for arrays in zip(*passes, strict=True))
    return SemForecast(extended, values, chains, fit.spec.measurement, rho, items, history=fit.series)
