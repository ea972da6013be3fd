"""The sampler's settings."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict

from dcvar.errors import DataError, make_choice_error, validate_integer

Inits = float | Mapping[str, Any] | Sequence[Mapping[str, Any]]

MAX_SEED = 2**32 - 1
_MAX_ITERATIONS = 10_000_000
_INTEGER_RANGES = {
    "chains": (1, 1000),
    "parallel_chains": (1, 100_000),
    "iter_warmup": (0, _MAX_ITERATIONS),
    "iter_sampling": (1, _MAX_ITERATIONS),
    "thin": (1, _MAX_ITERATIONS),
    "max_treedepth": (1, 30),
    "seed": (0, MAX_SEED),
    "init_buffer": (0, _MAX_ITERATIONS),
    "window": (1, _MAX_ITERATIONS),
    "term_buffer": (0, _MAX_ITERATIONS),
}
_OPEN_RANGES = {"adapt_delta": (0.1, 1), "step_size": (0, inf)}
_OPTIONAL_FIELDS = ("parallel_chains", "seed")
_METRICS = ("diag_e", "dense_e")


class SamplerOptions(TypedDict, total=False):
    """The sampler keywords that every fitter takes."""

    chains: int
    parallel_chains: int | None
    iter_warmup: int
    iter_sampling: int
    adapt_delta: float
    max_treedepth: int
    inits: Inits | None
    seed: int | None
    show_progress: bool
    stan_file: str | Path | None


def generate_seed() -> int:
    """Generate a seed from the operating system's entropy."""
    return secrets.randbelow(MAX_SEED + 1)


@dataclass(frozen=True, kw_only=True)
class SamplerConfig:
    """Validated settings of Stan's NUTS sampler. The defaults are Stan's."""

    chains: int = 4
    parallel_chains: int | None = None  # None: as many as there are usable cores
    iter_warmup: int = 1000
    iter_sampling: int = 1000
    thin: int = 1  # keeps the first of every `thin` sampling iterations
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    inits: Inits | None = None  # a radius on the unconstrained scale, values, or values for each chain
    seed: int | None = None  # None: a random one for each run, which the run records
    show_progress: bool = True
    stan_file: str | Path | None = None  # runs in place of the bundled program
    metric: str = "diag_e"
    step_size: float = 1.0
    # Warm-up tunes the step size alone in its first and last buffers, and the metric in doubling windows.
    # If the three lengths exceed `iter_warmup`, they are shortened in proportion.
    init_buffer: int = 75
    window: int = 25
    term_buffer: int = 50

    def __post_init__(self) -> None:
        for name, (low, high) in _INTEGER_RANGES.items():
            value = getattr(self, name)
            if value is None and name in _OPTIONAL_FIELDS:
                continue
            object.__setattr__(self, name, validate_integer(value, f"`{name}`", low, high))
        for name, (low_bound, high_bound) in _OPEN_RANGES.items():
            value = getattr(self, name)
            if not (_is_number(value) and low_bound < value < high_bound):
                raise DataError(f"`{name}` must lie strictly between {low_bound} and {high_bound}, not {value!r}")
            object.__setattr__(self, name, float(value))
        if self.show_progress not in (True, False):
            raise DataError(f"`show_progress` must be True or False, not {self.show_progress!r}")
        if self.metric not in _METRICS:
            raise make_choice_error("metric", self.metric, _METRICS)
        if self.stan_file is not None and not os.path.isfile(os.path.expanduser(str(self.stan_file))):
            raise DataError(
                f"`stan_file` {self.stan_file!r} is not a file; `dcvar_stan_path` gives one to copy and edit"
            )
        if not _are_valid_inits(self.inits, self.chains):
            raise DataError(
                "`inits` must be a radius of 0 or more, a dict of parameter values, "
                f"or a list of such dicts, one for each of the {self.chains} chains"
            )


def count_usable_cores() -> int:
    """Count the cores that this process may use, which a cluster's scheduler may have limited."""
    return os.process_cpu_count() or 1


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _are_valid_inits(inits: Any, chains: int) -> bool:
    if isinstance(inits, Sequence):
        return len(inits) == chains and all(isinstance(values, Mapping) for values in inits)
    return inits is None or isinstance(inits, Mapping) or (_is_number(inits) and 0 <= inits < inf)
