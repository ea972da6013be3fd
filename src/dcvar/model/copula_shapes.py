"""A copula's shape parameters (the t's nu, or those of a fold's map), and the unconstrained values that Stan samples.

The unconstrained values have the axes (parameter, ...). stan/include/copulas/folded.stan has the same maps.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

type ShapeValues = Mapping[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class ShapeTransform:
    names: tuple[str, ...]  # as in dcvar.copulas
    constrain: Callable[[np.ndarray], tuple[np.ndarray, ...]]
    log_prior: Callable[[np.ndarray], np.ndarray]  # of the unconstrained values
    initial_values: tuple[tuple[float, ...], ...]  # unconstrained candidates for the mode search
    # To and from coordinates in the unit box, in which the measures of dependence are smooth.
    to_box: Callable[[ShapeValues], tuple[np.ndarray, ...]]
    from_box: Callable[..., tuple[np.ndarray, ...]]


def _compute_f2_parameters(slope_at_0: np.ndarray, slope_at_1: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (slope_at_1 - slope_at_0) / 2, 1 - (slope_at_0 + slope_at_1) / 2


def _compute_f2_coordinates(values: ShapeValues) -> tuple[np.ndarray, np.ndarray]:
    return 1 - values["a"] - values["c"], 1 + values["a"] - values["c"]


def _compute_f3_parameters(fraction: np.ndarray, slope_at_1: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`fraction` locates the slope at 0 between its minimum, slope_at_1 exp(-slope_at_1), and 1.

    With depth = -log f(0) and t = log(1 + 1 / c), the slopes have the ratio exp(t - depth), and
    slope_at_1 = depth (1 - exp(-t)) / t. That is concave in the depth, so Newton's method converges from below.
    """
    min_slope: np.ndarray = slope_at_1 * np.exp(-slope_at_1)
    slope_at_0: np.ndarray = min_slope + fraction * (1 - min_slope)
    log_ratio, depth = np.log(slope_at_0 / slope_at_1), slope_at_1
    for _ in range(60):
        t = depth + log_ratio
        factor = special.exprel(-t)
        residual = slope_at_1 - depth * factor
        derivative = factor + depth * (np.exp(-t) - factor) / t
        depth = depth + residual / derivative
        if np.all(np.abs(residual) < 1e-13):
            break
    t = depth + log_ratio
    return depth / t, 1 / np.expm1(t)


def _compute_f3_coordinates(values: ShapeValues) -> tuple[np.ndarray, np.ndarray]:
    a, c = values["a"], values["c"]
    slope_at_1: np.ndarray = a / (1 + c)
    slope_at_0: np.ndarray = slope_at_1 * (c / (1 + c)) ** (a - 1)
    min_slope: np.ndarray = slope_at_1 * np.exp(-slope_at_1)
    return (slope_at_0 - min_slope) / (1 - min_slope), slope_at_1


def _compute_logits(unconstrained: np.ndarray) -> np.ndarray:
    """The data determine a map's average slope far better than its curvature, so Stan samples those two."""
    if len(unconstrained) == 1:
        return unconstrained
    average, half_difference = unconstrained
    return np.array([average - half_difference, average + half_difference])


def _compute_map_log_prior(unconstrained: np.ndarray) -> np.ndarray:
    """The prior is uniform over the unit box."""
    logits = _compute_logits(unconstrained)
    return (special.log_expit(logits) + special.log_expit(-logits)).sum(axis=0)


def _build_map_transform(
    names: tuple[str, ...],
    from_box: Callable[..., tuple[np.ndarray, ...]],
    to_box: Callable[[ShapeValues], tuple[np.ndarray, ...]],
) -> ShapeTransform:
    return ShapeTransform(
        names=names,
        constrain=lambda unconstrained: from_box(*special.expit(_compute_logits(unconstrained))),
        log_prior=_compute_map_log_prior,
        initial_values=tuple((logit, 0.0)[: len(names)] for logit in (-3.0, -1.2, -0.4, 0.4, 1.2, 3.0)),
        to_box=to_box,
        from_box=from_box,
    )


NO_SHAPE = ShapeTransform(
    names=(),
    constrain=lambda unconstrained: (),
    log_prior=lambda unconstrained: np.zeros(unconstrained.shape[1:]),
    initial_values=((),),
    to_box=lambda values: (),
    from_box=lambda: (),
)

# nu - 2 is gamma with shape 2 and mean 20, as for a t margin.
DEGREES_OF_FREEDOM = ShapeTransform(
    names=("nu",),
    constrain=lambda unconstrained: (2 + np.exp(unconstrained[0]),),
    log_prior=lambda unconstrained: 2 * unconstrained[0] - np.exp(unconstrained[0]) / 10,
    initial_values=((1.0,), (3.0,)),
    to_box=lambda values: (2 / values["nu"],),
    from_box=lambda coordinate: (2 / coordinate,),
)

# A map's number in Stan is its index here, from 1.
MAPS = {
    "f1": _build_map_transform(("c",), lambda slope: (1 / slope - 1,), lambda values: (1 / (1 + values["c"]),)),
    "f2": _build_map_transform(("a", "c"), _compute_f2_parameters, _compute_f2_coordinates),
    "f3": _build_map_transform(("a", "c"), _compute_f3_parameters, _compute_f3_coordinates),
}
