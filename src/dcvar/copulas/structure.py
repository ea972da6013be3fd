"""The structure of a copula: its base family, folds, rotation and transposition."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dcvar.copulas.coordinates import MAPS
from dcvar.copulas.definitions import FAMILIES
from dcvar.copulas.kernels.base import Kernel, Reflected
from dcvar.copulas.kernels.fold import Folded
from dcvar.copulas.kernels.normal_mode import ModeFunction
from dcvar.copulas.maps import CustomMap, FoldMap, Polyline
from dcvar.copulas.options import Stage, serialize_stage
from dcvar.copulas.probability import Array
from dcvar.copulas.validation import Range

ROTATION_FLIPS = {0: (False, False), 90: (True, False), 180: (True, True), 270: (False, True)}


@dataclass(frozen=True, repr=False)
class Structure:
    """The fields of `Family` and the kernel that they define; all that evaluation and estimation need."""

    name: str
    kappa: tuple[int, ...] | None = None
    p: tuple[float, ...] | None = None
    fold: str | tuple[Stage, ...] | None = None
    mirror: bool = False
    rotation: int = 0
    transpose: bool = False
    fixed: tuple[tuple[str, float], ...] = ()
    dimension: int = 2

    @cached_property
    def has_correlation_matrix(self) -> bool:
        """Whether `rho` is a matrix, as it is for more than two variables."""
        return self.dimension > 2 and "rho" in self.ranges

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The folds, in the order that they are applied."""
        if isinstance(self.fold, str):
            return (self.fold,)
        return self.fold or ()

    @cached_property
    def free_map(self) -> str | None:
        """The name of the fold whose parameters are free, if there is one."""
        return next((stage for stage in self.stages if isinstance(stage, str)), None)

    @cached_property
    def waves(self) -> tuple[ModeFunction, ...]:
        """The sine function of each variable of a normal mode family."""
        powers = self.p or (1,) * self.dimension
        return tuple(map(ModeFunction, self.kappa or (), powers, strict=False))

    @cached_property
    def ranges(self) -> Mapping[str, Range]:
        """The range of each free parameter of the base copula."""
        if self.p:
            limit = (1 + 1e-15) / math.prod(mode.max_slope for mode in self.waves)
            return {"theta": Range(-limit, limit)}
        parameters = FAMILIES[self.name].parameters
        return {name: parameter.range for name, parameter in parameters.items() if name not in dict(self.fixed)}

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the free parameters: the base copula's, and then the map's."""
        if self.free_map:
            return (*self.ranges, *MAPS[self.free_map].map_class.parameters)
        return tuple(self.ranges)

    @property
    def flips(self) -> tuple[bool, bool]:
        """Whether the rotation reflects u, and whether it reflects v."""
        return ROTATION_FLIPS[self.rotation]

    @cached_property
    def signed(self) -> bool:
        """Whether reflecting the base copula in v only negates its first parameter."""
        if self.kappa:
            return self.waves[1].parity > 0
        return FAMILIES[self.name].signed

    @property
    def monotone(self) -> bool:
        """False for folds and for normal modes other than (1, 1)."""
        return not self.fold and all(mode == 1 for mode in self.kappa or ())

    def build_maps(self, params: Mapping[str, Array]) -> list[FoldMap]:
        """
        Build the map of each fold.

        Parameters
        ----------
        params : mapping of str to numpy.ndarray
            The values of `parameters`, which are not validated.

        Returns
        -------
        list of FoldMap
            The maps, in the order that they are applied.
        """
        maps: list[FoldMap] = []
        for stage in self.stages:
            if isinstance(stage, str):
                map_class = MAPS[stage].map_class
                maps.append(map_class(*(params[name] for name in map_class.parameters)))
            else:
                maps.append(stage)
        return maps

    def build_kernel(self, params: Mapping[str, Array]) -> Kernel:
        """
        Build the object that holds the copula's formulas.

        Parameters
        ----------
        params : mapping of str to numpy.ndarray
            The values of `parameters`, which are not validated.

        Returns
        -------
        Kernel
            The base kernel, folded, rotated and transposed.
        """
        constants: dict[str, Any] = {"modes": self.waves} if self.kappa else dict(self.fixed)
        arguments = {name: params[name] for name in self.ranges} | constants
        definition = FAMILIES[self.name]
        if self.dimension > 2 and definition.multivariate_kernel:
            return definition.multivariate_kernel(self.dimension, **arguments)
        kernel = definition.kernel(**arguments)
        if self.mirror:  # folding by the mirrored map, 1 - l, is folding the reflected base by f
            kernel = Reflected(kernel, False, True)
        for fold_map in self.build_maps(params):
            kernel = Folded(kernel, fold_map)
        if self.rotation:
            kernel = Reflected(kernel, *self.flips)
        return kernel.swap_arguments() if self.transpose else kernel

    def _get_options(self) -> dict[str, Any]:
        """The keywords of `family` that differ from their defaults."""
        options = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del options["name"]
        if self.kappa or self.dimension == 2:
            del options["dimension"]
        options["fixed"] = dict(self.fixed)
        return {name: value for name, value in options.items() if value}

    def to_dict(self) -> dict[str, Any]:
        """
        Describe the family in JSON's types.

        Returns
        -------
        dict
            The name and the options, which `Family.from_dict` reads back.
        """
        stored: dict[str, Any] = {"name": self.name}
        for name, value in self._get_options().items():
            stored[name] = list(value) if isinstance(value, tuple) else value
        if isinstance(self.fold, tuple):
            stored["fold"] = [serialize_stage(stage) for stage in self.fold]
        return stored

    def __repr__(self) -> str:
        keywords = [f"{name}={value!r}" for name, value in self._get_options().items()]
        return f"family({', '.join([repr(self.name), *keywords])})"

    def __str__(self) -> str:
        parts = [self.name]
        if self.kappa:
            parts.append(f"({','.join(map(str, self.kappa))})")
        elif self.dimension > 2:
            parts.append(f"dimension={self.dimension}")
        if self.p:
            parts.append(f"p=({','.join(f'{power:g}' for power in self.p)})")
        parts += [f"{name}={value:g}" for name, value in self.fixed]
        if self.fold:
            parts.append("+".join(map(_format_stage, self.stages)))
        if self.mirror:
            parts.append("mirrored")
        if self.rotation:
            parts.append(f"rotated {self.rotation}")
        if self.transpose:
            parts.append("transposed")
        return " ".join(parts)


def _format_stage(stage: Stage) -> str:
    return type(stage).__name__ if isinstance(stage, Polyline | CustomMap) else str(stage)
