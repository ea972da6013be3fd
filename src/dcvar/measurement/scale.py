"""A variable's response scale (continuous, ordinal or censored), and the rule that infers it from the values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from dcvar.errors import DataError, emit_warning, make_choice_error

KINDS = ("auto", "continuous", "ordinal", "censored")
MAX_LEVELS = 201
MAX_ESTIMATED_LEVELS = 25  # a longer scale keeps its even spacing
_MAX_RATING_LEVELS = 11  # the longest usual rating scale, 0 to 10
_MIN_POINT_MASS_PROPORTION, _MIN_POINT_MASS_COUNT = 0.05, 3
_MAX_TIE_PROBABILITY = 0.15  # that two values coincide
_GRID_TOLERANCE = 0.05  # in steps; ratings are often saved as rounded z-scores or thirds

type Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class ResponseScale:
    """An ordinal scale's levels, or a censored scale's limits, or neither, in the data's units."""

    levels: tuple[float, ...] = ()
    floor: float | None = None
    ceiling: float | None = None

    @property
    def kind(self) -> str:
        if self.levels:
            return "ordinal"
        return "continuous" if self.floor is None and self.ceiling is None else "censored"

    @property
    def ends(self) -> tuple[float, float]:
        """The floor and the ceiling, which are infinite where absent."""
        return -np.inf if self.floor is None else self.floor, np.inf if self.ceiling is None else self.ceiling

    def __str__(self) -> str:
        if self.levels:
            return f"ordinal ({len(self.levels)} levels from {self.levels[0]:g} to {self.levels[-1]:g})"
        limits = " and ".join(f"{limit:g}" for limit in self.ends if np.isfinite(limit))
        return f"censored at {limits}" if limits else "continuous"

    def is_exact(self, values: np.ndarray) -> np.ndarray:
        """Return where a value is observed and has a density, not a probability."""
        if self.levels:
            return np.zeros(np.shape(values), bool)
        lower, upper = self.ends
        return (values > lower) & (values < upper)

    def find_nearest_level(self, values: np.ndarray) -> np.ndarray:
        """Return the possible response nearest to each value."""
        if not self.levels:
            return np.clip(values, *self.ends)
        levels = np.array(self.levels)
        return np.where(np.isnan(values), np.nan, levels[np.searchsorted(compute_midpoints(levels), values)])


def compute_midpoints(levels: np.ndarray) -> np.ndarray:
    return (levels[1:] + levels[:-1]) / 2


def order_by_precision(scales: Sequence[ResponseScale], values: np.ndarray) -> tuple[int, ...]:
    """Return the order in which the columns of `values` update the filter.

    The approximation is best if the most precise response comes first, whatever the order of the user's columns.
    """
    tie_probabilities = []
    for scale, column in zip(scales, values.T, strict=True):
        responses = column[~np.isnan(column)]
        _, counts = np.unique(responses[~scale.is_exact(responses)], return_counts=True)
        tie_probabilities.append(np.sum((counts / len(responses)) ** 2))
    return tuple(np.argsort(tie_probabilities, kind="stable").tolist())


def read_arguments(measurement: Any, limits: Any, variable_count: int = 2) -> list[tuple[str, Limits]]:
    """Return `measurement=` and `limits=` as a kind and a (floor, ceiling) for each variable."""
    kinds = list(measurement) if _has_length(measurement, variable_count) else [measurement] * variable_count
    for kind in kinds:
        if not isinstance(kind, str) or kind not in KINDS:
            expected = "a pair" if variable_count == 2 else f"a list of {variable_count}"
            raise make_choice_error(f"`measurement` (one name, or {expected} in the order of `vars`)", kind, KINDS)
    is_by_variable = _has_length(limits, variable_count) and any(_has_length(item, 2) for item in limits)
    limits_by_variable = list(limits) if is_by_variable else [limits] * variable_count
    if limits is not None and set(kinds) == {"continuous"}:
        raise DataError('`limits` has no effect with measurement="continuous"; leave out one of the two.')
    return list(zip(kinds, map(_parse_limits, limits_by_variable), strict=True))


def read_scale(
    name: Hashable, values: np.ndarray, kind: str, limits: Limits, declared_levels: np.ndarray
) -> ResponseScale:
    """Return the scale of a column. `declared_levels` are those of an ordered categorical."""
    if kind == "continuous":
        return ResponseScale()
    values = values[~np.isnan(values)]
    lower, upper = ResponseScale((), *limits).ends
    out_of_range = values[(values < lower) | (values > upper)]
    if out_of_range.size:
        raise DataError(
            f"column {name!r} has {out_of_range.size:,} values outside the limits {limits}, such as "
            f"{out_of_range[0]:g}. Correct `limits`, or list missing-value codes in na_values=."
        )
    distinct, counts = np.unique(values, return_counts=True)
    min_count = 2 if kind == "censored" else max(_MIN_POINT_MASS_PROPORTION * len(values), _MIN_POINT_MASS_COUNT)
    floor, ceiling = limits
    if floor is None and counts[0] >= min_count:
        floor = float(distinct[0])
    if ceiling is None and counts[-1] >= min_count:
        ceiling = float(distinct[-1])
    scale = ResponseScale(floor=floor, ceiling=ceiling)
    exact_counts = counts[scale.is_exact(distinct)]
    if kind == "ordinal" or (kind == "auto" and (len(declared_levels) or _is_coarse(values, distinct, exact_counts))):
        return ResponseScale(_build_levels(name, np.union1d(distinct, declared_levels), limits))
    if kind == "censored" and scale.kind != kind:
        raise DataError(
            f"column {name!r} has no tied values at either end, so nothing shows where it is censored. Give "
            'its `limits`, or a pair such as measurement=["censored", "continuous"].'
        )
    if kind == "auto":
        _warn_about_ties(name, exact_counts)
    return scale


