"""Split a long computation into chunks whose arrays stay in the processor's cache."""

_ELEMENT_COUNT = 2**17


def split_into_chunks(length: int, elements_per_item: int, min_size: int = 1) -> list[slice]:
    """Return consecutive slices over `length` items, each of which needs `elements_per_item` array elements."""
    size = max(_ELEMENT_COUNT // elements_per_item, min_size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
