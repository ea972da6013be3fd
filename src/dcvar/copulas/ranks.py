"""Ranks, and the pseudo-observations that they give."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from dcvar.copulas.probability import Array, ExactProbability

type Ties = Literal["average", "max", "random"]

TIE_WEIGHTS = {"average": 0.5, "max": 1.0, "random": 0.0}  # what a row adds to the rank of one tied with it


@dataclass
class Ranks:
    """The sample to which a copula is fitted."""

    values: Array  # (variable, row)
    tie_weight: float = 0.0  # 0 where there are no ties
    names: Sequence[Hashable] = ()
    dropped_count: int = 0
    given_scores: Array | None = None  # uniform scores that are used in place of the scaled ranks

    @property
    def n(self) -> int:
        return self.values.shape[1]

    @cached_property
    def uniform(self) -> Array:
        """The observations on the copula's scale, with axes (variable, row)."""
        if self.given_scores is not None:
            return self.given_scores
        return self.values / (self.n + 1)

    @cached_property
    def points(self) -> tuple[ExactProbability, ...]:
        return tuple(map(ExactProbability, self.uniform))

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        """For each value, how many in its column are below it, and how many are not above it."""
        keys = (2 * self.values).astype(np.intp)
        totals = np.array([np.bincount(row, minlength=2 * self.n + 1).cumsum() for row in keys])
        return np.take_along_axis(totals, keys - 1, 1), np.take_along_axis(totals, keys, 1)

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the rows are sorted by a variable, so that their order is not one of time."""
        steps = np.diff(self.values)
        return bool(((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)).any())

    @cached_property
    def correlation(self) -> float:
        """Spearman's correlation of the first two variables."""
        centered = self.values[:2] - (self.n + 1) / 2
        (uu, uv), (_, vv) = centered.dot(centered.T).tolist()
        return uv / (uu * vv) ** 0.5


def compute_ranks(columns: Array, ties: Ties = "average") -> Ranks:
    """Rank each of the `columns` (variable, row), giving ties the average or the maximum of their ranks."""
    n = columns.shape[1]
    values = np.empty(columns.shape)
    has_ties = False
    for column, ranks in zip(columns, values, strict=True):
        order = column.argsort()
        ordered = column[order]
        is_step = ordered[1:] != ordered[:-1]
        if is_step.all():
            ranks[order] = np.arange(1.0, n + 1)
            continue
        has_ties = True
        max_ranks = np.flatnonzero(np.append(is_step, True)) + 1
        group_sizes = np.diff(max_ranks, prepend=0)
        group_ranks = max_ranks - (1 - TIE_WEIGHTS[ties]) * (group_sizes - 1)
        ranks[order] = np.repeat(group_ranks, group_sizes)
    return Ranks(values, TIE_WEIGHTS[ties] if has_ties else 0.0)


def resolve_ties_randomly(columns: Array, rng: np.random.Generator) -> Ranks:
    """Rank each of the `columns` (variable, row), ordering tied values at random."""
    n = columns.shape[1]
    values = np.empty(columns.shape)
    for column, ranks in zip(columns, values, strict=True):
        ranks[np.lexsort((rng.random(n), column))] = np.arange(1.0, n + 1)
    return Ranks(values)
