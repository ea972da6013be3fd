"""Joint draws of consecutive rows of a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.model.parameters import Axis, Parameter
from dcvar.model.spec import MeasurementSpec
from dcvar.results.columns import Columns, stack_tables
from dcvar.results.draws import to_data_array
from dcvar.results.quantiles import PATH_PROBS, summarize_draws, summarize_mixture

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """Draws of the last rows of a series, in the data's units. Each draw is one path of all the variables.

    Attributes
    ----------
    series : TimeSeriesData
        The series whose last rows were drawn.
    values : numpy.ndarray
        The draws, with shape (row, variable, draw); `draws` labels them.
    chains : int
        The number of chains into which `draws` splits them.
    measurement : MeasurementSpec
        The response scale of each variable.
    """

    series: TimeSeriesData
    values: np.ndarray
    chains: int
    measurement: MeasurementSpec

    @property
    def labels(self) -> pd.DataFrame:
        """The time labels of the rows."""
        return self.series.labels.iloc[-len(self.values) :].reset_index(drop=True)

    @property
    def draws(self) -> xr.DataArray:
        """The draws, with dimensions (chain, draw, time, variable)."""
        axes = (
            Axis.from_positions("time", self.labels["time"]),
            Axis.from_positions("variable", self.series.names),
        )
        return to_data_array("y", Parameter(self.values, "", axes), self.chains)

    def summary(self, probs: Sequence[float] = PATH_PROBS) -> pd.DataFrame:
        """Summarise the draws of each row.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
            The quantiles.

        Returns
        -------
        pandas.DataFrame
            The columns `time`, `variable`, `mean`, `sd` and the quantiles.
        """
        variables = range(len(self.series.names))
        tables = [self.labels.assign(**summarize_variable(self, variable, probs)) for variable in variables]
        return stack_tables(tables, "variable", self.series.names)

    def __repr__(self) -> str:
        return f"{type(self).__name__}, from {self.values.shape[-1]:,} joint draws\n{self.summary()}"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def summarize_variable(trajectories: Trajectories, variable: int, probs: Sequence[float]) -> Columns:
    """The quantiles of an ordinal variable are its levels, and so are not interpolated."""
    values = trajectories.values[:, variable]
    if trajectories.measurement.scales[variable].levels:
        return summarize_mixture(values[None], np.ones((1, *values.shape)), probs)
    return summarize_draws(values, probs)
