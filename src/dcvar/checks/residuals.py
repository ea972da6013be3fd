"""A fit's residuals on the copula's scale, and a screen that ranks copula families on them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import special

from dcvar import copulas
from dcvar.copulas.selection import compute_effective_bic
from dcvar.data.transitions import TransitionData
from dcvar.inference.block import Block
from dcvar.model.copula import describe_unsupported_family
from dcvar.model.support import require_two_variables
from dcvar.results.columns import Columns, collect_fit_columns
from dcvar.results.fitted_model import FittedModel, make_rng, require_sampled_rows, thin_fit, validate_fit

RESIDUAL_DRAW_COUNT = 100  # only the ranks of the residuals are used, and those hardly differ between draws
_MIN_BIC_DIFFERENCE = 6  # among so many families, noise often puts one less far below the Gaussian


def mark_complete_transitions(fit: FittedModel) -> np.ndarray:
    """Return a mask of the transitions that observe all the variables, and that show the copula.

    A residual after a gap sums several innovations, so it is used only if hardly any rows are adjacent.
    """
    series = fit.series
    is_complete = series.in_likelihood & np.isfinite(series.values[1:]).all(axis=1)
    if fit.spec.indicators:
        return is_complete
    return is_complete & np.isin(np.arange(len(is_complete)), TransitionData(series).index)


def compute_residual_scores(fit: FittedModel, seed: int | None = None) -> np.ndarray:
    """Return the posterior mean of each innovation's normal score (complete transition, variable).

    An interval-censored response takes a random quantile within its interval.
    """
    require_sampled_rows(fit, "a residual check")
    rng = make_rng(fit, seed)

    def compute_scores(block: Block) -> Columns:
        emission = block.predictive
        if emission.is_exact:
            scores = [block.compute_expectation(score).mean(axis=-1) for score, _ in emission.score_intervals]
        else:
            scores = [
                special.ndtri(block.compute_expectation(u).mean(axis=-1)).clip(-9, 9) for u in emission.compute_pit(rng)
            ]
        return {"scores": np.column_stack(scores)}

    return collect_fit_columns(thin_fit(fit, RESIDUAL_DRAW_COUNT), compute_scores)["scores"][
        mark_complete_transitions(fit)
    ]


def screen_copulas(
    fit: FittedModel, families: Iterable[str | copulas.Family] | None = None, *, seed: int | None = None
) -> pd.DataFrame:
    """Rank copula families on the ranks of a fit's residuals, with no sampling.

    The criterion is the adjusted BIC of `dcvar.copulas.compare`, which allows for serial dependence that
    remains in the residuals, such as volatility clustering. The screen holds the dependence constant, so
    confirm its choice by refitting and `dcvar.compare`.

    Parameters
    ----------
    fit : Fit
        A fit of two variables.
    families : iterable of str or Family, optional
        The families to rank. By default, those of `dcvar.copulas.compare` that the fitters take.
    seed : int, optional
        The source of randomness for the residuals of interval-censored responses.

    Returns
    -------
    pandas.DataFrame
        The table of `dcvar.copulas.compare`, with three more columns: `copula`, to pass as `copula=`;
        `gain`, the log likelihood over the Gaussian copula's; and `beats_gaussian`, whether the criterion
        is at least 6 below the Gaussian's. If no family beats it, the Gaussian comes first.
    """
    validate_fit(fit)
    require_two_variables(fit.spec, "screen_copulas")
    residuals = pd.DataFrame(compute_residual_scores(fit, seed))
    residuals.columns = pd.Index(fit.series.names, tupleize_cols=False)
    table = copulas.compare(residuals, families, na_values=[])
    table["copula"] = [result.family for result in table["fit"]]
    if families is None:
        table = table.loc[[not describe_unsupported_family(family) for family in table["copula"]]].copy()
    table["delta"] -= table["delta"].min()

    # `families` need not hold the Gaussian, so it is fitted separately.
    gaussian = copulas.fit(residuals, "gaussian", na_values=[])
    threshold = compute_effective_bic(gaussian, gaussian.n_effective) - _MIN_BIC_DIFFERENCE
    criteria = np.array([compute_effective_bic(result, gaussian.n_effective) for result in table["fit"]])
    table.insert(0, "gain", table["loglik"] - gaussian.loglik)
    table.insert(1, "beats_gaussian", criteria < threshold)
    if table["beats_gaussian"].any():
        return table
    return table.sort_index(key=lambda names: names != "gaussian", kind="stable")
