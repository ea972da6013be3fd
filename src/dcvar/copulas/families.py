"""`family`, the `Family` that it returns, and the `Copula` that a family makes from parameters."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from dcvar.copulas.definitions import ALIASES, FAMILIES
from dcvar.copulas.distribution import Distribution
from dcvar.copulas.options import FoldOption, parse_dimension, parse_fixed, parse_fold, parse_kappa, parse_powers
from dcvar.copulas.plots import plot_density
from dcvar.copulas.probability import Array
from dcvar.copulas.properties import Properties, derive_properties
from dcvar.copulas.structure import ROTATION_FLIPS, Structure
from dcvar.copulas.validation import UNIT, to_floats, validate_correlation_matrix
from dcvar.errors import DataError, make_choice_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Family(Structure):
    """
    The structure of a copula, without its parameters.

    Make one with `family`, which validates the options, and call it with parameters to get a `Copula`.

    Parameters
    ----------
    name : str
        The base family.
    kappa : tuple of int, optional
        The mode numbers of a normal mode family.
    p : tuple of float, optional
        The powers of the extended normal mode family.
    fold : str or tuple, optional
        The name of the only fold, or the folds in the order that they are applied.
    mirror : bool, default False
        Whether the first fold's map is mirrored.
    rotation : {0, 90, 180, 270}, default 0
        The rotation in degrees.
    transpose : bool, default False
        Whether u and v are swapped.
    fixed : tuple of (str, float), default ()
        The shape parameters that are held fixed, with their values.
    dimension : int, default 2
        The number of variables.
    """

    def __call__(self, **params: ArrayLike) -> Copula:
        """
        Make the copula with these parameters.

        Parameters
        ----------
        **params : array_like
            A value for each name in `parameters`. Arrays must broadcast together. With more than two
            variables, `rho` is one correlation matrix and `nu` is a scalar.

        Returns
        -------
        Copula
            The copula.
        """
        for name in params:
            if name not in self.parameters:
                raise make_choice_error(f"parameter of {self}", name, self.parameters)
        missing = [name for name in self.parameters if name not in params]
        if missing:
            raise DataError(f"{self} needs a value for {', '.join(missing)}")
        values = {name: to_floats(params[name], name) for name in self.parameters}
        shapes = {name: value.shape for name, value in values.items()}
        for name, valid_range in self.ranges.items():
            description = f"{name} of the {self.name} copula"
            if name == "rho" and self.has_correlation_matrix:
                values[name] = validate_correlation_matrix(values[name], self.dimension, description)
                del shapes[name]
            else:
                valid_range.validate_values(values[name], description)
        if self.has_correlation_matrix and any(shapes.values()):
            raise DataError(f"{self} takes one set of parameters, so nu must be a scalar, not of shape {shapes['nu']}")
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise DataError(f"the parameters' shapes do not broadcast: {shapes}") from None
        for fold_map in self.build_maps(values):
            fold_map._validate_parameters()
        return Copula(self, values, self.build_kernel(values), shape)

    @staticmethod
    def from_dict(stored: Mapping[str, Any]) -> Family:
        """
        Rebuild a family from its description in JSON's types.

        Parameters
        ----------
        stored : mapping
            The result of `to_dict`.

        Returns
        -------
        Family
            The family.
        """
        return family(**stored)


@dataclass(frozen=True, eq=False, repr=False)
class Copula(Distribution):
    """
    A family with its parameters, made by calling a `Family`.

    Parameters
    ----------
    family : Family
        The structure of the copula.
    params : mapping of str to numpy.ndarray
        The parameters. Arrays broadcast against the points at which a method is evaluated.
    kernel : Kernel
        The formulas at those parameters.
    shape : tuple of int
        The broadcast shape of the parameters.
    """

    family: Family

    def __repr__(self) -> str:
        keywords = [
            f"{name}=<array {value.shape}>" if value.ndim else f"{name}={value:.6g}"
            for name, value in self.params.items()
        ]
        return f"{self.family!r}({', '.join(keywords)})"

    def properties(self) -> Properties:
        """
        Derive the qualitative properties of a bivariate normal mode copula with a scalar theta.

        Returns
        -------
        Properties
            Its symmetry, monotonicity, ordering and circularity.
        """
        self._require_bivariate()
        family = self.family
        if not family.kappa or family.fold or self.shape:
            raise DataError(f"properties are known for an unfolded normal mode copula with one theta, not {self}")
        signs = [-mode.parity for mode, is_flipped in zip(family.waves, family.flips, strict=True) if is_flipped]
        theta = float(self.params["theta"]) * math.prod(signs)
        modes = reversed(family.waves) if family.transpose else family.waves
        return derive_properties(theta, *modes)

    @property
    def base(self) -> Copula:
        """The copula before folding, rotation and transposition, whose tau measures a fold's strength."""
        base_family = dataclasses.replace(self.family, fold=None, mirror=False, rotation=0, transpose=False)
        return base_family(**{name: self.params[name] for name in base_family.parameters})

    def _is_curve_reversed(self) -> Array:
        """Whether g is read from right to left along the unfolded axis. Each reflection toggles that."""
        family = self.family
        if family.ranges:
            is_decreasing = self.params[family.parameters[0]] < 0
        else:
            is_decreasing = FAMILIES[family.name].is_decreasing
        return is_decreasing ^ family.mirror ^ family.flips[0]

    @property
    def turning_point(self) -> Array:
        """The quantile of the other variable at which a single U or inverted U turns; otherwise NaN."""
        maps = self.family.build_maps(self.params)
        point: Array = np.nan
        if len(maps) == 1:
            fulcrum = maps[0].fulcrum
            point = np.where(self._is_curve_reversed(), 1 - fulcrum, fulcrum)
        elif not maps and self.family.kappa in ((2, 1), (1, 2)):
            point = 0.5
        return point + np.zeros(self.shape)

    def curve(self, x: ArrayLike) -> tuple[Array, Array]:
        """
        Trace the curve g, on which the mass of a folded copula concentrates.

        Parameters
        ----------
        x : array_like
            Values of the unfolded variable, in [0, 1].

        Returns
        -------
        tuple of numpy.ndarray
            The coordinates (u, v) of the curve.
        """
        if not self.family.fold:
            raise DataError(f"{self.family} has no fold, and so no curve g")
        unfolded = UNIT.validate_values(x, "x")
        folded = np.where(self._is_curve_reversed(), 1 - unfolded, unfolded)
        for fold_map in self.family.build_maps(self.params):
            folded = fold_map.g(folded)
        if self.family.flips[1]:
            folded = 1 - folded
        return (folded, unfolded) if self.family.transpose else (unfolded, folded)

    def canonical(self) -> Copula:
        """
        Convert a folded copula to the form that `fit` returns.

        Returns
        -------
        Copula
            The same distribution, with a first parameter that is not negative.
        """
        family = self.family
        if not (family.fold and family.signed and np.any(self.params[family.parameters[0]] < 0)):
            return self
        if self.shape:
            raise DataError("canonical needs one set of parameters, not arrays of them")
        params = dict(self.params)
        params[family.parameters[0]] *= -1
        if family.fold == "f2":
            params["a"] = -params["a"]
            params["c"] = 1 - params["c"]
        elif family.fold == "f1" and params["c"] > 0:
            params["c"] = 1 / params["c"]
        else:
            family = dataclasses.replace(family, mirror=not family.mirror)
        return family(**params)

    def plot(self, type: Literal["contour", "surface"] = "contour", ax: Axes | None = None) -> Axes:
        """
        Plot the density.

        Parameters
        ----------
        type : {"contour", "surface"}, default "contour"
            The kind of plot.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on; a surface needs 3D axes. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        self._require_bivariate()
        return plot_density(self, type, ax)


def family(
    name: str | Family,
    *,
    dimension: int | None = None,
    kappa: Sequence[int] | None = None,
    p: Sequence[float] | None = None,
    fold: FoldOption | None = None,
    mirror: bool = False,
    rotation: int = 0,
    transpose: bool = False,
    fixed: Mapping[str, float] | None = None,
) -> Family:
    """
    Choose the structure of a copula.

    The base copula is folded, then rotated, and last transposed.

    Parameters
    ----------
    name : str or Family
        The base family: "independence", "comonotone", "countermonotone", "gaussian", "t" (or "student_t"),
        "clayton", "gumbel", "frank", "amh", "fgm", "tawn", "normal_mode" or "extended_normal_mode".
        A `Family` is returned as it is, and takes no options.
    dimension : int, optional
        The number of variables, up to 50 for "independence", "gaussian" and "t". By default it is the length
        of `kappa`, or 2.
    kappa : sequence of int, optional
        A mode number for each variable of a normal mode family.
    p : sequence of float, optional
        A power for each variable of the extended normal mode family.
    fold : str, FoldMap, callable or list of these, optional
        The name "f1", "f2" or "f3" of a map with free parameters, a fixed map, a function, or a list of
        these to apply in turn.
    mirror : bool, default False
        Whether to mirror the first fold's map.
    rotation : {0, 90, 180, 270}, default 0
        A rotation by 90 reflects u, by 270 reflects v, and by 180 reflects both.
    transpose : bool, default False
        Whether to swap u and v.
    fixed : mapping of str to float, optional
        Shape parameters to hold fixed, such as {"nu": 4} or {"psi1": 1}.

    Returns
    -------
    Family
        The family. Call it with parameters to get a `Copula`, or pass it to `fit`.
    """
    if isinstance(name, Family):
        if any(option is not None for option in (dimension, kappa, p, fold, fixed)) or mirror or rotation or transpose:
            raise DataError(f"options need a family's name, not the Family {name!r}")
        return name
    if isinstance(name, Copula):
        raise DataError(f"{name!r} is a copula with its parameters; give its `family`")
    if not isinstance(name, str) or name not in FAMILIES | ALIASES:
        raise make_choice_error("copula family", name, FAMILIES | ALIASES)
    name = ALIASES.get(name, name)
    if rotation not in tuple(ROTATION_FLIPS):
        raise make_choice_error("rotation", rotation, ROTATION_FLIPS)
    if mirror and fold is None:
        raise DataError("mirror=True mirrors a fold's map; give `fold` too, or use `rotation`")
    mode_numbers = parse_kappa(name, kappa)
    result = Family(
        name,
        kappa=mode_numbers,
        p=parse_powers(name, mode_numbers, p),
        fold=parse_fold(fold),
        mirror=bool(mirror),
        rotation=int(rotation),
        transpose=bool(transpose),
        fixed=parse_fixed(name, fixed),
        dimension=parse_dimension(name, mode_numbers, dimension),
    )
    if result.dimension > 2 and (fold or rotation or transpose):
        remedy = "reorder kappa or negate theta" if mode_numbers else "reorder or negate the variables instead"
        raise DataError(f"fold, rotation and transpose need two variables, not {result.dimension}; {remedy}")
    return result
