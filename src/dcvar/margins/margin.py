"""The distribution of one variable's innovations: a family, with its direction and the kind of its bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from dcvar.errors import DataError, make_choice_error
from dcvar.margins.families import FAMILIES, MarginFamily
from dcvar.margins.interpolation import Array, find_root
from dcvar.margins.priors import Size
from dcvar.margins.soft_barrier import MIN_SOFTPLUS_ARGUMENT, compute_barrier_mean, compute_barrier_sd, invert_softplus


@dataclass(frozen=True)
class Margin:
    """Every method broadcasts. `scale` is the reported scale, and families without a `shape` ignore it.

    An exponential or gamma innovation e is a positive x of mean m, shifted: x = m + direction * e. With a
    `barrier` k the bound is soft, x = softplus(k (m + direction * e)) / k, and every e is possible.
    """

    name: str
    direction: int = 1
    barrier: float | None = None

    @property
    def family(self) -> MarginFamily:
        return FAMILIES[self.name]

    @property
    def code(self) -> int:
        """The family's number in the mixed Stan programs."""
        return self.family.code

    @property
    def scale_name(self) -> str:
        return self.family.scale_name

    @property
    def shape_name(self) -> str | None:
        return self.family.shape_name

    @property
    def scale_floor(self) -> float:
        return self.family.scale_floor

    @property
    def shifted(self) -> bool:
        """Whether this is a positive variable less its mean, and so has a direction."""
        return self.family.bounded

    @property
    def is_symmetric(self) -> bool:
        return not (self.shifted or self.family.has_signed_shape)

    @property
    def bounded(self) -> bool:
        """Whether some innovations are impossible."""
        return self.shifted and self.barrier is None

    def log_density(self, innovation: ArrayLike, scale: ArrayLike, shape: Any = None) -> Array:
        """The result is minus infinity beyond a hard bound."""
        innovation, scale, shape = np.asarray(innovation), np.asarray(scale), self._resolve_shape(shape)
        if not self.shifted:
            return self.family.log_density(innovation / scale, shape) - np.log(scale)
        distance, log_x, log_mean = self._compute_bound_distance(innovation, scale, shape)
        log_jacobian = log_expit(self.barrier * distance) if self.barrier else np.where(distance <= 0, -np.inf, 0)
        return self.family.log_density(log_x - log_mean, shape) - log_x + log_jacobian

    def to_score(self, innovation: ArrayLike, scale: ArrayLike, shape: Any = None) -> Array:
        """Return the normal quantile of the CDF. Beyond a hard bound it keeps its finite value next to the bound."""
        innovation, scale, shape = np.asarray(innovation), np.asarray(scale), self._resolve_shape(shape)
        if not self.shifted:
            return self.family.to_score(innovation / scale, shape)
        _, log_x, log_mean = self._compute_bound_distance(innovation, scale, shape)
        return self.direction * self.family.to_score(log_x - log_mean, shape)

    def from_score(self, score: ArrayLike, scale: ArrayLike, shape: Any = None) -> Array:
        """Return the innovation that has this normal score."""
        score, scale, shape = np.asarray(score, float), np.asarray(scale), self._resolve_shape(shape)
        point = self.family.from_score(self.direction * score, shape)
        if not self.shifted:
            return scale * point
        mean: Array = np.sqrt(shape) * scale
        if not self.barrier:
            return self.direction * mean * np.expm1(point)
        distance = invert_softplus(point + np.log(self.barrier * mean)) / self.barrier
        return self.direction * (distance - mean)

    def mean(self, scale: ArrayLike, shape: Any = None) -> Array:
        """The mean is zero, except with a soft barrier, which puts some mass beyond the bound."""
        if not self.barrier:
            return np.zeros(np.shape(scale))
        arguments = _compute_barrier_arguments(self.barrier, np.asarray(scale), self._resolve_shape(shape))
        return self.direction / self.barrier * compute_barrier_mean(*arguments)

    def sd(self, scale: ArrayLike, shape: Any = None) -> Array:
        scale, shape = np.asarray(scale), self._resolve_shape(shape)
        if not self.barrier:
            return scale * self.family.sd(shape)
        return compute_barrier_sd(*_compute_barrier_arguments(self.barrier, scale, shape)) / self.barrier

    def unit_sd(self, shape: Any = None) -> Array:
        """Return the SD at a scale of 1, without the effect of a soft barrier."""
        return self.family.sd(self._resolve_shape(shape))

    def scale_from_sd(self, sd: ArrayLike, shape: Any = None) -> Array:
        shape = self._resolve_shape(shape)
        if not self.barrier:
            return np.asarray(sd) / self.family.sd(shape)
        min_scale = 2e-4 / self.barrier
        target, min_sd = np.broadcast_arrays(np.asarray(sd), self.sd(min_scale, shape))
        if np.any(target <= min_sd):
            raise DataError(
                f"with tv_sigma_k={self.barrier:g} the SD of this {self.name} margin cannot fall below "
                f"{min_sd.max():.3g}, but {target.min():.3g} was requested. Raise tv_sigma_k or the SD."
            )
        # Above the table's last knot the barrier has no effect, and the SD is the scale.
        max_scale = 2e4 / self.barrier / math.sqrt(shape.max())
        bracket = math.log(min_scale), math.log(max_scale)
        log_scale = find_root(lambda x: self.sd(np.exp(x), shape), np.minimum(target, max_scale), *bracket)
        return np.where(target < max_scale, np.exp(log_scale), target)

    def draw_prior(self, rng: np.random.Generator, size: Size, priors: Any) -> tuple[Array, Array | None]:
        """Return scales and shapes from their prior. The shapes are None for a family without one."""
        return self.family.draw_prior(rng, size, priors.sigma_mean)

    def _resolve_shape(self, shape: Any) -> Array:
        return np.asarray(shape if self.shape_name else 1, float)

    def _compute_bound_distance(self, innovation: Array, scale: Array, shape: Array) -> tuple[Array, Array, Array]:
        """Return the signed distance from the bound, log x and log m."""
        mean: Array = np.sqrt(shape) * scale
        distance: Array = mean + self.direction * innovation
        if not self.barrier:
            return distance, np.log(np.maximum(distance, 1e-300)), np.log(mean)
        argument: Array = self.barrier * distance
        clipped: Array = np.maximum(argument, MIN_SOFTPLUS_ARGUMENT)
        log_x = np.log(-log_expit(-clipped) / self.barrier) + (argument - clipped)
        return distance, log_x, np.log(mean)


