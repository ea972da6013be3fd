"""Estimates at each transition that depend on no later row, except through the constant parameters.

A hidden Markov chain has its forward pass. A random walk in the dependence of two variables has the same pass over
a grid. Any other combination of latent processes has the particle filter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError
from dcvar.inference.block import Block, Conditioning
from dcvar.inference.blocks import iter_blocks
from dcvar.inference.grid_filter import iter_grid_blocks
from dcvar.inference.particle_filter import iter_particle_blocks
from dcvar.model.effects import DEPENDENCE
from dcvar.model.emission import Emission
from dcvar.model.support import require_bundled_likelihood
from dcvar.results.fitted_model import FittedModel, make_rng, thin_fit, validate_fit
from dcvar.results.pairs import compute_pair_measures, stack_pair_tables
from dcvar.results.panel_members import require_single_series
from dcvar.results.quantiles import PATH_PROBS
from dcvar.results.trajectories import summarize_blocks

GRID_DRAW_COUNT = 200  # each draw has its own grid, so these are as many points as 20,000 plain draws


def needs_particle_filter(fit: FittedModel) -> bool:
    """Whether the model has no exact filter."""
    if fit.spec.indicators:  # the latent state depends on a walk's whole path, which a grid does not keep
        return bool(fit.spec.random_walk_names)
    return not set(fit.spec.random_walk_names) <= {DEPENDENCE}


def require_observed_series(fit: FittedModel, description: str) -> None:
    require_single_series(fit, description)
    if fit.spec.indicators:
        raise DataError(f'{description} needs observed variables; fit the items\' means with method="naive".')


def make_filter_rng(fit: FittedModel, seed: int | None = None) -> np.random.Generator:
    """The stream depends on the number of rows, or rows that are appended one by one would share their shocks."""
    return np.random.default_rng([int(make_rng(fit, seed).integers(2**63)), len(fit.series.values)])


def prepare_filter(fit: FittedModel, series: TimeSeriesData, grid_draw_count: int = GRID_DRAW_COUNT) -> FittedModel:
    """Return the fit on `series`, which may extend past its rows, with the draws for `iter_filtered_blocks`."""
    require_bundled_likelihood(fit.spec)
    if fit.spec.dependence.has_random_walk:
        fit = thin_fit(fit, grid_draw_count)
    return replace(fit, series=series)


def iter_filtered_blocks(fit: FittedModel, conditioning: Conditioning) -> Iterator[Block]:
    """Run the forward pass; `conditioning` is "predicted" or "filtered"."""
    if fit.spec.dependence.has_random_walk:
        return iter_grid_blocks(fit, conditioning)
    return iter_blocks(fit, conditioning)


def filtered_dependence(
    fit: FittedModel, new_data: Any = None, probs: Sequence[float] = PATH_PROBS, *, measure: str | None = None
) -> pd.DataFrame:
    """Summarise the dependence as it was known at each time.

    The random walk or the hidden state at a time is conditioned on the rows up to and including it. The
    constant parameters, such as the walk's step SD or each state's rho, come from all the fitted rows.

    Parameters
    ----------
    fit : Fit
        A fit to a single series.
    new_data : table, optional
        Later rows, over which the trajectory continues without a refit.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The quantiles.
    measure : str, optional
        A measure of dependence, as in `dependence_summary`. By default rho, or the copula's parameter.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `mean`, `sd` and the quantiles. With more than two variables, `variable_1` and
        `variable_2` identify each pair.
    """

    def compute_quantity(emission: Emission) -> list[np.ndarray]:
        return compute_pair_measures(emission, "parameter" if measure is None else measure)

    validate_fit(fit)
    require_single_series(fit, "filtered_dependence")
    series = fit.series if new_data is None else fit.series.append_table(new_data)
    if not (fit.spec.dependence.is_switching or fit.spec.dependence.has_random_walk):
        # The dependence has no latent process, so the other walks do not affect it.
        blocks = iter_blocks(replace(fit, series=series, posterior=replace(fit.posterior, random_walks={})), None)
    elif needs_particle_filter(fit):
        blocks = iter_particle_blocks(replace(fit, series=series), make_filter_rng(fit))
    else:
        blocks = iter_filtered_blocks(prepare_filter(fit, series), "filtered")
    return stack_pair_tables(summarize_blocks(blocks, series, compute_quantity, probs), series.names)
