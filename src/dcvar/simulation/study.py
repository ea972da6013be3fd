"""Simulation studies: scenarios by lengths by replications by models, in one tidy table."""

import importlib.metadata
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import pandas as pd

import dcvar
from dcvar.errors import DataError, make_choice_error, validate_integer
from dcvar.simulation.arguments import validate_length
from dcvar.simulation.checkpoints import run_resumably
from dcvar.simulation.metrics import ParamMetrics, RhoMetrics, compute_rho_metrics, pool_metric
from dcvar.simulation.paths import get_scenario_keywords, rho_scenario
from dcvar.simulation.pool import collect_warnings, count_parallel_chains, derive_seed, report_outcomes, run_tasks

MODELS = {"constant": "dcvar_constant", "dcvar": "dcvar", "hmm": "dcvar_hmm"}
DESIGN_COLUMNS = ["scenario", "n_time", "replication", "model"]
DIAGNOSTICS = ("n_divergent", "max_rhat", "min_ess_bulk", "converged")
MAX_FITS = 1_000_000
DEFAULT_METRICS = ("wins", "bias", "rmse", "coverage", "interval_width", "converged")


def _resolve_names(argument: str, values: Any) -> dict[str, Any]:
    """Return the scenarios or models by the names that the table will show."""
    if not isinstance(values, Mapping):
        names = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        values = {name if isinstance(name, str) else None: name for name in names}
    if not values or not all(isinstance(name, str) for name in values):
        raise DataError(f"`{argument}` must be a list of names, or a dict from names of your own to the {argument}.")
    return dict(values)


def _resolve_fitter(model: Any) -> Callable[..., Any]:
    if callable(model):
        return model
    if not isinstance(model, str) or model not in MODELS:
        raise make_choice_error("model", model, MODELS)
    return getattr(dcvar, MODELS[model])


def _simulate_scenario(scenario: Any, n_time: int, seed: int) -> Any:
    if isinstance(scenario, str):
        seed_option: dict[str, Any] = {"seed": seed} if "seed" in get_scenario_keywords(scenario) else {}
        scenario = rho_scenario(scenario, n_time, **seed_option)
    elif callable(scenario):
        scenario = scenario(n_time=n_time, seed=seed)
    if hasattr(scenario, "true_params"):
        return scenario
    # With the path's seed, the innovations would repeat the steps of a random path.
    return dcvar.simulate_dcvar(n_time=n_time, rho_trajectory=scenario, seed=derive_seed(seed, "innovations"))


def _score_fit(fit: Any, simulation: Any) -> dict[str, Any]:
    path = dcvar.rho_trajectory(fit)
    diagnostics = dcvar.dcvar_diagnostics(fit)
    loo = fit.loo()
    scores = compute_rho_metrics(simulation.true_params["rho"], path["mean"], path["q2.5"], path["q97.5"])
    checks = {name: getattr(diagnostics, name) for name in DIAGNOSTICS}
    return scores._asdict() | {"elpd": loo.elpd, "n_high_k": loo.n_high_k} | checks


def _run_replication(
    simulate: Callable[[], Any], fitter: Callable[..., Any], measure: Callable[[Any, Any], Any] | None
) -> dict[str, Any]:
    simulation = simulate()
    fit = fitter(simulation.data)
    with collect_warnings():  # the table's diagnostic columns report the same problems
        row = _score_fit(fit, simulation)
    if measure:
        row |= _flatten_measures(
            measure(fit, simulation), reserved_names=[*DESIGN_COLUMNS, *row, "wins", "warnings", "error"]
        )
    return {name: float(value) for name, value in row.items()}


def _flatten_measures(measures: Mapping[str, Any], reserved_names: list[str]) -> dict[str, Any]:
    """Return the result of a user's `measure` as columns, with one for each field of a set of metrics."""
    columns: dict[str, Any] = {}
    for name, value in measures.items():
        if isinstance(value, ParamMetrics | RhoMetrics):
            columns |= {f"{name}_{field}": part for field, part in value._asdict().items()}
        else:
            columns[name] = value
    if duplicates := [name for name in columns if name in reserved_names]:
        raise DataError(f"`measure` returned {duplicates}, which the table already has; choose other names.")
    return columns


def _compute_wins(table: pd.DataFrame) -> pd.Series:
    """Return 1 for the best elpd on a simulated series, split on a tie; NaN unless every model has an elpd."""
    series_keys = [table[name] for name in DESIGN_COLUMNS[:3]]
    is_best = table["elpd"] == table["elpd"].groupby(series_keys).transform("max")
    is_complete = table["elpd"].notna().groupby(series_keys).transform("all")
    return (is_best / is_best.groupby(series_keys).transform("sum")).where(is_complete)


