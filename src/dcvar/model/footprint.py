"""Lower bounds on the peak memory of the computations that hold rows times draws."""

from dcvar.data import Panel, TimeSeriesData
from dcvar.data.indicators import IndicatorData
from dcvar.errors import validate_integer
from dcvar.memory import FLOAT_BYTES, require_memory
from dcvar.model.effects import EFFECTS
from dcvar.model.posterior import ModelDraws
from dcvar.model.spec import ModelSpec

_CONSTANT_VALUE_COUNT = 30  # a draw's sampler statistics, and the smallest model's parameters before and after


def estimate_sampling_bytes(spec: ModelSpec, series: TimeSeriesData, draw_count: int) -> int:
    """The peak comes as Stan's draws are converted, when both forms are in memory."""
    further_count = max(len(spec.coefficients) + len(spec.pairs) + 2 * spec.variable_count - len(EFFECTS), 0)
    value_count = _CONSTANT_VALUE_COUNT + 2 * further_count
    knot_count, time_count = series.n_observations, len(series.in_likelihood)
    if isinstance(series, Panel):
        assert spec.random_effects is not None
        value_count += 2 * len(spec.random_effects.names) * len(series.unit_of_group)
        knot_count = len(set(series.shared_time_index[1:][series.in_likelihood]))
        time_count = len(series.shared_times)
    value_count += len(spec.latent_walk_names) * knot_count + len(spec.random_walk_names) * time_count
    if spec.dependence.walk_starts_late:  # the path is shifted into a copy
        value_count += len(spec.pairs) * time_count
    if isinstance(series, IndicatorData):
        value_count += spec.variable_count * len(series.values if spec.margins.is_normal else series.nodes)
        if not spec.margins.is_normal:  # Stan samples the states, and their transform takes two more arrays
            value_count += 3 * spec.variable_count * int(series.nodes.is_needed.sum())
    return value_count * draw_count * FLOAT_BYTES


def estimate_forecast_bytes(model: ModelDraws, horizon: int, person_count: int = 1) -> int:
    """The peak comes as the last person's rows are converted to the data's units."""
    spec, series = model.spec, model.series
    result_count = spec.variable_count + len(spec.pairs)  # the variables and the dependence
    temporary_count = spec.variable_count + len(spec.random_walk_names)
    value_count = 0
    if isinstance(series, IndicatorData):
        result_count += len(series.items)
        value_count += len(spec.random_walk_names) * len(series.in_likelihood)  # the whole paths are copied
    value_count += horizon * (person_count * result_count + temporary_count)
    return value_count * model.posterior.draw_count * FLOAT_BYTES


def estimate_simulation_bytes(model: ModelDraws, draw_count: int, *, is_from_prior: bool) -> int:
    """Series as long as the data are held on the standardised scale and in the data's units."""
    spec = model.spec
    values_per_row = 2 * spec.variable_count
    if spec.indicators:
        values_per_row *= 2  # the latent states, and the items' errors
    if is_from_prior:
        values_per_row += len(spec.pairs) + len(spec.random_walk_names)  # z, and the walks
    return values_per_row * len(model.series.in_likelihood) * draw_count * FLOAT_BYTES


def require_forecast_memory(
    model: ModelDraws, horizon: int, person_count: int = 1, draw_count: int | None = None
) -> None:
    """Refuse the forecasts of `person_count` people if they cannot all be held."""
    horizon = validate_integer(horizon, "the horizon h", 1)
    draw_count = model.posterior.draw_count if draw_count is None else validate_integer(draw_count, "`n_draws`", 1)
    task = f"a forecast of {horizon:,} rows with {draw_count:,} draws"
    alternative = "pass a smaller `n_draws`"
    if person_count > 1:
        task += f" for each of {person_count:,} people"
        alternative = "forecast one person at a time with fit.person(id).forecast(h)"
    require_memory(
        estimate_forecast_bytes(model, horizon, person_count) * draw_count // model.posterior.draw_count,
        task,
        lambda fraction: _suggest_limit("h", horizon * fraction, alternative),
    )


def require_simulation_memory(model: ModelDraws, draw_count: int, *, is_from_prior: bool = False) -> None:
    """Refuse `draw_count` replicates, or series from the prior, if they cannot be held."""
    require_memory(
        estimate_simulation_bytes(model, draw_count, is_from_prior=is_from_prior),
        f"simulating {draw_count:,} series of {len(model.series.values):,} rows",
        lambda fraction: _suggest_limit("n_sample", draw_count * fraction, "free some memory"),
    )


def require_sampling_memory(spec: ModelSpec, series: TimeSeriesData, chain_count: int, iteration_count: int) -> None:
    """Refuse to sample if `iteration_count` draws from each chain cannot be held."""
    draw_count = chain_count * iteration_count
    alternative = "fit fewer rows"
    if spec.random_walk_names:
        alternative += ", or a model with fewer random walks, such as dcvar_constant with tv_sigma=False"
    require_memory(
        estimate_sampling_bytes(spec, series, draw_count),
        f"sampling {draw_count:,} draws of this model on {len(series.values):,} rows",
        lambda fraction: _suggest_limit("iter_sampling", iteration_count * fraction, alternative),
    )


def _suggest_limit(keyword: str, limit: float, alternative: str) -> str:
    if limit < 1:
        return f"You can {alternative}."
    return f"Pass {keyword}={int(limit)} or less, or {alternative}."
