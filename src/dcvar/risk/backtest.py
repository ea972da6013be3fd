"""Backtests of one-step value at risk over later rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from dcvar.backend.progress import ProgressBar
from dcvar.data import TimeSeriesData
from dcvar.errors import DataError, validate_boolean, validate_integer
from dcvar.inference.hmm import draw_states
from dcvar.inference.particle_filter import PARTICLE_COUNT, FilterStep, iter_filter_steps
from dcvar.model.emission import select_states
from dcvar.prediction.appending import get_filter_record, warn_if_refit_is_due
from dcvar.prediction.filtering import make_filter_rng
from dcvar.results.filter_record import extend_record
from dcvar.results.fitted_model import FittedModel
from dcvar.results.likelihood import compute_log_jacobians
from dcvar.risk.coverage import compute_coverage_tests
from dcvar.risk.measures import LEVELS, Weights, compute_tail_losses, validate_levels, validate_portfolio
from dcvar.sampling import resample_model, warn_about_convergence


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """One-step risk forecasts of a portfolio, beside its realised returns.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each level and time, with the columns `time`, `level`, `portfolio_return`, `value_at_risk`,
        `expected_shortfall`, `is_breach`, `log_score` (the joint log predictive density of the variables) and
        `effective_size` (the filter's). An incomplete row is omitted, and with gaps="break" one after a gap.
    series : TimeSeriesData
        The rows of `table`.
    """

    table: pd.DataFrame
    series: TimeSeriesData

    def summary(self) -> pd.DataFrame:
        """Count and test the breaches at each level.

        Returns
        -------
        pandas.DataFrame
            The columns `level`, `row_count`, `breach_count`, `breach_rate`, `p_kupiec` (of the rate),
            `p_independence` (of consecutive breaches), `p_christoffersen` (of both) and `mean_log_score`.
        """
        return pd.DataFrame(
            {
                "level": level,
                "row_count": len(rows),
                "breach_count": rows["is_breach"].sum(),
                "breach_rate": rows["is_breach"].mean(),
                **compute_coverage_tests(rows["is_breach"].to_numpy(int), level),
                "mean_log_score": rows["log_score"].mean(),
            }
            for level, rows in self.table.groupby("level", sort=False)
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Plot the portfolio's returns, the value at risk at each level, and its breaches.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        from dcvar.plots.backtest import plot_backtest

        return plot_backtest(self.table, self.series, ax)

    def __repr__(self) -> str:
        return f"Backtest of one-step value at risk\n{self.summary().round(3).to_string(index=False)}"


def run_backtest(
    fit: FittedModel,
    new_rows: Any,
    weights: Weights,
    refit_every: int | None = None,
    *,
    levels: Sequence[float] = LEVELS,
    seed: int | None = None,
    show_progress: bool = True,
) -> Backtest:
    """Forecast a portfolio's risk one row ahead over later rows, each from the earlier rows only.

    Parameters
    ----------
    fit : Fit
        A fit to one series of returns.
    new_rows : table
        The rows that follow the fit's.
    weights : sequence of float, or mapping
        A weight for each variable, in the fit's order or by name.
    refit_every : int, optional
        The number of rows after which the model is fitted again to all earlier rows. By default never.
    levels : sequence of float, default (0.01, 0.05)
        The probabilities of a loss beyond the value at risk.
    seed : int, optional
        The seed of the filter and of the simulated returns. By default it is derived from the fit's.
    show_progress : bool, default True
        Whether to show a progress bar, if the backtest takes more than two seconds.

    Returns
    -------
    Backtest
        Its `table`, with `summary` and `plot` methods.

    Warns
    -----
    ConvergenceWarning
        If a refit has not converged, or if one is due at the end of a backtest without refits.
    """
    weight_values = validate_portfolio(fit, weights, "run_backtest")
    level_values = validate_levels(levels, PARTICLE_COUNT)
    series, start = fit.series.append_table(new_rows), len(fit.series.in_likelihood)
    row_count = len(series.in_likelihood) - start
    segment_length = row_count if refit_every is None else validate_integer(refit_every, "`refit_every`", 1)
    returns = series.values[1:] @ weight_values
    is_scored = series.in_likelihood & np.isfinite(returns)
    if not is_scored[start:].any():
        raise DataError(f"none of the new rows is both complete and in the likelihood. {series.account()}")

    filter_rng, simulation_rng = make_filter_rng(fit, seed).spawn(2)
    steps = _iter_refitted_steps(fit, series, segment_length, filter_rng)
    is_quiet = not validate_boolean(show_progress, "show_progress")
    rows, effective_sizes = [], []
    for scaled_series, step in ProgressBar(steps, "backtest", row_count, unit="row", delay=2, disable=is_quiet):
        effective_sizes.append(step.effective_size)
        if is_scored[step.transition]:
            draws = weight_values @ _draw_next_row(step, scaled_series, simulation_rng)
            row = slice(step.transition, step.transition + 1)
            log_score = step.log_density - compute_log_jacobians(fit.spec, scaled_series, row).item()
            rows.append((step.transition, *compute_tail_losses(draws, level_values), log_score, step.effective_size))
    if refit_every is None:
        warn_if_refit_is_due(extend_record(get_filter_record(fit), effective_sizes), "Pass `refit_every`")

    transitions, value_at_risk, shortfall, log_scores, sizes = map(np.array, zip(*rows, strict=True))
    scored = series.select_rows(transitions + 1)
    tables = [
        scored.labels.assign(
            level=level,
            portfolio_return=returns[transitions],
            value_at_risk=value_at_risk[:, index],
            expected_shortfall=shortfall[:, index],
            is_breach=-returns[transitions] > value_at_risk[:, index],
            log_score=log_scores,
            effective_size=sizes,
        )
        for index, level in enumerate(level_values)
    ]
    return Backtest(pd.concat(tables, ignore_index=True), scored)


def _iter_refitted_steps(
    fit: FittedModel, series: TimeSeriesData, segment_length: int, rng: np.random.Generator
) -> Iterator[tuple[TimeSeriesData, FilterStep]]:
    """Yield each later transition's step, with the series under the scaling of the fit that made it."""
    first = len(fit.series.in_likelihood)
    for start in range(first, len(series.in_likelihood), segment_length):
        if start > first:
            fit = resample_model(fit, series.head(start + 1))
            warn_about_convergence(fit)
        model = replace(fit, series=series.copy_scaling(fit.series))
        for step in islice(iter_filter_steps(model, start, rng), segment_length):
            yield model.series, step


def _draw_next_row(step: FilterStep, series: TimeSeriesData, rng: np.random.Generator) -> np.ndarray:
    """Return (variable, draw) from the predictive distribution, in the data's units."""
    probabilities, emission = step.predicted.probabilities, step.emission
    state_count, draw_count = probabilities.shape
    size = (ceil(PARTICLE_COUNT / draw_count), draw_count)
    states = draw_states(np.broadcast_to(probabilities[:, None], (state_count, *size)), rng)
    pairs = zip(emission.compute_locations(), emission.draw_innovations(rng, size), strict=True)
    rows = np.array([select_states(location + innovation, states).ravel() for location, innovation in pairs])
    return series.center[:, None] + series.scale[:, None] * rows
