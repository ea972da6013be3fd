"""The task that fits one group in `fit_many`. It has only the columns that the fit reads.

The checks of the other columns run in the calling process, and those columns are attached again to the fit that
the worker returns.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dcvar import fitters
from dcvar.data.columns import read_values
from dcvar.data.panel_reader import parse_panel
from dcvar.data.series_reader import DataOptions
from dcvar.data.shared_grid import build_panel_layout
from dcvar.data.table import is_row_counter, list_index_names, select_columns
from dcvar.errors import DataError, emit_warning, record_data_warnings
from dcvar.results.fitted_model import FittedModel
from dcvar.selection.items import ItemTable
from dcvar.simulation.pool import collect_warnings

_BUILTIN_FITTERS = (
    fitters.dcvar,
    fitters.dcvar_constant,
    fitters.dcvar_covariate,
    fitters.dcvar_hmm,
    fitters.dcvar_multilevel,
    fitters.dcvar_sem,
)


@dataclass(eq=False)
class DeferredFit:
    """A fit on which `keep` raised a DataError in the worker, perhaps for lack of a column."""

    fit: Any


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupTask:
    fitter: Callable[..., Any]
    rows: pd.DataFrame
    options: Mapping[str, Any]
    keep: Callable[[Any], Any] | None
    data_warnings: tuple[str, ...] = ()  # from the checks of the group's whole table

    def __call__(self) -> Any:
        with record_data_warnings() as emitted:
            fit = self.fitter(self.rows, **self.options)
        if messages := [message for message in self.data_warnings if message not in emitted]:
            for message in messages:
                emit_warning(message)
            fit = replace(fit, series=fit.series.add_data_warnings(messages))
        if self.keep is None:
            return fit
        try:
            return self.keep(fit)
        except DataError:
            return DeferredFit(fit)

    def select_used_columns(self) -> GroupTask:
        """Return the task of a built-in fitter without the columns that it does not read.

        Raise the DataError that those columns would cause in a direct call.
        """
        function, bound_options = _split_partial(self.fitter)
        with collect_warnings(), record_data_warnings() as messages:
            names = _validate_columns(function, self.rows, {**bound_options, **self.options})
        return replace(self, rows=select_columns(self.rows, names), data_warnings=tuple(messages))


def is_builtin_fitter(fitter: Callable[..., Any]) -> bool:
    """Whether `fitter` is one of dcvar's fitters, perhaps with keywords bound by `functools.partial`."""
    return _split_partial(fitter)[0] in _BUILTIN_FITTERS


def _split_partial(fitter: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    if isinstance(fitter, partial) and not fitter.args:
        return fitter.func, fitter.keywords
    return fitter, {}


def _validate_columns(fitter: Callable[..., Any], table: pd.DataFrame, arguments: Mapping[str, Any]) -> list[Hashable]:
    """Run each check that depends on columns that `arguments` do not name, and return the names of those used."""
    options, variables = DataOptions.from_arguments(arguments), arguments.get("vars")
    names = list(options.na_values) if isinstance(options.na_values, Mapping) else []
    if fitter is fitters.dcvar_multilevel:
        id_var = arguments.get("id_var", "id")
        panel = parse_panel(table, variables, id_var, arguments.get("predictors"), options)
        build_panel_layout(options, panel.parsed, panel.rows_by_unit)
        options.warn_about_structure(panel.parsed, (id_var,))
        return [*names, *panel.parsed.used_names]

    latent_names: tuple[Hashable, ...] = ()
    if fitter is fitters.dcvar_sem:
        items = ItemTable(table, arguments.get("indicators"), arguments)
        names += items.names
        table, variables = items.compute_mean_table(), items.latents
        latent_names = items.latents
        options = replace(options, na_values=items.score_na_values)
    parsed = options.parse_table(table, variables)
    parsed.grid.read_labels(parsed.table, parsed.is_observed)
    options.warn_about_structure(parsed)
    if not parsed.grid.columns and is_row_counter(table.index):
        names += list_index_names(table)  # it labels the times
    return names + [name for name in parsed.used_names if name not in latent_names]


def attach_rows(result: Any, rows: pd.DataFrame) -> Any:
    """Return a fit with `rows` as its table, and any other result as it is."""
    if not isinstance(result, FittedModel):
        return result
    return replace(result, series=result.series.attach_table(rows))


def attach_matching_rows(result: Any, rows: pd.DataFrame) -> Any:
    """Attach `rows` only to a fit of their values, since the user's function may have sorted or filtered them."""
    if not isinstance(result, FittedModel) or result.series.table_length != len(rows):
        return result
    attached = attach_rows(result, rows)
    series = attached.series
    try:
        values = read_values(series.table, series.names, series.categories)
    except DataError:
        return result
    return attached if np.array_equal(values[series.rows], series.values, equal_nan=True) else result
