"""Evaluation of a kernel on large arrays, one block of points at a time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dcvar.copulas.probability import Array

BLOCK_SIZE = 8192  # points evaluated at once, so that the temporaries stay in the processor's cache


def evaluate_in_blocks(
    function: Callable[[Mapping[str, Array], Sequence[Array]], Array],
    params: Mapping[str, Array],
    points: Sequence[Array],
    shape: tuple[int, ...],
) -> Array:
    """`function(params, points)`, split along the longest axis of their broadcast `shape`."""
    result = np.empty(shape)
    axis = int(np.argmax(shape)) - len(shape)  # negative, since broadcasting aligns the last axes
    step = max(1, BLOCK_SIZE * shape[axis] // result.size)
    for start in range(0, shape[axis], step):
        block = slice(start, start + step)
        block_params = {name: _slice_axis(values, axis, block) for name, values in params.items()}
        block_points = [_slice_axis(values, axis, block) for values in points]
        _slice_axis(result, axis, block)[...] = function(block_params, block_points)
    return result


def _slice_axis(values: Array, axis: int, block: slice) -> Array:
    """A view of one block, or the whole array if it is broadcast along `axis`."""
    if values.ndim < -axis or values.shape[axis] == 1:
        return values
    trailing = [slice(None)] * (-axis - 1)
    return values[(..., block, *trailing)]
