"""Mean-reverting volatility in the programs with time-varying scales; see stan/include/functions/volatility.stan."""

import numpy as np

from dcvar.data.transitions import TransitionData
from dcvar.model.posterior import VolatilityDraws
from dcvar.model.spec import ModelSpec
from dcvar.model.volatility import get_beta_weights, list_leveraged_variables
from dcvar.parameterization.base import StanData, StanDraws

# The approximate posterior SD of a long-run log scale, which a persistent variance keeps wide in any sample.
_LONG_RUN_LOG_SCALE_SD = 0.2
_MEAN_COORDINATE_COUNT = 6  # the columns of `margin_cholesky` that precede those of the scales


def build_volatility_data(spec: ModelSpec, transitions: TransitionData) -> StanData:
    """The programs read these data even where the scales are random walks."""
    data: StanData = {f"prior_{name}": list(weights) for name, weights in get_beta_weights(spec.priors).items()}
    if not spec.margins.is_mean_reverting:
        return data | {"reverting_count": 0, "leverage_count": 0}

    leveraged = list_leveraged_variables(spec)
    leverage_index = np.zeros(spec.variable_count, int)
    leverage_index[leveraged] = 1 + np.arange(len(leveraged))
    time_order, time_rank = np.ones((2, spec.variable_count, transitions.count), int)
    for variable, positions in enumerate(transitions.observed):
        order = np.argsort(positions)
        time_order[variable, : len(order)] = 1 + order
        time_rank[variable, : len(order)] = 1 + np.argsort(order)
    return data | {
        "reverting_count": spec.variable_count,
        "leverage_count": len(leveraged),
        "leverage_index": leverage_index,
        "time_order": time_order,
        "time_rank": time_rank,
    }


def widen_scale_preconditioner(data: StanData) -> StanData:
    """Return the preconditioners in `data`, which are those of constant scales, changed to suit long-run ones."""
    scale_factor = _LONG_RUN_LOG_SCALE_SD * np.eye(2)
    widened: StanData = {"log_scale_cholesky": scale_factor}
    if "margin_cholesky" in data:  # its rows are the two scales, then the two shapes
        factor = np.array(data["margin_cholesky"])
        scale_columns = slice(_MEAN_COORDINATE_COUNT, _MEAN_COORDINATE_COUNT + 2)
        factor[:2] = factor[:, scale_columns] = 0
        factor[:2, scale_columns] = scale_factor
        widened["margin_cholesky"] = factor
    return widened


def draw_volatility_inits(spec: ModelSpec, rng: np.random.Generator) -> dict[str, np.ndarray]:
    if not spec.margins.is_mean_reverting:
        return {}
    weights = get_beta_weights(spec.priors)
    return {name: rng.beta(*weights[name], spec.variable_count) for name in ("persistence", "reaction", "spillover")}


def convert_volatility(spec: ModelSpec, draws: StanDraws) -> VolatilityDraws:
    leverage = np.zeros_like(draws["persistence"])
    if leveraged := list_leveraged_variables(spec):
        leverage[leveraged] = draws["leverage"]
    return VolatilityDraws(
        persistence=np.minimum(draws["persistence"], 1 - 1e-9),  # Stan's output is rounded
        reaction=draws["reaction"],
        spillover=draws["spillover"],
        leverage=leverage,
    )
