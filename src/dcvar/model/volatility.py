"""Mean-reverting volatility: GJR-GARCH(1, 1) with spillover.

For u = innovation / long-run SD, a variable's variance relative to its long-run value starts at 1, and after each
row that observes the variable

    v <- 1 - persistence + persistence ((1 - reaction) v + reaction ((1 - spillover) own + spillover other))

where `own` and `other` are the two variables' shocks, u^2 + leverage u |u|. A scale's path is log(v) / 2.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.model.conditional import build_emission
from dcvar.model.effects import SCALES
from dcvar.model.emission import Emission
from dcvar.model.posterior import ModelDraws, Posterior, RandomWalkDraws, VolatilityDraws
from dcvar.model.priors import Priors
from dcvar.model.spec import ModelSpec

_MAX_STANDARDIZED_INNOVATION = 1e100  # of an explosive simulation; its square is still finite


def get_beta_weights(priors: Priors) -> dict[str, tuple[float, float]]:
    """Return the weights of each parameter's beta prior. That of the leverage is on (1 + leverage) / 2."""
    return {
        "persistence": (priors.persistence_weight, priors.reversion_weight),
        "reaction": (4.0, 24.0),
        "spillover": (2.0, 10.0),
        "leverage": (2.0, 2.0),
    }


def list_leveraged_variables(spec: ModelSpec) -> list[int]:
    """Under a skewed margin u |u| has a nonzero mean, so a leverage could make the variance explosive."""
    return [d for d, margin in enumerate(spec.margins.by_state[0]) if margin.is_symmetric]


def compute_shocks(posterior: Posterior, emission: Emission) -> np.ndarray:
    """Return the shocks (variable, transition, draw) of the emission's outcomes; NaN where one is missing."""
    assert posterior.volatility is not None
    shocks = []
    for d, (margin, innovation) in enumerate(zip(emission.margins, emission.innovations, strict=True)):
        # The means and margins of such a model do not differ between hidden states.
        long_run_sd = posterior.scale[d, 0] * margin.unit_sd(posterior.shape[d, 0])
        u = np.clip(innovation[0] / long_run_sd, -_MAX_STANDARDIZED_INNOVATION, _MAX_STANDARDIZED_INNOVATION)
        shocks.append(u * (u + posterior.volatility.leverage[d] * np.abs(u)))
    return np.array(shocks)


def update_log_scales(
    volatility: VolatilityDraws, log_scales: Sequence[np.ndarray] | np.ndarray, shocks: np.ndarray
) -> np.ndarray:
    """Return the paths' next values (variable, draw), after a row with these `shocks` (variable, draw)."""
    variance = np.exp(2 * np.asarray(log_scales))
    other_shocks = np.where(np.isnan(shocks[::-1]), shocks, shocks[::-1])
    pooled_shocks = shocks + volatility.spillover * (other_shocks - shocks)
    smoothed = variance + volatility.reaction * (pooled_shocks - variance)
    updated = 1 - volatility.persistence + volatility.persistence * smoothed
    return np.where(np.isnan(shocks), log_scales, np.log(updated) / 2)


def add_volatility_paths(model: ModelDraws) -> Posterior:
    """Return the posterior with the scales' paths, which its other parameters and the rows determine."""
    posterior, in_likelihood = model.posterior, model.series.in_likelihood
    assert posterior.volatility is not None
    paths = np.empty((len(SCALES), len(in_likelihood), posterior.draw_count))
    log_scales = np.zeros((len(SCALES), posterior.draw_count))
    for chunk in split_into_chunks(len(in_likelihood), posterior.draw_count):
        shocks = compute_shocks(posterior, build_emission(model, chunk))
        for offset, transition in enumerate(range(len(in_likelihood))[chunk]):
            paths[:, transition] = log_scales
            if in_likelihood[transition]:
                log_scales = update_log_scales(posterior.volatility, log_scales, shocks[:, offset])
    step_sd = np.zeros(posterior.draw_count)
    walks = {name: RandomWalkDraws(path=path, step_sd=step_sd) for name, path in zip(SCALES, paths, strict=True)}
    walks |= posterior.random_walks
    return replace(posterior, random_walks={name: walks[name] for name in model.spec.random_walk_names})
