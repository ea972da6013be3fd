"""Validation of the options of `family`, and the JSON form of fold maps."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dcvar.copulas.coordinates import MAPS
from dcvar.copulas.definitions import FAMILIES, MULTIVARIATE_NAMES
from dcvar.copulas.kernels.normal_mode import NormalMode
from dcvar.copulas.maps import CustomMap, FoldMap, Polyline
from dcvar.copulas.probability import Array
from dcvar.copulas.validation import Range
from dcvar.errors import DataError, make_choice_error, validate_integer

MAX_DIMENSION = 50  # the standard errors of its 1225 correlations need a matrix of pairs by pairs
MAX_MODE = 100
MAX_POWER = 100
MAX_FOLDS = 6  # n folds cost 2^n evaluations of the base

type Stage = str | FoldMap  # the name of a map with free parameters, or a fixed map
type StageOption = Stage | Callable[[Array], Array] | Mapping[str, Any]
type FoldOption = StageOption | Sequence[StageOption]

SERIALIZABLE_MAPS: dict[str, Any] = {name: definition.map_class for name, definition in MAPS.items()}
SERIALIZABLE_MAPS["polyline"] = Polyline


def serialize_stage(stage: Any) -> str | dict[str, Any]:
    """One fold in JSON's types."""
    if isinstance(stage, str):
        return stage
    for name, map_class in SERIALIZABLE_MAPS.items():
        if isinstance(stage, map_class):
            fields = dataclasses.asdict(stage)
            return {name: {key: np.asarray(value).tolist() for key, value in fields.items()}}
    raise DataError("a map given as a function cannot be stored; give it as a Polyline")


def _parse_stage(stage: Any) -> Stage:
    if isinstance(stage, Mapping) and len(stage) == 1 and stage.keys() <= SERIALIZABLE_MAPS.keys():
        ((name, fields),) = stage.items()
        stage = SERIALIZABLE_MAPS[name](**fields)
    if isinstance(stage, FoldMap):
        if not isinstance(stage, Polyline | CustomMap) and any(map(np.ndim, vars(stage).values())):
            raise DataError("a fixed map takes scalars; for arrays, name the fold and pass them with theta")
        stage._validate_parameters()
        return stage
    if callable(stage):
        return CustomMap(stage)
    if not isinstance(stage, str) or stage not in MAPS:
        raise make_choice_error("fold", stage, MAPS)
    return stage


def parse_fold(fold: FoldOption | None) -> str | tuple[Stage, ...] | None:
    """The field `Family.fold`: a name where that is the only fold, and otherwise a tuple."""
    if fold is None:
        return None
    stages = tuple(map(_parse_stage, fold if isinstance(fold, list | tuple) else [fold]))
    validate_integer(len(stages), "the number of folds", 1, MAX_FOLDS)
    if sum(isinstance(stage, str) for stage in stages) > 1:
        raise DataError("only one fold can have free parameters; fix the others, as in F1(c=1.0)")
    if len(stages) == 1 and isinstance(stages[0], str):
        return stages[0]
    return stages


def parse_kappa(name: str, kappa: Any) -> tuple[int, ...] | None:
    """The mode numbers, which the normal mode families need and no other takes."""
    if FAMILIES[name].kernel is not NormalMode:
        if kappa is not None:
            raise DataError(f"kappa belongs to the normal mode families, not to {name!r}")
        return None
    if np.ndim(kappa) != 1 or len(kappa) < 2:
        raise DataError(f"{name} needs a mode number for each variable: family({name!r}, kappa=(2, 1))")
    return tuple(validate_integer(mode, "each mode number in kappa", 1, MAX_MODE) for mode in kappa)


def parse_dimension(name: str, kappa: tuple[int, ...] | None, dimension: Any) -> int:
    """The number of variables, which is by default that of the mode numbers, or 2."""
    if dimension is None:
        return len(kappa) if kappa else 2
    variable_count = validate_integer(dimension, "dimension", 2, MAX_DIMENSION)
    if kappa and len(kappa) != variable_count:
        raise DataError(f"dimension is {variable_count}, but kappa has {len(kappa)} mode numbers")
    if variable_count > 2 and not kappa and name not in MULTIVARIATE_NAMES:
        raise DataError(
            f"the {name} copula takes two variables, not {variable_count}; for more, use one of "
            f"{list(MULTIVARIATE_NAMES)} or a normal mode family"
        )
    return variable_count


def parse_powers(name: str, kappa: tuple[int, ...] | None, p: Any) -> tuple[float, ...] | None:
    """The powers of the extended normal mode family."""
    if kappa is None or name != "extended_normal_mode":
        if p is not None:
            raise DataError(f"p belongs to 'extended_normal_mode', not to {name!r}")
        return None
    if np.shape(p) != (len(kappa),):
        raise DataError(f"{name} needs a power for each mode number, such as p={(2,) * len(kappa)}")
    powers = tuple(Range(1, MAX_POWER).validate_values(p, "each power in p").tolist())
    if any(mode > 1 and not power.is_integer() for mode, power in zip(kappa, powers, strict=True)):
        raise DataError("a power in p must be an integer where its mode number is above 1, or the copula is not real")
    return powers


def parse_fixed(name: str, fixed: Mapping[str, float] | None) -> tuple[tuple[str, float], ...]:
    """The fixed shape parameters, sorted by name."""
    parameters = FAMILIES[name].parameters
    shape_names = list(parameters)[1:]
    values = {}
    for key, value in (fixed or {}).items():
        if key not in shape_names or np.ndim(value):
            raise DataError(
                f"`fixed` takes a scalar for each shape parameter, such as nu of 't'; {name!r} has "
                f"{shape_names or 'none'}, and {key!r} is {value!r}"
            )
        values[key] = float(parameters[key].range.validate_values(value, key))
    return tuple(sorted(values.items()))
