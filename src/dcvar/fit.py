"""The object that every fitter returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from dcvar.checks.lfo import MAX_REFITS, START, Lfo, compute_lfo, count_scored_transitions
from dcvar.checks.loo import Loo, compute_loo
from dcvar.data import TimeSeriesData
from dcvar.errors import DataError
from dcvar.io.netcdf import write_fit
from dcvar.model.support import require_bundled_likelihood
from dcvar.parameterization.registry import StanModel
from dcvar.plots.registry import plot_fit
from dcvar.prediction.appending import append_rows
from dcvar.prediction.forecast import Forecast, simulate_forecast
from dcvar.prediction.predict import compute_fitted_values, predict_rows
from dcvar.results import inference_data, tables
from dcvar.results.arguments import Units
from dcvar.results.fitted_model import FittedModel
from dcvar.results.quantiles import SUMMARY_PROBS
from dcvar.results.summary import Summary, build_summary, format_as_html, format_as_text, format_summary_lines
from dcvar.sampling import build_parameterization, get_stan_model, resample_model

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Fit(FittedModel):
    """A fitted model. It holds only the sampled parameters, and needs CmdStan only to refit.

    Attributes
    ----------
    series : TimeSeriesData
        The data in time order; `series.values` has the variables.
    sampler : SamplerConfig
        The settings of the run that was kept, with its seed.
    sample_stats : dict of numpy.ndarray
        The sampler's statistics, each with shape (chain, draw).
    diagnostics : Diagnostics
        The convergence diagnostics.
    cmdstan_version : str
        The version of CmdStan that built the program.
    notes : tuple of str
        The choices that were made automatically, and any limits on the results.
    """

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        """Give the data of a fit the methods of this class.

        Parameters
        ----------
        model : FittedModel
            The model, its data and its draws.

        Returns
        -------
        Fit
            An object that shares those arrays.
        """
        return cls(**{field.name: getattr(model, field.name) for field in fields(FittedModel)})

    def __repr__(self) -> str:
        return format_as_text(format_summary_lines(self))

    def _repr_html_(self) -> str:
        return format_as_html(format_summary_lines(self))

    @property
    def model(self) -> StanModel:
        """The bundled Stan program for this model; `model.program` is its name."""
        return get_stan_model(self)

    @cached_property
    def stan_data(self) -> dict[str, Any]:
        """The data that the Stan program was given, rebuilt on first access."""
        return build_parameterization(self).build_stan_data()

    @property
    def idata(self) -> xr.DataTree:
        """The fit as an `xarray.DataTree` for ArviZ.

        Its groups are `posterior`, `trajectories`, `sample_stats`, `observed_data`, `log_likelihood`,
        `posterior_predictive` and `log_prior`. Arrays that have both time and draws are computed on first
        use, and every access returns the same tree.
        """
        return inference_data.get_inference_data(self)

    def summary(self, probs: Sequence[float] = SUMMARY_PROBS, *, units: Units = "standardized") -> Summary:
        """Summarise the model, every parameter with its diagnostics, and the trajectory of the dependence.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.5, 0.975)
            The posterior quantiles.
        units : {"standardized", "data"}, default "standardized"
            The scale of the parameters.

        Returns
        -------
        Summary
            An object that prints as a report, and has its tables as attributes.
        """
        return build_summary(self, probs, units)

    def coef(self, *, units: Units = "standardized") -> dict[str, pd.Series]:
        """Return the posterior means.

        Parameters
        ----------
        units : {"standardized", "data"}, default "standardized"
            The scale of the parameters.

        Returns
        -------
        dict of pandas.Series
            The means of each group of parameters, such as "mu" and "Phi".
        """
        return tables.compute_posterior_means(self, units)

    def to_frame(self, probs: Sequence[float] = (0.025, 0.975), *, units: Units = "standardized") -> pd.DataFrame:
        """Tabulate every parameter.

        Parameters
        ----------
        probs : sequence of float, default (0.025, 0.975)
            The posterior quantiles.
        units : {"standardized", "data"}, default "standardized"
            The scale of the parameters.

        Returns
        -------
        pandas.DataFrame
            The columns `variable`, `mean`, `sd`, the quantiles, `rhat`, `ess_bulk` and `ess_tail`. If a variable
            is ordinal or censored, `is_latent` marks the parameters of its latent value.
        """
        return tables.build_parameter_table(self, probs, units)

    def fitted(self, type: Literal["response", "link"] = "response") -> pd.DataFrame:
        """Compute the expected value of each row given the row before.

        It is NaN where that row is missing or not adjacent. For latent variables it is each row's expected
        items given all the responses.

        Parameters
        ----------
        type : {"response", "link"}, default "response"
            "response" gives the data's units. "link" gives the standardised scale, or the latent states.

        Returns
        -------
        pandas.DataFrame
            The time labels, and a column for each variable or item.
        """
        require_bundled_likelihood(self.spec)
        return compute_fitted_values(self, type)

    def predict(
        self, new_data: Any = None, *, type: Literal["response", "link"] = "response", ci_level: float = 0.95
    ) -> pd.DataFrame:
        """Predict each row from the earlier rows, with posterior predictive intervals.

        Parameters
        ----------
        new_data : table, optional
            Later rows, which are predicted in place of the fitted ones, without a refit.
        type : {"response", "link"}, default "response"
            "response" gives the data's units. "link" gives the standardised scale, or the latent states.
        ci_level : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns `time`, `variable`, `mean`, `lower`, `upper` and `observed`. With `new_data`, also each
            row's joint `log_density`, and for two observed variables the filtered `rho` or copula parameter.
        """
        require_bundled_likelihood(self.spec)
        return predict_rows(self, new_data, type, ci_level)

    def forecast(
        self, h: int = 10, *, covariates: Any = None, n_draws: int | None = None, seed: int | None = None
    ) -> Forecast:
        """Draw the next rows jointly from the posterior predictive distribution.

        Parameters
        ----------
        h : int, default 10
            The number of rows.
        covariates : table, optional
            The future values of the model's covariates, if it has any. Dated rows are matched by date.
        n_draws : int, optional
            The number of paths, for which the posterior draws are repeated or thinned. By default one for each.
        seed : int, optional
            The seed of the draws. By default it is derived from the fit's.

        Returns
        -------
        Forecast
            The draws, with `summary`, `dependence` and `plot` methods.
        """
        return simulate_forecast(self, h, covariates, seed, n_draws)

    def append_rows(self, new_rows: Any) -> Self:
        """Condition the fit on later rows, without sampling.

        A particle filter updates the volatilities, the random walks and the hidden states. The constant
        parameters keep their draws. At the appended rows, trajectories are filtered and not smoothed.

        Parameters
        ----------
        new_rows : table
            The rows that follow the fit's.

        Returns
        -------
        Fit
            A new fit, which forecasts from the last of those rows, and can be saved and appended to again.
            Its `filter_record` has the filter's effective sample sizes.

        Warns
        -----
        ConvergenceWarning
            If a refit is due.
        """
        return append_rows(self, new_rows)

    def loo(self, refit: bool = False) -> Loo:
        """Estimate the leave-one-out expected log predictive density (elpd) with PSIS.

        One row is removed from the likelihood at a time, and scored by its density given the earlier rows. It still
        serves as a lag of the later rows. Use `lfo` to evaluate forecasts.

        Parameters
        ----------
        refit : bool, default False
            Whether to refit the model once for each row whose Pareto k is too high.

        Returns
        -------
        Loo
            `elpd`, its standard error `se`, the effective parameter count `p`, and the `pointwise` table.
            Densities are in the data's units.

        Warns
        -----
        ConvergenceWarning
            If a row's Pareto k is too high and it was not refitted.
        """
        return compute_loo(self, refit)

    def lfo(self, start: Any = START, max_refits: int = MAX_REFITS) -> Lfo:
        """Estimate the leave-future-out elpd, which predicts each late row from the earlier rows only.

        Parameters
        ----------
        start : float, int or date, default 0.75
            The proportion of the scored rows, or the number of rows, in the first fit; or the first date to
            score.
        max_refits : int, default 10
            Later rows enter by importance sampling, with at most this many refits where that is unreliable.

        Returns
        -------
        Lfo
            `elpd`, its standard error `se`, and the `pointwise` table.
        """
        return compute_lfo(self, count_scored_transitions(self.series, start), max_refits)

    def plot(self, type: str | None = None, **options: Any) -> Any:
        """Draw one of the fit's plots.

        Parameters
        ----------
        type : str, optional
            The plot's name, such as "rho", "phi", "states" or "diagnostics". By default the dependence over
            time; for a multilevel fit the random effects, and for latent variables their states.
        **options
            The keywords of that plot's function.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on.
        """
        return plot_fit(self, type, **options)

    def save(self, path: str | os.PathLike, *, pointwise: bool | None = None, overwrite: bool = False) -> None:
        """Write one netCDF file, which `dcvar.load` and ArviZ open. It holds only the columns that the fit uses.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing saved fit is replaced.
        pointwise : bool, optional
            Whether to store the `log_likelihood` and `posterior_predictive` groups, which only ArviZ reads.
            By default they are stored for up to 2 million transitions times draws (56 MB).
        overwrite : bool, default False
            Whether to replace an existing file that is not a saved fit.
        """
        write_fit(self, path, pointwise=pointwise, overwrite=overwrite)

    def refit(self, series: TimeSeriesData) -> Self:
        """Sample the same model with the same settings on a subset of the fit's data.

        Parameters
        ----------
        series : TimeSeriesData
            Data that were derived from `fit.series`, such as ``fit.series.head(100)``.

        Returns
        -------
        Fit
            The new fit. No convergence warning is issued, so check its diagnostics.
        """
        if not isinstance(series, type(self.series)):
            raise DataError(
                "`refit` takes a part of the fit's own data, such as fit.series.head(100), not an object of type "
                f"{type(series).__name__}. To fit another table, call the fitter on it."
            )
        return resample_model(self, series)
