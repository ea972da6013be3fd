"""What a family's check for ties is given."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class VariableSample:
    """The transitions at which one variable is in the likelihood, and the options of its margin."""

    name: Hashable
    index: int  # the variable's column in `lags`
    outcomes: np.ndarray  # (transition,)
    lags: np.ndarray  # (transition, variable)
    direction: int
    has_hard_bound: bool
