"""The filtered covariance matrix of the innovations."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import roots_hermitenorm

from dcvar.inference.block import Block
from dcvar.inference.blocks import Columns, collect_columns
from dcvar.inference.particle_filter import iter_particle_blocks
from dcvar.model.emission import Emission
from dcvar.prediction.filtering import make_filter_rng
from dcvar.results.columns import get_transition_labels, stack_tables
from dcvar.results.fitted_model import FittedModel, thin_fit
from dcvar.results.pairs import select_pair_emission
from dcvar.risk.measures import require_continuous_series

_NODE_COUNT = 10  # of the Gauss-Hermite rule along each axis
_QUADRATURE_DRAW_COUNT = 500


def compute_covariance(fit: FittedModel, new_data: Any = None) -> pd.DataFrame:
    """Compute the innovations' covariances and hedge ratios as they were known at each time.

    The volatilities and the dependence at a time are conditioned on the rows up to and including it. The
    constant parameters come from all the fitted rows.

    Parameters
    ----------
    fit : Fit
        A fit to one series of continuous variables.
    new_data : table, optional
        Later rows, over which the table continues without a refit.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `variable_1`, `variable_2`, `covariance` and `hedge_ratio`, for each ordered pair of
        variables, in the data's units. Selling `hedge_ratio` units of `variable_2` minimises the variance of
        holding one unit of `variable_1`.
    """
    require_continuous_series(fit, "compute_covariance")
    series = fit.series if new_data is None else fit.series.append_table(new_data)
    is_gaussian = fit.spec.margins.is_normal and fit.spec.dependence.copula.is_gaussian
    if not is_gaussian:
        fit = thin_fit(fit, _QUADRATURE_DRAW_COUNT)

    def summarize_block(block: Block) -> Columns:
        sds = block.emission.compute_innovation_sds()
        matrix = np.empty((block.length, len(sds), len(sds)))
        for variable, sd in enumerate(sds):
            matrix[:, variable, variable] = block.compute_expectation(sd**2).mean(-1)
        for i, j in fit.spec.pairs:
            pair = select_pair_emission(block.emission, (i, j))
            correlation = np.tanh(pair.z) if is_gaussian else _integrate_correlation(pair)
            matrix[:, i, j] = matrix[:, j, i] = block.compute_expectation(correlation * sds[i] * sds[j]).mean(-1)
        return {"matrix": matrix}

    blocks = iter_particle_blocks(replace(fit, series=series), make_filter_rng(fit))
    matrix = collect_columns(blocks, len(series.in_likelihood), summarize_block)["matrix"]
    matrix *= np.outer(series.scale, series.scale)
    labels, variables = get_transition_labels(series), range(len(series.names))

    def build_table(i: int, j: int) -> pd.DataFrame:
        return labels.assign(covariance=matrix[:, i, j], hedge_ratio=matrix[:, i, j] / matrix[:, j, j])

    tables = [stack_tables([build_table(i, j) for j in variables], "variable_2", series.names) for i in variables]
    for table, name in zip(tables, series.names, strict=True):
        table.insert(1, "variable_1", pd.Series([name] * len(table)))
    return pd.concat(tables, ignore_index=True)


def _integrate_correlation(emission: Emission) -> np.ndarray:
    """Return Pearson's correlation of the innovations, by quadrature over two independent normal scores."""
    nodes, weights = roots_hermitenorm(_NODE_COUNT)
    weights = weights / weights.sum()
    moments: Any = [0.0] * 5
    for i, j in np.ndindex(_NODE_COUNT, _NODE_COUNT):
        first, independent = np.full((1, 1, 1), nodes[i]), np.full((1, 1, 1), nodes[j])
        x, y = emission.invert_scores([first, emission.copula.h1_inverse_scores(first, independent)])
        terms = (x, y, x * x, y * y, x * y)
        moments = [moment + weights[i] * weights[j] * term for moment, term in zip(moments, terms, strict=True)]
    x, y, xx, yy, xy = moments
    return (xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2))
