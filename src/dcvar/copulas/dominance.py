"""Sums over the rows that a row dominates, for all the rows at once."""

import numpy as np

from dcvar.copulas.probability import Array
from dcvar.copulas.ranks import Ranks


def _compute_prefix_sums(weights: Array) -> Array:
    sums = np.zeros((len(weights) + 1, *weights.shape[1:]), weights.dtype)
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


def sum_smallest(key: Array, weights: Array, count: Array) -> Array:
    """For each count, the sum of the weights (rows) of that many smallest keys."""
    return _compute_prefix_sums(weights[key.argsort()])[count]


def sum_dominated(first: Array, second: Array, weights: Array, count: Array, limit: Array) -> Array:
    """For each query, the sum of the weights of the `count` rows lowest in `first` with second < limit.

    This is a wavelet matrix: each bit of `second` costs one stable partition and one prefix sum, and
    all the queries descend together, so the time grows as n log n.
    """
    order = first.argsort()
    second = second[order]
    weights = weights[order]
    start = np.zeros_like(count)
    end = count
    total = np.zeros_like(weights, shape=(len(count), *weights.shape[1:]))
    bit_count = int(max(second.max(), limit.max())).bit_length()
    for bit in reversed(range(bit_count)):
        # Partition the rows by this bit, zeros first.
        is_zero = (second >> bit) & 1 == 0
        zeros_before = _compute_prefix_sums(is_zero.astype(np.intp))
        zero_count = zeros_before[-1]
        order = np.concatenate([np.flatnonzero(is_zero), np.flatnonzero(~is_zero)])
        second = second[order]
        weights = weights.take(order, axis=0)

        # Where the limit has a one, the query's zeros are all below it, and it continues among the ones.
        limit_is_one = (limit >> bit) & 1 == 1
        low = zeros_before[start]
        high = zeros_before[end]
        sums = _compute_prefix_sums(weights[:zero_count])
        total += sums.take(np.where(limit_is_one, high, low), axis=0) - sums.take(low, axis=0)
        start = np.where(limit_is_one, zero_count + start - low, low)
        end = np.where(limit_is_one, zero_count + end - high, high)
    return total


def compute_empirical_copula(ranks: Ranks) -> Array:
    """For each row, the fraction of rows that are not above it in any variable."""
    below, not_above = ranks.counts
    if len(below) == 2:
        return sum_dominated(below[0], below[1], np.ones(ranks.n), not_above[0], not_above[1]) / ranks.n
    blocks = np.array_split(below, ranks.n**2 // 10**6 + 1, axis=1)
    return np.concatenate([(below[:, None] <= block[..., None]).all(axis=0).mean(axis=1) for block in blocks])
