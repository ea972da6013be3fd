"""Contain the effects of cmdstanpy's `sample` on the global state of the process."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_IMPORTING_PROCESS_ID = os.getpid()
# cmdstanpy sets the first. It also imports polars, if that is installed, which sets the second.
_ENVIRONMENT_VARIABLES = ("STAN_NUM_THREADS", "_RJEM_MALLOC_CONF")

_lock = threading.Lock()
_reference_count = 0
_exit_stack = ExitStack()


@contextmanager
def isolate_cmdstanpy() -> Iterator[None]:
    """Silence cmdstanpy while any thread uses it. The last thread to leave restores the global state."""
    global _reference_count
    with _lock:
        if _reference_count == 0:
            _exit_stack.enter_context(_disable_logger())
            for name in _ENVIRONMENT_VARIABLES:
                _exit_stack.enter_context(_restore_environment_variable(name))
            # cmdstanpy calls `catch_warnings` as each chain ends. Two calls that overlap in threads would
            # leave its filter, which ignores every warning, installed.
            _exit_stack.enter_context(warnings.catch_warnings())
            if os.getpid() != _IMPORTING_PROCESS_ID:
                _exit_stack.enter_context(_hide_polars())
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if _reference_count == 0:
                _exit_stack.close()


@contextmanager
def _disable_logger() -> Iterator[None]:
    """Unlike `cmdstanpy.disable_logging`, this also removes the handler that the first message installs."""
    logger = logging.getLogger("cmdstanpy")
    was_disabled, level, handlers = logger.disabled, logger.level, logger.handlers[:]
    logger.disabled = True
    yield
    logger.disabled, logger.handlers = was_disabled, handlers
    logger.setLevel(level)


@contextmanager
def _restore_environment_variable(name: str) -> Iterator[None]:
    value = os.environ.get(name)
    yield
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value


@contextmanager
def _hide_polars() -> Iterator[None]:
    """cmdstanpy validates its output with polars if it can import it, and polars deadlocks after a fork."""
    polars = sys.modules.get("polars")
    if polars is None:
        yield
        return
    sys.modules["polars"] = None  # type: ignore[assignment]  # `import polars` now raises ImportError
    yield
    sys.modules["polars"] = polars
