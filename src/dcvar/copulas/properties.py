"""The symmetry, monotonicity, ordering and circularity of a normal mode copula."""

from dataclasses import dataclass

import numpy as np

from dcvar.copulas.kernels.normal_mode import ModeFunction
from dcvar.copulas.probability import ExactProbability


@dataclass(frozen=True)
class Monotonicity:
    """Kinds of dependence of V on U, weakest first, in one direction."""

    quadrant: bool
    left_tail: bool
    right_tail: bool
    stochastic: bool
    left_corner_set: bool
    right_corner_set: bool


@dataclass(frozen=True)
class Properties:
    """The result of `Copula.properties`."""

    independent: bool
    exchangeable: bool
    radially_symmetric: bool
    symmetric_in: tuple[bool, bool]  # reflecting u, or v, leaves the copula as it is
    circular_in: tuple[bool, bool]  # the density is the same at both ends of u, or of v
    circula: bool
    positive: Monotonicity
    negative: Monotonicity
    ordered_by_concordance: bool  # the family, as theta changes
    ordered_stochastically: bool | None  # None for the extended families where it is not known
    fgm_below: float  # this copula is at least FGM(t) everywhere if and only if t <= fgm_below
    fgm_above: float  # and at most FGM(t) if and only if t >= fgm_above


def _find_ratio_range(mode: ModeFunction) -> list[float]:
    """The minimum and maximum of g(u) / (u (1 - u)), by grid refinement."""
    extremes = []
    for sign in (-1, 1):
        low = 1e-15
        high = 1 - 1e-15
        for _ in range(3):
            u = np.linspace(low, high, 20001)
            ratio = mode.compute_value(ExactProbability(u)) / (u * (1 - u))
            best = int(np.argmax(sign * ratio))
            low = u[max(best - 1, 0)]
            high = u[min(best + 1, u.size - 1)]
        extremes.append(ratio[best])
    return extremes


def derive_properties(theta: float, a: ModeFunction, b: ModeFunction) -> Properties:
    is_independent = theta == 0
    concave_mode = ModeFunction(1)  # no other mode function is concave
    is_ordered = a.is_nonnegative and b.is_nonnegative

    def derive_monotonicity(sign: int) -> Monotonicity:
        quadrant = is_ordered and sign * theta > 0
        given_u = is_independent or (quadrant and a == concave_mode)
        both = is_independent or (quadrant and a == b == concave_mode)
        return Monotonicity(is_independent or quadrant, given_u, given_u, given_u, both, both)

    circular_u, circular_v = (is_independent or mode.p > 1 or mode.kappa % 2 == 0 for mode in (a, b))
    ratios = theta * np.outer(_find_ratio_range(a), _find_ratio_range(b))
    return Properties(
        independent=is_independent,
        exchangeable=is_independent or a == b,
        radially_symmetric=is_independent or a.parity == b.parity,
        symmetric_in=(is_independent or a.parity < 0, is_independent or b.parity < 0),
        circular_in=(circular_u, circular_v),
        circula=circular_u and circular_v,
        positive=derive_monotonicity(1),
        negative=derive_monotonicity(-1),
        ordered_by_concordance=is_ordered,
        ordered_stochastically=None if is_ordered and not a == b == concave_mode else is_ordered,
        fgm_below=float(ratios.min()),
        fgm_above=float(ratios.max()),
    )
