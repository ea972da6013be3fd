"""Recovery metrics for one replication, and their summary over many."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar.errors import DataError, emit_warning

NEGLIGIBLE = 1e-10


class RhoMetrics(NamedTuple):
    """The recovery of a trajectory.

    Attributes
    ----------
    bias : float
        The mean of the estimate minus the truth.
    relative_bias : float
        The bias as a percentage of the mean truth, or of its mean absolute value if it changes sign.
    coverage : float
        The fraction of times at which the credible interval contains the truth.
    interval_width : float
        The mean width of that interval.
    correlation : float
        The correlation of the estimate with the truth; NaN if either is constant.
    bias_start, bias_end : float
        The error at the first and the last time.
    coverage_start, coverage_end : float
        1 if the interval contains the truth at the first or the last time, and otherwise 0.
    rmse : float
        The root mean squared error.
    """

    bias: float
    relative_bias: float
    coverage: float
    interval_width: float
    correlation: float
    bias_start: float
    bias_end: float
    coverage_start: float
    coverage_end: float
    rmse: float


class ParamMetrics(NamedTuple):
    """The recovery of one parameter.

    Attributes
    ----------
    bias : float
        The estimate minus the truth.
    relative_bias : float
        The bias as a percentage of the truth.
    covered : int
        1 if the credible interval contains the truth, and otherwise 0.
    interval_width : float
        The width of that interval.
    rmse : float
        The absolute error, which pools to the RMSE over replications.
    """

    bias: float
    relative_bias: float
    covered: int
    interval_width: float
    rmse: float


def _validate_vectors(**arguments: ArrayLike) -> list[np.ndarray]:
    """Return the truth, the estimate, and the lower and upper limits as finite vectors of one length."""
    vectors = {}
    for name, values in arguments.items():
        try:
            vectors[name] = np.atleast_1d(np.asarray(values, dtype=float))
        except (TypeError, ValueError) as error:
            raise DataError(f"`{name}` must hold numbers: {error}") from None
        if vectors[name].ndim > 1 or not vectors[name].size or not np.isfinite(vectors[name]).all():
            raise DataError(f"`{name}` must be a finite number or a vector of them, with none missing.")
    lengths = {name: len(vector) for name, vector in vectors.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"the lengths differ: {lengths}. A path has one value for each row after the first.")
    *_, lower, upper = vectors
    if (vectors[lower] > vectors[upper]).any():
        raise DataError(f"`{lower}` exceeds `{upper}`; are the two swapped?")
    return list(vectors.values())


def _compute_relative_bias(error: np.ndarray, truth: np.ndarray) -> float:
    # The mean of a truth that changes sign can vanish although the truth is large.
    magnitude = np.abs(truth).mean() if truth.min() < 0 < truth.max() else truth.mean()
    if abs(magnitude) < NEGLIGIBLE:
        emit_warning("the truth is zero, so the relative bias is undefined (NaN); read the bias instead.")
        return np.nan
    return float(100 * error.mean() / magnitude)


def compute_rho_metrics(
    rho_true: ArrayLike, rho_est: ArrayLike, rho_lower: ArrayLike, rho_upper: ArrayLike
) -> RhoMetrics:
    """Compare an estimated trajectory and its credible interval with the true trajectory.

    Parameters
    ----------
    rho_true, rho_est : array
        The true and the estimated values.
    rho_lower, rho_upper : array
        The limits of the interval at each time.

    Returns
    -------
    RhoMetrics
        The bias, coverage, interval width, RMSE and related metrics.
    """
    truth, estimate, lower, upper = _validate_vectors(
        rho_true=rho_true, rho_est=rho_est, rho_lower=rho_lower, rho_upper=rho_upper
    )
    error, covered = estimate - truth, (lower <= truth) & (truth <= upper)
    is_constant = min(truth.std(), estimate.std()) < NEGLIGIBLE
    return RhoMetrics(
        bias=float(error.mean()),
        relative_bias=_compute_relative_bias(error, truth),
        coverage=float(covered.mean()),
        interval_width=float((upper - lower).mean()),
        correlation=np.nan if is_constant else float(np.corrcoef(truth, estimate)[0, 1]),
        bias_start=float(error[0]),
        bias_end=float(error[-1]),
        coverage_start=float(covered[0]),
        coverage_end=float(covered[-1]),
        rmse=float(np.sqrt(np.mean(error**2))),
    )


def compute_param_metrics(true_value: float, est_mean: float, est_lower: float, est_upper: float) -> ParamMetrics:
    """Compare one estimate and its credible interval with the true value.

    Parameters
    ----------
    true_value, est_mean : float
        The true and the estimated value.
    est_lower, est_upper : float
        The limits of the interval.

    Returns
    -------
    ParamMetrics
        The bias, coverage, interval width and absolute error.
    """
    vectors = _validate_vectors(true_value=true_value, est_mean=est_mean, est_lower=est_lower, est_upper=est_upper)
    if len(vectors[0]) > 1:
        raise DataError("`compute_param_metrics` scores one number; use `compute_rho_metrics` for a path.")
    path = compute_rho_metrics(*vectors)
    return ParamMetrics(path.bias, path.relative_bias, int(path.coverage), path.interval_width, path.rmse)


def pool_metric(values: pd.Series) -> tuple[float, float]:
    """Return a metric's mean over replications and its Monte Carlo standard error, skipping missing values.

    An RMSE (a name ending in "rmse") pools as a root mean square.
    """
    values = values.astype(float)
    if not str(values.name).endswith("rmse"):
        return values.mean(), values.sem()
    rmse = np.sqrt((values**2).mean())
    return rmse, (values**2).sem() / (2 * rmse) if rmse else 0.0  # the delta method


def _summarize_replications(replications: list[dict[str, float]]) -> pd.DataFrame:
    rows = []
    for metric, values in pd.DataFrame(replications, dtype=float).items():
        mean, mcse = pool_metric(values)
        rows.append((metric, mean, values.std(), *values.quantile([0.025, 0.975]), mcse, values.count()))
    return pd.DataFrame(rows, columns=["metric", "mean", "sd", "q2.5", "q97.5", "mcse", "n"])


def aggregate_metrics(metrics_list: Iterable[RhoMetrics | Mapping[str, Any]]) -> SimpleNamespace:
    """Summarise recovery metrics over replications.

    Parameters
    ----------
    metrics_list : iterable of RhoMetrics or dict
        For each replication, the result of `compute_rho_metrics`, or a dict of metrics such as
        ``{"rho": ..., "phi11": ...}``.

    Returns
    -------
    types.SimpleNamespace
        `n_reps` and, for `rho` and every other key, a table with the columns `metric`, `mean`, `sd`, `q2.5`, `q97.5`,
        `mcse` (the Monte Carlo error of the mean) and `n` (the replications in which the metric is defined).
    """
    items = [{"rho": item} if isinstance(item, RhoMetrics) else item for item in metrics_list]
    if not items or not all(isinstance(item, Mapping) and "rho" in item for item in items):
        raise DataError("give a list of results of `compute_rho_metrics`, or of dicts with one under 'rho'.")
    metrics_by_name: dict[str, list[dict[str, float]]] = {}
    for item in items:
        for name, metrics in item.items():
            if not isinstance(metrics, RhoMetrics | ParamMetrics | Mapping):
                raise DataError(f"{name!r} must hold a result of a `compute_*_metrics`, not {metrics!r}.")
            values = metrics if isinstance(metrics, Mapping) else metrics._asdict()
            metrics_by_name.setdefault(name, []).append(dict(values))
    return SimpleNamespace(
        **{name: _summarize_replications(replications) for name, replications in metrics_by_name.items()},
        n_reps=len(items),
    )
