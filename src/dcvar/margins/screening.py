"""Checks of a choice of margins against the data, before any sampling."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from dcvar.errors import DataError, emit_warning
from dcvar.margins.interpolation import Array
from dcvar.margins.margin import Margin
from dcvar.margins.sample import VariableSample

_SKEWNESS_THRESHOLD = 2.5  # in standard errors of a normal sample's skewness
_MIN_SKEWNESS_COUNT = 8
_TIES_REMEDY = 'Treat the responses as intervals with measurement="ordinal" or "censored", or choose another margin.'


def check_margins(margins: Sequence[Margin], names: Sequence[Hashable], y: Array, residuals: Array) -> None:
    """Refuse ties that make a continuous posterior improper, and warn if a direction contradicts the skewness.

    `y` is (T, variable), and `residuals` the (T - 1, variable) least-squares residuals, NaN outside the likelihood.
    """
    for index, (margin, name) in enumerate(zip(margins, names, strict=True)):
        in_likelihood = np.isfinite(residuals[:, index])
        sample = VariableSample(
            name=name,
            index=index,
            outcomes=y[1:][in_likelihood, index],
            lags=np.nan_to_num(y[:-1][in_likelihood]),
            direction=margin.direction,
            has_hard_bound=margin.bounded,
        )
        describe_ties = margin.family.describe_ties
        if describe_ties and (problem := describe_ties(sample)):
            raise DataError(f"{problem} {_TIES_REMEDY}")
        check_direction(margin, name, residuals[in_likelihood, index])


def check_direction(margin: Margin, name: Hashable, residuals: Array) -> None:
    """Warn if the residuals are clearly skewed in the direction opposite to the margin's."""
    count, centered = len(residuals), residuals - residuals.mean()
    if not margin.shifted or count < _MIN_SKEWNESS_COUNT or not centered.any():
        return
    skewness = float(np.mean(centered**3)) / float(np.mean(centered**2)) ** 1.5
    standard_error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    if margin.direction * skewness < -_SKEWNESS_THRESHOLD * standard_error:
        emit_warning(
            f"the innovations of {name!r} have their long tail on the {'right' if skewness > 0 else 'left'} "
            f"(skewness {skewness:.2f}), but its skew_direction is {margin.direction}. "
            f"Set it to {-margin.direction}, or use a skew_normal margin, which estimates the direction."
        )
