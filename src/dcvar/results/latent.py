"""Tables of the latent states and the items of a latent-variable fit."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dcvar.data.indicators import IndicatorData
from dcvar.errors import DataError
from dcvar.model.items import build_item_responses, get_indicator_parts, get_indicator_spec
from dcvar.model.posterior import ModelDraws
from dcvar.model.reporting import build_item_parameters
from dcvar.model.support import require_bundled_likelihood
from dcvar.results.arguments import Units, convert_parameter, is_in_data_units
from dcvar.results.columns import Columns, stack_tables
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.quantiles import SUMMARY_PROBS, summarize_draws


def get_latent_states(fit: ModelDraws) -> np.ndarray:
    """Return the standardised states (row, variable, draw)."""
    indicators = fit.posterior.indicators
    if indicators is None or indicators.latent_states is None:
        raise DataError(
            'only dcvar_sem(..., method="indicator") has latent states; the naive method takes the means of '
            "the items as exact, and has them in fit.series.values"
        )
    require_bundled_likelihood(fit.spec)
    return indicators.latent_states


def convert_states(series: IndicatorData, states: np.ndarray) -> np.ndarray:
    """Return standardised states (..., variable, draw) in the data's units."""
    return series.center[:, None] + series.scale[:, None] * states


def compute_item_means(
    model: ModelDraws, states: np.ndarray, item_index: int, state_variance: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return an item's mean response (row, draw) in the data's units, at normal `states` (row, variable, draw).

    `state_variance` is that of the item's latent variable.
    """
    series, indicators = get_indicator_parts(model)
    item, response = series.items[item_index], build_item_responses(model)[item_index]
    loading = indicators.loadings[item_index]
    means = indicators.intercepts[item_index] + loading * states[:, item.variable]
    if not response.is_exact:
        means = response.mean(means, np.sqrt(loading**2 * state_variance + indicators.error_sd[item_index] ** 2))
    return item.center + item.scale * means


def draw_item_values(model: ModelDraws, states: np.ndarray, item_index: int, rng: np.random.Generator) -> np.ndarray:
    """Return responses (row, draw) to an item in the data's units, at `states` (row, variable, draw)."""
    series, indicators = get_indicator_parts(model)
    item, scale = series.items[item_index], get_indicator_spec(model).item_scales[item_index]
    values = indicators.intercepts[item_index] + indicators.loadings[item_index] * states[:, item.variable]
    values += indicators.error_sd[item_index] * rng.standard_normal(values.shape)
    if scale.levels:
        values = build_item_responses(model)[item_index].to_response(values)
    return scale.find_nearest_level(item.center + item.scale * values)


def build_long_table(labels: pd.DataFrame, names: Sequence[Hashable], columns: Sequence[Columns]) -> pd.DataFrame:
    labels = labels.reset_index(drop=True)
    return stack_tables([labels.assign(**values) for values in columns], "variable", names)


def latent_states(fit: FittedModel, probs: Sequence[float] = SUMMARY_PROBS, *, units: Units = "data") -> pd.DataFrame:
    """Summarise each latent variable at each row, given all the responses.

    Parameters
    ----------
    fit : SemFit
        A fit of `dcvar_sem` by the indicator method.
    probs : sequence of float, default (0.025, 0.5, 0.975)
        The posterior quantiles.
    units : {"data", "standardized"}, default "data"
        With estimated loadings, the data's units are those of the variable's first item, about its mean.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `variable`, `mean`, `sd` and the quantiles.
    """
    validate_fit(fit)
    states = get_latent_states(fit)
    series, _ = get_indicator_parts(fit)
    if is_in_data_units(units):
        states = convert_states(series, states)
    columns = [summarize_draws(values, probs) for values in states.swapaxes(0, 1)]
    return build_long_table(series.labels, series.names, columns)


def build_item_table(fit: FittedModel, units: Units) -> pd.DataFrame:
    states = get_latent_states(fit)
    series, indicators = get_indicator_parts(fit)
    variable = series.get_item_values("variable")
    parameters = build_item_parameters(indicators, series).values()
    means = [convert_parameter(parameter, units).values.mean(axis=-1) for parameter in parameters]
    explained_variance = indicators.loadings**2 * states[series.nodes.is_observed].var(axis=0)[variable]
    columns = {
        "latent": [series.names[index] for index in variable],
        **dict(zip(("loading", "sigma_e", "intercept"), means, strict=True)),
        "reliability": (explained_variance / (explained_variance + indicators.error_sd**2)).mean(axis=-1),
    }
    return pd.DataFrame(columns, pd.Index(series.item_names, name="item", tupleize_cols=False))
