"""Leave-one-out cross-validation of rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from dcvar.checks.importance import compute_k_threshold, compute_loo_log_weights
from dcvar.errors import ConvergenceWarning, emit_warning
from dcvar.inference.block import Block
from dcvar.inference.blocks import iter_blocks
from dcvar.results.bounds import BoundaryCorrection
from dcvar.results.columns import Columns, collect_fit_columns, get_transition_labels
from dcvar.results.fitted_model import FittedModel, require_sampled_rows
from dcvar.results.likelihood import compute_block_log_likelihood, log_mean_exp
from dcvar.sampling import refit_model


@dataclass(frozen=True, eq=False)
class Score:
    """A sum of log predictive densities, one for each row of `pointwise`."""

    pointwise: pd.DataFrame

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the rows."""
        return float(self.pointwise["elpd"].sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return compute_standard_error(self.pointwise["elpd"].to_numpy())


@dataclass(frozen=True, eq=False)
class Loo(Score):
    """The leave-one-out log density of each row given all the others, in the data's units.

    One row is removed from the likelihood at a time, and scored by its density given the earlier rows. It still
    serves as a lag of the later rows.

    Attributes
    ----------
    pointwise : pandas.DataFrame
        The rows in the likelihood, with the columns `time`, `elpd`, `p`, `pareto_k` and `refitted`.
    good_k : float
        The largest Pareto k that is reliable with this number of draws.
    """

    good_k: float

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p"].sum())

    @property
    def pareto_k(self) -> np.ndarray:
        """The Pareto k of each row."""
        return self.pointwise["pareto_k"].to_numpy()

    @property
    def n_high_k(self) -> int:
        """The number of rows whose Pareto k exceeds `good_k` and that were not refitted."""
        return int(((self.pareto_k > self.good_k) & ~self.pointwise["refitted"]).sum())

    def __repr__(self) -> str:
        return (
            f"LOO over {len(self.pointwise)} rows: elpd {self.elpd:.1f} (SE {self.se:.1f}), "
            f"p {self.p:.1f}\nPareto k: largest {self.pareto_k.max():.2f}; {self.n_high_k} unreliable "
            f"(above {self.good_k:.2f}); {self.pointwise['refitted'].sum()} refitted exactly"
        )


def compute_standard_error(values: np.ndarray) -> float:
    """Return the standard error of the sum of `values`."""
    if len(values) < 2:
        return np.nan
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(len(values) * values.var(ddof=1)))


def compute_exact_elpd(fit: FittedModel, transition: int) -> float:
    """Return the log predictive density of `transition` under a refit that holds it out."""
    refit = refit_model(fit, fit.series.hold_out_transitions([transition]))
    blocks = iter_blocks(refit, "left_out")
    block = next(block for block in blocks if block.transitions.start <= transition < block.transitions.stop)
    return float(log_mean_exp(compute_block_log_likelihood(block, refit)[transition - block.transitions.start]))


def compute_loo(fit: FittedModel, refit: bool = False, *, name: str = "this fit") -> Loo:
    """Estimate the leave-one-out elpd by PSIS. `name` identifies the fit in a warning."""
    require_sampled_rows(fit, "LOO")
    in_likelihood = fit.series.in_likelihood
    correction = BoundaryCorrection(fit)

    def score_block(block: Block) -> Columns:
        mask = in_likelihood[block.transitions]
        log_likelihood = compute_block_log_likelihood(block, fit)
        corrected = correction.adjust_log_likelihood(block, log_likelihood)[mask]
        log_weights, pareto_k = compute_loo_log_weights(fit, corrected)
        elpd = logsumexp(log_weights + corrected, axis=-1)
        scores = np.full((len(mask), 3), np.nan)
        scores[mask] = np.column_stack([elpd, log_mean_exp(log_likelihood[mask]), pareto_k])
        return {"scores": scores}

    elpd, in_sample_density, pareto_k = collect_fit_columns(fit, score_block, "left_out")["scores"].T
    good_k = compute_k_threshold(fit.n_draws)
    is_refitted = (pareto_k > good_k) & refit
    for transition in np.flatnonzero(is_refitted):
        elpd[transition] = compute_exact_elpd(fit, int(transition))
    labels = get_transition_labels(fit.series)
    table = labels.assign(elpd=elpd, p=in_sample_density - elpd, pareto_k=pareto_k, refitted=is_refitted)
    result = Loo(table[in_likelihood], good_k)
    if result.n_high_k:
        emit_warning(
            f"LOO is unreliable for {result.n_high_k} of the {in_likelihood.sum()} rows of {name} "
            f"(Pareto k above {good_k:.2f}), so its elpd may be too high. "
            "Pass refit=True to refit without each of them.",
            ConvergenceWarning,
        )
    return result
