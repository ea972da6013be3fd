"""Pointwise log likelihoods, in the data's units."""

import numpy as np
from scipy.special import logsumexp

from dcvar.data import TimeSeriesData
from dcvar.inference.block import Block, Conditioning
from dcvar.model.measurement import mark_exact_values
from dcvar.model.posterior import ModelDraws
from dcvar.model.spec import ModelSpec
from dcvar.results.columns import Columns, collect_fit_columns
from dcvar.results.fitted_model import FittedModel

_ALL = slice(None)


def compute_block_log_likelihood(block: Block, model: ModelDraws) -> np.ndarray:
    """Return (transition, draw). With the Jacobian of standardising, it is independent of `standardize`."""
    log_jacobians = compute_log_jacobians(model.spec, model.series, block.transitions)
    return block.compute_log_density() - log_jacobians[:, None]


def compute_log_jacobians(spec: ModelSpec, series: TimeSeriesData, transitions: slice = _ALL) -> np.ndarray:
    """Return each transition's log density on the standardised scale minus that in the data's units."""
    return mark_exact_values(spec.measurement, series.values[1:][transitions]) @ np.log(series.scale)


def compute_log_likelihood(fit: FittedModel, conditioning: Conditioning = "left_out") -> np.ndarray:
    """Return (transition, draw) for all transitions, even those outside the likelihood; by default given the others."""

    def compute_block(block: Block) -> Columns:
        return {"log_likelihood": compute_block_log_likelihood(block, fit)}

    return collect_fit_columns(fit, compute_block, conditioning)["log_likelihood"]


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    return logsumexp(values, axis=-1) - np.log(values.shape[-1])
