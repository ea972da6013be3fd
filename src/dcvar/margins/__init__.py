"""The margins: the distribution of each variable's innovations."""

from dcvar.margins.families import FAMILIES
from dcvar.margins.margin import Margin, resolve_margins
from dcvar.margins.priors import SCALE_FLOOR
from dcvar.margins.screening import check_margins

__all__ = ["FAMILIES", "SCALE_FLOOR", "Margin", "check_margins", "resolve_margins"]
