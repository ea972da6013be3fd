"""One fitter over the groups of a table, such as one model for each patient."""

import secrets
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcvar.batch.group_tasks import DeferredFit, GroupTask, attach_matching_rows, attach_rows, is_builtin_fitter
from dcvar.data.table import as_names, as_table, format_rows, get_column, select_columns, to_plain_column
from dcvar.errors import DataError, validate_integer
from dcvar.simulation.pool import Outcome, count_parallel_chains, derive_seed, report_outcomes, run_tasks


class Fits(Mapping):
    """The fits that succeeded in `fit_many`, as a mapping by group.

    Parameters
    ----------
    outcomes : dict
        Each group's result, error and warnings.
    seeds : dict
        Each group's seed.
    by : list of column names
        The columns that define the groups.

    Attributes
    ----------
    status : pandas.DataFrame
        The `seed`, `warnings` and `error` of every group, including those that failed.
    """

    def __init__(self, outcomes: dict[Any, Outcome], seeds: dict[Any, int], by: list[Hashable]) -> None:
        self._fits = {group: outcome.value for group, outcome in outcomes.items() if not outcome.error}
        self._errors = {group: outcome.error for group, outcome in outcomes.items() if outcome.error}
        self._by = by
        self.status = pd.DataFrame(
            [(seeds[group], outcome.warnings, outcome.error) for group, outcome in outcomes.items()],
            index=pd.Index(list(outcomes)).set_names(by),
            columns=["seed", "warnings", "error"],
        )

    def __getitem__(self, group: Hashable) -> Any:
        if group in self._errors:
            raise KeyError(f"the fit of {group!r} failed with {self._errors[group]}")
        return self._fits[group]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        names = ", ".join(map(str, self._by))
        warned_count = (self.status["warnings"] != "").sum()
        return f"<{len(self)} fits by {names}: {len(self._errors)} more failed, {warned_count} warned; see .status>"

    def to_frame(self, extract: Callable[[Any], Any] | None = None) -> pd.DataFrame:
        """Combine a result of every group in one table.

        Parameters
        ----------
        extract : callable, optional
            A function of a fit that returns a table, as `rho_trajectory` does, or one row, as `dcvar_diagnostics`
            or a dict does. By default the table is the fit's `to_frame()`, or what `keep` returned.

        Returns
        -------
        pandas.DataFrame
            The columns `by`, and those of the results.
        """
        tables = {group: _convert_to_table(extract(fit) if extract else fit) for group, fit in self.items()}
        stacked = pd.concat(tables, names=self._by)
        if all(pd.api.types.is_integer_dtype(table.index) and table.index.name is None for table in tables.values()):
            stacked = stacked.droplevel(-1)  # row numbers
        return stacked.reset_index(allow_duplicates=True)


def fit_many(
    fitter: Callable[..., Any],
    data: Any,
    by: Hashable | list[Hashable],
    *,
    keep: Callable[[Any], Any] | None = None,
    columns: Sequence[Hashable] | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    show_progress: bool = True,
    **options: Any,
) -> Fits:
    """Call ``fitter(rows, **options)`` on each group of a table, in parallel.

    With one of dcvar's fitters, the workers receive only the columns that the fit reads. The returned fits have
    the other columns again, so that ``contrast(fit, "phase")`` works.

    Parameters
    ----------
    fitter : callable
        One of dcvar's fitters, or a function that also accepts `seed`, `show_progress` and `parallel_chains`.
    data : table
        The rows of all groups.
    by : column name or list of column names
        The columns whose values define the groups.
    keep : callable, optional
        A function of a fit. Only its result is returned, which saves the memory of the draws.
    columns : list of column names, optional
        The columns and index levels that a user-defined `fitter` receives. By default it receives all, and may
        then run only on `workers` or on threads.
    seed : int, optional
        A group's seed is derived from this and its label, so its fit depends neither on the other groups nor on
        where it runs. By default it is random.
    executor : concurrent.futures.Executor, optional
        Where the fits run, in place of local worker processes.
    workers : int, optional
        The number of local worker processes. By default one for each core.
    show_progress : bool, default True
        Whether to show a progress bar.
    **options
        Keywords for `fitter`.

    Returns
    -------
    Fits
        The fits by group. A group that fails is recorded in its `status`, and does not stop the others.
    """
    if not callable(fitter):
        raise DataError("the first argument is the fitter, as in `fit_many(dcvar.dcvar, data, by='id', ...)`.")
    by = list(as_names(by))
    groups = _split_into_groups(data, by)
    seed = secrets.randbits(64) if seed is None else validate_integer(seed, "`seed`", 0)
    seeds = {group: derive_seed(seed, *_normalize_label(group)) for group in groups}
    options = {
        "parallel_chains": count_parallel_chains(len(groups), executor, workers),
        "show_progress": False,
    } | options
    is_builtin = is_builtin_fitter(fitter)
    _validate_columns_argument(columns, is_builtin, executor)

    tasks, outcomes = {}, {}
    for group, rows in groups.items():
        if columns is not None:
            rows = _select_named_columns(rows, as_names(columns))
        task = GroupTask(fitter=fitter, rows=rows, options=options | {"seed": seeds[group]}, keep=keep)
        try:
            tasks[group] = task.select_used_columns() if is_builtin else task
        except DataError as error:
            outcomes[group] = Outcome(None, f"DataError: {error}", "")

    attach = attach_rows if is_builtin else attach_matching_rows

    def complete_outcome(group: Hashable, outcome: Outcome) -> None:
        value, rows = outcome.value, groups[group]
        if keep is None:
            outcomes[group] = outcome._replace(value=attach(value, rows))
            return
        if isinstance(value, DeferredFit):
            outcome = _apply_keep_locally(keep, attach(value.fit, rows), outcome.warnings)
            value.fit = None  # the future still refers to `value`, and `keep` must free the draws
        outcomes[group] = outcome._replace(value=attach_matching_rows(outcome.value, rows))

    worker_outcomes = run_tasks(tasks, executor, workers, show_progress, complete_outcome)
    outcomes = {group: outcomes[group] if group in outcomes else worker_outcomes[group] for group in groups}
    report_outcomes(outcomes, "the result's `status`")
    return Fits(outcomes, seeds, by)


