"""The data of a fit, on which every table, check and plot is computed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcvar.backend.config import SamplerConfig
from dcvar.errors import DataError, validate_integer
from dcvar.model.posterior import ModelDraws
from dcvar.results.convergence import Diagnostics
from dcvar.results.filter_record import FilterRecord


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(ModelDraws):
    """A model with its posterior draws and the record of their sampling; `Fit` adds the methods.

    Attributes
    ----------
    spec : ModelSpec
        The model specification, with its `priors`.
    series : TimeSeriesData
        The data in time order; `series.values` has the variables.
    posterior : Posterior
        The draws, chain after chain. `dcvar.draws` labels them.
    sample_stats : dict of numpy.ndarray
        The sampler's statistics, each with shape (chain, draw).
    sampler : SamplerConfig
        The settings of the run that was kept, with its seed.
    diagnostics : Diagnostics
        The convergence diagnostics.
    cmdstan_version : str
        The version of CmdStan that built the program.
    notes : tuple of str
        The choices that were made automatically.
    is_panel_member : bool
        Whether this is one person, or the population, of a multilevel fit.
    filter_record : FilterRecord or None
        The rows that were appended after sampling, and whether a refit is due.
    """

    sample_stats: dict[str, np.ndarray]
    sampler: SamplerConfig
    diagnostics: Diagnostics
    cmdstan_version: str
    notes: tuple[str, ...] = ()
    is_panel_member: bool = False
    filter_record: FilterRecord | None = None

    @property
    def chains(self) -> int:
        """The number of chains."""
        return len(self.sample_stats["lp"])

    @property
    def n_draws(self) -> int:
        """The number of draws in all chains together."""
        return self.posterior.draw_count

    @property
    def n_transitions(self) -> int:
        """The number of pairs of adjacent rows in the likelihood."""
        return self.series.n_transitions

    @property
    def n_observations(self) -> int:
        """The number of rows in the likelihood."""
        return self.series.n_observations


def validate_fit(fit: Any, argument: str = "fit") -> None:
    if not isinstance(fit, FittedModel):
        raise DataError(
            f"`{argument}` must be a fit, as returned by dcvar(table, vars) or another fitter, not an object of "
            f"type {type(fit).__name__}."
        )


def require_sampled_rows(fit: FittedModel, description: str) -> None:
    """Appended rows have filtered values, which are no joint draws from the posterior."""
    if fit.filter_record:
        raise DataError(
            f"{description} needs the posterior given every row, and this fit has appended rows that were only "
            "filtered. Use the fit from before append_rows, or call the fitter on all the rows."
        )


def require_lags(fit: FittedModel, description: str) -> None:
    if not fit.spec.lag_count:
        raise DataError(f"{description} needs VAR coefficients, and this fit has lags=0. Fit again with lags=1.")


def make_rng(fit: FittedModel, seed: int | None = None) -> np.random.Generator:
    """Return the generator for draws made after sampling, which by default the fit's seed determines."""
    return np.random.default_rng([fit.sampler.seed or 0, 1] if seed is None else validate_integer(seed, "`seed`", 0))


def select_fit_draws[FitType: FittedModel](fit: FitType, selection: slice | np.ndarray) -> FitType:
    """Return the fit with only the selected draws, as one chain."""
    stats = {name: values.ravel()[None, selection] for name, values in fit.sample_stats.items()}
    return replace(fit, posterior=fit.posterior.select_draws(selection), sample_stats=stats)


def thin_fit[FitType: FittedModel](fit: FitType, draw_count: int) -> FitType:
    """Return the fit with at most `draw_count` evenly spaced draws."""
    if draw_count >= fit.n_draws:
        return fit
    return select_fit_draws(fit, np.arange(draw_count) * fit.n_draws // draw_count)
