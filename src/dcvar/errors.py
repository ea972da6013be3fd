"""The package's errors and warnings, and the helpers that create them."""

import difflib
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

import numpy as np

_PACKAGE_PREFIX = os.path.dirname(__file__) + os.sep
_MAX_LISTED_CHOICES = 20


class DataError(ValueError):
    """The table or an argument cannot be used; the message names the cause and the remedy."""


class StanError(RuntimeError):
    """CmdStan could not be installed, a program did not compile, or a chain failed."""


class DataWarning(UserWarning):
    """The data can be fitted, but something in them may mislead."""


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior, or an estimate from them is unreliable."""


# While this holds a list, warnings go into it; `warnings.catch_warnings` is not safe in threads.
collector: ContextVar[list[Warning] | None] = ContextVar("collector", default=None)
_recorders: ContextVar[tuple[list[str], ...]] = ContextVar("recorders", default=())


@contextmanager
def record_data_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the message of each DataWarning in the block, which is still issued."""
    messages: list[str] = []
    token = _recorders.set((*_recorders.get(), messages))
    try:
        yield messages
    finally:
        _recorders.reset(token)


def emit_warning(message: str, category: type[Warning] = DataWarning) -> None:
    """Issue a warning that is attributed to the first caller outside the package."""
    if issubclass(category, DataWarning):
        for messages in _recorders.get():
            messages.append(message)
    if (collected := collector.get()) is not None:
        collected.append(category(message))
        return
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(_PACKAGE_PREFIX,))


def make_choice_error(subject: str, value: object, choices: Iterable[object]) -> DataError:
    """Return the error for a `value` that is not among the `choices`, with the closest match."""
    choices_by_key = {str(choice).casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(str(value).casefold(), choices_by_key, n=1)
    hint = f" Did you mean {choices_by_key[matches[0]]!r}?" if matches else ""
    labels = [repr(choice) for choice in choices_by_key.values()]
    if len(labels) > _MAX_LISTED_CHOICES:
        labels[_MAX_LISTED_CHOICES:] = ["..."]
    return DataError(f"unknown {subject} {value!r}.{hint} Choose from {', '.join(labels)}.")


def validate_integer(value: object, name: str, low: int, high: float = math.inf) -> int:
    """Return `value` as an int, or raise a DataError unless it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"from {low} to {high:,}" if high < math.inf else f"of at least {low}"
        raise DataError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def validate_boolean(value: Any, keyword: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise DataError(f"`{keyword}` must be True or False, not {value!r}")
    return bool(value)
