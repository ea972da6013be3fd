"""The fit of a multilevel model, whose predictions are made person by person."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from dcvar.data import Panel
from dcvar.data.table import as_table, get_column, to_plain_column
from dcvar.errors import DataError
from dcvar.fit import Fit
from dcvar.model.footprint import require_forecast_memory
from dcvar.prediction.forecast import Forecast
from dcvar.results.fitted_model import make_rng
from dcvar.results.panel_members import select_person, select_population
from dcvar.results.quantiles import PATH_PROBS


class Forecasts(dict[Hashable, Forecast]):
    """Each person's `Forecast`, by their id."""

    def summary(self, probs: Sequence[float] = PATH_PROBS) -> pd.DataFrame:
        """Summarise all the forecasts in one table.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
            The predictive quantiles.

        Returns
        -------
        pandas.DataFrame
            `unit`, and the columns of each forecast's summary.
        """
        return _concatenate_by_unit({unit: forecast.summary(probs) for unit, forecast in self.items()})

    def __repr__(self) -> str:
        return f"Forecasts of {len(self):,} people, each under their id; summary() gives one table"


@dataclass(frozen=True, eq=False, repr=False)
class PanelFit(Fit):
    """A fit of `dcvar_multilevel`. Its parameters are the population's, and its tables have a `unit` column."""

    series: Panel

    def person(self, unit: Hashable, where: Mapping[Hashable, Any] | None = None) -> Fit:
        """Select one person's rows and partially pooled draws.

        Parameters
        ----------
        unit : hashable
            The person's id.
        where : dict, optional
            Values of the predictors that change within the person, as in ``{"period": 0}``. By default the
            person's last period is selected.

        Returns
        -------
        Fit
            A fit that every function for a single series accepts.
        """
        return Fit.from_model(select_person(self, unit, where))

    def typical(self) -> Fit:
        """Select the population-level parameters, at every time that anyone has.

        Returns
        -------
        Fit
            A fit of a single series, which has no observations of its own.
        """
        return Fit.from_model(select_population(self))

    def predict(
        self, new_data: Any = None, *, type: Literal["response", "link"] = "response", ci_level: float = 0.95
    ) -> pd.DataFrame:
        """Predict each row from the person's previous row, with posterior predictive intervals.

        Parameters
        ----------
        new_data : table, optional
            Later rows of people in the fit, which are predicted in place of the fitted ones.
        type : {"response", "link"}, default "response"
            "response" gives the data's units, and "link" the standardised scale.
        ci_level : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            `unit`, and the columns of `Fit.predict`.
        """
        if new_data is None:
            return super().predict(type=type, ci_level=ci_level)
        tables = _split_by_unit(self.series, new_data).items()
        return _concatenate_by_unit(
            {unit: self.person(unit).predict(rows, type=type, ci_level=ci_level) for unit, rows in tables}
        )

    def forecast(  # type: ignore[override]
        self, h: int = 10, *, covariates: Any = None, n_draws: int | None = None, seed: int | None = None
    ) -> Forecasts:
        """Draw each person's next rows from the posterior predictive distribution.

        Parameters
        ----------
        h : int, default 10
            The number of rows for each person.
        covariates : table, optional
            The future values of the model's covariates, with `h` rows for each id.
        n_draws : int, optional
            The number of paths, for which the posterior draws are repeated or thinned. By default one for each.
        seed : int, optional
            The seed of the draws. By default it is derived from the fit's.

        Returns
        -------
        Forecasts
            A dict of each person's `Forecast`.
        """
        tables = dict.fromkeys(self.series.unit_ids) if covariates is None else _split_by_unit(self.series, covariates)
        require_forecast_memory(self, h, len(tables), n_draws)
        seeds = make_rng(self, seed).integers(2**32, size=len(tables)).tolist()
        return Forecasts(
            (unit, self.person(unit).forecast(h, covariates=table, n_draws=n_draws, seed=unit_seed))
            for (unit, table), unit_seed in zip(tables.items(), seeds, strict=True)
        )


def _split_by_unit(panel: Panel, data: Any) -> dict[Hashable, pd.DataFrame]:
    """Return each person's rows, which must have the same predictors as that person's last fitted row."""
    table = as_table(data)
    ids = to_plain_column(get_column(table, panel.id_name)).to_numpy()
    tables = dict(list(table.groupby(ids, sort=False, dropna=False)))
    last_group = dict(zip(panel.labels["unit"], panel.group_index, strict=True))
    for position, name in enumerate(panel.condition_names):
        if name not in table:
            continue
        for unit, rows in tables.items():
            if unit not in last_group:
                continue
            fitted_value = panel.conditions[last_group[unit]][position]
            if (to_plain_column(rows[name]).dropna() != fitted_value).any():
                raise DataError(
                    f"the new rows of person {unit!r} have another value of {name!r} than their last "
                    "rows, and so other parameters; fit again with those rows."
                )
    return tables


def _concatenate_by_unit(tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    combined = pd.concat(tables.values(), ignore_index=True)
    units = pd.Index(list(tables), tupleize_cols=False).repeat([len(table) for table in tables.values()])
    combined.insert(0, "unit", units)
    return combined
