"""The record of the rows that a fit has filtered since it was sampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MAX_FILTERED_FRACTION = 0.5  # a refit on that many more rows would shrink the parameters' SDs by 18%
_MIN_EFFECTIVE_SIZE = 50
_RECOVERY_LENGTH = 10  # the number of rows after which the filter has forgotten a poor approximation


@dataclass(frozen=True, eq=False)
class FilterRecord:
    """The rows that `Fit.append_rows` added. They inform the latent processes, but not the constant parameters.

    Attributes
    ----------
    fitted_row_count : int
        The number of rows from which the parameters were sampled.
    effective_size : numpy.ndarray
        The particle filter's effective sample size at each later row; NaN where the row is not in the likelihood.
    """

    fitted_row_count: int
    effective_size: np.ndarray

    @property
    def refit_reason(self) -> str | None:
        """Why a refit is due, or None if it is not."""
        if len(self.effective_size) > _MAX_FILTERED_FRACTION * self.fitted_row_count:
            return (
                f"the parameters were estimated from {self.fitted_row_count:,} rows, and "
                f"{len(self.effective_size):,} have been added since"
            )
        recent_size = np.nanmin(self.effective_size[-_RECOVERY_LENGTH:], initial=np.inf)
        if recent_size < _MIN_EFFECTIVE_SIZE:
            return f"a recent row was so improbable that the filter's effective sample size fell to {recent_size:.0f}"
        return None

    def __repr__(self) -> str:
        text = (
            f"Fitted to the first {self.fitted_row_count:,} rows, and filtered over {len(self.effective_size):,} more"
        )
        if np.isfinite(self.effective_size).any():
            text += f" (smallest effective sample size {np.nanmin(self.effective_size):,.0f})"
        return f"{text}. A refit is due: {reason}." if (reason := self.refit_reason) else f"{text}."


def extend_record(record: FilterRecord, effective_sizes: Sequence[float]) -> FilterRecord:
    return FilterRecord(record.fitted_row_count, np.append(record.effective_size, effective_sizes))
