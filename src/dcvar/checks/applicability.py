"""A check for floor and ceiling effects that bias a fit with skewed margins."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from dcvar.data.transitions import TransitionData
from dcvar.errors import DataError
from dcvar.results.convergence import Diagnostics
from dcvar.results.fitted_model import FittedModel, require_lags, require_sampled_rows, validate_fit
from dcvar.results.panel_members import require_single_series

Verdict = Literal["suitable", "caution", "unsuitable"]
_RECOMMENDATIONS: dict[Verdict, str] = {
    "suitable": "There is no evidence against these margins.",
    "caution": "Compare with a fit that has normal margins before you interpret Phi.",
    "unsuitable": "A skewed margin is absorbing a floor or ceiling effect, so do not interpret "
    'this fit. Use normal margins with measurement="censored", or "ordinal" for ratings.',
}


@dataclass(frozen=True, eq=False, repr=False)
class Applicability:
    """The result of `applicability_check`. Each Series is indexed by variable, with NaN where it does not apply.

    Attributes
    ----------
    verdict : {"suitable", "caution", "unsuitable"}
        The overall result.
    recommendation : str
        The next step for this verdict.
    reasons : tuple of str
        A description of each threshold that was exceeded.
    vars : tuple
        The names of the variables.
    margins : tuple of str
        The margin of each variable.
    atom : pandas.Series
        The larger of `atom_min` and `atom_max`.
    atom_min, atom_max : pandas.Series
        The proportion of values that are tied at the minimum, and at the maximum.
    fit_self_lag, ols_self_lag, reference_self_lag : pandas.Series
        The autoregressive coefficients of the fit, of least squares and of the reference fit.
    delta : pandas.Series
        The posterior mean of a skew-normal margin's delta.
    diagnostics : Diagnostics
        The convergence diagnostics of the fit.
    thresholds : dict of float
        The tolerances that were applied, by keyword.
    """

    verdict: Verdict
    recommendation: str
    reasons: tuple[str, ...]
    vars: tuple[Hashable, ...]
    margins: tuple[str, ...]
    atom: pd.Series
    atom_min: pd.Series
    atom_max: pd.Series
    fit_self_lag: pd.Series
    ols_self_lag: pd.Series
    reference_self_lag: pd.Series
    delta: pd.Series
    diagnostics: Diagnostics
    thresholds: dict[str, float]

    def __repr__(self) -> str:
        return "\n".join([f"{self.verdict}: {self.recommendation}", *(f"- {reason}" for reason in self.reasons)])


def applicability_check(
    fit: FittedModel,
    reference: FittedModel | None = None,
    atom_tol: float = 0.05,
    delta_tol: float = 0.98,
    phi_collapse_tol: float = 0.10,
    ols_clear_tol: float = 0.20,
    rhat_tol: float = 1.01,
) -> Applicability:
    """Check a constant fit for a floor or ceiling effect that a skewed margin explains by shrinking Phi to zero.

    Parameters
    ----------
    fit : Fit
        A fit of `dcvar_constant`.
    reference : Fit, optional
        A fit of `dcvar_constant` to the same data with normal margins.
    atom_tol : float, default 0.05
        The proportion of values tied at a variable's minimum or maximum that counts as a floor or ceiling effect.
    delta_tol : float, default 0.98
        The absolute value from which a skew-normal delta is at its boundary.
    phi_collapse_tol : float, default 0.10
        The absolute value below which an autoregressive coefficient has collapsed, provided that its
        estimate under normality is above `ols_clear_tol`.
    ols_clear_tol : float, default 0.20
        The absolute value above which the autoregressive coefficient of least squares or of `reference` is
        clearly nonzero.
    rhat_tol : float, default 1.01
        The largest acceptable R-hat. Any divergence is reported too.

    Returns
    -------
    Applicability
        The verdict, its reasons, and the statistics on which it rests.
    """
    validate_fit(fit)
    require_single_series(fit, "applicability_check")
    require_sampled_rows(fit, "applicability_check")
    require_lags(fit, "applicability_check")
    thresholds = {
        "atom_tol": atom_tol,
        "delta_tol": delta_tol,
        "phi_collapse_tol": phi_collapse_tol,
        "ols_clear_tol": ols_clear_tol,
        "rhat_tol": rhat_tol,
    }
    _validate_arguments(fit, reference, thresholds)
    names, margins, diagnostics = fit.series.names, fit.spec.margins.names, fit.diagnostics
    atom_min = _compute_tied_proportion(fit.series.values, np.nanmin)
    atom_max = _compute_tied_proportion(fit.series.values, np.nanmax)
    atom = np.maximum(atom_min, atom_max)
    fit_ar = _compute_posterior_ar(fit)
    ols_ar = _compute_least_squares_ar(fit)
    reference_ar = np.full(len(names), np.nan) if reference is None else _compute_posterior_ar(reference)
    normal_ar = np.where(np.abs(reference_ar) > np.abs(ols_ar), reference_ar, ols_ar)
    is_skew_normal = np.array(margins) == "skew_normal"
    delta = np.where(is_skew_normal, fit.posterior.shape.mean(axis=(1, 2)), np.nan)

    # A censored or ordinal measurement already models the point mass.
    has_point_mass = (atom >= atom_tol) & [scale.kind == "continuous" for scale in fit.spec.measurement.scales]
    is_collapsed = (np.abs(fit_ar) < phi_collapse_tol) & (np.abs(normal_ar) > ols_clear_tol)
    is_at_boundary = np.abs(delta) >= delta_tol
    is_undefined = ~np.isfinite(fit_ar + ols_ar + np.where(is_skew_normal, delta, 0))

    reasons = []
    for index, name in enumerate(names):
        if has_point_mass[index]:
            reasons.append(f"{atom[index]:.0%} of the values of {name!r} tie at an end of their range")
        if is_collapsed[index]:
            reasons.append(
                f"the autoregressive coefficient of {name!r} is {fit_ar[index]:.2f}, "
                f"but {normal_ar[index]:.2f} with a normal margin"
            )
        if is_at_boundary[index]:
            reasons.append(f"the delta of {name!r} is {delta[index]:.3f}, at the limit of the skew-normal")
        if is_undefined[index]:
            reasons.append(f"an estimate for {name!r} is not finite")
    if diagnostics.n_divergent or not diagnostics.max_rhat <= rhat_tol:
        reasons.append(f"the chains have not converged: {diagnostics}")

    has_symptom = is_collapsed.any() or is_at_boundary.any() or diagnostics.n_divergent
    verdict: Verdict = "caution" if reasons else "suitable"
    if not fit.spec.margins.is_normal and has_point_mass.any() and has_symptom:
        verdict = "unsuitable"

    def label_values(values: np.ndarray) -> pd.Series:
        return pd.Series(values.round(3), list(names))

    return Applicability(
        verdict=verdict,
        recommendation=_RECOMMENDATIONS[verdict],
        reasons=tuple(reasons),
        vars=tuple(names),
        margins=margins,
        atom=label_values(atom),
        atom_min=label_values(atom_min),
        atom_max=label_values(atom_max),
        fit_self_lag=label_values(fit_ar),
        ols_self_lag=label_values(ols_ar),
        reference_self_lag=label_values(reference_ar),
        delta=label_values(delta),
        diagnostics=diagnostics,
        thresholds=thresholds,
    )


def _validate_arguments(fit: FittedModel, reference: FittedModel | None, thresholds: dict[str, float]) -> None:
    for name, value in thresholds.items():
        if not (isinstance(value, Real) and 0 <= value < np.inf):
            raise DataError(f"`{name}` must be a number of 0 or more, not {value!r}")
    for argument, candidate in {"fit": fit, "reference": fit if reference is None else reference}.items():
        if not isinstance(candidate, FittedModel) or candidate.spec.kind != "constant":
            raise DataError(f"`{argument}` must be a fit from dcvar_constant")
    if reference is None:
        return
    require_lags(reference, "`reference`")
    if set(reference.spec.margins.names) != {"normal"}:
        raise DataError('`reference` must be a fit with margins="normal"')
    has_same_values = np.array_equal(fit.series.values, reference.series.values, equal_nan=True)
    if fit.series.names != reference.series.names or not has_same_values:
        raise DataError("`reference` must be a fit to the same rows and variables, in the same order")


def _compute_tied_proportion(values: np.ndarray, find_extreme: Callable[..., np.ndarray]) -> np.ndarray:
    tie_count = (values == find_extreme(values, axis=0)).sum(axis=0)
    return np.where(tie_count > 1, tie_count / np.isfinite(values).sum(axis=0), 0)


def _compute_posterior_ar(fit: FittedModel) -> np.ndarray:
    """Return the posterior mean of each variable's autoregressive coefficient."""
    return np.diag(fit.posterior.phi[0].mean(axis=(2, 3)))


def _compute_least_squares_ar(fit: FittedModel) -> np.ndarray:
    data = TransitionData(fit.series)
    coefficients = [
        np.linalg.lstsq(data.regressors[rows], data.outcomes[rows, variable])[0]
        for variable, rows in enumerate(data.observed)
    ]
    return np.diag(coefficients)
