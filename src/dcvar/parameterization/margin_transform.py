"""From the unconstrained scale and shape that Stan samples to a margin's scale and shape.

Stan's output is rounded, and a scale rounded down could leave an innovation beyond a hard bound. So Stan writes
the unconstrained values, and the scale is computed here from the rounded innovations.
"""

import numpy as np

from dcvar.margins import Margin
from dcvar.margins.interpolation import Array


def constrain_margin(
    margin: Margin,
    unconstrained_scale: Array,
    unconstrained_shape: Array,
    innovations: Array | None = None,
    prior_mean: float = 1.0,
) -> tuple[Array, Array, Array]:
    """Return the scale, the shape and the log prior density of the unconstrained values, for each draw.

    Under a hard bound the unconstrained scale is the log of the gap to the bound, which depends on the
    `innovations` (transition, draw). stan/include/margins/support_bound.stan derives that transform.
    """
    if not margin.bounded:
        return margin.family.constrain(unconstrained_scale, unconstrained_shape, prior_mean)
    assert innovations is not None
    sharpness = margin.family.bound_sharpness
    lower_bounds = -margin.direction * innovations  # each transition's, on the mean of x
    temperature = np.exp(unconstrained_scale) / sharpness
    maximum = lower_bounds.max(axis=0)
    log_weights = (lower_bounds - maximum) / temperature
    weights = np.exp(log_weights)
    total = weights.sum(axis=0)
    offset = np.log(total) + sharpness
    mean = maximum + temperature * offset
    derivative = temperature * (offset - (weights * log_weights).sum(axis=0) / total)

    log_mean = np.log(mean)
    log_shape = unconstrained_shape + 2 * np.log(mean - lower_bounds.mean(axis=0))
    scale, shape, log_prior = margin.family.constrain(log_mean, log_shape, prior_mean)
    log_jacobian = np.log(derivative) - log_mean
    return scale, shape, log_prior + log_jacobian