def build_simulated_scales(measurement: Any, limits: Any, variable_count: int = 2) -> tuple[ResponseScale, ...]:
    """For a simulator, "ordinal" rounds to integer steps between the limits, and "censored" clips to them."""
    scales = []
    for kind, (floor, ceiling) in read_arguments(measurement, limits, variable_count):
        if kind == "ordinal":
            if floor is None or ceiling is None or (ceiling - floor) % 1 or ceiling - floor >= MAX_LEVELS:
                raise DataError(
                    f"to simulate ratings, give `limits` that are 1 to {MAX_LEVELS - 1} whole steps apart, "
                    "such as limits=(1, 5)."
                )
            scales.append(ResponseScale(tuple(np.arange(floor, ceiling + 0.5).tolist())))
        elif kind == "auto" or (kind == "censored" and floor is None and ceiling is None):
            raise DataError(
                'a simulator takes measurement="continuous", or "ordinal" or "censored" with `limits`, such '
                "as limits=(0, 100)."
            )
        else:
            scales.append(ResponseScale((), floor, ceiling) if kind == "censored" else ResponseScale())
    return tuple(scales)


def _has_length(value: Any, length: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and np.iterable(value) and len(value) == length


def _parse_limits(limits: Any) -> Limits:
    if limits is None:
        return None, None
    if _has_length(limits, 2) and all(limit is None or isinstance(limit, Real) for limit in limits):
        lower, upper = ResponseScale((), *limits).ends
        if lower < upper:
            return float(lower) if np.isfinite(lower) else None, float(upper) if np.isfinite(upper) else None
    raise DataError(
        "`limits` must be a scale's (floor, ceiling), such as (1, 7) or (0, None), or one such pair for each "
        f"variable, such as [(1, 7), None]; got {limits!r}."
    )


def _warn_about_ties(name: Hashable, counts: np.ndarray) -> None:
    """A few imputed values make a rating scale look continuous."""
    if _has_many_ties(counts):
        emit_warning(
            f"column {name!r} is read as exact values, yet {counts.max() / counts.sum():.0%} of them are equal, "
            "and ties can make a correlation seem to change. If it is a rating with imputed values, set those "
            'to NaN; or round it, and pass measurement="ordinal".'
        )


def _has_many_ties(counts: np.ndarray) -> bool:
    total = counts.sum()
    tied_pair_count = counts @ (counts - 1)
    return bool(total >= 20 and tied_pair_count > _MAX_TIE_PROBABILITY * total * (total - 1))


def _is_coarse(values: np.ndarray, distinct: np.ndarray, exact_counts: np.ndarray) -> bool:
    """`exact_counts` are the frequencies of the `distinct` values that censoring would leave exact."""
    if len(values) < 2 * len(distinct):  # any short series has few distinct values
        has_ties = len(values) > len(distinct)
        return has_ties and bool((distinct % 1 == 0).all()) and bool(np.ptp(distinct) < _MAX_RATING_LEVELS)
    if len(distinct) <= _MAX_RATING_LEVELS:
        return True
    # A longer scale, such as a mean or a sum of items, is continuous unless it has too many ties for a density.
    grid = _find_even_grid(distinct)
    return grid is not None and len(grid) <= MAX_ESTIMATED_LEVELS and _has_many_ties(exact_counts)


def _find_even_grid(distinct: np.ndarray) -> np.ndarray | None:
    """Return the values with the gaps between them filled, if the gaps are integer multiples of the smallest."""
    gaps = np.diff(distinct)
    step_counts = np.round(gaps / gaps.min())
    if step_counts.sum() >= MAX_LEVELS:
        return None
    indices = np.append(0, step_counts.cumsum())
    positions = (distinct - distinct[0]) / np.ptp(distinct) * indices[-1]
    if np.abs(positions - indices).max() > _GRID_TOLERANCE:
        return None
    return np.interp(np.arange(indices[-1] + 1), indices, distinct)


def _build_levels(name: Hashable, distinct: np.ndarray, limits: Limits) -> tuple[float, ...]:
    distinct = np.union1d(distinct, [limit for limit in limits if limit is not None])
    distinct = distinct[np.append(True, np.diff(distinct) > 1e-9 * np.ptp(distinct))]  # 0.1 + 0.2 is 0.3
    if len(distinct) > MAX_LEVELS:
        raise DataError(
            f"column {name!r} has {len(distinct):,} different values, past the limit of {MAX_LEVELS} for an "
            'ordinal scale. Round it, or use measurement="continuous" or "censored".'
        )
    grid = _find_even_grid(distinct)
    if grid is None or (len(distinct) <= _MAX_RATING_LEVELS and len(grid) > MAX_ESTIMATED_LEVELS):
        grid = distinct  # such as 0, 1, 5, 50
    return tuple(grid.tolist())