def simulation_study(
    scenarios: Iterable[str] | Mapping[str, Any],
    models: Iterable[str] | Mapping[str, Any] = tuple(MODELS),
    *,
    n_time: int | Iterable[int] = 150,
    replications: int = 100,
    measure: Callable[[Any, Any], Mapping[str, Any]] | None = None,
    seed: int = 0,
    folder: str | os.PathLike | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    show_progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit every model to the same simulated series, and score each fit against the truth.

    The result does not depend on `folder`, `executor` or `workers`.

    Parameters
    ----------
    scenarios : list of str or dict
        Names of `rho_scenario`, or a dict whose values are such names, correlation trajectories, or functions
        ``f(n_time, seed)`` that return a trajectory or a `Simulation`.
    models : list of str or dict, default ("constant", "dcvar", "hmm")
        Some of those names, or a dict whose values are such names or fitters.
    n_time : int or list of int, default 150
        The lengths of the series.
    replications : int, default 100
        The number of series for each scenario and length.
    measure : callable, optional
        ``measure(fit, simulation)`` returns a dict of further numbers, or of results of `compute_param_metrics`.
    seed : int, default 0
        The seed from which each series' and each fit's seed is derived.
    folder : str or path-like, optional
        An output directory, in which each row is saved when its fit finishes. The same call resumes from it; only
        `replications` may change.
    executor : concurrent.futures.Executor, optional
        An executor to run the fits on, such as a Dask cluster's. By default they run in local processes.
    workers : int, optional
        The number of local processes. By default, one for each usable core.
    show_progress : bool, default True
        Whether to show a progress bar.
    **options
        Keywords that are passed to every fitter.

    Returns
    -------
    pandas.DataFrame
        A row for each fit: the metrics of `compute_rho_metrics` for the 95% credible interval, the LOO `elpd` and
        whether it `wins`, the diagnostics, and the fit's `warnings` and `error`. `study_summary` pools the rows.
    """
    scenarios = _resolve_names("scenarios", scenarios)
    fitters = {name: _resolve_fitter(model) for name, model in _resolve_names("models", models).items()}
    lengths = list(n_time) if isinstance(n_time, Iterable) else [n_time]
    lengths = list(dict.fromkeys(map(validate_length, lengths)))
    seed = validate_integer(seed, "`seed`", 0)
    replications = validate_integer(replications, "`replications`", 1)
    fit_count = len(scenarios) * len(lengths) * replications * len(fitters)
    if not 0 < fit_count <= MAX_FITS:
        raise DataError(f"a study has from 1 to {MAX_FITS:,} fits, and this one would have {fit_count:,}.")
    for scenario, length in itertools.product(scenarios.values(), lengths):
        if not callable(scenario):
            _simulate_scenario(scenario, length, seed)  # refuse a wrong name or length before hours of fitting

    parallel_chains = options.pop("parallel_chains", count_parallel_chains(fit_count, executor, workers))
    options = {"vars": ["y1", "y2"]} | options
    tasks = {}
    for key in itertools.product(scenarios, lengths, range(1, replications + 1), fitters):
        scenario, length, _, model = key
        simulate = partial(_simulate_scenario, scenarios[scenario], length, derive_seed(seed, *key[:3]))
        sampler_options = {"seed": derive_seed(seed, *key), "parallel_chains": parallel_chains, "show_progress": False}
        tasks[key] = partial(_run_replication, simulate, partial(fitters[model], **sampler_options, **options), measure)

    pool_options: dict[str, Any] = {"executor": executor, "workers": workers, "show_progress": show_progress}
    if folder is None:
        outcomes = run_tasks(tasks, **pool_options)
    else:
        settings = {**options, "scenarios": scenarios, "models": fitters, "n_time": sorted(lengths)}
        settings |= {"measure": measure, "seed": seed, "dcvar version": importlib.metadata.version("dcvar")}
        outcomes = run_resumably(tasks, folder, settings, **pool_options)
    report_outcomes(outcomes, "the table")
    table = pd.DataFrame(
        dict(zip(DESIGN_COLUMNS, key, strict=True)) | (outcome.value or {}) for key, outcome in outcomes.items()
    )
    return table.assign(
        wins=_compute_wins(table),
        warnings=[outcome.warnings for outcome in outcomes.values()],
        error=[outcome.error for outcome in outcomes.values()],
    )


def study_summary(table: pd.DataFrame, metrics: Iterable[str] = DEFAULT_METRICS) -> pd.DataFrame:
    """Pool a study's metrics over its replications.

    An RMSE pools as a root mean square, and every other metric as a mean.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `simulation_study`.
    metrics : list of str, default ("wins", "bias", "rmse", "coverage", "interval_width", "converged")
        The columns to pool.

    Returns
    -------
    pandas.DataFrame
        A row for each scenario, length and model, with each metric and its Monte Carlo error `<metric>_mcse`. `fits`
        counts the fits that are pooled, converged or not, and `failed` the rest.
    """
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    group_columns = ["scenario", "n_time", "model"]
    for name in [*group_columns, "error", *metrics]:
        if name not in table.columns:
            raise make_choice_error("column", name, table.columns)
    rows = []
    for labels, fits in table.groupby(group_columns, sort=False, observed=True):
        failed = int((fits["error"].fillna("") != "").sum())  # a CSV file reads "" back as missing
        row = dict(zip(group_columns, labels, strict=True)) | {"fits": len(fits) - failed, "failed": failed}
        for name in metrics:
            row[name], row[f"{name}_mcse"] = pool_metric(fits[name])
        rows.append(row)
    return pd.DataFrame(rows)
