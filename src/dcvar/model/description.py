"""A model specification in words."""

from dcvar.model.effects import EFFECTS, RANDOM_EFFECTS
from dcvar.model.spec import ModelSpec


def describe_model(spec: ModelSpec) -> str:
    """Return a phrase that completes "a copula VAR with"."""
    dependence = spec.dependence
    if spec.random_effects:
        names = spec.random_effects.names
        if names == tuple(EFFECTS):
            return "person-specific means, coefficients, scales and dependence"
        if names == tuple(RANDOM_EFFECTS):
            return "person-specific means, trends, coefficients, scales and dependence"
        labels = ", ".join(RANDOM_EFFECTS[name].label for name in names)
        return f"person-specific {labels}" if names else "the same parameters for all people"
    if spec.indicators:
        if dependence.has_random_walk:
            return "latent variables whose dependence follows a random walk"
        return "latent variables of constant dependence"
    if spec.switching:
        return f"{dependence.state_count} states that differ in dependence, {', '.join(_abbreviate_switching(spec))}"
    if dependence.is_switching:
        return f"dependence that switches between {dependence.state_count} states"
    is_cause = {"covariates": dependence.has_covariates, "a random walk": dependence.has_random_walk}
    if causes := [cause for cause, applies in is_cause.items() if applies]:
        return f"dependence that follows {' and '.join(causes)}"
    return "constant dependence"


def _abbreviate_switching(spec: ModelSpec) -> list[str]:
    """A larger model has too many coefficients to list, if they all switch."""
    coefficients = spec.coefficients
    if spec.is_bivariate_var1 or not set(coefficients) <= set(spec.switching):
        return list(spec.switching)
    return list(dict.fromkeys("Phi" if name in coefficients else name for name in spec.switching))
