"""A simulator's covariates and trend, and their effect on the means."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar.errors import DataError
from dcvar.model.emission import Emission
from dcvar.model.var import compute_intercepts
from dcvar.simulation.arguments import broadcast_to_row, broadcast_to_table, list_variable_names


@dataclass(frozen=True, eq=False)
class MeanShift:
    values: np.ndarray  # (row, variable), added to the means
    covariates: pd.DataFrame
    true_params: dict[str, np.ndarray]

    @classmethod
    def from_arguments(
        cls,
        n_time: int,
        variable_count: int,
        trend: ArrayLike | None,
        mean_covariates: Any,
        mean_effects: ArrayLike | None,
    ) -> Self:
        if trend is True:
            raise DataError("a simulator's `trend` is the increase per time step, such as (0.01, 0), not True")
        if (mean_covariates is None) != (mean_effects is None):
            raise DataError("give `mean_covariates` and `mean_effects` together")
        values, covariates, true_params = np.zeros((n_time, variable_count)), pd.DataFrame(), {}
        if trend is not None:
            true_params["trend"] = broadcast_to_row("trend", trend, variable_count)
            values += np.outer(np.arange(n_time), true_params["trend"])
        if mean_covariates is not None:
            covariates = read_covariate_table("mean_covariates", mean_covariates, n_time)
            validate_covariate_names("mean_covariates", covariates, variable_count)
            shape = (variable_count, covariates.shape[1])
            true_params["mean_effects"] = broadcast_to_table("mean_effects", mean_effects, *shape)
            values += covariates.to_numpy() @ true_params["mean_effects"].T
        return cls(values, covariates, true_params)

    def shift_intercepts(self, emission: Emission) -> Emission:
        """The mean appears on both sides of the VAR equation, so the intercept gains shift[t] - Phi shift[t - 1]."""
        shifts, earlier_rows = self.values.T[..., None], np.arange(len(self.values) - 1)
        lagged_shifts = [shifts[:, np.maximum(earlier_rows - lag, 0)] for lag in range(len(emission.phi))]
        offsets = compute_intercepts(shifts[:, 1:], emission.phi, lagged_shifts)
        return replace(emission, intercepts=list(map(np.add, emission.intercepts, offsets, strict=True)))


def validate_covariate_names(argument: str, table: pd.DataFrame, variable_count: int) -> None:
    if reserved := {"time", *list_variable_names(variable_count)} & set(table.columns):
        raise DataError(f"`{argument}` cannot have a column called {reserved.pop()!r}; rename it")


def read_covariate_table(
    argument: str, values: Any, row_count: int | None = None, first_number: int = 1
) -> pd.DataFrame:
    """Unnamed columns are called x1, x2 and so on, starting at `first_number`."""
    if np.isscalar(values):
        raise DataError(f"`{argument}` must hold the values themselves, a row for each time, not {values!r}")
    table = pd.DataFrame(values).reset_index(drop=True)
    numbered = enumerate(table.columns, first_number)
    table.columns = [name if isinstance(name, str) else f"x{number}" for number, name in numbered]
    if table.columns.has_duplicates:
        raise DataError(f"`{argument}` has two columns of one name among {list(table.columns)}; rename one")
    if table.empty or (row_count is not None and len(table) != row_count):
        raise DataError(f"`{argument}` needs at least one column, and a row for each time")
    return pd.DataFrame(broadcast_to_table(argument, table, *table.shape), columns=table.columns)