def resolve_margins(
    margins: str | Sequence[str], skew_direction: Any = None, barrier: float | None = None, variable_count: int = 2
) -> tuple[Margin, ...]:
    """Return the margins that the arguments of a fitter or simulator specify."""
    names = list(map(_resolve_family_name, _expand_to_variables(margins, "margins", variable_count)))
    if barrier is not None and not (isinstance(barrier, Real) and 0 < barrier < math.inf):
        raise DataError(f"`tv_sigma_k` must be a positive number, not {barrier!r}.")

    def build_margin(name: str, direction: Any) -> Margin:
        if not FAMILIES[name].bounded:
            return Margin(name)
        if not isinstance(direction, Real) or direction not in (1, -1):
            raise DataError(
                f"the {name} margin needs `skew_direction`: for each variable, 1 if its long tail is on the "
                f"right and -1 if on the left, such as skew_direction=[1, -1]. Got {skew_direction!r}."
            )
        return Margin(name, 1 if direction == 1 else -1, None if barrier is None else float(barrier))

    directions = _expand_to_variables(skew_direction, "skew_direction", variable_count)
    return tuple(map(build_margin, names, directions, strict=True))


def _compute_barrier_arguments(barrier: float, scale: Array, shape: Array) -> tuple[Array, Array]:
    """Return the logs of the mean and the shape of `barrier` times x."""
    return np.log(barrier * np.sqrt(shape) * scale), np.log(shape)


def _resolve_family_name(name: Any) -> str:
    for family_name, family in FAMILIES.items():
        if isinstance(name, str) and name in (family_name, *family.aliases):
            return family_name
        if str(name).casefold() in family.misnomers:
            raise DataError(f"unknown margin {name!r}. Did you mean {family_name!r}?")
    raise make_choice_error("margin", name, FAMILIES)


def _expand_to_variables(value: Any, argument: str, variable_count: int) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if len(values) not in (1, variable_count) or isinstance(value, (dict, set)):
        expected = "a pair" if variable_count == 2 else f"a list of {variable_count}"
        raise DataError(f"`{argument}` must be one value or {expected} in the order of `vars`, not {value!r}.")
    return values if len(values) == variable_count else values * variable_count
