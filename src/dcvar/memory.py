"""Refuse a computation whose arrays exceed the memory that this process can still allocate."""

from collections.abc import Callable, Iterator
from math import inf
from pathlib import Path

import psutil

from dcvar.errors import DataError

FLOAT_BYTES = 8
_MIN_CHECKED_BYTES = 2**25  # the allocator may serve less from memory that the process already holds
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def require_memory(byte_count: float, task: str, suggest_remedy: Callable[[float], str]) -> None:
    """Raise a DataError if `task` needs more memory than is available.

    `byte_count` must not exceed the true peak, so that nothing that fits is refused. `suggest_remedy` receives
    the fraction of the task to recommend, which leaves half the memory for what `byte_count` omits.
    """
    if byte_count < _MIN_CHECKED_BYTES:
        return
    available_bytes = measure_available_memory()
    if byte_count > available_bytes:
        raise DataError(
            f"{task} needs at least {_format_bytes(byte_count)} of memory, and this process can get "
            f"{_format_bytes(available_bytes)}. {suggest_remedy(available_bytes / byte_count / 2)}"
        )


def measure_available_memory() -> float:
    """Return the bytes that the system, the resource limits and the control groups still allow."""
    allowances: list[float] = [psutil.virtual_memory().available + psutil.swap_memory().free]
    if psutil.LINUX:
        process = psutil.Process()
        usage = process.memory_info()
        for resource, used_bytes in (psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data):
            soft_limit, _ = process.rlimit(resource)
            if soft_limit != psutil.RLIM_INFINITY:
                allowances.append(soft_limit - used_bytes)
        # A control group's own usage includes the page cache, which the kernel would reclaim.
        allowances.append(min(_iter_cgroup_limits(), default=inf) - (usage.rss - usage.shared))
    return max(min(allowances), 0)


def _iter_cgroup_limits() -> Iterator[int]:
    """Yield the limits of a container or a cluster's job, which psutil does not report."""
    if not _CGROUP_MEMBERSHIP.exists():
        return
    for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in ("", "memory"):  # version 2, and version 1
            continue
        file_name = "memory.limit_in_bytes" if controller else "memory.max"
        group = Path(path.lstrip("/"))
        for ancestor in group, *group.parents:
            limit_file = _CGROUP_ROOT / controller / ancestor / file_name
            if limit_file.exists() and (limit := limit_file.read_text().strip()) != "max":
                yield int(limit)


def _format_bytes(byte_count: float) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"
