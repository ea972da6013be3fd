"""Moving rows that share an interval of the user's grid to free grid indices."""

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from dcvar.data.frequency import Frequency

MAX_SHIFT = 10  # in steps
MAX_MEAN_SHIFT = 1
_TIE_BREAK_WEIGHT = 1e-3  # of a time's position within its interval


def compute_grid_shift(frequency: Frequency, times: pd.Series, min_grid_index: int | None = None) -> np.ndarray:
    """Return the steps by which each of the sorted `times` moves, so that the grid indices rise strictly.

    The shifts have the least sum of squares. Of two equal solutions, the one nearer to the exact times is chosen.
    """
    ticks = frequency.count_ticks(times)
    grid_index = frequency.convert_ticks(ticks)
    position_in_interval = (ticks - frequency.origin) / frequency.step - grid_index
    # The indices k[i] rise strictly exactly if k[i] - i never falls, so this is an isotonic regression. Rounding
    # its solution gives the best integers.
    targets = grid_index - grid_index[0] - np.arange(len(times))
    tie_breaks = _TIE_BREAK_WEIGHT * (position_in_interval.clip(0, 1) - 0.5)
    solution = np.rint(isotonic_regression(targets + tie_breaks).x).astype(np.int64)
    if min_grid_index is not None:
        solution = np.maximum(solution, min_grid_index - grid_index[0])
    return solution - targets


def is_within_limits(grid_shift: np.ndarray) -> bool:
    """Whether the moved rows still represent their times."""
    distances = np.abs(grid_shift)
    return bool(distances.max() <= MAX_SHIFT and distances.mean() <= MAX_MEAN_SHIFT)
