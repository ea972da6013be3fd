"""Run one function over many cases, on all cores, resuming after a stop.

def check_convergence(model, n_time, seed):
    ...
    return {"max_rhat": ...}

cases = build_cases(model=["constant", "hmm"], n_time=[50, 200], seed=range(20))
table = run_cases("convergence", check_convergence, cases)
"""

import itertools
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from dcvar.simulation.checkpoints import fingerprint_setting, run_resumably
from dcvar.simulation.pool import compute_digest

ROOT = Path(__file__).parents[1]


def build_cases(**axes: Iterable[Any]) -> list[dict[str, Any]]:
    """Return every combination of the axes' values."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def get_output_directory(name: str, *settings: Any) -> Path:
    """Return the directory of a check's results. It changes with the source, so no result is stale."""
    patterns = ("src/**/*.py", "stan/**/*.stan*", "validation/*.py")
    sources = sorted(source for pattern in patterns for source in ROOT.glob(pattern))
    version = compute_digest([fingerprint_setting(settings), [source.read_text() for source in sources]])
    return ROOT / "build" / "validation" / name / version


def get_worker_count() -> int | None:
    """Return the number of cores in the variable WORKERS; by default all."""
    return int(os.environ["WORKERS"]) if "WORKERS" in os.environ else None


def run_cases(name: str, function: Callable[..., dict[str, Any]], cases: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each case: its keywords, the dict of JSON data that `function(**case)` returns, and the
    package's `warnings` and any `error` as text. Fit with `parallel_chains=1`: each case has one core."""
    tasks = {tuple(case.items()): partial(function, **case) for case in cases}
    outcomes = run_resumably(tasks, get_output_directory(name, function), {}, workers=get_worker_count())
    return pd.DataFrame(
        dict(case) | (value or {}) | {"warnings": warnings, "error": error}
        for case, (value, error, warnings) in outcomes.items()
    )


def require_no_errors(table: pd.DataFrame) -> pd.DataFrame:
    if errors := [error for error in table["error"].dropna() if error]:
        raise SystemExit(f"{len(errors)} cases failed, the first with: {errors[0]}")
    return table


def format_markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """Return the table without its index, as Markdown."""
    formatted = table.map(lambda value: f"{value:.{digits}f}" if isinstance(value, float) else str(value))
    rows = [list(map(str, table.columns)), ["---"] * table.shape[1], *formatted.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
