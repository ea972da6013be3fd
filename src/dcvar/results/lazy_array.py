"""An array that xarray computes on first use, as it reads a variable from a file on first use."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing


class _ComputedArray(BackendArray):
    """Follows xarray's guide "How to add a new backend"."""

    def __init__(self, compute_values: Callable[[], np.ndarray], shape: tuple[int, ...]) -> None:
        self._compute_values = compute_values
        self.shape = shape
        self.dtype = np.dtype(float)

    @cached_property
    def _values(self) -> np.ndarray:
        return self._compute_values()

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._values.__getitem__)

    def __reduce__(self) -> tuple:
        """Pickle and deep-copy the values, because the function refers to a whole fit."""
        return indexing.NumpyIndexingAdapter, (self._values,)


def make_lazy_array(compute_values: Callable[[], np.ndarray], shape: tuple[int, ...]) -> Any:
    """Return data for an xarray variable. `compute_values` returns floats, and is called at most once."""
    lazy_array: Any = indexing.LazilyIndexedArray(_ComputedArray(compute_values, shape))
    writable_array: Any = indexing.CopyOnWriteArray(lazy_array)
    return indexing.MemoryCachedArray(writable_array)
