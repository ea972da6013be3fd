"""Ranking fits to the same data by how well they predict it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Never

import numpy as np
import pandas as pd

from dcvar.checks.lfo import MAX_REFITS, compute_lfo, count_scored_transitions
from dcvar.checks.loo import compute_loo, compute_standard_error
from dcvar.data import TimeSeriesData
from dcvar.errors import DataError, make_choice_error
from dcvar.model.items import describe_item_differences
from dcvar.model.measurement import describe_measurement_differences
from dcvar.results.fitted_model import FittedModel, validate_fit

# Below either limit, the normal approximation behind `se_diff` is unreliable (Sivula, Magnusson, Matamoros
# and Vehtari, 2025).
_MIN_ELPD_DIFFERENCE = 4
_MIN_TRANSITION_COUNT = 100


def compare(
    named: Mapping[str, FittedModel] | None = None,
    /,
    *unnamed: Never,
    method: Literal["loo", "lfo"] = "loo",
    refit: bool = False,
    start: Any = None,
    max_refits: int | None = None,
    **fits: FittedModel,
) -> pd.DataFrame:
    """Rank fits to the same data by their expected log predictive density (elpd).

    Parameters
    ----------
    named : mapping of str to Fit, optional
        The fits by name, as an alternative to keywords.
    *unnamed
        Not accepted: a fit without a name raises a `DataError`.
    method : {"loo", "lfo"}, default "loo"
        "loo" scores each row given all the others. "lfo" scores the rows after `start` from
        earlier rows alone; see `Fit.lfo`.
    refit : bool, default False
        With "loo", refit the model for each row whose Pareto k is too high.
    start : float, int or date, optional
        With "lfo", the proportion of the scored rows or the number of rows in the first fit, or the first date
        to score. The default is 0.75.
    max_refits : int, optional
        With "lfo", the largest number of refits of each model. The default is 10.
    **fits : Fit
        The fits by name, as in ``compare(walk=first, hmm=second)``.

    Returns
    -------
    pandas.DataFrame
        One row per fit, best first. `elpd_diff` is the difference from the best and `se_diff` its standard
        error; within about two of those, the data do not distinguish two models. `weight` is the stacking
        weight. `diag_diff` flags a difference under 4, or fewer than 100 scored rows. The other columns are
        the diagnostics of each score.
    """
    if unnamed or not isinstance(named, Mapping | None):
        raise DataError("name each fit, as in compare(walk=first, hmm=second)")
    if method not in ("loo", "lfo"):
        raise make_choice_error("`method`", method, ("loo", "lfo"))
    has_lfo_option = start is not None or max_refits is not None
    if (method == "lfo" and refit) or (method == "loo" and has_lfo_option):
        raise DataError('`refit` belongs to method="loo", and `start` and `max_refits` to method="lfo"')
    fits = {**(named or {}), **fits}
    for name, fit in fits.items():
        validate_fit(fit, name)
    fits = _align_scored_rows(fits)
    _validate_comparable(fits)
    if method == "lfo":
        return _compare_by_lfo(fits, start, MAX_REFITS if max_refits is None else max_refits)
    return _compare_by_loo(fits, refit)


def _compare_by_lfo(fits: Mapping[str, FittedModel], start: Any, max_refits: int) -> pd.DataFrame:
    scored_count = count_scored_transitions(next(iter(fits.values())).series, start)
    scores = [compute_lfo(fit, scored_count, max_refits, name=repr(name)) for name, fit in fits.items()]
    diagnostics = {name: [getattr(score, name) for score in scores] for name in ("n_refits", "n_stale", "converged")}
    return build_comparison_table(fits, np.array([score.pointwise["elpd"] for score in scores]), diagnostics)


def _compare_by_loo(fits: Mapping[str, FittedModel], refit: bool) -> pd.DataFrame:
    scores = {name: compute_loo(fit, refit, name=repr(name)) for name, fit in fits.items()}
    diagnostics = {
        "p": [score.p for score in scores.values()],
        "max_k": [score.pareto_k.max() for score in scores.values()],
        "n_high_k": [score.n_high_k for score in scores.values()],
        "converged": [fit.diagnostics.converged for fit in fits.values()],
    }
    return build_comparison_table(fits, np.array([score.pointwise["elpd"] for score in scores.values()]), diagnostics)


def _align_scored_rows(fits: dict[str, FittedModel]) -> dict[str, FittedModel]:
    """Hold out of every score the rows that the highest lag order only conditions on, or that GARCH holds out."""
    lag_count = max((fit.series.lag_count for fit in fits.values()), default=1)
    garch_masks = [fit.series.is_held_out for fit in fits.values() if fit.spec.margins.is_mean_reverting]
    aligned = dict(fits)
    for name, fit in fits.items():
        series = fit.series
        masks = [mask for mask in garch_masks if len(mask) == len(series.is_held_out)]
        if series.state_lag_count < lag_count:
            masks.append(~replace(series, lag_count=lag_count).in_likelihood)
        if (unscored := np.flatnonzero(series.in_likelihood & np.any(masks, axis=0))).size:
            aligned[name] = replace(fit, series=series.hold_out_transitions(unscored))
    return aligned


def _validate_comparable(fits: Mapping[str, FittedModel]) -> None:
    if len(fits) < 2:
        raise DataError("compare needs at least two fits, as in compare(walk=first, hmm=second)")
    (first_name, first), *others = fits.items()
    for name, fit in others:
        reasons = describe_measurement_differences(first.spec.measurement, fit.spec.measurement, first.series)
        if reasons := reasons + describe_item_differences(first, fit):
            raise DataError(f"{first_name!r} and {name!r} cannot be compared: {'; '.join(reasons)}")
        # A subclass, such as IndicatorData, compares more fields than TimeSeriesData does.
        derived, base = sorted((first.series, fit.series), key=lambda series: type(series) is TimeSeriesData)
        if differences := derived.describe_differences(base):
            raise DataError(
                f"{first_name!r} and {name!r} were fitted to different data, so their scores cannot be "
                f"compared: {'; '.join(differences)}"
            )


def build_comparison_table(
    fits: Mapping[str, FittedModel], pointwise: np.ndarray, diagnostics: Mapping[str, Any]
) -> pd.DataFrame:
    """Rank log predictive densities (fit, transition). `diagnostics` holds further columns, ordered like `fits`."""
    elpd = pointwise.sum(axis=1)
    with np.errstate(invalid="ignore"):
        differences = pointwise - pointwise[elpd.argmax()]
    columns = {
        "elpd": elpd,
        "se": [compute_standard_error(row) for row in pointwise],
        "elpd_diff": differences.sum(axis=1),
        "se_diff": [compute_standard_error(row) for row in differences],
        **{name: values for name, values in diagnostics.items() if name == "p"},
        "weight": _compute_stacking_weights(pointwise),
        **diagnostics,
    }
    table = pd.DataFrame(columns, list(fits)).sort_values("elpd", ascending=False, kind="stable")
    flags = [_label_difference(difference, pointwise.shape[1]) for difference in table["elpd_diff"].iloc[1:]]
    return table.assign(diag_diff=["", *flags])


def _label_difference(elpd_difference: float, transition_count: int) -> str:
    """Return why a difference from the best fit is inconclusive, with the labels of R's loo, or ""."""
    if abs(elpd_difference) < _MIN_ELPD_DIFFERENCE:
        return f"|elpd_diff| < {_MIN_ELPD_DIFFERENCE}"
    if transition_count < _MIN_TRANSITION_COUNT:
        return f"N < {_MIN_TRANSITION_COUNT}"
    return ""


def _compute_stacking_weights(pointwise: np.ndarray) -> np.ndarray:
    """Return the weights of the mixture of predictive distributions that has the highest log score."""
    from scipy.optimize import minimize

    fit_count = len(pointwise)
    log_density = np.maximum(pointwise, -1e300)
    density = np.exp(log_density - log_density.max(axis=0))

    # With the sum of the weights as a penalty, the optimum lies on the simplex, so bounds suffice.
    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixture = weights @ density + 1e-300
        return weights.sum() - np.log(mixture).mean(), 1 - (density / mixture).mean(axis=1)

    result = minimize(
        compute_loss_and_gradient,
        np.full(fit_count, 1 / fit_count),
        jac=True,
        bounds=[(0, 1)] * fit_count,
        options={"ftol": 1e-14, "gtol": 1e-9},
    )
    return result.x / result.x.sum()


dcvar_compare = compare