def _validate_columns_argument(columns: Any, is_builtin: bool, executor: Executor | None) -> None:
    if is_builtin and columns is not None:
        raise DataError("`columns` is for a user-defined fitter. Leave it out: dcvar's fitters select their columns.")
    is_local = executor is None or isinstance(executor, ThreadPoolExecutor)
    if not is_builtin and not is_local and columns is None:
        raise DataError(
            "a user-defined fitter would send every column of the table to the executor's workers. Pass the columns "
            "that it reads, including any times, as in columns=['time', 'y1', 'y2']."
        )


def _select_named_columns(rows: pd.DataFrame, names: tuple[Hashable, ...]) -> pd.DataFrame:
    for name in names:
        get_column(rows, name)  # raises the error for an unknown name
    return select_columns(rows, names)


def _apply_keep_locally(keep: Callable[[Any], Any], fit: Any, worker_warnings: str) -> Outcome:
    with ThreadPoolExecutor(1) as thread:
        (outcome,) = run_tasks({0: partial(keep, fit)}, thread, show_progress=False).values()
    lines = dict.fromkeys([*worker_warnings.splitlines(), *outcome.warnings.splitlines()])
    return outcome._replace(warnings="\n".join(lines))


def _split_into_groups(data: Any, by: list[Hashable]) -> dict[Any, pd.DataFrame]:
    table = as_table(data).dropna(how="all")
    labels = [to_plain_column(get_column(table, name)) for name in by]
    for column in labels:
        is_missing = column.isna().to_numpy()
        if is_missing.any():
            raise DataError(
                f"column {column.name!r} names no group: {format_rows(column, is_missing)}. Fill in or drop such rows."
            )
    if table.empty or not by:
        raise DataError("there are no groups: `by` must name a column, and the table must have rows.")
    levels = [name for name in by if name not in table.columns]
    if levels and len(levels) < table.index.nlevels:
        table = table.droplevel(levels)  # of an index (id, date), the dates are the group's times
    keys = [column.to_numpy() for column in labels]
    return dict(iter(table.groupby(keys if len(keys) > 1 else keys[0])))


def _normalize_label(group: Any) -> list[Any]:
    """Return a group's label in a form that does not depend on its column's dtype, so that 7.0 is 7."""
    parts = group if isinstance(group, tuple) else (group,)
    return [int(part) if isinstance(part, float) and part.is_integer() else part for part in parts]


def _convert_to_table(result: Any) -> pd.DataFrame:
    if isinstance(result, pd.DataFrame):
        return result
    for method in ("_asdict", "to_dict"):
        if hasattr(result, method):
            result = getattr(result, method)()
    if isinstance(result, Mapping):
        return pd.DataFrame([result])
    return result.to_frame() if hasattr(result, "to_frame") else pd.DataFrame({"value": np.ravel(result)})
