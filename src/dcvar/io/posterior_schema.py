"""Format 2 of the draws: one named array for each parameter, with the axes that `Posterior` documents.

A name is a group and a key joined by a dot, such as "walk_path.phi11". An empty array is omitted, since netCDF
reads a dimension of length 0 as unlimited.
"""

from collections.abc import Mapping

import numpy as np

from dcvar.model.posterior import (
    IndicatorDraws,
    LagCenter,
    Posterior,
    RandomEffectDraws,
    RandomWalkDraws,
    VolatilityDraws,
)
from dcvar.model.spec import ModelSpec


def encode_posterior(posterior: Posterior) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray | None] = {
        "mu": posterior.mu,
        "Phi": posterior.phi,
        "mean_effects": posterior.mean_effects,
        "scale": posterior.scale,
        "shape": posterior.shape,
        "z": posterior.z,
        "beta": posterior.beta,
        "transition_matrix": posterior.transition_matrix,
        "last_state_probabilities": posterior.last_state_probabilities,
    }
    arrays |= {f"copula.{name}": values for name, values in posterior.copula_parameters.items()}
    arrays |= {f"thresholds.{variable + 1}": values for variable, values in posterior.thresholds.items()}
    arrays |= {f"custom.{name}": values for name, values in posterior.custom_variables.items()}
    for name, walk in posterior.random_walks.items():
        arrays[f"walk_path.{name}"] = walk.path
        arrays[f"walk_step_sd.{name}"] = walk.step_sd
        arrays[f"walk_shared_path.{name}"] = walk.shared_path
        arrays[f"walk_shared_steps.{name}"] = np.array(walk.shared_steps, int)
    if volatility := posterior.volatility:
        arrays["volatility.persistence"] = volatility.persistence
        arrays["volatility.leverage"] = volatility.leverage
        arrays["volatility.reaction"] = volatility.reaction
        arrays["volatility.spillover"] = volatility.spillover
    if center := posterior.lag_center:
        arrays["lag_center.offset"] = center.offset
        arrays["lag_center.mean_weight"] = center.mean_weight
        arrays["lag_center.covariate_effects"] = center.covariate_effects
    if effects := posterior.random_effects:
        arrays |= {f"random_effect.{name}": values for name, values in effects.deviations.items()}
        arrays["random_effect_sd"] = effects.sd
        arrays["predictor_effects"] = effects.predictor_effects
    if indicators := posterior.indicators:
        arrays["items.loadings"] = indicators.loadings
        arrays["items.sigma_e"] = indicators.error_sd
        arrays["items.intercepts"] = indicators.intercepts
        arrays |= {f"item_thresholds.{item + 1}": values for item, values in indicators.thresholds.items()}
        arrays["initial_state.sd"] = indicators.initial_sd
        arrays["initial_state.z"] = indicators.initial_z
        arrays["latent_states"] = indicators.latent_states
    return {name: values for name, values in arrays.items() if values is not None and values.size}


def decode_posterior(arrays: Mapping[str, np.ndarray], spec: ModelSpec) -> Posterior:
    """The specification says which arrays are required, so that a missing one fails here."""
    draw_count = arrays["z"].shape[-1]
    walks = {
        name: RandomWalkDraws(
            path=arrays.get(f"walk_path.{name}", np.empty((0, draw_count))),  # one row has no transition
            step_sd=arrays[f"walk_step_sd.{name}"],
            shared_path=arrays.get(f"walk_shared_path.{name}"),
            shared_steps=tuple(map(int, arrays.get(f"walk_shared_steps.{name}", ()))),
        )
        for name in spec.random_walk_names
    }
    volatility = lag_center = random_effects = indicators = None
    if spec.margins.is_mean_reverting:
        volatility = VolatilityDraws(
            persistence=arrays["volatility.persistence"],
            leverage=arrays["volatility.leverage"],
            reaction=arrays["volatility.reaction"],
            spillover=arrays["volatility.spillover"],
        )
    if center := _select_group(arrays, "lag_center"):
        lag_center = LagCenter(
            offset=center["offset"],
            mean_weight=center["mean_weight"],
            covariate_effects=center.get("covariate_effects"),
        )
    if spec.random_effects:
        sd = arrays["random_effect_sd"] if spec.random_effects.names else None
        no_predictors = np.empty((0, len(spec.random_effects.names), draw_count))
        random_effects = RandomEffectDraws(
            deviations=_select_group(arrays, "random_effect"),
            sd=sd,
            predictor_effects=None if sd is None else arrays.get("predictor_effects", no_predictors),
        )
    if spec.indicators:
        indicators = IndicatorDraws(
            loadings=arrays["items.loadings"],
            error_sd=arrays["items.sigma_e"],
            intercepts=arrays["items.intercepts"],
            thresholds=_select_thresholds(arrays, "item_thresholds"),
            initial_sd=arrays["initial_state.sd"],
            initial_z=arrays["initial_state.z"],
            latent_states=arrays["latent_states"],
        )
    return Posterior(
        mu=arrays["mu"],
        phi=arrays["Phi"] if spec.lag_count else np.empty((0, spec.variable_count, spec.variable_count, 1, draw_count)),
        mean_effects=arrays.get("mean_effects", np.empty((spec.variable_count, 0, draw_count))),
        scale=arrays["scale"],
        shape=arrays["shape"],
        z=arrays["z"],
        beta=arrays["beta"] if spec.dependence.has_covariates else None,
        last_state_probabilities=arrays.get("last_state_probabilities"),
        transition_matrix=arrays["transition_matrix"] if spec.dependence.is_switching else None,
        copula_parameters={name: arrays[f"copula.{name}"] for name in spec.dependence.copula.shape_transform.names},
        random_walks=walks,
        thresholds=_select_thresholds(arrays, "thresholds"),
        volatility=volatility,
        lag_center=lag_center,
        random_effects=random_effects,
        indicators=indicators,
        custom_variables=_select_group(arrays, "custom"),
    )


def _select_thresholds(arrays: Mapping[str, np.ndarray], group: str) -> dict[int, np.ndarray]:
    return {int(number) - 1: values for number, values in _select_group(arrays, group).items()}


def _select_group(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    prefix = f"{group}."
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
