"""The table of margin families. A new family needs a module of formulas and one row of `FAMILIES`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcvar.margins import exponential, gamma, normal, skew_normal, student_t
from dcvar.margins.interpolation import Array, InterpolationTable
from dcvar.margins.priors import SCALE_FLOOR, Size
from dcvar.margins.sample import VariableSample

type Formula = Callable[[Array, Array], Array]  # of a point or a normal score, and a shape


@dataclass(frozen=True)
class SimulatorShape:
    """How the simulators' `skew_params` gives a family's shape."""

    key: str
    default: float
    bounds: tuple[float, float]  # the open range of valid values
    to_shape: Callable[[float], float] = float  # to the shape that a fit reports


@dataclass(frozen=True, kw_only=True)
class MarginFamily:
    """A distribution with mean 0 and a reported scale of 1.

    The point of a formula is the innovation over the scale. For a bounded family it is log(x / mean), where x is
    the distance from the support bound.
    """

    code: int  # the family's number in stan/include/margins/dispatch.stan
    scale_name: str
    shape_name: str | None = None
    aliases: tuple[str, ...] = ()
    misnomers: tuple[str, ...] = ()  # names that are refused with this family as the suggestion

    log_density: Formula
    to_score: Formula
    from_score: Formula
    sd: Callable[[Array], Array] = np.ones_like  # of the shape
    build_score_table: Callable[[], InterpolationTable] | None = None  # the normal scores that Stan interpolates
    bounded: bool = False
    bound_sharpness: int = 1  # of a bounded family, as in stan/include/margins/support_bound.stan
    scale_floor: float = SCALE_FLOOR

    # `prior_mean` below is `Priors.sigma_mean`, which only a family with `uses_scale_prior` reads.
    uses_scale_prior: bool = False
    # (rng, size, prior_mean) -> the scales, and the shapes or None.
    draw_prior: Callable[[np.random.Generator, Size, float], tuple[Array, Array | None]]
    # (scale, shape, prior_mean) -> the log prior density of the scale, and that of the shape or None.
    log_prior: Callable[[Array, Array, float], tuple[Array, Array | None]]
    # (unconstrained scale, unconstrained shape, prior_mean) -> the scale, the shape and the log prior density of
    # the unconstrained values, as in the family's Stan file.
    constrain: Callable[[Array, Array, float], tuple[Array, Array, Array]]
    # Initial values of the unconstrained scale, less the log SD, and of the unconstrained shape.
    initial_values: tuple[float, float] = (0.0, 0.0)
    has_signed_shape: bool = False  # the shape has the sign of the skewness

    simulator_shape: SimulatorShape | None = None
    # How the ties in a variable make its posterior improper, or "" if they do not.
    describe_ties: Callable[[VariableSample], str] | None = None


FAMILIES = {
    "normal": MarginFamily(
        code=1,
        scale_name="sigma_eps",
        misnomers=("gaussian",),
        log_density=normal.compute_log_density,
        to_score=lambda point, _: point,
        from_score=lambda score, _: score,
        uses_scale_prior=True,
        draw_prior=normal.draw_prior,
        log_prior=normal.compute_log_prior,
        constrain=normal.constrain_parameters,
    ),
    "exponential": MarginFamily(
        code=2,
        scale_name="sigma_exp",
        misnomers=("exp",),
        log_density=exponential.compute_log_density,
        to_score=exponential.compute_score,
        from_score=exponential.invert_score,
        build_score_table=gamma.build_score_table,
        bounded=True,
        bound_sharpness=4,
        scale_floor=0.0,  # the lognormal prior vanishes fast enough at zero
        draw_prior=exponential.draw_prior,
        log_prior=exponential.compute_log_prior,
        constrain=exponential.constrain_parameters,
    ),
    "gamma": MarginFamily(
        code=3,
        scale_name="sigma_gam",
        shape_name="shape_gam",
        log_density=gamma.compute_log_density,
        to_score=gamma.compute_score,
        from_score=gamma.invert_score,
        build_score_table=gamma.build_score_table,
        bounded=True,
        scale_floor=0.0,
        draw_prior=gamma.draw_prior,
        log_prior=gamma.compute_log_prior,
        constrain=gamma.constrain_parameters,
        initial_values=(0.35, 0.7),
        simulator_shape=SimulatorShape("shape", 1.0, (0, np.inf)),
        describe_ties=gamma.describe_ties,
    ),
    "skew_normal": MarginFamily(
        code=4,
        scale_name="omega",
        shape_name="delta",
        misnomers=("sn",),
        log_density=skew_normal.compute_log_density,
        to_score=skew_normal.compute_score,
        from_score=skew_normal.invert_score,
        sd=skew_normal.compute_sd,
        build_score_table=skew_normal.build_score_table,
        draw_prior=skew_normal.draw_prior,
        log_prior=skew_normal.compute_log_prior,
        constrain=skew_normal.constrain_parameters,
        has_signed_shape=True,
        simulator_shape=SimulatorShape("alpha", 0.0, (-np.inf, np.inf), skew_normal.convert_to_delta),
    ),
    "student_t": MarginFamily(
        code=5,
        scale_name="sigma_student",
        shape_name="nu",
        aliases=("t",),
        log_density=student_t.compute_log_density,
        to_score=student_t.compute_score,
        from_score=student_t.invert_score,
        sd=student_t.compute_sd,
        build_score_table=student_t.build_score_table,
        uses_scale_prior=True,
        draw_prior=student_t.draw_prior,
        log_prior=student_t.compute_log_prior,
        constrain=student_t.constrain_parameters,
        initial_values=(0.0, 2.0),
        simulator_shape=SimulatorShape("nu", 5.0, (2, np.inf)),
        describe_ties=student_t.describe_ties,
    ),
}
