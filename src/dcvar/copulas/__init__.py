"""Copulas, non-monotone ones included: evaluate, simulate, fit and compare them."""

from dcvar.copulas.families import Copula, Family, family
from dcvar.copulas.fitting import fit
from dcvar.copulas.maps import F1, F2, F3, CustomMap, FoldMap, Polyline, doubling_map, scarsini_venetoulias
from dcvar.copulas.observations import pseudo_observations
from dcvar.copulas.plots import plot_observations
from dcvar.copulas.result import CopulaFit
from dcvar.copulas.selection import compare

__all__ = [
    "F1",
    "F2",
    "F3",
    "Copula",
    "CopulaFit",
    "CustomMap",
    "Family",
    "FoldMap",
    "Polyline",
    "compare",
    "doubling_map",
    "family",
    "fit",
    "plot_observations",
    "pseudo_observations",
    "scarsini_venetoulias",
]
