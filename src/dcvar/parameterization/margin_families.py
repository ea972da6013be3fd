"""The Stan data that identify the margins' families, with their interpolation tables."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import polynomial

from dcvar.margins import Margin
from dcvar.margins.interpolation import COEFFICIENT_COUNT, InterpolationTable
from dcvar.parameterization.base import StanData

# The fixed sizes in stan/include/data/tables.stan.
_POINT_SEGMENT_COUNT, _SHAPE_SEGMENT_COUNT = 64, 32


def build_family_data(margins: Sequence[Margin]) -> StanData:
    """Return the variables of stan/include/data/margin_families.stan and tables.stan."""
    families = [margin.family for margin in margins]
    tables = {family.code: family.build_score_table() for family in families if family.build_score_table}
    return _build_table_data(tables) | {
        "family": [margin.code for margin in margins],
        "direction": [margin.direction for margin in margins],
        "barrier_sharpness": max(margin.barrier or 0 for margin in margins),
    }


def _build_table_data(tables: Mapping[int, InterpolationTable]) -> StanData:
    """`tables` maps a family's code to its table. Tables of a lower rank are padded with zeros."""
    count = len(tables)
    rank = max((table.point_factors.shape[-1] for table in tables.values()), default=0)
    point_knots, shape_knots = np.zeros((count, _POINT_SEGMENT_COUNT)), np.zeros((count, _SHAPE_SEGMENT_COUNT))
    point_factors = np.zeros((count, _POINT_SEGMENT_COUNT * COEFFICIENT_COUNT, rank))
    shape_factors = np.zeros((count, rank, _SHAPE_SEGMENT_COUNT * COEFFICIENT_COUNT))
    for index, table in enumerate(tables.values()):
        point_knots[index], factors = _pad_segments(table.point_knots, table.point_factors, _POINT_SEGMENT_COUNT)
        point_factors[index, :, : factors.shape[-1]] = np.concatenate(factors)
        shape_knots[index], factors = _pad_segments(table.shape_knots, table.shape_factors, _SHAPE_SEGMENT_COUNT)
        shape_factors[index, : factors.shape[-1]] = np.concatenate(factors).T
    return {
        "table_count": count,
        "table_rank": rank,
        "tabulated_family": list(tables),
        "point_knots": point_knots,
        "shape_knots": shape_knots,
        "point_factors": point_factors,
        "shape_factors": shape_factors,
    }


def _pad_segments(knots: np.ndarray, factors: np.ndarray, segment_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each segment's first knot and its coefficients, with constant segments added at both ends."""
    trailing_count = segment_count - len(knots)
    padded = np.pad(factors, ((1, trailing_count), (0, 0), (0, 0)))
    padded[0, 0] = factors[0, 0]
    padded[-trailing_count:, 0] = polynomial.polyval(knots[-1] - knots[-2], factors[-1])
    return np.pad(knots, (1, trailing_count - 1), "edge"), padded
