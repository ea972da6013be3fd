"""The one table from a model specification to its Stan program and parameterization."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dcvar.backend.programs import get_program_path, list_program_names
from dcvar.copulas import Family
from dcvar.errors import DataError, make_choice_error
from dcvar.margins import FAMILIES, resolve_margins
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.base import Parameterization
from dcvar.parameterization.continuous import ContinuousParameterization
from dcvar.parameterization.latent.program import LatentParameterization
from dcvar.parameterization.multilevel.program import MultilevelParameterization
from dcvar.parameterization.state_space.program import StateSpaceParameterization
from dcvar.parameterization.switching import SwitchingParameterization

# A variant is a margin's name (both variables have it), "mixed" (any margins) or "copula" (any margins and any
# copula). It maps to the suffix of its program's name.
_NORMAL_OR_MIXED = {"normal": "_normal", "mixed": "_mixed"}
_ANY_COPULA = _NORMAL_OR_MIXED | {"copula": "_copula"}
_EACH_MARGIN = _ANY_COPULA | {name: f"_{name}" for name in FAMILIES if f"constant_{name}" in list_program_names()}


@dataclass(frozen=True)
class ProgramFamily:
    """The programs that differ only in their margins and copula."""

    name: str
    variants: dict[str, str]
    parameterization: type[Parameterization]
    applies_to: Callable[[ModelSpec], object]

    def find_program(self, margin_names: Sequence[str], copula: CopulaSpec) -> str | None:
        """Return the name of the most specialised program, if any fits."""
        candidates = ["copula"]
        if copula.is_gaussian:
            candidates = [margin_names[0], "mixed"] if len(set(margin_names)) == 1 else ["mixed"]
        return next((self.name + self.variants[name] for name in candidates if name in self.variants), None)


# The first family that applies is used.
PROGRAM_FAMILIES = tuple(
    ProgramFamily(*row)
    for row in (
        ("multilevel", _NORMAL_OR_MIXED, MultilevelParameterization, lambda s: s.random_effects),
        ("sem_state_space", {"normal": ""}, LatentParameterization, lambda s: s.indicators and s.needs_filter),
        ("sem", _NORMAL_OR_MIXED, LatentParameterization, lambda s: s.indicators),
        ("state_space", _ANY_COPULA, StateSpaceParameterization, lambda s: s.needs_filter),
        ("hmm_switching", _NORMAL_OR_MIXED, SwitchingParameterization, lambda s: s.switching),
        (
            "hmm_tv",
            _ANY_COPULA,
            ContinuousParameterization,
            lambda s: s.dependence.is_switching and s.margins.is_time_varying,
        ),
        ("hmm", _EACH_MARGIN, ContinuousParameterization, lambda s: s.dependence.is_switching),
        (
            "dcvar_tv",
            _ANY_COPULA,
            ContinuousParameterization,
            lambda s: s.dependence.has_path and s.margins.is_time_varying,
        ),
        ("dcvar_phi", _ANY_COPULA, ContinuousParameterization, lambda s: s.mean.time_varying),
        ("dcvar", _EACH_MARGIN, ContinuousParameterization, lambda s: s.dependence.has_path),
        ("constant_tv", _ANY_COPULA, ContinuousParameterization, lambda s: s.margins.is_time_varying),
        ("constant", _EACH_MARGIN, ContinuousParameterization, lambda s: True),
    )
)


@dataclass(frozen=True)
class StanModel:
    """The bundled Stan program that samples a model."""

    program: str
    parameterization: type[Parameterization]


def select_stan_model(spec: ModelSpec) -> StanModel:
    """`spec` must have passed `validate_support`."""
    family = next(family for family in PROGRAM_FAMILIES if family.applies_to(spec))
    program = family.find_program(spec.margins.names, spec.dependence.copula)
    assert program is not None
    return StanModel(program, family.parameterization)


def dcvar_stan_path(
    model: str = "dcvar", margins: str | Sequence[str] = "normal", copula: str | Family = "gaussian"
) -> Path:
    """Return the source file of the Stan program that fits a model.

    Edit a copy and pass it to the fitter as `stan_file=`; its `#include` lines keep working.

    Parameters
    ----------
    model : str, default "dcvar"
        A program's name without its margin, such as "constant", "hmm_tv" or "state_space".
        `fit.model.program` is the full name of a fit's program.
    margins : str or pair of str, default "normal"
        The margins, as in the fitters.
    copula : str or dcvar.copulas.Family, default "gaussian"
        The copula, as in the fitters.

    Returns
    -------
    pathlib.Path
        The bundled file.
    """
    families = {family.name: family for family in PROGRAM_FAMILIES}
    if not isinstance(model, str) or model not in families:
        raise make_choice_error("model", model, sorted(families))
    margin_names = [margin.name for margin in resolve_margins(margins, skew_direction=1)]
    copula_spec = CopulaSpec.from_argument(copula)
    if program := families[model].find_program(margin_names, copula_spec):
        return get_program_path(program)
    supported = sorted(name for name, family in families.items() if family.find_program(margin_names, copula_spec))
    raise DataError(
        f"the {model} model has no program for margins {margins!r} with the copula {str(copula_spec.family)!r}. "
        f"The models that have one are: {', '.join(supported)}."
    )
