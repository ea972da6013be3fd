"""A copula family inside a model. Its first parameter is a function of z on the real line, and may vary."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dcvar import copulas
from dcvar.copulas.links import Link
from dcvar.copulas.validation import Range
from dcvar.errors import DataError, make_choice_error
from dcvar.model.copula_links import FOLDED_LINKS, LINKS
from dcvar.model.copula_measures import compute_dependence_measure
from dcvar.model.copula_shapes import DEGREES_OF_FREEDOM, MAPS, NO_SHAPE, ShapeTransform
from dcvar.model.parameters import Parameter

MAX_SCORE = 35.0  # every copula but the plain Gaussian clips normal scores to this, as Stan does
_MAX_Z = 18.0  # tanh rounds to 1 a little beyond
_GAUSSIAN = copulas.family("gaussian")

# The reported name and the meaning of each constant parameter. The plain name `nu` is a margin's.
_REPORTED_CONSTANTS = {
    "nu": ("copula_nu", "degrees of freedom of the copula"),
    "a": ("fold_a", "a of the fold's map"),
    "c": ("fold_c", "c of the fold's map"),
}
MEASURE_LABELS = {
    "kendall": "Kendall's tau",
    "spearman": "Spearman's rho",
    "schweizer_wolff": "Schweizer-Wolff's sigma",
    "lower_tail": "lower tail dependence",
    "upper_tail": "upper tail dependence",
}
_TAIL_CORNERS = {"lower_tail": (0, 0), "upper_tail": (1, 1)}

type Constants = Mapping[str, np.ndarray]  # the other parameters, named as in dcvar.copulas, each (draw,)


@dataclass(frozen=True)
class CopulaSpec:
    family: copulas.Family = field(default=_GAUSSIAN)

    @classmethod
    def from_argument(cls, copula: str | copulas.Family) -> Self:
        """Validate a fitter's `copula=`."""
        if isinstance(copula, copulas.Copula | copulas.CopulaFit):
            raise DataError("`copula` takes a family, without parameters; pass this object's `.family`")
        family = copulas.family(copula)
        if reason := describe_unsupported_family(family):
            raise DataError(
                f"the time-series models cannot use the copula {family}: {reason}. "
                "It stays with the static library, where dcvar.copulas.fit takes it."
            )
        return cls(family)

    @property
    def is_gaussian(self) -> bool:
        """Whether this is the Gaussian copula with no fold, rotation or transposition."""
        return self.family == _GAUSSIAN

    @property
    def is_elliptical(self) -> bool:
        """Whether tanh(z) is a correlation: the Gaussian or the t copula, with no fold or rotation."""
        return self.family.name in ("gaussian", "t") and not self.family.fold and not any(self.family.flips)

    @property
    def parameter_name(self) -> str:
        """The name of the parameter that z controls: "rho" or "theta"."""
        return self.family.parameters[0]

    @property
    def parameter_meaning(self) -> str:
        if self.is_gaussian:
            return "correlation"
        return "parameter of the folded copula" if self.family.fold else "parameter of the copula"

    @property
    def link(self) -> Link:
        return (FOLDED_LINKS if self.family.fold else LINKS)[self.family.name]

    @property
    def shape_transform(self) -> ShapeTransform:
        if self.family.free_map:
            return MAPS[self.family.free_map]
        return DEGREES_OF_FREEDOM if "nu" in self.family.parameters else NO_SHAPE

    @property
    def default_measure(self) -> str:
        """Kendall's tau can be 0 under strong dependence that is not monotone; sigma cannot."""
        return "kendall" if self.family.monotone else "schweizer_wolff"

    def to_parameter(self, z: np.ndarray) -> np.ndarray:
        return self.link.to_parameter(z)

    def to_z(self, parameter: ArrayLike) -> np.ndarray:
        """Apply the link function. The ends of the parameter's range give a z that is large and finite."""
        try:
            name = f"{self.parameter_name} of {self.family}"
            values = Range(self.link.lower, self.link.upper).validate_values(parameter, name)
        except DataError as error:
            if self.family.fold and self.family.signed:
                raise DataError(f"{error}; a fold's negative parameter is a positive one with mirror=True") from None
            raise
        with np.errstate(divide="ignore"):
            return np.clip(self.link.to_z(values), -_MAX_Z, _MAX_Z)

    def validate_constants(self, params: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Return a simulator's `copula_params` as constants with a single draw."""
        names = self.shape_transform.names
        if not isinstance(params, Mapping) or set(params) != set(names) or any(map(np.ndim, params.values())):
            expected = f"one number for {' and '.join(names)}" if names else "nothing"
            raise DataError(
                f"beside its parameter {self.parameter_name}, the copula {self.family} takes {expected} in "
                f"`copula_params`, not {params!r}"
            )
        validated = self.family(**{self.parameter_name: self.to_parameter(np.zeros(()))}, **params).params
        return {name: np.atleast_1d(validated[name]) for name in names}

    def constrain_constants(self, unconstrained: np.ndarray) -> dict[str, np.ndarray]:
        """Return the constants at their unconstrained values (constant, draw)."""
        return dict(zip(self.shape_transform.names, self.shape_transform.constrain(unconstrained), strict=True))

    def build_copula(self, z: np.ndarray, constants: Constants) -> Any:
        return self.family(**{self.parameter_name: self.to_parameter(clip_z(z))}, **constants)

    def get_degrees_of_freedom(self, constants: Constants) -> np.ndarray | None:
        """Return the estimated or fixed nu (draw,) of a t copula, and None for any other family."""
        nu = (dict(self.family.fixed) | dict(constants)).get("nu")
        return None if nu is None else np.atleast_1d(np.asarray(nu, float))

    def compute_log_density(self, copula: Any, *scores: np.ndarray) -> np.ndarray:
        if not self.is_gaussian:
            scores = tuple(np.clip(score, -MAX_SCORE, MAX_SCORE) for score in scores)
        return copula.logpdf_scores(*scores)

    def compute_measure(self, measure: str | None, z: np.ndarray, constants: Constants) -> np.ndarray:
        """`measure=None` selects the default measure, and "parameter" the copula's own parameter."""
        measure = self.default_measure if measure is None else measure
        if measure not in (*MEASURE_LABELS, "parameter"):
            raise make_choice_error("measure", measure, (*MEASURE_LABELS, "parameter"))
        if measure in _TAIL_CORNERS:
            coefficient = self.build_copula(z, constants).tail_dependence()[_TAIL_CORNERS[measure]]
            return coefficient + 0 * z  # NaN where z is
        if measure == "parameter":
            return self.to_parameter(z)
        z = np.clip(z, -_MAX_Z, _MAX_Z)
        return compute_dependence_measure(self.family, self.link, self.shape_transform, measure, z, constants)

    def get_measure_label(self, measure: str | None = None) -> str:
        return MEASURE_LABELS.get(measure or self.default_measure, self.parameter_name)

    def compute_equivalent_correlation(self, z: np.ndarray, constants: Constants) -> np.ndarray:
        """Return the rho of a Gaussian copula with the same default measure, as a scale for all families."""
        value = self.compute_measure(None, z, constants)
        return np.sin(np.pi / 2 * value) if self.family.monotone else 2 * np.sin(np.pi / 6 * value)

    def compute_turning_point(self, constants: Constants) -> np.ndarray:
        """Return the quantile of the other variable's innovation at which a single U turns, or else NaN."""
        return np.atleast_1d(self.build_copula(np.zeros(1), constants).turning_point)

    def describe_shape(self, constants: Constants, names: Sequence[Hashable]) -> str:
        """Return a sentence on the shape of non-monotone dependence, or "" for a monotone family."""
        family = self.family
        if family.monotone:
            return ""
        point = self.compute_turning_point(constants)
        if np.isnan(point).any():
            return "The dependence is not monotone, and has more than one turning point."
        is_upright = family.transpose == (family.kappa == (1, 2))
        predictor, response = names if is_upright else names[::-1]
        # A normal mode's U points up or down with the sign of theta; reflecting the predictor has no effect.
        is_inverted = family.flips[family.kappa != (1, 2)]
        if family.kappa:
            return (
                f"The innovation of {response} is U-shaped in that of {predictor} where theta is "
                f"{'positive' if is_inverted else 'negative'}, and an inverted U otherwise; "
                f"the turning point is the median of {predictor}'s innovation."
            )
        lower, upper = np.quantile(point, (0.025, 0.975))
        return (
            f"The innovation of {response} is {'an inverted U' if is_inverted else 'U-shaped'} in that of "
            f"{predictor}, with its turning point at the quantile {point.mean():.2f} [{lower:.2f}, {upper:.2f}]."
        )

    def build_parameters(self, constants: Constants) -> dict[str, Parameter]:
        """Return the constants as they are reported."""
        parameters = {
            reported_name: Parameter(constants[name], meaning)
            for name, (reported_name, meaning) in _REPORTED_CONSTANTS.items()
            if name in constants
        }
        if self.family.fold:
            meaning = "quantile of the unfolded innovation at which the U turns"
            parameters["turning_point"] = Parameter(self.compute_turning_point(constants), meaning)
        return parameters


def clip_z(z: np.ndarray) -> np.ndarray:
    """Where a covariate is missing z is NaN. Such a transition is not in the likelihood, and gets z = 0."""
    return np.clip(np.nan_to_num(z), -_MAX_Z, _MAX_Z)


def describe_unsupported_family(family: copulas.Family) -> str:
    """Return why a family cannot be part of a time-series model, or "" if it can."""
    if family.name not in LINKS:
        return f"they take only {', '.join(LINKS)}"
    if family.dimension != 2:
        return "they have two variables"
    if family.fold and family.name not in FOLDED_LINKS:
        return f"they fold only {', '.join(FOLDED_LINKS)}"
    if family.fold and not isinstance(family.fold, str):
        return f"they take a single fold by {', '.join(MAPS)}"
    if dict(family.fixed).get("nu", 2) < 2:
        return "they need nu of at least 2"
    return ""
