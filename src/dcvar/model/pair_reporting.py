"""The reported dependence of more than two variables: a correlation for each pair, in the order of `vars`."""

import numpy as np

from dcvar.model.parameters import Axis, Parameter
from dcvar.model.posterior import ModelDraws
from dcvar.model.vine import build_correlation, select_pairs

_DIFFERENCE_STEP = 1e-4  # in the units of a scaled covariate's effect on z


def build_pair_axis(model: ModelDraws) -> Axis:
    names, pairs = model.series.names, model.spec.pairs
    labels = tuple(f"{names[i]} and {names[j]}" for i, j in pairs)
    return Axis("pair", labels, tuple(f"{i + 1},{j + 1}" for i, j in pairs), "of {}")


def build_pair_parameters(model: ModelDraws) -> dict[str, Parameter]:
    spec, series, posterior = model.spec, model.series, model.posterior
    pairs = build_pair_axis(model)

    def compute_correlations(pair_z: np.ndarray) -> np.ndarray:
        return select_pairs(build_correlation(pair_z, spec.vine_order))

    z, beta = posterior.pair_z, posterior.pair_beta
    name, meaning = "rho", "correlation"
    if spec.dependence.is_switching:
        name = "rho_state"
    elif spec.dependence.has_random_walk:
        name, meaning = "rho_init", "starting correlation"
    if beta is not None:
        z = z + series.covariates.values[1:][series.in_likelihood].mean(axis=0, keepdims=True) @ beta
        meaning += ", at the covariates' means,"
    parameters = {name: Parameter(compute_correlations(z), meaning, (pairs,)).move_state_axis()}

    if beta is not None:
        # The effects are linear in the vine's z, so those on a correlation are slopes at the covariates' means.
        step = _DIFFERENCE_STEP * beta
        change = np.arctanh(compute_correlations(z + step)) - np.arctanh(compute_correlations(z - step))
        slopes = change / (2 * _DIFFERENCE_STEP * series.covariates.scale[:, None])
        covariates = Axis.from_labels("covariate", series.covariates.names, "in {}")
        parameters["beta"] = Parameter(slopes, "slope of atanh(rho)", (pairs, covariates))
    if spec.dependence.has_random_walk:
        parameters["sigma_omega"] = _build_step_sds(model)
    return parameters


def _build_step_sds(model: ModelDraws) -> Parameter:
    """Each pair's walk moves its partial correlation given the earlier variables of the vine, which are named."""
    spec, effects = model.spec, model.spec.effects
    variable_pairs = [sorted((spec.vine_order[i], spec.vine_order[j])) for i, j in spec.pairs]
    keys = tuple(f"{first + 1},{second + 1}" for first, second in sorted(variable_pairs))
    names = [name for _, name in sorted(zip(variable_pairs, spec.pair_names, strict=True))]
    labels = tuple(effects[name].description.format(*model.series.names) for name in names)
    step_sds = np.array([model.posterior.random_walks[name].step_sd for name in names])
    return Parameter(step_sds, "step SD of", (Axis("vine_pair", labels, keys),))
