"""A margin or a copula that is one distribution at some transitions, and another at the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class MaskedDistribution:
    """This has the methods that both distributions have, for arrays that broadcast against `mask`."""

    mask: np.ndarray
    masked: Any  # applies where `mask` is true
    unmasked: Any

    def __getattr__(self, name: str) -> Callable[..., np.ndarray]:
        masked_method, unmasked_method = getattr(self.masked, name), getattr(self.unmasked, name)
        return lambda *arguments: np.where(self.mask, masked_method(*arguments), unmasked_method(*arguments))
