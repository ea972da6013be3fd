"""Independent tasks on any executor, with seeds and outcomes that do not depend on where they run."""

import json
import os
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import AbstractContextManager, ExitStack, contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

from dcvar.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    StanError,
    collector,
    emit_warning,
    validate_integer,
)

# Read when a library loads, so a worker never starts a thread for every core.
SINGLE_THREAD_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
IDLE_TIMEOUT_SECONDS = 30  # after which a worker exits, even if its parent was killed


class Outcome(NamedTuple):
    """What a task returned (None if it failed), with its error and the package's warnings as text."""

    value: Any
    error: str
    warnings: str


def compute_digest(value: Any) -> str:
    """Return a hash of plain data that is the same in every process and on every machine."""
    return sha256(json.dumps(value, default=str).encode()).hexdigest()[:20]


def derive_seed(seed: int, *labels: Any) -> int:
    """Return a seed for CmdStan or NumPy that depends on a task's labels, and not on which other tasks exist."""
    return int(compute_digest([str(label) for label in (seed, *labels)]), 16) % 2**31


@contextmanager
def collect_warnings() -> Iterator[list[Warning]]:
    """Collect this thread's warnings from the package in a list, instead of showing them."""
    collected: list[Warning] = []
    token = collector.set(collected)
    try:
        yield collected
    finally:
        collector.reset(token)


def _format_exception(exception: Exception) -> str:
    return f"{type(exception).__name__}: {exception}"


def _limit_blas_threads() -> AbstractContextManager:
    # On import threadpoolctl sets this variable for its calls to OpenMP, which we do not make.
    was_set = "KMP_DUPLICATE_LIB_OK" in os.environ
    from threadpoolctl import ThreadpoolController

    if not was_set:
        os.environ.pop("KMP_DUPLICATE_LIB_OK", None)
    return ThreadpoolController().select(user_api="blas").limit(limits=1)


def _run_task(task: Callable[[], Any]) -> Outcome:
    value, error = None, ""
    with _limit_blas_threads(), collect_warnings() as collected:
        try:
            value = task()
        except (DataError, StanError) as failure:
            error = _format_exception(failure)
        except Exception as failure:  # its message alone may not lead to the cause
            frame = traceback.extract_tb(failure.__traceback__)[-1]
            error = f"{_format_exception(failure)} (in {frame.name}, {os.path.basename(frame.filename)}:{frame.lineno})"
    return Outcome(value, error, "\n".join(map(_format_exception, collected)))


def count_parallel_chains(task_count: int, executor: Executor | None, workers: int | None) -> int:
    """Return each fit's `parallel_chains`, which exceeds 1 only if there are more cores than tasks."""
    return max(1, _count_cores(executor, workers) // task_count)


def _count_cores(executor: Executor | None, workers: int | None) -> int:
    """Return `workers`, or all cores that this process may use; 0 with a user's executor."""
    from loky import cpu_count

    if executor is None:
        return cpu_count() if workers is None else validate_integer(workers, "`workers`", 1)
    if not isinstance(executor, Executor):
        raise DataError(
            f"`executor` must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For Dask, pass `client.get_executor()`."
        )
    if workers is not None:
        raise DataError("give `executor` or `workers`, not both: an executor has its own number of workers.")
    return 0


def run_tasks[Key: Hashable](
    tasks: Mapping[Key, Callable[[], Any]],
    executor: Executor | None = None,
    workers: int | None = None,
    show_progress: bool = True,
    on_success: Callable[[Key, Outcome], None] = lambda key, outcome: None,
) -> dict[Key, Outcome]:
    """Run every task, each on one core, and return the outcomes in the tasks' order.

    A task's exception becomes its outcome. A failure of the executor, such as a killed worker, is raised.
    """
    from loky import ProcessPoolExecutor

    from dcvar.backend.progress import ProgressBar

    process_count = min(_count_cores(executor, workers), len(tasks))
    if not tasks:
        return {}
    with ExitStack() as cleanup:
        # Tasks on threads restore the limit in any order. With this outer limit, each restores it to 1.
        cleanup.enter_context(_limit_blas_threads())
        # Likewise restore the warning filters, which a library that a task calls may leave at "ignore".
        cleanup.enter_context(warnings.catch_warnings())
        if executor is None:
            # Unlike the standard pool, loky never re-runs the user's script, and can send a lambda.
            executor = pool = ProcessPoolExecutor(
                process_count, timeout=IDLE_TIMEOUT_SECONDS, env=SINGLE_THREAD_ENVIRONMENT
            )
            cleanup.push(lambda kind, error, trace: pool.shutdown(kill_workers=error is not None))
        keys = {}
        for key, task in tasks.items():
            future = executor.submit(_run_task, task)
            keys[future] = key
            if not process_count:
                cleanup.callback(future.cancel)
        outcomes = {}
        for future in ProgressBar(as_completed(keys), total=len(keys), unit="fit", disable=not show_progress):
            outcome = outcomes[keys[future]] = future.result()
            if not outcome.error:
                on_success(keys[future], outcome)
    return {key: outcomes[key] for key in tasks}


def report_outcomes[Key: Hashable](outcomes: Mapping[Key, Outcome], table_name: str) -> None:
    """Warn once about the fits that failed and once about those that warned; raise if all failed."""
    for field, verb in (("error", "failed"), ("warnings", "warned")):
        messages = {key: text for key, outcome in outcomes.items() if (text := getattr(outcome, field))}
        if not messages:
            continue
        key, text = next(iter(messages.items()))
        count = f"{len(messages)} of {len(outcomes)} fits {verb}"
        example = f"The first, {key!r}: {text}"
        if field == "error" and len(messages) == len(outcomes):
            error_type = StanError if text.startswith("StanError") else DataError
            raise error_type(f"{count}. {example}")
        has_convergence_warning = any(ConvergenceWarning.__name__ in text for text in messages.values())
        message = f"{count}; see the column {field!r} of {table_name}. {example}"
        emit_warning(message, ConvergenceWarning if has_convergence_warning else DataWarning)
